//! The library's [`Ledger`]. Its methods are all that a program outside can call.

use std::{fmt, path::Path, time::Duration};

use serde_json::Value;

use crate::{
    Error, Result,
    domains::{
        audit::{Position, Query, Rows, Story},
        common::{
            self, Projection, Receipt, Request, Verdict,
            operations::{Rejection, registry},
        },
        notes::{Appended, Entry},
        policy::Policy,
    },
    engine::{Diff, LOCK_TIMEOUT, Replay, Seq, Verification},
    service::{Service, open_ledger},
    time::Timestamp,
};

/// A ledger on disk.
///
/// One process uses a ledger at a time, and others wait. A `Ledger` takes the lock when it is first
/// used, and keeps it until [`Ledger::release`] or until it is dropped.
pub struct Ledger(Service);

impl Ledger {
    /// Makes a ledger that follows the system's clock, in a new or empty directory, which becomes
    /// private to its owner.
    pub fn create(path: impl AsRef<Path>, policy: &Policy) -> Result<Self> {
        common::Ledger::create(path, policy).map(Service::new).map(Self)
    }

    /// Makes a ledger whose clock stands at `start` until [`Ledger::set_time`] moves it.
    pub fn create_with_manual_clock(
        path: impl AsRef<Path>,
        policy: &Policy,
        start: Timestamp,
    ) -> Result<Self> {
        common::Ledger::create_with_manual_clock(path, policy, start).map(Service::new).map(Self)
    }

    /// Opens a ledger's directory. One that cannot be written is read through a temporary copy.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut ledger = open_ledger(path.as_ref(), LOCK_TIMEOUT)?;
        ledger.release();
        Ok(Self(Service::new(ledger)))
    }

    /// How long to wait for another process before failing with [`Error::Busy`]. It is 60 s at first.
    pub fn set_lock_timeout(&mut self, timeout: Duration) {
        self.0.ledger.set_lock_timeout(timeout);
    }

    /// Sets a manual clock. On a ledger that follows the system's, it is [`Error::Invalid`].
    pub fn set_time(&mut self, time: Timestamp) -> Result<()> {
        self.0.ledger.set_time(time)
    }

    /// Gives up the lock, so that other processes can use the ledger. The next call takes it again.
    pub fn release(&mut self) {
        self.0.ledger.release();
    }

    /// The number of the last event.
    pub fn head(&mut self) -> Result<Seq> {
        self.0.ledger.head()
    }

    /// The policy in force.
    pub fn policy(&mut self) -> Result<Policy> {
        self.0.ledger.policy()
    }

    /// Decides a request, and returns once it and its outcomes are on disk.
    ///
    /// The outer result is a fault, after which nothing was acknowledged. The inner one is the
    /// gate's verdict; a refusal by the rules is recorded like any other outcome.
    pub fn submit(&mut self, request: Request) -> Result<Verdict<Receipt>> {
        self.0.submit(request)
    }

    /// Appends entries in order. If one is invalid or its key conflicts, none is appended.
    ///
    /// They are synced a block at a time, so a crash can leave the first part; with keys,
    /// appending them again adds only the rest.
    pub fn append_all(&mut self, entries: &[Entry]) -> Result<Verdict<Appended>> {
        self.0.ledger.append_all(entries)
    }

    /// Finds events.
    pub fn query(&mut self, query: &Query) -> Result<Rows<'_>> {
        self.0.ledger.query(query)
    }

    /// One projection as it stood at a position, or all of them by name.
    ///
    /// Deadlines are judged at that position's time. With no position, they are judged now.
    pub fn show(&mut self, projection: Option<Projection>, at: Option<&Position>) -> Result<Value> {
        self.0.ledger.show(projection, at)
    }

    /// Compares one projection, or all of them, at two positions.
    pub fn diff(
        &mut self,
        from: &Position,
        to: &Position,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        self.0.ledger.diff(from, to, projection)
    }

    /// Decides every recorded input again, and compares the outcomes with the recorded ones.
    pub fn replay(&mut self) -> Result<Replay> {
        self.0.ledger.replay()
    }

    /// Decides history again with `policy` in place of every recorded one, carrying the changed
    /// state forward. It cannot know what people would have said next.
    pub fn replay_under(&mut self, policy: &Policy) -> Result<Replay> {
        self.0.ledger.replay_under(policy)
    }

    /// The story of the latest turn with this id.
    pub fn replay_turn(&mut self, id: &str) -> Result<Story> {
        self.0.ledger.replay_turn(id)
    }

    /// Checks every hash and text, then makes every reading and decision again.
    pub fn verify(&mut self) -> Result<Verification> {
        self.0.ledger.verify()
    }

    /// Runs any operation of the HTTP API by its command's name, such as `"delegation authorize"`.
    ///
    /// `arguments` is an object, and the reply is the route's: see `schema/openapi.json`. As with
    /// [`Ledger::submit`], the outer result is a fault and the inner one is the gate's verdict.
    pub fn call(&mut self, name: &str, arguments: Value) -> Result<Verdict<Value>> {
        let entry = registry::find(name)
            .ok_or_else(|| Error::invalid(format!("there is no operation `{name}`")))?;
        let Value::Object(arguments) = arguments else {
            return Err(Error::invalid("the arguments have to be an object"));
        };
        match entry.call(&self.0.ledger.caller, arguments)?.run_to_json(&mut self.0) {
            Ok(json) => serde_json::from_slice(&json).map(Ok).map_err(Error::invalid),
            Err(Rejection::Refused(refusal)) => Ok(Err(refusal)),
            Err(Rejection::Error(error)) => Err(error),
        }
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.ledger.fmt(f)
    }
}
