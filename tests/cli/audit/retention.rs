//! `erase --before`, and erasing beside a gate that goes on.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use serde_json::{Value, json};

use super::{LEDGER, assert_says, chatter, tree};
use crate::{
    gate::room::{ALICE, Room},
    requests::{POLICY, open, show},
    service::server::Server,
};

#[test]
fn old_text_goes_and_what_is_pending_or_newer_stays() {
    let mut room = Room::new(&format!("requests.ttlSecs = 2592000\n{POLICY}"));
    let call =
        |command| format!(r#"request tool shell --args '{{"command":"{command}"}}' --agent ada"#);
    let [denied, pending] = ["make old", "make waiting"].map(|it| open(&room, &call(it)));
    room.ok(&format!("request deny {denied} --by bob"));
    room.speak(ALICE, "old gossip");
    room.ok("append note --topic flags --data {}");
    room.0.now = Some("2026-03-14T09:00:00Z".into());
    room.speak(ALICE, "new gossip");

    assert_says(&room.run("erase --before 2027-03-01"), 2, "in the future");
    assert_says(
        &room.run("erase --before '5 days ago' --dry-run"),
        0,
        "notes of the topic `flags`",
    );
    assert_eq!(room.rows("text.erased").len(), 0);
    room.ok("erase --before '5 days ago'");
    let all = room.ok("query --format jsonl").stdout;
    assert_eq!(
        ["old gossip", "make old", "new gossip", "make waiting"].map(|it| all.contains(it)),
        [false, false, true, true]
    );
    assert_eq!(
        (room.column("text.erased", "reason"), &show(&room, &pending)["state"]),
        (vec!["retention".into()], &json!("pending"))
    );
    room.ok(&format!("request approve {pending} --by bob"));
    room.ok(&call("make waiting"));
    room.ok("verify");
}

#[test]
fn writes_that_come_during_an_erasure_are_all_kept() {
    let room = Room::new("");
    room.speak("dan", "a private matter");
    chatter(&room, 30_000);
    let (server, is_over) = (Server::new(room, ""), AtomicBool::new(false));
    let written = thread::scope(|scope| {
        let write = |count: usize| {
            let message = json!({"sender": "eve", "body": format!("meanwhile {count}")});
            server.post("room", "/v1/messages", message).ok()["seq"].clone()
        };
        let counts = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
        let writer = scope.spawn(move || Vec::from_iter(counts.map(write)));
        let erased = server.run("erase --sender dan --reason asked");
        is_over.store(true, Ordering::Relaxed);
        assert_says(&erased, 0, "Erased the text of event");
        writer.join().unwrap()
    });
    let kept = super::rows(&server, "query --sender eve");
    assert_eq!(super::column(&kept, "seq"), Value::from(written));
    assert!(kept.iter().all(|row| row["body"].is_string()));
    assert_eq!(super::rows(&server, "query --sender dan")[0]["body"], Value::Null);
    server.ok("verify");
    assert!(!tree(&server.dir().join(LEDGER)).keys().any(|path| path.ends_with("store.erasing")));
}
