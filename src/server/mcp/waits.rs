//! Keeping a tool's wait within its client's time limit, which is usually 60 s.

use serde_json::{Map, Value, json};

use crate::domains::common::operations::registry::Entry;

const WAIT_SECS_MAX: u64 = 50;
/// A request that is approved at the last moment still has the room to catch up with.
const REQUEST_WAIT_SECS_MAX: u64 = 45;

/// The argument that says how long an operation waits.
fn wait_field(operation: &Entry) -> Option<&'static str> {
    match operation.spec.name {
        "concierge listen" | "concierge wait" => Some("secs"),
        "msg" | "msg wait" => Some("timeout"),
        "request tool" => Some("wait"),
        _ => None,
    }
}

fn secs_max(field: &str) -> u64 {
    if field == "wait" { REQUEST_WAIT_SECS_MAX } else { WAIT_SECS_MAX }
}

/// An operation's arguments as a tool offers them.
pub(super) fn schema(operation: &Entry) -> Map<String, Value> {
    let mut schema = operation.fields.schema();
    if let Some((field, properties)) =
        wait_field(operation).zip(schema["properties"].as_object_mut())
    {
        properties.shift_remove("max_secs");
        properties[field]["description"] = json!(format!(
            "How long to wait, at most {} s; call again to wait longer",
            secs_max(field)
        ));
    }
    schema
}

/// Shortens a wait that is longer, or endless. What is no number is left for the operation to refuse.
pub(super) fn bound(operation: &Entry, arguments: &mut Map<String, Value>) {
    let Some(field) = wait_field(operation) else { return };
    let given = match arguments.get(field) {
        None | Some(Value::Null) => (field != "wait").then_some(u64::MAX),
        Some(Value::String(text)) => text.parse().ok(),
        Some(other) => other.as_u64(),
    };
    let Some(given) = given else { return };
    let is_endless = field == "timeout" && given == 0;
    let secs = if is_endless { WAIT_SECS_MAX } else { given.min(secs_max(field)) };
    // While an answer is awaited, a listen would wait longer than its `secs`.
    let field = if operation.spec.name == "concierge listen" { "max_secs" } else { field };
    arguments.insert(field.into(), secs.into());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domains::common::operations::registry;

    #[test]
    fn no_wait_outlasts_a_client() {
        for (name, given, field, secs) in [
            ("concierge listen", json!({}), "max_secs", 50),
            ("concierge listen", json!({"secs": "5", "max_secs": 99}), "max_secs", 5),
            ("concierge wait", json!({}), "secs", 50),
            ("concierge wait", json!({"secs": 0}), "secs", 0),
            ("msg wait", json!({"id": "msg_1", "timeout": 0}), "timeout", 50),
            ("msg", json!({"wait": true, "timeout": 600}), "timeout", 50),
        ] {
            let operation = registry::find(name).unwrap();
            let mut arguments = given.as_object().unwrap().clone();
            bound(operation, &mut arguments);
            assert_eq!(arguments[field], secs, "{name} {given}");
        }
    }
}
