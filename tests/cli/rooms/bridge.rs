//! The API for a bridge, and the day's checkpoint.

use std::{thread, time::Duration};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{CONFIG, assert_refused};
use crate::{
    gate::room::{ALICE, Room, eventually},
    service::server::Server,
};

fn posts(server: &Server, query: &str) -> Vec<Value> {
    server.get("room", &format!("/v1/outgoing?{query}")).ok()["posts"].as_array().unwrap().clone()
}

fn acknowledge(server: &Server, post: &Value) {
    server.post("room", "/v1/outgoing/ack", json!({"through": post["seq"]})).ok();
}

/// A server whose first post, the checkpoint, has been taken. Also gives that post.
fn bridged() -> (Server, Value) {
    let room = Room::new("");
    room.write("weftlog.toml", "[room]\nkind = 'bridge'");
    let server = Server::new(room, &format!("{CONFIG} --now 2026-03-04T09:00:00Z"));
    let checkpoint = posts(&server, "wait=60").remove(0);
    acknowledge(&server, &checkpoint);
    (server, checkpoint)
}

/// Alice's yes, with the key `yes`, has got a dispatch accepted. Its echo has the key `echo`.
fn queued() -> Server {
    let (server, _) = bridged();
    server.speak(ALICE, "@loom_concierge dispatch #42");
    server.echo_dispatch();
    let echo = json!({"through": posts(&server, "")[0]["seq"], "key": "echo"});
    server.post("room", "/v1/outgoing/ack", echo).ok();
    let yes = json!({"sender": ALICE, "body": "yes #42", "key": "yes"});
    server.post("room", "/v1/messages", yes).ok();
    assert_eq!(server.relay_dispatch("yes #42").code, 0);
    server
}

#[test]
fn a_bridge_carries_every_way_of_calling_a_command_off() {
    for (route, body, reason) in [
        ("", json!({"sender": ALICE, "body": "stop", "aside": true}), "stopped"),
        ("", json!({"sender": ALICE, "body": "👎", "reaction_to": "echo"}), "stopped"),
        ("/retract", json!({"key": "yes"}), "retracted"),
        ("/gap", json!({}), "gap"),
    ] {
        let (server, route) = (queued(), format!("/v1/messages{route}"));
        assert_eq!(server.post("agent", &route, body.clone()).status, 403);
        server.post("room", &route, body).ok();
        server.assert_dropped(reason);
    }
}

#[test]
fn an_aside_or_a_reaction_that_is_no_stop_does_nothing() {
    let server = queued();
    let appended = |body| server.post("room", "/v1/messages", body).ok()["appended"].clone();
    assert_eq!(appended(json!({"sender": ALICE, "body": "👍", "reaction_to": "echo"})), 0);
    assert_eq!(
        appended(json!({"sender": ALICE, "body": "@loom_daemon watch 7", "aside": true})),
        1
    );
    server.post("room", "/v1/messages/retract", json!({"key": "unknown"})).ok();
    assert_eq!(server.column("command.accepted", "command"), ["dispatch 42"]);
    posts(&server, "");
    assert!(server.next_command().stdout.contains("dispatch 42"));
}

#[test]
fn after_a_restart_a_command_waits_until_the_bridge_has_caught_up() {
    let mut server = queued();
    let next = format!("outbox next {CONFIG} --now 2026-03-04T09:00:01Z");
    server.stop(Signal::SIGKILL);
    assert_refused(&server.run(&next), "transport-unavailable", "no bridge is asking");
    server.launch(&format!("{CONFIG} --now 2026-03-04T09:00:01Z"));
    // Neither its backlog nor an auditor's look shows that the bridge has caught up.
    server.post("room", "/v1/messages", json!({"sender": ALICE, "body": "hello"})).ok();
    server.get("auditor", "/v1/outgoing").ok();
    assert_refused(&server.run(&next), "transport-unavailable", "no bridge is asking");
    posts(&server, "");
    assert!(server.ok(&next).stdout.contains("dispatch 42"));
}

#[test]
fn a_bridge_that_falls_silent_holds_commands_back_until_it_asks_for_posts() {
    let room = Room::new("");
    room.script("work.sh", "echo \"$1\" >> ran; until [ -e go ]; do sleep 0.05; done");
    let config = "programs.dispatch.run = ['./work.sh', '{arg}']\n[room]\nkind = 'bridge'";
    room.write("weftlog.toml", format!("{config}\npatience_secs = 3"));
    let server = Server::new(room, CONFIG);
    let take_posts =
        || posts(&server, "").last().into_iter().for_each(|it| acknowledge(&server, it));
    let ran = |count| {
        eventually("a program to start", || {
            take_posts();
            Some(server.lines("ran")).filter(|lines| lines.len() == count)
        })
    };
    for number in 1..=3 {
        server.speak(ALICE, &format!("@loom_daemon dispatch {number}"));
    }
    ran(1);
    thread::sleep(Duration::from_secs(4));
    server.write("go", "");
    eventually("its result", || server.column("command.finished", "result").pop());
    thread::sleep(Duration::from_secs(1));
    server.post("room", "/v1/messages", json!({"sender": ALICE, "body": "stop #2"})).ok();
    assert_eq!(ran(2), ["1", "3"]);
}

#[test]
fn a_checkpoint_is_found_within_the_text_around_it() {
    let (server, post) = bridged();
    let body = post["body"].as_str().unwrap();
    let copied = format!("loom-daemon → everyone\n{body}\n09:01 alice: thanks\n");
    for text in [copied.clone(), copied.replace('\n', "\r\n  ")] {
        server.write("saved", text);
        assert!(server.ok("verify --checkpoint saved").stdout.contains("the checkpoint signed"));
        assert!(!server.ok("prove 1 --checkpoint saved").stdout.contains("alice: thanks"));
    }
    let size = body.lines().nth(2).unwrap();
    server.write("saved", copied.replace(&format!("\n{size}\n"), "\n1\n"));
    assert!(server.run("verify --checkpoint saved").stdout.contains("signature does not hold"));
    server.write("saved", copied.repeat(2));
    assert!(server.run("verify --checkpoint saved").stdout.contains("several checkpoints"));
}

#[test]
fn posts_stay_until_they_are_acknowledged_and_a_cursor_pages_through_them() {
    let (mut server, _) = bridged();
    server.write(
        "rows.jsonl",
        (1..=130).fold(String::new(), |rows, number| {
            format!(
                "{rows}{}\n",
                json!({"sender": ALICE, "body": format!("@loom_daemon watch {number}")})
            )
        }),
    );
    server.ok("append --file rows.jsonl");
    let page = server.get("room", "/v1/outgoing").ok();
    let rest = posts(&server, &format!("after={}", page["next"]));
    assert_eq!((page["posts"].as_array().unwrap().len(), rest.len()), (100, 30));
    assert_eq!([&rest[0]["sender"], &rest[0]["body"]], ["loom_daemon", "Accepted `watch 101`."]);

    acknowledge(&server, &rest[0]);
    let head = server.head();
    acknowledge(&server, &rest[0]);
    assert_eq!(server.head(), head);
    assert_eq!(server.post("room", "/v1/outgoing/ack", json!({"through": head + 1})).status, 400);
    assert_eq!(server.get("room", "/v1/outgoing?wait=61").status, 400);
    server.stop(Signal::SIGKILL);
    server.launch(CONFIG);
    assert_eq!(posts(&server, ""), rest[1..]);
}

#[test]
fn a_long_poll_ends_with_the_next_post() {
    let (server, _) = bridged();
    thread::scope(|scope| {
        let polled = scope.spawn(|| posts(&server, "wait=60"));
        server.speak(ALICE, "nothing to answer");
        server.agent_ok("say --body hello");
        assert_eq!(polled.join().unwrap()[0]["body"], "hello");
    });
}

#[test]
fn a_bridge_that_takes_no_posts_is_an_unreachable_room() {
    let (server, _) = bridged();
    server.agent_ok("say --body first");
    let later = "say --body second --now 2026-03-04T09:01:01Z";
    assert_refused(&server.agent(later), "transport-unavailable", "no bridge has acknowledged");
    acknowledge(&server, &posts(&server, "")[0]);
    server.agent_ok(later);
}

#[test]
fn only_a_bridges_posts_can_be_acknowledged() {
    let answer =
        Server::new(Room::new(""), "").post("room", "/v1/outgoing/ack", json!({"through": 1}));
    assert!(answer.status == 400 && answer.text.contains("no bridge"), "{answer:?}");
}

#[test]
fn the_room_gets_one_checkpoint_each_day_across_restarts() {
    let (mut server, first) = bridged();
    let (_, note) = first["body"].as_str().unwrap().split_once('\n').unwrap();
    server.write("checkpoint", note);
    server.ok("verify --checkpoint checkpoint");
    for now in ["2026-03-04T23:59:00Z", "2026-03-05T00:00:00Z", "2026-03-05T12:00:00Z"] {
        assert_eq!(server.stop(Signal::SIGTERM).code, 0);
        server.launch(&format!("{CONFIG} --now {now}"));
        posts(&server, if now.contains("T00") { "wait=60" } else { "wait=1" })
            .iter()
            .for_each(|post| acknowledge(&server, post));
    }
    // The day also turns while it runs.
    server.ok("append note --topic tick --data 1 --now 2026-03-06T08:00:00Z");
    let days = eventually("the third", || {
        Some(server.column("checkpoint.announced", "recorded_at")).filter(|days| days.len() > 2)
    });
    assert_eq!(days, ["2026-03-04T09:00:00Z", "2026-03-05T00:00:00Z", "2026-03-06T08:00:00Z"]);
}
