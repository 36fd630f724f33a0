//! Running one of the front desk's handlers. It gets the request in its environment, where no
//! word of it can pass for an option.

use std::time::Duration;

use super::{
    Config,
    program::{self, Finished, Launch, SHORT_GRACE},
};
use crate::Seq;

/// Enough for a large test run, whose counts are spread over all of its output.
const OUTPUT_BYTES_MAX: usize = 256 << 10;

/// What a handler is told.
pub(crate) struct Brief {
    pub request: Seq,
    pub text: String,
    pub user: String,
    pub provider: String,
    /// What the desk remembers for this user, a line each.
    pub memory: String,
}

/// `None` if the handler has no program. Call it with the ledger released.
pub(crate) fn run(config: &Config, name: &str, brief: &Brief, attempt: u8) -> Option<Finished> {
    let handler = config.handlers.get(name)?;
    tracing::info!(handler = name, attempt, "running");
    let env = [
        ("WEFTLOG_REQUEST", brief.text.clone()),
        ("WEFTLOG_REQUEST_ID", brief.request.to_string()),
        ("WEFTLOG_ATTEMPT", attempt.to_string()),
        ("WEFTLOG_USER", brief.user.clone()),
        ("WEFTLOG_PROVIDER", brief.provider.clone()),
        ("WEFTLOG_MEMORY", brief.memory.clone()),
    ];
    let launch = Launch {
        argv: handler.run.clone(),
        dir: config.dir(),
        env: env.map(|(name, value)| (name, value.replace('\0', " "))).into(),
        timeout: Duration::from_secs(handler.timeout_secs.into()),
        grace: SHORT_GRACE,
    };
    Some(program::run_watched(&launch, OUTPUT_BYTES_MAX, |_| false))
}
