//! `import`.

use std::path::PathBuf;

use clap::Args;

use super::{App, Done};
use crate::{
    adapters::import::{Comms, History, HistoryOptions},
    domains::common::operations::Host,
    text::count,
};

/// Load chat history, which can be queried and read but authorises nothing
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog import slack-export.zip
  weftlog import channel.log --date 2026-03-04 --room ops")]
pub(super) struct Import {
    /// A Slack, Discord, Element or Matrix export, an IRC log, CSV, JSON Lines, or CodexLoom's comms.ndjson
    path: PathBuf,
    #[command(flatten)]
    options: HistoryOptions,
}

impl Import {
    pub(super) fn run(self, app: &mut App) -> Done {
        let done = match Comms::open(&self.path) {
            Some(comms) => comms.load_into(app.ledger()?)?,
            None => History::open(&self.path, &self.options)?.load_into(app.ledger()?)?,
        };
        let (messages, edits) = (count(done.messages, "message"), count(done.edits, "edit"));
        let out = app.out();
        out.answer(
            &done,
            format!(
                "Imported {messages} and {edits} ({}), with {}.",
                done.format,
                count(done.duplicates, "duplicate")
            ),
        );
        if !out.is_json && done.skipped > 0 {
            let reasons: Vec<String> = done
                .skipped_by_reason
                .iter()
                .map(|(reason, count)| format!("{count} {reason}"))
                .collect();
            out.line(format!("Skipped {}: {}.", count(done.skipped, "record"), reasons.join(", ")));
        }
        Ok(())
    }
}
