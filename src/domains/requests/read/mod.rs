//! Pure readers for requests: a call against the rules, and a message as an ask or an answer.
//!
//! `verify` makes old readings again. So a change to how anything reads takes a new reader version.

mod answer;
mod ask;
mod call;
mod clause;
mod ruling;

/// Whether words said to weftlog's one account are for requests, and not for the concierge.
pub(crate) fn is_for_requests(words: &str, policy: &Policy) -> bool {
    let is_ours = |said: Said| {
        said != Said::Nothing && !(said == Said::Pending && words.to_lowercase().contains("status"))
    };
    policy.requests().is_some()
        && (!policy.concierge_is_on() || message(words, true, false, policy).is_some_and(is_ours))
}

#[cfg(test)]
mod tests;
mod values;

use std::sync::LazyLock;

pub(crate) use call::{CARD_BYTES_MAX, call};

use super::{
    AnswerStance,
    events::{Said, Span},
};
use crate::{
    domains::{
        gate::read::{Vocabulary, after_persona, context::OPENERS, intent::COURTESIES},
        policy::Policy,
    },
    text::{
        normalise::normalise,
        phrases::{Cursor, Phrases},
        token::{Kind, tokenise},
    },
};

/// A longer message can refuse or stop, and can neither ask nor approve.
const MESSAGE_BYTES_MAX: usize = 2048;

/// The gate's readers with no actions, so that a word which a policy allows is never taken for assent.
static PLAIN: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(2, ["", ""], Vec::new(), Vec::new()));

static HELP: Phrases = Phrases::new(
    "help me?, usage|commands|actions, what can i|you|we do|ask|request for?, how does this|it work",
);
static PENDING: Phrases = Phrases::new(
    "pending|status|list|requests|queue, list|show the? pending|open? requests, list|show pending,
     whats|anything pending|waiting|open, what is pending|waiting|open, pending|open requests",
);

/// `None` if the message has nothing to do with requests. `is_bound` says that it replies to, or
/// is in the thread of, something about one.
pub(crate) fn message(
    text: &str,
    is_addressed: bool,
    is_bound: bool,
    policy: &Policy,
) -> Option<Said> {
    let body = after_persona(text, policy.vocabulary());
    if !(is_addressed || is_bound || names_an_id(body)) {
        return None;
    }
    let whole = Span { start: (text.len() - body.len()) as u32, end: text.len() as u32 };
    let is_short = body.len() <= MESSAGE_BYTES_MAX;
    let opening = normalise(&body[..body.floor_char_boundary(MESSAGE_BYTES_MAX)]);
    let answer = || {
        let restated = is_short.then(|| answer::restated(text, whole, policy));
        restated.flatten().or_else(|| answer::read(&opening, is_short, is_bound, policy))
    };
    let said = ruling::read(&opening)
        .filter(|_| is_short)
        .or_else(|| answer().filter(|it| !it.ids.is_empty()).map(Said::Answer))
        .or_else(|| {
            let asked = (is_addressed && is_short)
                .then(|| question(&opening).or_else(|| ask::read(text, whole, policy)));
            // On a card, "yes rollback web" is a doubtful answer, and "rollback web" an ask.
            match (is_bound.then(answer).flatten(), asked.flatten()) {
                (Some(answer), Some(ask @ Said::Ask { .. }))
                    if answer.stance == AnswerStance::Doubt =>
                {
                    Some(ask)
                }
                (answer, asked) => answer.map(Said::Answer).or(asked),
            }
        });
    said.or((is_addressed || is_bound).then_some(Said::Nothing))
}

/// A quick look, since every message passes here.
fn names_an_id(text: &str) -> bool {
    let follows_prefix = |at: usize| {
        let has = |prefix: &str| {
            text.get(at.saturating_sub(prefix.len())..at)
                .is_some_and(|it| it.eq_ignore_ascii_case(prefix))
        };
        ["req", "card", "grant"].into_iter().any(has)
    };
    text.match_indices(['-', '‐', '‑', '−']).any(|(at, _)| follows_prefix(at))
}

fn question(text: &str) -> Option<Said> {
    let mut tokens = tokenise(text);
    tokens.retain(|token| token.kind == Kind::Word);
    let mut words = Cursor(&tokens);
    words.eat_all(&OPENERS);
    let said = if words.eat(&PENDING) {
        Said::Pending
    } else {
        (words.eat(&HELP) || tokens.is_empty() && text.trim().len() < 2).then_some(Said::Help)?
    };
    words.eat_all(&COURTESIES);
    (words.remaining() == 0).then_some(said)
}

/// Such as `INC-4412`.
fn is_ticket(word: &str) -> bool {
    word.split_once('-').is_some_and(|(project, number)| {
        project.len() > 1
            && project.bytes().all(|byte| byte.is_ascii_uppercase())
            && number.parse::<u32>().is_ok()
    })
}
