//! The gate's state as JSON.

use serde_json::{Map, Value, json};

use super::outbox::Order;
use crate::{
    Result,
    domains::{
        State,
        common::{Lookup, by_id},
        gate::events::{Command, CommandResult, Work},
    },
    time::Timestamp,
};

impl State {
    pub(crate) fn project_budget(&self, lookup: &Lookup, now: Timestamp) -> Result<Value> {
        let mut budget = json!(self.budget_report(lookup, now)?);
        budget["says_this_turn"] = json!(self.budget.says());
        budget["says_max_per_turn"] = json!(self.policy.concierge().max_says_per_turn);
        budget["actions_today"] = json!(self.budget.actions_on(lookup, now.day())?);
        Ok(budget)
    }

    pub(crate) fn project_turns(&self, now: Timestamp) -> Value {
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

    pub(crate) fn project_relays(&self) -> Value {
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

    pub(crate) fn project_echoes(&self, now: Timestamp) -> Value {
        let recent = self.echoes.recent.iter().map(|echo| {
            let (command, room, state) = (&echo.command, &echo.room, self.echo_state(echo, now));
            (echo.seq, json!({"command": command, "room": room, "expires_at": echo.expires_at, "state": state}))
        });
        json!({"recent": by_id(recent)})
    }

    pub(crate) fn project_nonces(&self, now: Timestamp) -> Value {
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

    pub(crate) fn project_outbox(&self) -> Value {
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

    pub(crate) fn project_jobs(&self) -> Value {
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
