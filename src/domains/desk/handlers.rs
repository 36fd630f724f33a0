//! The programs that the desk hands requests to. The service layer runs them.

use crate::engine::Seq;

pub(crate) trait Handlers {
    /// Whether a handler may run again after an error that may pass. `None` if it has no program.
    fn is_repeatable(&self, name: &str) -> Option<bool>;

    /// `None` if it has no program. Call it with the ledger released.
    fn run(&self, name: &str, brief: &Brief, attempt: u8) -> Option<HandlerRun>;
}

/// What a handler is told.
pub(crate) struct Brief {
    pub request: Seq,
    pub text: String,
    pub user: String,
    pub provider: String,
    /// What the desk remembers for this user, a line each.
    pub memory: String,
}

pub(crate) struct HandlerRun {
    pub succeeded: bool,
    pub exit_code: Option<i32>,
    /// Whether `output` is all that it printed.
    pub is_whole: bool,
    pub output: String,
}
