//! Entries from JSON Lines or CSV.

use serde_json::Value;

use super::{
    Options, Source, at_line,
    layout::{Head, Table},
    lines::Lines,
    row::Row,
    until_error,
};
use crate::{
    Error, Result,
    domains::notes::Entry,
    time::{DateError, DateOrder, Timestamp, dates},
};

/// Each validated entry of a file, with the line that it starts on. Ends at the first error.
pub(crate) fn entries(
    source: &Source,
    options: &Options,
) -> Result<impl Iterator<Item = Result<(u64, Entry)>> + use<>> {
    let open = || Rows::open(source, options, layout(&Head::read(source, options)?)?);
    let mut rows = open().map_err(|error| error.within(source.name()))?;
    Ok(until_error(source, move || {
        let Some((line, row)) = rows.next()? else { return Ok(None) };
        rows.entry(line, row).map(|entry| Some((line, entry)))
    }))
}

fn layout(head: &Head) -> Result<Layout> {
    head.check_unfenced()?;
    let opens_with_brace = |(_, line): &(u64, String)| line.trim_start().starts_with('{');
    if head.is_json() || head.lines.first().is_none_or(opens_with_brace) {
        Ok(Layout::Json(Row::from_json))
    } else if let Some(table) = head.table_of_entries()? {
        Ok(Layout::Table(Box::new(table)))
    } else {
        let cause = "expected a JSON object, or a CSV header with `sender` and `body`";
        Err(head.header_fault().unwrap_or_else(|| at_line(head.first_line(), cause)))
    }
}

#[derive(Clone)]
pub(super) enum Layout {
    /// JSON Lines, and how to parse one.
    Json(fn(&str) -> Result<Row>),
    Table(Box<Table>),
}

pub(super) struct Rows {
    source: Source,
    options: Options,
    layout: Layout,
    lines: Lines,
}

impl Rows {
    pub(super) fn open(source: &Source, options: &Options, layout: Layout) -> Result<Self> {
        let lines = match &layout {
            Layout::Json(_) => Lines::new(source.text(options)?),
            Layout::Table(table) => table.lines(source, options)?,
        };
        Ok(Self { source: source.clone(), options: options.clone(), layout, lines })
    }

    pub(super) fn next(&mut self) -> Result<Option<(u64, Row)>> {
        let next = match &self.layout {
            Layout::Json(parse) => {
                self.lines.next_filled()?.map(|line| (line.number, parse(line.text)))
            }
            Layout::Table(table) => table
                .next_row(&mut self.lines)?
                .map(|(line, cells)| (line, table.columns.row(cells))),
        };
        let Some((line, row)) = next else { return Ok(None) };
        Ok(Some((line, row.map_err(|cause| at_line(line, cause))?)))
    }

    pub(super) fn entry(&mut self, line: u64, row: Row) -> Result<Entry> {
        let at = row.at.as_ref().map(|at| self.time(at).map_err(|error| error.within("`at`")));
        at.transpose().and_then(|at| row.into_entry(at)).map_err(|cause| at_line(line, cause))
    }

    fn time(&mut self, value: &Value) -> Result<Timestamp> {
        let text = match value {
            Value::String(text) => text,
            Value::Number(number) => &number.to_string(),
            _ => return Err(Error::invalid("expected a time, such as \"2026-03-04T10:00:00Z\"")),
        };
        if matches!(self.layout, Layout::Table(_))
            && let Some(time) = dates::spreadsheet_serial(text)
        {
            return Ok(time);
        }
        let mut time = dates::parse(text, self.options.date_order);
        if matches!(time, Err(DateError::Ambiguous(..))) {
            self.options.date_order = self.order_shown();
            time = dates::parse(text, self.options.date_order);
        }
        time.map_err(|error| error.in_file(text))
    }

    /// The order of the file's dates that can be read only one way, if they all agree.
    fn order_shown(&self) -> Option<DateOrder> {
        let mut rows = Self::open(&self.source, &self.options, self.layout.clone()).ok()?;
        let mut shown = None;
        while let Ok(Some((_, row))) = rows.next() {
            let order = row.at.as_ref().and_then(Value::as_str).and_then(dates::order_of);
            if order.is_some() && *shown.get_or_insert(order) != order {
                return None;
            }
        }
        shown.flatten()
    }
}

#[cfg(test)]
mod tests;
