//! The directory, with profiles, links and the search for a domain's owner.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::view::text_of;
use crate::{Ledger, Result, event::Agent, read};

impl Ledger {
    /// One agent, with its profile and its relationships. `None` if there is no such agent.
    pub(crate) fn agent(&mut self, agent: &Agent) -> Result<Option<Value>> {
        let now = self.now()?;
        let links = self.team_links(Some(agent))?;
        let session = self.session()?;
        let mail = &session.state().mail;
        let Some(member) = mail.agents.get(agent) else { return Ok(None) };
        let mut view = json!({"name": agent});
        for (name, value) in mail.project_agent(agent, now).as_object().into_iter().flatten() {
            view[name] = value.clone();
        }
        let children =
            mail.agents.iter().filter(|(_, other)| other.profile.parent.as_ref() == Some(agent));
        let children = json!(children.map(|(name, _)| name).collect::<Vec<_>>());
        let (identity, scope) = (member.profile.identity, member.profile.scope);
        self.give_way();
        let mut records = self.records();
        view["identity"] = json!(text_of(&mut records, identity, "identity")?);
        view["scope"] = json!(text_of(&mut records, scope, "scope")?);
        view["children"] = children;
        view["links"] = json!(links);
        Ok(Some(view))
    }

    /// Every agent: those at work first, then by how much mail they have, then by name.
    pub(crate) fn team(&mut self) -> Result<Vec<Value>> {
        let names: Vec<Agent> = self.session()?.state().mail.agents.keys().cloned().collect();
        let mut agents = Vec::new();
        for name in &names {
            agents.extend(self.agent(name)?);
        }
        let volume =
            |agent: &Value| agent["in"].as_u64().unwrap_or(0) + agent["out"].as_u64().unwrap_or(0);
        agents
            .sort_by_key(|agent| std::cmp::Reverse((agent["status"] == "working", volume(agent))));
        Ok(agents)
    }

    /// Parents, declared collaborations and observed traffic: all of them, or one agent's.
    pub(crate) fn team_links(&mut self, agent: Option<&Agent>) -> Result<Vec<Value>> {
        let session = self.session()?;
        let mail = &session.state().mail;
        let is_wanted =
            |from: &Agent, to: &Agent| agent.is_none_or(|agent| agent == from || agent == to);
        let parents = mail.agents.iter().filter_map(|(child, member)| {
            Some(("organization", member.profile.parent.as_ref()?, child, member.profile.link))
        });
        let declared = mail
            .collaborations
            .iter()
            .map(|((from, to), seq)| ("collaboration", from, to, Some(*seq)));
        let (mut links, mut descriptions) = (Vec::new(), Vec::new());
        for (kind, from, to, seq) in
            parents.chain(declared).filter(|(_, from, to, _)| is_wanted(from, to))
        {
            links.push(json!({"kind": kind, "from": from, "to": to}));
            descriptions.push(seq);
        }
        for ((from, to), traffic) in
            mail.traffic.iter().filter(|((from, to), _)| is_wanted(from, to))
        {
            let (messages, replies, answered) =
                (traffic.messages, traffic.replies, traffic.answered);
            links.push(json!({"kind": "observed", "from": from, "to": to, "messages": messages, "replies": replies, "answered": answered}));
        }
        let mut records = self.records();
        for (link, seq) in links.iter_mut().zip(descriptions) {
            link["description"] = json!(text_of(&mut records, seq, "description")?);
        }
        Ok(links)
    }

    /// The agents whose profiles share words with a question, best first, each with whom to write to.
    pub(crate) fn owners(&mut self, question: &str) -> Result<Vec<Value>> {
        let wanted = read::keywords(question);
        let shared = |text: &Value| {
            wanted.intersection(&read::keywords(text.as_str().unwrap_or_default())).count()
        };
        let team = self.team()?;
        self.release();
        let mut owners: Vec<(usize, Value)> = Vec::new();
        for agent in &team {
            // A domain says what an agent owns; the rest only hints at it.
            let score = 3 * shared(&agent["domain"])
                + shared(&agent["name"])
                + shared(&agent["scope"])
                + shared(&agent["identity"]);
            let contact = first_reachable(&team, agent);
            owners.extend((score > 0).then(|| {
                (
                    score,
                    json!({"name": agent["name"], "domain": agent["domain"], "contact": contact}),
                )
            }));
        }
        owners.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        Ok(owners.into_iter().map(|(_, owner)| owner).collect())
    }
}

/// The agent itself, or its nearest ancestor that an outsider may write to.
fn first_reachable<'a>(team: &'a [Value], mut agent: &'a Value) -> &'a Value {
    let mut visited = BTreeSet::new();
    while agent["internal"] == true
        && agent["direct"] == false
        && visited.insert(agent["name"].as_str())
    {
        agent = team.iter().find(|other| other["name"] == agent["parent"]).unwrap_or(agent);
    }
    &agent["name"]
}
