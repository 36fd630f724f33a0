//! Writing an export to a file.

use std::path::Path;

use crate::{
    Error, Result,
    domains::common::Ledger,
    engine::{OutputFile, Seq, is_device},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Jsonl,
    Sqlite,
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
}
