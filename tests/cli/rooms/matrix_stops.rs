//! A stop in a Matrix room counts however it arrives, and so does the chance of a missed one.

use std::fs;

use serde_json::{Value, json};

use super::{
    CONFIG, assert_refused,
    homeserver::{BOT, Homeserver, edit, message, text},
    matrix::asked,
};
use crate::gate::room::{ALICE, BOB, Room, eventually};

const UNAVAILABLE: &str = "transport-unavailable";
const EVE: &str = "@eve:example.org";
/// The ids of the first events of [`approved`].
const ASK: &str = "$e0";
const ECHO: &str = "$e1";
const YES: &str = "$e2";

fn approved() -> (Room, Homeserver) {
    let (room, server) = asked("");
    room.echo_dispatch();
    assert_eq!(server.say(ALICE, "yes #42"), YES);
    (room, server)
}

/// The dispatch waits for an executor.
fn queued() -> (Room, Homeserver) {
    let (room, server) = approved();
    assert_eq!(room.relay_dispatch("yes #42").code, 0);
    (room, server)
}

fn reaction(sender: &str, on: &str, key: &str) -> Value {
    let relation = json!({"rel_type": "m.annotation", "event_id": on, "key": key});
    json!({"type": "m.reaction", "sender": sender, "content": {"m.relates_to": relation}})
}

fn encrypted(sender: &str) -> Value {
    json!({"type": "m.room.encrypted", "sender": sender, "content": {"ciphertext": "AAAA"}})
}

fn stops(sender: &str) -> Vec<Value> {
    let pill = format!("<a href=\"https://matrix.to/#/{ALICE}\">Alice Smith</a> stop");
    vec![
        message(
            sender,
            json!({"msgtype": "m.text", "body": "Alice Smith stop", "formatted_body": pill}),
        ),
        text(sender, "stop"),
        text(sender, &format!("[{ALICE}](https://matrix.to/#/{ALICE}) stop")),
        text(sender, &format!("[{BOT}](https://matrix.to/#/{BOT}) stop")),
        message(sender, json!({"msgtype": "m.image", "body": "stop", "filename": "graph.png"})),
        message(sender, json!({"msgtype": "m.emote", "body": "stop"})),
        message(sender, json!({"msgtype": "m.notice", "body": "stop"})),
        json!({"type": "m.sticker", "sender": sender, "content": {"body": "🛑"}}),
        edit(sender, "$earlier", "stop"),
        reaction(sender, ECHO, "👎"),
        reaction(sender, ECHO, "👎\u{fe0f}"),
        reaction(sender, YES, "👎🏽"),
    ]
}

fn doctor(room: &Room) -> String {
    let ran = room.run(&format!("doctor {CONFIG}"));
    assert_eq!(ran.code, 1, "{ran:?}");
    ran.stdout
}

#[test]
fn a_stop_in_any_form_withdraws_a_yes() {
    for stop in stops(BOB) {
        let (room, server) = approved();
        server.state().push(stop.clone());
        let ran = room.relay_dispatch("yes #42");
        assert!(ran.stderr.contains("(authorization-withdrawn)"), "{stop}: {ran:?}");
    }
}

#[test]
fn a_stop_that_is_only_in_the_room_is_read_before_a_command_starts() {
    for stop in stops(BOB) {
        let (room, server) = queued();
        server.state().push(stop.clone());
        let ran = room.next_command();
        assert!(ran.stderr.contains("(outbox-empty)"), "{stop}: {ran:?}");
        assert!(server.posts().last().unwrap().contains("dropped `dispatch 42`"));
    }
}

#[test]
fn the_built_in_executor_reads_the_room_between_two_commands() {
    let wait = "touch started-$0; until [ -e go ]; do sleep 0.05; done";
    let (room, server) =
        asked(&format!("programs.unblock.run = ['sh', '-c', '{wait}', '{{arg}}']"));
    server.say(ALICE, "@loom_daemon unblock 1");
    server.say(ALICE, "@loom_daemon unblock 2");
    let running = room.start(&format!("concierge listen --secs 0 {CONFIG}"));
    let executor = room.start(&format!("outbox run {CONFIG}"));
    eventually("a start", || fs::metadata(room.dir().join("started-1")).ok());
    server.say(BOB, "stop");
    room.write("go", "");
    assert_eq!((running.finish().code, executor.finish().code), (0, 0));
    assert_eq!(room.column("command.dropped", "command"), ["unblock 2"]);
}

#[test]
fn strangers_and_harmless_reactions_stop_nothing() {
    let (room, server) = queued();
    let harmless = [encrypted(EVE), reaction(BOB, ECHO, "👍"), edit(EVE, YES, "maybe")];
    stops(EVE).into_iter().chain(harmless).for_each(|event| drop(server.state().push(event)));
    assert!(room.next_command().stdout.contains("dispatch 42"));
    assert!(!room.column("message", "body").contains(&"👍".into()));
    room.ok("verify");
}

#[test]
fn an_edit_or_a_deletion_drops_the_command_that_rests_on_the_message() {
    let deletion = |id| json!({"type": "m.room.redaction", "sender": ALICE, "redacts": id});
    for change in [edit(ALICE, YES, "maybe"), deletion(YES), deletion(ASK)] {
        let (room, server) = queued();
        server.state().push(change);
        room.assert_dropped("retracted");
    }
}

#[test]
fn no_command_starts_while_the_room_cannot_be_read() {
    let (room, server) = queued();
    assert_refused(&room.run("outbox next"), UNAVAILABLE, "--config");
    server.state().is_down = true;
    assert_refused(&room.next_command(), UNAVAILABLE, "502");
    server.state().is_down = false;
    assert!(room.next_command().stdout.contains("dispatch 42"));
    let requests = server.state().requests;
    assert_refused(&room.next_command(), "outbox-empty", "");
    assert_eq!(server.state().requests, requests);
}

#[test]
fn under_rules_version_1_nothing_new_is_recorded_and_a_claim_needs_no_room() {
    let room = Room::new("rules = 1");
    let server = Homeserver::beside(&room, "");
    room.heard();
    server.say(ALICE, "@loom_daemon unblock 7");
    for event in [encrypted(BOB), reaction(BOB, ASK, "👎"), edit(BOB, "$earlier", "stop")] {
        server.state().push(event);
    }
    room.heard();
    let last = room.rows("message").pop().unwrap();
    assert_eq!([&last["body"], &last["source"]], ["stop", "import"]);
    assert_eq!(room.rows("message").len(), 3);
    assert!(room.rows("room.gap").is_empty());
    assert!(room.ok("outbox next").stdout.contains("unblock 7"));
}

#[test]
fn what_went_unheard_voids_what_was_open_before_it_and_no_more() {
    let faults: [fn(&Homeserver); 3] = [
        |server| drop(server.state().push(encrypted(BOB))),
        |server| {
            server.state().paging_fault = Some(403);
            (0..9).for_each(|_| drop(server.say(EVE, "chatter")));
        },
        |server| {
            let content = json!({"membership": "leave"});
            let kick = json!({"type": "m.room.member", "sender": BOB, "state_key": BOT, "content": content});
            server.state().push(kick);
        },
    ];
    for fault in faults {
        let (room, server) = queued();
        fault(&server);
        server.say(ALICE, "@loom_daemon unblock 7");
        assert!(room.next_command().stdout.contains("unblock 7"));
        assert_eq!(room.column("command.dropped", "reason"), ["gap"]);
        assert_eq!(room.rows("room.gap").len(), 1);
        assert!(server.posts().iter().any(|post| post.contains("went unheard")));
    }
}

#[test]
fn a_passing_failure_to_read_back_is_an_outage_and_no_gap() {
    let (room, server) = queued();
    server.state().paging_fault = Some(502);
    (0..9).for_each(|_| drop(server.say(EVE, "chatter")));
    assert_refused(&room.next_command(), UNAVAILABLE, "502");
    server.state().paging_fault = None;
    assert!(room.next_command().stdout.contains("dispatch 42"));
}

#[test]
fn a_rejected_sync_token_is_found_by_doctor_and_is_a_gap() {
    let (room, server) = queued();
    server.say(EVE, "chatter");
    let end = server.state().events.len();
    server.state().oldest_token = end;
    assert!(doctor(&room).contains("rejects the saved sync token"));
    room.assert_dropped("gap");
    room.ok(&format!("doctor {CONFIG}"));
    server.say(ALICE, "@loom_concierge status");
    assert_eq!(room.heard().last().unwrap(), "status");
}

#[test]
fn a_lost_bookmark_loses_no_stop() {
    for (chatter, reason) in [(0, "stopped"), (9, "gap")] {
        let room = Room::new("");
        let server = Homeserver::beside(&room, "");
        room.heard();
        server.say(ALICE, "@loom_daemon unblock 7");
        room.heard();
        server.say(BOB, "stop");
        (0..chatter).for_each(|_| drop(server.say(EVE, "chatter")));
        fs::remove_file(room.dir().join(".weftlog/room.json")).unwrap();
        room.assert_dropped(reason);
    }
}

#[test]
fn after_a_kick_it_stays_out_until_it_is_invited() {
    let (room, server) = queued();
    server.state().is_joined = false;
    for _ in 0..2 {
        assert_refused(&room.agent("probe"), UNAVAILABLE, "invite it again");
    }
    assert!(doctor(&room).contains("was removed") && !server.state().is_joined);
    assert_eq!(room.rows("room.gap").len(), 1);
    room.assert_dropped("gap");
    server.state().is_invited = true;
    room.agent_ok("probe");
    assert!(server.posts().last().unwrap().contains("dropped `dispatch 42`"));
}

#[test]
fn an_upgraded_room_is_reported_and_voids_what_is_open() {
    let (room, server) = queued();
    server.say(ALICE, "last words");
    let tombstone = json!({"replacement_room": "!new:example.org"});
    server.state().room_state.insert("m.room.tombstone", tombstone);
    assert!(doctor(&room).contains("replaced by !new:example.org"));
    for _ in 0..2 {
        assert_refused(&room.agent("probe"), UNAVAILABLE, "was upgraded");
    }
    assert_eq!(room.rows("room.gap").len(), 1);
    assert!(room.column("message", "body").contains(&"last words".into()));
    room.assert_dropped("gap");
}
