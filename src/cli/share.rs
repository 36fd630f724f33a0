//! `share`, and `init --shared`.

use std::path::Path;

use clap::Args;
use serde_json::json;

use super::{Done, app::App, output::note};
use crate::{
    Error, Result, adapters::postgres::Target, client::Presence, domains::common::Ledger,
    service::sharing, text::count,
};

/// Move this ledger into an empty PostgreSQL database, so that other hosts can join it
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog share postgres://weftlog@db.example.org/gate
  weftlog init --shared postgres://weftlog@db.example.org/gate    then, on each other host

On a ledger that is shared already, it changes the address, or the role, that this host uses.")]
pub(super) struct Share {
    /// The password comes from PGPASSWORD or ~/.pgpass
    url: String,
}

fn target(url: &str) -> Result<Target> {
    let target = Target::parse(url)?;
    if target.had_password {
        note(
            "note: the URL's password is used now and is not kept; later commands need it in PGPASSWORD or ~/.pgpass",
        );
    }
    Ok(target)
}

impl Share {
    pub(super) fn run(self, app: &mut App) -> Done {
        let (target, path) = (target(&self.url)?, app.existing_path()?);
        if Presence::find(&path).is_some() {
            return Err(Error::invalid("`weftlog serve` has this ledger open; stop it first, and start it again afterwards").into());
        }
        let before = Ledger::open(&path)?.dir.address()?.filter(|it| it.url != target.url);
        if before.is_some() {
            // It catches up if it can, so that no event and no erasure is left behind.
            sharing::open_ledger(&path, app.lock_timeout())?;
        }
        let mut ledger = Ledger::open(&path)?;
        ledger.set_lock_timeout(app.lock_timeout());
        ledger.progress = app.progress();
        let ((head, is_new), url) = (sharing::share(ledger, &target)?, target.url);
        if let Some(before) = before.filter(|_| is_new) {
            note(&format!(
                "note: this was a copy of {}. Any host that still uses that is now a separate ledger, with its own caps and approvals, so move each with `weftlog share`",
                before.url
            ));
        }
        let sentence =
            format!("The ledger is shared at {url}, with the same {}.", count(head.0, "event"));
        app.out().answer(&json!({"ok": true, "shared": url, "head": head}), sentence);
        Ok(())
    }
}

/// `create` makes the ledger, if the database has none. Says whether it had none.
pub(super) fn init(
    app: &mut App,
    url: &str,
    create: impl FnOnce(&Path) -> Result<Ledger>,
) -> Done<bool> {
    let (target, path) = (target(url)?, app.new_path());
    let (head, is_new) =
        sharing::create_or_join(&path, &target, (app.lock_timeout(), &app.progress()), create)?;
    let (shown, url) = (path.display().to_string(), target.url);
    let sentence = match is_new {
        true => format!("Made a shared ledger at {url}, and this host's copy of it at {shown}."),
        false => format!(
            "Joined the shared ledger at {url}. This host's copy, at {shown}, has {}.",
            count(head.0, "event")
        ),
    };
    app.out().answer(
        &json!({"ok": true, "ledger": shown, "head": head, "shared": url, "created": is_new}),
        sentence,
    );
    Ok(is_new)
}
