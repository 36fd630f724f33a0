//! What a message in the room does to requests. A stranger is never answered.

use super::{
    StoredRequest,
    decision::Decision,
    voting::{Voice, refusal_in},
};
use crate::{
    Result,
    domains::{
        State,
        common::{Code, Context, Fact, Input, Lookup, Outcome},
        delegation::{self, CardId},
        gate::{CalledOff, DropReason, Form, Stance, Utterance},
        requests::events::*,
    },
    engine::Seq,
};

#[derive(Default)]
pub(crate) struct Heard {
    pub outcomes: Vec<Outcome>,
    /// The message is about the requests that it is bound to, and stops or approves nothing else.
    pub is_settled: bool,
}

/// The request or the delegation's card that an event is about, and whether the event is its card.
pub(crate) fn bound_to(state: &State, lookup: &Lookup, event: Seq) -> Result<Option<(Seq, bool)>> {
    let about = match lookup.event(event)?.as_ref().and_then(|it| it.fact()) {
        Some(Fact::Posted(post)) => post.about,
        Some(_) => event,
        None => return Ok(None),
    };
    if state.delegations.cards.contains_key(&CardId(about)) {
        return Ok(Some((about, about != event)));
    }
    Ok(StoredRequest::find(lookup, RequestId(about))?.map(|it| (about, it.cards.contains(&event))))
}

impl RequestMessage {
    /// What it is on. A reply to someone else within a card's thread is not on the card.
    pub(crate) fn binding(&self, state: &State, lookup: &Lookup) -> Result<Option<(Seq, bool)>> {
        match (self.reply_to, self.thread) {
            (Some(event), _) => bound_to(state, lookup, event),
            (_, Some(root)) => Ok(bound_to(state, lookup, root)?.map(|(id, _)| (id, false))),
            _ => Ok(None),
        }
    }
}

/// Hears a vote or a ruling. It comes before the gate, which hears what is not settled here.
pub(crate) fn hear_answer(cx: Context, input: &Input, message: &Utterance) -> Result<Heard> {
    let mut decision = Decision::new(cx);
    let is_settled = answer(&mut decision, input, message)?;
    Ok(Heard { outcomes: decision.outcomes, is_settled })
}

/// Hears an ask or a question, or a bare yes or no. `earlier` are the message's outcomes so far.
pub(crate) fn hear_ask(
    cx: Context,
    input: &Input,
    message: &Utterance,
    earlier: &[Outcome],
) -> Result<Vec<Outcome>> {
    let mut decision = Decision::new(cx);
    let is_unanswered = earlier.iter().all(|it| it.called_off().is_some_and(|off| !off.is_told));
    if is_heard(cx, message)
        && input.fact.request_message().is_none_or(|it| it.said == Said::Nothing)
    {
        bare_answer(&mut decision, input, message, earlier, is_unanswered)?;
    }
    let is_unanswered = is_unanswered && decision.outcomes.is_empty();
    ask(&mut decision, input, message, is_unanswered).map(|()| decision.outcomes)
}

fn is_heard(cx: Context, Utterance { sender, room, .. }: &Utterance) -> bool {
    cx.policy().hears_requests_in(room) && cx.policy().takes_part_in_requests(sender)
}

fn form(input: &Input) -> Form {
    input.fact.extended_message().map_or(Form::Text, |it| it.form)
}

/// Says whether the message is settled.
pub(super) fn answer(decision: &mut Decision, input: &Input, message: &Utterance) -> Result<bool> {
    let (cx, Utterance { sender, room, .. }) = (decision.cx, message);
    let Some(read) = input.fact.request_message() else { return Ok(false) };
    let (is_heard, form, at) = (is_heard(cx, message), form(input), input.at.unwrap_or(cx.now));
    let answer = match &read.said {
        Said::Answer(answer) => answer,
        Said::Commit { id, ruling: Some(ruling) } if is_heard && form == Form::Text => {
            let is_recent = is_recent(cx, input);
            let commit = |it: &mut Decision| {
                it.check(Code::OriginStale, is_recent, "the message is recent")?;
                let outcomes = delegation::commit(cx, *id, sender, ruling);
                if refusal_in(&outcomes).is_none() {
                    let lifetime_secs = cx.policy().settings().delegation.hold_ttl_secs;
                    it.check_id_is_meant(id.0, (sender, at), lifetime_secs)?;
                }
                it.adopt(outcomes)
            };
            return decision.attempt(Some(sender), commit).map(|()| true);
        }
        Said::Discard { id } if is_heard => {
            let discard = |it: &mut Decision| it.adopt(delegation::discard(cx, *id, sender));
            return decision.attempt(Some(sender), discard).map(|()| true);
        }
        _ => return Ok(false),
    };
    let on = read.binding(cx.state, cx.lookup)?;
    // "Did you test it?" "Yes" approves nothing.
    let questioner =
        read.thread.map(|it| super::state::questioner(cx.lookup, it)).transpose()?.flatten();
    let follows_a_question = form != Form::Reaction && questioner.is_some_and(|it| it != *sender);
    let targets: Vec<(Seq, bool)> = match answer.ids.is_empty() {
        true => {
            on.map(|(id, is_on_card)| (id, is_on_card && !follows_a_question)).into_iter().collect()
        }
        false => answer.ids.iter().map(|id| (*id, true)).collect(),
    };
    let is_yes = matches!(answer.stance, AnswerStance::Yes | AnswerStance::Qualified);
    let is_ambiguous =
        targets.len() > 1 || on.is_some_and(|(id, _)| targets.iter().any(|it| it.0 != id));
    let stance = if is_yes && is_ambiguous { AnswerStance::Qualified } else { answer.stance };
    let mut is_settled = !answer.is_wider && !targets.is_empty();
    let mut has_missed = is_heard && matches!(stance, AnswerStance::No | AnswerStance::Stop);
    for (id, is_bound) in targets {
        let request = StoredRequest::find(cx.lookup, RequestId(id))?;
        has_missed &= request.is_none() && !cx.state.delegations.cards.contains_key(&CardId(id));
        let state = request.as_ref().map(|it| it.state(cx.now));
        let is_over = state.is_some_and(|it| !it.is_open());
        // A stop in reply to old news is about what is happening now.
        is_settled &= !(is_over && answer.ids.is_empty() && stance == AnswerStance::Stop);
        // Whoever has a part in a request can take it back, even after leaving.
        let may_speak =
            is_heard || !is_yes && !is_over && request.is_some_and(|it| it.has_word_of(sender));
        let is_chatter = match stance {
            AnswerStance::Yes => {
                form == Form::Aside && answer.ids.is_empty()
                    || !is_bound && state != Some(RequestState::Pending)
            }
            AnswerStance::Qualified => {
                form != Form::Text || !is_bound || is_over && answer.ids.is_empty()
            }
            AnswerStance::Doubt => is_over,
            AnswerStance::Stop => is_over && answer.ids.is_empty(),
            AnswerStance::No => false,
        };
        if may_speak && !is_chatter {
            // An edit or a caption makes no yes, and its sender is told so.
            let stance =
                if is_yes && form == Form::Aside { AnswerStance::Qualified } else { stance };
            let voice =
                Voice { sender, stance, room: Some(room), is_bound, at, objection: read.objection };
            decision.attempt(Some(sender), |it| it.answer(id, &voice))?;
        }
    }
    if has_missed && is_settled {
        take_back_yeses(decision, message)?;
    }
    Ok(is_settled)
}

/// A no or a stop whose name fits nothing may be a slip for anything that its sender has approved.
fn take_back_yeses(
    decision: &mut Decision,
    Utterance { sender, room, .. }: &Utterance,
) -> Result<()> {
    let cx = decision.cx;
    for request in cx.state.requests.all_open(cx.lookup)? {
        if request.state(cx.now).is_open() && request.heard_in().any(|own| own == room) {
            decision.take_back_of(&request, sender)?;
        }
    }
    Ok(())
}

fn is_recent(cx: Context, input: &Input) -> bool {
    cx.now <= input.at.unwrap_or(cx.now).plus_secs(cx.policy().concierge().max_message_age_secs)
}

/// A doubt takes back its sender's recent yes. Soon after a card, a bare yes or no is told how to count.
fn bare_answer(
    decision: &mut Decision,
    input: &Input,
    message: &Utterance,
    earlier: &[Outcome],
    is_unanswered: bool,
) -> Result<()> {
    let (cx, Utterance { sender, room, reading, .. }) = (decision.cx, message);
    let (policy, requests) = (cx.policy(), &cx.state.requests);
    let pending = |latest: Option<&(RequestId, crate::time::Timestamp)>| {
        let lately =
            latest.filter(|(_, at)| cx.now <= at.plus_secs(policy.concierge().echo_ttl_secs));
        let found =
            lately.map(|(id, _)| StoredRequest::find(cx.lookup, *id)).transpose()?.flatten();
        let has_ended =
            |id| earlier.iter().filter_map(Outcome::extension::<Ended>).any(|it| it.request == id);
        let is_here =
            |it: &StoredRequest| it.heard_in().any(|own| own == room) && !has_ended(it.id);
        Ok::<_, crate::Error>(found.filter(|it| it.state(cx.now).is_open() && is_here(it)))
    };
    let names_nothing = input.fact.stop().is_none_or(|stop| stop.names.is_empty());
    if let [only] = earlier
        && only.called_off().is_some_and(has_missed)
    {
        return take_back_yeses(decision, message);
    }
    if reading.reply.stance == Stance::No
        && names_nothing
        && let Some(request) = pending(requests.last_votes.get(&policy.person_of(sender)))?
        && decision.take_back_of(&request, sender)?
    {
        return Ok(());
    }
    // The asker's "never mind" is about the card that has just been posted.
    if names_nothing
        && reading.reply.targets.is_empty()
        && is_unanswered
        && input.fact.stop().is_some()
        && form(input) == Form::Text
        && let Some(request) = pending(requests.last_card.as_ref())?
        && request.call.agent.is_none()
        && policy.is_same_person(&request.call.sender, sender)
    {
        decision.outcomes.extend(request.ended(DropReason::Withdrawn, Some(sender)));
        return Ok(());
    }
    let is_plain = match reading.reply.stance {
        Stance::Yes => cx.state.open_echoes(cx.now).next().is_none(),
        Stance::No => input.fact.stop().is_some() && names_nothing,
        Stance::Unclear => false,
    };
    let is_for_us = message.to.as_str() == "*" || cx.policy().is_for_requests(message);
    if is_plain
        && is_unanswered
        && is_for_us
        && form(input) == Form::Text
        && let Some(request) = pending(requests.last_card.as_ref())?.filter(|it| !it.is_approved())
        && !request.ballots.iter().any(|it| policy.is_same_person(&it.sender, sender))
        && decision
            .judge(&request)?
            .panels()
            .iter()
            .any(|it| it.lists(sender) && !it.excludes(sender))
    {
        let (request, sender) = (Some(request.id), Some(sender.clone()));
        decision.push(Declined { code: Code::VoteNotOnCard, request, sender });
    }
    Ok(())
}

/// Whether a stop has names, and they fit nothing. What it drops has outcomes of its own.
fn has_missed(off: &CalledOff) -> bool {
    !off.names.is_empty()
        && off.echoes.is_empty()
        && off.nonces.is_empty()
        && off.running.is_empty()
        && off.jobs.is_empty()
}

pub(super) fn ask(
    decision: &mut Decision,
    input: &Input,
    message: &Utterance,
    is_unanswered: bool,
) -> Result<()> {
    let (cx, Utterance { sender, room, reading, .. }) = (decision.cx, message);
    let read = input.fact.request_message();
    let Some(read) = read.filter(|_| is_heard(cx, message) && form(input) == Form::Text) else {
        return Ok(());
    };
    let answered = || Answered { sender: sender.clone(), room: room.clone() };
    match (&read.said, &read.call) {
        (Said::Ask { call, reason }, Some(call_reading)) => {
            let call = Call {
                name: call.name.clone(),
                is_tool: false,
                sender: sender.clone(),
                agent: None,
                owner: None,
                session: None,
                digest: read.digest.unwrap_or_else(|| unique_digest(cx.seq)),
                has_reason: reason.is_some(),
                reading: call_reading.clone(),
                resumes: None,
                call_id: None,
            };
            let at = input.at.unwrap_or(cx.now);
            let stop = cx.state.stops.after(&call.command(RequestId(cx.seq)), room, cx.seq, at);
            return decision.attempt(Some(sender), |it| {
                it.check(
                    Code::OriginStale,
                    is_recent(cx, input) || cx.clock_behind,
                    "the ask is recent",
                )?;
                it.check(
                    Code::OriginWithdrawn,
                    stop.is_none(),
                    "nobody has said stop since the ask",
                )?;
                it.ask(&call, Some(room))
            });
        }
        (
            Said::Help | Said::Pending | Said::Unclear { .. } | Said::Commit { ruling: None, .. },
            _,
        ) => decision.push(answered()),
        (Said::Nothing, _) => {
            let is_on_something = read.reply_to.or(read.thread).is_some();
            let is_thanks =
                reading.reply.stance == Stance::Yes && cx.state.requests.pending_total == 0;
            (is_unanswered && !is_on_something && !is_thanks).then(|| decision.push(answered()));
        }
        (Said::Ask { .. } | Said::Answer(_) | Said::Commit { .. } | Said::Discard { .. }, _) => {}
    }
    Ok(())
}

/// An ask that only a what-if finds has no digest, and repeats no other.
fn unique_digest(seq: Seq) -> Digest {
    crate::engine::Bytes(u128::from(seq.0).to_le_bytes())
}
