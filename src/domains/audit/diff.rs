//! Projections compared: between two positions, two ledgers, or two policies.

use serde_json::Value;

use super::{position::Position, what_if::WhatIf};
use crate::{
    Result,
    domains::{
        State,
        common::{Ledger, Lookup, Projection, RECENT_MAX},
        policy::Policy,
        requests::Prompts,
    },
    engine::{Diff, Replay},
    time::Timestamp,
};

impl Ledger {
    pub(crate) fn diff(
        &mut self,
        from: &Position,
        to: &Position,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        let session = self.session()?;
        let (from, to) = (from.point(session)?, to.point(session)?);
        self.diff_points(from, to, &view(projection))
    }

    /// Compares the state at the head with what it would be under another policy.
    pub(crate) fn diff_policy(
        &mut self,
        policy: Policy,
        projection: Option<Projection>,
    ) -> Result<(Diff, Replay, Prompts)> {
        let what_if = WhatIf { policy: Some(policy), reread: false };
        let mut prompts = Prompts::default();
        let (diff, replay) =
            self.diff_revision(what_if.revision(), &view(projection), |it| prompts.count(it))?;
        Ok((diff, replay, prompts))
    }

    pub(crate) fn diff_against(
        &mut self,
        other: &mut Self,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        self.diff_ledgers(other, &view(projection))
    }
}

fn view(projection: Option<Projection>) -> impl Fn(&State, &Lookup, Timestamp) -> Result<Value> {
    move |state, past, now| state.show(past, projection, now)
}

/// The lists of projections that keep only their latest rows.
const WINDOWED: [&str; 5] = ["recent", "commands", "messages", "grants", "cards"];

impl Diff {
    /// It without the rows that one side is too late to list, which would seem to have been removed,
    /// and a sentence that says so.
    pub(crate) fn within_windows(&self) -> (Self, Option<String>) {
        let (mut before, mut after) = (self.before.clone(), self.after.clone());
        let rows = drop_aged(&mut before, &after) + drop_aged(&mut after, &before);
        let note = format!(
            "Not compared: {rows} older rows, since a projection lists its latest {RECENT_MAX}."
        );
        let diff =
            Self { relation: self.relation, ..Self::new(before, after, self.first_divergence) };
        (diff, (rows > 0).then_some(note))
    }
}

fn drop_aged(own: &mut Value, other: &Value) -> usize {
    let number =
        |id: &String| id.trim_start_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok();
    let mut dropped = 0;
    for (name, field) in own.as_object_mut().into_iter().flatten() {
        let full = other[name]
            .as_object()
            .filter(|rows| WINDOWED.contains(&&**name) && rows.len() >= RECENT_MAX);
        match (field, full) {
            (Value::Object(rows), Some(others)) => {
                let (count, newest) = (rows.len(), others.keys().map(number).max().flatten());
                rows.retain(|id, _| others.contains_key(id) || number(id) > newest);
                dropped += count - rows.len();
            }
            (field, _) => dropped += drop_aged(field, &other[name]),
        }
    }
    dropped
}
