//! `outbox`, `job` and `watch`: taking accepted commands, and reporting what came of them.

use std::{thread, time::Duration};

use clap::{Args, Subcommand};
use serde_json::json;

use super::{App, Done, Failure, output::PLAIN};
use crate::{
    CommandResult, Error, Request, Seq, effects,
    event::{Command, Outcome, Resolution, Verb},
    ledger::Ask,
};

/// An executor that dies changes nothing in the ledger, so only looking again notices it.
const ORPHAN_POLL: Duration = Duration::from_secs(30);
const BUSY_PAUSE: Duration = Duration::from_secs(1);

/// Run accepted commands, or hand them to an executor of your own
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog outbox run --config weftlog.toml --follow
  weftlog outbox next --json
  weftlog outbox done 12 --ok --output 'deployed 3 hosts'")]
pub(super) enum Outbox {
    /// Take the oldest waiting command, which is never handed out again; exit 1 if there is none
    Next,
    /// Record how a command from `outbox next` ended
    Done {
        /// The id that `outbox next` gave
        id: u64,
        #[command(flatten)]
        ending: Ending,
        /// What it printed; the end of this is said in the room
        #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        output: String,
    },
    /// Run waiting commands with the programs in the configuration, and raise alerts
    Run {
        /// Keep running
        #[arg(long)]
        follow: bool,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(super) struct Ending {
    /// It succeeded
    #[arg(long)]
    ok: bool,
    /// It failed
    #[arg(long)]
    failed: bool,
    /// There is no telling
    #[arg(long)]
    unknown: bool,
}

impl Ending {
    fn result(&self) -> CommandResult {
        match self {
            Self { ok: true, .. } => CommandResult::Ok,
            Self { failed: true, .. } => CommandResult::Failed,
            _ => CommandResult::Unknown,
        }
    }
}

impl Outbox {
    pub(super) fn run(self, app: &mut App) -> Done {
        match self {
            Self::Next => {
                app.use_room()?;
                for outcome in app.submit(Request::next_command())?.outcomes() {
                    let Outcome::CommandStarted { id, command, .. } = outcome else { continue };
                    let answer = json!({"id": id, "command": command, "verb": command.verb, "arg": command.arg});
                    app.out().answer(&answer, format!("{id} {command}"));
                }
                Ok(())
            }
            Self::Done { id, ending, output } => app.with_effects(|app| {
                record(app, Request::finish_command(Seq(id), ending.result(), output))
            }),
            Self::Run { follow } => run_executor(app, follow),
        }
    }
}

fn run_executor(app: &mut App, follow: bool) -> Done {
    if app.config()?.is_none() {
        return Err(Error::invalid(
            "name the configuration that lists the programs, with --config or WEFTLOG_CONFIG",
        )
        .into());
    }
    let effects = app.effects()?;
    let settle = |app: &mut App| {
        let results = effects.settle(app.ledger()?)?;
        let out = app.out();
        let finished =
            results.iter().flat_map(|result| result.events()).filter(|row| row.outcome().is_some());
        match out.is_json {
            true if follow => finished.for_each(|row| out.json(row)),
            true => out.json(&finished.collect::<Vec<_>>()),
            false if results.is_empty() && !follow => out.line("nothing was run"),
            false => results
                .iter()
                .flat_map(|result| result.said())
                .for_each(|line| out.paragraph(PLAIN, "said: ", &line)),
        }
        out.flush();
        Ok(ORPHAN_POLL)
    };
    let done = if follow { keep_running(app, settle) } else { settle(app).map(drop) };
    if let Err(Failure::Error(cause)) = &done {
        alert_unreachable(app, cause);
    }
    done
}

/// Repeats a step whenever the ledger changes, or after the time that the step gives.
pub(super) fn keep_running(
    app: &mut App,
    mut step: impl FnMut(&mut App) -> Done<Duration>,
) -> Done {
    let mut round = |app: &mut App| -> Done {
        let seen = app.ledger()?.head()?;
        let limit = step(app)?;
        app.ledger()?.wait_for_change(seen, limit)?;
        Ok(())
    };
    loop {
        match round(app) {
            // A long import holds the ledger, and should not end what was left running.
            Err(Failure::Error(cause @ Error::Busy(_))) => {
                alert_unreachable(app, &cause);
                tracing::warn!("{cause}; trying again");
                thread::sleep(BUSY_PAUSE);
            }
            done => done?,
        }
    }
}

pub(super) fn alert_unreachable(app: &mut App, cause: &Error) {
    if let Ok(Some(config)) = app.config()
        && !app.is_served()
    {
        app.out().flush();
        effects::report_unreachable(&config, cause);
    }
}

fn record(app: &mut App, request: impl Into<Request>) -> Done {
    let receipt = app.submit(request)?;
    let seq = receipt.events().first().map(crate::Row::seq).unwrap_or_default();
    let answer = json!({"ok": true, "seq": seq, "duplicate": receipt.is_duplicate(), "head": receipt.head()});
    let done = if receipt.is_duplicate() { "Already recorded" } else { "Recorded" };
    app.out().answer(&answer, format!("{done} as event {seq}."));
    Ok(())
}

fn issue_number(text: &str) -> Result<u32, &'static str> {
    let command = Command::new(Verb::Watch, Some(text));
    command
        .and_then(|command| command.target().parse().ok())
        .ok_or("it has to be an issue number, such as 42")
}

/// Report on the work that a dispatch started
#[derive(Subcommand)]
#[command(after_help = "Examples:\n  weftlog job end 42 --ok")]
pub(super) enum Job {
    /// Record that the job on an issue has ended
    End {
        /// The number that was dispatched
        #[arg(value_parser = issue_number)]
        number: u32,
        #[command(flatten)]
        ending: Ending,
    },
}

impl Job {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self::End { number, ending } = self;
        record(app, Ask::EndJob { number, result: ending.result() })
    }
}

/// Report on a watched issue
#[derive(Subcommand)]
#[command(
    after_help = "Examples:\n  weftlog watch resolve 7893 --outcome merged --summary 'Retry on timeout' --key pr-7893"
)]
pub(super) enum Watch {
    /// Record that it is settled; `concierge narrate-watches` then says so once
    Resolve {
        /// The number that was watched
        #[arg(value_parser = issue_number)]
        number: u32,
        /// How it was settled
        #[arg(long, value_enum, default_value = "closed")]
        outcome: Resolution,
        /// A line to say with it
        #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        summary: String,
        /// An idempotency key
        #[arg(long)]
        key: Option<String>,
    },
}

impl Watch {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self::Resolve { number, outcome: resolution, summary, key } = self;
        record(app, Ask::ResolveWatch { number, resolution, summary, key })
    }
}
