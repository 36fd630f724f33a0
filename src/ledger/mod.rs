//! The write path. Every surface sends a [`Request`] to [`Ledger::submit`].

mod bulk;
mod desk;
mod dir;
mod entry;
mod erase;
mod facet;
mod fold;
mod grace;
mod history;
mod intake;
mod keeper;
mod keys;
mod label;
mod lock;
mod mail;
mod mask;
mod outgoing;
pub(crate) mod prose;
mod quota;
mod read_ahead;
mod receipt;
mod records;
mod request;
mod role;
mod row;
mod session;
mod shared;
mod stop_report;
mod store_queue;
mod survey;
#[cfg(test)]
mod tests;
pub(crate) mod tokens;
mod versions;
mod voice;
mod write;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

pub use bulk::Appended;
pub(crate) use bulk::Bulk;
pub(crate) use desk::{DeskAsk, Report};
#[cfg(test)]
pub(crate) use dir::copy_ledger;
pub(crate) use dir::{DEFAULT_NAME, Dir};
pub(crate) use entry::{Content, JSON_LEVELS_MAX, TEXT_BYTES_MAX};
pub use entry::{Entry, Message};
pub(crate) use erase::Erasure;
pub(crate) use facet::Facet;
pub(crate) use fold::{Fold, Unsealed};
pub(crate) use intake::read_speech;
pub(crate) use keys::origin;
pub(crate) use label::{Label, later_release};
pub(crate) use outgoing::{Post, RoomLink};
pub(crate) use quota::Quotas;
pub(crate) use receipt::message_id;
pub use receipt::{Heard, Receipt, Refusal, Verdict};
pub(crate) use records::Records;
pub(crate) use request::Ask;
pub use request::Request;
pub(crate) use role::{Caller, Role};
pub use row::Row;
pub(crate) use row::{ERASED, outcome_json, quote_of};
pub(crate) use session::{Filler, Session};
pub(crate) use shared::{Cancel, Shared};
pub(crate) use write::versioned_key;

use self::{intake::Draft, lock::Open, shared::Seat, write::Writer};
use crate::{
    Clock, Error, Policy, Result, Seq, Timestamp,
    event::{Bytes, Fact, Source},
    store::files::random,
};

pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// A ledger on disk.
///
/// One process uses a ledger at a time, and others wait their turn. A `Ledger` takes the lock when
/// it is first used, and keeps it until [`Ledger::release`] or until it is dropped.
pub struct Ledger {
    pub(crate) dir: Dir,
    open: Option<Open>,
    seat: Option<Seat>,
    link: Option<Arc<dyn RoomLink>>,
    pub(crate) caller: Caller,
    pub(crate) cancel: Cancel,
    manual_time: Option<Timestamp>,
    lock_timeout: Duration,
    /// Its user neither writes nor waits for changes, so on a full disk a copy will do.
    pub(crate) only_reads: bool,
    /// When it took the store, or last looked whether others want it.
    held_since: Instant,
    /// Told how many events a long run has covered, and how many there are if that is known.
    pub(crate) progress: Progress,
}

pub(crate) type Progress = Box<dyn Fn(u64, Option<u64>) + Send>;

impl Ledger {
    /// Makes a ledger that follows the system's clock, in a new or empty directory, which becomes
    /// private to its owner.
    pub fn create(path: impl AsRef<Path>, policy: &Policy) -> Result<Self> {
        Self::create_with(path.as_ref(), policy, Clock::System, system_time()?)
    }

    /// Makes a ledger whose clock stands at `start` until [`Ledger::set_time`] moves it.
    pub fn create_with_manual_clock(
        path: impl AsRef<Path>,
        policy: &Policy,
        start: Timestamp,
    ) -> Result<Self> {
        Self::create_with(path.as_ref(), policy, Clock::Manual, start)
    }

    fn create_with(path: &Path, policy: &Policy, clock: Clock, wall: Timestamp) -> Result<Self> {
        let (dir, _lock) = Dir::claim(path, LOCK_TIMEOUT)?;
        let ledger = Self::in_dir(dir);
        let mut session = Session::open(&ledger.dir.begin_store()?)?;
        let writer = Writer { caller: &ledger.caller, wall };
        let id = Bytes(random()?);
        ledger.dir.create_keys(id, &[])?;
        let created = Fact::Created { format: policy.format(), id, clock };
        session.write_draft(Draft::new(Source::Operator, created), writer)?;
        session.write_draft(intake::policy_draft(policy), writer)?;
        session.flush()?;
        session.close()?;
        ledger.dir.install_store(Label::default())?;
        Ok(ledger)
    }

    /// Opens a ledger's directory. One that cannot be written is read through a temporary copy.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Dir::open(path.as_ref(), LOCK_TIMEOUT).map(Self::in_dir)
    }

    pub(crate) fn in_dir(dir: Dir) -> Self {
        Self::for_caller(dir, Caller::user(system_user()))
    }

    fn for_caller(dir: Dir, caller: Caller) -> Self {
        Self {
            dir,
            open: None,
            seat: None,
            link: None,
            caller,
            cancel: Cancel::default(),
            manual_time: None,
            lock_timeout: LOCK_TIMEOUT,
            only_reads: false,
            held_since: Instant::now(),
            progress: Box::new(|_, _| ()),
        }
    }

    /// How long to wait for another process before failing with [`Error::Busy`]. It is 60 s at first.
    pub fn set_lock_timeout(&mut self, timeout: Duration) {
        self.lock_timeout = timeout;
    }

    /// Sets a manual clock. On a ledger that follows the system's, it is [`Error::Invalid`].
    pub fn set_time(&mut self, time: Timestamp) -> Result<()> {
        if self.session()?.state().clock != Clock::Manual {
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
    pub fn head(&mut self) -> Result<Seq> {
        Ok(self.session()?.head().seq)
    }

    /// The policy in force.
    pub fn policy(&mut self) -> Result<Policy> {
        Ok(self.session()?.state().policy.clone())
    }

    /// Decides a request, and returns once it and its outcomes are on disk.
    ///
    /// The outer result is a fault, after which nothing was acknowledged. The inner one is the
    /// gate's verdict; a refusal by the rules is recorded like any other outcome.
    pub fn submit(&mut self, request: Request) -> Result<Verdict<Receipt>> {
        match self.link.clone() {
            Some(link) => link.submit(self, request),
            None => self.commit(request),
        }
    }

    /// Submits it with no regard to the room.
    pub(crate) fn commit(&mut self, mut request: Request) -> Result<Verdict<Receipt>> {
        self.caller.check_token()?;
        let (bytes, is_dry_run) = (request.text_bytes(), request.is_dry_run);
        if !is_dry_run {
            self.caller.check_write_rate()?;
        }
        let has_no_turn = self.seat.as_ref().is_some_and(|seat| !seat.has_turn);
        let verdict = self.read_ahead(&mut request, bytes).and_then(|()| self.write(request));
        if has_no_turn {
            self.release();
        }
        let is_recorded = match &verdict {
            Ok(Ok(receipt)) => !is_dry_run && !receipt.events().is_empty(),
            Ok(Err(refusal)) => refusal.seq.is_some(),
            Err(_) => false,
        };
        if is_recorded {
            self.caller.count_write(bytes);
        }
        verdict
    }

    fn write(&mut self, request: Request) -> Result<Verdict<Receipt>> {
        match self.seat.as_ref().filter(|seat| !seat.has_turn) {
            Some(seat) => {
                seat.shared.submit_blocking(self.caller.clone(), self.manual_time, request)
            }
            None => {
                let verdict = self.stage(request)?;
                let is_write = !self.session()?.staged().is_empty();
                let made = self.make_durable();
                if let Some(seat) = self.seat.as_ref().filter(|_| is_write) {
                    seat.shared.set_failing(made.is_err());
                }
                made.map(|()| verdict)
            }
        }
    }

    /// The verdict may be passed on only after [`Self::make_durable`].
    pub(crate) fn stage(&mut self, request: Request) -> Result<Verdict<Receipt>> {
        if !request.is_dry_run {
            self.dir.check_writable()?;
        }
        if let Err(refusal) = self.session()?.check_head(request.expected_head) {
            return Ok(Err(refusal));
        }
        if !request.is_dry_run {
            self.resume_if_restored()?;
        }
        let verdict = self.writing(|session, writer| match session.write(request, writer)? {
            Ok(written) => session.receipt(&written),
            Err(refusal) => Ok(Err(refusal)),
        })?;
        match &verdict {
            Ok(receipt) => {
                tracing::info!(head = receipt.head().0, events = receipt.events().len(), "done")
            }
            Err(refusal) => tracing::info!(code = refusal.code.as_str(), "refused"),
        }
        Ok(verdict)
    }

    pub(crate) fn make_durable(&mut self) -> Result<()> {
        self.opened()?.session.flush().inspect_err(|_| self.close())?;
        self.after_commit(|ledger| ledger.tidy_by(Session::tidy_and_settle));
        Ok(())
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

    pub(crate) fn session(&mut self) -> Result<&Session> {
        self.opened().map(|open| &open.session)
    }

    pub(crate) fn label(&mut self) -> Result<Label> {
        self.opened().map(|open| open.label)
    }

    fn wall_time(&mut self) -> Result<Timestamp> {
        let manual_time = self.manual_time;
        let state = self.session()?.state();
        match state.clock {
            Clock::System => system_time(),
            Clock::Manual => Ok(manual_time.unwrap_or(state.now)),
        }
    }

    /// The time that the next event would be recorded at.
    pub(crate) fn now(&mut self) -> Result<Timestamp> {
        Ok(self.wall_time()?.max(self.session()?.state().now))
    }

    /// Runs a step that stages events. If it fails, whatever it staged is forgotten.
    fn writing<T>(&mut self, step: impl FnOnce(&mut Session, Writer) -> Result<T>) -> Result<T> {
        let wall = self.wall_time()?;
        let caller = self.caller.clone();
        let result = step(&mut self.opened()?.session, Writer { caller: &caller, wall });
        if result.as_ref().is_err_and(|cause| !cause.is_callers()) {
            self.close();
        }
        result
    }

    fn resume_if_restored(&mut self) -> Result<()> {
        if self.label()?.restored_at != Some(self.head()?) || self.caller.role == Role::Auditor {
            return Ok(());
        }
        self.on_own_behalf(|ledger| {
            ledger.writing(|session, writer| {
                session.write_draft(Draft::new(Source::Operator, Fact::Resumed {}), writer)?;
                session.flush()
            })
        })
    }

    /// For a long run of writes, which goes on while a block is sealed.
    fn tidy(&mut self) -> Result<()> {
        self.tidy_by(Session::tidy)
    }

    fn tidy_by(&mut self, tidy: fn(Session) -> Result<Session>) -> Result<()> {
        if self.session()?.needs_tidying() { self.replace_session(tidy) } else { Ok(()) }
    }

    /// Keeps the lock throughout.
    fn replace_session(&mut self, replace: impl FnOnce(Session) -> Result<Session>) -> Result<()> {
        if let Some(Open { session, label, lock }) = self.open.take() {
            self.open = Some(Open { session: replace(session)?, label, lock });
        }
        Ok(())
    }

    /// What is durable has to be acknowledged, even if the housekeeping after it fails.
    fn after_commit(&mut self, housekeeping: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(cause) = housekeeping(self) {
            tracing::warn!("{cause}; the journal still has every event");
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.release();
    }
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Ledger").field(&self.dir.shown()).finish()
    }
}

pub(crate) fn system_time() -> Result<Timestamp> {
    Timestamp::from_millis(chrono::Utc::now().timestamp_millis())
}

/// From the process's own user id, since a caller can set `$USER` to anything.
pub(crate) fn system_user() -> String {
    let uid = nix::unistd::getuid();
    let user = nix::unistd::User::from_uid(uid).ok().flatten();
    user.map_or_else(|| format!("uid {uid}"), |user| user.name)
}
