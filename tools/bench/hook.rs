//! A coding agent's hook, for a call that the starter policy allows, through a server.

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::json;

use super::{
    Binary, Report, Result, process,
    report::{Goal, median},
};

const ROUNDS: u64 = 500;

pub(super) fn measure(dir: &Path, binary: &Binary, report: &mut Report) -> Result {
    let (ledger, input) = (dir.join("hook"), dir.join("hook.json"));
    process::time(binary.on(&ledger, &["init", "--starter", "coding-agent"]))?;
    let token = binary
        .on(&ledger, &["token", "create", "--role", "agent"])
        .stdout(Stdio::piped())
        .output()?
        .stdout;
    let server = binary.serve(&ledger)?;
    let command = |args: &[&str]| -> Result<Command> {
        let mut command = Command::new(&binary.0);
        command.args(args).env_clear().stdin(File::open(&input)?).stdout(Stdio::null());
        command.env("WEFTLOG_URL", &server.url).env("WEFTLOG_TOKEN", str::from_utf8(&token)?);
        Ok(command)
    };
    let (mut hooks, mut versions) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let call = json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/srv/app", "tool_use_id": format!("call-{round}"),
            "tool_name": "Bash", "tool_input": {"command": format!("git status && grep -n {round} src/main.rs | head")},
        });
        fs::write(&input, call.to_string())?;
        hooks.push(process::time(command(&["hook", "claude-code", "--wait", "0"])?)?);
        versions.push(process::time(command(&["--version"])?)?);
    }
    report.row(
        ("An allowed call's hook, served", 0),
        median(&hooks),
        ("`weftlog --version`", median(&versions)),
        Goal::AtMost(1.5),
    );
    Ok(())
}
