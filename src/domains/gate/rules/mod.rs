//! The gate's rules. A message is heard here first, and then by the other domains.

mod budget;
mod concierge;
mod daemon;
pub(crate) mod jobs;
mod outbox;
mod projection;
mod start;
mod stop;
mod turn;

pub(crate) use budget::{Budget, BudgetReport, Charge, charge};
pub(crate) use concierge::{
    Checked, EchoState, Echoes, Inbox, Relays, advise, examine, is_for_concierge, withdrawing_stop,
};
pub(crate) use daemon::Nonces;
pub(crate) use jobs::{Jobs, TRACKED_MAX};
pub(crate) use outbox::{Order, Outbox, abort, drop_command};
pub(crate) use stop::{Stops, gap, leave_rooms, retract};
pub(crate) use turn::Turns;

use super::events::{DropReason, Form, TurnEnd, Utterance};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Context, Event, Fact, FactKind, Input, Outcome},
        delegation, mail, requests,
    },
    engine::Seq,
};

/// The outcomes of an input, in the order in which they are recorded.
pub(crate) fn decide(cx: Context, input: &Input) -> Result<Vec<Outcome>> {
    Ok(match &input.fact {
        Fact::Created { .. }
        | Fact::PolicyApplied { .. }
        | Fact::Posted(_)
        | Fact::Note { .. }
        | Fact::JobEnded { .. }
        | Fact::WatchResolved { .. } => Vec::new(),
        Fact::Erased { events, .. } => {
            requests::end_all(cx, DropReason::Erased, |it| events.binary_search(&it.id.0).is_ok())?
        }
        Fact::Message(utterance) => hear(cx, input, utterance, Form::Text)?,
        Fact::BeginTurn { turn } => turn::begin(cx, turn)?,
        Fact::EndTurn {} => turn::end(cx, TurnEnd::Released).into_iter().collect(),
        Fact::Listen {} => concierge::listen(cx)?,
        Fact::Propose { sender, origin } => concierge::propose(cx, sender, origin)?,
        Fact::Say(speech) => concierge::say(cx, speech),
        Fact::Relay(relay) => concierge::relay(cx, relay)?,
        Fact::Claim { id, executor } => start::claim(cx, *id, *executor)?,
        Fact::Report { id, result } => vec![outbox::report(cx, *id, *result)],
        Fact::Narrate { topic, room } => jobs::narrate(cx, *topic, room)?,
        Fact::ClockCorrected {} => [interrupt(cx)?, start::drop_from_the_future(cx)?].concat(),
        Fact::Resumed {} => [interrupt(cx)?, outbox::abandon(cx)?, mail::abandon(cx)].concat(),
        Fact::Delegation(it) => it.decide(cx, input)?,
        Fact::Mail(it) => it.decide(cx, input)?,
        Fact::Desk(it) => it.decide(cx, input)?,
        Fact::Room(it) => it.decide(cx, input)?,
        Fact::Extension(it) => it.body().decide(cx, input)?,
    })
}

/// A stop is heard first, and in any form. Only text can ask for, approve or grant anything.
pub(super) fn hear(
    cx: Context,
    input: &Input,
    message: &Utterance,
    form: Form,
) -> Result<Vec<Outcome>> {
    let (at, is_text) = (input.at.unwrap_or(cx.now), form == Form::Text);
    let answer = requests::hear_answer(cx, input, message)?;
    if answer.is_settled {
        return Ok(answer.outcomes);
    }
    let stop::Heard { mut outcomes, is_settled } =
        stop::hear(cx, &input.fact, message, at, &answer.outcomes)?;
    outcomes.extend(answer.outcomes);
    if is_text && !is_settled {
        outcomes.extend(daemon::hear(cx, message, at)?);
    }
    outcomes.extend(delegation::hear(cx, &input.fact, message, at));
    outcomes.extend(is_text.then(|| concierge::hear(cx, message, at)).flatten());
    outcomes.extend(requests::hear_ask(cx, input, message, &outcomes)?);
    Ok(outcomes)
}

/// Drops everything that waits on a person, when its deadline can no longer be trusted.
fn interrupt(cx: Context) -> Result<Vec<Outcome>> {
    let echoes: Vec<Seq> = cx.state.open_echoes(cx.now).map(|echo| echo.seq).collect();
    let nonces: Vec<Seq> = cx.state.nonces.pending().collect();
    let has_pending = !echoes.is_empty() || !nonces.is_empty();
    let voided = has_pending.then_some(Outcome::Voided { echoes, nonces });
    // Those in the outbox fare as any other command does.
    let requests = requests::end_all(cx, DropReason::Interrupted, |it| it.order().is_none())?;
    Ok(voided
        .into_iter()
        .chain(delegation::void_cards(cx, |_| true))
        .chain(turn::interrupt(cx))
        .chain(requests)
        .collect())
}

pub(super) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
    state.budget.apply(archive, event)?;
    state.turns.apply(event);
    concierge::apply(state, archive, event)?;
    state.stops.apply(archive, event);
    state.nonces.apply(event);
    state.outbox.apply(archive, event)?;
    state.jobs.apply(archive, event)
}
