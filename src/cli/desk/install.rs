//! `desk install`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::{
    adapters::agent_setup::{Provider, install},
    cli::{App, Done},
};

/// Write the instructions, and any hook, that have a provider's agent use the desk
#[derive(Args)]
pub(in crate::cli) struct Install {
    /// The program that runs the agent
    #[arg(long, value_enum)]
    provider: Provider,
    /// The project
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub(super) fn run(self, app: &mut App) -> Done {
        let (changes, out) = (install(self.provider, &self.dir, self.dry_run)?, app.out());
        if out.is_json {
            out.json(&json!({"ok": true, "dry_run": self.dry_run, "changes": changes}));
            return Ok(());
        }
        let would = if self.dry_run { "would be " } else { "" };
        for change in changes {
            out.line(format!("{}: {would}{}", change.path.display(), change.action));
        }
        Ok(())
    }
}
