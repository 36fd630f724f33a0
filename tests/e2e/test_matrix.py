"""The Matrix adapter, against a real Synapse."""

import asyncio
import urllib.parse

import pytest
from installation import BINARY
from mcp import Client, StdioServerParameters
from scene import ASK, YES, Scene
from synapse import Synapse, eventually


def test_history_is_inert_and_what_follows_is_heard_once(scene: Scene) -> None:
    scene.alice.say(scene.room, "@loom_daemon dispatch 7")
    scene.site.ok("doctor")
    assert scene.heard() == []
    assert [row["source"] for row in scene.site.rows("message")] == ["import"]
    sent = scene.alice.say(scene.room, f"{scene.bot.id}: status")
    assert (scene.heard(), scene.heard()) == (["status"], [])
    row = scene.site.rows("message")[-1]
    assert (row["key"], row["sender"]) == (sent, scene.alice.id)
    assert scene.site.rows("command") == []


def test_a_yes_in_a_reply_passes_the_gate(scene: Scene) -> None:
    scene.ask_and_echo()
    echo = scene.site.rows("post.sent")[0]["key"]
    reply = {
        "msgtype": "m.text",
        "body": f"> <{scene.bot.id}> Run `dispatch 42`?\n\n{YES}",
        "m.relates_to": {"m.in_reply_to": {"event_id": echo}},
    }
    scene.alice.send(scene.room, reply)
    assert scene.relay() == "sent: dispatch 42\n"
    assert scene.alice.bodies(scene.room)[-1] == "loom_daemon: Accepted `dispatch 42`."


@pytest.mark.parametrize("form", ["{link} {words}", "{words}, Release Gate"])
def test_a_mention_counts_for_a_yes_and_a_confirm(scene: Scene, form: str) -> None:
    bot = scene.bot.id
    path = f"/profile/{urllib.parse.quote(bot)}/displayname"
    scene.bot.call("PUT", path, {"displayname": "Release Gate"})

    def say(words: str) -> None:
        body = form.format(link=f"[{bot}](https://matrix.to/#/{bot})", words=words)
        content = {"msgtype": "m.text", "body": body, "m.mentions": {"user_ids": [bot]}}
        scene.alice.send(scene.room, content)

    scene.ask_and_echo()
    say(YES)
    assert scene.relay() == "sent: dispatch 42\n"
    scene.alice.say(scene.room, "@loom_daemon cancel sweep-1")
    scene.heard()
    say(f"confirm {scene.site.rows('nonce.issued')[0]['nonce']}")
    scene.heard()
    assert scene.site.rows("command.accepted")[-1]["command"] == "cancel sweep-1"


def test_a_persons_own_quotation_is_kept(scene: Scene) -> None:
    scene.site.ok("concierge", "probe")
    body, first = "> the runbook\n\nwhy?", scene.alice.say(scene.room, "look")
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": first}}}
    scene.alice.send(scene.room, {"msgtype": "m.text", "body": body, **reply})
    scene.heard()
    assert scene.site.rows("message")[-1]["body"] == body


def test_doctor_finds_an_account_that_may_not_post(scene: Scene) -> None:
    scene.site.ok("concierge", "probe")
    scene.site.ok("doctor")
    path = "state/m.room.power_levels/"
    levels = scene.alice.in_room("GET", scene.room, path)
    scene.alice.in_room("PUT", scene.room, path, {**levels, "events_default": 50})
    code, printed = scene.site.run("doctor")
    assert code == 1
    assert "may not post" in printed


def test_an_mcp_agent_reaches_the_room_with_no_server(scene: Scene) -> None:
    async def converse() -> str:
        args, directory = ["mcp", "--config", "weftlog.toml"], scene.site.directory
        mcp = StdioServerParameters(command=BINARY, args=args, cwd=directory)
        async with Client(mcp) as agent:
            await agent.call_tool("concierge_say", {"body": "hello"})
            scene.alice.say(scene.room, "@loom_concierge status")
            heard = await agent.call_tool("concierge_listen", {"secs": 60})
            return str(heard.structured_content["messages"][0]["body"])

    assert asyncio.run(converse()) == "status"
    assert scene.alice.bodies(scene.room)[0] == "loom_concierge: hello"


def test_notices_edits_and_quotations_are_no_yes(scene: Scene) -> None:
    scene.ask_and_echo()
    first = scene.alice.say(scene.room, "let me look")
    text = {"msgtype": "m.text", "body": YES}
    for content in [
        {"msgtype": "m.notice", "body": YES},
        {
            **text,
            "m.new_content": text,
            "m.relates_to": {"rel_type": "m.replace", "event_id": first},
        },
        {
            "msgtype": "m.text",
            "body": f"> <{scene.alice.id}> {YES}\n\nwho wrote this?",
            "m.relates_to": {"m.in_reply_to": {"event_id": first}},
        },
    ]:
        scene.alice.send(scene.room, content)
    assert "(authorization-not-recorded)" in scene.relay()
    assert scene.site.rows("affirmation") == []


def test_a_redacted_yes_no_longer_counts(scene: Scene) -> None:
    scene.ask_and_echo()
    yes = urllib.parse.quote(scene.alice.say(scene.room, YES))
    assert scene.heard() == [ASK, YES]
    scene.alice.in_room("PUT", scene.room, f"redact/{yes}/1", {})
    assert "(authorization-spent)" in scene.relay()


def test_a_stop_in_a_gap_of_the_sync_is_found(scene: Scene) -> None:
    scene.ask_and_echo()
    said = [YES, "stop", *(f"line {number}" for number in range(210))]
    for body in said:
        scene.alice.say(scene.room, body)
    assert "(authorization-withdrawn)" in scene.relay()
    alices = [it for it in scene.site.rows("message") if it["sender"] == scene.alice.id]
    assert [row["body"] for row in alices][1:] == said


def test_an_encrypted_room_points_to_safehoused(scene: Scene) -> None:
    encryption = {"algorithm": "m.megolm.v1.aes-sha2"}
    scene.alice.in_room("PUT", scene.room, "state/m.room.encryption/", encryption)
    for command in [("concierge", "say", "--body", "hello"), ("doctor",)]:
        code, printed = scene.site.run(*command)
        assert code == 1
        assert "is encrypted" in printed
        assert "safehoused" in printed
    assert scene.alice.bodies(scene.room) == []


def test_an_alias_is_resolved_and_a_missing_invitation_is_named(scene: Scene) -> None:
    room, alias = scene.alice.create_room(), "#" + scene.alice.id[1:]
    path = f"/directory/room/{urllib.parse.quote(alias)}"
    scene.alice.call("PUT", path, {"room_id": room})
    config = scene.bot.room_config(alias, scene.site.directory)
    (scene.site.directory / "weftlog.toml").write_text(config)
    assert "invite it" in scene.site.run("doctor")[1]
    assert "invited?" in scene.site.run("concierge", "say", "--body", "early")[1]
    scene.alice.in_room("POST", room, "invite", {"user_id": scene.bot.id})
    scene.site.ok("concierge", "say", "--body", "hello")
    assert scene.alice.bodies(room) == ["loom_concierge: hello"]


def test_a_post_that_is_too_long_fails_and_blocks_nothing(scene: Scene) -> None:
    code, printed = scene.site.run("concierge", "say", "--body", "word " * 20_000)
    assert code == 1
    assert "was not sent" in printed
    scene.site.ok("concierge", "say", "--body", "short")
    assert scene.alice.bodies(scene.room) == ["loom_concierge: short"]


def test_a_rate_limit_is_waited_out(scene: Scene, homeserver: Synapse) -> None:
    admin, bot = homeserver.register("admin", admin=True), scene.bot.id
    path = f"/_synapse/admin/v1/users/{urllib.parse.quote(bot)}/override_ratelimit"
    scene.site.ok("concierge", "probe")
    limit = {"messages_per_second": 1, "burst_count": 1}
    homeserver.call("POST", path, limit, admin.token)
    numbers = range(4)
    for number in numbers:
        scene.alice.say(scene.room, f"@loom_daemon watch {number + 1}")
    scene.site.ok("concierge", "probe")
    answers = [f"loom_daemon: Accepted `watch {number + 1}`." for number in numbers]
    assert scene.alice.bodies(scene.room)[len(numbers) :] == answers
    log = homeserver.directory / "synapse.log"
    assert ' 429 "PUT ' in log.read_text()


def test_a_server_outlasts_its_homeserver(scene: Scene, homeserver: Synapse) -> None:
    with scene.site as site:
        site.serve("--tick")
        scene.alice.await_message(scene.room, "signed checkpoint")
        homeserver.stop()
        try:
            code, printed = site.run("concierge", "say", "--body", "into the void")
        finally:
            homeserver.start()
        assert code == 1
        assert "(transport-unavailable)" in printed
        scene.alice.say(scene.room, "@loom_concierge status")
        scene.alice.await_message(scene.room, "loom_daemon: status: ")
        eventually("the room to be reached", lambda: site.rows("room.reached"))
        assert "into the void" not in str(scene.alice.bodies(scene.room))


def test_a_checkpoint_is_checked_as_the_room_shows_it(scene: Scene) -> None:
    with scene.site as site:
        site.serve()
        post = scene.alice.await_message(scene.room, "signed checkpoint")
        (site.directory / "saved.txt").write_text(post)
        assert "checkpoint signed" in site.ok("verify", "--checkpoint", "saved.txt")
