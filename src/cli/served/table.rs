//! Which commands each role may run through a server. One that is not listed is an operator's.
//!
//! This decides what a caller may see. What it may write, the write path decides.

use clap::ArgMatches;

use crate::{
    Error, Result,
    ledger::{Caller, Role},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// An operation of the API that changes nothing.
    Reads,
    /// An operation of the API that may write.
    Writes,
    /// For the CLI alone: its output is a stream, or the API has a route of its own for it.
    Streams,
}

pub(super) struct Row {
    pub name: &'static str,
    pub shape: Shape,
    /// Besides operators and auditors.
    pub roles: &'static [Role],
}

const fn row(name: &'static str, shape: Shape, roles: &'static [Role]) -> Row {
    Row { name, shape, roles }
}

use Shape::{Reads, Streams, Writes};
const AGENT: &[Role] = &[Role::Agent];
const ROOM: &[Role] = &[Role::Room];
const BOTH: &[Role] = &[Role::Agent, Role::Room];

pub(super) const ROWS: &[Row] = &[
    row("concierge check", Reads, AGENT),
    row("concierge probe", Streams, AGENT),
    row("concierge budget", Writes, AGENT),
    row("concierge wait", Reads, AGENT),
    row("concierge listen", Writes, AGENT),
    row("concierge propose", Writes, AGENT),
    row("concierge echo", Writes, AGENT),
    row("concierge say", Writes, AGENT),
    row("concierge relay", Writes, AGENT),
    row("concierge digest", Writes, AGENT),
    row("concierge narrate-watches", Writes, AGENT),
    row("concierge tick", Streams, AGENT),
    row("delegation authorize", Writes, AGENT),
    row("delegation list", Reads, AGENT),
    row("delegation cards", Reads, &[]),
    row("delegation commit", Writes, &[]),
    row("delegation discard", Writes, &[]),
    row("delegation revoke", Writes, &[]),
    row("delegation approve", Writes, &[]),
    row("delegation deny", Writes, &[]),
    row("desk greet", Writes, AGENT),
    row("desk route", Writes, AGENT),
    row("desk translate", Writes, AGENT),
    row("desk error", Writes, AGENT),
    row("desk details", Reads, AGENT),
    row("desk teach", Writes, AGENT),
    row("desk recall", Writes, AGENT),
    row("desk forget", Writes, AGENT),
    row("desk close", Writes, AGENT),
    row("msg", Writes, AGENT),
    row("msg status", Reads, AGENT),
    row("msg wait", Reads, AGENT),
    row("msg list", Reads, AGENT),
    row("msg thread", Reads, AGENT),
    row("msg cancel", Writes, AGENT),
    row("msg retry", Writes, AGENT),
    row("msg resolve", Writes, AGENT),
    row("turn start", Writes, AGENT),
    row("turn next", Writes, AGENT),
    row("turn end", Writes, AGENT),
    row("team", Reads, AGENT),
    row("team owner", Reads, AGENT),
    row("team links", Streams, AGENT),
    row("agent get", Streams, AGENT),
    row("agent list", Streams, AGENT),
    row("agent add", Writes, &[]),
    row("agent set", Writes, &[]),
    row("inbox", Streams, BOTH),
    row("inbox list", Reads, BOTH),
    row("inbox get", Reads, BOTH),
    row("inbox reply", Writes, AGENT),
    row("inbox no-reply", Writes, AGENT),
    row("inbox defer", Writes, AGENT),
    row("inbox add", Writes, ROOM),
    row("inbox sent", Writes, ROOM),
    row("inbox retry", Writes, &[]),
    row("append message", Streams, ROOM),
    row("append note", Writes, &[]),
    row("policy show", Reads, &[]),
    row("policy apply", Writes, &[]),
    row("policy upgrade", Writes, &[]),
    row("outbox next", Writes, &[]),
    row("outbox done", Writes, &[]),
    row("outbox drop", Writes, &[]),
    row("outbox abort", Writes, &[]),
    row("job end", Writes, &[]),
    row("watch resolve", Writes, &[]),
    row("query", Streams, &[]),
    row("actions", Reads, &[]),
    row("show", Reads, &[]),
    row("replay", Reads, &[]),
    row("why", Reads, &[]),
    row("diff", Reads, &[]),
    row("verify", Reads, &[]),
    row("checkpoint", Reads, &[]),
    row("prove", Reads, &[]),
    row("export", Streams, &[]),
    row("read", Streams, &[]),
];

/// These make a ledger or need none, so they run where they are typed.
pub(super) const NEED_NO_SERVER: [&str; 7] =
    ["demo", "init", "restore", "completions", "serve", "mcp", "desk install"];

/// These hold a terminal, run programs or read its files, so they need the ledger's directory.
pub(super) const NEED_THE_DIRECTORY: [&str; 5] =
    ["repair", "chat", "desk chat", "outbox run", "ui"];

/// On the server's own machine, these borrow the ledger: they are long, or read the caller's setting.
pub(super) const PREFER_THE_DIRECTORY: [&str; 5] =
    ["verify", "replay", "export", "erase", "doctor"];

/// Whether a command reads the ledger as it stands, and neither writes nor waits for a change.
pub(in crate::cli) fn only_reads(matches: &ArgMatches) -> bool {
    let name = super::name_of(matches);
    match matches.subcommand() {
        Some(("query", query)) => !query.get_flag("follow"),
        Some(("export" | "read", _)) => true,
        _ => !name.ends_with("wait") && ROWS.iter().any(|it| it.name == name && it.shape == Reads),
    }
}

pub(super) fn check(name: &str, caller: &Caller) -> Result<()> {
    let row = ROWS.iter().find(|row| row.name == name);
    let others = row.into_iter().flat_map(|row| row.roles.iter().chain(&[Role::Auditor]));
    let roles: Vec<Role> = others.copied().chain([Role::Operator]).collect();
    caller.require(&roles, &format!("run `{name}`"))?;
    if NEED_NO_SERVER.contains(&name) || NEED_THE_DIRECTORY.contains(&name) {
        return Err(Error::invalid(format!(
            "`{name}` does not run through a server; run it beside the ledger, with --ledger"
        )));
    }
    Ok(())
}
