//! Whether a bridge is passing on what its chat says. While none is, a stop would go unheard.
//!
//! The server keeps a locked file, so that an executor in any process can tell. Its time is that of
//! the bridge's last call, and it holds the event after which the bridge has missed nothing.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use super::room_dir;
use crate::{
    Result,
    domains::{common::Ledger, gate::Room},
    engine::{LOCK_TIMEOUT, Seq},
    error::Doing,
    system::files::{is_held, lock_file},
};

const FILE: &str = "bridge.lock";
/// A bridge that has not called for this long may have missed something.
const LAPSE_MAX: Duration = Duration::from_secs(10);
/// How often a bridge that is connected has to be noted.
pub(crate) const NOTE_EVERY: Duration = Duration::from_millis(250);

pub(crate) struct BridgeWatch {
    file: File,
    lapse: Duration,
    last: Mutex<Option<(Instant, Seq)>>,
}

fn lapse(patience_secs: u32) -> Duration {
    LAPSE_MAX.min(Duration::from_secs(patience_secs.max(1).into()))
}

impl BridgeWatch {
    pub(crate) fn start(dir: &Path, patience_secs: u32) -> Result<Self> {
        let path = dir.join(FILE);
        fs::create_dir_all(dir)
            .and_then(|()| fs::write(&path, ""))
            .doing(format_args!("empty {FILE}"))?;
        let file = lock_file(&path, LOCK_TIMEOUT)?;
        Ok(Self { file, lapse: lapse(patience_secs), last: Mutex::default() })
    }

    /// A bridge asks for posts only once it has passed on everything that it missed.
    pub(crate) fn note_poll(&self) -> Result<()> {
        self.note_call(Seq(0))
    }

    /// Any other call may be part of a backlog, so it vouches only for what comes after `head`.
    pub(crate) fn note_call(&self, head: Seq) -> Result<()> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let since = match last.filter(|(at, _)| at.elapsed() < self.lapse) {
            Some((at, since)) if since <= head && at.elapsed() < NOTE_EVERY => return Ok(()),
            Some((_, since)) => since.min(head),
            None => head,
        };
        self.file.write_all_at(&since.0.to_be_bytes(), 0).doing(format_args!("write {FILE}"))?;
        *last = Some((Instant::now(), since));
        Ok(())
    }
}

/// If a bridge is connected here: the event after which it has missed nothing, and how long that holds.
fn heard_here(dir: &Path, patience_secs: u32) -> Option<(Seq, Duration)> {
    let path = dir.join(FILE);
    let age = path.metadata().and_then(|it| it.modified()).ok()?.elapsed().ok()?;
    let left = lapse(patience_secs).checked_sub(age).filter(|_| is_held(&path))?;
    Some((seq_in(&fs::read(&path).ok()?)?, left))
}

fn seq_in(bytes: &[u8]) -> Option<Seq> {
    Some(Seq(u64::from_be_bytes(bytes.try_into().ok()?)))
}

fn lease_name(room: Option<&Room>) -> String {
    format!("bridge:{}:", room.map_or("", Room::as_str))
}

/// Tells the other hosts that a bridge is connected to this one, if one is.
pub(crate) fn tell_other_hosts(
    ledger: &Ledger,
    room: Option<&Room>,
    patience_secs: u32,
) -> Result<()> {
    let heard = heard_here(&room_dir(ledger.dir.path(), room), patience_secs);
    let Some((leases, (since, left))) = ledger.leases().zip(heard) else { return Ok(()) };
    leases.announce(lease_name(room), left, &since.0.to_be_bytes())
}

/// Whether a bridge is connected to any host, and has missed nothing since `command` was accepted.
pub(crate) fn has_heard_since(
    ledger: &Ledger,
    room: Option<&Room>,
    patience_secs: u32,
    command: Seq,
) -> bool {
    let elsewhere = || {
        let live = ledger
            .leases()
            .and_then(|it| it.table.live(&lease_name(room)).ok())
            .unwrap_or_default();
        live.iter().any(|it| {
            !it.is_own && it.file.as_deref().and_then(seq_in).is_some_and(|since| since < command)
        })
    };
    heard_here(&room_dir(ledger.dir.shown(), room), patience_secs)
        .is_some_and(|(since, _)| since < command)
        || elsewhere()
}
