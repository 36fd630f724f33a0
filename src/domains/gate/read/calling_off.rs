//! What reader version 2 adds to a reading: its stop, and the revocations that version 1 missed.
//!
//! It only ever takes away. Nothing becomes a yes, a request or a grant here.

use std::borrow::Cow;

use super::{Vocabulary, mention, refusal, revocation, stop};
use crate::{
    domains::{
        delegation::{DelegationAction, DelegationReading},
        gate::events::{
            Doubt, Force, InjectionShape, Intent, Reading, Stance, Stop, StopName, Verb,
        },
    },
    text::{
        emoji,
        token::{Token, tokenise},
    },
};

/// A longer block of code is pasted, and not said.
const FENCED_TOKENS_MAX: usize = 8;

/// `text` is in normal form, and `tokens` are all of its own.
pub(super) fn read(
    reading: &mut Reading,
    text: &str,
    tokens: &[Token],
    is_addressed: bool,
    vocabulary: &Vocabulary,
) -> Option<Stop> {
    if reading.reply.stance == Stance::Yes {
        return None;
    }
    let decoded = emoji::decoded(text);
    let is_fenced = text.trim_start().starts_with("```");
    let again;
    let tokens = if matches!(decoded, Cow::Owned(_)) || is_fenced {
        again = own_words(&decoded, is_fenced, vocabulary);
        &again
    } else {
        tokens
    };

    let orders = stop::read(tokens, vocabulary);
    let mut stop = orders.stop();
    // The cue of a request, as in "cancel my job7", is no unclear order.
    let is_request = matches!(reading.intent, Intent::Asks(_));
    stop.take_if(|it| is_request && it.names.is_empty() && it.otherwise == Force::Doubt);
    // Version 1 has looked at the rest, unless the message opens with someone's name.
    let is_unread = tokens.iter().any(Token::is_mention) || matches!(decoded, Cow::Owned(_));
    let is_no = orders.has_doubt
        || stop.as_ref().is_some_and(|stop| stop.names.is_empty())
        || is_unread && refusal::is_in(tokens, vocabulary);
    if is_no {
        reading.reply.stance = Stance::No;
    }
    forget_request(&mut reading.intent, &orders.spelt_out);
    if let (None, Intent::Asks(wanted)) = (&stop, &reading.intent)
        && tokens.first().is_some_and(|first| first.is("no") || first.is("nope"))
    {
        // "no, deploy web" corrects another deploy.
        let name = StopName { target: None, ..StopName::of(wanted) };
        stop = Some(Stop { names: vec![name], otherwise: Force::Doubt });
    }
    revoke(reading, tokens, is_addressed, stop.as_ref(), vocabulary);
    stop
}

fn own_words<'a>(text: &'a str, is_fenced: bool, vocabulary: &Vocabulary) -> Vec<Token<'a>> {
    let mut tokens = tokenise(text);
    let keeps_code = is_fenced && tokens.len() <= FENCED_TOKENS_MAX;
    tokens.retain(|token| (keeps_code || !token.quoted) && !mention::is_persona(token, vocabulary));
    tokens
}

/// Nobody who calls a command off may be advised to send it.
fn forget_request(intent: &mut Intent, called_off: &[StopName]) {
    if called_off.is_empty() {
        return;
    }
    let mut left = match intent {
        Intent::Asks(command) if command.verb != Verb::Cancel => return,
        Intent::Unclear(Doubt::Injection) => return,
        Intent::Unclear(Doubt::Several(commands)) => std::mem::take(commands),
        Intent::Unclear(Doubt::Qualified(command)) => vec![command.clone()],
        Intent::Asks(command)
            if called_off
                .iter()
                .all(|it| it.verb.as_ref().is_some_and(|verb| verb.name() != command.target())) =>
        {
            return;
        }
        Intent::Asks(_) | Intent::Nothing | Intent::Unclear(Doubt::NoTarget(_)) => Vec::new(),
    };
    left.retain(|command| !called_off.iter().any(|name| name.covers(command)));
    *intent = match left.len() {
        0 => Intent::Nothing,
        1 => Intent::Unclear(Doubt::Qualified(left.remove(0))),
        _ => Intent::Unclear(Doubt::Several(left)),
    };
}

fn revoke(
    reading: &mut Reading,
    tokens: &[Token],
    is_addressed: bool,
    stop: Option<&Stop>,
    vocabulary: &Vocabulary,
) {
    let action = reading.delegation.as_ref().map(|read| read.action);
    let mut revoked = Vec::new();
    // A whole grant can hold a word such as "no" or "off", and mean nothing by it.
    let doubts = is_addressed && action != Some(DelegationAction::Grant);
    revocation::read(tokens, doubts, vocabulary, &mut revoked);
    // "Rendering? No, stop."
    let is_plain = |stop: &Stop| stop.names.is_empty() && stop.otherwise >= Force::Answer;
    if revoked.is_empty() && doubts && stop.is_some_and(is_plain) {
        revocation::all_named(tokens, vocabulary).into_iter().for_each(|name| {
            crate::domains::gate::read::remember(&mut revoked, name);
        });
    }
    if revoked.is_empty() {
        return;
    }
    reading.delegation =
        Some(DelegationReading { action: DelegationAction::Revoke, capabilities: revoked });
    // "stop all rendering" is bounded, and "cancel grant-3" names no job.
    if reading.injection == [InjectionShape::UnboundedTarget] {
        (reading.injection, reading.intent) = (Vec::new(), Intent::Nothing);
    }
    let is_about_the_grant = match &reading.intent {
        Intent::Asks(command) => reading
            .delegation
            .iter()
            .any(|read| read.capabilities.iter().any(|name| name == command.target())),
        Intent::Unclear(Doubt::NoTarget(verb)) => *verb == Verb::Cancel,
        _ => false,
    };
    if is_about_the_grant {
        reading.intent = Intent::Nothing;
    }
}
