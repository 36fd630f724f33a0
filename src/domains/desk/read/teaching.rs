//! What a person wants remembered, and for whom.

use crate::{
    domains::desk::{
        events::Scope,
        reading::{Nature, Prompt, Teaching},
    },
    text::{
        normalise::normalise,
        phrases::Phrases,
        token::{Kind, Token, tokenise},
    },
};

/// A trigger has to open the text: "I can't remember that name" teaches nothing.
const TRIGGERS: &[(&str, Prompt)] = &[
    ("teach:", Prompt::Told),
    ("always remember that", Prompt::Told),
    ("always remember", Prompt::Told),
    ("remember that", Prompt::Told),
    ("remember:", Prompt::Told),
    ("note that", Prompt::Told),
    ("correction:", Prompt::Told),
    ("actually", Prompt::Corrected),
];
/// From reader version 2.
#[rustfmt::skip]
const LATER_TRIGGERS: &[(&str, Prompt)] = &[
    ("don't forget that", Prompt::Told), ("don’t forget that", Prompt::Told), ("dont forget that", Prompt::Told),
    ("do not forget that", Prompt::Told), ("don't forget:", Prompt::Told), ("keep in mind that", Prompt::Told),
    ("bear in mind that", Prompt::Told), ("that's wrong", Prompt::Corrected), ("that’s wrong", Prompt::Corrected),
    ("thats wrong", Prompt::Corrected), ("that is wrong", Prompt::Corrected), ("that's not right", Prompt::Corrected),
    ("that’s not right", Prompt::Corrected), ("that is not right", Prompt::Corrected),
    ("that's incorrect", Prompt::Corrected), ("that is incorrect", Prompt::Corrected),
    ("you're wrong", Prompt::Corrected), ("wrong", Prompt::Corrected), ("not quite", Prompt::Corrected),
];
const COURTESIES: &[&str] = &["please", "also", "and", "oh", "ok", "no", "can you", "could you"];

const PAUSES: [char; 7] = [',', ':', '.', '!', ';', '-', '—'];

static OWN: Phrases = Phrases::new("i|im|ive|id|my|mine|me");
static SHARED: Phrases = Phrases::new(
    "we|weve|our|ours|us|everyone, this|the project|repo|repository|codebase|team, project convention",
);
/// Preferences, constraints and decisions, stated in passing.
static REMARKS: Phrases = Phrases::new(
    "i|we prefer|always|never|usually|decided|agreed|dislike, i|we dont like, id rather,
    in this project|repo",
);
static STATEMENTS: Phrases = Phrases::new("i|we|the|my|our");
static WISHES: Phrases = Phrases::new("i|we want|need|meant|would|should");
static REMINDERS: Phrases = Phrases::new(
    "revisit|todo, want|need|plan|meant to, come|get back to, next time|session, follow up",
);
static PROGRESS: Phrases = Phrases::new(
    "in progress, im|were|am|are still|currently? working on, under way, underway, halfway, half done",
);

/// A teaching in something said to the desk, whose own words start at `start`.
pub(super) fn read(text: &str, start: usize, reader: u16) -> Option<Teaching> {
    let (prompt, rest) =
        trigger(&text[start..], reader).unwrap_or((Prompt::Remarked, &text[start..]));
    let normal = normalise(rest);
    let tokens = tokenise(&normal);
    let is_question = rest.trim_end().ends_with('?');
    let is_teaching = match prompt {
        // "Remember that bug?" asks, and "can you remember that we…?" tells.
        Prompt::Told => {
            !is_question || !text[start..].trim_start().to_lowercase().starts_with("rem")
        }
        Prompt::Corrected => !is_question && STATEMENTS.opens(&tokens) && !WISHES.opens(&tokens),
        Prompt::Remarked => !is_question && REMARKS.opens(&tokens),
    };
    let has_words = tokens.iter().any(|token| token.kind == Kind::Word);
    (is_teaching && has_words).then(|| teaching(text.len() - rest.len(), &tokens, prompt, reader))
}

/// A text that is known to be a teaching, with or without a trigger.
pub(crate) fn taught(text: &str, reader: u16) -> Teaching {
    let rest = trigger(text, reader).map_or(text, |(_, rest)| rest);
    teaching(text.len() - rest.len(), &tokenise(&normalise(rest)), Prompt::Told, reader)
}

fn teaching(start: usize, tokens: &[Token], prompt: Prompt, reader: u16) -> Teaching {
    let scope = match (OWN.occurs_in(tokens), SHARED.occurs_in(tokens)) {
        (true, false) => Some(Scope::User),
        (false, true) => Some(Scope::Project),
        _ => None,
    };
    let is_percent_done = tokens.windows(4).any(|run| {
        (run[0].is("is") || run[0].is("now")) && run[1].is("at") && run[3].text == "%"
            || run[2].text == "%" && (run[3].is("done") || run[3].is("complete"))
    });
    let nature = match () {
        () if is_percent_done || PROGRESS.occurs_in(tokens) => Nature::Progress,
        () if REMINDERS.occurs_in(tokens) => Nature::Reminder,
        () => Nature::Standing,
    };
    let start_byte = u32::try_from(start).unwrap_or(u32::MAX);
    Teaching { reader, start_byte, scope, nature, prompt }
}

/// The trigger that opens a text, and what follows it.
fn trigger(text: &str, reader: u16) -> Option<(Prompt, &str)> {
    let mut rest = text.trim_start();
    while let Some(more) = COURTESIES.iter().find_map(|courtesy| after(rest, courtesy)) {
        rest = more;
    }
    let own = TRIGGERS.iter().find_map(|&(trigger, prompt)| Some((prompt, after(rest, trigger)?)));
    let later = LATER_TRIGGERS.iter().filter(|_| reader >= 2).find_map(|&(trigger, prompt)| {
        // "Wrong answers cost a point" corrects nothing.
        let next = rest.get(trigger.len()..)?;
        let is_set_apart = prompt == Prompt::Told || next.trim_start().starts_with(PAUSES);
        rest[..trigger.len()].eq_ignore_ascii_case(trigger).then_some(())?;
        let words = next.trim_start_matches(|c: char| c.is_whitespace() || PAUSES.contains(&c));
        (is_set_apart && words.len() < next.len()).then_some((prompt, words))
    });
    own.or(later)
}

fn after<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | ':');
    let (head, rest) = text.split_at_checked(opening.len())?;
    let is_whole = opening.ends_with(':') || rest.is_empty() || rest.starts_with(is_gap);
    (head.eq_ignore_ascii_case(opening) && is_whole).then(|| rest.trim_start_matches(is_gap))
}
