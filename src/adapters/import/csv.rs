//! Splits CSV into cells.
//!
//! The `csv` crate never rejects its input: an unclosed quote swallows the rows after it, with no
//! limit on memory. Nor does it see a quote that follows a space. A ledger can afford neither.

use std::io::BufRead;

use super::{
    at_line,
    lines::{LINE_BYTES_MAX, Lines},
};
use crate::Result;

const UNCLOSED: &str = "a quoted cell is never closed";
const STRAY: &str = "text follows a closing quote; a quote inside a quoted cell is written twice";

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    /// A file with one column has none.
    pub(super) separator: Option<char>,
    /// A space follows each separator, and is no part of the cell.
    pub(super) padded: bool,
}

impl Dialect {
    /// The next row that has anything in it, and the line that it starts on.
    pub(super) fn next_row(
        self,
        lines: &mut Lines<impl BufRead>,
    ) -> Result<Option<(u64, Vec<String>)>> {
        while let Some(line) = lines.next_filled()? {
            let start = line.number;
            let mut row = Splitter { dialect: self, cells: Vec::new(), open: None };
            let mut bytes = line.text.len();
            row.feed(line.text, line.ending).map_err(|cause| at_line(start, cause))?;
            while row.open.is_some() {
                let line = lines.next()?.ok_or_else(|| at_line(start, UNCLOSED))?;
                bytes += line.text.len() + line.ending.len();
                if bytes > LINE_BYTES_MAX {
                    return Err(at_line(start, format_args!("{UNCLOSED}, or is over 1 MiB")));
                }
                row.feed(line.text, line.ending).map_err(|cause| at_line(start, cause))?;
            }
            if row.cells.iter().any(|cell| !cell.trim().is_empty()) {
                return Ok(Some((start, row.cells)));
            }
        }
        Ok(None)
    }

    /// The cells of a line that is a whole row.
    pub(super) fn split(self, line: &str) -> Option<Vec<String>> {
        self.next_row(&mut Lines::new(line.as_bytes())).ok()?.map(|(_, cells)| cells)
    }

    /// The text before the next separator, and what follows it if there is one.
    fn cut(self, text: &str) -> (&str, Option<&str>) {
        match self.separator.and_then(|separator| text.split_once(separator)) {
            Some((cell, rest)) if self.padded => (cell, rest.strip_prefix(' ').or(Some(rest))),
            Some((cell, rest)) => (cell, Some(rest)),
            None => (text, None),
        }
    }
}

struct Splitter {
    dialect: Dialect,
    cells: Vec<String>,
    /// The quoted cell that is being read.
    open: Option<String>,
}

impl Splitter {
    fn feed(&mut self, line: &str, ending: &str) -> Result<(), &'static str> {
        let mut remaining = Some(line);
        while let Some(text) = remaining {
            remaining = match self.open.take() {
                Some(cell) => self.continue_quoted(cell, text, ending)?,
                None if text.starts_with('"') => {
                    self.continue_quoted(String::new(), &text[1..], ending)?
                }
                None => {
                    let (cell, rest) = self.dialect.cut(text);
                    self.cells.push(cell.to_owned());
                    rest
                }
            };
        }
        Ok(())
    }

    fn continue_quoted<'a>(
        &mut self,
        mut cell: String,
        mut text: &'a str,
        ending: &str,
    ) -> Result<Option<&'a str>, &'static str> {
        while let Some((inside, after)) = text.split_once('"') {
            cell.push_str(inside);
            let Some(rest) = after.strip_prefix('"') else {
                self.cells.push(cell);
                let (stray, rest) = self.dialect.cut(after);
                return if stray.trim().is_empty() { Ok(rest) } else { Err(STRAY) };
            };
            cell.push('"');
            text = rest;
        }
        cell.extend([text, ending]);
        self.open = Some(cell);
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const COMMAS: Dialect = Dialect { separator: Some(','), padded: false };

    fn first_row(text: &str) -> Result<Vec<String>> {
        Ok(COMMAS.next_row(&mut Lines::new(text.as_bytes()))?.unwrap().1)
    }

    #[test]
    fn broken_quoting_names_the_line_where_the_row_starts() {
        let error = |text| first_row(text).unwrap_err().to_string();
        assert_eq!(error("\na,\"open\nb,c\n"), format!("line 2: {UNCLOSED}"));
        assert_eq!(error("a,\"open\nb,\"c\"\n"), format!("line 1: {STRAY}"));
    }

    #[test]
    fn padding_is_one_space() {
        let padded = Dialect { padded: true, ..COMMAS };
        assert_eq!(padded.split(r#"a, "b, c",  5" nail"#).unwrap(), ["a", "b, c", " 5\" nail"]);
    }

    proptest! {
        #[test]
        fn reads_what_the_csv_crate_writes(mut cells in prop::collection::vec("[aé ,\"\r\n]{0,6}", 0..5)) {
            cells.push("end".into());
            let mut writer = ::csv::Writer::from_writer(Vec::new());
            writer.write_record(&cells).unwrap();
            let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            prop_assert_eq!(first_row(&text).unwrap(), cells);
        }
    }
}
