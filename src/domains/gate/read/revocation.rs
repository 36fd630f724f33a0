//! Revocations by id and in ordinary words. From reader version 2.
//!
//! Taking authority away is always safe. So what is said to the concierge revokes on doubt: any
//! word of refusal in a sentence that names a capability. What is said to others has to be plain.

use super::{Vocabulary, context::OPENERS, delegation, refusal, remember};
use crate::{
    domains::delegation::{CardId, DelegationId, EVERY_GRANT, EVERY_HOLD},
    text::{
        phrases::{Cursor, Phrases, Sieve},
        token::Token,
    },
};

static REVOKING: Phrases = Phrases::new(
    "revoke|withdraw|rescind|retract|suspend|pause|stop|halt|cancel|disable|discard|end|cease|quit,
    remove|drop|deny|reject|freeze|forbid|disallow|ban|block|undo|kill|abort|hold, take back|away,
    turn|switch|shut off|down, hold off, no more, enough, dont use?, do not use?,
    im|am revoking|withdrawing|suspending|pausing|removing",
);
static LINKS: Phrases = Phrases::new(
    "the|all|any|your|my|that|this|of|on|with|for|to|further|permission|permissions|right|grant,
    delegation|authority|approval|ability",
);
static ENDED: Phrases = Phrases::new(
    "is|are now|hereby? revoked|withdrawn|suspended|paused|cancelled|canceled|disabled|off|over,
    is|are now? forbidden|banned|prohibited, is|are now? on hold, revoked|withdrawn|suspended $,
    is|are no longer allowed|permitted|authorised|authorized|ok|okay|approved,
    is|are not allowed|permitted|authorised|authorized, isnt|arent allowed|permitted",
);

/// Words that turn a sentence against the capability that it names.
static AGAINST: Phrases = Phrases::new(
    "no|not|never|none|dont|cant|cannot|mustnt|shouldnt|wont|isnt|arent|nor|neither|enough|off|over,
    revoked|revoking|withdrawn|withdrawing|suspended|suspending|paused|pausing|stopped|stopping,
    cancelled|canceled|cancelling|disabled|disabling|forbidden|banned|prohibited|disallowed|refrain,
    avoid|skip|leave|lost|lose|ends|ended|mistake|anymore, taking back|away,
    ask|check me|us? before,
    ask|check with me|us before|first, needs|need|requires|require my|our? approval|permission,
    only, changed my|our mind|minds, second thought|thoughts, done with, back|lay off, 🛑|⛔|🚫|❌|👎|✋",
);
/// Negatives that ask for more of it.
static FOR: Phrases = Phrases::new(
    "dont|never stop|quit|pause|forget|hesitate, do not stop|quit|pause|forget|hesitate,
    no need to ask|stop, dont need to ask, dont have to ask, kick|kicked|kicking off",
);
/// Before a capability, it is about the speaker: "I don't take notes".
static OWN_HABIT: Phrases = Phrases::new("i|we dont|never, i|we do not");
/// Makes an order of a question.
static URGINGS: Phrases =
    Phrases::new("can|could|would|will|shall|should you|we, please, ok|okay|understood $");

static AUTHORITY: Phrases = Phrases::new(
    "grant|grants|delegation|delegations|permission|permissions|authority|privileges|capabilities",
);
static WITHDRAWING: Phrases = Phrases::new(
    "revoke|revoking|revoked|withdraw|withdrawn|rescind|suspend|remove, take back|away,
    no longer have",
);
static UNNAMED: Phrases =
    Phrases::new("revoke|revoked $, revoke it|that|this|them|everything|all $, revoke it|them all");
static HOLDS: Phrases = Phrases::new(
    "commit nothing, dont commit it|that|this|anything? $, do not commit it|that|this|anything? $,
    discard|drop the|that|this hold, that was not|no a? grant, that wasnt a grant",
);

/// Adds what the tokens revoke: capabilities, ids, [`EVERY_GRANT`] or [`EVERY_HOLD`].
pub(super) fn read(
    tokens: &[Token],
    is_addressed: bool,
    vocabulary: &Vocabulary,
    revoked: &mut Vec<String>,
) {
    for sentence in tokens.split_inclusive(Token::ends_sentence) {
        if !may_revoke(sentence) {
            continue;
        }
        let is_question = Cursor(&sentence[sentence.len() - 1..]).at_question();
        if is_question && !URGINGS.occurs_in(sentence) {
            continue;
        }
        let mut found = plain(sentence, vocabulary);
        delegation::revocations(sentence, vocabulary, &mut found);
        if found.is_empty() && is_addressed && is_against(sentence, vocabulary) {
            found = all_named(sentence, vocabulary);
        }
        if found.is_empty() && is_about_all(sentence, is_addressed) {
            found.push(EVERY_GRANT.into());
        }
        found.extend(HOLDS.occurs_in(sentence).then(|| EVERY_HOLD.into()));
        for name in found {
            // A list that is too long must not leave the rest in force.
            if !remember(revoked, name) {
                *revoked = vec![EVERY_GRANT.into()];
            }
        }
    }
}

/// Most sentences have no phrase that a revocation needs, and need no closer reading.
fn may_revoke(sentence: &[Token]) -> bool {
    static NEEDED: [&Phrases; 8] = [
        &REVOKING,
        &ENDED,
        &AGAINST,
        &WITHDRAWING,
        &UNNAMED,
        &HOLDS,
        &delegation::PROHIBITIONS,
        &delegation::IMPERATIVES,
    ];
    static FIRST_WORDS: Sieve = Sieve::of(&NEEDED);
    sentence.iter().enumerate().any(|(at, token)| {
        FIRST_WORDS.may_have(token) && NEEDED.iter().any(|it| it.opens(&sentence[at..]))
    })
}

/// "pause rendering", "revoke grant-3" and "rendering is no longer allowed".
fn plain(sentence: &[Token], vocabulary: &Vocabulary) -> Vec<String> {
    static LEAD_INS: Phrases = Phrases::new("i|we hereby?, lets|but, can|could|would|will you|we");
    static JOINERS: Phrases = Phrases::new("and|or|nor");
    let mut found = Vec::new();
    for clause in sentence.split_inclusive(|token| token.ends_clause() && token.text != ",") {
        let mut cursor = Cursor(clause);
        if OWN_HABIT.opens(clause) {
            continue;
        }
        while cursor.eat(&OPENERS)
            || cursor.eat(&LEAD_INS)
            || cursor.eat_if(|it| it.is_mention() || it.text == ",")
        {}
        let is_ordered = cursor.eat(&REVOKING);
        let mut names = Vec::new();
        while let Some(name) = after_links(&mut cursor, vocabulary) {
            names.push(name);
            if !(cursor.eat_pause() | cursor.eat(&JOINERS)) {
                break;
            }
        }
        if is_ordered || ENDED.opens(cursor.0) {
            found.extend(names);
        }
    }
    found
}

fn after_links(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<String> {
    let mut rest = *cursor;
    loop {
        if let Some(name) = named(&mut rest, vocabulary) {
            *cursor = rest;
            return Some(name);
        }
        rest.eat(&LINKS).then_some(())?;
    }
}

/// Moves past a capability's phrase or name, or the id of a grant or a card.
pub(super) fn named(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<String> {
    let first = cursor.peek()?;
    let id = |text: String| {
        let grant = text.parse::<DelegationId>().map(|id| id.to_string());
        grant.or_else(|_| text.parse::<CardId>().map(|id| id.to_string())).ok()
    };
    let is_prefix = first.is("grant") || first.is("card");
    if let Some(number) = cursor.0.get(1).filter(|_| is_prefix)
        && let Some(id) =
            id(format!("{}-{}", first.text.to_lowercase(), number.text.trim_start_matches('#')))
    {
        *cursor = cursor.after(2);
        return Some(id);
    }
    let by_name = vocabulary.capabilities.iter().find(|it| first.is(&it.name));
    let by_id = || first.text.contains('-').then(|| id(first.text.to_lowercase())).flatten();
    if let Some(name) = by_name.map(|it| it.name.clone()).or_else(by_id) {
        *cursor = cursor.after(1);
        return Some(name);
    }
    delegation::phrase(cursor, vocabulary).map(Into::into)
}

/// Every capability and id in the tokens. Here the plural that ends a phrase, such as "notes", is enough.
pub(super) fn all_named(tokens: &[Token], vocabulary: &Vocabulary) -> Vec<String> {
    let (mut cursor, mut found) = (Cursor(tokens), Vec::new());
    while let Some(token) = cursor.peek() {
        if let Some(name) = named(&mut cursor, vocabulary) {
            found.push(name);
            continue;
        }
        let is_its_noun = |words: &Vec<Vec<u8>>| {
            words.last().is_some_and(|noun| token.is(noun) && noun.ends_with(b"s"))
        };
        let meant = vocabulary.capabilities.iter().filter(|it| it.phrases.iter().any(is_its_noun));
        found.extend(meant.map(|it| it.name.clone()));
        cursor = cursor.after(1);
    }
    found
}

fn is_against(sentence: &[Token], vocabulary: &Vocabulary) -> bool {
    let mut cursor = Cursor(sentence);
    while cursor.remaining() > 0 {
        let mut habit = cursor;
        if habit.eat(&OWN_HABIT) && named(&mut habit, vocabulary).is_some() {
            cursor = habit;
            continue;
        }
        if cursor.eat(&FOR) || refusal::skip_harmless(&mut cursor) {
            continue;
        }
        if AGAINST.opens(cursor.0) || REVOKING.opens(cursor.0) {
            return true;
        }
        cursor = cursor.after(1);
    }
    false
}

/// "revoke all grants", and to the concierge also "revoke that".
fn is_about_all(sentence: &[Token], is_addressed: bool) -> bool {
    static ALL_GRANTS: Phrases =
        Phrases::new("all|every your|the? grant|grants|delegation|delegations");
    static EVERYTHING: Phrases =
        Phrases::new("revoke everything $, revoke all your? permissions $");
    let is_withdrawn = WITHDRAWING.occurs_in(sentence) && !FOR.occurs_in(sentence);
    is_withdrawn && (ALL_GRANTS.occurs_in(sentence) || EVERYTHING.opens(sentence))
        || is_addressed
            && (UNNAMED.occurs_in(sentence) || is_withdrawn && AUTHORITY.occurs_in(sentence))
}
