//! Events that survive past a gap. They cannot join the chain, so they go to a file of their own.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use super::Stretch;
use crate::{
    Result,
    engine::{audit::export::line, id::Seq, machine::Machine, store::Remains},
    error::Doing,
    system::files,
    text::escape,
};

/// Writes the events after `recovered`, if there are any, beside `ledger`. It replaces no file.
pub(super) fn write<M: Machine>(
    remains: &Remains,
    recovered: Seq,
    ledger: &Path,
) -> Result<Option<(PathBuf, Vec<Stretch>)>> {
    if remains.runs.iter().all(|run| run.last <= recovered) {
        return Ok(None);
    }
    let ledger = match ledger.file_name() {
        Some(_) => ledger.components().collect(),
        None => ledger.canonicalize().doing(format_args!("find {}", ledger.display()))?,
    };
    let mut path = ledger.with_added_extension("stranded.jsonl");
    for attempt in 2.. {
        if path.symlink_metadata().is_err() {
            break;
        }
        path = ledger.with_added_extension(format!("stranded-{attempt}.jsonl"));
    }
    let draft = path.with_added_extension("draft");
    let _ = fs::remove_file(&draft);
    let written = write_lines::<M>(remains, recovered, &draft)
        .and_then(|stretches| files::rename(&draft, &path).map(|()| Some((path, stretches))));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn write_lines<M: Machine>(remains: &Remains, recovered: Seq, path: &Path) -> Result<Vec<Stretch>> {
    let action = format!("write {}", path.display());
    let file =
        File::options().create_new(true).write(true).mode(0o600).open(path).doing(&action)?;
    let (mut out, mut stretches) =
        (BufWriter::with_capacity(1 << 16, &file), Vec::<Stretch>::new());
    for run in &remains.runs {
        let written = stretches.last().map_or(recovered, |stretch| stretch.last);
        if run.last <= written {
            continue;
        }
        for record in remains.read::<M>(run)?.into_iter().filter(|record| record.seq() > written) {
            let previous = record.previous;
            let mut line = line::of(&record);
            line["previous"] = previous.to_string().into();
            writeln!(out, "{}", escape::json(&line)).doing(&action)?;
        }
        match stretches.last_mut().filter(|_| run.first <= written.next()) {
            Some(stretch) => stretch.last = run.last,
            None => {
                stretches.push(Stretch { first: run.first.max(written.next()), last: run.last })
            }
        }
    }
    out.flush().and_then(|()| file.sync_all()).doing(&action)?;
    Ok(stretches)
}
