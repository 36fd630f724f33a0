//! `msg`, `turn`, `inbox`, `agent` and `team`.

pub(super) mod inbox;
pub(super) mod msg;
pub(super) mod team;
pub(super) mod turn;

use std::path::PathBuf;

use clap::Args;
use serde_json::Value;

use super::{
    App, Done,
    output::{Output, PLAIN, plain},
};
use crate::adapters::import::read_text;

// With no doc comment, since clap would take that for the help of each command that has this.
#[derive(Args)]
pub(super) struct BodyFile {
    /// Take the text from a file; - is standard input
    #[arg(long, value_name = "PATH")]
    body_file: Option<PathBuf>,
}

impl BodyFile {
    fn fill(self, body: &mut Option<String>, app: &App, words: &[String]) -> Done {
        *body = Some(match (body.take(), self.body_file) {
            (Some(body), _) => body,
            (_, Some(path)) => read_text(&path)?,
            _ if !words.is_empty() => words.join(" "),
            _ => app.piped_text()?,
        });
        Ok(())
    }
}

/// Prints the fields of a view that are set, as `label: value`.
fn print_fields(out: &mut Output, view: &Value, fields: &[(&str, &str)]) {
    for (label, name) in fields {
        let text = match &view[name] {
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
            Value::Bool(false) => String::new(),
            other => plain(other),
        };
        if !text.is_empty() {
            out.paragraph(PLAIN, &format!("{label}: "), &text);
        }
    }
}
