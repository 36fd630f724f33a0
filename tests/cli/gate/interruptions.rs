//! An executor that is signalled or killed while its program runs.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{
        Signal::{self, SIGHUP, SIGINT, SIGKILL, SIGTERM},
        kill,
    },
    unistd::Pid,
};
use serde_json::json;
use weftlog::Ledger;

use super::{
    executor::{RUN, is_alive},
    lanes::two_lanes,
    room::{Room, Running, eventually},
};

/// `dispatch 1` is running, and `dispatch 2` waits behind it.
fn busy(line: &str, settings: &str) -> (Room, Running) {
    let room = two_lanes("", settings);
    room.order("dispatch 1");
    room.order("dispatch 2");
    let executor = room.start(&format!("{line} --config weftlog.toml"));
    room.await_log("start 1");
    (room, executor)
}

fn send(signal: Signal, pid: impl ToString) {
    kill(Pid::from_raw(pid.to_string().parse().unwrap()), signal).unwrap();
}

fn await_death(pid: &str) {
    eventually("a process to end", || (!is_alive(pid)).then_some(()));
}

#[test]
fn a_signal_lets_the_program_finish_and_starts_nothing_new() {
    for (line, signal) in [
        ("outbox run", SIGTERM),
        ("outbox run --follow", SIGINT),
        ("concierge tick --secs 80", SIGTERM),
        ("concierge tick --follow", SIGHUP),
        ("chat", SIGINT),
        ("append note --topic t --data 1", SIGTERM),
        ("serve --listen 127.0.0.1:0", SIGTERM),
    ] {
        let (room, mut executor) = busy(line, "");
        let _keyboard = executor.child().stdin.take();
        send(signal, executor.child().id());
        executor.assert_is_waiting();
        room.order("unblock 3");
        room.write("go", "");
        assert_eq!(executor.finish().code, 0, "{line}");
        assert_eq!(room.results(), ["ok", "waiting", "waiting"], "{line}");
    }
}

#[test]
fn an_mcp_server_exits_after_a_signal_once_the_result_is_recorded() {
    let room = two_lanes("", "");
    room.order("dispatch 1");
    let mut mcp = room.start("mcp --config weftlog.toml");
    let mut input = mcp.child().stdin.take().unwrap();
    let client = json!({"name": "test", "version": "0"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    for mut message in [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": {"name": "concierge_check"}}),
    ] {
        message["jsonrpc"] = json!("2.0");
        writeln!(input, "{message}").unwrap();
    }
    room.await_log("start 1");
    send(SIGTERM, mcp.child().id());
    mcp.assert_is_waiting();
    room.write("go", "");
    assert_eq!((mcp.finish().code, room.results()), (0, vec!["ok".into()]));
}

#[test]
fn a_second_signal_ends_the_program_and_still_records_it() {
    for line in ["outbox run", "serve --listen 127.0.0.1:0"] {
        let (room, mut executor) = busy(line, "grace_secs = 1");
        room.write("stubborn", "");
        send(SIGTERM, executor.child().id());
        // Two signals at the same moment count as one.
        thread::sleep(Duration::from_secs(1));
        send(SIGINT, executor.child().id());
        assert_eq!(executor.finish().code, 0);
        assert!(!is_alive(&room.pids()[0]));
        assert_eq!(room.lines("log"), ["start 1", "term 1"]);
        assert_eq!(room.results(), ["aborted", "waiting"]);
    }
}

#[test]
fn an_idle_executor_stops_at_a_signal_but_not_at_a_hangup_under_nohup() {
    let room = two_lanes("", "");
    let mut nohup = std::process::Command::new("nohup");
    nohup.arg(env!("CARGO_BIN_EXE_weftlog")).args(RUN.split(' ')).arg("--follow");
    nohup.current_dir(room.dir()).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut executor = Running(Some(nohup.stderr(Stdio::piped()).spawn().unwrap()));
    for number in [1, 2] {
        room.order(&format!("unblock {number}"));
        room.await_message(&format!("`unblock {number}` succeeded"));
        send(SIGHUP, executor.child().id());
    }
    send(SIGTERM, executor.child().id());
    assert_eq!(executor.finish().code, 0);
}

#[test]
fn a_program_keeps_its_lane_and_its_result_when_its_executor_is_killed() {
    let (room, first) = busy("outbox run", "");
    first.kill();
    room.order("unblock 3");
    let second = room.start(RUN);
    room.await_message("`unblock 3` succeeded");
    assert_eq!(room.results(), ["running", "waiting", "ok"]);
    room.write("go", "");
    second.finish();
    assert_eq!(room.lines("log"), ["start 1", "end 1", "start 2", "end 2"]);
    assert_eq!(room.results(), ["ok"; 3]);
}

#[test]
fn with_no_executor_left_the_time_limit_and_an_abort_still_end_a_program() {
    for (settings, result) in [("timeout_secs = 3", "timed-out"), ("", "aborted")] {
        let (room, executor) = busy("outbox run", settings);
        executor.kill();
        if result == "aborted" {
            room.ok("outbox abort 3");
        }
        room.pids().iter().for_each(|pid| await_death(pid));
        room.write("go", "");
        room.ok(RUN);
        assert_eq!(room.lines("log"), ["start 1", "term 1", "start 2", "end 2"]);
        assert_eq!(room.results()[0], result);
    }
}

/// Kills the executor and the supervisor. The program prints nothing, so no broken pipe ends it.
fn unsupervised() -> Room {
    let room = two_lanes("", "");
    let script = room.lines("slow.sh")[1..].join("\n").replace("echo working;", "");
    room.script("slow.sh", &script);
    room.order("dispatch 1");
    let executor = room.start(RUN);
    room.await_log("start 1");
    executor.kill();
    // The supervisor notes the group just after the program has started.
    eventually("the group", || room.lines(".weftlog/runs/3.default/group").pop());
    send(SIGKILL, &room.pids()[1]);
    await_death(&room.pids()[1]);
    room
}

#[test]
fn a_program_that_lost_its_supervisor_too_is_ended_before_the_next_and_is_not_rerun() {
    let room = unsupervised();
    assert_eq!(room.results(), ["unknown"]);
    room.order("dispatch 2");
    let _executor = room.start(RUN);
    room.await_log("start 2");
    assert_eq!(room.lines("log"), ["start 1", "term 1", "start 2"]);
    assert_eq!(room.column("command.finished", "result"), ["unknown"]);
}

#[test]
fn a_later_process_with_the_same_id_is_left_alone() {
    let (room, path) = (unsupervised(), ".weftlog/runs/3.default/group");
    let mut group: serde_json::Value = room.lines(path)[0].parse().unwrap();
    group["start_time"] = json!("another");
    room.write(path, group.to_string());
    room.ok(RUN);
    assert_eq!(room.results(), ["unknown"]);
    assert!(is_alive(&room.pids()[0]));
}

#[test]
fn a_result_outlasts_a_busy_ledger() {
    let (room, mut executor) = busy("outbox run --lock-timeout 1", "");
    let mut holder = Ledger::open(room.dir().join(".weftlog")).unwrap();
    holder.head().unwrap();
    room.write("go", "");
    let mut warnings = BufReader::new(executor.child().stderr.take().unwrap());
    let mut warning = String::new();
    warnings.read_line(&mut warning).unwrap();
    assert!(warning.contains("busy"), "{warning}");
    drop(holder);
    assert_eq!(executor.finish().code, 0);
    assert_eq!(room.results(), ["ok"; 2]);
}
