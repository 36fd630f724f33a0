//! Leases, for what only one host may do. A lease can carry a small file from holder to holder.
//!
//! A lease is between hosts. Within a host a lock file comes first, so a host may take over its own
//! lease at once: the process that had it is dead.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::{
    Error, Result,
    error::Doing,
    system::{files, mutex::locked},
    time::Timestamp,
};

/// How long a lease outlives a host that has died.
const LEASE_TIME: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const TAKE_POLL: Duration = Duration::from_millis(25);

/// Where the leases are kept, as one host uses it. Its own clock says when each expires.
pub(crate) trait LeaseTable: Send + Sync {
    /// Takes all of them or none. Gives the first one's file, if it has one.
    fn take(
        &self,
        names: &[String],
        holder: i64,
        time: Duration,
    ) -> Result<Option<Option<Vec<u8>>>>;

    /// Says how many the holder still has. It keeps `file` with each of those.
    fn renew(&self, holder: i64, time: Duration, file: Option<&[u8]>) -> Result<usize>;

    fn release(&self, holder: i64) -> Result<()>;

    fn live(&self, prefix: &str) -> Result<Vec<LiveLease>>;

    fn now(&self) -> Option<Timestamp>;
}

pub(crate) struct LiveLease {
    pub name: String,
    pub is_own: bool,
    pub file: Option<Vec<u8>>,
}

#[derive(Clone)]
pub(crate) struct Leases {
    pub table: Arc<dyn LeaseTable>,
    /// The ledger's directory. A file's lease is named after its path from there.
    dir: PathBuf,
    of_files: Arc<Mutex<BTreeMap<String, Weak<Held>>>>,
}

/// It is renewed until it is dropped, which releases it.
#[derive(Clone)]
pub(crate) struct Lease(Arc<Held>);

struct Held {
    table: Arc<dyn LeaseTable>,
    names: Vec<String>,
    /// Random, so that a lease which was lost and taken again is another.
    holder: i64,
    /// When the last renewal that succeeded was sent. `None` once another holder has had it.
    renewed: Mutex<Option<Instant>>,
    /// Closing it ends the thread that renews.
    _alive: mpsc::Sender<()>,
}

fn new_holder() -> Result<i64> {
    files::random().map(i64::from_le_bytes)
}

impl Leases {
    pub(crate) fn new(table: impl LeaseTable + 'static, dir: PathBuf) -> Self {
        Self { table: Arc::new(table), dir, of_files: Arc::default() }
    }

    /// `None` while another host has any of them.
    pub(crate) fn take(&self, names: Vec<String>) -> Result<Option<Lease>> {
        Ok(self.take_with_file(names)?.map(|(lease, _)| lease))
    }

    fn take_with_file(&self, names: Vec<String>) -> Result<Option<(Lease, Option<Vec<u8>>)>> {
        let (holder, asked) = (new_holder()?, Instant::now());
        let Some(file) = self.table.take(&names, holder, LEASE_TIME)? else { return Ok(None) };
        let ((_alive, dropped), table) = (mpsc::channel(), Arc::clone(&self.table));
        let held =
            Arc::new(Held { table, names, holder, renewed: Mutex::new(Some(asked)), _alive });
        let weak = Arc::downgrade(&held);
        let keep = move || {
            while dropped.recv_timeout(RENEW_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                // A failure shows at the next use.
                weak.upgrade().map(|held| held.renew(None));
            }
        };
        thread::Builder::new().name("lease".into()).spawn(keep).doing("start a thread")?;
        Ok(Some((Lease(held), file)))
    }

    /// Tells other hosts something that holds for a while, and then lapses by itself.
    pub(crate) fn announce(&self, name: String, time: Duration, file: &[u8]) -> Result<()> {
        let holder = new_holder()?;
        self.table.take(&[name], holder, time)?;
        self.table.renew(holder, time, Some(file)).map(drop)
    }

    fn name_of(&self, path: &Path) -> String {
        format!("file:{}", path.strip_prefix(&self.dir).unwrap_or(path).display())
    }

    /// Waits for the lease on one of the ledger's files, and brings this host's copy of it up to date.
    /// `go_on` ends the wait by failing.
    pub(crate) fn hold_file(
        &self,
        path: &Path,
        mut go_on: impl FnMut() -> Result<()>,
    ) -> Result<Lease> {
        let name = self.name_of(path);
        let (lease, shared) = loop {
            if let Some(taken) = self.take_with_file(vec![name.clone()])? {
                break taken;
            }
            go_on()?;
            thread::sleep(TAKE_POLL);
        };
        match (shared, files::read_if_present(path)?) {
            (Some(shared), own) if own.as_ref() != Some(&shared) => {
                files::replace_file(path, &shared, 0o666)?
            }
            (None, Some(own)) => lease.0.renew(Some(&own))?,
            _ => {}
        }
        locked(&self.of_files).insert(name, Arc::downgrade(&lease.0));
        Ok(lease)
    }

    /// Fails unless this process still has the lease on a file. With `bytes`, those become the file.
    pub(crate) fn renew_file(&self, path: &Path, bytes: Option<&[u8]>) -> Result<()> {
        let name = self.name_of(path);
        let held = locked(&self.of_files).get(&name).and_then(Weak::upgrade);
        held.ok_or_else(|| lost(&name))?.renew(bytes)
    }
}

fn lost(name: &str) -> Error {
    Error::Unavailable(format!("this host has lost its lease on `{name}`"))
}

impl Held {
    fn renew(&self, file: Option<&[u8]>) -> Result<()> {
        let asked = Instant::now();
        let is_whole = self.table.renew(self.holder, LEASE_TIME, file)? == self.names.len();
        let mut renewed = locked(&self.renewed);
        *renewed = renewed.filter(|_| is_whole).map(|_| asked);
        renewed.map(drop).ok_or_else(|| lost(&self.names.join("`, `")))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // If this fails, it expires.
        let _ = self.table.release(self.holder);
    }
}

impl Lease {
    /// Asks the table, so it is true even after a pause of any length. It comes just before an effect.
    pub(crate) fn confirm(&self) -> Result<()> {
        self.0.renew(None)
    }

    /// Whether it was renewed lately.
    pub(crate) fn seems_held(&self) -> bool {
        locked(&self.0.renewed).is_some_and(|at| at.elapsed() < LEASE_TIME)
    }
}
