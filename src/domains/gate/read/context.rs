//! Whether the words around a request or a grant leave it standing.

use super::{Vocabulary, refusal};
use crate::text::{
    phrases::{Cursor, Phrases},
    token::{Kind, Token},
};

/// What people say before getting to the point.
pub(crate) static OPENERS: Phrases = Phrases::new(
    "please|pls|plz|kindly|just|now|also|and|so|then|actually|well|oh|ah|um|hmm|btw|fyi|anyway,
    hi|hey|hello|yo|morning there|all|team?, good morning|afternoon|evening, concierge|bot,
    ok|okay|k|alright|cool, right|great|good|nice|perfect|fine $, all right, thanks|thx, thank you,
    sorry, by the way, one more thing, quick one|question|favor|favour, urgent|asap,
    before i forget",
);

/// Conditions, delays and second thoughts.
pub(crate) static HEDGES: Phrases = Phrases::new(
    "if|unless|provided|assuming|suppose|imagine, as soon|long as, in case,
    later|tomorrow|tonight|eventually|someday|afterwards, next|this week|month|weekend|time|evening,
    monday|tuesday|wednesday|thursday|friday|saturday|sunday, at noon|midnight,
    in the morning|afternoon|evening, no need,
    in * second|seconds|min|mins|minute|minutes|hour|hours|day|days|week|weeks|bit|while,
    maybe|perhaps|hypothetically|theoretically, in theory, not yet|now|really|ready, not $,
    kidding|joking|joke|jk|sarcasm|psych, / s, yeah right, ignore|disregard, the following",
);

/// Hedges that do not reach into the next sentence: "It broke after the upgrade. Watch #5."
pub(crate) static NEAR_HEDGES: Phrases = Phrases::new(
    "until|till|when|whenever|once|after|before|only|except|otherwise|either|never|dont, do not",
);

/// Signs that the words are someone else's, or an example.
pub(crate) static REPORTS: Phrases = Phrases::new(
    "said|says|say|saying|told|tells|wrote|writes|asked|asks|suggested|suggests|claims|reads,
    according to, quote|quoting|example|e.g|eg|syntax|usage|typed|type|typing|pasted|forwarded",
);

/// Whether anything before or after a passage makes it conditional, second-hand or taken back.
pub(super) fn undermines(before: &[Token], after: &[Token], vocabulary: &Vocabulary) -> bool {
    let has_mark = |tokens: &[Token]| {
        tokens.iter().any(|token| token.is_quote_mark() || token.text.starts_with('~'))
    };
    let own_sentence =
        before.rsplit(|token| matches!(token.text, "." | "!" | "?")).next().unwrap_or_default();
    [before, after]
        .iter()
        .any(|side| HEDGES.occurs_in(side) || REPORTS.occurs_in(side) || names_time(side))
        || NEAR_HEDGES.occurs_in(own_sentence)
        || NEAR_HEDGES.occurs_in(after)
        || has_mark(before) && has_mark(after)
        || introduces(before)
        || refusal::is_in(after, vocabulary)
}

fn names_time(tokens: &[Token]) -> bool {
    tokens
        .windows(2)
        .any(|pair| pair[0].is("at") && pair[1].text.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether the tokens end as "from the log:" does, so that what follows is shown, not said.
fn introduces(before: &[Token]) -> bool {
    let Some(last) = before.iter().rposition(|token| token.kind != Kind::Stop) else {
        return false;
    };
    before[last].text == ":" && !is_all(last_clause(&before[..last]), &OPENERS)
}

fn last_clause<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    tokens.rsplit(Token::ends_clause).next().unwrap_or_default()
}

fn is_all(tokens: &[Token], phrases: &Phrases) -> bool {
    let mut cursor = Cursor(tokens);
    cursor.eat_all(phrases);
    cursor.remaining() == 0
}
