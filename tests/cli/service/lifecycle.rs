//! Starting, stopping and being killed.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    sync::Mutex,
    thread,
};

use nix::sys::signal::Signal;
use serde_json::json;

use super::server::Server;
use crate::gate::room::{ALICE, Room, eventually};

#[test]
fn sigterm_ends_waits_and_lets_a_running_program_finish() {
    let room = Room::new("");
    room.script("work.sh", "echo \"$1\" >> ran; until [ -e go ]; do sleep 0.05; done");
    room.write("weftlog.toml", "programs.dispatch.run = ['./work.sh', '{arg}']");
    fs::set_permissions(room.dir().join(".weftlog"), Permissions::from_mode(0o700)).unwrap();
    let mut server = Server::new(room, "--config weftlog.toml");
    let mut wait = server.start("concierge wait");
    wait.assert_is_waiting();
    for number in [1, 2] {
        server.speak(ALICE, &format!("@loom_daemon dispatch {number}"));
    }
    eventually("the program to start", || server.lines("ran").pop());
    let stream = server.open("auditor", "GET", "/v1/events/stream", &[], "").unwrap();

    server.signal(Signal::SIGTERM);
    // Until the workers have been told, a program that ends could be followed by the next.
    thread::sleep(std::time::Duration::from_secs(2));
    server.speak(ALICE, "@loom_daemon dispatch 3");
    server.speak(ALICE, "stop #3");
    server.write("go", "");
    stream.into_body().read_to_string().unwrap();
    drop(wait);
    let ended = server.finish();
    assert_eq!(server.column("command.dropped", "command"), ["dispatch 3"]);
    assert_eq!((ended.code, ended.stderr.as_str()), (0, ""));
    assert_eq!(server.column("command.finished", "result"), ["ok"]);

    server.launch("--config weftlog.toml");
    eventually("the second command", || (server.lines("ran") == ["1", "2"]).then_some(()));
}

#[test]
fn a_program_can_be_aborted_over_http_while_the_server_waits_for_it() {
    let room = Room::new("");
    room.script("work.sh", "echo \"$1\" >> ran; sleep 600");
    room.write("weftlog.toml", "programs.dispatch.run = ['./work.sh', '{arg}']");
    let mut server = Server::new(room, "--config weftlog.toml");
    server.speak(ALICE, "@loom_daemon dispatch 1");
    eventually("the program to start", || server.lines("ran").pop());
    let id = server.ok("actions --json").json()[0]["id"].clone();
    server.signal(Signal::SIGTERM);
    thread::sleep(std::time::Duration::from_secs(1));
    server.post("operator", "/v1/outbox/abort", json!({"id": id})).ok();
    assert_eq!(server.finish().code, 0);
    assert_eq!(server.column("command.finished", "result"), ["aborted"]);
}

#[test]
fn a_killed_server_loses_nothing_that_it_acknowledged() {
    let mut server = Server::new(Room::new(""), "");
    let acknowledged = Mutex::new(BTreeSet::new());
    for round in 1..=4 {
        let pid = server.pid();
        thread::scope(|scope| {
            for client in 0..8 {
                let (server, acknowledged) = (&server, &acknowledged);
                scope.spawn(move || {
                    for n in 0.. {
                        let body = format!("{round} {client} {n}");
                        let message = json!({"sender": "a", "body": body}).to_string();
                        match server.open("room", "POST", "/v1/messages", &[], &message) {
                            Ok(answer) => assert_eq!(answer.status(), 200),
                            Err(_) => break,
                        }
                        acknowledged.lock().unwrap().insert(body);
                    }
                });
            }
            eventually("writes", || {
                (acknowledged.lock().unwrap().len() > round * 400).then_some(())
            });
            nix::sys::signal::kill(pid, Signal::SIGKILL).unwrap();
        });
        server.finish();
        // What a dead server left in the directory does not mislead the CLI.
        let recorded = BTreeSet::from_iter(server.column("message", "body"));
        assert!(acknowledged.lock().unwrap().is_subset(&recorded));
        server.launch("");
    }
    server.ok("verify");
}

#[test]
fn a_ledger_has_one_server() {
    let server = Server::new(Room::new(""), "");
    let second = server.start("serve --listen 127.0.0.1:0").finish();
    assert!(second.code == 3 && second.stderr.contains("serve"), "{second:?}");
    server.speak(ALICE, "still there");
    assert_eq!(server.metric("syncs_total"), 1);

    let taken = format!("serve --listen {}", server.address());
    let clash = Room::new("").start(&taken).finish();
    assert!(clash.code == 2 && clash.stderr.contains("--listen"), "{clash:?}");
}

#[test]
fn it_warns_of_a_ledger_that_anyone_can_read() {
    // The usual temporary directory may be private, which would hide the ledger too.
    let open = tempfile::tempdir_in("/tmp").unwrap();
    let (room, path) = (Room::new(""), open.path().join("ledger"));
    let ledger = format!("--ledger {}", path.display());
    room.ok(&format!("init --clock manual {ledger}"));
    let mut server = Server::new(room, &ledger);
    for (mode, is_warned) in [(0o755, true), (0o750, false)] {
        server.stop(Signal::SIGKILL);
        for dir in [open.path(), &path] {
            fs::set_permissions(dir, Permissions::from_mode(mode)).unwrap();
        }
        server.launch(&ledger);
        assert_eq!(server.stop(Signal::SIGTERM).stderr.contains("chmod"), is_warned);
        server.launch(&ledger);
    }
}
