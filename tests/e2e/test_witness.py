"""Growth, forks and outages, against a witness that we did not write."""

import base64
import copy
import json
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from blake3 import blake3
from installation import Remote, Site
from synapse import eventually, free_port
from verifiers import verify_export, verify_receipt
from witness import Witness, install

ALICE = "@alice:example.org"
CONFIG = """
witness_every_secs = 1
on_alert = ["sh", "-c", "echo $WEFTLOG_ALERT_KIND >> alerts.log"]
"""
# weftlog waits 10 s for a witness, so a write that waited for one would take about that.
WRITE_SECS_MAX = 5


@pytest.fixture(scope="session")
def program() -> Path:
    return install()


@pytest.fixture
def witness(program: Path, tmp_path: Path) -> Iterator[Witness]:
    server = Witness(program, tmp_path / "first")
    yield server
    server.stop()


@pytest.fixture
def other_witness(program: Path, tmp_path: Path) -> Iterator[Witness]:
    """It is not started, and is in no configuration."""
    server = Witness(program, tmp_path / "second")
    yield server
    server.stop()


@pytest.fixture
def site(witness: Witness, tmp_path: Path) -> Iterator[Site]:
    (tmp_path / "site").mkdir()
    with Site(tmp_path / "site", ALICE, CONFIG + witness.config()) as site:
        witness.trust(key_of(site))
        witness.start()
        yield site


def key_of(site: Site) -> str:
    return site.ok("checkpoint", "--verifier-key").strip()


def trusting(site: Site, *witnesses: Witness) -> list[str]:
    return ["--key", key_of(site), *(f"--witness-key={it.key}" for it in witnesses)]


def save(site: Site, name: str, *command: str) -> str:
    printed = site.ok(*command)
    (site.directory / name).write_text(printed)
    return printed


def size_of(checkpoint: str) -> int:
    return int(checkpoint.splitlines()[1])


def grow(site: Site, count: int, data: str = "a") -> None:
    line = json.dumps({"kind": "note", "topic": "t", "data": data})
    (site.directory / "notes.jsonl").write_text(f"{line}\n" * count)
    site.ok("append", "--file", "notes.jsonl")


def copy_of(site: Site) -> Site:
    """The same ledger, key and configuration, as a restored disk would have them."""
    fork = copy.copy(site)
    fork.directory = site.directory.with_name("fork")
    fork.address = f"127.0.0.1:{free_port()}"
    shutil.copytree(site.directory, fork.directory)
    return fork


def alerts(site: Site) -> list[str]:
    log = site.directory / "alerts.log"
    return log.read_text().split() if log.exists() else []


def await_cosigned_head(site: Site) -> None:
    head = size_of(site.ok("checkpoint"))

    def has_caught_up() -> bool:
        code, printed = site.run("checkpoint", "--cosigned")
        return code == 0 and size_of(printed) >= head

    eventually(f"a cosigned checkpoint of {head} events", has_caught_up)


def test_a_growing_log_is_cosigned(site: Site, witness: Witness) -> None:
    trust = trusting(site, witness)
    size = size_of(save(site, "old.txt", "checkpoint", "--witness"))
    # The large steps seal blocks, so proofs span the cached tree and the open tail.
    for count in (1, 0, 5, 248, 5500, 1, 4200, 3):
        if count:
            grow(site, count)
        size += count
        cosigned = save(site, "new.txt", "checkpoint", "--witness")
        assert size_of(cosigned) == size
        assert site.ok("checkpoint", "--cosigned") == cosigned
        assert witness.name in site.ok("verify", "--checkpoint", "new.txt", *trust)
        site.ok("verify", "--since", "old.txt", *trust)
        growth = ["--since", "old.txt", "--checkpoint", "new.txt"]
        save(site, "growth.json", "prove", *growth)
        site.ok("verify", "--proof", "growth.json", *trust)
        (site.directory / "old.txt").write_text(cosigned)


def test_each_required_witness_has_to_have_cosigned(
    site: Site, witness: Witness, other_witness: Witness
) -> None:
    def verify(checkpoint: str, *witnesses: Witness) -> tuple[int, str]:
        (site.directory / "given.txt").write_text(checkpoint)
        trust = trusting(site, *witnesses)
        return site.run("verify", "--checkpoint", "given.txt", *trust)

    cosigned = site.ok("checkpoint", "--witness")
    grow(site, 1)
    plain = site.ok("checkpoint")
    borrowed = plain + cosigned.splitlines(keepends=True)[-1]
    assert verify(cosigned, witness)[0] == 0
    for code, printed in (
        verify(plain, witness),
        verify(borrowed, witness),
        verify(cosigned, witness, other_witness),
    ):
        assert code == 1 and "has not cosigned" in printed, printed


def test_witnesses_that_have_seen_different_sizes_cosign_one_checkpoint(
    site: Site, witness: Witness, other_witness: Witness
) -> None:
    site.ok("checkpoint", "--witness")
    grow(site, 7)
    other_witness.trust(key_of(site))
    other_witness.start()
    config = CONFIG + witness.config() + other_witness.config()
    (site.directory / "weftlog.toml").write_text(config)
    save(site, "both.txt", "checkpoint", "--witness")
    trust = trusting(site, witness, other_witness)
    site.ok("verify", "--checkpoint", "both.txt", *trust)


def test_a_tlog_proof_is_cosigned(site: Site, witness: Witness) -> None:
    grow(site, 20)
    prove, trust = ["prove", "7", "--format", "tlog-proof"], trusting(site, witness)
    save(site, "plain.txt", *prove)
    assert site.run("verify", "--proof", "plain.txt", *trust)[0] == 1
    proof = save(site, "proof.txt", *prove, "--witness")
    assert witness.name in site.ok("verify", "--proof", "proof.txt", *trust)

    # It reads as schema/format.md says.
    front, note = proof.split("\n\n", 1)
    header, extra, index, *path = front.splitlines()
    assert (header, index) == ("c2sp.org/tlog-proof@v1", "index 6")
    checkpoint = verify_export.open_checkpoint(note, key_of(site))
    leaf = blake3(base64.b64decode(extra.removeprefix("extra "))).digest()
    hashes = [base64.b64decode(line) for line in path]
    assert verify_receipt.root_from(leaf, 6, checkpoint.size, hashes) == checkpoint.root


def test_a_receipt_is_cosigned(
    site: Site, witness: Witness, other_witness: Witness
) -> None:
    site.run("request", "tool", "shell", "--args", "{}")
    request = site.rows("request.opened")[0]["request"]
    site.ok("request", "approve", request, "--by", ALICE)
    plain = save(site, "plain.json", "receipt", request)
    cosigned = save(site, "receipt.json", "receipt", request, "--witness")

    trust, key = trusting(site, witness), key_of(site)
    assert witness.name in site.ok("verify", "--receipt", "receipt.json", *trust)
    assert site.run("verify", "--receipt", "plain.json", *trust)[0] == 1
    found = verify_receipt.verify(cosigned.encode(), key, [witness.key])
    assert any(witness.name in line for line in found)

    grow(site, 1)
    borrowed = json.loads(site.ok("receipt", request))
    borrowed["checkpoint"] += json.loads(cosigned)["checkpoint"].splitlines(True)[-1]
    for receipt, required in (
        (plain, witness),
        (json.dumps(borrowed), witness),
        (cosigned, other_witness),
    ):
        with pytest.raises(verify_export.Failed, match="has not cosigned"):
            verify_receipt.verify(receipt.encode(), key, [required.key])


@pytest.mark.parametrize("count", [2, 5, 9], ids=["shorter", "as long", "longer"])
def test_a_fork_is_refused(site: Site, witness: Witness, count: int) -> None:
    before = site.ok("checkpoint", "--witness")
    fork = copy_of(site)
    grow(site, 5)
    site.ok("checkpoint", "--witness")
    grow(fork, count, "another history")
    # The witness remembers across a restart.
    witness.stop()
    witness.start()

    code, printed = fork.run("checkpoint", "--witness")
    assert code == 1 and "forked" in printed, printed
    assert f"— {witness.name}" not in printed
    code, printed = fork.run("prove", "1", "--witness")
    assert code == 3 and "forked" in printed, printed
    assert fork.ok("checkpoint", "--cosigned") == before
    grow(site, 1)
    site.ok("checkpoint", "--witness")


def test_a_witness_that_does_not_know_the_ledger_refuses(
    site: Site, other_witness: Witness
) -> None:
    other_witness.start()
    (site.directory / "weftlog.toml").write_text(other_witness.config())
    code, printed = site.run("checkpoint", "--witness")
    assert code == 1 and "does not know this ledger" in printed, printed


def test_the_server_gets_each_head_cosigned(site: Site, witness: Witness) -> None:
    site.serve()
    for count in (1, 3, 300):
        grow(site, count)
        await_cosigned_head(site)
    save(site, "latest.txt", "checkpoint", "--cosigned")
    site.ok("verify", "--checkpoint", "latest.txt", *trusting(site, witness))
    assert alerts(site) == []


def test_the_server_of_a_fork_raises_an_alert(site: Site) -> None:
    with copy_of(site) as fork:
        grow(site, 2)
        site.ok("checkpoint", "--witness")
        grow(fork, 4, "another history")
        fork.serve()
        eventually("the alert", lambda: "witness-refused" in alerts(fork))
        grow(fork, 1)


@pytest.mark.parametrize("fail", [Witness.stop, Witness.hang], ids=["down", "hung"])
def test_an_outage_holds_up_no_write(
    site: Site, witness: Witness, fail: Callable[[Witness], None]
) -> None:
    remote = Remote(site.client_environment("operator"))
    site.serve()
    await_cosigned_head(site)
    fail(witness)

    note = ["append", "note", "--topic", "t", "--data", "1"]
    # Long enough for the server to call the witness more than once, if it answered.
    until = time.monotonic() + 3
    while (started := time.monotonic()) < until:
        assert remote.answer(*note)[0] == 0
        site.ok(*note)
        assert time.monotonic() - started < WRITE_SECS_MAX

    witness.stop()
    code, printed = site.run("checkpoint", "--witness")
    assert code == 1 and "cannot be reached" in printed, printed
    witness.start()
    await_cosigned_head(site)
    assert alerts(site) == []
