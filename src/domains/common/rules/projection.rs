//! The state as JSON. Lists are objects keyed by event number, so that diffs name what changed.

use serde_json::{Map, Value};

use crate::{
    Result,
    domains::{State, common::machine::Lookup},
    time::Timestamp,
};

/// One fold over the log.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Projection {
    /// The policy in force.
    Policy,
    /// The day's counters against their caps.
    Budget,
    /// The agent's turns.
    Turns,
    /// The gate's verdicts.
    Relays,
    /// Commands that were echoed for a yes.
    Echoes,
    /// Commands that wait for a person's confirm.
    Nonces,
    /// Accepted commands and their results.
    Outbox,
    /// Running jobs and open watches.
    Jobs,
    /// What operators have let the agent do, and the approval cards.
    Delegations,
    /// Messages between agents, with their three states, and the external inbox.
    Mail,
    /// The directory of agents.
    Team,
    /// What the front desk remembers.
    Memory,
    /// What carries the room, and the posts that have not reached it.
    Room,
    /// The requests that are pending or approved.
    Requests,
    /// The version of each topic of notes.
    Topics,
}

impl State {
    /// One projection, or all of them by name. Deadlines are judged at `now`.
    pub(crate) fn show(
        &self,
        lookup: &Lookup,
        only: Option<Projection>,
        now: Timestamp,
    ) -> Result<Value> {
        if let Some(projection) = only {
            return self.project(lookup, projection, now);
        }
        let all = <Projection as strum::VariantArray>::VARIANTS.iter();
        all.map(|name| Ok((name.to_string(), self.project(lookup, *name, now)?))).collect()
    }

    fn project(&self, lookup: &Lookup, projection: Projection, now: Timestamp) -> Result<Value> {
        Ok(match projection {
            Projection::Policy => self.policy.to_json(),
            Projection::Budget => self.project_budget(lookup, now)?,
            Projection::Turns => self.project_turns(now),
            Projection::Relays => self.project_relays(),
            Projection::Echoes => self.project_echoes(now),
            Projection::Nonces => self.project_nonces(now),
            Projection::Outbox => self.project_outbox(),
            Projection::Jobs => self.project_jobs(),
            Projection::Mail => self.mail.project(now),
            Projection::Memory => self.desk.project(),
            Projection::Room => self.delivery.project(),
            Projection::Requests => self.project_requests(lookup, now)?,
            Projection::Topics => self.topics.project(lookup)?,
            Projection::Team => self.mail.project_team(now),
            Projection::Delegations => self.project_delegations(now),
        })
    }
}

pub(crate) fn by_id(rows: impl IntoIterator<Item = (impl ToString, Value)>) -> Map<String, Value> {
    rows.into_iter().map(|(id, row)| (id.to_string(), row)).collect()
}
