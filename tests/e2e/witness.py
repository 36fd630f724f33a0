"""A witness that others wrote, PyPI's aics-witness, on a loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from synapse import PATIENCE_SECS, eventually, free_port

PACKAGES = ["aics-witness==0.1.0", "aics-tlog==0.2.1", "cryptography==51.0.1"]
REPOSITORY = Path(__file__).resolve().parents[2]


def is_recent(python: str) -> bool:
    """It runs it, since a version manager puts names on PATH that do not run."""
    if not shutil.which(python):
        return False
    command = [python, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def make_environment(directory: Path) -> None:
    """The witness needs Python 3.12, which is later than these tests do."""
    names = [sys.executable, "python3.14", "python3.13", "python3.12"]
    if python := next(filter(is_recent, names), None):
        command = [python, "-m", "venv", str(directory)]
    else:
        assert shutil.which("micromamba"), "install Python 3.12 or later, or micromamba"
        command = ["micromamba", "create", "--quiet", "--yes", "-p", str(directory)]
        command += ["--override-channels", "-c", "conda-forge", "python=3.12", "pip"]
    subprocess.run(command, check=True)


def install() -> Path:
    """Returns the witness's program, which is kept under target/ between runs."""
    target = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")
    directory, wanted = target / "witness", " ".join(PACKAGES)
    stamp = directory / "installed.txt"
    if not stamp.is_file() or stamp.read_text() != wanted:
        shutil.rmtree(directory, ignore_errors=True)
        make_environment(directory)
        pip = [str(directory / "bin/python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--disable-pip-version-check", *PACKAGES], check=True)
        stamp.write_text(wanted)
    return directory / "bin/aics-witness"


class Witness:
    def __init__(self, program: Path, directory: Path) -> None:
        directory.mkdir()
        self.name = f"witness.example.org/{directory.name}"
        self._program, self._directory, self._port = program, directory, free_port()
        self._server: subprocess.Popen[bytes] | None = None
        words = self._run("init", "--name", self.name).split()
        self.key = next(word for word in words if word.startswith(f"{self.name}+"))

    def _run(self, *args: str) -> str:
        return subprocess.check_output(
            [self._program, *args],
            cwd=self._directory,
            env={},
            text=True,
            timeout=PATIENCE_SECS,
        )

    def config(self) -> str:
        """Its entry in weftlog's configuration."""
        url = f"http://127.0.0.1:{self._port}"
        return f'[[witnesses]]\nurl = "{url}"\nkey = "{self.key}"\n'

    def trust(self, ledger_key: str) -> None:
        """It takes effect at the next start."""
        self._run("add-log", "--origin", ledger_key.split("+")[0], "--vkey", ledger_key)

    def start(self) -> None:
        self._server = subprocess.Popen(
            [self._program, "serve", "--listen", f"127.0.0.1:{self._port}"],
            cwd=self._directory,
            env={},
        )
        eventually("the witness to listen", self._is_listening)

    def _is_listening(self) -> bool:
        assert self._server and self._server.poll() is None, "the witness has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def hang(self) -> None:
        """Connections are still accepted, by the kernel, and never answered."""
        assert self._server
        self._server.send_signal(signal.SIGSTOP)

    def stop(self) -> None:
        if self._server:
            self._server.kill()
            self._server.wait()
            self._server = None
