//! Masking on the write path. It comes first, so no reading, hash or index ever sees a secret.

use std::borrow::Cow;

use super::domain::Intake;
use crate::{
    domains::{Ask, policy::Policy},
    text::secrets,
};

/// The text as the log may hold it under this policy.
pub(crate) fn masked(policy: &Policy, text: String) -> String {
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
}
