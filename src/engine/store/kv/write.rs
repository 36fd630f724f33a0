//! One write to sled. It has a thread of its own, so that its caller can wake it.

use std::{
    cell::Cell,
    collections::BTreeSet,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use super::{Changes, DbFile, guarded};
use crate::{Error, Result, error::Doing};

const FAILURE_POLL: Duration = Duration::from_millis(50);
/// sled rewrites a batch several times over, and can reuse that room only after the batch. A
/// large one would leave many empty segments, and every open wipes each of those again.
const EARLY_CHUNKS_MAX: usize = 64;

pub(super) struct Failure {
    pub cause: Error,
    /// sled is not in the middle of a batch.
    pub is_flushed: bool,
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self { cause, is_flushed: false }
    }
}

/// Returns once the changes are on disk. `needless` are the removals of the write before.
pub(super) fn watched(
    (db, file): (Arc<sled::Db>, Arc<DbFile>),
    needless: BTreeSet<Vec<u8>>,
    changes: Changes,
) -> Result<(), Failure> {
    // Nothing is sent. It is closed when the thread ends.
    let ((is_running, running), own) = (mpsc::channel::<()>(), Arc::clone(&db));
    let thread = thread::Builder::new().name("sled-write".into()).spawn(move || {
        let _is_running = is_running;
        write(&own, &file, needless, changes)
    });
    let thread =
        thread.doing("start a thread").map_err(|cause| Failure { cause, is_flushed: true })?;
    while running.recv_timeout(FAILURE_POLL) == Err(RecvTimeoutError::Timeout) {
        // When the write of a batch fails, sled's I/O thread wakes nobody. Another flush does.
        if db.context.global_error().is_err() {
            let _ = guarded(&Cell::default(), || db.flush());
        }
    }
    let panicked = |_| Err(Error::Unavailable("the write to sled broke off".into()).into());
    thread.join().unwrap_or_else(panicked)
}

fn write(
    db: &sled::Db,
    file: &DbFile,
    needless: BTreeSet<Vec<u8>>,
    changes: Changes,
) -> Result<(), Failure> {
    let stored = |(key, chunk)| (key, Some(chunk));
    let mut batch: Vec<_> = needless.into_iter().map(|key| (key, None)).collect();
    let mut early = changes.early.into_iter().map(stored).peekable();
    loop {
        batch.extend(early.by_ref().take(EARLY_CHUNKS_MAX));
        if early.peek().is_none() {
            batch.extend(changes.together.into_iter().map(stored));
            return write_batch(db, file, batch);
        }
        write_batch(db, file, std::mem::take(&mut batch))?;
    }
}

/// A chunk of `None` is a removal.
fn write_batch(
    db: &sled::Db,
    file: &DbFile,
    chunks: Vec<(Vec<u8>, Option<sled::IVec>)>,
) -> Result<(), Failure> {
    let between_batches = |cause| Failure { cause, is_flushed: true };
    let mut batch = sled::Batch::default();
    for (key, chunk) in chunks {
        // If a page cannot be read, it is better found out before the batch than within it.
        guarded(&Cell::default(), || db.get(&key))?;
        file.sync_after_read(db).map_err(between_batches)?;
        match chunk {
            Some(chunk) => batch.insert(key, chunk),
            None => batch.remove(key),
        }
    }
    guarded(&Cell::default(), || db.apply_batch(batch).and_then(|()| db.flush()))?;
    file.sync(db).map_err(between_batches)
}
