//! `exec`: one command, run only once the gate has let it through.

use std::{
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
    time::Duration,
};

use clap::Args;
use serde_json::json;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2},
    low_level::emulate_default_handler,
};

use super::{App, Done, Failure, output::note};
use crate::{
    Error, Result,
    client::{Leave, Reported, ToolCall},
    domains::{gate::CommandResult, policy::SHELL},
    error::Doing,
    system::signal_relay::SignalRelay,
    text::escape,
};

/// As `env` and `timeout` have it.
pub(super) const NOT_RUN: u8 = 125;

/// Run a command once the gate lets it through; exit as it did, or with 125 if it did not run
#[derive(Args)]
#[command(
    after_help = "Examples:\n  weftlog exec --reason 'the lock is stale' -- terraform force-unlock 42"
)]
pub(super) struct Exec {
    /// The agent that runs it [default: its token's name, else agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How long to wait for people [default: until the request expires]
    #[arg(long, value_name = "SECS")]
    wait: Option<u32>,
    /// Why, for the approvers
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    reason: String,
    /// The agent's session, for rules with `after`
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The program and its arguments; there is no shell
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Exec {
    pub(super) fn run(self, app: &mut App) -> Done {
        let ran = SignalRelay::start().and_then(|signals| match self.gate_and_run(app, &signals) {
            Ok(None) | Err(_) if let Some(signal) = signals.undelivered() => {
                Ok(Some(ExitStatus::from_raw(signal)))
            }
            ran => ran,
        });
        let status = ran.inspect_err(|cause| note(&escape::lines(&format!("error: {cause}"))));
        status.ok().flatten().map_or(Err(Failure::Exit(NOT_RUN)), exit_as)
    }

    /// `None` if it was not let through.
    fn gate_and_run(self, app: &App, signals: &SignalRelay) -> Result<Option<ExitStatus>> {
        let Self { agent, wait, reason, session, command } = self;
        let line = shlex::try_join(command.iter().map(String::as_str)).map_err(Error::invalid)?;
        let cwd = std::env::current_dir().doing("find the working directory")?;
        let args = json!({"command": line, "cwd": cwd.to_string_lossy()}).to_string();
        let (gate, call) = (
            app.tool_gate(agent, "agent")?,
            ToolCall { name: SHELL.into(), args, session, reason, call_id: None },
        );
        let leave = match gate.ask(&call) {
            Leave::Pending { request } if wait != Some(0) => {
                note(&escape::line(&format!("weftlog: {request} is waiting for approval")));
                gate.wait(
                    &call,
                    request,
                    Duration::from_secs(wait.unwrap_or(u32::MAX).into()),
                    &signals.cancel,
                )
            }
            leave => leave,
        };
        let request = match leave {
            Leave::Pending { request } if signals.cancel.is_cancelled() => {
                gate.withdraw(&request);
                return Ok(None);
            }
            leave => match leave.or_advice() {
                Ok(request) => request,
                Err(words) => {
                    note(&escape::lines(&words));
                    return Ok(None);
                }
            },
        };
        let ended = signals
            .spawn(Command::new(&command[0]).args(&command[1..]))
            .and_then(|mut child| signals.wait(&mut child));
        let ended = ended.doing(format_args!("run {}", command[0]));
        let result = if ended.as_ref().is_ok_and(ExitStatus::success) {
            CommandResult::Ok
        } else {
            CommandResult::Failed
        };
        let output = ended.as_ref().map_or_else(ToString::to_string, ToString::to_string);
        if let Err(cause) = gate.report(Reported::Request(&request), result, &output) {
            note(&escape::lines(&format!("weftlog: {request} ran, but {cause}")));
        }
        ended.map(Some)
    }
}

/// Ends this process as a child ended.
pub(super) fn exit_as(status: ExitStatus) -> Done {
    // Any other could dump this process's core, which holds a token.
    let is_quiet = |signal: &i32| {
        [SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2].contains(signal)
    };
    let _ = status.signal().filter(is_quiet).map(emulate_default_handler);
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Err(Failure::Exit(code.and_then(|it| it.try_into().ok()).unwrap_or(1)))
}
