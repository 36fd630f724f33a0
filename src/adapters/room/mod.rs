//! Rooms outside the ledger: Matrix, Slack, safehoused, and a bridge to any other chat.
//!
//! The log has to show the room's own order. So one process at a time, under its `room.lock`, records
//! what is waiting, and a post is recorded as sent at the place where the room shows it.

mod addressee;
mod bookmark;
pub(crate) mod bridge_watch;
mod exchange;
mod json;
mod matrix;
mod recorder;
mod safehoused;
mod settings;
pub(crate) mod slack;
mod text;
mod web;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub(crate) use bookmark::bookmark_paths;
pub(crate) use bridge_watch::{BridgeWatch, NOTE_EVERY};
pub(crate) use exchange::{Connection, RoomLock, lock_room, with_stop_grace};
pub(crate) use matrix::Matrix;
pub(crate) use recorder::Recorder;
pub(crate) use safehoused::Safehoused;
pub(crate) use settings::{NamedRoom, RoomSettings, check_rooms};

use crate::{
    Error, Result,
    domains::{
        gate::Room,
        policy::Policy,
        room::{Post, Undelivered},
    },
    engine::Seq,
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

pub(crate) enum Sending {
    Taken,
    /// The chat's rate limit is reached.
    Later,
    Never(Undelivered),
}

/// Where a room keeps its bookmark and its locks. `name` is set if it is one of several.
pub(crate) fn room_dir(ledger_dir: &Path, name: Option<&Room>) -> PathBuf {
    name.map_or(ledger_dir.into(), |name| ledger_dir.join("rooms").join(name.as_str()))
}

/// A chat that weftlog calls itself.
pub(crate) trait Transport: Send + Sync {
    /// Records all that has been said since the last call, in order, weftlog's own posts included.
    fn receive(&self, recorder: &mut Recorder) -> RoomResult<()>;

    /// The same before an approval is used, for a chat whose news can come late or not at all.
    /// `grounds` are the events that the approval rests on.
    fn receive_for_certain(&self, recorder: &mut Recorder, _grounds: &[Seq]) -> RoomResult<()> {
        self.receive(recorder)
    }

    fn send(&self, post: &Post, recorder: &mut Recorder) -> RoomResult<Sending>;

    /// How long the chat's rate limit holds the next post back.
    fn next_send_in(&self) -> Duration {
        Duration::ZERO
    }

    /// Brings the cards that it has posted up to date. Says when to come back, if some are left.
    fn refresh(&self, _: &mut Recorder) -> RoomResult<Option<Duration>> {
        Ok(None)
    }

    /// Returns once there may be something to receive, or after [`NEWS_WAIT`]. It records nothing.
    fn await_news(&self, room_dir: &Path) -> RoomResult<()>;

    /// Gives up any connection over which news comes to one listener only.
    fn stop_listening(&self) {}

    /// Says why the room cannot be used, and changes nothing.
    fn check(&self, policy: &Policy, room_dir: &Path) -> RoomResult<()>;
}

fn pause(length: Duration, cancel: &Cancel) -> crate::Result<()> {
    let started = Instant::now();
    while let Some(left) = length.checked_sub(started.elapsed()) {
        cancel.check()?;
        thread::sleep(left.min(CANCEL_POLL));
    }
    Ok(())
}
