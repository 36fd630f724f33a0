//! What happens outside the ledger after a commit: running commands, and raising alerts.
//!
//! Both need a local configuration. None is ever read from a ledger, so opening one runs nothing.

mod action_leases;
mod alert_queue;
mod alerts;
mod executor;
pub(crate) mod handler;
mod program;
mod program_call;
pub(super) mod run;
mod runner;
pub(crate) mod signals;
pub(crate) mod supervisor;

pub(crate) use alert_queue::flush as flush_alerts;
pub(crate) use alerts::{alerts_path, raise_fault};
pub(crate) use run::{abort, running};
pub(crate) use runner::Runner;

pub(crate) use super::config::Config;
use super::host::Service;
use crate::{Error, Result, domains::common::Receipt, engine::Seq};

/// A process's means of acting on what has been committed. The default does nothing.
#[derive(Clone, Default)]
pub(crate) struct Effects {
    config: Option<Config>,
    /// Where alerts start, on a ledger that has never raised one.
    head_at_start: Seq,
}

impl Effects {
    pub(crate) fn new(config: Option<Config>, head_at_start: Seq) -> Self {
        Self { config, head_at_start }
    }

    /// Runs the commands that are waiting, sends what is outgoing, and raises the alerts that are
    /// due. Gives the commands' results.
    pub(crate) fn settle(&self, service: &mut Service) -> Result<Vec<Receipt>> {
        let mut runner = Runner::new(self, signals::stop());
        runner.settle(service).map(|()| runner.take_receipts())
    }
}

/// The embedded room is the ledger, so a ledger that cannot be used is a room that cannot be reached.
pub(crate) fn report_unreachable(config: &Config, cause: &Error) {
    if !cause.is_callers() {
        raise_fault(config, "room-unreachable", format!("the room is unreachable: {cause}"));
    }
}
