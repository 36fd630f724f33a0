"""The Debian package, built from WEFTLOG_BIN, installed on this machine and purged again.

systemd need not be running: it only analyses the unit, whose commands the tests run themselves.
"""

import grp
import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import urllib.error
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from debian_packages import SUDO, apt_install
from synapse import DIRECT, PATIENCE_SECS, eventually, free_port

REPO = Path(__file__).resolve().parents[2]
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
UNIT = Path("/usr/lib/systemd/system/weftlog.service")
HOME = Path("/var/lib/weftlog")
LEDGER = HOME / "ledger"
CONFIG = Path("/etc/weftlog/weftlog.toml")
DEFAULTS = Path("/etc/default/weftlog")
# In tenths, on systemd's scale from 0 to 10. A service with no sandbox has over 90.
EXPOSURE_MAX = 20
# Each program, and the package that has it.
TOOLS = {
    "adduser": "adduser",
    "dpkg-shlibdeps": "dpkg-dev",
    "fish": "fish",
    "man": "man-db",
    "systemd-analyze": "systemd",
    "zsh": "zsh",
}


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd="/",
        env={"PATH": PATH, "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECS,
        check=False,
    )


def run(*command: str | Path) -> str:
    done = attempt(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_user(name: str) -> list[str]:
    user = pwd.getpwnam(name)
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups"]
    return [*SUDO, "setpriv", *ids, "--no-new-privs"]


def gate(*args: str) -> str:
    return run(*as_user("weftlog"), "weftlog", "--ledger", LEDGER, *args)


def install(package: Path) -> None:
    # Some container images have dpkg leave out manuals.
    run(*SUDO, "dpkg", "--path-include=/usr/share/*", "--install", package)


def install_missing_tools() -> None:
    missing = [it for name, it in TOOLS.items() if not shutil.which(name, path=PATH)]
    if missing:
        apt_install("--no-install-recommends", *missing)


def traces() -> list[str]:
    """What this machine has of an installation."""
    state = attempt("dpkg-query", "-Wf", "${db:Status-Status}", "weftlog").stdout
    paths = [HOME, CONFIG.parent, DEFAULTS, UNIT, Path("/usr/bin/weftlog")]
    found = {
        "the package weftlog": state not in ("", "not-installed"),
        "the user weftlog": any(it.pw_name == "weftlog" for it in pwd.getpwall()),
        "the group weftlog": any(it.gr_name == "weftlog" for it in grp.getgrall()),
    } | {str(path): os.path.lexists(path) for path in paths}
    return [what for what, is_there in found.items() if is_there]


@pytest.fixture(scope="module")
def package(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if found := traces():
        pytest.fail(
            "These tests install weftlog, and then delete it with its ledger. "
            f"They do not run on a machine that already has {', '.join(found)}.",
            pytrace=False,
        )
    install_missing_tools()
    settings = {
        "CARGO_TARGET_DIR": str(tmp_path_factory.mktemp("target")),
        "DPKG_DEB_COMPRESSOR_TYPE": "none",
    }
    printed = subprocess.check_output(
        [REPO / "packaging/build-deb"], env=os.environ | settings, text=True
    )
    return Path(printed.strip())


@pytest.fixture
def installed(package: Path) -> Iterator[None]:
    try:
        install(package)
        yield
    finally:
        run(*SUDO, "dpkg", "--purge", "weftlog")
        run(*SUDO, "rm", "-rf", HOME, CONFIG.parent)
        attempt(*SUDO, "userdel", "weftlog")
        attempt(*SUDO, "groupdel", "weftlog")
    assert not traces()


def setting(name: str) -> list[str]:
    """The unit's values for a key."""
    return re.findall(rf"^{name}=(.*)$", UNIT.read_text(), re.MULTILINE)


def unit_command(name: str, **variables: str) -> list[str]:
    """A command of the unit, as its user. As in systemd, `$A` is split, and `${A}` is not."""
    (line,), (user,) = setting(name), setting("User")
    words = []
    for word in shlex.split(line):
        if re.fullmatch(r"\$\w+", word):
            words += variables[word[1:]].split()
        else:
            words.append(re.sub(r"\$\{(\w+)\}", lambda it: variables[it[1]], word))
    return [*as_user(user), *words]


@dataclass
class Service:
    url: str
    pid: str
    log: Path

    def status(self, route: str) -> int | None:
        try:
            with DIRECT.open(self.url + route, timeout=PATIENCE_SECS) as answer:
                return int(answer.status)
        except urllib.error.HTTPError as refusal:
            return refusal.code
        except urllib.error.URLError:
            return None

    def wait_for_line(self, text: str) -> None:
        eventually(f"`{text}` in the log", lambda: text in self.log.read_text())


@contextmanager
def serving(directory: Path) -> Iterator[Service]:
    address, log = f"127.0.0.1:{free_port()}", directory / "log"
    command = unit_command("ExecStart", WEFTLOG_SERVE_FLAGS=f"--listen {address}")
    # Under sudo, the server is not this process's child, so it has to say its id.
    command[len(SUDO) : len(SUDO)] = ["sh", "-c", 'echo $$; exec "$@"', "sh"]
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            command,
            cwd="/",
            env={"PATH": PATH},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as process,
    ):
        assert process.stdout
        pid = process.stdout.readline().strip()
        try:
            assert address in process.stdout.readline(), log.read_text()
            yield Service(f"http://{address}", pid, log)
        finally:
            if process.poll() is None:
                run(*SUDO, "sh", "-c", f"kill -TERM {pid}")
        assert process.wait(PATIENCE_SECS) == 0, log.read_text()


def test_the_package_names_its_libraries_and_its_conffiles(package: Path) -> None:
    assert "libc6 (>=" in run("dpkg-deb", "--field", package, "Depends")
    conffiles = run("dpkg-deb", "--info", package, "conffiles").split()
    assert conffiles == [str(DEFAULTS), str(CONFIG)]
    rows = [it.split() for it in run("dpkg-deb", "--contents", package).splitlines()]
    assert {row[1] for row in rows} == {"root/root"}
    assert {row[0] for row in rows} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--"}


@pytest.mark.usefixtures("installed")
def test_systemd_accepts_the_unit_and_finds_it_hardened() -> None:
    # A key that it does not know is only a warning.
    verified = attempt("systemd-analyze", "verify", UNIT)
    assert verified.returncode == 0, verified.stderr
    assert "weftlog" not in verified.stdout + verified.stderr
    threshold = f"--threshold={EXPOSURE_MAX}"
    run("systemd-analyze", "security", "--offline=true", threshold, UNIT)


@pytest.mark.usefixtures("installed")
def test_the_unit_does_not_start_before_there_is_a_ledger() -> None:
    assert not list(Path("/etc/systemd/system").glob("*.wants/weftlog.service"))
    asserts = [f"AssertPathExists={it}" for it in setting("AssertPathExists")]
    may_start = [*SUDO, "systemd-analyze", "condition", *asserts]
    assert attempt(*may_start).returncode == 1
    gate("init")
    run(*may_start)


@pytest.mark.usefixtures("installed")
def test_the_manuals_and_completions_load() -> None:
    assert "weftlog-serve(1)" in run("man", "weftlog")
    assert "--tls-cert" in run("man", "weftlog-serve")
    assert "--expires" in run("man", "weftlog-token-create")
    for name in "copyright", "LICENSE-APACHE", "docs/production.md":
        assert Path("/usr/share/doc/weftlog", name).read_text()

    bash = """
        source /usr/share/bash-completion/completions/weftlog
        COMP_WORDS=(weftlog ser) COMP_CWORD=1
        _weftlog weftlog ser weftlog
        echo "${COMPREPLY[@]}"
    """
    assert run("bash", "-c", bash).split() == ["serve"]
    zsh = (
        "autoload compinit; compinit -uD; autoload +X $_comps[weftlog]; which _weftlog"
    )
    assert "--tls-cert" in run("zsh", "-fc", zsh)
    fish = ("fish", "--private", "-c", "complete -C 'weftlog serve --tls-c'")
    assert "--tls-cert" in run(*as_user("weftlog"), *fish)


@pytest.mark.usefixtures("installed")
def test_the_units_commands_serve_reload_and_stop(tmp_path: Path) -> None:
    gate("init", "--starter", "coding-agent", "--allow", "ada")
    gate("doctor", "--config", str(CONFIG))
    with serving(tmp_path) as service:
        assert service.status("/readyz") == 200
        assert service.status("/v1/events") == 401
        service.wait_for_line("401")
        run(*unit_command("ExecReload", MAINPID=service.pid))
        service.wait_for_line("reloaded")
        assert service.status("/readyz") == 200
    assert all(json.loads(line) for line in service.log.read_text().splitlines())


@pytest.mark.usefixtures("installed")
def test_another_user_gets_in_only_with_a_token(tmp_path: Path) -> None:
    gate("init")
    token = gate("token", "create", "--role", "agent").strip()
    stranger = as_user("nobody")
    with serving(tmp_path) as service:
        for command in [
            ("weftlog", "query", "--ledger", LEDGER),
            ("cat", LEDGER / "store/journal"),
            ("cat", LEDGER / "serve.lock"),
            ("cat", CONFIG),
        ]:
            assert "Permission denied" in attempt(*stranger, *command).stderr
        client = ("env", f"WEFTLOG_URL={service.url}", f"WEFTLOG_TOKEN={token}")
        run(*stranger, *client, "weftlog", "request", "list")
    for path in CONFIG, CONFIG.parent, DEFAULTS:
        assert attempt(*as_user("weftlog"), "test", "-w", path).returncode == 1


@pytest.mark.usefixtures("installed")
def test_an_upgrade_keeps_the_configuration(package: Path) -> None:
    run(*SUDO, "sed", "-i", "1i alerts_per_hour = 3", CONFIG)
    install(package)
    assert run(*as_user("weftlog"), "cat", CONFIG).startswith("alerts_per_hour = 3")
    assert CONFIG.parent.stat().st_mode & 0o777 == 0o750


@pytest.mark.usefixtures("installed")
def test_a_purge_keeps_the_ledger(package: Path) -> None:
    gate("init")
    checkpoint = gate("checkpoint")
    run(*SUDO, "dpkg", "--purge", "weftlog")
    assert traces() == ["the user weftlog", "the group weftlog", str(HOME)]
    install(package)
    assert gate("checkpoint") == checkpoint
