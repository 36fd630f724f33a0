//! The rules: `decide` derives outcomes from an input, and `apply` folds an event into the state.
//!
//! Both are pure: no clock, randomness, I/O, floats or hash-map order, and never any text. Each
//! domain is a module with its own state, `decide` and `apply`.

mod archive;
mod backlog;
mod budget;
mod concierge;
mod daemon;
mod delegation;
mod delivery;
mod desk;
mod jobs;
mod mail;
mod outbox;
mod policy;
mod projection;
mod start;
mod stop;
mod turn;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub(crate) use archive::{Archive, Key, Lookup, is_marked};
pub(crate) use budget::BudgetReport;
pub(crate) use concierge::{
    Checked, EchoState, advise, examine, is_for_concierge, withdrawing_stop,
};
pub(crate) use delegation::{Card, CardState, CardView, Grant, GrantState, GrantView};
pub(crate) use delivery::Delivery;
pub(crate) use desk::{Guest, MemoryView};
pub(crate) use jobs::TRACKED_MAX;
pub(crate) use mail::{AgentStatus, Item, Letter};
pub(crate) use outbox::Order;
pub use policy::Policy;
pub(crate) use policy::{Gate, INLINE, ISSUE_HANDLER, Rules, Settings, UNKNOWN};
pub use projection::Projection;

use crate::{
    Error, Result,
    event::{
        Bytes, Clock, Code, Event, ExtensionFact, Fact, Form, Input, Outcome, RoomFact, Seq,
        Source, Timestamp, TurnEnd, Utterance,
    },
};

/// How many finished turns, relays and commands a projection lists; `query` has them all.
const RECENT_MAX: usize = 100;

/// The fold of `apply` over the log. Nothing in it grows with the log's length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub id: Bytes<16>,
    pub clock: Clock,
    /// The oldest format that can hold every event so far.
    pub format: u16,
    /// The last event's `recorded_at`.
    pub now: Timestamp,
    #[serde(with = "policy::stored")]
    pub policy: Policy,
    /// The event that brought `policy` into force.
    pub policy_seq: Seq,
    pub budget: budget::Budget,
    pub turns: turn::Turns,
    pub inbox: concierge::Inbox,
    pub echoes: concierge::Echoes,
    pub relays: concierge::Relays,
    pub stops: stop::Stops,
    pub nonces: daemon::Nonces,
    pub outbox: outbox::Outbox,
    pub jobs: jobs::Jobs,
    pub delegations: delegation::Delegations,
    pub mail: mail::Mail,
    pub desk: desk::Desk,
    pub delivery: Delivery,
}

/// All that a decision may depend on, besides the input itself.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub state: &'a State,
    pub lookup: &'a dyn Lookup,
    /// The input's number and its `recorded_at`.
    pub seq: Seq,
    pub now: Timestamp,
    pub clock_behind: bool,
}

impl<'a> Context<'a> {
    /// The context of a recorded input, given the state just before it.
    pub(crate) fn of(state: &'a State, lookup: &'a dyn Lookup, event: &Event) -> Self {
        let clock_behind = event.input().is_some_and(|input| input.clock_behind);
        Self { state, lookup, seq: event.seq, now: event.recorded_at, clock_behind }
    }

    fn policy(&self) -> &'a Policy {
        &self.state.policy
    }

    /// Why the concierge can do nothing that depends on a deadline or a day.
    fn standstill(&self) -> Option<Code> {
        if !self.policy().concierge_is_on() {
            return Some(Code::PersonaOff);
        }
        self.clock_behind.then_some(Code::ClockBehind)
    }
}

/// The outcomes of an input, in the order in which they are recorded.
pub(crate) fn decide(cx: Context, input: &Input) -> Result<Vec<Outcome>> {
    if input.source == Source::Import {
        return Ok(Vec::new());
    }
    Ok(match &input.fact {
        Fact::Created { .. }
        | Fact::PolicyApplied { .. }
        | Fact::Posted(_)
        | Fact::Note { .. }
        | Fact::JobEnded { .. }
        | Fact::WatchResolved { .. }
        | Fact::Erased { .. } => Vec::new(),
        Fact::Message(utterance) => hear(cx, input, utterance, Form::Text)?,
        Fact::Extension(ExtensionFact::Message(it)) => hear(cx, input, &it.utterance, it.form)?,
        Fact::Extension(ExtensionFact::Gap(gap)) => stop::gap(cx, &gap.room)?,
        Fact::Extension(ExtensionFact::Drop(it)) => vec![outbox::drop_command(cx, it.id)?],
        Fact::Extension(ExtensionFact::Abort(it)) => vec![outbox::abort(cx, it.id)],
        Fact::Room(RoomFact::Retracted { message }) => stop::retract(cx, *message)?,
        Fact::Room(_) => Vec::new(),
        Fact::BeginTurn { turn } => turn::begin(cx, turn)?,
        Fact::EndTurn {} => turn::end(cx, TurnEnd::Released).into_iter().collect(),
        Fact::Listen {} => concierge::listen(cx)?,
        Fact::Propose { sender, origin } => concierge::propose(cx, sender, origin)?,
        Fact::Say(speech) => concierge::say(cx, speech),
        Fact::Relay(relay) => concierge::relay(cx, relay)?,
        Fact::Claim { id, executor } => start::claim(cx, *id, *executor)?,
        Fact::Report { id, result } => vec![outbox::report(cx, *id, *result)],
        Fact::Narrate { topic, room } => jobs::narrate(cx, *topic, room)?,
        Fact::Delegation(fact) => delegation::decide(cx, fact, input),
        Fact::Mail(fact) => mail::decide(cx, fact)?,
        Fact::Desk(fact) => desk::decide(cx, fact, input.source)?,
        Fact::ClockCorrected {} => [interrupt(cx), start::drop_from_the_future(cx)?].concat(),
        Fact::Resumed {} => [interrupt(cx), outbox::abandon(cx)?, mail::abandon(cx)].concat(),
    })
}

/// A stop is heard first, and in any form. Only text can ask for, approve or grant anything.
fn hear(cx: Context, input: &Input, message: &Utterance, form: Form) -> Result<Vec<Outcome>> {
    let (at, is_text) = (input.at.unwrap_or(cx.now), form == Form::Text);
    let stop::Heard { mut outcomes, is_settled } = stop::hear(cx, &input.fact, message, at)?;
    if is_text && !is_settled {
        outcomes.extend(daemon::hear(cx, message, at)?);
    }
    outcomes.extend(delegation::hear(cx, &input.fact, message, at));
    outcomes.extend(is_text.then(|| concierge::hear(cx, message, at)).flatten());
    Ok(outcomes)
}

/// Drops everything that waits on a person, when its deadline can no longer be trusted.
fn interrupt(cx: Context) -> Vec<Outcome> {
    let echoes: Vec<Seq> = cx.state.open_echoes(cx.now).map(|echo| echo.seq).collect();
    let nonces: Vec<Seq> = cx.state.nonces.pending().collect();
    let has_pending = !echoes.is_empty() || !nonces.is_empty();
    let voided = has_pending.then_some(Outcome::Voided { echoes, nonces });
    voided
        .into_iter()
        .chain(delegation::void_cards(cx, |_| true))
        .chain(turn::interrupt(cx))
        .collect()
}

/// Folds one event into the state.
pub(crate) fn apply(state: &mut State, archive: &mut dyn Archive, event: &Event) -> Result<()> {
    let before = std::mem::replace(&mut state.now, event.recorded_at);
    match event.fact() {
        Some(Fact::ClockCorrected {}) => state.delegations.settle_expiry(before, state.now),
        Some(Fact::Created { id, clock, format }) => {
            (state.id, state.clock) = (*id, *clock);
            if *format == 1 {
                state.policy = state.policy.under(Rules(1))?;
            }
        }
        Some(Fact::PolicyApplied { policy }) => {
            state.policy = Policy::recorded(policy).map_err(|cause| {
                Error::damaged(format!(
                    "event {} holds a policy that cannot be read: {cause}",
                    event.seq
                ))
            })?;
            state.policy_seq = event.seq;
            state.format = state.format.max(state.policy.format());
        }
        _ => {}
    }
    state.format = state.format.max(event.format());
    state.budget.apply(archive, event)?;
    state.turns.apply(event);
    concierge::apply(state, archive, event)?;
    state.stops.apply(archive, event);
    state.nonces.apply(event);
    state.delivery.apply(archive, event)?;
    state.mail.apply(archive, event)?;
    state.desk.apply(archive, event)?;
    state.delegations.apply(archive, event, state.policy.rules());
    state.outbox.apply(archive, event)?;
    state.jobs.apply(archive, event)
}

fn push_recent<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() == RECENT_MAX {
        recent.pop_front();
    }
    recent.push_back(item);
}
