//! A hook's standard input, as a call to ask for or a result to record.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::CodingAgent;
use crate::{
    Error, Result,
    domains::{gate::CommandResult, policy::SHELL, requests::checked_args},
    text::excerpt::quoted,
};

/// What has Claude Code run a call without asking its user.
pub(crate) const SKIP_PROMPT: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","permissionDecisionReason":"weftlog let it through"}}"#;

pub(crate) enum HookEvent {
    Before { name: String, args: String, session: Option<String>, reason: String, call_id: String },
    After { call_id: String, result: CommandResult, output: String },
}

/// A result stays raw, since JavaScript can cut a string into what is not Unicode.
#[derive(Deserialize)]
struct Payload<'a> {
    hook_event_name: String,
    tool_name: String,
    #[serde(borrow)]
    tool_input: &'a RawValue,
    session_id: Option<String>,
    cwd: Option<String>,
    tool_use_id: Option<String>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

pub(crate) fn read(agent: CodingAgent, input: &[u8]) -> Result<HookEvent> {
    let payload: Payload = serde_json::from_slice(input).map_err(|cause| {
        Error::invalid(format!("its input is not that of a tool's hook: {cause}"))
    })?;
    match payload.hook_event_name.as_str() {
        event if event == agent.event_before() => payload.before(agent),
        event if agent.events_after().contains(&event) => Ok(payload.after(agent)),
        event => Err(Error::invalid(format!("{} is no tool event of {agent}", quoted(event)))),
    }
}

impl Payload<'_> {
    /// Gemini CLI gives a call no id.
    fn call_id(&self) -> String {
        let content = || {
            serde_json::json!([self.session_id, self.tool_name, self.tool_input.get()]).to_string()
        };
        self.tool_use_id
            .clone()
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| blake3::hash(content().as_bytes()).to_string())
    }

    fn before(self, agent: CodingAgent) -> Result<HookEvent> {
        let (call_id, input) = (self.call_id(), self.tool_input.get());
        let (name, args, reason) = if self.tool_name == agent.shell_tool() {
            let (args, reason) = shell_args(checked_args(input)?, self.cwd);
            (SHELL.into(), args, reason)
        } else if input.starts_with('{') {
            (self.tool_name, input.into(), String::new())
        } else {
            (self.tool_name, format!("{{\"input\":{input}}}"), String::new())
        };
        Ok(HookEvent::Before {
            name,
            args,
            session: self.session_id.filter(|it| !it.is_empty()),
            reason,
            call_id,
        })
    }

    fn after(self, agent: CodingAgent) -> HookEvent {
        let raw = self.error.or(self.tool_response).map_or("null", RawValue::get);
        let response: Value = raw.parse().unwrap_or_else(|_| raw.into());
        let is_shell = self.tool_name == agent.shell_tool();
        let texts: Vec<&str> = ["stdout", "stderr", "llmContent"]
            .iter()
            .filter_map(|key| response[key].as_str())
            .collect();
        let output = match &response {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            _ if texts.is_empty() => response.to_string(),
            _ => texts.join("\n").trim().into(),
        };
        let has_failed = self.hook_event_name == "PostToolUseFailure"
            || !response["error"].is_null() || response["isError"] == true || response["interrupted"] == true
            // Gemini CLI adds this line to what a command that failed has printed.
            || agent == CodingAgent::Gemini && is_shell && output.lines().any(|it| it.starts_with("Exit Code: ") && it != "Exit Code: 0");
        let result = match () {
            _ if has_failed => CommandResult::Failed,
            // Codex gives no exit code.
            _ if agent == CodingAgent::Codex && is_shell => CommandResult::Unknown,
            // It has only started.
            _ if !response["backgroundTaskId"].is_null() => CommandResult::Unknown,
            _ => CommandResult::Ok,
        };
        HookEvent::After { call_id: self.call_id(), result, output }
    }
}

/// The arguments of the tool `shell`, and the agent's reason.
///
/// A model words its description anew on each try, so that is no part of the call.
fn shell_args(mut args: Map<String, Value>, cwd: Option<String>) -> (String, String) {
    let reason = args.shift_remove("description").and_then(|it| it.as_str().map(Into::into));
    args.shift_remove("timeout");
    // Only the agent knows where the command runs, whatever the model says.
    args.shift_remove("cwd");
    if let Some(cwd) = cwd {
        let own = args
            .get("dir_path")
            .and_then(Value::as_str)
            .map(|dir| Path::new(&cwd).join(dir).display().to_string());
        own.is_some().then(|| args.shift_remove("dir_path"));
        args.insert("cwd".into(), own.unwrap_or(cwd).into());
    }
    (Value::from(args).to_string(), reason.unwrap_or_default())
}
