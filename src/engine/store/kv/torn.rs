//! Opening sled when a power cut has kept a segment's header, and torn a segment that it calls stable.
//!
//! sled then skips the tear and fails on what follows, or wipes its whole log since the snapshot. Without that header it ends its log at the
//! tear. The journal has every event since sled's snapshot.

use std::{cell::Cell, fs::File, path::Path};

use super::{await_sled, close, guarded, open_sled};
use crate::{Result, engine::store::sled_tip::Tip};

/// More than one write between two syncs fills.
const SEGMENTS_MAX: usize = 16;

/// Leaves out the last segments, until sled opens and all that it holds can be read. With `None`,
/// or an error, the files are as they were.
pub(super) fn open_earlier(dir: &Path, file: &File, tip: &Tip) -> Result<Option<sled::Db>> {
    for count in 1..=tip.later_segments().min(SEGMENTS_MAX) {
        await_sled(file, dir)?;
        tip.put_back(file)?;
        let db = tip.hide_last(count, file).and_then(|()| open_sled(dir));
        // A segment that is left out may have had the only copy of an old page.
        let is_whole = |db: &sled::Db| {
            guarded(&Cell::default(), || db.iter().try_for_each(|it| it.map(drop))).is_ok()
        };
        if db.as_ref().is_ok_and(is_whole) {
            tracing::warn!("sled's last write was torn; going on from before it");
            return db.map(Some);
        }
        // Whatever else fails, the segments have to go back.
        let closed = close(db).and_then(|()| await_sled(file, dir));
        tip.put_back(file).and(closed)?;
    }
    Ok(None)
}
