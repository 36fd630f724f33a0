//! The state as JSON. Lists are objects keyed by event number, so that diffs name what changed.

use serde_json::{Map, Value, json};

use super::{Lookup, State, outbox::Order};
use crate::{
    Result,
    event::{Command, CommandResult, Timestamp, Work},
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
}

impl State {
    /// One projection, or all of them by name. Deadlines are judged at `now`.
    pub(crate) fn show(
        &self,
        lookup: &dyn Lookup,
        only: Option<Projection>,
        now: Timestamp,
    ) -> Result<Value> {
        if let Some(projection) = only {
            return self.project(lookup, projection, now);
        }
        let all = <Projection as strum::VariantArray>::VARIANTS.iter();
        all.map(|name| Ok((name.to_string(), self.project(lookup, *name, now)?))).collect()
    }

    fn project(
        &self,
        lookup: &dyn Lookup,
        projection: Projection,
        now: Timestamp,
    ) -> Result<Value> {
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
            Projection::Team => self.mail.project_team(now),
            Projection::Delegations => self.project_delegations(now),
        })
    }

    fn project_budget(&self, lookup: &dyn Lookup, now: Timestamp) -> Result<Value> {
        let mut budget = json!(self.budget_report(lookup, now)?);
        budget["says_this_turn"] = json!(self.budget.says());
        budget["says_max_per_turn"] = json!(self.policy.concierge().max_says_per_turn);
        budget["actions_today"] = json!(self.budget.actions_on(lookup, now.day())?);
        Ok(budget)
    }

    fn project_turns(&self, now: Timestamp) -> Value {
        let open = self.turns.open(now).map(|turn| turn.seq);
        let recent = self.turns.recent.iter().map(|turn| {
            let state = match turn.ended {
                Some(reason) => json!(reason),
                None if open == Some(turn.seq) => json!("open"),
                None => json!("expired"),
            };
            (turn.seq, json!({"turn": turn.id, "began_at": turn.began_at, "state": state}))
        });
        json!({"total": self.turns.total, "recent": by_id(recent)})
    }

    fn project_relays(&self) -> Value {
        let recent = self.relays.recent.iter().map(|attempt| {
            let verdict = attempt.refusal.map_or("accepted", |code| code.as_str());
            let (turn, command, sender) = (&attempt.turn, &attempt.command, &attempt.sender);
            (
                attempt.seq,
                json!({"turn": turn, "command": command, "sender": sender, "verdict": verdict}),
            )
        });
        json!({"accepted": self.relays.accepted, "refused": self.relays.refused, "recent": by_id(recent)})
    }

    fn project_echoes(&self, now: Timestamp) -> Value {
        let recent = self.echoes.recent.iter().map(|echo| {
            let (command, room, state) = (&echo.command, &echo.room, self.echo_state(echo, now));
            (echo.seq, json!({"command": command, "room": room, "expires_at": echo.expires_at, "state": state}))
        });
        json!({"recent": by_id(recent)})
    }

    fn project_nonces(&self, now: Timestamp) -> Value {
        let unredeemed = self.nonces.unredeemed.iter().map(|challenge| {
            let row = json!({
                "nonce": challenge.nonce,
                "command": challenge.command,
                "owner": challenge.owner,
                "expires_at": challenge.expires_at,
                "state": if now <= challenge.expires_at { "pending" } else { "expired" },
            });
            (challenge.warrant.request, row)
        });
        let (issued, redeemed) = (self.nonces.issued, self.nonces.redeemed);
        json!({"issued": issued, "redeemed": redeemed, "unredeemed": by_id(unredeemed)})
    }

    fn project_outbox(&self) -> Value {
        let outbox = &self.outbox;
        let fields = |command: &Command, accepted_at: Timestamp, state: Value| json!({"command": command, "accepted_at": accepted_at, "state": state});
        let row =
            |order: &Order, state| (order.id, fields(&order.command, order.accepted_at, state));
        let waiting = outbox.waiting().into_iter().map(|order| row(order, json!("waiting")));
        let started =
            outbox.started.values().map(|(order, _)| row(order, json!(CommandResult::Unknown)));
        let ended = outbox.ended.iter().map(|it| {
            let state = it.result.map_or(json!("dropped"), |result| json!(result));
            (it.id, fields(&it.command, it.accepted_at, state))
        });
        let mut commands: Vec<_> = waiting.chain(started).chain(ended).collect();
        commands.sort_by_key(|(id, _)| *id);
        let mut projection = json!({
            "waiting": outbox.waiting_total(),
            "started": outbox.started.len(),
            "finished": outbox.finished_total,
        });
        if outbox.dropped_total > 0 {
            projection["dropped"] = json!(outbox.dropped_total);
        }
        projection["commands"] = by_id(commands).into();
        projection
    }

    fn project_delegations(&self, now: Timestamp) -> Value {
        let grants = self.delegations.grants.iter().map(|(id, it)| (id, json!(it.view(now))));
        let cards = self.delegations.cards.iter().map(|(id, it)| (id, json!(it.view(now))));
        json!({"grants": by_id(grants), "cards": by_id(cards)})
    }

    fn project_jobs(&self) -> Value {
        fn by_number<'a>(list: impl IntoIterator<Item = &'a Work>) -> Map<String, Value> {
            let row = |work: &Work| (work.command.target().into(), json!({"since": work.since}));
            list.into_iter().map(row).collect()
        }
        json!({
            "running": by_number(&self.jobs.running),
            "watches": by_number(&self.jobs.watches),
            "watch_results_unsaid": self.jobs.unsaid_results(),
        })
    }
}

pub(super) fn by_id(rows: impl IntoIterator<Item = (impl ToString, Value)>) -> Map<String, Value> {
    rows.into_iter().map(|(id, row)| (id.to_string(), row)).collect()
}
