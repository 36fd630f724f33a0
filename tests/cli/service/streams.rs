//! Topics as streams: racing writers, and what a writer's token can reach.

use std::{
    io::{BufRead, BufReader},
    thread,
};

use serde_json::{Value, json};

use super::server::Server;
use crate::gate::room::{ALICE, Room};

fn with_writer(topics: &str) -> (Server, String) {
    let room = Room::new("");
    let token = room.ok(&format!("token create --role writer --name ci {topics}")).stdout;
    (Server::new(room, ""), token.trim().into())
}

#[test]
fn sixteen_writers_racing_on_a_topic_leave_no_gap_and_no_double() {
    const WRITERS: usize = 16;
    const EACH: usize = 10;
    let (server, token) = with_writer("--topic orders");
    let write = |writer: usize| {
        let mut version = 0;
        for round in 0..EACH {
            loop {
                let note = |half| {
                    json!({"by": [writer, round], "half": half, "after": version}).to_string()
                };
                let body = json!({"topic": "orders", "data": [note(0), note(1)], "expect_version": version});
                let answer = server.post(&token, "/v1/append/notes", body).json();
                version = answer["version"].as_u64().unwrap_or_else(|| panic!("{answer}"));
                if answer["ok"] == true {
                    break;
                }
                assert_eq!(answer["code"], "version-moved");
            }
        }
    };
    thread::scope(|scope| (0..WRITERS).for_each(|writer| drop(scope.spawn(move || write(writer)))));

    let notes = server.rows("note");
    assert_eq!(notes.len(), 2 * WRITERS * EACH);
    for (index, note) in notes.iter().enumerate() {
        let (data, first) = (&note["data"], index / 2 * 2);
        assert_eq!(
            [&note["version"], &data["half"], &data["after"]],
            [index + 1, index % 2, first]
        );
        assert_eq!(data["by"], notes[first]["data"]["by"]);
    }
    let distinct =
        std::collections::BTreeSet::from_iter(notes.iter().map(|it| it["data"]["by"].to_string()));
    assert_eq!(distinct.len(), WRITERS * EACH);
}

#[test]
fn a_writer_is_held_to_its_topics() {
    let (server, token) = with_writer("--topic 'builds/*'");
    server.speak(ALICE, "not for writers");
    server.ok("append note --topic salaries --data 1");
    let append = |topic| {
        server.post(&token, "/v1/append/note", json!({"topic": topic, "data": "{}"})).status
    };
    assert_eq!(["builds/api", "salaries", "builds"].map(append), [200, 403, 403]);

    let own = server.get(&token, "/v1/events?topic=builds/api").ok();
    assert_eq!(
        Vec::from_iter(own["events"].as_array().unwrap().iter().map(|it| &it["version"])),
        [&Value::from(1)]
    );
    for route in ["/v1/events", "/v1/events?topic=salaries", "/v1/events/stream?topic=salaries"] {
        assert_eq!(server.get(&token, route).status, 403, "{route}");
    }
    assert_eq!(
        server.post(&token, "/v1/messages", json!({"sender": ALICE, "body": "yes"})).status,
        403
    );
}

#[test]
fn versions_carry_on_across_sealed_blocks() {
    let room = Room::new("");
    let line = |index| {
        format!(
            "{}\n",
            json!({"kind": "note", "topic": if index % 3 == 0 { "a" } else { "b" }, "data": {"last": index}})
        )
    };
    room.write("notes.jsonl", String::from_iter((0..3000).map(line)));
    room.ok("append --file notes.jsonl");
    let printed = room.ok("query --topic a --format jsonl").stdout;
    let versions =
        printed.lines().map(|line| line.parse::<Value>().unwrap()["version"].as_u64().unwrap());
    assert!(versions.eq(1..=1000));
    assert_eq!(
        room.ok("append note --topic b --data {} --expect-version 2000 --json").json()["version"],
        2001
    );
    let folded = room.ok("show topic a --at 1502 --json").json();
    assert_eq!((&folded["version"], &folded["state"]), (&json!(500), &json!({"last": 1497})));
}

#[test]
fn a_writer_follows_its_topic_and_nothing_else() {
    let (server, token) = with_writer("--topic builds");
    let response = server.open(&token, "GET", "/v1/events/stream?topic=builds", &[], "").unwrap();
    let mut following = server.start("query --topic builds --follow --limit 2 --format jsonl");
    following.assert_is_waiting();
    for (topic, number) in [("builds", 1), ("salaries", 2), ("builds", 3)] {
        server.ok(&format!("append note --topic {topic} --data {number}"));
    }
    let lines = BufReader::new(response.into_body().into_reader()).lines().map(Result::unwrap);
    let streamed = lines.filter_map(|line| line.strip_prefix("data: ").map(String::from)).take(2);
    let printed = following.finish().stdout;
    for notes in [Vec::from_iter(streamed), printed.lines().map(Into::into).collect()] {
        let notes = notes.iter().map(|line| line.parse::<Value>().unwrap());
        assert_eq!(
            Value::from_iter(notes.map(|it| json!([it["version"], it["data"]]))),
            json!([[1, 1], [2, 3]])
        );
    }
}
