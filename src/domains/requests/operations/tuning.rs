//! `policy suggest`: the policy, with the `allow` rules that history supports.

use std::collections::BTreeMap;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Error, Result,
    domains::{
        audit::Query,
        common::{
            Ledger, Outcome,
            operations::{Answer, Host, OPERATORS, Operation, Spec, parsed, reads},
        },
        gate::DropReason,
        policy::{Effect, POLICY_CHANGE, Policy, Settings},
        requests::{
            CallText, Opened, StoredRequest,
            suggest::{History, suggest},
        },
    },
};

/// Print the policy with narrow `allow` rules for tool calls that people always approved
#[derive(Args, Deserialize)]
pub(crate) struct SuggestPolicy {
    /// The fewest approved calls that a rule rests on
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[serde(deserialize_with = "parsed")]
    min: u32,
    /// Count calls that were only observed as approved, though nobody has looked at them
    #[arg(long)]
    observed: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Suggested {
    #[schemars(with = "Settings")]
    policy: Value,
    /// It has a comment on each new rule.
    #[serde(skip)]
    pub toml: String,
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Operation for SuggestPolicy {
    const SPEC: Spec = reads("policy suggest", OPERATORS);
    type Reply = Suggested;

    fn run(self, host: &mut dyn Host) -> Answer<Suggested> {
        let (history, unseen) = history(host.ledger()?, self.observed)?;
        let policy = host.ledger()?.policy()?;
        host.ledger()?.release();
        let found = suggest(&policy, &history, self.min.max(1).into());
        let mut toml = toml::to_string(&policy.to_json()).map_err(Error::invalid)?;
        for (rule, approvals) in &found {
            let keys =
                toml::to_string(&json!({"requests": {"rules": [rule]}})).map_err(Error::invalid)?;
            toml += &format!(
                "\n# Suggested from {approvals} calls. It covers none that was denied.\n{keys}"
            );
        }
        let mut notes = vec![format!(
            "rules suggested: {}; try them with `weftlog replay --policy FILE`",
            found.len()
        )];
        notes.extend((unseen > 0).then(|| {
            format!("calls that were only observed, and do not count without --observed: {unseen}")
        }));
        notes.extend(history.denied.iter().filter(|(_, calls)| calls.contains(&None)).map(
            |(tool, _)| {
                format!(
                    "a denied call of `{tool}` is erased, so nothing is suggested for that tool"
                )
            },
        ));
        Ok(Suggested { policy: toml.parse::<Policy>()?.to_json(), toml, notes })
    }
}

/// Also counts the observed calls that it leaves out.
fn history(ledger: &mut Ledger, counts_observed: bool) -> Result<(History, u64)> {
    let mut ids = Vec::new();
    for row in ledger.query(&Query { kinds: vec!["request.opened".into()], ..Query::default() })? {
        let row = row?;
        let opened = row.outcome().and_then(Outcome::extension::<Opened>);
        ids.extend(
            opened
                .filter(|it| {
                    it.call.is_tool && it.call.name != POLICY_CHANGE && it.verdict != Effect::Allow
                })
                .map(|it| it.request),
        );
    }
    let (mut history, mut unseen) =
        (History { approved: BTreeMap::new(), denied: BTreeMap::new() }, 0);
    for id in ids {
        // A long history must not hold up a stop.
        ledger.give_way();
        let session = ledger.session()?;
        let Some(request) = StoredRequest::find(&session.past(), id)? else { continue };
        let (tool, args) = (request.call.name.clone(), CallText::of(&session.record(id.0)?).args);
        let is_refused = |reason| {
            matches!(reason, DropReason::SaidNo | DropReason::Denied | DropReason::Stopped)
        };
        let was_approved = request.approval.is_some() && !request.ballots.is_empty();
        if request.verdict == Effect::Deny || request.ending.is_some_and(|it| is_refused(it.reason))
        {
            history.denied.entry(tool).or_default().push(args);
        } else if was_approved || request.is_observed && counts_observed {
            history.approved.entry(tool).or_default().extend(args);
        } else {
            unseen += u64::from(request.is_observed);
        }
    }
    Ok((history, unseen))
}
