//! Finding every run of events that a damaged store still has, without changing a byte of it.
//!
//! sled is not opened: it would stop at the first damage, and wipe what comes after. Its file is
//! searched instead. Nothing found is trusted until its events match their hashes and their texts.

mod evidence;
mod frames;
mod pages;
mod values;

use std::path::Path;

use self::evidence::{Evidence, Extent};
use super::{HEAD_FILE, JOURNAL_FILE, SLED_DAMAGED_DIR, SLED_DIR, batch, mark::Mark};
use crate::{
    Error, Result,
    engine::{
        id::Seq,
        machine::Machine,
        record::{Head, Record},
    },
};

/// Consecutive events that were found intact: a block, a part of the tail or a journal frame.
pub(crate) struct Run {
    pub first: Seq,
    pub last: Seq,
    file: usize,
    stored: Stored,
}

/// Where a batch lies in a file.
struct Stored {
    extents: Vec<Extent>,
    is_compressed: bool,
}

impl Stored {
    /// `None` unless all its events are intact.
    fn read<M: Machine>(&self, file: &Evidence) -> Option<Vec<Record<M>>> {
        let bytes = file.read_all(&self.extents);
        if self.is_compressed {
            intact(&batch::decompress("a block", &bytes).ok()?)
        } else {
            intact(&bytes)
        }
    }
}

fn intact<M: Machine>(batch: &[u8]) -> Option<Vec<Record<M>>> {
    let records = batch::decode("a batch", batch).ok()?;
    let is_chain = records.windows(2).all(|pair| pair[1].follows(pair[0].head()));
    (is_chain && !records.is_empty() && records.iter().all(Record::texts_match)).then_some(records)
}

#[derive(Default)]
pub(crate) struct Remains {
    /// In the order of their first events. They may overlap.
    pub runs: Vec<Run>,
    /// The heads that the journal and the head file say the log has reached.
    pub heads: Vec<Head>,
    files: Vec<Evidence>,
}

impl Remains {
    /// `progress` is told how many events have been found, repeats included.
    pub(crate) fn find<M: Machine>(dir: &Path, progress: impl Fn(u64)) -> Result<Self> {
        let (mut remains, mut events) = (Self::default(), 0);
        let names = [SLED_DIR, SLED_DAMAGED_DIR].map(|sled| Path::new(sled).join("db"));
        for name in names.into_iter().chain([JOURNAL_FILE.into()]) {
            let Some(evidence) = Evidence::open(&dir.join(&name))? else { continue };
            let (runs, file) = (&mut remains.runs, remains.files.len());
            let add = |stored, records: &[Record<M>]| {
                let (first, last) = (records[0].seq(), records[records.len() - 1].seq());
                runs.push(Run { first, last, file, stored });
                events += records.len() as u64;
                progress(events);
            };
            if name == Path::new(JOURNAL_FILE) {
                remains.heads.extend(frames::each(&evidence, add));
            } else {
                values::each(&evidence, add);
            }
            remains.files.push(evidence);
        }
        if let Some(evidence) = Evidence::open(&dir.join(HEAD_FILE))? {
            remains.heads.extend(Mark::parse(&evidence.read_whole()));
            remains.files.push(evidence);
        }
        remains.runs.sort_by_key(|run| run.first);
        Ok(remains)
    }

    pub(crate) fn read<M: Machine>(&self, run: &Run) -> Result<Vec<Record<M>>> {
        run.stored.read(&self.files[run.file]).ok_or_else(|| {
            let Run { first, last, .. } = run;
            Error::Unavailable(format!(
                "events {first} to {last} could be read once, and not again"
            ))
        })
    }

    /// A sentence for each file of which the system could not read a part.
    pub(crate) fn read_failures(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(Evidence::failure)
    }
}
