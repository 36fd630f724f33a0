//! After a restore, the numbers of lost events are given out again. So a yes may be meant for
//! something else, and counts only if its sender repeats it after being told so.

use super::decision::{Decision, Step};
use crate::{
    domains::{
        common::{Code, Key, archive},
        requests::events::IdQueried,
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// How long after its deadline someone may still answer a lost card.
const LATENESS_SECS: u32 = 24 * 3600;

impl Decision<'_> {
    /// `lifetime_secs` is how long something with such an id can stay open. `at` is when the yes
    /// was said.
    pub(super) fn check_id_is_meant(
        &mut self,
        id: Seq,
        (sender, at): (&Sender, Timestamp),
        lifetime_secs: u32,
    ) -> Step {
        let may_be_reused = self.cx.state.requests.restored.is_some_and(|(seq, restored_at)| {
            id > seq && self.cx.now <= restored_at.plus_secs(lifetime_secs).plus_secs(LATENESS_SECS)
        });
        if !may_be_reused {
            return Ok(());
        }
        let told_at: Option<Timestamp> =
            archive::get(self.cx.lookup, &Key::Queried(id, sender.clone()))?;
        if told_at.is_none() {
            self.push(IdQueried { id, sender: sender.clone() });
        }
        let is_told = told_at.is_some_and(|told_at| told_at <= at);
        self.check(Code::IdReused, is_told, "its sender knows that ids were reused after a restore")
    }
}
