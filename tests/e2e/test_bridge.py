"""The example bridge in tools/, between a server and its chat."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from installation import Site
from synapse import Json, eventually

BRIDGE = Path(__file__).parents[2] / "tools/bridge.py"
CONFIG = """
room.kind = "bridge"
programs.dispatch.run = ["echo", "started {arg}"]
"""


@contextmanager
def bridge(chat: Path, environment: dict[str, str]) -> Iterator[None]:
    with subprocess.Popen([sys.executable, BRIDGE, chat], env=environment) as process:
        try:
            yield
        finally:
            process.kill()


def write(chat: Path, sender: str, body: str, **fields: object) -> None:
    line = {"sender": sender, "body": body, "at": datetime.now(UTC).isoformat()}
    with chat.open("a") as file:
        file.write(json.dumps(line | fields) + "\n")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ({"body": "stop", "aside": True}, "stopped"),
        ({"body": "\N{THUMBS DOWN SIGN}", "reacts_to": 1}, "stopped"),
        ({"body": "maybe", "edits": 1}, "retracted"),
        ({"body": "", "deletes": 1}, "retracted"),
    ],
)
def test_a_waiting_command_is_called_off(
    tmp_path: Path, line: Json, reason: str
) -> None:
    chat = tmp_path / "chat.jsonl"
    with Site(tmp_path, "alice", CONFIG) as site:
        environment = site.client_environment("room")
        site.serve()
        write(chat, "alice", "@loom_daemon unblock 7")
        write(chat, "alice", **line)
        with bridge(chat, environment):
            eventually("the drop", lambda: "have dropped" in chat.read_text())
        assert [row["reason"] for row in site.rows("command.dropped")] == [reason]


def test_a_dispatch_crosses_a_bridge_that_is_restarted(tmp_path: Path) -> None:
    chat = tmp_path / "chat.jsonl"
    with Site(tmp_path, "alice", CONFIG) as site:
        environment = site.client_environment("room")
        site.serve("--tick")
        write(chat, "", "no ledger takes a message from nobody")
        write(chat, "alice", "@loom_concierge dispatch #42")
        with bridge(chat, environment):
            eventually("the echo", lambda: "To approve" in chat.read_text())
        write(chat, "alice", "yes #42")
        with bridge(chat, environment):
            eventually("the result", lambda: "started 42" in chat.read_text())
        bodies = [json.loads(line)["body"] for line in chat.read_text().splitlines()]
        assert len(bodies) == len(set(bodies))
        assert [row["sender"] for row in site.rows("message")].count("alice") == 2
        assert len(site.rows("command.started")) == 1
