//! Grants and revocations of a capability.
//!
//! A revocation is read first, and generously. A grant is a whole sentence: a permission, the
//! capability right after it, and nothing else that could change its meaning.

use super::{
    Vocabulary,
    context::{self, OPENERS},
    remember,
    vocabulary::Words,
};
use crate::{
    domains::delegation::{DelegationAction, DelegationReading},
    text::{
        phrases::{Cursor, Phrases},
        token::Token,
    },
};

/// The capabilities of a policy that declares none, with their phrases.
pub(crate) const DEFAULT_CAPABILITIES: &[(&str, &[&str])] = &[
    (
        "produce_specification",
        &[
            "draft specifications",
            "draft specs",
            "write specifications",
            "write specs",
            "produce specifications",
            "produce specs",
            "create specifications",
            "create specs",
        ],
    ),
    (
        "initiate_render",
        &["render", "start renders", "initiate renders", "run renders", "kick off renders"],
    ),
    ("commit_notes", &["commit notes", "take notes", "save notes", "record notes", "keep notes"]),
];

static PERMISSIONS: Phrases = Phrases::new(
    "you now|also? can|may, feel free to,
    youre now|also|hereby? allowed|authorized|authorised|permitted|free|cleared|welcome to,
    you are now|also|hereby? allowed|authorized|authorised|permitted|free|cleared|welcome to,
    you|youve now|also? have|got my|our|the? permission|approval|blessing|go-ahead|ok to,
    i|we now|hereby? authorize|authorise|allow|permit|trust you to,
    i|we|im am? now|hereby? give|grant|giving|granting you my? permission to, permission granted to,
    its ok|okay|fine for you to, it is ok|okay|fine for you to",
);

/// Prohibitions that mean the same wherever they stand.
pub(super) static PROHIBITIONS: Phrases = Phrases::new(
    "you cant|cannot|mustnt|shouldnt|maynt, you can|may|must|should|will|shall not|never|stop,
    you can|may|must|should|will|shall no longer, you no longer can|may, you need|have to stop,
    youre not|never allowed|authorized|authorised|permitted|free? to,
    you are not|never allowed|authorized|authorised|permitted|free? to,
    you arent allowed|authorized|authorised|permitted to,
    youre no longer allowed|authorized|authorised|permitted|free to,
    you are no longer allowed|authorized|authorised|permitted|free to,
    you no longer have my|the? permission|approval to, you dont have my|the? permission|approval to,
    you do not have my|the? permission|approval to, youre forbidden|banned to|from,
    you are forbidden|banned to|from, i|we forbid you to|from, i|we want|need you to stop,
    i|we dont want you to?, i|we do not want you to?, i|we no longer want|allow|authorize you to,
    revoke|revoking|withdraw|withdrawing|rescind your|my|the? permission|approval to|for,
    take|taking back|away your|my|the? permission|approval to|for",
);
/// Prohibitions that have to open a clause: not "I don't render" or "don't stop taking notes".
pub(super) static IMPERATIVES: Phrases = Phrases::new(
    "stop|quit|cease|dont|never|revoke, do not, no more|longer, hold off on?, refrain from,
    can|could|would|will you please? stop|not",
);

/// Makes an order of a question: "can you stop rendering?", "don't render, ok?".
static URGINGS: Phrases = Phrases::new("can|could|would|will you, please, ok|okay|understood $");

static LEAD_INS: Phrases = Phrases::new(
    "from now|here|today on, going forward, for now, for this project, starting now|today,
    as of now, in the? future, henceforth|yes|yeah|yep|sure|but",
);
static ADVERBS: Phrases = Phrases::new(
    "now|also|always|freely|just|ever|start|begin|keep|any, go ahead and, continue to?",
);
static ARTICLES: Phrases = Phrases::new("a|an|the|any|my|our|your|more|new|some");
static CONJUNCTIONS: Phrases = Phrases::new("and|or|nor to?");

/// What may follow a grant without narrowing it to something that a hold cannot say.
static ENDINGS: Phrases = Phrases::new(
    "now|too|again|freely|yourself|automatically|anytime|please|thanks|today, thank you, as well,
    from now|here on, going forward, for now|me|us, on your own, on my|our behalf, by yourself,
    for|in|on this|the|our|my|that project|room|workspace|team|engagement|repo, for|in|on project *,
    for|in|on the * project, for|during the|this|our|my * *? $, during * $,
    here, as needed|necessary, as you see fit, at will, at any time,
    any time, whenever|when|if|as you like|want|need|wish to?, whenever|when|if needed|necessary,
    without asking|checking me? first?, without my? approval",
);

pub(super) fn read(tokens: &[Token], vocabulary: &Vocabulary) -> Option<DelegationReading> {
    let mut revoked = Vec::new();
    let mut granted = None;
    let mut start = 0;
    for sentence in tokens.split_inclusive(Token::ends_sentence) {
        let end = start + sentence.len();
        let is_question = Cursor(&tokens[end - 1..]).at_question();
        if !is_question || URGINGS.occurs_in(sentence) {
            revocations(sentence, vocabulary, &mut revoked);
        }
        if !is_question {
            granted = granted.or_else(|| Some((grant(Cursor(sentence), vocabulary)?, start, end)));
        }
        start = end;
    }
    if !revoked.is_empty() {
        return Some(DelegationReading { action: DelegationAction::Revoke, capabilities: revoked });
    }
    let (name, start, end) = granted?;
    (!context::undermines(&tokens[..start], &tokens[end..], vocabulary)).then(|| {
        DelegationReading { action: DelegationAction::Grant, capabilities: vec![name.to_owned()] }
    })
}

pub(super) fn revocations(sentence: &[Token], vocabulary: &Vocabulary, revoked: &mut Vec<String>) {
    let mut cursor = Cursor(sentence);
    let mut opens_clause = true;
    while let Some(token) = cursor.peek() {
        if cursor.eat(&PROHIBITIONS) || opens_clause && cursor.eat(&IMPERATIVES) {
            opens_clause = false;
            while let Some(name) = capability(&mut cursor, vocabulary) {
                remember(revoked, name.to_owned());
                opens_clause = cursor.eat_pause() | cursor.eat(&CONJUNCTIONS);
                if !opens_clause {
                    break;
                }
            }
        } else if !(opens_clause && (cursor.eat(&LEAD_INS) || cursor.eat(&OPENERS))) {
            opens_clause = token.ends_clause() || token.is("but");
            cursor = cursor.after(1);
        }
    }
}

/// The capability that a sentence grants. Of a list, the first, since a hold is for one.
fn grant<'a>(mut cursor: Cursor, vocabulary: &'a Vocabulary) -> Option<&'a str> {
    while !cursor.eat(&PERMISSIONS) {
        (cursor.eat(&LEAD_INS) || cursor.eat(&OPENERS) || cursor.eat_pause()).then_some(())?;
    }
    let name = capability(&mut cursor, vocabulary)?;
    while !cursor.at_sentence_end() {
        let is_harmless = cursor.eat(&ENDINGS)
            || cursor.eat_pause()
            || cursor.eat_if(|token| token.is("and"))
                && capability(&mut cursor, vocabulary).is_some();
        is_harmless.then_some(())?;
    }
    Some(name)
}

/// Moves past adverbs and the longest phrase of any capability.
fn capability<'a>(cursor: &mut Cursor, vocabulary: &'a Vocabulary) -> Option<&'a str> {
    let mut rest = *cursor;
    loop {
        if let Some(name) = phrase(&mut rest, vocabulary) {
            *cursor = rest;
            return Some(name);
        }
        rest.eat(&ADVERBS).then_some(())?;
    }
}

/// Moves past the longest phrase of any capability.
pub(super) fn phrase<'a>(cursor: &mut Cursor, vocabulary: &'a Vocabulary) -> Option<&'a str> {
    let start = *cursor;
    // Nearly every phrase is ruled out by its first letter, which all forms of a word share.
    let letter = start.peek()?.letters().next();
    let (capability, after) = vocabulary
        .capabilities
        .iter()
        .flat_map(|capability| capability.phrases.iter().map(move |words| (capability, words)))
        .filter(|(_, words)| words.first().is_none_or(|it| it.len() < 2 || Some(it[0]) == letter))
        .filter_map(|(capability, words)| Some((capability, after_phrase(start, words)?)))
        .min_by_key(|(_, after)| after.remaining())?;
    *cursor = after;
    Some(&capability.name)
}

fn after_phrase<'a>(mut cursor: Cursor<'a>, words: &Words) -> Option<Cursor<'a>> {
    for (index, word) in words.iter().enumerate() {
        while !cursor.eat_if(|token| is_form_of(token, word)) {
            (index > 0 && cursor.eat(&ARTICLES)).then_some(())?;
        }
    }
    Some(cursor)
}

/// Whether a token is the word itself, its singular or plural, or its "-ing" form.
pub(super) fn is_form_of(token: &Token, word: &[u8]) -> bool {
    let spells =
        |stem: &[u8], suffix: &[u8]| token.letters().eq(stem.iter().chain(suffix).copied());
    let Some((&last, stem)) = word.split_last() else { return false };

    spells(word, b"")
        || spells(word, b"s")
        || spells(word, b"ing")
        || spells(word, &[last, b'i', b'n', b'g'])
        || last == b's' && spells(stem, b"")
        || last == b'e' && spells(stem, b"ing")
}
