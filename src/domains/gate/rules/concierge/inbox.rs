//! What `listen` delivers: each message once, and never one from off the allowlist.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{is_audible, is_for_concierge, is_for_everyone, is_fresh};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Backlog, Context, Event, Fact, Lookup, Outcome, Queue},
        gate::events::{Command, Intent, Persona, Room},
    },
    engine::{Meta, Sender, Seq},
    time::Timestamp,
};

const ASKS_REMEMBERED: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inbox {
    waiting: Backlog<Waiting>,
    /// Where the concierge was last spoken to, and where each recent command was asked for.
    last_room: Option<Room>,
    asks: VecDeque<(Command, Room)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Waiting {
    seq: Seq,
    recorded_at: Timestamp,
    at: Timestamp,
    from: Speaker,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Speaker {
    Person(Sender),
    /// An answer to a relay of the turn that this input began.
    Daemon(Seq),
}

impl Default for Inbox {
    fn default() -> Self {
        Self { waiting: Backlog::new(Queue::Inbox), last_room: None, asks: VecDeque::new() }
    }
}

impl State {
    /// Where the concierge speaks unless it is told otherwise: where it was asked.
    pub(crate) fn room_for(&self, echoed: Option<&Command>) -> Room {
        let ask = self.inbox.asks.iter().rev().find(|(command, _)| Some(command) == echoed);
        let room = ask.map(|(_, room)| room).or(self.inbox.last_room.as_ref());
        let room = room.filter(|room| self.policy.concierge_hears_in(room));
        room.cloned().unwrap_or_else(|| self.default_room())
    }

    /// Those that `listen` could still deliver.
    pub(crate) fn unheard_messages(&self, lookup: &Lookup, now: Timestamp) -> Result<Vec<Seq>> {
        let mut messages = Vec::new();
        self.inbox.waiting.visit(lookup, |waiting| {
            messages.extend(
                is_fresh(&self.policy, waiting.recorded_at, waiting.at, now).then_some(waiting.seq),
            );
            true
        })?;
        Ok(messages)
    }
}

/// No outcome means that nothing is waiting.
pub(in crate::domains::gate::rules) fn listen(cx: Context) -> Result<Vec<Outcome>> {
    if let Some(code) = cx.standstill() {
        return Ok(vec![Outcome::Refused { code }]);
    }
    let cap = cx.policy().concierge().max_messages_per_tick as usize;
    let turn = cx.state.turns.open(cx.now).map(|turn| turn.seq);
    let mut messages = Vec::new();
    cx.state.inbox.waiting.visit(cx.lookup, |waiting| {
        let is_heard = match &waiting.from {
            Speaker::Person(sender) => cx.policy().concierge_allows(sender),
            Speaker::Daemon(asked_in) => turn == Some(*asked_in),
        };
        let is_due = is_heard && is_fresh(cx.policy(), waiting.recorded_at, waiting.at, cx.now);
        if is_due && messages.len() < cap {
            messages.push(waiting.seq);
        }
        messages.len() < cap
    })?;
    let through = messages.last().copied();
    Ok(through.map(|through| Outcome::Delivered { messages, through }).into_iter().collect())
}

pub(super) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
    if let Some(Outcome::Delivered { through, .. }) = event.outcome() {
        return state.inbox.waiting.pop_while(archive, |waiting| waiting.seq <= *through);
    }
    let Some(from) = note_arrival(state, event) else { return Ok(()) };
    let State { inbox, policy, meta: Meta { now, .. }, .. } = state;
    inbox.waiting.pop_while(archive, |old| !is_fresh(policy, old.recorded_at, old.at, *now))?;
    let waiting = Waiting { seq: event.seq, recorded_at: event.recorded_at, at: event.at(), from };
    inbox.waiting.push(archive, waiting);
    Ok(())
}

/// Notes where people speak, and says who an event is from if it belongs in the inbox.
fn note_arrival(state: &mut State, event: &Event) -> Option<Speaker> {
    if let Some(Fact::Posted(post)) = event.fact() {
        let is_answer = post.persona == Persona::Daemon && state.turns.has_relayed(post.about);
        return state
            .turns
            .open(state.meta.now)
            .filter(|_| is_answer)
            .map(|turn| Speaker::Daemon(turn.seq));
    }
    let message = event.live_utterance()?;
    if state.delivery.loom_answers() && message.sender == state.policy.persona(Persona::Daemon) {
        let is_answer = message.to == state.policy.persona(Persona::Concierge);
        return state
            .turns
            .open(state.meta.now)
            .filter(|_| is_answer)
            .map(|it| Speaker::Daemon(it.seq));
    }
    if !is_audible(&state.policy, message) {
        return None;
    }
    if let Intent::Asks(command) = &message.reading.intent {
        let asks = &mut state.inbox.asks;
        if asks.len() == ASKS_REMEMBERED {
            asks.pop_front();
        }
        asks.push_back((command.clone(), message.room.clone()));
    }
    let is_stop = event.stop().is_some();
    let is_reply = (is_for_everyone(message) || is_stop)
        && state.expects_reply_in(&message.room, state.meta.now);
    if !is_reply && !is_for_concierge(&state.policy, message) {
        return None;
    }
    state.inbox.last_room = Some(message.room.clone());
    Some(Speaker::Person(message.sender.clone()))
}
