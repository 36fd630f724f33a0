"""What only one host may do: run a command, hold a room, send an alert."""

from fleet import ALERTS, DEPLOYS, POLICY, Fleet, Host
from postgres import Database, Proxy
from synapse import Synapse, eventually

pytest_plugins = ["fleet"]


def deploy(host: Host, service: str) -> None:
    host.ok(
        "request", "action", "deploy", "--param", f"service={service}", "--by", "alice"
    )


def start_held_deploy(fleet: Fleet, host: Host) -> None:
    fleet.hold.touch()
    host.serve()
    deploy(host, "api")
    eventually("the program", lambda: fleet.lines("ran") == ["a api"])


def late_results(host: Host) -> list[str]:
    notes = [row for row in host.rows("note") if row["topic"] == "weftlog/late-results"]
    return [row["data"]["result"] for row in notes]


def test_each_command_runs_on_one_host(fleet: Fleet, database: Database) -> None:
    hosts = fleet.serving(database.url, 3, DEPLOYS)
    for number in range(9):
        deploy(hosts[number % 3], "api")
    eventually("every result", lambda: hosts[0].results() == ["ok"] * 9)
    assert len(fleet.lines("ran")) == 9
    fleet.await_one_head()


def test_a_paused_hosts_command_does_not_run_twice(
    fleet: Fleet, database: Database
) -> None:
    a, b = (fleet.join(database.url, ALERTS + DEPLOYS) for _ in range(2))
    start_held_deploy(fleet, a)
    b.serve()
    deploy(b, "web")
    assert b.results() == ["running", "waiting"]

    a.pause()
    eventually("the takeover", lambda: b.results() == ["unknown", "running"])
    fleet.hold.unlink()
    eventually("the second result", lambda: b.results() == ["unknown", "ok"])
    eventually("the alert", lambda: "command-unknown" in fleet.lines("alerts"))
    a.resume()
    assert eventually("the late result", lambda: late_results(b)) == ["ok"]
    fleet.await_one_head()
    assert a.results() == ["unknown", "ok"]
    assert fleet.lines("ran") == ["a api", "b web"]
    assert len(a.rows("command.started")) == 2
    assert fleet.lines("alerts").count("command-unknown") == 1


def test_a_restarted_host_records_its_own_commands_result(
    fleet: Fleet, database: Database
) -> None:
    a = fleet.join(database.url, DEPLOYS)
    start_held_deploy(fleet, a)
    a.kill()
    a.serve()
    fleet.hold.unlink()
    eventually("the result", lambda: a.results() == ["ok"])
    assert fleet.lines("ran") == ["a api"]


def test_a_result_outlasts_an_outage(
    fleet: Fleet, database: Database, proxy: Proxy
) -> None:
    a = fleet.join(database.url_at(proxy.address), ALERTS + DEPLOYS)
    b = fleet.join(database.url)
    start_held_deploy(fleet, a)
    proxy.become("refusing")
    fleet.hold.unlink()
    eventually("the alert", lambda: "shared-log-unreachable" in fleet.lines("alerts"))
    proxy.become("open")
    eventually("the result", lambda: b.results() == ["ok"])
    assert fleet.lines("ran") == ["a api"]


def test_a_stop_and_an_abort_reach_another_host(
    fleet: Fleet, database: Database
) -> None:
    a, b = fleet.join(database.url, DEPLOYS), fleet.join(database.url)
    start_held_deploy(fleet, a)
    deploy(b, "web")
    b.ok("append", "message", "--sender", "alice", "--body", "stop")
    assert a.results() == ["running", "dropped"]
    b.ok("outbox", "abort", str(b.json("actions")[0]["id"]))
    eventually("the abort", lambda: b.results() == ["aborted", "dropped"])
    assert fleet.lines("ran") == ["a api"]


def test_a_bridge_on_one_host_lets_another_start_a_command(
    fleet: Fleet, database: Database
) -> None:
    room = 'room.kind = "bridge"\n'
    [a] = fleet.serving(database.url, 1, room)
    [b] = fleet.serving(database.url, 1, room + DEPLOYS)
    token = a.token("room", "chat")
    ask = {"sender": "alice", "body": "@weftlog deploy api", "key": "m1"}
    assert a.call(token, "/v1/messages", ask).status == 200

    def has_run() -> bool:
        assert a.call(token, "/v1/outgoing").status == 200
        return b.results() == ["ok"]

    eventually("the result", has_run)
    assert fleet.lines("ran") == ["b api"]


def test_a_room_is_held_by_one_host_and_taken_over(
    fleet: Fleet, database: Database, homeserver: Synapse
) -> None:
    alice, bot = homeserver.register("alice"), homeserver.register("gate")
    room = alice.create_room(bot)
    fleet.policy.write_text(POLICY.replace('["alice"]', f'["{alice.id}"]'))
    config = bot.room_config(room, fleet.directory)

    def answers() -> int:
        return sum("You can ask for these" in body for body in alice.bodies(room))

    def ask_for_help() -> None:
        before = answers()
        alice.say(room, "@weftlog help")
        eventually("an answer", lambda: answers() > before)

    a = fleet.join(database.url, config)
    a.run("doctor")
    a.serve()
    first = eventually("a holder", lambda: database.lease_holder("rooms"))
    [b] = fleet.serving(database.url, 1, config)
    ask_for_help()
    assert database.lease_holder("rooms") == first

    a.pause()
    ask_for_help()
    second = eventually("a holder", lambda: database.lease_holder("rooms"))
    assert second != first
    a.resume()
    ask_for_help()
    assert database.lease_holder("rooms") == second

    b.kill()
    ask_for_help()
    eventually("the lease", lambda: database.lease_holder("rooms") == first)
    assert answers() == 4
    assert [row["sender"] for row in a.rows("message")].count(alice.id) == 4
    assert a.rows("room.gap") == []
