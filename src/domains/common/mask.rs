//! Masking on the write path. It comes first, so no reading, hash or index ever sees a secret.

use std::borrow::Cow;

use super::domain::Intake;
use crate::{
    domains::{Ask, policy::Policy},
    text::secrets,
};

/// Makes text what the log may hold under this policy. Says whether that changed it.
pub(crate) fn mask(policy: &Policy, text: &mut String) -> bool {
    mask_with(secrets::mask, policy, text)
}

/// The same for something that a person will approve by reading it.
pub(crate) fn mask_command(policy: &Policy, text: &mut String) -> bool {
    mask_with(secrets::mask_command, policy, text)
}

fn mask_with(masker: fn(&str) -> Cow<str>, policy: &Policy, text: &mut String) -> bool {
    let Some(Cow::Owned(masked)) = policy.settings().secrets.mask.then(|| masker(text)) else {
        return false;
    };
    *text = masked;
    true
}

pub(crate) fn masked(policy: &Policy, mut text: String) -> String {
    mask(policy, &mut text);
    text
}

impl Ask {
    /// Says whether anything was masked.
    pub(super) fn mask(&mut self, policy: &Policy) -> bool {
        self.free_texts().into_iter().filter_map(|text| mask(policy, text).then_some(())).count()
            > 0
    }
}
