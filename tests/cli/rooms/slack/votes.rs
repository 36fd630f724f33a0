//! Who can vote in Slack, and how.

use serde_json::{Value, json};

use super::{ALICE, BOB, CAROL, Team, configured, mention};
use crate::{
    gate::room::{Room, eventually},
    requests::show,
    rooms::{
        assert_refused,
        workspace::{GUEST, ROBOT, Workspace, buttons, shown, ts_of},
    },
};

fn labels(card: &Value) -> Vec<Value> {
    buttons(card).iter().map(|it| it["text"]["text"].clone()).collect()
}

#[test]
fn a_deploy_takes_two_approvers_and_survives_a_kill() {
    let mut team = Team::new();
    let (card, _) = team.deploy_card();
    assert!(shown(&card.message).contains("alice asks for: deploy service=api version=v1.4.2"));
    assert_eq!(labels(&card.message), ["Approve", "Deny"]);
    team.slack.click(ALICE, &card.message, "Approve", None);
    team.slack.await_post("vote-own-request");
    team.slack.click(BOB, &card.message, "Approve", None);
    assert_eq!(team.slack.await_post("Approved by bob. It needs 1 more.")["ts"], card.ts);
    assert!(team.lines("deployed").is_empty());

    team.while_down(|slack| drop(slack.reply(CAROL, &card.ts, "yes")));
    let done = team.slack.await_post("Approved by bob, carol. It succeeded.");
    assert_eq!((ts_of(&done), labels(&done)), (card.ts.clone(), vec![]));
    assert_eq!(team.slack.await_post("succeeded:\napi v1.4.2")["thread_ts"], card.ts);
    assert_eq!(team.lines("deployed"), ["api v1.4.2"]);
    assert_eq!(team.slack.posts().iter().filter(|it| shown(it).contains("Approval of")).count(), 1);
    team.ok("verify");
    team.ok("export --output all.jsonl");
    let log = team.lines("all.jsonl").concat();
    assert!(!["xoxb-", "xapp-", "127.0.0.1"].iter().any(|local| log.contains(local)));
}

#[test]
fn a_denial_carries_its_reason_to_the_card_and_the_agent() {
    let team = Team::new();
    let card = team.card("rm");
    team.slack.click(BOB, &card.message, "Deny", Some("use <trash> & wait"));
    let denied = team.slack.await_post("Their words: \"use <trash> & wait\"");
    assert_eq!((ts_of(&denied), labels(&denied)), (card.ts.clone(), vec![]));
    assert_refused(&team.call("rm"), "request-denied", "use <trash> & wait");
    team.slack.click(CAROL, &card.message, "Approve", None);
    assert_eq!(team.settled(&card), "denied");
}

#[test]
fn a_tools_card_follows_it_to_its_result() {
    let team = Team::new();
    let card = team.card("rm");
    team.slack.reply(BOB, &card.ts, ":white_check_mark:");
    assert_eq!(labels(&team.slack.await_post("It has not started.")), ["Deny"]);
    assert_eq!(team.call("rm").code, 0);
    team.slack.await_post("It has been let through.");
    team.ok(&format!("request done {} --failed", card.id));
    assert_eq!(team.slack.await_post("Approved by bob. It failed.")["ts"], card.ts);
}

#[test]
fn replies_and_reactions_are_votes() {
    let team = Team::new();
    let card = team.card("drop");
    team.slack.send(BOB, "yes", json!({"subtype": "thread_broadcast", "thread_ts": card.ts}));
    team.slack.toggle_reaction(ALICE, &card.ts, "eyes");
    assert_eq!(team.settled(&card), "pending");
    for state in ["approved", "pending", "approved"] {
        team.slack.toggle_reaction(CAROL, &card.ts, "+1::skin-tone-3");
        assert_eq!(team.settled(&card), state);
    }
    assert_eq!(show(&team, &card.id)["approvers"], json!(["bob", "carol"]));
    assert_eq!(team.call("drop").code, 0);
    for name in ["-1", "x", "octagonal_sign", "no_entry"] {
        let card = team.card(&format!("rm{name}"));
        team.slack.toggle_reaction(BOB, &card.ts, name);
        let ended = team.settled(&card);
        assert!(["denied", "withdrawn"].contains(&ended.as_str()), "{name}: {ended}");
    }
}

#[test]
fn bots_apps_guests_and_forwards_ask_for_and_approve_nothing_but_can_stop() {
    let mut team = Team::new();
    let card = team.card("rm");
    let forms = [
        (ROBOT, json!({"bot_id": "B0ROBOT", "app_id": "A0ROBOT"})),
        (BOB, json!({"bot_id": "B0ROBOT", "bot_profile": {"id": "B0ROBOT"}})),
        (BOB, json!({"subtype": "bot_message", "bot_id": "B0HOOK", "username": "bob"})),
        (BOB, json!({"subtype": "file_share", "files": [{"id": "F1"}]})),
        (BOB, json!({"subtype": "me_message"})),
        (BOB, json!({"attachments": [{"is_share": true, "is_msg_unfurl": true, "text": "ok?"}]})),
        (GUEST, json!({})),
        (GUEST, json!({"team": "T0HOME", "user_team": "T0AWAY", "source_team": "T0AWAY"})),
        (GUEST, json!({"subtype": "thread_broadcast", "thread_ts": card.ts})),
    ];
    let try_all = |slack: &Workspace| {
        for (user, more) in &forms {
            slack.send(user, &format!("approve {}", card.id), more.clone());
            slack.send(user, &mention("deploy api v1"), more.clone());
        }
    };
    try_all(&team.slack);
    team.slack.click(GUEST, &card.message, "Approve", None);
    team.slack.toggle_reaction(GUEST, &card.ts, "+1");
    team.slack.toggle_reaction(ROBOT, &card.ts, "+1");
    team.slack.click("U0STRANGER", &card.message, "Approve", None);
    assert_eq!(team.settled(&card), "pending");
    team.while_down(try_all);
    team.slack.say(BOB, &mention("pending"));
    team.slack.await_post("Pending:");
    assert_eq!(team.ok("request list --json").json().as_array().unwrap().len(), 1);
    assert_eq!(team.settled(&card), "pending");
    team.slack.say(GUEST, "stop");
    assert_eq!(team.settled(&card), "withdrawn");
}

#[test]
fn a_click_counts_only_on_the_requests_own_card() {
    let team = Team::new();
    let (card, other) = (team.card("rm"), team.card("mv"));
    let copy = team.slack.send(
        ROBOT,
        "a copy",
        json!({"bot_id": "B0ROBOT", "blocks": card.message["blocks"]}),
    );
    let checkpoint = ts_of(&team.slack.await_post("signed checkpoint"));
    for ts in [copy, checkpoint, other.ts.clone()] {
        let mut message = card.message.clone();
        message["ts"] = ts.into();
        team.slack.click(BOB, &message, "Approve", None);
    }
    assert_eq!([team.settled(&card), team.settled(&other)], ["pending", "pending"]);
    team.slack.click(BOB, &card.message, "Approve", None);
    assert_eq!([team.settled(&card), team.settled(&other)], ["approved", "pending"]);
}

#[test]
fn an_edit_or_a_deletion_takes_a_vote_back_and_a_link_preview_does_not() {
    let team = Team::new();
    let card = team.card("rm");
    let yes = team.slack.reply(BOB, &card.ts, "yes");
    team.slack.edit(&yes, "yes!");
    assert_eq!(team.settled(&card), "pending");
    let yes = team.slack.say(BOB, &format!("approve {}", card.id));
    assert_eq!(team.settled(&card), "approved");
    team.slack.delete(&yes);
    assert_eq!(team.settled(&card), "pending");
    team.slack.add_link_preview(&team.slack.reply(BOB, &card.ts, "yes"));
    assert_eq!(team.settled(&card), "approved");
    assert_eq!(team.call("rm").code, 0);
}

#[test]
fn deleting_an_ask_that_has_replies_withdraws_it() {
    let team = Team::new();
    let (card, ask) = team.deploy_card();
    team.slack.reply(BOB, &ask, "on it");
    team.slack.delete(&ask);
    assert_eq!(team.settled(&card), "withdrawn");
}

#[test]
fn the_concierge_takes_an_ask_echoes_it_and_hears_the_yes() {
    let team =
        Team::serving(configured(Room::allowing(["slack:U0ALICE", "slack:U0BOB"]), 1), "--tick");
    let root = team.slack.say(BOB, "about the release");
    team.slack.reply(ALICE, &root, &mention("dispatch #42"));
    assert_eq!(team.slack.await_post("Run `dispatch 42`?")["thread_ts"], root);
    team.slack.reply(ALICE, &root, "yes #42");
    assert_eq!(team.slack.await_post("Accepted `dispatch 42`")["thread_ts"], root);
    team.slack.say(BOB, "@loom_daemon cancel sweep-1");
    let nonce = eventually("a nonce", || team.column("nonce.issued", "nonce").pop());
    assert!(shown(&team.slack.await_post(&nonce)).starts_with("<@U0BOB>"));
    team.slack.say(BOB, &mention(&format!("confirm {nonce}")));
    team.slack.await_post("Accepted `cancel sweep-1`");
}

#[test]
fn the_deny_button_denies_its_own_request_and_no_other() {
    let team = Team::new();
    let other = team.card("other");
    let names_another = format!("{} does this already", other.id);
    let reasons =
        [None, Some("yes, but later"), Some("why?"), Some("one\ntwo"), Some(&names_another)];
    for (number, reason) in reasons.into_iter().enumerate() {
        let card = team.card(&format!("rm{number}"));
        team.slack.click(BOB, &card.message, "Deny", reason);
        assert_eq!(
            [team.settled(&card), team.settled(&other)],
            ["denied", "pending"],
            "{reason:?}"
        );
    }
}
