//! The JSON Lines export. `schema/format.md` defines it.

pub(super) mod line;
mod restore;
pub(crate) mod strict;

use std::io::{BufWriter, Write};

pub(crate) use restore::{open, restore};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Error, Result,
    engine::{id::Seq, ledger::Ledger, machine::Machine, record::Head},
    error::Doing,
    text::escape,
};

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

impl<M: Machine> Ledger<M> {
    pub(crate) fn write_lines(&mut self, out: impl Write, with_text: bool) -> Result<Seq> {
        self.finish_any_purge()?;
        let mut head = self.session()?.head();
        let header = Header {
            weftlog: "export".into(),
            format: self.session()?.meta().format,
            textless_through: if with_text {
                self.label()?.textless_through
            } else {
                Some(head.seq)
            },
            verifier_keys: self.verifier_keys()?,
        };
        self.release();
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let mut write = |line: String| {
            out.write_all(line.as_bytes())
                .and_then(|()| out.write_all(b"\n"))
                .doing("write the export")
        };
        write(escape::json(&json!(header)))?;
        let mut first = Seq(1);
        loop {
            self.each_among(first..=head.seq, |mut record| {
                if !with_text {
                    record.texts.fill(None);
                }
                write(escape::json(&record.with_exact_numbers(line::of(&record))))
            })?;
            // Without the record of an erasure that ran meanwhile, it would not restore.
            let Some(later) = self.head_if_erased_after(head.seq)?.filter(|_| with_text) else {
                break;
            };
            if self.session()?.meta().format != header.format {
                return Err(Error::Busy(
                    "the ledger's format rose meanwhile; export it again".into(),
                ));
            }
            (first, head) = (head.seq.next(), later);
        }
        write(escape::json(&header.trailer(head)))?;
        out.flush().doing("write the export").map(|()| head.seq)
    }
}
