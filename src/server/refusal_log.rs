//! A log line for each refusal. None has text that a person or an agent wrote.

use axum::http::{Method, StatusCode};
use serde_json::Value;
use tracing::Level;

use super::problem::Problem;
use crate::{
    Result,
    domains::{
        audit::Query,
        common::{Event, Ledger, Outcome},
        gate::CommandResult,
    },
    engine::Seq,
};

/// The target of those lines.
pub(crate) const REFUSALS: &str = "refusal";

const AT_ONCE: usize = 1024;

pub(super) fn is_wanted() -> bool {
    tracing::enabled!(target: REFUSALS, Level::INFO)
}

/// What was refused after an event, by whatever way, and the commands that failed. Gives the last event
/// seen, and whether there are more.
pub(super) fn log_recorded(ledger: &mut Ledger, after: Seq) -> Result<(Seq, bool)> {
    let kinds = Event::kinds().filter(|kind| {
        kind.ends_with(".refused") || kind.ends_with(".declined") || *kind == "command.finished"
    });
    let query = Query { kinds: kinds.map(Into::into).collect(), after, ..Query::default() };
    let rows = ledger.query(&query)?;
    let end = rows.last_seq();
    let rows = rows.take(AT_ONCE).collect::<Result<Vec<_>>>()?;
    let last = rows.get(AT_ONCE - 1).map_or(end, |row| row.seq());
    for row in rows {
        if let Some(Outcome::CommandFinished { id, result, .. }) = row.outcome() {
            if *result != CommandResult::Ok {
                ledger.release();
                tracing::warn!(target: REFUSALS, seq = row.seq().0, id = id.0, %result, "command failed");
            }
            continue;
        }
        let input = ledger.session()?.record(row.event().commit())?.event;
        let actor = input.input().map(|input| input.actor.to_string());
        let code = row.code().map(|code| code.as_str());
        // A reader of the log that has stalled must not hold the store.
        ledger.release();
        tracing::info!(target: REFUSALS, seq = row.seq().0, kind = row.kind(), code, actor, "refused");
    }
    Ok((last, last < end))
}

/// A request that was turned away, or that failed.
pub(super) fn log_answer(method: &Method, route: &str, status: StatusCode, cause: Option<&str>) {
    // A client can make up a method, and its words stay out of the log.
    let method = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
        .into_iter()
        .find(|it| method == it)
        .unwrap_or("other");
    match status.as_u16() {
        _ if !is_wanted() => {}
        status @ 500.. => {
            tracing::error!(target: REFUSALS, %method, route, status, cause, "failed")
        }
        status @ 400.. => {
            tracing::info!(target: REFUSALS, %method, route, status, cause, "turned away")
        }
        _ => {}
    }
}

/// The same for a client's command line, whose answer has the status 200 however it ends. `body` is its JSON.
pub(crate) fn log_command_line(body: Value) {
    let problem = Problem::of(body);
    log_answer(&Method::POST, "/v1/cli", problem.status, problem.cause());
}
