//! What the policy makes of a call at one moment. The strictest rule wins, whatever their order.

use std::collections::BTreeSet;

use super::state::Ballot;
use crate::{
    Result,
    domains::{
        State,
        common::{Key, Lookup, is_marked},
        delegation::DelegationId,
        gate::{DropReason, Room},
        policy::{Effect, POLICY_CHANGE, Policy, Rule},
        requests::events::Call,
    },
    engine::Sender,
    time::Timestamp,
};

pub(crate) struct Judgement<'a> {
    /// Why it may not go ahead, whoever approves.
    pub denial: Option<DropReason>,
    pub denying: Vec<&'a Rule>,
    /// The `deny` rules that the asker overrides.
    pub overridden: Vec<&'a Rule>,
    /// The `allow` and `ask` rules that it matches.
    pub passing: Vec<&'a Rule>,
    /// All have to be met. With none, it is allowed.
    pub needs: Vec<Need<'a>>,
    /// Who has a say if there are no needs.
    fallback: Need<'a>,
}

/// A number of yeses from some people.
#[derive(Clone, Copy)]
pub(crate) struct Need<'a> {
    /// None for `requests.otherwise` and for an action's own `approvers`.
    pub rule: Option<&'a Rule>,
    /// A standing delegation that meets it with no votes.
    pub grant: Option<DelegationId>,
    policy: &'a Policy,
    call: &'a Call,
}

impl<'a> Need<'a> {
    pub(crate) fn quorum(&self) -> u32 {
        self.rule.and_then(|rule| rule.quorum).unwrap_or(1)
    }

    pub(crate) fn room(&self) -> Option<&'a str> {
        self.rule?.room.as_deref()
    }

    fn list(&self) -> Option<&'a [String]> {
        let own = self.rule.and_then(|rule| rule.approvers.as_deref());
        own.or(self.policy.requests()?.approvers.as_deref())
    }

    pub(crate) fn lists(&self, sender: &Sender) -> bool {
        self.policy.is_among(self.list(), sender)
            && own_approvers(self.policy, self.call)
                .is_none_or(|it| self.policy.is_person_in(it, sender))
    }

    /// Whether `distinctApprover` leaves them out.
    pub(crate) fn excludes(&self, sender: &Sender) -> bool {
        let is_distinct = self.policy.concierge().distinct_approver
            || self.rule.is_some_and(|rule| rule.distinct_approver == Some(true));
        let mut own = [&self.call.sender].into_iter().chain(&self.call.owner);
        is_distinct && own.any(|it| self.policy.is_same_person(it, sender))
    }

    pub(crate) fn hears(&self, room: Option<&Room>) -> bool {
        self.room().is_none_or(|only| room.is_some_and(|room| room.as_str() == only))
    }

    pub(crate) fn counts(&self, ballot: &Ballot) -> bool {
        self.lists(&ballot.sender)
            && !self.excludes(&ballot.sender)
            && self.hears(ballot.room.as_ref())
    }

    /// The distinct people whose yes counts here.
    pub(crate) fn voters(&self, ballots: &[Ballot]) -> BTreeSet<Sender> {
        let counted = ballots.iter().filter(|ballot| self.counts(ballot));
        counted.map(|ballot| self.policy.person_of(&ballot.sender)).collect()
    }

    pub(crate) fn lacks_votes(&self, ballots: &[Ballot]) -> u32 {
        self.quorum().saturating_sub(self.voters(ballots).len() as u32)
    }

    pub(crate) fn missing(&self, ballots: &[Ballot]) -> u32 {
        if self.grant.is_some() { 0 } else { self.lacks_votes(ballots) }
    }

    /// Everyone whose yes would count.
    pub(crate) fn people(&self) -> Vec<Sender> {
        let members = self.policy.members(self.list()).into_iter();
        members.filter(|it| self.lists(it) && !self.excludes(it)).collect()
    }
}

fn own_approvers<'a>(policy: &'a Policy, call: &Call) -> Option<&'a [String]> {
    policy.settings().actions.get(&call.name).filter(|_| !call.is_tool)?.approvers.as_deref()
}

impl<'a> Judgement<'a> {
    pub(crate) fn verdict(&self) -> Effect {
        match self.denial {
            Some(_) => Effect::Deny,
            None if self.needs.is_empty() => Effect::Allow,
            None => Effect::Ask,
        }
    }

    /// The rules behind the verdict.
    pub(crate) fn deciding(&self) -> Vec<&'a Rule> {
        let asking: Vec<&Rule> = self.needs.iter().filter_map(|need| need.rule).collect();
        match self.denial {
            Some(_) => self.denying.clone(),
            None if asking.is_empty() && self.is_allowed_by_rule() => self.passing.clone(),
            None => asking,
        }
    }

    fn is_allowed_by_rule(&self) -> bool {
        let Call { reading, .. } = self.fallback.call;
        let is_allow = |rule: &&&Rule| rule.then == Effect::Allow;
        let is_active = |name: &String| self.passing.iter().any(|rule| rule.name == *name);
        self.passing.iter().filter(is_allow).any(|rule| rule.commands.is_none())
            || !reading.commands.is_empty()
                && reading.commands.iter().all(|listing| listing.iter().any(is_active))
    }

    /// The needs, or if there are none, the default approvers.
    pub(crate) fn panels(&self) -> &[Need<'a>] {
        if self.needs.is_empty() { std::slice::from_ref(&self.fallback) } else { &self.needs }
    }

    pub(crate) fn counts(&self, ballot: &Ballot) -> bool {
        self.panels().iter().any(|need| need.counts(ballot))
    }

    pub(crate) fn missing(&self, ballots: &[Ballot]) -> u32 {
        self.needs.iter().map(|need| need.missing(ballots)).max().unwrap_or(0)
    }

    /// The shortest that any of its needs gives.
    pub(crate) fn ttl_secs(&self) -> u32 {
        let default = self.fallback.policy.requests().map_or(0, |it| it.ttl_secs);
        let own =
            self.panels().iter().map(|it| it.rule.and_then(|it| it.ttl_secs).unwrap_or(default));
        own.min().unwrap_or(default)
    }

    /// Where its card goes. A need with no room of its own takes `usual`.
    pub(crate) fn rooms(&self, usual: &Room) -> Vec<Room> {
        let rooms =
            self.panels().iter().map(|it| it.room().map_or(usual.clone(), Room::normalised));
        rooms.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

pub(crate) fn names(rules: &[&Rule]) -> Vec<String> {
    rules.iter().map(|rule| rule.name.clone()).collect()
}

impl Call {
    /// Marks that a rule has let a call through in this agent's session.
    pub(super) fn passed(&self, rule: &str) -> Option<Key> {
        Some(Key::Passed(self.agent.clone()?, self.session.clone(), rule.into()))
    }
}

impl State {
    pub(crate) fn judge<'a>(
        &'a self,
        lookup: &Lookup,
        call: &'a Call,
        now: Timestamp,
    ) -> Result<Judgement<'a>> {
        let policy = &self.policy;
        let fallback = Need { rule: None, grant: None, policy, call };
        let may_override = |rule: &&Rule| {
            let is_listed = |list: &[String]| policy.is_person_in(list, &call.sender);
            call.agent.is_none()
                && call.has_reason
                && rule.break_glass.as_deref().is_some_and(is_listed)
        };
        let matching = self.in_force(lookup, call, &call.reading.fits, now)?.into_iter();
        let (denying, passing): (Vec<_>, Vec<_>) = matching.partition(|it| it.then == Effect::Deny);
        let (overridden, denying) = denying.into_iter().partition(may_override);
        let need = |rule: &'a Rule| {
            let capability = rule.capability.as_ref().filter(|_| call.agent.is_some());
            let grant = capability.and_then(|it| self.delegations.standing(it, &call.name, now));
            Need { rule: Some(rule), grant, ..fallback }
        };
        let needs = passing.iter().copied().filter(|it| it.then == Effect::Ask).map(need).collect();
        let mut judged = Judgement { denial: None, denying, overridden, passing, needs, fallback };

        // Only rules that name a change of policy stand in its way.
        let is_own = call.is_tool && call.name == POLICY_CHANGE;
        let otherwise = policy
            .requests()
            .map_or(Effect::Deny, |it| if is_own { Effect::Allow } else { it.otherwise });
        let is_unruled = judged.needs.is_empty() && !judged.is_allowed_by_rule();
        let is_approver = |list| call.agent.is_none() && policy.is_person_in(list, &call.sender);
        let needs_someone = is_unruled && otherwise == Effect::Ask
            || !self.in_force(lookup, call, &call.reading.may_fit, now)?.is_empty();
        // Neither an `allow` nor a delegation stands in for an action's own approvers.
        let has_own_approvers = own_approvers(policy, call).is_some_and(|list| !is_approver(list));
        if judged.needs.is_empty() && needs_someone
            || has_own_approvers && judged.needs.iter().all(|need| need.grant.is_some())
        {
            judged.needs.push(fallback);
        }
        let denials = [
            (DropReason::GateOff, policy.requests().is_none()),
            (DropReason::NotAsker, call.agent.is_none() && !policy.may_ask(&call.sender)),
            (
                DropReason::ActionRemoved,
                !call.reading.is_admitted || call.reading.basis != policy.basis(),
            ),
            (
                DropReason::Denied,
                !judged.denying.is_empty() || is_unruled && otherwise == Effect::Deny,
            ),
        ];
        judged.denial = denials.into_iter().find_map(|(reason, holds)| holds.then_some(reason));
        Ok(judged)
    }

    /// Those of the named rules whose `agents`, `during` and `after` hold.
    fn in_force(
        &self,
        lookup: &Lookup,
        call: &Call,
        names: &[String],
        now: Timestamp,
    ) -> Result<Vec<&Rule>> {
        let mut rules = Vec::new();
        for rule in names.iter().filter_map(|name| self.policy.request_rule(name)) {
            let is_theirs = |agents: &Vec<String>| {
                call.agent.is_some() && agents.iter().any(|it| it == call.sender.as_str())
            };
            let is_now = rule.during.as_ref().map_or(Some(true), |it| it.contains(now));
            let has_passed =
                |other| call.passed(other).map_or(Ok(false), |it| is_marked(lookup, &it));
            if rule.agents.as_ref().is_none_or(is_theirs)
                && is_now.unwrap_or(rule.then != Effect::Allow)
                && rule.after.as_deref().map_or(Ok(true), has_passed)?
            {
                rules.push(rule);
            }
        }
        Ok(rules)
    }
}
