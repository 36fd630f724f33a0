//! What an action's program is given, and what never reaches one.

use super::{POLICY, open, show};
use crate::gate::room::Room;

fn room() -> Room {
    let room = Room::new(POLICY);
    room.script("work.sh", r#"printf '%s\n' "$@" "$WEFTLOG_REQUEST_ID $WEFTLOG_APPROVERS" >> ran"#);
    room.write("weftlog.toml", "programs.announce.run = ['./work.sh', '--to={to}', '{text}']");
    room
}

#[test]
fn each_parameter_is_one_argument_whatever_it_holds() {
    let room = room();
    let id = open(
        &room,
        "request action announce --param to=ops --param 'text=a  b; $(x) {to}' --by alice",
    );
    room.ok(&format!("request approve {id} --by bob --config weftlog.toml"));
    assert_eq!(room.lines("ran"), [""; 0]);
    room.ok(&format!("request approve {id} --by carol --config weftlog.toml"));
    room.ok("outbox run --config weftlog.toml");
    assert_eq!(room.lines("ran"), ["--to=ops", "a  b; $(x) {to}", &format!("{id} bob,carol")]);
    assert_eq!(show(&room, &id)["result"], "ok");
}

#[test]
fn racing_last_votes_run_it_once() {
    let room = room();
    let id = open(&room, "request action announce --param to=ops --param text=hi --agent ada");
    room.race(
        ["alice", "bob", "carol"]
            .map(|by| format!("request approve {id} --by {by} --config weftlog.toml")),
    );
    assert_eq!(room.lines("ran").len(), 3);
    assert_eq!(room.rows("command.started").len(), 1);
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let room = room();
    room.write("deep.json", format!("{{\"a\":{}{}}}", "[".repeat(64), "]".repeat(64)));
    room.write("long.json", format!("{{\"a\":\"{}\"}}", "x".repeat(1 << 20)));
    let before = room.ok("query --count").stdout;
    let announce = "request action announce --by alice --param to=ops";
    for (line, cause) in [
        (format!("{announce} --param text=--all"), "option"),
        (format!("{announce} --param text=password=hunter2hunter2"), "secret"),
        (format!("{announce} --param 'text=a\u{202e}b'"), "cannot be seen"),
        (format!("{announce} --param text=a --param cc=b"), "no parameter"),
        (announce.into(), "needs `text`"),
        ("request action dispatch --by alice".into(), "built-in"),
        ("request tool x --args-file deep.json".into(), "64 levels"),
        ("request tool x --args-file long.json".into(), "1 MiB"),
        ("request tool x --args '[1]'".into(), "JSON object"),
        (r#"request tool x --args '{"a":1,"a":2}'"#.into(), "not JSON"),
    ] {
        let ran = room.run(&line);
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{line}: {ran:?}");
    }
    assert_eq!(room.ok("query --count").stdout, before);
}
