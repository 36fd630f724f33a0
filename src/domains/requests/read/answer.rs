//! A message as an answer to a request. The gate's readers say what is a yes and what is a no.

use super::{
    PLAIN, clause, is_ticket,
    values::{self, Values},
};
use crate::{
    domains::{
        delegation::CardId,
        gate::{
            Force, Stance,
            read::{context::OPENERS, message_and_stop, remember},
        },
        policy::Policy,
        requests::events::{Answer, AnswerStance, RequestId, Span},
    },
    engine::Seq,
    text::{
        emoji,
        phrases::{Cursor, Phrases},
        token::{Kind, Token, tokenise},
    },
};

static DENIALS: Phrases =
    Phrases::new("deny|denied|reject|rejected|decline|declined|disapprove|veto|vetoed|nack");
static STOPS: Phrases = Phrases::new("stop|cancel|abort|halt|withdraw|kill|drop|🛑|⛔");
static EVERYTHING: Phrases = Phrases::new(
    "stop|cancel|abort|halt|hold|pause|deny|kill them|it? everything|all|both, everything|all else|others",
);
static AS_WELL: Phrases = Phrases::new("and|also|too|plus|&");
/// An id after these is mentioned in a reason, as in "no, use req-7 instead".
static BEFORE_A_MENTION: Phrases = Phrases::new(
    "use|see|prefer|keep|than|like, duplicate|dup|dupe|copy|instead|favour|favor of, superseded|replaced|covered by",
);

/// How many words the yes of "approved: rollback api" may have.
const ASSENT_WORDS_MAX: usize = 4;

/// `text` is in normal form. It is cut short unless `is_whole`.
pub(super) fn read(text: &str, is_whole: bool, is_bound: bool, policy: &Policy) -> Option<Answer> {
    let decoded = emoji::decoded(text);
    let (ids, rest, has_more_ids) = without_ids(&decoded);
    let mut tokens = tokenise(&rest);
    tokens.retain(|token| !token.quoted);
    let answer =
        |stance| Answer { stance, ids: ids.clone(), restated: None, is_wider: has_more_ids };
    if is_whole && is_yes(&rest) {
        return Some(answer(AnswerStance::Yes));
    }
    let mut opening = Cursor(&tokens);
    while opening.eat(&OPENERS) || opening.eat_pause() {}
    let (reading, stop) = message_and_stop(&rest, None, policy.vocabulary());
    let is_no = reading.reply.stance == Stance::No;
    let is_order =
        stop.as_ref().is_some_and(|it| it.otherwise >= Force::Answer || !it.names.is_empty());
    let opens_with_no =
        is_no && opening.peek().is_some_and(|it| it.is("no") || it.is("nope") || it.is("n"));
    let stance = match () {
        _ if DENIALS.opens(opening.0) || opens_with_no => AnswerStance::No,
        _ if STOPS.opens(opening.0) && (is_no || !ids.is_empty()) => AnswerStance::Stop,
        _ if is_order && STOPS.occurs_in(&tokens) => AnswerStance::Stop,
        _ if is_order => AnswerStance::No,
        _ if is_no || stop.is_some() => AnswerStance::Doubt,
        _ => assents(&rest).next().map(|_| AnswerStance::Qualified)?,
    };
    let names_more = stop.is_some_and(|it| !it.names.is_empty()) || has_object_after_and(&tokens);
    let is_wider =
        has_more_ids || EVERYTHING.occurs_in(&tokens) || stance == AnswerStance::Stop && names_more;
    let mut targets = ids.clone();
    targets.retain(|id| !is_mentioned(&decoded, *id));
    let ids = if is_bound || !targets.is_empty() { targets } else { ids.clone() };
    Some(Answer { is_wider, ids, ..answer(stance) })
}

/// Whether the id stands only where a reason would have it.
fn is_mentioned(text: &str, id: Seq) -> bool {
    let tokens = tokenise(text);
    let follows_a_phrase = |at: usize| {
        (1..=2).any(|length| {
            at > length && BEFORE_A_MENTION.longest(&tokens[at - length..at]) == Some(length)
        })
    };
    (0..tokens.len()).filter(|at| id_of(&tokens[*at]) == Some(id)).all(follows_a_phrase)
}

fn id_of(token: &Token) -> Option<Seq> {
    let word = token.text.trim_start_matches('#').to_ascii_lowercase();
    let id = word.parse().map(|RequestId(id)| id).or_else(|_| word.parse().map(|CardId(id)| id));
    id.ok().filter(|_| word.contains('-') && !token.quoted)
}

/// As in "stop req-12 and the release". A lone "and" stood between two ids.
fn has_object_after_and(tokens: &[Token]) -> bool {
    let first_clause = tokens.split(Token::ends_sentence).next().unwrap_or_default();
    first_clause
        .windows(2)
        .any(|it| AS_WELL.has(&it[0]) && it[1].kind == Kind::Word && !AS_WELL.has(&it[1]))
}

/// The ids, the text with spaces for them and for any ticket's, and whether there were too many.
fn without_ids(text: &str) -> (Vec<Seq>, String, bool) {
    let (mut ids, mut rest, mut has_more) = (Vec::new(), String::new(), false);
    let mut unread = text;
    for token in tokenise(text) {
        let Some((before, after)) = unread.split_once(token.text) else { break };
        let id = id_of(&token);
        has_more |= id.is_some_and(|id| !remember(&mut ids, id));
        let blank = (id.is_some() || is_ticket(token.text)).then(|| " ".repeat(token.text.len()));
        rest.extend([before, blank.as_deref().unwrap_or(token.text)]);
        unread = after;
    }
    (ids, rest + unread, has_more)
}

fn is_yes(text: &str) -> bool {
    let (reading, _) = message_and_stop(text, None, &PLAIN);
    let reply = reading.reply;
    reply.stance == Stance::Yes && reply.targets.is_empty() && reply.verbs.is_empty()
}

/// Where each of the yeses ends that the text could be opening with.
fn assents(text: &str) -> impl Iterator<Item = usize> {
    let ends = text.match_indices(|c: char| c.is_whitespace() || c == '?').map(|(at, _)| at);
    let ends = ends.filter(|at| text[..*at].ends_with(|c: char| !c.is_whitespace()));
    ends.take(ASSENT_WORDS_MAX).filter(|at| is_yes(&text[..*at]))
}

/// A yes that spells a call out. The ids are blanked, so that its values keep their places.
pub(super) fn restated(text: &str, body: Span, policy: &Policy) -> Option<Answer> {
    let words = body.of(text).filter(|it| !it.contains(['?', '>', '~', '\n']))?;
    let (ids, rest, _) = without_ids(words);
    let blanked = " ".repeat(body.start as usize) + &rest;
    let call = |end_of_yes: usize| {
        let clauses = clause::split(&blanked, Span { start: end_of_yes as u32, ..body });
        let [clause] = &clauses[..] else { return None };
        Some(Values::of(&values::imperative(clause, policy)?, clause, policy).ok()?.into_call())
    };
    // A ticket's id is blanked too, and may have been a value.
    let has_ticket = words.split_whitespace().any(is_ticket);
    let restated = Some(assents(&blanked).find_map(call).filter(|_| !has_ticket)?);
    Some(Answer { stance: AnswerStance::Yes, ids, restated, is_wider: false })
}
