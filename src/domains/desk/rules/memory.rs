//! Teaching, recalling and forgetting. A memory's words stay in the input that taught it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DeskState, Visit};
use crate::{
    domains::{
        common::{Code, Event, Outcome, by_id},
        desk::{
            events::{DeskOutcome, Kin, MemoryId, Scope},
            reading::{Nature, Prompt, Teaching},
        },
    },
    engine::Sender,
    time::Timestamp,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Memory {
    /// Who taught it.
    pub sender: Sender,
    pub scope: Scope,
    pub nature: Nature,
    pub taught_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct MemoryView {
    scope: Scope,
    user: Sender,
    taught_at: Timestamp,
}

impl Memory {
    pub(super) fn taught(outcome: &DeskOutcome, event: &Event) -> Option<(MemoryId, Self)> {
        let DeskOutcome::Taught { sender, id, scope, nature } = outcome.clone() else {
            return None;
        };
        Some((id, Self { sender, scope, nature, taught_at: event.recorded_at }))
    }

    pub(crate) fn view(&self) -> MemoryView {
        MemoryView { scope: self.scope, user: self.sender.clone(), taught_at: self.taught_at }
    }
}

impl DeskState {
    pub(crate) fn project(&self) -> Value {
        json!({"memories": by_id(self.memories.iter().map(|(id, memory)| (id, json!(memory.view()))))})
    }
}

impl<'a> Visit<'a> {
    pub(super) fn known(self) -> impl DoubleEndedIterator<Item = (MemoryId, &'a Memory)> {
        self.cx.state.desk.known_to(self.sender, self.guest)
    }

    fn scope_of(self, id: MemoryId) -> Option<Scope> {
        self.known().find(|(known, _)| *known == id).map(|(_, memory)| memory.scope)
    }

    /// The scope that a teaching's words give, or else the one that its subject already has.
    pub(super) fn scope_for(self, teaching: &Teaching, kin: &[Kin]) -> Option<Scope> {
        let scopes = || {
            let scopes = kin.iter().filter_map(|kin| self.scope_of(kin.id));
            scopes.filter(|scope| *scope != Scope::Conversation)
        };
        let inherited = scopes().next().filter(|first| scopes().all(|scope| scope == *first));
        let given = teaching.scope.or(inherited);
        match teaching.prompt {
            Prompt::Told => given,
            Prompt::Corrected if scopes().any(|scope| Some(scope) == given) => given,
            Prompt::Corrected | Prompt::Remarked => Some(Scope::Conversation),
        }
    }

    pub(super) fn teach(
        self,
        id: MemoryId,
        teaching: &Teaching,
        kin: &[Kin],
        chosen: Option<Scope>,
    ) -> Vec<Outcome> {
        let Some(scope) = chosen.or_else(|| self.scope_for(teaching, kin)) else {
            return vec![Outcome::Refused { code: Code::ScopeUnclear }];
        };
        let sender = || self.sender.clone();
        let in_scope = || kin.iter().filter(|kin| self.scope_of(kin.id) == Some(scope));
        if let Some(same) = in_scope().find(|kin| !kin.contradicts) {
            return vec![Outcome::Desk(DeskOutcome::Repeated {
                sender: sender(),
                id: same.id,
                scope,
            })];
        }
        let is_full = self.cx.state.desk.memories.len()
            >= self.cx.policy().desk().max_memories as usize + in_scope().count();
        if is_full && scope != Scope::Conversation {
            return vec![Outcome::Refused { code: Code::MemoryFull }];
        }
        // What was said in passing gives way to any later word on its subject.
        let replaced = kin.iter().filter(|kin| {
            self.scope_of(kin.id).is_some_and(|own| own == scope || own == Scope::Conversation)
        });
        let replaced =
            replaced.map(|old| DeskOutcome::Superseded { sender: sender(), id: old.id, by: id });
        let taught = DeskOutcome::Taught { sender: sender(), id, scope, nature: teaching.nature };
        [taught].into_iter().chain(replaced).map(Outcome::Desk).collect()
    }

    pub(super) fn recall(self, matches: Option<&[MemoryId]>) -> DeskOutcome {
        let known: Vec<MemoryId> = self.known().map(|(id, _)| id).collect();
        let wanted = matches.unwrap_or(&known).iter().filter(|id| known.contains(id));
        DeskOutcome::Recalled { sender: self.sender.clone(), memories: wanted.copied().collect() }
    }

    /// Someone else's memory gets the same answer as one that never was.
    pub(super) fn forget(self, id: MemoryId, as_operator: bool) -> Outcome {
        let is_anyones = as_operator && self.cx.state.desk.memories.contains_key(&id);
        if is_anyones || self.scope_of(id).is_some() {
            Outcome::Desk(DeskOutcome::Forgotten { sender: self.sender.clone(), id })
        } else {
            Outcome::Refused { code: Code::MemoryUnknown }
        }
    }
}
