//! Names and numbers. Each has its own type, so that one cannot stand in for another.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer, de};

use crate::{Error, Result};

/// The longest sender, room, turn id, topic or idempotency key.
pub(crate) const NAME_BYTES_MAX: usize = 255;

/// An event's place in the log. The first is 1, and there are no gaps.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct Seq(pub u64);

impl Seq {
    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Trims a name, and rejects one that is empty or too long.
pub(crate) fn checked_name<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    match text.trim() {
        "" => Err(Error::invalid(format!("`{field}` is empty"))),
        name if name.len() > NAME_BYTES_MAX => {
            Err(Error::invalid(format!("`{field}` is longer than {NAME_BYTES_MAX} bytes")))
        }
        name => Ok(name),
    }
}

/// Declares a name that is checked and normalised as it is made.
macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident, $normalise:path) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub(crate) struct $name(String);

        impl $name {
            /// `field` is what an error calls the value.
            pub(crate) fn new(field: &str, text: &str) -> crate::Result<Self> {
                crate::engine::checked_name(field, text).map(Self::normalised)
            }

            /// For names that are known to be valid, such as defaults.
            pub(crate) fn normalised(text: &str) -> Self {
                Self($normalise(text))
            }

            pub(crate) fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}
pub(crate) use name_type;

name_type!(
    /// A person or a persona, in ASCII lower case.
    Sender,
    str::to_ascii_lowercase
);

/// Bytes that are stored as they are and shown as lower-case hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bytes<const N: usize>(pub [u8; N]);

/// A BLAKE3 hash.
pub(crate) type Hash = Bytes<32>;
/// Keeps a commitment from revealing a text that could be guessed.
pub(crate) type Salt = Bytes<16>;

impl<const N: usize> Bytes<N> {
    /// Accepts only what [`fmt::Display`] prints.
    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        let mut bytes = [0; N];
        hex::decode_to_slice(text, &mut bytes).ok()?;
        (!text.bytes().any(|digit| digit.is_ascii_uppercase())).then_some(Self(bytes))
    }
}

impl<const N: usize> Default for Bytes<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> fmt::Display for Bytes<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl<const N: usize> Serialize for Bytes<N>
where
    [u8; N]: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

/// As serde reads an array, but in a loop which is much quicker.
impl<'de, const N: usize> Deserialize<'de> for Bytes<N> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(N, Self::default())
    }
}

impl<'de, const N: usize> de::Visitor<'de> for Bytes<N> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{N} bytes")
    }

    #[inline]
    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut bytes: A) -> Result<Self, A::Error> {
        for byte in &mut self.0 {
            *byte = bytes.next_element()?.ok_or_else(|| de::Error::custom("too few bytes"))?;
        }
        Ok(self)
    }
}

impl<const N: usize> JsonSchema for Bytes<N> {
    fn schema_name() -> Cow<'static, str> {
        format!("Hex{N}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": format!("^[0-9a-f]{{{}}}$", N * 2)})
    }
}

/// Declares an id that is an input's number, and is shown with a prefix, such as `card-12`.
macro_rules! handle_type {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub(crate) struct $name(#[schemars(with = "String")] pub crate::engine::Seq);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!("{}{}", $prefix, self.0))
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> crate::Result<Self> {
                let digits = text.trim().strip_prefix($prefix).unwrap_or(text.trim());
                // Another system's id, such as `msg_0012`, must not pass for one of ours.
                let seq = digits.parse::<u64>().ok().filter(|seq| seq.to_string() == digits);
                seq.map(|seq| Self(crate::engine::Seq(seq)))
                    .ok_or_else(|| crate::Error::invalid(concat!("an id looks like ", $prefix, "12")))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }
    };
}
pub(crate) use handle_type;

/// Declares an enum of plain words, spelt in snake case everywhere.
macro_rules! word_enum {
    ($(#[$doc:meta])* $name:ident { $($word:ident),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, clap::ValueEnum, strum::Display)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[value(rename_all = "snake_case")]
        pub(crate) enum $name { $($word),* }
    };
}
pub(crate) use word_enum;

/// Whether a name is safe in a shell: up to 64 letters, digits, `_` and `-`, and no option.
pub(crate) fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && !name.starts_with('-')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
