//! Several rooms, of mixed kinds, on one ledger.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{
    CONFIG, assert_refused,
    homeserver::{self, Homeserver},
    slack::{self, POLICY, PROGRAM, mention},
    workspace::{Workspace, shown},
};
use crate::{
    gate::room::{ALICE, BOB, Room, eventually},
    requests::{await_pending, show},
    service::server::Server,
};

const CAROL: &str = "@carol:example.org";
const UNAVAILABLE: &str = "transport-unavailable";
const RULE: &str =
    "[[requests.rules]]\nname = 'keys'\nmatch = 'rotate'\nthen = 'ask'\nroom = 'security'";

fn table(name: &str, keys: &str) -> String {
    format!("[[rooms]]\nname = '{name}'\n{keys}\n")
}

/// `ops` is on Slack, `security` on Matrix, and `irc` behind a bridge.
fn mixed() -> (Server, Workspace, Homeserver) {
    let room = Room::new(&format!("{POLICY}{RULE}"));
    let (ops, (security, matrix)) = (Workspace::start(&room), Homeserver::start(&room));
    let tables =
        [table("ops", &ops.keys(1)), table("security", &matrix), table("irc", "kind = 'bridge'")];
    room.write("weftlog.toml", format!("{PROGRAM}\n{}", tables.concat()));
    let server = Server::new(room, CONFIG);
    ops.await_socket();
    eventually("the first sync", || {
        server.dir().join(".weftlog/rooms/security/room.json").exists().then_some(())
    });
    (server, ops, security)
}

fn await_matrix_post(matrix: &Homeserver, words: &str) -> Value {
    let is_it = |it: &&Value| {
        it["sender"] == homeserver::BOT && it["content"]["body"].as_str().unwrap().contains(words)
    };
    eventually(words, || matrix.state().events.iter().find(is_it).cloned())
}

fn bridge_posts(server: &Server, query: &str) -> Vec<Value> {
    server.get("room", &format!("/v1/outgoing?{query}")).ok()["posts"].as_array().unwrap().clone()
}

#[test]
fn an_answer_goes_to_the_room_and_the_thread_of_its_question() {
    let (server, ops, security) = mixed();
    let root = ops.say(slack::BOB, "morning");
    ops.reply(slack::ALICE, &root, &mention("deploy api v1"));
    assert_eq!(ops.await_post("version=v1")["thread_ts"], root);

    let root = security.say(BOB, "morning");
    let mut ask = homeserver::text(ALICE, "@weftlog deploy api v2");
    ask["content"]["m.relates_to"] = json!({"rel_type": "m.thread", "event_id": root});
    security.state().push(ask);
    let relation = &await_matrix_post(&security, "version=v2")["content"]["m.relates_to"];
    assert_eq!([&relation["rel_type"], &relation["event_id"]], ["m.thread", &root]);

    server
        .post("room", "/v1/messages", json!({"sender": BOB, "body": "morning", "key": "root"}))
        .ok();
    server
        .post(
            "room",
            "/v1/messages",
            json!({"sender": ALICE, "body": "@weftlog deploy api v3", "thread": "root"}),
        )
        .ok();
    let [post] = &bridge_posts(&server, "wait=60")[..] else { panic!("not one post") };
    assert_eq!([&post["room"], &post["thread"]], ["irc", "root"]);
    assert!(post["body"].as_str().unwrap().contains("version=v3"));
    assert_eq!(ops.posts().iter().filter(|it| shown(it).contains("version=")).count(), 1);
    assert_eq!(security.posts().len(), 1);
    server.ok("verify");
}

#[test]
fn a_rule_sends_its_card_to_its_room_and_takes_votes_only_there() {
    let (server, ops, security) = mixed();
    let id = server.open_call("rotate");
    await_matrix_post(&security, &id);
    ops.say(slack::BOB, &format!("approve {id}"));
    ops.await_post("vote-wrong-room");
    security.say(BOB, &format!("approve {id}"));
    server.await_state(&id, "approved");
    assert_eq!(server.call("rotate").code, 0);
    assert!(ops.posts().iter().all(|it| !shown(it).contains("Approval of")));
    server.ok("verify");
}

#[test]
fn one_person_in_two_chats_has_one_vote() {
    let (server, ops, security) = mixed();
    ops.say(slack::ALICE, &mention("deploy api v1"));
    let id = await_pending(&server);
    ops.click(slack::BOB, &ops.await_post("Approval of"), "Approve", None);
    ops.await_post("Approved by bob.");
    for (sender, code) in [(BOB, "vote-repeated"), (ALICE, "vote-own-request")] {
        security.say(sender, &format!("approve {id}"));
        await_matrix_post(&security, code);
    }
    assert_eq!(show(&server, &id)["approvers"], json!(["bob"]));
    security.say(CAROL, &format!("approve {id}"));
    ops.await_post("Approved by bob, carol. It succeeded.");
    assert_eq!(server.lines("deployed"), ["api v1"]);
    server.ok("verify");
}

#[test]
fn an_unreachable_room_holds_up_only_what_rests_on_it() {
    let (server, ops, security) = mixed();
    let (here, there) = (server.open_call("rm"), server.open_call("rotate"));
    await_matrix_post(&security, &there);
    security.say(BOB, &format!("approve {there}"));
    security.say(ALICE, "@weftlog deploy web v2");
    await_matrix_post(&security, "version=v2");
    let deploy = server
        .ok("request list --state pending --json")
        .json()
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "deploy")
        .unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    security.state().is_down = true;
    eventually("the loss", || server.rows("room.lost").pop());

    for user in [slack::BOB, slack::CAROL] {
        ops.say(user, &format!("approve {deploy}"));
    }
    server.await_state(&deploy, "approved");
    ops.say(slack::BOB, &format!("approve {here}"));
    ops.say(slack::ALICE, &mention("deploy api v1"));
    let card = ops.await_post("version=v1");
    [slack::BOB, slack::CAROL].iter().for_each(|user| ops.click(user, &card, "Approve", None));
    ops.await_post("It succeeded.");
    assert_eq!(server.lines("deployed"), ["api v1"]);
    assert_eq!(server.call("rm").code, 0);
    assert_refused(&server.call("rotate"), UNAVAILABLE, "security: ");
    server.agent_ok("say --body hello");
    server.agent_ok("listen --secs 0");
    assert_refused(&server.agent("say --body hello --room security"), UNAVAILABLE, "security: ");
    assert!(server.run(&format!("doctor {CONFIG}")).stdout.contains("security: "));

    security.state().is_down = false;
    await_matrix_post(&security, "succeeded:\nweb v2");
    assert_eq!(server.call("rotate").code, 0);
    assert_eq!(server.column("room.lost", "room"), ["security"]);
    server.ok("verify");
}

#[test]
fn a_plain_stop_stays_in_its_room_and_a_named_one_does_not() {
    let (server, ops, security) = mixed();
    let (here, there) = (server.open_call("rm"), server.open_call("rotate"));
    ops.say(slack::BOB, "stop");
    server.await_state(&here, "withdrawn");
    await_matrix_post(&security, &there);
    assert_eq!(server.state_of(&there), "pending");
    ops.say(slack::BOB, &mention(&format!("stop {there}")));
    server.await_state(&there, "withdrawn");
}

#[test]
fn a_bridge_speaks_and_acknowledges_only_in_its_own_room() {
    let (server, _ops, security) = mixed();
    security.state().is_down = true;
    let id = server.open_call("rotate");
    let vote = json!({"sender": BOB, "body": format!("approve {id}"), "room": "security"});
    assert_eq!(server.post("room", "/v1/messages", vote).status, 400);
    assert_eq!(server.get("room", "/v1/outgoing?room=security").status, 400);
    assert_eq!(
        server
            .post("room", "/v1/outgoing/ack", json!({"through": show(&server, &id)["card"]}))
            .status,
        400
    );
    server.post("room", "/v1/messages/gap", json!({})).ok();
    assert_eq!(
        (server.column("room.gap", "room"), server.state_of(&id)),
        (vec!["irc".into()], "pending".into())
    );
}

#[test]
fn each_of_two_bridges_gets_its_own_posts() {
    let room = Room::new(POLICY);
    room.write("weftlog.toml", ["main", "irc"].map(|it| table(it, "kind = 'bridge'")).concat());
    let server = Server::new(room, CONFIG);
    assert_eq!(bridge_posts(&server, "room=main&wait=60").len(), 1);
    let help = |room: Option<&str>| {
        server.post(
            "room",
            "/v1/messages",
            json!({"sender": BOB, "body": "@weftlog help", "room": room}),
        )
    };
    assert!(help(None).text.contains("give `room`"));
    help(Some("irc")).ok();
    let post = bridge_posts(&server, "room=irc").remove(0);
    server.post("room", "/v1/outgoing/ack", json!({"through": post["seq"]})).ok();
    assert_eq!(["room=main", "room=irc"].map(|it| bridge_posts(&server, it).len()), [1, 0]);
}

#[test]
fn a_bad_list_of_rooms_is_explained() {
    let room = Room::new(POLICY);
    let (slack, bridge) = (Workspace::start(&room).keys(1), "kind = 'bridge'");
    for (config, words) in [
        (table("a", bridge) + &table("A", bridge), "two of that name"),
        (table("../a", bridge), "a name is up to 64"),
        (format!("[[rooms]]\n{bridge}"), "missing field `name`"),
        (table("a", "kind = 'irc'"), "unknown variant `irc`"),
        (table("a", "kind = 'bridge'\npatience = 3"), "unknown field `patience`"),
        (table("a", &slack) + &table("b", &slack), "the same channel"),
        (table("a", &slack.replace("C0OPS", "#ops")), "the channel's id"),
        (table("a", "kind = 'safehoused'\ndaemon = 'loom'"), "Loom answers in one room only"),
        (format!("[room]\n{bridge}\n{}", table("a", bridge)), "not both"),
    ] {
        room.write("weftlog.toml", config);
        let ran = room.agent("probe");
        assert!(ran.code == 2 && ran.stderr.contains(words), "{words}: {ran:?}");
    }
    assert!(room.rows("room").is_empty());
}

#[test]
fn doctor_finds_a_rule_whose_room_is_not_among_them() {
    let room = Room::new(&format!("{POLICY}{RULE}"));
    room.write("weftlog.toml", format!("{PROGRAM}\n{}", table("ops", "kind = 'bridge'")));
    let ran = room.run(&format!("doctor {CONFIG}"));
    assert!(ran.code == 1 && ran.stdout.contains("security"), "{ran:?}");
}

#[test]
fn removing_a_room_withdraws_what_was_open_there_and_no_more() {
    let (mut server, ops, security) = mixed();
    let (here, there) = (server.open_call("rm"), server.open_call("rotate"));
    await_matrix_post(&security, &there);
    let card = ops.await_post("Approval of");
    let mut relaunch = |config: String| {
        assert_eq!(server.stop(Signal::SIGTERM).code, 0);
        server.write("weftlog.toml", config);
        eventually("the socket to close", || (ops.state().sockets.open() == 0).then_some(()));
        server.launch(CONFIG);
        ops.await_socket();
        server.ok("verify");
        [&here, &there].map(|id| server.state_of(id))
    };
    assert_eq!(
        relaunch(table("new", "kind = 'bridge'") + &table("ops", &ops.keys(1))),
        ["pending", "withdrawn"]
    );
    ops.click(slack::BOB, &card, "Approve", None);
    ops.await_post("Approved by bob.");
    assert_eq!(relaunch(format!("[room]\n{}", ops.keys(1))), ["withdrawn", "withdrawn"]);
    ops.say(slack::BOB, &mention("pending"));
    ops.await_post("Nothing is pending.");
}

#[test]
fn a_bridge_cannot_take_back_a_vote_from_another_room() {
    let (server, _ops, security) = mixed();
    let id = server.open_call("rotate");
    await_matrix_post(&security, &id);
    let yes = security.say(BOB, &format!("approve {id}"));
    server.await_state(&id, "approved");
    assert_eq!(server.post("room", "/v1/messages/retract", json!({"key": yes})).status, 400);
    assert_eq!(server.state_of(&id), "approved");
}

#[test]
fn a_hung_room_holds_up_no_other() {
    let (server, ops, security) = mixed();
    security.state().is_hung = true;
    server.open_call("rm");
    server.post("agent", "/v1/request/tool", json!({"name": "rotate"}));
    ops.say(slack::ALICE, &mention("deploy api v1"));
    let card = ops.await_post("version=v1");
    [slack::BOB, slack::CAROL].iter().for_each(|user| ops.click(user, &card, "Approve", None));
    ops.await_post("It succeeded.");
    // Had anything waited for the call's time limit, the room would have been recorded as lost.
    assert!(server.rows("room.lost").is_empty());
}
