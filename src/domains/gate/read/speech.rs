//! Reads what the agent wants to say.

use super::{Vocabulary, mention, typed};
use crate::{
    domains::gate::events::{Command, SpeechReading, Typed},
    text::{
        normalise::{normalise, skeleton},
        token::tokenise,
    },
};

/// A shorter run of hex digits after "confirm" is more likely a number or a word.
const NONCE_DIGITS_MIN: usize = 6;

pub(crate) fn speech(text: &str, open_targets: &[&str], vocabulary: &Vocabulary) -> SpeechReading {
    let normal = normalise(text);
    let folded = skeleton(text);
    let asks_question = asks_question(&normal);
    let may_echo = asks_question && !passes_on_nonce(&folded);
    // Not capped: the list holds only the caller's own targets, and each one voids an echo.
    let mut names = Vec::new();
    for target in open_targets.iter().map(|&target| target.to_owned()) {
        if !names.contains(&target) && has_whole_token(&folded, &target.to_ascii_lowercase()) {
            names.push(target);
        }
    }
    SpeechReading {
        reader: vocabulary.reader,
        addresses_daemon: mention::could_address(text, &vocabulary.daemon),
        asks_question,
        echoes: may_echo.then(|| only_command(&normal, vocabulary)).flatten(),
        names,
    }
}

/// The question mark in a URL's query asks nothing.
fn asks_question(text: &str) -> bool {
    text.match_indices('?').any(|(at, _)| !text[at + 1..].starts_with(char::is_alphanumeric))
}

fn passes_on_nonce(text: &str) -> bool {
    let is_hex = |word: &str| {
        word.len() >= NONCE_DIGITS_MIN && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    code_spans(text).any(|span| span.split_whitespace().rev().nth(1) == Some("confirm"))
        || tokenise(text).windows(2).any(|pair| pair[0].is("confirm") && is_hex(pair[1].text))
}

fn only_command(text: &str, vocabulary: &Vocabulary) -> Option<Command> {
    let mut commands = code_spans(text).filter_map(|span| command(span, vocabulary));
    let first = commands.next()?;
    commands.all(|other| other == first).then_some(first)
}

fn code_spans(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (span, rest) = text.split_once('`')?.1.trim_start_matches('`').split_once('`')?;
        text = rest.trim_start_matches('`');
        Some(span)
    })
}

fn command(span: &str, vocabulary: &Vocabulary) -> Option<Command> {
    if let Typed::Command(command) = typed::parse(span) {
        return Some(command);
    }
    let mut words = span.split_whitespace();
    let name = words.next()?;
    let action =
        vocabulary.actions.iter().find(|action| action.verb.name().eq_ignore_ascii_case(name))?;
    let arg = match (words.next(), words.next()) {
        (None, _) if !action.takes_arg() => None,
        (Some(word), None) => Some(action.allowed_arg(word)?),
        _ => return None,
    };
    Some(Command { verb: action.verb.clone(), arg })
}

fn has_whole_token(text: &str, token: &str) -> bool {
    !token.is_empty()
        && text.match_indices(token).any(|(at, _)| {
            !continues_token(text[..at].chars().rev())
                && !continues_token(text[at + token.len()..].chars())
        })
}

fn continues_token(mut neighbours: impl Iterator<Item = char>) -> bool {
    let neighbour = match neighbours.next() {
        Some('-' | '_' | '.') => neighbours.next(),
        other => other,
    };
    neighbour.is_some_and(|c| c.is_ascii_alphanumeric())
}
