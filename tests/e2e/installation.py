"""A ledger in a scratch directory, with its configuration and its server."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from synapse import PATIENCE_SECS, Json, free_port

BINARY = os.environ["WEFTLOG_BIN"]


@dataclass
class Remote:
    """The command line on another host, which has only a server's address and a token."""

    environment: dict[str, str]

    def answer(self, *args: str) -> tuple[int, Any]:
        """The exit code, and what `--json` printed."""
        done = subprocess.run(
            [BINARY, *args, "--json"],
            cwd="/",
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECS,
            check=False,
        )
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)


class Site:
    def __init__(
        self, directory: Path, allowed: str | None, config: str, policy: str = ""
    ) -> None:
        """`allowed` may address the concierge. With nobody, the concierge is off."""
        self.directory = directory
        self.address = f"127.0.0.1:{free_port()}"
        self._server: subprocess.Popen[str] | None = None
        (directory / "weftlog.toml").write_text(config)
        flags = ["--allow", allowed] if allowed else []
        if policy:
            (directory / "policy.toml").write_text(policy)
            flags += ["--policy", "policy.toml"]
        self.ok("init", *flags)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _start(self, *args: str, stderr: int | None) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [BINARY, *args],
            cwd=self.directory,
            env={"PATH": os.environ["PATH"], "WEFTLOG_CONFIG": "weftlog.toml"},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def run(self, *args: str) -> tuple[int, str]:
        """The exit code, and all that was printed."""
        process = self._start(*args, stderr=subprocess.STDOUT)
        printed, _ = process.communicate(timeout=PATIENCE_SECS)
        return process.returncode, printed

    def ok(self, *args: str) -> str:
        code, printed = self.run(*args)
        assert code == 0, printed
        return printed

    def rows(self, kind: str) -> list[Json]:
        printed = self.ok("query", "--kind", kind, "--format", "jsonl")
        return [json.loads(line) for line in printed.splitlines()]

    def json(self, *args: str) -> Any:
        return json.loads(self.ok(*args, "--json"))

    def client_environment(self, role: str, *flags: str) -> dict[str, str]:
        created = self.json("token", "create", "--role", role, *flags)
        return {
            "WEFTLOG_URL": f"http://{self.address}",
            "WEFTLOG_TOKEN": created["token"],
        }

    def serve(self, *flags: str) -> None:
        self._server = self._start(
            "serve", "--listen", self.address, *flags, stderr=None
        )
        assert self._server.stdout
        assert "Listening" in self._server.stdout.readline()

    def kill(self) -> None:
        """Ends the server with SIGKILL."""
        if self._server:
            self._server.kill()
            self._server.communicate()
            self._server = None
