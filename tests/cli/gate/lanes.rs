//! Programs side by side, and what an operator can do while they run.

use std::{fs::File, io::Write};

use serde_json::json;

use super::{
    executor::{RUN, is_alive},
    room::{ALICE, BOB, Room, eventually},
};
use crate::service::server::Server;

/// `dispatch N` runs until the file `go` exists, and `unblock N` has a lane of its own.
pub fn two_lanes(policy: &str, settings: &str) -> Room {
    let room = Room::new(policy);
    room.script(
        "slow.sh",
        "trap 'echo term $1 >> log; [ -e stubborn ] || exit 0' TERM
         echo $$ $PPID > pids; echo start $1 >> log
         while [ -e log ] && [ ! -e go ]; do sleep 0.05 & wait; echo working; done
         echo end $1 >> log",
    );
    let programs = "[programs.unblock]\nrun = ['true']\nlane = 'quick'\n\
                    [programs.dispatch]\nrun = ['./slow.sh', '{arg}']";
    room.write("weftlog.toml", format!("{programs}\n{settings}"));
    room
}

impl Room {
    pub fn order(&self, command: &str) {
        self.speak(ALICE, &format!("@loom_daemon {command}"));
    }

    pub fn await_log(&self, line: &str) {
        eventually(line, || self.lines("log").contains(&line.into()).then_some(()));
    }

    /// The latest `slow.sh`, and its supervisor.
    pub fn pids(&self) -> Vec<String> {
        self.lines("pids")[0].split(' ').map(Into::into).collect()
    }

    /// Each command's result, on which `actions` and `show outbox` have to agree.
    pub fn results(&self) -> Vec<String> {
        let (actions, shown) = (self.ok("actions --json").json(), self.ok("show --json").json());
        let commands = actions.as_array().unwrap().iter().filter(|it| it["command"] != "status");
        let result = |action: &serde_json::Value| {
            let state = &shown["outbox"]["commands"][action["id"].to_string()]["state"];
            assert_eq!(*state, action["result"]);
            state.as_str().unwrap().into()
        };
        commands.map(result).collect()
    }
}

#[test]
fn a_free_lane_does_not_wait_for_a_busy_one_in_any_executor() {
    for line in [
        "outbox run",
        "outbox run --follow",
        "concierge tick --secs 0",
        "concierge tick --follow",
        "chat",
        "append note --topic t --data 1",
        "serve --listen 127.0.0.1:0",
    ] {
        let room = two_lanes("", "");
        room.order("dispatch 1");
        let _executor = room.start(&format!("{line} --config weftlog.toml"));
        room.await_log("start 1");
        room.order("dispatch 2");
        room.order("unblock 3");
        room.await_message("`unblock 3` succeeded");
        assert_eq!(room.results(), ["running", "waiting", "ok"], "{line}");
        room.write("go", "");
        room.await_message("`dispatch 2` succeeded");
        assert_eq!(room.lines("log"), ["start 1", "end 1", "start 2", "end 2"], "{line}");
    }
}

#[test]
fn a_second_process_takes_a_free_lane_and_leaves_a_busy_one() {
    let room = two_lanes("", "");
    room.order("dispatch 1");
    let _first = room.start(RUN);
    room.await_log("start 1");
    let only_dispatch = "programs.dispatch.run = ['./slow.sh', '{arg}']";
    room.write(
        "other.toml",
        format!("{only_dispatch}\nprograms.watch = {{run = ['true'], lane = 'w'}}"),
    );
    room.order("dispatch 2");
    room.order("watch 3");
    assert_eq!(room.ok("outbox run --config other.toml").stdout, "said: `watch 3` succeeded\n");
    assert_eq!(room.lines("log"), ["start 1"]);
}

#[test]
fn a_bot_answers_while_a_program_runs() {
    for line in ["concierge tick --follow", "chat"] {
        let room = two_lanes("", "");
        room.order("dispatch 1");
        let mut bot = room.start(&format!("{line} --config weftlog.toml"));
        room.await_log("start 1");
        match line {
            "chat" => writeln!(bot.child().stdin.as_mut().unwrap(), "status").unwrap(),
            _ => room.speak(BOB, "@loom_concierge status"),
        }
        assert!(room.await_message("status: ").contains("dispatch #1"));
    }
}

#[test]
fn an_abort_sends_sigterm_and_the_lane_goes_on() {
    for policy in ["", "rules = 1"] {
        let room = two_lanes(policy, "");
        room.order("dispatch 1");
        room.order("dispatch 2");
        let _executor = room.start(RUN);
        room.await_log("start 1");
        assert_eq!(room.ok("outbox abort 3 --json").json()["signalled"], true);
        room.await_log("start 2");
        assert_eq!(room.lines("log"), ["start 1", "term 1", "start 2"]);
        assert_eq!(room.results(), ["aborted", "running"]);
    }
}

#[test]
fn through_a_server_only_an_operator_drops_and_aborts() {
    let server = Server::new(two_lanes("", "grace_secs = 1"), "--config weftlog.toml");
    server.write("stubborn", "");
    server.order("dispatch 1");
    server.await_log("start 1");
    server.order("dispatch 2");
    let ids: Vec<_> = server.rows("command.accepted").iter().map(|row| row["id"].clone()).collect();
    let lines = [format!("outbox drop {} --reason r", ids[1]), format!("outbox abort {}", ids[0])];
    for role in ["agent", "room", "auditor"] {
        for line in &lines {
            assert!(server.remote(role, line).stderr.starts_with("refused (forbidden)"), "{line}");
        }
    }
    server.post("operator", "/v1/outbox/drop", json!({"id": ids[1], "reason": "r"})).ok();
    assert_eq!(server.remote("operator", &lines[1]).code, 0);
    server.await_message("was aborted");
    assert!(!is_alive(&server.pids()[0]));
    assert_eq!(server.lines("log"), ["start 1", "term 1"]);
    assert_eq!(server.results(), ["aborted", "dropped"]);
}

#[test]
fn a_drop_starts_nothing_else() {
    let room = two_lanes("", "");
    room.order("unblock 1");
    room.order("unblock 2");
    room.ok("outbox drop 3 --reason r --config weftlog.toml");
    assert_eq!(room.results(), ["dropped", "waiting"]);
}

#[test]
fn nothing_starts_beside_an_executor_of_the_first_release() {
    let room = two_lanes("", "");
    room.order("dispatch 1");
    let lock = File::create(room.dir().join(".weftlog/executor.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(room.ok(RUN).stdout, "nothing was run\n");
    let executor = room.start(&format!("{RUN} --follow"));
    lock.unlock().unwrap();
    room.await_log("start 1");
    // It would take the command for a lost one, and start the next.
    executor.kill();
    assert!(lock.try_lock().is_err());
}

#[test]
fn a_lanes_name_is_checked() {
    for lane in ["", "../x", "a.b", &"x".repeat(65)] {
        let ran = two_lanes("", &format!("lane = '{lane}'")).run(RUN);
        assert!(ran.code == 2 && ran.stderr.contains("programs.dispatch.lane"), "{ran:?}");
    }
}
