"""Real PostgreSQL servers on loopback, and a proxy that can cut a connection to one."""

import functools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from debian_packages import apt_install
from synapse import PATIENCE_SECS, eventually, free_port

IS_ROOT = os.geteuid() == 0
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
"""
# Only the role `secured` needs a password.
ACCESS = """
host all secured 127.0.0.1/32 scram-sha-256
host all all 127.0.0.1/32 trust
host replication all 127.0.0.1/32 trust
"""
READY_OUTSIDE_A_TRANSACTION = b"Z\0\0\0\5I"


def find_programs() -> Path | None:
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda it: float(it.parts[-3]), default=None)
    initdb = newest or shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


@functools.cache
def programs() -> Path:
    """The directory of PostgreSQL's server programs, which are installed if need be."""
    if not find_programs():
        apt_install("postgresql")
    found = find_programs()
    assert found, "PostgreSQL's initdb is not installed"
    return found


def children_of(parent: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                children.append(int(stat.parent.name))
    return children


class Cluster:
    """One server with its files. With a `primary`, it is a streaming standby of that."""

    def __init__(self, primary: "Cluster | None" = None) -> None:
        programs()
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        # The user `postgres` cannot enter pytest's directories.
        self.directory = Path(tempfile.mkdtemp(prefix="weftlog-postgres-"))
        self._data = self.directory / "data"
        self._primary = primary
        self._process: subprocess.Popen[bytes] | None = None
        self._options: dict[str, Any] = {"cwd": self.directory, "env": {"LC_ALL": "C"}}
        if IS_ROOT:
            shutil.chown(self.directory, "postgres")
            self._options |= {"user": "postgres", "group": "postgres"}

    def __enter__(self) -> Self:
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.directory)

    def _create(self) -> None:
        files = ("-D", str(self._data), "--no-sync")
        if self._primary:
            source = self._primary.url("postgres")
            self.run("pg_basebackup", *files, "-d", source, "-R", "--checkpoint=fast")
            return
        self.run("initdb", *files, "-U", "postgres", "-A", "trust", "-E", "UTF8")
        (self._data / "pg_hba.conf").write_text(ACCESS)
        with (self._data / "postgresql.conf").open("a") as file:
            file.write(SETTINGS)

    def _call(self, program: str, *args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [programs() / program, *args],
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECS,
            check=False,
            **self._options,
        )

    def run(self, program: str, *args: str) -> str:
        done = self._call(program, *args)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def url(self, database: str, role: str = "postgres") -> str:
        return f"postgres://{role}@{self.address}/{database}"

    def sql(self, sql: str, database: str = "postgres", role: str = "postgres") -> str:
        return self.run("psql", "-XqAt", "-d", self.url(database, role), "-c", sql)

    def create_database(self, owner: str = "postgres") -> "Database":
        name = f"gate_{secrets.token_hex(4)}"
        self.sql(f"CREATE DATABASE {name} OWNER {owner}")
        return Database(self, name)

    def start(self) -> None:
        log = self.directory / "log"
        command = [programs() / "postgres", "-D", self._data, "-p", str(self.port)]
        with log.open("ab") as file:
            process = subprocess.Popen(command, stderr=file, **self._options)
        self._process = process

        def is_ready() -> bool:
            assert process.poll() is None, log.read_text()
            return self._call("pg_isready", "-d", self.url("postgres")).returncode == 0

        eventually("PostgreSQL to start", is_ready)

    def stop(self) -> None:
        """An immediate shutdown, which waits for no client and no standby."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(PATIENCE_SECS)
            self._process = None

    def kill(self) -> None:
        """Ends all of the server's processes with SIGKILL."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)
        for child in children_of(self._process.pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._process = None

    def configure(self, name: str, value: str) -> None:
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        eventually(f"{name} to be set", lambda: self.sql(f"SHOW {name}") == value)

    def require_standby(self) -> None:
        self.configure("synchronous_standby_names", "*")
        state = "SELECT sync_state FROM pg_stat_replication"
        eventually("a synchronous standby", lambda: self.sql(state) == "sync")

    def promote(self) -> None:
        assert self.sql("SELECT pg_promote()") == "t"

    def offer_tls(self, certificate: Path, key: Path) -> None:
        for source, name in [(certificate, "server.crt"), (key, "server.key")]:
            copy = self._data / name
            shutil.copy(source, copy)
            copy.chmod(0o600)
            if IS_ROOT:
                shutil.chown(copy, "postgres")
        self.configure("ssl", "on")


@dataclass
class Database:
    cluster: Cluster
    name: str

    @property
    def url(self) -> str:
        return self.cluster.url(self.name)

    def url_at(self, *addresses: str) -> str:
        """Its URL by way of a proxy, or on each of several servers."""
        return f"postgres://postgres@{','.join(addresses)}/{self.name}"

    def sql(self, sql: str, role: str = "postgres") -> str:
        return self.cluster.sql(sql, self.name, role)

    def lease_holder(self, name: str) -> str:
        """The host that has a lease now, or nothing."""
        live = "holder IS NOT NULL AND expires_at > now()"
        return self.sql(
            f"SELECT host FROM weftlog.leases WHERE name = '{name}' AND {live}"
        )


Moment = Literal["before-the-server", "before-the-reply", "delivered-late"]


@dataclass
class Cut:
    """The end of the first connection on which a client sends `marker`.

    The server never gets that message, or commits it and its reply is lost, or gets it only once
    `deliver` is set.
    """

    marker: bytes
    moment: Moment
    stays_down: bool
    happened: threading.Event = field(default_factory=threading.Event)
    deliver: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)


class Proxy:
    """Forwards to a cluster. While `refusing` it hangs up, and while `silent` it drops all bytes."""

    def __init__(self, cluster: Cluster) -> None:
        self._target = ("127.0.0.1", cluster.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._state = "open"
        self._cut: Cut | None = None
        self._sockets: list[socket.socket] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for end in [self._listener, *self._sockets]:
            hang_up(end)
            end.close()

    def become(self, state: Literal["open", "refusing", "silent"]) -> None:
        self._state = state
        if state != "silent":
            hang_up(*self._sockets)

    def cut(self, marker: str, moment: Moment, stays_down: bool = False) -> Cut:
        self._cut = Cut(marker.encode(), moment, stays_down)
        return self._cut

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        if self._state == "refusing":
            client.close()
            return
        with (
            suppress(OSError),
            client,
            socket.create_connection(self._target) as server,
        ):
            self._sockets += [client, server]
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            mute, committed = threading.Event(), threading.Event()
            ends = (client, server, mute, committed)
            threading.Thread(target=self._reply, args=ends, daemon=True).start()
            try:
                self._forward(*ends)
            finally:
                hang_up(client, server)

    def _forward(
        self,
        client: socket.socket,
        server: socket.socket,
        mute: threading.Event,
        committed: threading.Event,
    ) -> None:
        while chunk := client.recv(1 << 16):
            cut = self._cut
            if cut and cut.marker in chunk:
                self._cut = None
                mute.set()
                self._sever(cut, chunk, client, server, committed)
                return
            if self._state != "silent":
                server.sendall(chunk)

    def _sever(
        self,
        cut: Cut,
        chunk: bytes,
        client: socket.socket,
        server: socket.socket,
        committed: threading.Event,
    ) -> None:
        if cut.moment == "before-the-reply":
            server.sendall(chunk)
            # A host that has a turn sends its COMMIT as a message of its own.
            client.settimeout(0.05)
            while not committed.is_set():
                with suppress(TimeoutError):
                    if not (more := client.recv(1 << 16)):
                        return
                    server.sendall(more)
        cut.happened.set()
        if cut.stays_down:
            self.become("refusing")
        hang_up(client)
        if cut.moment == "delivered-late" and cut.deliver.wait(PATIENCE_SECS):
            server.sendall(chunk)
            if committed.wait(PATIENCE_SECS):
                cut.answered.set()

    def _reply(
        self,
        client: socket.socket,
        server: socket.socket,
        mute: threading.Event,
        committed: threading.Event,
    ) -> None:
        withheld = b""
        with suppress(OSError):
            while chunk := server.recv(1 << 16):
                if mute.is_set():
                    withheld += chunk
                    if withheld.endswith(READY_OUTSIDE_A_TRANSACTION):
                        committed.set()
                elif self._state != "silent":
                    client.sendall(chunk)
        hang_up(client)


def hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
