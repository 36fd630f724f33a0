//! The agent's side of the gate: what it hears, what it says, and what it may relay.

mod echo;
mod gate;
mod inbox;
mod propose;
mod relay;

pub(crate) use echo::{Echo, EchoState, Echoes};
pub(super) use echo::{hear, say};
pub(crate) use gate::{Checked, examine, withdrawing_stop};
pub(crate) use inbox::Inbox;
pub(super) use inbox::listen;
pub(crate) use propose::advise;
pub(super) use propose::propose;
pub(crate) use relay::Relays;
pub(super) use relay::relay;

use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Context, Event},
        gate::events::{Cited, Command, Persona, Utterance, Verb},
        policy::Policy,
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

pub(super) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
    inbox::apply(state, archive, event)?;
    echo::apply(state, archive, event)?;
    state.relays.apply(archive, event);
    Ok(())
}

/// Whether the concierge takes notice of a message at all.
fn is_audible(policy: &Policy, message: &Utterance) -> bool {
    policy.concierge_is_on() && is_heeded(policy, message)
}

fn is_heeded(policy: &Policy, message: &Utterance) -> bool {
    policy.concierge_allows(&message.sender) && policy.concierge_hears_in(&message.room)
}

pub(crate) fn is_for_concierge(policy: &Policy, message: &Utterance) -> bool {
    message.to.as_str() == policy.concierge().persona
        || message.reading.mention == Some(Persona::Concierge)
}

fn is_for_everyone(message: &Utterance) -> bool {
    message.to.as_str() == "*" && message.reading.mention.is_none()
}

/// What is meant for someone else answers no echo, and asks the concierge for nothing.
fn may_answer(policy: &Policy, message: &Utterance) -> bool {
    is_for_concierge(policy, message) || is_for_everyone(message)
}

/// A message that a person really sent.
struct Sent {
    seq: Seq,
    recorded_at: Timestamp,
    at: Timestamp,
    message: Utterance,
}

impl Sent {
    /// Checks the citation against the log, so that a forged one finds nothing.
    fn cited(cx: Context, sender: &Sender, cited: &Cited) -> Result<Option<Self>> {
        let Some(seq) = cited.seq().filter(|seq| *seq < cx.seq) else { return Ok(None) };
        let Some(event) = cx.lookup.event(seq)? else { return Ok(None) };
        let message = event.live_utterance().filter(|message| message.sender == *sender).cloned();
        Ok(message.map(|message| Self {
            seq,
            recorded_at: event.recorded_at,
            at: event.at(),
            message,
        }))
    }

    /// The stop that has withdrawn it as an ask for this command. A `status` starts nothing.
    fn stopped(&self, cx: Context, command: &Command) -> Option<Seq> {
        let stop = cx.state.stop_after(command, &self.message.room, self.seq, self.at);
        stop.filter(|_| command.verb != Verb::Status)
    }
}

/// One from before a clock correction can lie in the future; it has no age that can be trusted.
fn is_fresh(policy: &Policy, recorded_at: Timestamp, at: Timestamp, now: Timestamp) -> bool {
    let age_limit = policy.concierge().max_message_age_secs;
    recorded_at <= now && now <= at.min(recorded_at).plus_secs(age_limit)
}
