//! Writing history to a ledger, as inert messages under keys that make a second import add nothing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{History, Imported, Item};
use crate::{
    Error, Result,
    domains::{common::Ledger, notes::Bulk},
    engine::Seq,
};

/// What an import did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Loaded {
    pub format: &'static str,
    /// Messages that are new, or whose text has changed since an earlier import.
    pub messages: u64,
    /// Edits that the export records as such, and that are new.
    pub edits: u64,
    pub skipped: u64,
    pub skipped_by_reason: BTreeMap<&'static str, u64>,
    /// Messages that the ledger already had.
    pub duplicates: u64,
    pub head: Seq,
}

impl History {
    /// Reads it once to check it, so that a bad record appends nothing, and once to write it.
    pub(crate) fn load_into(&self, ledger: &mut Ledger) -> Result<Loaded> {
        ledger.release();
        self.each(&mut |_| Ok(()))?;
        let mut loaded = Loaded { format: self.format(), ..Loaded::default() };
        let mut bulk = Bulk::new(ledger)?;
        let mut is_new = |Imported { id, entry }| {
            bulk.import(entry.key(format!("import:{id}")))?.map_err(Error::invalid)
        };
        self.each(&mut |item| {
            match item {
                Item::Message(message) => {
                    *if is_new(message)? { &mut loaded.messages } else { &mut loaded.duplicates } +=
                        1
                }
                Item::Edit(edit) => match is_new(edit)? {
                    true => loaded.edits += 1,
                    false => *loaded.skipped_by_reason.entry("known-edit").or_default() += 1,
                },
                Item::Skipped(reason) => *loaded.skipped_by_reason.entry(reason).or_default() += 1,
            }
            Ok(())
        })?;
        Ok(Loaded {
            head: bulk.finish()?.head,
            skipped: loaded.skipped_by_reason.values().sum(),
            ..loaded
        })
    }
}
