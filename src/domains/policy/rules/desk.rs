//! The front desk's section of a policy. Each of its tables is laid over the default one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, parse::check_phrases};
use crate::{
    Error, Result,
    domains::{
        desk::read::{CategoryWords, Menu},
        gate::Verb,
    },
};

/// The handler that is the desk itself.
pub(crate) const INLINE: &str = "concierge-inline";
/// The category of a request that shows no sign of any.
pub(crate) const UNKNOWN: &str = "unknown";
/// The handler that takes up the offer to file an issue.
pub(crate) const ISSUE_HANDLER: &str = "file-issue";

/// A category, its handler, the feature that it needs, and its summary.
const CATEGORIES: [[&str; 4]; 6] = [
    ["maintenance", "aiwg-steward", "", "a health or update check"],
    ["scheduling", "schedule", "cron", "a recurring schedule"],
    ["agent-teams", "flow-security-review-cycle", "agent_teams", "a team review"],
    ["sdlc", "sdlc-complete", "", "work on the project"],
    ["query", "aiwg-kb", "", "an explanation"],
    ["conversational", INLINE, "", "a chat"],
];
const PROVIDERS: [(&str, &[&str]); 2] =
    [("claude-code", &["cron", "agent_teams"]), ("factory", &["agent_teams"])];
const EMULATORS: [[&str; 2]; 2] = [["cron", "aiwg-schedule"], ["agent_teams", "aiwg-mc"]];
const CATALOGUE: [[&str; 2]; 7] = [
    ["run a health check", "diagnose a broken or slow installation, tool or service"],
    ["check for updates", "version, upgrade, install, sync"],
    ["set up a schedule", "automate a recurring task, backup, job, reminder or timer"],
    ["run a security review", "audit code for a vulnerability, performance or compliance"],
    ["show the project status", "progress, phase, sprint, plan, release, deploy"],
    ["fix an issue", "bug, ticket, error, crash, failing test"],
    ["list the available commands", "documentation, manual, guide, feature, option"],
];

/// The front desk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Desk {
    /// The least confidence at which a request is dispatched, from 0 to 1.
    #[serde(with = "fraction")]
    #[schemars(with = "f64")]
    pub confidence_threshold: u8,
    /// The provider of a request that names none. Without either, no capability is checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// How long the desk's question waits for its answer.
    pub question_ttl_secs: u32,
    /// The most memories, of all users together.
    pub max_memories: u32,
    pub categories: BTreeMap<String, Category>,
    /// Each provider's own features. One that is not listed has none.
    pub providers: BTreeMap<String, Vec<String>>,
    /// The handler that stands in for each missing feature. An empty name removes one.
    pub emulators: BTreeMap<String, String>,
    /// Requests to suggest, each with the words that bring it up. No words removes one.
    pub catalogue: BTreeMap<String, String>,
}

/// A kind of request. For a built-in one, a key that is left out keeps its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Category {
    /// The name of a handler in the local configuration.
    pub handler: Option<String>,
    /// The provider's feature that it needs, if that is not empty.
    pub needs: Option<String>,
    /// What a clarifying question calls it, such as "a refund".
    pub summary: Option<String>,
    /// Phrases that ask for it.
    pub cues: Vec<String>,
    /// Whether weftlog's own phrases for a category of this name count too. They do by default.
    pub built_in_cues: Option<bool>,
}

/// A fraction in the file, and whole percent in the rules, which have no floats.
mod fraction {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(percent: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(f64::from(*percent) / 100.0)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
        match f64::deserialize(deserializer)? {
            fraction @ 0.0..=1.0 => Ok((fraction * 100.0).round() as u8),
            _ => Err(de::Error::custom("expected a number from 0 to 1")),
        }
    }
}

impl Default for Desk {
    fn default() -> Self {
        let (categories, providers, emulators, catalogue) = Default::default();
        let mut desk = Self {
            confidence_threshold: 70,
            provider: None,
            question_ttl_secs: 600,
            max_memories: 1000,
            categories,
            providers,
            emulators,
            catalogue,
        };
        desk.fill_in();
        desk
    }
}

impl Desk {
    fn fill_in(&mut self) {
        for [name, handler, needs, summary] in CATEGORIES {
            let category = self.categories.entry(name.into()).or_default();
            category.handler.get_or_insert_with(|| handler.into());
            category.needs.get_or_insert_with(|| needs.into());
            category.summary.get_or_insert_with(|| summary.into());
        }
        for (name, category) in &mut self.categories {
            category.needs.get_or_insert_default();
            category.summary.get_or_insert_with(|| name.clone());
            category.built_in_cues.get_or_insert(true);
        }
        for (name, features) in PROVIDERS {
            let features = || features.iter().map(ToString::to_string).collect();
            self.providers.entry(name.into()).or_insert_with(features);
        }
        for (table, defaults) in
            [(&mut self.emulators, &EMULATORS[..]), (&mut self.catalogue, &CATALOGUE[..])]
        {
            for &[name, value] in defaults {
                table.entry(name.into()).or_insert_with(|| value.into());
            }
        }
    }

    pub(super) fn normalise(&mut self, actions: &BTreeMap<String, Action>) -> Result<()> {
        self.fill_in();
        let check_handler = |key: String, name: &str| match name.parse::<Verb>() {
            Ok(Verb::Action(own)) if own == name && !actions.contains_key(name) => Ok(()),
            _ => Err(Error::invalid(format!(
                "`{key}`: a handler needs a lower-case name that no command has"
            ))),
        };
        for (name, Category { handler, cues, .. }) in &self.categories {
            if name == UNKNOWN || !name.contains(char::is_alphanumeric) {
                return Err(Error::invalid(format!(
                    "`desk.categories`: `{name}` is no name for one"
                )));
            }
            let key = format!("desk.categories.{name}");
            check_handler(format!("{key}.handler"), handler.as_deref().unwrap_or_default())?;
            check_phrases(&format!("{key}.cues"), cues)?;
        }
        for (feature, handler) in self.emulators.iter().filter(|(_, name)| !name.is_empty()) {
            check_handler(format!("desk.emulators.{feature}"), handler)?;
        }
        match self.providers.keys().chain(&self.provider).find(|it| **it != it.to_lowercase()) {
            Some(name) => {
                Err(Error::invalid(format!("`desk`: write the provider `{name}` in lower case")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn summary_of<'a>(&'a self, category: &'a str) -> &'a str {
        self.categories.get(category).and_then(|it| it.summary.as_deref()).unwrap_or(category)
    }

    /// Whether some request could go to a handler of this name.
    pub(crate) fn has_handler(&self, name: &str) -> bool {
        let own = self.categories.values().flat_map(|category| &category.handler);
        name == ISSUE_HANDLER || own.chain(self.emulators.values()).any(|known| known == name)
    }

    /// All that the desk's reader knows of a policy.
    pub(crate) fn menu(&self) -> Menu<'_> {
        let categories = self.categories.iter().map(|(name, category)| CategoryWords {
            name,
            summary: self.summary_of(name),
            cues: &category.cues,
            has_built_in_cues: category.built_in_cues != Some(false),
        });
        let entries = self.catalogue.iter().filter(|(_, words)| !words.is_empty());
        Menu {
            categories: categories.collect(),
            catalogue: entries.map(|(request, words)| (request.as_str(), words.as_str())).collect(),
        }
    }
}
