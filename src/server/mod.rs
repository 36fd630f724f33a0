//! The server: the HTTP API, MCP, the console, and the work that goes on between requests.

mod api;
mod connections;
pub(crate) mod console;
mod gateway;
mod listener;
pub(crate) mod mcp;
mod metrics;
mod problem;
mod refusal_log;
mod reload;
mod stall;
mod tls;
mod uploads;
mod workers;

use std::sync::Arc;

#[cfg(test)]
pub(crate) use api::openapi;
pub(crate) use api::{Emit, RunCommandLine};
pub(crate) use gateway::Gateway;
pub(crate) use listener::Listener;
pub(crate) use refusal_log::{REFUSALS, log_command_line};
pub(crate) use tls::Tls;
pub(crate) use uploads::Uploads;

use self::workers::Workers;
use crate::{Result, client::Presence, domains::common::Ledger, service::Config};

pub(crate) struct Server {
    pub ledger: Ledger,
    pub config: Option<Config>,
    pub listener: Listener,
    /// Whether it takes the concierge's turns itself.
    pub ticks: bool,
    /// The names that the console answers to, besides addresses and `localhost`.
    pub console_hosts: Vec<String>,
    /// What answers `POST /v1/cli`.
    pub run_command_line: RunCommandLine,
}

/// Serves until SIGTERM or SIGINT. It calls `ready` once requests are answered.
pub(crate) fn serve(server: Server, ready: impl FnOnce()) -> Result<()> {
    let Server { mut ledger, config, listener, ticks, console_hosts, run_command_line } = server;
    let mut claim = Presence::claim(ledger.dir.path())?;
    if let Err(cause) = ledger.record_found_tokens() {
        tracing::warn!("tokens that have no event are not recorded: {cause}");
    }
    let (shared, _committer) = ledger.share()?;
    let (gateway, own_token) = Gateway::new(shared, config, &listener)?;
    let gateway = Arc::new(gateway);
    reload::on_hangup(&gateway, listener.tls());
    let _workers = Workers::start(&gateway, ticks)?;
    claim.announce(&Presence { url: listener.plain_url(), token: own_token })?;
    let console = console::router(Arc::clone(&gateway), &listener, console_hosts);
    // Once the port closes, the CLI borrows the ledger instead of calling the server.
    listener.serve(api::router(gateway, run_command_line).merge(console), ready, || {
        drop(claim.withdraw())
    })
}
