//! `init --from-loom`. Only the shim goes to standard output, so that it can be saved as it is.

use std::{fs, path::Path};

use serde_json::json;

use super::{App, Done, output::note, setup::create};
use crate::{
    Error,
    adapters::loom::{self, Adoption},
    domains::{common::operations::Host, room::Answerer},
    engine::Clock,
    error::Doing,
    text::escape,
};

pub(super) fn adopt(
    app: &mut App,
    workspace: &Path,
    daemon: Answerer,
    allowed: Vec<String>,
    clock: Clock,
) -> Done {
    let absolute = |path: &Path| {
        std::path::absolute(path).map_err(|cause| Error::invalid(cause).within(path.display()))
    };
    let Adoption { policy, config, files, mut notes } =
        Adoption::of(&absolute(workspace)?, daemon, allowed)?;
    let config_path = absolute(&app.config_path().unwrap_or("weftlog.toml".into()))?;
    let shown = config_path.display().to_string();
    fs::File::create_new(&config_path).map_err(|cause| {
        Error::invalid(format!("cannot make {shown}: {cause}; name a new file with --config"))
    })?;
    let written = fs::write(&config_path, config).doing(format_args!("write {shown}"));
    let made = written.map_err(Into::into).and_then(|()| create(app, &policy, clock));
    let ledger = absolute(&made.inspect_err(|_| drop(fs::remove_file(&config_path)))?)?;
    app.globals.config = Some(config_path.clone());
    app.use_room()?;

    let program = std::env::current_exe().doing("find weftlog's own path")?;
    let (shim, ledger) =
        (loom::shim(&program, &ledger, &config_path), ledger.display().to_string());
    let files: Vec<String> = files.iter().map(|file| file.display().to_string()).collect();
    if !policy.concierge_is_on() {
        notes.push("the concierge is off in Loom's configuration, and so it is here".into());
    }
    let head = app.ledger()?.head()?;
    if app.globals.json {
        app.out().json(&json!({
            "ok": true, "ledger": ledger, "head": head, "config": shown, "merged": files,
            "daemon": daemon, "notes": notes, "shim": shim,
        }));
        return Ok(());
    }
    app.out().raw(&escape::lines(&shim));
    app.out().flush();
    let report = (files.iter().map(|file| format!("Merged {file}.")))
        .chain([format!("Made a ledger at {ledger}, and the configuration {shown}.")])
        .chain(["Save the shim as an executable `loom-daemon`, first on the agent's PATH.".into()])
        .chain(notes.iter().map(|text| format!("note: {text}")));
    report.for_each(|line| note(&escape::line(&line)));
    Ok(())
}
