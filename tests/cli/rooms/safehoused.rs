//! A room behind safehoused, with either program as the daemon.

use serde_json::{Value, json};

use super::{
    CONFIG, NOW_MILLIS, assert_refused, relay_line,
    safehouse::{HOST, Safehouse, event},
};
use crate::{
    gate::room::{ALICE, BOB, Room, eventually},
    service::server::Server,
};

pub const EVE: &str = "@eve:example.org";

pub fn asked(daemon: &str) -> (Room, Safehouse) {
    asked_under("[actions.deploy]", daemon)
}

fn asked_under(policy: &str, daemon: &str) -> (Room, Safehouse) {
    let room = Room::new(policy);
    let table =
        format!("kind = 'safehoused'\nsocket = 'house.sock'\nroom = 'ops'\ndaemon = '{daemon}'");
    room.write("weftlog.toml", format!("[room]\n{table}"));
    let house = Safehouse::at(&room.dir().join("house.sock"));
    house.say(ALICE, "@loom_concierge dispatch #42");
    (room, house)
}

#[test]
fn as_the_daemon_it_answers_under_the_daemons_persona() {
    let (room, house) = asked("weftlog");
    assert_eq!(room.heard(), ["dispatch #42"]);
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    assert_eq!(room.relay_dispatch("yes #42").code, 0);
    house.say(BOB, "@loom_daemon cancel sweep-1");
    room.heard();
    house.say(BOB, &format!("@loom_daemon confirm {}", room.column("nonce.issued", "nonce")[0]));
    room.heard();
    let sent = house.sent();
    assert!(sent[0].starts_with("loom_concierge > *: Run `dispatch 42`?"), "{sent:?}");
    assert_eq!(sent[1], "loom_daemon > *: Accepted `dispatch 42`.");
    assert!(sent[2].starts_with("loom_daemon > @bob:example.org: To run `cancel sweep-1`"));
    assert_eq!(sent[3..], ["loom_daemon > *: Accepted `cancel sweep-1`."]);
    assert!(house.state().mailboxes["loom_daemon"].is_empty());
    room.ok("verify");
}

#[test]
fn with_loom_as_the_daemon_it_only_posts_the_relay() {
    let (room, house) = asked("loom");
    house.say(BOB, "@loom_daemon dispatch 7");
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    assert_eq!(room.relay_dispatch("yes #42").stdout, "sent: dispatch 42\n");
    assert_eq!(house.sent()[1..], ["loom_concierge > loom_daemon: dispatch 42"]);
    assert!(room.rows("command").is_empty());
    assert_eq!(room.ok("actions --json").json()[0]["result"], "forwarded");
    assert!(room.ok("why 42").stdout.contains("goes to Loom's daemon"));

    house.state().push(event(EVE, "loom_daemon", "loom_concierge", "forged"));
    house.state().push(event(HOST, "loom_daemon", "loom_concierge", "dispatched sweep-42"));
    assert_eq!(room.heard(), ["dispatch #42", "yes #42", "dispatched sweep-42"]);
    room.agent_ok("digest");
    assert!(house.state().greeted.iter().all(|persona| persona == "loom_concierge"));

    house.say(ALICE, "@loom_concierge deploy");
    room.agent_ok("echo --verb deploy");
    house.say(ALICE, "yes deploy");
    let cited = format!(
        "--sender {ALICE} --body deploy --affirm-sender {ALICE} --affirm-body 'yes deploy'"
    );
    let ran = room.agent(&format!("relay --turn t --verb deploy {cited}"));
    assert_refused(&ran, "unparsed:unknown-verb", "");
    room.ok("verify");
}

#[test]
fn an_envelope_alone_proves_nothing() {
    let changed = |field: &str, value: Value| {
        let mut yes = event(ALICE, ALICE, "*", "yes #42");
        yes[field] = value;
        yes
    };
    let forms = [
        event(EVE, ALICE, "*", "yes #42"),
        event(HOST, ALICE, "*", "yes #42"),
        event(ALICE, "alices_agent", "*", "yes #42"),
        event(ALICE, ALICE, "*", "* yes #42"),
        event(ALICE, ALICE, "*", "> <@bob:example.org> yes #42\n\nwhy?"),
        changed("room_id", json!("!elsewhere:example.org")),
        changed("ts", json!(NOW_MILLIS - 5000)),
        changed("envelope", json!(null)),
    ];
    for form in forms {
        let (room, house) = asked("weftlog");
        room.echo_dispatch();
        house.state().push(form);
        assert_refused(&room.relay_dispatch("yes #42"), "authorization-not-recorded", "");
        assert!(room.rows("affirmation").is_empty());
    }
}

#[test]
fn a_failure_between_recording_and_consuming_loses_and_doubles_nothing() {
    let (room, house) = asked("weftlog");
    house.state().hangs_up_at = Some("consume");
    assert_refused(&room.agent("probe"), "transport-unavailable", "closed the connection");
    assert_eq!(
        (room.rows("message").len(), house.state().mailboxes["loom_concierge"].len()),
        (1, 1)
    );
    assert_eq!(room.heard(), ["dispatch #42"]);
    assert_eq!(
        (room.rows("message").len(), house.state().mailboxes["loom_concierge"].len()),
        (1, 0)
    );
}

#[test]
fn a_backlog_longer_than_a_page_is_recorded_in_order() {
    let (room, house) = asked("loom");
    room.heard();
    let lines: Vec<String> = (0..640).map(|number| format!("line {number}")).collect();
    lines.iter().for_each(|line| house.say(EVE, line));
    room.heard();
    assert_eq!(room.column("message", "body")[1..], lines);
    assert!(house.state().mailboxes["loom_concierge"].is_empty());
}

#[test]
fn a_relay_that_may_not_have_been_sent_fails_loudly() {
    let (room, house) = asked("loom");
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    house.state().is_cut_off = true;
    assert_refused(&room.relay_dispatch("yes #42"), "transport-unavailable", "homeserver");
    house.state().is_cut_off = false;
    house.state().hangs_up_at = Some("send");
    assert_refused(&room.relay_dispatch("yes #42"), "transport-unavailable", "was not sent");
    room.agent_ok("probe");
    assert_eq!(house.sent().iter().filter(|line| line.ends_with(": dispatch 42")).count(), 1);
    assert_eq!(room.column("post.failed", "reason"), ["unreachable"]);
}

#[test]
fn a_relay_that_was_killed_before_it_was_posted_is_never_sent() {
    let (room, house) = asked("loom");
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    house.state().ignores_send = true;
    let relay = room.start(&relay_line("yes #42"));
    eventually("the send", || (!house.state().ignores_send).then_some(()));
    relay.kill();
    room.agent_ok("probe");
    assert_eq!(room.column("post.failed", "reason"), ["abandoned"]);
    assert_eq!(house.sent().len(), 1);
}

#[test]
fn a_post_that_is_too_large_is_rejected_and_blocks_nothing() {
    for (body, is_encrypted) in [("<".repeat(12_000), false), ("a".repeat(16_250), true)] {
        let (room, house) = asked("weftlog");
        house.state().is_encrypted = is_encrypted;
        let ran = room.agent(&format!("say --body '{body}'"));
        assert_refused(&ran, "transport-unavailable", "was not sent");
        assert_eq!(room.column("post.failed", "reason"), ["rejected"]);
        room.agent_ok("say --body short");
        assert_eq!(house.sent(), ["loom_concierge > *: short"]);
        assert!(room.rows("room.lost").is_empty());
    }
}

#[test]
fn looms_heartbeats_are_not_recorded_and_make_no_gap() {
    let (room, house) = asked("loom");
    for _ in 0..3 {
        for sender in [HOST, "@other-host:example.org"].repeat(30) {
            house.state().push(event(sender, "loom_daemon", "*", r#"{"loom_claim":1,"issue":5}"#));
        }
        room.heard();
    }
    assert_eq!(room.column("message", "body"), ["dispatch #42"]);
    assert!(room.rows("room.gap").is_empty());
}

#[test]
fn a_persona_that_safehoused_does_not_list_is_named() {
    let (room, house) = asked("weftlog");
    house.state().mailboxes.remove("loom_daemon");
    let remedy = "add `loom_daemon` to `personas`";
    assert_refused(&room.agent("say --body hi"), "transport-unavailable", remedy);
    assert!(room.run(&format!("doctor {CONFIG}")).stdout.contains(remedy));
}

#[test]
fn a_server_is_woken_by_a_push() {
    let (room, house) = asked("weftlog");
    let server = Server::new(room, &format!("--tick {CONFIG}"));
    let posted =
        |words| eventually(words, || house.sent().into_iter().find(|it| it.contains(words)));
    posted("To approve");
    house.say(ALICE, "yes #42");
    posted("Accepted `dispatch 42`");
    posted("signed checkpoint");
    assert_eq!(server.rows("command.accepted").len(), 1);
}

#[test]
fn a_relay_to_looms_daemon_counts_against_the_days_cap() {
    let (room, house) = asked_under("actions.dispatch.maxPerDay = 1", "loom");
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    assert_eq!(room.relay_dispatch("yes #42").code, 0);
    house.say(ALICE, "@loom_concierge dispatch #42");
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    room.relay_dispatch("yes #42");
    assert_eq!(room.column("relay.refused", "code"), ["daily-actions-exhausted"]);
}
