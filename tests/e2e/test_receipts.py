"""Receipts of each shape, in weftlog's verifier and in the independent one."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from installation import BINARY, Site
from synapse import DIRECT, PATIENCE_SECS, Json, eventually
from verifiers import TOOLS, verify_export, verify_receipt

ALICE, BOB, CAROL = (f"@{name}:example.org" for name in ("alice", "bob", "carol"))
# Every text that a receipt must not have holds this word.
PRIVATE = "marmalade"
POLICY = f"""
people.alice.ids = ["{ALICE}"]
people.bob.ids = ["{BOB}"]
people.carol.ids = ["{CAROL}"]

[actions.scale]
params = [
  {{ name = "service", oneOf = ["api", "web"] }},
  {{ name = "replicas", min = 1, max = 50 }},
  {{ name = "version", pattern = "v[0-9.]+" }},
]

[requests]
rules = [
  {{ name = "two", match = "scale", then = "ask", quorum = 2, distinctApprover = true }},
  {{ name = "reads", match = "read", then = "allow" }},
  {{ name = "freeze", match = "wipe", then = "deny", breakGlass = ["alice"] }},
]

[actions.wipe]
args = ["cache"]
"""
LOOM_POLICY = '[actions.deploy]\nargs = ["api", "web"]\n'


def say(site: Site, sender: str, body: str) -> Json:
    return dict(site.json("append", "message", "--sender", sender, "--body", body))


def finish(site: Site, result: str) -> None:
    command = str(site.json("outbox", "next")["id"])
    site.ok("outbox", "done", command, result, "--output", f"{PRIVATE} output")


def call_tool(site: Site, name: str, args: Json) -> str:
    flags = ["--args", json.dumps(args), "--agent", "Coder", "--reason", "a test"]
    site.run("request", "tool", name, *flags)
    return str(site.rows("request.opened")[-1]["request"])


def approved_in_chat(site: Site) -> tuple[str, Json]:
    # The wide space puts the values' byte offsets past their character offsets.
    ask = say(site, ALICE, "@weftlog scale\u2003api 3 v1.4, café")
    request = f"req-{ask['seq']}"
    say(site, BOB, f"{PRIVATE} for lunch")
    say(site, BOB, f"approve {request}")
    say(site, CAROL, f"approve {request}")
    finish(site, "--ok")
    args = {"service": "api", "replicas": 3, "version": "v1.4"}
    return request, {"approvers": ["bob", "carol"], "args": args, "result": "ok"}


def tool_call(site: Site) -> tuple[str, Json]:
    args = {"command": "rm -r 建物", "n": [1, -2.5, 1e300, True, None], "env": {}}
    request = call_tool(site, "shell", args)
    site.ok("request", "approve", request, "--by", "bob")
    assert call_tool(site, "shell", args) == request
    site.ok("request", "done", request, "--failed", "--output", f"{PRIVATE} output")
    expected = {"agent": "Coder", "approvers": ["bob"], "result": "failed"}
    return request, {**expected, "args": args}


def allowed(site: Site) -> tuple[str, Json]:
    request = call_tool(site, "read", {"path": "README.md"})
    return request, {"approvers": [], "rules": ["reads"], "result": None}


def observed(site: Site) -> tuple[str, Json]:
    return call_tool(site, "shell", {"command": "ls"}), {"observed": "ask"}


def break_glass(site: Site) -> tuple[str, Json]:
    request = f"req-{say(site, ALICE, '@weftlog wipe cache, checkout is down')['seq']}"
    site.ok("request", "approve", request, "--by", "bob")
    return request, {"overridden": ["freeze"], "used_at": None}


def erased(site: Site) -> tuple[str, Json]:
    request, expected = tool_call(site)
    site.ok("erase", "--seq", request.removeprefix("req-"), "--reason", PRIVATE)
    return request, {**expected, "args": None}


def through_the_server(site: Site) -> tuple[str, Json]:
    token = site.client_environment("room")["WEFTLOG_TOKEN"]
    request = call_tool(site, "shell", {"command": "ls"})
    site.serve()
    post(site, token, "messages", {"sender": BOB, "body": f"approve {request}"})
    site.kill()
    return request, {"approvers": ["bob"]}


def post(site: Site, token: str, path: str, body: Json) -> None:
    request = urllib.request.Request(
        f"http://{site.address}/v1/{path}",
        json.dumps(body).encode(),
        {"Authorization": f"Bearer {token}"},
    )
    DIRECT.open(request, timeout=PATIENCE_SECS).close()


def converse(site: Site, *lines: str) -> None:
    """Alice talks to the concierge. With no configuration, no program runs."""
    subprocess.run(
        [BINARY, "chat"],
        cwd=site.directory,
        env={},
        input="".join(f"{line}\n" for line in lines),
        text=True,
        timeout=PATIENCE_SECS,
        check=True,
    )


def accepted(site: Site) -> str:
    return str(site.rows("command.accepted")[-1]["seq"])


def relayed(site: Site) -> tuple[str, Json]:
    converse(site, "deploy api", "yes deploy api")
    finish(site, "--ok")
    expected = {"command": "deploy api", "approvers": [ALICE], "result": "ok"}
    return accepted(site), expected


def confirmed(site: Site) -> tuple[str, Json]:
    converse(site, "cancel sweep-issue-42", "yes cancel sweep-issue-42")
    [issued] = site.rows("nonce.issued")
    say(site, ALICE, f"@loom_daemon confirm {issued['nonce']}")
    action = accepted(site)
    assert len(site.json("receipt", action)["claims"]["yeses"]) == 2
    return action, {"command": "cancel sweep-issue-42", "approvers": [ALICE]}


def typed_and_dropped(site: Site) -> tuple[str, Json]:
    command = say(site, ALICE, "@loom_daemon dispatch 42")["seq"]
    site.ok("outbox", "drop", str(command), "--reason", PRIVATE)
    return accepted(site), {"command": "dispatch 42", "yeses": [], "result": "dropped"}


SHAPES: dict[Callable[[Site], tuple[str, Json]], str] = {
    approved_in_chat: POLICY,
    tool_call: POLICY,
    allowed: POLICY,
    observed: POLICY.replace("[requests]", '[requests]\nmode = "observe"'),
    break_glass: POLICY,
    erased: POLICY,
    through_the_server: POLICY,
    relayed: LOOM_POLICY,
    confirmed: LOOM_POLICY,
    typed_and_dropped: LOOM_POLICY,
}


@dataclass
class Made:
    site: Site
    text: str
    key: str
    expected: Json

    def fails(self, receipt: Any) -> bool:
        try:
            verify_receipt.verify(json.dumps(receipt).encode(), self.key)
        except verify_export.Failed:
            return True
        return False


@pytest.fixture(scope="module", params=SHAPES, ids=lambda shape: shape.__name__)
def made(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Made:
    with Site(
        tmp_path_factory.mktemp("site"), ALICE, "", SHAPES[request.param]
    ) as site:
        site.ok("append", "note", "--topic", "lunch", "--data", json.dumps(PRIVATE))
        action, expected = request.param(site)
        say(site, CAROL, f"more {PRIVATE}")
    key = site.ok("checkpoint", "--verifier-key").strip()
    return Made(site, site.ok("receipt", action), key, expected)


def run(directory: Path, *command: str | Path) -> tuple[int, str]:
    done = subprocess.run(
        command,
        cwd=directory,
        env={},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECS,
        check=False,
    )
    return done.returncode, done.stdout + done.stderr


def test_it_says_what_happened(made: Made) -> None:
    claims = json.loads(made.text)["claims"]
    assert {name: claims[name] for name in made.expected} == made.expected


@pytest.mark.parametrize(
    "verifier",
    [(BINARY, "verify", "--receipt"), (sys.executable, TOOLS / "verify_receipt.py")],
    ids=["weftlog", "python"],
)
def test_it_is_checked_with_no_ledger(
    made: Made, verifier: tuple[str, ...], tmp_path: Path
) -> None:
    (tmp_path / "receipt.json").write_text(made.text)
    (tmp_path / "changed.json").write_text(made.text.replace("@alice", "@mallory"))
    code, printed = run(tmp_path, *verifier, "receipt.json", "--key", made.key)
    assert code == 0, printed
    assert run(tmp_path, *verifier, "changed.json", "--key", made.key)[0] == 1


def test_it_has_no_text_but_the_asks(made: Made) -> None:
    assert PRIVATE not in made.text
    assert PRIVATE.encode().hex() not in made.text
    receipt = json.loads(made.text)
    with_text = [event for event in receipt["events"] if any(event["texts"])]
    assert len(with_text) == (receipt["claims"]["args"] is not None)


def variants(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each copy of a JSON value that has one change, and what the change is."""
    if isinstance(value, dict):
        yield f"{path} gains a field", {**value, "more": None}
        for name, item in value.items():
            rest = {other: it for other, it in value.items() if other != name}
            yield f"{path}/{name} is removed", rest
            for change, changed in variants(item, f"{path}/{name}"):
                yield change, {**value, name: changed}
    elif isinstance(value, list):
        yield f"{path} gains an item", [*value, value[-1] if value else None]
        yield f"{path} becomes an object", {}
        if value != value[::-1]:
            yield f"{path} is reversed", value[::-1]
        for index, item in enumerate(value):
            before, after = value[:index], value[index + 1 :]
            yield f"{path}/{index} is removed", before + after
            for change, changed in variants(item, f"{path}/{index}"):
                yield change, [*before, changed, *after]
    else:
        for changed in other_leaves(value):
            yield f"{path} becomes {changed!r:.40}", changed
    if value is not None:
        yield f"{path} becomes null", None


def other_leaves(leaf: Any) -> list[Any]:
    if leaf is None:
        return [False, 0, "", [], {}]
    if isinstance(leaf, bool):
        return [not leaf, int(leaf)]
    if not isinstance(leaf, str):
        return [2 * leaf + 1, str(leaf), True]
    # A digit keeps hex and base64 well formed, so that the check behind them is reached.
    places = {0, len(leaf) // 2, len(leaf) - 1} if leaf else set()
    swapped = [leaf[:at] + "01"[leaf[at] == "0"] + leaf[at + 1 :] for at in places]
    return sorted({*swapped, f"{leaf} ", leaf.upper(), leaf[:-2]} - {leaf})


def test_each_change_fails(made: Made) -> None:
    receipt = json.loads(made.text)
    assert not made.fails(receipt)
    assert [change for change, it in variants(receipt) if not made.fails(it)] == []


@pytest.mark.parametrize("made", [tool_call], indirect=True)
def test_a_used_approval_cannot_be_left_out(made: Made) -> None:
    receipt = json.loads(made.text)
    del receipt["events"][2:4]
    claims = receipt["claims"]
    claims.update(approvers=[], yeses=[], decided_at=claims["used_at"])
    with pytest.raises(verify_export.Failed, match="not exactly those"):
        verify_receipt.verify(json.dumps(receipt).encode(), made.key)


def test_each_character_of_the_checkpoint_counts(made: Made) -> None:
    receipt = json.loads(made.text)
    note = receipt["checkpoint"]
    for at, character in enumerate(note):
        changed = note[:at] + chr(ord(character) + 1) + note[at + 1 :]
        assert made.fails({**receipt, "checkpoint": changed}), at


def test_another_ledgers_key_fails(made: Made, tmp_path: Path) -> None:
    key = Site(tmp_path, ALICE, "").ok("checkpoint", "--verifier-key")
    with pytest.raises(verify_export.Failed, match="this key did not sign"):
        verify_receipt.verify(made.text.encode(), key)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_copy_from_windows_holds(made: Made, encoding: str) -> None:
    copy = json.dumps(json.loads(made.text), indent=2).replace("\n", "\r\n")
    assert verify_receipt.verify(copy.encode(encoding), made.key)


def test_a_name_that_comes_twice_fails(made: Made) -> None:
    doubled = re.sub('"approvers":', r'\g<0> ["mallory"], \g<0>', made.text, count=1)
    with pytest.raises(verify_export.Failed, match="comes twice"):
        verify_receipt.verify(doubled.encode(), made.key)


def check_export(site: Site) -> None:
    key = site.ok("checkpoint", "--verifier-key")
    checkpoint = verify_export.open_checkpoint(site.ok("checkpoint"), key)
    for name, flags in {"whole.jsonl": [], "bare.jsonl": ["--no-text"]}.items():
        site.ok("export", "--output", name, *flags)
        verify_export.verify(site.directory / name, checkpoint)


def test_its_ledgers_export_verifies(made: Made) -> None:
    check_export(made.site)


def test_an_export_with_tokens_streams_and_retention_verifies(tmp_path: Path) -> None:
    with Site(tmp_path, ALICE, "", POLICY) as site:
        token = site.client_environment("agent")["WEFTLOG_TOKEN"]
        site.serve()
        with pytest.raises(urllib.error.HTTPError, match="403"):
            post(site, token, "messages", {"sender": BOB, "body": "yes"})
        eventually("the refusal's event", lambda: site.rows("access.forbidden"))
    site.ok("token", "revoke", token)
    site.ok("append", "notes", "--topic", "t", "--data", '{"a":1}', "--data", "null")
    tool_call(site)
    check_export(site)
    for export in tmp_path.glob("*.jsonl"):
        export.unlink()
    site.ok("erase", "--before", "head")
    assert all(map(site.rows, ["token.created", "token.revoked", "text.erased"]))
    check_export(site)
