//! `exec`.

use std::os::unix::process::ExitStatusExt;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{results, starter};
use crate::{
    gate::room::{Room, Running, eventually},
    requests::{await_pending, show},
    service::server::Server,
};

fn signal(running: &mut Running, signal: Signal) {
    kill(Pid::from_raw(running.child().id() as i32), signal).unwrap();
}

#[test]
fn streams_and_the_exit_status_pass_through() {
    let room = Room::new("requests.otherwise = 'allow'");
    let ran =
        room.run_with_input(r#"exec -- sh -c 'cat; echo "$0" >&2; exit 7' 'a  b'"#, b"in\x1b");
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (7, "in\x1b", "a  b\n"));
    room.ok("exec true");
    assert_eq!(room.command("exec -- sh -c 'kill -TERM $$'").status().unwrap().signal(), Some(15));
    assert_eq!(room.run("exec -- no-such-program").code, 125);
    assert_eq!(results(&room), ["failed", "ok", "failed", "failed"]);
}

#[test]
fn what_is_not_let_through_does_not_run() {
    let room = starter();
    for line in [
        "exec --wait 0 -- touch x",
        "exec -- touch x .weftlog/y",
        "exec --wait soon -- touch x",
        "exec --ledger none -- touch x",
        "--json exec",
    ] {
        let ran = room.run(line);
        assert!(
            ran.code == 125 && !ran.stderr.is_empty() && ran.stdout.is_empty(),
            "{line}: {ran:?}"
        );
    }
    let caller = room.start("exec -- touch x");
    room.ok(&format!("request deny {} --by bob --reason 'not there'", await_pending(&room)));
    let ran = caller.finish();
    assert!(ran.code == 125 && ran.stderr.contains("not there"), "{ran:?}");
    assert!(!room.dir().join("x").exists());
}

#[test]
fn a_word_stays_one_word() {
    let room = starter();
    assert_eq!(room.ok("exec -- echo 'a; touch x' '$(id)' '>y'").stdout, "a; touch x $(id) >y\n");
    assert_eq!(room.run("exec --wait 0 -- 'git status'").code, 125);
}

#[test]
fn a_signal_withdraws_a_wait_and_reaches_a_program() {
    let room = starter();
    room.script("work.sh", "trap 'exit 9' TERM; echo up > up; while :; do sleep 0.05; done");
    let mut caller = room.start("exec -- ./work.sh");
    let id = await_pending(&room);
    signal(&mut caller, Signal::SIGTERM);
    assert_eq!((caller.finish().code, &show(&room, &id)["state"]), (-1, &"withdrawn".into()));

    let mut caller = room.start("exec -- ./work.sh");
    room.ok(&format!("request approve {} --by bob", await_pending(&room)));
    eventually("the program", || room.lines("up").pop());
    signal(&mut caller, Signal::SIGTERM);
    assert_eq!(caller.finish().code, 9);
}

#[test]
fn a_wait_outlasts_its_server() {
    let mut server = Server::new(starter(), "");
    let mut caller = server.start("exec -- touch x");
    let id = await_pending(&server);
    caller.assert_is_waiting();
    server.stop(Signal::SIGKILL);
    server.launch("");
    server.ok(&format!("request approve {id} --by bob"));
    assert_eq!(caller.finish().code, 0);
    assert_eq!(results(&server), ["ok"]);
}
