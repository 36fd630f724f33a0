//! Turns. At most one is open, and nothing that is pending outlives it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::budget;
use crate::{
    Result,
    domains::{
        common::{Context, Event, Outcome, push_recent},
        gate::events::{Meter, TurnEnd, TurnId, TurnsSpent},
    },
    engine::Seq,
    time::{Day, Timestamp},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Turns {
    pub total: u64,
    pub recent: VecDeque<Turn>,
    /// The accepted relay requests of the last turn, whose answers it may hear.
    relays: Vec<Seq>,
    /// The day and the cap that the room was last told were spent.
    announced: Option<(Day, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Turn {
    /// The input that began it. Unlike `id`, it is never reused.
    pub seq: Seq,
    pub id: TurnId,
    pub began_at: Timestamp,
    pub expires_at: Timestamp,
    pub ended: Option<TurnEnd>,
}

impl Turns {
    pub(crate) fn open(&self, now: Timestamp) -> Option<&Turn> {
        self.recent.back().filter(|turn| turn.ended.is_none() && now <= turn.expires_at)
    }

    pub(super) fn has_relayed(&self, request: Seq) -> bool {
        self.relays.binary_search(&request).is_ok()
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event.outcome() {
            Some(Outcome::TurnBegan { turn, expires_at }) => {
                let (seq, id, began_at) = (event.commit(), turn.clone(), event.recorded_at);
                let turn = Turn { seq, id, began_at, expires_at: *expires_at, ended: None };
                push_recent(&mut self.recent, turn);
                self.total += 1;
                self.relays.clear();
            }
            Some(Outcome::TurnEnded { reason, .. }) => {
                if let Some(turn) = self.recent.back_mut() {
                    turn.ended = Some(*reason);
                }
            }
            Some(Outcome::RelayAccepted { .. }) => self.relays.push(event.commit()),
            Some(outcome) if let Some(spent) = outcome.extension::<TurnsSpent>() => {
                self.announced = Some((spent.day, spent.cap));
            }
            _ => {}
        }
    }
}

pub(super) fn begin(cx: Context, turn: &TurnId) -> Result<Vec<Outcome>> {
    if let Some(code) = cx.standstill() {
        return Ok(vec![Outcome::Refused { code }]);
    }
    let charge = budget::charge(cx, Meter::Turns)?;
    if charge.is_refused() {
        let ended = end(cx, TurnEnd::BudgetRefused);
        return Ok([charge.outcome(), ended, announce_spent(cx)].into_iter().flatten().collect());
    }
    let expires_at = cx.now.plus_secs(cx.policy().concierge().max_turn_secs);
    let began = Outcome::TurnBegan { turn: turn.clone(), expires_at };
    Ok([end(cx, TurnEnd::Superseded), charge.outcome(), Some(began)]
        .into_iter()
        .flatten()
        .collect())
}

/// Once for each day and cap, or people would take the silence for an outage.
fn announce_spent(cx: Context) -> Option<Outcome> {
    let (day, cap) = (cx.now.day(), cx.policy().concierge().max_turns_per_day);
    let is_news = cx.state.turns.announced != Some((day, cap));
    (is_news && cx.policy().rules().announces_spent_turns())
        .then(|| TurnsSpent { day, cap, room: cx.state.room_for(None) }.into())
}

/// Ends the open turn, if there is one.
pub(super) fn end(cx: Context, reason: TurnEnd) -> Option<Outcome> {
    let turn = cx.state.turns.open(cx.now)?;
    Some(Outcome::TurnEnded { turn: turn.id.clone(), reason })
}

/// Ends the last turn even if it has expired, since a clock that goes back would reopen it.
pub(super) fn interrupt(cx: Context) -> Option<Outcome> {
    let turn = cx.state.turns.recent.back().filter(|turn| turn.ended.is_none())?;
    Some(Outcome::TurnEnded { turn: turn.id.clone(), reason: TurnEnd::Interrupted })
}
