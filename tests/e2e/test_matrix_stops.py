"""Stops in every form, and gaps in what is heard, against a real Synapse."""

import json
import urllib.parse

import pytest
from scene import YES, Scene
from synapse import eventually

FORMS = ["text", "caption", "emote", "notice", "edit", "reaction"]


def stop(scene: Scene, form: str) -> None:
    alice, room = scene.alice, scene.room
    text = {"msgtype": "m.text", "body": "stop"}
    if form == "reaction":
        echo, key = scene.site.rows("post.sent")[0]["key"], "\N{THUMBS DOWN SIGN}\ufe0f"
        relation = {"rel_type": "m.annotation", "event_id": echo, "key": key}
        alice.send(room, {"m.relates_to": relation}, "m.reaction")
    elif form == "edit":
        relation = {"rel_type": "m.replace", "event_id": alice.say(room, "looks fine")}
        edit = {"body": "* stop", "m.new_content": text, "m.relates_to": relation}
        alice.send(room, text | edit)
    elif form == "caption":
        image = {"msgtype": "m.image", "filename": "graph.png", "url": "mxc://a/b"}
        alice.send(room, text | image)
    else:
        alice.send(room, text | {"msgtype": f"m.{form}"})


def doctor(scene: Scene) -> str:
    code, printed = scene.site.run("doctor")
    assert code == 1, printed
    return printed


@pytest.mark.parametrize("form", FORMS)
def test_a_stop_withdraws_a_yes(scene: Scene, form: str) -> None:
    scene.ask_and_echo()
    scene.alice.say(scene.room, YES)
    stop(scene, form)
    assert "(authorization-withdrawn)" in scene.relay()


@pytest.mark.parametrize("form", FORMS)
def test_a_stop_is_read_before_a_command_starts(scene: Scene, form: str) -> None:
    scene.queue()
    stop(scene, form)
    scene.assert_dropped("stopped")
    assert "dropped `dispatch 42`" in scene.alice.bodies(scene.room)[-1]


def test_deleting_a_yes_drops_its_command(scene: Scene) -> None:
    yes = urllib.parse.quote(scene.queue())
    scene.alice.in_room("PUT", scene.room, f"redact/{yes}/1", {})
    scene.assert_dropped("retracted")


def test_an_event_that_cannot_be_decrypted_is_a_gap(scene: Scene) -> None:
    scene.queue()
    content = {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AAAA"}
    scene.alice.send(scene.room, content, "m.room.encrypted")
    scene.assert_dropped("gap")


def test_a_rejected_sync_token_is_a_gap(scene: Scene) -> None:
    scene.queue()
    file = scene.site.directory / ".weftlog/room.json"
    address, bookmark = json.loads(file.read_text())
    file.write_text(json.dumps([address, {**bookmark, "since": "of-another-server"}]))
    assert "rejects the saved sync token" in doctor(scene)
    scene.assert_dropped("gap")
    scene.site.ok("doctor")


def test_it_does_not_rejoin_a_public_room_after_a_kick(scene: Scene) -> None:
    alice, room, bot = scene.alice, scene.room, {"user_id": scene.bot.id}
    alice.in_room("PUT", room, "state/m.room.join_rules/", {"join_rule": "public"})
    scene.queue()
    alice.in_room("POST", room, "kick", bot)
    assert "was removed" in doctor(scene)
    scene.assert_dropped("gap")
    # The homeserver remembers the kick, even if the ledger does not.
    (scene.site.directory / ".weftlog/room.json").unlink()
    assert "invite it again" in scene.site.run("concierge", "probe")[1]
    assert scene.bot.call("GET", "/joined_rooms")["joined_rooms"] == []
    alice.in_room("POST", room, "invite", bot)
    scene.site.ok("concierge", "probe")
    alice.await_message(room, "went unheard")


def test_a_kick_that_was_undone_between_two_reads_is_a_gap(scene: Scene) -> None:
    scene.queue()
    for step in ["kick", "invite"]:
        scene.alice.in_room("POST", scene.room, step, {"user_id": scene.bot.id})
    scene.bot.join(scene.room)
    scene.assert_dropped("gap")


def upgrade(scene: Scene) -> str:
    answer = scene.alice.in_room("POST", scene.room, "upgrade", {"new_version": "11"})
    return str(answer["replacement_room"])


def test_an_upgrade_is_reported_and_is_a_gap(scene: Scene) -> None:
    scene.queue()
    assert f"replaced by {upgrade(scene)}" in doctor(scene)
    scene.assert_dropped("gap")
    assert "was upgraded" in scene.site.run("concierge", "say", "--body", "hello")[1]


def test_a_server_follows_an_alias_to_the_upgraded_room(scene: Scene) -> None:
    alice, alias = scene.alice, "#" + scene.alice.id[1:]
    path = f"/directory/room/{urllib.parse.quote(alias)}"
    alice.call("PUT", path, {"room_id": scene.room})
    config = scene.bot.room_config(alias, scene.site.directory)
    (scene.site.directory / "weftlog.toml").write_text(config)
    with scene.site as site:
        site.serve()
        alice.await_message(scene.room, "signed checkpoint")
        successor = upgrade(scene)
        eventually("the loss", lambda: site.rows("room.lost"))
        alice.in_room("POST", successor, "invite", {"user_id": scene.bot.id})
        eventually("the new room", lambda: site.rows("room.reached"))
        alice.say(successor, "@loom_daemon status")
        alice.await_message(successor, "loom_daemon: status: ")
