"""Hosts that share a ledger, and the fixtures for them.

Tests both import this and load it as a plugin, so: PYTEST_DONT_REWRITE
"""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

import pytest
from installation import BINARY, Site
from postgres import Cluster, Database, Proxy
from synapse import DIRECT, PATIENCE_SECS, Json, eventually, free_port

POLICY = """
people.alice.ids = ["alice"]
actions.deploy.params = [{ name = "service", oneOf = ["api", "web"] }]
requests.rules = [
  { name = "deploys", match = "deploy", then = "allow" },
  { name = "searches", match = "search", then = "allow", maxPerDay = 50 },
]
"""

# It appends its host and its argument to `ran`, and goes on for as long as `hold` exists.
PROGRAM = """
import os, sys, time

with open("../ran", "a") as ran:
    print(os.path.basename(os.getcwd()), sys.argv[1], file=ran)
while os.path.exists("../hold"):
    time.sleep(0.05)
print("deployed", sys.argv[1])
"""

DEPLOYS = (
    f'programs.deploy.run = ["{sys.executable}", "../program.py", "{{service}}"]\n'
)
ALERTS = """on_alert = ["sh", "-c", 'echo "$WEFTLOG_ALERT_KIND" >> ../alerts']\n"""


@dataclass
class Reply:
    status: int
    headers: Message
    body: Json


class Host(Site):
    """A directory that stands for a machine, and is its user's home. It has no ledger yet."""

    def __init__(self, directory: Path, config: str) -> None:
        directory.mkdir()
        (directory / "weftlog.toml").write_text(config)
        self.directory = directory
        self.address = f"127.0.0.1:{free_port()}"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "WEFTLOG_CONFIG": "weftlog.toml",
        }
        self._server = None

    def _start(self, *args: str, stderr: int | None) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [BINARY, *args],
            cwd=self.directory,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def serve(self, *flags: str) -> None:
        """From now on its commands go through the server, which has the configuration."""
        self.environment["WEFTLOG_CONFIG"] = "weftlog.toml"
        super().serve(*flags)
        del self.environment["WEFTLOG_CONFIG"]

    def signal(self, number: int) -> None:
        assert self._server
        self._server.send_signal(number)

    def pause(self) -> None:
        self.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.signal(signal.SIGCONT)

    def fails(self, code: int, *args: str) -> str:
        actual, printed = self.run(*args)
        assert actual == code, f"exit {actual}: {printed}"
        return printed

    def call(self, token: str, path: str, body: Json | None = None) -> Reply:
        request = urllib.request.Request(
            f"http://{self.address}{path}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        )
        try:
            response = DIRECT.open(request, timeout=PATIENCE_SECS)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, response.headers, json.load(response))

    def token(self, role: str, name: str) -> str:
        return str(
            self.json("token", "create", "--role", role, "--name", name)["token"]
        )

    def notes(self) -> list[object]:
        return [row["data"] for row in self.rows("note") if row["topic"] == "test"]

    def verified_head(self) -> tuple[int, str]:
        verified = self.json("verify")
        return verified["head"], verified["head_hash"]

    def results(self) -> list[str]:
        return [action["result"] for action in self.json("actions")]

    def files_with(self, words: str) -> list[Path]:
        ledger = self.directory / ".weftlog"
        try:
            files = filter(Path.is_file, ledger.rglob("*"))
            return [path for path in files if words.encode() in path.read_bytes()]
        except FileNotFoundError:
            # A server is swapping its store, so the words may be elsewhere by now.
            return [ledger]


def note(text: str) -> tuple[str, ...]:
    """The arguments that append a note."""
    return ("append", "note", "--topic", "test", "--data", json.dumps(text))


def note_body(text: str) -> Json:
    return {"topic": "test", "data": json.dumps(text)}


class Fleet:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.hosts: list[Host] = []
        self.hold = directory / "hold"
        self.policy = directory / "policy.toml"
        self.policy.write_text(POLICY)
        (directory / "program.py").write_text(PROGRAM)

    def host(self, config: str = "") -> Host:
        """They are named a, b, c and so on."""
        host = Host(self.directory / chr(ord("a") + len(self.hosts)), config)
        self.hosts.append(host)
        return host

    def join(self, url: str, config: str = "") -> Host:
        """The first to join makes the ledger."""
        host = self.host(config)
        host.ok("init", "--shared", url, "--policy", str(self.policy))
        return host

    def serving(self, url: str, count: int, config: str = "") -> list[Host]:
        hosts = [self.join(url, config) for _ in range(count)]
        for host in hosts:
            host.serve()
        return hosts

    def lines(self, name: str) -> list[str]:
        """What all hosts' programs have written to `ran` or `alerts`."""
        file = self.directory / name
        return file.read_text().splitlines() if file.exists() else []

    def await_one_head(self) -> None:
        eventually(
            "every host to verify the same head",
            lambda: len({host.verified_head() for host in self.hosts}) == 1,
        )


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    """For tests that leave the server running, and its settings alone."""
    with Cluster() as server:
        yield server


@pytest.fixture
def database(cluster: Cluster) -> Database:
    return cluster.create_database()


@pytest.fixture
def proxy(cluster: Cluster) -> Iterator[Proxy]:
    with Proxy(cluster) as started:
        yield started


@pytest.fixture
def fleet(tmp_path: Path) -> Iterator[Fleet]:
    hosts = Fleet(tmp_path)
    yield hosts
    hosts.hold.unlink(missing_ok=True)
    for host in hosts.hosts:
        host.kill()
