//! What a verb acts on: an issue number, a job id or a declared action's argument.

use super::{
    Vocabulary,
    cue::{self, Cue},
    remember,
};
use crate::{
    domains::gate::events::{Command, Verb},
    text::{
        phrases::{Cursor, Phrases},
        token::{Kind, Token},
    },
};

/// What may stand between a verb and its target.
static FILLERS: Phrases = Phrases::new("the|a|on|for|of|from|to|sweep|job|id|:, work on");

/// Makes the number after it an issue.
static ISSUE_NOUNS: Phrases = Phrases::new("issue|pr|bug number|no|#?, number|#, pull request");

/// Words that a broad pattern would match, and that nobody means as an argument.
static PROSE: Phrases = Phrases::new(
    "a|an|the|it|its|that|thats|this|these|those|them|they|me|my|us|our|we|i|you|your|he|she,
    all|any|both|each|every|everything|anything|something|nothing|whatever|one|some|none,
    and|or|but|so|then|if|when|once|unless|until|after|before|because|while|as|than|though,
    at|by|for|from|in|of|off|on|out|to|up|with|without|about|back|here|there,
    is|are|was|were|be|been|has|have|had|do|does|did|will|would|can|could|should|may|might,
    no|not|never|nope|nah|dont|yes|ok|okay|maybe|perhaps|probably|wait|stop|hold|sorry|lol,
    now|later|soon|today|tonight|tomorrow|yesterday|again|already|still|yet|first|next|too|only,
    please|pls|plz|thanks|thx|asap|what|which|who|why|how|where|failed|done|broke|broken|finished",
);

/// A number of this many characters that also has letters is a hash, not "5pm".
const HASH_BYTES_MIN: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// `#42` or `issue 42`.
    Issue,
    /// `42`, which could as well count minutes.
    Number,
    Job,
    Argument,
}

#[derive(Clone, Debug)]
pub(super) struct Target {
    /// As a [`Command`] spells it.
    pub name: String,
    pub shape: Shape,
}

/// A verb, and its target if one follows.
pub(super) struct Named<'a> {
    pub cue: Cue<'a>,
    pub target: Option<Target>,
    pub rest: Cursor<'a>,
    /// Another declared action fits the same words as well.
    pub ambiguous: bool,
}

/// The command that the cursor opens with. Of several, the one that explains most words.
pub(super) fn command<'a>(cursor: Cursor<'a>, vocabulary: &'a Vocabulary) -> Option<Named<'a>> {
    let mut best: Option<Named> = None;
    for cue in cue::opening(cursor.0, vocabulary) {
        let mut rest = cursor.after(cue.length);
        let target = of_verb(&mut rest, &cue, cursor.peek()?);
        if cue.loose && target.as_ref().is_none_or(|target| target.shape == Shape::Number) {
            continue;
        }
        match &mut best {
            Some(best) if best.rest.remaining() <= rest.remaining() => {
                best.ambiguous |= best.rest.remaining() == rest.remaining() && cue.action.is_some();
            }
            _ => best = Some(Named { cue, target, rest, ambiguous: false }),
        }
    }
    best
}

/// Moves past a target that this cue can take. `verb` is the cue's first word.
pub(super) fn of_verb(cursor: &mut Cursor, cue: &Cue, verb: &Token) -> Option<Target> {
    eat(cursor, |token, is_issue| match (cue.action, cue.verb) {
        (Some(action), _) => {
            let is_meant =
                token.literal || action.listed_arg(token.text).is_some() || !is_prose(token);
            let name = is_meant.then(|| action.allowed_arg(token.text))??;
            Some(Target { name, shape: Shape::Argument })
        }
        (None, Verb::Status) => None,
        // People kill and stop all sorts of things; only "cancel" takes an id of any form.
        (None, Verb::Cancel) if verb.is("cancel") => job(token, is_id(token)),
        (None, Verb::Cancel) => job(token, has_job_prefix(token)),
        (None, _) => number(token, is_issue),
    })
}

/// Moves past a target of any verb.
pub(super) fn alone(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<Target> {
    eat(cursor, |token, is_issue| {
        listed(token, vocabulary)
            .or_else(|| number(token, is_issue))
            .or_else(|| job(token, is_id(token)))
            .or_else(|| is_id(token).then(|| matching(token, vocabulary))?)
    })
}

/// The targets that could be nothing else. Safe to keep from text that was not understood.
pub(super) fn unmistakable(tokens: &[Token], vocabulary: &Vocabulary) -> Vec<String> {
    let mut names = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_issue = || index > 0 && ISSUE_NOUNS.has(&tokens[index - 1]);
        let target = number(token, false)
            .filter(|number| number.shape == Shape::Issue || is_issue())
            .or_else(|| job(token, has_job_prefix(token)))
            .or_else(|| listed(token, vocabulary));
        if let Some(target) = target {
            remember(&mut names, target.name);
        }
    }
    names
}

/// The word as the argument of whichever action allows it.
pub(super) fn matching(token: &Token, vocabulary: &Vocabulary) -> Option<Target> {
    let name = vocabulary.actions.iter().find_map(|action| action.allowed_arg(token.text))?;
    Some(Target { name, shape: Shape::Argument })
}

pub(super) fn job(token: &Token, is_meant: bool) -> Option<Target> {
    let name = is_meant.then(|| Command::new(Verb::Cancel, Some(token.text)))??.arg?;
    // A phone capitalises the first word, and sweep ids are all lower case.
    let name = if has_prefix(token.text, "sweep-") { name.to_ascii_lowercase() } else { name };
    Some(Target { name, shape: Shape::Job })
}

pub(super) fn opens_with_job(cursor: Cursor) -> bool {
    cursor.peek().is_some_and(has_job_prefix)
}

/// Whether a word that opens a message may be its addressee, as in "bob2: yes".
pub(super) fn could_be_nickname(token: &Token, vocabulary: &Vocabulary) -> bool {
    token.text.starts_with(char::is_alphabetic)
        && token.text.ends_with(|c: char| c.is_ascii_digit())
        && !token.literal
        && !has_job_prefix(token)
        && matching(token, vocabulary).is_none()
}

pub(super) fn is_prose(token: &Token) -> bool {
    token.kind != Kind::Word || PROSE.has(token)
}

/// Moves past a few fillers and the first word that `read` accepts, perhaps in quotes.
fn eat(cursor: &mut Cursor, read: impl Fn(&Token, bool) -> Option<Target>) -> Option<Target> {
    const FILLERS_MAX: usize = 4;
    let mut rest = *cursor;
    let mut is_issue = false;
    for _ in 0..=FILLERS_MAX {
        let in_quotes = rest.eat_if(Token::is_quote_mark);
        let token = rest.peek()?;
        let is_filler =
            (FILLERS.has(token) || ISSUE_NOUNS.has(token)) && !rest.after(1).at_clause_end();
        if token.kind == Kind::Word
            && !is_filler
            && let Some(target) = read(token, is_issue)
        {
            rest = rest.after(1);
            if in_quotes && !rest.eat_if(Token::is_quote_mark) {
                return None;
            }
            *cursor = rest;
            return Some(target);
        }
        is_issue = rest.eat(&ISSUE_NOUNS);
        if in_quotes || !is_issue && !rest.eat(&FILLERS) {
            return None;
        }
    }
    None
}

fn number(token: &Token, is_issue: bool) -> Option<Target> {
    let digits = token.text.strip_prefix('#').unwrap_or(token.text);
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
    let name = Command::new(Verb::Dispatch, Some(digits))?.arg?;
    let is_issue = is_issue || digits.len() < token.text.len();
    Some(Target { name, shape: if is_issue { Shape::Issue } else { Shape::Number } })
}

fn listed(token: &Token, vocabulary: &Vocabulary) -> Option<Target> {
    let name = vocabulary.listed_arg(token.text)?.to_owned();
    Some(Target { name, shape: Shape::Argument })
}

/// Whether a word looks like a name for machines, such as `job7`, `v1.2` or `nightly_build`.
fn is_id(token: &Token) -> bool {
    let has = |wanted: fn(&u8) -> bool| token.text.as_bytes().iter().any(wanted);
    let has_separator = has(|byte| b"-_./".contains(byte));
    if token.text.starts_with(|c: char| c.is_ascii_digit()) {
        return has_separator || token.text.len() >= HASH_BYTES_MIN && has(u8::is_ascii_alphabetic);
    }
    has_separator || has(u8::is_ascii_digit) || token.literal && !is_prose(token)
}

fn has_job_prefix(token: &Token) -> bool {
    has_prefix(token.text, "sweep-") || has_prefix(token.text, "job") && is_id(token)
}

pub(super) fn has_job_name(name: &str) -> bool {
    has_prefix(name, "sweep-") || has_prefix(name, "job")
}

fn has_prefix(word: &str, prefix: &str) -> bool {
    word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
