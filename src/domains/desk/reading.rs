//! The typed facts that the front desk's readers take from text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::events::Scope;
use crate::{
    domains::{delegation::DelegationReading, gate::Verb},
    engine::word_enum,
};

/// What something said to the desk was read as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct DeskReading {
    /// The version of the readers that made it.
    pub reader: u16,
    /// The categories that it shows any sign of, strongest first.
    pub evidence: Vec<Evidence>,
    pub is_negated: bool,
    pub is_injection: bool,
    /// The daemon's verbs and the declared actions that it asks for.
    pub verbs: Vec<Verb>,
    pub delegation: Option<DelegationReading>,
    pub teaching: Option<Teaching>,
    pub errand: Option<Errand>,
    /// The text as the answer to a question.
    pub answer: Option<Choice>,
    /// The catalogue's entries that share words with it, closest first.
    pub related: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Evidence {
    pub category: String,
    pub percent: u8,
}

word_enum!(
    /// What the desk answers by itself.
    Errand { Hello, Thanks, Approval, Farewell, Recall, Forget, Details }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Choice {
    Yes,
    No,
    First,
    Second,
    Category(String),
    Scope(Scope),
}

/// Something to remember.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Teaching {
    /// The version of the readers that made it.
    pub reader: u16,
    /// Where it starts, after its trigger.
    pub start_byte: u32,
    /// The scope that its own words give.
    pub scope: Option<Scope>,
    pub nature: Nature,
    pub prompt: Prompt,
}

word_enum!(
    /// A greeting brings up `progress` and a `reminder`.
    Nature { Standing, Progress, Reminder }
);

word_enum!(
    /// How a teaching came: with a trigger, after "actually", or in passing.
    Prompt { Told, Corrected, Remarked }
);

/// What an error was read as.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ErrorReading {
    /// The version of the readers that made it.
    pub reader: u16,
    pub class: ErrorClass,
}

/// Who can do something about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ErrorClass {
    /// It may pass by itself.
    Recoverable,
    UserActionable,
    SystemLevel,
}

impl DeskReading {
    /// Whether it is a teaching, an errand or a bare answer, which no handler is needed for.
    pub(crate) fn is_for_the_desk(&self) -> bool {
        let is_only_an_answer = !matches!(self.answer, None | Some(Choice::Category(_)));
        self.teaching.is_some() || self.errand.is_some() || is_only_an_answer
    }
}

impl Choice {
    /// As the answer to "a personal preference, or a convention for this project?"
    pub(crate) fn scope(&self) -> Option<Scope> {
        match self {
            Self::Scope(scope) => Some(*scope),
            Self::First => Some(Scope::User),
            Self::Second => Some(Scope::Project),
            _ => None,
        }
    }
}

impl Teaching {
    /// Its own words, in the text that it was read from.
    pub(crate) fn words<'a>(&self, text: &'a str) -> &'a str {
        text.get(self.start_byte as usize..).unwrap_or_default().trim()
    }
}
