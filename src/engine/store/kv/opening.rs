//! Opening sled, without letting it destroy what it cannot read.

use std::{cell::Cell, fs::File, path::Path, time::Duration};

use super::{close, guarded};
use crate::{
    Error, Result,
    engine::store::{
        sled_files,
        sled_tip::{Tip, Wiped},
    },
    error::Doing,
    system::files::lock_within,
};

const CACHE_BYTES: u64 = 16 << 20;
/// sled's own lock outlives a drop by some milliseconds.
const HANDOVER_WAIT: Duration = Duration::from_secs(10);
/// Enough for a failed read between two openings that agree.
const OPENS_MAX: usize = 4;
/// More than one write between two syncs fills.
const SEGMENTS_LEFT_OUT_MAX: usize = 16;

/// sled wipes a segment that it cannot read, just as it does one that is torn or no longer used.
/// So whatever it wipes is put back, until it has done the same twice.
pub(super) fn open(dir: &Path, file: &File) -> Result<sled::Db> {
    await_sled(dir, file)?;
    // Opening takes a snapshot, which must not point at what a killed writer left unsynced.
    file.sync_data().doing("sync sled")?;
    let unreadable = || Error::damaged("sled cannot read the end of its log");
    let mut seen: Vec<Wiped> = Vec::new();
    for _ in 0..OPENS_MAX {
        let snapshot = sled_files::prepare(dir)?;
        let tip = snapshot.map(|snapshot| Tip::read(&snapshot, file)).transpose()?.flatten();
        let db = open_sled(dir);
        let Some(tip) = tip else { return db };
        // If it cannot be told what was wiped, it is all put back.
        let wiped = tip.wiped(file);
        let is_meant = wiped.as_ref().is_ok_and(|it| it.is_nothing() || seen.contains(it));
        let is_below = wiped.as_ref().is_ok_and(|it| it.is_below_the_snapshot);
        if is_meant && !is_below && !matches!(db, Err(Error::Damaged(_))) {
            return db;
        }
        let (db, failure) = match db {
            Ok(db) => (Some(db), None),
            Err(cause) => (None, Some(cause)),
        };
        undo(db, dir, file, &tip)?;
        if is_meant {
            return open_earlier(dir, file, &tip)?
                .ok_or_else(|| failure.unwrap_or_else(unreadable));
        }
        seen.push(wiped?);
    }
    Err(unreadable())
}

/// For a header that calls a torn segment stable. Without that header, sled ends its log at the
/// tear, and the journal has the events after it. With `None`, the files are as they were.
fn open_earlier(dir: &Path, file: &File, tip: &Tip) -> Result<Option<sled::Db>> {
    for count in 1..=tip.later_segments().min(SEGMENTS_LEFT_OUT_MAX) {
        let db = tip.hide_last(count, file).and_then(|()| open_sled(dir)).ok();
        // A segment that is left out may have had the only copy of an old page.
        let is_whole = |db: &sled::Db| {
            guarded(&Cell::default(), || db.iter().try_for_each(|it| it.map(drop))).is_ok()
        };
        if db.as_ref().is_some_and(is_whole) {
            tracing::warn!("sled's last write was torn; going on from before it");
            return Ok(db);
        }
        undo(db, dir, file, tip)?;
    }
    Ok(None)
}

fn undo(db: Option<sled::Db>, dir: &Path, file: &File, tip: &Tip) -> Result<()> {
    // Whatever else fails, the segments have to go back.
    let closed = close(db).and(await_sled(dir, file));
    tip.put_back(file).and(closed)
}

fn open_sled(dir: &Path) -> Result<sled::Db> {
    let config = sled::Config::new().path(dir).flush_every_ms(None).cache_capacity(CACHE_BYTES);
    guarded(&Cell::default(), || config.open())
}

fn await_sled(dir: &Path, file: &File) -> Result<()> {
    lock_within(file, HANDOVER_WAIT, &dir.join("db"))?;
    file.unlock().doing("unlock sled")
}
