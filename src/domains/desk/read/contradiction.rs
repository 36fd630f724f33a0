//! Whether two teachings are on one subject, and if so whether they disagree.
//!
//! It goes by wording, and errs towards keeping both: a wrong match would lose a memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    domains::desk::reading::Teaching,
    text::words::{is_in, split, stem, stems},
};

const NEGATIONS: &str =
    "not never no dont doesnt isnt arent cant wont shouldnt mustnt avoid stopped";
/// Left out with a negation, as in "no longer", or because they only say whose teaching it is.
const UNSPOKEN: &str = "longer project repo personally instead";
/// Verbs that choose the thing after them.
const CHOOSING: &str = "prefer prefers like likes want use uses";
/// What follows one of these is turned down, and is no part of what is claimed.
const CONTRASTS: [&str; 4] = [", not ", " and not ", " instead of ", " rather than "];
const LEAD_INS: [&str; 2] = ["from now on", "going forward"];
const COPULAS: &str = "is are";

/// Words of which only one can hold for one subject. Those joined by `/` mean the same.
const ALTERNATIVES: &[&str] = &[
    "monday tuesday wednesday thursday friday saturday sunday weekend weekday",
    "hourly/hour daily/day nightly/night weekly/week monthly/month morning evening",
    "terse/short/brief/concise verbose/long/detailed/thorough",
    "formal casual/informal",
    "tabs spaces",
    "dark light",
    "single double",
    "enabled disabled",
    "allowed forbidden",
    "before after",
    "public private",
    "rebase merge squash",
    "npm yarn pnpm bun",
    "vim/neovim emacs vscode",
    "metric imperial",
];

/// From reader version 2: what says that a teaching adds to an earlier one, or takes its place.
const ADDING: &str = "also too additionally another plus well";
const CORRECTING: &str =
    "actually correction wrong incorrect right quite now instead longer anymore";
/// After one of these a number is an amount. After any other word it may be a name, as in "port 80".
const BEFORE_AMOUNTS: &str = "at is are to of every after before within by for than";

/// A new teaching, to be compared with memories.
pub(crate) struct Lesson<'a> {
    claim: Claim,
    words: &'a str,
    reader: u16,
    is_addition: bool,
    is_correction: bool,
}

impl<'a> Lesson<'a> {
    /// `text` is all that was said, with any trigger.
    pub(crate) fn new(teaching: &Teaching, text: &'a str) -> Self {
        let (words, said) = (teaching.words(text), split(text));
        let has = |list| said.iter().any(|word| is_in(list, word));
        let (is_addition, is_correction) = (has(ADDING), has(CORRECTING));
        Self {
            claim: Claim::new(words),
            words,
            reader: teaching.reader,
            is_addition,
            is_correction,
        }
    }

    /// `None` if both are to be kept, and `false` if they say the same.
    pub(crate) fn contradicts(&self, memory: &str) -> Option<bool> {
        if self.reader >= 2 && spelling(self.words).eq(spelling(memory)) {
            return Some(false);
        }
        let (own, other) = (&self.claim, Claim::new(memory));
        let differs = own.contradicts(&other)?;
        if self.reader < 2 {
            return Some(differs);
        }
        let is_clear =
            own.is_negated != other.is_negated || differs && !own.has_other_label(&other);
        (!self.is_addition && (self.is_correction || is_clear)).then_some(true)
    }
}

/// The words with their signs and case, since `>= 18` is not `<= 18`, and `-r` is not `-R`.
fn spelling(text: &str) -> impl Iterator<Item = String> {
    let words = text.trim_end_matches(['.', '!', ' ']).split_whitespace().enumerate();
    words.map(|(place, word)| if place == 0 { word.to_lowercase() } else { word.into() })
}

/// A teaching, taken apart for comparison.
pub(super) struct Claim {
    words: Vec<String>,
    stems: Vec<String>,
    is_negated: bool,
    turned_down: Vec<String>,
}

impl Claim {
    pub(crate) fn new(text: &str) -> Self {
        let text = LEAD_INS.iter().fold(text.to_lowercase(), |text, it| text.replace(it, ""));
        let contrast = CONTRASTS.iter().find_map(|contrast| text.split_once(contrast));
        let (claimed, turned_down) = contrast.unwrap_or((&text, ""));
        let (mut words, turned_down) = (split(claimed), stems(&split(turned_down)));
        let is_negated = words.iter().any(|word| is_in(NEGATIONS, word));
        words.retain(|word| !is_in(NEGATIONS, word) && !is_in(UNSPOKEN, word));
        for word in words.iter_mut().filter(|word| is_in(CHOOSING, word)) {
            *word = "prefer".into();
        }
        Self { stems: stems(&words), words, is_negated, turned_down }
    }

    /// `None` if they are on different subjects, and `false` if they say the same.
    pub(crate) fn contradicts(&self, other: &Self) -> Option<bool> {
        if self.stems == other.stems && (!self.stems.is_empty() || self.words == other.words) {
            return Some(self.is_negated != other.is_negated);
        }
        let disagree = !self.is_negated
            && !other.is_negated
            && (self.reverses(other)
                || other.reverses(self)
                || self.turns_down(other)
                || other.turns_down(self)
                || self.has_other_value(other)
                || differ(self.definition(), other.definition())
                || differ(self.choice_for(), other.choice_for()));
        disagree.then_some(true)
    }

    /// Whether one has a number that may name a thing, and the other another.
    fn has_other_label(&self, other: &Self) -> bool {
        let is_number = |word: &String| word.starts_with(|c: char| c.is_ascii_digit());
        let labels = |claim: &Self| -> Vec<String> {
            // Each is a word with the numbers after it, as in "python 3 11".
            let runs = claim.words.chunk_by(|_, next| is_number(next));
            runs.filter(|run| !is_in(BEFORE_AMOUNTS, &run[0]))
                .flat_map(|run| run[1..].to_vec())
                .collect()
        };
        labels(self) != labels(other)
    }

    /// "Prefer A over B", against a preference for B, or for something else over A.
    fn reverses(&self, other: &Self) -> bool {
        let (Some((winner, loser)), Some((other_winner, other_loser))) =
            (self.preference(), other.preference())
        else {
            return false;
        };
        !loser.is_empty() && (loser == other_winner || winner == other_loser)
    }

    /// "We use A instead of B", against "we use B".
    fn turns_down(&self, other: &Self) -> bool {
        let is_mine = |stem| self.stems.contains(stem) || self.turned_down.contains(stem);
        !self.turned_down.is_empty()
            && self.turned_down.iter().all(|stem| other.stems.contains(stem))
            && other.stems.iter().all(is_mine)
    }

    fn preference(&self) -> Option<(Vec<String>, Vec<String>)> {
        let chosen = self.after_choosing()?;
        let at = chosen.iter().position(|word| is_in("over to than", word));
        let (winner, loser) = chosen.split_at(at.unwrap_or(chosen.len()));
        Some((stems(winner), stems(loser.iter().skip(1))))
    }

    fn after_choosing(&self) -> Option<&[String]> {
        Some(&self.words[self.words.iter().position(|word| word == "prefer")? + 1..])
    }

    /// The same frame, with another day, number or one of the [`ALTERNATIVES`] in it.
    fn has_other_value(&self, other: &Self) -> bool {
        let ((frame, values), (other_frame, other_values)) = (self.slots(), other.slots());
        let is_changed = |(slot, value)| other_values.get(slot).is_some_and(|it| it != value);
        frame == other_frame && !frame.is_empty() && values.iter().any(is_changed)
    }

    /// The words that are no values, and the values by their kind.
    fn slots(&self) -> (BTreeSet<String>, BTreeMap<usize, Vec<&str>>) {
        let (mut frame, mut values) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (at, word) in self.words.iter().enumerate() {
            // Before the verb it names the subject: "server 2 is in Paris".
            let names_subject = self.words[at..].iter().take(4).any(|next| is_in(COPULAS, next));
            let follows_noun = at.checked_sub(1).is_some_and(|before| {
                self.words[before] != "prefer" && !stems([&self.words[before]]).is_empty()
            });
            let is_label = follows_noun && at < 3 && at + 1 < self.words.len();
            let number = (word.starts_with(|c: char| c.is_ascii_digit()) && !is_label)
                .then_some((ALTERNATIVES.len(), word.as_str()));
            match alternative(word).or(number).filter(|_| !names_subject) {
                Some((kind, value)) => values.entry(kind).or_default().push(value),
                None if is_in("responses replies answers", word) => {}
                None => frame.push(word),
            }
        }
        (stems(frame).into_iter().collect(), values)
    }

    /// "The default branch is main": a particular thing, and the one word that it is.
    fn definition(&self) -> Option<(Vec<String>, Vec<String>)> {
        let at = self.words.iter().position(|word| is_in(COPULAS, word))?;
        let (subject, value) = (stems(&self.words[..at]), stems(&self.words[at..]));
        let is_particular = subject.len() > 1 || is_in("my our", &self.words[0]);
        (is_particular && value.len() == 1).then_some((subject, value))
    }

    /// "We use pytest for tests": the purpose, and what is chosen for it.
    fn choice_for(&self) -> Option<(Vec<String>, Vec<String>)> {
        let chosen = self.after_choosing()?;
        let (choice, purpose) = chosen.split_at(chosen.iter().position(|it| is_in("for as", it))?);
        Some((stems(purpose), stems(choice))).filter(|(purpose, _)| !purpose.is_empty())
    }
}

/// Whether two pairs of a subject and a value have the same subject and different values.
fn differ<T: PartialEq>(one: Option<(T, T)>, other: Option<(T, T)>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.0 == other.0 && one.1 != other.1)
}

fn alternative(word: &str) -> Option<(usize, &'static str)> {
    ALTERNATIVES.iter().enumerate().find_map(|(kind, values)| {
        let is_it = |value: &&str| value.split('/').any(|name| stem(name) == stem(word));
        Some((kind, values.split(' ').find(is_it)?))
    })
}
