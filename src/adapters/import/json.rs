//! One line of JSON, with errors that name the field.

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use crate::{
    Error, Result,
    domains::notes::{JSON_LEVELS_MAX, NoteData},
    text::excerpt::{excerpt, quoted},
};

const CAUSE_CHARS_MAX: usize = 200;

/// Parses a line that holds one object.
pub(super) fn object<T: DeserializeOwned>(line: &str) -> Result<T> {
    // Files that were joined with `cat` have byte-order marks in the middle.
    let line = line.trim_start_matches('\u{feff}');
    match line.trim_start().as_bytes() {
        [b'{', ..] => {}
        [b'[', ..] => {
            let cause = "expected one JSON object a line, not an array; `jq -c '.[]'` converts it";
            return Err(Error::invalid(cause));
        }
        _ => return Err(Error::invalid("expected a JSON object, as on the other lines")),
    }
    // The row's own braces are not a level of its data.
    if is_deeper(line, JSON_LEVELS_MAX + 1) {
        return Err(too_deep("`data` or another field"));
    }
    serde_json::from_str(line).map_err(|error| explain::<T>(line, &error))
}

/// Parses the `data` cell of a table.
pub(super) fn note_data(cell: &str) -> Result<NoteData> {
    if is_deeper(cell, JSON_LEVELS_MAX) {
        return Err(too_deep("`data`"));
    }
    NoteData::parse(cell)
        .map_err(|error| Error::Invalid(format!("`data` is not JSON: {}", cause(&error))))
}

/// serde_json's message without its position, which counts from the start of the value.
pub(super) fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    excerpt(cause, CAUSE_CHARS_MAX)
}

/// Tracking the path is slow, so only a line that has failed is parsed that way.
fn explain<T: DeserializeOwned>(line: &str, error: &serde_json::Error) -> Error {
    let mut parser = serde_json::Deserializer::from_str(line);
    let path =
        serde_path_to_error::deserialize::<_, T>(&mut parser).err().map(|e| e.path().clone());
    let field = path.map(|path| path.to_string()).filter(|path| !matches!(&**path, "." | "?"));
    let cause = cause(error);
    let cause = match error.classify() {
        Category::Data if cause.starts_with("unknown field") => return Error::Invalid(cause),
        Category::Data => cause,
        Category::Eof => "the line ends in the middle of its JSON; a row is one line".to_owned(),
        _ => format!("not valid JSON at column {}: {cause}", error.column()),
    };
    match field {
        Some(field) => Error::Invalid(cause).within(quoted(&field)),
        None => Error::Invalid(cause),
    }
}

fn too_deep(what: &str) -> Error {
    Error::Invalid(format!("{what} is nested deeper than {JSON_LEVELS_MAX} levels"))
}

fn is_deeper(json: &str, levels_max: usize) -> bool {
    if memchr::memchr2_iter(b'{', b'[', json.as_bytes()).nth(levels_max).is_none() {
        return false;
    }
    let mut nesting = Nesting::default();
    json.bytes().any(|byte| nesting.step(byte) > levels_max)
}

/// Follows JSON's brackets and strings, a byte at a time.
#[derive(Default)]
struct Nesting {
    levels: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Returns the depth after this byte.
    fn step(&mut self, byte: u8) -> usize {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' | b'[' => self.levels += 1,
            b'}' | b']' => self.levels = self.levels.saturating_sub(1),
            _ => {}
        }
        self.levels
    }
}
