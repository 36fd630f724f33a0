//! What one token may use of a server, so that it cannot crowd out the others.
//!
//! A [`Call`] travels in its [`Caller`], so the limits hold whichever surface the work came by.

use std::{
    collections::HashMap,
    fs::File,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::{caller::Caller, principal::Principal};
use crate::{
    Error, Result,
    engine::{ledger::Ledger, machine::Machine},
    system::{files::lock_file, mutex::locked},
};

const WAITS_MAX: usize = 32;
/// How many of an agent's or an auditor's calls compute at once. The rest queue.
const WORKING_MAX: usize = 4;
/// Reading more text than this keeps a core busy for milliseconds.
const LONG_TEXT_BYTES: usize = 64 << 10;
const HANDLERS_PER_TOKEN_MAX: usize = 4;
/// For all who use the ledger. Agents cannot take the last two.
const HANDLERS_MAX: usize = 8;
const HANDLERS_OF_AGENTS_MAX: usize = 6;
const TEXT_BYTES: Rate = Rate { per_sec: 256 << 10, burst: 2 << 20 };
const WRITES: Rate = Rate { per_sec: 4096, burst: 256 << 10 };
const RETRY_AFTER: Duration = Duration::from_secs(1);
const CANCEL_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
struct Rate {
    per_sec: u32,
    burst: u32,
}

/// A token bucket, kept as the time at which its rate will have paid for all that was used.
#[derive(Debug)]
struct Bucket {
    rate: Rate,
    paid_until: Instant,
}

impl Bucket {
    fn new(rate: Rate) -> Self {
        Self { rate, paid_until: Instant::now() }
    }

    fn time_for(&self, amount: usize) -> Duration {
        Duration::from_secs_f64(amount as f64 / f64::from(self.rate.per_sec))
    }

    /// How long it stays empty, if it is.
    fn empty_for(&self) -> Option<Duration> {
        let ahead = self.paid_until.saturating_duration_since(Instant::now());
        ahead.checked_sub(self.time_for(self.rate.burst as usize))
    }

    fn take(&mut self, amount: usize) {
        self.paid_until = Instant::now().max(self.paid_until) + self.time_for(amount);
    }
}

#[derive(Debug)]
struct Semaphore {
    max: usize,
    taken: Mutex<usize>,
    freed: Condvar,
}

#[derive(Debug)]
pub(crate) struct Permit(Arc<Semaphore>);

impl Semaphore {
    fn new(max: usize) -> Arc<Self> {
        Arc::new(Self { max: max.max(1), taken: Mutex::new(0), freed: Condvar::new() })
    }

    fn take_within(self: &Arc<Self>, limit: Duration) -> Option<Permit> {
        let is_full = |taken: &mut usize| *taken == self.max;
        let waited = self.freed.wait_timeout_while(locked(&self.taken), limit, is_full);
        let mut taken = waited.unwrap_or_else(PoisonError::into_inner).0;
        (*taken < self.max).then(|| {
            *taken += 1;
            Permit(Arc::clone(self))
        })
    }

    /// The error reads "`holder` `max` `things`".
    fn take_now(self: &Arc<Self>, holder: &str, things: &str) -> Result<Permit> {
        self.take_within(Duration::ZERO).ok_or_else(|| {
            Error::limited(format!("{holder} {} {things}, the most allowed", self.max), RETRY_AFTER)
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *locked(&self.0.taken) -= 1;
        self.0.freed.notify_one();
    }
}

/// One token's share.
#[derive(Debug)]
struct Quota {
    calls: Arc<Semaphore>,
    waits: Arc<Semaphore>,
    working: Arc<Semaphore>,
    long_texts: Arc<Semaphore>,
    handlers: Arc<Semaphore>,
    /// For its text, and for the number of its writes.
    buckets: Mutex<[Bucket; 2]>,
}

/// Every token's share of one server.
pub(crate) struct Quotas {
    connections_max: usize,
    by_actor: Mutex<HashMap<(Principal, bool), Arc<Quota>>>,
    /// Agents and auditors together get half, so that operators and the chat always have room.
    calls_without_priority: Arc<Semaphore>,
}

/// A call in progress. It counts until the last of its work has ended, even if its client has gone.
#[derive(Debug)]
pub(crate) struct Call {
    quota: Arc<Quota>,
    _permits: (Permit, Option<Permit>),
    /// Kept from its first wait on, so that a wait is never refused halfway.
    wait: Mutex<Option<Permit>>,
    work: Mutex<Option<Permit>>,
    long_text: Mutex<Option<Permit>>,
}

impl Quotas {
    pub(crate) fn new(connections_max: usize) -> Self {
        let calls_without_priority = Semaphore::new(connections_max / 2);
        Self { connections_max, by_actor: Mutex::default(), calls_without_priority }
    }

    /// Counts one more call against the caller.
    pub(crate) fn admit(&self, caller: Caller) -> Result<Caller> {
        let has_priority = caller.has_priority();
        let calls_max = self.connections_max * if has_priority { 3 } else { 2 } / 8;
        let new = || Quota {
            calls: Semaphore::new(calls_max),
            waits: Semaphore::new(WAITS_MAX.min(calls_max / 2)),
            working: Semaphore::new(if has_priority { usize::MAX } else { WORKING_MAX }),
            long_texts: Semaphore::new(1),
            handlers: Semaphore::new(HANDLERS_PER_TOKEN_MAX),
            buckets: Mutex::new([TEXT_BYTES, WRITES].map(Bucket::new)),
        };
        let key = (caller.actor.clone(), has_priority);
        let quota = Arc::clone(locked(&self.by_actor).entry(key).or_insert_with(|| new().into()));
        let own = quota.calls.take_now(&format!("`{}` has", caller.name), "calls in progress")?;
        let shared = (!has_priority).then(|| {
            self.calls_without_priority.take_now("agents and auditors have", "calls in progress")
        });
        let (wait, work, long_text) = Default::default();
        let call = Call { quota, _permits: (own, shared.transpose()?), wait, work, long_text };
        Ok(Caller { call: Some(Arc::new(call)), ..caller })
    }
}

impl Caller {
    /// Counts this call as one of the token's open waits.
    pub(crate) fn begin_wait(&self) -> Result<()> {
        let Some(call) = &self.call else { return Ok(()) };
        let mut wait = locked(&call.wait);
        if wait.is_none() {
            *wait = Some(call.quota.waits.take_now(&format!("`{}` has", self.name), "waits open")?);
        }
        Ok(())
    }

    /// Lets another of the token's calls work, until [`Ledger::resume_work`].
    pub(crate) fn pause_work(&self) {
        if let Some(call) = &self.call {
            (*locked(&call.work), *locked(&call.long_text)) = (None, None);
        }
    }

    /// Operators and the chat are never kept from writing, since the write may be a stop.
    fn buckets(&self) -> Option<MutexGuard<'_, [Bucket; 2]>> {
        let call = self.call.as_ref().filter(|_| !self.has_priority())?;
        Some(locked(&call.quota.buckets))
    }

    pub(crate) fn check_write_rate(&self) -> Result<()> {
        match self.buckets().and_then(|it| it.iter().filter_map(Bucket::empty_for).max()) {
            Some(excess) => {
                Err(Error::limited(format!("`{}` is writing too much", self.name), excess))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn count_write(&self, bytes: usize) {
        if let Some([text, writes]) = self.buckets().as_deref_mut() {
            text.take(bytes);
            writes.take(1);
        }
    }
}

/// Permission to run a handler program for a caller, until it is dropped.
pub(crate) type HandlerPermit = (Option<Permit>, File);

impl<M: Machine> Ledger<M> {
    /// Waits until fewer than [`WORKING_MAX`] of the token's other calls are at work.
    pub(crate) fn resume_work(&self) -> Result<()> {
        let Some(call) = &self.caller.call else { return Ok(()) };
        self.wait_for(&call.quota.working, &call.work)
    }

    /// Comes before any work on a write's text. An agent's long texts are read one at a time, and only
    /// while it may write, so that they leave a core for stops.
    pub(crate) fn admit_text(&self, bytes: usize) -> Result<()> {
        let is_limited = bytes > LONG_TEXT_BYTES && !self.caller.has_priority();
        let Some(call) = self.caller.call.as_ref().filter(|_| is_limited) else { return Ok(()) };
        self.wait_for(&call.quota.long_texts, &call.long_text)?;
        self.caller.check_write_rate().inspect_err(|_| {
            // Else a client that ignores Retry-After would fill the cores with uploads alone.
            self.caller.pause_work();
            thread::sleep(RETRY_AFTER);
        })
    }

    fn wait_for(&self, semaphore: &Arc<Semaphore>, held: &Mutex<Option<Permit>>) -> Result<()> {
        let (mut permit, started) = (locked(held), Instant::now());
        while permit.is_none() {
            *permit = semaphore.take_within(CANCEL_POLL);
            if permit.is_some() {
                break;
            }
            self.check_cancelled()?;
            if started.elapsed() > self.lock_timeout {
                let cause = format!("the other calls of `{}` are taking long", self.caller.name);
                return Err(Error::limited(cause, RETRY_AFTER));
            }
        }
        self.caller.check_token()
    }

    /// Releases the ledger, and waits up to `limit` for permission to run a handler.
    ///
    /// The count for the ledger is kept in lock files, so it covers processes with no server too.
    pub(crate) fn admit_handler(&mut self, limit: Duration) -> Result<Option<HandlerPermit>> {
        self.release();
        self.caller.pause_work();
        let handlers = self.caller.call.as_ref().map(|call| &call.quota.handlers);
        let max = if self.caller.has_priority() { HANDLERS_MAX } else { HANDLERS_OF_AGENTS_MAX };
        let (mut own, started) = (None, Instant::now());
        while started.elapsed() < limit && self.check_cancelled().is_ok() {
            if let Some(handlers) = handlers.filter(|_| own.is_none()) {
                own = handlers.take_within(CANCEL_POLL);
                continue;
            }
            for number in (0..max).rev() {
                let path = self.dir.path().join(format!("handler.{number}.lock"));
                match lock_file(&path, Duration::ZERO) {
                    Err(Error::Busy(_)) => {}
                    lock => return Ok(Some((own, lock?))),
                }
            }
            thread::sleep(CANCEL_POLL);
        }
        Ok(None)
    }
}
