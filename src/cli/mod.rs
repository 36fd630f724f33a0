//! The command line: arguments in, text out. It makes no decisions.

mod app;
mod append;
mod chat;
mod concierge;
mod delegation;
mod demo;
mod desk;
mod diff;
mod exec;
mod export;
mod help;
mod hook;
mod import;
mod logging;
mod loom;
mod mail;
mod outbox;
mod output;
mod proofs;
mod query;
mod read;
mod repair;
mod replay;
mod report;
mod request;
mod room;
mod serve;
mod served;
mod setup;
mod share;
mod show;
pub(crate) mod starter;
mod token;
mod tool_gate;
mod ui;

use std::{io::IsTerminal, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::{
    app::{App, Globals},
    logging::LogFormat,
    output::Output,
};
use crate::{
    Error,
    domains::common::{Refusal, operations::Rejection},
    service::effects,
    text::escape,
};

#[derive(Parser)]
#[command(
    name = "weftlog",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  weftlog demo                                       see the gate and the ledger at work
  weftlog init --starter coding-agent --allow ada    make a ledger here, with rules for an agent
  weftlog hook install claude-code                   put that agent behind the gate
  weftlog request watch --by ada                     approve or deny each call as it comes

A position is a number, head, head~N, a time, turn:ID (its end) or turn:ID^ (just before it).
Exit codes: 0 done; 1 refused, different or not verified; 2 bad usage or input;
3 the ledger is missing, busy, damaged or cannot be written."
)]
/// An approval gate for agents, and the ledger that proves what it decided
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

impl Cli {
    /// [`Self::command`] gives a command its arguments only when it parses one.
    fn whole() -> clap::Command {
        let mut cli = Self::command();
        cli.build();
        cli
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    Demo(demo::Demo),
    Init(setup::Init),
    Share(share::Share),
    #[command(subcommand)]
    Policy(setup::PolicyCommand),
    Doctor(setup::Doctor),
    #[command(subcommand)]
    Room(room::RoomCommand),
    Append(append::Append),
    Import(import::Import),
    #[command(subcommand)]
    Request(request::RequestCommand),
    Exec(exec::Exec),
    #[command(subcommand)]
    Hook(hook::HookCommand),
    Chat(chat::Chat),
    #[command(subcommand)]
    Concierge(concierge::Concierge),
    #[command(subcommand)]
    Outbox(outbox::Outbox),
    #[command(subcommand)]
    Job(outbox::Job),
    #[command(subcommand)]
    Watch(outbox::Watch),
    #[command(subcommand)]
    Delegation(delegation::Delegation),
    #[command(subcommand)]
    Desk(desk::DeskCommand),
    Msg(mail::msg::Msg),
    #[command(subcommand)]
    Turn(mail::turn::Turn),
    Inbox(mail::inbox::Inbox),
    #[command(subcommand)]
    Agent(mail::team::AgentCommand),
    Team(mail::team::Team),
    Query(query::Find),
    Actions(query::Actions),
    Report(report::Report),
    Show(show::Show),
    Replay(replay::Replay),
    Why(replay::Why),
    Diff(diff::Diff),
    Ui(ui::Ui),
    Verify(proofs::Verify),
    Checkpoint(proofs::Checkpoint),
    Prove(proofs::Prove),
    Receipt(proofs::Receipt),
    Export(export::Export),
    Restore(export::Restore),
    Repair(repair::Repair),
    Erase(export::Erase),
    Read(read::Read),
    Serve(serve::Serve),
    #[command(subcommand)]
    Token(token::TokenCommand),
    Mcp(serve::Mcp),
    #[command(subcommand)]
    Clock(setup::ClockCommand),
    Completions(setup::Completions),
    Man(setup::Man),
}

impl Command {
    fn run(self, app: &mut App) -> Done {
        match self {
            Self::Demo(command) => command.run(app),
            Self::Init(command) => command.run(app),
            Self::Share(command) => command.run(app),
            Self::Policy(command) => command.run(app),
            Self::Room(command) => command.run(app),
            Self::Doctor(command) => command.run(app),
            Self::Append(command) => command.run(app),
            Self::Import(command) => command.run(app),
            Self::Request(command) => command.run(app),
            Self::Exec(command) => command.run(app),
            Self::Hook(command) => command.run(app),
            Self::Chat(command) => command.run(app),
            Self::Concierge(command) => command.run(app),
            Self::Outbox(command) => command.run(app),
            Self::Job(command) => command.run(app),
            Self::Watch(command) => command.run(app),
            Self::Delegation(command) => command.run(app),
            Self::Desk(command) => command.run(app),
            Self::Msg(command) => command.run(app),
            Self::Turn(command) => command.run(app),
            Self::Inbox(command) => command.run(app),
            Self::Agent(command) => command.run(app),
            Self::Team(command) => command.run(app),
            Self::Query(command) => command.run(app),
            Self::Actions(command) => command.run(app),
            Self::Report(command) => command.run(app),
            Self::Show(command) => command.run(app),
            Self::Replay(command) => command.run(app),
            Self::Why(command) => command.run(app),
            Self::Diff(command) => command.run(app),
            Self::Ui(command) => command.run(app),
            Self::Verify(command) => command.run(app),
            Self::Checkpoint(command) => command.run(app),
            Self::Prove(command) => command.run(app),
            Self::Receipt(command) => command.run(app),
            Self::Export(command) => command.run(app),
            Self::Restore(command) => command.run(app),
            Self::Repair(command) => command.run(app),
            Self::Erase(command) => command.run(app),
            Self::Read(command) => command.run(app),
            Self::Serve(command) => command.run(app),
            Self::Token(command) => command.run(app),
            Self::Mcp(command) => command.run(app),
            Self::Clock(command) => command.run(app),
            Self::Completions(command) => command.run(app),
            Self::Man(command) => command.run(app),
        }
    }
}

/// Why a command does not exit with 0.
#[derive(Debug)]
enum Failure {
    Refused(Refusal),
    /// It has printed its answer, and the answer is no: different, not verified, nothing waiting.
    Negative,
    /// It runs in a server, has done nothing yet, and wants its client's standard input.
    NeedsInput,
    /// It has said all that it has to, and its exit code is another program's business.
    Exit(u8),
    Error(Error),
}

type Done<T = ()> = Result<T, Failure>;

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Refused(refusal) => Self::Refused(refusal),
            Rejection::Error(error) => Self::Error(error),
        }
    }
}

fn succeed_if(holds: bool) -> Done {
    if holds { Ok(()) } else { Err(Failure::Negative) }
}

/// Runs the `weftlog` command with this process's arguments. It is public only for the binary.
#[doc(hidden)]
pub fn run_command_line() -> ExitCode {
    if let Some(code) = effects::supervisor::run_if_asked() {
        return code;
    }
    let matches = help::matches_or_exit();
    let Cli { globals, command } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|usage| usage.exit());
    let format =
        if let Command::Serve(serve) = &command { serve.log_format } else { LogFormat::Text };
    logging::start(globals.verbose, format);
    let mut app = App::new(globals);
    app.only_reads = served::only_reads(&matches);
    let done = match served::forward(&app, &matches) {
        Ok(Some(code)) => return code.into(),
        Ok(None) => command.run(&mut app),
        Err(error) => Err(error.into()),
    };
    if let (Err(Failure::Error(error)), LogFormat::Json) = (&done, format) {
        tracing::error!("{error}");
        effects::flush_alerts();
        return exit_code(error).into();
    }
    app.note_staleness(&done);
    let mut out = app.into_output();
    let code = conclude(&mut out, done);
    let failed = |error: Error| conclude(&mut Output::new(false), Err(error.into()));
    let code = out.finish().map_or_else(failed, |()| code);
    effects::flush_alerts();
    code.into()
}

fn exit_code(error: &Error) -> u8 {
    if matches!(error, Error::Invalid(_)) { 2 } else { 3 }
}

/// Reports a failure, and gives the exit code.
fn conclude(out: &mut Output, done: Done) -> u8 {
    let (code, line, json) = match done {
        Ok(()) => return 0,
        Err(Failure::Exit(code)) => return code,
        Err(Failure::Negative | Failure::NeedsInput) => return 1,
        Err(Failure::Refused(refusal)) => (1, refusal.to_string(), refusal.to_json()),
        Err(Failure::Error(error @ Error::Forbidden(_))) => {
            (1, format!("refused (forbidden): {error}"), error.to_json())
        }
        Err(Failure::Error(error @ Error::Damaged(_))) => {
            (3, format!("error: {error}\n{}", repair::HINT), error.to_json())
        }
        Err(Failure::Error(error)) => {
            (exit_code(&error), format!("error: {error}"), error.to_json())
        }
    };
    if out.is_json && out.is_empty() {
        out.json(&json);
    }
    out.flush();
    output::note(&escape::lines(&line));
    code
}

fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

#[cfg(test)]
mod tests {

    #[test]
    fn every_command_has_an_example_that_parses() {
        let cli = super::Cli::whole();
        cli.clone().debug_assert();
        for command in cli.get_subcommands().filter(|it| it.get_name() != "help") {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> =
                help.lines().filter_map(|line| line.strip_prefix("  weftlog ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let example = example.split("  ").next().unwrap().split(" > ").next().unwrap();
                let words =
                    ["weftlog".to_owned()].into_iter().chain(shlex::split(example).unwrap());
                cli.clone()
                    .try_get_matches_from(words)
                    .unwrap_or_else(|error| panic!("{example}: {error}"));
            }
        }
    }
}
