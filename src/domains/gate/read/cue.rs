//! The words that name a verb, built in or declared.

use super::{
    Vocabulary, remember,
    vocabulary::{Action, Words},
};
use crate::{
    domains::gate::events::Verb,
    text::{
        phrases::{Phrases, Sieve},
        token::Token,
    },
};

static STATUS: Phrases = Phrases::new(
    "status update|report|check?, sitrep,
    whats|hows the|our|your current|latest|overall|daemon|sweep? status,
    how are the|our? sweeps|jobs doing|going?,
    what|how is the|our|your current|latest|overall? status,
    whats|anything currently|still? running|in-flight,
    whats|anything currently|still? in flight|progress,
    what is|are currently|still? running|in-flight,
    what is|are currently|still? in flight|progress,
    is anything currently|still? running|in-flight,
    is anything currently|still? in flight|progress, is there anything running|in-flight,
    is there anything in flight|progress,
    what|which|any sweeps|jobs are? currently|still? running|active|in-flight,
    what|which|any sweeps|jobs are? currently|still? in flight|progress,
    are there? any sweeps|jobs running|active|in-flight, are there? any sweeps|jobs in flight,
    what do we have running|in-flight, what do we have in flight, what the status is,
    list all? the? running|active|current? sweeps|jobs",
);
static DISPATCH: Phrases = Phrases::new(
    "dispatch|redispatch|re-dispatch|kickoff|kick-off, kick off, mind dispatching, mind kicking off,
    start|begin work|working on, start|begin|launch|run a|the|another? new? sweep,
    spin|fire up|off a sweep",
);
static DISPATCH_LOOSELY: Phrases = Phrases::new(
    "start|begin|launch|run|sweep|tackle|kick, work on, pick|spin|fire up, get started|going on",
);
static CANCEL: Phrases = Phrases::new(
    "cancel|abort|kill|stop|terminate|halt, mind cancelling|canceling|killing|stopping",
);
static CANCEL_LOOSELY: Phrases =
    Phrases::new("end|nuke|axe, shut down, call off, pull the plug on");
static UNBLOCK: Phrases = Phrases::new(
    "unblock|un-block|unquarantine|un-quarantine, clear|lift|remove|release the? quarantine,
    mind unblocking",
);
static WATCH: Phrases = Phrases::new(
    "watch, keep an|your eye on, keep tabs|watch on, notify me|us about|on|of,
    keep me|us posted|updated|informed on|about, start watching, put|set|add a watch,
    mind watching, mind keeping an eye on",
);
static WATCH_LOOSELY: Phrases = Phrases::new(
    "monitor|track|follow, keep track of, subscribe me? to,
    notify|ping|tell|alert me|us when|once, let me|us know when|once",
);

/// Each built-in verb's cues, and whether they are loose.
static BUILT_IN: [(Verb, &Phrases, bool); 8] = [
    (Verb::Status, &STATUS, false),
    (Verb::Dispatch, &DISPATCH, false),
    (Verb::Dispatch, &DISPATCH_LOOSELY, true),
    (Verb::Cancel, &CANCEL, false),
    (Verb::Cancel, &CANCEL_LOOSELY, true),
    (Verb::Unblock, &UNBLOCK, false),
    (Verb::Watch, &WATCH, false),
    (Verb::Watch, &WATCH_LOOSELY, true),
];

static FIRST_WORDS: Sieve = Sieve::of(&[
    &STATUS,
    &DISPATCH,
    &DISPATCH_LOOSELY,
    &CANCEL,
    &CANCEL_LOOSELY,
    &UNBLOCK,
    &WATCH,
    &WATCH_LOOSELY,
]);

#[derive(Clone, Copy)]
pub(super) struct Cue<'a> {
    pub verb: &'a Verb,
    pub action: Option<&'a Action>,
    /// In tokens.
    pub length: usize,
    /// An everyday word such as "start", which is a cue only before an unmistakable target.
    pub loose: bool,
}

impl Cue<'_> {
    pub fn takes_arg(&self) -> bool {
        self.action.map_or(*self.verb != Verb::Status, Action::takes_arg)
    }
}

/// Every cue that the tokens open with, those of declared actions first.
#[inline]
pub(super) fn opening<'a>(tokens: &[Token], vocabulary: &'a Vocabulary) -> Vec<Cue<'a>> {
    let may_open =
        |first: &Token| FIRST_WORDS.may_have(first) || vocabulary.cue_openers.may_have(first);
    if tokens.first().is_some_and(may_open) { search(tokens, vocabulary) } else { Vec::new() }
}

fn search<'a>(tokens: &[Token], vocabulary: &'a Vocabulary) -> Vec<Cue<'a>> {
    let spelt_out = |words: &&Words| {
        words.len() <= tokens.len() && words.iter().zip(tokens).all(|(word, token)| token.is(word))
    };
    let mut cues = Vec::new();
    for action in &vocabulary.actions {
        if let Some(length) = action.cues.iter().filter(spelt_out).map(Vec::len).max() {
            cues.push(Cue { verb: &action.verb, action: Some(action), length, loose: false });
        }
    }
    for (verb, phrases, loose) in &BUILT_IN {
        if let Some(length) = phrases.longest(tokens) {
            cues.push(Cue { verb, action: None, length, loose: *loose });
        }
    }
    cues
}

/// The verbs that are named anywhere, whatever is said of them.
pub(super) fn verbs_named(tokens: &[Token], vocabulary: &Vocabulary) -> Vec<Verb> {
    let mut verbs = Vec::new();
    for start in 0..tokens.len() {
        for cue in opening(&tokens[start..], vocabulary).iter().filter(|cue| !cue.loose) {
            remember(&mut verbs, cue.verb.clone());
        }
    }
    verbs
}
