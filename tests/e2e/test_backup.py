"""The backup and the restore of docs/production.md, by that page's own scripts."""

import json
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from installation import BINARY, Remote, Site
from synapse import PATIENCE_SECS, eventually

REPO = Path(__file__).resolve().parents[2]
POLICY = """
people.alice = {}
people.bob = {}
requests.otherwise = "ask"
"""
CALL = ("request", "tool", "wipe", "--args", "{}")


def documented_script(heading: str) -> str:
    page = (REPO / "docs/production.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    (script,) = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return script


@dataclass
class Home:
    """Stands for /var/lib/weftlog. `site` finds `ledger` in it through a link."""

    site: Site

    @property
    def ledger(self) -> Path:
        return self.site.directory / "ledger"

    def follow(self, heading: str, *args: Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["sh", "-c", documented_script(heading), heading, *args],
            cwd=self.site.directory,
            env={"PATH": f"{self.site.directory / 'bin'}{os.pathsep}{os.defpath}"},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECS,
            check=False,
        )

    def back_up(self) -> Path:
        done = self.follow("Backup")
        assert done.returncode == 0, done.stderr
        return max((self.site.directory / "backups").iterdir())

    def restore(self, backup: Path) -> str:
        done = self.follow("Restore", backup)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def lose_the_ledger(self) -> None:
        self.site.kill()
        shutil.rmtree(self.ledger)

    def agent(self, name: str) -> Remote:
        return Remote(self.site.client_environment("agent", "--name", name))

    def save(self, name: str, *args: str) -> None:
        (self.site.directory / name).write_text(self.site.ok(*args))


@pytest.fixture
def home(tmp_path: Path) -> Iterator[Home]:
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/weftlog").symlink_to(Path(BINARY).resolve())
    with Site(tmp_path, None, "", POLICY) as site:
        (tmp_path / ".weftlog").rename(tmp_path / "ledger")
        (tmp_path / ".weftlog").symlink_to("ledger")
        site.serve()
        yield Home(site)


def is_let_in(client: Remote) -> bool:
    code, answer = client.answer("request", "list")
    assert code == 0 or "token" in answer["message"], answer
    return code == 0


def test_tokens_and_the_signing_key_outlive_the_ledger(home: Home) -> None:
    site, agent = home.site, home.agent("coder")
    home.save("old.vkey", "checkpoint", "--verifier-key")
    home.save("old.txt", "checkpoint")
    backup = home.back_up()
    home.lose_the_ledger()

    home.restore(backup)
    site.serve()

    assert agent.answer(*CALL)[1]["code"] == "approval-required"
    home.save("new.txt", "checkpoint")
    old, new = ((site.directory / it).read_text() for it in ["old.txt", "new.txt"])
    assert int(new.splitlines()[1]) > int(old.splitlines()[1])
    for checkpoint in "old.txt", "new.txt":
        site.ok("verify", "--checkpoint", checkpoint, "--key", "old.vkey")
    assert len(site.rows("ledger.resumed")) == 1


def test_a_backup_beside_writers_has_all_that_was_acknowledged(home: Home) -> None:
    writer = Remote(home.site.client_environment("writer"))
    acknowledged: list[int] = []
    stop = threading.Event()

    def write() -> None:
        while not stop.is_set():
            data = json.dumps({"n": len(acknowledged)})
            code, answer = writer.answer("append", "note", "--topic=t", "--data", data)
            assert code == 0, answer
            acknowledged.append(len(acknowledged))

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            eventually("some writes", lambda: len(acknowledged) > 5 or writing.done())
            backups = [(len(acknowledged), home.back_up()) for _ in range(3)]
        finally:
            stop.set()
        writing.result()

    for count, backup in backups:
        home.lose_the_ledger()
        home.restore(backup)
        assert len(home.site.rows("note")) >= count


def test_nothing_is_restored_under_a_running_server(home: Home) -> None:
    home.agent("coder")
    done = home.follow("Restore", home.back_up())

    assert (done.returncode, done.stderr) == (1, "stop the server first\n")
    assert not list(home.site.directory.glob("ledger.*"))


def test_a_surviving_directory_decides_which_tokens_work(home: Home) -> None:
    kept, revoked = home.agent("kept"), home.agent("revoked")
    backup = home.back_up()
    home.site.ok("token", "revoke", "revoked")
    later = home.agent("later")
    home.site.kill()
    shutil.rmtree(home.ledger / "store")

    home.restore(backup)
    home.site.serve()

    assert [is_let_in(it) for it in (kept, revoked, later)] == [True, False, True]
    assert len(list(home.site.directory.glob("ledger.*/signing.key"))) == 1


def test_a_revocation_that_was_lost_can_be_repeated_first(home: Home) -> None:
    kept, revoked = home.agent("kept"), home.agent("leaver")
    backup = home.back_up()
    home.site.ok("token", "revoke", "leaver")
    home.lose_the_ledger()

    assert "leaver" in home.restore(backup)
    home.site.ok("token", "revoke", "leaver")
    home.site.serve()

    assert [is_let_in(it) for it in (kept, revoked)] == [True, False]


def test_another_ledger_lends_no_tokens(home: Home) -> None:
    own = home.agent("own")
    backup = home.back_up()
    home.lose_the_ledger()
    home.site.ok("init", "--ledger", "ledger")
    foreign = home.agent("foreign")

    home.restore(backup)
    home.site.serve()

    assert [is_let_in(it) for it in (own, foreign)] == [True, False]


def test_an_approval_that_was_used_since_is_not_used_again(home: Home) -> None:
    agent = home.agent("coder")
    home.site.ok("request", "approve", agent.answer(*CALL)[1]["request"], "--by", "bob")
    backup = home.back_up()
    assert agent.answer(*CALL)[0] == 0
    home.lose_the_ledger()

    home.restore(backup)
    home.site.serve()

    assert agent.answer(*CALL)[1]["code"] == "approval-required"


def test_a_backup_is_private_and_needs_no_tokens(home: Home) -> None:
    backup = home.back_up()
    assert not any(it.stat().st_mode & 0o077 for it in [backup, *backup.rglob("*")])
    home.lose_the_ledger()
    home.restore(backup)
    assert not home.ledger.stat().st_mode & 0o077
    assert not (home.ledger / "signing.key").stat().st_mode & 0o077


def test_a_failed_backup_leaves_nothing(home: Home) -> None:
    (home.ledger / "verifier.keys").unlink()
    assert home.follow("Backup").returncode != 0
    assert not list((home.site.directory / "backups").iterdir())


@pytest.mark.parametrize("name", ["log.jsonl", "keys/signing.key"])
def test_a_damaged_backup_replaces_nothing(home: Home, name: str) -> None:
    backup = home.back_up()
    home.site.ok("append", "note", "--topic=t", "--data", "{}")
    home.site.kill()
    os.truncate(backup / name, (backup / name).stat().st_size // 2)
    before = set(home.site.directory.iterdir())

    assert home.follow("Restore", backup).returncode != 0

    assert set(home.site.directory.iterdir()) == before
    assert len(home.site.rows("note")) == 1
