//! The words that a policy adds: personas, declared actions and capabilities.

use super::pattern::Pattern;
use crate::{
    domains::gate::events::{Command, Verb},
    text::{
        normalise::{normalise, skeleton},
        phrases::Sieve,
        token::{Token, tokenise},
    },
};

/// How people speak of a declared action. With no `args` and no `pattern` it takes no argument.
#[derive(Clone, Debug)]
pub(crate) struct ActionWords {
    pub name: String,
    /// The name is always a cue as well.
    pub cues: Vec<String>,
    /// Matched in any case, and returned as spelt here.
    pub args: Vec<String>,
    pub pattern: Option<Pattern>,
}

/// How people speak of a capability that can be delegated.
#[derive(Clone, Debug)]
pub(crate) struct CapabilityWords {
    pub name: String,
    pub phrases: Vec<String>,
}

/// All that the readers know of a policy. Cheap to build.
#[derive(Clone, Debug)]
pub(crate) struct Vocabulary {
    /// The version of the readers that the policy's rules decide on. A released one never changes.
    pub(crate) reader: u16,
    pub(super) concierge: String,
    pub(super) daemon: String,
    pub(super) requests: Option<String>,
    pub(super) actions: Vec<Action>,
    /// The first words of the actions' cues.
    pub(super) cue_openers: Sieve,
    pub(super) capabilities: Vec<Capability>,
}

#[derive(Clone, Debug)]
pub(super) struct Action {
    pub verb: Verb,
    pub cues: Vec<Words>,
    args: Vec<String>,
    pattern: Option<Pattern>,
}

#[derive(Clone, Debug)]
pub(super) struct Capability {
    pub name: String,
    pub phrases: Vec<Words>,
}

/// A phrase from a policy, as [`Token::is`] expects its words. Never empty.
pub(super) type Words = Vec<Vec<u8>>;

impl Vocabulary {
    pub(crate) fn new(
        reader: u16,
        [concierge, daemon]: [&str; 2],
        actions: Vec<ActionWords>,
        capabilities: Vec<CapabilityWords>,
    ) -> Self {
        let action = |ActionWords { name, cues, args, pattern }| Action {
            cues: split_phrases(cues.iter().chain([&name])),
            verb: Verb::Action(name),
            args,
            pattern,
        };
        let capability = |CapabilityWords { name, phrases }| Capability {
            name,
            phrases: split_phrases(&phrases),
        };
        let actions: Vec<Action> = actions.into_iter().map(action).collect();
        let mut cue_openers = Sieve::of(&[]);
        for cue in actions.iter().flat_map(|action| &action.cues) {
            cue_openers.insert(&cue[0]);
        }
        Self {
            reader,
            concierge: concierge.trim().to_ascii_lowercase(),
            daemon: daemon.trim().to_ascii_lowercase(),
            requests: None,
            actions,
            cue_openers,
            capabilities: capabilities.into_iter().map(capability).collect(),
        }
    }

    pub(crate) fn with_requests_persona(self, requests: Option<String>) -> Self {
        Self { requests, ..self }
    }

    /// The word as some action lists it.
    pub(super) fn listed_arg(&self, word: &str) -> Option<&str> {
        self.actions.iter().find_map(|action| action.listed_arg(word))
    }
}

impl Action {
    pub(super) fn takes_no_arg(&self) -> bool {
        self.args.is_empty() && self.pattern.is_none()
    }

    pub fn takes_arg(&self) -> bool {
        !self.args.is_empty() || self.pattern.is_some()
    }

    pub fn listed_arg(&self, word: &str) -> Option<&str> {
        let exact = self.args.iter().find(|arg| *arg == word);
        exact
            .or_else(|| self.args.iter().find(|arg| arg.eq_ignore_ascii_case(word)))
            .map(|arg| &**arg)
    }

    /// The word as this action's argument, if the policy allows it.
    pub fn allowed_arg(&self, word: &str) -> Option<String> {
        let word = word.strip_prefix('#').unwrap_or(word);
        let matching = || self.pattern.as_ref()?.is_match(word).then_some(word);
        Command::new(self.verb.clone(), Some(self.listed_arg(word).or_else(matching)?))?.arg
    }
}

fn split_phrases<'a>(phrases: impl IntoIterator<Item = &'a String>) -> Vec<Words> {
    let letters = |token: &Token| token.letters().collect();
    phrases
        .into_iter()
        .map(|phrase| tokenise(&normalise(phrase.trim())).iter().map(letters).collect::<Words>())
        .filter(|words| !words.is_empty())
        .collect()
}

/// Whether a phrase has the word "confirm", however it is dressed up.
pub(crate) fn mentions_confirm(phrase: &str) -> bool {
    skeleton(phrase)
        .replace('\'', "")
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| word == "confirm")
}
