//! One exchange with the room: messages in, and posts out.

use std::{
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{CANCEL_POLL, REPLY_LIMIT, Recorder, RoomResult, Transport, pause, unreachable};
use crate::{
    Error, Result,
    domains::{
        common::Ledger,
        gate::Persona,
        room::{Post, RoomFact, Undelivered},
    },
    engine::{LOCK_TIMEOUT, Seq},
    system::files::lock_file,
};

/// Between looks for a post that the chat has taken.
const ARRIVAL_POLL: Duration = Duration::from_millis(200);
/// How long a process that is stopping goes on with the post that it is sending.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub(crate) enum Connection {
    /// The bridge calls weftlog, so all that can be known of it is whether it takes its posts.
    Bridge {
        patience_secs: u32,
    },
    Direct(Arc<dyn Transport>),
}

/// Waits for the room's lock, which comes before the ledger's.
pub(crate) fn lock_room(ledger: &mut Ledger) -> Result<File> {
    ledger.dir.check_writable()?;
    ledger.release();
    let (path, started) = (ledger.dir.path().join("room.lock"), Instant::now());
    loop {
        ledger.check_cancelled()?;
        match lock_file(&path, CANCEL_POLL) {
            Err(Error::Busy(_)) if started.elapsed() < LOCK_TIMEOUT => {}
            lock => return lock,
        }
    }
}

/// Runs a step that sends, for up to [`STOP_GRACE`] after the process is told to stop. Given up half
/// way, a post could stand in the room and be recorded as failed.
pub(crate) fn with_stop_grace<T>(ledger: &mut Ledger, step: impl FnOnce(&mut Ledger) -> T) -> T {
    let cancel = ledger.cancel.clone();
    let result = cancel.with_grace(STOP_GRACE, |late| {
        ledger.cancel = late;
        step(ledger)
    });
    ledger.cancel = cancel;
    result
}

impl Connection {
    pub(crate) fn catch_up(&self, recorder: &mut Recorder) -> RoomResult<()> {
        match self {
            Self::Direct(transport) => transport.receive(recorder),
            Self::Bridge { patience_secs } => check_bridge(recorder.ledger, *patience_secs),
        }
    }

    /// Sends every outgoing post, in order. Those after `known` are the caller's own.
    pub(crate) fn deliver(&self, recorder: &mut Recorder, known: Option<Seq>) -> RoomResult<()> {
        let Self::Direct(transport) = self else { return Ok(()) };
        while let Some(post) = recorder.next_post()? {
            recorder.ledger.check_cancelled()?;
            let sent = match unsendable(recorder, &post, known)? {
                Some(reason) => Err(reason),
                None => with_stop_grace(recorder.ledger, |ledger| {
                    send(&**transport, &mut Recorder { ledger }, &post)
                })?,
            };
            if let Err(reason) = sent {
                recorder.note(RoomFact::NotSent { post: post.seq, reason })?;
            }
        }
        Ok(())
    }

    pub(crate) fn check(&self, ledger: &mut Ledger) -> RoomResult<()> {
        match self {
            Self::Direct(transport) => {
                let policy = ledger.policy()?;
                ledger.release();
                transport.check(&policy, ledger.dir.path())
            }
            Self::Bridge { patience_secs } => check_bridge(ledger, *patience_secs),
        }
    }
}

fn check_bridge(ledger: &mut Ledger, patience_secs: u32) -> RoomResult<()> {
    let now = ledger.now()?;
    match ledger.delivery()?.oldest().filter(|it| it.since.plus_secs(patience_secs) < now) {
        Some(late) => unreachable(format_args!(
            "no bridge has acknowledged event {} within {patience_secs} s",
            late.post
        )),
        None => Ok(()),
    }
}

fn unsendable(
    recorder: &mut Recorder,
    post: &Post,
    known: Option<Seq>,
) -> Result<Option<Undelivered>> {
    let policy = recorder.policy()?;
    let is_command = post.persona == Persona::Concierge && post.to == policy.chatops().persona;
    let reasons = [
        (post.is_erased, Undelivered::Erased),
        (post.room != policy.default_room().as_str(), Undelivered::OtherRoom),
        (is_command && known.is_none_or(|known| post.seq <= known), Undelivered::Abandoned),
    ];
    Ok(reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason))
}

/// Sends a post, and reads the room until it shows there.
fn send(
    transport: &dyn Transport,
    recorder: &mut Recorder,
    post: &Post,
) -> RoomResult<Result<(), Undelivered>> {
    if let Err(reason) = transport.send(post, &recorder.release_for_call())? {
        return Ok(Err(reason));
    }
    let started = Instant::now();
    while started.elapsed() < REPLY_LIMIT {
        transport.receive(recorder)?;
        if recorder.next_post()?.is_none_or(|next| next.seq != post.seq) {
            return Ok(Ok(()));
        }
        pause(ARRIVAL_POLL, &recorder.release_for_call())?;
    }
    Ok(Err(Undelivered::Unconfirmed))
}
