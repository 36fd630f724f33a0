//! Who is calling, what they may do, and how much of a server they may use.

mod caller;
mod principal;
mod quota;
pub(crate) mod tokens;

pub(crate) use caller::{Caller, Role};
pub(crate) use principal::Principal;
pub(crate) use quota::Quotas;
