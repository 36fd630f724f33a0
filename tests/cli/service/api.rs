//! The JSON API: answers, pages, the stream and metrics.

use std::{
    io::{BufRead, BufReader},
    thread,
};

use serde_json::{Value, json};

use super::server::Server;
use crate::gate::room::{ALICE, Room, eventually};

fn say(server: &Server, body: &str) -> Value {
    server.post("room", "/v1/messages", json!({"sender": ALICE, "body": body})).ok()
}

/// The events of a stream, as they arrive.
fn follow(
    server: &Server,
    query: &str,
    headers: &[(&str, &str)],
) -> impl Iterator<Item = Value> + use<> {
    let response =
        server.open("auditor", "GET", &format!("/v1/events/stream?{query}"), headers, "");
    let lines = BufReader::new(response.unwrap().into_body().into_reader()).lines();
    lines.map_while(Result::ok).filter_map(|line| line.strip_prefix("data: ")?.parse().ok())
}

#[test]
fn an_agent_takes_a_dispatch_through_the_gate_and_the_server_runs_it() {
    let room = Room::new("");
    room.script("work.sh", "echo \"$1\" >> ran");
    room.write("weftlog.toml", "programs.dispatch.run = ['./work.sh', '{arg}']");
    let server = Server::new(room, "--config weftlog.toml");
    let agent = |name: &str, body| server.post("agent", &format!("/v1/concierge/{name}"), body);

    say(&server, "@loom_concierge dispatch #42");
    agent("budget", json!({"begin_turn": true, "turn": "t"})).ok();
    let heard = agent("listen", json!({})).ok()["messages"][0]["body"].clone();
    agent("echo", json!({"verb": "dispatch", "arg": 42})).ok();
    say(&server, "yes #42");
    let relay = json!({
        "turn": "t", "verb": "dispatch", "arg": "42", "sender": ALICE, "body": heard,
        "affirm_sender": ALICE, "affirm_body": "yes #42",
    });
    assert_eq!(agent("relay", relay.clone()).ok()["command"], "dispatch 42");
    let again = agent("relay", relay);
    assert_eq!((again.status, &again.json()["code"]), (409, &json!("origin-spent")));

    eventually("the result", || server.rows("command.finished").pop());
    assert_eq!(server.lines("ran"), ["42"]);
    assert_eq!(server.column("relay.requested", "actor"), ["token:ada"; 2]);
    assert_ne!(server.column("outbox.reported", "actor")[0], "token:ada");
    assert_eq!(server.metric("refusals_total{code=\"origin-spent\"}"), 1);
    assert_eq!(server.metric("turns_today"), 1);
    assert!(!server.get("", "/metrics").text.contains("turns_today"));
}

#[test]
fn metrics_type_each_counter_and_time_each_route_but_no_stray_path() {
    let server = Server::new(Room::new(""), "");
    say(&server, "hello");
    for path in ["/v1/stray-1", "/v1/stray-2"] {
        assert_eq!(server.get("", path).status, 404);
    }
    assert_eq!(server.metric("http_requests_total{status=\"404\"}"), 2);
    assert_eq!(server.metric("http_request_duration_seconds_count{route=\"other\"}"), 2);
    let bucket = "http_request_duration_seconds_bucket{le=\"+Inf\",route=\"/v1/messages\"}";
    assert_eq!(server.metric(bucket), 1);
    let page = server.get("auditor", "/metrics").text;
    for counter in ["http_requests", "http_request_seconds", "events", "syncs"] {
        assert!(page.contains(&format!("# TYPE weftlog_{counter}_total counter\n")), "{page}");
    }
    assert!(!page.contains("stray") && !page.contains("# EOF"), "{page}");
    assert!(!server.get("", "/metrics").text.contains("route="));
}

#[test]
fn with_tick_the_server_is_the_concierge() {
    let server = Server::new(Room::new(""), "--tick");
    say(&server, "@loom_concierge dispatch #42");
    server.await_message("Run `dispatch 42`?");
    say(&server, "yes #42");
    let accepted = eventually("the command", || server.rows("command.accepted").pop());
    assert_eq!(accepted["command"], "dispatch 42");
    assert_eq!(server.metric("turns_today"), 1);
}

#[test]
fn pages_cover_the_log_once() {
    let server = Server::new(Room::new(""), "");
    (0..25).for_each(|n| drop(say(&server, &format!("line {n}"))));
    let (mut after, mut bodies, mut pages) = (0, Vec::new(), 0);
    loop {
        let page =
            server.get("auditor", &format!("/v1/events?kind=message&limit=10&after={after}"));
        let page = page.ok();
        bodies.extend(page["events"].as_array().unwrap().iter().map(|row| row["body"].clone()));
        (after, pages) = (page["next"].as_u64().unwrap(), pages + 1);
        if page["more"] == false {
            break;
        }
    }
    assert_eq!(bodies, (0..25).map(|n| json!(format!("line {n}"))).collect::<Vec<_>>());
    assert_eq!((pages, after), (3, server.head()));
}

#[test]
fn the_stream_has_no_gap_while_others_write_and_resumes() {
    let server = Server::new(Room::new(""), "");
    server.write("rows.jsonl", "{\"sender\":\"a\",\"body\":\"b\"}\n".repeat(1500));
    let last = server.head() + 1500 + 60;
    let seqs = |events: &mut dyn Iterator<Item = Value>, count| -> Vec<u64> {
        events.take(count as usize).map(|row| row["seq"].as_u64().unwrap()).collect()
    };
    thread::scope(|scope| {
        scope.spawn(|| (0..60).for_each(|_| drop(say(&server, "hello"))));
        // A file is appended by the process itself, which borrows the ledger.
        scope.spawn(|| server.ok("append --file rows.jsonl"));
        assert!(seqs(&mut follow(&server, "after=0", &[]), last).into_iter().eq(1..=last));
    });
    let mut resumed = follow(&server, "after=0", &[("last-event-id", "1000")]);
    assert!(seqs(&mut resumed, last - 1000).into_iter().eq(1001..=last));
    server.ok("token revoke auditor");
    say(&server, "too late");
    assert_eq!(resumed.next(), None);
}

#[test]
fn concurrent_requests_are_committed_in_groups_and_keep_the_caps() {
    let server = Server::new(Room::new("concierge.maxTurnsPerDay = 10"), "");
    let statuses: Vec<u16> = thread::scope(|scope| {
        let server = &server;
        let clients = (0..32).map(|client| {
            scope.spawn(move || {
                (0..20).for_each(|n| drop(say(server, &format!("{client} {n}"))));
                let begin = json!({"begin_turn": true, "turn": format!("t{client}")});
                server.post("agent", "/v1/concierge/budget", begin).status
            })
        });
        clients.collect::<Vec<_>>().into_iter().map(|client| client.join().unwrap()).collect()
    });
    let count = |status| statuses.iter().filter(|it| **it == status).count();
    assert_eq!((count(200), count(409)), (10, 22));
    // The daemon says once that the turns are spent.
    assert_eq!(server.rows("message").len(), 640 + 1);
    assert!(server.metric("syncs_total") < 672);
    server.ok("verify");
}

#[test]
fn keys_and_expected_heads_work_as_on_the_command_line() {
    let server = Server::new(Room::new(""), "");
    let post = |body| server.post("room", "/v1/messages", body);
    let keyed = |body| json!({"sender": "a", "body": body, "key": "k"});
    assert_eq!([0, 1].map(|_| post(keyed("b")).ok()["duplicates"].clone()), [0, 1]);
    assert_eq!(post(keyed("c")).json()["code"], "key-conflict");
    assert_eq!(
        post(json!({"sender": "a", "body": "b", "expect_head": 1})).json()["code"],
        "head-moved"
    );
}

#[test]
fn bad_requests_name_their_cause_and_change_nothing() {
    let server = Server::new(Room::new(""), "");
    let before = server.head();
    let long = json!({"sender": "a", "body": "x".repeat((1 << 20) + 1)}).to_string();
    let deep = format!("{{\"topic\":\"t\",\"data\":{}{}}}", "[".repeat(9999), "]".repeat(9999));
    for (method, route, body, status, cause) in [
        ("POST", "/v1/messages", "{", 400, "EOF"),
        ("POST", "/v1/messages", r#"{"sender":"a"}"#, 400, "body"),
        ("POST", "/v1/messages", r#"{"sender":1,"body":"b"}"#, 400, "sender"),
        ("POST", "/v1/messages", r#"{"sender":"a","body":"b","at":"soon"}"#, 400, "`at`"),
        ("POST", "/v1/messages", &long, 400, "1 MiB"),
        ("POST", "/v1/append/note", &deep, 400, "recursion"),
        ("POST", "/v1/concierge/say", r#"{"bdy":"b","body":"b"}"#, 400, "`bdy`"),
        ("POST", "/v1/concierge/say", "{}", 400, "`body`"),
        ("POST", "/v1/concierge/listen", r#"{"secs":"long"}"#, 400, "secs"),
        ("POST", "/v1/cli", "query\n", 400, "expected"),
        ("GET", "/v1/events?limit=0", "", 400, "`limit`"),
        ("GET", "/v1/events?after=999", "", 400, "past the head"),
        ("GET", "/v1/events?grep=(", "", 400, "group"),
        ("GET", "/v1/show?projection=nothing", "", 400, "nothing"),
        ("GET", "/v1/messages", "", 405, "openapi"),
        ("GET", "/v1/confirm", "", 404, "openapi"),
    ] {
        let answer = server.ask("operator", method, route, body);
        let message = answer.json()["message"].as_str().unwrap().to_owned();
        assert!(answer.status == status && message.contains(cause), "{route}: {answer:?}");
    }
    assert_eq!(server.head(), before);
    assert_eq!(server.get("", "/healthz").ok()["ok"], true);
}
