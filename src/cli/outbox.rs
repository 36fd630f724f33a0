//! `outbox`, `job` and `watch`: taking accepted commands, and reporting what came of them.

use std::{thread, time::Duration};

use clap::Subcommand;

use super::{
    App, Done, Failure,
    output::{Output, PLAIN},
};
use crate::{
    Error,
    domains::{
        common::{
            Outcome, Receipt,
            operations::{Host, Operation},
        },
        gate::{
            Executor,
            operations::outbox::{
                AbortCommand, AbortedCommand, DropCommand, EndJob, FinishCommand, NextCommand,
                Recorded, ResolveWatch,
            },
        },
    },
    service::{Runner, ServiceSource, effects},
    system::cancel::Cancel,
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
    Next(NextCommand),
    Done(FinishCommand),
    Drop(DropCommand),
    Abort(AbortCommand),
    /// Run waiting commands with the programs in the configuration, and raise alerts
    Run {
        /// Keep running
        #[arg(long)]
        follow: bool,
    },
}

impl Outbox {
    pub(super) fn run(self, app: &mut App) -> Done {
        match self {
            Self::Next(next) => {
                app.use_room()?;
                let started = next.run(app)?;
                app.out().answer(&started, format!("{} {}", started.id, started.command));
                Ok(())
            }
            Self::Done(finish) => app.with_effects(|app| record(app, finish)),
            Self::Drop(drop) => telling_the_room(app, |app| {
                let it = drop.run(app)?;
                app.out().answer(&it, format!("Dropped `{}` (command {}).", it.command, it.id));
                Ok(())
            }),
            Self::Abort(abort) => telling_the_room(app, |app| {
                Ok(abort.run(app).map(|it| app.out().answer(&it, abort_sentence(&it)))?)
            }),
            Self::Run { follow } => run_executor(app, follow),
        }
    }
}

/// Unlike `with_effects` it starts no command, since the operator may be about to drop that one too.
fn telling_the_room(app: &mut App, command: impl FnOnce(&mut App) -> Done) -> Done {
    command(app).map(|()| app.tell_the_room())
}

fn abort_sentence(
    AbortedCommand { id, command, signalled, executor, .. }: &AbortedCommand,
) -> String {
    match executor {
        _ if *signalled => format!(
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
    let (stop, _hold) = app.stop_on_signal()?;
    let mut runner = Runner::new(&effects, stop.clone());
    let done = if follow {
        let followed = keep_running(app, &stop, |app| {
            let seen = app.ledger()?.head()?;
            runner.advance(app.service()?)?;
            print_results(app.out(), &runner.take_receipts(), follow);
            Ok(runner.wait(app.service()?, seen, IDLE_POLL)?)
        });
        followed.and(runner.drain(app.service()?).map_err(Into::into))
    } else {
        runner.settle(app.service()?).map_err(Into::into)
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

fn record(app: &mut App, operation: impl Operation<Reply = Recorded>) -> Done {
    let recorded = operation.run(app)?;
    let done = if recorded.duplicate { "Already recorded" } else { "Recorded" };
    app.out().answer(&recorded, format!("{done} as event {}.", recorded.seq));
    Ok(())
}

/// Report on the work that a dispatch started
#[derive(Subcommand)]
#[command(after_help = "Examples:\n  weftlog job end 42 --ok")]
pub(super) enum Job {
    End(EndJob),
}

impl Job {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self::End(end) = self;
        record(app, end)
    }
}

/// Report on a watched issue
#[derive(Subcommand)]
#[command(
    after_help = "Examples:\n  weftlog watch resolve 7893 --outcome merged --summary 'Retry on timeout' --key pr-7893"
)]
pub(super) enum Watch {
    Resolve(ResolveWatch),
}

impl Watch {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self::Resolve(resolve) = self;
        record(app, resolve)
    }
}
