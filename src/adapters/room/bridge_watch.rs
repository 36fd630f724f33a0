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

use crate::{
    Result,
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

/// Whether a bridge is connected, and has missed nothing since `command` was accepted.
pub(crate) fn has_heard_since(dir: &Path, patience_secs: u32, command: Seq) -> bool {
    let path = dir.join(FILE);
    let age = path.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
    let since = fs::read(&path).ok().and_then(|bytes| bytes.try_into().ok());
    is_held(&path)
        && age.is_some_and(|age| age < lapse(patience_secs))
        && since.is_some_and(|since| Seq(u64::from_be_bytes(since)) < command)
}
