//! What counts in a Matrix room, and in which order.

use serde_json::{Value, json};

use super::{
    CONFIG, assert_refused,
    homeserver::{BOT, Homeserver, ROOM_ID, TOKEN, edit, message},
};
use crate::gate::room::{ALICE, BOB, Room, eventually};

/// weftlog has joined, and Alice has asked for a dispatch.
pub fn asked(settings: &str) -> (Room, Homeserver) {
    let room = Room::new("");
    let server = Homeserver::beside(&room, settings);
    room.agent_ok("probe");
    server.say(ALICE, "@loom_concierge dispatch #42");
    (room, server)
}

fn reply(body: &str) -> Value {
    let (relation, mentions) = (json!({"m.in_reply_to": {"event_id": "$e1"}}), json!([BOT]));
    let content = json!({
        "msgtype": "m.text", "body": body, "m.relates_to": relation, "m.mentions": {"user_ids": mentions},
    });
    message(ALICE, content)
}

#[test]
fn a_yes_in_the_room_runs_the_program_and_the_room_is_told() {
    let (room, server) = asked("[programs.dispatch]\nrun = ['echo', 'started {arg}']");
    assert_eq!(room.heard(), ["dispatch #42"]);
    room.echo_dispatch();
    // It is not listened for: `relay` has to record it itself.
    server.say(ALICE, "yes #42");
    assert_eq!(room.relay_dispatch("yes #42").stdout, "sent: dispatch 42\n");
    assert_eq!(
        server.posts(),
        [
            "loom_concierge: Run `dispatch 42`? To approve, reply \"yes dispatch #42\".",
            "loom_daemon: Accepted `dispatch 42`.",
            "loom_daemon: `dispatch 42` succeeded:\nstarted 42",
        ]
    );
    assert_eq!(room.ok("show room --json").json()["outgoing"], 0);
    assert!(room.ok("why 42").stdout.contains("post.sent"));
    room.ok("verify");
    room.ok("export --output all.jsonl");
    let log = room.lines("all.jsonl").concat();
    assert!(![TOKEN, ROOM_ID, "127.0.0.1"].iter().any(|local| log.contains(local)));
}

#[test]
fn a_stop_is_recorded_before_a_relay_however_much_was_said_after_it() {
    let (room, server) = asked("");
    room.echo_dispatch();
    server.say(ALICE, "yes #42");
    server.say(BOB, "stop");
    (0..20).for_each(|number| drop(server.say("@eve:example.org", &format!("chatter {number}"))));
    assert_refused(&room.relay_dispatch("yes #42"), "authorization-withdrawn", "");
    let said = room.column("message", "body");
    let chatter: Vec<String> = (0..20).map(|number| format!("chatter {number}")).collect();
    assert_eq!(Vec::from_iter(said.into_iter().filter(|it| it.starts_with("chatter"))), chatter);
}

#[test]
fn only_a_persons_own_plain_words_are_a_yes() {
    let forms = [
        message(ALICE, json!({"msgtype": "m.notice", "body": "yes #42"})),
        message(ALICE, json!({"msgtype": "m.emote", "body": "yes #42"})),
        message(ALICE, json!({"msgtype": "m.image", "body": "yes #42"})),
        message(BOB, json!({"msgtype": "m.text", "body": "yes #42", "sender": ALICE})),
        edit(ALICE, "$gone", "yes #42"),
        reply("> <@bob:example.org> yes #42\n\nwhat is this?"),
        json!({"type": "m.room.message", "sender": ALICE, "content": {}}),
    ];
    for form in forms {
        let (room, server) = asked("");
        room.echo_dispatch();
        server.state().push(form);
        assert_refused(&room.relay_dispatch("yes #42"), "authorization-not-recorded", "");
    }
}

#[test]
fn a_yes_that_was_edited_or_deleted_no_longer_counts() {
    type Change = fn(&str) -> Value;
    let changes: [(Change, bool); 4] = [
        (|yes| edit(ALICE, yes, "maybe"), false),
        (|yes| json!({"type": "m.room.redaction", "sender": ALICE, "redacts": yes}), false),
        (
            |yes| json!({"type": "m.room.redaction", "sender": BOB, "content": {"redacts": yes}}),
            false,
        ),
        (|yes| edit("@eve:example.org", yes, "no"), true),
    ];
    for (change, still_counts) in changes {
        let (room, server) = asked("");
        room.echo_dispatch();
        let yes = server.say(ALICE, "yes #42");
        server.state().push(change(&yes));
        let ran = room.relay_dispatch("yes #42");
        assert_eq!(ran.stderr.contains("authorization-spent"), !still_counts, "{ran:?}");
        assert_eq!(ran.code == 0, still_counts, "{ran:?}");
    }
}

#[test]
fn a_reply_or_a_mention_of_the_account_reaches_the_right_persona() {
    let (room, server) = asked("");
    server.say(ALICE, "gate: status");
    server.say(ALICE, &format!("{BOT} watch #7"));
    server.say(ALICE, "gate is slow today");
    server.state().push(reply("> <@gate:example.org> dispatch #9\n> more\n\nunblock #8"));
    assert_eq!(room.heard(), ["dispatch #42", "status", "watch #7", "unblock #8"]);
    server.say(ALICE, "@loom_daemon cancel sweep-1");
    room.heard();
    let nonce = &room.column("nonce.issued", "nonce")[0];
    server.state().push(reply(&format!("confirm {nonce}")));
    room.heard();
    assert_eq!(room.column("command.accepted", "command"), ["cancel sweep-1"]);
}

#[test]
fn a_mention_is_known_by_m_mentions_wherever_it_stands() {
    let link = format!("[{BOT}](https://matrix.to/#/{BOT})");
    let pill = format!("<a href=\"https://matrix.to/#/{BOT}\">Old Name</a>");
    for (form, html) in [
        (format!("{link} WORDS"), None),
        (format!("WORDS {link}"), None),
        ("Release Gate: WORDS".into(), None),
        ("WORDS, @Release Gate".into(), None),
        ("WORDS Old Name".into(), Some(pill)),
    ] {
        let (room, server) = asked("");
        server.state().room_state.insert("m.room.member", json!({"displayname": "Release Gate"}));
        let say = |words: &str| {
            let content = json!({
                "msgtype": "m.text", "body": form.replace("WORDS", words), "formatted_body": html,
                "m.mentions": {"user_ids": [BOT]},
            });
            server.state().push(message(ALICE, content));
        };
        room.echo_dispatch();
        say("yes #42");
        assert_eq!(room.relay_dispatch("yes #42").code, 0, "{form}");
        server.say(ALICE, "@loom_daemon cancel sweep-1");
        room.heard();
        say(&format!("confirm {}", room.column("nonce.issued", "nonce")[0]));
        room.heard();
        assert_eq!(room.column("command.accepted", "command"), ["dispatch 42", "cancel sweep-1"]);
    }
}

#[test]
fn a_name_is_kept_where_it_is_no_mention_and_so_is_a_persons_own_quotation() {
    let (room, server) = asked("");
    server.state().room_state.insert("m.room.member", json!({"displayname": "dispatch"}));
    let said = ["dispatch #7", "> the runbook says so\n\nwhy?", "dispatch is slow"];
    server.state().push(reply(said[0]));
    server.state().push(reply(said[1]));
    server.say(ALICE, said[2]);
    room.heard();
    assert_eq!(room.column("message", "body")[1..], said);
}

#[test]
fn looms_heartbeats_are_not_recorded() {
    let (room, server) = asked("");
    let beat = r#"{"loom_claim":1,"issue":5}"#;
    let content = json!({
        "msgtype": "m.text", "body": format!("loom-daemon → everyone\n{beat}"),
        "org.safehouse.envelope": {"body": beat},
    });
    server.state().push(message("@safehouse:example.org", content));
    room.heard();
    assert_eq!(room.rows("message").len(), 1);
}

#[test]
fn history_asks_for_nothing_on_joining_or_on_joining_again() {
    let room = Room::new("");
    let server = Homeserver::beside(&room, "");
    for _ in 0..2 {
        server.state().is_joined = false;
        server.state().is_invited = true;
        server.say(ALICE, "@loom_daemon dispatch 42");
        server.say(ALICE, "@loom_concierge status");
        assert!(room.heard().is_empty());
    }
    assert_eq!(room.column("message", "source"), ["import"; 4]);
    assert!(room.rows("command").is_empty());
}

#[test]
fn an_event_that_cannot_be_held_does_not_keep_out_the_rest() {
    let (room, server) = asked("");
    let nested = (0..200).fold(json!(1), |inner, _| json!([inner]));
    server.state().push(message(BOB, json!({"msgtype": "m.text", "body": "hi", "x": nested})));
    server.say(&"@".repeat(300), "too long a name");
    server.say(ALICE, "@loom_concierge status");
    assert_eq!(room.heard(), ["dispatch #42", "status"]);
}

#[test]
fn waiting_hears_a_message_and_leaves_the_ledger_free() {
    let (room, server) = asked("");
    room.heard();
    for (line, printed) in [("wait", "a message is waiting"), ("listen --secs 600", "watch #1")] {
        let mut waiting = room.start(&format!("concierge {line} {CONFIG}"));
        waiting.assert_is_waiting();
        room.ok("append note --topic free --data 1");
        server.say(ALICE, "@loom_concierge watch #1");
        assert!(waiting.finish().stdout.contains(printed));
        room.heard();
    }
}

#[test]
fn the_bot_takes_a_whole_turn_in_the_room() {
    let (room, server) = asked("");
    let tick = room.start(&format!("concierge tick {CONFIG}"));
    eventually("the echo", || server.posts().into_iter().find(|it| it.contains("To approve")));
    server.say(ALICE, "yes dispatch #42");
    assert!(tick.finish().stdout.contains("sent: dispatch 42"));
    assert_eq!(server.posts().last().unwrap(), "loom_daemon: Accepted `dispatch 42`.");
}

#[test]
fn agents_that_speak_at_once_are_each_posted_once() {
    let (room, server) = asked("");
    let ran = room.race((0..6).map(|it| format!("concierge say --body 'line {it}' {CONFIG}")));
    assert!(ran.iter().all(|ran| ran.code == 0), "{ran:?}");
    let mut posts = server.posts();
    posts.sort();
    assert_eq!(posts, (0..6).map(|it| format!("loom_concierge: line {it}")).collect::<Vec<_>>());
}
