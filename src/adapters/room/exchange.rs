//! One exchange with the room: messages in, and posts out.

use std::{
    fs::{self, File},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    CANCEL_POLL, REPLY_LIMIT, Recorder, RoomResult, Sending, Transport, bookmark, bridge_watch,
    pause, room_dir, unreachable,
};
use crate::{
    Error, Result,
    domains::{
        common::Ledger,
        gate::{Persona, Room},
        room::{Post, RoomFact, Undelivered},
    },
    engine::{LOCK_TIMEOUT, Lease, Seq},
    error::Doing,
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

/// The right to record a room and to post in it. The lease is declared first, so that it goes first.
pub(crate) struct RoomLock {
    _lease: Option<Lease>,
    _lock: File,
}

/// Waits for the room's lock, which comes before the ledger's. With `has_bookmark`, where hosts share
/// the ledger, it also waits for the others, and takes in what they have recorded.
pub(crate) fn lock_room(
    ledger: &mut Ledger,
    name: Option<&Room>,
    has_bookmark: bool,
) -> Result<RoomLock> {
    ledger.dir.check_writable()?;
    ledger.release();
    let dir = room_dir(ledger.dir.path(), name);
    fs::create_dir_all(&dir).doing(format_args!("make {}", dir.display()))?;
    let (path, started) = (dir.join("room.lock"), Instant::now());
    let _lock = loop {
        ledger.check_cancelled()?;
        match lock_file(&path, CANCEL_POLL) {
            Err(Error::Busy(_)) if started.elapsed() < LOCK_TIMEOUT => {}
            lock => break lock?,
        }
    };
    let go_on = || match started.elapsed() < LOCK_TIMEOUT {
        true => ledger.check_cancelled(),
        false => Err(Error::Busy("the room is busy: another host still holds it".into())),
    };
    let leases = ledger.leases().filter(|_| has_bookmark);
    let _lease = leases.map(|it| it.hold_file(&bookmark::path(&dir), go_on)).transpose()?;
    _lease.is_some().then(|| ledger.catch_up()).transpose()?;
    Ok(RoomLock { _lease, _lock })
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
    /// With `grounds`, an approval that rests on those events is about to be used.
    pub(crate) fn catch_up(
        &self,
        recorder: &mut Recorder,
        grounds: Option<&[Seq]>,
    ) -> RoomResult<()> {
        match (self, grounds) {
            (Self::Direct(transport), None) => transport.receive(recorder),
            (Self::Direct(transport), Some(grounds)) => {
                transport.receive_for_certain(recorder, grounds)
            }
            (Self::Bridge { patience_secs }, _) => {
                grounds
                    .is_none()
                    .then(|| {
                        bridge_watch::tell_other_hosts(
                            recorder.ledger,
                            recorder.room,
                            *patience_secs,
                        )
                    })
                    .transpose()?;
                check_bridge(recorder, *patience_secs)
            }
        }
    }

    /// Sends the outgoing posts, in order, and says when to come back for what a rate limit holds up.
    ///
    /// Those after `known` are the caller's own, so for a while it waits for the limit.
    pub(crate) fn deliver(
        &self,
        recorder: &mut Recorder,
        known: Option<Seq>,
    ) -> RoomResult<Option<Duration>> {
        let (Self::Direct(transport), started) = (self, Instant::now()) else { return Ok(None) };
        let mut held_for = None;
        while let Some(post) = recorder.next_post()? {
            recorder.ledger.check_cancelled()?;
            let wait = transport.next_send_in();
            if !wait.is_zero() {
                if known.is_none() || started.elapsed() + wait > REPLY_LIMIT {
                    held_for = Some(wait);
                    break;
                }
                pause(wait, &recorder.release_for_call())?;
            }
            let room = recorder.room;
            let sending = match unsendable(recorder, &post, known)? {
                Some(reason) => Sending::Never(reason),
                None => with_stop_grace(recorder.ledger, |ledger| {
                    send(&**transport, &mut Recorder { ledger, room }, &post)
                })?,
            };
            if let Sending::Never(reason) = sending {
                recorder.note(RoomFact::NotSent { post: post.seq, reason })?;
            }
        }
        Ok(transport.refresh(recorder)?.into_iter().chain(held_for).min())
    }

    pub(crate) fn check(&self, recorder: &mut Recorder) -> RoomResult<()> {
        match self {
            Self::Direct(transport) => {
                let policy = recorder.policy()?;
                recorder.ledger.release();
                transport.check(&policy, &recorder.dir())
            }
            Self::Bridge { patience_secs } => check_bridge(recorder, *patience_secs),
        }
    }
}

fn check_bridge(Recorder { ledger, room }: &mut Recorder, patience_secs: u32) -> RoomResult<()> {
    let now = ledger.now()?;
    match ledger
        .delivery()?
        .channel(*room)
        .and_then(|it| it.oldest())
        .filter(|it| it.since.plus_secs(patience_secs) < now)
    {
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
        (
            recorder.room.is_none() && post.room != policy.default_room().as_str(),
            Undelivered::OtherRoom,
        ),
        (is_command && known.is_none_or(|known| post.seq <= known), Undelivered::Abandoned),
    ];
    Ok(reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason))
}

/// Sends a post, and reads the room until it shows there.
fn send(transport: &dyn Transport, recorder: &mut Recorder, post: &Post) -> RoomResult<Sending> {
    // A host that was paused may have lost the room to one that has sent this since.
    let path = bookmark::path(&recorder.dir());
    recorder.ledger.leases().map_or(Ok(()), |leases| leases.renew_file(&path, None))?;
    let sending = transport.send(post, recorder)?;
    let has_arrived = |recorder: &mut Recorder| {
        Ok::<_, Error>(recorder.next_post()?.is_none_or(|next| next.seq != post.seq))
    };
    if !matches!(sending, Sending::Taken) || has_arrived(recorder)? {
        return Ok(sending);
    }
    let started = Instant::now();
    while started.elapsed() < REPLY_LIMIT {
        transport.receive(recorder)?;
        if has_arrived(recorder)? {
            return Ok(sending);
        }
        pause(ARRIVAL_POLL, &recorder.release_for_call())?;
    }
    Ok(Sending::Never(Undelivered::Unconfirmed))
}
