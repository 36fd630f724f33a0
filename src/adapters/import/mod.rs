//! Users' files, read as people save them.
//!
//! A [`Source`] gives bytes, `encoding` makes them UTF-8, `layout` tells JSON Lines from CSV, and
//! `rows` turns either into entries. `history` builds on those to read other tools' exports.
//! Whatever is ambiguous is an error that names the flag to add.

mod bodies;
mod codexloom;
mod columns;
mod csv;
mod encoding;
mod history;
mod json;
mod layout;
mod lines;
mod row;
mod rows;
mod source;

pub(crate) use bodies::bodies;
pub(crate) use codexloom::Comms;
use encoding_rs::Encoding;
pub(crate) use history::{History, HistoryOptions};
pub(crate) use rows::entries;
pub(crate) use source::{Source, read_text};

pub(crate) use crate::time::DateOrder;
use crate::{Error, Result};

// Flags that settle what a file leaves open. A doc comment here would become a command's help.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Options {
    /// How to read a date such as 03/04/2026 [default: as the file's other dates show]
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    pub(crate) date_order: Option<DateOrder>,
    /// The file's encoding, such as windows-1252 or shift_jis [default: found from the content]
    #[arg(long, value_name = "NAME", value_parser = encoding::named)]
    pub(crate) encoding: Option<&'static Encoding>,
}

/// Visits each line that is not blank. An error names the file and the line.
pub(crate) fn each_line(source: &Source, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut read = || {
        let mut lines = lines::Lines::new(source.text(&Options::default())?);
        while let Some(line) = lines.next_filled()? {
            visit(line.text).map_err(|cause| at_line(line.number, cause))?;
        }
        Ok(())
    };
    read().map_err(|cause: Error| cause.within(source.name()))
}

fn at_line(line: u64, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("line {line}: {cause}"))
}

/// Iterates over what `next` reads. An error names the file and is the last item.
fn until_error<T, F: FnMut() -> Result<Option<T>>>(
    source: &Source,
    mut next: F,
) -> impl Iterator<Item = Result<T>> + use<T, F> {
    let name = source.name().to_owned();
    let mut is_over = false;
    std::iter::from_fn(move || {
        let item = if is_over { None } else { next().transpose() };
        is_over = !matches!(item, Some(Ok(_)));
        item.map(|item| item.map_err(|error| error.within(&name)))
    })
}
