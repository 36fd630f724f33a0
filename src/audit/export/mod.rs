//! Exports. The JSON Lines one is also the backup; `schema/format.md` defines it.

pub(super) mod line;
mod restore;
mod sqlite;
pub(super) mod strict;

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use restore::{open, restore};

use super::output_file::{OutputFile, is_device};
use crate::{Error, Ledger, Result, Seq, error::Doing, event::Head};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Jsonl,
    Sqlite,
}

/// The first line.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    weftlog: String,
    format: u16,
    /// Events up to here have no text in this export.
    textless_through: Option<Seq>,
    verifier_keys: Vec<String>,
}

impl Header {
    /// The last line, whose absence shows that an export was cut off.
    fn trailer(&self, head: Head) -> serde_json::Value {
        let digest = blake3::hash(json!(self).to_string().as_bytes()).to_hex();
        json!({"weftlog": "end", "events": head.seq, "head_hash": head.hash, "header_hash": digest.as_str()})
    }
}

impl Ledger {
    /// Writes an export that appears at `path` only once it is whole. Gives its last event.
    pub(crate) fn export(&mut self, path: &Path, format: Format, with_text: bool) -> Result<Seq> {
        // Opening a pipe would wait for its reader.
        if format == Format::Sqlite && is_device(path) {
            return Err(Error::invalid(format!("{} is not a regular file", path.display())));
        }
        let output = OutputFile::create(path, &self.dir)?;
        let head = match (format, &output) {
            (Format::Sqlite, OutputFile::Draft { draft, .. }) => {
                self.write_sqlite(draft.path(), with_text)?
            }
            _ => self.write_lines(output.file(), with_text)?,
        };
        output.finish().map(|()| head)
    }

    pub(crate) fn write_lines(&mut self, out: impl Write, with_text: bool) -> Result<Seq> {
        let mut head = self.session()?.head();
        let header = Header {
            weftlog: "export".into(),
            format: self.session()?.state().format,
            textless_through: if with_text {
                self.label()?.textless_through
            } else {
                Some(head.seq)
            },
            verifier_keys: self.dir.verifier_keys()?,
        };
        self.release();
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let mut write = |value: &serde_json::Value| {
            out.write_all(crate::escape::json(value).as_bytes())
                .and_then(|()| out.write_all(b"\n"))
                .doing("write the export")
        };
        write(&json!(header))?;
        let mut first = Seq(1);
        loop {
            self.each_among(first..=head.seq, |mut record| {
                if !with_text {
                    record.texts.fill(None);
                }
                write(&line::of(record))
            })?;
            // Without the record of an erasure that ran meanwhile, it would not restore.
            let Some(later) = self.head_if_erased_after(head.seq)?.filter(|_| with_text) else {
                break;
            };
            if self.session()?.state().format != header.format {
                return Err(Error::Busy(
                    "the ledger's format rose meanwhile; export it again".into(),
                ));
            }
            (first, head) = (head.seq.next(), later);
        }
        write(&header.trailer(head))?;
        out.flush().doing("write the export").map(|()| head.seq)
    }
}

pub(super) fn sql<T>(result: rusqlite::Result<T>) -> Result<T> {
    result.map_err(std::io::Error::other).doing("use SQLite")
}
