//! Which column of a table holds which field.

use serde_json::Value;

use super::{json, row::Row};
use crate::{Error, Result, text::excerpt::quoted};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Kind,
    Sender,
    Body,
    To,
    Room,
    At,
    Date,
    Time,
    Key,
    Topic,
    Data,
}

/// Each field's own name, then what other tools call it, best first.
const NAMES: &[(Field, &[&str])] = &[
    (Field::Kind, &["kind"]),
    (Field::Sender, &["sender", "from", "author", "username", "user", "nick", "speaker"]),
    (Field::Body, &["body", "text", "message", "content", "msg"]),
    (Field::To, &["to", "recipient"]),
    (Field::Room, &["room", "channel"]),
    (Field::At, &["at", "timestamp", "datetime", "sentat", "createdat", "ts"]),
    (Field::Date, &["date"]),
    (Field::Time, &["time"]),
    (Field::Key, &["key"]),
    (Field::Topic, &["topic"]),
    (Field::Data, &["data"]),
];

/// A header row, matched to fields whatever its letter case, spaces and punctuation.
#[derive(Clone, Debug)]
pub(super) struct Columns {
    names: Vec<String>,
    places: [Option<usize>; NAMES.len()],
}

impl Columns {
    pub(super) fn new(header: &[String]) -> Self {
        let simplify =
            |name: &String| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let mut names: Vec<_> = header.iter().map(simplify).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let mut places = [None; NAMES.len()];
        for (field, spellings) in NAMES {
            places[*field as usize] =
                spellings.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
        }
        Self { names, places }
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.places[field as usize].is_some()
    }

    pub(super) fn is_read(&self, place: usize) -> bool {
        self.places.contains(&Some(place))
    }

    pub(super) fn has_name(&self, wanted: &str) -> bool {
        self.names.iter().any(|name| name == wanted)
    }

    pub(super) fn width(&self) -> usize {
        self.names.len()
    }

    pub(super) fn known(&self) -> usize {
        self.places.iter().flatten().count()
    }

    /// Unknown columns are ignored, so one that was meant to be read must not pass as unknown.
    pub(super) fn check(&self) -> Result<()> {
        for (field, spellings) in NAMES {
            let own = spellings[0];
            if let Some(place) = self.places[*field as usize] {
                let name = &self.names[place];
                if self.names[place + 1..].contains(name) {
                    return Err(Error::Invalid(format!("two columns are named `{name}`")));
                }
            } else if matches!(field, Field::Sender | Field::Body | Field::Room | Field::Key)
                && let Some(name) = self.names.iter().find(|name| is_slip(name, own))
            {
                let cause = format!("unknown column {}; did you mean `{own}`?", quoted(name));
                return Err(Error::Invalid(cause));
            }
        }
        Ok(())
    }

    /// A cell beyond the header means that a separator has split some text in two.
    pub(super) fn check_width(&self, cells: &[String]) -> Result<()> {
        if cells.iter().skip(self.width()).all(|cell| cell.trim().is_empty()) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the row has {} cells and the header {}; put quotes around text that has the separator",
            cells.len(),
            self.width()
        )))
    }

    pub(super) fn take(&self, field: Field, cells: &mut [String]) -> Option<String> {
        cells.get_mut(self.places[field as usize]?).map(std::mem::take)
    }

    /// An empty cell is an absent field, except that a message can have an empty body.
    pub(super) fn row(&self, mut cells: Vec<String>) -> Result<Row> {
        let body = self.take(Field::Body, &mut cells);
        let mut cell = |field| {
            let cell = self.take(field, &mut cells)?;
            Some(cell.trim().to_owned()).filter(|cell| !cell.is_empty())
        };
        let at = cell(Field::At).or_else(|| match (cell(Field::Date), cell(Field::Time)) {
            (Some(date), Some(time)) => Some(format!("{date} {time}")),
            (date, time) => date.or(time),
        });
        let mut row = Row {
            kind: cell(Field::Kind).map(|kind| kind.to_lowercase()),
            sender: cell(Field::Sender),
            body,
            to: cell(Field::To),
            room: cell(Field::Room),
            at: at.map(Value::String),
            key: cell(Field::Key),
            topic: None,
            data: None,
        };
        if row.kind.as_deref() == Some("note") {
            row.body.take_if(|body| body.is_empty());
            row.topic = cell(Field::Topic);
            row.data = cell(Field::Data).map(|text| json::note_data(&text)).transpose()?;
        }
        Ok(row)
    }
}

fn is_slip(name: &str, of: &str) -> bool {
    name.len().abs_diff(of.len()) <= 1 && strsim::osa_distance(name, of) == 1
}
