//! Saying watch results in the room. Each is debited, said and crossed off in one commit.

use super::{events::Topic, intake::GateAsk, prose};
use crate::{
    Result,
    domains::common::{Ledger, Verdict, operations::Host},
};

/// Says results, oldest first, until none is left or one is refused. `said` gets each line.
pub(crate) fn narrate_watches(host: &mut dyn Host, said: &mut Vec<String>) -> Result<Verdict<()>> {
    loop {
        match host.submit_request(GateAsk::Narrate(Topic::NextWatch).into())? {
            Ok(receipt) if receipt.events().is_empty() => return Ok(Ok(())),
            Ok(receipt) => said.extend(receipt.said()),
            Err(refusal) => return Ok(Err(refusal)),
        }
    }
}

/// The lines that are waiting to be said, whatever the cap.
pub(crate) fn watches_to_narrate(ledger: &mut Ledger) -> Result<Vec<String>> {
    let session = ledger.session()?;
    let unsaid = session.state().jobs.unsaid(&session.past())?.into_iter();
    unsaid
        .map(|(seq, number, resolution)| {
            Ok(prose::watch_result_with(number, resolution, session.record(seq)?.text()))
        })
        .collect()
}
