"""Making, moving and joining a shared ledger, and the role, password and TLS that it takes."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from certificates import certify
from fleet import Fleet, note
from postgres import Cluster, Database

pytest_plugins = ["fleet"]

PASSWORD = "made-up:pass@4417"
ENCODED_PASSWORD = "made-up%3Apass%404417"


def test_share_keeps_hashes_tokens_and_approvals(
    fleet: Fleet, database: Database
) -> None:
    a = fleet.host()
    a.ok("init", "--policy", str(fleet.policy))
    call = ("request", "tool", "wire", "--agent", "helper", "--args", '{"sum": 5}')
    a.fails(1, *call)
    a.ok("request", "approve", a.json("request", "list")[0]["id"], "--by", "alice")
    token = a.token("auditor", "reader")
    a.ok("erase", "--seq", str(a.json(*note("erased"))["seq"]), "--reason", "a test")
    a.ok(*note("kept"))
    (fleet.directory / "checkpoint").write_text(a.ok("checkpoint"))
    before = a.ok("query", "--format", "jsonl")
    a.ok("share", database.url)

    [b] = fleet.serving(database.url, 1)
    assert b.ok("query", "--format", "jsonl") == before
    b.ok("verify", "--checkpoint", "../checkpoint")
    assert b.call(token, "/v1/events").status == 200
    b.ok(*call)
    a.fails(1, *call)
    fleet.await_one_head()


def test_share_leaves_another_ledger_alone(fleet: Fleet, database: Database) -> None:
    a, b = fleet.join(database.url), fleet.host()
    b.ok("init")
    assert "already holds a ledger" in b.fails(2, "share", database.url)
    b.ok(*note("local"))
    assert a.notes() == []
    b.serve()
    assert "stop it first" in b.fails(
        2, "share", database.cluster.create_database().url
    )


def test_hosts_that_start_together_make_one_ledger(
    fleet: Fleet, database: Database
) -> None:
    hosts = [fleet.host() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        answers = list(
            pool.map(lambda it: it.json("init", "--shared", database.url), hosts)
        )
    assert sorted(answer["created"] for answer in answers) == [False, False, True]
    fleet.await_one_head()


def test_a_failed_init_can_be_tried_again(fleet: Fleet, database: Database) -> None:
    host = fleet.host()
    assert "looks like" in host.fails(2, "init", "--shared", database.cluster.address)
    assert "sslmode" in host.fails(2, "init", "--shared", database.url + "?sslmode=yes")
    assert "does not exist" in host.fails(3, "init", "--shared", database.url + "_typo")
    host.ok("init", "--shared", database.url)


def test_a_later_schema_takes_no_write(fleet: Fleet, database: Database) -> None:
    host = fleet.join(database.url)
    database.sql("UPDATE weftlog.ledger SET schema_version = schema_version + 1")
    assert "later release" in host.fails(3, *note("refused"))
    assert "later release" in host.fails(1, "doctor")
    assert "later release" in fleet.host().fails(3, "init", "--shared", database.url)


def test_a_role_with_the_least_rights_does_everything(
    fleet: Fleet, cluster: Cluster
) -> None:
    cluster.sql("CREATE ROLE gate_owner LOGIN; CREATE ROLE gate_host LOGIN")
    database = cluster.create_database("gate_owner")
    owner_url, url = (
        cluster.url(database.name, it) for it in ("gate_owner", "gate_host")
    )
    a, b = fleet.host(), fleet.host()
    a.ok("init", "--allow", "alice", "--shared", owner_url)
    found = a.ok("doctor")
    assert "owns the shared log" in found and "no synchronous standby" in found

    grants = re.search("GRANT .*;", b.fails(3, "init", "--shared", url))
    assert grants
    database.sql(grants[0].replace("ROLE", "gate_host"), "gate_owner")
    b.ok("init", "--shared", url)
    a.ok("share", url)
    assert "the role" not in a.ok("doctor")
    seq = b.json(*note("to be erased"))["seq"]
    a.ok("erase", "--seq", str(seq), "--reason", "a test")
    kept = b.json(*note("kept"))["seq"]
    fleet.await_one_head()

    for table in "events", "texts":
        for change in (
            f"UPDATE weftlog.{table} SET seq = 0",
            f"DELETE FROM weftlog.{table}",
        ):
            with pytest.raises(AssertionError, match="permission denied"):
                database.sql(change, "gate_host")
    with pytest.raises(AssertionError, match="is no erasure"):
        database.sql(f"SELECT weftlog.erase_texts({kept})", "gate_host")

    database.sql("GRANT DELETE ON weftlog.texts TO gate_host")
    assert "revoke that" in b.fails(1, "doctor")
    database.sql("REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA weftlog FROM gate_host")
    assert "GRANT EXECUTE" in b.fails(1, "doctor")


def test_the_password_comes_from_the_usual_places_and_is_not_kept(
    fleet: Fleet, cluster: Cluster
) -> None:
    cluster.sql(f"CREATE ROLE secured LOGIN PASSWORD '{PASSWORD}'")
    database = cluster.create_database("secured")
    url = cluster.url(database.name, f"secured:{ENCODED_PASSWORD}")
    host = fleet.host()
    printed = host.fails(3, "-vv", "init", "--shared", url + "_typo")
    printed += host.fails(2, "-vv", "init", "--shared", url + "?colour=blue")
    printed += host.ok("-vv", "init", "--shared", url)
    assert "is not kept" in printed
    assert "PGPASSWORD" in host.fails(3, *note("no password"))

    host.environment["PGPASSWORD"] = "wrong-4417"
    printed += host.fails(3, "-vv", *note("wrong password"))
    host.environment["PGPASSWORD"] = PASSWORD
    printed += host.ok("-vv", *note("from the environment"))
    del host.environment["PGPASSWORD"]

    file = host.directory / ".pgpass"
    escaped = PASSWORD.replace(":", "\\:")
    file.write_text(f"*:*:other:*:wrong\n{cluster.address}:*:secured:{escaped}\n")
    file.chmod(0o644)
    assert "chmod 600" in host.fails(3, *note("open file"))
    file.chmod(0o600)
    printed += host.ok("-vv", *note("from the file")) + host.run("-vv", "doctor")[1]
    assert host.notes() == ["from the environment", "from the file"]

    printed += host.ok("export", "--output", "-")
    for form in PASSWORD, ENCODED_PASSWORD, "wrong-4417":
        assert form not in printed
        assert host.files_with(form) == []


@pytest.fixture(scope="module", params=["from-an-authority", "self-signed"])
def tls(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[tuple[Cluster, Path]]:
    """A server whose certificate names 127.0.0.1 alone, and the root that vouches for it."""
    directory = tmp_path_factory.mktemp("certificates")
    certify(directory, "authority")
    certify(directory, "stranger")
    flags, root = ["-addext", "subjectAltName=IP:127.0.0.1"], "server.crt"
    if request.param == "from-an-authority":
        flags += ["-CA", "authority.crt", "-CAkey", "authority.key"]
        flags += ["-addext", "basicConstraints=CA:FALSE"]
        root = "authority.crt"
    certify(directory, "server", *flags)
    with Cluster() as server:
        server.offer_tls(directory / "server.crt", directory / "server.key")
        yield server, directory / root


def test_tls_is_used_and_verified(fleet: Fleet, tls: tuple[Cluster, Path]) -> None:
    server, root = tls
    database, host = server.create_database(), fleet.host()
    stranger = root.with_name("stranger.crt")
    # The name is only what the certificate is checked against; `hostaddr` is what is dialled.
    misnamed = database.url_at(f"localhost:{server.port}") + "?hostaddr=127.0.0.1"
    for url in [
        f"{database.url}?sslmode=require",
        f"{database.url}?sslmode=require&sslrootcert={stranger}",
        f"{database.url}?sslmode=prefer&sslrootcert={stranger}",
        f"{misnamed}&sslmode=verify-full&sslrootcert={root}",
        f"{misnamed}&sslmode=verify-ca&sslrootcert={root}",
    ]:
        assert "certificate" in host.fails(3, "init", "--shared", url)

    host.ok("init", "--shared", f"{database.url}?sslrootcert={root}")
    host.serve()
    host.ok(*note("encrypted"))
    connections = "pg_stat_ssl JOIN pg_stat_activity USING (pid)"
    ours = "application_name = 'weftlog'"
    assert server.sql(f"SELECT bool_and(ssl) FROM {connections} WHERE {ours}") == "t"


def test_required_tls_does_not_fall_back(fleet: Fleet, database: Database) -> None:
    host = fleet.host()
    assert "TLS" in host.fails(3, "init", "--shared", database.url + "?sslmode=require")
    host.environment["PGSSLMODE"] = "verify-full"
    assert "TLS" in host.fails(3, "init", "--shared", database.url)


def test_moving_to_another_database_takes_what_the_copy_had_not_seen(
    fleet: Fleet, database: Database
) -> None:
    a, b = fleet.join(database.url), fleet.join(database.url)
    a.ok(*note("unseen"))
    new = database.cluster.create_database()
    new.sql("CREATE SCHEMA weftlog")
    assert "now a separate ledger" in b.ok("share", new.url)
    assert fleet.join(new.url).notes() == ["unseen"]
