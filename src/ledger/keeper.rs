//! The thread behind a shared ledger. It commits queued requests with one sync for each group,
//! those of operators and the chat first, and lends the ledger to a process that waits for its lock.

use std::{
    collections::VecDeque,
    fs::File,
    sync::{
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::sync::{oneshot, watch};

use super::{Caller, Ledger, Receipt, Request, Verdict, lock::HANDOVER};
use crate::{
    Error, Result, Seq, Timestamp,
    store::{Store, files::is_locked},
};

const GROUP_MAX: usize = 256;
/// A stop can find one group of agents' requests ahead of it, so such a group is closed after this long.
const GROUP_WITHOUT_PRIORITY_TIME: Duration = Duration::from_millis(2);
/// How often it looks for another process's wait, and for its writes.
const LOOK_EVERY: Duration = Duration::from_millis(20);

type Reply = oneshot::Sender<Result<Verdict<Receipt>>>;

pub(super) enum Order {
    Commit(Box<Pending>),
    /// Answered once the store is seen to be within reach.
    Probe(oneshot::Sender<()>),
    Stop,
}

pub(super) struct Pending {
    pub caller: Caller,
    pub manual_time: Option<Timestamp>,
    pub request: Request,
    pub reply: Reply,
}

#[derive(Default)]
pub(super) struct Vitals {
    pub groups: AtomicU64,
    pub is_failing: AtomicBool,
}

pub(super) fn keep(
    mut ledger: Ledger,
    queue: &Receiver<Order>,
    wanted: &File,
    head: &watch::Sender<Seq>,
    vitals: &Vitals,
) {
    let announce = |seq: Seq| head.send_if_modified(|head| std::mem::replace(head, seq) != seq);
    let (mut looked, mut is_stopping) = (Instant::now(), false);
    let (mut with_priority, mut others, mut probes) =
        (VecDeque::new(), VecDeque::new(), Vec::new());
    loop {
        let is_idle = with_priority.is_empty() && others.is_empty();
        if is_idle && is_stopping {
            break;
        }
        let first = match queue.recv_timeout(if is_idle { LOOK_EVERY } else { Duration::ZERO }) {
            Err(RecvTimeoutError::Disconnected) if is_idle => break,
            first => first.ok(),
        };
        for order in first.into_iter().chain(queue.try_iter()) {
            match order {
                Order::Commit(it) if it.caller.has_priority() => with_priority.push_back(it),
                Order::Commit(it) => others.push_back(it),
                Order::Probe(reply) => probes.push(reply),
                Order::Stop => is_stopping = true,
            }
        }
        for (waiting, time) in
            [(&mut with_priority, Duration::MAX), (&mut others, GROUP_WITHOUT_PRIORITY_TIME)]
        {
            let mut group = Group { answers: Vec::new(), vitals };
            let opened = Instant::now();
            for pending in std::iter::from_fn(|| waiting.pop_front()).take(GROUP_MAX) {
                group.stage(&mut ledger, *pending);
                if opened.elapsed() >= time {
                    break;
                }
            }
            group.commit(&mut ledger);
        }
        ledger.open.as_ref().map(|open| announce(open.session.head().seq));
        ledger.release();
        if looked.elapsed() >= LOOK_EVERY {
            probes.retain(|reply| !reply.is_closed());
            if !probes.is_empty() && is_within_reach(&mut ledger) {
                probes.drain(..).for_each(|reply| _ = reply.send(()));
            }
            lend_if_wanted(&mut ledger, wanted);
            Store::peek_head(&ledger.dir.store()).map(announce);
            looked = Instant::now();
        }
    }
    // A reader that is still at work keeps the store, and the journal has every event.
    if ledger.take_turn(Duration::from_secs(1)).is_ok() {
        ledger.close();
    }
}

/// Whether no other thread keeps the store, and no other process the lock.
fn is_within_reach(ledger: &mut Ledger) -> bool {
    let is_free = ledger.take_turn(LOOK_EVERY).is_ok()
        && (ledger.open.is_some() || ledger.dir.lock(LOOK_EVERY).is_ok());
    ledger.release();
    is_free
}

fn lend_if_wanted(ledger: &mut Ledger, wanted: &File) {
    if is_locked(wanted) && ledger.take_turn(LOOK_EVERY).is_ok() {
        if ledger.open.is_some() {
            ledger.close();
            thread::sleep(HANDOVER);
        }
        ledger.release();
    }
}

/// Answers that are held back until what they rest on is durable.
struct Group<'a> {
    answers: Vec<(Reply, Verdict<Receipt>)>,
    vitals: &'a Vitals,
}

impl Group<'_> {
    fn stage(&mut self, ledger: &mut Ledger, pending: Pending) {
        let Pending { caller, manual_time, request, reply } = pending;
        ledger.manual_time = manual_time;
        // Keeping the caller would keep its call counted.
        let own = std::mem::replace(&mut ledger.caller, caller);
        let staged = ledger.stage(request);
        ledger.caller = own;
        match staged {
            Ok(verdict) => self.answers.push((reply, verdict)),
            Err(cause) => {
                // A fault closes the store, and with it goes all that was staged.
                if ledger.open.is_none() {
                    self.fail(&cause);
                }
                let _ = reply.send(Err(cause));
            }
        }
        if ledger.open.as_ref().is_some_and(|open| open.session.needs_tidying()) {
            self.commit(ledger);
        }
    }

    fn commit(&mut self, ledger: &mut Ledger) {
        if self.answers.is_empty() {
            return;
        }
        if let Err(cause) = ledger.make_durable() {
            return self.fail(&cause);
        }
        self.vitals.groups.fetch_add(1, Ordering::Relaxed);
        self.vitals.is_failing.store(false, Ordering::Relaxed);
        self.answers.drain(..).for_each(|(reply, verdict)| drop(reply.send(Ok(verdict))));
    }

    fn fail(&mut self, cause: &Error) {
        tracing::warn!("{cause}");
        self.vitals.is_failing.store(true, Ordering::Relaxed);
        for (reply, _) in self.answers.drain(..) {
            let _ = reply.send(Err(Error::Unavailable(cause.to_string())));
        }
    }
}
