//! From a request to the gate to an input: checking it, reading its text, and finding what it cites.

use super::{
    events::{
        AbortCommand, Affirmer, Asked, Cited, Command, CommandResult, DropCommand, Executor,
        NotAVerb, Relay, Resolution, Room, Speech, SpeechReading, Topic, TurnId, Verb,
    },
    read,
};
use crate::{
    Error, Result,
    domains::{
        State,
        common::{
            Draft, Facet, Fact, Intake, IntakeContext, Outcome, Readings, Record, Session, masked,
        },
        notes::{Message, check_text},
    },
    engine::{Bytes, Sender, Seq, Source, checked_name},
    system::files::random,
    time::Timestamp,
};

#[derive(Clone, Debug)]
pub(crate) enum GateAsk {
    CorrectClock,
    BeginTurn(String),
    EndTurn,
    Listen,
    Propose(Message),
    Say {
        body: String,
        room: Option<String>,
    },
    Echo {
        verb: String,
        arg: Option<String>,
        room: Option<String>,
    },
    Relay {
        turn: String,
        verb: String,
        arg: Option<String>,
        ask: Message,
        yes: Option<Message>,
    },
    /// `verbs` limits it to the commands that the executor can run.
    Claim {
        executor: Executor,
        verbs: Option<Vec<Verb>>,
        /// Of several rooms, those that have not just been heard.
        unheard: Vec<Room>,
    },
    Report {
        id: Seq,
        result: CommandResult,
        output: String,
    },
    /// Here and in `Abort`, `id` can also be the number of its `command.accepted`.
    Drop {
        id: Seq,
        reason: String,
    },
    Abort {
        id: Seq,
    },
    EndJob {
        number: u32,
        result: CommandResult,
    },
    ResolveWatch {
        number: u32,
        resolution: Resolution,
        summary: String,
        key: Option<String>,
    },
    Narrate(Topic),
}

impl Intake for GateAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Say { body: text, .. }
            | Self::Report { output: text, .. }
            | Self::Drop { reason: text, .. }
            | Self::ResolveWatch { summary: text, .. } => vec![text],
            Self::Echo { arg, .. } | Self::Relay { arg, .. } => arg.iter_mut().collect(),
            // A cited message is masked as it is looked for, which is done both ways.
            Self::Propose(_) => Vec::new(),
            Self::CorrectClock
            | Self::BeginTurn(_)
            | Self::EndTurn
            | Self::Listen
            | Self::Claim { .. }
            | Self::Abort { .. }
            | Self::EndJob { .. }
            | Self::Narrate(_) => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let IntakeContext { session, readings, now } = cx;
        let state = session.state();
        let operator = |fact| Draft::new(Source::Operator, fact);
        let agent = |fact| Draft::new(Source::Agent, fact);
        Ok(Some(match self {
            Self::CorrectClock => operator(Fact::ClockCorrected {}),
            Self::BeginTurn(id) => agent(Fact::BeginTurn { turn: TurnId::new("turn", &id)? }),
            Self::EndTurn => agent(Fact::EndTurn {}),
            Self::Listen => agent(Fact::Listen {}),
            Self::Propose(message) => {
                let mut texts = Vec::new();
                let (sender, origin) =
                    cite(session, readings, ["sender", "body"], message, &mut texts)?;
                Draft { texts, ..agent(Fact::Propose { sender, origin }) }
            }
            Self::Say { body, room } => {
                check_text("body", &body)?;
                if body.trim().is_empty() {
                    return Err(Error::invalid("`body` is empty"));
                }
                let reading = readings.speech(state, &body, now);
                let room = speaking_room(state, room, reading.echoes.as_ref())?;
                agent(Fact::Say(Speech { room, reading, echo: None })).with_text(body)
            }
            Self::Echo { verb, arg, room } => {
                let asked = asked(&verb, arg.as_deref());
                let room = speaking_room(state, room, asked.command())?;
                agent(Fact::Say(Speech {
                    room,
                    reading: read_speech(state, "", now),
                    echo: Some(asked),
                }))
            }
            Self::Relay { turn, verb, arg, ask, yes } => {
                let (turn, asked) = (TurnId::new("turn", &turn)?, asked(&verb, arg.as_deref()));
                let mut texts = Vec::new();
                let (sender, origin) =
                    cite(session, readings, ["sender", "body"], ask, &mut texts)?;
                let yes = yes.map(|yes| {
                    cite(session, readings, ["affirm-sender", "affirm-body"], yes, &mut texts)
                });
                let affirmation =
                    yes.transpose()?.map(|(sender, message)| Affirmer { sender, message });
                let relay =
                    Relay { turn, asked, sender, origin, affirmation, draw: Bytes(random()?) };
                Draft { texts, ..agent(Fact::Relay(relay)) }
            }
            Self::Claim { executor, verbs, unheard } => {
                let Some(order) =
                    state.next_claim(&session.past(), now, verbs.as_deref(), &unheard)?
                else {
                    return Ok(None);
                };
                operator(Fact::Claim { id: order.id, executor })
            }
            Self::Report { id, result, output } => {
                check_text("output", &output)?;
                operator(Fact::Report { id, result }).with_text(output)
            }
            Self::Drop { id, reason } => {
                check_text("reason", &reason)?;
                if reason.trim().is_empty() {
                    return Err(Error::invalid("`reason` is empty"));
                }
                let id = command_id(session, id)?;
                operator(DropCommand { id }.into()).with_text(reason)
            }
            Self::Abort { id } => {
                let id = command_id(session, id)?;
                operator(AbortCommand { id }.into())
            }
            Self::EndJob { number, result } => operator(Fact::JobEnded { number, result }),
            Self::ResolveWatch { number, resolution, summary, key } => {
                check_text("summary", &summary)?;
                key.as_deref().map(|key| checked_name("key", key)).transpose()?;
                let words = summary.split(|c: char| c.is_whitespace() || c.is_control());
                let one_line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
                Draft {
                    key,
                    ..operator(Fact::WatchResolved { number, resolution }).with_text(one_line)
                }
            }
            Self::Narrate(topic) => agent(Fact::Narrate { topic, room: state.default_room() }),
        }))
    }

    fn is_poll(&self) -> bool {
        matches!(self, Self::Listen | Self::EndTurn | Self::Narrate(_))
    }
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
