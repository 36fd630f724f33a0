//! Sets a project up so that a provider's agent speaks through the front desk.
//!
//! Every file is read and edited in memory first, so bad input changes nothing.

mod block;
mod file;
mod hook;
pub(super) mod json;
mod provider;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub(crate) use hook::hook_output;
pub(crate) use provider::Provider;
use serde::Serialize;

use self::file::Edit;
use crate::{Error, Result};

const INSTRUCTIONS: &str = include_str!("instructions.md");

/// What [`install`] did to one file, or would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Change {
    /// Relative to the project, with symbolic links followed.
    pub(crate) path: PathBuf,
    pub(crate) action: Action,
    /// How much of its end the provider does not read.
    #[serde(skip)]
    pub(crate) unread_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Action {
    Created,
    Updated,
    Unchanged,
}

/// Writes the instructions, then the session-start hook if the provider has one.
pub(crate) fn install(provider: Provider, project: &Path, dry_run: bool) -> Result<Vec<Change>> {
    let root = root_of(project)?;
    let (name, preamble) = provider.instruction_file(&root);
    let limit = provider.instruction_bytes_max();
    let mut edits = vec![Edit::plan(&root, name, |old| {
        block::keep_within(block::set(old, preamble, INSTRUCTIONS)?, limit)
    })?];
    edits[0].change.unread_bytes = edits[0].text.len().saturating_sub(limit);
    if let Some(name) = provider.hook_file(&root) {
        edits.push(Edit::plan(&root, name, |old| hook::add(old, provider, name))?);
    }
    if !dry_run {
        file::apply(&edits)?;
    }
    Ok(edits.into_iter().map(|edit| edit.change).collect())
}

fn root_of(project: &Path) -> Result<PathBuf> {
    let root = project.canonicalize().ok().filter(|root| root.is_dir());
    root.ok_or_else(|| Error::invalid(format!("{} is not a directory", project.display())))
}

/// Passes one JSON file through `edit`, which sees a missing or blank one as empty.
pub(super) fn edit_json(
    project: &Path,
    name: &str,
    edit: impl FnOnce(&str) -> Result<String>,
) -> Result<Change> {
    let mut planned = Edit::plan(&root_of(project)?, name, |text| match text.trim() {
        "" => edit(""),
        _ => {
            crate::text::json::parse_strictly(text).map_err(Error::invalid).and_then(|_| edit(text))
        }
    })?;
    if planned.text.is_empty() {
        planned.change.action = Action::Unchanged;
    }
    file::apply(std::slice::from_ref(&planned)).map(|()| planned.change)
}

/// The line ending that `text` uses, judged by its first line.
fn line_ending(text: &str) -> &'static str {
    if text.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" }
}
