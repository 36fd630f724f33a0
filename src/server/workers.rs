//! The threads that work between requests: the executor, the concierge, the room, the checkpoint.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::Gateway;
use crate::{
    Ledger, Result,
    agent::{ANSWER_WAIT, Bot},
    backoff::Backoff,
    effects::{
        self, Config, Effects, Runner,
        signals::{self, Hold},
    },
    error::Doing,
    ledger::{Caller, Cancel, system_user},
    room::Link,
};

/// How often a worker looks at an unchanged ledger, for a deadline or a new day.
const IN_TURN_POLL: Duration = Duration::from_secs(1);
const IDLE_POLL: Duration = Duration::from_secs(30);
const RETRY: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Dropping it stops them, which waits for a program that is running.
pub(super) struct Workers {
    cancel: Cancel,
    threads: Vec<JoinHandle<()>>,
    _hold: Hold,
}

struct Worker {
    ledger: Ledger,
    config: Option<Config>,
}

impl Workers {
    pub(super) fn start(gateway: &Gateway, ticks: bool) -> Result<Self> {
        let mut workers =
            Self { cancel: signals::stop(), threads: Vec::new(), _hold: signals::hold() };
        if gateway.config.is_some() {
            let effects = Effects::new(gateway.config.clone(), *gateway.shared.head().borrow());
            let link = gateway.link.clone();
            workers.spawn(gateway, "executor", move |worker| execute(worker, &effects, link))?;
        }
        if let Some(link) = gateway.link.clone().filter(Link::has_room) {
            workers.spawn(gateway, "room", |worker| {
                worker.ledger.use_room(Arc::new(link));
                worker.on_each_change(|_| Ok(IDLE_POLL))
            })?;
            workers.spawn(gateway, "checkpoint", |worker| {
                worker.on_each_change(|ledger| ledger.announce_checkpoint().map(|()| IDLE_POLL))
            })?;
        }
        if ticks {
            workers.spawn(gateway, "concierge", take_turns)?;
        }
        Ok(workers)
    }

    fn spawn(
        &mut self,
        gateway: &Gateway,
        name: &str,
        work: impl FnOnce(&mut Worker) + Send + 'static,
    ) -> Result<()> {
        let mut ledger = gateway.ledger(Caller::user(system_user()));
        ledger.cancel = self.cancel.clone();
        let mut worker = Worker { ledger, config: gateway.config.clone() };
        let thread = thread::Builder::new().name(name.into()).spawn(move || work(&mut worker));
        self.threads.push(thread.doing("start a thread")?);
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Worker {
    /// Repeats a step until it is cancelled. A fault is reported, and tried again ever more slowly.
    fn repeat(&mut self, mut step: impl FnMut(&mut Ledger) -> Result<()>) {
        let (cancel, mut failures) = (self.ledger.cancel.clone(), 0);
        while !cancel.is_cancelled() {
            let stepped = step(&mut self.ledger);
            self.ledger.release();
            let Some(cause) = stepped.err().filter(|_| !cancel.is_cancelled()) else {
                failures = 0;
                continue;
            };
            tracing::warn!("{}: {cause}", thread::current().name().unwrap_or_default());
            self.config.iter().for_each(|config| effects::report_unreachable(config, &cause));
            failures += 1;
            let until = Instant::now() + RETRY.after(failures);
            while !cancel.is_cancelled() && Instant::now() < until {
                thread::sleep(CANCEL_POLL);
            }
        }
    }

    /// Repeats a step whenever the ledger changes, or after the time that the step gives.
    fn on_each_change(&mut self, mut step: impl FnMut(&mut Ledger) -> Result<Duration>) {
        self.repeat(|ledger| {
            let seen = ledger.head()?;
            let limit = step(ledger)?;
            // Under a stream of writes, one look covers many of them.
            ledger.release();
            thread::sleep(CANCEL_POLL);
            ledger.wait_for_change(seen, limit).map(drop)
        });
    }
}

fn execute(worker: &mut Worker, effects: &Effects, link: Option<Link>) {
    let mut runner = Runner::new(effects, worker.ledger.cancel.clone());
    worker.repeat(|ledger| {
        let seen = ledger.head()?;
        runner.advance(ledger)?;
        runner.take_receipts();
        // Under a stream of writes, one look covers many of them.
        thread::sleep(CANCEL_POLL);
        runner.wait(ledger, seen, IDLE_POLL)
    });
    // The room's worker has stopped, and the last results still have to reach the room.
    worker.ledger.cancel = Cancel::default();
    link.into_iter().for_each(|link| worker.ledger.use_room(Arc::new(link)));
    if let Err(cause) = runner.drain(&mut worker.ledger) {
        tracing::warn!("executor: {cause}");
    }
}

fn take_turns(worker: &mut Worker) {
    // The executor has a thread of its own, since the server may run with no concierge.
    let no_effects = Effects::default();
    let mut bot = Bot::new(Runner::new(&no_effects, Cancel::default()), ANSWER_WAIT);
    worker.on_each_change(|ledger| {
        bot.poll(ledger)?.into_iter().for_each(|refusal| tracing::warn!("concierge: {refusal}"));
        bot.report = Default::default();
        Ok(if bot.is_in_turn() { IN_TURN_POLL } else { IDLE_POLL })
    });
    // Its last words still have to reach the room.
    worker.ledger.cancel = Cancel::default();
    if let Err(cause) = bot.stop(&mut worker.ledger) {
        tracing::warn!("concierge: {cause}");
    }
}
