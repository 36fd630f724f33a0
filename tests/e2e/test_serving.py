"""`serve` with TLS, and its readiness under a wrong clock or a full disk."""

import json
import resource
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from certificates import certify
from debian_packages import apt_install
from fleet import Fleet, Host, note
from installation import BINARY
from synapse import PATIENCE_SECS, eventually

pytest_plugins = ["fleet"]

TLS = ("--tls-cert", "server.crt", "--tls-key", "server.key")


def issue(directory: Path) -> bytes:
    """Makes the server a new certificate, and gives that."""
    flags = ["-CA", "authority.crt", "-CAkey", "authority.key"]
    flags += ["-addext", "subjectAltName=IP:127.0.0.1"]
    certify(directory, "server", *flags, "-addext", "basicConstraints=CA:FALSE")
    return ssl.PEM_cert_to_DER_cert((directory / "server.crt").read_text())


def presented(host: Host) -> bytes:
    name, port = host.address.split(":")
    pem = ssl.get_server_certificate((name, int(port)), timeout=PATIENCE_SECS)
    return ssl.PEM_cert_to_DER_cert(pem)


@pytest.fixture
def host(fleet: Fleet) -> Host:
    host = fleet.host()
    host.ok("init", "--allow", "alice")
    certify(host.directory, "authority")
    return host


def test_a_client_needs_the_authority_and_a_command_beside_the_ledger_does_not(
    fleet: Fleet, host: Host
) -> None:
    issue(host.directory)
    token = host.token("operator", "tester")
    host.serve(*TLS)
    host.ok(*note("beside"))

    client = fleet.host()
    url = f"https://{host.address}"
    client.environment = {"WEFTLOG_URL": url, "WEFTLOG_TOKEN": token}
    assert "certificate" in client.fails(3, *note("untrusted"))
    client.environment["WEFTLOG_CA_FILE"] = "../a/server.key"
    assert "no certificate" in client.fails(2, *note("untrusted"))
    client.environment["WEFTLOG_CA_FILE"] = "../a/authority.crt"
    name, port = host.address.split(":")
    # One that never finishes its handshake holds nobody up.
    with socket.create_connection((name, int(port))):
        client.ok(*note("encrypted"))
    client.environment["WEFTLOG_URL"] = f"http://{host.address}"
    client.fails(3, *note("plain"))
    assert host.notes() == ["beside", "encrypted"]


def test_a_reload_takes_a_new_certificate_and_not_a_broken_one(host: Host) -> None:
    first = issue(host.directory)
    host.serve(*TLS)
    assert presented(host) == first
    second = issue(host.directory)
    host.signal(signal.SIGHUP)
    eventually("the new certificate", lambda: presented(host) == second)

    key = (host.directory / "server.key").read_text()
    issue(host.directory)
    (host.directory / "server.key").write_text(key)
    host.signal(signal.SIGHUP)
    host.ok(*note("still there"))
    assert presented(host) == second
    host.kill()
    assert "does not go with" in host.fails(2, "serve", "--listen", host.address, *TLS)


def test_it_is_not_ready_while_the_clock_is_behind(host: Host) -> None:
    if not shutil.which("faketime"):
        apt_install("faketime")
    ahead = ["faketime", "-f", "+1h", BINARY, *note("from a clock that is fast")]
    environment = host.environment | {"FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    subprocess.run(
        ahead, cwd=host.directory, env=environment, check=True, timeout=PATIENCE_SECS
    )
    host.serve()
    unready = host.call("", "/readyz")
    assert unready.status == 503 and "clock" in json.dumps(unready.body)
    assert host.call("", "/healthz").status == 200
    host.ok("clock", "correct")
    assert host.call("", "/readyz").status == 200


def test_it_is_ready_again_after_a_full_disk_with_no_write(host: Host) -> None:
    """A limit on the size of files stands in for the disk."""
    # The server inherits this, so that it gets an error and not the signal.
    script = 'trap "" XFSZ; exec "$0" serve --listen "$1"'
    command = ["sh", "-c", script, BINARY, host.address]
    with subprocess.Popen(
        command,
        cwd=host.directory,
        env={},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            assert server.stdout and server.stdout.readline()
            del host.environment["WEFTLOG_CONFIG"]
            host.ok(*note("before"))
            usual = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (600, usual[1]))
            host.fails(3, *note("refused"))
            assert host.call("", "/readyz").status == 503
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, usual)
            assert host.call("", "/readyz").status == 200
        finally:
            server.terminate()


def test_a_hook_is_told_of_the_authority(host: Host) -> None:
    host.environment |= {
        "WEFTLOG_URL": f"https://{host.address}",
        "WEFTLOG_CA_FILE": "authority.crt",
    }
    host.ok("hook", "install", "claude-code", "--dir", ".")
    settings = (host.directory / ".claude/settings.json").read_text()
    assert f"{host.directory}/authority.crt" in settings
