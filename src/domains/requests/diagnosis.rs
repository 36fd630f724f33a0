//! What `doctor` finds wrong with the `requests` of a policy that is valid.

use serde_json::Value;

use crate::{
    domains::{
        gate::Verb,
        policy::{Effect, Fit, GROUP, Policy, Rule, SHELL},
    },
    engine::Sender,
    text::shell,
    time::Timestamp,
};

pub(crate) enum Finding {
    /// Something cannot work.
    Problem(String),
    Note(String),
}

pub(crate) fn diagnose(policy: &Policy, now: Timestamp) -> Vec<Finding> {
    let Some(requests) = policy.requests() else {
        let typed = policy
            .settings()
            .actions
            .iter()
            .filter(|(_, it)| it.params.as_ref().is_some_and(|it| !it.is_empty()));
        let problem = |(name, _)| {
            format!("`{name}` has `params`, so it can only be requested; add `[requests]`")
        };
        return typed.map(problem).map(Finding::Problem).collect();
    };
    let mut found = Vec::new();
    if policy.observes() {
        found.push(Finding::Note(
            "`requests.mode` is `observe`, so every tool call is let through".into(),
        ));
    }
    if requests.otherwise == Effect::Ask && policy.members(requests.approvers.as_deref()).is_empty()
    {
        found.push(Finding::Problem(
            "nobody can approve a request; add `people`, or check `requests.approvers`".into(),
        ));
    }
    let mut lists = vec![
        ("requests.askers".into(), &requests.askers),
        ("requests.approvers".into(), &requests.approvers),
    ];
    for rule in &requests.rules {
        let name = &rule.name;
        lists.extend(
            [&rule.approvers, &rule.break_glass]
                .map(|list| (format!("requests.rules: {name}"), list)),
        );
        found.extend(quorum(policy, rule));
        found.extend(allows_any_code(rule).map(|what| {
            Finding::Note(format!("the rule `{name}` allows {what}, so an agent can run anything"))
        }));
        let never = never_matches(policy, rule)
            .map(|why| format!("the rule `{name}` can never match: {why}"));
        found.extend(never.map(Finding::Problem));
        if rule.during.as_ref().is_some_and(|it| it.is_over(now)) {
            found.push(Finding::Note(format!(
                "the rule `{name}` can never match again: its `until` has passed"
            )));
        }
    }
    for (key, list) in lists {
        for entry in list
            .iter()
            .flatten()
            .filter(|it| policy.members(Some(std::slice::from_ref(it))).is_empty())
        {
            let what = if entry.starts_with(GROUP) {
                "a group with nobody in it"
            } else {
                "nobody in `people`"
            };
            found.push(Finding::Note(format!("`{key}` names `{entry}`, which is {what}")));
        }
    }
    found
}

fn allows_any_code(rule: &Rule) -> Option<String> {
    (rule.then == Effect::Allow && rule.covers(SHELL)).then_some(())?;
    let Some(commands) = &rule.commands else {
        return (!rule.when.contains_key("/command")).then(|| "every shell line".into());
    };
    let open: Vec<&str> =
        commands.iter().map(String::as_str).filter(|it| shell::runs_any_code(it)).collect();
    (!open.is_empty()).then(|| format!("a shell or an interpreter (`{}`)", open.join("`, `")))
}

fn quorum(policy: &Policy, rule: &Rule) -> Option<Finding> {
    let requests = policy.requests().filter(|_| rule.then == Effect::Ask)?;
    let listed = policy.members(rule.approvers.as_deref().or(requests.approvers.as_deref()));
    let (name, quorum) = (&rule.name, rule.quorum.unwrap_or(1) as usize);
    let unmet = |count: usize, whose: &str| {
        let problem = format!(
            "nobody can meet the quorum of the rule `{name}`{whose}: it is {quorum}, and {count} may approve"
        );
        (count < quorum).then_some(Finding::Problem(problem))
    };
    let of_action = |(action, _): (&str, _)| {
        let verb = Verb::Action(action.into());
        let able = listed.iter().filter(|it| policy.may_approve(&verb, it)).count();
        unmet(able, &format!(" for `{action}`")).filter(|_| rule.covers(action))
    };
    let is_distinct = rule.distinct_approver == Some(true) || policy.concierge().distinct_approver;
    let askers: Vec<Sender> = Vec::from_iter(policy.members(requests.askers.as_deref()));
    let without_asker = || {
        let is_tight =
            is_distinct && listed.len() == quorum && askers.iter().any(|it| listed.contains(it));
        let words = format!(
            "the quorum of the rule `{name}` cannot be met when one of its {quorum} approvers asks, since `distinctApprover` leaves them out"
        );
        let finding = if askers.iter().all(|it| listed.contains(it)) {
            Finding::Problem
        } else {
            Finding::Note
        };
        is_tight.then(|| finding(words))
    };
    unmet(listed.len(), "")
        .or_else(|| policy.requestable().find_map(of_action))
        .or_else(without_asker)
}

fn never_matches(policy: &Policy, rule: &Rule) -> Option<String> {
    let after = rule.after.as_ref().and_then(|name| policy.request_rule(name));
    let names = rule.names.as_deref().unwrap_or_default();
    let denies_all = |other: &&Rule| {
        let is_firm =
            other.then == Effect::Deny && other.is_unconditional() && other.break_glass.is_none();
        is_firm
            && (other.names.is_none()
                || !names.is_empty() && names.iter().all(|it| other.covers(it)))
    };
    if let Some(other) =
        policy.request_rules().iter().find(denies_all).filter(|_| rule.then != Effect::Deny)
    {
        return Some(format!("`{}` denies all that it covers", other.name));
    }
    if after.is_some_and(|it| it.then == Effect::Deny || it.name == rule.name) {
        return Some("the rule in `after` lets nothing through before it".into());
    }
    if rule.agents.as_ref().is_some_and(Vec::is_empty) {
        return Some("`agents` is empty".into());
    }
    let is_empty_range = |(_, it): &(&String, &crate::domains::policy::Condition)| {
        it.above
            .as_ref()
            .and_then(|it| it.as_f64())
            .zip(it.below.as_ref().and_then(|it| it.as_f64()))
            .is_some_and(|(low, high)| low >= high)
    };
    if let Some((pointer, _)) = rule.when.iter().find(is_empty_range) {
        return Some(format!("no number at `{pointer}` is both `above` and `below` those"));
    }
    let flaws: Option<Vec<String>> =
        names.iter().map(|name| name_flaw(policy, rule, name)).collect();
    flaws?.into_iter().next()
}

/// Why nothing of this name meets the rule. Any name that is like no action's may be a tool's.
fn name_flaw(policy: &Policy, rule: &Rule, name: &str) -> Option<String> {
    let Some(params) = policy.params(name) else {
        if name.parse().is_ok_and(|verb| policy.knows(&verb)) {
            return Some(format!("`{name}` cannot be requested"));
        }
        let is_slip = |(own, _): &(&str, _)| {
            !name.contains('*') && strsim::osa_distance(own, name) <= own.len() / 5
        };
        return policy
            .requestable()
            .find(is_slip)
            .map(|(own, _)| format!("no action is named `{name}`; did you mean `{own}`?"));
    };
    rule.when.iter().filter(|(pointer, _)| !pointer.is_empty()).find_map(|(pointer, condition)| {
        let Some(param) = params.iter().find(|it| pointer[1..] == it.name) else {
            return (condition.fit(None) == Fit::No)
                .then(|| format!("`{name}` has no parameter at `{pointer}`"));
        };
        let values: Vec<Value> = match &param.one_of {
            Some(listed) => listed.iter().map(|it| it.as_str().into()).collect(),
            None if param.is_number() => {
                [param.min.unwrap_or(0), param.max.unwrap_or(u64::MAX)].map(Into::into).into()
            }
            None => Vec::new(),
        };
        let wanted = condition.is.iter().chain(condition.among.iter().flatten());
        let named = wanted.filter_map(|it| param.value_of(&crate::domains::policy::word_of(it)));
        let is_open = param.one_of.is_none()
            && condition.is.is_none()
            && condition.among.is_none()
            && (!param.is_number() || condition.above.is_some() && condition.below.is_some());
        let fits = values.into_iter().chain(named).any(|it| condition.fit(Some(&it)) == Fit::Yes);
        (!is_open && !fits).then(|| {
            format!("`{}` is {}, and none of that meets `when`", param.name, param.allowed())
        })
    })
}
