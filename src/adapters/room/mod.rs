//! Rooms outside the ledger: Matrix, safehoused, and a bridge to any other chat.
//!
//! The log has to show the room's own order. So one process at a time, under `room.lock`, records
//! what is waiting, and a post is recorded as sent at the place where the room shows it.

mod bookmark;
pub(crate) mod bridge_watch;
mod exchange;
mod json;
mod matrix;
mod recorder;
mod safehoused;
mod settings;
mod text;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

pub(crate) use bridge_watch::{BridgeWatch, NOTE_EVERY};
pub(crate) use exchange::{Connection, lock_room, with_stop_grace};
pub(crate) use matrix::Matrix;
pub(crate) use recorder::Recorder;
pub(crate) use safehoused::Safehoused;
pub(crate) use settings::RoomSettings;

use crate::{
    Error, Result,
    domains::{
        policy::Policy,
        room::{Post, Undelivered},
    },
    system::cancel::Cancel,
};

/// How long a chat has to answer one request.
const REPLY_LIMIT: Duration = Duration::from_secs(15);
/// How long one wait for news lasts.
const NEWS_WAIT: Duration = Duration::from_secs(25);
pub(crate) const CANCEL_POLL: Duration = Duration::from_millis(25);

pub(crate) enum RoomError {
    /// The room's doing, in words that hold none of its text.
    Unreachable(String),
    Fault(Error),
}

impl From<Error> for RoomError {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

pub(crate) type RoomResult<T> = Result<T, RoomError>;

fn unreachable<T>(cause: impl std::fmt::Display) -> RoomResult<T> {
    Err(RoomError::Unreachable(cause.to_string()))
}

/// A chat that weftlog calls itself.
pub(crate) trait Transport: Send + Sync {
    /// Records all that has been said since the last call, in order, weftlog's own posts included.
    fn receive(&self, recorder: &mut Recorder) -> RoomResult<()>;

    /// Hands a post over, or says why the chat will never take it.
    fn send(&self, post: &Post, cancel: &Cancel) -> RoomResult<Result<(), Undelivered>>;

    /// Returns once there may be something to receive, or after [`NEWS_WAIT`]. It records nothing.
    fn await_news(&self, ledger_dir: &Path) -> RoomResult<()>;

    /// Says why the room cannot be used, and changes nothing.
    fn check(&self, policy: &Policy, ledger_dir: &Path) -> RoomResult<()>;
}

fn pause(length: Duration, cancel: &Cancel) -> crate::Result<()> {
    let started = Instant::now();
    while let Some(left) = length.checked_sub(started.elapsed()) {
        cancel.check()?;
        thread::sleep(left.min(CANCEL_POLL));
    }
    Ok(())
}
