//! The hooks, given what the agents send.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{results, starter};
use crate::{
    bench::Ran,
    gate::room::Room,
    requests::{await_pending, show},
    service::server::Server,
};

pub fn before(command: &str) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/srv", "tool_use_id": command, "tool_name": "Bash", "tool_input": {"command": command}})
}

fn with(mut payload: Value, more: Value) -> Value {
    json_patch::merge(&mut payload, &more);
    payload
}

fn hook(room: &Room, line: &str, payload: &Value) -> Ran {
    room.run_with_input(&format!("hook {line} --wait 0"), payload.to_string().as_bytes())
}

fn assert_blocks(ran: &Ran, words: &str) {
    assert!(
        ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(words),
        "{words}: {ran:?}"
    );
}

#[test]
fn leave_is_silent_unless_the_user_chose_otherwise() {
    let room = starter();
    let ran = hook(&room, "claude-code", &before("git status"));
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (0, "", ""));
    let skips = || hook(&room, "claude-code --skip-agent-prompt", &before("ls"));
    assert_eq!(skips().json()["hookSpecificOutput"]["permissionDecision"], "allow");
    room.write("observe.toml", "requests.mode = 'observe'");
    room.ok("policy apply observe.toml");
    let ran = skips();
    assert_eq!((ran.code, ran.stdout.as_str()), (0, ""));
}

#[test]
fn a_call_resumes_under_another_id_and_description() {
    let room = starter();
    let first =
        with(before("make"), json!({"tool_input": {"description": "Build it", "timeout": 9}}));
    assert_blocks(&hook(&room, "claude-code", &first), "make exactly the same call again");
    let id = await_pending(&room);
    let request = show(&room, &id);
    assert_eq!(
        [&request["args"], &request["reason"], &request["asker"]],
        [&json!({"command": "make", "cwd": "/srv"}), &json!("Build it"), &json!("claude-code")]
    );
    room.ok(&format!("request approve {id} --by bob"));
    assert_blocks(
        &hook(&room, "claude-code", &with(before("make"), json!({"cwd": "/"}))),
        "waiting",
    );
    let again = with(before("make"), json!({"tool_use_id": "second"}));
    assert_eq!(hook(&room, "claude-code", &again).code, 0);
    hook(
        &room,
        "claude-code",
        &with(again, json!({"hook_event_name": "PostToolUseFailure", "error": "no rule to make"})),
    );
    assert_eq!(results(&room), [json!("failed"), Value::Null]);
    assert_eq!(room.column("request.done", "output"), ["no rule to make"]);
}

#[test]
fn each_agents_results_are_recorded() {
    let room = starter();
    let gemini = |command: &str| json!({"hook_event_name": "BeforeTool", "session_id": "s", "cwd": "/srv", "tool_name": "run_shell_command", "tool_input": {"command": command, "dir_path": "app"}});
    let long = format!("{}\npassword=hunter2hunter2{}", "x".repeat(9000), " ".repeat(4085));
    for (agent, payload, event, response) in [
        ("claude-code", before("ls"), "PostToolUse", json!({"stdout": long, "stderr": "end"})),
        ("codex", before("ls"), "PostToolUse", json!("a\n")),
        ("gemini", gemini("ls"), "AfterTool", json!({"llmContent": "Output: a"})),
        (
            "gemini",
            gemini("ls b"),
            "AfterTool",
            json!({"llmContent": "Output: none\nExit Code: 2"}),
        ),
    ] {
        assert_eq!(hook(&room, agent, &payload).code, 0);
        assert_eq!(
            hook(
                &room,
                agent,
                &with(payload, json!({"hook_event_name": event, "tool_response": response}))
            )
            .code,
            0
        );
    }
    assert_eq!(results(&room), ["ok", "unknown", "ok", "failed"]);
    assert!(!room.column("request.done", "output")[0].contains("ter2"));
    assert_eq!(
        room.ok("request list --json").json()[2]["args"],
        json!({"command": "ls", "cwd": "/srv/app"})
    );
}

#[test]
fn every_failure_blocks() {
    let mut server = Server::new(starter(), "");
    let twice = r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"rm x","command":"ls"}}"#;
    for input in [
        "",
        "{",
        "[]",
        "{}",
        twice,
        &with(before("ls"), json!({"hook_event_name": "BeforeTool"})).to_string(),
    ] {
        assert_blocks(&server.run_with_input("hook codex", input.as_bytes()), "did not run");
    }
    assert_blocks(&hook(&server, "codex --ledger none", &before("ls")), "did not run");
    assert_blocks(&hook(&server, "codex --config none", &before("ls")), "did not run");
    let input = server.write("input.json", before("ls").to_string());
    let remote = |server: &Server| {
        Ran::from(
            server
                .remote_command("agent", "hook codex --wait 0")
                .stdin(std::fs::File::open(&input).unwrap())
                .output()
                .unwrap(),
        )
    };
    assert_eq!(remote(&server).code, 0);
    server.signal(Signal::SIGSTOP);
    assert_blocks(&remote(&server), "no answer came");
    server.stop(Signal::SIGKILL);
    assert_blocks(&remote(&server), "did not run");
}
