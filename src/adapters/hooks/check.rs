//! What is wrong with the hooks that are installed.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use serde_json::Value;

use super::{CodingAgent, DEADLINE_SECS, HookLine, settings::is_ours};
use crate::{Error, Result, domains::requests::Finding, system::files::is_runnable};

/// Looks at each agent's settings in these directories. `None` if none has weftlog's hook.
pub(crate) fn check(dirs: &BTreeSet<PathBuf>) -> Option<Vec<Finding>> {
    let mut found: Option<Vec<Finding>> = None;
    for agent in CodingAgent::value_variants() {
        let each: Vec<_> = dirs.iter().filter_map(|dir| check_agent(*agent, dir)).collect();
        let gates: Vec<_> = dirs.iter().filter_map(|dir| installed_gate(*agent, dir)).collect();
        let twice = format!(
            "{agent} has the hook both in the project and in your home directory, so each call needs two approvals; uninstall one"
        );
        let twice =
            gates.windows(2).any(|it| it[0] == it[1]).then(|| vec![Finding::Problem(twice)]);
        each.into_iter().chain(twice).for_each(|own| found.get_or_insert_default().extend(own));
    }
    found
}

/// An agent runs both its project's hook and its user's, and each would use up an approval.
pub(crate) fn refuse_a_second(
    agent: CodingAgent,
    dir: &Path,
    usual: &[PathBuf],
    line: &HookLine,
) -> Result<()> {
    let Some((name, value)) = line.env.first() else { return Ok(()) };
    let mut others =
        usual.iter().filter(|it| fs::canonicalize(it).ok() != fs::canonicalize(dir).ok());
    match others.find(|it| installed_gate(agent, it) == Some(format!("{name}={value}"))) {
        None => Ok(()),
        Some(other) => Err(Error::invalid(format!(
            "{} has this hook already, and with two, each call would need two approvals; to move it, first run `weftlog hook uninstall {agent} --dir {}`",
            other.join(agent.settings_file()).display(),
            other.display()
        ))),
    }
}

/// The first word of the installed command, which names its ledger or its server.
fn installed_gate(agent: CodingAgent, dir: &Path) -> Option<String> {
    let text = fs::read_to_string(dir.join(agent.settings_file())).ok()?;
    let settings: Value = text.trim_start_matches('\u{feff}').parse().ok()?;
    let (_, hook) = our_hook(&settings, agent, agent.event_before())?;
    shlex::Shlex::new(hook["command"].as_str()?).next()
}

/// Gives its group too.
fn our_hook<'a>(
    settings: &'a Value,
    agent: CodingAgent,
    event: &str,
) -> Option<(&'a Value, &'a Value)> {
    let mut groups = settings["hooks"][event].as_array()?.iter();
    groups.find_map(|group| {
        Some((group, group["hooks"].as_array()?.iter().find(|it| is_ours(it, agent))?))
    })
}

fn check_agent(agent: CodingAgent, dir: &Path) -> Option<Vec<Finding>> {
    let path = dir.join(agent.settings_file());
    let text =
        fs::read_to_string(&path).ok().filter(|it| it.contains(&format!(" hook {agent}")))?;
    let problem = |flaw: &str| Finding::Problem(format!("{}: {flaw}", path.display()));
    let settings: Value = match text.trim_start_matches('\u{feff}').parse() {
        Ok(settings) => settings,
        Err(cause) => {
            return Some(vec![problem(&format!(
                "it is not JSON, so its hooks may not run: {cause}"
            ))]);
        }
    };
    let ours = |event: &str| our_hook(&settings, agent, event);
    let mut flaws = ours(agent.event_before()).map_or_else(
        || vec!["the hook does not run before a call".into()],
        |(group, hook)| flaws(agent, dir, group, hook),
    );
    flaws.extend(
        agent
            .events_after()
            .iter()
            .filter(|it| ours(it).is_none())
            .map(|it| format!("the hook does not run at {it}, so results go unrecorded")),
    );
    let mut found: Vec<Finding> = flaws
        .iter()
        .map(|flaw| problem(&format!("{flaw}; run `weftlog hook install {agent}` again")))
        .collect();

    let local: Value = fs::read_to_string(path.with_file_name("settings.local.json"))
        .ok()
        .and_then(|it| it.parse().ok())
        .unwrap_or_default();
    let is_disabled = |it: &Value| {
        it["disableAllHooks"] == true
            || it["hooksConfig"]["enabled"] == false
            || it["hooksConfig"]["disabled"].to_string().contains("weftlog")
    };
    let config: Value = fs::read_to_string(path.with_file_name("config.toml"))
        .ok()
        .and_then(|it| toml::from_str(&it).ok())
        .unwrap_or_default();
    if is_disabled(&settings) || is_disabled(&local) || config["features"]["hooks"] == false {
        found.push(problem(
            "the hook is turned off, by `disableAllHooks`, `hooksConfig` or `features.hooks`",
        ));
    }
    if agent == CodingAgent::Codex {
        found.push(Finding::Note(format!(
            "{}: Codex skips the hook, with no warning, unless you have trusted it with `/hooks`",
            path.display()
        )));
    }
    Some(found)
}

fn flaws(agent: CodingAgent, dir: &Path, group: &Value, hook: &Value) -> Vec<String> {
    let command = hook["command"].as_str().unwrap_or_default();
    let words = shlex::split(command).unwrap_or_default();
    let at = words.iter().position(|it| it == "hook").unwrap_or(0);
    let program = words.get(at.wrapping_sub(1)).map_or("", String::as_str);
    let wait = words
        .windows(2)
        .find(|it| it[0] == "--wait")
        .and_then(|it| it[1].parse().ok())
        .unwrap_or(agent.usual_wait_secs());
    let timeout = hook["timeout"]
        .as_u64()
        .map_or(agent.usual_timeout_secs(), |it| it / agent.timeout_units_per_sec());
    let files = words.iter().filter_map(|it| it.split_once('=')).filter(|(name, _)| {
        ["WEFTLOG_LEDGER", "WEFTLOG_TOKEN_FILE", "WEFTLOG_CA_FILE", "WEFTLOG_CONFIG"].contains(name)
    });
    let missing = files
        .filter(|(_, path)| !path.is_empty() && !Path::new(path).exists())
        .map(|(name, path)| format!("its {name}, {path}, is missing, so every call is blocked"));
    let flaws = [
        (!is_runnable(program, dir), format!("{program} is missing, or is not executable")),
        (
            !matches!(group["matcher"].as_str(), None | Some("" | "*" | ".*")),
            "its `matcher` lets some tools past the hook".into(),
        ),
        (hook["async"] == true, "the hook is `async`, so it cannot block".into()),
        (
            agent.has_on_failure() && hook["onFailure"] != "block",
            "with no `\"onFailure\": \"block\"`, a call runs if the hook times out".into(),
        ),
        (
            !agent.has_on_failure() && !command.contains("exit 2"),
            "a call runs if the hook is missing or crashes".into(),
        ),
        (
            timeout <= u64::from(wait) + u64::from(DEADLINE_SECS),
            format!("the agent gives up after {timeout} s, which is before the hook does"),
        ),
    ];
    flaws.into_iter().filter_map(|(has_it, flaw)| has_it.then_some(flaw)).chain(missing).collect()
}
