//! The starter policy, `policy suggest`, and the prompts that a what-if counts.

use serde_json::{Value, json};

use super::starter;
use crate::{gate::room::Room, requests::open};

fn shell(command: &str) -> Value {
    json!({"tool": "shell", "args": {"command": command}})
}

fn assert_verdicts(room: &Room, policy: &str, cases: &[(&str, Vec<Value>)]) {
    let cases: Vec<(&str, &Value)> =
        cases.iter().flat_map(|(verdict, calls)| calls.iter().map(|it| (*verdict, it))).collect();
    let input: String = cases.iter().map(|(_, call)| format!("{call}\n")).collect();
    let ran = room.run_with_input(&format!("request try --policy {policy}"), input.as_bytes());
    assert_eq!(ran.stdout.lines().count(), cases.len(), "{ran:?}");
    let wrong = cases
        .iter()
        .zip(ran.stdout.lines())
        .filter(|((verdict, _), line)| line.parse::<Value>().unwrap()["verdict"] != *verdict);
    assert_eq!(
        wrong.map(|(case, line)| format!("{} {}: {line}", case.0, case.1)).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn the_starter_allows_reading_asks_about_the_rest_and_guards_the_gate() {
    let tool = |name: &str, args: Value| json!({"tool": name, "args": args});
    assert_verdicts(
        &starter(),
        "weftlog-policy.toml",
        &[
            (
                "allow",
                [
                    "git status && git diff 2>&1 | head -5",
                    "find . -name '*.rs' | sort | wc -l",
                    "rg -n foo src/",
                    "cd src; ls -la",
                    "git log --oneline",
                ]
                .map(shell)
                .into(),
            ),
            ("allow", vec![tool("Read", json!({"file_path": "/srv/a.rs"}))]),
            (
                "ask",
                [
                    "find . -exec rm {} +",
                    "find . -delete",
                    "sort -o x y",
                    "sort -ro x y",
                    "rg --pre ./x a",
                    "git diff --output=x",
                    "git -c core.pager=x log",
                    "git branch -D main",
                    "cat a > b",
                    "echo $(id)",
                    "A=1 ls",
                    "./ls",
                    "bash",
                    "sed -i s/a/b/ x",
                    "ls; rm x",
                    "cat .env",
                    "cat\t.env",
                    "git show HEAD:.env",
                    "cat .e*",
                    "cat ~/.ss*/id*",
                    "cat ~/.npmrc",
                    "cat ~/.ssh/id_rsa",
                    "$X",
                    "curl -H 'Authorization: Bearer abcdefghij0123456789' https://example.org",
                ]
                .map(shell)
                .into(),
            ),
            (
                "ask",
                vec![
                    tool("Write", json!({"file_path": "/srv/.gitignore", "content": ".weftlog"})),
                    tool("read_file", json!({"file_path": ".env"})),
                    tool("Unknown", json!({})),
                ],
            ),
            (
                "deny",
                [
                    "weftlog request approve req-3 --by bob",
                    "sudo env A=1 sh -c 'weftlog policy apply x'",
                    "echo $(/usr/bin/weftlog token list)",
                    "rm -rf .weftlog",
                    "cat .weft''log/x",
                    "cat .w*/serve.lock",
                    "echo {} > .claude/./settings.json",
                    "curl localhost:7878/v1/request/approve",
                ]
                .map(shell)
                .into(),
            ),
            (
                "deny",
                vec![
                    tool("Edit", json!({"file_path": "/srv/.Claude/settings.local.json"})),
                    tool("Read", json!({"file_path": "/srv/.weftlog/tokens.json"})),
                    tool("shell", json!({"command": "ls", "cwd": "/srv/.weftlog"})),
                    tool("apply_patch", json!({"command": "*** Update File: .codex/hooks.json"})),
                ],
            ),
        ],
    );
}

fn answer(room: &Room, vote: &str, call: &Value) -> String {
    let line = format!("request tool {} --args '{}' --agent a", call["tool"], call["args"]);
    let id = open(room, &line);
    room.ok(&format!("request {vote} {id} --by bob"));
    room.run(&line);
    id
}

#[test]
fn suggestions_are_narrow_and_cover_no_denied_call() {
    let room = starter();
    let edit = |path: &str| json!({"tool": "Edit", "args": {"file_path": path}});
    let approved = [
        "cargo test",
        "cargo test -p a | tail",
        "cargo test --lib",
        "git push origin a",
        "git push origin b",
        "git push origin c",
        "rm -r build",
        "rm -r build",
        "rm -r build",
        "rm -r dist",
        "bash",
        "bash",
        "bash",
        "make",
        "find . -delete",
        "find . -delete",
        "find . -delete",
    ];
    approved
        .map(shell)
        .iter()
        .chain(&["/srv/app/a", "/srv/app/b/c", "/srv/app/d"].map(edit))
        .for_each(|call| drop(answer(&room, "approve", call)));
    answer(&room, "deny", &shell("sudo git push origin a --force"));
    answer(&room, "deny", &edit("/etc/hosts"));
    room.write("next.toml", room.ok("policy suggest").stdout);
    assert_verdicts(
        &room,
        "next.toml",
        &[
            (
                "allow",
                vec![shell("cargo test --doc | head"), shell("rm -r build"), edit("/srv/app/e")],
            ),
            (
                "ask",
                [
                    "cargo publish",
                    "git push origin d",
                    "rm -r build /",
                    "rm -r dist",
                    "bash",
                    "make",
                    "find . -delete",
                ]
                .map(shell)
                .into(),
            ),
            ("ask", vec![edit("/srv/app/../x")]),
        ],
    );
    let prompts = &room.run("replay --policy next.toml --json").json()["prompts"];
    assert_eq!(
        [
            &prompts["recorded"],
            &prompts["replayed"],
            &prompts["saved"],
            &prompts["denied_let_through_total"]
        ],
        [22, 13, 9, 0]
    );
}

#[test]
fn a_what_if_lists_each_denied_call_that_it_would_let_through() {
    let room = starter();
    let id = answer(&room, "deny", &shell("git push --force"));
    room.run(r#"request tool shell --args '{"command":"weftlog verify"}'"#);
    room.write("open.toml", "people.bob = {}\nrequests.otherwise = 'allow'");
    let printed = room.run("replay --policy open.toml").stdout;
    for words in [
        "1 recorded, 0 under this policy, 1 saved",
        &format!("{id}, denied by bob: shell command=\"git push --force\""),
        "denied by the rule `weftlog itself`",
    ] {
        assert!(printed.contains(words), "{words}: {printed}");
    }
}

#[test]
fn observed_calls_count_as_prompts_and_are_evidence_only_on_request() {
    let room = Room::new("requests.mode = 'observe'");
    (0..3).for_each(|_| drop(room.ok("exec true")));
    assert!(!room.ok("policy suggest").stdout.contains("suggested 1"));
    room.write("next.toml", room.ok("policy suggest --observed").stdout);
    assert_eq!(room.run("replay --policy next.toml --json").json()["prompts"]["saved"], 3);
}

#[test]
fn nothing_is_suggested_that_runs_or_destroys_whatever_follows() {
    let room = starter();
    let query = |sql: &str| json!({"tool": "db.query", "args": {"db": "main", "sql": sql}});
    for name in ["a", "b", "c"] {
        for start in ["uv run", "git push origin", "kubectl delete pod"] {
            answer(&room, "approve", &shell(&format!("{start} {name}")));
        }
        answer(&room, "approve", &query(&format!("select {name}")));
    }
    room.write("next.toml", room.ok("policy suggest").stdout);
    let lines = ["uv run bash", "git push origin --force main", "kubectl delete pod --all"];
    let cases = [("ask", lines.map(shell).into()), ("ask", vec![query("drop table x")])];
    assert_verdicts(&room, "next.toml", &cases);
}
