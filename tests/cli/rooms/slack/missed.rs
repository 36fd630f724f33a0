//! What the socket did not bring is read before an approval is used.

use std::fs;

use serde_json::json;

use super::{ALICE, BOB, CAROL, Card, Team, card_of_call, unserved};
use crate::{
    gate::room::{Room, eventually},
    rooms::{
        assert_refused,
        workspace::{Fault, Workspace},
    },
};

/// Reads the channel, as any process does that has no socket.
fn catch_up(room: &Room) {
    room.agent_ok("probe");
}

/// Bob's reply has approved a call. Also gives that reply.
fn approved() -> (Room, Workspace, Card, String) {
    let (room, slack) = unserved();
    let card = card_of_call(&room, &slack, "rm");
    let yes = slack.reply(BOB, &card.ts, "yes");
    catch_up(&room);
    assert_eq!(room.state_of(&card.id), "approved");
    (room, slack, card, yes)
}

/// Moves the bookmark well past all that has happened.
fn pass_minutes(room: &mut Room, slack: &Workspace) {
    room.0.now = Some("2026-03-04T09:05:00Z".into());
    slack.state().elapsed_micros = 299_000_000;
    slack.say(ALICE, "lunch");
    catch_up(room);
}

#[test]
fn a_no_in_a_thread_while_down_is_heard_before_the_deploy_starts() {
    let mut team = Team::new();
    let (card, _) = team.deploy_card();
    team.slack.click(BOB, &card.message, "Approve", None);
    assert_eq!(team.settled(&card), "pending");
    team.while_down(|slack| {
        slack.reply(CAROL, &card.ts, "yes");
        (0..9).for_each(|_| drop(slack.reply("U0EVE", &card.ts, "chatter")));
        slack.reply(BOB, &card.ts, "no");
    });
    team.await_state(&card.id, "denied");
    assert!(team.lines("deployed").is_empty());
}

#[test]
fn a_no_whose_event_never_comes_is_heard_before_the_approval_is_used() {
    type Refusal = fn(&Workspace, &Card);
    let refusals: [Refusal; 4] = [
        |slack, card| drop(slack.reply(CAROL, &card.ts, "no")),
        |slack, card| slack.toggle_reaction(CAROL, &card.ts, "-1"),
        |slack, card| drop(slack.say(CAROL, &format!("deny {}", card.id))),
        |slack, card| {
            drop(slack.reply(CAROL, &slack.say(ALICE, "hm"), &format!("deny {}", card.id)))
        },
    ];
    let team = Team::new();
    for (number, refuse) in refusals.into_iter().enumerate() {
        let tool = format!("rm{number}");
        let card = team.card(&tool);
        team.slack.click(BOB, &card.message, "Approve", None);
        team.slack.await_post(&format!("({})` is approved", card.id));
        team.slack.silently(|| refuse(&team.slack, &card));
        team.slack.reply(ALICE, &card.ts, "thanks all");
        assert_refused(&team.call(&tool), "request-denied", "");
    }
}

#[test]
fn a_yes_that_was_edited_or_deleted_while_down_is_not_used() {
    let changes: [fn(&Workspace, &str); 2] =
        [|slack, yes| slack.edit(yes, "hm"), Workspace::delete];
    for change in changes {
        let (mut room, slack, card, yes) = approved();
        change(&slack, &yes);
        pass_minutes(&mut room, &slack);
        assert_refused(&room.call("rm"), "approval-required", "");
        assert_eq!(room.state_of(&card.id), "pending");
    }
}

#[test]
fn what_was_said_before_the_ledger_was_linked_counts_for_nothing() {
    let (room, slack) = unserved();
    slack.state().elapsed_micros = -30_000_000;
    slack.say(ALICE, &super::mention("deploy api v1"));
    slack.edit(&slack.say(ALICE, "stpo"), "stop");
    slack.state().elapsed_micros = 0;
    slack.send(BOB, "<@U0BOB> has joined the channel", json!({"subtype": "channel_join"}));
    catch_up(&room);
    assert_eq!(room.column("message", "body"), [""; 0]);
}

#[test]
fn no_approval_is_used_while_the_history_cannot_be_read() {
    let (room, slack, ..) = approved();
    slack.state().api.faults.push(("conversations.replies", Fault::Unavailable));
    assert_refused(&room.call("rm"), "transport-unavailable", "conversations.replies");
    assert_eq!(room.call("rm").code, 0);
}

#[test]
fn a_reply_that_was_edited_into_a_no_long_ago_is_heard() {
    let (mut room, slack, card, _) = approved();
    let reply = slack.reply(CAROL, &card.ts, "looking");
    catch_up(&room);
    slack.state().elapsed_micros += 500_000;
    slack.edit(&reply, "no");
    pass_minutes(&mut room, &slack);
    assert_refused(&room.call("rm"), "request-denied", "");
}

#[test]
fn a_message_that_is_first_seen_edited_is_one_event() {
    let (room, slack) = unserved();
    catch_up(&room);
    slack.edit(&slack.say(BOB, "stpo"), "stop");
    catch_up(&room);
    catch_up(&room);
    assert_eq!(room.column("message", "body").iter().filter(|it| *it == "stop").count(), 1);
}

#[test]
fn a_reaction_is_followed_however_often_it_changes_while_down() {
    let (room, slack) = unserved();
    let card = card_of_call(&room, &slack, "rm");
    for state in ["approved", "pending", "approved", "pending"] {
        slack.toggle_reaction(BOB, &card.ts, "+1");
        catch_up(&room);
        assert_eq!(room.state_of(&card.id), state);
    }
}

#[test]
fn a_reactions_key_is_saved_before_its_vote_so_that_no_crash_parts_them() {
    let team = Team::new();
    let card = team.card("rm");
    team.slack.state().api.hung = Some("users.info");
    team.slack.toggle_reaction(BOB, &card.ts, "+1");
    eventually("the lookup", || team.slack.state().api.calls_of("users.info").pop());
    assert!(team.lines(".weftlog/room.json").concat().contains("U0BOB:+1"));
    assert_eq!(team.state_of(&card.id), "pending");
}

#[test]
fn a_lost_no_is_heard_in_any_thread_though_a_later_reply_came() {
    let team = Team::new();
    let (card, ask) = team.deploy_card();
    team.slack.click(BOB, &card.message, "Approve", None);
    assert_eq!(team.settled(&card), "pending");
    team.slack.silently(|| team.slack.reply(BOB, &ask, &format!("deny {}", card.id)));
    team.slack.reply(ALICE, &ask, "thanks all");
    team.slack.click(CAROL, &card.message, "Approve", None);
    let ended = eventually("its end", || {
        Some(team.state_of(&card.id)).filter(|it| !["pending", "approved"].contains(&it.as_str()))
    });
    assert_eq!(ended, "denied");
}

#[test]
fn a_thread_is_read_if_its_parent_does_not_say_when_the_last_reply_came() {
    let (room, slack) = unserved();
    slack.state().omits_latest_reply = true;
    let card = card_of_call(&room, &slack, "rm");
    slack.reply(BOB, &card.ts, "no");
    catch_up(&room);
    assert_eq!(room.state_of(&card.id), "denied");
}

#[test]
fn a_read_of_many_threads_goes_on_from_where_it_failed() {
    let mut team = Team::new();
    let card = team.card("rm");
    let mut roots = Vec::new();
    team.while_down(|slack| {
        for words in ["one", "two", "three", &format!("deny {}", card.id)] {
            let root = slack.say(ALICE, "a topic");
            slack.reply(BOB, &root, words);
            roots.push(root);
        }
        let faults = [Fault::Spared, Fault::Spared, Fault::Unavailable];
        slack.state().api.faults = faults.map(|it| ("conversations.replies", it)).into();
    });
    team.await_state(&card.id, "denied");
    let calls = team.slack.state().api.calls_of("conversations.replies");
    assert_eq!(
        Vec::from_iter(calls[..5].iter().map(|it| &it["ts"])),
        [0, 1, 2, 2, 3].map(|it| &roots[it])
    );
}

#[test]
fn a_deleted_bookmark_is_a_gap_since_it_held_the_cards() {
    let (room, slack) = unserved();
    let card = card_of_call(&room, &slack, "rm");
    slack.toggle_reaction(BOB, &card.ts, "+1");
    catch_up(&room);
    fs::remove_file(room.dir().join(".weftlog/room.json")).unwrap();
    slack.toggle_reaction(BOB, &card.ts, "+1");
    assert_eq!(room.call("rm").code, 1);
    assert_eq!((room.state_of(&card.id).as_str(), room.rows("room.gap").len()), ("withdrawn", 1));
}

#[test]
fn a_yes_from_before_an_echo_does_not_count_though_its_event_comes_after() {
    let room = Room::allowing(["slack:U0ALICE", "slack:U0BOB"]);
    let team = Team::serving(super::configured(room, 1), "");
    team.slack.say(ALICE, &super::mention("dispatch #42"));
    team.slack.await_acknowledgements();
    team.await_sent();
    team.slack.state().before_post = Some((ALICE.into(), "yes #42".into()));
    // The server posts it, so the process that has the socket does.
    for line in ["budget --begin-turn --turn t", "echo --verb dispatch --arg 42"] {
        assert_eq!(team.remote("agent", &format!("concierge {line}")).code, 0);
    }
    team.slack.await_acknowledgements();
    team.await_message("yes #42");
    assert!(team.rows("affirmation").is_empty());
}
