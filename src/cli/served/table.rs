//! Where each command may run, and who may run those that are no operation of the API.

use clap::ArgMatches;

use crate::{
    Error, Result,
    domains::common::operations::registry,
    engine::{Caller, Role},
};

/// The roles that may run these, besides operators and auditors. Any other command is an operator's.
const COMMANDS_OF_THE_CLI: [(&str, &[Role]); 10] = [
    ("concierge probe", &[Role::Agent]),
    ("concierge tick", &[Role::Agent]),
    ("team links", &[Role::Agent]),
    ("agent get", &[Role::Agent]),
    ("agent list", &[Role::Agent]),
    ("inbox", &[Role::Agent, Role::Room]),
    ("append message", &[Role::Room]),
    ("query", &[Role::Writer]),
    ("export", &[]),
    ("read", &[]),
];

/// These make a ledger, need none or call a server by themselves, so they run where they are typed.
pub(super) const NEED_NO_SERVER: [&str; 18] = [
    "room manifest",
    "exec",
    "hook claude-code",
    "hook codex",
    "hook gemini",
    "hook install",
    "hook uninstall",
    "hook check",
    "demo",
    "init",
    "restore",
    "completions",
    "man",
    "serve",
    "mcp",
    "desk install",
    "request try",
    "request watch",
];

/// These hold a terminal, run programs or read its files, so they need the ledger's directory.
pub(super) const NEED_THE_DIRECTORY: [&str; 6] =
    ["share", "repair", "chat", "desk chat", "outbox run", "ui"];

/// On the server's own machine, these borrow the ledger: they are long, or read the caller's setting.
pub(super) const PREFER_THE_DIRECTORY: [&str; 7] =
    ["policy suggest", "report", "verify", "replay", "export", "erase", "doctor"];

/// Whether a command reads the ledger as it stands, and neither writes nor waits for a change.
pub(in crate::cli) fn only_reads(matches: &ArgMatches) -> bool {
    let name = super::name_of(matches);
    match matches.subcommand() {
        Some(("query", query)) => !query.get_flag("follow"),
        Some(("export" | "read", _)) => true,
        _ => !name.ends_with("wait") && registry::find(&name).is_some_and(|it| !it.spec.may_write),
    }
}

pub(super) fn check(name: &str, caller: &Caller) -> Result<()> {
    let own = COMMANDS_OF_THE_CLI.iter().find(|(own, _)| *own == name).map(|(_, roles)| *roles);
    match registry::find(name).map(|entry| entry.spec.roles).or(own) {
        Some(roles) => caller.require_to_run(name, roles)?,
        None => caller.require(&[Role::Operator], &format!("run `{name}`"))?,
    }
    if NEED_NO_SERVER.contains(&name) || NEED_THE_DIRECTORY.contains(&name) {
        return Err(Error::invalid(format!(
            "`{name}` does not run through a server; run it beside the ledger, with --ledger"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn every_operation_is_a_command_with_the_same_summary() {
        let cli = crate::cli::Cli::whole();
        let command =
            |name: &str| name.split(' ').try_fold(&cli, |outer, it| outer.find_subcommand(it));
        for entry in registry::all() {
            let about = command(entry.spec.name).and_then(|it| it.get_about());
            assert_eq!(
                about.map(ToString::to_string).as_ref(),
                Some(&*entry.about),
                "{}",
                entry.spec.name
            );
        }
        for (name, _) in COMMANDS_OF_THE_CLI {
            assert!(command(name).is_some() && registry::find(name).is_none(), "{name}");
        }
    }
}
