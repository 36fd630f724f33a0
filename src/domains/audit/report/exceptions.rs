//! What falls short of an independent approval with a known result.

use schemars::JsonSchema;
use serde::Serialize;

use super::authority::Authority;
use crate::{
    domains::{audit::Action, gate::Verb, policy::Effect, requests::view::RequestKind},
    engine::{Sender, Seq},
};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuditException")]
pub(crate) struct Exception {
    /// The action's.
    pub seq: Seq,
    /// `self-approved`, `no-approver`, `entered-by-operator`, `break-glass`, `not-enforced` or `unknown-result`.
    pub kind: &'static str,
    pub detail: String,
}

pub(super) fn exceptions_of(action: &Action, authority: &Authority) -> Vec<Exception> {
    // Neither changed anything.
    if action.drop_reason.is_some()
        || action.kind == RequestKind::Action && action.name == Verb::Status.name()
    {
        return Vec::new();
    }
    let policy = authority.policy_of(action.policy);
    let yeses: Vec<&Sender> = action.approvers.iter().chain(&action.confirmer).collect();
    let is_askers = |yes: &&Sender| {
        [&action.asker].into_iter().chain(&action.owner).any(|own| policy.is_same_person(own, yes))
    };
    let operators = action.entered_by.iter().flat_map(|all| all.split(", "));
    let operators: Vec<&str> =
        operators.filter(|actor| !authority.is_bound_to_a_person(actor)).collect();
    let whose = if action.owner.is_some() { "the agent's owner" } else { "the asker" };
    let grounds = match (action.kind, &action.rules[..]) {
        (RequestKind::Delegation, _) => "a standing delegation covered it".into(),
        _ if action.observed.is_some() => "it was only observed".into(),
        (_, []) => "the policy asked for no yes".into(),
        (_, rules) => format!("it went through with no vote under `{}`", rules.join("`, `")),
    };
    let found = [
        (
            "self-approved",
            yeses
                .first()
                .filter(|_| yeses.iter().all(is_askers))
                .map(|yes| format!("only {whose}, {yes}, said yes")),
        ),
        ("no-approver", yeses.is_empty().then_some(grounds)),
        (
            "entered-by-operator",
            (!operators.is_empty()).then(|| {
                format!("its ask or a yes rests on the word of {}, and not on a chat or a personal token", operators.join(" and "))
            }),
        ),
        (
            "break-glass",
            action
                .breaks_glass
                .then(|| format!("{} overrode a `deny` rule", policy.person_of(&action.asker))),
        ),
        (
            "not-enforced",
            action
                .observed
                .filter(|it| *it != Effect::Allow)
                .map(|it| format!("the verdict was {it}")),
        ),
        (
            "unknown-result",
            (action.result == "unknown")
                .then(|| "it may have run, and nothing says how it ended".into()),
        ),
    ];
    found
        .into_iter()
        .filter_map(|(kind, detail)| Some(Exception { seq: action.seq, kind, detail: detail? }))
        .collect()
}
