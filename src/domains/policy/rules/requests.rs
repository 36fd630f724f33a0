//! The `requests` section: who may ask, and the rules on what they ask for.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    Policy, Settings,
    conditions::Condition,
    params,
    parse::{persona, senders},
    window::Window,
};
use crate::{
    Error, Result,
    domains::gate::{Persona, Room, Utterance},
    engine::{Bytes, Sender, is_plain_name, word_enum},
    text::wildcard::fits_wildcard,
};

pub(super) const DEFAULT_PERSONA: &str = "weftlog";

/// The tool whose `/command` is a shell line.
pub(crate) const SHELL: &str = "shell";
/// Names that weftlog asks for by itself. Only a `match` that starts like this covers one.
pub(crate) const OWN_PREFIX: &str = "weftlog:";
pub(crate) const POLICY_CHANGE: &str = "weftlog:policy";

word_enum!(
    /// What becomes of a request.
    Effect { Allow, Ask, Deny }
);

word_enum!(
    /// `observe` lets every tool call through, and records the verdict that it would have had.
    Enforcement { Enforce, Observe }
);

/// Requests from people and agents. Without this section they are off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Requests {
    /// Whom people address.
    pub persona: String,
    /// The people who may ask. By default, everyone in `people` or on the concierge's allowlist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub askers: Option<Vec<String>>,
    /// Whose vote counts where a rule names nobody. It has the same default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvers: Option<Vec<String>>,
    /// What holds when no rule matches.
    pub otherwise: Effect,
    /// How long a request stays pending, and then how long its approval stays usable.
    pub ttl_secs: u32,
    pub mode: Enforcement,
    /// The most requests that one person or agent may have open.
    pub max_open_per_asker: u32,
    /// The strictest that match win, whatever their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
}

impl Default for Requests {
    fn default() -> Self {
        Self {
            persona: DEFAULT_PERSONA.into(),
            askers: None,
            approvers: None,
            otherwise: Effect::Ask,
            ttl_secs: 4 * 3600,
            mode: Enforcement::Enforce,
            max_open_per_asker: 256,
            rules: Vec::new(),
        }
    }
}

/// It matches a request if `match`, `when`, `commands`, `agents`, `during` and `after` all hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a table of keys")]
pub(crate) struct Rule {
    pub name: String,
    pub then: Effect,
    /// An action's or a tool's name, with `*` for any text; or a list of them. By default, all.
    #[serde(rename = "match", default, deserialize_with = "one_or_many")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<OneOrMany>")]
    pub names: Option<Vec<String>>,
    /// Conditions on the arguments, by JSON Pointer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub when: BTreeMap<String, Condition>,
    /// For the tool `shell`: the leading words of simple commands, such as `git status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<Vec<String>>,
    /// Only these agents' requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<Window>,
    /// Only once the rule with this name has let a call through in the agent's session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// For `ask`: whose yes counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvers: Option<Vec<String>>,
    /// For `ask`: how many of them; 1 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quorum: Option<u32>,
    /// For `ask`: the asker's yes does not count, nor that of an agent's owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distinct_approver: Option<bool>,
    /// For `ask`: in place of `requests.ttlSecs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_secs: Option<u32>,
    /// For `ask`: the card is posted there, and only a yes from there counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<String>,
    /// For `ask`: a request that gives no reason is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_reason: Option<bool>,
    /// For `ask`: a committed standing delegation of it satisfies this rule for an agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capability: Option<String>,
    /// For `deny`: who may override it, by asking with a reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub break_glass: Option<Vec<String>>,
    /// For `allow` and `ask`: the most that it lets through in a UTC day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_per_day: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a name, or a list of names")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::deserialize(from)?.map(|given| match given {
        OneOrMany::One(name) => vec![name],
        OneOrMany::Many(names) => names,
    }))
}

impl Rule {
    /// Whether `match` has this action or tool.
    pub(crate) fn covers(&self, name: &str) -> bool {
        if name.starts_with(OWN_PREFIX) {
            return self
                .names
                .iter()
                .flatten()
                .any(|it| it.starts_with(OWN_PREFIX) && fits_wildcard(it, name));
        }
        (self.commands.is_none() || name == SHELL)
            && self.names.as_ref().is_none_or(|all| all.iter().any(|it| fits_wildcard(it, name)))
    }

    /// Whether it matches every call that it covers.
    pub(crate) fn is_unconditional(&self) -> bool {
        self.when.is_empty()
            && self.commands.is_none()
            && self.agents.is_none()
            && self.during.is_none()
            && self.after.is_none()
    }

    fn normalise(&mut self) -> Result<()> {
        if !is_plain_name(&self.name.replace(['.', ' '], "_")) {
            return Err(Error::invalid("a name is up to 64 letters, digits, spaces and `._-`"));
        }
        let keys = [
            ("approvers", self.approvers.is_some(), Effect::Ask),
            ("quorum", self.quorum.is_some(), Effect::Ask),
            ("distinctApprover", self.distinct_approver.is_some(), Effect::Ask),
            ("ttlSecs", self.ttl_secs.is_some(), Effect::Ask),
            ("room", self.room.is_some(), Effect::Ask),
            ("needsReason", self.needs_reason.is_some(), Effect::Ask),
            ("capability", self.capability.is_some(), Effect::Ask),
            ("breakGlass", self.break_glass.is_some(), Effect::Deny),
        ];
        if let Some((key, _, effect)) = keys.iter().find(|it| it.1 && it.2 != self.then) {
            return Err(Error::invalid(format!("`{key}` is only for `then = \"{effect}\"`")));
        }
        let has_blank = |list: &Option<Vec<String>>| {
            list.as_ref()
                .is_some_and(|it| it.is_empty() || it.iter().any(|it| it.trim().is_empty()))
        };
        let flaws = [
            (
                self.max_per_day.is_some() && self.then == Effect::Deny,
                "a `deny` has no `maxPerDay`",
            ),
            (
                self.then == Effect::Allow && self.when.values().any(|it| it.mentions.is_some()),
                "`mentions` is too loose for an `allow`",
            ),
            (self.quorum == Some(0), "`quorum` is at least 1; for none, use `then = \"allow\"`"),
            (self.ttl_secs == Some(0), "`ttlSecs` is at least 1"),
            (has_blank(&self.names), "`match` is empty, or has an empty name"),
            (has_blank(&self.commands), "`commands` is empty, or has an empty command"),
            (self.commands.is_some() && !self.covers(SHELL), "`commands` is for the tool `shell`"),
        ];
        if let Some((_, flaw)) = flaws.iter().find(|(has_it, _)| *has_it) {
            return Err(Error::invalid(flaw));
        }
        for (pointer, condition) in &self.when {
            condition.check(pointer).map_err(|it| it.within(format!("`when.\"{pointer}\"`")))?;
        }
        self.during.iter().try_for_each(|it| it.check().map_err(|it| it.within("`during`")))?;
        self.room =
            self.room.take().map(|it| Room::new("room", &it)).transpose()?.map(|it| it.to_string());
        let lists = [
            ("approvers", &mut self.approvers),
            ("breakGlass", &mut self.break_glass),
            ("agents", &mut self.agents),
        ];
        lists
            .into_iter()
            .try_for_each(|(key, list)| list.iter_mut().try_for_each(|it| senders(key, it)))
    }
}

pub(super) fn normalise(settings: &mut Settings) -> Result<()> {
    let Settings { requests: Some(requests), concierge, chatops, delegation, .. } = settings else {
        return Ok(());
    };
    persona("requests.persona", &mut requests.persona)?;
    let folded = |name: &String| name.replace('-', "_");
    if [&concierge.persona, &chatops.persona].map(folded).contains(&folded(&requests.persona)) {
        return Err(Error::invalid("`requests.persona` has to differ from the other personas"));
    }
    requests.askers.iter_mut().try_for_each(|it| senders("requests.askers", it))?;
    requests.approvers.iter_mut().try_for_each(|it| senders("requests.approvers", it))?;
    if requests.ttl_secs == 0 {
        return Err(Error::invalid("`requests.ttlSecs` is at least 1"));
    }
    let all: BTreeSet<String> = requests.rules.iter().map(|rule| rule.name.clone()).collect();
    let mut seen = BTreeSet::new();
    for rule in &mut requests.rules {
        let capability = rule.capability.as_ref();
        let checked = if !seen.insert(rule.name.clone()) {
            Err(Error::invalid("there are two of that name"))
        } else if let Some(other) = rule.after.as_ref().filter(|it| !all.contains(*it)) {
            Err(Error::invalid(format!("`after`: there is no rule `{other}`")))
        } else if let Some(it) = capability.filter(|it| !delegation.capabilities.contains_key(*it))
        {
            Err(Error::invalid(format!("`capability`: `delegation.capabilities` has no `{it}`")))
        } else {
            rule.normalise()
        };
        checked.map_err(|cause| cause.within(format!("`requests.rules`: `{}`", rule.name)))?;
    }
    Ok(())
}

/// Stands for all that the reading of a call depends on in a policy.
pub(crate) type Basis = Bytes<8>;

pub(super) fn basis(settings: &Settings) -> Basis {
    let rules = settings.requests.iter().flat_map(|requests| &requests.rules);
    let rules = rules.map(|it| (&it.name, it.then, &it.names, &it.when, &it.commands));
    let actions = settings.actions.iter().map(|(name, it)| (name, params::of(it), it.gate));
    let json = serde_json::json!([rules.collect::<Vec<_>>(), actions.collect::<Vec<_>>()]);
    let mut basis = Basis::default();
    blake3::Hasher::new().update(json.to_string().as_bytes()).finalize_xof().fill(&mut basis.0);
    basis
}

impl Policy {
    /// `None` while requests are off.
    pub(crate) fn requests(&self) -> Option<&Requests> {
        self.settings().requests.as_ref()
    }

    pub(crate) fn request_rules(&self) -> &[Rule] {
        self.requests().map_or(&[], |requests| &requests.rules)
    }

    pub(crate) fn request_rule(&self, name: &str) -> Option<&Rule> {
        self.request_rules().get(*self.0.rule_places.get(name)?)
    }

    /// The most time that any request is given.
    pub(crate) fn longest_request_secs(&self) -> u32 {
        let of_rules = self.request_rules().iter().filter_map(|rule| rule.ttl_secs);
        of_rules.chain(self.requests().map(|it| it.ttl_secs)).max().unwrap_or_default()
    }

    pub(crate) fn basis(&self) -> Basis {
        *self.0.basis.get_or_init(|| basis(self.settings()))
    }

    pub(crate) fn may_ask(&self, sender: &Sender) -> bool {
        self.requests().is_some_and(|it| self.is_among(it.askers.as_deref(), sender))
    }

    /// Someone with a part in requests. Nobody else is ever answered.
    pub(crate) fn takes_part_in_requests(&self, sender: &Sender) -> bool {
        let Some(Requests { askers, approvers, rules, .. }) = self.requests() else { return false };
        let of_rules = rules.iter().flat_map(|rule| [&rule.approvers, &rule.break_glass]);
        let of_actions = self.settings().actions.values().map(|action| &action.approvers);
        let lists = [askers, approvers, &self.settings().delegation.operators].into_iter();
        let mut lists = lists.chain(of_rules).chain(of_actions).flatten();
        self.is_known(sender) || lists.any(|list| self.is_person_in(list, sender))
    }

    /// Such a team may have no use for the concierge, and need not be told that it is off.
    pub(crate) fn has_people_for_requests(&self) -> bool {
        self.requests().is_some() && !self.settings().people.is_empty()
    }

    /// Whether a change of it has to be requested.
    pub(crate) fn guards_itself(&self) -> bool {
        self.request_rules().iter().any(|rule| rule.covers(POLICY_CHANGE))
    }

    /// Why no change of it could ever be let through, if that is so.
    pub(crate) fn lockout_notice(&self) -> Option<String> {
        let default = self.requests()?.approvers.as_deref();
        let is_hopeless = |rule: &&Rule| match rule.then {
            Effect::Allow => false,
            Effect::Ask => {
                self.members(rule.approvers.as_deref().or(default)).len()
                    < rule.quorum.unwrap_or(1) as usize
            }
            Effect::Deny => {
                self.members(Some(rule.break_glass.as_deref().unwrap_or_default())).is_empty()
            }
        };
        let mut guards = self
            .request_rules()
            .iter()
            .filter(|it| it.covers(POLICY_CHANGE) && it.is_unconditional());
        guards.find(is_hopeless).map(|rule| {
            format!(
                "nobody can satisfy the rule `{}`, so this policy could never be changed",
                rule.name
            )
        })
    }

    pub(crate) fn observes(&self) -> bool {
        self.requests().is_some_and(|it| it.mode == Enforcement::Observe)
    }

    pub(crate) fn is_for_requests(&self, message: &Utterance) -> bool {
        self.requests().is_some_and(|it| {
            message.to.as_str() == it.persona || message.reading.mention == Some(Persona::Requests)
        })
    }

    /// The words that ask for an action.
    pub(crate) fn cues<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.settings().actions.get(name).and_then(|action| action.cues.as_ref());
        own.into_iter().flatten().map(String::as_str).chain([name])
    }

    pub(crate) fn hears_requests_in(&self, room: &Room) -> bool {
        let has_it = |rule: &Rule| rule.room.as_deref() == Some(room.as_str());
        self.requests()
            .is_some_and(|it| self.concierge_hears_in(room) || it.rules.iter().any(has_it))
    }

    /// The same policy with requests on, as `init` makes it.
    pub(crate) fn with_requests(self) -> Result<Self> {
        let requests = self.requests().cloned().or_else(|| Some(Requests::default()));
        Self::load(Settings { requests, ..self.settings().clone() }, self.0.names_rules, false)
    }
}
