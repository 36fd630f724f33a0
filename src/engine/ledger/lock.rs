//! Taking, releasing and waiting on a ledger: by its lock, or by a lease when threads share it.

use std::{
    fs::File,
    thread,
    time::{Duration, Instant},
};

use super::{Ledger, dir::Dir, label::Label};
use crate::{
    Error, Result,
    engine::{id::Seq, machine::Machine, session::Session, store::peek_head},
    system::files::is_locked,
};

const CHANGE_POLL: Duration = Duration::from_millis(25);
/// How often a host asks the shared log for its head.
pub(super) const UPSTREAM_POLL: Duration = Duration::from_millis(50);
/// Longer than the pause between a waiter's tries for the lock.
pub(super) const HANDOVER: Duration = Duration::from_millis(12);
/// How long work goes on before it lets others in, where that costs a reopening or a sync.
const HOLD_MIN: Duration = Duration::from_millis(50);
const SHARED_HOLD_MIN: Duration = Duration::from_millis(10);

/// The session is declared first, so that it is dropped before the lock.
pub(super) struct Open<M: Machine> {
    pub session: Session<M>,
    pub label: Label,
    pub lock: File,
}

impl<M: Machine> Ledger<M> {
    /// Gives up the lock, so that other processes can use the ledger. The next call takes it again.
    pub(crate) fn release(&mut self) {
        let is_unsettled =
            |open: &Open<M>| !open.session.staged().is_empty() || thread::panicking();
        if self.lease.is_none() || self.open.as_ref().is_some_and(is_unsettled) {
            self.close();
        }
        self.open.iter_mut().for_each(|open| open.session.end_turn());
        if let Some(lease) = self.lease.as_mut().filter(|lease| lease.is_held) {
            lease.give_back(self.open.take());
        }
    }

    /// Lets others in, between two steps of long work. Nothing may be staged.
    pub(crate) fn give_way(&mut self) {
        if self.lease.is_some() {
            self.release();
        } else if self.is_in_the_way() {
            self.hand_over();
        }
    }

    /// The same for a long run of writes. What is staged is made durable first.
    pub(crate) fn flush_and_give_way(&mut self) -> Result<()> {
        if self.is_in_the_way() {
            self.writing(|session, _| session.flush())?;
            self.hand_over();
        }
        Ok(())
    }

    fn is_in_the_way(&mut self) -> bool {
        let hold = if self.lease.is_some() { SHARED_HOLD_MIN } else { HOLD_MIN };
        if self.open.is_none() || self.held_since.elapsed() < hold {
            return false;
        }
        self.held_since = Instant::now();
        self.is_wanted()
    }

    fn hand_over(&mut self) {
        self.release();
        if self.lease.is_none() {
            thread::sleep(HANDOVER);
        }
    }

    /// Closes the store even if it is shared, which drops what is staged and sled's cache.
    pub(crate) fn close(&mut self) {
        if let Some(Open { session, lock, .. }) = self.open.take() {
            if let Err(cause) = session.close_after(self.is_brief) {
                tracing::warn!("{cause}; the journal still has every event");
            }
            drop(lock);
            self.is_stale |= self.lease.is_none();
        }
    }

    /// Releases the ledger, and waits until its head is past `seen`. Says whether it is.
    pub(crate) fn wait_for_head(&mut self, seen: Seq, limit: Duration) -> Result<bool> {
        self.release();
        self.is_stale = true;
        let started = Instant::now();
        let has_changed = loop {
            self.check_cancelled()?;
            if self.latest_seq().is_some_and(|head| head > seen) {
                break true;
            }
            let Some(left) = limit.checked_sub(started.elapsed()) else { break false };
            self.caller.begin_wait()?;
            self.caller.pause_work();
            let asks_upstream = self.upstream.is_some() && self.lease.is_none();
            thread::sleep(left.min(if asks_upstream { UPSTREAM_POLL } else { CHANGE_POLL }));
        };
        self.resume_work().map(|()| has_changed)
    }

    /// The last event that any process or host has written. It takes no lock, so it is only a hint.
    pub(super) fn latest_seq(&self) -> Option<Seq> {
        match (&self.upstream, &self.lease) {
            (Some(_), Some(lease)) => Some(*lease.shared.head().borrow()),
            (Some(upstream), None) => {
                upstream.head().ok().filter(|_| upstream.fork().is_none()).map(|head| head.seq)
            }
            (None, _) => peek_head(&self.dir.store()),
        }
    }

    /// Whether it holds the lease on a store that threads share.
    pub(crate) fn holds_lease(&self) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.is_held)
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.lease.is_some()
    }

    /// Whether another process is waiting for the ledger, or another thread may be.
    pub(crate) fn is_wanted(&self) -> bool {
        self.lease.is_some() || self.dir.wanted().ok().is_none_or(|file| is_locked(&file))
    }

    /// Fails once a server's client has gone or has lost its token, or the server is stopping.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.caller.check_token()?;
        self.cancel.check()
    }

    pub(super) fn acquire_store(&mut self, limit: Duration) -> Result<()> {
        if let Some(lease) = self.lease.as_mut().filter(|lease| !lease.is_held) {
            self.open = lease.acquire(limit)?;
            self.held_since = Instant::now();
        }
        Ok(())
    }

    pub(super) fn opened(&mut self) -> Result<&mut Open<M>> {
        self.acquire_store(self.lock_timeout)?;
        let open = match &mut self.open {
            Some(open) => open,
            closed => {
                let open = match Open::new(&self.dir, self.lock_timeout) {
                    Err(cause)
                        if self.only_reads
                            && cause.is_full_disk()
                            && self.dir.check_writable().is_ok() =>
                    {
                        self.dir = Dir::copy_of(self.dir.path(), self.lock_timeout)?;
                        Open::new(&self.dir, self.lock_timeout)?
                    }
                    opened => opened?,
                };
                // A temporary copy is only read.
                let upstream = self.upstream.clone().filter(|_| self.dir.check_writable().is_ok());
                let open = Open { session: open.session.following(upstream), ..open };
                self.held_since = Instant::now();
                closed.insert(open)
            }
        };
        Ok(open)
    }
}

impl<M: Machine> Open<M> {
    fn new(dir: &Dir, lock_timeout: Duration) -> Result<Self> {
        let lock = dir.lock(lock_timeout)?;
        let label = dir.label()?;
        let session = Session::open(&dir.store())?;
        if session.head().seq == Seq(0) {
            return Err(Error::damaged("it has no events, not even its first"));
        }
        Ok(Self { session, label, lock })
    }
}
