//! Running one of the front desk's handlers. It gets the request in its environment, where no
//! word of it can pass for an option.

use std::time::Duration;

use super::program::{self, Finished, Launch, SHORT_GRACE};
use crate::{
    domains::desk::{Brief, HandlerRun, Handlers},
    service::config::Config,
};

/// Enough for a large test run, whose counts are spread over all of its output.
const OUTPUT_BYTES_MAX: usize = 256 << 10;

impl Handlers for Option<Config> {
    fn is_repeatable(&self, name: &str) -> Option<bool> {
        Some(self.as_ref()?.handlers.get(name)?.safe_to_repeat)
    }

    fn run(&self, name: &str, brief: &Brief, attempt: u8) -> Option<HandlerRun> {
        let config = self.as_ref()?;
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
        let Finished { succeeded, exit_code, is_whole, output, .. } =
            program::run_watched(&launch, OUTPUT_BYTES_MAX, |_| false);
        Some(HandlerRun { succeeded, exit_code, is_whole, output })
    }
}
