//! Adding the hook to an agent's settings, and taking it out. All else in the file stays as it is.

use std::path::Path;

use serde_json::{Value, json};

use super::{CodingAgent, DEADLINE_SECS};
use crate::{
    Error, Result,
    adapters::agent_setup::{Change, edit_json, json},
};

/// Every agent runs the call if its hook is missing or crashes. With this, the shell blocks it.
const FALLBACK: &str = " || { [ $? = 2 ] || echo 'weftlog could not decide, so this call did not run: its hook is missing or has failed' >&2; exit 2; }";
/// The agent gives the hook this much more than the hook gives itself.
const TIMEOUT_MARGIN_SECS: u64 = 20;

/// The command that an agent runs.
pub(crate) struct HookLine {
    pub program: String,
    /// It names the gate, so that no ledger in the agent's working directory can stand in for it.
    pub env: Vec<(&'static str, String)>,
    pub flags: Vec<String>,
    pub wait_secs: u32,
}

impl HookLine {
    fn command(&self, agent: CodingAgent) -> Result<String> {
        let quote = |word: &str| shlex::try_quote(word).map(String::from).map_err(Error::invalid);
        let env = self.env.iter().map(|(name, value)| Ok(format!("{name}={}", quote(value)?)));
        let words = [
            self.program.clone(),
            "hook".into(),
            agent.to_string(),
            "--wait".into(),
            self.wait_secs.to_string(),
        ];
        Ok(env
            .chain(words.iter().chain(&self.flags).map(|word| quote(word)))
            .collect::<Result<Vec<_>>>()?
            .join(" "))
    }
}

/// Whether an entry among a group's `hooks` runs weftlog's hook.
pub(super) fn is_ours(hook: &Value, agent: CodingAgent) -> bool {
    hook["command"]
        .as_str()
        .is_some_and(|it| it.contains("weftlog") && it.contains(&format!(" hook {agent}")))
}

fn events(agent: CodingAgent) -> impl Iterator<Item = &'static str> {
    [agent.event_before()].into_iter().chain(agent.events_after().iter().copied())
}

pub(crate) fn install(agent: CodingAgent, dir: &Path, line: &HookLine) -> Result<Change> {
    let command = line.command(agent)?;
    let timeout = (u64::from(line.wait_secs) + u64::from(DEADLINE_SECS) + TIMEOUT_MARGIN_SECS)
        * agent.timeout_units_per_sec();
    let group = |event: &str| {
        let mut hook = json!({"type": "command", "command": command, "timeout": timeout});
        if event == agent.event_before() {
            hook["command"] = format!("{command}{FALLBACK}").into();
            agent.has_on_failure().then(|| hook["onFailure"] = "block".into());
        }
        json!({"matcher": "*", "hooks": [hook]})
    };
    edit_json(dir, agent.settings_file(), |text| {
        let text = if text.is_empty() { "{}\n" } else { text };
        events(agent).try_fold(text.to_owned(), |text, event| {
            let settings: Value = text.parse().map_err(Error::invalid)?;
            let has_ours = |group: &&Value| {
                group["hooks"].as_array().is_some_and(|all| all.iter().any(|it| is_ours(it, agent)))
            };
            // Codex trusts a hook by its place too, so one that is right is not moved.
            if settings["hooks"][event]
                .as_array()
                .into_iter()
                .flatten()
                .filter(has_ours)
                .eq([&group(event)])
            {
                return Ok(text);
            }
            json::push(&without_ours(text, agent, event), &["hooks", event], group(event))
        })
    })
}

pub(crate) fn uninstall(agent: CodingAgent, dir: &Path) -> Result<Change> {
    edit_json(dir, agent.settings_file(), |text| {
        Ok(events(agent).fold(text.to_owned(), |text, event| without_ours(text, agent, event)))
    })
}

/// What is then empty goes too.
fn without_ours(mut text: String, agent: CodingAgent, event: &str) -> String {
    loop {
        let settings: Value = text.parse().unwrap_or_default();
        let mut groups = settings["hooks"][event].as_array().into_iter().flatten().enumerate();
        let found = groups.find_map(|(at, group)| {
            Some((at, group["hooks"].as_array()?.iter().position(|it| is_ours(it, agent))?))
        });
        let Some((group, hook)) = found else { return text };
        let (groups, hooks) =
            (&settings["hooks"][event], &settings["hooks"][event][group]["hooks"]);
        let path =
            ["hooks".into(), event.into(), group.to_string(), "hooks".into(), hook.to_string()];
        let is_only = |it: &Value| {
            it.as_array().map(Vec::len).or(it.as_object().map(|it| it.len())) == Some(1)
        };
        let depth = match (is_only(hooks), is_only(groups), is_only(&settings["hooks"])) {
            (false, ..) => 5,
            (_, false, _) => 3,
            (.., false) => 2,
            _ => 1,
        };
        match json::remove(&text, &path[..depth]) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}
