//! Showing, replacing and upgrading the policy.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    intake::PolicyAsk,
    rules::{Policy, Rules, Settings},
};
use crate::{
    Error,
    domains::{
        common::{
            Projection, Request,
            operations::{
                Answer, Document, Host, OPERATORS, Operation, Spec, True, parsed_if_given, reads,
                registry::{List, entry},
                writes,
            },
        },
        policy::Proposer,
    },
    engine::Seq,
};

pub(crate) const ALL: List = &[entry::<ShowPolicy>, entry::<ApplyPolicy>, entry::<UpgradePolicy>];

/// Print the policy, in a form that `policy apply` takes
#[derive(Args, Deserialize)]
pub(crate) struct ShowPolicy {
    /// As it was at this position
    #[arg(long, value_name = "POSITION")]
    at: Option<String>,
}

/// It has only the keys that its version of the rules knows.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct ShownPolicy(#[schemars(with = "Settings")] pub Value);

impl Operation for ShowPolicy {
    const SPEC: Spec = reads("policy show", OPERATORS);
    type Reply = ShownPolicy;

    fn run(self, host: &mut dyn Host) -> Answer<ShownPolicy> {
        let at = host.optional_position("--at", self.at.as_deref())?;
        Ok(ShownPolicy(host.ledger()?.show(Some(Projection::Policy), at.as_ref())?))
    }
}

/// Replace the whole policy; a key that the file leaves out takes its default
#[derive(Args, Deserialize)]
pub(crate) struct ApplyPolicy {
    /// TOML or JSON, or a Loom config
    file: Document,
    /// Refuse unless this is the last event
    #[arg(long, value_name = "SEQ")]
    #[serde(deserialize_with = "parsed_if_given")]
    expect_head: Option<u64>,
    /// Who asks for the change, if a rule for `weftlog:policy` has it approved [default: the token's person]
    #[arg(long, value_name = "PERSON")]
    by: Option<String>,
    /// Why, for its approvers
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PolicyApplied {
    ok: True,
    pub head: Seq,
    /// A line for each key that differs from the policy before.
    pub changes: Vec<String>,
    /// The event from which it is in force.
    #[serde(skip)]
    pub since: Seq,
    #[serde(skip)]
    pub policy: Policy,
    #[serde(skip)]
    pub lowers_the_rules: bool,
}

impl Operation for ApplyPolicy {
    const SPEC: Spec = writes("policy apply", OPERATORS);
    type Reply = PolicyApplied;

    fn run(self, host: &mut dyn Host) -> Answer<PolicyApplied> {
        let (given, name) = (self.file.policy(host, "file")?, self.file.name("file"));
        if given.is_blank() {
            let cause = "it sets nothing, so it would clear the allowlists and the actions; \
                to turn the concierge off, set `concierge.enabled = false`, and to change only \
                the rules, run `weftlog policy upgrade`";
            return Err(Error::invalid(cause).within(name).into());
        }
        let before = host.ledger()?.policy()?;
        host.ledger()?.release();
        let policy = given.replacing(&before).map_err(|cause| cause.within(&name))?;
        if let Some(cause) = policy.lockout_notice() {
            return Err(Error::invalid(cause).within(name).into());
        }
        let ask = PolicyAsk::ApplyPolicy(given, Proposer { by: self.by, reason: self.reason });
        let receipt = host.submit(Request::from(ask).expecting(self.expect_head))?;
        let applied = receipt
            .events()
            .iter()
            .find(|row| row.kind() == "policy.applied")
            .map(|row| row.record.clone());
        let ledger = host.ledger()?;
        let (session, head) = (ledger.session()?, receipt.head());
        let since = applied.as_ref().map_or(session.state().policy_seq, |it| it.seq());
        let changes =
            applied.map(|it| session.changes_by(&it)).transpose()?.flatten().unwrap_or_default();
        Ok(PolicyApplied {
            ok: True,
            head,
            changes,
            since,
            lowers_the_rules: policy.rules() < before.rules(),
            policy,
        })
    }
}

/// Raise the policy to the newest version of the rules, and say what changes
#[derive(Args, Deserialize)]
pub(crate) struct UpgradePolicy {
    /// Say what would change, and record nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PolicyUpgraded {
    ok: True,
    /// The version of the rules before.
    pub from: u16,
    pub to: u16,
    pub changes: Vec<&'static str>,
    pub dry_run: bool,
    pub head: Seq,
    /// How many commands are waiting to start.
    pub waiting: u64,
}

impl Operation for UpgradePolicy {
    const SPEC: Spec = writes("policy upgrade", OPERATORS);
    type Reply = PolicyUpgraded;

    fn run(self, host: &mut dyn Host) -> Answer<PolicyUpgraded> {
        let state = host.ledger()?.session()?.state();
        let (from, waiting, dry_run) =
            (state.policy.rules(), state.outbox.waiting_total(), self.dry_run);
        host.ledger()?.release();
        let request = Request::from(PolicyAsk::UpgradePolicy);
        let head = host.submit(if dry_run { request.dry_run() } else { request })?.head();
        (!dry_run).then(|| host.ledger()?.record_found_tokens()).transpose()?;
        let (to, changes) = (Rules::NEWEST.0, from.missing());
        Ok(PolicyUpgraded { ok: True, from: from.0, to, changes, dry_run, head, waiting })
    }
}
