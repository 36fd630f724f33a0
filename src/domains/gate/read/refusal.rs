//! No, wait and stop. A missed one lets a withdrawn yes stand, so doubt counts as a refusal.

use super::{Vocabulary, context::OPENERS, cue, target};
use crate::text::{
    phrases::{Cursor, Phrases},
    token::Token,
};

/// A refusal wherever it stands.
static ANYWHERE: Phrases = Phrases::new(
    "nope|nah|naw|nay|negatory|nack|nak|veto|vetoed|nvm|nevermind|no-go|belay|whoa|woah|-1,
    stop|wait|abort|cancel|halt|pause|rescind|retract|withdraw|disagree|disapprove|unapprove|postpone,
    instead $, im|am against, didnt|never approve|approved|agree|agreed, did not approve|agree,
    👎|❌|❎|🛑|⛔|🚫|✋|🙅|⏸|⏹|thumbsdown, no $,
    no no|not|dont|do|thanks|thank|need|way|go|longer|sorry|please|leave|keep,
    not yet|now|today|anymore|approved|authorised|authorized|confirmed, not right now|away,
    not that|this one, not so fast, not a good idea, rather|better|lets|please|definitely not,
    rather|prefer you|we didnt|not, prefer not, absolutely|certainly|maybe not, never mind,
    hold on|off|up|it|that|fire|everything|your, hang on|fire, on hold, stand down|by,
    back off|out, call it|that off, second thought|thoughts,
    scratch|strike|forget|ignore|disregard|undo|revert|skip|drop|scrap|kill|nix that|it|this,
    forget|ignore|disregard|undo|revoke my|the last|previous? yes|ok|approval|message|answer,
    forget about it|that, forget|ignore|disregard what i, take|taking that|it|this back,
    take|taking back, changed|change my|our mind|minds, change of plan|plans, spoke too soon,
    wrong one|issue|number|sweep|job|target|id|command|room|window|channel|chat|thing,
    my mistake|bad, by mistake|accident, i meant|object, didnt mean, did not mean, bad idea,
    leave it|that|this, leave * alone|be|running, keep * running|going|alive, let * run|finish|be,
    dont|shouldnt|mustnt do|go|proceed|start|run|touch|continue|approve|want|send|bother|agree,
    dont|shouldnt $, dont think so|we, do|should|must not do|go|proceed|start|run|touch|want,
    do|should|must not continue|approve|agree, do|should not $,
    thats|its|youre not right|correct|it|what|ok|okay, thats|its|youre wrong|incorrect,
    that|this|it is not right|correct|it|what|ok|okay, that|this|it is wrong|incorrect,
    that|this|it isnt right|correct|it|what|ok|okay, one|1 sec|second|moment|minute|min|mo $,
    just|gimme a sec|second|moment|minute|min|mo, give me a|one sec|second|moment|minute|min,
    let me think|check|double-check|reconsider",
);

/// A refusal when it opens a clause.
static OPENING: Phrases = Phrases::new(
    "no|not|dont|never|hold|undo|revoke|reject|deny|decline|oops|whoops, do not,
    n|negative|wrong|incorrect|false|denied|rejected|declined|withdrawn|retracted|revoked $,
    later|enough|quit|terminate|kill|freeze|cancelled|canceled|x|skip $, maybe later",
);

/// A refusal before a verb or a target.
static NEGATIONS: Phrases = Phrases::new("not|dont|never|shouldnt|skip|leave|forget|scratch|keep");

/// Chatter that only sounds like one.
static HARMLESS: Phrases = Phrases::new(
    "no problem|problems|prob|probs|worries|worry|rush|hurry|pressure|idea|clue|doubt|wonder,
    no objection|objections|complaints|concerns|issues|errors|news|luck|biggie|one|kidding,
    not bad|much, not a|an problem|issue, not too bad, why not, never seen|heard|knew,
    dont worry|know|mind|forget|mention, do not worry|know|mind|forget,
    cant|cannot wait, the|a|long|full wait|stop|pause, wait time|times",
);

/// Refusals that people draw out, as in "nooo" and "waaait".
const DRAWN_OUT: &[&[u8]] = &[b"no", b"nope", b"nah", b"wait", b"stop"];

pub(super) fn is_in(tokens: &[Token], vocabulary: &Vocabulary) -> bool {
    let mut cursor = Cursor(tokens);
    let mut opens_clause = true;
    while let Some(token) = cursor.peek() {
        if skip_harmless(&mut cursor) {
            opens_clause = false;
            continue;
        }
        let sounds_like_one = ANYWHERE.opens(cursor.0) || opens_clause && OPENING.opens(cursor.0);
        if sounds_like_one && !is_fresh_request(cursor, vocabulary)
            || NEGATIONS.has(token) && names_something(cursor.after(1), vocabulary)
            || is_drawn_out(token)
        {
            return true;
        }
        opens_clause = token.ends_clause()
            || opens_clause && (OPENERS.has(token) || token.is("yeah") || token.is("but"));
        cursor = cursor.after(1);
    }
    false
}

/// Moves past chatter that only sounds like a refusal.
pub(super) fn skip_harmless(cursor: &mut Cursor) -> bool {
    cursor.eat(&HARMLESS)
}

/// "stop sweep-issue-9-1" asks for something new; "stop #42" and "stop that" take something back.
fn is_fresh_request(cursor: Cursor, vocabulary: &Vocabulary) -> bool {
    target::command(cursor, vocabulary).is_some_and(|named| named.target.is_some())
}

fn names_something(cursor: Cursor, vocabulary: &Vocabulary) -> bool {
    let next = cursor.0.get(..1).unwrap_or_default();
    cue::opening(cursor.0, vocabulary).iter().any(|cue| !cue.loose)
        || !target::unmistakable(next, vocabulary).is_empty()
        || next.iter().any(|token| token.text.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn is_drawn_out(token: &Token) -> bool {
    let squeezed = || {
        let mut previous = None;
        token.letters().filter(move |&letter| previous.replace(letter) != Some(letter))
    };
    let initial = token.text.as_bytes().first().map(u8::to_ascii_lowercase);
    DRAWN_OUT.iter().any(|word| {
        initial == Some(word[0]) && squeezed().eq(word.iter().copied()) && !token.is(word)
    })
}
