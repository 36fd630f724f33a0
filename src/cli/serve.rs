//! `serve` and `mcp`.

use std::{path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use serde_json::json;

use super::{App, Done, logging::LogFormat, output::note, served};
use crate::{
    Error,
    client::Backend,
    domains::mail::Agent,
    server::{self, Listener, Server, Tls},
    service::{RoomLink, ServiceSource, effects::signals},
};

/// Keep the ledger open, and serve the API, the console and the room
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog serve
  weftlog serve --config weftlog.toml --tick --listen 127.0.0.1:8080")]
pub(super) struct Serve {
    /// The address to listen on; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// Be the concierge too: take a turn, with no model, whenever a message is waiting
    #[arg(long)]
    tick: bool,
    /// How long a client may stall while it sends or reads
    #[arg(long, value_name = "SECS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    client_timeout: u64,
    /// How many connections may be open; each token's limits are a share of it
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    max_connections: u16,
    /// A host name that the console answers to, besides addresses and localhost; may be repeated
    #[arg(long = "console-host", value_name = "NAME", value_parser = super::ui::host_name)]
    console_hosts: Vec<String>,
    /// Speak HTTPS, with this certificate and its chain, in PEM; SIGHUP reads it again
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How to write the log, which goes to standard error
    #[arg(long, value_enum, default_value = "text")]
    pub log_format: LogFormat,
}
impl Serve {
    pub(super) fn run(self, app: &mut App) -> Done {
        signals::outlast_hangups();
        let config = app.config()?;
        let mut ledger = app.take_ledger()?;
        ledger.dir.check_writable()?;
        ledger.progress = Box::new(|_, _| ());
        let mut listener = Listener::bind(&self.listen)?;
        listener.patience = Duration::from_secs(self.client_timeout);
        listener.connections_max = self.max_connections.into();
        let note = |text: &str| match self.log_format {
            LogFormat::Text => note(&format!("note: {text}")),
            LogFormat::Json => tracing::warn!("{text}"),
        };
        if let Some((certificate, key)) = self.tls_cert.zip(self.tls_key) {
            listener.secure(Tls::load(certificate, key)?)?;
        } else if !listener.address.ip().is_loopback() {
            note("this is plain HTTP, so tokens need --tls-cert, or a TLS proxy in front of it");
        }
        ledger.dir.exposures().iter().for_each(|exposure| note(exposure));
        if let Some(notice) = ledger.policy()?.upgrade_notice() {
            note(&notice);
        }
        let url = listener.url();
        let (ticks, console_hosts) = (self.tick, self.console_hosts);
        let settings = Server {
            ledger,
            config,
            listener,
            ticks,
            console_hosts,
            run_command_line: served::run,
        };
        Ok(server::serve(settings, || {
            app.out().answer(&json!({"ok": true, "url": url}), format!("Listening on {url}"));
            app.out().flush();
        })?)
    }
}

/// Give an agent its tools over the Model Context Protocol, on standard input and output
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog mcp --agent helper    beside the ledger; with WEFTLOG_URL and WEFTLOG_TOKEN, from anywhere
  weftlog mcp --tools requests
  weftlog mcp --wrap db -- mcp-server-sqlite app.db")]
pub(super) struct Mcp {
    /// The agent's name in mail [default: its token's name, else agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    /// Offer only these domains' tools, such as requests,gate
    #[arg(long, value_name = "DOMAINS", value_delimiter = ',', conflicts_with = "wrap")]
    tools: Vec<String>,
    /// Stand in front of the MCP server CMD, whose tools are requested as NAME.TOOL
    #[arg(long, value_name = "NAME", requires = "command")]
    wrap: Option<String>,
    /// With --wrap, how long a call waits for people; keep it within the client's time limit
    #[arg(long, value_name = "SECS", default_value_t = 50, requires = "wrap")]
    wait: u32,
    /// With --wrap, the server's program and its arguments
    #[arg(last = true, value_name = "CMD", requires = "wrap")]
    command: Vec<String>,
}

impl Mcp {
    pub(super) fn run(self, app: &mut App) -> Done {
        let mut agent = self.agent.map(|name| name.to_string());
        if let Some(name) = self.wrap {
            let (gate, wait) =
                (app.tool_gate(agent, "agent")?, Duration::from_secs(self.wait.into()));
            return super::exec::exit_as(server::mcp::wrap::serve(
                gate,
                name,
                wait,
                &self.command,
            )?);
        }
        let known = server::mcp::domain_names();
        if let Some(unknown) = self.tools.iter().find(|it| !known.contains(&it.as_str())) {
            return Err(Error::invalid(format!(
                "--tools: no domain is named `{unknown}`; there are {}",
                known.join(", ")
            ))
            .into());
        }

        let backend = match served::named_server(app)? {
            Some(client) => {
                let me = client.get("/v1/whoami")?;
                let own = me["name"].as_str().map(String::from);
                if me["role"] != "agent" || agent.as_ref().is_some_and(|it| me["name"] != *it) {
                    let cause = "WEFTLOG_TOKEN has to be this agent's own, with the agent role";
                    return Err(Error::invalid(cause).into());
                }
                agent = own;
                Backend::Server(client)
            }
            None => {
                let (config, path) = (app.config()?.map(Arc::new), app.existing_path()?);
                let effects = Box::new(app.effects()?);
                app.take_ledger()?.head()?;
                let link = config.as_deref().and_then(RoomLink::from_config);
                Backend::Directory { path, config, link, effects, now: app.manual_time()? }
            }
        };
        Ok(server::mcp::serve(backend, agent.unwrap_or("agent".into()), self.tools)?)
    }
}
