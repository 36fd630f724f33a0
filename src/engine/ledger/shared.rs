//! One open ledger, used by many threads.
//!
//! A handle acquires a lease where a process would take the lock, and [`Ledger::release`] gives the
//! store back still open. Writes go to the [`GroupCommitter`].

use std::{
    sync::{Arc, atomic::Ordering, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};

use super::{
    Ledger,
    dir::Dir,
    group_commit::{self, CommitStats, Job, Pending},
    lock::Open,
    store_queue::StoreQueue,
};
use crate::{
    Error, Result,
    engine::{
        access::Caller,
        id::Seq,
        log::Upstream,
        machine::Machine,
        write::{ReplyOf, WriteRequest},
    },
    error::Doing,
    system::cancel::shutting_down,
    time::Timestamp,
};

/// A store that stays taken for this long counts as blocked.
const BLOCKED_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct SharedLedger<M: Machine> {
    dir: Dir,
    /// The store is `None` while it is closed.
    queue: Arc<StoreQueue<Option<Open<M>>>>,
    jobs: mpsc::Sender<Job<M>>,
    head: watch::Receiver<Seq>,
    stats: Arc<CommitStats>,
    pub upstream: Option<Arc<Upstream<M>>>,
    manual_time: Option<Timestamp>,
    lock_timeout: Duration,
}

/// Dropping it commits what is queued, and closes the store.
pub(crate) struct GroupCommitter<M: Machine> {
    jobs: mpsc::Sender<Job<M>>,
    thread: Option<JoinHandle<()>>,
}

impl<M: Machine> Drop for GroupCommitter<M> {
    fn drop(&mut self) {
        let _ = self.jobs.send(Job::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

/// A handle's right to the store of a [`SharedLedger`], which one thread holds at a time.
pub(super) struct StoreLease<M: Machine> {
    pub shared: SharedLedger<M>,
    pub is_held: bool,
    has_priority: bool,
}

impl<M: Machine> StoreLease<M> {
    pub(super) fn acquire(&mut self, limit: Duration) -> Result<Option<Open<M>>> {
        let open = self.shared.queue.take(self.has_priority, limit).ok_or_else(|| {
            let secs = limit.as_secs();
            Error::Busy(format!("the ledger is busy: another request still had it after {secs} s"))
        })?;
        self.is_held = true;
        Ok(open)
    }

    pub(super) fn give_back(&mut self, open: Option<Open<M>>) {
        self.shared.queue.give_back(open);
        self.is_held = false;
    }
}

impl<M: Machine> Ledger<M> {
    /// Keeps the ledger open for many threads. Other processes are lent it when they ask.
    pub(crate) fn share(mut self) -> Result<(SharedLedger<M>, GroupCommitter<M>)> {
        let (announce, head) = watch::channel(self.head()?);
        let wanted = self.dir.wanted()?;
        let (jobs, queue) = mpsc::channel();
        let shared = SharedLedger {
            dir: self.dir.clone(),
            queue: Arc::new(StoreQueue::new(self.open.take())),
            jobs: jobs.clone(),
            head,
            stats: Arc::default(),
            upstream: self.upstream.clone(),
            manual_time: self.manual_time,
            lock_timeout: self.lock_timeout,
        };
        let (own, stats) = (shared.ledger(self.caller.clone()), Arc::clone(&shared.stats));
        let run = move || group_commit::run(own, &queue, &wanted, &announce, &stats);
        let thread = thread::Builder::new().name("committer".into()).spawn(run);
        Ok((shared, GroupCommitter { jobs, thread: Some(thread.doing("start a thread")?) }))
    }
}

impl<M: Machine> SharedLedger<M> {
    /// A handle that acts as `caller`. Its calls block.
    pub(crate) fn ledger(&self, caller: Caller) -> Ledger<M> {
        let has_priority = caller.has_priority();
        let mut ledger = Ledger::for_caller(self.dir.clone(), caller);
        ledger.lease = Some(StoreLease { shared: self.clone(), is_held: false, has_priority });
        ledger.upstream = self.upstream.clone();
        (ledger.manual_time, ledger.lock_timeout) = (self.manual_time, self.lock_timeout);
        ledger
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.dir
    }

    /// The last durable event, whichever process wrote it.
    pub(crate) fn head(&self) -> watch::Receiver<Seq> {
        self.head.clone()
    }

    /// How many groups of requests have been made durable.
    pub(crate) fn groups(&self) -> u64 {
        self.stats.groups.load(Ordering::Relaxed)
    }

    /// For a handle that has written by itself.
    pub(super) fn set_failing(&self, is_failing: bool) {
        self.stats.is_failing.store(is_failing, Ordering::Relaxed);
    }

    /// Whether a write would get at the store soon, and the last one did not fail.
    pub(crate) async fn is_healthy(&self) -> bool {
        let (reply, answer) = oneshot::channel();
        let _ = self.jobs.send(Job::Probe(reply));
        matches!(timeout(BLOCKED_AFTER, answer).await, Ok(Ok(())))
            && !self.stats.is_failing.load(Ordering::Relaxed)
            && self.upstream.as_ref().is_none_or(|it| it.failure().is_none())
    }

    /// As of the last call of [`Self::is_healthy`].
    pub(crate) fn is_clock_behind(&self) -> bool {
        self.stats.is_clock_behind.load(Ordering::Relaxed)
    }

    /// Waits until the copy has what other hosts have written, if the shared log can be reached.
    pub(crate) async fn refresh(&self) {
        if self.upstream.is_some() {
            let (reply, answer) = oneshot::channel();
            let _ = self.jobs.send(Job::Refresh(reply));
            let _ = timeout(BLOCKED_AFTER, answer).await;
        }
    }

    /// Commits a request that needs no reading ahead, without taking up a thread.
    pub(crate) async fn submit(
        &self,
        caller: Caller,
        mut request: M::Request,
    ) -> Result<ReplyOf<M>> {
        caller.check_token()?;
        caller.check_write_rate()?;
        // Counted first, since a client that leaves never comes to the end of this.
        caller.count_write(request.text_bytes());
        self.enqueue(caller, self.manual_time, request)
            .await
            .unwrap_or_else(|_| Err(shutting_down()))
    }

    pub(crate) fn submit_blocking(
        &self,
        caller: Caller,
        manual_time: Option<Timestamp>,
        request: M::Request,
    ) -> Result<ReplyOf<M>> {
        self.enqueue(caller, manual_time, request)
            .blocking_recv()
            .unwrap_or_else(|_| Err(shutting_down()))
    }

    fn enqueue(
        &self,
        caller: Caller,
        manual_time: Option<Timestamp>,
        request: M::Request,
    ) -> oneshot::Receiver<Result<ReplyOf<M>>> {
        let (reply, answer) = oneshot::channel();
        // If the committer has gone, `reply` is dropped with the job, which the receiver sees.
        let pending = Pending { caller, manual_time, request, reply };
        let _ = self.jobs.send(Job::Commit(Box::new(pending)));
        answer
    }
}
