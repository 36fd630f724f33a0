//! Pure readers that turn chat text into typed facts.
//!
//! Text is normalised and tokenised once. Each reader is then a small grammar over tables of
//! phrases, and fails closed: wording that it does not know is never a yes, a command or a grant.
//!
//! `verify` makes old readings again. So a change to how any text reads takes a new reader version.

mod calling_off;
mod consent;
pub(crate) mod context;
mod cue;
mod delegation;
mod injection;
pub(crate) mod intent;
pub(crate) mod mention;
mod pattern;
mod refusal;
mod revocation;
mod speech;
mod stop;
mod stop_names;
mod stop_words;
mod target;
#[cfg(test)]
mod tests;
mod typed;
mod vocabulary;

pub(crate) use delegation::DEFAULT_CAPABILITIES;
pub(crate) use mention::{after_persona, leading_mention};
pub(crate) use pattern::Pattern;
pub(crate) use speech::speech;
pub(crate) use vocabulary::{ActionWords, CapabilityWords, Vocabulary, mentions_confirm};

use super::events::{Doubt, Intent, Persona, Reading, Reply, Stance, Stop, Typed};
use crate::{
    domains::delegation::DelegationAction,
    text::{
        normalise::normalise,
        token::{self, Token},
    },
};

/// The most items in any list of a reading.
pub(crate) const LIST_MAX: usize = 8;

/// Reads one room message. `to` is its explicit addressee, in lower case.
pub(crate) fn message(text: &str, to: Option<&str>, vocabulary: &Vocabulary) -> Reading {
    message_and_stop(text, to, vocabulary).0
}

/// The same, with what it calls off. Text with no `to` is read as if said to the concierge.
pub(crate) fn message_and_stop(
    text: &str,
    to: Option<&str>,
    vocabulary: &Vocabulary,
) -> (Reading, Option<Stop>) {
    let (mention, body) = mention::split_persona(text, vocabulary);
    let normal = normalise(body);
    let mut tokens = token::tokenise(&normal);
    let injection = injection::shapes(body, &tokens, vocabulary);

    let is_addressed = mention.is_some()
        || to.is_none_or(|to| {
            to == vocabulary.concierge
                || to == vocabulary.daemon
                || vocabulary.requests.as_deref() == Some(to)
        })
        || tokens.iter().any(|token| mention::is_persona(token, vocabulary));
    tokens.retain(|token| !token.quoted && !mention::is_persona(token, vocabulary));
    let opening = tokens.iter().find(|token| token.kind != token::Kind::Stop);
    let for_someone_else = opening.is_some_and(Token::is_mention);
    let own_words = if for_someone_else { &[] } else { tokens.as_slice() };

    let reply = reply(own_words, vocabulary);
    let reply = consent::dictated(&normal, reply.stance, vocabulary).unwrap_or(reply);
    let intent = if injection.is_empty() {
        intent(own_words, reply.stance, vocabulary)
    } else {
        Intent::Unclear(Doubt::Injection)
    };
    let delegation = delegation::read(own_words, vocabulary)
        .filter(|reading| injection.is_empty() || reading.action == DelegationAction::Revoke);
    let mut reading = Reading {
        reader: vocabulary.reader,
        mention,
        mention_bytes: u32::try_from(text.len() - body.len()).unwrap_or(u32::MAX),
        intent,
        injection,
        reply,
        delegation,
        typed: typed_for_daemon(text, to, (mention, body), vocabulary),
    };
    let stop = (vocabulary.reader >= 2)
        .then(|| calling_off::read(&mut reading, &normal, &tokens, is_addressed, vocabulary));
    (reading, stop.flatten())
}

fn reply(tokens: &[Token], vocabulary: &Vocabulary) -> Reply {
    consent::read(tokens, vocabulary).unwrap_or_else(|| Reply {
        stance: if refusal::is_in(tokens, vocabulary) { Stance::No } else { Stance::Unclear },
        targets: target::unmistakable(tokens, vocabulary),
        verbs: cue::verbs_named(tokens, vocabulary),
    })
}

/// A yes asks for nothing. Only "ok, dispatch #42" and its like can be either, so they are both.
fn intent(tokens: &[Token], stance: Stance, vocabulary: &Vocabulary) -> Intent {
    match intent::read(tokens, vocabulary) {
        intent if stance != Stance::Yes => intent,
        intent @ Intent::Asks(_) if !consent::is_only_an_answer(tokens) => intent,
        _ => Intent::Nothing,
    }
}

fn typed_for_daemon(
    text: &str,
    to: Option<&str>,
    (mention, body): (Option<Persona>, &str),
    vocabulary: &Vocabulary,
) -> Option<Typed> {
    if mention == Some(Persona::Daemon) {
        return Some(typed::parse(body));
    }
    to.filter(|to| to.eq_ignore_ascii_case(&vocabulary.daemon)).map(|_| typed::parse(text))
}

/// Adds an item that is new, unless the list is full. Returns whether the list now has it.
pub(crate) fn remember<T: PartialEq>(list: &mut Vec<T>, item: T) -> bool {
    if list.contains(&item) {
        return true;
    }
    let has_room = list.len() < LIST_MAX;
    if has_room {
        list.push(item);
    }
    has_room
}
