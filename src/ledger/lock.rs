//! Taking, giving up and waiting on a ledger: by its lock, or by turns when threads share it.

use std::{
    fs::File,
    thread,
    time::{Duration, Instant},
};

use super::{Dir, Label, Ledger, Session};
use crate::{
    Error, Result, Seq,
    store::{Store, files::is_locked},
};

const CHANGE_POLL: Duration = Duration::from_millis(25);

/// The session is declared first, so that it is dropped before the lock.
pub(super) struct Open {
    pub session: Session,
    pub label: Label,
    pub lock: File,
}

impl Ledger {
    /// Gives up the lock, so that other processes can use the ledger. The next call takes it again.
    pub fn release(&mut self) {
        let is_unsettled = |open: &Open| !open.session.staged().is_empty() || thread::panicking();
        if self.seat.is_none() || self.open.as_ref().is_some_and(is_unsettled) {
            self.close();
        }
        if let Some(seat) = self.seat.as_mut().filter(|seat| seat.has_turn) {
            seat.pass_on(self.open.take());
        }
    }

    /// Closes the store even if it is shared, which drops what is staged and sled's cache.
    pub(crate) fn close(&mut self) {
        if let Some(Open { session, lock, .. }) = self.open.take() {
            if let Err(cause) = session.close() {
                tracing::warn!("{cause}; the journal still has every event");
            }
            drop(lock);
        }
    }

    /// Releases the ledger, and waits until its head is past `seen`. Says whether it is.
    pub(crate) fn wait_for_change(&mut self, seen: Seq, limit: Duration) -> Result<bool> {
        match self.link.clone() {
            Some(link) => link.pump(self, seen, limit),
            None => self.wait_for_head(seen, limit),
        }
    }

    /// The same, and leaves the room alone.
    pub(crate) fn wait_for_head(&mut self, seen: Seq, limit: Duration) -> Result<bool> {
        self.release();
        let started = Instant::now();
        loop {
            self.check_cancelled()?;
            if Store::peek_head(&self.dir.store()).is_some_and(|head| head > seen) {
                return Ok(true);
            }
            match limit.checked_sub(started.elapsed()) {
                Some(left) => thread::sleep(left.min(CHANGE_POLL)),
                None => return Ok(false),
            }
        }
    }

    /// Whether another process is waiting for the ledger, or another thread may be.
    pub(crate) fn is_wanted(&self) -> bool {
        self.seat.is_some() || self.dir.wanted().ok().is_none_or(|file| is_locked(&file))
    }

    /// Fails once a server's client has gone, or the server is stopping.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.cancel.check()
    }

    pub(super) fn take_turn(&mut self, limit: Duration) -> Result<()> {
        if let Some(seat) = self.seat.as_mut().filter(|seat| !seat.has_turn) {
            self.open = seat.take_turn(limit)?;
        }
        Ok(())
    }

    pub(super) fn opened(&mut self) -> Result<&mut Open> {
        self.take_turn(self.lock_timeout)?;
        let open = match &mut self.open {
            Some(open) => open,
            closed => closed.insert(match Open::new(&self.dir, self.lock_timeout) {
                Err(cause)
                    if self.only_reads
                        && cause.is_full_disk()
                        && self.dir.check_writable().is_ok() =>
                {
                    self.dir = Dir::copy_of(self.dir.path(), self.lock_timeout)?;
                    Open::new(&self.dir, self.lock_timeout)?
                }
                opened => opened?,
            }),
        };
        Ok(open)
    }
}

impl Open {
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
