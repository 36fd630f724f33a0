//! Grants and cards as they are shown.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Card, CardState, Grant, GrantState};
use crate::{
    domains::{
        State,
        common::by_id,
        delegation::events::{DelegationId, Mode},
    },
    engine::Sender,
    time::Timestamp,
};

#[derive(Serialize, JsonSchema)]
pub(crate) struct GrantView {
    capability: String,
    scope: String,
    mode: Mode,
    state: GrantState,
    granted_by: Sender,
    granted_at: Timestamp,
    committed_by: Option<Sender>,
    committed_at: Option<Timestamp>,
    ended_by: Option<Sender>,
    ended_at: Option<Timestamp>,
    /// The limits of its commit, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uses_left: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CardView {
    delegation: DelegationId,
    capability: String,
    scope: String,
    state: CardState,
    expires_at: Timestamp,
    answered_by: Option<Sender>,
}

impl Grant {
    pub(crate) fn view(&self, now: Timestamp) -> GrantView {
        let (committed_by, committed_at) = self.committed.clone().map(|it| (it.by, it.at)).unzip();
        let (ended_by, ended_at) = self.ended.clone().map(|(_, it)| (it.by, it.at)).unzip();
        GrantView {
            capability: self.capability.clone(),
            scope: self.scope.clone(),
            mode: self.mode,
            state: self.state(now),
            granted_by: self.granted.by.clone(),
            granted_at: self.granted.at,
            committed_by,
            committed_at,
            ended_by,
            ended_at,
            until: self.until,
            uses_left: self.uses_left,
        }
    }
}

impl Card {
    /// Such as "it is used, and was answered by alice".
    pub(crate) fn standing(&self, now: Timestamp) -> String {
        let by = self.answered.as_ref().map(|act| format!(", and was answered by {}", act.by));
        format!(
            "it is {}{}",
            json!(self.state(now)).as_str().unwrap_or_default(),
            by.unwrap_or_default()
        )
    }

    pub(crate) fn view(&self, now: Timestamp) -> CardView {
        CardView {
            delegation: self.delegation,
            capability: self.capability.clone(),
            scope: self.scope.clone(),
            state: self.state(now),
            expires_at: self.expires_at,
            answered_by: self.answered.clone().map(|act| act.by),
        }
    }
}

impl State {
    pub(crate) fn project_delegations(&self, now: Timestamp) -> Value {
        let grants = self.delegations.grants.iter().map(|(id, it)| (id, json!(it.view(now))));
        let cards = self.delegations.cards.iter().map(|(id, it)| (id, json!(it.view(now))));
        json!({"grants": by_id(grants), "cards": by_id(cards)})
    }
}
