//! Telling a model which actions it can request, and what each takes.

use serde_json::{Map, Value, json};

use super::Backend;
use crate::{domains::common::operations::registry, system::cancel::Cancel};

/// The rows of `request actions`. With a server that is down there are none, and the tools are still listed.
pub(super) fn declared(backend: &Backend, agent: &str, cancel: Cancel) -> Vec<Value> {
    let listed =
        registry::find("request actions").map(|it| backend.perform(it, Map::new(), agent, cancel));
    if let Some(Ok(Ok(Value::Array(actions)))) = listed { actions } else { Vec::new() }
}

/// Adds them to the tool `request_action`. Model APIs take no `anyOf` at the top of a schema.
pub(super) fn describe(actions: &[Value], about: &mut String, schema: &mut Map<String, Value>) {
    if actions.is_empty() {
        return;
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let lines =
        actions.iter().map(|it| format!("\n- {} ({})", text(&it["name"]), text(&it["takes"])));
    about.extend(
        [". Give its parameters in `args`. The actions:".to_owned()].into_iter().chain(lines),
    );
    let titled = |action: &Value| {
        let mut schema = action["schema"].clone();
        schema["title"] = action["name"].clone();
        schema
    };
    schema["properties"]["name"]["enum"] = actions.iter().map(|it| it["name"].clone()).collect();
    schema["properties"]["args"]["anyOf"] = json!(actions.iter().map(titled).collect::<Vec<_>>());
}
