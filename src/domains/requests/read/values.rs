//! A clause as an action and its values. Every word has to be accounted for.

use std::collections::BTreeMap;

use super::clause::Clause;
use crate::{
    domains::{
        gate::read::{
            context::{HEDGES, NEAR_HEDGES, OPENERS},
            intent::{COURTESIES, LEAD_INS, POLITE, PREDICATES},
        },
        policy::{Param, Policy},
        requests::events::{Flaw, SpokenCall, SpokenValue},
    },
    text::{
        phrases::{Cursor, Phrases},
        token::Token,
    },
};

static MORE_LEAD_INS: Phrases =
    Phrases::new("need|have|got to, can|could|may i, do|run a|an|the, gotta|urgently");
static CONNECTORS: Phrases =
    Phrases::new("to|in|on|into|onto|the|of|for|with|a|an|up|down|our|->|→");
/// Before a number, these may be about a time.
static OF_TIME: Phrases = Phrases::new("in|on|for");

/// An action that a clause opens with.
pub(super) struct Imperative<'a> {
    pub name: &'a str,
    pub is_polite: bool,
    /// The words that are neither a lead-in nor the cue.
    rest: Vec<usize>,
}

impl Imperative<'_> {
    /// Whether a value follows the cue at once, so that it is an ask even if it goes on badly.
    pub(super) fn has_object(&self, clause: &Clause, policy: &Policy) -> bool {
        let params = policy.params(self.name).unwrap_or_default();
        let mut words =
            self.rest.iter().map(|at| &clause.words[*at]).filter(|it| !CONNECTORS.has(it));
        words.next().is_none_or(|word| {
            params.iter().any(|it| it.pattern.is_none() && it.value_of(word.text).is_some())
        })
    }
}

pub(super) fn imperative<'a>(clause: &Clause, policy: &'a Policy) -> Option<Imperative<'a>> {
    let (mut cursor, mut is_polite) = (Cursor(&clause.words), false);
    loop {
        let start = clause.words.len() - cursor.remaining();
        let cues = policy
            .requestable()
            .flat_map(|(name, _)| policy.cues(name).map(move |cue| (name, cue)));
        let found =
            cues.filter_map(|(name, cue)| Some((name, without_cue(&clause.words, start, cue)?)));
        if let Some((name, rest)) = found.min_by_key(|(_, rest)| rest.len()) {
            let is_noun = rest.first().is_some_and(|next| PREDICATES.has(&clause.words[*next]));
            return (!is_noun).then_some(Imperative { name, is_polite, rest });
        }
        let lengths = [&POLITE, &LEAD_INS, &MORE_LEAD_INS, &OPENERS].map(|it| it.longest(cursor.0));
        is_polite |=
            lengths[0].is_some() || cursor.peek().is_some_and(|it| it.is("can") || it.is("could"));
        cursor = cursor.after(lengths.into_iter().flatten().max()?);
    }
}

/// The words after `start` but for the cue's. Its last word may come late, as in "roll api back".
fn without_cue(words: &[Token], start: usize, cue: &str) -> Option<Vec<usize>> {
    let cue: Vec<String> =
        cue.split_whitespace().map(|it| it.to_ascii_lowercase().replace('\'', "")).collect();
    let (last, opening) = cue.split_last()?;
    let after = start + opening.len();
    opening.iter().zip(words.get(start..after)?).all(|(own, word)| word.is(own)).then_some(())?;
    let reach = if opening.is_empty() { 1 } else { 3 };
    let last_at = (after..words.len()).take(reach).find(|at| words[*at].is(last))?;
    Some((after..words.len()).filter(|at| *at != last_at).collect())
}

/// The values so far, by the place of their parameter.
pub(super) struct Values<'a> {
    name: &'a str,
    params: &'a [Param],
    policy: &'a Policy,
    found: BTreeMap<usize, SpokenValue>,
}

impl<'a> Values<'a> {
    pub(super) fn of(
        action: &Imperative<'a>,
        clause: &Clause,
        policy: &'a Policy,
    ) -> Result<Self, Flaw> {
        let params = policy.params(action.name).unwrap_or_default();
        let mut values = Self { name: action.name, params, policy, found: BTreeMap::new() };
        let words: Vec<Token> = action.rest.iter().map(|at| clause.words[*at]).collect();
        let (mut index, mut label) = (0, None);
        while let Some(word) = words.get(index) {
            let is_listed =
                params.iter().any(|it| it.one_of.is_some() && it.value_of(word.text).is_some());
            let named = params.iter().position(|it| is_label(word, it));
            let courtesy = COURTESIES.longest(&words[index..]).filter(|_| !is_listed);
            if let Some((param, value)) = values.assignment(word.text) {
                values.set(param, value, clause, action.rest[index])?;
            } else if let Some(length) = courtesy {
                index += length - 1;
            } else if !is_listed
                && [&HEDGES, &NEAR_HEDGES].iter().any(|it| it.opens(&words[index..]))
                || word.is("at")
            {
                return Err(Flaw::Qualified);
            } else if named.is_some() && !is_listed {
                label = named;
            } else if is_listed || !CONNECTORS.has(word) {
                let has_connectors = words.iter().any(|it| CONNECTORS.has(it));
                let param = values.param_for(word, label.take(), has_connectors)?;
                let follows = |phrases: &Phrases| index > 0 && phrases.has(&words[index - 1]);
                if params[param].one_of.is_none()
                    && word.text.starts_with(char::is_numeric)
                    && follows(&OF_TIME)
                {
                    return Err(Flaw::Qualified);
                }
                values.set(param, word.text, clause, action.rest[index])?;
            }
            index += 1;
        }
        Ok(values)
    }

    /// `key=value`, for one of its own parameters.
    fn assignment<'w>(&self, word: &'w str) -> Option<(usize, &'w str)> {
        let (key, value) = word.split_once('=')?;
        let param = self.params.iter().position(|it| it.name.eq_ignore_ascii_case(key))?;
        Some((param, value.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value)))
    }

    /// A list or a range takes a word before a pattern does. Two alike are told apart by a label,
    /// or by their order if there is no "to" or "in" that could mean another.
    fn param_for(
        &self,
        word: &Token,
        label: Option<usize>,
        has_connectors: bool,
    ) -> Result<usize, Flaw> {
        let takes = |at: &usize| self.params[*at].value_of(word.text).is_some();
        let mut takers: Vec<usize> = (0..self.params.len()).filter(takes).collect();
        if takers.iter().any(|at| self.params[*at].pattern.is_none())
            && label.is_none_or(|it| !takes(&it))
        {
            takers.retain(|at| self.params[*at].pattern.is_none());
        }
        let free: Vec<usize> =
            takers.iter().copied().filter(|at| !self.found.contains_key(at)).collect();
        match free[..] {
            _ if let Some(label) = label.filter(|it| free.contains(it)) => Ok(label),
            [] if takers.is_empty() && !word.is("and") && !word.is("or") => Err(Flaw::UnknownWord),
            [] => Err(Flaw::Several),
            [_, _, ..] if has_connectors => Err(Flaw::Incomplete),
            [first, ..] => Ok(first),
        }
    }

    fn set(&mut self, at: usize, word: &str, clause: &Clause, place: usize) -> Result<(), Flaw> {
        let param = &self.params[at];
        let value = param.value_of(word).filter(|_| self.policy.fits_arg(self.name, word));
        let (value, span) = (value.ok_or(Flaw::UnknownWord)?, clause.span_in(place, word));
        let value = match value.as_str() {
            Some(listed) if param.one_of.is_some() => SpokenValue::Listed(listed.into()),
            Some(_) => SpokenValue::Text(span),
            None => SpokenValue::Number(span),
        };
        self.found.insert(at, value).map_or(Ok(()), |_| Err(Flaw::Several))
    }

    /// Takes the one missing value from the subject of "api is on fire".
    pub(super) fn take_subject(&mut self, clause: &Clause) {
        let mut missing = (0..self.params.len()).filter(|at| !self.found.contains_key(at));
        let (Some(at), None) = (missing.next(), missing.next()) else { return };
        let param = &self.params[at];
        let is_value =
            |word: &&Token| param.one_of.is_some() && param.value_of(word.text).is_some();
        let subject = usize::from(clause.words[0].is("the"));
        if clause.words.iter().filter(is_value).count() == 1
            && let Some(word) = clause.words.get(subject).filter(is_value)
        {
            let _ = self.set(at, word.text, clause, subject);
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.found.len() == self.params.len()
    }

    pub(super) fn into_call(self) -> SpokenCall {
        let values =
            self.found.into_iter().map(|(at, value)| (self.params[at].name.clone(), value));
        SpokenCall { name: self.name.into(), values: values.collect() }
    }
}

/// "replica", "replicas" and "environment" all name their parameter.
fn is_label(word: &Token, param: &Param) -> bool {
    let (word, name) = (word.text.to_ascii_lowercase(), param.name.to_ascii_lowercase());
    word.trim_end_matches('s') == name.trim_end_matches('s')
        || name == "env" && word == "environment"
}

/// Whether a clause only goes on with the values of the one before it: "deploy api v2, to prod".
pub(super) fn continues(clause: &Clause, name: &str, policy: &Policy) -> bool {
    let params = policy.params(name).unwrap_or_default();
    let is_value = |word: &Token| {
        let takes = |it: &Param| {
            (it.pattern.is_none() || word.text.contains(char::is_numeric))
                && it.value_of(word.text).is_some()
        };
        word.text.split_once('=').is_some_and(|(key, _)| params.iter().any(|it| it.name == key))
            || params.iter().any(takes)
    };
    let mut cursor = Cursor(&clause.words);
    while cursor.eat_if(|it| is_value(it) || params.iter().any(|param| is_label(it, param)))
        || cursor.eat(&COURTESIES)
        || cursor.eat(&CONNECTORS)
    {}
    cursor.remaining() == 0
}
