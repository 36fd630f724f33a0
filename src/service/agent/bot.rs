//! Turns, one after another: a single `tick`, or a bot that is left running.

use std::time::{Duration, Instant};

use super::{Report, turn::Turn};
use crate::{
    Result,
    domains::{
        common::{Code, Refusal, Request, Verdict},
        gate::{GateAsk, Topic, narrate_watches, wait_for_message},
    },
    service::{effects::Runner, host::Service},
};

pub(crate) struct Bot<'a> {
    pub runner: Runner<'a>,
    /// How long each echo waits for its yes.
    answer_wait: Duration,
    turn: Option<Turn>,
    /// A cap is recorded as refused once, and then only rehearsed until it lets something through.
    turn_refused: bool,
    narration_refused: bool,
    /// What it has done since the caller last took this.
    pub report: Report,
}

impl<'a> Bot<'a> {
    pub(crate) fn new(runner: Runner<'a>, answer_wait: Duration) -> Self {
        Self {
            runner,
            answer_wait,
            turn: None,
            turn_refused: false,
            narration_refused: false,
            report: Report::default(),
        }
    }

    /// One whole turn, which listens for `quiet_wait` and then waits for answers to its echoes.
    /// [`Self::drain`] has to follow.
    pub(crate) fn tick(
        &mut self,
        service: &mut Service,
        quiet_wait: Duration,
    ) -> Result<Verdict<()>> {
        let begun = Turn::begin(service, &mut self.report)?.map(|turn| self.turn = Some(turn));
        let mut wait = Some(quiet_wait);
        while let Some(limit) = wait {
            self.await_message(service, limit)?;
            if self.runner.is_stopping() {
                self.stop(service)?;
                break;
            }
            self.step(service)?;
            wait =
                self.turn.as_ref().map(|turn| turn.patience(self.answer_wait).unwrap_or_default());
        }
        Ok(begun)
    }

    /// Waits until the turn has something to act on, and keeps the executor going meanwhile.
    fn await_message(&mut self, service: &mut Service, limit: Duration) -> Result<()> {
        let started = Instant::now();
        while self.turn.as_ref().is_some_and(Turn::is_listening) && !self.runner.is_stopping() {
            let (seen, left) = (service.ledger.head()?, limit.saturating_sub(started.elapsed()));
            let is_quiet = match wait_for_message(service, Duration::ZERO)? {
                Ok(is_waiting) => !is_waiting,
                Err(refusal) => refusal.code == Code::TransportUnavailable,
            };
            if !is_quiet || left.is_zero() {
                break;
            }
            self.advance(service)?;
            self.runner.wait(service, seen, left)?;
        }
        Ok(())
    }

    /// Does whatever is due now, and never waits. It takes a turn only when a message is waiting.
    /// Gives a refusal the first time that it keeps the bot from taking one.
    pub(crate) fn poll(&mut self, service: &mut Service) -> Result<Option<Refusal>> {
        let narration = Request::from(GateAsk::Narrate(Topic::NextWatch)).dry_run();
        let may_narrate = service.submit(narration)?.is_ok();
        if may_narrate || !self.narration_refused {
            self.narration_refused = narrate_watches(service, &mut self.report.said)?.is_err();
        }
        let was_refused = self.turn_refused;
        let refusal = if self.turn.is_none() { self.begin_if_due(service)?.err() } else { None };
        self.turn_refused = refusal.is_some();
        self.step(service)?;
        Ok(refusal.filter(|_| !was_refused))
    }

    fn begin_if_due(&mut self, service: &mut Service) -> Result<Verdict<()>> {
        let is_waiting = wait_for_message(service, Duration::ZERO)?;
        if is_waiting != Ok(true) {
            return Ok(is_waiting.map(drop));
        }
        if self.turn_refused
            && let Err(still) = service.submit(Request::begin_turn("poll").dry_run())?
        {
            return Ok(Err(still));
        }
        Ok(Turn::begin(service, &mut self.report)?.map(|turn| self.turn = Some(turn)))
    }

    /// Whether an echo is waiting for its yes.
    pub(crate) fn is_in_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Ends the turn, announcing any echo that is dropped.
    pub(crate) fn stop(&mut self, service: &mut Service) -> Result<()> {
        self.finish(service, "I am stopping")
    }

    /// Waits for the programs that it has started, and records their results.
    pub(crate) fn drain(&mut self, service: &mut Service) -> Result<()> {
        self.runner.drain(service).map(|()| self.note_results())
    }

    fn finish(&mut self, service: &mut Service, why: &str) -> Result<()> {
        self.turn.take().map_or(Ok(()), |turn| turn.finish(service, &mut self.report, why))
    }

    fn step(&mut self, service: &mut Service) -> Result<()> {
        if let Some(turn) = &mut self.turn {
            turn.step(service, &mut self.report, Duration::ZERO)?;
            if turn.patience(self.answer_wait).is_none_or(|left| left.is_zero()) {
                self.finish(service, "nobody approved it in time")?;
            }
        }
        self.advance(service)
    }

    fn advance(&mut self, service: &mut Service) -> Result<()> {
        self.runner.advance(service).map(|()| self.note_results())
    }

    fn note_results(&mut self) {
        self.report.said.extend(self.runner.take_receipts().iter().flat_map(|it| it.said()));
    }
}
