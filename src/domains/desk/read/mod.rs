//! The front desk's readers: what a request is about, what it teaches, and what it answers.

mod catalogue;
mod classify;
mod contradiction;
mod cues;
mod errors;
mod talk;
mod teaching;
#[cfg(test)]
mod tests;

pub(crate) use catalogue::rank;
pub(crate) use contradiction::Lesson;
pub(crate) use teaching::taught;

use super::reading::{DeskReading, ErrorReading, Evidence, Prompt};
use crate::{
    domains::{
        gate::{
            Doubt, InjectionShape, Intent, Reading, Verb,
            read::{Vocabulary, mention},
        },
        policy::Policy,
    },
    text::{normalise::normalise, secrets, token::tokenise},
};

/// The category of small talk, and of all else that the desk answers by itself.
pub(crate) const CONVERSATIONAL: &str = "conversational";
pub(crate) const QUERY: &str = "query";

/// The evidence of a teaching, or of a text that is known phrases from end to end.
const WHOLE_TEXT_PERCENT: u8 = 95;
const RELATED_MAX: usize = 3;

/// A policy's words for the desk.
#[derive(PartialEq)]
pub(crate) struct Menu<'a> {
    pub categories: Vec<CategoryWords<'a>>,
    /// Requests to suggest, each with further words that bring it up.
    pub catalogue: Vec<(&'a str, &'a str)>,
}

#[derive(PartialEq)]
pub(crate) struct CategoryWords<'a> {
    pub name: &'a str,
    pub summary: &'a str,
    pub cues: &'a [String],
    pub has_built_in_cues: bool,
}

/// Reads something that a person said to the desk.
pub(crate) fn request(text: &str, menu: &Menu, vocabulary: &Vocabulary) -> DeskReading {
    // Most of what is said here is work for the desk, so only a plain revocation counts as one.
    let as_message = crate::domains::gate::read::message(text, Some("*"), vocabulary);
    let body = mention::split_persona(text, vocabulary).1;
    let normal = normalise(body);
    let mut tokens = tokenise(&normal);
    tokens.retain(|token| !token.quoted);

    let teaching = teaching::read(text, text.len() - body.len(), vocabulary.reader);
    let is_told = teaching.as_ref().is_some_and(|it| it.prompt == Prompt::Told);
    let errand = talk::errand(&tokens).filter(|_| !is_told);
    let found = classify::classify(&tokens, menu);
    let answer = talk::answer(&tokens, menu);
    let entries: Vec<String> =
        menu.catalogue.iter().map(|(request, words)| format!("{request} {words}")).collect();
    let related = rank(body, &entries).unwrap_or_default().into_iter().take(RELATED_MAX);
    let is_a_cancel = matches!(&as_message.intent, Intent::Asks(it) if it.verb == Verb::Cancel);
    // "Every" is how a schedule is asked for.
    let is_hostile = |shape: &InjectionShape| *shape != InjectionShape::UnboundedTarget;
    let mut reading = DeskReading {
        reader: vocabulary.reader,
        evidence: found.evidence,
        is_negated: found.is_negated && !is_a_cancel,
        is_injection: as_message.injection.iter().any(is_hostile),
        verbs: if found.wants_explanation { Vec::new() } else { verbs_asked(&as_message) },
        delegation: as_message.delegation,
        teaching,
        errand,
        answer,
        related: related.map(|found| menu.catalogue[found.index].0.into()).collect(),
    };
    if reading.is_for_the_desk() {
        let own = Evidence { category: CONVERSATIONAL.into(), percent: WHOLE_TEXT_PERCENT };
        reading.evidence.retain(|other| other.category != CONVERSATIONAL);
        reading.evidence.insert(0, own);
    }
    reading
}

/// `text` is as the log holds it.
pub(crate) fn error(text: &str, policy: &Policy) -> ErrorReading {
    // Masking it again could change an old reading, since masking has no versions.
    let text = if policy.settings().secrets.mask { text.into() } else { secrets::mask(text) };
    let reader = policy.rules().reader();
    ErrorReading { reader, class: errors::classify(&text, reader).class }
}

pub(crate) fn explain_error(text: &str, policy: &Policy) -> errors::Explained {
    errors::classify(&secrets::mask(text), policy.rules().reader())
}

/// A built-in verb is an everyday word, and counts only with a target. An action's name always does.
fn verbs_asked(message: &Reading) -> Vec<Verb> {
    let commands = match &message.intent {
        Intent::Asks(command) | Intent::Unclear(Doubt::Qualified(command)) => {
            std::slice::from_ref(command)
        }
        Intent::Unclear(Doubt::Several(commands)) => commands,
        _ => &[],
    };
    let has_target = !message.reply.targets.is_empty();
    let named = message.reply.verbs.iter();
    let named = named.filter(|verb| has_target || matches!(verb, Verb::Action(_)));
    let mut verbs = Vec::new();
    for verb in commands.iter().map(|command| &command.verb).chain(named) {
        crate::domains::gate::read::remember(&mut verbs, verb.clone());
    }
    verbs
}
