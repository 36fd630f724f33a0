//! From a JSON object to an operation, by the fields that the operation declares.
//!
//! It is as lenient as a query string needs: a number may stand for text, text for a number or a
//! boolean, and one value for a list. Errors name a field by its flag, as they have since release 0.1.0.

use std::{any::TypeId, fmt::Display, str::FromStr};

use clap::{Arg, ArgAction, Command, ValueEnum};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::{Map, Value, json};

use super::document::Document;
use crate::{Error, Result};

/// A JSON object: text on the command line, and itself in JSON.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct JsonText(pub String);

impl From<String> for JsonText {
    fn from(text: String) -> Self {
        Self(text)
    }
}

pub(crate) struct Fields(Vec<Field>);

struct Field {
    /// Its name in JSON.
    name: String,
    /// Its name in the operation's type.
    id: String,
    /// Such as `--secs <SECS>`.
    flag: String,
    is_positional: bool,
    kind: Kind,
    is_list: bool,
    is_required: bool,
    /// It names the agent that acts, which for an agent's token is that agent.
    is_own_name: bool,
    default: Option<String>,
    /// The ids of the fields that cannot be given with it.
    excludes: Vec<String>,
    help: String,
}

#[derive(PartialEq)]
enum Kind {
    /// False unless it is given.
    Switch,
    Boolean,
    Integer,
    Text,
    Document,
    Json,
    Choice(Vec<String>),
}

impl Fields {
    /// `acts_as_agent` says that a field `from` or `agent` is the caller's own name.
    pub(super) fn of(command: &Command, acts_as_agent: bool) -> Self {
        Self(command.get_arguments().map(|arg| Field::new(command, arg, acts_as_agent)).collect())
    }

    pub(crate) fn has_document(&self) -> bool {
        self.0.iter().any(|field| field.kind == Kind::Document)
    }

    /// The JSON Schema of the object.
    pub(crate) fn schema(&self) -> Map<String, Value> {
        let properties: Map<String, Value> =
            self.0.iter().map(|field| (field.name.clone(), field.schema())).collect();
        let required = self.0.iter().filter(|it| it.is_required && !it.is_own_name);
        Map::from_iter([
            ("type".into(), json!("object")),
            ("properties".into(), properties.into()),
            ("required".into(), required.map(|it| json!(it.name)).collect()),
            ("additionalProperties".into(), json!(false)),
        ])
    }

    /// Arguments that [`Self::parse`] has accepted, as a query string. A list becomes its words.
    pub(crate) fn query_pairs(&self, given: &Map<String, Value>) -> Vec<(String, String)> {
        let pair = |field: &Field| {
            let words =
                field.words(given.get(&field.name)?.clone()).ok().filter(|it| !it.is_empty())?;
            Some((field.name.clone(), words.join(" ")))
        };
        self.0.iter().filter_map(pair).collect()
    }

    /// `agent` is the name that an agent's calls default to.
    pub(super) fn parse<T: DeserializeOwned>(
        &self,
        mut given: Map<String, Value>,
        agent: Option<&str>,
    ) -> Result<T> {
        let mut values = Vec::new();
        for field in &self.0 {
            let value = given.remove(&field.name).filter(|value| !value.is_null());
            let words = match value.or(agent.filter(|_| field.is_own_name).map(Value::from)) {
                None if field.is_required && !field.is_own_name => {
                    Err(Error::invalid("it is needed"))
                }
                value => value.map_or(Ok(Vec::new()), |value| field.words(value)),
            };
            values.push((
                field,
                words.map_err(|cause| cause.within(format_args!("`{}`", field.name)))?,
            ));
        }
        if let Some(unknown) = given.keys().next() {
            let known: Vec<&str> = self.0.iter().map(|field| field.name.as_str()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(Error::invalid(format!("unknown field `{unknown}`; it takes: {known}")));
        }
        values.sort_by_key(|(field, _)| field.is_positional);
        check(&values)?;
        let object: Value =
            values.into_iter().map(|(field, words)| (&field.id, field.value(words))).collect();
        serde_path_to_error::deserialize(&object).map_err(|cause| {
            let id = cause.path().to_string();
            let flag = self.0.iter().find(|field| field.id == id).map_or(&id, |field| &field.flag);
            let word = object[&id].as_str().unwrap_or_default();
            Error::invalid(format!("invalid value '{word}' for '{flag}': {}", cause.inner()))
        })
    }
}

/// Checks the choices, the fields that exclude each other, and those that are required.
fn check(values: &[(&Field, Vec<String>)]) -> Result<()> {
    for (field, words) in values {
        words.iter().try_for_each(|word| field.check_choice(word))?;
    }
    let given = || values.iter().filter(|(_, words)| !words.is_empty()).map(|(field, _)| *field);
    for field in given() {
        let clashes = |other: &&Field| {
            field.excludes.contains(&other.id) || other.excludes.contains(&field.id)
        };
        let others = match &given().filter(clashes).map(|it| it.flag.as_str()).collect::<Vec<_>>()[..]
        {
            [] => continue,
            [one] => format!(" '{one}'"),
            several => format!(":\n  {}", several.join("\n  ")),
        };
        return Err(Error::invalid(format!(
            "the argument '{}' cannot be used with{others}",
            field.flag
        )));
    }
    let absent = values.iter().find(|(field, words)| field.is_required && words.is_empty());
    absent.map_or(Ok(()), |(field, _)| Err(missing(&field.flag)))
}

/// For an argument that another one needs. `flag` is as in a command's usage.
pub(crate) fn missing(flag: &str) -> Error {
    Error::invalid(format!("the following required arguments were not provided:\n  {flag}"))
}

impl Field {
    fn new(command: &Command, arg: &Arg, acts_as_agent: bool) -> Self {
        let id = arg.get_id().to_string();
        let name = arg.get_long().unwrap_or(&id).replace('-', "_");
        let is = |id: TypeId| arg.get_value_parser().type_id() == id;
        let integers =
            [TypeId::of::<u64>(), TypeId::of::<u32>(), TypeId::of::<usize>(), TypeId::of::<i32>()];
        let kind = match arg.get_value_parser().possible_values() {
            _ if matches!(arg.get_action(), ArgAction::SetTrue) => Kind::Switch,
            _ if is(TypeId::of::<bool>()) => Kind::Boolean,
            _ if is(TypeId::of::<Document>()) => Kind::Document,
            _ if is(TypeId::of::<JsonText>()) => Kind::Json,
            _ if integers.into_iter().any(is) => Kind::Integer,
            Some(choices) => Kind::Choice(choices.map(|choice| choice.get_name().into()).collect()),
            None => Kind::Text,
        };
        let default = arg.get_default_values().first().filter(|_| kind != Kind::Switch);
        Self {
            flag: arg.to_string(),
            is_positional: arg.is_positional(),
            is_list: matches!(arg.get_action(), ArgAction::Append),
            is_required: arg.is_required_set(),
            is_own_name: acts_as_agent && ["from", "agent"].contains(&name.as_str()),
            default: default.map(|text| text.to_string_lossy().into()),
            excludes: command
                .get_arg_conflicts_with(arg)
                .iter()
                .map(|it| it.get_id().to_string())
                .collect(),
            help: arg.get_help().map(ToString::to_string).unwrap_or_default(),
            name,
            id,
            kind,
        }
    }

    fn schema(&self) -> Value {
        let mut schema = match &self.kind {
            Kind::Switch | Kind::Boolean => json!({"type": "boolean"}),
            Kind::Integer => json!({"type": "integer"}),
            Kind::Text | Kind::Document => json!({"type": "string"}),
            Kind::Json => json!({"type": "object"}),
            Kind::Choice(names) => json!({"type": "string", "enum": names}),
        };
        if self.is_list {
            schema = json!({"type": "array", "items": schema});
        }
        let remark = match () {
            _ if self.kind == Kind::Document => " (the text itself, not a path)",
            _ if self.is_own_name => " [default: an agent's own name]",
            _ => "",
        };
        schema["description"] = json!(format!("{}{remark}", self.help));
        schema
    }

    /// A value as text. A switch that is off has none.
    fn words(&self, value: Value) -> Result<Vec<String>> {
        let word = match value {
            Value::Array(items) if self.is_list => {
                // A note may itself be a list.
                let whole = |item: Value| {
                    if self.name == "data" && !item.is_string() {
                        item.to_string().into()
                    } else {
                        item
                    }
                };
                let words = items.into_iter().map(|item| self.words(whole(item)));
                return Ok(words.collect::<Result<Vec<_>>>()?.concat());
            }
            Value::String(text) => text,
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Object(_)
                if matches!(self.kind, Kind::Document | Kind::Json) || self.name == "data" =>
            {
                value.to_string()
            }
            Value::Array(_) => {
                return Err(Error::invalid(format!(
                    "it takes one value, whose type is {}",
                    self.schema()["type"]
                )));
            }
            _ => return Err(Error::invalid(format!("its type is {}", self.schema()["type"]))),
        };
        match (&self.kind, word.as_str()) {
            (Kind::Switch, "false") => Ok(Vec::new()),
            (Kind::Switch, word) if word != "true" => {
                Err(Error::invalid("it has to be true or false"))
            }
            _ => Ok(vec![word]),
        }
    }

    fn check_choice(&self, word: &str) -> Result<()> {
        let choices = match &self.kind {
            Kind::Choice(names) if !names.iter().any(|name| name == word) => names.join(", "),
            Kind::Boolean if word.parse::<bool>().is_err() => "true, false".into(),
            _ => return Ok(()),
        };
        let problem = match word {
            "" => format!("a value is required for '{}' but none was supplied", self.flag),
            _ => format!("invalid value '{word}' for '{}'", self.flag),
        };
        Err(Error::invalid(format!("{problem}\n  [possible values: {choices}]")))
    }

    /// What the operation's type is deserialised from.
    fn value(&self, mut words: Vec<String>) -> Value {
        match self.kind {
            Kind::Switch => (!words.is_empty()).into(),
            _ if self.is_list => words.into(),
            _ => words.pop().or_else(|| self.default.clone()).into(),
        }
    }
}

// A field that is neither text nor a switch names one of these in `deserialize_with`.

pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    word: D,
) -> Result<T, D::Error> {
    String::deserialize(word)?.parse().map_err(de::Error::custom)
}

pub(crate) fn parsed_if_given<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    word: D,
) -> Result<Option<T>, D::Error> {
    Option::<String>::deserialize(word)?
        .map(|word| word.parse().map_err(de::Error::custom))
        .transpose()
}

pub(crate) fn chosen<'de, D: Deserializer<'de>, T: ValueEnum>(word: D) -> Result<T, D::Error> {
    T::from_str(&String::deserialize(word)?, false).map_err(de::Error::custom)
}

pub(crate) fn chosen_if_given<'de, D: Deserializer<'de>, T: ValueEnum>(
    word: D,
) -> Result<Option<T>, D::Error> {
    let choose = |word: String| T::from_str(&word, false).map_err(de::Error::custom);
    Option::<String>::deserialize(word)?.map(choose).transpose()
}
