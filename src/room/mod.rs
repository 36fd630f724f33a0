//! Rooms outside the ledger: Matrix, safehoused, and a bridge to any other chat.
//!
//! The log has to show the room's own order. So one process at a time, under `room.lock`, records
//! what is waiting, and a post is recorded as sent at the place where the room shows it.

mod bookmark;
mod bridge_watch;
mod exchange;
mod json;
mod link;
mod matrix;
mod safehoused;
mod scribe;
mod settings;
mod text;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

pub(crate) use bridge_watch::{BridgeWatch, NOTE_EVERY};
pub(crate) use link::Link;
pub(crate) use settings::RoomSettings;

use self::scribe::Scribe;
use crate::{
    Error, Policy,
    event::Undelivered,
    ledger::{Cancel, Post},
};

/// How long a chat has to answer one request.
const REPLY_LIMIT: Duration = Duration::from_secs(15);
/// How long one wait for news lasts.
const NEWS_WAIT: Duration = Duration::from_secs(25);
const CANCEL_POLL: Duration = Duration::from_millis(25);

enum Trouble {
    /// The room's doing, in words that hold none of its text.
    Unreachable(String),
    Fault(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

type Reach<T> = Result<T, Trouble>;

fn unreachable<T>(cause: impl std::fmt::Display) -> Reach<T> {
    Err(Trouble::Unreachable(cause.to_string()))
}

/// A chat that weftlog calls itself.
trait Transport: Send + Sync {
    /// Records all that has been said since the last call, in order, weftlog's own posts included.
    fn receive(&self, scribe: &mut Scribe) -> Reach<()>;

    /// Hands a post over, or says why the chat will never take it.
    fn send(&self, post: &Post, cancel: &Cancel) -> Reach<Result<(), Undelivered>>;

    /// Returns once there may be something to receive, or after [`NEWS_WAIT`]. It records nothing.
    fn await_news(&self, ledger_dir: &Path) -> Reach<()>;

    /// Says why the room cannot be used, and changes nothing.
    fn check(&self, policy: &Policy, ledger_dir: &Path) -> Reach<()>;
}

fn pause(length: Duration, cancel: &Cancel) -> crate::Result<()> {
    let started = Instant::now();
    while let Some(left) = length.checked_sub(started.elapsed()) {
        cancel.check()?;
        thread::sleep(left.min(CANCEL_POLL));
    }
    Ok(())
}
