"""Hosts that race, and connections that are cut: each commit counts exactly once."""

import os
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fleet import Fleet, Host, note, note_body
from postgres import Database, Moment, Proxy
from synapse import PATIENCE_SECS, eventually

pytest_plugins = ["fleet"]

IDLE_IN_A_TURN = """
SELECT pg_sleep(0.2);
SELECT pid FROM pg_stat_activity WHERE datname = current_database()
AND state = 'idle in transaction' AND clock_timestamp() - state_change > '0.2 s'
"""


def test_the_log_conforms(database: Database) -> None:
    done = subprocess.run(
        ["cargo", "test", "--lib", "the_log_in_postgresql_conforms", "--", "--ignored"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"WEFTLOG_TEST_DATABASE": database.url},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "ok. 1 passed" in done.stdout, done.stdout + done.stderr


def test_three_servers_under_a_cap_of_50_admit_50(
    fleet: Fleet, database: Database
) -> None:
    hosts = fleet.serving(database.url, 3)
    tokens = [host.token("agent", host.directory.name) for host in hosts]

    def search(number: int) -> tuple[int, str | None]:
        call = {"name": "search", "args": {"page": number}}
        reply = hosts[number % 3].call(tokens[number % 3], "/v1/request/tool", call)
        return reply.status, reply.body.get("code")

    with ThreadPoolExecutor(12) as pool:
        answers = Counter(pool.map(search, range(150)))
    assert answers == {(200, None): 50, (409, "daily-actions-exhausted"): 100}
    used = hosts[0].json("request", "list", "--state", "used")
    assert len(used) == 50
    assert {request["asker"] for request in used} == {"a", "b", "c"}
    fleet.await_one_head()


def test_three_command_lines_under_a_cap_of_50_admit_50(
    fleet: Fleet, database: Database
) -> None:
    """The calls are all the same, so two hosts can make the very same events."""
    hosts = [fleet.join(database.url) for _ in range(3)]

    def search(host: Host) -> list[int]:
        call = ("request", "tool", "search", "--agent", "helper", "--args", "{}")
        return [host.run(*call)[0] for _ in range(22)]

    with ThreadPoolExecutor(3) as pool:
        codes = Counter(code for codes in pool.map(search, hosts) for code in codes)
    assert codes == {0: 50, 1: 16}
    fleet.await_one_head()


def test_an_approval_offered_on_two_hosts_is_used_once(
    fleet: Fleet, database: Database
) -> None:
    a, b, c = fleet.serving(database.url, 3)
    token = a.token("agent", "helper")
    for number in range(10):
        call = {"name": "wire", "args": {"invoice": number}}
        request = a.call(token, "/v1/request/tool", call).body["request"]
        c.ok("request", "approve", request, "--by", "alice")
        with ThreadPoolExecutor(2) as pool:
            offers = [
                pool.submit(it.call, token, "/v1/request/tool", call) for it in (a, b)
            ]
        won, lost = sorted((it.result() for it in offers), key=lambda it: it.status)
        assert (won.status, won.body["request"]) == (200, request)
        assert (lost.status, lost.body["code"]) == (409, "approval-required")
        assert lost.body["request"] != request
    fleet.await_one_head()


def test_an_approval_is_bound_to_its_unmasked_call_on_every_host(
    fleet: Fleet, database: Database
) -> None:
    a, b = fleet.join(database.url), fleet.join(database.url)

    def login(password: str) -> tuple[str, ...]:
        args = f'{{"password": "{password}"}}'
        return ("request", "tool", "login", "--agent", "helper", "--args", args)

    a.fails(1, *login("made-up-one-8731"))
    [request] = b.json("request", "list")
    assert request["masked"]
    b.ok("request", "approve", request["id"], "--by", "alice")
    b.fails(1, *login("made-up-two-8731"))
    b.ok(*login("made-up-one-8731"))
    a.fails(1, *login("made-up-one-8731"))


@pytest.mark.parametrize("moment", ["before-the-server", "before-the-reply"])
def test_a_cut_commit_is_recorded_once(
    fleet: Fleet, database: Database, proxy: Proxy, moment: Moment
) -> None:
    a, b = fleet.join(database.url_at(proxy.address)), fleet.join(database.url)
    cut = proxy.cut("in doubt", moment)
    answer = a.json(*note("in doubt"))
    assert cut.happened.is_set()
    assert (answer["appended"], answer["duplicates"]) == (1, 0)
    assert a.notes() == b.notes() == ["in doubt"]
    fleet.await_one_head()


@pytest.mark.parametrize("moment", ["before-the-server", "before-the-reply"])
def test_cut_commits_are_recorded_once_while_another_host_writes(
    fleet: Fleet, database: Database, proxy: Proxy, moment: Moment
) -> None:
    [a] = fleet.serving(database.url_at(proxy.address), 1)
    [b] = fleet.serving(database.url, 1)
    token = a.token("operator", "tester")
    steady, doubtful = (
        [f"steady {n}" for n in range(200)],
        [f"in doubt {n}" for n in range(10)],
    )
    with ThreadPoolExecutor(1) as pool:
        replies = pool.map(
            lambda text: b.call(token, "/v1/append/note", note_body(text)), steady
        )
        for text in doubtful:
            cut = proxy.cut(text, moment)
            reply = a.call(token, "/v1/append/note", note_body(text))
            assert reply.status == 200, reply.body
            assert cut.happened.is_set()
        assert {reply.status for reply in replies} == {200}
    assert Counter(b.notes()) == Counter(steady + doubtful)
    fleet.await_one_head()


def test_a_commit_that_arrives_after_its_resend_is_not_doubled(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    host = fleet.join(database.url_at(proxy.address))
    cut = proxy.cut("in doubt", "delivered-late")
    host.ok(*note("in doubt"))
    cut.deliver.set()
    assert cut.answered.wait(PATIENCE_SECS)
    assert host.notes() == ["in doubt"]


def test_a_write_left_in_doubt_can_be_retried_under_its_key(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    a, b = fleet.join(database.url_at(proxy.address)), fleet.join(database.url)
    write = (*note("in doubt"), "--key", "once")
    proxy.cut("in doubt", "before-the-reply", stays_down=True)
    assert "may yet turn out to be recorded" in a.fails(
        3, *write, "--lock-timeout", "2"
    )
    assert b.notes() == ["in doubt"]
    proxy.become("open")
    assert a.json(*write)["duplicates"] == 1
    assert a.notes() == ["in doubt"]


def test_a_host_that_is_paused_in_its_turn_holds_no_other_up(
    fleet: Fleet, database: Database
) -> None:
    a, b = fleet.serving(database.url, 2)
    token = a.token("operator", "tester")
    enough = threading.Event()

    def write(host: Host) -> list[str]:
        texts: list[str] = []
        while not enough.is_set():
            text = f"{host.directory.name} {len(texts)}"
            reply = host.call(token, "/v1/append/note", note_body(text))
            assert reply.status == 200, reply.body
            texts.append(text)
        return texts

    def is_paused_in_its_turn() -> bool:
        a.pause()
        if database.sql(IDLE_IN_A_TURN) or any(it.done() for it in writers):
            return True
        a.resume()
        return False

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, host) for host in (a, b)]
        try:
            eventually("a pause during a turn", is_paused_in_its_turn)
            b.ok(*note("meanwhile"))
        finally:
            enough.set()
            a.resume()
    written = [text for writer in writers for text in writer.result()]
    assert Counter(b.notes()) == Counter([*written, "meanwhile"])
    fleet.await_one_head()
