//! The policy: who is heard, what may be run, and the caps.

mod approval;
mod intake;
mod kinds;
pub(crate) mod operations;
mod rules;

pub(crate) use approval::{CHANGED_GUARDS, Proposer, check_was_approved};
pub(crate) use intake::{PolicyAsk, policy_draft};
pub(crate) use kinds::{PolicyExtensionFact, PolicyExtensionOutcome};
pub use rules::Policy;
pub(crate) use rules::{
    Basis, Condition, Effect, Enforcement, Fit, GROUP, Gate, INLINE, ISSUE_HANDLER, OWN_PREFIX,
    POLICY_CHANGE, Param, Rule, Rules, SHELL, Settings, UNKNOWN, stored, unfit_argument, word_of,
};

use super::common::Domain;

pub(crate) const POLICY: Domain = Domain {
    name: "policy",
    snapshot_version: 1,
    apply: rules::apply,
    operations: &[operations::ALL],
};
