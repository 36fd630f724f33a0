//! A store's `format` file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    engine::{event::FORMAT, id::Seq},
    system::files,
};

const FILE: &str = "format";

/// What has to be known about a store before it is opened.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Label {
    /// It rises just before the first event that needs it, so older programs read all that they can.
    pub format: u16,
    /// The head that it was restored at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_at: Option<Seq>,
    /// It came from an export with no text, which ended at this event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub textless_through: Option<Seq>,
    /// It is a copy of a shared log, and takes no write of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_copy: bool,
}

impl Default for Label {
    fn default() -> Self {
        Self { format: 1, restored_at: None, textless_through: None, is_copy: false }
    }
}

impl Label {
    pub(crate) fn read(store: &Path) -> Result<Self> {
        let path = store.join(FILE);
        let bytes = files::read_if_present(&path)?.unwrap_or_default();
        let label: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(format) = label["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            return Err(later_release("ledger", format));
        }
        serde_json::from_value(label)
            .map_err(|_| Error::damaged(format!("{} is missing or unreadable", path.display())))
    }

    /// A store that is being built has none yet.
    fn so_far(store: &Path) -> Result<Self> {
        if files::exists(&store.join(FILE))? { Self::read(store) } else { Ok(Self::default()) }
    }

    /// Writes it, with no lower a format than the store has.
    pub(super) fn write(self, store: &Path) -> Result<()> {
        let format = self.format.max(Self::so_far(store)?.format);
        let text = format!("{}\n", serde_json::json!(Self { format, ..self }));
        files::replace_file(&store.join(FILE), text.as_bytes(), 0o666)
    }

    pub(crate) fn raise(store: &Path, format: u16) -> Result<()> {
        Self { format, ..Self::so_far(store)? }.write(store)
    }
}

/// `what` is a ledger or an export.
pub(crate) fn later_release(what: &str, format: u64) -> Error {
    Error::Unavailable(format!(
        "this {what} was made by a later release: it has format {format}, and this weftlog reads up \
         to {FORMAT}; upgrade it"
    ))
}
