//! What another policy would have meant for approvers: the prompts that it saves, and the denials that it misses.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Call, CallText, Ended, Opened, RequestId, Used, prose};
use crate::{
    Result,
    domains::{
        common::{Outcome, Weftlog},
        gate::DropReason,
        policy::Effect,
    },
    engine::Decided,
    text::excerpt::excerpt,
};

/// More than this are counted and not listed, which bounds memory.
const LISTED_MAX: usize = 10_000;
const CALL_CHARS_MAX: usize = 2000;

/// An observed call counts by the verdict that it would have had.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub(crate) struct Prompts {
    requests: u64,
    /// How many of them needed a person.
    recorded: u64,
    /// How many would have.
    replayed: u64,
    /// Those that needed a person, and would have gone ahead with none.
    saved: u64,
    /// Those that were denied or stopped, and would have gone ahead with nobody asked.
    denied_let_through_total: u64,
    /// The first 10,000 of them.
    pub denied_let_through: Vec<MissedDenial>,
    /// The open requests that would have gone ahead.
    #[serde(skip)]
    unasked: BTreeSet<RequestId>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct MissedDenial {
    pub request: RequestId,
    pub call: String,
    /// A person, or rules.
    pub denied_by: String,
}

impl Prompts {
    pub(crate) fn if_any(self) -> Option<Self> {
        (self.requests > 0).then_some(self)
    }

    pub(crate) fn summary(&self) -> String {
        let Self { recorded, replayed, saved, denied_let_through_total: missed, .. } = self;
        format!(
            "Prompts: {recorded} recorded, {replayed} under this policy, {saved} saved. Denied calls that it would have let through: {missed}."
        )
    }

    pub(crate) fn count(&mut self, decided: &Decided<Weftlog>) -> Result<()> {
        let recorded = || decided.recorded.iter().copied();
        if let Some(opened) = recorded().find_map(Outcome::extension::<Opened>) {
            self.count_opened(decided, opened)?;
        }
        for outcome in recorded() {
            if let Some(Used { request, .. }) = outcome.extension() {
                self.unasked.remove(request);
            }
            if let Some(Ended { request, reason, sender, rules, .. }) = outcome.extension()
                && self.unasked.remove(request)
                && matches!(reason, DropReason::SaidNo | DropReason::Denied | DropReason::Stopped)
            {
                let by = match sender {
                    Some(sender) => sender.to_string(),
                    None if *reason == DropReason::Stopped => "a stop".into(),
                    None => prose::rules(rules),
                };
                self.miss(decided, *request, by)?;
            }
        }
        Ok(())
    }

    fn count_opened(&mut self, decided: &Decided<Weftlog>, opened: &Opened) -> Result<()> {
        let Decided { input, state, past, .. } = decided;
        let used = decided.recorded.iter().find_map(|it| it.extension::<Used>());
        let was_accepted =
            decided.recorded.iter().any(|it| matches!(it, Outcome::CommandAccepted { .. }));
        let was_asked = opened.verdict == Effect::Ask
            && !was_accepted
            && used.is_none_or(|it| it.observed.is_some());
        // In the replay it may repeat a request that nobody has answered, so it is judged by itself.
        let replayed =
            decided.replayed.iter().find_map(Outcome::extension::<Opened>).map(|it| &it.call);
        let call = replayed.or(input.event.fact().and_then(|it| it.extension::<Call>()));
        let judged =
            call.map(|call| state.judge(*past, call, input.event.recorded_at)).transpose()?;
        let missing = judged.filter(|it| it.denial.is_none()).map(|it| it.missing(&[]));
        self.requests += 1;
        self.recorded += u64::from(was_asked);
        self.replayed += u64::from(missing > Some(0));
        if missing == Some(0) {
            self.saved += u64::from(was_asked);
            match used.and_then(|it| it.observed) {
                Some(Effect::Deny) => {
                    self.miss(decided, opened.request, prose::rules(&opened.rules))?
                }
                _ => drop(self.unasked.insert(opened.request)),
            }
        }
        Ok(())
    }

    fn miss(
        &mut self,
        decided: &Decided<Weftlog>,
        request: RequestId,
        denied_by: String,
    ) -> Result<()> {
        self.denied_let_through_total += 1;
        if self.denied_let_through.len() < LISTED_MAX {
            let record = decided.past.record(request.0)?;
            let call =
                CallText::whole(&record).map(|it| excerpt(&it, CALL_CHARS_MAX)).unwrap_or_default();
            self.denied_let_through.push(MissedDenial { request, call, denied_by });
        }
        Ok(())
    }
}
