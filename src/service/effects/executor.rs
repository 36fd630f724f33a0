//! The built-in executor. `command.started` is durable before a program runs, so none runs twice.
//!
//! It works in steps that never wait for a program. Each [`Run`] on disk takes up a lane, so lanes hold
//! across processes and crashes.

use std::{collections::BTreeSet, fs::File, thread};

use serde_json::json;

use super::{
    action_leases::ActionLease,
    program_call::ProgramCall,
    run::{self, Report, Run},
    signals::{self, Hold},
    supervisor,
};
use crate::{
    Error, Result,
    adapters::loom,
    domains::{
        common::{Code, Ledger, Receipt, Refusal, Request, Verdict},
        gate::{self, CommandResult, GateAsk, Order},
        notes::Entry,
    },
    engine::Seq,
    error::Doing,
    service::{config::Config, host::Service},
    system::{cancel::Cancel, process},
};

/// The topic of notes with results that came after their commands were called `unknown`.
const LATE_RESULTS: &str = "weftlog/late-results";

#[derive(Default)]
pub(super) struct Executor {
    owned: Vec<Owned>,
    /// Something that it waits for can change with no event: another process's program, or the clock.
    pub is_polling: bool,
    /// The results and the drops that it has recorded.
    pub receipts: Vec<Receipt>,
    last_refusal: Option<Code>,
}

/// A run whose result this executor waits for.
struct Owned {
    run: Run,
    _owner: File,
    _executor_lock: File,
    _hold: Hold,
    _lease: ActionLease,
}

impl Executor {
    pub(super) fn is_busy(&self) -> bool {
        !self.owned.is_empty()
    }

    /// Whether a result is ready to be recorded.
    pub(super) fn has_result(&self) -> bool {
        self.owned.iter().any(|owned| !owned.run.is_at_work())
    }

    /// Records the results that are ready, and until `stop` starts a command in each free lane.
    pub(super) fn step(
        &mut self,
        service: &mut Service,
        config: &Config,
        stop: &Cancel,
    ) -> Result<()> {
        self.is_polling = false;
        let wanted = wanted_lanes(&mut service.ledger, config)?;
        if wanted.is_empty() && !self.is_busy() && run::started(&mut service.ledger)?.is_empty() {
            return Ok(());
        }
        service.ledger.dir.check_writable()?;
        service.ledger.release();
        let Some(executor_lock) = run::share_executor_lock(service.ledger.dir.path())? else {
            self.is_polling = true;
            return Ok(());
        };
        let _claim_lock = run::take_claim_lock(service.ledger.dir.path())?;
        let mut unfinished = Vec::new();
        for run in Run::all(service.ledger.dir.path())? {
            if service.ledger.session()?.state().outbox.aborting.contains(&run.id) {
                run.abort()?;
            }
            let is_anothers = !self.owns(&run) && run.is_owned();
            if is_anothers || !self.collect(&mut service.ledger, &run, &executor_lock)? {
                unfinished.push(run);
            }
        }
        let mut known: BTreeSet<Seq> = unfinished.iter().map(|run| run.id).collect();
        for id in run::started(&mut service.ledger)?.difference(&known) {
            match ActionLease::for_orphan(&mut service.ledger, *id)? {
                Some(_lease) => self.record(
                    &mut service.ledger,
                    *id,
                    lost("the executor stopped before it recorded a result"),
                )?,
                None => self.is_polling = true,
            }
        }
        // Else its lease would lapse, and another host would call it lost.
        for run in unfinished
            .iter()
            .filter(|run| service.ledger.upstream.is_some() && !run.is_owned())
            .collect::<Vec<_>>()
        {
            let lease = ActionLease::take(&mut service.ledger, &config.verbs_in(&run.lane))?;
            self.own(run, &executor_lock, lease.unwrap_or_default())?;
        }

        // A change of configuration can move a running command's action to another lane.
        let started = &service.ledger.session()?.state().outbox.started;
        let lane_now = |run: &Run| config.lane_of(&started.get(&run.id)?.0.command.verb);
        let lanes_now: Vec<_> = unfinished.iter().map(|run| (run, lane_now(run))).collect();
        for lane in wanted_lanes(&mut service.ledger, config)? {
            let _hold = signals::hold();
            if stop.is_cancelled() {
                break;
            }
            let ahead = lanes_now.iter().find(|(run, now)| run.lane == lane || *now == Some(lane));
            match ahead.map(|(run, _)| *run) {
                // Its executor has died, so nobody else would start what waits behind it.
                Some(run) if !run.is_owned() => {
                    self.own(run, &executor_lock, ActionLease::default())?
                }
                Some(_) => {}
                None => {
                    let Some(lease) =
                        ActionLease::take(&mut service.ledger, &config.verbs_in(lane))?
                    else {
                        self.is_polling = true;
                        continue;
                    };
                    if let Some(order) = self.claim(service, config, lane, &known)? {
                        known.insert(order.id);
                        self.start(
                            &mut service.ledger,
                            config,
                            (lane, lease),
                            &order,
                            &executor_lock,
                        )?;
                    }
                }
            }
        }
        self.is_polling |= unfinished.iter().any(|run| !self.owns(run));
        Ok(())
    }

    fn owns(&self, run: &Run) -> bool {
        self.owned.iter().any(|owned| owned.run == *run)
    }

    fn own(&mut self, run: &Run, executor_lock: &File, _lease: ActionLease) -> Result<()> {
        if !self.owns(run) {
            self.owned.push(Owned {
                run: run.clone(),
                _owner: run.own()?,
                _executor_lock: executor_lock.try_clone().doing("keep the executor's lock")?,
                _hold: signals::hold_for(Some(run.clone())),
                _lease,
            });
        }
        Ok(())
    }

    /// Records a run's result and frees its lane, if its program has ended. Says whether it had.
    fn collect(&mut self, ledger: &mut Ledger, run: &Run, executor_lock: &File) -> Result<bool> {
        if run.is_at_work() {
            return Ok(false);
        }
        let report = run.report()?;
        if report.is_none()
            && let Some(group) = run.live_group()?
        {
            // With no supervisor it has no time limit, and dies at its next output.
            self.own(run, executor_lock, ActionLease::default())?;
            work_apart(run, run.begin_work()?, move || {
                process::end_group(group.leader, group.grace, || ());
                Some(lost("its supervisor was killed, so the executor ended it"))
            })?;
            return Ok(false);
        }
        let report = report.unwrap_or_else(|| lost("it was interrupted, and left no result"));
        self.record(ledger, run.id, report)?;
        run.remove()?;
        self.owned.retain(|owned| owned.run != *run);
        Ok(true)
    }

    fn record(&mut self, ledger: &mut Ledger, id: Seq, report: Report) -> Result<()> {
        let Report { mut result, mut output } = report;
        // An operator, or an earlier try, may have recorded a result already.
        if !run::started(ledger)?.contains(&id) {
            return keep_late_result(ledger, id, result, output);
        }
        let state = ledger.session()?.state();
        // Only an operator's own command may make a ledger unreadable to an older release.
        if result.format() > state.policy.rules().format() && !state.outbox.aborting.contains(&id) {
            result = CommandResult::Failed;
            output += "\n(it may have taken effect)";
        }
        ledger.release();
        match ledger.submit(Request::finish_command(id, result, output.clone()))? {
            Ok(receipt) => self.receipts.push(receipt),
            Err(_) => keep_late_result(ledger, id, result, output)?,
        }
        Ok(())
    }

    /// Claims the lane's next command. `known` are the commands that were started before.
    fn claim(
        &mut self,
        service: &mut Service,
        config: &Config,
        lane: &str,
        known: &BTreeSet<Seq>,
    ) -> Result<Option<Order>> {
        let verbs = Some(config.verbs_in(lane));
        service.ledger.release();
        let verdict = service.submit(
            GateAsk::Claim { executor: gate::Executor::BuiltIn, verbs, unheard: Vec::new() }.into(),
        );
        if let Err(busy @ Error::Busy(_)) = verdict {
            return Err(busy);
        }
        // The claim stands even if the posts about its drops then failed, so only the state tells.
        let order = loop {
            // The state also has what other hosts have claimed, so there only the answer tells.
            if service.ledger.upstream.is_some() {
                break own_claim(&mut service.ledger, &verdict)?;
            }
            match newly_started(&mut service.ledger, known) {
                Err(Error::Busy(cause)) => tracing::warn!("{cause}; trying again"),
                order => break order?,
            }
        };
        service.ledger.release();
        match verdict {
            Ok(Ok(receipt)) if receipt.outcomes().any(|it| it.dropped().is_some()) => {
                self.receipts.push(receipt)
            }
            Ok(Err(refusal)) if order.is_none() => self.note_refusal(&refusal),
            Err(cause) if order.is_none() => return Err(cause),
            _ => self.last_refusal = None,
        }
        Ok(order)
    }

    fn note_refusal(&mut self, refusal: &Refusal) {
        let is_held_up = refusal.code != Code::OutboxEmpty;
        let is_new = self.last_refusal.replace(refusal.code) != Some(refusal.code);
        if refusal.seq.is_some() || (is_held_up && is_new) {
            tracing::warn!("no command was started: {refusal}");
        }
        // A clock that catches up is no event, and nor is a bridge that connects.
        self.is_polling |= matches!(refusal.code, Code::ClockBehind | Code::TransportUnavailable);
    }

    fn start(
        &mut self,
        ledger: &mut Ledger,
        config: &Config,
        (lane, lease): (&str, ActionLease),
        order: &Order,
        executor_lock: &File,
    ) -> Result<()> {
        tracing::info!(command = %order.command, lane, "running");
        let started = Run::create(ledger.dir.path(), order.id, lane).and_then(|run| {
            self.own(&run, executor_lock, lease.clone())?;
            let call = ProgramCall::of(ledger.session()?, order)?;
            ledger.release();
            lease.confirm()?;
            launch(&run, config, order, &call, executor_lock)
        });
        started.or_else(|cause| self.record(ledger, order.id, supervisor::not_started(&cause)))
    }
}

fn lost(why: &str) -> Report {
    Report { result: CommandResult::Unknown, output: why.into() }
}

/// The lanes that have a command waiting, the one with the oldest first.
fn wanted_lanes<'a>(ledger: &mut Ledger, config: &'a Config) -> Result<Vec<&'a str>> {
    let (waiting, mut seen) = (ledger.session()?.state().outbox.waiting(), BTreeSet::new());
    let lanes = waiting.iter().filter_map(|order| config.lane_of(&order.command.verb));
    Ok(lanes.filter(|lane| seen.insert(*lane)).collect())
}

fn newly_started(ledger: &mut Ledger, known: &BTreeSet<Seq>) -> Result<Option<Order>> {
    let id = run::started(ledger)?.difference(known).next().copied();
    let started = &ledger.session()?.state().outbox.started;
    Ok(id.and_then(|id| started.get(&id)).map(|(order, _)| order.clone()))
}

fn own_claim(ledger: &mut Ledger, verdict: &Result<Verdict<Receipt>>) -> Result<Option<Order>> {
    let Some((id, _)) = verdict.iter().flatten().find_map(Receipt::started) else {
        return Ok(None);
    };
    Ok(ledger.session()?.state().outbox.started.get(&id).map(|(order, _)| order.clone()))
}

/// Another host has called it `unknown`, since this one was away. What came of it is still worth knowing.
fn keep_late_result(
    ledger: &mut Ledger,
    id: Seq,
    result: CommandResult,
    output: String,
) -> Result<()> {
    let is_shared = ledger.upstream.is_some();
    let ended = ledger.session()?.state().outbox.ended.iter().find(|it| it.id == id);
    if is_shared
        && result != CommandResult::Unknown
        && ended.is_some_and(|it| it.result == Some(CommandResult::Unknown))
    {
        let note = Entry::note(LATE_RESULTS, json!({"id": id, "result": result, "output": output}));
        ledger.release();
        ledger.submit(Request::append(note.key(format!("{LATE_RESULTS} {id}"))))?.ok();
    }
    Ok(())
}

fn launch(
    run: &Run,
    config: &Config,
    order: &Order,
    call: &ProgramCall,
    executor_lock: &File,
) -> Result<()> {
    let command = order.command.clone();
    let job = run.begin_work()?;
    let Some(program) = call.launch(config, order) else {
        let settings = config.loom.clone().unwrap_or_default();
        return work_apart(run, job, move || {
            let (result, output) = loom::run(&settings, &command);
            Some(Report { result, output })
        });
    };
    let mut supervisor =
        supervisor::command(run, program, [&job, executor_lock]).doing("prepare a supervisor")?;
    work_apart(run, job, move || supervisor.status().err().map(|it| supervisor::not_started(&it)))
}

/// Does a run's work on a thread, which holds the lock on `job` until any result is on disk.
fn work_apart(
    run: &Run,
    job: File,
    work: impl FnOnce() -> Option<Report> + Send + 'static,
) -> Result<()> {
    let run = run.clone();
    let thread = thread::Builder::new().spawn(move || {
        work().iter().for_each(|report| supervisor::keep(&run, report));
        drop(job);
    });
    thread.map(drop).doing("start a thread")
}
