//! Running a command through the Loom daemon's socket: one JSON line each way.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::LoomSettings;
use crate::{
    domains::gate::{Command, CommandResult, Verb},
    system::{cancel::Cancel, socket::Lines},
};

/// weftlog answers `status` itself, from Loom's files.
pub(crate) const VERBS: [Verb; 4] = [Verb::Dispatch, Verb::Cancel, Verb::Unblock, Verb::Watch];
const REPLY_LIMIT: Duration = Duration::from_secs(30);
const STATUS_LIMIT: Duration = Duration::from_secs(2);
const CANCEL_GRACE_SECS: u32 = 10;
const OUTPUT_CHARS_MAX: usize = 4096;

/// How the command ended, and what to say of it.
pub(crate) fn run(settings: &LoomSettings, command: &Command) -> (CommandResult, String) {
    let workspace = settings.workspace.clone().map(|it| it.canonicalize().unwrap_or(it));
    let (Some(socket), Some(request)) = (&settings.socket, request(command, workspace.as_deref()))
    else {
        return (CommandResult::Failed, "Loom's daemon has no such command".into());
    };
    let mut lines = match Lines::connect(socket) {
        Ok(lines) => lines,
        Err(cause) => {
            return (CommandResult::Failed, format!("cannot reach Loom's daemon: {cause}"));
        }
    };
    let deadline = Instant::now() + REPLY_LIMIT;
    let reply = lines.write(&request).and_then(|()| lines.read(deadline, &Cancel::default()));
    let (result, output) = match reply {
        Ok(line) => outcome(command, &serde_json::from_slice(&line).unwrap_or_default()),
        // It may have acted before it fell silent.
        Err(cause) => (CommandResult::Unknown, format!("Loom's daemon gave no answer: {cause}")),
    };
    (result, output.chars().take(OUTPUT_CHARS_MAX).collect())
}

/// The sweeps that the daemon has in flight. There are none if it does not answer soon.
pub(super) fn in_flight(socket: &Path, cancel: &Cancel) -> Vec<Value> {
    let ask = || {
        let mut lines = Lines::connect(socket).ok()?;
        lines.write(&json!({"type": "DaemonStatus"})).ok()?;
        let line = lines.read(Instant::now() + STATUS_LIMIT, cancel).ok()?;
        serde_json::from_slice::<Value>(&line).ok()?["payload"]["in_flight"].as_array().cloned()
    };
    ask().unwrap_or_default()
}

fn request(command: &Command, workspace: Option<&Path>) -> Option<Value> {
    let number = command.target().parse::<u32>().ok();
    let (kind, mut payload) = match command.verb {
        Verb::Dispatch => (
            "DispatchSweep",
            json!({
                "kind": {"type": "Issue", "value": number?},
                "idempotency_key": format!("chatops-issue-{}", number?),
                "force": false,
                "model": null,
                "effort": null,
                "depends_on": null,
            }),
        ),
        Verb::Cancel => {
            ("CancelSweep", json!({"sweep_id": command.target(), "grace_secs": CANCEL_GRACE_SECS}))
        }
        Verb::Unblock => ("ClearQuarantine", json!({"issue": number?})),
        Verb::Watch => (
            "RegisterWatch",
            json!({"kind": "issue", "number": number?, "repo": null, "note": "through weftlog"}),
        ),
        Verb::Status | Verb::Action(_) => return None,
    };
    // With none, a daemon that has several repositories takes its default one.
    payload["workspace_root"] = json!(workspace.map(Path::to_string_lossy));
    Some(json!({"type": kind, "payload": payload}))
}

fn outcome(command: &Command, reply: &Value) -> (CommandResult, String) {
    let (payload, target) = (&reply["payload"], command.target());
    let words = match (&command.verb, reply["type"].as_str().unwrap_or_default()) {
        (Verb::Dispatch, "SweepDispatched") => {
            format!("dispatched {}", payload["sweep_id"].as_str().unwrap_or(target))
        }
        (Verb::Cancel, "SweepCancelled") if payload["was_running"] == false => {
            format!("{target} was not running")
        }
        (Verb::Cancel, "SweepCancelled") => format!("cancelled {target}"),
        (Verb::Unblock, "QuarantineCleared") if payload["was_quarantined"] == false => {
            format!("#{target} was not quarantined")
        }
        (Verb::Unblock, "QuarantineCleared") => format!("cleared #{target}"),
        (Verb::Watch, "WatchRegistered") if payload["already_present"] == true => {
            format!("already watching #{target}")
        }
        (Verb::Watch, "WatchRegistered") => format!("watching #{target}"),
        (_, "Error" | "StructuredError") => {
            let message = payload["message"].as_str().unwrap_or("Loom's daemon gave no reason");
            return (CommandResult::Failed, message.into());
        }
        _ => {
            return (CommandResult::Unknown, "Loom's daemon gave an answer of another kind".into());
        }
    };
    (CommandResult::Ok, words)
}
