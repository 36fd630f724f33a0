//! Appending messages and notes, one at a time or in bulk, and topics as streams of notes.

mod bulk;
mod entry;
mod history;
mod intake;
mod key_survey;
mod kinds;
pub(crate) mod operations;
mod rules;
mod stream;
mod versions;

pub use bulk::Appended;
pub(crate) use bulk::Bulk;
pub(crate) use entry::{
    Content, JSON_LEVELS_MAX, NoteData, TEXT_BYTES_MAX, check_text, exceeds_levels, is_same_data,
};
pub use entry::{Entry, Message};
pub(crate) use intake::{EntryAsk, entry_draft, history_draft};
pub(crate) use kinds::{NotesExtensionFact, NotesExtensionOutcome};
pub(crate) use rules::{Topic, Topics};
pub(crate) use stream::{NOTES_MAX, assign_keys};

use super::common::Domain;

pub(crate) const NOTES: Domain = Domain {
    name: "notes",
    snapshot_version: 2,
    apply: rules::apply,
    operations: &[operations::ALL],
};
