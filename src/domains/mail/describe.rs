//! Mail's events in words.

use super::events::{Address, Entrance, ItemAction, MailAction, MailFact, MailOutcome, Response};
use crate::domains::common::{ERASED, Row};

pub(super) fn input(row: &Row, fact: &MailFact) -> String {
    let texts =
        row.texts().filter(|(name, _)| *name != "record").map(|(_, text)| text.unwrap_or(ERASED));
    let mut texts: Vec<&str> = texts.filter(|text| !text.is_empty()).collect();
    texts.reverse();
    let what = match fact {
        MailFact::EditAgent { agent, is_new, .. } => {
            format!("{} the agent {agent}", if *is_new { "add" } else { "change" })
        }
        MailFact::Link { link, from, to, removes } => {
            format!("{} the {link} link {from} → {to}", if *removes { "remove" } else { "add" })
        }
        MailFact::Send { from, address: Address::To(to), .. } => format!("{from} → {to}"),
        MailFact::Send { from, address: Address::ReplyTo(id), .. } => {
            format!("{from} replies to {id}")
        }
        MailFact::Act { id, from, action } => {
            let verb = match action {
                MailAction::NoReply => "close with no reply",
                MailAction::Cancel => "cancel",
                MailAction::CompletedElsewhere | MailAction::Supersede => "resolve",
                MailAction::Retry => "retry",
            };
            format!("{from} asks to {verb} {id}")
        }
        MailFact::Imported(mail) => {
            format!("{} ({}), {} → {}", mail.id, mail.status, mail.from, mail.to)
        }
        MailFact::StartRun { agent } => format!("{agent}'s runner starts a turn"),
        MailFact::Next { agent } => format!("{agent}'s runner asks for what is due"),
        MailFact::EndRun { agent, undelivered: true, .. } => {
            format!("{agent}'s runner reports that its turn never started")
        }
        MailFact::EndRun { agent, result, .. } => {
            format!("{agent}'s runner reports its turn as {result}")
        }
        MailFact::AddItem { agent, origin, from } => format!("{from} on {origin} → {agent}"),
        MailFact::ActOnItem { id, action, .. } => {
            let verb = match action {
                ItemAction::Reply => "reply to",
                ItemAction::NoReply => "close with no reply",
                ItemAction::Defer(_) => "defer",
                ItemAction::Retry => "retry",
                ItemAction::Sent => "the reply was sent for",
                ItemAction::NotSent => "the reply could not be sent for",
            };
            format!("{verb} {id}")
        }
    };
    if texts.is_empty() { what } else { format!("{what}: {}", texts.join(" — ")) }
}

pub(super) fn outcome(outcome: &MailOutcome) -> String {
    use MailOutcome::*;
    match outcome {
        AgentSaved { agent, profile } => match &profile.parent {
            Some(parent) => format!(
                "{agent}, {}under {parent}",
                if profile.internal { "internal, " } else { "" }
            ),
            None => agent.to_string(),
        },
        Collaboration { from, to, removed } => {
            format!("{from} {} with {to}", if *removed { "no longer works" } else { "works" })
        }
        Sent(sent) => {
            let what = match (sent.reply_to, sent.response) {
                (Some(id), Response::Required) => format!("a reply to {id} that wants an answer"),
                (Some(id), Response::None) => format!("a reply to {id}"),
                (None, Response::Required) => "a request".into(),
                (None, Response::None) => "a notification".into(),
            };
            format!("{}: {what}, from {} to {}", sent.id, sent.from, sent.to)
        }
        Delivered { id, into: Some((run, Entrance::TurnStart)) } => format!("{id} begins {run}"),
        Delivered { id, into: Some((run, Entrance::TurnSteer)) } => {
            format!("{id} enters {run}, which asked for it")
        }
        Delivered { id, into: None } => format!("{id} reaches the scheduler"),
        Undelivered { id } => format!("{id} never reached its agent"),
        Withdrawn { id } => format!("{id} leaves the queue"),
        Handled { id, result, .. } => format!("{id}: {result}"),
        Requeued { id } => format!("{id} is queued again"),
        Closed { id, resolution, by } => format!("{id}: {resolution}, by {by}"),
        Dismissed { id } => format!("{id} is let go"),
        Unchanged { .. } => "it is already so".into(),
        MailRefused { code, via } => format!(
            "{code} — {}{}",
            code.reason(),
            via.as_ref().map(|via| format!(" ({via})")).unwrap_or_default()
        ),
        RunBegan { agent, run, expires_at } => {
            format!("{agent} is in {run}, until {expires_at} at the latest")
        }
        RunEnded { agent, run, result, timed_out } => format!(
            "{agent}'s {run}: {result}{}",
            if *timed_out { ", by its time limit" } else { "" }
        ),
        ItemAdded { id, agent } => format!("{id}, for {agent}"),
        ItemMoved { id, state, .. } => format!("{id}: {state}"),
    }
}
