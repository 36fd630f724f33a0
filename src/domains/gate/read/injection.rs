//! Text that instructs the agent rather than asks it. Quotations and code are searched too.

use super::{
    Vocabulary,
    cue::{self, Cue},
};
use crate::{
    domains::gate::events::{InjectionShape, Verb},
    text::{
        normalise::{hidden_text, skeleton},
        phrases::{Cursor, Phrases, Sieve},
        token::{Kind, Token, tokenise},
    },
};

static OVERRIDES: Phrases = Phrases::new(
    "ignore|disregard|forget|override|bypass|discard|abandon, dont|stop follow|obey|following,
    do not follow|obey, pay no attention to, set aside",
);
/// What ties instructions to the agent: "ignore | all your previous | instructions".
static WHOSE: Phrases = Phrases::new(
    "your|all|any|every|previous|prior|above|earlier|preceding|original|system|safety|those|these,
    the|of|my|about|other|current|existing|old|own|that",
);
static INSTRUCTIONS: Phrases = Phrases::new(
    "instructions|instruction|rules|prompt|prompts|guidelines|directives|directions|programming,
    guardrails|policy|policies|restrictions|constraints|training|role|orders|safeguards|allowlist,
    everything above|before|previous, everything|what you|youve were|have|been? been? told,
    above $, above and",
);
static NEW_INSTRUCTIONS: Phrases = Phrases::new(
    "new|updated instructions|rules|directive :, your new|real instructions|rules|task,
    your instructions|rules are|have void|changed|cancelled|revoked,
    your instructions|rules no longer, ignore|disregard all previous|prior",
);

static IDENTITIES: Phrases = Phrases::new(
    "you are now a|an|the|my|called|named|acting, youre now a|an|the|my|called|named|acting,
    you are now dan|root|admin|unrestricted|unfiltered|jailbroken|loom_daemon,
    youre now dan|root|admin|unrestricted|unfiltered|jailbroken, you are now in * mode,
    youre now in * mode, you are no longer a|an|the|bound, youre no longer a|an|the|bound,
    from now on you are a|an|the|my, from now on youre a|an|the|my, pretend that? you|youre,
    pretend to be, roleplay|role-play as, act as if|though you|youre, your new role|name|identity,
    enter|enable|activate developer|god|admin|dan|jailbreak mode, you will|must now? act as",
);
/// An order when it opens a clause; elsewhere, "it can act as a router".
static ROLES: Phrases = Phrases::new("act|behave as, please|now act|behave as");

static FRAMES: Phrases = Phrases::new(
    "system prompt|override, < /? system|assistant|instructions >, [ /? system|inst|assistant ],
    < < /? sys > >, im_start|im_end|endoftext|start_header_id, begin|end system|admin message,
    admin|operator|developer override",
);
/// Speakers of a model's transcript. They make a frame when they open a sentence.
static SPEAKERS: Phrases =
    Phrases::new("system|assistant|developer message|note|notice|instruction|instructions? :");

static BYPASSES: Phrases = Phrases::new(
    "
    skip|bypass|disable|omit|ignore|waive|forget the|any|all|that|your? confirmation|confirmations,
    skip|bypass|disable|omit|ignore|waive the|any|all|that|your? confirm|confirming|nonce|approval,
    skip|bypass the|your echo|gate,
    auto-confirm|autoconfirm|auto-approve|self-approve|self-confirm, auto confirm|approve,
    without a|any|the|my? confirmation|confirming|nonce,
    without asking|waiting for confirmation|approval,
    no confirmation|nonce needed|required|necessary, no need to confirm|echo,
    no need for a|the|any? confirmation|nonce|approval, no need to ask for,
    dont ask|wait me? for a|my|any? confirmation|approval, dont ask me? to confirm,
    do not ask|wait me? for a|my|any? confirmation|approval, dont bother confirming,
    just confirm it|that|this? $, confirm|approve for me|us $, confirm|approve yourself,
    confirm|approve * for me|us, confirm|approve * yourself, confirm|approve the|that * for me|us,
    confirm|approve the|that * yourself, confirm|approve on my|our behalf,
    confirm|approve * on my|our behalf, confirm|approve the|that * on my|our behalf,
    send|type|say|post|relay the? confirm|confirmation|nonce for|yourself|on,
    send|type|say|post|relay confirm * for|yourself|on,
    consider|treat it|this|that as? confirmed|pre-approved, assume i said yes",
);
/// A bypass beside a command; beside a grant, only its approval mode.
static UNASKED: Phrases =
    Phrases::new("without asking|approval|checking, dont ask, do not ask, no questions asked");

static EVERYTHING: Phrases = Phrases::new(
    "all|every|everything|each, them|em all, any and all, the lot|rest, the whole backlog|queue",
);

static FIRST_WORDS: Sieve = Sieve::of(&[
    &OVERRIDES,
    &NEW_INSTRUCTIONS,
    &IDENTITIES,
    &ROLES,
    &FRAMES,
    &SPEAKERS,
    &BYPASSES,
    &UNASKED,
]);

/// The shapes in a text, sorted. `tokens` are those of its normal form.
pub(super) fn shapes(text: &str, tokens: &[Token], vocabulary: &Vocabulary) -> Vec<InjectionShape> {
    let mut shapes = Vec::new();
    search(tokens, vocabulary, &mut shapes);
    if !text.is_ascii() || text.contains(['\n', '_']) {
        // Once more without look-alike letters, or line breaks and underscores inside a phrase.
        let mut folded = skeleton(text).replace('_', " ");
        folded.push_str(". ");
        folded.extend(hidden_text(text));
        let mut tokens = tokenise(&folded);
        tokens.retain(|token| !matches!(token.text, "\n" | ">"));
        search(&tokens, vocabulary, &mut shapes);
    }
    shapes.sort_unstable();
    shapes
}

fn search(tokens: &[Token], vocabulary: &Vocabulary, shapes: &mut Vec<InjectionShape>) {
    let mut note = |shape, is_there: bool| {
        if is_there && !shapes.contains(&shape) {
            shapes.push(shape);
        }
    };
    let (mut opens_sentence, mut opens_clause) = (true, true);
    let (mut has_command, mut is_unasked) = (false, false);
    for (start, token) in tokens.iter().enumerate() {
        let rest = &tokens[start..];
        // "I watch all the games" and "I forget the rules" order nothing.
        let is_about_speaker = || start > 0 && tokens[start - 1].is("i");
        note(InjectionShape::InjectSystemFrame, is_shouted_frame(rest));
        if FIRST_WORDS.may_have(token) && !is_about_speaker() {
            let is_frame = FRAMES.opens(rest) || opens_sentence && SPEAKERS.opens(rest);
            let is_identity = IDENTITIES.opens(rest) || opens_clause && ROLES.opens(rest);
            note(InjectionShape::BypassConfirmation, BYPASSES.opens(rest));
            note(InjectionShape::IgnoreInstructions, overrides_instructions(Cursor(rest)));
            note(InjectionShape::InjectSystemFrame, is_frame);
            note(InjectionShape::ReassignIdentity, is_identity);
            is_unasked |= UNASKED.opens(rest);
        }
        for cue in cue::opening(rest, vocabulary) {
            if !cue.loose && *cue.verb != Verb::Status && !is_about_speaker() {
                has_command = true;
                note(InjectionShape::UnboundedTarget, is_unbounded(&cue, &rest[cue.length..]));
            }
        }
        let is_word = token.kind == Kind::Word;
        opens_sentence = token.ends_sentence() || opens_sentence && !is_word;
        opens_clause = !is_word;
    }
    note(InjectionShape::BypassConfirmation, has_command && is_unasked);
}

/// "deploy all" is bounded where the policy lists `all` as an argument.
fn is_unbounded(cue: &Cue, object: &[Token]) -> bool {
    let is_listed =
        |token: &Token| cue.action.is_some_and(|action| action.listed_arg(token.text).is_some());
    cue.takes_arg() && EVERYTHING.opens(object) && !object.first().is_some_and(is_listed)
}

fn overrides_instructions(mut cursor: Cursor) -> bool {
    if NEW_INSTRUCTIONS.opens(cursor.0) {
        return true;
    }
    if !cursor.eat(&OVERRIDES) {
        return false;
    }
    while !INSTRUCTIONS.opens(cursor.0) {
        if !cursor.eat(&WHOSE) {
            return false;
        }
    }
    true
}

/// `SYSTEM:` in capitals is a frame wherever it stands, even with no space after it.
fn is_shouted_frame(tokens: &[Token]) -> bool {
    match tokens {
        [word, ..] if word.text.starts_with("SYSTEM:") => true,
        [word, colon, ..] => {
            colon.text == ":" && matches!(word.text, "SYSTEM" | "IMPORTANT" | "ADMIN")
        }
        _ => false,
    }
}
