//! Who the agents are, and whom each reports to.

use serde::{Deserialize, Serialize};

use super::{Decision, Mail, require, runs::Run};
use crate::domains::{
    common::{Code, Context, Event},
    mail::events::{Agent, LinkKind, MailOutcome, Profile, ProfileEdit},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Member {
    pub profile: Profile,
    /// One more for each change to the profile.
    pub version: u32,
    /// Its last turn, until an event ends it. It may have run out.
    pub run: Option<Run>,
    pub sent: u64,
    pub received: u64,
}

impl Mail {
    pub(super) fn member(&self, agent: &Agent) -> Result<&Member, Code> {
        self.agents.get(agent).ok_or(Code::AgentUnknown)
    }

    fn parent_of(&self, agent: &Agent) -> Option<&Agent> {
        self.agents.get(agent)?.profile.parent.as_ref()
    }

    /// The parent that `from` has to go through to reach `to`, if any.
    pub(crate) fn gatekeeper(&self, from: &Agent, to: &Agent) -> Option<&Agent> {
        let profile = &self.agents.get(to)?.profile;
        let is_kin =
            from == to || profile.parent.as_ref() == Some(from) || self.parent_of(from) == Some(to);
        profile
            .parent
            .as_ref()
            .filter(|_| profile.internal && !profile.direct && !is_kin && !from.is_scheduler())
    }

    pub(super) fn apply_to_directory(&mut self, outcome: &MailOutcome, event: &Event) {
        match outcome {
            MailOutcome::AgentSaved { agent, profile } => {
                let member = self.agents.entry(agent.clone()).or_default();
                member.version += u32::from(member.version == 0 || member.profile != *profile);
                member.profile = profile.clone();
            }
            MailOutcome::Collaboration { from, to, removed: false } => {
                self.collaborations.insert((from.clone(), to.clone()), event.commit());
            }
            MailOutcome::Collaboration { from, to, .. } => {
                self.collaborations.remove(&(from.clone(), to.clone()));
            }
            MailOutcome::RunBegan { agent, run, expires_at } => {
                let run =
                    Run { id: *run, expires_at: *expires_at, letters: Vec::new(), item: None };
                self.agents.entry(agent.clone()).or_default().run = Some(run);
            }
            MailOutcome::RunEnded { agent, .. } => {
                self.agents.entry(agent.clone()).or_default().run = None
            }
            _ => {}
        }
    }
}

pub(super) fn edit(cx: Context, agent: &Agent, is_new: bool, edit: &ProfileEdit) -> Decision {
    let old = match (cx.state.mail.member(agent), is_new) {
        (Err(_), true) if !agent.is_scheduler() => Profile::default(),
        (_, true) => return Err(Code::AgentExists),
        (member, false) => member?.profile.clone(),
    };
    let profile = Profile {
        domain: edit.domain.clone().unwrap_or(old.domain),
        link: old.link.filter(|_| edit.parent.is_none() || edit.parent == old.parent),
        parent: edit.parent.clone().or(old.parent),
        internal: edit.internal.unwrap_or(old.internal),
        direct: edit.direct.unwrap_or(old.direct),
        identity: edit.sets_identity.then_some(cx.seq).or(old.identity),
        scope: edit.sets_scope.then_some(cx.seq).or(old.scope),
    };
    save(cx, agent, profile)
}

pub(super) fn link(
    cx: Context,
    link: LinkKind,
    from: &Agent,
    to: &Agent,
    removes: bool,
) -> Decision {
    let mail = &cx.state.mail;
    let old = mail.member(from).and(mail.member(to))?.profile.clone();
    require(from != to, Code::AgentCycle)?;
    let is_parent = old.parent.as_ref() == Some(from);
    match (link, removes) {
        (LinkKind::Organization, false) => {
            require(is_parent || old.parent.is_none(), Code::AgentHasParent)?;
            save(cx, to, Profile { parent: Some(from.clone()), link: Some(cx.seq), ..old })
        }
        (LinkKind::Organization, true) => {
            require(is_parent, Code::LinkUnknown)?;
            save(cx, to, Profile { parent: None, link: None, ..old })
        }
        (LinkKind::Collaboration, removed) => {
            let (from, to) = (from.clone(), to.clone());
            require(
                !removed || mail.collaborations.contains_key(&(from.clone(), to.clone())),
                Code::LinkUnknown,
            )?;
            Ok(vec![MailOutcome::Collaboration { from, to, removed }])
        }
    }
}

fn save(cx: Context, agent: &Agent, profile: Profile) -> Decision {
    let mail = &cx.state.mail;
    let ancestors = std::iter::successors(profile.parent.as_ref(), |parent| mail.parent_of(parent));
    require(
        ancestors.take(mail.agents.len() + 1).all(|ancestor| ancestor != agent),
        Code::AgentCycle,
    )?;
    profile.parent.as_ref().map(|parent| mail.member(parent)).transpose()?;
    require(profile.parent.is_some() || !profile.internal, Code::AgentNeedsParent)?;
    Ok(vec![MailOutcome::AgentSaved { agent: agent.clone(), profile }])
}
