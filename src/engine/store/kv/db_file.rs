//! sled's `db` file, for the `fdatasync` that its own flush leaves out.
//!
//! Each new segment's header calls stable whatever sled has flushed, and after a power cut sled
//! skips a tear there. So all that it has flushed is synced before it writes more.

use std::{
    cell::Cell,
    fs::File,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use super::guarded;
use crate::{Result, error::Doing};

pub(super) struct DbFile {
    file: File,
    /// The place in sled's log up to which the file is durable.
    synced: AtomicI64,
}

fn flushed(db: &sled::Db) -> i64 {
    db.context.pagecache.log.stable_offset()
}

impl DbFile {
    pub(super) fn new(file: File) -> Self {
        Self { file, synced: AtomicI64::new(-1) }
    }

    pub(super) fn sync(&self, db: &sled::Db) -> Result<()> {
        let flushed = flushed(db);
        self.file.sync_data().doing("sync sled")?;
        self.synced.store(flushed, Relaxed);
        Ok(())
    }

    /// A read writes too, when it splits or merges the pages on its way.
    pub(super) fn sync_after_read(&self, db: &sled::Db) -> Result<()> {
        // If the flush fails, sled writes nothing more, and a full disk need not fail the read.
        let is_running = guarded(&Cell::default(), || db.flush()).is_ok();
        if is_running && flushed(db) != self.synced.load(Relaxed) { self.sync(db) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Changes, Key, Kv, Table},
        *,
    };

    #[test]
    fn what_a_read_makes_sled_write_is_synced() {
        let dir = tempfile::tempdir().unwrap();
        let (kv, mut writing_reads) = (Kv::open(dir.path()).unwrap(), 0);
        let db = kv.db().unwrap();
        for number in 0..40 {
            let (mut changes, key) = (Changes::default(), Key(Table::Block, number, 0));
            changes.put(key, b"enough of these overfill a leaf");
            kv.apply(changes).unwrap();
            let written = flushed(db);
            kv.get(key).unwrap();
            assert_eq!((db.flush().unwrap(), flushed(db)), (0, kv.file.synced.load(Relaxed)));
            writing_reads += u32::from(flushed(db) > written);
        }
        assert!(writing_reads > 0);
    }
}
