//! How much a text shows of each category. Cues add up as independent signs do.

use std::cmp::Reverse;

use super::{
    CategoryWords, Menu, QUERY,
    cues::{CUES, EXPLAIN, LEAD_INS, NEGATIONS, PREDICATES, QUESTIONS, STRONG, SUBJECTS},
};
use crate::{
    domains::{desk::reading::Evidence, gate::read::LIST_MAX},
    text::{
        phrases::{Cursor, Phrases},
        token::{Token, hash},
        words::{split, stem},
    },
};

const EXPLANATION_PERCENT: u8 = 90;
/// What is left of a category's evidence where its cues are only talked about.
const MENTIONED_PERCENT: u32 = 50;
/// The same, where they are the topic of a request for an explanation.
const TOPIC_PERCENT: u32 = 30;

pub(super) struct Classified {
    /// Strongest first.
    pub evidence: Vec<Evidence>,
    pub is_negated: bool,
    /// No sentence of it asks for anything else.
    pub wants_explanation: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Request,
    Explanation,
    Question,
    Remark,
}

struct Sentence<'a> {
    /// Without its opening courtesies.
    tokens: &'a [Token<'a>],
    mood: Mood,
}

pub(super) fn classify(tokens: &[Token], menu: &Menu) -> Classified {
    let tokens: Vec<Token> = tokens.iter().map(generalised).collect();
    let sentences: Vec<Sentence> =
        tokens.split_inclusive(Token::ends_sentence).filter_map(Sentence::new).collect();
    let evidence = menu.categories.iter().map(|category| Evidence {
        category: category.name.into(),
        percent: sentences.iter().map(|it| it.evidence(category)).max().unwrap_or(0),
    });
    let mut evidence: Vec<Evidence> = evidence.filter(|found| found.percent > 0).collect();
    evidence.sort_by_key(|found| Reverse(found.percent));
    evidence.truncate(LIST_MAX);
    Classified {
        evidence,
        is_negated: sentences.iter().any(|sentence| sentence.is_negated(menu)),
        wants_explanation: sentences.iter().all(|sentence| sentence.mood == Mood::Explanation),
    }
}

/// `#42` as "issue" and `3am` or `14:00` as "oclock", so that a phrase can stand for any.
fn generalised<'a>(token: &Token<'a>) -> Token<'a> {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let hour = token.text.strip_suffix("am").or(token.text.strip_suffix("pm"));
    let hour = token.text.split_once(':').map(|(hour, _)| hour).or(hour);
    let text = match token.text.strip_prefix('#') {
        Some(number) if is_number(number) => "issue",
        _ if hour.is_some_and(is_number) => "oclock",
        _ => return *token,
    };
    Token { text, hash: hash(text.as_bytes()), ..*token }
}

/// The chance that at least one sign is right, in percent. It is never certain.
fn combined(percents: impl Iterator<Item = u8>) -> u32 {
    let doubt = percents.fold(10_000, |doubt, percent| doubt * (100 - u32::from(percent)) / 100);
    (100 - doubt.div_ceil(100)).min(99)
}

fn position(phrases: &Phrases, tokens: &[Token]) -> Option<usize> {
    (0..tokens.len()).find(|&start| phrases.opens(&tokens[start..]))
}

impl<'a> Sentence<'a> {
    fn new(tokens: &'a [Token<'a>]) -> Option<Self> {
        let mut cursor = Cursor(tokens);
        while !EXPLAIN.opens(cursor.0) && (cursor.eat(&LEAD_INS) || cursor.eat_pause()) {}
        let moods = [
            (&EXPLAIN, Mood::Explanation),
            (&QUESTIONS, Mood::Question),
            (&SUBJECTS, Mood::Remark),
        ];
        let opening = moods.into_iter().find(|(openings, _)| openings.opens(cursor.0));
        let other = if PREDICATES.opens(cursor.after(1).0) { Mood::Remark } else { Mood::Request };
        let mood = opening.map_or(other, |(_, mood)| mood);
        // "I need a security review" keeps the verb that its cue wants.
        let is_wish =
            mood == Mood::Request && tokens.iter().any(|it| it.is("need") || it.is("want"));
        let start = if is_wish && !NEGATIONS.occurs_in(tokens) { tokens } else { cursor.0 };
        (!cursor.at_sentence_end()).then_some(Self { tokens: start, mood })
    }

    fn evidence(&self, category: &CategoryWords) -> u8 {
        let own = category.cues.iter().filter(|cue| self.find(cue).is_some()).map(|_| STRONG);
        let built_in = |is_order| {
            let cues = CUES.iter().filter(|cue| cue.category == category.name);
            let cues = cues.filter(|cue| category.has_built_in_cues && cue.is_order == is_order);
            let found = cues.filter(|cue| cue.all.iter().all(|it| it.occurs_in(self.tokens)));
            combined(found.map(|cue| cue.percent))
        };
        let (own, asks, orders) = (combined(own), built_in(false), built_in(true));
        let together = |parts: &[u32]| combined(parts.iter().map(|&percent| percent as u8));
        let mentioned = together(&[asks, orders]) * MENTIONED_PERCENT / 100;
        let percent = match self.mood {
            Mood::Request => together(&[own, asks, orders]),
            Mood::Question => together(&[own, asks]).max(mentioned),
            Mood::Remark => own.max(mentioned),
            Mood::Explanation if category.name == QUERY && category.has_built_in_cues => {
                together(&[own, asks, EXPLANATION_PERCENT.into()])
            }
            Mood::Explanation => together(&[own, asks, orders]) * TOPIC_PERCENT / 100,
        };
        // "What is" opens questions of every category, so by itself it is a poor rival.
        let is_poor = category.name == QUERY && percent < STRONG.into();
        (if is_poor { percent * MENTIONED_PERCENT / 100 } else { percent }) as u8
    }

    /// Where one of a policy's phrases starts, in any form of its words.
    fn find(&self, phrase: &str) -> Option<usize> {
        let wanted = split(phrase);
        let words = self.tokens.iter().enumerate();
        let words: Vec<(usize, String)> = words
            .flat_map(|(at, token)| split(token.text).into_iter().map(move |word| (at, word)))
            .collect();
        let is_it = |run: &&[(usize, String)]| {
            run.iter().zip(&wanted).all(|((_, word), wanted)| stem(word) == stem(wanted))
        };
        words.windows(wanted.len().max(1)).find(is_it).map(|run| run[0].0)
    }

    /// A negation counts if it opens a clause or comes before the last cue is complete. Later, it
    /// is part of the subject: "fix the bug where login does not work".
    fn is_negated(&self, menu: &Menu) -> bool {
        if matches!(self.mood, Mood::Explanation | Mood::Question) {
            let mut clauses = self.tokens.split(Token::ends_clause).skip(1);
            return clauses.any(|clause| NEGATIONS.opens(clause));
        }
        let built_in = CUES.iter().filter_map(|cue| {
            cue.all.iter().try_fold(0, |last, it| Some(position(it, self.tokens)?.max(last)))
        });
        let own = menu.categories.iter().flat_map(|it| it.cues).filter_map(|cue| self.find(cue));
        let own: Vec<usize> = own.collect();
        let last_cue = built_in.chain(own.iter().copied()).max().unwrap_or(0);
        (0..self.tokens.len()).any(|at| {
            let opens_clause = self.tokens[..at].last().is_none_or(|before| {
                before.ends_clause() || ["but", "and", "actually"].iter().any(|it| before.is(it))
            });
            let is_last = Cursor(&self.tokens[at + 1..]).at_sentence_end();
            // "Stop the build" may be the very phrase that a policy routes.
            (at < last_cue || opens_clause || is_last)
                && NEGATIONS.opens(&self.tokens[at..])
                && !own.contains(&at)
        })
    }
}
