//! From a damaged ledger to a new one that holds as much of the chain as can be had.

mod stranded;

use std::{
    path::{Component, Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::chain::Chain;
use crate::{
    Error, Result,
    engine::{
        id::Seq,
        ledger::{Dir, Label, Ledger, Progress},
        machine::Machine,
        record::Record,
        session::StoreBuilder,
        store::Remains,
    },
    error::Doing,
};

/// The events from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Stretch {
    pub first: Seq,
    pub last: Seq,
}

/// What `repair` saved, and what it could not.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Repair {
    /// Whether the new ledger verifies, and has every acknowledged event.
    pub ok: bool,
    /// The new ledger. There is none if the first event is lost.
    pub ledger: Option<String>,
    /// The new ledger has the old one's events from the first to this one.
    pub recovered: Seq,
    /// The last acknowledged event, unless nothing says where the log ended.
    pub acknowledged: Option<Seq>,
    /// Events that are in no file.
    pub missing: Vec<Stretch>,
    /// Events that survive past a gap, and so are only in `stranded_file`.
    pub stranded: Vec<Stretch>,
    pub stranded_file: Option<String>,
    /// Recovered events whose text is gone, with no record left of an erasure.
    pub without_text: Vec<Seq>,
    /// Whether the old signing key was unusable.
    pub has_new_key: bool,
    /// What else is wrong, such as a failure of the new ledger to verify.
    pub problems: Vec<String>,
    /// What is worth knowing, and cost no event by itself.
    pub notes: Vec<String>,
}

/// Only reads `damaged`. Unless the ledger at `output` is complete, a failure leaves none there.
pub(crate) fn repair_ledger<M: Machine>(
    damaged: &Path,
    output: &Path,
    lock_timeout: Duration,
    progress: Progress,
) -> Result<Repair> {
    let (old, old_lock) = Dir::inspect(damaged, lock_timeout)?;
    check_outside(damaged, output)?;
    let (new, new_lock) = Dir::claim(output, lock_timeout)?;
    let mut report = match rebuild::<M>(&old, &new, &progress) {
        Ok(report) if report.ledger.is_some() => report,
        failed => {
            new.abandon();
            return failed;
        }
    };
    drop((old_lock, new_lock));
    let mut ledger = Ledger::<M>::in_dir(new);
    ledger.progress = progress;
    ledger.purge_if_due()?;
    report.problems.extend(ledger.verify()?.problems);
    report.ok = report.acknowledged == Some(report.recovered)
        && report.without_text.is_empty()
        && report.problems.is_empty();
    Ok(report)
}

fn check_outside(damaged: &Path, output: &Path) -> Result<()> {
    let damaged = damaged.canonicalize().doing(format_args!("find {}", damaged.display()))?;
    let absolute = std::path::absolute(output).map_err(Error::invalid)?;
    // It does not exist yet, so links and `..` are followed a part at a time.
    let mut resolved = PathBuf::new();
    for part in absolute.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    if resolved.starts_with(&damaged) {
        let shown = output.display();
        return Err(Error::invalid(format!("{shown} is within the ledger; repair it elsewhere")));
    }
    Ok(())
}

fn rebuild<M: Machine>(old: &Dir, new: &Dir, progress: &Progress) -> Result<Repair> {
    let mut report = Repair::default();
    let store = old.settled_store()?;
    let textless_through = match Label::read(&store) {
        Err(Error::Damaged(_)) => None,
        label => label?.textless_through,
    };
    let remains = Remains::find::<M>(&store, |found| progress(found.next_multiple_of(1024), None))?;
    let mut chain = Chain::new(textless_through);
    let mut builder = StoreBuilder::<M>::new(&new.begin_store()?)?;
    follow(&remains, &mut chain, &mut report.problems, |record| {
        progress(record.seq().0, None);
        builder.push(record)
    })?;
    report.recovered = chain.head.seq;
    report.without_text = chain.unexplained().collect();
    let mut session = builder.finish()?;
    session.account_for_lost_text(&report.without_text)?;
    let (id, head) = (session.meta().id, session.head().seq);
    session.close()?;

    let (file, stranded) = stranded::write::<M>(&remains, report.recovered, new.path())?.unzip();
    report.stranded_file = file.map(|path| path.display().to_string());
    report.stranded = stranded.unwrap_or_default();
    let found = report.stranded.last().map_or(report.recovered, |stretch| stretch.last);
    let promised = remains.heads.iter().map(|head| head.seq).max();
    report.acknowledged = promised.map(|promised| promised.max(found));
    // Every ledger has a first event.
    let end = report.acknowledged.unwrap_or(found).max(Seq(1));
    report.missing = gaps(report.recovered, &report.stranded, end);
    report.notes.extend(remains.read_failures());
    if report.recovered == Seq(0) {
        return Ok(report);
    }
    chain.mark_any_purge(new)?;
    report.has_new_key = !new.adopt_keys(old, id)?;
    let textless_through = textless_through.map(|seq| seq.min(report.recovered));
    new.install_store(Label { restored_at: Some(head), textless_through, ..Label::default() })?;
    report.ledger = Some(new.path().display().to_string());
    Ok(report)
}

/// Passes on the chain from its first event, for as long as some run has the next link.
fn follow<M: Machine>(
    remains: &Remains,
    chain: &mut Chain,
    problems: &mut Vec<String>,
    mut keep: impl FnMut(Record<M>) -> Result<()>,
) -> Result<()> {
    for run in &remains.runs {
        if !(run.first..=run.last).contains(&chain.head.seq.next()) {
            continue;
        }
        let mut records = remains.read(run)?;
        records.retain(|record| record.seq() > chain.head.seq);
        for record in records {
            if let Err(Error::Damaged(breach)) = chain.check(&record) {
                problems.push(breach);
                break;
            }
            if remains.heads.iter().any(|head| head.seq == record.seq() && *head != record.head()) {
                problems.push(format!("the old files disagree about event {}", record.seq()));
            }
            keep(record)?;
        }
    }
    Ok(())
}

/// The events after `recovered` and up to `end` that are not among `found`.
fn gaps(recovered: Seq, found: &[Stretch], end: Seq) -> Vec<Stretch> {
    let starts = [recovered].into_iter().chain(found.iter().map(|it| it.last)).map(Seq::next);
    let ends = found.iter().map(|it| Seq(it.first.0 - 1)).chain([end]);
    let between = starts.zip(ends).map(|(first, last)| Stretch { first, last });
    between.filter(|gap| gap.first <= gap.last).collect()
}
