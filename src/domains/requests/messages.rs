//! Adding to a message what it has to do with requests, as it is recorded and as it is checked.

use serde_json::Value;

use super::{
    RequestId,
    call_text::CallText,
    events::{Answer, AnswerStance, Objection, RequestMessage, Said},
    intake::digest,
    read::{self, CARD_BYTES_MAX},
    rules::{StoredRequest, bound_to},
};
use crate::{
    Error, Result,
    domains::{
        State,
        common::{Draft, Fact, Lookup, Record, Session},
        delegation::CardId,
        gate::{ExtendedMessage, Form, Utterance},
        policy::Policy,
        room::RoomFact,
    },
    engine::{Seq, Source},
    text::escape,
};

/// What a message is on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Replies {
    pub to: Option<ReplyTarget>,
    pub thread: Option<ReplyTarget>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReplyTarget {
    Event(Seq),
    /// The chat's id of a message or a post. One that the ledger does not have is passed over.
    Key(String),
}

impl ReplyTarget {
    fn resolve(&self, session: &Session) -> Result<Option<Seq>> {
        match self {
            Self::Event(seq) if (Seq(1)..=session.head().seq).contains(seq) => Ok(Some(*seq)),
            Self::Event(seq) => Err(Error::invalid(format!("there is no event {seq} to reply to"))),
            Self::Key(key) => Ok(session.keyed(key)?.map(|record| match record.event.fact() {
                Some(Fact::Room(RoomFact::Sent { through })) => *through,
                _ => record.seq(),
            })),
        }
    }
}

/// Gives a live message its reading for requests, if it has one.
pub(crate) fn attach(session: &Session, draft: &mut Draft, replies: &Replies) -> Result<()> {
    let (state, past) = (session.state(), session.past());
    let bound = |target: &Option<ReplyTarget>| -> Result<Option<Seq>> {
        let Some(seq) = target.as_ref().map(|it| it.resolve(session)).transpose()?.flatten() else {
            return Ok(None);
        };
        Ok(bound_to(state, &past, seq)?.map(|_| seq))
    };
    let on = (bound(&replies.to)?, bound(&replies.thread)?);
    let (Some(utterance), [text], Source::Room) =
        (draft.fact.utterance(), &draft.texts[..], draft.source)
    else {
        return Ok(());
    };
    let Some(mut message) = reading(&state.policy, utterance, text, on) else { return Ok(()) };
    if let Said::Ask { call, .. } = &message.said {
        let (person, args) =
            (state.policy.person_of(&utterance.sender), call.args(text).unwrap_or_default());
        message.digest =
            Some(digest(session, ["person", person.as_str(), "action", &call.name], &args)?);
    }
    message.objection = objection(&message, text, state, &past, |seq| session.record(seq))?;
    let (utterance, stop) = (utterance.clone(), draft.fact.stop().cloned());
    draft.fact = ExtendedMessage {
        utterance,
        stop,
        form: Form::Text,
        about: None,
        request: Some(message),
        thread: None,
    }
    .into();
    Ok(())
}

fn reading(
    policy: &Policy,
    utterance: &Utterance,
    text: &str,
    (reply_to, thread): (Option<Seq>, Option<Seq>),
) -> Option<RequestMessage> {
    policy.requests()?;
    let said = read::message(
        text,
        policy.is_for_requests(utterance),
        reply_to.or(thread).is_some(),
        policy,
    )?;
    let call = match &said {
        Said::Ask { call, .. } => Some(read::call(policy, &call.name, false, &call.args(text)?)),
        _ => None,
    };
    Some(RequestMessage {
        said,
        call,
        digest: None,
        reply_to,
        thread,
        objection: None,
        is_question: thread.is_some() && text.contains('?'),
    })
}

/// Its reading made again. What the write path found beyond the text is kept.
pub(crate) fn reread_message(
    old: Option<&RequestMessage>,
    utterance: &Utterance,
    text: &str,
    policy: &Policy,
) -> Option<RequestMessage> {
    let new =
        reading(policy, utterance, text, old.map_or((None, None), |it| (it.reply_to, it.thread)))?;
    let is_same = |old: &&RequestMessage| old.said == new.said;
    let (digest, objection) = match (old.filter(is_same), &new.said) {
        (Some(old), _) => (old.digest, old.objection),
        (None, Said::Answer(Answer { restated: Some(_), .. })) => {
            (None, Some(Objection::OtherCall))
        }
        (None, _) => (None, old.and_then(|it| it.objection)),
    };
    Some(RequestMessage { digest, objection, ..new })
}

/// Compares a yes with the text of what it answers.
fn objection(
    message: &RequestMessage,
    text: &str,
    state: &State,
    lookup: &Lookup,
    fetch: impl Fn(Seq) -> Result<Record>,
) -> Result<Option<Objection>> {
    let Said::Answer(Answer { stance: AnswerStance::Yes, ids, restated, .. }) = &message.said
    else {
        return Ok(None);
    };
    let Some(id) = ids.first().copied().or(message.binding(state, lookup)?.map(|it| it.0)) else {
        return Ok(None);
    };
    if state.delegations.cards.contains_key(&CardId(id)) {
        let is_long = |it: &str| escape::spelt_out(it).len() > CARD_BYTES_MAX;
        let too_long = fetch(id)?.text().is_some_and(is_long).then_some(Objection::TooLong);
        return Ok(restated.as_ref().map(|_| Objection::OtherCall).or(too_long));
    }
    let (Some(restated), Some(request)) = (restated, StoredRequest::find(lookup, RequestId(id))?)
    else {
        return Ok(None);
    };
    let (own, spelt) = (CallText::of(&fetch(id)?).args, restated.args(text));
    let has_all = |(own, spelt): (Value, Value)| {
        spelt.as_object().into_iter().flatten().all(|(key, it)| own[key] == *it)
    };
    let is_same = !request.call.is_tool
        && request.call.name == restated.name
        && own.zip(spelt).is_none_or(has_all);
    Ok((!is_same).then_some(Objection::OtherCall))
}

/// Whether a recorded yes lacks an objection that its text gives.
pub(crate) fn recheck_message(
    record: &Record,
    state: &State,
    lookup: &Lookup,
    fetch: impl Fn(Seq) -> Result<Record>,
) -> Result<bool> {
    let message =
        record.event.fact().and_then(Fact::request_message).filter(|it| it.objection.is_none());
    let Some((message, text)) = message.zip(record.text()) else { return Ok(false) };
    Ok(objection(message, text, state, lookup, fetch)?.is_some())
}
