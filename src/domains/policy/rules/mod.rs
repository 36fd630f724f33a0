//! The policy, and the questions that rules ask of it.

mod changes;
mod conditions;
mod desk;
mod params;
mod parse;
mod people;
mod requests;
mod settings;
mod syntax;
mod version;
mod whole_pattern;
mod window;

use std::{
    collections::BTreeMap,
    str::FromStr,
    sync::{Arc, OnceLock},
};

pub(crate) use conditions::{Condition, Fit};
pub(crate) use desk::{Desk, INLINE, ISSUE_HANDLER, UNKNOWN};
pub(crate) use params::{Param, unfit_argument, word_of};
pub(crate) use people::GROUP;
pub(crate) use requests::{Basis, Effect, Enforcement, OWN_PREFIX, POLICY_CHANGE, Rule, SHELL};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
pub(crate) use settings::{Action, Chatops, Concierge, Gate, Settings};
pub(crate) use version::Rules;

use crate::{
    Error, Result,
    domains::{
        State,
        common::{Archive, Event, Fact},
        gate::{
            Command, Persona, Room, Verb,
            read::{ActionWords, CapabilityWords, Pattern, Vocabulary},
        },
    },
    engine::Sender,
};

/// The room of a message that names none, under a policy that names none.
const DEFAULT_ROOM: &str = "main";

/// Who is heard, what may be run, and the caps. Parse one from TOML or JSON.
///
/// ```
/// let policy: weftlog::Policy = "concierge.maxTurnsPerDay = 10".parse()?;
/// let policy = policy.allow(["@alice:example.org"])?;
/// assert_eq!(policy.to_json()["concierge"]["allowedSenders"][0], "@alice:example.org");
/// # Ok::<(), weftlog::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy(Arc<Loaded>);

#[derive(Debug, Default)]
struct Loaded {
    settings: Settings,
    /// If not, it is on the newest version until it is applied, and then on the ledger's.
    names_rules: bool,
    /// Its text had no key, as that of an empty or truncated file has none.
    is_blank: bool,
    patterns: BTreeMap<String, Pattern>,
    vocabulary: OnceLock<Vocabulary>,
    /// The person behind each name and id.
    accounts: BTreeMap<String, String>,
    /// Those of each declared action.
    params: BTreeMap<String, Vec<Param>>,
    /// Where each rule stands in `requests.rules`.
    rule_places: BTreeMap<String, usize>,
    basis: OnceLock<Basis>,
}

impl Policy {
    /// Puts senders on both allowlists, and the concierge's persona on the daemon's.
    pub fn allow<S: Into<String>>(self, senders: impl IntoIterator<Item = S>) -> Result<Self> {
        let mut settings = self.settings().clone();
        for sender in senders.into_iter().map(Into::into) {
            settings.concierge.allowed_senders.push(sender.clone());
            settings.chatops.allowed_senders.extend([sender, settings.concierge.persona.clone()]);
        }
        parse::normalise(&mut settings)?;
        Self::load(settings, self.0.names_rules, false)
    }

    /// The policy with every default filled in.
    pub fn to_json(&self) -> serde_json::Value {
        let mut json = serde_json::json!(self.settings());
        // Programs of format 1 reject a key that they do not know.
        if let Some(keys) =
            json.as_object_mut().filter(|_| !self.rules().checks_commands_at_start())
        {
            keys.shift_remove("outbox");
        }
        json
    }

    /// A policy from the log. It is not validated, since a later, stricter check must not reject it.
    pub(crate) fn recorded(json: &str) -> Result<Self> {
        let settings: Settings = serde_json::from_str(json).map_err(Error::invalid)?;
        if !(1..=Rules::NEWEST.0).contains(&settings.rules) {
            return Err(Error::invalid(format!("there is no rules version {}", settings.rules)));
        }
        Self::load(settings, true, false)
    }

    fn load(settings: Settings, names_rules: bool, is_blank: bool) -> Result<Self> {
        let mut patterns = BTreeMap::new();
        for (name, action) in &settings.actions {
            if let Some(pattern) = &action.arg_pattern {
                patterns.insert(name.clone(), Pattern::new(name, pattern)?);
            }
        }
        let rules = settings.requests.iter().flat_map(|requests| &requests.rules);
        Ok(Self(Arc::new(Loaded {
            accounts: people::accounts(&settings.people),
            params: declared(&settings).map(|(name, it)| (name.clone(), params::of(it))).collect(),
            rule_places: rules.map(|rule| rule.name.clone()).zip(0..).collect(),
            settings,
            names_rules,
            is_blank,
            patterns,
            vocabulary: OnceLock::new(),
            basis: OnceLock::new(),
        })))
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.0.is_blank
    }

    pub(crate) fn rules(&self) -> Rules {
        Rules(self.settings().rules)
    }

    /// The same policy under another version of the rules.
    pub(crate) fn under(&self, rules: Rules) -> Result<Self> {
        let settings = Settings { rules: rules.0, ..self.settings().clone() };
        parse::check_version(&settings)?;
        Self::load(settings, true, false)
    }

    /// The policy as it would replace `current`, whose version it keeps unless it names its own.
    pub(crate) fn replacing(&self, current: &Self) -> Result<Self> {
        if self.0.names_rules { Ok(self.clone()) } else { self.under(current.rules()) }
    }

    /// What a ledger that is not on the newest rules is missing.
    pub(crate) fn upgrade_notice(&self) -> Option<String> {
        let (rules, newest) = (self.rules(), Rules::NEWEST.0);
        (rules < Rules::NEWEST).then(|| {
            let (version, missing) = (rules.0, rules.missing().join(" "));
            format!(
                "this ledger is on rules version {version}, and `weftlog policy upgrade` raises it \
                 to version {newest}, which adds this: {missing}"
            )
        })
    }

    /// The oldest format whose programs can load it.
    pub(crate) fn format(&self) -> u16 {
        let has_new_pattern = self.0.patterns.values().any(|pattern| pattern.is_ascii_only);
        self.rules().format().max(if has_new_pattern { 2 } else { 1 })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn concierge(&self) -> &Concierge {
        &self.settings().concierge
    }

    pub(crate) fn chatops(&self) -> &Chatops {
        &self.settings().chatops
    }

    pub(crate) fn desk(&self) -> &Desk {
        &self.settings().desk
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        self.0.vocabulary.get_or_init(|| {
            let Loaded { settings, patterns, .. } = &*self.0;
            let actions = declared(settings).map(|(name, action)| ActionWords {
                name: name.clone(),
                cues: action.cues.iter().flatten().chain([name]).cloned().collect(),
                // A stop can name a request by any of its listed values.
                args: params::of(action).into_iter().flat_map(|it| it.one_of).flatten().collect(),
                pattern: patterns.get(name).cloned(),
            });
            let capabilities = settings.delegation.capabilities.iter();
            let capabilities = capabilities.map(|(name, phrases)| CapabilityWords {
                name: name.clone(),
                phrases: phrases.clone(),
            });
            Vocabulary::new(
                self.rules().reader(),
                [&settings.concierge.persona, &settings.chatops.persona],
                actions.collect(),
                capabilities.collect(),
            )
            .with_requests_persona(self.requests().map(|it| it.persona.clone()))
        })
    }

    pub(crate) fn persona(&self, persona: Persona) -> Sender {
        Sender::normalised(match persona {
            Persona::Concierge => &self.concierge().persona,
            Persona::Daemon => &self.chatops().persona,
            Persona::Requests => {
                self.requests().map_or(requests::DEFAULT_PERSONA, |it| &it.persona)
            }
        })
    }

    pub(crate) fn concierge_is_on(&self) -> bool {
        self.concierge().enabled && !self.concierge().allowed_senders.is_empty()
    }

    pub(crate) fn concierge_allows(&self, sender: &Sender) -> bool {
        self.is_person_in(&self.concierge().allowed_senders, sender)
    }

    pub(crate) fn concierge_hears_in(&self, room: &Room) -> bool {
        self.concierge().room.as_ref().is_none_or(|only| only == room.as_str())
    }

    pub(crate) fn daemon_allows(&self, sender: &Sender) -> bool {
        self.chatops().enabled && self.is_person_in(&self.chatops().allowed_senders, sender)
    }

    /// Anyone on either allowlist, even while that side of the gate is off, or with a part in requests.
    pub(crate) fn may_stop(&self, sender: &Sender) -> bool {
        self.concierge_allows(sender)
            || self.is_person_in(&self.chatops().allowed_senders, sender)
            || self.takes_part_in_requests(sender)
    }

    pub(crate) fn daemon_hears_in(&self, room: &Room) -> bool {
        self.chatops().room.as_ref().is_none_or(|only| only == room.as_str())
    }

    pub(crate) fn daemon_takes_relays(&self) -> bool {
        self.chatops().enabled && self.chatops().allowed_senders.contains(&self.concierge().persona)
    }

    pub(crate) fn is_operator(&self, sender: &Sender) -> bool {
        let operators = self.settings().delegation.operators.as_ref();
        self.is_person_in(operators.unwrap_or(&self.concierge().allowed_senders), sender)
    }

    /// The distinct people who may grant, commit and approve cards.
    pub(crate) fn operators(&self) -> Vec<Sender> {
        let operators = self.settings().delegation.operators.as_ref();
        Vec::from_iter(self.members(Some(operators.unwrap_or(&self.concierge().allowed_senders))))
    }

    pub(crate) fn has_capability(&self, name: &str) -> bool {
        self.settings().delegation.capabilities.contains_key(name)
    }

    pub(crate) fn default_room(&self) -> Room {
        let named = self.concierge().room.as_ref().or(self.chatops().room.as_ref());
        Room::normalised(named.map_or(DEFAULT_ROOM, String::as_str))
    }

    pub(crate) fn action(&self, verb: &Verb) -> Option<&Action> {
        self.settings().actions.get(verb.name())
    }

    pub(crate) fn declared_verbs(&self) -> impl Iterator<Item = Verb> {
        declared(self.settings()).map(|(name, _)| Verb::Action(name.clone()))
    }

    pub(crate) fn knows(&self, verb: &Verb) -> bool {
        !matches!(verb, Verb::Action(_)) || self.action(verb).is_some()
    }

    /// Whether the verb is known and allows the argument. One with `params` can only be requested.
    pub(crate) fn admits(&self, command: &Command) -> bool {
        let Verb::Action(name) = &command.verb else { return true };
        let Some(action) =
            self.action(&command.verb).filter(|it| it.params.as_ref().is_none_or(Vec::is_empty))
        else {
            return false;
        };
        let listed = action.args.as_deref().unwrap_or_default();
        match (&command.arg, self.0.patterns.get(name)) {
            (Some(arg), Some(pattern)) => pattern.is_match(arg),
            (Some(arg), None) => listed.contains(arg),
            (None, pattern) => pattern.is_none() && listed.is_empty(),
        }
    }

    /// `None` for the verbs that are recoverable, and so need no yes.
    pub(crate) fn gate(&self, verb: &Verb) -> Option<Gate> {
        match verb {
            Verb::Status | Verb::Unblock | Verb::Watch => None,
            Verb::Dispatch => Some(Gate::Yes),
            Verb::Cancel => Some(Gate::Nonce),
            Verb::Action(_) => self.action(verb).and_then(|action| action.gate).or(Some(Gate::Yes)),
        }
    }

    pub(crate) fn may_approve(&self, verb: &Verb, sender: &Sender) -> bool {
        let approvers = self.action(verb).and_then(|action| action.approvers.as_ref());
        approvers.is_none_or(|approvers| self.is_person_in(approvers, sender))
    }

    /// Whether the readers would take the same facts from any text under both policies.
    pub(crate) fn reads_like(&self, other: &Self) -> bool {
        fn words(settings: &Settings) -> impl PartialEq {
            let actions = declared(settings);
            let actions =
                actions.map(|(name, a)| (name, &a.args, &a.arg_pattern, &a.cues, &a.params));
            let requests =
                settings.requests.as_ref().map(|it| (&it.persona, requests::basis(settings)));
            let personas = (&settings.concierge.persona, &settings.chatops.persona, requests);
            (
                Rules(settings.rules).reader(),
                personas,
                actions.collect::<Vec<_>>(),
                &settings.delegation.capabilities,
                settings.desk.menu(),
            )
        }
        words(self.settings()) == words(other.settings())
    }
}

fn declared(settings: &Settings) -> impl Iterator<Item = (&String, &Action)> {
    let is_built_in = |name: &str| Verb::BUILT_IN.iter().any(|verb| verb.name() == name);
    settings.actions.iter().filter(move |(name, _)| !is_built_in(name))
}

/// Allows nobody, so the concierge is off.
impl Default for Policy {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut settings, given) = parse::settings(text)?;
        parse::normalise(&mut settings)?;
        let is_blank = given
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, value)| key == "rules" || key != "requests" && sets_nothing(value));
        Self::load(settings, given.get("rules").is_some(), is_blank)
    }
}

/// A policy within stored state, as JSON text, so that it can gain keys.
pub(crate) mod stored {
    use super::*;

    pub fn serialize<S: Serializer>(policy: &Policy, serializer: S) -> Result<S::Ok, S::Error> {
        policy.to_json().to_string().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Policy, D::Error> {
        Policy::recorded(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// Such as a section's heading with no key under it.
fn sets_nothing(value: &serde_json::Value) -> bool {
    value.as_object().is_some_and(|table| table.is_empty())
}

pub(super) fn apply(state: &mut State, _: &mut Archive, event: &Event) -> Result<()> {
    match event.fact() {
        Some(Fact::Created { format: 1, .. }) => state.policy = state.policy.under(Rules(1))?,
        Some(Fact::PolicyApplied { policy }) => {
            state.policy = Policy::recorded(policy).map_err(|cause| {
                let seq = event.seq;
                Error::damaged(format!("event {seq} holds a policy that cannot be read: {cause}"))
            })?;
            state.policy_seq = event.seq;
            state.meta.format = state.meta.format.max(state.policy.format());
        }
        _ => {}
    }
    Ok(())
}
