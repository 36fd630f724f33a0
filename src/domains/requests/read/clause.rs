//! A message as clauses of words that keep their places, since a value is stored as its place.

use crate::{
    domains::requests::events::Span,
    text::token::{Kind, Token, hash},
};

const OPENING_MARKS: [char; 7] = ['(', '[', '"', '\'', '`', '*', '“'];
const CLOSING_MARKS: [char; 13] =
    [')', ']', '"', '\'', '`', '*', '”', ',', '.', ';', ':', '!', '?'];
const CLAUSE_ENDS: [char; 8] = [')', ']', ',', '.', ';', ':', '!', '?'];

#[derive(Default)]
pub(super) struct Clause<'a> {
    pub words: Vec<Token<'a>>,
    /// Where each word starts in the message.
    starts: Vec<usize>,
    pub is_question: bool,
    /// It ends in a colon.
    pub introduces: bool,
}

impl Clause<'_> {
    /// Of part of a word, which has to be a slice of it.
    pub(super) fn span_in(&self, word: usize, part: &str) -> Span {
        let start = self.starts[word] + self.words[word].text.rfind(part).unwrap_or(0);
        Span { start: start as u32, end: (start + part.len()) as u32 }
    }

    pub(super) fn span(&self) -> Span {
        let last = self.words.len() - 1;
        Span {
            start: self.starts[0] as u32,
            end: (self.starts[last] + self.words[last].text.len()) as u32,
        }
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.words.extend(&other.words);
        self.starts.extend(&other.starts);
        self.is_question |= other.is_question;
    }
}

/// No clause is empty. `key="some words"` is one word.
pub(super) fn split(text: &str, within: Span) -> Vec<Clause<'_>> {
    let (mut clauses, mut at) = (vec![Clause::default()], within.start as usize);
    let text = &text[..within.end as usize];
    while let Some(skipped) = text[at..].find(|c: char| !c.is_whitespace()) {
        let (follows_line, start) = (text[at..at + skipped].contains('\n'), at + skipped);
        let (raw, quoted_bytes) = raw_word(&text[start..]);
        at = start + raw.len();
        let opened = raw.trim_start_matches(OPENING_MARKS);
        let lead = raw.len() - opened.len();
        let word = &opened
            [..opened.trim_end_matches(CLOSING_MARKS).len().max(quoted_bytes.saturating_sub(lead))];
        let (marks, is_dash) = (&opened[word.len()..], word.chars().all(|c| "-–—".contains(c)));
        let opens_reason = ["because", "since", "cause", "cos", "bc", "due"]
            .iter()
            .any(|it| word.eq_ignore_ascii_case(it));
        if follows_line
            || opens_reason
            || raw.starts_with(['(', '['])
            || is_dash && !word.is_empty()
        {
            clauses.push(Clause::default());
        }
        let Some(clause) = clauses.last_mut() else { break };
        if !is_dash {
            let token = Token {
                text: word,
                kind: Kind::Word,
                hash: hash(word.as_bytes()),
                quoted: false,
                literal: false,
            };
            clause.words.push(token);
            clause.starts.push(start + lead);
        }
        let marks = if word.is_empty() { raw } else { marks };
        (clause.is_question, clause.introduces) = (marks.contains('?'), marks.contains(':'));
        if marks.contains(CLAUSE_ENDS)
            && !(word.is_empty() && marks.contains('?') && clause.words.is_empty())
        {
            clauses.push(Clause::default());
        }
    }
    // A question mark that stands alone belongs to the clause before it.
    for index in (1..clauses.len()).rev() {
        clauses[index - 1].is_question |=
            clauses[index].words.is_empty() && clauses[index].is_question;
    }
    clauses.retain(|clause| !clause.words.is_empty());
    clauses
}

/// The word that the text opens with, and how much of it a quoted value takes up.
fn raw_word(text: &str) -> (&str, usize) {
    let end_from =
        |from: usize| from + text[from..].find(char::is_whitespace).unwrap_or(text.len() - from);
    let value = text[..end_from(0)].find("=\"").map(|at| at + 2);
    let quoted = value.and_then(|value| Some(value + text[value..].find('"')? + 1)).unwrap_or(0);
    (&text[..end_from(quoted)], quoted)
}
