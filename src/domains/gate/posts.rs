//! What the room is told of the gate's outcomes of format 1.

use super::{
    events::{Persona, Quote, Verb},
    prose,
};
use crate::{
    Result,
    domains::common::{Code, Outcome, OutcomeKind, PostContext, PostDraft},
};

/// How much of the end of a command's output is said in the room. The log has all of it.
const OUTPUT_SAID_BYTES_MAX: usize = 600;

pub(crate) fn outcome_post(cx: &PostContext, outcome: &Outcome) -> Result<Option<PostDraft>> {
    let (policy, input) = (&cx.session.state().policy, cx.input);
    let now = input.event.recorded_at;
    Ok(Some(match outcome {
        Outcome::SayAccepted { room, .. } => {
            let echoed = cx.outcomes.iter().find(|other| matches!(other, Outcome::Echoed { .. }));
            let mut text = echoed
                .and_then(Outcome::command)
                .map(|command| prose::echo_question(policy, command))
                .unwrap_or_default();
            let quote = input.text().map(|said| Quote::new(input, 0..said.len(), 0));
            if quote.is_some() && echoed.is_some() {
                text.insert(0, '\n');
            }
            PostDraft { quote, ..cx.concierge(room, text) }
        }
        Outcome::LateReply { sender, command, room, .. } => PostDraft {
            to: Some(sender.clone()),
            ..cx.concierge(room, prose::too_late(policy, Some(command)))
        },
        Outcome::NonceIssued { nonce, command, sender, warrant, .. } => {
            let text = prose::nonce_prompt(policy, command, sender, *nonce);
            PostDraft {
                to: Some(sender.clone()),
                ..PostDraft::daemon(&warrant.room, warrant.request, text)
            }
        }
        Outcome::CommandAccepted { command, warrant, .. }
            if command.verb != Verb::Status && command.request().is_none() =>
        {
            PostDraft::daemon(&warrant.room, warrant.request, format!("Accepted `{command}`."))
        }
        Outcome::Forwarded { command, warrant } => {
            let to = Some(policy.persona(Persona::Daemon));
            PostDraft { to, ..cx.concierge(&warrant.room, command.to_string()) }
        }
        // Answering a stranger would let them drive the daemon's voice.
        Outcome::CommandRefused { code, sender, room, .. }
            if *code != Code::SenderNotAllowlisted =>
        {
            let text = format!("Refused: {} ({code}).", code.reason());
            PostDraft { to: Some(sender.clone()), ..PostDraft::daemon(room, input.seq(), text) }
        }
        Outcome::CommandFinished { command, result, request, room, .. } => {
            let line = PostDraft::daemon(room, *request, prose::result(command, *result));
            let output = input.text().unwrap_or_default().trim_end();
            let start =
                output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_SAID_BYTES_MAX));
            line.followed_by(if start > 0 { ":\n…" } else { ":\n" }, input, start..output.len())
        }
        Outcome::StatusReported { summary, request, room } => {
            PostDraft::daemon(room, *request, format!("status: {}", prose::summary(summary, now)))
        }
        Outcome::DigestNarrated { summary, room } => {
            PostDraft::daemon(room, input.seq(), prose::digest(summary, now))
        }
        Outcome::WatchNarrated { result, number, resolution, room } => {
            let line =
                PostDraft::daemon(room, input.seq(), prose::watch_result(*number, *resolution));
            let resolved = cx.session.record(*result)?;
            line.followed_by(": ", &resolved, 0..resolved.text().map_or(0, str::len))
        }
        Outcome::Delegation(it) => return it.post(cx),
        Outcome::Mail(it) => return it.post(cx),
        Outcome::Desk(it) => return it.post(cx),
        Outcome::Extension(it) => return it.body().post(cx),
        Outcome::TurnBegan { .. }
        | Outcome::TurnEnded { .. }
        | Outcome::Debited { .. }
        | Outcome::BudgetRefused { .. }
        | Outcome::Delivered { .. }
        | Outcome::Proposed { .. }
        | Outcome::SayRefused { .. }
        | Outcome::Echoed { .. }
        | Outcome::Affirmed { .. }
        | Outcome::Voided { .. }
        | Outcome::RelayAccepted { .. }
        | Outcome::RelayRefused { .. }
        | Outcome::NonceRedeemed { .. }
        | Outcome::CommandAccepted { .. }
        | Outcome::CommandRefused { .. }
        | Outcome::CommandStarted { .. }
        | Outcome::Refused { .. } => return Ok(None),
    }))
}
