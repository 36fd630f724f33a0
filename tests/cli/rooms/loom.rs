//! Standing in for `loom-daemon concierge`. Every path, `HOME` included, is in the scratch directory.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener},
    process::Command,
    sync::mpsc,
    thread,
};

use serde_json::{Value, json};

use super::{CONFIG, assert_refused, safehouse::Safehouse};
use crate::{
    bench::{Bench, Ran},
    gate::room::{ALICE, BOB, Room},
};

fn put(room: &Room, name: &str, contents: impl ToString) {
    fs::create_dir_all(room.dir().join(name).parent().unwrap()).unwrap();
    room.write(name, contents.to_string());
}

fn workspace() -> (Room, Safehouse) {
    let mut bench = Bench::empty();
    bench.now = Some("2026-03-04T09:00:00Z".into());
    let (house, room) = (Safehouse::at(&bench.dir().join("house.sock")), Room(bench));
    let safehouse = json!({
        "enabled": true, "socket": "house.sock", "rooms": {"signal": "ops"},
        "concierge": {"allowedSenders": [ALICE]},
    });
    put(&room, ".loom/config.json", json!({"terminals": [], "safehouse": safehouse}));
    (room, house)
}

fn init(room: &Room, flags: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = room.command(&format!("init --from-loom --clock manual {flags}"));
    command.env_clear().env("HOME", room.dir().join("home")).envs(variables.iter().copied());
    command.envs(room.now.iter().map(|now| ("WEFTLOG_NOW", now))).output().unwrap().into()
}

fn adopted() -> (Room, Safehouse) {
    let (room, house) = workspace();
    assert_eq!(init(&room, "--daemon weftlog", &[]).code, 0);
    (room, house)
}

#[test]
fn looms_layers_are_merged_as_loom_merges_them() {
    let (room, _house) = workspace();
    let layer = |concierge| json!({"safehouse": {"concierge": concierge}});
    let defaults =
        layer(json!({"maxTurnsPerDay": 7, "maxMessagesPerTick": 2, "persona": "helper"}));
    put(&room, "home/.local/share/loom/config/defaults.json", defaults);
    let project =
        json!({"allowedSenders": [" @Bob:example.org", "carol"], "maxMessagesPerTick": 99});
    put(&room, ".loom-project/project.json", layer(project));
    put(&room, ".loom-local/local.json", "{ broken");
    let variables = [
        ("LOOM_SAFEHOUSE_CONCIERGE_MAX_TURNS", "0"),
        ("LOOM_SAFEHOUSE_CONCIERGE_MAX_NARRATIONS", "3"),
        ("LOOM_SAFEHOUSE_CONCIERGE_PERSONA", " "),
    ];
    let ran = init(&room, "", &variables);
    for words in [
        "local.json counts as empty",
        "`carol` is no Matrix id",
        "add `helper` to it",
        "every relay is refused",
    ] {
        assert!(ran.stderr.contains(words), "{words}: {ran:?}");
    }
    let expected = json!({
        "enabled": true, "persona": "helper", "allowedSenders": [BOB], "room": null,
        "maxMessagesPerTick": 50, "maxTurnsPerDay": 7, "maxNarrationsPerDay": 3, "relayAuthorized": false,
    });
    assert_eq!(room.agent_ok("check --json").json(), expected);
    assert_eq!(room.column("room.attached", "daemon"), ["loom"]);
}

#[test]
fn a_set_up_that_fails_leaves_nothing_behind_and_overwrites_nothing() {
    let (room, _house) = workspace();
    let is_clean = || !room.dir().join(".weftlog").exists() && room.lines("weftlog.toml").len() < 2;
    let ran = init(&room, "--daemon weftlog", &[("LOOM_SAFEHOUSE_CHATOPS_SENDERS", ALICE)]);
    assert!(ran.code == 2 && ran.stderr.contains("only one program") && is_clean(), "{ran:?}");
    let ran = init(&room, "--ledger .loom", &[]);
    assert!(ran.code > 1 && !room.dir().join("weftlog.toml").exists(), "{ran:?}");
    room.write("weftlog.toml", "# mine");
    assert!(init(&room, "", &[]).code == 2 && is_clean());
    put(&room, ".loom-local/local.json", json!({"safehouse": {"concierge": {"maxTurns": 1}}}));
    assert!(init(&room, "--config new.toml", &[]).stderr.contains("maxTurns"));
    let nowhere = init(&Room(Bench::empty()), "", &[]);
    assert!(nowhere.code == 2 && nowhere.stderr.contains("no Loom configuration"), "{nowhere:?}");
}

#[test]
fn weftlog_stops_answering_if_loom_starts_to() {
    let (room, house) = adopted();
    let chatops = json!({"safehouse": {"chatops": {"allowedSenders": [ALICE]}}});
    put(&room, ".loom-local/local.json", chatops);
    house.say(ALICE, "@loom_daemon dispatch 7");
    assert_refused(&room.agent("listen --secs 0"), "transport-unavailable", "only one program");
    assert!(room.rows("command").is_empty());
}

#[test]
fn looms_own_commands_run_a_turn_through_the_shim() {
    let (room, house) = workspace();
    let shim = init(&room, r#"--daemon weftlog --config "it's mine.toml""#, &[]).stdout;
    for (name, script) in
        [("bin/loom-daemon", shim), ("real/loom-daemon", "#!/bin/sh\necho real $1".into())]
    {
        put(&room, name, script);
        fs::set_permissions(room.dir().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let shell = |line: &str| {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("loom-daemon {line}")]).current_dir(room.dir().join("real"));
        command.env_clear().env("PATH", format!("{0}/bin:{0}/real", room.dir().display()));
        let ran = Ran::from(command.output().unwrap());
        assert_eq!(ran.code, 0, "{line}: {ran:?}");
        ran.stdout
    };
    assert_eq!(shell("status"), "real status\n");
    house.say(ALICE, "@loom_concierge please dispatch #42");
    let cited = format!("--sender {ALICE} --body 'please dispatch #42'");
    assert!(shell("concierge check").contains("relay authorized:   yes"));
    assert!(shell("concierge digest").starts_with("said: daemon digest"));
    assert!(shell("concierge narrate-watches").starts_with("nothing to narrate"));
    shell("concierge budget --begin-turn --turn 1");
    assert!(shell("concierge listen --secs 20").contains("please dispatch #42"));
    assert!(shell(&format!("concierge propose {cited}")).contains("confirmable"));
    shell("concierge say --body 'Shall I run `dispatch 42`?'");
    house.say(ALICE, "yes 42");
    assert!(shell("concierge listen --secs 20").contains("yes 42"));
    let yes = format!("--affirm-sender {ALICE} --affirm-body 'yes 42'");
    let relay = format!("concierge relay --verb dispatch --arg 42 --turn 1 {cited} {yes}");
    assert_eq!(shell(&relay), "sent: dispatch 42\n");
    assert!(house.sent().last().unwrap().contains("failed:\ncannot reach Loom's daemon"));
}

#[test]
fn the_digest_and_status_tell_what_looms_files_list() {
    let (room, house) = adopted();
    let sweep = |issue, repo| json!({"repo": repo, "issue": issue, "pid": 1, "started_at": "2026-03-04T08:45:00Z"});
    let entries = json!([sweep(100, "/src/loom"), sweep(9, "/src/a`pp\n/"), "junk"]);
    put(&room, "home/.loom/sweeps.json", json!({"version": 1, "entries": entries}));
    let watch = json!({"id": "w", "kind": "pr", "number": 5, "repo": "o/r", "registered_at": "2026-03-04T08:00:00Z"});
    put(&room, "home/.loom/watches.json", json!({"version": 1, "watches": [watch]}));
    let listed = "2 running: dispatch #9 in app (15m), dispatch #100 in loom (15m); 1 watched: watch #5 in o/r (60m)";
    let head = room.ok("query --count").stdout;
    assert_eq!(
        room.agent_ok("digest --dry-run").stdout,
        format!("would say: daemon digest — {listed}\n")
    );
    assert_eq!(room.ok("query --count").stdout, head);
    assert_eq!(room.agent_ok("digest").stdout, format!("said: daemon digest — {listed}\n"));
    assert!(room.agent_ok("digest --now 2026-03-04T09:30:00Z").stdout.starts_with("suppressed"));
    house.say(ALICE, "@loom_daemon status");
    room.heard();
    assert_eq!(house.sent()[1], format!("loom_daemon > *: status: {listed}"));
    put(&room, "home/.loom/sweeps.json", "{ half written");
    assert!(room.agent_ok("digest").stdout.starts_with("said: daemon digest — 1 watched"));
}

#[test]
fn each_watch_result_is_said_once_whatever_happens_to_the_log() {
    let (room, house) = adopted();
    let result = |number: u32| {
        let line = json!({
            "id": format!("w{number}"), "kind": "pr", "number": number, "outcome": "merged",
            "resolved_at": "2020-01-01T00:00:00Z", "summary": "all\n done",
        });
        format!("{line}\n")
    };
    let log = |text: String| put(&room, "home/.loom/logs/watch-results.log", text);
    let said =
        |label: &str, number| format!("{label}: watch resolved — #{number} merged: all done\n");
    put(&room, ".loom/concierge/watch-narration.json", json!({"lines": 1, "ids": ["w1"]}));
    log(result(1) + "not json\n" + &result(2) + &result(3)[..20]);
    assert_eq!(room.agent_ok("narrate-watches --dry-run").stdout, said("would say", 2));
    house.state().is_cut_off = true;
    assert_refused(&room.agent("narrate-watches"), "transport-unavailable", "");
    house.state().is_cut_off = false;
    assert_eq!(room.agent_ok("narrate-watches").stdout, said("said", 2));
    log(result(1) + &result(3) + &result(2));
    assert_eq!(room.agent_ok("narrate-watches").stdout, said("said", 3));
    assert_eq!(room.agent_ok("narrate-watches").stdout, "nothing to narrate\n");
    assert_eq!(house.sent().len(), 2);
    assert_eq!(room.agent_ok("budget --json").json()["narrations_today"], 2);
}

#[test]
fn accepted_commands_go_to_the_daemons_socket_once() {
    let (room, house) = adopted();
    fs::create_dir_all(room.dir().join("home/.loom")).unwrap();
    let listener = UnixListener::bind(room.dir().join("home/.loom/loom-daemon.sock")).unwrap();
    let replies = [
        json!({"type": "SweepDispatched", "payload": {"sweep_id": "sweep-issue-42-1", "pid": 1}}),
        json!({"type": "Error", "payload": {"message": "no such issue"}}),
        Value::Null,
        json!({"type": "SweepCancelled", "payload": {"sweep_id": "sweep-1", "was_running": false}}),
    ];
    let (taken, requests) = mpsc::channel::<Value>();
    thread::spawn(move || {
        for (reply, mut stream) in replies.into_iter().zip(listener.incoming().flatten()) {
            let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
            taken.send(line.parse().unwrap()).unwrap();
            (!reply.is_null()).then(|| writeln!(stream, "{reply}").unwrap());
        }
    });
    for command in ["dispatch 42", "unblock 7", "watch 8", "cancel sweep-1"] {
        house.say(ALICE, &format!("@loom_daemon {command}"));
    }
    room.heard();
    assert_eq!(room.rows("command.finished").len(), 3);
    house.say(ALICE, &format!("@loom_daemon confirm {}", room.column("nonce.issued", "nonce")[0]));
    room.heard();
    room.ok(&format!("outbox run {CONFIG}"));
    let root = room.dir().canonicalize().unwrap();
    let dispatch = json!({
        "kind": {"type": "Issue", "value": 42}, "idempotency_key": "chatops-issue-42", "force": false,
        "model": null, "effort": null, "depends_on": null, "workspace_root": root,
    });
    let watch = json!({"kind": "issue", "number": 8, "repo": null, "note": "through weftlog", "workspace_root": root});
    assert_eq!(
        requests.try_iter().collect::<Vec<_>>(),
        [
            json!({"type": "DispatchSweep", "payload": dispatch}),
            json!({"type": "ClearQuarantine", "payload": {"issue": 7, "workspace_root": root}}),
            json!({"type": "RegisterWatch", "payload": watch}),
            json!({"type": "CancelSweep", "payload": {"sweep_id": "sweep-1", "grace_secs": 10, "workspace_root": root}}),
        ]
    );
    assert_eq!(room.column("command.finished", "result"), ["ok", "failed", "unknown", "ok"]);
    let sent = house.sent().join("\n");
    for words in ["dispatched sweep-issue-42-1", "no such issue", "sweep-1 was not running"] {
        assert!(sent.contains(words), "{sent}");
    }
}

#[test]
fn status_names_each_live_sweep_by_its_id() {
    let (room, house) = adopted();
    let mut ended = Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    let sweep = |issue, pid| json!({"repo": "/src/app", "issue": issue, "pid": pid, "started_at": "2026-03-04T08:45:00Z"});
    let entries = [sweep(8, ended.id()), sweep(9, std::process::id())];
    put(&room, "home/.loom/sweeps.json", json!({"version": 1, "entries": entries}));
    let listener = UnixListener::bind(room.dir().join("home/.loom/loom-daemon.sock")).unwrap();
    // It answers once, so the second status has the id from the ledger.
    let daemon = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
        let in_flight = [json!({"sweep_id": "sweep-issue-9-17", "pid": std::process::id()})];
        let reply = json!({"type": "DaemonStatus", "payload": {"in_flight": in_flight}});
        writeln!(stream, "{reply}").map(|()| line).unwrap()
    });
    for _ in 0..2 {
        house.say(ALICE, "@loom_daemon status");
        room.heard();
    }
    let said = "loom_daemon > *: status: 1 running: dispatch #9 in app as sweep-issue-9-17 (15m)";
    assert_eq!(house.sent(), [said; 2]);
    assert_eq!(daemon.join().unwrap(), r#"{"type":"DaemonStatus"}"#);
}
