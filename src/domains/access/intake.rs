//! From a change of tokens, or a forbidden request, to an input.

use super::{Forbidden, TokenCreated, TokenRevoked};
use crate::{
    Error, Result,
    domains::common::{Draft, Intake, IntakeContext, Ledger, Request},
    engine::{Caller, REVOKED, Role, Source},
    system::user::system_user,
    text::excerpt::excerpt,
};

const MESSAGE_CHARS_MAX: usize = 300;

#[derive(Clone, Debug)]
pub(crate) enum AccessAsk {
    Create(Box<TokenCreated>),
    Revoke(TokenRevoked),
    Forbid { name: String, role: Role, message: String },
}

pub(super) fn name_is_taken(name: &str) -> Error {
    Error::invalid(format!("there is already a token named `{name}`; revoke it first"))
}

impl Intake for AccessAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Forbid { message, .. } => vec![message],
            Self::Create(_) | Self::Revoke(_) => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let state = cx.session.state();
        Ok(match self {
            Self::Create(token) if state.access.tokens.contains_key(&token.name) => {
                return Err(name_is_taken(&token.name));
            }
            Self::Create(token) => Some(Draft::new(Source::Operator, (*token).into())),
            Self::Revoke(it) => state
                .access
                .tokens
                .contains_key(&it.name)
                .then(|| Draft::new(Source::Operator, it.into())),
            Self::Forbid { name, role, message } => {
                let left = state.access.forbidden_left(&name, cx.now);
                let fact = Forbidden { name, role, is_last: left == 1 };
                let draft = Draft::new(Source::Operator, fact.into())
                    .with_text(excerpt(&message, MESSAGE_CHARS_MAX));
                (left > 0 && state.policy.rules().records_access()).then_some(draft)
            }
        })
    }
}

impl Caller {
    /// What records that it was told this, and who writes that. A dead token is nobody.
    pub(crate) fn record_of_forbidden(&self, message: &str) -> Option<(Caller, Request)> {
        let ask =
            AccessAsk::Forbid { name: self.name.clone(), role: self.role, message: message.into() };
        (message != REVOKED).then(|| (Caller::user(system_user()), ask.into()))
    }
}

impl Ledger {
    /// Records that its caller was refused, if that is the error. The refusal stands even if this fails.
    pub(crate) fn record_if_forbidden(&mut self, error: &Error) {
        if let Error::Forbidden(message) = error
            && let Some((recorder, request)) = self.caller.record_of_forbidden(message)
        {
            let own = std::mem::replace(&mut self.caller, recorder);
            if let Err(cause) = self.submit(request) {
                tracing::warn!("a forbidden request was not recorded: {cause}");
            }
            self.caller = own;
            self.release();
        }
    }
}
