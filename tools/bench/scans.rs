//! Measures that take in the whole ledger.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

use serde_json::json;

use super::{
    Binary, Fixture, Report, Result,
    fixture::new_ledger,
    process,
    report::{Figure, Goal, median, timed},
    rivals::Sqlite,
};

const ROUNDS: usize = 3;

fn bytes_on_disk(path: &Path) -> Result<u64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.blocks() * 512);
    }
    fs::read_dir(path)?.map(|entry| bytes_on_disk(&entry?.path())).sum()
}

pub(super) fn disk(fixture: &mut Fixture, report: &mut Report) -> Result {
    let [own, theirs] = [fixture.ledger_path(), fixture.sqlite_path()].map(|it| bytes_on_disk(&it));
    let theirs = ("SQLite", Figure::bytes(theirs?));
    report.row(("Disk", fixture.size), Figure::bytes(own?), theirs, Goal::AtMost(0.8));
    Ok(())
}

pub(super) fn verify(fixture: &mut Fixture, binary: &Binary, report: &mut Report) -> Result {
    let (path, size, mut times) = (fixture.ledger_path(), fixture.size, [const { Vec::new() }; 3]);
    for _ in 0..ROUNDS {
        let (time, count) = timed(|| Sqlite::open(&fixture.sqlite_path())?.verify())?;
        if count < size {
            return Err("SQLite has too few events".into());
        }
        times[0].push(time);
        times[1].push(process::time(binary.on(&path, &["verify", "--hashes-only"]))?);
        times[2].push(process::time(binary.on(&path, &["verify"]))?);
    }
    let [sqlite, hashes, whole] = times.map(|times| median(&times));
    let rate = |time: Figure| Figure(size as f64 / time.0, "/s");

    report.row(
        ("`verify --hashes-only`", size),
        rate(hashes),
        ("SQLite", rate(sqlite)),
        Goal::AtLeast(1.4),
    );
    let goal = if size < 1_000_000 { Goal::None } else { Goal::AtMost(2.0) };
    report.row(("`verify`", size), whole, ("SQLite's check of hashes", sqlite), goal);
    Ok(())
}

pub(super) fn memory(fixture: &mut Fixture, binary: &Binary, report: &mut Report) -> Result {
    let (path, size) = (fixture.ledger_path(), fixture.size);
    for args in [&["verify"][..], &["replay"], &["export", "--output", "-"]] {
        report.memory(
            &format!("`{}`", args[0]),
            size,
            process::peak_bytes_of(binary.on(&path, args))?,
        );
    }
    let (scratch, mut workload) = (tempfile::tempdir_in(&fixture.dir)?, fixture.workload()?);
    let (rows, new) = (scratch.path().join("rows.jsonl"), scratch.path().join("ledger"));
    let mut file = BufWriter::new(File::create(&rows)?);
    for _ in 0..size {
        let [sender, room, body, key] = workload.chat_fields();
        writeln!(file, "{}", json!({"sender": sender, "room": room, "body": body, "key": key}))?;
    }
    file.flush()?;
    drop(new_ledger(&new)?);
    let append = binary.on(&new, &["append", "--file", &rows.to_string_lossy()]);
    report.memory(
        "`append --file`, of that many keyed rows",
        size,
        process::peak_bytes_of(append)?,
    );
    Ok(())
}
