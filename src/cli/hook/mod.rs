//! `hook`: a coding agent's tool hook, and its installation.

mod install;

use std::{
    io::{self, Read},
    time::Duration,
};

use clap::{Args, Subcommand};

pub(super) use self::install::usual_dirs;
use super::{App, Done, Failure, output::note};
use crate::{
    Error, Result,
    adapters::hooks::{self, CodingAgent, DEADLINE_SECS, HookEvent, SKIP_PROMPT},
    client::{Leave, Reported, ToolCall, ToolGate},
    error::Doing,
    system::cancel::{Cancel, within},
    text::escape,
};

/// A tool's result can be far longer than its arguments may be.
const INPUT_BYTES_MAX: u64 = 64 << 20;
/// The one exit code at which every agent blocks a call, if standard error has a reason.
const BLOCK: u8 = 2;

/// Put the gate in front of a coding agent's tools
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog hook install claude-code
  weftlog hook install codex --dir ~ --wait 120
  weftlog hook check")]
pub(super) enum HookCommand {
    /// Be Claude Code's hook, before and after each tool call
    ClaudeCode(Options),
    /// Be Codex's hook
    Codex(Options),
    /// Be Gemini CLI's hook
    Gemini(Options),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Check(install::Check),
}

#[derive(Args)]
pub(super) struct Options {
    /// The agent's name in requests [default: its token's name, else that of its program]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How long to wait for people [default: 300, or 30 for gemini]
    #[arg(long, value_name = "SECS", value_parser = clap::value_parser!(u32).range(..=86_400))]
    wait: Option<u32>,
    /// Have Claude Code run what the gate lets through, without its own permission prompt
    #[arg(long)]
    skip_agent_prompt: bool,
}

impl HookCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        match self {
            Self::ClaudeCode(options) => options.run(app, CodingAgent::ClaudeCode),
            Self::Codex(options) => options.run(app, CodingAgent::Codex),
            Self::Gemini(options) => options.run(app, CodingAgent::Gemini),
            Self::Install(command) => command.run(app),
            Self::Uninstall(command) => command.run(app),
            Self::Check(command) => command.run(app),
        }
    }
}

enum Handled {
    Asked(Leave),
    Reported(Result<()>),
}

impl Options {
    fn check(&self, agent: CodingAgent) -> Result<()> {
        if self.skip_agent_prompt && agent != CodingAgent::ClaudeCode {
            return Err(Error::invalid("--skip-agent-prompt is for claude-code"));
        }
        Ok(())
    }

    fn run(self, app: &mut App, agent: CodingAgent) -> Done {
        let wait = self.wait.unwrap_or(agent.usual_wait_secs());
        let gate = self.check(agent).and_then(|()| app.tool_gate(self.agent, &agent.to_string()));
        let deadline = Duration::from_secs((wait + DEADLINE_SECS).into());
        let handled =
            within(deadline, move || handle(agent, gate, Duration::from_secs(wait.into())))
                .flatten();
        let (code, words) = match handled
            .unwrap_or_else(|cause| Handled::Asked(Leave::undecided(cause)))
        {
            // An observed call has passed no rule, so the agent's own prompt stays.
            Handled::Asked(Leave::Given { is_observed: false, .. }) if self.skip_agent_prompt => {
                app.out().raw(SKIP_PROMPT);
                app.out().flush();
                return Ok(());
            }
            Handled::Asked(leave) => match leave.or_advice() {
                Ok(_) => return Ok(()),
                Err(words) => (BLOCK, words),
            },
            Handled::Reported(Ok(())) => return Ok(()),
            // The call has run, and a block would only hide its result from the model.
            Handled::Reported(Err(cause)) => (1, format!("weftlog: {cause}")),
        };
        note(&escape::lines(&words));
        Err(Failure::Exit(code))
    }
}

fn handle(agent: CodingAgent, gate: Result<ToolGate>, wait: Duration) -> Result<Handled> {
    let mut input = Vec::new();
    io::stdin().take(INPUT_BYTES_MAX + 1).read_to_end(&mut input).doing("read standard input")?;
    if input.len() as u64 > INPUT_BYTES_MAX {
        return Err(Error::invalid("its input is larger than 64 MiB"));
    }
    Ok(match hooks::read(agent, &input)? {
        HookEvent::Before { name, args, session, reason, call_id } => {
            let (gate, call) =
                (gate?, ToolCall { name, args, session, reason, call_id: Some(call_id) });
            Handled::Asked(match gate.ask(&call) {
                Leave::Pending { request } => gate.wait(&call, request, wait, &Cancel::default()),
                leave => leave,
            })
        }
        HookEvent::After { call_id, result, output } => Handled::Reported(
            gate.and_then(|it| it.report(Reported::CallId(&call_id), result, &output)),
        ),
    })
}
