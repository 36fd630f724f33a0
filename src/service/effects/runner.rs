//! The loop around the executor and the alerts, for a process that has other things to do as well.

use std::{
    borrow::Cow,
    thread,
    time::{Duration, Instant},
};

use super::{Config, Effects, alerts, executor::Executor};
use crate::{
    Error, Result,
    domains::common::{Receipt, operations::Host},
    engine::Seq,
    service::host::Service,
    system::cancel::Cancel,
};

/// How soon a program's end is noticed.
const RESULT_POLL: Duration = Duration::from_millis(10);
/// How often the room is tended while a program runs. Each time opens the ledger.
const ROOM_POLL: Duration = Duration::from_millis(250);
/// Between looks for what changes with no event, and between tries at a ledger that cannot be used.
const RECHECK: Duration = Duration::from_secs(1);

pub(crate) struct Runner<'a> {
    effects: Cow<'a, Effects>,
    executor: Executor,
    stop: Cancel,
    /// When to advance even if the ledger has not changed.
    due: Option<Instant>,
    alerts_looked_at: Option<Instant>,
}

impl<'a> Runner<'a> {
    /// Once `stop` is cancelled, it starts nothing new.
    pub(crate) fn new(effects: &'a Effects, stop: Cancel) -> Self {
        Self {
            effects: Cow::Borrowed(effects),
            executor: Executor::default(),
            stop,
            due: None,
            alerts_looked_at: None,
        }
    }

    /// Programs that are running go on as they were started.
    pub(crate) fn reconfigure(&mut self, config: &Config) {
        self.effects.to_mut().config = Some(config.clone());
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Whether it has to record the result of a program that it started.
    pub(crate) fn is_busy(&self) -> bool {
        self.executor.is_busy()
    }

    /// Whether it has work that no change in the ledger tells of.
    pub(crate) fn is_due(&self) -> bool {
        self.executor.has_result() || self.due.is_some_and(|due| due <= Instant::now())
    }

    /// The results and the drops that it has recorded since the last call.
    pub(crate) fn take_receipts(&mut self) -> Vec<Receipt> {
        std::mem::take(&mut self.executor.receipts)
    }

    /// Records results, starts commands, sends posts and raises alerts. It waits for no program.
    pub(crate) fn advance(&mut self, service: &mut Service) -> Result<()> {
        let Some(config) = &self.effects.config else { return Ok(()) };
        let next_tick = service.ledger.tick_requests()?;
        send_posts(service)?;
        self.executor.step(service, config, &self.stop)?;
        send_posts(service)?;
        // Where hosts share the alerts, each look is two commits, so a server looks once a second.
        let is_dear = service.ledger.upstream.is_some() && service.ledger.is_shared();
        let next_alert = match self.alerts_looked_at.filter(|at| is_dear && at.elapsed() < RECHECK)
        {
            Some(_) => Some(RECHECK),
            None => {
                self.alerts_looked_at = Some(Instant::now());
                alerts::raise_due(&mut service.ledger, config, self.effects.head_at_start)?
            }
        };
        service.ledger.release();
        let waits = next_alert
            .into_iter()
            .chain(next_tick)
            .chain(self.executor.is_polling.then_some(RECHECK));
        self.due = waits.min().map(|wait| Instant::now() + wait.max(RECHECK));
        Ok(())
    }

    /// Tends the room until the ledger is past `seen`, there is work, a stop comes or `limit` is up.
    pub(crate) fn wait(&self, service: &mut Service, seen: Seq, limit: Duration) -> Result<()> {
        let started = Instant::now();
        let limit = self.due.map_or(limit, |due| limit.min(due.saturating_duration_since(started)));
        if !self.is_busy() {
            // Only the wait is cancelled, so that a stop never cuts a step short.
            let own = std::mem::replace(&mut service.ledger.cancel, self.stop.clone());
            let waited = service.wait_for_change(seen, limit);
            service.ledger.cancel = own;
            return if self.is_stopping() { Ok(()) } else { waited.map(drop) };
        }
        let (was_stopping, mut tended) = (self.is_stopping(), started);
        while started.elapsed() < limit
            && self.is_stopping() == was_stopping
            && !self.executor.has_result()
            && !service.ledger.wait_for_head(seen, RESULT_POLL)?
        {
            if tended.elapsed() >= ROOM_POLL {
                service.wait_for_change(seen, Duration::ZERO)?;
                tended = Instant::now();
            }
        }
        Ok(())
    }

    /// Runs all that is waiting, and returns once every result is recorded.
    pub(crate) fn settle(&mut self, service: &mut Service) -> Result<()> {
        let advanced = self.advance(service);
        if self.is_busy() { self.drain(service) } else { advanced }
    }

    /// Goes on until none of its programs is running. After a fault, a result stays on disk.
    pub(crate) fn drain(&mut self, service: &mut Service) -> Result<()> {
        while self.is_busy() {
            let round = service.ledger.head().and_then(|seen| {
                self.advance(service)?;
                if self.is_busy() { self.wait(service, seen, Duration::MAX) } else { Ok(()) }
            });
            service.ledger.release();
            let Err(cause) = round else { continue };
            let may_pass = matches!(cause, Error::Busy(_)) || !self.executor.has_result();
            if !(self.is_busy() && may_pass) {
                return Err(cause);
            }
            tracing::warn!("{cause}; trying again");
            thread::sleep(RECHECK);
        }
        Ok(())
    }
}

fn send_posts(service: &mut Service) -> Result<()> {
    if service.ledger.delivery()?.oldest().is_some() { service.tend_room() } else { Ok(()) }
}
