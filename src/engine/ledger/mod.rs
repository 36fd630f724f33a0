//! A handle on a ledger's directory: making it, taking its store, and making writes durable.

mod address;
mod dir;
mod erase;
mod following;
mod group_commit;
mod joining;
mod keys;
mod label;
mod lock;
mod records;
mod shared;
mod store_queue;
mod submit;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

pub(crate) use address::Address;
#[cfg(test)]
pub(crate) use dir::copy_ledger;
pub(crate) use dir::{DEFAULT_NAME, Dir};
pub(crate) use erase::Doomed;
pub(super) use erase::erasure_term;
pub(crate) use joining::Charter;
pub(crate) use keys::origin;
pub(crate) use label::{Label, later_release};
pub(crate) use records::Records;
pub(crate) use shared::SharedLedger;

use self::{lock::Open, shared::StoreLease};
pub(crate) use super::{
    access::{Caller, Role},
    session::Session,
};
use super::{
    draft::Draft,
    event::{Clock, Source},
    id::{Bytes, Seq},
    log::Upstream,
    machine::{Lifecycle, Machine},
    write::{CLOCK_SLACK_SECS, Writer},
};
use crate::{
    Error, Result,
    system::{cancel::Cancel, files::random, user::system_user},
    time::{Timestamp, system_time},
};

pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// A ledger on disk.
///
/// One process uses a ledger at a time, and others wait their turn. A `Ledger` takes the lock when
/// it is first used, and keeps it until [`Ledger::release`] or until it is dropped.
pub(crate) struct Ledger<M: Machine> {
    pub(crate) dir: Dir,
    open: Option<Open<M>>,
    lease: Option<StoreLease<M>>,
    /// The log that its store is a copy of, if hosts share one.
    pub(crate) upstream: Option<Arc<Upstream<M>>>,
    /// It has to look at the shared log before it next reads.
    is_stale: bool,
    pub(crate) caller: Caller,
    pub(crate) cancel: Cancel,
    manual_time: Option<Timestamp>,
    pub(crate) lock_timeout: Duration,
    /// Its user neither writes nor waits for changes, so on a full disk a copy will do.
    pub(crate) only_reads: bool,
    /// It is one of many short processes, so it leaves a few events for a later one to give to sled.
    pub(crate) is_brief: bool,
    /// How many writes through this handle had text masked, so that its user can be told.
    pub(crate) masked_writes: u64,
    /// When it took the store, or last looked whether others want it.
    held_since: Instant,
    /// Told how many events a long run has covered, and how many there are if that is known.
    pub(crate) progress: Progress,
}

pub(crate) type Progress = Box<dyn Fn(u64, Option<u64>) + Send>;

impl<M: Machine> Ledger<M> {
    /// Makes a ledger in a new or empty directory. `first` follows its creation, whose `format` has
    /// to be able to hold that.
    pub(crate) fn create_with(
        path: &Path,
        (clock, wall): (Clock, Timestamp),
        format: u16,
        first: Vec<Draft<M>>,
    ) -> Result<Self> {
        let (dir, _lock) = Dir::claim(path, LOCK_TIMEOUT)?;
        let ledger = Self::in_dir(dir);
        let mut session = Session::open(&ledger.dir.begin_store()?)?;
        let writer = Writer { caller: &ledger.caller, wall };
        let id = Bytes(random()?);
        ledger.dir.create_keys(id, &[])?;
        let created = Lifecycle::Created { format, id, clock }.into();
        session.write_draft(Draft::new(Source::Operator, created), writer)?;
        first.into_iter().try_for_each(|draft| session.write_draft(draft, writer))?;
        session.flush()?;
        session.close()?;
        ledger.dir.install_store(Label::default())?;
        Ok(ledger)
    }

    /// Opens a ledger's directory. One that cannot be written is read through a temporary copy.
    pub(crate) fn open(path: impl AsRef<Path>) -> Result<Self> {
        Dir::open(path.as_ref(), LOCK_TIMEOUT).map(Self::in_dir)
    }

    pub(crate) fn in_dir(dir: Dir) -> Self {
        Self::for_caller(dir, Caller::user(system_user()))
    }

    fn for_caller(dir: Dir, caller: Caller) -> Self {
        Self {
            dir,
            open: None,
            lease: None,
            upstream: None,
            is_stale: true,
            caller,
            cancel: Cancel::default(),
            manual_time: None,
            lock_timeout: LOCK_TIMEOUT,
            only_reads: false,
            is_brief: false,
            masked_writes: 0,
            held_since: Instant::now(),
            progress: Box::new(|_, _| ()),
        }
    }

    /// How long to wait for another process before failing with [`Error::Busy`]. It is 60 s at first.
    pub(crate) fn set_lock_timeout(&mut self, timeout: Duration) {
        self.lock_timeout = timeout;
    }

    /// Sets a manual clock. On a ledger that follows the system's, it is [`Error::Invalid`].
    pub(crate) fn set_time(&mut self, time: Timestamp) -> Result<()> {
        if self.session()?.meta().clock != Clock::Manual {
            return Err(Error::invalid(
                "the time can be set only on a ledger made with `init --clock manual`",
            ));
        }
        self.manual_time = Some(time);
        Ok(())
    }

    /// What a time such as `yesterday` is relative to. It does not take the store.
    pub(crate) fn callers_time(&self) -> Result<Timestamp> {
        self.manual_time.map_or_else(system_time, Ok)
    }

    /// The number of the last event.
    pub(crate) fn head(&mut self) -> Result<Seq> {
        Ok(self.session()?.head().seq)
    }

    /// Runs a step that weftlog takes for itself, such as recording the room, for any caller.
    pub(crate) fn on_own_behalf<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        if self.caller.role == Role::Operator {
            return step(self);
        }
        let caller = std::mem::replace(&mut self.caller, Caller::user(system_user()));
        let result = step(self);
        self.caller = caller;
        result
    }

    pub(crate) fn session(&mut self) -> Result<&Session<M>> {
        if self.is_stale && self.upstream.is_some() {
            self.refresh()?;
        }
        self.opened().map(|open| &open.session)
    }

    /// Whether it has staged events that are not yet durable.
    pub(crate) fn has_staged(&self) -> bool {
        self.open.as_ref().is_some_and(|open| !open.session.staged().is_empty())
    }

    pub(crate) fn label(&mut self) -> Result<Label> {
        self.opened().map(|open| open.label)
    }

    fn wall_time(&mut self) -> Result<Timestamp> {
        let manual_time = self.manual_time;
        let meta = *self.session()?.meta();
        match meta.clock {
            Clock::System => {
                self.upstream.as_ref().and_then(|it| it.now()).map_or_else(system_time, Ok)
            }
            Clock::Manual => Ok(manual_time.unwrap_or(meta.now)),
        }
    }

    /// Whether everything with a deadline is refused until the clock has caught up.
    fn is_clock_behind(&mut self) -> Result<bool> {
        let meta = *self.opened()?.session.meta();
        Ok(meta.clock == Clock::System && self.wall_time()?.plus_secs(CLOCK_SLACK_SECS) < meta.now)
    }

    /// The time that the next event would be recorded at.
    pub(crate) fn now(&mut self) -> Result<Timestamp> {
        Ok(self.wall_time()?.max(self.session()?.meta().now))
    }

    /// Runs a step that stages events. If it fails, whatever it staged is forgotten.
    pub(crate) fn writing<T>(
        &mut self,
        step: impl FnOnce(&mut Session<M>, Writer) -> Result<T>,
    ) -> Result<T> {
        self.check_is_linked()?;
        let wall = self.wall_time()?;
        let caller = self.caller.clone();
        let result = step(&mut self.opened()?.session, Writer { caller: &caller, wall });
        if result.as_ref().is_err_and(|cause| !cause.is_callers()) {
            self.close();
        }
        result
    }

    pub(crate) fn resume_if_restored(&mut self) -> Result<()> {
        if self.label()?.restored_at != Some(self.head()?) || self.caller.role == Role::Auditor {
            return Ok(());
        }
        self.take_turn()?;
        if self.label()?.restored_at != Some(self.head()?) {
            return Ok(());
        }
        self.on_own_behalf(|ledger| {
            ledger.writing(|session, writer| {
                session
                    .write_draft(Draft::new(Source::Operator, Lifecycle::Resumed.into()), writer)?;
                session.flush()
            })
        })
    }

    /// For a long run of writes, which goes on while a block is sealed.
    pub(crate) fn tidy(&mut self) -> Result<()> {
        self.session()?;
        self.tidy_by(Session::tidy)
    }

    /// After an error, the store is dropped with no further write.
    fn tidy_by(&mut self, tidy: fn(&mut Session<M>) -> Result<()>) -> Result<()> {
        let tidied = self.open.as_mut().map_or(Ok(()), |open| tidy(&mut open.session));
        tidied.inspect_err(|_| self.open = None)
    }

    /// Keeps the lock throughout.
    pub(crate) fn replace_session(
        &mut self,
        replace: impl FnOnce(Session<M>) -> Result<Session<M>>,
    ) -> Result<()> {
        if let Some(Open { session, label, lock }) = self.open.take() {
            self.open = Some(Open { session: replace(session)?, label, lock });
        }
        Ok(())
    }

    /// What is durable has to be acknowledged, even if the housekeeping after it fails.
    pub(crate) fn after_commit(&mut self, housekeeping: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(cause) = housekeeping(self) {
            tracing::warn!("{cause}; the journal still has every event");
        }
    }
}

impl<M: Machine> Drop for Ledger<M> {
    fn drop(&mut self) {
        self.release();
    }
}

impl<M: Machine> std::fmt::Debug for Ledger<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Ledger").field(&self.dir.shown()).finish()
    }
}
