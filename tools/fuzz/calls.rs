//! Seeds for the targets that take an agent's calls.

use serde_json::json;

use super::{run_check, seeds};

const LINES: [&str; 7] = [
    r#"git status && grep -n 'a b' "c\"d" e\ f 2>&1 | head -3 # note"#,
    "sudo -u app env A=1 timeout 5 nice rm -rf build",
    r#"bash -lc 'eval "rm $x"'; find . -exec sh -c "rm {}" \; | xargs -n1 rm"#,
    "for x in *; do case $x in a) rm `ls` $(pwd) <(id);; esac; done",
    "cat <<E >/dev/null\n$(rm a)\nE\nf() { [[ -f ${a:-b} ]] || ((i++)); }",
    "echo {a,b} $'\\x41' ~/z src/*.rs \\\n  é",
    "cat .env",
];

#[test]
fn shell_lines() {
    run_check("shell_lines", 2000, seeds(LINES));
}

#[test]
fn hook_payloads() {
    let shell = LINES.map(|command| json!({
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "session_id": "s", "cwd": "/srv",
        "tool_use_id": "t", "tool_input": {"command": command, "description": "why", "timeout": 5},
    }));
    let others = [
        json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "cwd": "/srv",
               "tool_input": {"command": "curl -u bob:hunter2 host", "dir_path": "app"}}),
        json!({"hook_event_name": "PreToolUse", "tool_name": "Write",
               "tool_input": {"file_path": ".git/config", "content": "token=abc", "n": [1.5, null]}}),
        json!({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {},
               "tool_response": {"stdout": "ok", "interrupted": false}}),
    ];
    run_check("hook_payloads", 1500, seeds(shell.iter().chain(&others).map(ToString::to_string)));
}

#[test]
fn mcp_lines() {
    let lines = [
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"rm","arguments":{"n":1.50},"_meta":{"progressToken":"p"},"requestState":"s"}}"#,
        r#"[{"jsonrpc":"2.0","id":"a","method":"tools/list"},{"method":"tools\/cal"}]"#,
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"text":"ok"}],"resultType":"input_required"}}"#,
    ];
    run_check("mcp_lines", 5000, seeds(lines));
}
