//! An action's typed parameters.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Gate, Policy, settings::Action, whole_pattern::WholePattern};
use crate::{
    Error, Result,
    domains::gate::{Command, Verb},
    engine::is_plain_name,
    text::{
        escape,
        excerpt::{or_none, quoted},
        secrets::REDACTED,
    },
};

const PARAMS_MAX: usize = 16;
const VALUE_BYTES_MAX: usize = 1024;

/// One parameter. It has `oneOf`, `pattern`, or `min` and `max`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Param {
    /// A program takes it as `{NAME}`, and a rule as `/NAME`.
    pub name: String,
    /// The words that it allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub one_of: Option<Vec<String>>,
    /// A regular expression that the whole value has to match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<WholePattern>,
    /// The least whole number that it allows; 0 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<u64>,
    /// The greatest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<u64>,
}

/// Why no program may be given this as an argument.
pub(crate) fn unfit_argument(word: &str) -> Option<&'static str> {
    let flaws = [
        (word.trim().is_empty(), "it is empty"),
        (word.len() > VALUE_BYTES_MAX, "it is longer than 1,024 bytes"),
        (word.trim_start().starts_with(['-', '+']), "a program could take it for an option"),
        (word.contains(escape::is_hidden), "it has a character that cannot be seen"),
        (word.contains(REDACTED), "it looks like a secret, and would be masked"),
    ];
    flaws.into_iter().find_map(|(has_it, flaw)| has_it.then_some(flaw))
}

impl Param {
    pub(crate) fn is_number(&self) -> bool {
        self.one_of.is_none() && self.pattern.is_none()
    }

    /// A word as its value, spelt as the policy spells it.
    pub(crate) fn value_of(&self, word: &str) -> Option<Value> {
        if unfit_argument(word).is_some() {
            return None;
        }
        if let Some(listed) = &self.one_of {
            let exact = listed.iter().find(|it| *it == word);
            let found = exact.or_else(|| listed.iter().find(|it| it.eq_ignore_ascii_case(word)));
            return found.map(|it| it.as_str().into());
        }
        if let Some(pattern) = &self.pattern {
            return pattern.matches(word)?.then(|| word.into());
        }
        let range = self.min.unwrap_or(0)..=self.max.unwrap_or(u64::MAX);
        word.parse::<u64>().ok().filter(|number| range.contains(number)).map(Into::into)
    }

    /// Such as "api or web".
    pub(crate) fn allowed(&self) -> String {
        match (self.one_of.as_deref(), &self.pattern, self.min.unwrap_or(0), self.max) {
            (Some([others @ .., last]), ..) if !others.is_empty() => {
                format!("{} or {last}", others.join(", "))
            }
            (Some(one), ..) => one.concat(),
            (_, Some(pattern), ..) => format!("text that matches `{}`", pattern.text),
            (.., min, Some(max)) => format!("a whole number from {min} to {max}"),
            (.., min, None) => format!("a whole number from {min} up"),
        }
    }

    pub(crate) fn json_schema(&self) -> Value {
        match (&self.one_of, &self.pattern) {
            (Some(listed), _) => json!({"type": "string", "enum": listed}),
            (_, Some(it)) => json!({"type": "string", "pattern": format!("^(?:{})$", it.text)}),
            _ => {
                let mut schema = json!({"type": "integer", "minimum": self.min.unwrap_or(0)});
                self.max.into_iter().for_each(|max| schema["maximum"] = max.into());
                schema
            }
        }
    }

    fn check(&self, verb: &Verb) -> Result<()> {
        if !is_plain_name(&self.name) {
            return Err(Error::invalid("a name is up to 64 letters, digits, `_` and `-`"));
        }
        let kinds =
            [self.one_of.is_some(), self.pattern.is_some(), self.min.or(self.max).is_some()];
        if kinds.iter().filter(|it| **it).count() != 1 {
            return Err(Error::invalid("give one of `oneOf`, `pattern`, and `min` with `max`"));
        }
        if self.one_of.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("`oneOf` is empty"));
        }
        if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Err(Error::invalid("`min` is greater than `max`"));
        }
        self.one_of.iter().flatten().try_for_each(|word| check_listed("oneOf", verb, word))?;
        self.pattern.iter().try_for_each(|it| it.check().map_err(|it| it.within("`pattern`")))
    }
}

pub(super) fn check_listed(key: &str, verb: &Verb, word: &str) -> Result<()> {
    if Command::new(verb.clone(), Some(word)).is_some_and(|it| it.arg.as_deref() == Some(word)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{key}`: `{word}` is not one token of letters, digits and `._-/:@+=`, or it starts like an option"
    )))
}

pub(super) fn check(verb: &Verb, params: &[Param]) -> Result<()> {
    if params.len() > PARAMS_MAX {
        return Err(Error::invalid(format!("`params`: an action has at most {PARAMS_MAX}")));
    }
    let mut names = BTreeSet::new();
    params.iter().try_for_each(|param| {
        let checked = match names.insert(param.name.to_ascii_lowercase()) {
            true => param.check(verb),
            false => Err(Error::invalid("there are two of that name")),
        };
        checked.map_err(|cause| cause.within(format!("`params`: `{}`", param.name)))
    })
}

/// An action with `args` or `argPattern` has one, `arg`.
pub(super) fn of(action: &Action) -> Vec<Param> {
    let one_of = action.args.clone().filter(|args| !args.is_empty());
    let pattern = action.arg_pattern.as_deref().map(WholePattern::new);
    match one_of.is_some() || pattern.is_some() {
        true => vec![Param { name: "arg".into(), one_of, pattern, ..Param::default() }],
        false => action.params.clone().unwrap_or_default(),
    }
}

/// A value as a program gets it.
pub(crate) fn word_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl Policy {
    /// The actions that can be requested, each with its parameters.
    pub(crate) fn requestable(&self) -> impl Iterator<Item = (&str, &[Param])> {
        self.0.params.keys().filter_map(|name| Some((name.as_str(), self.params(name)?)))
    }

    /// `None` unless the action can be requested.
    pub(crate) fn params(&self, name: &str) -> Option<&[Param]> {
        let needs_nonce = self.settings().actions.get(name)?.gate == Some(Gate::Nonce);
        self.0.params.get(name).filter(|_| !needs_nonce).map(Vec::as_slice)
    }

    /// An action's arguments with their types, in the order in which it declares them.
    pub(crate) fn typed_args(
        &self,
        name: &str,
        given: &Map<String, Value>,
    ) -> Result<Map<String, Value>> {
        let params = self.params(name).ok_or_else(|| self.not_requestable(name))?;
        if let Some(key) = given.keys().find(|key| params.iter().all(|it| it.name != **key)) {
            let names: Vec<&str> = params.iter().map(|it| it.name.as_str()).collect();
            let (key, names) = (quoted(key), or_none(names.join(", ")));
            return Err(Error::invalid(format!("`{name}` has no parameter {key}; it has {names}")));
        }
        let typed = |param: &Param| {
            let (key, allowed) = (&param.name, param.allowed());
            let value = given.get(key).filter(|it| it.is_string() || it.is_number());
            let word = value.map(word_of);
            let word =
                word.ok_or_else(|| Error::invalid(format!("`{name}` needs `{key}`: {allowed}")))?;
            if let Some(flaw) = unfit_argument(&word) {
                return Err(Error::invalid(format!("`{key}` cannot have that value: {flaw}")));
            }
            let value = param.value_of(&word).filter(|_| self.fits_arg(name, &word));
            let wrong = || format!("`{key}` cannot be {}; it is {allowed}", quoted(&word));
            Ok((key.clone(), value.ok_or_else(|| Error::Invalid(wrong()))?))
        };
        params.iter().map(typed).collect()
    }

    /// The program of an `argPattern` has only ever been given one plain token.
    pub(crate) fn fits_arg(&self, name: &str, word: &str) -> bool {
        let is_token = |it: Command| it.arg.as_deref() == Some(word);
        !self.0.patterns.contains_key(name)
            || Command::new(Verb::Action(name.into()), Some(word)).is_some_and(is_token)
    }

    fn not_requestable(&self, name: &str) -> Error {
        let cause = match name.parse() {
            Ok(Verb::Action(_)) if self.settings().actions.contains_key(name) => {
                "has `gate = \"nonce\"`, so only the concierge takes it"
            }
            Ok(Verb::Action(_)) | Err(_) => "is no declared action",
            Ok(_) => "is a built-in verb, so only the concierge takes it",
        };
        let names: Vec<&str> = self.requestable().map(|(name, _)| name).collect();
        let (name, names) = (quoted(name), or_none(names.join(", ")));
        Error::invalid(format!("{name} {cause}; those that can be requested: {names}"))
    }
}
