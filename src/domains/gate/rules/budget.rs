//! Caps. Daily counters are kept by UTC day, so returning to a day finds it as it was left.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Code, Context, Event, Key, Lookup, Outcome, archive},
        gate::events::{Meter, TurnId, Verb},
        policy::Policy,
    },
    time::{Day, Timestamp},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Budget {
    day: Day,
    usage: Usage,
    /// These two count from the last turn's beginning, so ending a turn refills neither.
    relays: u32,
    says: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Usage {
    turns: u32,
    narrations: u32,
    actions: BTreeMap<Verb, u32>,
    rules: BTreeMap<String, u32>,
}

/// The day's budget, as `concierge budget` prints it.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct BudgetReport {
    pub day: Day,
    pub turns_used: u32,
    pub turns_max: u32,
    pub relays_this_turn: u32,
    pub relays_max_per_turn: u32,
    pub turn_id: Option<TurnId>,
    pub narrations_today: u32,
    pub narrations_max_per_day: u32,
}

impl Budget {
    fn usage_on(&self, lookup: &Lookup, day: Day) -> Result<Usage> {
        if day == self.day {
            return Ok(self.usage.clone());
        }
        Ok(archive::get(lookup, &Key::Usage(day))?.unwrap_or_default())
    }

    pub(super) fn used(&self, lookup: &Lookup, meter: &Meter, day: Day) -> Result<u32> {
        Ok(match meter {
            Meter::Relays => self.relays,
            Meter::Says => self.says,
            Meter::Turns => self.usage_on(lookup, day)?.turns,
            Meter::Narrations => self.usage_on(lookup, day)?.narrations,
            Meter::Action(verb) => self.usage_on(lookup, day)?.actions.get(verb).map_or(0, |n| *n),
            Meter::Rule(name) => self.usage_on(lookup, day)?.rules.get(name).map_or(0, |n| *n),
        })
    }

    pub(super) fn says(&self) -> u32 {
        self.says
    }

    pub(super) fn actions_on(&self, lookup: &Lookup, day: Day) -> Result<BTreeMap<Verb, u32>> {
        Ok(self.usage_on(lookup, day)?.actions)
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) -> Result<()> {
        let day = event.recorded_at.day();
        if day != self.day {
            let usage = self.usage_on(archive, day)?;
            if self.usage != Usage::default() {
                archive::put(archive, Key::Usage(self.day), &self.usage);
            }
            (self.day, self.usage) = (day, usage);
        }
        match event.outcome() {
            Some(Outcome::TurnBegan { .. }) => (self.relays, self.says) = (0, 0),
            Some(Outcome::SayAccepted { .. }) => self.says = self.says.saturating_add(1),
            Some(Outcome::Debited { meter: Meter::Turns, used, .. }) => self.usage.turns = *used,
            Some(Outcome::Debited { meter: Meter::Relays, used, .. }) => self.relays = *used,
            Some(Outcome::Debited { meter: Meter::Narrations, used, .. }) => {
                self.usage.narrations = *used;
            }
            Some(Outcome::Debited { meter: Meter::Rule(name), used, .. }) => {
                self.usage.rules.insert(name.clone(), *used);
            }
            // An action is counted whether or not it has a cap, since it may get one today.
            Some(
                Outcome::NonceIssued { command, warrant, .. }
                | Outcome::CommandAccepted { command, warrant, .. }
                | Outcome::Forwarded { command, warrant },
            ) if warrant.confirmer.is_none() => {
                let used = self.usage.actions.entry(command.verb.clone()).or_default();
                *used = used.saturating_add(1);
            }
            _ => {}
        }
        Ok(())
    }
}

impl State {
    /// Whether a meter would refuse one more.
    pub(crate) fn is_spent(&self, lookup: &Lookup, meter: &Meter, now: Timestamp) -> Result<bool> {
        let used = self.budget.used(lookup, meter, now.day())?;
        Ok(cap(&self.policy, meter).is_some_and(|cap| used >= cap))
    }

    pub(crate) fn budget_report(&self, lookup: &Lookup, now: Timestamp) -> Result<BudgetReport> {
        let (usage, caps) = (self.budget.usage_on(lookup, now.day())?, self.policy.concierge());
        Ok(BudgetReport {
            day: now.day(),
            turns_used: usage.turns,
            turns_max: caps.max_turns_per_day,
            relays_this_turn: self.budget.relays,
            relays_max_per_turn: caps.max_messages_per_tick,
            turn_id: self.turns.open(now).map(|turn| turn.id.clone()),
            narrations_today: usage.narrations,
            narrations_max_per_day: caps.max_narrations_per_day,
        })
    }
}

fn cap(policy: &Policy, meter: &Meter) -> Option<u32> {
    let caps = policy.concierge();
    match meter {
        Meter::Turns => Some(caps.max_turns_per_day),
        Meter::Relays => Some(caps.max_messages_per_tick),
        Meter::Says => Some(caps.max_says_per_turn),
        Meter::Narrations => Some(caps.max_narrations_per_day),
        Meter::Action(verb) => policy.action(verb)?.max_per_day,
        Meter::Rule(name) => policy.request_rule(name)?.max_per_day,
    }
}

fn exhausted(meter: &Meter) -> Code {
    match meter {
        Meter::Turns => Code::DailyTurnsExhausted,
        Meter::Relays => Code::TickMessagesExhausted,
        Meter::Says => Code::TurnSaysExhausted,
        Meter::Narrations => Code::DailyNarrationsExhausted,
        Meter::Action(_) | Meter::Rule(_) => Code::DailyActionsExhausted,
    }
}

/// What taking one from a meter would record.
pub(crate) enum Charge {
    Uncapped,
    Debit(Outcome),
    Refusal(Outcome),
}

impl Charge {
    pub(crate) fn is_refused(&self) -> bool {
        matches!(self, Self::Refusal(_))
    }

    pub(crate) fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Uncapped => None,
            Self::Debit(outcome) | Self::Refusal(outcome) => Some(outcome),
        }
    }
}

pub(crate) fn charge(cx: Context, meter: Meter) -> Result<Charge> {
    let Some(cap) = cap(cx.policy(), &meter) else { return Ok(Charge::Uncapped) };
    let day = cx.now.day();
    let used = cx.state.budget.used(cx.lookup, &meter, day)?;
    Ok(if used < cap {
        Charge::Debit(Outcome::Debited { meter, day, used: used + 1, cap })
    } else {
        Charge::Refusal(Outcome::BudgetRefused { code: exhausted(&meter), meter, cap })
    })
}
