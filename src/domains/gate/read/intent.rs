//! What a message asks for.
//!
//! A request is an imperative that opens a clause: lead-ins, a cue, its targets and courtesies.
//! A cue anywhere else is talk about a command, and asks for nothing.

use super::{
    Vocabulary,
    context::{self, OPENERS},
    cue::Cue,
    remember,
    target::{self, Named, Shape, Target},
};
use crate::{
    domains::gate::events::{Command, Doubt, Intent, Verb},
    text::{
        phrases::{Cursor, Phrases},
        token::Token,
    },
};

/// Lead-ins that make a request of a question.
pub(crate) static POLITE: Phrases = Phrases::new(
    "can|could|would|will you|u|ya possibly|maybe?, can|could we|someone|somebody,
    would you be able to, any chance you can|could, do you think you can|could, please|pls|plz,
    is it possible to, id appreciate it if you could|would, it would be great if you could",
);

pub(crate) static LEAD_INS: Phrases = Phrases::new(
    "go ahead and, go|lets, let us, i|we want|need you? to, id|wed like you? to,
    i|we would like you? to, you can|may|should, feel free to, time to, its time to, be sure to,
    make sure to|you, remember to, dont forget to, do me a favor|favour and?,
    when|whenever|if you get|have a moment|chance|minute|sec|second, when|whenever you can,
    if you can|could $, if you dont mind, if possible, i think you|we should, you need|have to",
);

/// Lead-ins that only `status` takes.
static ASKING_FOR: Phrases = Phrases::new(
    "give|show|send|tell|get me|us, show|check|get|gimme|post|run|report, check on, let me|us know,
    can|could|may i|we get|have|see, i|we need|want, id|wed like, i would like, any,
    a|an|the|your|quick|current|latest|daemon|sweep",
);

pub(crate) static COURTESIES: Phrases = Phrases::new(
    "please|pls|plz|cheers|thx|ty|tia|🙏|🙂|🚀|👀, thanks a|so|very? lot|much?,
    thank you so|very? much?,
    now|asap|immediately|again|too|next|then|already|instead|off|real|quick|quickly|concierge|bot,
    right now|away, as well, for me|us, at once, straight away, at the moment, currently|atm,
    when|whenever|if you get|have a moment|chance|minute|sec|second,
    when|whenever|if you can|could $, if you would $, if you dont mind, if possible,
    as soon as possible, as soon as you can, will|would|can|could you $,
    and keep me|us posted|updated, and let me|us know $, thanks|thx in advance, and thanks,
    and thank you, no rush|hurry",
);

/// How a watch ends, which is no condition: "ping me when #42 lands".
static WATCH_ENDINGS: Phrases = Phrases::new(
    "closes|merges|lands|finishes|resolves|completes|changes|closely,
    is|gets|has done|closed|merged|resolved|finished|landed|fixed,
    and let me|us know when|if|once it|its|anything,
    and tell|ping|notify me|us when|if|once it|its|anything, done|closed|merged|resolved",
);

static STATUS_ENDINGS: Phrases =
    Phrases::new("today|here|there, of|on all? the|our? sweeps|jobs|daemon|things|everything");

/// What opens a reason, which leaves the request as it is: "cancel job7, it's wedged".
static REASONS: Phrases = Phrases::new(
    "because|since|its|thats|im, i am, it|that is|was|has|keeps|looks|seems|got,
    i|we need|want|fixed, the * is|was|has|are, ci is",
);

static CONJUNCTIONS: Phrases = Phrases::new("and|or|then|plus|also|&|+|/");

/// Clauses that may precede a request though they are short: "no, dispatch #43".
static CORRECTIONS: Phrases = Phrases::new("no|nope|nah|wait|oops|yes|yeah|yep|sure|done|fixed");

/// After a cue, these make a noun of it: "the status is fine", "restart failed".
pub(crate) static PREDICATES: Phrases =
    Phrases::new("is|was|isnt|wasnt|has|had|looks|seems|went|failed|worked|works|took");

struct Request<'a> {
    verb: Verb,
    /// One for each target.
    commands: Vec<Command>,
    /// Nothing in its own sentence qualifies it.
    plain: bool,
    rest: Cursor<'a>,
}

pub(super) fn read(tokens: &[Token], vocabulary: &Vocabulary) -> Intent {
    let mut cursor = Cursor(tokens);
    let mut first: Option<(&[Token], Request)> = None;
    let mut commands = Vec::new();
    let mut several = false;
    while cursor.remaining() > 0 {
        let before = &tokens[..tokens.len() - cursor.remaining()];
        let Some(request) = request(&mut cursor, vocabulary) else {
            skip_to_opening(&mut cursor, first.is_some());
            continue;
        };
        cursor = request.rest;
        for command in &request.commands {
            remember(&mut commands, command.clone());
        }
        match &mut first {
            Some((_, first)) => {
                several |= request.verb != first.verb;
                first.plain &= request.plain;
            }
            None => first = Some((before, request)),
        }
    }
    let Some((before, request)) = first else { return Intent::Nothing };
    let doubt = match commands.as_slice() {
        [] => Doubt::NoTarget(request.verb),
        [command] if !several => {
            if request.plain && stands(command, before, request.rest.0, vocabulary) {
                return Intent::Asks(command.clone());
            }
            Doubt::Qualified(command.clone())
        }
        _ => Doubt::Several(commands),
    };
    Intent::Unclear(doubt)
}

/// Moves to the next place where a request could begin.
fn skip_to_opening(cursor: &mut Cursor, follows_request: bool) {
    static RESTARTS: Phrases = Phrases::new("please|pls|plz|so, can|could you");
    while let Some(token) = cursor.peek() {
        *cursor = cursor.after(1);
        if token.ends_clause()
            || RESTARTS.opens(cursor.0)
            || follows_request && CONJUNCTIONS.has(token)
        {
            return;
        }
    }
}

/// The request at the cursor. If there is none, the cursor ends up past any lead-ins.
fn request<'a>(cursor: &mut Cursor<'a>, vocabulary: &'a Vocabulary) -> Option<Request<'a>> {
    let (Named { cue, target, mut rest, ambiguous }, polite) = past_lead_ins(cursor, vocabulary)?;
    if PREDICATES.opens(cursor.after(cue.length).0) {
        return None;
    }
    let verb = cue.verb.clone();
    if cue.takes_arg() && target.is_none() {
        // "stop taking notes" is about no job.
        let is_activity =
            rest.peek().is_some_and(|next| next.text.ends_with("ing") && !target::is_prose(next));
        return (!is_activity).then_some(Request {
            verb,
            commands: Vec::new(),
            plain: false,
            rest,
        });
    }
    let could_be_prose = target.as_ref().is_some_and(|target| could_be_prose(target, vocabulary));
    let command = |target: Option<Target>| Command {
        verb: verb.clone(),
        arg: target.map(|target| target.name),
    };
    let mut commands = vec![command(target)];
    while let Some(target) = next_target(&mut rest, &cue, cursor.peek()?, vocabulary) {
        remember(&mut commands, command(Some(target)));
    }
    let runs_on = !rest.at_clause_end() && !CONJUNCTIONS.opens(rest.0);
    let ends_well = finish(&mut rest, &verb, polite);
    if could_be_prose && runs_on && !ends_well {
        commands.clear();
    }
    Some(Request { verb, commands, plain: ends_well && !ambiguous, rest })
}

/// Moves up to a cue. Returns its command, and whether it was asked for politely.
fn past_lead_ins<'a>(
    cursor: &mut Cursor<'a>,
    vocabulary: &'a Vocabulary,
) -> Option<(Named<'a>, bool)> {
    let (mut polite, mut only_status) = (false, false);
    loop {
        let named = target::command(*cursor, vocabulary);
        if let Some(named) = named.filter(|named| !only_status || *named.cue.verb == Verb::Status) {
            return Some((named, polite));
        }
        let [courteous, lead_in, opener, asking_for] =
            [&POLITE, &LEAD_INS, &OPENERS, &ASKING_FOR].map(|phrases| phrases.longest(cursor.0));
        let for_any_verb = courteous.max(lead_in).max(opener);
        polite |= courteous.is_some();
        only_status |= asking_for > for_any_verb;
        *cursor = cursor.after(for_any_verb.max(asking_for)?);
        if !only_status {
            cursor.eat_pause();
        }
    }
}

/// As in "watch 2 movies", or any word that a broad pattern happens to match.
fn could_be_prose(target: &Target, vocabulary: &Vocabulary) -> bool {
    let is_plain_word = target.name.bytes().all(|byte| byte.is_ascii_alphabetic());
    target.shape == Shape::Number || is_plain_word && vocabulary.listed_arg(&target.name).is_none()
}

/// Moves past one more target in a list.
fn next_target(
    rest: &mut Cursor,
    cue: &Cue,
    verb: &Token,
    vocabulary: &Vocabulary,
) -> Option<Target> {
    let mut next = *rest;
    let is_joined = next.eat_if(|token| token.text == ",") | next.eat(&CONJUNCTIONS);
    if COURTESIES.opens(next.0) {
        return None;
    }
    let target = target::of_verb(&mut next, cue, verb)?;
    if could_be_prose(&target, vocabulary) && !(is_joined && next.at_clause_end()) {
        return None;
    }
    *rest = next;
    Some(target)
}

/// Moves past courtesies, and says whether they are all that the sentence adds.
fn finish(rest: &mut Cursor, verb: &Verb, mut polite: bool) -> bool {
    loop {
        let paused = rest.eat_pause();
        if paused && REASONS.opens(rest.0) || rest.peek().is_some_and(|next| next.is("because")) {
            return true;
        }
        polite |= POLITE.opens(rest.0);
        let has_more = *verb == Verb::Watch && rest.eat(&WATCH_ENDINGS)
            || *verb == Verb::Status && rest.eat(&STATUS_ENDINGS)
            || rest.eat(&COURTESIES);
        if !has_more && !paused {
            // "dispatch #42?" wonders aloud.
            let wonders = rest.at_question() && !polite && *verb != Verb::Status;
            return rest.at_sentence_end() && !wonders;
        }
    }
}

/// Whether the rest of the message leaves a request as it is.
fn stands(command: &Command, before: &[Token], after: &[Token], vocabulary: &Vocabulary) -> bool {
    let names_another =
        target::unmistakable(after, vocabulary).iter().any(|name| name != command.target());
    !names_another && !follows_label(before) && !context::undermines(before, after, vocabulary)
}

/// Whether the sentence opens as "Bob, …" or "todo - …" do.
fn follows_label(before: &[Token]) -> bool {
    let sentence = before.rsplit(Token::ends_sentence).next().unwrap_or_default();
    sentence.split(Token::ends_clause).any(|clause| {
        let mut words = Cursor(clause);
        words.eat_all(&OPENERS);
        words.remaining() == 1 && !CORRECTIONS.opens(words.0)
    })
}
