//! The session-start hook: its entry in a provider's JSON, and what it must print.

use serde_json::{Value, json};

use super::{Provider, json::push, provider::FACTORY_SETTINGS};
use crate::{Error, Result};

const GREET: &str = "weftlog desk greet";
/// Leaves out `compact`, which comes in the middle of a conversation.
const STARTS: &str = "startup|resume|clear";

/// The greeting in the form that `provider` takes from a hook, with no line ending added.
pub(crate) fn hook_output(provider: Provider, greeting: &str) -> String {
    match provider {
        Provider::Copilot => json!({ "additionalContext": greeting }).to_string(),
        Provider::Cursor => json!({ "additional_context": greeting }).to_string(),
        _ => greeting.to_owned(),
    }
}

/// Adds the hook to `text`, the content of the file `name`, unless it is there.
pub(super) fn add(text: &str, provider: Provider, name: &str) -> Result<String> {
    let command = format!("{GREET} --hook {provider}");
    let versioned = "{\n  \"version\": 1\n}\n";
    let (skeleton, event, entry) = match provider {
        Provider::Copilot => {
            (versioned, "sessionStart", json!({ "type": "command", "bash": command }))
        }
        Provider::Cursor => (versioned, "sessionStart", json!({ "command": command })),
        _ => {
            let hooks = json!([{ "type": "command", "command": GREET }]);
            ("{}\n", "SessionStart", json!({ "matcher": STARTS, "hooks": hooks }))
        }
    };
    let text = if text.trim().is_empty() { skeleton } else { text };
    let document: Value = serde_json::from_str(text).map_err(Error::invalid)?;

    // Factory has documented its hooks.json both with and without the wrapper.
    let bare = provider == Provider::Factory
        && name != FACTORY_SETTINGS
        && document.get("hooks").is_none();
    let keys: &[&str] = if bare { &[event] } else { &["hooks", event] };
    let entries = keys.iter().try_fold(&document, |value, key| value.get(key));
    if entries.and_then(Value::as_array).is_some_and(|entries| entries.iter().any(greets)) {
        return Ok(text.to_owned());
    }
    push(text, keys, entry)
}

/// Loose, so that a hook which the user has given a path or options is not added again.
fn greets(entry: &Value) -> bool {
    let mut commands = ["command", "bash"].into_iter().filter_map(|key| entry[key].as_str());
    commands.any(|command| command.contains("weftlog") && command.contains("desk greet"))
        || entry["hooks"].as_array().is_some_and(|group| group.iter().any(greets))
}
