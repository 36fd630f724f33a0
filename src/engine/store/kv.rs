//! sled, with its sharp edges covered. No other module calls it.
//!
//! Values of any size are stored in chunks, every write is synced, and a panic is an error.

mod background;
mod changes;
mod db_file;
mod opening;
mod write;

use std::{
    cell::Cell,
    collections::BTreeSet,
    fs::{self, File},
    io::ErrorKind,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
    thread,
};

pub(super) use background::BackgroundKv;
pub(super) use changes::Changes;
pub(crate) use changes::{Key, Table};

use self::db_file::DbFile;
use crate::{
    Error, Result,
    error::Doing,
    system::files::{exists, sync_dir},
};

/// A leaf holds up to 17 values, and one over 128 KB goes to `blobs/`, which sled never syncs.
pub(super) const CHUNK_BYTES_MAX: usize = 7000;
pub(super) const LENGTH_BYTES: usize = 4;
/// The length of what [`Key::chunk`] gives.
pub(super) const KEY_BYTES: usize = 15;
/// A damaged length must not decide what is allocated.
const RESERVED_BYTES_MAX: usize = 8 << 20;
/// Each of the 256 shards of sled's cache evicts only after 64 lookups, so a scan, which looks at
/// a page a few times, would keep hundreds of megabytes. Looking again costs little.
const LOOKUPS_PER_LARGE_CHUNK: usize = 6;
const LARGE_CHUNK_BYTES: usize = 1 << 10;

thread_local! {
    static INSIDE_SLED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread is sled's, and so will be reported as an error.
pub(crate) fn is_panic_caught() -> bool {
    INSIDE_SLED.get() || thread::current().name().is_some_and(|name| name.starts_with("sled-"))
}

pub(super) struct Kv {
    /// `None` only while it is being dropped.
    db: Option<Arc<sled::Db>>,
    file: Arc<DbFile>,

    /// After a failed write or a panic, it is not used again.
    wedged: Cell<bool>,
    /// The write that failed left sled between two batches.
    is_flushed: Cell<bool>,
    /// The removals of the last changes.
    needless: Cell<BTreeSet<Vec<u8>>>,
}

impl Kv {
    pub(super) fn open(dir: &Path) -> Result<Self> {
        let path = dir.join("db");
        let is_new = !exists(&path)?;
        fs::create_dir_all(dir).doing(format_args!("create {}", dir.display()))?;
        let file = File::options().create(true).truncate(false).read(true).write(true).open(&path);
        let file = file.doing(format_args!("open {}", path.display()))?;
        let db = Some(opening::open(dir, &file)?.into());
        let (wedged, is_flushed, needless) = Default::default();
        let kv = Self { db, file: DbFile::new(file).into(), wedged, is_flushed, needless };
        // Opening renames a snapshot and wipes segments for reuse, and syncs neither.
        sync_dir(dir)?;
        if is_new {
            kv.apply(Changes::default())?;
            dir.parent().map(sync_dir).transpose()?;
        } else {
            kv.file.sync(kv.db()?)?;
        }
        Ok(kv)
    }

    fn db(&self) -> Result<&Arc<sled::Db>> {
        self.db.as_ref().filter(|_| !self.wedged.get()).ok_or_else(failed_earlier)
    }

    fn read<T>(&self, call: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        let db = self.db()?;
        let value = guarded(&self.wedged, || call(db))?;
        self.file.sync_after_read(db).inspect_err(|_| {
            self.wedged.set(true);
            self.is_flushed.set(true);
        })?;
        Ok(value)
    }

    fn chunk(&self, key: &[u8]) -> Result<Option<sled::IVec>> {
        self.read(|db| {
            let chunk = db.get(key)?;
            if chunk.as_ref().is_some_and(|chunk| chunk.len() >= LARGE_CHUNK_BYTES) {
                (1..LOOKUPS_PER_LARGE_CHUNK).try_for_each(|_| db.get(key).map(drop))?;
            }
            Ok(chunk)
        })
    }

    pub(super) fn get(&self, key: Key) -> Result<Option<Vec<u8>>> {
        let incomplete = || Error::damaged(format!("sled has lost part of {key:?}"));
        let Some(first) = self.chunk(&key.chunk(0))? else { return Ok(None) };
        let (length, start) = first.split_first_chunk::<LENGTH_BYTES>().ok_or_else(incomplete)?;
        let length = u32::from_le_bytes(*length) as usize;
        let mut value = Vec::with_capacity(length.min(RESERVED_BYTES_MAX));
        value.extend_from_slice(start);
        for index in 1..(LENGTH_BYTES + length).div_ceil(CHUNK_BYTES_MAX) {
            let chunk = self.chunk(&key.chunk(index))?.ok_or_else(incomplete)?;
            value.extend_from_slice(&chunk);
        }
        if value.len() == length { Ok(Some(value)) } else { Err(incomplete()) }
    }

    /// A value that has to be there. `what` names it in an error.
    pub(super) fn require(&self, key: Key, what: &str) -> Result<Vec<u8>> {
        self.get(key)?.ok_or_else(|| Error::damaged(format!("{what} is missing from sled")))
    }

    /// sled checks a page only when it reads it, so this is what finds damage anywhere.
    pub(super) fn read_all(&self) -> Result<()> {
        let mut entries = self.db()?.iter();
        while self.read(|_| entries.next().transpose())?.is_some() {}
        Ok(())
    }

    /// Returns once the changes are on disk.
    pub(super) fn apply(&self, mut changes: Changes) -> Result<()> {
        let handles = (Arc::clone(self.db()?), Arc::clone(&self.file));
        let removals = std::mem::take(&mut changes.removals);
        write::watched(handles, self.needless.take(), changes).map_err(|failure| {
            self.wedged.set(true);
            self.is_flushed.set(failure.is_flushed);
            failure.cause
        })?;
        self.needless.set(removals);
        Ok(())
    }
}

/// sled panics if its last sync fails, which is no sign of damage.
fn close<T>(db: T) -> Result<()> {
    let closed = guarded(&Cell::default(), || {
        drop(db);
        Ok(())
    });
    closed.map_err(|_| Error::Unavailable("sled could not sync its file".into()))
}

fn failed_earlier() -> Error {
    Error::Unavailable("sled failed earlier, and is no longer in use".into())
}

impl Drop for Kv {
    fn drop(&mut self) {
        if !self.wedged.get()
            && !self.needless.get_mut().is_empty()
            && let Err(cause) = self.apply(Changes::default())
        {
            tracing::warn!("closing sled: {cause}");
        }
        let db = self.db.take();
        // Dropping it in the middle of a batch could hang, or flush half. But it holds sled's lock,
        // so it has to go if it can, or a server would never get over a full disk.
        let has_stopped = db.as_ref().is_some_and(|db| db.context.global_error().is_err());
        if self.wedged.get() && !has_stopped && !self.is_flushed.get() {
            std::mem::forget(db);
        } else if let Err(cause) = close(db) {
            tracing::warn!("closing sled: {cause}");
        }
    }
}

fn guarded<T>(wedged: &Cell<bool>, call: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    INSIDE_SLED.set(true);
    let result = catch_unwind(AssertUnwindSafe(call));
    INSIDE_SLED.set(false);
    match result {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(source))) if source.kind() != ErrorKind::UnexpectedEof => {
            Err(Error::Io { action: "use sled".into(), source })
        }
        Ok(Err(cause)) => Err(Error::damaged(format!("sled cannot read its files: {cause}"))),
        Err(_) => {
            wedged.set(true);
            Err(Error::damaged("sled cannot make sense of its files"))
        }
    }
}
