//! Small talk, the desk's own errands, and answers to its questions. Each has to be the whole text.

use super::Menu;
use crate::{
    domains::desk::{
        events::Scope,
        reading::{Choice, Errand},
    },
    text::{
        phrases::{Cursor, Phrases},
        token::{Kind, Token},
        words::{split, stems},
    },
};

static PADDING: Phrases = Phrases::new("please|oh|well|then|again|there|so|and|just");

/// Of several in one text, the earliest in this list is answered.
static PLEASANTRIES: [(Errand, Phrases); 5] = [
    (Errand::Details, Phrases::new(
        "details|expand, show|give me? the? full? details|output|text, more|full details, expand it|that",
    )),
    (Errand::Farewell, Phrases::new(
        "bye|goodbye|quit|exit, good night, see you later|tomorrow?, thats all|it for? now|today?,
        that is|will be? all, were|im done for? now|today?",
    )),
    (Errand::Thanks, Phrases::new(
        "thanks|thx|cheers|ty a|so|very? lot|much?, thank you so|very? much?, many thanks,
        much appreciated, i appreciate it|that, for the|your|all? the|your? help|update|that|this|everything",
    )),
    (Errand::Hello, Phrases::new("hi|hello|hey|morning, good morning|afternoon|evening|day, how are you")),
    (Errand::Approval, Phrases::new(
        "looks|sounds|all good|great|fine|right, that|this looks|sounds good|great|fine|right, to me,
        great|perfect|nice|cool|excellent|lgtm|good|fine|ok|okay|understood, got it, makes sense,
        nice|good|great work|job, that works|helps|helped, no problem|worries",
    )),
];

static RECALL: Phrases = Phrases::new(
    "what do you remember|recall, what did|have i tell|teach|told|taught you, recall,
    do you remember, what are my preferences, what are our|the conventions",
);
static FORGET: Phrases = Phrases::new("forget that|about|what|my|our");

static CHOICES: [(Choice, Phrases); 6] = [
    (
        Choice::No,
        Phrases::new(
            "no|nope|neither|nevermind|cancel|dont, never mind, not now, forget|leave it, do not",
        ),
    ),
    (Choice::Yes, Phrases::new("yes|yeah|yep|sure|ok|okay, go ahead, do it?, emulate|file it?")),
    (Choice::First, Phrases::new("first|former|1")),
    (Choice::Second, Phrases::new("second|latter|2")),
    (Choice::Scope(Scope::User), Phrases::new("personal|user|me|mine|myself|preference")),
    (Choice::Scope(Scope::Project), Phrases::new("project|convention|team|everyone|us")),
];
static AROUND_CHOICES: Phrases =
    Phrases::new("please|the|a|as|for|this|one|my|its|just|only|thanks, thank you, i mean|meant");

fn words<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    tokens.iter().filter(|token| token.kind == Kind::Word).copied().collect()
}

/// The rows whose phrases, with some padding, make up all of `words`.
fn made_of<T>(words: &[Token], rows: &[(T, Phrases)], padding: &Phrases) -> Option<Vec<usize>> {
    let (mut cursor, mut used) = (Cursor(words), Vec::new());
    while cursor.remaining() > 0 {
        let lengths = rows.iter().enumerate();
        let lengths = lengths.filter_map(|(row, (_, it))| Some((it.longest(cursor.0)?, row)));
        match lengths.max() {
            Some((length, row)) => {
                used.push(row);
                cursor = cursor.after(length);
            }
            None => cursor.eat(padding).then_some(())?,
        }
    }
    Some(used)
}

pub(super) fn errand(tokens: &[Token]) -> Option<Errand> {
    let words = words(tokens);
    let mut cursor = Cursor(&words);
    cursor.eat_all(&PADDING);
    let is_a_no = made_of(&words, &CHOICES[..1], &AROUND_CHOICES).is_some();
    let names_memory =
        matches!(cursor.0, [verb, id] if verb.is("forget") && id.text.starts_with("mem-"));
    if RECALL.opens(cursor.0) {
        Some(Errand::Recall)
    } else if names_memory || FORGET.opens(cursor.0) && !is_a_no {
        Some(Errand::Forget)
    } else {
        Some(PLEASANTRIES[made_of(&words, &PLEASANTRIES, &PADDING)?.into_iter().min()?].0)
    }
}

pub(super) fn answer(tokens: &[Token], menu: &Menu) -> Option<Choice> {
    let words = words(tokens);
    if let Some(rows) = made_of(&words, &CHOICES, &AROUND_CHOICES) {
        let is_question = tokens.iter().any(|token| token.kind == Kind::Question);
        let agreed = rows.first().filter(|first| rows.iter().all(|row| row == *first))?;
        return Some(CHOICES[*agreed].0.clone()).filter(|_| !is_question);
    }
    let said: Vec<String> = words.iter().flat_map(|word| split(word.text)).collect();
    let mut said = stems(&said);
    said.retain(|word| word != "one");
    let mut named = menu.categories.iter().filter(|category| {
        let own = stems(&split(&format!("{} {}", category.name, category.summary)));
        !said.is_empty() && said.iter().all(|word| own.contains(word))
    });
    named.next().filter(|_| named.next().is_none()).map(|it| Choice::Category(it.name.into()))
}
