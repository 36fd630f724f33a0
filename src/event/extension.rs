//! The kinds of event that came after format 1.
//!
//! A bincode struct cannot gain a field, so these are stored as a kind, a version and a CBOR body.
//! A body can gain an optional field. Any other change takes a new version.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::{IntoStaticStr, VariantNames};

use super::{
    AbortCommand, Aborting, CalledOff, DropCommand, Dropped, Gap, NothingRevoked, StopMessage,
    TurnsSpent,
};

/// How an extension is stored.
#[derive(Serialize, Deserialize)]
struct Extension {
    kind: String,
    version: u16,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl Extension {
    fn new(kind: &str, version: u16, value: &impl Serialize) -> Self {
        let mut body = Vec::new();
        ciborium::into_writer(value, &mut body).expect("writing to memory cannot fail");
        Self { kind: kind.into(), version, body }
    }

    fn body<T: de::DeserializeOwned, E: de::Error>(&self) -> Result<T, E> {
        let mut rest = self.body.as_slice();
        let value = ciborium::from_reader(&mut rest).map_err(E::custom)?;
        rest.is_empty().then_some(value).ok_or_else(|| E::custom("a body has bytes after its end"))
    }
}

/// Declares an enum that is stored as an [`Extension`]. Each line is `Variant(Body) = KIND, VERSION`.
macro_rules! extension {
    ($name:ident { $($variant:ident($body:ty) = $kind:literal, $version:literal;)* }) => {
        #[derive(Clone, Debug, PartialEq, JsonSchema, IntoStaticStr, VariantNames)]
        pub(crate) enum $name {
            $(#[strum(serialize = $kind)] $variant($body),)*
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$variant(body) if serializer.is_human_readable() => body.serialize(serializer),)*
                    $(Self::$variant(body) => Extension::new($kind, $version, body).serialize(serializer),)*
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let stored = Extension::deserialize(deserializer)?;
                match (stored.kind.as_str(), stored.version) {
                    $(($kind, $version) => stored.body().map(Self::$variant),)*
                    _ => Err(de::Error::custom("this weftlog knows no such kind and version")),
                }
            }
        }
    };
}

extension!(ExtensionFact {
    Message(Box<StopMessage>) = "message", 2;
    Gap(Gap) = "room.gap", 1;
    Drop(DropCommand) = "outbox.dropped", 1;
    Abort(AbortCommand) = "outbox.aborted", 1;
});

extension!(ExtensionOutcome {
    CalledOff(Box<CalledOff>) = "pending.stopped", 1;
    Dropped(Dropped) = "command.dropped", 1;
    Aborting(Aborting) = "command.aborting", 1;
    TurnsSpent(TurnsSpent) = "budget.spent", 1;
    NothingRevoked(NothingRevoked) = "revocation.unmatched", 1;
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Seq, decode, encode};

    #[test]
    fn an_extension_is_its_kind_its_version_and_a_body_with_names() {
        let abort = ExtensionFact::Abort(AbortCommand { id: Seq(7) });
        let bytes = [b"\x0eoutbox.aborted".as_slice(), b"\x01", b"\x05\xa1\x62id\x07"].concat();
        assert_eq!(encode(&abort), bytes);
        assert_eq!(decode::<ExtensionFact>("it", &bytes).unwrap(), abort);
    }

    #[test]
    fn an_unknown_kind_or_version_or_a_longer_body_does_not_decode() {
        for (kind, version, body) in [
            ("outbox.aborted", 2, b"\xa1\x62id\x07".as_slice()),
            ("outbox.paused", 1, b"\xa1\x62id\x07"),
            ("outbox.aborted", 1, b"\xa1\x62id\x07\x00"),
        ] {
            let bytes = encode(&Extension { kind: kind.into(), version, body: body.into() });
            assert!(decode::<ExtensionFact>("it", &bytes).is_err(), "{kind} {version}");
        }
    }
}
