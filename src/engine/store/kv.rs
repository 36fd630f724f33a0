//! sled, with its sharp edges covered. No other module calls it.
//!
//! Values of any size are stored in chunks, every write is synced, and a panic is an error.

mod background;
mod changes;
mod torn;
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
    time::Duration,
};

pub(super) use background::BackgroundKv;
pub(super) use changes::Changes;
pub(crate) use changes::{Key, Table};

use super::{
    sled_files,
    sled_tip::{Tip, Wiped},
};
use crate::{
    Error, Result,
    error::Doing,
    system::files::{exists, lock_within, sync_dir},
};

/// A leaf holds up to 17 values, and one over 128 KB goes to `blobs/`, which sled never syncs.
pub(super) const CHUNK_BYTES_MAX: usize = 7000;
pub(super) const LENGTH_BYTES: usize = 4;
/// The length of what [`Key::chunk`] gives.
pub(super) const KEY_BYTES: usize = 15;
/// A damaged length must not decide what is allocated.
const RESERVED_BYTES_MAX: usize = 8 << 20;
const CACHE_BYTES: u64 = 16 << 20;
/// sled's own lock outlives a drop by some milliseconds.
const HANDOVER_WAIT: Duration = Duration::from_secs(10);
/// Each of the 256 shards of sled's cache evicts only after 64 lookups, so a scan, which looks at
/// a page a few times, would keep hundreds of megabytes. Looking again costs little.
const LOOKUPS_PER_LARGE_CHUNK: usize = 6;
const LARGE_CHUNK_BYTES: usize = 1 << 10;
/// Enough for a failed read between two openings that agree.
const OPENS_MAX: usize = 4;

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
    /// sled's `db` file, for the `fdatasync` that its own flush leaves out.
    file: Arc<File>,

    /// After a failed write or a panic, it is not used again.
    wedged: Cell<bool>,
    /// The write that failed left sled between two batches.
    is_flushed: Cell<bool>,
    /// The removals of the last changes.
    needless: Cell<BTreeSet<Vec<u8>>>,
}

impl Kv {
    /// sled wipes a segment that it cannot read, just as it does one that is torn or no longer used.
    /// So whatever it wipes is put back, until it has done the same twice.
    pub(super) fn open(dir: &Path) -> Result<Self> {
        let path = dir.join("db");
        let is_new = !exists(&path)?;
        fs::create_dir_all(dir).doing(format_args!("create {}", dir.display()))?;
        let file = File::options().create(true).truncate(false).read(true).write(true).open(&path);
        let file = file.doing(format_args!("open {}", path.display()))?;
        await_sled(&file, dir)?;
        // Opening takes a snapshot, which must not point at what a killed writer left unsynced.
        file.sync_data().doing("sync sled")?;
        let mut seen: Vec<Wiped> = Vec::new();
        for _ in 0..OPENS_MAX {
            let snapshot = sled_files::prepare(dir)?;
            let tip = snapshot.map(|snapshot| Tip::read(&snapshot, &file)).transpose()?.flatten();
            let db = open_sled(dir);
            let Some(tip) = tip else { return Self::new(db?, file, dir, is_new) };
            // If it cannot be told what was wiped, it is all put back.
            let wiped = tip.wiped(&file);
            let is_meant = wiped.as_ref().is_ok_and(|it| it.is_nothing() || seen.contains(it));
            let is_below = wiped.as_ref().is_ok_and(|it| it.is_below_the_snapshot);
            if is_meant && !is_below && !matches!(db, Err(Error::Damaged(_))) {
                return Self::new(db?, file, dir, is_new);
            }
            let closed = db.map(close);
            await_sled(&file, dir)?;
            tip.put_back(&file)?;
            if is_meant && let Some(db) = torn::open_earlier(dir, &file, &tip)? {
                return Self::new(db, file, dir, is_new);
            }
            match closed {
                Err(cause) if is_meant => return Err(cause),
                Ok(_) if is_meant => break,
                Ok(closed) => closed?,
                Err(_) => {}
            }
            seen.push(wiped?);
        }
        Err(Error::damaged("sled cannot read the end of its log"))
    }

    fn new(db: sled::Db, file: File, dir: &Path, is_new: bool) -> Result<Self> {
        let (wedged, is_flushed, needless) = Default::default();
        let kv = Self { db: Some(db.into()), file: file.into(), wedged, is_flushed, needless };
        // Opening renames a snapshot and wipes segments for reuse, and syncs neither.
        sync_dir(dir)?;
        if is_new {
            kv.apply(Changes::default())?;
            dir.parent().map(sync_dir).transpose()?;
        } else {
            kv.file.sync_data().doing("sync sled")?;
        }
        Ok(kv)
    }

    fn db(&self) -> Result<&Arc<sled::Db>> {
        self.db.as_ref().filter(|_| !self.wedged.get()).ok_or_else(failed_earlier)
    }

    fn with_db<T>(&self, call: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        let db = self.db()?;
        guarded(&self.wedged, || call(db))
    }

    fn chunk(&self, key: &[u8]) -> Result<Option<sled::IVec>> {
        self.with_db(|db| {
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
        self.with_db(|db| db.iter().try_for_each(|entry| entry.map(drop)))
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

fn open_sled(dir: &Path) -> Result<sled::Db> {
    let config = sled::Config::new().path(dir).flush_every_ms(None).cache_capacity(CACHE_BYTES);
    guarded(&Cell::default(), || config.open())
}

fn await_sled(file: &File, dir: &Path) -> Result<()> {
    lock_within(file, HANDOVER_WAIT, &dir.join("db"))?;
    file.unlock().doing("unlock sled")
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
