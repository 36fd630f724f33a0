//! Standard output. Everything that passes through here is escaped for its medium.

use std::{
    cell::RefCell,
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{
    Result, domains::common::operations::registry::marked_as_masked, error::Doing, text::escape,
};

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const CHANGED: Style = AnsiColor::Yellow.on_default();

/// A failed write is remembered, not returned, so that a closed pipe cannot hide a verdict.
pub(super) struct Output {
    pub is_json: bool,
    /// The next JSON value answers a write whose text was masked.
    pub is_masked: bool,
    writer: BufWriter<Box<dyn Write>>,
    is_coloured: bool,
    has_written: bool,
    failure: Option<io::Error>,
}

impl Output {
    pub(super) fn new(is_json: bool) -> Self {
        Self::to(Box::new(io::stdout()), is_json, wants_colour())
    }

    pub(super) fn to(sink: Box<dyn Write>, is_json: bool, is_coloured: bool) -> Self {
        Self {
            is_json,
            is_masked: false,
            writer: BufWriter::with_capacity(1 << 16, sink),
            is_coloured,
            has_written: false,
            failure: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_written
    }

    /// Whether nobody is reading any more.
    pub(super) fn is_closed(&self) -> bool {
        self.failure.is_some()
    }

    /// For text that is already safe.
    pub(super) fn raw(&mut self, text: &str) {
        self.has_written = true;
        if self.failure.is_none() {
            self.failure = self.writer.write_all(text.as_bytes()).err();
        }
    }

    /// For a whole file that is already safe.
    pub(super) fn bytes(&mut self) -> &mut dyn Write {
        self.has_written = true;
        &mut self.writer
    }

    pub(super) fn line(&mut self, text: impl Display) {
        self.styled(PLAIN, text);
    }

    pub(super) fn styled(&mut self, style: Style, text: impl Display) {
        let text = text.to_string();
        let text = escape::line(&text);
        self.raw(&if self.is_coloured {
            format!("{style}{text}{style:#}\n")
        } else {
            format!("{text}\n")
        });
    }

    /// A prefix, then text of several lines. Later lines are indented, so none can pass for a row.
    pub(super) fn paragraph(&mut self, style: Style, prefix: &str, text: &str) {
        let indent = " ".repeat(escape::line(prefix).width());
        for (index, line) in text.split('\n').enumerate() {
            self.styled(style, format!("{}{line}", if index == 0 { prefix } else { &indent }));
        }
    }

    pub(super) fn json(&mut self, value: &impl Serialize) {
        let is_masked = std::mem::take(&mut self.is_masked);
        self.raw(&if is_masked {
            escape::json(&marked_as_masked(value))
        } else {
            escape::json(value)
        });
        self.raw("\n");
    }

    /// Prints `value` under `--json`, and else the sentence.
    pub(super) fn answer(&mut self, value: &impl Serialize, sentence: impl Display) {
        if self.is_json { self.json(value) } else { self.line(sentence) }
    }

    pub(super) fn csv<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
        let cells = cells.into_iter().map(|cell| escape::cell(cell.as_ref()).into_owned());
        let written = writer.write_record(cells).ok().and_then(|()| writer.into_inner().ok());
        self.raw(&String::from_utf8_lossy(&written.unwrap_or_default()));
    }

    /// Aligned columns. The first row is the heading.
    pub(super) fn table(&mut self, indent: &str, rows: &[Vec<String>]) {
        let columns = rows.first().map_or(0, Vec::len);
        let width = |column: usize| {
            rows.iter().filter_map(|row| Some(escape::line(row.get(column)?).width())).max()
        };
        let widths: Vec<usize> = (0..columns).map(|column| width(column).unwrap_or(0)).collect();
        for (index, row) in rows.iter().enumerate() {
            let cells = row.iter().map(|cell| escape::line(cell)).zip(&widths);
            let padded: String = cells
                .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())))
                .collect();
            self.styled(
                if index == 0 { BOLD } else { PLAIN },
                format!("{indent}{}", padded.trim_end()),
            );
        }
    }

    /// An array under `--json`, and else a table of some of the fields.
    pub(super) fn records(&mut self, rows: &[impl Serialize], columns: &[&str]) {
        if self.is_json {
            return self.json(&rows);
        }
        let heading = columns.iter().map(|column| column.to_uppercase()).collect();
        let cells = |row| {
            let row = serde_json::json!(row);
            columns.iter().map(|column| shortened(&plain(&row[column]), 200)).collect()
        };
        self.table("", &[heading].into_iter().chain(rows.iter().map(cells)).collect::<Vec<_>>());
    }

    pub(super) fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.writer.flush().err();
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.flush();
        let failure = self.failure.take().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe);
        failure.map_or(Ok(()), Err).doing("write to standard output")
    }
}

pub(super) fn wants_colour() -> bool {
    let is_set = |name| super::app::variable(name).is_some();
    !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || io::stdout().is_terminal())
}

type Notes = Box<dyn Fn(&str)>;

thread_local! {
    /// Set while this thread runs a command for a server's client.
    static NOTES: RefCell<Option<Notes>> = const { RefCell::new(None) };
}

pub(super) fn with_notes_to<T>(notes: Notes, run: impl FnOnce() -> T) -> T {
    NOTES.set(Some(notes));
    let result = run();
    NOTES.set(None);
    result
}

/// A line for the person, on stderr. Unlike `eprintln!`, it does not panic if that is closed.
pub(super) fn note(text: &str) {
    NOTES.with_borrow(|notes| match notes {
        Some(notes) => notes(text),
        None => drop(writeln!(io::stderr(), "{text}")),
    });
}

/// Cuts text to a number of terminal columns.
pub(super) fn shortened(text: &str, columns: usize) -> String {
    let mut used = 0;
    let mut overflows = |c: char| {
        used += c.width().unwrap_or(1).max(1);
        used > columns
    };
    match text.char_indices().find(|(_, c)| overflows(*c)) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A JSON value as a table shows it.
pub(super) fn plain(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
