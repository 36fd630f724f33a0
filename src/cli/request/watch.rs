//! `request watch`: an approver's prompt, beside the ledger or through a server.

use std::{collections::BTreeSet, sync::mpsc::RecvTimeoutError, time::Duration};

use clap::Args;
use serde_json::{Value, json};

use super::print_request;
use crate::{
    Error, Result,
    cli::{
        App, Done,
        chat::typed_lines,
        is_interactive,
        output::{BAD, DIM, GOOD, plain},
        served::find_server,
    },
    client::Client,
    domains::common::{
        Code,
        operations::{Host, registry, unexpected},
    },
    engine::Sender,
    system::cancel::Cancel,
};

const POLL: Duration = Duration::from_secs(1);
const PROMPT: &str = "Approve? Type y, n and a reason, s to skip, or q to quit.";

/// Be asked about each pending request, on a terminal
#[derive(Args)]
pub(in crate::cli) struct Watch {
    /// Who answers [default: the token's person]
    #[arg(long, value_name = "PERSON")]
    by: Option<String>,
}

impl Watch {
    pub(super) fn run(self, app: &mut App) -> Done {
        if app.globals.json {
            return Err(Error::invalid(
                "`request watch` is for people; scripts use `request list`",
            )
            .into());
        }
        let server = find_server(app)?;
        let me = self.person(server.as_ref())?;
        let (typed, mut seen) = (typed_lines(), BTreeSet::new());
        app.out()
            .styled(DIM, format!("Watching for requests that {me} can approve. Ctrl-D leaves."));
        let mut early = None;
        loop {
            let pending = call(
                app,
                server.as_ref(),
                "request list",
                json!({"state": "pending", "awaiting": me}),
            )?;
            let pending =
                pending.map_err(|problem| Error::Forbidden(plain(&problem["message"])))?;
            let next = pending
                .as_array()
                .into_iter()
                .flatten()
                .find(|it| !seen.contains(&plain(&it["id"])));
            let Some(request) = next else {
                app.out().flush();
                match typed.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) => {}
                    // On a terminal, what is typed before a request is shown must not answer it.
                    Ok(line) if line.trim() != "q" => {
                        early = early.or((!is_interactive()).then_some(line))
                    }
                    _ => return Ok(()),
                }
                continue;
            };
            let id = plain(&request["id"]);
            while is_interactive() && typed.try_recv().is_ok() {}
            print_request(app.out(), request);
            let (name, arguments) = loop {
                app.out().line(PROMPT);
                app.out().flush();
                let Some(line) = early.take().or_else(|| typed.recv().ok()) else { return Ok(()) };
                let (word, reason) =
                    line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
                match (word.to_lowercase().as_str(), reason.trim()) {
                    ("y" | "yes", "") => break ("request approve", json!({"id": id, "by": me})),
                    ("n" | "no", reason) => {
                        break ("request deny", json!({"id": id, "by": me, "reason": reason}));
                    }
                    ("s" | "skip", "") => break ("request show", json!({"id": id})),
                    ("q" | "quit", "") => return Ok(()),
                    _ => {}
                }
            };
            let answer = call(app, server.as_ref(), name, arguments)?;
            let is_to_repeat =
                answer.as_ref().is_err_and(|it| it["code"] == Code::IdReused.as_str());
            match answer {
                Ok(answer) => {
                    app.out().styled(GOOD, format!("{id} is {}.", plain(&answer["state"])))
                }
                Err(refusal) => app
                    .out()
                    .styled(BAD, format!("That does not count: {}", plain(&refusal["message"]))),
            }
            seen.extend((!is_to_repeat).then_some(id));
            if server.is_none() {
                app.with_effects(|_| Ok(()))?;
            }
        }
    }

    fn person(self, server: Option<&Client>) -> Result<Sender> {
        let own = match server.filter(|_| self.by.is_none()) {
            Some(server) => server.get("/v1/whoami")?["person"].as_str().map(Into::into),
            None => self.by,
        };
        Sender::new("by", &own.ok_or_else(|| Error::invalid("say who answers, with --by"))?)
    }
}

/// Runs an operation. The inner error is a refusal or an error, as JSON.
fn call(
    app: &mut App,
    server: Option<&Client>,
    name: &str,
    arguments: Value,
) -> Result<Result<Value, Value>> {
    let (entry, arguments) = (
        registry::find(name).ok_or_else(unexpected)?,
        arguments.as_object().cloned().unwrap_or_default(),
    );
    if let Some(server) = server {
        return server.run(entry, arguments, app.manual_time()?, Cancel::default());
    }
    match entry.call(&app.ledger()?.caller, arguments)?.run_to_json(app) {
        Ok(json) => serde_json::from_slice(&json).map(Ok).map_err(Error::invalid),
        Err(rejection) => Ok(Err(rejection.to_json())),
    }
}
