//! Sending, replying, and closing. A link between two messages is only ever explicit.

use super::{Decision, Letter, require};
use crate::{
    Result,
    domains::{
        common::{Code, Context},
        mail::events::{
            Address, Agent, Closure, Delivery, Due, Envelope, Handling, MailAction, MailId,
            MailOutcome, Response,
        },
    },
};

pub(super) fn send(
    cx: Context,
    from: &Agent,
    address: &Address,
    response: Response,
    due: Option<Due>,
) -> Result<Decision> {
    let (mail, id) = (&cx.state.mail, MailId(cx.seq));
    let envelope = |to: &Agent| Envelope {
        id,
        from: from.clone(),
        to: to.clone(),
        response,
        reply_to: None,
        thread: id,
        depth: 0,
        source_run: mail.running(from, cx.now).map(|run| run.id),
        steers: None,
        deadline: due.map(|due| due.from(cx.now)),
    };
    if !from.is_scheduler() && mail.member(from).is_err() {
        return Ok(Err(Code::AgentUnknown));
    }
    Ok(match address {
        Address::To(to) => match mail.gatekeeper(from, to) {
            Some(parent) => Ok(vec![MailOutcome::MailRefused {
                code: Code::AgentInternal,
                via: Some(parent.clone()),
            }]),
            None => mail
                .member(to)
                .and_then(|_| require(!mail.is_full(cx, to), Code::MailboxFull))
                .and_then(|()| sent(cx, envelope(to))),
        },
        Address::ReplyTo(answered) => find(cx, *answered)?
            .and_then(|answered| reply(cx, &answered, envelope(&answered.envelope.from))),
    })
}

fn find(cx: Context, id: MailId) -> Result<std::result::Result<Letter, Code>> {
    Ok(cx.state.mail.letter(cx.lookup, id, cx.now)?.ok_or(Code::MailUnknown))
}

fn sent(cx: Context, envelope: Envelope) -> Decision {
    if let Some(deadline) = envelope.deadline {
        require(!cx.clock_behind, Code::ClockBehind)?;
        require(cx.now < deadline, Code::TimeNotAhead)?;
    }
    Ok(vec![MailOutcome::Sent(envelope)])
}

/// A reply is exempt from the rule on internal agents, and from the cap: it closes something.
fn reply(cx: Context, answered: &Letter, draft: Envelope) -> Decision {
    let asked = &answered.envelope;
    let is_request = asked.response == Response::Required;
    require(draft.from == asked.to, Code::MailNotRecipient)?;
    require(answered.reply.is_none(), Code::MailAlreadyReplied)?;
    require(is_request || asked.reply_to.is_some(), Code::MailWantsNoReply)?;
    require(answered.is_open() || !is_request, Code::MailClosed)?;
    require(asked.depth < cx.policy().settings().mail.max_thread_depth, Code::MailThreadTooDeep)?;
    let envelope = Envelope {
        reply_to: Some(asked.id),
        thread: asked.thread,
        depth: asked.depth + 1,
        steers: asked.source_run.filter(|_| is_request),
        ..draft
    };
    if !envelope.to.is_scheduler() {
        return sent(cx, envelope);
    }
    require(envelope.response == Response::None, Code::AgentUnknown)?;
    let delivered = MailOutcome::Delivered { id: envelope.id, into: None };
    let closed =
        MailOutcome::Closed { id: asked.id, resolution: Closure::Reply, by: envelope.from.clone() };
    Ok(vec![MailOutcome::Sent(envelope), delivered, closed])
}

pub(super) fn act(cx: Context, id: MailId, from: &Agent, action: MailAction) -> Result<Decision> {
    if !from.is_scheduler() && cx.state.mail.member(from).is_err() {
        return Ok(Err(Code::AgentUnknown));
    }
    Ok(find(cx, id)?.and_then(|letter| match action {
        MailAction::NoReply => decline(&letter, from),
        MailAction::Cancel => withdraw(&letter, from, Closure::Cancelled),
        MailAction::CompletedElsewhere => withdraw(&letter, from, Closure::CompletedElsewhere),
        MailAction::Supersede => withdraw(&letter, from, Closure::Superseded),
        MailAction::Retry => retry(&letter, from),
    }))
}

fn unchanged(letter: &Letter) -> Decision {
    Ok(vec![MailOutcome::Unchanged { of: letter.envelope.id.0 }])
}

fn decline(letter: &Letter, from: &Agent) -> Decision {
    let Envelope { id, to, response, .. } = &letter.envelope;
    require(from == to, Code::MailNotRecipient)?;
    if letter.matter.resolution == Some(Closure::NoReply) || letter.attempts.is_dismissed {
        return unchanged(letter);
    }
    if *response == Response::None {
        require(letter.is_held(), Code::MailWantsNoReply)?;
        return Ok(vec![MailOutcome::Dismissed { id: *id }]);
    }
    require(letter.reply.is_none(), Code::MailAlreadyReplied)?;
    require(letter.is_open(), Code::MailClosed)?;
    Ok(vec![MailOutcome::Closed { id: *id, resolution: Closure::NoReply, by: from.clone() }])
}

/// The sender takes a message back. A turn that is handling it is not stopped.
fn withdraw(letter: &Letter, from: &Agent, resolution: Closure) -> Decision {
    let Envelope { id, reply_to, response, .. } = letter.envelope;
    require(*from == letter.envelope.from, Code::MailNotSender)?;
    if letter.matter.resolution == Some(resolution) {
        return unchanged(letter);
    }
    let is_on_its_way = matches!(letter.transit.status, Delivery::Queued | Delivery::Failed);
    // What it answers would be left open with a reply that never comes.
    require(
        reply_to.is_none() || (!is_on_its_way && response == Response::Required),
        Code::MailIsReply,
    )?;
    let is_unread_notice =
        resolution == Closure::Cancelled && is_on_its_way && letter.matter.resolution.is_none();
    require(letter.is_open() || is_unread_notice, Code::MailClosed)?;
    let closed = MailOutcome::Closed { id, resolution, by: from.clone() };
    Ok(is_on_its_way.then_some(MailOutcome::Withdrawn { id }).into_iter().chain([closed]).collect())
}

fn retry(letter: &Letter, from: &Agent) -> Decision {
    let Envelope { id, from: sender, to, .. } = &letter.envelope;
    require(from == sender || from == to, Code::MailNotSender)?;
    if letter.transit.status == Delivery::Queued {
        return unchanged(letter);
    }
    require(letter.attempts.status != Handling::Running, Code::MailRunning)?;
    require(letter.is_open() || letter.is_held(), Code::MailClosed)?;
    Ok(vec![MailOutcome::Requeued { id: *id }])
}
