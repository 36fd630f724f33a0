//! `hook install`, `hook uninstall` and `hook check`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::Options;
use crate::{
    Error, Result,
    adapters::{
        agent_setup::Change,
        hooks::{self, CodingAgent, HookLine},
    },
    cli::{App, Done, app::variable, output::note, setup::print_diagnosis},
    error::Doing,
    service::doctor::Diagnosis,
    text::escape,
};

#[derive(Args)]
struct Place {
    /// The coding agent
    #[arg(value_enum, value_name = "AGENT")]
    program: CodingAgent,
    /// The project, or your home directory for every project
    #[arg(long, default_value = ".")]
    dir: PathBuf,
}

/// Add the hook to an agent's settings, so that a call is blocked whenever the hook fails
#[derive(Args)]
pub(in crate::cli) struct Install {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    options: Options,
}

/// Take the hook out of an agent's settings
#[derive(Args)]
pub(in crate::cli) struct Uninstall {
    #[command(flatten)]
    place: Place,
}

/// Check the installed hooks, as `doctor` does; it needs no ledger
#[derive(Args)]
pub(in crate::cli) struct Check {
    /// Look here [default: this directory and your home directory]
    #[arg(long)]
    dir: Option<PathBuf>,
}

fn absolute(path: &Path) -> Result<String> {
    let path = std::path::absolute(path).doing("find the working directory")?;
    path.into_os_string()
        .into_string()
        .map_err(|path| Error::invalid(format!("{} is not UTF-8", path.display())))
}

impl Install {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self { place, options } = self;
        options.check(place.program)?;
        let (mut env, mut warnings) = (Vec::new(), Vec::new());
        if let Some(url) = variable("WEFTLOG_URL").filter(|_| app.globals.ledger.is_none()) {
            env.push(("WEFTLOG_URL", url.to_string_lossy().into()));
            if let Some(path) = variable("WEFTLOG_CA_FILE") {
                env.push(("WEFTLOG_CA_FILE", absolute(path.as_ref())?));
            }
            match variable("WEFTLOG_TOKEN_FILE") {
                Some(path) => env.push(("WEFTLOG_TOKEN_FILE", absolute(path.as_ref())?)),
                None => warnings.push("no token is written to the settings, so the agent has to pass WEFTLOG_TOKEN on to its hooks; or install with WEFTLOG_TOKEN_FILE set"),
            }
        } else if let Ok(path) = app
            .existing_path()
            .or_else(|_| crate::engine::Dir::discover(Path::new(&absolute(&place.dir)?)))
        {
            env.push(("WEFTLOG_LEDGER", absolute(&path)?));
            // An empty value keeps the agent's environment from naming another gate.
            env.push(("WEFTLOG_URL", String::new()));
            let config = app.config_path().map(|it| absolute(&it)).transpose()?;
            env.push(("WEFTLOG_CONFIG", config.unwrap_or_default()));
        } else {
            warnings.push("there is no ledger here, so every call will be blocked; run `weftlog init --starter coding-agent`, and install again");
        }
        warnings.extend(
            (place.program == CodingAgent::Codex).then_some(
                "Codex skips the hook, with no warning, until you trust it with `/hooks`",
            ),
        );
        let agent = options.agent.into_iter().flat_map(|name| ["--agent".into(), name]);
        let line = HookLine {
            program: absolute(&std::env::current_exe().doing("find this program")?)?,
            env,
            flags: agent
                .chain(options.skip_agent_prompt.then(|| "--skip-agent-prompt".into()))
                .collect(),
            wait_secs: options.wait.unwrap_or(CodingAgent::ClaudeCode.usual_wait_secs()),
        };
        hooks::refuse_a_second(place.program, &place.dir, &usual_dirs(), &line)?;
        print_change(app, &hooks::install(place.program, &place.dir, &line)?, &warnings)
    }
}

impl Uninstall {
    pub(super) fn run(self, app: &mut App) -> Done {
        print_change(app, &hooks::uninstall(self.place.program, &self.place.dir)?, &[])
    }
}

fn print_change(app: &mut App, change: &Change, warnings: &[&str]) -> Done {
    warnings.iter().for_each(|warning| note(&escape::line(&format!("warning: {warning}"))));
    app.out().answer(
        &json!({"ok": true, "changes": [change], "warnings": warnings}),
        format!("{}: {}", change.path.display(), change.action),
    );
    Ok(())
}

impl Check {
    pub(super) fn run(self, app: &mut App) -> Done {
        let mut found = Diagnosis::default();
        if !found.check_hooks(self.dir.map_or_else(usual_dirs, |dir| vec![dir])) {
            found.problems.push("no hook is installed; run `weftlog hook install AGENT`".into());
        }
        print_diagnosis(app.out(), &found)
    }
}

/// Where agents look for their settings.
pub(in crate::cli) fn usual_dirs() -> Vec<PathBuf> {
    [".".into()].into_iter().chain(variable("HOME").map(Into::into)).collect()
}
