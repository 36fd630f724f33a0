//! Who wrote an input.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Result;

const TOKEN: &str = "token:";
const CHAT: &str = "chat:";
const ACTING_AS: &str = " as ";

/// It is stored as the text that it displays as, after `chat:` if it is a [`Principal::Chat`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Principal {
    /// A system user, who can write the ledger's directory.
    User(String),
    /// The holder of the token with this name.
    Token(String),
    /// An operator who lends an agent its access.
    ActingAs { operator: Box<Self>, agent: String },
    /// A bridge or a transport, which passes on what a chat has vouched for.
    Chat(Box<Self>),
}

impl Principal {
    /// The user's, the token's or the agent's own name.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::User(name) | Self::Token(name) | Self::ActingAs { agent: name, .. } => name,
            Self::Chat(carrier) => carrier.name(),
        }
    }

    pub(crate) fn is_chat(&self) -> bool {
        matches!(self, Self::Chat(_))
    }

    fn plain(mut text: String) -> Self {
        if text.starts_with(TOKEN) {
            text.drain(..TOKEN.len());
            Self::Token(text)
        } else {
            Self::User(text)
        }
    }
}

impl From<String> for Principal {
    fn from(text: String) -> Self {
        if let Some(carrier) = text.strip_prefix(CHAT) {
            return Self::Chat(Box::new(Self::plain(carrier.into())));
        }
        // Nearly no name has a space, and looking for one is much quicker.
        match text.contains(' ').then(|| text.rsplit_once(ACTING_AS)).flatten() {
            Some((operator, agent)) => Self::ActingAs {
                operator: Box::new(Self::plain(operator.into())),
                agent: agent.into(),
            },
            None => Self::plain(text),
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => f.write_str(name),
            Self::Token(name) => write!(f, "{TOKEN}{name}"),
            Self::ActingAs { operator, agent } => write!(f, "{operator}{ACTING_AS}{agent}"),
            Self::Chat(carrier) => carrier.fmt(f),
        }
    }
}

impl Serialize for Principal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::User(name) => serializer.serialize_str(name),
            Self::Token(name) => serializer.serialize_str(&[TOKEN, name].concat()),
            Self::ActingAs { .. } => serializer.serialize_str(&self.to_string()),
            Self::Chat(carrier) => serializer.serialize_str(&format!("{CHAT}{carrier}")),
        }
    }
}

impl<'de> Deserialize<'de> for Principal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::codec::{decode, encode};

    #[test]
    fn every_stored_actor_keeps_its_bytes_and_names_its_agent() {
        for (stored, name) in [
            ("alice", "alice"),
            ("uid 1000", "uid 1000"),
            ("token:ci", "ci"),
            ("alice as helper", "helper"),
            ("token:ops as helper", "helper"),
            ("a as b as c", "c"),
            ("", ""),
        ] {
            let principal: Principal = decode("an actor", &encode(&stored)).unwrap();
            assert_eq!(encode(&principal), encode(&stored));
            assert_eq!((principal.to_string().as_str(), principal.name()), (stored, name));
        }
        assert_eq!(Principal::from("token:ci".to_owned()), Principal::Token("ci".into()));
    }
}
