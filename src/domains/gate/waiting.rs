//! Waiting on the room, with the ledger released.

use std::time::{Duration, Instant};

use crate::{
    Result,
    domains::common::{Receipt, Request, Verdict, operations::Host},
};

/// How long `listen` waits by default.
pub(crate) const QUIET_WAIT: Duration = Duration::from_secs(20);
/// How long it waits for the answer to an echo or a question, since people are slower than that.
pub(crate) const ANSWER_WAIT: Duration = Duration::from_secs(100);

/// Submits a listen until it takes something off the inbox, or `limit` has passed.
fn poll(host: &mut dyn Host, listen: &Request, limit: Duration) -> Result<Verdict<Receipt>> {
    let started = Instant::now();
    host.tend_room()?;
    loop {
        match host.submit_request(listen.clone())? {
            Ok(receipt) if receipt.events().is_empty() => {
                let left = limit.saturating_sub(started.elapsed());
                if left.is_zero() || !host.wait_for_change(receipt.head(), left)? {
                    // A room that cannot be heard must not pass for a quiet one.
                    return Ok(host.require_room()?.map(|()| receipt));
                }
            }
            verdict => return Ok(verdict),
        }
    }
}

/// Listens for `limit`, passing over messages whose text has been erased.
pub(crate) fn listen(host: &mut dyn Host, limit: Duration) -> Result<Verdict<Receipt>> {
    let started = Instant::now();
    loop {
        match poll(host, &Request::listen(), limit.saturating_sub(started.elapsed()))? {
            Ok(receipt) if receipt.heard().is_empty() && !receipt.events().is_empty() => {}
            verdict => return Ok(verdict),
        }
    }
}

/// Listens for `limit`, or for longer while an answer is awaited, and never past `max`. Zero never waits.
pub(crate) fn listen_patiently(
    host: &mut dyn Host,
    limit: Duration,
    max: Duration,
) -> Result<Verdict<Receipt>> {
    let now = host.ledger()?.now()?;
    let is_patient = !limit.is_zero() && host.ledger()?.session()?.state().awaits_answer(now);
    listen(host, max.min(if is_patient { limit.max(ANSWER_WAIT) } else { limit }))
}

/// Says whether a message is waiting by the end of `limit`. It takes and spends nothing.
pub(crate) fn wait_for_message(host: &mut dyn Host, limit: Duration) -> Result<Verdict<bool>> {
    let rehearsed = poll(host, &Request::listen().dry_run(), limit)?;
    Ok(rehearsed.map(|receipt| !receipt.events().is_empty()))
}
