//! The log on standard error.

use clap::ValueEnum;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::server::REFUSALS;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum LogFormat {
    /// Faults, and with -v more
    Text,
    /// One object to a line, for each fault, refusal and reload
    Json,
}

pub(super) fn start(verbosity: u8, format: LogFormat) {
    let level = [Level::WARN, Level::INFO, Level::DEBUG][usize::from(verbosity.min(2))];
    let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level);
    match format {
        LogFormat::Json => {
            let wanted = Targets::new()
                .with_default(level)
                .with_targets([(REFUSALS, Level::INFO), ("reload", Level::INFO)]);
            let logger = logger.with_max_level(Level::DEBUG).json().flatten_event(true);
            logger.finish().with(wanted).init();
        }
        LogFormat::Text if verbosity == 0 => logger.with_target(false).without_time().init(),
        LogFormat::Text => logger.init(),
    }
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if crate::engine::is_panic_caught() {
            tracing::debug!("sled: {}", panic.payload_as_str().unwrap_or_default())
        } else {
            print_panic(panic)
        }
    }));
}
