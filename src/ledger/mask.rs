//! Masking on the write path. It comes first, so no reading, hash or index ever sees a secret.

use std::borrow::Cow;

use super::Ask;
use crate::{
    Policy,
    event::{MailFact, ProfileEdit},
    secrets,
};

/// The text as the log may hold it under this policy.
pub(super) fn masked(policy: &Policy, text: String) -> String {
    match policy.settings().secrets.mask.then(|| secrets::mask(&text)) {
        Some(Cow::Owned(masked)) => masked,
        _ => text,
    }
}

impl Ask {
    pub(super) fn mask(&mut self, policy: &Policy) {
        for text in self.free_texts() {
            *text = masked(policy, std::mem::take(text));
        }
    }

    /// There is no catch-all arm, so that a new request has to say what text it carries.
    pub(super) fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Say { body: text, .. }
            | Self::Report { output: text, .. }
            | Self::Drop { reason: text, .. }
            | Self::ResolveWatch { summary: text, .. }
            | Self::Authorize { action: text, .. } => vec![text],
            Self::Echo { arg, .. } | Self::Relay { arg, .. } => arg.iter_mut().collect(),
            Self::Mail {
                fact: MailFact::EditAgent { edit: ProfileEdit { domain, .. }, .. },
                texts,
                ..
            } => texts.iter_mut().chain(domain).collect(),
            Self::Mail { texts, .. } => texts.iter_mut().collect(),
            Self::Desk { ask, .. } => ask.texts(),
            // Masked as they are drafted: entries also come in bulk, and a cited message is
            // looked for both ways.
            Self::Append(_) | Self::Overhear(_) | Self::Aside { .. } | Self::Propose(_) => {
                Vec::new()
            }
            // A checkpoint is public, and its signature has to stay as it is.
            Self::Announce { .. } => Vec::new(),
            Self::ApplyPolicy(_)
            | Self::UpgradePolicy
            | Self::Gap
            | Self::Abort { .. }
            | Self::CorrectClock
            | Self::BeginTurn(_)
            | Self::EndTurn
            | Self::Listen
            | Self::Claim { .. }
            | Self::EndJob { .. }
            | Self::Narrate(_)
            | Self::Room(_)
            | Self::Acknowledge { .. }
            | Self::Rule { .. }
            | Self::AnswerCard { .. } => Vec::new(),
        }
    }
}
