//! The directory of agents.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::messages::submit;
use crate::{
    Error,
    domains::{
        common::{
            Code, Refusal,
            operations::{
                AGENTS, Answer, Host, OPERATORS, Operation, Spec, parsed, parsed_if_given, reads,
                registry::{List, entry},
                writes,
            },
        },
        mail::{
            events::{Agent, LinkKind, MailFact, ProfileEdit},
            team::{AgentLink, AgentProfile, Owner},
        },
    },
};

pub(crate) const ALL: List = &[
    entry::<ShowTeam>,
    entry::<FindOwner>,
    entry::<AddAgent>,
    entry::<SetAgent>,
    entry::<AddLink<false>>,
    entry::<DeleteLink<false>>,
    entry::<AddLink<true>>,
    entry::<DeleteLink<true>>,
];

/// `msg NAME`, `team NAME` and `inbox NAME` would take these for subcommands.
#[rustfmt::skip]
const RESERVED: [&str; 20] = [
    "add", "cancel", "collaboration", "defer", "get", "help", "history", "links", "list", "no-reply",
    "organization", "owner", "reply", "resolve", "retry", "sent", "status", "thread", "wait",
    "system:scheduler",
];

fn profile(host: &mut dyn Host, name: &Agent) -> Answer<AgentProfile> {
    Ok(host.ledger()?.agent(name)?.ok_or(Refusal::new(Code::AgentUnknown))?)
}

/// Show the directory, and find who owns a domain
#[derive(Args, Deserialize)]
pub(crate) struct ShowTeam {
    /// Only this agent, in full
    #[serde(deserialize_with = "parsed_if_given")]
    pub agent: Option<Agent>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Team {
    All(Vec<AgentProfile>),
    One(Box<AgentProfile>),
}

impl Operation for ShowTeam {
    const SPEC: Spec = reads("team", AGENTS);
    type Reply = Team;

    fn run(self, host: &mut dyn Host) -> Answer<Team> {
        Ok(match self.agent {
            Some(name) => Team::One(profile(host, &name)?.into()),
            None => Team::All(host.ledger()?.team()?),
        })
    }
}

/// Rank the agents whose profiles match some words; exit 1 if none does
#[derive(Args, Deserialize)]
pub(crate) struct FindOwner {
    /// The question or the domain
    #[arg(required = true)]
    words: Vec<String>,
}

impl Operation for FindOwner {
    const SPEC: Spec = reads("team owner", AGENTS);
    type Reply = Vec<Owner>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<Owner>> {
        Ok(host.ledger()?.owners(&self.words.join(" "))?)
    }
}

#[derive(Args, Deserialize)]
struct Profile {
    /// Letters, digits, _ and -
    #[serde(deserialize_with = "parsed")]
    name: Agent,
    /// What it owns
    #[arg(long, allow_hyphen_values = true)]
    domain: Option<String>,
    /// Who it is
    #[arg(long, allow_hyphen_values = true)]
    identity: Option<String>,
    /// Where its domain ends
    #[arg(long, allow_hyphen_values = true)]
    scope: Option<String>,
    /// The agent that it reports to
    #[arg(long)]
    #[serde(deserialize_with = "parsed_if_given")]
    parent: Option<Agent>,
    /// Others reach it through its parent
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    #[serde(deserialize_with = "parsed_if_given")]
    internal: Option<bool>,
    /// It may be contacted directly, though it is internal
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    #[serde(deserialize_with = "parsed_if_given")]
    direct: Option<bool>,
}

impl Profile {
    fn record(self, host: &mut dyn Host, is_new: bool) -> Answer<AgentProfile> {
        let Self { name, domain, identity, scope, parent, internal, direct } = self;
        if RESERVED.contains(&name.as_str()) {
            let cause =
                format!("`{name}` is a word of the command line, so it cannot name an agent");
            return Err(Error::invalid(cause).into());
        }
        let (sets_identity, sets_scope) = (identity.is_some(), scope.is_some());
        let edit = ProfileEdit { domain, parent, internal, direct, sets_identity, sets_scope };
        let texts = [identity, scope].map(Option::unwrap_or_default).into();
        submit(host, MailFact::EditAgent { agent: name.clone(), is_new, edit }, texts, None)?;
        profile(host, &name)
    }
}

/// Put an agent in the directory
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct AddAgent {
    #[command(flatten)]
    profile: Profile,
}

impl Operation for AddAgent {
    const SPEC: Spec = writes("agent add", OPERATORS);
    type Reply = AgentProfile;

    fn run(self, host: &mut dyn Host) -> Answer<AgentProfile> {
        self.profile.record(host, true)
    }
}

/// Change an agent's profile; what is not named stays as it is
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct SetAgent {
    #[command(flatten)]
    profile: Profile,
}

impl Operation for SetAgent {
    const SPEC: Spec = writes("agent set", OPERATORS);
    type Reply = AgentProfile;

    fn run(self, host: &mut dyn Host) -> Answer<AgentProfile> {
        self.profile.record(host, false)
    }
}

/// Gives the links of `to`. With no description, it removes the link.
fn link(
    host: &mut dyn Host,
    is_collaboration: bool,
    [from, to]: [Agent; 2],
    description: Option<String>,
) -> Answer<Vec<AgentLink>> {
    let link = if is_collaboration { LinkKind::Collaboration } else { LinkKind::Organization };
    let fact = MailFact::Link { link, from, to: to.clone(), removes: description.is_none() };
    submit(host, fact, description.into_iter().collect(), None)?;
    Ok(host.ledger()?.team_links(Some(&to))?)
}

/// Add the link, or change its description
#[derive(Args, Deserialize)]
pub(crate) struct AddLink<const IS_COLLABORATION: bool> {
    /// The parent, or the agent that works with the other
    #[serde(deserialize_with = "parsed")]
    from: Agent,
    /// The other agent
    #[serde(deserialize_with = "parsed")]
    to: Agent,
    /// What the link is for
    #[arg(long, allow_hyphen_values = true)]
    description: String,
}

impl<const IS_COLLABORATION: bool> Operation for AddLink<IS_COLLABORATION> {
    const SPEC: Spec = writes(
        if IS_COLLABORATION { "team collaboration add" } else { "team organization add" },
        OPERATORS,
    );
    type Reply = Vec<AgentLink>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<AgentLink>> {
        link(host, IS_COLLABORATION, [self.from, self.to], Some(self.description))
    }
}

/// Remove the link
#[derive(Args, Deserialize)]
pub(crate) struct DeleteLink<const IS_COLLABORATION: bool> {
    /// The parent, or the agent that works with the other
    #[serde(deserialize_with = "parsed")]
    from: Agent,
    /// The other agent
    #[serde(deserialize_with = "parsed")]
    to: Agent,
}

impl<const IS_COLLABORATION: bool> Operation for DeleteLink<IS_COLLABORATION> {
    const SPEC: Spec = writes(
        if IS_COLLABORATION { "team collaboration delete" } else { "team organization delete" },
        OPERATORS,
    );
    type Reply = Vec<AgentLink>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<AgentLink>> {
        link(host, IS_COLLABORATION, [self.from, self.to], None)
    }
}
