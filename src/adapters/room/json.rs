//! JSON from a chat.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

/// Parses JSON, with null for whatever lies deeper than weftlog looks. Anyone in the room can nest
/// an event past the parser's limit, and that must not cost the events around it.
pub(super) fn shallow(bytes: &[u8]) -> Value {
    const LEVELS_KEPT: usize = 12;
    fn prune(raw: &RawValue, levels: usize) -> Option<Value> {
        let (text, inner) = (raw.get(), |raw| prune(raw, levels - 1).unwrap_or_default());
        Some(match text.as_bytes().first()? {
            b'{' | b'[' if levels == 0 => Value::Null,
            b'{' => {
                let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
                fields.into_iter().map(|(name, raw)| (name, inner(raw))).collect()
            }
            b'[' => serde_json::from_str::<Vec<_>>(text).ok()?.into_iter().map(inner).collect(),
            _ => serde_json::from_str(text).ok()?,
        })
    }
    let whole = serde_json::from_slice(bytes).ok();
    whole.or_else(|| prune(serde_json::from_slice(bytes).ok()?, LEVELS_KEPT)).unwrap_or_default()
}
