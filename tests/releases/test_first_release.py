"""What the first release wrote carries on under this one, and its clients work against this server."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

OLD, NEW = os.environ["RELEASED_BIN"], os.environ["WEFTLOG_BIN"]
ALICE = "@alice:example.org"


def relay(number):
    return (
        f"concierge relay --turn t --verb dispatch --arg {number} --sender {ALICE} "
        f"--body 'dispatch #{number}' --affirm-sender {ALICE} --affirm-body 'yes #{number}'"
    )


class Site:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.tokens: dict[str, str] = {}
        self.url = ""

    def environment(self, role):
        if role is None:
            return {"WEFTLOG_NOW": "2026-03-04T09:00:00Z"}
        return {"WEFTLOG_URL": self.url, "WEFTLOG_TOKEN": self.tokens[role]}

    def run(self, binary, line, role=None, code=0):
        done = subprocess.run(
            [binary, "--json", *shlex.split(line)],
            cwd=self.directory,
            env=self.environment(role),
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )
        assert done.returncode == code, f"{line}: {done.stdout}{done.stderr}"
        return json.loads(done.stdout)

    def approve(self, binary, number, room=None, agent=None):
        say = f"append message --sender {ALICE} --body"
        self.run(binary, f"{say} '@loom_concierge dispatch #{number}'", room)
        self.run(binary, f"concierge echo --verb dispatch --arg {number}", agent)
        self.run(binary, f"{say} 'yes #{number}'", room)

    @contextmanager
    def serving(self) -> Iterator[None]:
        command = [NEW, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            command, cwd=self.directory, env={}, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                self.url = server.stdout.readline().split()[-1]
                yield
            finally:
                server.terminate()


@pytest.fixture
def site(tmp_path: Path) -> Site:
    """The first release leaves tokens, a sealed block, a waiting command, an unused yes and a held grant."""
    site = Site(tmp_path)
    site.run(OLD, f"init --clock manual --allow {ALICE}")
    for role in "agent", "room", "operator", "auditor":
        site.tokens[role] = site.run(OLD, f"token create --role {role} --name {role}")[
            "token"
        ]
    chatter = (json.dumps({"sender": "cat", "body": f"lunch {n}"}) for n in range(1500))
    (tmp_path / "chatter.jsonl").write_text("\n".join(chatter))
    site.run(OLD, "append --file chatter.jsonl")
    site.run(OLD, "append note --topic release --data 1")
    site.run(
        OLD,
        f"append message --sender {ALICE} --body '@loom_concierge you can render'",
    )
    site.run(OLD, "concierge budget --begin-turn --turn t")
    site.approve(OLD, 1)
    site.run(OLD, relay(1))
    site.approve(OLD, 2)
    return site


def assert_keeps(new, old, path=""):
    """A later release may add fields, and may change none."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_keeps(new[name], value, f"{path}/{name}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_keeps(*pair, f"{path}/{index}")
    else:
        assert new == old, path


def test_its_answers_are_kept(site: Site) -> None:
    for line in (
        "query",
        "show",
        "actions",
        "delegation list",
        "token list",
        "checkpoint",
        "prove 3",
    ):
        old = site.run(OLD, line)
        assert_keeps(site.run(NEW, line), old, line)


@pytest.mark.parametrize("upgrades", [False, True])
def test_its_pending_work_carries_on(site: Site, upgrades: bool) -> None:
    signed = site.run(OLD, "checkpoint")
    (site.directory / "checkpoint").write_text(signed["checkpoint"])
    if upgrades:
        site.run(NEW, "policy upgrade")
    assert site.run(NEW, relay(1), code=1)["code"] == "origin-spent"
    site.run(NEW, relay(2))
    for number in 1, 2:
        command = site.run(NEW, "outbox next")
        assert command["command"] == f"dispatch {number}"
        site.run(NEW, f"outbox done {command['id']} --ok")
    [grant] = site.run(NEW, "delegation list")
    site.run(NEW, f"delegation commit {grant['id']} --by {ALICE}")
    site.run(NEW, "append note --topic release --data 2 --expect-version 1")
    site.run(NEW, f"verify --checkpoint checkpoint --key {signed['verifier_key']}")
    # Until the rules are upgraded, the way back stays open.
    site.run(OLD, "verify", code=3 if upgrades else 0)


@pytest.mark.parametrize("upgrades", [False, True])
def test_its_command_line_calls_this_server(site: Site, upgrades: bool) -> None:
    if upgrades:
        site.run(NEW, "policy upgrade")
    with site.serving():
        site.run(OLD, relay(2), "agent")
        site.approve(OLD, 3, "room", "agent")
        site.run(OLD, relay(3), "agent")
        assert site.run(OLD, "query", "agent", code=1)["code"] == "forbidden"
        assert site.run(OLD, "outbox next", "operator")["command"] == "dispatch 1"
        commands = [it["command"] for it in site.run(OLD, "actions", "auditor")]
        assert commands == ["dispatch 1", "dispatch 2", "dispatch 3"]
        assert site.run(OLD, "verify", "auditor")["ok"]
        # Beside the ledger, it finds the server by itself.
        assert site.run(OLD, "outbox next")["command"] == "dispatch 2"


def test_its_mcp_server_calls_this_server(site: Site) -> None:
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "0"},
    }
    arguments = {
        "turn": "t",
        "verb": "dispatch",
        "arg": "2",
        "sender": ALICE,
        "body": "dispatch #2",
        "affirm_sender": ALICE,
        "affirm_body": "yes #2",
    }
    with (
        site.serving(),
        subprocess.Popen(
            [OLD, "mcp"],
            cwd=site.directory,
            env=site.environment("agent"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as mcp,
    ):

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=mcp.stdin, flush=True)
            return (
                json.loads(mcp.stdout.readline())["result"] if "id" in message else None
            )

        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        call = {"name": "concierge_relay", "arguments": arguments}
        first, second = (send(id=n, method="tools/call", params=call) for n in (2, 3))
        assert not first.get("isError"), first
        assert "origin-spent" in json.dumps(second)
    assert [it["command"] for it in site.run(NEW, "actions")] == [
        "dispatch 1",
        "dispatch 2",
    ]
