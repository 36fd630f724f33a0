//! Real programs behind the gate.

use std::process::Command;

use super::{
    lanes::two_lanes,
    room::{ALICE, BOB, Room, eventually},
};

pub const RUN: &str = "outbox run --config weftlog.toml";

/// `dispatch 42` is waiting, and `run.sh` is its program.
fn dispatched(script: &str, settings: &str) -> Room {
    let room = Room::new("");
    room.script("run.sh", script);
    room.write(
        "weftlog.toml",
        format!("[programs.dispatch]\nrun = ['./run.sh', '{{arg}}']\n{settings}"),
    );
    room.speak(ALICE, "@loom_daemon dispatch 42");
    room
}

/// A zombie is dead too: a container may have nothing that reaps it.
pub fn is_alive(pid: &str) -> bool {
    if let Ok(stat) = std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        return !stat.contains(") Z ");
    }
    Command::new("sh").args(["-c", "kill -0 $0", pid]).output().unwrap().status.success()
}

#[test]
fn a_script_runs_once_after_the_yes_and_never_without_it() {
    let room = Room::new("actions.deploy.args = ['api']");
    room.write("weftlog.toml", "programs.deploy.run = ['./deploy.sh', '{arg}']");
    room.script("deploy.sh", "echo $1 $WEFTLOG_COMMAND_ID >> deployed; echo 3 hosts");
    let relay = format!(
        "concierge relay --config weftlog.toml --turn t --verb deploy --arg api \
         --sender {ALICE} --body 'deploy api'"
    );
    let with_yes = format!("{relay} --affirm-sender {ALICE} --affirm-body 'yes api'");
    let ask_and_echo = || {
        room.speak(ALICE, "@loom_concierge deploy api");
        room.ok("concierge echo --config weftlog.toml --verb deploy --arg api");
    };
    room.ok("concierge budget --begin-turn --turn t");
    for unapproved in [&relay, &with_yes] {
        ask_and_echo();
        assert_eq!(room.run(unapproved).code, 1);
    }
    ask_and_echo();
    room.speak(ALICE, "yes api");
    room.ok(&format!("{with_yes} --dry-run"));
    room.ok(RUN);
    assert_eq!(room.lines("deployed"), [""; 0]);

    room.ok(&with_yes);
    assert_eq!(room.run(&with_yes).code, 1);
    for again in [RUN, "replay --config weftlog.toml", "verify --config weftlog.toml"] {
        room.ok(again);
    }
    assert_eq!(room.lines("deployed"), [format!("api {}", room.rows("command.accepted")[0]["id"])]);
    assert_eq!(room.await_message("succeeded"), "`deploy api` succeeded:\n3 hosts");
}

#[test]
fn concurrent_executors_run_each_command_once() {
    let room = dispatched("echo $1 >> ran", "");
    (43..=49).for_each(|issue| room.speak(ALICE, &format!("@loom_daemon dispatch {issue}")));
    let raced = room.race([RUN, "outbox next", RUN].repeat(3).into_iter().map(Into::into));
    let handed_out =
        raced.iter().skip(1).step_by(3).filter_map(|ran| ran.stdout.split_whitespace().nth(2));
    let mut taken = room.lines("ran");
    taken.extend(handed_out.map(Into::into));
    taken.sort();
    assert_eq!(taken, (42..=49).map(|issue| issue.to_string()).collect::<Vec<_>>());
    assert!(room.column("command.finished", "result").iter().all(|result| result == "ok"));
}

#[test]
fn no_shell_reads_the_arguments() {
    let room = dispatched(r#"printf '%s\n' "$@" > words"#, "");
    let words = ["$HOME", "*", "a b; touch made", "$(touch made)", "--issue={arg}"];
    room.write(
        "weftlog.toml",
        format!("programs.dispatch.run = {:?}", [&["./run.sh"], &words[..]].concat()),
    );
    room.ok(RUN);
    assert_eq!(room.lines("words"), words.map(|word| word.replace("{arg}", "42")));
    assert!(!room.dir().join("made").exists());
}

#[test]
fn the_time_limit_sends_sigterm_and_then_kills_what_is_left() {
    let room = dispatched(
        "(trap '' TERM; exec sleep 200) & echo $! > child; trap 'echo tidied; exit 0' TERM; wait",
        "timeout_secs = 2\ngrace_secs = 1",
    );
    room.ok(RUN);
    assert_eq!(
        room.await_message("timed out"),
        "`dispatch 42` timed out, and may have taken effect:\n\
         tidied\n(timed out at its time limit of 2 s)"
    );
    assert_eq!(room.column("command.finished", "result"), ["timed-out"]);
    assert!(!is_alive(&room.lines("child")[0]));
}

#[test]
fn a_time_limit_leaves_a_version_1_ledger_in_its_format() {
    let room = two_lanes("rules = 1", "timeout_secs = 1");
    room.order("dispatch 1");
    room.ok(RUN);
    let said = room.await_message("`dispatch 1` failed");
    assert!(said.ends_with("time limit of 1 s)\n(it may have taken effect)"), "{said}");
    assert_eq!(room.lines(".weftlog/store/format"), [r#"{"format":1}"#]);
}

#[test]
fn a_child_that_is_left_running_can_print_and_holds_no_lane() {
    let child =
        "while [ -e run.sh ] && [ ! -e go ]; do sleep 0.05; done; echo up; echo $1 >> lived";
    let room = dispatched(&format!("({child}) &"), "");
    room.order("dispatch 43");
    room.ok(RUN);
    assert_eq!(room.results(), ["ok"; 2]);
    room.write("go", "");
    eventually("both children", || (room.lines("lived").len() == 2).then_some(()));
}

#[test]
fn a_program_is_told_who_asked_approved_and_confirmed() {
    let room = Room::new("");
    room.script("who.sh", r#"echo "$WEFTLOG_ASKER/$WEFTLOG_APPROVER/$WEFTLOG_CONFIRMER" >> who"#);
    room.write(
        "weftlog.toml",
        "[programs]\ndispatch.run = ['./who.sh']\ncancel.run = ['./who.sh']",
    );
    let relay = room.approve_dispatch();
    room.speak(BOB, "yes #42");
    room.ok(&relay.replace(&format!("--affirm-sender {ALICE}"), &format!("--affirm-sender {BOB}")));
    room.order("cancel job7");
    room.order(&format!("confirm {}", room.column("nonce.issued", "nonce")[0]));
    assert!(
        room.command(RUN).env("WEFTLOG_APPROVER", "inherited").output().unwrap().status.success()
    );
    assert_eq!(room.lines("who"), [format!("{ALICE}/{BOB}/"), format!("{ALICE}//{ALICE}")]);
}

#[test]
fn only_the_end_of_a_long_output_is_kept() {
    let room = dispatched(r"yes | head -c 3000000; printf '\377\033[2Jthe end' >&2; exit 3", "");
    assert!(!room.ok(RUN).stdout.contains('\x1b'));
    let (kept, said) =
        (room.column("outbox.reported", "output").remove(0), room.await_message("failed"));
    assert!(kept.len() < 17_000 && kept.contains("earlier bytes are not kept"), "{}", kept.len());
    assert!(said.len() < 700 && said.ends_with("the end\n(exit status: 3)"), "{said}");
}

#[test]
fn a_following_executor_runs_what_is_accepted_later() {
    let room = dispatched("echo $1 >> ran", "");
    let _executor = room.start(&format!("{RUN} --follow"));
    room.await_message("`dispatch 42` succeeded");
    room.speak(ALICE, "@loom_daemon dispatch 43");
    room.await_message("`dispatch 43` succeeded");
    assert_eq!(room.lines("ran"), ["42", "43"]);
}

#[test]
fn a_running_program_keeps_its_result_and_its_actions_turn() {
    let room = dispatched("echo \"$1\" >> ran; until [ -e go ]; do sleep 0.05; done", "");
    let first = room.start(RUN);
    eventually("the program to start", || room.lines("ran").pop());
    let id = room.ok("actions --json").json()[0]["id"].clone();
    let early = room.run(&format!("outbox done {id} --ok"));
    assert!(early.code == 2 && early.stderr.contains("still running"), "{early:?}");

    room.speak(ALICE, "@loom_daemon dispatch 7");
    room.write("moved.toml", "programs.dispatch = {run = ['touch', 'second'], lane = 'other'}");
    let second = room.start("outbox run --config moved.toml");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(room.column("command.started", "command").len(), 1);
    room.write("go", "");
    assert_eq!((first.finish().code, second.finish().code), (0, 0));
    assert_eq!(room.column("command.finished", "result"), ["ok", "ok"]);
}
