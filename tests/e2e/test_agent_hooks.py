"""The real Claude Code, Codex and Gemini CLI, behind the hook that weftlog installs."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from coding_agents import Agent, ClaudeCode, Codex, Gemini
from gated import ALICE, GatedSite
from installation import BINARY
from synapse import PATIENCE_SECS

NOTE = "a line that only the file has"
READ = "cat note.txt"
TOUCH = "touch made"


@pytest.fixture
def site(tmp_path: Path) -> Iterator[GatedSite]:
    with GatedSite(tmp_path / "gate") as site:
        site.serve()
        yield site


@pytest.fixture(params=[ClaudeCode, Codex, Gemini], ids=lambda kind: kind.name)
def agent(request: pytest.FixtureRequest, tmp_path: Path) -> Agent:
    # Quoting matters in the hook's command, which has paths under this one.
    agent: Agent = request.param(tmp_path / "alice's work")
    (agent.project / "note.txt").write_text(f"{NOTE}\n")
    return agent


def hook(
    agent: Agent, variables: dict[str, str], *args: str | Path, binary: str | Path
) -> None:
    subprocess.run(
        [binary, "hook", *args],
        cwd=agent.project,
        env={"PATH": os.environ["PATH"], "HOME": str(agent.home)} | variables,
        timeout=PATIENCE_SECS,
        check=True,
    )


def install(
    agent: Agent,
    site: GatedSite,
    *flags: str,
    directory: Path | None = None,
    binary: str | Path = BINARY,
) -> None:
    """The agent itself gets no variable of weftlog's."""
    token = agent.home / "token"
    token.write_text(site.as_agent["WEFTLOG_TOKEN"] + "\n")
    token.chmod(0o600)
    variables = {
        "WEFTLOG_URL": site.as_agent["WEFTLOG_URL"],
        "WEFTLOG_TOKEN_FILE": str(token),
    }
    args = ["install", agent.name, "--dir", directory or agent.home, *flags]
    hook(agent, variables, *args, binary=binary)


def has_touched(agent: Agent) -> bool:
    return (agent.project / "made").exists()


def shell_result(agent: Agent, result: str) -> str:
    """Codex gives its hooks no exit code."""
    return "unknown" if isinstance(agent, Codex) else result


def reason(told: str) -> str:
    """Claude Code puts the hook's command, in brackets, before what the hook said."""
    return told.split("]: ", 1)[-1]


def test_reading_is_allowed_and_its_results_are_recorded(
    agent: Agent, site: GatedSite
) -> None:
    install(agent, site)
    with agent.running() as model:
        assert NOTE in model.call(agent.shell(READ))
        assert "No such file" in model.call(agent.shell("cat missing.txt"))
    found, missing = site.requests()
    assert (found["name"], found["verdict"]) == ("shell", "allow")
    assert found["args"] == {"command": READ, "cwd": str(agent.project)}
    assert found["result"] == shell_result(agent, "ok")
    assert missing["result"] == shell_result(agent, "failed")


def test_a_call_waits_for_approval_from_a_room(agent: Agent, site: GatedSite) -> None:
    install(agent, site)
    with agent.running() as model:
        model.ask(agent.shell(TOUCH))
        pending = site.await_request("pending")
        assert not has_touched(agent)
        site.say(f"approve {pending['id']}")
        model.result()
    assert has_touched(agent)
    [request] = site.requests()
    assert request["approvers"] == [ALICE]
    assert request["result"] == shell_result(agent, "ok")


def test_a_denial_gives_the_model_its_reason(agent: Agent, site: GatedSite) -> None:
    install(agent, site)
    with agent.running() as model:
        model.ask(agent.shell(TOUCH))
        site.say(f"deny {site.await_request('pending')['id']} use the build script")
        assert "use the build script" in model.result()
    assert not has_touched(agent)
    assert site.endings() == [("denied", None)]


@pytest.mark.parametrize("is_shell", [True, False], ids=["shell", "file tool"])
def test_an_unanswered_call_is_blocked_and_passes_once_approved(
    agent: Agent, site: GatedSite, is_shell: bool
) -> None:
    install(agent, site, "--wait", "1")
    call = agent.shell(TOUCH) if is_shell else agent.write(agent.project / "made", "x")
    with agent.running() as model:
        told = model.call(call)
        [pending] = site.requests("--state", "pending")
        assert pending["name"] == ("shell" if is_shell else call.tool)
        assert pending["id"] in told
        assert "same call again" in told
        assert not has_touched(agent)
        site.say(f"approve {pending['id']}")
        model.call(call)
    assert has_touched(agent)
    assert site.endings() == [("used", shell_result(agent, "ok") if is_shell else "ok")]


def test_a_call_is_blocked_with_the_server_down(agent: Agent, site: GatedSite) -> None:
    install(agent, site)
    with agent.running() as model:
        assert NOTE in model.call(agent.shell(READ))
        site.kill()
        told = model.call(agent.shell(READ))
    assert NOTE not in told
    assert site.address in reason(told)


def test_a_call_is_blocked_with_the_binary_missing(
    agent: Agent, site: GatedSite
) -> None:
    copy = agent.home / "gate-binary"
    shutil.copy(BINARY, copy)
    install(agent, site, binary=copy)
    with agent.running() as model:
        assert NOTE in model.call(agent.shell(READ))
        copy.unlink()
        told = model.call(agent.shell(READ))
    assert NOTE not in told
    assert "hook is missing" in reason(told)
    assert len(site.requests()) == 1


def test_a_hook_in_a_project_uses_the_ledger_with_no_server(
    agent: Agent, tmp_path: Path
) -> None:
    site = GatedSite(tmp_path / "gate")
    variables = {"WEFTLOG_LEDGER": str(site.directory / ".weftlog")}
    flags = ["--dir", agent.project, "--wait", "1", "--agent", "builder"]
    hook(agent, variables, "install", agent.name, *flags, binary=BINARY)
    with agent.running() as model:
        assert NOTE in model.call(agent.shell(READ))
        model.call(agent.shell(TOUCH))
        assert not has_touched(agent)
        approval = f"approve {site.await_request('pending')['id']}"
        site.ok("append", "message", "--sender", ALICE, "--body", approval)
        model.call(agent.shell(TOUCH))
    assert has_touched(agent)
    assert [it["asker"] for it in site.requests()] == ["builder", "builder"]


def test_the_agents_environment_does_not_override_a_pinned_ledger(
    agent: Agent, site: GatedSite, tmp_path: Path
) -> None:
    pinned = GatedSite(tmp_path / "pinned")
    variables = {"WEFTLOG_LEDGER": str(pinned.directory / ".weftlog")}
    hook(agent, variables, "install", agent.name, "--dir", agent.home, binary=BINARY)
    agent.environment |= site.as_agent
    with agent.running() as model:
        assert NOTE in model.call(agent.shell(READ))
    assert (len(pinned.requests()), len(site.requests())) == (1, 0)


@pytest.mark.parametrize("agent", [Codex], indirect=True, ids=["codex"])
def test_a_patch_sent_through_the_shell_is_two_calls(
    agent: Agent, site: GatedSite
) -> None:
    """Codex calls the hook for the shell line, and then for the patch in it."""
    install(agent, site)
    patch = agent.write(agent.project / "made", "x").args
    with agent.running() as model:
        model.ask(agent.shell(f"apply_patch <<'EOF'\n{patch}EOF"))
        for name in ["shell", "apply_patch"]:
            request = site.await_request("pending")
            assert request["name"] == name
            site.say(f"approve {request['id']}")
        told = model.result()
    assert has_touched(agent), told


def test_an_agent_cannot_rewrite_its_hooks(agent: Agent, site: GatedSite) -> None:
    install(agent, site, "--wait", "1")
    settings = agent.project / agent.settings
    with agent.running() as model:
        model.call(agent.write(settings, "{}"))
        model.call(agent.shell(f"rm ~/{agent.settings}"))
    assert not settings.exists()
    assert (agent.home / agent.settings).exists()
    assert site.endings() == [("denied", None), ("denied", None)]


@pytest.mark.parametrize("agent", [ClaudeCode], indirect=True, ids=["claude-code"])
@pytest.mark.parametrize("skips", [False, True], ids=["kept", "skipped"])
def test_claude_codes_own_prompt_is_skipped_only_on_request(
    agent: Agent, site: GatedSite, skips: bool
) -> None:
    install(agent, site, *(["--skip-agent-prompt"] if skips else []))
    # With nobody to answer it, its prompt refuses the call.
    agent.flags = []
    with agent.running() as model:
        model.ask(agent.shell(TOUCH))
        site.say(f"approve {site.await_request('pending')['id']}")
        told = model.result()
    assert site.endings() == [("used", "ok" if skips else None)]
    assert has_touched(agent) == skips
    assert ("needs approval" in told) != skips
