//! From what a chat reports to an input.

use super::events::{Linked, LinkedRoom, RoomFact, RoomLost, RoomReached};
use crate::{
    Error, Result,
    domains::{
        common::{Draft, Fact, FactKind, Intake, IntakeContext, Key, Record, Session, is_marked},
        delegation::DelegationAction,
        gate::{ExtendedMessage, Form, Gap, Room, Stance, Utterance},
        notes::{Entry, entry_draft},
        requests::{self, Replies, ReplyTarget, Said},
    },
    engine::{Sender, Seq, Source, Term, checked_name},
    time::Timestamp,
};

#[derive(Clone, Debug)]
pub(crate) enum RoomAsk {
    /// A caption, an edit, an emote or a reaction. It can stop or revoke, and is else only kept.
    Aside {
        entry: Entry,
        /// For a reaction, the chat's id of what it is on.
        about: Option<String>,
    },
    /// Some of the room may have gone unheard.
    Gap,
    /// The same, for one of several rooms.
    GapIn(Room),
    /// The ledger has these rooms.
    Link(Vec<LinkedRoom>),
    /// How the last try at reaching one of several rooms went.
    Tried { room: Room, is_lost: bool },
    /// The message with this key was edited or deleted. An `editor` has to be its sender.
    Retract { key: String, editor: Option<String> },
    /// Something that happened between the ledger and the chat.
    Note(RoomFact),
    /// The posts up to `through` are in the room. `at` and `key` are the room's, for the last.
    Acknowledge { through: Seq, at: Option<Timestamp>, key: Option<String> },
    /// The day's checkpoint.
    Announce { body: String },
}

impl Intake for RoomAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            // An entry is masked as it is drafted.
            Self::Aside { .. } => Vec::new(),
            // A checkpoint is public, and its signature has to stay as it is.
            Self::Announce { .. } => Vec::new(),
            Self::Gap
            | Self::GapIn(_)
            | Self::Link(_)
            | Self::Tried { .. }
            | Self::Retract { .. }
            | Self::Note(_)
            | Self::Acknowledge { .. } => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let (session, state) = (cx.session, cx.session.state());
        let operator = |fact| Draft::new(Source::Operator, fact);
        Ok(Some(match self {
            Self::Aside { entry, about } => return aside_draft(session, entry, about.as_deref()),
            Self::Gap | Self::GapIn(_) if !state.policy.rules().stops_reach_commands() => {
                return Ok(None);
            }
            Self::Gap => Draft::new(Source::Room, Gap { room: state.default_room() }.into()),
            Self::GapIn(room) => Draft::new(Source::Room, Gap { room }.into()),
            Self::Link(rooms) => {
                let linked = state.delivery.channels().map(|(name, it)| (name, it.carrier));
                if linked.eq(rooms.iter().map(|it| (Some(&it.name), it.carrier))) {
                    return Ok(None);
                }
                operator(Linked { rooms }.into())
            }
            Self::Tried { room, is_lost } if state.delivery.is_lost_in(&room) == is_lost => {
                return Ok(None);
            }
            Self::Tried { room, is_lost: true } => operator(RoomLost { room }.into()),
            Self::Tried { room, .. } => operator(RoomReached { room }.into()),
            Self::Retract { key, editor } => {
                let Some(message) = retractable(session, &key, editor.as_deref())? else {
                    return Ok(None);
                };
                operator(Fact::Room(RoomFact::Retracted { message }))
            }
            Self::Note(fact) => Draft::new(fact.info().sources[0], Fact::Room(fact)),
            Self::Acknowledge { through, at, key } => {
                if through > session.head().seq {
                    return Err(Error::invalid(format!(
                        "`through`: there is no event {through} yet"
                    )));
                }
                key.as_deref().map(|key| checked_name("key", key)).transpose()?;
                Draft {
                    at,
                    key,
                    ..Draft::new(Source::Room, Fact::Room(RoomFact::Sent { through }))
                }
            }
            Self::Announce { body } => {
                let is_outside = |room: &&Room| state.delivery.is_external_in(room);
                let (usual, others) =
                    (state.default_room(), state.delivery.channels().filter_map(|(name, _)| name));
                let room =
                    [&usual].into_iter().chain(others).find(is_outside).unwrap_or(&usual).clone();
                operator(Fact::Room(RoomFact::Announced { room })).with_text(body)
            }
        }))
    }
}

/// It is history unless it takes something back or votes. A reaction that does neither is not worth an event.
fn aside_draft(session: &Session, entry: Entry, about: Option<&str>) -> Result<Option<Draft>> {
    let (policy, mut replies) = (&session.state().policy, entry.replies.clone());
    replies.to = about.map(|key| ReplyTarget::Key(key.into())).or(replies.to);
    let draft = entry_draft(policy, entry.or_in(&session.state().default_room()))?;
    let mut read = draft.clone();
    requests::attach(session, &mut read, &replies)?;
    let request = read.fact.request_message().cloned();
    let is_answer = request
        .as_ref()
        .is_some_and(|it| matches!(it.said, Said::Answer(_) | Said::Discard { .. }));
    let takes_back = |message: &&Utterance| {
        let read = message.reading.delegation.as_ref();
        is_answer
            || draft.fact.stop().is_some()
            || message.reading.reply.stance == Stance::No
            || read.is_some_and(|read| read.action == DelegationAction::Revoke)
    };
    let heard = draft.fact.utterance().filter(takes_back);
    let Some(utterance) = heard.filter(|_| policy.rules().stops_reach_commands()).cloned() else {
        return Ok(about.is_none().then_some(Draft { source: Source::Import, ..draft }));
    };
    let form = if about.is_some() { Form::Reaction } else { Form::Aside };
    let about = about.map(|key| reacted_to(session, key)).transpose()?.flatten();
    let fact = ExtendedMessage {
        utterance,
        stop: draft.fact.stop().cloned(),
        form,
        about,
        request,
        thread: thread_key(&replies)?,
    }
    .into();
    Ok(Some(Draft { fact, ..draft }))
}

fn thread_key(replies: &Replies) -> Result<Option<String>> {
    let Some(ReplyTarget::Key(key)) = &replies.thread else { return Ok(None) };
    Ok(Some(checked_name("thread", key)?.into()))
}

/// Has a message keep the chat's id of its thread, so that its answer can go there.
pub(crate) fn note_thread(session: &Session, draft: &mut Draft, replies: &Replies) -> Result<()> {
    let thread = thread_key(replies)?.filter(|_| session.state().policy.rules().takes_requests());
    if let Some(utterance) = draft.fact.utterance().filter(|_| thread.is_some()).cloned() {
        let (stop, request) = (draft.fact.stop().cloned(), draft.fact.request_message().cloned());
        draft.fact =
            ExtendedMessage { utterance, stop, form: Form::Text, about: None, request, thread }
                .into();
    }
    Ok(())
}

/// The message that has a chat's id, or for a post of ours the input that it was about.
fn reacted_to(session: &Session, key: &str) -> Result<Option<Seq>> {
    let Some(record) = session.keyed(key)? else { return Ok(None) };
    let Some(Fact::Room(RoomFact::Sent { through })) = record.event.fact() else {
        return Ok(Some(record.seq()));
    };
    Ok(match session.record(*through)?.event.fact() {
        Some(Fact::Posted(post)) => Some(post.about),
        _ => None,
    })
}

/// The live message that has this key, unless `editor` did not send it, or it is wholly spent
/// and nothing rests on it.
fn retractable(session: &Session, key: &str, editor: Option<&str>) -> Result<Option<Seq>> {
    let is_it = |record: &Record| {
        let (input, message) = (record.event.input(), record.event.utterance());
        // A reaction can be a vote.
        let may_count = record.event.live_utterance().is_some()
            || input.is_some_and(|it| it.fact.request_message().is_some());
        let message = message.filter(|_| may_count);
        input.is_some_and(|input| input.key.as_deref() == Some(key))
            && message.is_some_and(|message| {
                editor.is_none_or(|editor| message.sender == Sender::normalised(editor))
            })
    };
    let Some(message) = session.find_last(Term::key(key), is_it)? else {
        return Ok(None);
    };
    let is_spent = is_marked(&session.past(), &Key::Affirmed(message.seq()))?;
    let matters = !is_spent
        || session.state().is_vote(&session.past(), message.seq())?
        || session.state().rests_on(&session.past(), message.seq())?;
    Ok(matters.then(|| message.seq()))
}
