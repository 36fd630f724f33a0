//! The keys of a policy and their defaults. Doc comments here become the JSON Schema's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Desk, Param, Rules, people::Person, requests::Requests};
use crate::domains::gate::read::DEFAULT_CAPABILITIES;

/// A weftlog policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of sections")]
pub(crate) struct Settings {
    /// The version of the rules that decide under this policy. Without it, a ledger keeps its own.
    pub rules: u16,
    /// Each person's accounts and groups, by their name. From rules version 2.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub people: BTreeMap<String, Person>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<Requests>,
    pub concierge: Concierge,
    pub chatops: Chatops,
    /// Declared actions, and limits on the built-in verbs, by name.
    pub actions: BTreeMap<String, Action>,
    pub outbox: Outbox,
    pub delegation: Delegation,
    pub mail: Mail,
    pub desk: Desk,
    pub secrets: Secrets,
}

impl Default for Settings {
    fn default() -> Self {
        let (concierge, chatops, actions, outbox, delegation, mail, desk, secrets) =
            Default::default();
        let (rules, people, requests) = (Rules::NEWEST.0, BTreeMap::new(), None);
        Self {
            rules,
            people,
            requests,
            concierge,
            chatops,
            actions,
            outbox,
            delegation,
            mail,
            desk,
            secrets,
        }
    }
}

/// The agent's side of the gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Concierge {
    pub enabled: bool,
    /// Who is listened to. Empty turns the concierge off.
    pub allowed_senders: Vec<String>,
    pub persona: String,
    /// The only room that it hears. Without it, every room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<String>,
    /// Relays in a turn, and messages in one `listen`.
    pub max_messages_per_tick: u32,
    pub max_turns_per_day: u32,
    pub max_narrations_per_day: u32,
    pub max_says_per_turn: u32,
    pub max_turn_secs: u32,
    /// An older message is not delivered, and asks for nothing.
    pub max_message_age_secs: u32,
    pub echo_ttl_secs: u32,
    /// One person asks for this very command, and another says yes.
    pub distinct_approver: bool,
}

impl Default for Concierge {
    fn default() -> Self {
        Self {
            enabled: true,
            allowed_senders: Vec::new(),
            persona: "loom_concierge".into(),
            room: None,
            max_messages_per_tick: 5,
            max_turns_per_day: 24,
            max_narrations_per_day: 48,
            max_says_per_turn: 20,
            max_turn_secs: 3600,
            max_message_age_secs: 3600,
            echo_ttl_secs: 600,
            distinct_approver: false,
        }
    }
}

/// The daemon's side of the gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Chatops {
    pub enabled: bool,
    /// Who may type commands and confirm nonces. The concierge's persona here admits its relays.
    pub allowed_senders: Vec<String>,
    pub persona: String,
    /// The only room that it hears. Without it, every room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<String>,
    pub confirm_ttl_secs: u32,
}

impl Default for Chatops {
    fn default() -> Self {
        Self {
            enabled: true,
            allowed_senders: Vec::new(),
            persona: "loom_daemon".into(),
            room: None,
            confirm_ttl_secs: 120,
        }
    }
}

/// A declared action. For a built-in verb, only `approvers` and `maxPerDay` may be set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Action {
    /// The arguments that it allows. With neither this nor `argPattern`, it takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<String>>,
    /// A regular expression that the whole argument has to match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arg_pattern: Option<String>,
    /// Typed parameters, in place of `args` or `argPattern`. Such an action is requested, and never relayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Vec<Param>>,
    /// Words that ask for it, besides its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cues: Option<Vec<String>>,
    /// `yes` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// Whose yes counts. By default, anyone's on the allowlist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_per_day: Option<u32>,
}

/// What a relayed command needs from people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Gate {
    /// An echo, then a yes.
    Yes,
    /// An echo, a yes, then a nonce.
    Nonce,
}

/// Accepted commands. From rules version 2.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Outbox {
    /// A command that has waited longer is dropped, and never starts.
    pub max_wait_secs: u32,
}

impl Default for Outbox {
    fn default() -> Self {
        Self { max_wait_secs: 24 * 3600 }
    }
}

/// What operators can let the agent do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Delegation {
    /// Who grants, commits and approves. By default, the concierge's allowlist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operators: Option<Vec<String>>,
    /// Each capability, with the phrases that name it.
    pub capabilities: BTreeMap<String, Vec<String>>,
    pub hold_ttl_secs: u32,
    /// How long an approval card lasts.
    pub card_ttl_secs: u32,
}

impl Default for Delegation {
    fn default() -> Self {
        let owned = |phrases: &[&str]| phrases.iter().map(ToString::to_string).collect();
        let defaults = DEFAULT_CAPABILITIES.iter();
        Self {
            operators: None,
            capabilities: defaults
                .map(|(name, phrases)| (name.to_string(), owned(phrases)))
                .collect(),
            hold_ttl_secs: 7 * 24 * 3600,
            card_ttl_secs: 3600,
        }
    }
}

/// Mail between agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Mail {
    /// The most replies in one thread, which stops two agents looping for ever.
    pub max_thread_depth: u32,
    /// After this long, a turn ends as interrupted.
    pub max_turn_secs: u32,
    /// The most messages and inbox items for one agent that are queued, open or held.
    pub max_unfinished: u32,
}

impl Default for Mail {
    fn default() -> Self {
        Self { max_thread_depth: 20, max_turn_secs: 3600, max_unfinished: 5000 }
    }
}

/// Credentials in text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Secrets {
    /// Whether they are masked before text enters the log.
    pub mask: bool,
}

impl Default for Secrets {
    fn default() -> Self {
        Self { mask: true }
    }
}
