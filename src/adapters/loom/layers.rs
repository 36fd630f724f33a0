//! Loom's configuration as Loom resolves it: four files merged, and then its variables.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

const WORKSPACE_FILES: [&str; 3] =
    [".loom/config.json", ".loom-project/project.json", ".loom-local/local.json"];
/// A key of `concierge`, the end of its variable's name, and its ceiling.
const CAPS: [(&str, &str, u64); 3] = [
    ("maxMessagesPerTick", "MAX_MESSAGES", 50),
    ("maxTurnsPerDay", "MAX_TURNS", 500),
    ("maxNarrationsPerDay", "MAX_NARRATIONS", 500),
];

pub(super) struct Layers {
    /// The files that were merged, in order.
    pub files: Vec<PathBuf>,
    /// Where the result may not be what a file's author meant.
    pub notes: Vec<String>,
    pub safehouse: Value,
}

/// The `concierge` or the `chatops` block.
pub(super) struct Block {
    pub is_on: bool,
    /// The entries that Loom keeps, and those that it drops.
    pub senders: Vec<String>,
    pub dropped: Vec<String>,
    pub room: Option<String>,
    /// The keys that are none of the above.
    pub rest: Map<String, Value>,
    is_on_by_variable: bool,
}

/// Loom takes a blank variable as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().as_deref().and_then(non_blank)
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("LOOM_SAFEHOUSE_{name}"))
}

fn non_blank(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into)
}

fn text_of(value: &Value) -> Option<String> {
    non_blank(value.as_str()?)
}

pub(super) fn in_home(path: &str) -> Option<PathBuf> {
    variable("HOME").map(|home| Path::new(&home).join(path))
}

fn merge(base: &mut Value, layer: Value) {
    match (base, layer) {
        (Value::Object(base), Value::Object(layer)) => {
            for (key, value) in layer {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, layer) => *base = layer,
    }
}

impl Layers {
    pub(super) fn read(workspace: &Path) -> Self {
        let defaults = match std::env::var_os("LOOM_CONFIG_DEFAULTS_FILE") {
            Some(path) => (!path.is_empty()).then(|| path.into()),
            None => in_home(".local/share/loom/config/defaults.json"),
        };
        let (mut files, mut notes, mut merged) = (Vec::new(), Vec::new(), json!({}));
        for path in defaults.into_iter().chain(WORKSPACE_FILES.map(|file| workspace.join(file))) {
            let layer = match fs::read(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                Err(cause) => Err(cause.to_string()),
                Ok(bytes) => {
                    serde_json::from_slice::<Map<_, _>>(&bytes).map_err(|it| it.to_string())
                }
            };
            match layer {
                Ok(layer) => merge(&mut merged, layer.into()),
                Err(cause) => {
                    notes.push(format!("{} counts as empty, as in Loom: {cause}", path.display()));
                }
            }
            files.push(path);
        }
        Self { files, notes, safehouse: merged["safehouse"].take() }
    }

    pub(super) fn is_enabled(&self) -> bool {
        let word = std::env::var("LOOM_SAFEHOUSE_ENABLED").map(|it| it.trim().to_lowercase());
        match word.as_deref() {
            Ok("1" | "true" | "yes" | "on") => true,
            Ok("" | "0" | "false" | "no" | "off") => false,
            _ => self.safehouse["enabled"] == true,
        }
    }

    pub(super) fn socket(&self) -> Option<String> {
        setting("SOCKET").or(variable("SAFEHOUSED_SOCKET")).or(text_of(&self.safehouse["socket"]))
    }

    /// The room of a block that names none.
    pub(super) fn signal_room(&self) -> Option<String> {
        let signal = setting("ROOM_SIGNAL").or(text_of(&self.safehouse["rooms"]["signal"]));
        signal.or(setting("ROOM")).or(text_of(&self.safehouse["room"]))
    }

    pub(super) fn concierge(&mut self) -> Block {
        let mut block = self.block("concierge", "CONCIERGE");
        if block.is_on_by_variable {
            let note = "LOOM_SAFEHOUSE_CONCIERGE_SENDERS turns the concierge on, as in Loom, though a file turns it off";
            self.notes.push(note.into());
        }
        let persona = setting("CONCIERGE_PERSONA");
        let persona = persona.or(block.rest.remove("persona").as_ref().and_then(text_of));
        block.rest.extend(persona.map(|persona| ("persona".into(), persona.into())));
        for (key, name, ceiling) in CAPS {
            let cap = block.take_number(key, &format!("CONCIERGE_{name}"));
            block.rest.extend(cap.map(|cap| (key.into(), cap.min(ceiling).into())));
        }
        block
    }

    pub(super) fn chatops(&self) -> Block {
        let mut block = self.block("chatops", "CHATOPS");
        let persona = setting("PERSONA").or(text_of(&self.safehouse["persona"]));
        block.rest.extend(persona.map(|persona| ("persona".into(), persona.into())));
        let secs = block.take_number("confirmTtlSecs", "CHATOPS_CONFIRM_TTL_SECS");
        block.rest.extend(secs.map(|secs| ("confirmTtlSecs".into(), secs.clamp(10, 3600).into())));
        block
    }

    fn block(&self, key: &str, prefix: &str) -> Block {
        let mut rest = self.safehouse[key].as_object().cloned().unwrap_or_default();
        let [enabled, listed, room] =
            ["enabled", "allowedSenders", "room"].map(|it| rest.remove(it));
        let named = setting(&format!("{prefix}_SENDERS"));
        let entries: Vec<String> = match &named {
            Some(named) => named.split([',', ' ', '\t']).filter_map(non_blank).collect(),
            None => {
                listed.iter().filter_map(Value::as_array).flatten().filter_map(text_of).collect()
            }
        };
        let (senders, dropped): (Vec<String>, _) =
            (entries.iter().map(|it| it.to_ascii_lowercase()))
                .partition(|entry| entry.starts_with('@') && entry.contains(':'));
        let in_files = enabled.is_none_or(|enabled| enabled == true);
        let switch = setting(&format!("{prefix}_ENABLED"))
            .map(|word| ["1", "true", "yes", "on"].contains(&word.to_lowercase().as_str()));
        Block {
            is_on: switch.unwrap_or(in_files || named.is_some()) && !senders.is_empty(),
            is_on_by_variable: switch.is_none() && !in_files && named.is_some(),
            senders,
            dropped,
            room: setting(&format!("{prefix}_ROOM")).or(room.as_ref().and_then(text_of)),
            rest,
        }
    }
}

impl Block {
    /// Zero, or anything but a whole number, falls to the next source.
    fn take_number(&mut self, key: &str, name: &str) -> Option<u64> {
        let in_files = self.rest.remove(key).and_then(|value| value.as_u64());
        let sources = [setting(name).and_then(|text| text.parse().ok()), in_files];
        sources.into_iter().flatten().find(|number| *number > 0)
    }
}
