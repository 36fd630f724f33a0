//! A ledger that the workload has filled through the gate, and a database of the same events.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Result,
    report::{Figure, timed},
    rivals::Sqlite,
    workload::{self, Workload},
};
use crate::{
    domains::{
        common::{Ledger, Receipt, Record, Request},
        policy::Policy,
    },
    engine::{Log, Seq},
    time::Timestamp,
};

pub(super) const BATCH_EVENTS: usize = 1024;
const START_MILLIS: i64 = 1_767_225_600_000;

pub(super) struct Fixture {
    pub size: u64,
    pub dir: PathBuf,
    pub ledger: Ledger,
}

/// Decides a request, a second after the one before. It is durable only once its block is full.
pub(super) fn stage(ledger: &mut Ledger, request: Request) -> Result<Receipt> {
    tick(ledger)?;
    let verdict = ledger.stage(request)?;
    ledger.tidy()?;
    Ok(verdict?)
}

pub(super) fn tick(ledger: &mut Ledger) -> Result {
    let now = ledger.now()?;
    Ok(ledger.set_time(now.plus_secs(1))?)
}

pub(super) fn ledger_under(path: &Path, policy: &Policy) -> Result<Ledger> {
    Ok(Ledger::create_with_manual_clock(path, policy, Timestamp::from_millis(START_MILLIS)?)?)
}

pub(super) fn new_ledger(path: &Path) -> Result<Ledger> {
    let mut ledger = ledger_under(path, &Workload::policy()?)?;
    workload::add_agents(&mut |request| Ok(ledger.submit(request)??))?;
    Ok(ledger)
}

pub(super) fn filled_ledger(path: &Path, size: u64) -> Result<Ledger> {
    let (mut ledger, mut workload) = (new_ledger(path)?, Workload::after(Seq(0)));
    let (time, ()) = timed(|| {
        while ledger.head()?.0 < size {
            workload.episode(&mut |request| stage(&mut ledger, request))?;
        }
        Ok(ledger.make_durable()?.or_busy()?)
    })?;
    eprintln!("Filled a ledger with {size} events, at {}.", Figure::rate(size, time));
    ledger.release();
    Ok(ledger)
}

/// Gives the events after `seen` a batch at a time.
pub(super) fn each_batch(
    ledger: &mut Ledger,
    seen: Seq,
    mut take: impl FnMut(&[Record]) -> Result,
) -> Result {
    let head = ledger.head()?.0;
    for (count, first) in (seen.0 + 1..=head).step_by(BATCH_EVENTS).enumerate() {
        let last = head.min(first + BATCH_EVENTS as u64 - 1);
        take(&ledger.session()?.log().read(Seq(first), Seq(last))?)?;
        if count % 500 == 499 {
            ledger.release();
        }
    }
    ledger.release();
    Ok(())
}

impl Fixture {
    pub(super) fn prepare(parent: &Path, size: u64) -> Result<Self> {
        let dir = parent.join(size.to_string());
        if !dir.exists() {
            fs::create_dir(&dir)?;
            let mut ledger = filled_ledger(&dir.join("ledger"), size)?;
            Sqlite::create(&dir.join("sqlite"), |sqlite| {
                each_batch(&mut ledger, Seq(0), |records| sqlite.commit(records))
            })?;
        }
        Ok(Self { size, ledger: Ledger::open(dir.join("ledger"))?, dir })
    }

    pub(super) fn ledger_path(&self) -> PathBuf {
        self.dir.join("ledger")
    }

    pub(super) fn sqlite_path(&self) -> PathBuf {
        self.dir.join("sqlite")
    }

    pub(super) fn workload(&mut self) -> Result<Workload> {
        let head = self.ledger.head()?;
        self.ledger.release();
        Ok(Workload::after(head))
    }
}
