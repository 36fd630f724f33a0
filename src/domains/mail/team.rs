//! The directory, with profiles, links and the search for a domain's owner.

use std::{cmp::Reverse, collections::BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{events::Agent, rules::AgentStatus, view::text_of};
use crate::{Result, domains::common::Ledger, text::words::keywords};

#[derive(Serialize, JsonSchema)]
pub(crate) struct AgentProfile {
    pub name: Agent,
    #[serde(flatten)]
    state: AgentStatus,
    identity: Option<String>,
    scope: Option<String>,
    children: Vec<Agent>,
    pub links: Vec<AgentLink>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum AgentLink {
    /// `kind` is `organization` or `collaboration`.
    #[schemars(title = "DeclaredLink")]
    Declared { kind: &'static str, from: Agent, to: Agent, description: Option<String> },
    /// `kind` is `observed`.
    #[schemars(title = "ObservedLink")]
    Observed {
        kind: &'static str,
        from: Agent,
        to: Agent,
        messages: u64,
        replies: u64,
        answered: u64,
    },
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Owner {
    name: Agent,
    domain: String,
    /// The agent itself, or its nearest ancestor that an outsider may write to.
    contact: Agent,
}

impl Ledger {
    /// One agent, with its profile and its relationships. `None` if there is no such agent.
    pub(crate) fn agent(&mut self, agent: &Agent) -> Result<Option<AgentProfile>> {
        let now = self.now()?;
        let links = self.team_links(Some(agent))?;
        let mail = &self.session()?.state().mail;
        let Some((member, state)) = mail.agents.get(agent).zip(mail.agent_status(agent, now))
        else {
            return Ok(None);
        };
        let children =
            mail.agents.iter().filter(|(_, other)| other.profile.parent.as_ref() == Some(agent));
        let children = children.map(|(name, _)| name.clone()).collect();
        let (identity, scope) = (member.profile.identity, member.profile.scope);
        self.give_way();
        let mut records = self.records();
        let identity = text_of(&mut records, identity, "identity")?;
        let scope = text_of(&mut records, scope, "scope")?;
        Ok(Some(AgentProfile { name: agent.clone(), state, identity, scope, children, links }))
    }

    /// Every agent: those at work first, then by how much mail they have, then by name.
    pub(crate) fn team(&mut self) -> Result<Vec<AgentProfile>> {
        let names: Vec<Agent> = self.session()?.state().mail.agents.keys().cloned().collect();
        let mut agents = Vec::new();
        for name in &names {
            agents.extend(self.agent(name)?);
        }
        agents.sort_by_key(|it| {
            Reverse((it.state.turn.is_some(), it.state.received + it.state.sent))
        });
        Ok(agents)
    }

    /// Parents, declared collaborations and observed traffic: all of them, or one agent's.
    pub(crate) fn team_links(&mut self, agent: Option<&Agent>) -> Result<Vec<AgentLink>> {
        let mail = &self.session()?.state().mail;
        let is_wanted =
            |(from, to): &(Agent, Agent)| agent.is_none_or(|agent| agent == from || agent == to);
        let parents = mail.agents.iter().filter_map(|(child, member)| {
            Some((
                "organization",
                (member.profile.parent.clone()?, child.clone()),
                member.profile.link,
            ))
        });
        let collaborations = mail
            .collaborations
            .iter()
            .map(|(ends, seq)| ("collaboration", ends.clone(), Some(*seq)));
        let declared: Vec<_> =
            parents.chain(collaborations).filter(|(_, ends, _)| is_wanted(ends)).collect();
        let observed = mail.traffic.iter().filter(|(ends, _)| is_wanted(ends));
        let observed: Vec<_> = observed
            .map(|((from, to), traffic)| AgentLink::Observed {
                kind: "observed",
                from: from.clone(),
                to: to.clone(),
                messages: traffic.messages,
                replies: traffic.replies,
                answered: traffic.answered,
            })
            .collect();
        let (mut records, mut links) = (self.records(), Vec::new());
        for (kind, (from, to), seq) in declared {
            let description = text_of(&mut records, seq, "description")?;
            links.push(AgentLink::Declared { kind, from, to, description });
        }
        links.extend(observed);
        Ok(links)
    }

    /// The agents whose profiles share words with a question, best first, each with whom to write to.
    pub(crate) fn owners(&mut self, question: &str) -> Result<Vec<Owner>> {
        let wanted = keywords(question);
        let shared = |text: &str| wanted.intersection(&keywords(text)).count();
        // A domain says what an agent owns; the rest only hints at it.
        let score = |agent: &AgentProfile| {
            let hints = agent.scope.iter().chain(&agent.identity).map(|text| shared(text));
            3 * shared(&agent.state.domain) + shared(agent.name.as_str()) + hints.sum::<usize>()
        };
        let team = self.team()?;
        self.release();
        let mut scored: Vec<_> =
            team.iter().map(|it| (score(it), it)).filter(|it| it.0 > 0).collect();
        scored.sort_by_key(|(score, _)| Reverse(*score));
        let owner = |(_, agent): (usize, &AgentProfile)| Owner {
            name: agent.name.clone(),
            domain: agent.state.domain.clone(),
            contact: first_reachable(&team, agent).clone(),
        };
        Ok(scored.into_iter().map(owner).collect())
    }
}

fn first_reachable<'a>(team: &'a [AgentProfile], mut agent: &'a AgentProfile) -> &'a Agent {
    let mut visited = BTreeSet::new();
    while agent.state.internal && !agent.state.direct && visited.insert(&agent.name) {
        let is_parent = |other: &&AgentProfile| agent.state.parent.as_ref() == Some(&other.name);
        agent = team.iter().find(is_parent).unwrap_or(agent);
    }
    &agent.name
}
