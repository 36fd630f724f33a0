//! One visit to the room: messages in, posts out, and a record of whether it was reached.

use std::{
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{CANCEL_POLL, REPLY_LIMIT, Reach, Scribe, Transport, pause, unreachable};
use crate::{
    Error, Ledger, Result, Seq,
    event::{Persona, RoomFact, Undelivered},
    ledger::{LOCK_TIMEOUT, Post},
    store::files::lock_file,
};

/// Between looks for a post that the chat has taken.
const ARRIVAL_POLL: Duration = Duration::from_millis(200);

pub(super) enum Way {
    /// The bridge calls weftlog, so all that can be known of it is whether it takes its posts.
    Bridge {
        patience_secs: u32,
    },
    Direct(Arc<dyn Transport>),
}

/// Waits for the room's lock, which comes before the ledger's.
pub(super) fn take_room(ledger: &mut Ledger) -> Result<File> {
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

impl Way {
    pub(super) fn catch_up(&self, scribe: &mut Scribe) -> Reach<()> {
        match self {
            Self::Direct(transport) => transport.receive(scribe),
            Self::Bridge { patience_secs } => check_bridge(scribe.ledger, *patience_secs),
        }
    }

    /// Sends every outgoing post, in order. Those after `known` are the caller's own.
    pub(super) fn deliver(&self, scribe: &mut Scribe, known: Option<Seq>) -> Reach<()> {
        let Self::Direct(transport) = self else { return Ok(()) };
        while let Some(post) = scribe.next_post()? {
            let sent = match unsendable(scribe, &post, known)? {
                Some(reason) => Err(reason),
                None => send(&**transport, scribe, &post)?,
            };
            if let Err(reason) = sent {
                scribe.note(RoomFact::NotSent { post: post.seq, reason })?;
            }
        }
        Ok(())
    }

    pub(super) fn check(&self, ledger: &mut Ledger) -> Reach<()> {
        match self {
            Self::Direct(transport) => {
                let policy = ledger.policy()?;
                ledger.release();
                transport.check(&policy)
            }
            Self::Bridge { patience_secs } => check_bridge(ledger, *patience_secs),
        }
    }
}

fn check_bridge(ledger: &mut Ledger, patience_secs: u32) -> Reach<()> {
    let now = ledger.now()?;
    match ledger.delivery()?.oldest().filter(|it| it.since.plus_secs(patience_secs) < now) {
        Some(late) => unreachable(format_args!(
            "no bridge has acknowledged event {} within {patience_secs} s",
            late.post
        )),
        None => Ok(()),
    }
}

fn unsendable(scribe: &mut Scribe, post: &Post, known: Option<Seq>) -> Result<Option<Undelivered>> {
    let policy = scribe.policy()?;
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
    scribe: &mut Scribe,
    post: &Post,
) -> Reach<Result<(), Undelivered>> {
    if let Err(reason) = transport.send(post, &scribe.away())? {
        return Ok(Err(reason));
    }
    let started = Instant::now();
    while started.elapsed() < REPLY_LIMIT {
        transport.receive(scribe)?;
        if scribe.next_post()?.is_none_or(|next| next.seq != post.seq) {
            return Ok(Ok(()));
        }
        pause(ARRIVAL_POLL, &scribe.away())?;
    }
    Ok(Err(Undelivered::Unconfirmed))
}
