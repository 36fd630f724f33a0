//! One open ledger, used by many threads.
//!
//! A handle takes its turn where a process would take the lock, and [`Ledger::release`] passes the
//! store on still open. Writes go to the keeper, which commits them in groups.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};

use super::{
    Caller, Dir, Ledger, Open, Receipt, Request, Verdict,
    keeper::{self, Order, Pending, Vitals},
    store_queue::StoreQueue,
};
use crate::{Error, Result, Seq, Timestamp, error::Doing};

/// A store that stays taken for this long counts as blocked.
const BLOCKED_AFTER: Duration = Duration::from_secs(2);

/// Ends the waits of the handles that hold it.
#[derive(Clone, Default)]
pub(crate) struct Cancel {
    is_set: Arc<AtomicBool>,
    parent: Option<Box<Self>>,
}

impl Cancel {
    pub(crate) fn cancel(&self) {
        self.is_set.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_set.load(Ordering::Relaxed)
            || self.parent.as_ref().is_some_and(|it| it.is_cancelled())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(closed()) } else { Ok(()) }
    }

    /// One that can be cancelled alone, and is cancelled with this one.
    pub(crate) fn child(&self) -> Self {
        Self { is_set: Arc::default(), parent: Some(Box::new(self.clone())) }
    }
}

#[derive(Clone)]
pub(crate) struct Shared {
    dir: Dir,
    /// The store is `None` while it is closed.
    queue: Arc<StoreQueue<Option<Open>>>,
    orders: mpsc::Sender<Order>,
    head: watch::Receiver<Seq>,
    vitals: Arc<Vitals>,
    manual_time: Option<Timestamp>,
    lock_timeout: Duration,
}

/// Dropping it commits what is queued, and closes the store.
pub(crate) struct Keeper {
    orders: mpsc::Sender<Order>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.orders.send(Order::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

/// A handle's place at a [`Shared`] ledger.
pub(super) struct Seat {
    pub shared: Shared,
    pub has_turn: bool,
    has_priority: bool,
}

impl Seat {
    pub(super) fn take_turn(&mut self, limit: Duration) -> Result<Option<Open>> {
        let open = self.shared.queue.take(self.has_priority, limit).ok_or_else(|| {
            let secs = limit.as_secs();
            Error::Busy(format!("the ledger is busy: another request still had it after {secs} s"))
        })?;
        self.has_turn = true;
        Ok(open)
    }

    pub(super) fn pass_on(&mut self, open: Option<Open>) {
        self.shared.queue.give_back(open);
        self.has_turn = false;
    }
}

impl Ledger {
    /// Keeps the ledger open for many threads. Other processes are lent it when they ask.
    pub(crate) fn share(mut self) -> Result<(Shared, Keeper)> {
        let (announce, head) = watch::channel(self.head()?);
        let wanted = self.dir.wanted()?;
        let (orders, queue) = mpsc::channel();
        let shared = Shared {
            dir: self.dir.clone(),
            queue: Arc::new(StoreQueue::new(self.open.take())),
            orders: orders.clone(),
            head,
            vitals: Arc::default(),
            manual_time: self.manual_time,
            lock_timeout: self.lock_timeout,
        };
        let (own, vitals) = (shared.ledger(self.caller.clone()), Arc::clone(&shared.vitals));
        let keep = move || keeper::keep(own, &queue, &wanted, &announce, &vitals);
        let thread = thread::Builder::new().name("keeper".into()).spawn(keep);
        Ok((shared, Keeper { orders, thread: Some(thread.doing("start a thread")?) }))
    }
}

impl Shared {
    /// A handle that acts as `caller`. Its calls block.
    pub(crate) fn ledger(&self, caller: Caller) -> Ledger {
        let has_priority = caller.has_priority();
        let mut ledger = Ledger::for_caller(self.dir.clone(), caller);
        ledger.seat = Some(Seat { shared: self.clone(), has_turn: false, has_priority });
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
        self.vitals.groups.load(Ordering::Relaxed)
    }

    /// For a handle that has written by itself.
    pub(super) fn set_failing(&self, is_failing: bool) {
        self.vitals.is_failing.store(is_failing, Ordering::Relaxed);
    }

    /// Whether a write would get at the store soon, and the last one did not fail.
    pub(crate) async fn is_healthy(&self) -> bool {
        let (reply, answer) = oneshot::channel();
        let _ = self.orders.send(Order::Probe(reply));
        matches!(timeout(BLOCKED_AFTER, answer).await, Ok(Ok(())))
            && !self.vitals.is_failing.load(Ordering::Relaxed)
    }

    /// Commits a request that needs nothing of the room, without taking up a thread.
    pub(crate) async fn submit(
        &self,
        caller: Caller,
        mut request: Request,
    ) -> Result<Verdict<Receipt>> {
        caller.check_write_rate()?;
        // Counted first, since a client that leaves never comes to the end of this.
        caller.count_write(request.text_bytes());
        self.enqueue(caller, self.manual_time, request).await.unwrap_or_else(|_| Err(closed()))
    }

    pub(super) fn submit_blocking(
        &self,
        caller: Caller,
        manual_time: Option<Timestamp>,
        request: Request,
    ) -> Result<Verdict<Receipt>> {
        self.enqueue(caller, manual_time, request).blocking_recv().unwrap_or_else(|_| Err(closed()))
    }

    fn enqueue(
        &self,
        caller: Caller,
        manual_time: Option<Timestamp>,
        request: Request,
    ) -> oneshot::Receiver<Result<Verdict<Receipt>>> {
        let (reply, answer) = oneshot::channel();
        // If the keeper has gone, `reply` is dropped with the order, which the receiver sees.
        let pending = Pending { caller, manual_time, request, reply };
        let _ = self.orders.send(Order::Commit(Box::new(pending)));
        answer
    }
}

fn closed() -> Error {
    Error::Unavailable("the server is shutting down".into())
}
