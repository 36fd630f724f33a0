//! `init`, `policy`, `doctor`, `clock`, `completions` and `man`.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Subcommand};
use serde_json::json;

use super::{
    App, Done,
    app::read_policy,
    output::{BAD, CHANGED, GOOD, Output, note},
    succeed_if,
};
use crate::{
    Error,
    domains::{
        common::{
            Ledger, Request,
            operations::{Host, Operation},
        },
        policy::{
            Policy,
            operations::{
                ApplyPolicy, PolicyApplied, PolicyUpgraded, ShowPolicy, ShownPolicy, UpgradePolicy,
            },
        },
        requests::operations::{SuggestPolicy, Suggested},
        room::Answerer,
    },
    engine::Clock,
    service::{ServiceSource, doctor},
    text::{count, escape},
    time::Timestamp,
};

const RELAYS_TURNED_AWAY: &str =
    "note: under this policy the daemon turns every relay away; see `weftlog doctor`";

/// Make a ledger
#[derive(Args)]
#[command(after_help = "Examples:
    weftlog init --starter coding-agent
  weftlog init --allow @alice:example.org --allow @bob:example.org
  weftlog init --policy policy.toml --clock manual --now 2026-03-04
  weftlog init --shared postgres://weftlog@db.example.org/gate --policy policy.toml
  weftlog init --from-loom > bin/loom-daemon")]
pub(super) struct Init {
    /// Put this sender on both allowlists, and the concierge on the daemon's
    #[arg(long, value_name = "SENDER")]
    allow: Vec<String>,
    /// Start from this policy, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Start from a commented policy, which is also written to a file; --allow names its approvers
    #[arg(long, value_enum, value_name = "NAME", conflicts_with_all = ["policy", "from_loom"])]
    starter: Option<super::starter::Starter>,
    /// Where time comes from; it cannot be changed later
    #[arg(long, value_enum, default_value_t)]
    clock: Clock,
    /// Start from a Loom workspace: write the configuration for it, and print a `loom-daemon` shim
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".", conflicts_with = "policy")]
    from_loom: Option<PathBuf>,
    /// The one program that answers as the daemon [default: loom]
    #[arg(long, value_enum, requires = "from_loom")]
    daemon: Option<Answerer>,
    /// Make the ledger in this PostgreSQL database, or join the one that is there
    #[arg(long, value_name = "URL", conflicts_with_all = ["starter", "from_loom"])]
    shared: Option<String>,
}

impl Init {
    pub(super) fn run(self, app: &mut App) -> Done {
        if let Some(workspace) = &self.from_loom {
            let daemon = self.daemon.unwrap_or(Answerer::Loom);
            return super::loom::adopt(app, workspace, daemon, self.allow, self.clock);
        }
        if let Some(starter) = self.starter {
            return starter.init(app, self.allow, self.clock);
        }
        let has_own_policy =
            self.policy.is_some() || !self.allow.is_empty() || self.clock == Clock::Manual;
        let policy = self
            .policy
            .as_deref()
            .map_or_else(|| Policy::default().with_requests(), read_policy)?
            .allow(self.allow)?;
        policy.lockout_notice().iter().for_each(|notice| note(&format!("note: {notice}")));
        if let Some(url) = &self.shared {
            let start = app.manual_time()?;
            if !super::share::init(app, url, |path| create_at(path, &policy, self.clock, start))?
                && has_own_policy
            {
                note(
                    "note: the ledger keeps its own policy and clock; `weftlog policy apply` changes the policy",
                );
            }
            return Ok(());
        }
        let path = create(app, &policy, self.clock)?;
        let (head, shown) = (app.ledger()?.head()?, path.display());
        app.out().answer(
            &json!({"ok": true, "ledger": shown.to_string(), "head": head}),
            format!("Made a ledger at {shown}."),
        );
        if !policy.concierge_is_on() && !policy.has_people_for_requests() && !app.globals.json {
            app.out().line("Nobody can ask or approve yet. Name people with `init --allow NAME`, or in a policy.");
        } else if policy.concierge_is_on() && !policy.daemon_takes_relays() {
            note(RELAYS_TURNED_AWAY);
        }
        Ok(())
    }
}

/// Makes the ledger that the command then uses, and gives its path.
pub(super) fn create(app: &mut App, policy: &Policy, clock: Clock) -> Done<PathBuf> {
    let path = app.new_path();
    let ledger = create_at(&path, policy, clock, app.manual_time()?)?;
    app.use_ledger(ledger);
    Ok(path)
}

fn create_at(
    path: &Path,
    policy: &Policy,
    clock: Clock,
    start: Option<Timestamp>,
) -> crate::Result<Ledger> {
    match (clock, start) {
        (Clock::Manual, start) => {
            Ledger::create_with_manual_clock(path, policy, start.unwrap_or_default())
        }
        (_, None) => Ledger::create(path, policy),
        (_, Some(_)) => Err(Error::invalid("--now and WEFTLOG_NOW need `--clock manual`")),
    }
}

/// Show or change the policy
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog policy show > policy.toml
  weftlog policy apply policy.toml
  weftlog policy upgrade --dry-run")]
pub(super) enum PolicyCommand {
    Show(ShowPolicy),
    Apply(ApplyPolicy),
    Upgrade(UpgradePolicy),
    Suggest(SuggestPolicy),
}

impl PolicyCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        match self {
            Self::Show(show) => {
                let ShownPolicy(policy) = show.run(app)?;
                match toml::to_string(&policy) {
                    Ok(text) if !app.globals.json => app.out().raw(&escape::lines(&text)),
                    _ => app.out().json(&policy),
                }
            }
            Self::Suggest(suggest) => suggest.run(app).map(|it| print_suggested(app.out(), &it))?,
            Self::Apply(apply) => {
                // A change that needs approval has a card to post, and a no may be waiting in the room.
                let is_guarded =
                    app.config_path().is_some() && app.ledger()?.policy()?.guards_itself();
                is_guarded.then(|| app.use_room()).transpose()?;
                let applied = apply.run(app).map(|it| print_applied(app.out(), &it));
                is_guarded.then(|| app.tell_the_room());
                applied?
            }
            Self::Upgrade(upgrade) => upgrade.run(app).map(|it| print_upgraded(app.out(), &it))?,
        }
        Ok(())
    }
}

fn print_suggested(out: &mut Output, suggested: &Suggested) {
    if out.is_json {
        out.json(suggested)
    } else {
        out.raw(&escape::lines(&suggested.toml))
    }
    out.flush();
    suggested.notes.iter().for_each(|it| note(&escape::line(&format!("note: {it}"))));
}

fn print_applied(out: &mut Output, applied: &PolicyApplied) {
    let PolicyApplied { since, policy, changes, lowers_the_rules, .. } = applied;
    let sameness = if changes.is_empty() { " Nothing in it changed." } else { "" };
    out.answer(applied, format!("The policy is in force from event {since}.{sameness}"));
    if !out.is_json {
        changes.iter().for_each(|change| out.line(format!("  {change}")));
    }
    if let Some(notice) = policy.upgrade_notice().filter(|_| *lowers_the_rules) {
        note(&format!("note: the file's `rules` lowers the version. Now {notice}"));
    }
    if !policy.concierge_is_on() && !policy.has_people_for_requests() {
        note("note: under this policy the concierge is off");
    } else if policy.concierge_is_on() && !policy.daemon_takes_relays() {
        note(RELAYS_TURNED_AWAY);
    }
}

fn print_upgraded(out: &mut Output, upgraded: &PolicyUpgraded) {
    let &PolicyUpgraded { from, to, ref changes, dry_run, head, waiting, .. } = upgraded;
    let heading = match (changes.is_empty(), dry_run) {
        (true, _) => format!("The policy is already on rules version {to}, the newest."),
        (_, true) => format!("This would raise the rules from version {from} to {to}:"),
        (_, false) => format!("Rules version {to} is in force from event {head}:"),
    };
    out.answer(upgraded, heading);
    if !out.is_json && !changes.is_empty() {
        changes.iter().for_each(|change| out.line(format!("- {change}")));
        out.line("Earlier events replay as they were decided. Releases that know only version 1 can no longer open the ledger.");
    }
    if !changes.is_empty() {
        let commands = if waiting > 0 {
            format!("{} (`weftlog show outbox`), ", count(waiting, "waiting command"))
        } else {
            String::new()
        };
        note(&format!(
            "note: a stop or a revocation that version 1 missed is not heard again, so look over {commands}open nonces and delegations"
        ));
    }
}

/// Explain a set-up that cannot work
#[derive(Args)]
#[command(after_help = "Examples:\n  weftlog doctor --config weftlog.toml")]
pub(super) struct Doctor {}

impl Doctor {
    pub(super) fn run(self, app: &mut App) -> Done {
        let config = app.config()?;
        let mut found = doctor::diagnose(app.ledger()?, config.as_ref())?;
        if !app.is_served() {
            let project = app.existing_path()?.join("..");
            found.check_hooks(super::hook::usual_dirs().into_iter().chain([project]));
        }
        print_diagnosis(app.out(), &found)
    }
}

pub(super) fn print_diagnosis(out: &mut Output, found: &doctor::Diagnosis) -> Done {
    let ok = found.problems.is_empty();
    if out.is_json {
        out.json(&json!({"ok": ok, "problems": found.problems, "notes": found.notes}));
    } else {
        found.problems.iter().for_each(|problem| out.styled(BAD, format!("problem: {problem}")));
        found.notes.iter().for_each(|note| out.styled(CHANGED, format!("note: {note}")));
        ok.then(|| out.styled(GOOD, "No problems found."));
    }
    succeed_if(ok)
}

/// Deal with a clock that has gone back
#[derive(Subcommand)]
#[command(after_help = "Examples:\n  weftlog clock correct")]
pub(super) enum ClockCommand {
    /// Accept the clock as it is now; this ends the turn, and voids whatever waits on a person
    Correct,
}

impl ClockCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let head = app.submit(Request::correct_clock())?.head();
        let now = app.ledger()?.now()?;
        app.out().answer(
            &json!({"ok": true, "head": head, "now": now}),
            format!("The ledger's clock is at {now}."),
        );
        Ok(())
    }
}

/// Print a shell's completion script
#[derive(Args)]
#[command(
    after_help = "Examples:\n  weftlog completions bash > ~/.local/share/bash-completion/completions/weftlog"
)]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self, app: &mut App) -> Done {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "weftlog", &mut script);
        app.out().raw(&String::from_utf8_lossy(&script));
        Ok(())
    }
}

/// Write a man page for each command
#[derive(Args)]
#[command(after_help = "Examples:\n  weftlog man ~/.local/share/man/man1")]
pub(super) struct Man {
    /// It is made if need be
    dir: PathBuf,
}

impl Man {
    pub(super) fn run(self, app: &mut App) -> Done {
        let shown = self.dir.display().to_string();
        std::fs::create_dir_all(&self.dir)
            .and_then(|()| clap_mangen::generate_to(super::Cli::command(), &self.dir))
            .map_err(|cause| crate::Error::invalid(format!("cannot write to {shown}: {cause}")))?;
        app.out()
            .answer(&json!({"ok": true, "dir": shown}), format!("Wrote the man pages to {shown}."));
        Ok(())
    }
}
