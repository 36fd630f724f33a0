//! From a new policy to an input.

use super::rules::{Policy, Rules};
use crate::{
    Result,
    domains::{
        common::{Draft, Fact, Intake, IntakeContext},
        policy::Proposer,
    },
    engine::Source,
};

#[derive(Clone, Debug)]
pub(crate) enum PolicyAsk {
    ApplyPolicy(Policy, Proposer),
    /// Raises the policy in force to the newest rules.
    UpgradePolicy,
}

impl Intake for PolicyAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            // A reason is masked as part of the request that it goes into.
            Self::ApplyPolicy(..) | Self::UpgradePolicy => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let state = cx.session.state();
        Ok(Some(match self {
            Self::ApplyPolicy(policy, _) => policy_draft(&policy.replacing(&state.policy)?),
            Self::UpgradePolicy if state.policy.rules() == Rules::NEWEST => return Ok(None),
            Self::UpgradePolicy => policy_draft(&state.policy.under(Rules::NEWEST)?),
        }))
    }
}

pub(crate) fn policy_draft(policy: &Policy) -> Draft {
    Draft::new(Source::Operator, Fact::PolicyApplied { policy: policy.to_json().to_string() })
}
