"""What one host does reaches every copy: tokens, checkpoints and erasures."""

from fleet import Fleet, Host, note, note_body
from postgres import Database, Proxy
from synapse import eventually

pytest_plugins = ["fleet"]

SECRET = "Zq7xK2vWm9Rt4LpB"


def test_a_token_and_its_revocation_hold_at_once_on_another_host(
    fleet: Fleet, database: Database
) -> None:
    a = fleet.join(database.url)
    [b] = fleet.serving(database.url, 1)
    for number in range(6):
        name = f"tester-{number}"
        token = a.token("operator", name)
        assert b.call(token, "/v1/append/note", note_body(name)).status == 200
        a.ok("token", "revoke", name)
        if number % 2:
            assert b.call(token, "/v1/events").status == 401
        assert b.call(token, "/v1/append/note", note_body("refused")).status == 401
    assert "refused" not in a.notes()


def test_a_host_that_was_away_knows_of_a_revocation(
    fleet: Fleet, database: Database
) -> None:
    a = fleet.join(database.url)
    revoked = a.token("auditor", "leaver")
    b = fleet.join(database.url)
    a.ok("token", "revoke", "leaver")
    live = a.token("auditor", "joiner")
    assert b.json("token", "list") == a.json("token", "list")
    b.serve()
    assert b.call(revoked, "/v1/events").status == 401
    assert b.call(live, "/v1/events").status == 200
    assert live.encode().hex() not in database.cluster.run(
        "pg_dump", "-d", database.url
    )


def test_one_hosts_checkpoint_verifies_on_another(
    fleet: Fleet, database: Database
) -> None:
    a, b = fleet.join(database.url), fleet.join(database.url)
    seq = a.json(*note("signed for"))["seq"]
    for signer, checker in (a, b), (b, a):
        (fleet.directory / "checkpoint").write_text(signer.ok("checkpoint"))
        checker.ok(*note("later"))
        verify = ("verify", "--checkpoint", "../checkpoint")
        key, own_key = (
            it.ok("checkpoint", "--verifier-key").strip() for it in (signer, checker)
        )
        checker.ok(*verify)
        checker.ok(*verify, "--key", key)
        checker.fails(1, *verify, "--key", own_key)
        proof = checker.ok("prove", str(seq), "--checkpoint", "../checkpoint")
        (fleet.directory / "proof").write_text(proof)
        signer.ok("verify", "--proof", "../proof", "--key", key)


def is_in_database(database: Database) -> bool:
    return SECRET.encode().hex() in database.cluster.run("pg_dump", "-d", database.url)


def erase(host: Host, seq: int) -> None:
    host.ok("erase", "--seq", str(seq), "--reason", "a pasted password")


def test_an_erasure_reaches_the_database_and_every_copy(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    eraser = fleet.join(database.url)
    seq = eraser.json(*note(SECRET))["seq"]
    eraser.ok(*note("kept"))
    serving, away = fleet.join(database.url), fleet.join(database.url)
    cut_off = fleet.join(database.url_at(proxy.address))
    assert is_in_database(database)
    assert all(host.files_with(SECRET) for host in fleet.hosts)
    serving.serve()
    cut_off.serve()
    proxy.become("refusing")

    erase(eraser, seq)
    assert not is_in_database(database)
    assert eraser.files_with(SECRET) == []
    eventually("a server to erase it unasked", lambda: not serving.files_with(SECRET))
    assert SECRET not in away.ok("query")
    assert away.files_with(SECRET) == []
    proxy.become("open")
    eventually("one that is back to erase it", lambda: not cut_off.files_with(SECRET))
    assert fleet.join(database.url).files_with(SECRET) == []
    fleet.await_one_head()
    assert all("kept" in host.ok("query") for host in fleet.hosts)


def test_an_erasure_that_cannot_reach_the_database_changes_nothing(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    host = fleet.join(database.url_at(proxy.address))
    seq = host.json(*note(SECRET))["seq"]
    proxy.become("refusing")
    host.fails(3, "erase", "--seq", str(seq), "--reason", "a pasted password")
    proxy.become("open")
    assert host.notes() == [SECRET]
    erase(host, seq)
    assert not is_in_database(database)
    assert host.files_with(SECRET) == []


def test_an_erasure_by_sender_takes_only_that_senders_texts(
    fleet: Fleet, database: Database
) -> None:
    """The database decodes the erasure itself, and numbers over 250 are encoded in another way."""
    [a] = fleet.serving(database.url, 1)
    b, token = fleet.join(database.url), a.token("operator", "tester")
    for number in range(270):
        sender, word = ("carol", "kept") if number % 3 else ("bob", SECRET)
        message = {"sender": sender, "body": f"{word} {number}"}
        assert a.call(token, "/v1/messages", message).status == 200
    b.ok("erase", "--sender", "bob", "--reason", "an erasure request")
    assert not is_in_database(database)
    fresh = fleet.join(database.url)
    assert fresh.json("query", "--grep", "kept", "--count") == 180
    eventually("the server to erase it", lambda: not a.files_with(SECRET))
    fleet.await_one_head()
