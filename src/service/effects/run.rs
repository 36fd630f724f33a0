//! What the executor keeps on disk for a command, from its claim until its result is recorded.
//!
//! ```text
//! executor.lock     shared by executors; version 0.1 has no lanes, and takes it alone
//! runs/claim.lock   held while commands are claimed and results are recorded
//! runs/ID.LANE/     while it exists, the lane is taken
//!   owner           locked by the executor that waits for the result
//!   job             what to run; locked until the program has ended
//!   group           the program's process group
//!   abort           asks for the program to be ended
//!   result          how it ended
//! ```

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::action_leases::running_elsewhere;
use crate::{
    Result,
    domains::{
        common::Ledger,
        gate::{CommandResult, Executor},
    },
    engine::{LOCK_TIMEOUT, Seq},
    error::Doing,
    system::{
        files::{is_held, lock_file, read_if_present, remove_dir_if_present, replace_file},
        process,
    },
};

const EXECUTOR_LOCK: &str = "executor.lock";
const RUNS: &str = "runs";
const CLAIM_LOCK: &str = "runs/claim.lock";

#[derive(Clone, PartialEq)]
pub(super) struct Run {
    pub id: Seq,
    pub lane: String,
    pub dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub result: CommandResult,
    pub output: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Group {
    pub leader: i32,
    pub start_time: String,
    pub grace: Duration,
}

/// None while an executor of version 0.1 is at work.
pub(super) fn share_executor_lock(ledger_dir: &Path) -> Result<Option<File>> {
    let path = ledger_dir.join(EXECUTOR_LOCK);
    let action = format!("lock {}", path.display());
    let file = File::options().create(true).append(true).open(&path).doing(&action)?;
    match file.try_lock_shared() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause).doing(action),
    }
}

/// It comes before the room's lock and the ledger's.
pub(super) fn take_claim_lock(ledger_dir: &Path) -> Result<File> {
    let runs = ledger_dir.join(RUNS);
    fs::create_dir_all(&runs).doing(format_args!("create {}", runs.display()))?;
    lock_file(&ledger_dir.join(CLAIM_LOCK), LOCK_TIMEOUT)
}

impl Run {
    pub(super) fn create(ledger_dir: &Path, id: Seq, lane: &str) -> Result<Self> {
        let dir = ledger_dir.join(RUNS).join(format!("{id}.{lane}"));
        fs::create_dir(&dir).doing(format_args!("create {}", dir.display()))?;
        Ok(Self { id, lane: lane.into(), dir })
    }

    pub(super) fn at(dir: PathBuf) -> Option<Self> {
        let (id, lane) = dir.file_name()?.to_str()?.split_once('.')?;
        Some(Self { id: Seq(id.parse().ok()?), lane: lane.into(), dir })
    }

    /// Oldest first.
    pub(super) fn all(ledger_dir: &Path) -> Result<Vec<Self>> {
        let path = ledger_dir.join(RUNS);
        let listed = fs::read_dir(&path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = match listed {
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                vec![]
            }
            listed => listed.doing(format_args!("read {}", path.display()))?,
        };
        let mut runs: Vec<Self> = entries.iter().filter_map(|it| Self::at(it.path())).collect();
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    pub(super) fn own(&self) -> Result<File> {
        lock_file(&self.dir.join("owner"), LOCK_TIMEOUT)
    }

    pub(super) fn is_owned(&self) -> bool {
        is_held(&self.dir.join("owner"))
    }

    pub(super) fn job_path(&self) -> PathBuf {
        self.dir.join("job")
    }

    /// The run is at work until this file, and every copy of it, is closed.
    pub(super) fn begin_work(&self) -> Result<File> {
        lock_file(&self.job_path(), LOCK_TIMEOUT)
    }

    pub(super) fn is_at_work(&self) -> bool {
        is_held(&self.job_path())
    }

    pub(super) fn abort(&self) -> Result<()> {
        match fs::write(self.dir.join("abort"), "") {
            // Its result has just been recorded.
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            written => written.doing(format_args!("abort command {}", self.id)),
        }
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.dir.join("abort").exists()
    }

    /// It needs no sync, since no process outlives a loss of power.
    pub(super) fn write_group(&self, group: &Group) -> std::io::Result<()> {
        fs::write(self.dir.join("group"), json!(group).to_string())
    }

    /// The program's group, if the very process that was started is still alive.
    pub(super) fn live_group(&self) -> Result<Option<Group>> {
        let is_alive =
            |it: &Group| process::start_time(it.leader).is_some_and(|now| now == it.start_time);
        Ok(self.read("group")?.filter(is_alive))
    }

    /// Private, since secrets in the output are masked only as it is recorded.
    pub(super) fn write_report(&self, report: &Report) -> Result<()> {
        replace_file(&self.dir.join("result"), json!(report).to_string().as_bytes(), 0o600)
    }

    pub(super) fn report(&self) -> Result<Option<Report>> {
        self.read("result")
    }

    pub(super) fn remove(&self) -> Result<()> {
        remove_dir_if_present(&self.dir)
    }

    fn read<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let bytes = read_if_present(&self.dir.join(name))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

/// The commands that the built-in executor has started, and that have no result.
pub(crate) fn started(ledger: &mut Ledger) -> Result<BTreeSet<Seq>> {
    let started = ledger.session()?.state().outbox.started.iter();
    Ok(started.filter(|(_, (_, by))| *by == Executor::BuiltIn).map(|(id, _)| *id).collect())
}

/// Those of them that a live process is attending to. It leaves the ledger held, so that the
/// caller can read the state that this is true of.
pub(crate) fn running(ledger: &mut Ledger) -> Result<BTreeSet<Seq>> {
    let mut ids = started(ledger)?;
    let dir = ledger.dir.shown();
    if !ids.is_empty() && !is_held(&dir.join(EXECUTOR_LOCK)) {
        let (is_claiming, runs) = (is_held(&dir.join(CLAIM_LOCK)), Run::all(dir)?);
        ids.retain(|id| match runs.iter().find(|run| run.id == *id) {
            Some(run) => run.is_at_work() || run.is_owned(),
            None => is_claiming,
        });
    }
    ids.extend(running_elsewhere(ledger)?);
    Ok(ids)
}

/// Asks a command's supervisor to end its program. Says whether it has one.
pub(crate) fn abort(ledger: &mut Ledger, id: Seq) -> Result<bool> {
    let Some(run) = Run::all(ledger.dir.path())?.into_iter().find(|run| run.id == id) else {
        // Another host's executor finds the request in the log.
        return Ok(running_elsewhere(ledger)?.contains(&id));
    };
    let has_program = run.job_path().metadata().is_ok_and(|job| job.len() > 0);
    let is_supervised = has_program && run.is_at_work();
    run.abort().map(|()| is_supervised)
}
