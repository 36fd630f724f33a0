//! The thread behind a shared ledger. It commits queued requests with one sync for each group,
//! those of operators and the chat first, and lends the ledger to a process that waits for its lock.

use std::{
    collections::VecDeque,
    fs::File,
    io::Write,
    path::Path,
    sync::{
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::sync::{oneshot, watch};

use super::{
    Ledger,
    lock::{HANDOVER, UPSTREAM_POLL},
};
use crate::{
    Error, Result,
    engine::{Head, access::Caller, id::Seq, log::Append, machine::Machine, write::ReplyOf},
    system::files::is_locked,
    time::Timestamp,
};

const GROUP_MAX: usize = 256;
/// A stop can find one group of agents' requests ahead of it, so such a group is closed after this long.
const GROUP_WITHOUT_PRIORITY_TIME: Duration = Duration::from_millis(2);
/// How often it looks for another process's wait, and for its writes.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// How often it tries a shared log that has failed.
const CUT_OFF_POLL: Duration = Duration::from_millis(500);

/// More than the store grows by at a time.
const PROBE_BYTES: usize = 1 << 20;

type ReplySender<M> = oneshot::Sender<Result<ReplyOf<M>>>;

pub(super) enum Job<M: Machine> {
    Commit(Box<Pending<M>>),
    /// Answered once the store is seen to be within reach.
    Probe(oneshot::Sender<()>),
    /// Answered once the copy has what other hosts have written, or the shared log has failed.
    Refresh(oneshot::Sender<()>),
    Stop,
}

pub(super) struct Pending<M: Machine> {
    pub caller: Caller,
    pub manual_time: Option<Timestamp>,
    pub request: M::Request,
    pub reply: ReplySender<M>,
}

#[derive(Default)]
pub(super) struct CommitStats {
    pub groups: AtomicU64,
    pub is_failing: AtomicBool,
    /// As of the last probe.
    pub is_clock_behind: AtomicBool,
}

pub(super) fn run<M: Machine>(
    mut ledger: Ledger<M>,
    queue: &Receiver<Job<M>>,
    wanted: &File,
    head: &watch::Sender<Seq>,
    stats: &CommitStats,
) {
    let announce = |seq: Seq| head.send_if_modified(|head| std::mem::replace(head, seq) != seq);
    let (mut looked, mut is_stopping) = (Instant::now(), false);
    let (mut polled, mut known, mut refreshes) = (Instant::now(), Head::default(), Vec::new());
    ledger.is_stale = false;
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
        for job in first.into_iter().chain(queue.try_iter()) {
            match job {
                Job::Commit(it) if it.caller.has_priority() => with_priority.push_back(it),
                Job::Commit(it) => others.push_back(it),
                Job::Probe(reply) => probes.push(reply),
                Job::Refresh(reply) => refreshes.push(reply),
                Job::Stop => is_stopping = true,
            }
        }
        for (waiting, time) in
            [(&mut with_priority, Duration::MAX), (&mut others, GROUP_WITHOUT_PRIORITY_TIME)]
        {
            let mut group = Group { answers: Vec::new(), retries: Vec::new(), stats };
            let opened = Instant::now();
            for pending in std::iter::from_fn(|| waiting.pop_front()).take(GROUP_MAX) {
                group.stage(&mut ledger, *pending);
                if opened.elapsed() >= time {
                    break;
                }
            }
            group.commit(&mut ledger);
            group
                .retries
                .into_iter()
                .rev()
                .for_each(|pending| waiting.push_front(Box::new(pending)));
        }
        known = ledger.open.as_ref().map_or(known, |open| open.session.head());
        let poll_every = if ledger.is_cut_off() { CUT_OFF_POLL } else { UPSTREAM_POLL };
        if polled.elapsed() >= poll_every || !refreshes.is_empty() {
            known = take_in_others(&mut ledger, known);
            refreshes.drain(..).for_each(|reply| _ = reply.send(()));
            polled = Instant::now();
        }
        ledger.open.as_ref().map(|open| announce(open.session.head().seq));
        ledger.release();
        if looked.elapsed() >= LOOK_EVERY {
            probes.retain(|reply| !reply.is_closed());
            if !probes.is_empty() && probe(&mut ledger, stats) {
                probes.drain(..).for_each(|reply| _ = reply.send(()));
            }
            lend_if_wanted(&mut ledger, wanted);
            // With no writes, nothing else would learn that a seal has failed.
            if ledger.acquire_store(Duration::ZERO).is_ok() {
                ledger.tidy_after_commit();
                ledger.release();
            }
            ledger.latest_seq().filter(|_| ledger.upstream.is_none()).map(announce);
            looked = Instant::now();
        }
    }
    // A reader that is still at work keeps the store, and the journal has every event.
    if ledger.acquire_store(Duration::from_secs(1)).is_ok() {
        ledger.close();
    }
}

/// Catches up with a shared log whose head is not the `known` one. Gives the copy's head.
fn take_in_others<M: Machine>(ledger: &mut Ledger<M>, known: Head) -> Head {
    let Some(upstream) = ledger.upstream.clone() else { return known };
    let failed_before = upstream.failure();
    match upstream.head() {
        Ok(head) if head == known && upstream.fork().is_none() => upstream.note_current(),
        // It must not wait long for the store, since stops queue behind it.
        Ok(_) if ledger.acquire_store(UPSTREAM_POLL).is_ok() => drop(ledger.catch_up()),
        _ => {}
    }
    if let Some(failure) = upstream.failure().filter(|_| failed_before.is_none()) {
        tracing::warn!("{failure}");
    }
    ledger.open.as_ref().map_or(known, |open| open.session.head())
}

/// Brings `stats` up to date. Says whether no other thread keeps the store, and no other process the lock.
fn probe<M: Machine>(ledger: &mut Ledger<M>, stats: &CommitStats) -> bool {
    let is_free = ledger.acquire_store(LOOK_EVERY).is_ok()
        && (ledger.open.is_some() || ledger.dir.lock(LOOK_EVERY).is_ok());
    // A balancer sends no write to a server that is failing, so it has to find out by itself.
    if stats.is_failing.load(Ordering::Relaxed) && takes_writes(ledger.dir.path()).is_ok() {
        stats.is_failing.store(false, Ordering::Relaxed);
    }
    if is_free && let Ok(is_behind) = ledger.is_clock_behind() {
        stats.is_clock_behind.store(is_behind, Ordering::Relaxed);
    }
    ledger.release();
    is_free
}

fn takes_writes(dir: &Path) -> std::io::Result<()> {
    let mut scratch = tempfile::tempfile_in(dir)?;
    scratch.write_all(&vec![1; PROBE_BYTES]).and_then(|()| scratch.sync_data())
}

fn lend_if_wanted<M: Machine>(ledger: &mut Ledger<M>, wanted: &File) {
    if is_locked(wanted) && ledger.acquire_store(LOOK_EVERY).is_ok() {
        if ledger.open.is_some() {
            ledger.close();
            thread::sleep(HANDOVER);
        }
        ledger.release();
    }
}

/// Answers that are held back until what they rest on is durable.
struct Group<'a, M: Machine> {
    answers: Vec<Staged<M>>,
    /// The requests that lost the race for the head, and are to be decided again.
    retries: Vec<Pending<M>>,
    stats: &'a CommitStats,
}

struct Staged<M: Machine> {
    sender: ReplySender<M>,
    reply: ReplyOf<M>,
    /// Kept only where other hosts write too.
    again: Option<Box<Retry<M>>>,
}

type Retry<M> = (Caller, Option<Timestamp>, <M as Machine>::Request);

impl<M: Machine> Group<'_, M> {
    fn stage(&mut self, ledger: &mut Ledger<M>, pending: Pending<M>) {
        let Pending { caller, manual_time, request, reply: sender } = pending;
        if self.answers.is_empty()
            && let Err(cause) = ledger.await_upstream()
        {
            return drop(sender.send(Err(cause)));
        }
        let again =
            ledger.upstream.as_ref().map(|_| (caller.clone(), manual_time, request.clone()));
        ledger.manual_time = manual_time;
        // Keeping the caller would keep its call counted.
        let own = std::mem::replace(&mut ledger.caller, caller);
        let staged = ledger.stage_at_head(request, self.answers.is_empty());
        ledger.caller = own;
        match staged {
            Ok(Some(reply)) => {
                self.answers.push(Staged { sender, reply, again: again.map(Box::new) })
            }
            Ok(None) => self.retries.extend(again.map(|(caller, manual_time, request)| Pending {
                caller,
                manual_time,
                request,
                reply: sender,
            })),
            Err(cause) => {
                // A fault closes the store, and with it goes all that was staged.
                if ledger.open.is_none() {
                    self.fail(ledger, &cause);
                }
                let _ = sender.send(Err(cause));
            }
        }
        if ledger.open.as_ref().is_some_and(|open| open.session.is_shared_seal_due()) {
            self.commit(ledger);
        }
    }

    fn commit(&mut self, ledger: &mut Ledger<M>) {
        if self.answers.is_empty() {
            return;
        }
        match ledger.flush_staged() {
            Ok(Append::Done) => {
                self.stats.groups.fetch_add(1, Ordering::Relaxed);
                self.stats.is_failing.store(false, Ordering::Relaxed);
                self.answers.drain(..).for_each(|it| drop(it.sender.send(Ok(it.reply))));
            }
            Ok(Append::HeadMoved) => self.retries.extend(self.answers.drain(..).filter_map(|it| {
                let (caller, manual_time, request) = *it.again?;
                Some(Pending { caller, manual_time, request, reply: it.sender })
            })),
            Err(cause) => self.fail(ledger, &cause),
        }
        ledger.tidy_after_commit();
    }

    fn fail(&mut self, ledger: &Ledger<M>, cause: &Error) {
        tracing::warn!("{cause}");
        // A shared log says by itself when it is back.
        self.stats.is_failing.store(!ledger.is_cut_off(), Ordering::Relaxed);
        for Staged { sender, .. } in self.answers.drain(..) {
            let _ = sender.send(Err(Error::Unavailable(cause.to_string())));
        }
    }
}
