//! What weftlog's personas post in the room about a commit's outcomes.

use super::{Session, intake::Draft, prose, stop_report};
use crate::{
    Code, Result,
    event::{
        DelegationOutcome, ExtensionOutcome, Fact, Outcome, Persona, Posted, Quote, Record, Room,
        RoomFact, Sender, Seq, Source, Verb,
    },
};

/// How much of the end of a command's output is said in the room. The log has all of it.
const OUTPUT_SAID_BYTES_MAX: usize = 600;

struct Line<'a> {
    persona: Persona,
    /// Everyone, if none.
    to: Option<Sender>,
    room: &'a Room,
    about: Seq,
    text: String,
    quote: Option<Quote>,
}

pub(super) fn posts(session: &Session, input: &Record, outcomes: &[Outcome]) -> Result<Vec<Draft>> {
    let (state, mut posts) = (session.state(), Vec::new());
    let lines = outcomes.iter().filter_map(|it| line(session, input, it, outcomes).transpose());
    for line in announcement(input).map(Ok).into_iter().chain(lines) {
        let Line { persona, to, room, about, text, quote } = line?;
        // Only one program may speak as the daemon.
        let persona = if state.delivery.loom_answers() { Persona::Concierge } else { persona };
        let sender = state.policy.persona(persona);
        let to = to.unwrap_or_else(|| Sender::normalised("*"));
        let posted = Posted { sender, to, room: room.clone(), persona, about, quote };
        posts.push(Draft::new(Source::Room, Fact::Posted(posted)).with_text(text));
    }
    Ok(posts)
}

fn announcement(input: &Record) -> Option<Line<'_>> {
    let Fact::Room(RoomFact::Announced { room }) = input.event.fact()? else { return None };
    let text = "Today's signed checkpoint, for `weftlog verify --checkpoint`".into();
    let (persona, about) = (Persona::Daemon, input.seq());
    let line = Line { persona, to: None, room, about, text, quote: None };
    Some(followed_by(line, ":\n", input, 0..input.text()?.len()))
}

fn line<'a>(
    session: &Session,
    input: &'a Record,
    outcome: &'a Outcome,
    all: &[Outcome],
) -> Result<Option<Line<'a>>> {
    let (policy, now) = (&session.state().policy, input.event.recorded_at);
    let daemon = |room, about, text| Line {
        persona: Persona::Daemon,
        to: None,
        room,
        about,
        text,
        quote: None,
    };
    let concierge =
        |room, text| Line { persona: Persona::Concierge, ..daemon(room, input.seq(), text) };
    Ok(Some(match outcome {
        Outcome::SayAccepted { room, .. } => {
            let echoed = all.iter().find(|other| matches!(other, Outcome::Echoed { .. }));
            let mut text = echoed
                .and_then(Outcome::command)
                .map(|command| prose::echo_question(policy, command))
                .unwrap_or_default();
            let quote = input.text().map(|said| quote(input, 0..said.len(), 0));
            if quote.is_some() && echoed.is_some() {
                text.insert(0, '\n');
            }
            Line { quote, ..concierge(room, text) }
        }
        Outcome::LateReply { sender, command, room, .. } => Line {
            to: Some(sender.clone()),
            ..concierge(room, prose::too_late(policy, Some(command)))
        },
        Outcome::NonceIssued { nonce, command, sender, warrant, .. } => {
            let text = prose::nonce_prompt(policy, command, sender, *nonce);
            Line { to: Some(sender.clone()), ..daemon(&warrant.room, warrant.request, text) }
        }
        Outcome::CommandAccepted { command, warrant, .. } if command.verb != Verb::Status => {
            daemon(&warrant.room, warrant.request, format!("Accepted `{command}`."))
        }
        Outcome::Forwarded { command, warrant } => {
            let to = Some(policy.persona(Persona::Daemon));
            Line { to, ..concierge(&warrant.room, command.to_string()) }
        }
        // Answering a stranger would let them drive the daemon's voice.
        Outcome::CommandRefused { code, sender, room, .. }
            if *code != Code::SenderNotAllowlisted =>
        {
            let text = format!("Refused: {} ({code}).", code.reason());
            Line { to: Some(sender.clone()), ..daemon(room, input.seq(), text) }
        }
        Outcome::CommandFinished { command, result, request, room, .. } => {
            let line = daemon(room, *request, prose::result(command, *result));
            let output = input.text().unwrap_or_default().trim_end();
            let start =
                output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_SAID_BYTES_MAX));
            followed_by(line, if start > 0 { ":\n…" } else { ":\n" }, input, start..output.len())
        }
        Outcome::StatusReported { summary, request, room } => {
            daemon(room, *request, format!("status: {}", prose::summary(summary, now)))
        }
        Outcome::DigestNarrated { summary, room } => {
            daemon(room, input.seq(), prose::digest(summary, now))
        }
        Outcome::WatchNarrated { result, number, resolution, room } => {
            let line = daemon(room, input.seq(), prose::watch_result(*number, *resolution));
            let resolved = session.record(*result)?;
            followed_by(line, ": ", &resolved, 0..resolved.text().map_or(0, str::len))
        }
        Outcome::Delegation(
            DelegationOutcome::Held { id, capability, sender, room, .. }
            | DelegationOutcome::Repeated { id, capability, sender, room, is_committed: false },
        ) => Line {
            to: Some(sender.clone()),
            ..concierge(room, prose::held(*id, capability, sender))
        },
        Outcome::Delegation(DelegationOutcome::Repeated {
            id, capability, sender, room, ..
        }) => {
            let text =
                format!("{capability} is already delegated as {id}, so nothing has changed.");
            Line { to: Some(sender.clone()), ..concierge(room, text) }
        }
        Outcome::Delegation(DelegationOutcome::Revoked {
            id,
            capability,
            sender,
            room: Some(room),
        }) => {
            let text =
                format!("{capability} ({id}) is revoked, and its open approval cards are void.");
            Line { to: Some(sender.clone()), ..concierge(room, text) }
        }
        Outcome::Delegation(DelegationOutcome::Discarded { id, capability, sender }) => {
            let Some(room) = input.event.room() else { return Ok(None) };
            let text = format!("{capability} ({id}) is discarded, and nothing was delegated.");
            Line { to: Some(sender.clone()), ..concierge(room, text) }
        }
        Outcome::Delegation(DelegationOutcome::CardDenied { card, sender, .. }) => {
            let Some(room) = input.event.room() else { return Ok(None) };
            Line { to: Some(sender.clone()), ..concierge(room, format!("{card} is denied.")) }
        }
        Outcome::Extension(ExtensionOutcome::NothingRevoked(it)) => {
            let text = prose::nothing_revoked(session.state(), &it.in_force);
            Line { to: Some(it.sender.clone()), ..concierge(&it.room, text) }
        }
        Outcome::Extension(ExtensionOutcome::CalledOff(off)) if off.is_told => {
            daemon(&off.room, input.seq(), stop_report::called_off(session.state(), off, all))
        }
        Outcome::Extension(ExtensionOutcome::Dropped(it)) => {
            // A stop comes first in its commit, and its own room gets one post for all that it did.
            if all[0].called_off().is_some_and(|off| off.room == it.room) {
                return Ok(None);
            }
            daemon(&it.room, it.request, stop_report::dropped(it))
        }
        Outcome::Extension(ExtensionOutcome::Aborting(it)) => {
            daemon(&it.room, it.request, format!("An operator is aborting `{}`.", it.command))
        }
        Outcome::Extension(ExtensionOutcome::TurnsSpent(it)) => {
            daemon(&it.room, input.seq(), prose::turns_spent(policy, it.cap))
        }
        _ => return Ok(None),
    }))
}

fn followed_by<'a>(
    mut line: Line<'a>,
    separator: &str,
    quoted: &Record,
    bytes: std::ops::Range<usize>,
) -> Line<'a> {
    if !bytes.is_empty() {
        line.text.push_str(separator);
        line.quote = Some(quote(quoted, bytes, line.text.len()));
    }
    line
}

fn quote(of: &Record, bytes: std::ops::Range<usize>, insert_at: usize) -> Quote {
    Quote {
        of: of.seq(),
        start_byte: bytes.start as u32,
        end_byte: bytes.end as u32,
        insert_at_byte: insert_at as u32,
    }
}
