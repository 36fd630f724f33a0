//! `hook install`, `hook uninstall`, and what `doctor` makes of an installation.

use std::{fs, process::Command};

use serde_json::Value;

use super::{hook::before, starter};
use crate::{bench::Ran, gate::room::Room};

const SETTINGS: &str = ".claude/settings.json";

fn read(room: &Room, name: &str) -> String {
    fs::read_to_string(room.dir().join(name)).unwrap()
}

#[test]
fn the_users_settings_are_kept_byte_for_byte() {
    let room = starter();
    fs::create_dir(room.dir().join(".claude")).unwrap();
    for own in [
        "{\n    \"id\": 12345678901234567890123,\n    \"model\": \"x\"\n}\n",
        "\u{feff}{\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{\"hooks\": [{\"command\": \"lint\"}]}\r\n\t\t]\r\n\t}\r\n}",
        r#"{"hooks":{"Stop":[]},"a":1}"#,
    ] {
        room.write(SETTINGS, own);
        room.ok("hook install claude-code --wait 5");
        room.ok("hook install claude-code");
        assert_eq!(read(&room, SETTINGS).matches(" hook claude-code").count(), 3);
        assert!(room.ok("hook install claude-code").stdout.contains("unchanged"));
        room.ok("doctor");
        room.ok("hook uninstall claude-code");
        assert_eq!(read(&room, SETTINGS), own);
    }
    for broken in ["{\"a\":1,}", "[]", "{\"hooks\":1}", "{\"hooks\":{},\"hooks\":{}}"] {
        room.write(SETTINGS, broken);
        assert_eq!(
            (room.run("hook install claude-code").code, read(&room, SETTINGS).as_str()),
            (2, broken)
        );
    }
    room.ok("hook uninstall codex");
    assert!(!room.dir().join(".codex").exists());
}

#[test]
fn the_installed_line_keeps_to_its_ledger_and_blocks_when_its_program_is_missing() {
    let room = starter();
    room.ok("hook install codex --wait 0");
    let settings: Value = read(&room, ".codex/hooks.json").parse().unwrap();
    let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    room.write("open.toml", "requests.otherwise = 'allow'");
    room.ok("init --ledger sub/.weftlog --policy open.toml");
    let run = |line: &str, command: &str| {
        let input = fs::File::open(room.write("input.json", before(command).to_string())).unwrap();
        Ran::from(
            Command::new("/bin/sh")
                .args(["-c", line])
                .current_dir(room.dir().join("sub"))
                .env_clear()
                .stdin(input)
                .output()
                .unwrap(),
        )
    };
    assert_eq!(run(line, "ls").code, 0);
    let asked = run(line, "make");
    assert_eq!((asked.code, asked.stderr.lines().count()), (2, 1), "{asked:?}");
    let missing = run(&line.replace(env!("CARGO_BIN_EXE_weftlog"), "/nowhere/weftlog"), "ls");
    assert!(missing.code == 2 && missing.stderr.contains("did not run"), "{missing:?}");
}

#[test]
fn doctor_finds_each_way_in_which_a_hook_fails_open() {
    let room = starter();
    assert_eq!(room.run("hook check").code, 1);
    room.ok("hook install claude-code");
    let good = read(&room, SETTINGS);
    for (from, to, words) in [
        ("\"block\"", "\"warn\"", "onFailure"),
        ("340", "60", "gives up after 60 s"),
        ("\"*\"", "\"Bash\"", "`matcher`"),
        (env!("CARGO_BIN_EXE_weftlog"), "/nowhere/weftlog", "is missing"),
        ("\"PreToolUse\"", "\"Stop\"", "does not run before"),
        ("{\n", "{\"disableAllHooks\":true,\n", "turned off"),
        ("{\n", "{,\n", "not JSON"),
    ] {
        room.write(SETTINGS, good.replace(from, to));
        let ran = room.run("doctor");
        assert!(ran.code == 1 && ran.stdout.contains(words), "{words}: {ran:?}");
    }
}

#[test]
fn doctor_warns_of_an_allow_for_a_shell_or_an_interpreter() {
    let room = Room::new(
        "requests.rules = [{ name = 'r', then = 'allow', commands = ['bash', 'python3.12 -c', 'sudo', 'env A=1 node', 'python -m pytest', 'timeout 5 ls', 'ls'] }]",
    );
    let printed = room.run("doctor").stdout;
    assert!(
        printed.contains("an interpreter (`bash`, `python3.12 -c`, `sudo`, `env A=1 node`)"),
        "{printed}"
    );
}

#[test]
fn a_second_hook_for_the_same_gate_is_refused_or_reported() {
    let room = starter();
    fs::create_dir(room.dir().join("home")).unwrap();
    room.ok("hook install claude-code");
    let refused = room.run("hook install claude-code --dir home");
    assert!(refused.stderr.contains("two approvals"), "{}", refused.stderr);
    assert!(!room.dir().join("home").join(SETTINGS).exists());

    fs::create_dir(room.dir().join("home/.claude")).unwrap();
    room.write(&format!("home/{SETTINGS}"), read(&room, SETTINGS));
    let mut check = room.command("hook check");
    let checked = check.env("HOME", room.dir().join("home")).output().unwrap();
    assert!(!checked.status.success());
    assert!(String::from_utf8_lossy(&checked.stdout).contains("two approvals"));
}
