//! What the operator's `on_alert` program is told needs a person. No alert holds room text.
//!
//! Alerts are read off the log from a cursor, so they cover what other processes wrote too.

use std::{path::PathBuf, time::Duration};

use super::alert_queue::{Alert, Queue};
use crate::{
    Result,
    domains::{
        audit::Query,
        common::{Code, Ledger, Outcome, Row, describe},
        gate::{CommandResult, DropReason},
        requests::Overridden,
    },
    engine::Seq,
    service::config::Config,
    time::system_time,
};

const EVENT_KINDS: [&str; 5] = [
    "command.finished",
    "command.dropped",
    "budget.refused",
    "relay.refused",
    "request.overridden",
];

fn alert_for(row: &Row) -> Option<Alert> {
    use CommandResult::{Failed, TimedOut, Unknown};
    let kind = match row.outcome()? {
        Outcome::CommandFinished { result: Failed | TimedOut, .. } => "command-failed",
        Outcome::CommandFinished { result: Unknown, .. } => "command-unknown",
        Outcome::BudgetRefused { .. } => "cap-exhausted",
        Outcome::RelayRefused { code: Code::AuthorizationNotRecorded, .. } => "invented-yes",
        other if other.extension::<Overridden>().is_some() => "break-glass",
        other => match other.dropped()?.reason {
            // A person meant these.
            DropReason::Stopped
            | DropReason::Retracted
            | DropReason::Operator
            | DropReason::SaidNo
            | DropReason::Withdrawn
            | DropReason::Erased => return None,
            DropReason::Gap
            | DropReason::Expired
            | DropReason::GateOff
            | DropReason::ActionRemoved
            | DropReason::Frozen
            | DropReason::NotApprover
            | DropReason::NotAsker
            | DropReason::Denied
            | DropReason::Capped
            | DropReason::Lapsed
            | DropReason::Interrupted => "command-dropped",
        },
    };
    let message = format!("event {}: {}", row.seq(), describe::event(row));
    Some(Alert { kind, message, at: row.recorded_at() })
}

pub(crate) fn alerts_path(ledger: &Ledger) -> PathBuf {
    ledger.dir.path().join("alerts.json")
}

/// It is kept beside the configuration, since the ledger may be what cannot be reached.
fn unreachable_queue(config: &Config) -> PathBuf {
    config.path.with_extension("alerts.json")
}

/// Queues new alerts, and has those that are due sent. Says how long it is until the next is due.
pub(super) fn raise_due(
    ledger: &mut Ledger,
    config: &Config,
    head_at_start: Seq,
) -> Result<Option<Duration>> {
    let Some(queue) = Queue::at(alerts_path(ledger), config, ledger.leases()) else {
        return Ok(None);
    };
    ledger.release();
    let next = queue.add(|through| {
        // Another host may have looked further than this copy goes.
        ledger.catch_up()?;
        let (kinds, after) =
            (EVENT_KINDS.map(String::from).into(), through.unwrap_or(head_at_start));
        let rows = ledger.query(&Query { kinds, after, ..Query::default() })?;
        *through = Some(rows.last_seq());
        let alerts = rows.filter_map(|row| row.map(|row| alert_for(&row)).transpose()).collect();
        ledger.release();
        alerts
    })?;
    let other = Queue::at(unreachable_queue(config), config, None).and_then(Queue::send_due);
    Ok(next.into_iter().chain(other).min())
}

/// Raises an alert that no event stands for.
pub(crate) fn raise_fault(config: &Config, kind: &'static str, message: String) {
    let Some(queue) = Queue::at(unreachable_queue(config), config, None) else { return };
    let alert = |at| vec![Alert { kind, message, at }];
    if let Err(cause) = queue.add(|_| system_time().map(alert)) {
        tracing::warn!("no alert was raised: {cause}");
    }
}
