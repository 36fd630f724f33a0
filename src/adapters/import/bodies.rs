//! The texts of a file, for the readers alone.

use serde::Deserialize;

use super::{
    Options, Source, at_line,
    columns::{Columns, Field},
    csv::Dialect,
    json,
    layout::{Head, Table},
    lines::Lines,
    row::require,
    until_error,
};
use crate::{Result, domains::notes::TEXT_BYTES_MAX};

/// How many rows must fit a doubtful header before it is believed.
const SAMPLE_ROWS: usize = 5;

enum Layout {
    Json,
    Table(Box<Table>),
    Plain,
}

#[derive(Deserialize)]
struct Body {
    body: String,
}

/// Each text in JSON Lines, CSV or plain lines, with its line. Ends at the first error.
pub(crate) fn bodies(
    source: &Source,
    options: &Options,
) -> Result<impl Iterator<Item = Result<(u64, String)>> + use<>> {
    let (layout, mut lines) = open(source, options).map_err(|error| error.within(source.name()))?;
    Ok(until_error(source, move || {
        let next = match &layout {
            Layout::Plain => lines.next_filled()?.map(|line| (line.number, Ok(line.text.into()))),
            Layout::Json => lines
                .next_filled()?
                .map(|line| (line.number, json::object(line.text).map(|Body { body }| body))),
            Layout::Table(table) => table.next_row(&mut lines)?.map(|(line, mut cells)| {
                (line, require("body", table.columns.take(Field::Body, &mut cells)))
            }),
        };
        match next {
            Some((line, Ok(body))) if body.len() > TEXT_BYTES_MAX => {
                Err(at_line(line, format!("`body` has {} bytes; the limit is 1 MiB", body.len())))
            }
            Some((line, Ok(body))) => Ok(Some((line, body))),
            Some((line, Err(cause))) => Err(at_line(line, cause)),
            None => Ok(None),
        }
    }))
}

fn open(source: &Source, options: &Options) -> Result<(Layout, Lines)> {
    let head = Head::read(source, options)?;
    if head.is_json() {
        head.check_unfenced()?;
        return Ok((Layout::Json, Lines::new(source.text(options)?)));
    }
    match head.tables().find(|table| is_header(&head, table)).or_else(|| lone_column(&head)) {
        Some(table) => {
            head.check_unfenced()?;
            let lines = table.lines(source, options)?;
            Ok((Layout::Table(Box::new(table)), lines))
        }
        None if head.tables().any(|table| lacks_only_a_body(&head, &table)) => {
            Err(at_line(head.first_line(), "the header has no `body` column"))
        }
        None => Ok((Layout::Plain, Lines::new(source.text(options)?))),
    }
}

/// People write "mind, body, soul" too, so the less a line looks like a header, the more the rows
/// below must bear it out.
fn is_header(head: &Head, table: &Table) -> bool {
    let Table { columns, dialect, line } = table;
    let signs = [
        columns.has_name("body"),
        columns.known() > 1,
        !dialect.padded && *line == head.first_line(),
    ];
    match signs.into_iter().filter(|&sign| sign).count() {
        _ if !columns.has(Field::Body) => false,
        0 => false,
        1 => rows_fit(head, table),
        _ => true,
    }
}

fn lacks_only_a_body(head: &Head, table: &Table) -> bool {
    table.line == head.first_line() && table.columns.has_name("sender") && rows_fit(head, table)
}

fn rows_fit(head: &Head, table: &Table) -> bool {
    let mut lines = Lines::new(head.text.as_bytes());
    let rows = std::iter::from_fn(|| table.dialect.next_row(&mut lines).ok().flatten());
    let widths: Vec<_> = rows
        .filter(|(line, _)| *line >= table.line)
        .take(1 + SAMPLE_ROWS)
        .map(|(_, cells)| cells.len())
        .collect();
    widths.len() > 1 && widths.iter().all(|width| *width == widths[0])
}

fn lone_column(head: &Head) -> Option<Table> {
    let (line, text) = head.lines.first()?;
    let dialect = Dialect { separator: None, padded: false };
    let header = dialect.split(text)?;
    let is_body = header.first()?.trim().eq_ignore_ascii_case("body");
    is_body.then(|| Table { line: *line, dialect, columns: Columns::new(&header) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<String>> {
        bodies(&Source::holding(text), &Options::default())?.map(|row| Ok(row?.1)).collect()
    }

    #[test]
    fn every_layout_gives_the_same_texts() {
        for text in [
            "yes, go\r\n\r\nno\r\n",
            "{\"body\":\"yes, go\",\"label\":[1]}\n{\"body\":\"no\"}",
            "Export\n\nSender;Body\nann;yes, go\nbo;no\n",
            "text,label\n\"yes, go\",1\nno,0\n",
            "id, body\n1, \"yes, go\"\n2, no\n",
            "Body\n\"yes, go\"\nno\n",
        ] {
            assert_eq!(read(text).unwrap(), ["yes, go", "no"], "{text}");
        }
    }

    #[test]
    fn chat_is_not_taken_for_a_table_or_for_json() {
        for text in [
            "yes, do it\nno, wait\nok, fine",
            "mind, body, soul\nyes, do it",
            "message, please\nyes, now",
            "hello\ntime, message\nno",
            "{name} is a placeholder\n[10:04] \"quoted",
        ] {
            assert_eq!(read(text).unwrap(), text.lines().collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_row_with_no_usable_body_is_an_error() {
        let error = |text: &str| read(text).unwrap_err().to_string();
        assert_eq!(error("{\"text\":\"a\"}"), "example: line 1: missing field `body`");
        assert_eq!(error("sender,body\nann"), "example: line 2: `body` is missing");
        assert!(error("```json\n{\"body\":\"a\"}\n```").contains("code fence"));
        assert!(error("sender,bdoy\nann,hi").ends_with("the header has no `body` column"));
        assert!(error(&"x".repeat(TEXT_BYTES_MAX + 1)).ends_with("the limit is 1 MiB"));
    }
}
