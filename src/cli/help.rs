//! The top-level help, with the commands grouped by task. clap can only list them under one heading.

use clap::{ArgMatches, Command, CommandFactory, builder::StyledStr};

use super::Cli;

const GROUPS: &[(&str, &[&str])] = &[
    (
        "Setup commands",
        &["demo", "init", "policy", "room", "doctor", "clock", "completions", "man", "help"],
    ),
    (
        "Approval commands",
        &["request", "chat", "concierge", "delegation", "outbox", "job", "watch"],
    ),
    ("Enforcement commands", &["exec", "hook"]),
    ("Agent and mail commands", &["agent", "team", "msg", "inbox", "turn", "desk"]),
    ("Input commands", &["append", "import", "read"]),
    ("History commands", &["query", "actions", "show", "why", "replay", "diff", "ui"]),
    ("Evidence commands", &["report", "receipt", "verify", "checkpoint", "prove"]),
    ("Backup and maintenance commands", &["export", "restore", "repair", "erase"]),
    ("Server commands", &["serve", "token", "mcp", "share"]),
];
const TEMPLATE: &str =
    "{about-with-newline}\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}";

/// Parses this process's arguments, or exits with the help or a usage error.
pub(super) fn matches_or_exit() -> ArgMatches {
    // The page is rendered only on the way out, so that other runs do not pay for it.
    let exit = |usage: clap::Error| {
        // Any other code could be that of the command which `exec` runs.
        let words = || std::env::args_os().take_while(|it| it != "--");
        let first_command =
            words().skip(1).find(|word| Cli::command().find_subcommand(word).is_some());
        if usage.use_stderr() && first_command.is_some_and(|it| it == "exec") {
            let _ = usage.print();
            std::process::exit(super::exec::NOT_RUN.into());
        }
        Cli::command().override_help(page()).get_matches()
    };
    Cli::command().try_get_matches().unwrap_or_else(exit)
}

fn page() -> StyledStr {
    let cli = Cli::whole();
    let groups: Vec<_> = GROUPS.iter().map(|(heading, names)| list(&cli, heading, names)).collect();
    let usage = "weftlog [OPTIONS] <COMMAND>";
    let cli = cli.mut_subcommands(|command| command.hide(true)).override_usage(usage);
    cli.before_help(groups.join("\n").trim_end().to_owned()).help_template(TEMPLATE).render_help()
}

fn list(cli: &Command, heading: &'static str, names: &[&'static str]) -> String {
    let about = |name| cli.find_subcommand(name)?.get_about();
    let entries =
        names.iter().filter_map(|&name| Some(Command::new(name).about(about(name)?.clone())));
    let mut group = Command::new(heading)
        .subcommands(entries)
        .subcommand_help_heading(heading)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .max_term_width(100)
        .help_template("{all-args}");
    group.render_help().ansi().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let cli = Cli::whole();
        let mut commands: Vec<_> = cli.get_subcommands().map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.to_vec()).collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }
}
