//! After a restore, the ids of lost events are given out again. So a yes that only names an id may
//! be meant for something else, and counts once its sender has been told so and repeats it.

use super::decision::{Decision, Step};
use crate::{
    domains::{
        common::{Code, Key, archive::is_marked},
        requests::events::IdQueried,
    },
    engine::{Sender, Seq},
};

/// How long after its deadline someone may still answer a lost card.
const LATENESS_SECS: u32 = 24 * 3600;

impl Decision<'_> {
    /// `lifetime_secs` is how long something with such an id can stay open.
    pub(super) fn check_id_is_meant(
        &mut self,
        id: Seq,
        sender: &Sender,
        lifetime_secs: u32,
    ) -> Step {
        let may_be_reused = self.cx.state.requests.restored.is_some_and(|(seq, at)| {
            id > seq && self.cx.now <= at.plus_secs(lifetime_secs).plus_secs(LATENESS_SECS)
        });
        if !may_be_reused {
            return Ok(());
        }
        let is_told = is_marked(self.cx.lookup, &Key::Queried(id, sender.clone()))?;
        if !is_told {
            self.push(IdQueried { id, sender: sender.clone() });
        }
        self.check(Code::IdReused, is_told, "its sender knows that ids were reused after a restore")
    }
}
