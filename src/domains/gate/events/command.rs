//! What can be asked of the daemon.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer, ser::SerializeStruct};

const ACTION_NAME_BYTES_MAX: usize = 64;
const ARG_BYTES_MAX: usize = 128;

/// What an agent can relay. There is no `Confirm`: only a person redeems a nonce.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, strum::VariantNames,
)]
#[schemars(with = "String")]
pub(crate) enum Verb {
    Status,
    Dispatch,
    Cancel,
    Unblock,
    Watch,
    /// An action that a policy may declare.
    Action(String),
}

/// Why a word is no [`Verb`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotAVerb {
    Confirm,
    Malformed,
}

impl Verb {
    /// In the order of their variants.
    pub(crate) const BUILT_IN: [Self; 5] =
        [Self::Status, Self::Dispatch, Self::Cancel, Self::Unblock, Self::Watch];

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Status => "status",
            Self::Dispatch => "dispatch",
            Self::Cancel => "cancel",
            Self::Unblock => "unblock",
            Self::Watch => "watch",
            Self::Action(name) => name,
        }
    }
}

impl FromStr for Verb {
    type Err = NotAVerb;

    fn from_str(word: &str) -> Result<Self, NotAVerb> {
        let name = word.trim().to_ascii_lowercase();
        if name == "confirm" {
            return Err(NotAVerb::Confirm);
        }
        if let Some(verb) = Self::BUILT_IN.into_iter().find(|verb| verb.name() == name) {
            return Ok(verb);
        }
        let well_formed = name.len() <= ACTION_NAME_BYTES_MAX
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        well_formed.then_some(Self::Action(name)).ok_or(NotAVerb::Malformed)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl Serialize for Verb {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return serializer.serialize_str(self.name());
        }
        match Self::BUILT_IN.iter().position(|verb| verb == self) {
            Some(index) => {
                let name = <Self as strum::VariantNames>::VARIANTS[index];
                serializer.serialize_unit_variant("Verb", index as u32, name)
            }
            None => {
                let index = Self::BUILT_IN.len() as u32;
                serializer.serialize_newtype_variant("Verb", index, "Action", self.name())
            }
        }
    }
}

/// A verb and its argument in canonical form, such as `dispatch 42`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[schemars(with = "String")]
pub(crate) struct Command {
    pub verb: Verb,
    pub arg: Option<String>,
}

impl Command {
    /// The canonical command, if the argument has the shape that the verb takes.
    /// Which arguments a declared action allows is for the policy to say.
    pub(crate) fn new(verb: Verb, arg: Option<&str>) -> Option<Self> {
        let arg = match (&verb, arg.map(str::trim).filter(|arg| !arg.is_empty())) {
            (Verb::Status | Verb::Action(_), None) => None,
            (Verb::Dispatch | Verb::Unblock | Verb::Watch, Some(arg)) => {
                let number: u32 = arg.strip_prefix('#').unwrap_or(arg).parse().ok()?;
                Some((number > 0).then(|| number.to_string())?)
            }
            (Verb::Cancel, Some(arg)) if is_token(arg, b"._-") => Some(arg.to_owned()),
            (Verb::Action(_), Some(arg)) if is_token(arg, b"._-/:@+=") => Some(arg.to_owned()),
            _ => return None,
        };
        Some(Self { verb, arg })
    }

    /// What a yes has to name: the argument, or the verb when there is none. For a request, its id.
    pub(crate) fn target(&self) -> &str {
        self.request_parts().map(|(_, id)| id).or(self.arg.as_deref()).unwrap_or(self.verb.name())
    }
}

/// No token starts with `-` or `+`, so that no program can take one for an option.
fn is_token(text: &str, punctuation: &[u8]) -> bool {
    text.len() <= ARG_BYTES_MAX
        && !text.starts_with(['-', '+'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.arg {
            Some(arg) => write!(f, "{} {arg}", self.verb),
            None => write!(f, "{}", self.verb),
        }
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return serializer.collect_str(self);
        }
        let mut fields = serializer.serialize_struct("Command", 2)?;
        fields.serialize_field("verb", &self.verb)?;
        fields.serialize_field("arg", &self.arg)?;
        fields.end()
    }
}
