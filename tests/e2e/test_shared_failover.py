"""A database that fails over, is restored, is changed, or cannot be reached."""

import itertools
import json
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Literal

import pytest
from fleet import ALERTS, Fleet, Host, Reply, note, note_body
from postgres import Cluster, Database, Proxy
from synapse import eventually

pytest_plugins = ["fleet"]

LOCK_TIMEOUT = ("--lock-timeout", "2")
# Far above that limit, and below the default one.
GENEROUS_SECS = 30


@pytest.fixture
def pair() -> Iterator[tuple[Cluster, Cluster]]:
    """A primary and its standby, which is asynchronous so far."""
    with Cluster() as primary, Cluster(primary) as standby:
        yield primary, standby


def test_a_failover_under_load_loses_nothing_acknowledged(
    fleet: Fleet, pair: tuple[Cluster, Cluster]
) -> None:
    primary, standby = pair
    primary.require_standby()
    url = primary.create_database().url_at(primary.address, standby.address)
    hosts = fleet.serving(url, 3)
    assert "no synchronous standby" not in hosts[0].run("doctor")[1]
    token = hosts[0].token("operator", "tester")
    writers: list[tuple[Host, list[str]]] = [(host, []) for host in hosts * 2]
    numbers, enough = itertools.count(), threading.Event()

    def write(host: Host, acknowledged: list[str]) -> None:
        while not enough.is_set():
            text = f"note {next(numbers)}"
            reply = host.call(token, "/v1/append/note", note_body(text))
            assert reply.status in (200, 503), reply.body
            if reply.status == 200:
                acknowledged.append(text)

    def await_progress() -> None:
        goals = [(done, len(done) + 20) for _, done in writers]
        eventually(
            "every writer to get on",
            lambda: (
                any(it.done() for it in running)
                or all(len(done) >= goal for done, goal in goals)
            ),
        )

    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(write, *writer) for writer in writers]
        try:
            await_progress()
            primary.kill()
            standby.promote()
            await_progress()
        finally:
            enough.set()
    for writer in running:
        writer.result()
    fleet.join(url)
    fleet.await_one_head()
    recorded = fleet.hosts[-1].notes()
    assert len(recorded) == len(set(recorded))
    assert {text for _, done in writers for text in done} <= set(recorded)


def test_nothing_is_acknowledged_while_the_synchronous_standby_is_away(
    fleet: Fleet, pair: tuple[Cluster, Cluster]
) -> None:
    primary, standby = pair
    primary.require_standby()
    # The standby comes first, and is passed over since it takes no writes.
    host = fleet.join(
        primary.create_database().url_at(standby.address, primary.address)
    )
    standby.stop()
    write = (*note("in doubt"), "--key", "once")
    assert "not acknowledged" in host.fails(3, *write, *LOCK_TIMEOUT)
    # This ends the wait, so the primary shows a commit that no standby has.
    primary.sql(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    )
    host.fails(3, *write, *LOCK_TIMEOUT)
    standby.start()
    host.ok(*write)
    assert host.notes() == ["in doubt"]


def test_an_asynchronous_failover_is_reported_as_a_fork(
    fleet: Fleet, pair: tuple[Cluster, Cluster]
) -> None:
    primary, standby = pair
    database = primary.create_database()
    url = database.url_at(primary.address, standby.address)
    ahead, behind = fleet.join(url, ALERTS), fleet.join(url)
    token = ahead.token("operator", "tester")
    ahead.serve()
    last_shared = ahead.json(*note("replicated"))["head"]
    position = primary.sql("SELECT pg_current_wal_lsn()")
    has_it = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
    eventually("the standby to catch up", lambda: standby.sql(has_it) == "t")
    standby.stop()
    ahead.ok(*note("dropped"))
    primary.kill()
    standby.start()
    standby.promote()

    behind.ok(*note("afterwards"))
    eventually("the alert", lambda: "ledger-forked" in fleet.lines("alerts"))
    refused = ahead.call(token, "/v1/append/note", note_body("refused"))
    assert refused.status == 503
    assert re.search(rf"events? {last_shared + 1}\b", refused.body["message"])
    assert ahead.call(token, "/healthz").status == 503
    ahead.kill()
    assert "forked" in ahead.fails(3, *note("refused"))
    assert "forked" in ahead.fails(1, "doctor")
    kept = ahead.ok("query", "--kind", "note")
    assert "dropped" in kept and "forked" in kept and "afterwards" not in kept

    ahead.ok("export", "--output", "../evidence.jsonl")
    fresh = fleet.join(url)
    assert fresh.notes() == ["replicated", "afterwards"]
    compared = json.loads(
        fresh.fails(1, "diff", "--against", "../evidence.jsonl", "--json")
    )
    assert compared["relation"] == "forked"


def test_a_restore_is_a_fork_and_the_copy_can_fill_a_new_database(
    fleet: Fleet, database: Database
) -> None:
    cluster = database.cluster
    a, b = fleet.join(database.url), fleet.join(database.url)
    a.ok(*note("backed up"))
    b.notes()
    backup = f"{database.name}.dump"
    cluster.run("pg_dump", "-Fc", "-f", backup, "-d", database.url)
    a.ok(*note("dropped"))
    head = a.verified_head()
    cluster.run("pg_restore", "--clean", "-d", database.url, backup)
    assert "forked" in a.fails(3, *note("refused"))
    assert "forked" in a.fails(1, "verify")

    new = cluster.create_database()
    a.ok("share", new.url)
    b.ok("share", new.url)
    assert b.verified_head() == head
    b.ok(*note("afterwards"))
    assert a.notes() == ["backed up", "dropped", "afterwards"]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE weftlog.events SET raw = set_byte(raw, 5, get_byte(raw, 5) # 1) WHERE seq = {}",
        "UPDATE weftlog.texts SET texts = overlay(texts PLACING 'X' FROM length(texts) - 2) WHERE seq = {}",
        "DELETE FROM weftlog.events WHERE seq = {}",
    ],
    ids=["event", "text", "removal"],
)
def test_a_damaged_row_is_not_copied(
    fleet: Fleet, database: Database, change: str
) -> None:
    a, b = fleet.join(database.url), fleet.join(database.url)
    seq = a.json(*note("original"))["seq"]
    a.ok(*note("later"))
    database.sql(change.format(seq))
    assert "hash" in b.fails(3, *note("refused"))
    assert "later" not in b.ok("query")
    assert "hash" in fleet.host().fails(3, "init", "--shared", database.url)


@pytest.mark.parametrize("outage", ["refusing", "silent"])
def test_in_an_outage_the_command_line_reads_and_does_not_write(
    fleet: Fleet,
    database: Database,
    proxy: Proxy,
    outage: Literal["refusing", "silent"],
) -> None:
    host = fleet.join(database.url_at(proxy.address))
    host.ok(*note("earlier"))
    proxy.become(outage)
    read = host.ok("query", "--kind", "note", *LOCK_TIMEOUT)
    assert "earlier" in read and "may be stale: it was last current" in read
    search = ("request", "tool", "search", "--agent", "helper", "--args", "{}")
    for write in note("refused"), search:
        started = time.monotonic()
        assert "cannot be reached" in host.fails(3, *write, *LOCK_TIMEOUT)
        assert time.monotonic() - started < GENEROUS_SECS
    assert "cannot be reached" in host.fails(1, "doctor", *LOCK_TIMEOUT)
    proxy.become("open")
    host.ok(*note("later"))
    assert host.notes() == ["earlier", "later"]


@pytest.mark.parametrize("outage", ["refusing", "silent"])
def test_in_an_outage_the_server_reads_and_does_not_write(
    fleet: Fleet,
    database: Database,
    proxy: Proxy,
    outage: Literal["refusing", "silent"],
) -> None:
    host = fleet.join(database.url_at(proxy.address), ALERTS)
    token = host.token("operator", "tester")
    host.ok(*note("earlier"))
    host.serve(*LOCK_TIMEOUT)
    assert "weftlog-stale-since" not in host.call(token, "/v1/events").headers
    proxy.become(outage)
    started = time.monotonic()
    assert host.call(token, "/v1/append/note", note_body("refused")).status == 503
    assert time.monotonic() - started < GENEROUS_SECS
    read = host.call(token, "/v1/events")
    assert read.status == 200 and "earlier" in str(read.body), read.body
    since = datetime.fromisoformat(read.headers["weftlog-stale-since"])
    assert 0 <= time.time() - since.timestamp() < 4 * GENEROUS_SECS
    assert "may be stale" in host.ok("query")
    assert host.call(token, "/healthz").status == 503
    eventually("the alert", lambda: "shared-log-unreachable" in fleet.lines("alerts"))

    proxy.become("open")
    # A balancer sends no write to a host that is unhealthy, so it has to recover without one.
    eventually("health", lambda: host.call(token, "/healthz").status == 200)
    assert host.call(token, "/v1/append/note", note_body("later")).status == 200
    assert "weftlog-stale-since" not in host.call(token, "/v1/events").headers
    assert host.notes() == ["earlier", "later"]


def call_into_silence(fleet: Fleet, database: Database, proxy: Proxy) -> list[Reply]:
    """A server's answers to reads and writes in turn, sent together as its database falls silent."""
    host = fleet.join(database.url_at(proxy.address), ALERTS)
    token = host.token("operator", "tester")
    host.serve(*LOCK_TIMEOUT)
    proxy.become("silent")
    with ThreadPoolExecutor(8) as pool:
        paths, bodies = ["/v1/events", "/v1/append/note"], [None, note_body("refused")]
        return list(pool.map(host.call, [token] * 16, paths * 8, bodies * 8))


def test_writes_that_wait_for_a_silent_database_do_not_fail_reads(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    replies = call_into_silence(fleet, database, proxy)
    assert [reply.status for reply in replies] == [200, 503] * 8


def test_a_silent_database_raises_only_its_own_alert(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    call_into_silence(fleet, database, proxy)
    eventually("the alert", lambda: "shared-log-unreachable" in fleet.lines("alerts"))
    assert set(fleet.lines("alerts")) == {"shared-log-unreachable"}


def test_a_forked_copy_signs_no_checkpoint(fleet: Fleet, database: Database) -> None:
    host = fleet.join(database.url)
    seq = host.json(*note("dropped"))["seq"]
    database.sql(f"DELETE FROM weftlog.events WHERE seq = {seq}")
    assert "forked" in host.fails(3, "checkpoint")
