//! `export`, `restore` and `erase`.

use std::{io::ErrorKind, path::PathBuf};

use clap::Args;
use serde_json::json;

use super::{App, Done};
use crate::{
    Error,
    domains::{
        audit::{Erasure, export::Format},
        common::{Weftlog, describe, operations::Host},
    },
    engine::{Seq, export},
    text::count,
};

/// Write the whole log to one file, without the signing key or the tokens
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog export --output backup.jsonl
  weftlog export --format sqlite --no-text --output audit.db")]
pub(super) struct Export {
    /// jsonl restores to identical hashes; sqlite is for SQL
    #[arg(long, value_enum, default_value = "jsonl")]
    format: Format,
    /// Leave out all text; the decisions still verify
    #[arg(long)]
    no_text: bool,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub(super) fn run(self, app: &mut App) -> Done {
        let is_stdout = self.output.as_os_str() == "-";
        if is_stdout && self.format == Format::Sqlite {
            return Err(Error::invalid("a SQLite export needs a file").into());
        }
        if is_stdout {
            let (ledger, out) = app.ledger_and_out()?;
            return match ledger.write_lines(out.bytes(), !self.no_text) {
                Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => Ok(()),
                written => Ok(written.map(drop)?),
            };
        }
        let head = app.ledger()?.export(&self.output, self.format, !self.no_text)?;
        let shown = self.output.display().to_string();
        let sentence = format!("Exported {} to {shown}.", count(head.0, "event"));
        app.out()
            .answer(&json!({"ok": true, "events": head, "head": head, "output": shown}), sentence);
        Ok(())
    }
}

/// Make a new ledger from a JSON Lines export
#[derive(Args)]
#[command(after_help = "Examples:\n  weftlog restore backup.jsonl --ledger restored")]
pub(super) struct Restore {
    /// The export
    file: PathBuf,
}

impl Restore {
    pub(super) fn run(self, app: &mut App) -> Done {
        let path = app.new_path();
        let head = match export::restore::<Weftlog>(&self.file, &path, &app.progress()) {
            // The ledger is not what is damaged: there is none yet.
            Err(Error::Damaged(cause)) => Err(Error::Invalid(cause).within(self.file.display())),
            restored => restored.and_then(|mut ledger| ledger.head()),
        }?;
        let shown = path.display().to_string();
        let sentence =
            format!("Restored {} to {shown}, which has a new signing key.", count(head.0, "event"));
        app.out()
            .answer(&json!({"ok": true, "events": head, "head": head, "ledger": shown}), sentence);
        Ok(())
    }
}

/// Destroy text for good; hashes, checkpoints and replay still hold
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog erase --seq 17 --reason 'a pasted password'
  weftlog erase --sender @bob:example.org --reason 'erasure request'
  weftlog erase --before '90 days ago'")]
pub(super) struct Erase {
    /// The text of this event; may be repeated
    #[arg(long, value_name = "N", required_unless_present_any = ["sender", "before"], value_delimiter = ',')]
    seq: Vec<u64>,
    /// Everything that this person said
    #[arg(long, conflicts_with = "seq")]
    sender: Option<String>,
    /// All text recorded before this position, but for what is still pending
    #[arg(long, value_name = "POSITION", conflicts_with_all = ["seq", "sender"])]
    before: Option<String>,
    /// Why; this is recorded [default with --before: retention]
    #[arg(long, allow_hyphen_values = true, required_unless_present_any = ["before", "dry_run"])]
    reason: Option<String>,
    /// Say what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Erase {
    pub(super) fn run(self, app: &mut App) -> Done {
        let erasure =
            match (app.optional_position("--before", self.before.as_deref())?, self.sender) {
                (Some(position), _) => Erasure::Before(position),
                (_, Some(sender)) => Erasure::Sender(sender),
                _ => Erasure::Events(self.seq.into_iter().map(Seq).collect()),
            };
        let erased = match self.dry_run {
            true => app.ledger()?.would_erase(&erasure)?,
            false => {
                app.ledger()?.erase(&erasure, self.reason.as_deref().unwrap_or("retention"))?
            }
        };
        let head = app.ledger()?.head()?;
        let (keeping, topics) = app.ledger()?.targets_and_topics(&erased)?;
        let events = describe::numbers(&erased);
        let mut sentence = match erased.is_empty() {
            true => "There is no such text in the ledger, so nothing was changed.".into(),
            false if self.dry_run => format!("This would erase the text of {events}."),
            false => {
                format!("Erased the text of {events}. Earlier exports and copies still have it.")
            }
        };
        if self.before.is_some() {
            sentence += " Text that something pending still needs is left alone.";
        }
        if let Some(first) = topics.first() {
            let others = if topics.len() > 1 {
                format!(" and {} more", topics.len() - 1)
            } else {
                String::new()
            };
            sentence += &format!(
                " That includes notes of the topic {}{others}, which then no longer count in `show topic`.",
                crate::text::excerpt::quoted(first)
            );
        }
        if !keeping.is_empty() {
            let events = describe::numbers(&keeping);
            sentence += &format!(" The targets read from {events} remain, as replay needs them.");
        }
        let json = json!({"ok": true, "erased": erased, "targets_remain": keeping, "topics": topics, "dry_run": self.dry_run, "head": head});
        app.out().answer(&json, sentence);
        Ok(())
    }
}
