//! From a JSON Lines export back to a ledger with identical hashes.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use serde_json::{Value, error::Category};

use super::{Header, line, strict};
use crate::{
    Error, Result,
    engine::{
        audit::chain::Chain,
        event::FORMAT,
        id::{Bytes, Seq},
        ledger::{Dir, LOCK_TIMEOUT, Label, Ledger, Progress, later_release},
        machine::Machine,
        session::StoreBuilder,
    },
    error::Doing,
};

/// Two texts of 1 MiB, each written twice and escaped at worst sixfold, and a long erasure.
const LINE_BYTES_MAX: u64 = 128 << 20;

/// Opens an export for reading, as a temporary ledger.
pub(crate) fn open<M: Machine>(export: &Path, progress: &Progress) -> Result<Ledger<M>> {
    let dir = Dir::scratch(export)?;
    let (_, keys, label) = fill::<M>(&dir, export, progress)?;
    dir.set_verifier_keys(&keys)?;
    dir.install_store(label)?;
    Ok(Ledger::in_dir(dir))
}

/// Makes a new ledger from an export, with a new signing key. On failure it leaves nothing.
pub(crate) fn restore<M: Machine>(
    export: &Path,
    path: &Path,
    progress: &Progress,
) -> Result<Ledger<M>> {
    let (dir, lock) = Dir::claim(path, LOCK_TIMEOUT)?;
    let restored = fill::<M>(&dir, export, progress).and_then(|(id, keys, label)| {
        dir.create_keys(id, &keys)?;
        dir.install_store(label)
    });
    match restored {
        Ok(()) => {
            drop(lock);
            let mut ledger = Ledger::in_dir(dir);
            ledger.purge_if_due().map(|()| ledger)
        }
        Err(cause) => {
            dir.abandon();
            Err(cause)
        }
    }
}

/// Builds a store in `dir`. Gives the ledger's id, its verifier keys and the store's label.
fn fill<M: Machine>(
    dir: &Dir,
    export: &Path,
    progress: &Progress,
) -> Result<(Bytes<16>, Vec<String>, Label)> {
    let mut lines = Lines::open(export)?;
    let header = lines.header(export)?;
    let mut chain = Chain::new(header.textless_through);
    let mut builder = StoreBuilder::<M>::new(&dir.begin_store()?)?;
    let trailer = loop {
        let Some(value) = lines.next()? else {
            return Err(Error::damaged(format!(
                "the export is cut off after event {}",
                chain.head.seq
            )));
        };
        if value.get("weftlog").is_some() {
            break value;
        }
        let record = line::record(&value, chain.head.hash).map_err(|cause| lines.locate(cause))?;
        line::check_digits(lines.json(), &record).map_err(|cause| lines.locate(cause))?;
        chain.check(&record).map_err(|cause| lines.locate(cause))?;
        progress(record.seq().0, None);
        builder.push(record).map_err(|cause| lines.locate(cause))?;
    };
    let is_textless_past_the_end = header.textless_through > Some(chain.head.seq);
    if trailer != header.trailer(chain.head) || chain.head.seq == Seq(0) || is_textless_past_the_end
    {
        return Err(
            lines.locate(Error::damaged("the last line does not match the lines before it"))
        );
    }
    if lines.next()?.is_some() {
        return Err(lines.locate(Error::damaged("it comes after the end of the export")));
    }
    chain.finish()?;
    chain.mark_any_purge(dir)?;
    let session = builder.finish()?;
    let id = session.meta().id;
    session.close()?;
    let label = Label {
        restored_at: Some(chain.head.seq),
        textless_through: header.textless_through,
        ..Label::default()
    };
    Ok((id, header.verifier_keys, label))
}

struct Lines {
    reader: BufReader<File>,
    number: u64,
    /// The line that was read last.
    bytes: Vec<u8>,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)
            .map_err(|cause| Error::invalid(format!("cannot read {}: {cause}", path.display())))?;
        Ok(Self { reader: BufReader::with_capacity(1 << 16, file), number: 0, bytes: Vec::new() })
    }

    fn header(&mut self, path: &Path) -> Result<Header> {
        let first = self.next().ok().flatten().unwrap_or_default();
        if let Some(format) = first["format"]
            .as_u64()
            .filter(|format| first["weftlog"] == "export" && *format > FORMAT.into())
        {
            return Err(later_release("export", format));
        }
        let header = serde_json::from_value::<Header>(first)
            .ok()
            .filter(|header| header.weftlog == "export" && header.format > 0);
        header.ok_or_else(|| {
            Error::damaged(format!(
                "{} does not start as a weftlog JSON Lines export does",
                path.display()
            ))
        })
    }

    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<Value>> {
        self.bytes.clear();
        while self.bytes.trim_ascii().is_empty() {
            self.bytes.clear();
            self.number += 1;
            let read = self.reader.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut self.bytes);
            if read.doing("read the export")? == 0 {
                return Ok(None);
            }
        }
        strict::parse(self.json()).map(Some).map_err(|cause| {
            self.locate(match cause.classify() {
                Category::Eof => Error::damaged("it is cut off"),
                Category::Data => Error::damaged(cause),
                Category::Syntax | Category::Io => Error::damaged("it is not JSON"),
            })
        })
    }

    fn json(&self) -> &[u8] {
        self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes)
    }

    fn locate(&self, cause: Error) -> Error {
        match cause {
            Error::Damaged(cause) => {
                Error::damaged(format!("line {} of the export: {cause}", self.number))
            }
            other => other,
        }
    }
}
