//! The object of a stop: the commands that it names, by verb, by target or by id.

use super::{
    Vocabulary,
    cue::Cue,
    delegation,
    target::{self, Named, Shape, Target},
    vocabulary::Action,
};
use crate::{
    domains::gate::events::{StopName, Verb},
    text::{
        phrases::{Cursor, Phrases},
        token::{Kind, Token},
    },
};

/// What may stand between a stop and its object.
static LINKS: Phrases = Phrases::new(
    "the|that|this|my|our|your|on|with|for|of|to|about|all|any|queued|pending|waiting|command,
    before you?",
);
/// What may follow a target, and leave it sure.
static ENDINGS: Phrases = Phrases::new(
    "please|pls|now|yet|today|alone|running|for|until|till|to|in|on|and|or|too|either|because|is,
    immediately|thanks|one|from|right|after|at|stop|hold|wait|cancel|abort|no|should|must|needs,
    mustnt|shouldnt|cant|cannot|can|may",
);
static COPULAS: Phrases = Phrases::new("is|should|must|needs");
static JOINERS: Phrases = Phrases::new("and|&");
static ALTERNATIVES: Phrases = Phrases::new("or|nor");
static DETERMINERS: Phrases = Phrases::new("the|that|this|everything|all|anything|whatever");

pub(super) struct Object {
    pub names: Vec<StopName>,
    /// Else a word of it may be prose that a broad pattern happens to match.
    pub is_sure: bool,
    /// It goes on to something that is no command, as in "#42 and the release".
    pub has_unknown_part: bool,
    /// Each name is of one command: it has a target, or its action takes none.
    pub is_specific: bool,
}

impl Object {
    pub(super) fn has_verb(&self) -> bool {
        self.names.iter().all(|name| name.verb.is_some())
    }
}

/// Moves past a list of commands. Unless `is_negated`, "and VERB" begins a request of its own.
pub(super) fn object(
    cursor: &mut Cursor,
    vocabulary: &Vocabulary,
    is_negated: bool,
) -> Option<Object> {
    let (first, is_sure) = one(cursor, vocabulary)?;
    let is_specific = |name: &StopName| {
        let is_whole = |it: &Action| name.verb.as_ref() == Some(&it.verb) && it.takes_no_arg();
        name.target.is_some() || vocabulary.actions.iter().any(is_whole)
    };
    let mut object = Object {
        is_specific: is_specific(&first),
        names: vec![first],
        is_sure,
        has_unknown_part: false,
    };
    loop {
        let mut rest = *cursor;
        let follows_comma = rest.eat_if(|token| token.text == ",");
        let is_alternative = rest.eat(&ALTERNATIVES);
        let follows_word = is_alternative || rest.eat(&JOINERS);
        let is_noun = follows_word && DETERMINERS.opens(rest.0);
        let takes_verbs = is_alternative || is_noun || is_negated && follows_word;
        let next = (follows_comma || follows_word).then(|| one(&mut rest, vocabulary)).flatten();
        let Some((name, is_sure)) = next else {
            object.has_unknown_part = is_noun;
            return Some(object);
        };
        let is_same_verb = follows_word && name.verb == object.names[0].verb;
        // "stop api, web is fine"
        let is_new_clause = !follows_word && COPULAS.opens(rest.0);
        if is_new_clause || name.verb.is_some() && !takes_verbs && !is_same_verb {
            return Some(object);
        }
        object.is_sure &= is_sure;
        object.is_specific &= is_specific(&name);
        object.names.push(name);
        *cursor = rest;
    }
}

/// Moves past one command, and says whether it is surely one.
fn one(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<(StopName, bool)> {
    const LINKS_MAX: usize = 4;
    let (mut rest, mut follows_command) = (*cursor, false);
    for _ in 0..=LINKS_MAX {
        rest.eat_if(Token::is_quote_mark);
        if let Some(mut found) =
            by_verb(&mut rest, vocabulary).or_else(|| by_target(&mut rest, vocabulary))
        {
            rest.eat_if(Token::is_quote_mark);
            *cursor = rest;
            found.0.may_be_id |= follows_command && found.0.verb.is_none();
            return Some(found);
        }
        follows_command = rest.peek().is_some_and(|word| word.is("command"));
        rest.eat(&LINKS).then_some(())?;
    }
    None
}

fn by_verb(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<(StopName, bool)> {
    let first = cursor.peek()?;
    let (cue, target, mut rest) = match target::command(*cursor, vocabulary) {
        Some(Named { cue, target, rest, .. }) => (cue, target, rest),
        None => {
            let (cue, mut rest) = (inflected(first, vocabulary)?, cursor.after(1));
            (cue, target::of_verb(&mut rest, &cue, first), rest)
        }
    };
    // "stop stop" repeats itself, and `status` is never waiting.
    if *cue.verb == Verb::Status || *cue.verb == Verb::Cancel && target.is_none() {
        return None;
    }
    let found = match target {
        Some(target) => {
            let is_sure = is_sure(&target, vocabulary) || target.name.contains(char::is_numeric);
            let verb = (!cue.loose).then(|| cue.verb.clone());
            (StopName { verb, target: Some(target.name), may_be_id: false }, is_sure)
        }
        None => match by_target(&mut rest, vocabulary).filter(|(_, is_sure)| *is_sure) {
            Some(found) => found,
            None => {
                (StopName { verb: Some(cue.verb.clone()), target: None, may_be_id: false }, true)
            }
        },
    };
    cursor.move_to(rest);
    Some(found)
}

fn by_target(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<(StopName, bool)> {
    let first = cursor.peek().filter(|first| !LINKS.has(first))?;
    let mut rest = *cursor;
    if is_capability(rest, vocabulary) && vocabulary.listed_arg(first.text).is_none() {
        return None;
    }
    let target = target::alone(&mut rest, vocabulary).or_else(|| {
        rest = cursor.after(1);
        target::matching(first, vocabulary).filter(|_| !target::is_prose(first))
    })?;
    // "the api deploy"
    let verb = rest.peek().and_then(|next| inflected(next, vocabulary));
    let verb = verb.map(|cue| cue.verb.clone()).filter(|verb| *verb != Verb::Cancel);
    rest = rest.after(verb.is_some().into());
    let ends = rest.peek().is_none_or(|next| next.kind != Kind::Word || ENDINGS.has(next));
    let may_be_id = target.shape == Shape::Number;
    // "wait 5 minutes", "stop the noisy fan"
    if !ends && (may_be_id || !is_sure(&target, vocabulary) && verb.is_none()) {
        return None;
    }
    let is_sure =
        target.shape == Shape::Issue || is_sure(&target, vocabulary) && (ends || verb.is_some());
    *cursor = rest;
    // "0042" is an action's argument as it stands, and no issue's number.
    let name =
        if may_be_id && first.text.starts_with('0') { first.text.into() } else { target.name };
    Some((StopName { verb, target: Some(name), may_be_id }, is_sure))
}

fn is_sure(target: &Target, vocabulary: &Vocabulary) -> bool {
    target.shape == Shape::Issue
        || target::has_job_name(&target.name)
        || vocabulary.listed_arg(&target.name).is_some()
}

/// The verb that a word is a form of: "deploying", "deployment", "migration".
fn inflected<'a>(token: &Token, vocabulary: &'a Vocabulary) -> Option<Cue<'a>> {
    static BUILT_IN: [Verb; 5] = Verb::BUILT_IN;
    let declared = vocabulary.actions.iter().map(|action| (&action.verb, Some(action)));
    let mut verbs = declared.chain(BUILT_IN.iter().map(|verb| (verb, None)));
    let letter = token.letters().next();
    let (verb, action) = verbs.find(|(verb, _)| {
        let name = verb.name();
        if name.len() > 1 && name.bytes().next() != letter {
            return false;
        }
        delegation::is_form_of(token, name.as_bytes())
            || token.letters().eq(name.bytes().chain(*b"ment"))
            || token.letters().eq(name.trim_end_matches('e').bytes().chain(*b"ion"))
    })?;
    Some(Cue { verb, action, length: 1, loose: false })
}

/// Moves past a request whose cue is also one of `orders`, such as "cancel job7". Gives the other
/// actions that could be waiting with the same target.
pub(super) fn fresh_request(
    cursor: &mut Cursor,
    vocabulary: &Vocabulary,
    orders: &Phrases,
) -> Option<Vec<StopName>> {
    let length = orders.longest(cursor.0)?;
    let Named { cue, target, rest, .. } = target::command(*cursor, vocabulary)?;
    // "cancel db-migrate" names an action, though that looks like a job's id.
    let names_verb = by_verb(&mut cursor.after(length), vocabulary).is_some();
    let target = target.filter(|_| !names_verb)?;
    let others = vocabulary.actions.iter().filter(|action| action.verb != *cue.verb);
    let name = |action: &Action| {
        let target = Some(action.allowed_arg(&target.name)?);
        Some(StopName { verb: Some(action.verb.clone()), target, may_be_id: false })
    };
    cursor.move_to(rest);
    Some(others.filter_map(name).collect())
}

/// Whether a capability is next, or the id of a grant or a card.
pub(super) fn is_capability(mut cursor: Cursor, vocabulary: &Vocabulary) -> bool {
    cursor.eat_all(&LINKS);
    crate::domains::gate::read::revocation::named(&mut cursor, vocabulary).is_some()
}
