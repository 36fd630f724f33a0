//! From a request to an input: checking it, reading its text, and finding what it refers to.

use super::{
    Content, Entry, Message, Session, entry::check_text, facet::Facet, mask::masked,
    read_ahead::Readings, request::Ask,
};
use crate::{
    Error, Result,
    event::{
        AbortCommand, Affirmer, Asked, Bytes, Cited, Command, DelegationAction, DelegationFact,
        DropCommand, ExtensionFact, Fact, Form, Gap, NotAVerb, Outcome, Record, Relay, Room,
        RoomFact, Ruling, Sender, Seq, Source, Speech, SpeechReading, Stance, StopMessage,
        Timestamp, TurnId, Utterance, Verb, checked_name, encode,
    },
    read,
    rules::{Policy, Rules, State},
    store::files::random,
};

/// An input, but for who writes it and when.
#[derive(Clone, Debug)]
pub(super) struct Draft {
    pub source: Source,
    pub at: Option<Timestamp>,
    pub key: Option<String>,
    pub fact: Fact,
    pub texts: Vec<String>,
    /// An earlier input that it is a duplicate of if their contents agree, even with no key.
    pub may_repeat: Option<Seq>,
}

impl Draft {
    pub(super) fn new(source: Source, fact: Fact) -> Self {
        Self { source, at: None, key: None, fact, texts: Vec::new(), may_repeat: None }
    }

    pub(super) fn with_text(mut self, text: String) -> Self {
        self.texts.push(text);
        self
    }

    /// What two appends under one key have to agree on, besides their text.
    pub(super) fn identity(&self) -> Vec<u8> {
        identity(&self.fact, self.at)
    }

    /// With its text erased, there is nothing left to disagree with.
    pub(super) fn repeats(&self, earlier: &Record) -> bool {
        let Some(input) = earlier.event.input() else { return false };
        let texts = earlier.texts.iter().flatten().map(|text| &text.words);
        // Exports of one room spell its name and its times differently, so there only text counts.
        let is_alike =
            || self.source == Source::Import || identity(&input.fact, input.at) == self.identity();
        earlier.texts.iter().any(Option::is_none) || (texts.eq(&self.texts) && is_alike())
    }
}

fn identity(fact: &Fact, at: Option<Timestamp>) -> Vec<u8> {
    match fact.utterance() {
        Some(Utterance { sender, to, room, .. }) => encode(&(at, true, sender, to, room)),
        None => encode(&(at, false, fact)),
    }
}

/// `None` when there is nothing to record, as when an executor asks and no command is waiting.
pub(super) fn draft(
    session: &Session,
    mut ask: Ask,
    readings: Readings,
    now: Timestamp,
) -> Result<Option<Draft>> {
    let state = session.state();
    if readings.draft.is_some() {
        return Ok(readings.draft);
    }
    if !readings.is_masked {
        ask.mask(&state.policy);
    }
    let operator = |fact| Draft::new(Source::Operator, fact);
    let agent = |fact| Draft::new(Source::Agent, fact);
    Ok(Some(match ask {
        Ask::Append(entry) => entry_draft(&state.policy, entry)?,
        Ask::Overhear(entry) => history_draft(&state.policy, entry)?,
        Ask::Aside { entry, about } => return aside_draft(session, entry, about.as_deref()),
        Ask::Gap if !state.policy.rules().stops_reach_commands() => return Ok(None),
        Ask::Gap => {
            let gap = Gap { room: state.policy.default_room() };
            Draft::new(Source::Room, Fact::Extension(ExtensionFact::Gap(gap)))
        }
        Ask::Room(fact) => Draft::new(fact.source(), Fact::Room(fact)),
        Ask::Acknowledge { through, at, key } => {
            if through > session.head().seq {
                return Err(Error::invalid(format!("`through`: there is no event {through} yet")));
            }
            key.as_deref().map(|key| checked_name("key", key)).transpose()?;
            Draft { at, key, ..Draft::new(Source::Room, Fact::Room(RoomFact::Sent { through })) }
        }
        Ask::Announce { body } => {
            let room = state.policy.default_room();
            operator(Fact::Room(RoomFact::Announced { room })).with_text(body)
        }
        Ask::ApplyPolicy(policy) => policy_draft(&policy.replacing(&state.policy)?),
        Ask::UpgradePolicy if state.policy.rules() == Rules::NEWEST => return Ok(None),
        Ask::UpgradePolicy => policy_draft(&state.policy.under(Rules::NEWEST)?),
        Ask::CorrectClock => operator(Fact::ClockCorrected {}),
        Ask::BeginTurn(id) => agent(Fact::BeginTurn { turn: TurnId::new("turn", &id)? }),
        Ask::EndTurn => agent(Fact::EndTurn {}),
        Ask::Listen => agent(Fact::Listen {}),
        Ask::Propose(message) => {
            let mut texts = Vec::new();
            let (sender, origin) =
                cite(session, &readings, ["sender", "body"], message, &mut texts)?;
            Draft { texts, ..agent(Fact::Propose { sender, origin }) }
        }
        Ask::Say { body, room } => {
            check_text("body", &body)?;
            if body.trim().is_empty() {
                return Err(Error::invalid("`body` is empty"));
            }
            let reading = readings.speech(state, &body, now);
            let room = speaking_room(state, room, reading.echoes.as_ref())?;
            agent(Fact::Say(Speech { room, reading, echo: None })).with_text(body)
        }
        Ask::Echo { verb, arg, room } => {
            let asked = asked(&verb, arg.as_deref());
            let room = speaking_room(state, room, asked.command())?;
            agent(Fact::Say(Speech {
                room,
                reading: read_speech(state, "", now),
                echo: Some(asked),
            }))
        }
        Ask::Relay { turn, verb, arg, ask, yes } => {
            let (turn, asked) = (TurnId::new("turn", &turn)?, asked(&verb, arg.as_deref()));
            let mut texts = Vec::new();
            let (sender, origin) = cite(session, &readings, ["sender", "body"], ask, &mut texts)?;
            let yes = yes.map(|yes| {
                cite(session, &readings, ["affirm-sender", "affirm-body"], yes, &mut texts)
            });
            let affirmation =
                yes.transpose()?.map(|(sender, message)| Affirmer { sender, message });
            let relay = Relay { turn, asked, sender, origin, affirmation, draw: Bytes(random()?) };
            Draft { texts, ..agent(Fact::Relay(relay)) }
        }
        Ask::Claim { executor, verbs } => {
            let can_run = |verb: &Verb| verbs.as_ref().is_none_or(|verbs| verbs.contains(verb));
            let Some(id) = state.next_claim(&session.past(), now, can_run)? else {
                return Ok(None);
            };
            operator(Fact::Claim { id, executor })
        }
        Ask::Drop { id, reason } => {
            check_text("reason", &reason)?;
            if reason.trim().is_empty() {
                return Err(Error::invalid("`reason` is empty"));
            }
            let id = command_id(session, id)?;
            operator(Fact::Extension(ExtensionFact::Drop(DropCommand { id }))).with_text(reason)
        }
        Ask::Abort { id } => {
            let id = command_id(session, id)?;
            operator(Fact::Extension(ExtensionFact::Abort(AbortCommand { id })))
        }
        Ask::Report { id, result, output } => {
            check_text("output", &output)?;
            operator(Fact::Report { id, result }).with_text(output)
        }
        Ask::EndJob { number, result } => operator(Fact::JobEnded { number, result }),
        Ask::ResolveWatch { number, resolution, summary, key } => {
            check_text("summary", &summary)?;
            key.as_deref().map(|key| checked_name("key", key)).transpose()?;
            let words = summary.split(|c: char| c.is_whitespace() || c.is_control());
            let one_line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            Draft {
                key,
                ..operator(Fact::WatchResolved { number, resolution }).with_text(one_line)
            }
        }
        Ask::Rule { id, by, mut ruling } => {
            if let Ruling::Commit { scope, .. } = &mut ruling {
                *scope = checked_name("scope", scope)?.into();
            }
            operator(Fact::Delegation(DelegationFact::Rule {
                id,
                sender: Sender::new("by", &by)?,
                ruling,
            }))
        }
        Ask::AnswerCard { card, by, approves } => {
            operator(Fact::Delegation(DelegationFact::Answer {
                card,
                sender: Sender::new("by", &by)?,
                approves,
            }))
        }
        Ask::Authorize { capability, scope, action, card } => {
            check_text("action", &action)?;
            let (capability, scope) = (
                checked_name("capability", &capability)?.into(),
                checked_name("scope", &scope)?.into(),
            );
            let raised = card.filter(|card| state.delegations.cards.contains_key(card));
            let raised = raised.map(|card| session.record(card.0)).transpose()?;
            let is_cards_action = raised.is_some_and(|request| request.text() == Some(&action));
            agent(Fact::Delegation(DelegationFact::Authorize {
                capability,
                scope,
                card,
                is_cards_action,
            }))
            .with_text(action)
        }
        Ask::Mail { fact, texts, key } => super::mail::draft(session, fact, texts, key)?,
        Ask::Desk { .. } => return Err(Error::invalid("a desk request has to be read ahead")),
        Ask::Narrate(topic) => agent(Fact::Narrate { topic, room: state.policy.default_room() }),
    }))
}

pub(super) fn policy_draft(policy: &Policy) -> Draft {
    Draft::new(Source::Operator, Fact::PolicyApplied { policy: policy.to_json().to_string() })
}

pub(super) fn entry_draft(policy: &Policy, entry: Entry) -> Result<Draft> {
    entry.validate()?;
    let Entry { content, at, key } = entry;
    let draft = match content {
        Content::Note { topic, data } => {
            let topic = topic.trim().to_owned();
            Draft::new(Source::Operator, Fact::Note { topic })
                .with_text(masked(policy, data.to_string()))
        }
        Content::Message(Message { sender, body, to, room }) => {
            let body = masked(policy, body);
            let to = to.map(|to| addressee(policy, &to));
            let to = to.or_else(|| read::leading_mention(&body, policy.vocabulary()));
            let to = Sender::new("to", to.as_deref().unwrap_or("*"))?;
            let (reading, stop) =
                read::message_and_stop(&body, Some(to.as_str()), policy.vocabulary());
            let utterance = Utterance {
                sender: Sender::new("sender", &sender)?,
                to,
                room: room.map_or(Ok(policy.default_room()), |room| Room::new("room", &room))?,
                draw: reading.typed.as_ref().map(|_| random().map(Bytes)).transpose()?,
                reading,
            };
            Draft::new(Source::Room, Fact::message(utterance, stop)).with_text(body)
        }
    };
    Ok(Draft { at, key, ..draft })
}

/// The same as history, which asks for nothing and authorises nothing.
pub(super) fn history_draft(policy: &Policy, entry: Entry) -> Result<Draft> {
    Ok(Draft { source: Source::Import, ..entry_draft(policy, entry)? })
}

/// It is history unless it takes something back. A reaction that does not is not worth an event.
fn aside_draft(session: &Session, entry: Entry, about: Option<&str>) -> Result<Option<Draft>> {
    let policy = &session.state().policy;
    let draft = entry_draft(policy, entry)?;
    let takes_back = |message: &&Utterance| {
        let read = message.reading.delegation.as_ref();
        draft.fact.stop().is_some()
            || message.reading.reply.stance == Stance::No
            || read.is_some_and(|read| read.action == DelegationAction::Revoke)
    };
    let heard = draft.fact.utterance().filter(takes_back);
    let Some(utterance) = heard.filter(|_| policy.rules().stops_reach_commands()).cloned() else {
        return Ok(about.is_none().then_some(Draft { source: Source::Import, ..draft }));
    };
    let form = if about.is_some() { Form::Reaction } else { Form::Aside };
    let about = about.map(|key| reacted_to(session, key)).transpose()?.flatten();
    let fact = StopMessage { utterance, stop: draft.fact.stop().cloned(), form, about }.into();
    Ok(Some(Draft { fact, ..draft }))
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

/// `actions` gives both a command's id and the number of its `command.accepted`.
fn command_id(session: &Session, given: Seq) -> Result<Seq> {
    let exists = (Seq(1)..=session.head().seq).contains(&given);
    let record = exists.then(|| session.record(given)).transpose()?;
    Ok(match record.as_ref().and_then(|record| record.event.outcome()) {
        Some(Outcome::CommandAccepted { id, .. }) => *id,
        _ => given,
    })
}

/// Spells a persona as the policy does, so that `@loom-daemon` and `loom_daemon` are one.
fn addressee(policy: &Policy, to: &str) -> String {
    let personas = [&policy.concierge().persona, &policy.chatops().persona];
    let mentioned = read::leading_mention(to.trim(), policy.vocabulary());
    mentioned.filter(|name| personas.contains(&name)).unwrap_or_else(|| to.to_owned())
}

pub(crate) fn read_speech(state: &State, body: &str, now: Timestamp) -> SpeechReading {
    let open: Vec<&str> = state.open_echoes(now).map(|echo| echo.command.target()).collect();
    read::speech(body, &open, state.policy.vocabulary())
}

fn speaking_room(state: &State, room: Option<String>, echoed: Option<&Command>) -> Result<Room> {
    room.map_or_else(|| Ok(state.room_for(echoed)), |room| Room::new("room", &room))
}

fn asked(verb: &str, arg: Option<&str>) -> Asked {
    match verb.parse::<Verb>() {
        Ok(verb) => Command::new(verb.clone(), arg).map_or(Asked::Untypable(verb), Asked::Command),
        Err(NotAVerb::Confirm) => Asked::Confirm,
        Err(NotAVerb::Malformed) => Asked::NoVerb,
    }
}

/// Finds the latest message with this sender and text, as it was sent or as `listen` printed it.
/// If there is none, the claimed text goes to `texts`.
fn cite(
    session: &Session,
    readings: &Readings,
    [sender_field, body_field]: [&str; 2],
    claimed: Message,
    texts: &mut Vec<String>,
) -> Result<(Sender, Cited)> {
    let sender = Sender::new(sender_field, &claimed.sender)?;
    check_text(body_field, &claimed.body)?;
    let policy = &session.state().policy;
    let (body, reading) = readings.cited(&claimed.body).unzip();
    let body = body.unwrap_or_else(|| masked(policy, claimed.body.clone()));
    // It may have been recorded before masking was turned on.
    let as_claimed =
        if body == claimed.body { None } else { find(session, &sender, &claimed.body)? };
    if let Some(seq) = find(session, &sender, &body)?.max(as_claimed) {
        return Ok((sender, Cited::Recorded(seq)));
    }
    let reading = reading.unwrap_or_else(|| read::message(&body, None, policy.vocabulary()));
    texts.push(body);
    Ok((sender, Cited::Unrecorded(Box::new(reading))))
}

fn find(session: &Session, sender: &Sender, body: &str) -> Result<Option<Seq>> {
    let whole = body.trim();
    let is_it = |record: &Record| {
        record.event.live_utterance().is_some_and(|message| message.sender == *sender)
            && (record.spoken() == Some(whole) || record.text().map(str::trim) == Some(whole))
    };
    let mut spellings =
        vec![whole, read::after_persona(body, session.state().policy.vocabulary()).trim()];
    spellings.dedup();
    let mut latest = None;
    for spoken in spellings {
        let found = session.find_last(Facet::Spoken(sender, spoken), is_it)?;
        latest = latest.max(found.as_ref().map(Record::seq));
    }
    Ok(latest)
}
