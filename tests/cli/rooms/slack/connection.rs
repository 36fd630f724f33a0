//! Acknowledgements, reconnecting, and rate limits.

use std::time::Duration;

use serde_json::json;

use super::{ALICE, BOB, POLICY, Team, configured, mention};
use crate::{
    gate::room::{Room, eventually},
    rooms::{
        CONFIG,
        workspace::{Fault, SECURITY, Workspace, shown},
    },
    service::server::Server,
};

#[test]
fn an_event_is_acknowledged_only_once_it_is_recorded() {
    let mut team = Team::new();
    let card = team.card("rm");
    team.slack.await_acknowledgements();
    // A reaction cannot be recorded until Slack says whose it is.
    team.slack.state().api.hung = Some("users.info");
    team.slack.toggle_reaction(BOB, &card.ts, "+1");
    eventually("the lookup", || team.slack.state().api.calls_of("users.info").pop());
    team.slack.ping();
    team.slack.ping();
    assert_eq!(team.slack.state().sockets.unacknowledged(), 1);
    team.while_down(|slack| slack.state().api.hung = None);
    assert_eq!(team.settled(&card), "approved");
    assert!(team.column("request.declined", "code").iter().all(|it| it == "approval-required"));
}

#[test]
fn a_retry_of_any_event_is_the_same_event() {
    let team = Team::new();
    let card = team.card("drop");
    team.slack.click(BOB, &card.message, "Approve", None);
    team.slack.edit(&team.slack.reply(ALICE, &card.ts, "yes"), "hm");
    team.slack.delete(&team.slack.reply(ALICE, &card.ts, "yes"));
    team.slack.toggle_reaction(ALICE, &card.ts, "+1");
    team.slack.await_acknowledgements();
    team.slack.toggle_reaction(ALICE, &card.ts, "+1");
    assert_eq!(team.settled(&card), "pending");
    team.await_sent();
    let counts = || ["message", "request"].map(|kind| team.rows(kind).len());
    let before = counts();
    team.slack.state().sockets.repeat_all();
    assert_eq!((team.settled(&card).as_str(), counts()), ("pending", before));
}

#[test]
fn it_follows_a_disconnect_and_comes_back_after_a_cut() {
    let team = Team::new();
    let card = team.card("drop");
    team.slack.state().sockets.ask_to_reconnect("refresh_requested");
    eventually("a second socket", || (team.slack.state().sockets.opened == 2).then_some(()));
    // While both are open, each gets one of these.
    team.slack.click(ALICE, &card.message, "Approve", None);
    team.slack.click(BOB, &card.message, "Approve", None);
    assert_eq!(team.settled(&card), "approved");
    eventually("the first to close", || (team.slack.state().sockets.open() == 1).then_some(()));

    team.slack.state().sockets.cut();
    team.slack.reply(BOB, &card.ts, "no");
    team.await_state(&card.id, "denied");
    assert_eq!(team.slack.state().sockets.opened, 3);
    assert!(team.rows("room.lost").is_empty());
}

#[test]
fn a_command_beside_the_server_opens_no_second_socket() {
    let team = Team::new();
    let waiting = team.start(&format!("request tool rm --agent ada --wait 600 {CONFIG}"));
    let card = team.slack.await_post("Approval of");
    team.slack.click(BOB, &card, "Approve", None);
    assert_eq!(waiting.finish().code, 0);
    assert_eq!(team.slack.state().sockets.opened, 1);
}

#[test]
fn a_waiting_command_with_no_server_hears_a_click() {
    let (room, slack) = super::unserved();
    let waiting = room.start(&format!("request tool rm --agent ada --wait 600 {CONFIG}"));
    let card = slack.await_post("Approval of");
    slack.await_socket();
    slack.click(BOB, &card, "Approve", None);
    assert_eq!(waiting.finish().code, 0);
}

#[test]
fn retry_after_is_obeyed_for_each_method() {
    let team = Team::new();
    let methods =
        ["chat.postMessage", "chat.update", "conversations.history", "conversations.replies"];
    team.slack.state().api.faults = methods.map(|it| (it, Fault::RateLimited { secs: 1 })).into();
    let (card, _) = team.deploy_card();
    team.slack.click(BOB, &card.message, "Approve", None);
    team.slack.reply(super::CAROL, &card.ts, "yes");
    team.slack.await_post("It succeeded.");
    let state = team.slack.state();
    assert_eq!((state.api.faults.len(), state.api.early_calls), (0, 0));
    assert!(team.rows("room.lost").is_empty() && team.rows("post.failed").is_empty());
}

fn ask_a_hundred(team: &Team) {
    for number in 0..100 {
        let call = json!({"name": "rm", "args": {"number": number}});
        assert_eq!(
            team.post("agent", "/v1/request/tool", call).json()["code"],
            "approval-required"
        );
    }
}

#[test]
fn a_hundred_cards_stay_within_the_rate_limit() {
    let (room, slack) = configured(Room::new(POLICY), 30);
    slack.state().api.write_gap = Duration::from_millis(30);
    let team = Team::serving((room, slack), "");
    ask_a_hundred(&team);
    let showing = |words| team.slack.posts().iter().filter(|it| shown(it).contains(words)).count();
    eventually("every card", || (showing("Approval of") == 100).then_some(()));
    team.slack.say(BOB, "stop");
    eventually("every update", || (showing("It needs 1 more.") == 0).then_some(()));
    let state = team.slack.state();
    let calls = ["chat.postMessage", "chat.update"].map(|it| state.api.calls_of(it).len());
    assert_eq!((state.api.early_calls, calls), (0, [102, 100]));
}

#[test]
fn a_stop_is_heard_while_a_hundred_cards_wait_their_turn() {
    let team = Team::serving(configured(Room::new(POLICY), 600_000), "");
    ask_a_hundred(&team);
    team.slack.say(BOB, "stop");
    team.slack.await_acknowledgements();
    assert_eq!(team.ok("request list --state pending --json").json(), json!([]));
    assert_eq!(team.slack.posts().len(), 1);
}

#[test]
fn two_channels_share_one_socket() {
    let room = Room::new(POLICY);
    let ops = Workspace::start(&room);
    let security = ops.in_channel(SECURITY);
    let tables = [("ops", &ops), ("security", &security)]
        .map(|(name, it)| format!("[[rooms]]\nname = '{name}'\n{}", it.keys(1)));
    room.write("weftlog.toml", tables.concat());
    let server = Server::new(room, CONFIG);
    ops.await_socket();
    ops.in_channel("C0OTHER").say(ALICE, &mention("deploy api v3"));
    ops.say(ALICE, &mention("deploy api v1"));
    security.say(ALICE, &mention("deploy web v2"));
    for (channel, version) in [(&ops, "version=v1"), (&security, "version=v2")] {
        let card = channel.await_post(version);
        channel.click(BOB, &card, "Approve", None);
        assert_eq!(channel.await_post("Approved by bob.")["ts"], card["ts"]);
    }
    ops.await_acknowledgements();
    assert_eq!(server.ok("request list --json").json().as_array().unwrap().len(), 2);
    assert_eq!(ops.state().sockets.opened, 1);
}
