//! Replaying history under another policy, or with its texts read again.

use super::position::last_turn;
use crate::{
    Result,
    domains::{
        State,
        common::{Body, Event, Fact, FactKind, Ledger, Record, Weftlog},
        policy::Policy,
        requests::Prompts,
    },
    engine::{Replay, Reviser, Revision},
};

/// How to replay. The default decides history as it was.
#[derive(Clone, Debug, Default)]
pub(crate) struct WhatIf {
    /// Stands in for every recorded policy.
    pub policy: Option<Policy>,
    /// Read every text again.
    pub reread: bool,
}

impl WhatIf {
    pub(crate) fn is_hypothetical(&self) -> bool {
        self.policy.is_some() || self.reread
    }

    pub(super) fn revision(self) -> Option<Box<dyn Revision<Weftlog>>> {
        let is_hypothetical = self.is_hypothetical();
        is_hypothetical
            .then(|| Box::new(Substitution { what_if: self, reads_differently: false }) as _)
    }
}

struct Substitution {
    what_if: WhatIf,
    /// Whether the substitute policy reads text differently from the one that it replaces.
    reads_differently: bool,
}

impl Substitution {
    fn rereads(&self) -> bool {
        self.what_if.reread || self.reads_differently
    }
}

impl Revision<Weftlog> for Substitution {
    fn revise(&mut self, record: &mut Record, state: &State) -> Result<()> {
        if let (Some(substitute), Body::Input(input)) =
            (&self.what_if.policy, &mut record.event.body)
            && let Fact::PolicyApplied { policy } = &mut input.fact
        {
            let recorded = Policy::recorded(policy)?;
            let substitute = substitute.replacing(&recorded)?;
            self.reads_differently = !substitute.reads_like(&recorded);
            *policy = substitute.to_json().to_string();
        } else if self.rereads() {
            replace_readings(record, state);
        }
        Ok(())
    }

    fn of_earlier(&self, state: &State) -> Option<Reviser<Weftlog>> {
        let policy = self.rereads().then(|| state.policy.clone())?;
        Some(Box::new(move |record| {
            replace_readings(record, &State { policy: policy.clone(), ..State::default() });
        }))
    }
}

/// Afterwards the record's bytes and hash no longer describe its event.
fn replace_readings(record: &mut Record, state: &State) {
    let reread = record.event.fact().and_then(|fact| fact.reread(record, state));
    if let (Some(fact), Body::Input(input)) = (reread, &mut record.event.body) {
        input.fact = fact;
    }
}

impl Ledger {
    /// Decides history again with `policy` in place of every recorded one, carrying the changed
    /// state forward. It cannot know what people would have said next.
    pub(crate) fn replay_under(&mut self, policy: &Policy) -> Result<Replay> {
        let what_if = WhatIf { policy: Some(policy.clone()), reread: false };
        self.what_if(what_if, None).map(|(replay, _)| replay)
    }

    /// A what-if of the whole log, or the part of it that falls in one turn.
    pub(crate) fn what_if(
        &mut self,
        what_if: WhatIf,
        turn: Option<&str>,
    ) -> Result<(Replay, Prompts)> {
        let id = turn.map(str::trim);
        let span = id.map(|id| last_turn(self.session()?, id)).transpose()?;
        // The request for the next turn ends this one, but its verdict is not this turn's.
        let begins_another = |input: &Event| matches!(input.fact(), Some(Fact::BeginTurn { turn }) if Some(turn.as_str()) != id);
        let wanted = |input: &Event| {
            span.as_ref().is_none_or(|span| span.contains(&input.seq) && !begins_another(input))
        };
        let (mut prompts, is_hypothetical) = (Prompts::default(), what_if.is_hypothetical());
        let (replay, _) = self.replay_as(what_if.revision(), |decided| {
            is_hypothetical.then(|| prompts.count(decided)).transpose()?;
            Ok(wanted(&decided.input.event))
        })?;
        Ok((replay, prompts))
    }
}
