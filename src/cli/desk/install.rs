//! `desk install`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::{
    adapters::agent_setup::{Provider, install},
    cli::{App, Done, app::variable, output::note},
    engine::Dir,
    text::escape,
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
        let cut = changes.iter().filter(|change| change.unread_bytes > 0).map(|change| {
            let (provider, bytes, path) = (self.provider, change.unread_bytes, change.path.display());
            format!("{provider} does not read the last {bytes} bytes of {path}; shorten it, or raise `project_doc_max_bytes`")
        });
        let is_named =
            ["WEFTLOG_LEDGER", "WEFTLOG_URL"].into_iter().any(|name| variable(name).is_some());
        let is_found = self.dir.canonicalize().is_ok_and(|dir| Dir::discover(&dir).is_ok());
        let no_ledger = "there is no ledger here for the agent to use; run `weftlog init` in the project, or give it WEFTLOG_LEDGER or WEFTLOG_URL";
        let warnings: Vec<String> =
            cut.chain((!is_named && !is_found).then(|| no_ledger.into())).collect();
        warnings.iter().for_each(|warning| note(&escape::line(&format!("warning: {warning}"))));
        if out.is_json {
            let mut answer = json!({"ok": true, "dry_run": self.dry_run, "changes": changes});
            (!warnings.is_empty()).then(|| answer["warnings"] = json!(warnings));
            out.json(&answer);
            return Ok(());
        }
        let would = if self.dry_run { "would be " } else { "" };
        for change in changes {
            out.line(format!("{}: {would}{}", change.path.display(), change.action));
        }
        Ok(())
    }
}
