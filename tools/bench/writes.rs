//! Writes in a warm process: one decision at a time, and in bulk.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use super::{
    Fixture, Report, Result,
    fixture::{each_batch, tick},
    report::{Figure, Goal, median, timed},
    rivals::{PlainFile, Sqlite},
};
use crate::{
    domains::{
        common::{Ledger, Record},
        gate::read,
        notes::Entry,
    },
    engine::Log,
    text::secrets,
};

/// The three take turns, a round each, so that a slow spell of the disk falls on all of them.
const ROUNDS: usize = 40;
const WARM_UP_ROUNDS: usize = 40;
const EPISODES_PER_ROUND: usize = 100;
const BULK_MAX: u64 = 1_000_000;
const TEXTS_READ: usize = 100_000;

pub(super) fn decision(fixture: &mut Fixture, report: &mut Report) -> Result {
    let (mut workload, size) = (fixture.workload()?, fixture.size);
    let mut sqlite = Sqlite::open(&fixture.sqlite_path())?;
    let mut plain = PlainFile::create(&fixture.dir.join("plain"))?;
    let (ledger, mut times) = (&mut fixture.ledger, [const { Vec::new() }; 3]);
    for round in 0..WARM_UP_ROUNDS + ROUNDS {
        if round == WARM_UP_ROUNDS {
            times = Default::default();
        }
        let mut commits: Vec<Vec<Record>> = Vec::new();
        for _ in 0..EPISODES_PER_ROUND {
            workload.episode(&mut |request| {
                tick(ledger)?;
                let before = ledger.head()?;
                let (time, receipt) = timed(|| Ok(ledger.submit(request)??))?;
                if receipt.head() > before {
                    times[0].push(time);
                    commits.push(ledger.session()?.log().read(before.next(), receipt.head())?);
                }
                Ok(receipt)
            })?;
        }
        for commit in &commits {
            times[1].push(timed(|| sqlite.commit(commit))?.0);
        }
        for commit in &commits {
            times[2].push(timed(|| plain.commit(commit))?.0);
        }
    }
    let ([own, sqlite, plain], measure) =
        (times.map(|it| median(&it)), ("One durable decision", size));
    report.row(measure, own, ("SQLite", sqlite), Goal::AtMost(1.0));
    report.row(measure, own, ("plain file", plain), Goal::AtMost(1.3));
    if size <= 10_000 {
        readers(ledger, (0..TEXTS_READ).map(|_| workload.text()).collect(), own, report)?;
    }
    ledger.release();
    Ok(())
}

fn readers(ledger: &mut Ledger, texts: Vec<String>, append: Figure, report: &mut Report) -> Result {
    let policy = ledger.policy()?;
    let mean = |texts: &[String]| -> Result<Figure> {
        let started = Instant::now();
        for text in texts {
            black_box(read::message(&secrets::mask(text), None, policy.vocabulary()));
        }
        Ok(Figure::time(started.elapsed() / texts.len() as u32))
    };
    let measure = ("Masking and all readers, on one message", 0);
    report.row(measure, mean(&texts)?, ("a durable decision", append), Goal::AtMost(0.05));

    let joined = texts.join(" ");
    let pieces = |bytes: usize| -> Vec<String> {
        (0..4 << 20).step_by(bytes).map(|start| joined[start..start + bytes].into()).collect()
    };
    let (long, short) = (mean(&pieces(1 << 20))?, mean(&pieces(1 << 10))?);
    let as_long = ("1,024 of 1 KiB", Figure(short.0 * 1024.0, "s"));
    report.row(("The same on 1 MiB", 0), long, as_long, Goal::None);
    Ok(())
}

pub(super) fn bulk(fixture: &mut Fixture, report: &mut Report) -> Result {
    let (mut workload, count) = (fixture.workload()?, fixture.size.min(BULK_MAX));
    let entries: Vec<Entry> = (0..count).map(|_| workload.chat()).collect();
    let mut sqlite = Sqlite::open(&fixture.sqlite_path())?;
    let (ledger, mut theirs) = (&mut fixture.ledger, Duration::ZERO);
    let before = ledger.head()?;
    let (own, appended) = timed(|| Ok(ledger.append_all(&entries)??))?;
    if appended.appended != count {
        return Err("some entries were not new".into());
    }
    each_batch(ledger, before, |records| {
        timed(|| sqlite.commit(records)).map(|it| theirs += it.0)
    })?;
    let (own, theirs) = (Figure::rate(count, own), ("SQLite", Figure::rate(count, theirs)));
    report.row(("Bulk append", fixture.size), own, theirs, Goal::AtLeast(2.0));
    Ok(())
}
