//! Tells JSON Lines, tables and plain lines apart by how a file starts.

use std::io::Read;

use super::{
    Options, Source, at_line,
    columns::{Columns, Field},
    csv::Dialect,
    lines::Lines,
    source::{BUFFER_BYTES, unreadable},
};
use crate::Result;

/// How many filled lines are looked at, and so how long a title can be.
const HEAD_LINES: usize = 30;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// The start of a file. Its last line may be cut short.
pub(super) struct Head {
    pub(super) text: String,
    /// The first lines that are not blank, with their numbers.
    pub(super) lines: Vec<(u64, String)>,
}

/// A header row, and how the rows under it are written.
#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) line: u64,
    pub(super) dialect: Dialect,
    pub(super) columns: Columns,
}

impl Head {
    pub(super) fn read(source: &Source, options: &Options) -> Result<Self> {
        let mut reader = source.text(options)?;
        let mut bytes = Vec::new();
        // Blank lines at the top must not hide what follows them.
        let mut blank_lines = 0;
        loop {
            (&mut reader).take(BUFFER_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
            if bytes.is_empty() || !bytes.trim_ascii().is_empty() {
                break;
            }
            blank_lines += crate::adapters::import::lines::count(&bytes);
            bytes.clear();
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let mut reader = Lines::new(text.as_bytes());
        let mut lines = Vec::new();
        while lines.len() < HEAD_LINES
            && let Some(line) = reader.next_filled()?
        {
            lines.push((blank_lines + line.number, line.text.to_owned()));
        }
        Ok(Self { text, lines })
    }

    /// Rows that were copied from a chat or a README often come with their fence.
    pub(super) fn check_unfenced(&self) -> Result<()> {
        match self.lines.first() {
            Some((line, text)) if text.starts_with("```") => {
                Err(at_line(*line, "remove the Markdown code fence around the rows"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn first_line(&self) -> u64 {
        self.lines.first().map_or(1, |(number, _)| *number)
    }

    /// JSON under a line of something else still counts, so that the error names that line.
    pub(super) fn is_json(&self) -> bool {
        let objects = self.lines.iter().filter(|(_, line)| opens_json(line)).count();
        let unfenced = self.lines.iter().filter(|(_, line)| !line.starts_with("```")).count();
        self.lines.first().is_some_and(|(_, line)| opens_json(line)) || objects * 2 > unfenced
    }

    /// Every way to take one of these lines for a header, from the top.
    pub(super) fn tables(&self) -> impl Iterator<Item = Table> {
        self.lines.iter().flat_map(|(line, text)| {
            SEPARATORS.into_iter().filter_map(move |separator| {
                let after: Vec<_> = text.split(separator).skip(1).collect();
                let padded = after.iter().all(|cell| cell.starts_with(' ') || cell.is_empty())
                    && after.iter().any(|cell| !cell.is_empty());
                let dialect = Dialect { separator: Some(separator), padded };
                let columns = Columns::new(&dialect.split(text)?);
                (!after.is_empty()).then_some(Table { line: *line, dialect, columns })
            })
        })
    }

    /// The table of messages or notes that the file holds, if any line is its header.
    pub(super) fn table_of_entries(&self) -> Result<Option<Table>> {
        let is_header = |Table { columns, .. }: &Table| {
            (columns.has(Field::Sender) && columns.has(Field::Body))
                || (columns.has(Field::Kind) && columns.has(Field::Data))
        };
        let Some(table) = self.tables().find(is_header) else { return Ok(None) };
        table.columns.check().map_err(|cause| at_line(table.line, cause))?;
        // Sorting a sheet moves its header down. The rows above it must not pass as a title.
        let is_full_row = |text: &str| {
            let cells = table.dialect.split(text).unwrap_or_default();
            let filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
            filled >= table.columns.width().max(3) && !text.starts_with('#')
        };
        match self.lines.iter().find(|(line, text)| *line < table.line && is_full_row(text)) {
            Some((line, _)) => {
                Err(at_line(*line, format_args!("a row is above the header, line {}", table.line)))
            }
            None => Ok(Some(table)),
        }
    }

    /// Says what the likeliest header lacks, if any line comes close.
    pub(super) fn header_fault(&self) -> Option<crate::Error> {
        let Table { line, columns, .. } = self
            .tables()
            .find(|table| table.columns.has(Field::Sender) || table.columns.has(Field::Body))?;
        let missing = if columns.has(Field::Body) { "sender" } else { "body" };
        Some(match columns.check() {
            Err(cause) => at_line(line, cause),
            Ok(()) => at_line(line, format_args!("the header has no `{missing}` column")),
        })
    }
}

/// Whether a line starts an object or an array of objects, as `{name}` and `[10:04]` do not.
fn opens_json(line: &str) -> bool {
    let mut marks = line.bytes().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"' | b'\'' | b'}') | None) | (Some(b'['), Some(b'{') | None)
    )
}

impl Table {
    /// The file's lines below the header.
    pub(super) fn lines(&self, source: &Source, options: &Options) -> Result<Lines> {
        let mut lines = Lines::new(source.text(options)?);
        lines.skip_through(self.line)?;
        Ok(lines)
    }

    pub(super) fn next_row(&self, lines: &mut Lines) -> Result<Option<(u64, Vec<String>)>> {
        let Some((line, cells)) = self.dialect.next_row(lines)? else { return Ok(None) };
        self.columns.check_width(&cells).map_err(|cause| at_line(line, cause))?;
        Ok(Some((line, cells)))
    }
}
