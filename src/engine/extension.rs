//! How the kinds of event after format 1 are stored: a kind, a version and a CBOR body.
//!
//! A bincode struct cannot gain a field. A body can gain an optional one, and any other change takes
//! a new version.

use serde::{Deserialize, Serialize, Serializer, de};

/// How an extension is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Extension {
    pub kind: String,
    pub version: u16,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl Extension {
    /// A format for people gets the body alone.
    pub(crate) fn serialize_body<S: Serializer>(
        kind: &str,
        version: u16,
        value: &impl Serialize,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return value.serialize(serializer);
        }
        let mut body = Vec::new();
        ciborium::into_writer(value, &mut body).expect("writing to memory cannot fail");
        Self { kind: kind.into(), version, body }.serialize(serializer)
    }

    pub(crate) fn body<T: de::DeserializeOwned, E: de::Error>(&self) -> Result<T, E> {
        let mut rest = self.body.as_slice();
        let value = ciborium::from_reader(&mut rest).map_err(E::custom)?;
        rest.is_empty().then_some(value).ok_or_else(|| E::custom("a body has bytes after its end"))
    }
}
