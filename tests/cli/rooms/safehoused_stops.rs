//! Stops behind safehoused, whose mailboxes lose messages.

use serde_json::json;

use super::{
    assert_refused,
    safehouse::{HOST, READ_EVENTS, Safehouse, event},
    safehoused::{EVE, asked},
};
use crate::gate::room::{ALICE, BOB, Room};

fn approved() -> (Room, Safehouse) {
    let (room, house) = asked("weftlog");
    room.echo_dispatch();
    house.say(ALICE, "yes #42");
    (room, house)
}

/// The dispatch waits for an executor.
fn queued() -> (Room, Safehouse) {
    let (room, house) = approved();
    assert_eq!(room.relay_dispatch("yes #42").code, 0);
    (room, house)
}

fn chatter(house: &Safehouse, count: usize) {
    (0..count).for_each(|_| house.say(EVE, "chatter"));
}

#[test]
fn a_stop_in_any_form_withdraws_a_yes() {
    let stops = [
        "**STOP**",
        "*stop*",
        "* stop",
        " * no",
        "> <@safehouse:example.org> Run `dispatch 42`?\n\n* stop",
        &format!("{HOST}: stop"),
        &format!("[{HOST}](https://matrix.to/#/{HOST}) stop"),
        "Safehouse Bot: stop",
    ];
    let by_an_agent = event(BOB, "bobs_agent", "*", "stop");
    for stop in stops.map(|stop| event(BOB, BOB, "*", stop)).into_iter().chain([by_an_agent]) {
        let (room, house) = approved();
        house.state().push(stop.clone());
        let ran = room.relay_dispatch("yes #42");
        assert!(ran.stderr.contains("(authorization-withdrawn)"), "{stop}: {ran:?}");
    }
}

#[test]
fn only_a_star_and_a_space_make_an_edit_and_only_a_fallback_is_cut() {
    let (room, house) = asked("weftlog");
    let said = ["**bold**", "* edited", "> my own quotation\n\nwhy?"];
    said.iter().for_each(|body| house.say(ALICE, body));
    room.heard();
    assert_eq!(room.column("message", "body")[1..], said);
    assert_eq!(room.column("message", "source")[1..], ["room", "import", "room"]);
}

#[test]
fn a_stop_that_no_mailbox_has_is_read_before_a_command_starts() {
    let losses: [fn(&Safehouse); 2] = [
        |house| house.burst(&[&[(BOB, "stop")][..], &[(EVE, "chatter"); 29]].concat()),
        |house| {
            house.state().is_down = true;
            house.say(BOB, "stop");
            house.state().is_down = false;
        },
    ];
    for lose_a_stop in losses {
        let (room, house) = queued();
        lose_a_stop(&house);
        assert!(house.state().mailboxes.values().flatten().all(|mail| mail["sender"] != BOB));
        room.assert_dropped("stopped");
    }
}

#[test]
fn a_yes_from_before_a_gap_is_void_though_its_mailbox_kept_it() {
    let (room, house) = approved();
    house.state().is_down = true;
    house.say(BOB, "stop");
    chatter(&house, READ_EVENTS);
    house.state().is_down = false;
    assert_refused(&room.relay_dispatch("yes #42"), "authorization-withdrawn", "");
    assert!(house.sent().last().unwrap().contains("went unheard"));
}

#[test]
fn a_gap_drops_what_was_accepted_before_it_and_no_more() {
    let (room, house) = queued();
    house.say(ALICE, "@loom_daemon unblock 7");
    chatter(&house, READ_EVENTS);
    house.say(ALICE, "@loom_daemon unblock 8");
    assert!(room.next_command().stdout.contains("unblock 8"));
    assert_eq!(room.column("command.dropped", "command"), ["dispatch 42", "unblock 7"]);
    room.ok("verify");
}

#[test]
fn there_is_a_gap_just_when_read_no_longer_reaches_the_bookmark_and_only_once() {
    for (events, gaps) in [(READ_EVENTS - 1, 0), (READ_EVENTS, 1)] {
        let (room, house) = asked("weftlog");
        room.heard();
        (0..events).for_each(|_| house.other_event());
        room.heard();
        room.heard();
        assert_eq!(room.rows("room.gap").len(), gaps);
    }
}

#[test]
fn an_envelope_that_cannot_be_read_is_a_gap_if_its_sender_may_stop() {
    for (sender, gaps) in [(EVE, 0), (BOB, 1)] {
        let (room, house) = queued();
        let mut unreadable = event(sender, sender, "*", "stop");
        unreadable["envelope"] = json!(null);
        house.state().push(unreadable);
        room.heard();
        assert_eq!(room.rows("command.dropped").len(), gaps);
    }
}
