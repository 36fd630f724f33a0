//! A message as an ask: one clause that names an action, and others that give its reason.
//!
//! A reason reports on something. A clause that puts a condition, a time or a doubt on the ask is none.

use super::{
    PLAIN,
    clause::{self, Clause},
    is_ticket,
    values::{self, Imperative, Values},
};
use crate::{
    domains::{
        gate::{
            Force, Stance,
            read::{
                context::{HEDGES, NEAR_HEDGES, OPENERS, REPORTS},
                intent::COURTESIES,
                message_and_stop,
            },
        },
        policy::Policy,
        requests::events::{Flaw, Said, Span},
    },
    text::{
        normalise::normalise,
        phrases::{Cursor, Phrases},
        token::{Token, tokenise},
    },
};

/// What people say of something that has gone wrong.
static TROUBLE: Phrases = Phrases::new(
    "down|broke|broken|breaks|breaking|failed|failing|fails|failure|failures|error|errors|erroring,
     crashed|crashing|crashes|spiked|spiking|spike|slow|stuck|wedged|hanging|outage|incident|fire,
     bug|buggy|regression|regressed|500s|5xx|502s|503s|timeouts|alerts|alerting|paging|degraded,
     leaking|leak|unhealthy|overloaded|died|dying|dead|oom|ooming|flapping|started, timing out,
     cant|cannot|couldnt log|login|sign|pay|check|checkout|load|connect|reach|access|get,
     not|isnt|arent|stopped working|responding|loading",
);
/// These put an ask off or in doubt, even within a report.
static CONDITIONS: Phrases = Phrases::new(
    "if|unless|provided|assuming|suppose|imagine|later|tomorrow|tonight|eventually|someday|afterwards,
     maybe|perhaps|hypothetically|kidding|joking|joke|jk|sarcasm|psych|until|till|wait|eod|dry-run,
     as soon|long as, in case, in theory, no need, dry run, just|only a test|drill, not yet|now|really,
     next week|month|weekend|time, / s, yeah right, never mind, nevermind|nvm|overnight|pending",
);
static TIMES: Phrases = Phrases::new(
    "at|by|around|from noon|midnight|night|lunch|close, am|pm|utc|oclock|soon|shortly|first|morning,
     afternoon|evening|weekend|mon|tue|wed|thu|fri|sat|sun|during|while|whilst|subject|depending",
);
static JOINERS: Phrases =
    Phrases::new("and|or|but|then|plus|also|though|although|however|except|instead|&|+");

/// `None` if no clause opens with an action.
pub(super) fn read(text: &str, body: Span, policy: &Policy) -> Option<Said> {
    let mut clauses = clause::split(text, body);
    let found = clauses
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, values::imperative(it, policy)?)));
    // "deploy broke checkout, rollback api" has one ask.
    let (firm, loose): (Vec<_>, Vec<_>) = found.partition(|(at, it)| {
        it.has_object(&clauses[*at], policy) || Values::of(it, &clauses[*at], policy).is_ok()
    });
    let (at, first) = firm.first().or(loose.first()).map(|(at, it)| (*at, it.name))?;
    while clauses.get(at + 1).is_some_and(|next| values::continues(next, first, policy)) {
        let next = clauses.remove(at + 1);
        clauses[at].extend(&next);
    }
    let action = values::imperative(&clauses[at], policy)?;
    let said = match firm.len() {
        0 | 1 => ask(text, body, &clauses, (at, &action), policy),
        _ => Err(Flaw::Several),
    };
    Some(said.unwrap_or_else(|flaw| Said::Unclear { action: first.into(), flaw }))
}

fn ask(
    text: &str,
    body: Span,
    clauses: &[Clause],
    (at, action): (usize, &Imperative),
    policy: &Policy,
) -> Result<Said, Flaw> {
    let mut values = Values::of(action, &clauses[at], policy)?;
    let (before, after) = (with_content(&clauses[..at]), with_content(&clauses[at + 1..]));
    let (own, words) = (clauses[at].span(), normalise(body.of(text).unwrap_or_default()));
    let opens_quote = |it: &str| it.ends_with(['"', '“']);
    let is_someone_elses = tokenise(&words).iter().any(|it| it.quoted || it.text.starts_with('~'))
        || !before.is_empty() && text.get(..own.start as usize).is_some_and(opens_quote)
        || before.iter().any(|it| is_label(it));
    let wonders = clauses[at].is_question && !action.is_polite
        || clauses[at + 1..].iter().any(|it| it.is_question);
    if is_someone_elses
        || wonders
        || !before.iter().chain(&after).all(|it| is_reason(it, text, policy))
    {
        return Err(Flaw::Qualified);
    }
    if let Some(report) = before.last().filter(|it| TROUBLE.occurs_in(&it.words)) {
        values.take_subject(report);
    }
    values.is_complete().then_some(()).ok_or(Flaw::Incomplete)?;
    let spans = || before.iter().chain(&after).map(|it| it.span());
    let reason = spans()
        .next()
        .zip(spans().next_back())
        .map(|(first, last)| Span { end: last.end, ..first });
    Ok(Said::Ask { call: values.into_call(), reason })
}

fn with_content<'a, 'b>(clauses: &'a [Clause<'b>]) -> Vec<&'a Clause<'b>> {
    let has_content = |clause: &&Clause| {
        let mut words = Cursor(&clause.words);
        while words.eat(&COURTESIES) || words.eat(&OPENERS) {}
        words.remaining() > 0
    };
    clauses.iter().filter(has_content).collect()
}

/// As in "Bob, …", "todo: …" or "from the runbook: …".
fn is_label(clause: &Clause) -> bool {
    let is_report =
        TROUBLE.occurs_in(&clause.words) || clause.words.iter().any(|it| is_ticket(it.text));
    !is_report && (clause.introduces || clause.words.len() == 1)
        || clause.words[0].is_mention()
        || clause.introduces && REPORTS.occurs_in(&clause.words)
}

fn is_reason(clause: &Clause, text: &str, policy: &Policy) -> bool {
    let own = clause.span().of(text).unwrap_or_default();
    let normal = normalise(own);
    let tokens = tokenise(&normal);
    // What follows the trouble says when it began: "it broke after the deploy".
    let trouble = (0..tokens.len()).find(|at| TROUBLE.opens(&tokens[*at..]));
    let judged = &tokens[..trouble.unwrap_or(tokens.len())];
    let is_hedged = [&HEDGES, &NEAR_HEDGES, &TIMES].iter().any(|it| it.occurs_in(judged))
        || names_a_time(judged);
    let vocabulary = if trouble.is_some() { &*PLAIN } else { policy.vocabulary() };
    let (reading, stop) = message_and_stop(own, None, vocabulary);
    let takes_back = stop.is_some_and(|it| it.otherwise >= Force::Answer || !it.names.is_empty())
        || trouble.is_none()
            && (reading.reply.stance == Stance::No
                || REPORTS.occurs_in(&tokens) && !tokens[0].is("because"));
    let is_cause = tokens.first().is_some_and(|it| it.is("since"));
    !(is_hedged && !is_cause
        || takes_back
        || CONDITIONS.occurs_in(&tokens)
        || JOINERS.opens(&tokens))
}

/// Such as "at 5", "in 10", "5pm" and "17:00".
fn names_a_time(tokens: &[Token]) -> bool {
    let is_number = |token: &Token| token.text.starts_with(|c: char| c.is_ascii_digit());
    let is_clock = |it: &Token| {
        it.text.contains(':')
            || ["am", "pm"].iter().any(|end| it.text.to_ascii_lowercase().ends_with(end))
    };
    let leads = |it: &Token| ["at", "in", "by", "around", "on"].iter().any(|word| it.is(word));
    tokens.iter().any(|it| is_number(it) && is_clock(it))
        || tokens.windows(2).any(|it| leads(&it[0]) && is_number(&it[1]))
}
