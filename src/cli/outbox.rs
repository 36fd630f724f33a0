//! `outbox`, `job` and `watch`: taking accepted commands, and reporting what came of them.

use std::{thread, time::Duration};

use clap::{Args, Subcommand};
use serde_json::json;

use super::{
    App, Done, Failure,
    output::{Output, PLAIN},
};
use crate::{
    CommandResult, Error, Receipt, Request, Seq,
    effects::{self, Runner},
    event::{Command, Executor, ExtensionOutcome, Outcome, Resolution, Verb},
    ledger::{Ask, Cancel},
};

/// How often an executor looks at an unchanged ledger.
const IDLE_POLL: Duration = Duration::from_secs(30);
const BUSY_PAUSE: Duration = Duration::from_secs(1);

/// Run accepted commands, or hand them to an executor of your own
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog outbox run --config weftlog.toml --follow
  weftlog outbox next --json
  weftlog outbox done 12 --ok --output 'deployed 3 hosts'
  weftlog outbox drop 15 --reason 'wrong version'
  weftlog outbox abort 12")]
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
    /// End a waiting command, so that it never starts; release 0.1 cannot open the ledger after that
    Drop {
        /// Its id, as `show outbox` and `actions` give it
        id: u64,
        /// Why, for the log
        #[arg(long, allow_hyphen_values = true)]
        reason: String,
    },
    /// End a running command's program: SIGTERM, and SIGKILL after its grace period
    Abort {
        /// Its id, as `show outbox` and `actions` give it
        id: u64,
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
                if effects::running(app.ledger()?)?.contains(&Seq(id)) {
                    return Err(Error::invalid(format!(
                        "command {id} is still running, and its executor will record the result; \
                         `weftlog outbox abort {id}` ends it"
                    ))
                    .into());
                }
                record(app, Request::finish_command(Seq(id), ending.result(), output))
            }),
            Self::Drop { id, reason } => {
                telling_the_room(app, |app| drop_command(app, Seq(id), reason))
            }
            Self::Abort { id } => telling_the_room(app, |app| abort(app, Seq(id))),
            Self::Run { follow } => run_executor(app, follow),
        }
    }
}

/// Unlike `with_effects` it starts no command, since the operator may be about to drop that one too.
fn telling_the_room(app: &mut App, command: impl FnOnce(&mut App) -> Done) -> Done {
    command(app)?;
    app.out().flush();
    if let Err(cause) = app.use_room().and_then(|()| app.ledger()?.tend_room()) {
        tracing::warn!("the room has not been told yet: {cause}");
    }
    Ok(())
}

fn drop_command(app: &mut App, id: Seq, reason: String) -> Done {
    let receipt = app.submit(Ask::Drop { id, reason })?;
    for it in receipt.outcomes().filter_map(Outcome::dropped) {
        let answer =
            json!({"ok": true, "id": it.id, "command": it.command, "head": receipt.head()});
        app.out().answer(&answer, format!("Dropped `{}` (command {}).", it.command, it.id));
    }
    Ok(())
}

fn abort(app: &mut App, id: Seq) -> Done {
    let hint = "`weftlog show outbox` lists those that have, and `outbox drop` ends a waiting one";
    let verdict = app.ledger()?.submit(Ask::Abort { id }.into())?;
    let receipt = verdict.map_err(|refusal| refusal.because(Some(hint.into())))?;
    for outcome in receipt.outcomes() {
        let Outcome::Extension(ExtensionOutcome::Aborting(it)) = outcome else { continue };
        let (id, command) = (it.id, &it.command);
        let is_signalled = effects::abort(app.ledger()?.dir.path(), id)?;
        let sentence = match it.executor {
            _ if is_signalled => format!(
                "Aborting `{command}` (command {id}): its program gets SIGTERM, and SIGKILL after \
                 its grace period."
            ),
            Executor::External => format!(
                "The request is recorded, but weftlog cannot end `{command}` (command {id}): an \
                 external executor took it with `outbox next`. End it there, then report with \
                 `weftlog outbox done {id}`."
            ),
            Executor::BuiltIn => format!(
                "The request is recorded, but `{command}` (command {id}) has no supervised program \
                 to signal. If its executor has died, `weftlog outbox run` ends what is left of it. \
                 A call to Loom, or a program that an older weftlog started, cannot be aborted."
            ),
        };
        let answer = json!({
            "ok": true, "id": id, "command": command, "signalled": is_signalled, "head": receipt.head(),
        });
        app.out().answer(&answer, sentence);
    }
    Ok(())
}

fn run_executor(app: &mut App, follow: bool) -> Done {
    if app.config()?.is_none() {
        return Err(Error::invalid(
            "name the configuration that lists the programs, with --config or WEFTLOG_CONFIG",
        )
        .into());
    }
    let effects = app.effects()?;
    let (stop, _hold) = app.stop_on_signal()?;
    let mut runner = Runner::new(&effects, stop.clone());
    let done = if follow {
        let followed = keep_running(app, &stop, |app| {
            let seen = app.ledger()?.head()?;
            runner.advance(app.ledger()?)?;
            print_results(app.out(), &runner.take_receipts(), follow);
            Ok(runner.wait(app.ledger()?, seen, IDLE_POLL)?)
        });
        followed.and(runner.drain(app.ledger()?).map_err(Into::into))
    } else {
        runner.settle(app.ledger()?).map_err(Into::into)
    };
    match &done {
        Err(Failure::Error(cause)) => alert_unreachable(app, cause),
        _ => print_results(app.out(), &runner.take_receipts(), follow),
    }
    done
}

fn print_results(out: &mut Output, receipts: &[Receipt], follow: bool) {
    let is_end = |outcome: &Outcome| !matches!(outcome, Outcome::CommandStarted { .. });
    let ends =
        receipts.iter().flat_map(Receipt::events).filter(|it| it.outcome().is_some_and(is_end));
    match out.is_json {
        true if follow => ends.for_each(|row| out.json(row)),
        true => out.json(&ends.collect::<Vec<_>>()),
        false if receipts.is_empty() && !follow => out.line("nothing was run"),
        false => receipts
            .iter()
            .flat_map(Receipt::said)
            .for_each(|line| out.paragraph(PLAIN, "said: ", &line)),
    }
    out.flush();
}

/// Repeats a round until `stop` is cancelled.
pub(super) fn keep_running(
    app: &mut App,
    stop: &Cancel,
    mut round: impl FnMut(&mut App) -> Done,
) -> Done {
    while !stop.is_cancelled() {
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
    Ok(())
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
