//! The targets that need no ledger. `cargo test` and cargo-fuzz both run them.

pub(crate) mod calls;
pub(crate) mod chat;
pub(crate) mod evidence;
pub(crate) mod settings;

use crate::Error;

/// What an input was read as, in a few words, or why it was turned down.
pub type Answer = Result<String, String>;

/// It panics if an invariant fails on the input.
pub type Check = fn(&[u8]) -> Answer;

/// Each has a test of its name, which gives it its seeds.
pub const TARGETS: [(&str, Check); 9] = [
    ("shell_lines", calls::shell_line),
    ("hook_payloads", calls::hook_payload),
    ("mcp_lines", calls::mcp_line),
    ("readers", chat::message),
    ("request_readers", chat::request_message),
    ("slack_text", chat::slack_text),
    ("receipts", evidence::receipt),
    ("policies", settings::policy),
    ("database_urls", settings::database_url),
];

/// A user's input can only be wrong. It is never a fault of the ledger or of the system.
pub(crate) fn invalid(error: Error) -> String {
    assert!(matches!(error, Error::Invalid(_)), "{error:?}");
    error.to_string()
}
