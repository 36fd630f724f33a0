//! The deterministic second opinion on a message. It is a floor: `relay` checks again.

use super::{Sent, echo::Echo};
use crate::{
    Result,
    domains::{
        common::{Code, Context, Outcome},
        gate::events::{Advice, Cited, Command, Ground, Intent, Proposal, Reading, Stance},
        policy::Policy,
    },
    engine::Sender,
};

/// What a reading calls for, whoever sent it and whatever came before.
pub(crate) fn advise(
    policy: &Policy,
    reading: &Reading,
) -> (Advice, Option<Command>, Option<Ground>) {
    if !reading.injection.is_empty() {
        return (Advice::Clarify, None, Some(Ground::Injection(reading.injection.clone())));
    }
    match &reading.intent {
        Intent::Unclear(doubt) => (Advice::Clarify, None, Some(Ground::Unclear(doubt.clone()))),
        Intent::Asks(command) if policy.admits(command) => {
            let advice = policy.gate(&command.verb).map_or(Advice::Relay, |_| Advice::Confirmable);
            (advice, Some(command.clone()), None)
        }
        Intent::Asks(_) | Intent::Nothing => (Advice::Ignore, None, None),
    }
}

pub(in crate::domains::gate::rules) fn propose(
    cx: Context,
    sender: &Sender,
    origin: &Cited,
) -> Result<Vec<Outcome>> {
    if !cx.policy().concierge_is_on() {
        return Ok(vec![Outcome::Refused { code: Code::PersonaOff }]);
    }
    let sent = Sent::cited(cx, sender, origin)?;
    let reading = match origin {
        Cited::Recorded(_) => sent.as_ref().map(|sent| &sent.message.reading),
        Cited::Unrecorded(reading) => Some(&**reading),
    };
    let (proposal, command, ground) = match reading {
        Some(reading) if cx.policy().concierge_allows(sender) => {
            in_context(cx, reading, sent.as_ref())
        }
        _ => (Advice::Ignore, None, Some(Ground::Unlisted)),
    };
    let is_stopped =
        sent.zip(command.as_ref()).is_some_and(|(ask, it)| ask.stopped(cx, it).is_some());
    let (proposal, command) = if is_stopped { (Advice::Ignore, None) } else { (proposal, command) };
    // Even a recoverable verb needs an approver's yes, if the asker is not one.
    let needs_yes = command.as_ref().is_some_and(|it| !cx.policy().may_approve(&it.verb, sender));
    let proposal = if needs_yes { Advice::Confirmable } else { proposal };
    let (sender, origin) = (sender.clone(), origin.seq());
    Ok(vec![Outcome::Proposed(Proposal { sender, origin, proposal, command, ground })])
}

/// A yes means different things as echoes open and lapse. Text that nobody sent counts as new.
fn in_context(
    cx: Context,
    reading: &Reading,
    sent: Option<&Sent>,
) -> (Advice, Option<Command>, Option<Ground>) {
    let (advice, reply) = (advise(cx.policy(), reading), &reading.reply);
    if reply.stance != Stance::Yes || !reading.injection.is_empty() {
        return advice;
    }
    let came_before =
        |echo: &&Echo| sent.is_none_or(|sent| echo.precedes(sent.seq, &sent.message.room, sent.at));
    match cx.state.live_echoes(cx.now).rfind(|echo| reply.names_only(&echo.command)) {
        Some(echo) if came_before(&echo) && (!echo.is_over() || advice.0 == Advice::Ignore) => {
            return (Advice::Ignore, None, Some(Ground::Answers(echo.command.clone())));
        }
        // The echo that came after it is already asking for a yes.
        Some(_) => return advice,
        None if advice.0 != Advice::Ignore => return advice,
        None => {}
    }
    let ground = match cx.state.open_echoes(cx.now).rfind(came_before) {
        // Asking again would void the echo, and with it the yes that has come since.
        Some(echo) if sent.is_some_and(|sent| echo.last_yes > Some(sent.seq)) => return advice,
        Some(echo) => Ground::Unnamed(echo.command.clone()),
        // With no target, it is as likely to be an "ok, thanks".
        None if reply.targets.is_empty() && reply.verbs.is_empty() => return advice,
        None => Ground::NoOpenEcho,
    };
    (Advice::Clarify, None, Some(ground))
}
