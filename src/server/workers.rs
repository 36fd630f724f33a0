//! The threads that work between requests: the executor, the concierge, the room, the checkpoint,
//! the witnesses, the deadlines of requests, the log of refusals, and the copy of a shared log.

use std::{
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{Gateway, gateway::CurrentConfig, refusal_log};
use crate::{
    Error, Result,
    domains::{audit::proving::Witnessed, common::operations::Host, gate::ANSWER_WAIT},
    engine::{Caller, Lease, Seq},
    error::Doing,
    service::{Bot, Config, Effects, Hold, RoomLink, Runner, Service, Witnesses, effects, signals},
    system::{backoff::Backoff, cancel::Cancel, mutex::locked, user::system_user},
};

/// How often a worker looks at an unchanged ledger, for a deadline or a new day.
const IN_TURN_POLL: Duration = Duration::from_secs(1);
const IDLE_POLL: Duration = Duration::from_secs(30);
const RETRY: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };
/// How soon a worker that is waiting takes up a new configuration.
const RELOAD_POLL: Duration = Duration::from_secs(1);
const LEASE_POLL: Duration = Duration::from_secs(1);
const COPY_POLL: Duration = Duration::from_millis(200);
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Dropping it stops them, which waits for a program that is running.
pub(super) struct Workers {
    cancel: Cancel,
    threads: Vec<JoinHandle<()>>,
    _hold: Hold,
}

struct Worker {
    service: Service,
    config: CurrentConfig,
}

impl Workers {
    pub(super) fn start(gateway: &Gateway, ticks: bool) -> Result<Self> {
        let mut workers =
            Self { cancel: signals::stop(), threads: Vec::new(), _hold: signals::hold() };
        if let Some(config) = gateway.config() {
            let effects =
                Effects::new(Some(Config::clone(&config)), *gateway.shared.head().borrow());
            let link = gateway.link.clone();
            workers.spawn(gateway, "executor", move |worker| execute(worker, &effects, link))?;
            workers.spawn(gateway, "witnesses", get_cosigned)?;
        }
        let rooms = gateway.link.as_ref().map(RoomLink::one_for_each_room).unwrap_or_default();
        let listener = Arc::default();
        for link in rooms.clone() {
            let listener = Arc::clone(&listener);
            workers.spawn(gateway, "room", move |worker| tend(worker, &link, &listener))?;
        }
        if refusal_log::is_wanted() {
            let mut seen = *gateway.shared.head().borrow();
            workers.spawn(gateway, "refusals", move |worker| {
                let mut log = |service: &mut Service| {
                    let (last, has_more) = refusal_log::log_recorded(&mut service.ledger, seen)?;
                    seen = last;
                    Ok(if has_more { Duration::ZERO } else { IDLE_POLL })
                };
                worker.on_each_change(&mut log);
                // Those of its last moments.
                worker.service.ledger.cancel = Cancel::default();
                let _ = log(&mut worker.service);
            })?;
        }
        if gateway.shared.upstream.is_some() {
            workers.spawn(gateway, "copy", keep_copy)?;
        }
        if !rooms.is_empty() {
            workers.spawn(gateway, "checkpoint", |worker| {
                worker.on_each_change(|service| {
                    service.ledger.announce_checkpoint().map(|()| IDLE_POLL)
                })
            })?;
        }
        workers.spawn(gateway, "deadlines", |worker| {
            worker.on_each_change(|service| {
                Ok(service.ledger.tick_requests()?.map_or(IDLE_POLL, |it| it.min(IDLE_POLL)))
            })
        })?;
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
        let mut worker = Worker {
            service: gateway.service(Caller::user(system_user())),
            config: Arc::clone(&gateway.config),
        };
        worker.service.ledger.cancel = self.cancel.clone();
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
    fn repeat(&mut self, mut step: impl FnMut(&mut Service) -> Result<()>) {
        let (cancel, mut failures) = (self.service.ledger.cancel.clone(), 0);
        while !cancel.is_cancelled() {
            self.service.reconfigure(locked(&self.config).clone());
            let stepped = step(&mut self.service);
            self.service.ledger.release();
            let Some(cause) = stepped.err().filter(|_| !cancel.is_cancelled()) else {
                failures = 0;
                continue;
            };
            tracing::warn!("{}: {cause}", thread::current().name().unwrap_or_default());
            // A shared log has an alert of its own, and so has each room outside the ledger.
            let is_shared_logs = self.service.ledger.upstream.is_some()
                && matches!(cause, Error::Unavailable(_) | Error::Busy(_));
            if let Some(config) = self.service.config.as_ref().filter(|_| !is_shared_logs) {
                effects::report_unreachable(config, &cause);
            }
            failures += 1;
            pause(&cancel, RETRY.after(failures));
        }
    }

    /// Repeats a step whenever the ledger changes, or after the time that the step gives.
    fn on_each_change(&mut self, mut step: impl FnMut(&mut Service) -> Result<Duration>) {
        self.repeat(|service| {
            let seen = service.ledger.head()?;
            let limit = step(service)?;
            // Under a stream of writes, one look covers many of them.
            service.ledger.release();
            thread::sleep(CANCEL_POLL);
            service.wait_for_change(seen, limit).map(drop)
        });
    }
}

fn pause(cancel: &Cancel, length: Duration) {
    let until = Instant::now() + length;
    while !cancel.is_cancelled() && Instant::now() < until {
        thread::sleep(CANCEL_POLL);
    }
}

/// Of hosts that share a ledger, the one with the lease listens to the rooms. Any may still catch up with
/// a room before it uses an approval.
fn tend(worker: &mut Worker, link: &RoomLink, listener: &Mutex<Option<Lease>>) {
    worker.on_each_change(|service| {
        service.room = Some(link.clone());
        service.reconfigure(service.config.clone());
        let Some(leases) = service.ledger.leases().filter(|_| link.needs_one_listener()) else {
            return Ok(IDLE_POLL);
        };
        service.ledger.release();
        let mut lease = locked(listener);
        lease.take_if(|it| !it.seems_held());
        if lease.is_none() {
            // The worker for the copy reports a database that is away.
            *lease = leases.take(vec!["rooms".into()]).unwrap_or_default();
        }
        if lease.is_none() {
            drop(lease);
            service.room = Some(link.passive());
            service.reconfigure(service.config.clone());
            link.stand_by(&mut service.ledger)?;
        }
        Ok(LEASE_POLL)
    })
}

/// It holds the store only to sign and to prove, so no witness can hold the gate up.
fn get_cosigned(worker: &mut Worker) {
    let (mut known, mut failures, mut covered) = (None::<(Arc<Config>, Witnesses)>, 0, Seq(0));
    worker.repeat(|service| {
        let Some(config) = service.config.clone().filter(|it| !it.witnesses.is_empty()) else {
            pause(&service.ledger.cancel, RELOAD_POLL);
            return Ok(());
        };
        if known.as_ref().is_none_or(|(of, _)| !Arc::ptr_eq(of, &config)) {
            (known, covered) = (Some((Arc::clone(&config), Witnesses::of(Some(&config))?)), Seq(0));
        }
        let Some((config, witnesses)) = &mut known else { return Ok(()) };
        if !service.ledger.wait_for_head(covered, RELOAD_POLL)? {
            return Ok(());
        }
        let every = Duration::from_secs(config.witness_every_secs.into());
        let Witnessed { signed, answers } = witnesses.cosign(&mut service.ledger)?;
        for (answer, problem) in answers.iter().filter_map(|it| Some((it, it.problem.as_ref()?))) {
            tracing::warn!("{problem}");
            answer
                .refused
                .then(|| effects::raise_fault(config, "witness-refused", problem.clone()));
        }
        failures = if answers.iter().all(|it| it.cosigned) { 0 } else { failures + 1 };
        pause(
            &service.ledger.cancel,
            if failures == 0 { every } else { RETRY.after(failures).max(every) },
        );
        covered = Seq(if failures == 0 { signed.size } else { 0 });
        Ok(())
    });
}

/// Destroys what other hosts have erased, and says when the shared log is lost or has forked.
fn keep_copy(worker: &mut Worker) {
    let mut reported = None;
    worker.repeat(|Service { ledger, config, .. }| {
        let failure = ledger.upstream.as_ref().and_then(|it| it.failure());
        let kind = failure.as_ref().map(|_| {
            if ledger.fork().is_some() { "ledger-forked" } else { "shared-log-unreachable" }
        });
        if let Some(((kind, failure), config)) =
            kind.filter(|it| Some(*it) != reported).zip(failure).zip(config.as_ref())
        {
            effects::raise_fault(config, kind, failure);
        }
        reported = kind;
        ledger.purge_if_due()?;
        ledger.release();
        pause(&ledger.cancel, COPY_POLL);
        Ok(())
    });
}

fn execute(worker: &mut Worker, effects: &Effects, link: Option<RoomLink>) {
    let mut runner = Runner::new(effects, worker.service.ledger.cancel.clone());
    let (mut in_use, mut looked) = (worker.service.config.clone(), None::<(Seq, Instant)>);
    worker.repeat(|service| {
        let seen = service.ledger.head()?;
        if let Some(config) = service
            .config
            .clone()
            .filter(|it| in_use.as_ref().is_none_or(|old| !Arc::ptr_eq(old, it)))
        {
            runner.reconfigure(&config);
            (in_use, looked) = (Some(config), None);
        }
        if runner.is_due()
            || looked.is_none_or(|(head, at)| head != seen || at.elapsed() >= IDLE_POLL)
        {
            runner.advance(service)?;
            runner.take_receipts();
            looked = Some((seen, Instant::now()));
        }
        service.ledger.release();
        // Under a stream of writes, one look covers many of them.
        thread::sleep(CANCEL_POLL);
        runner.wait(service, seen, RELOAD_POLL)
    });
    // The room's worker has stopped, and the last results still have to reach the room.
    worker.service.ledger.cancel = Cancel::default();
    worker.service.room = link;
    if let Err(cause) = runner.drain(&mut worker.service) {
        tracing::warn!("executor: {cause}");
    }
}

fn take_turns(worker: &mut Worker) {
    // The executor has a thread of its own, since the server may run with no concierge.
    let no_effects = Effects::default();
    let mut bot = Bot::new(Runner::new(&no_effects, Cancel::default()), ANSWER_WAIT);
    worker.on_each_change(|service| {
        bot.poll(service)?.into_iter().for_each(|refusal| tracing::warn!("concierge: {refusal}"));
        bot.report = Default::default();
        Ok(if bot.is_in_turn() { IN_TURN_POLL } else { IDLE_POLL })
    });
    // Its last words still have to reach the room.
    worker.service.ledger.cancel = Cancel::default();
    if let Err(cause) = bot.stop(&mut worker.service) {
        tracing::warn!("concierge: {cause}");
    }
}
