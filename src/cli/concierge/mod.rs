//! `concierge`: the agent's whole surface. Flags and output follow `loom-daemon concierge`.

mod tick;

use std::time::Duration;

use clap::Subcommand;
use serde_json::json;

use super::{
    App, Done, Failure, outbox::alert_unreachable, output::Output, show::budget_line, succeed_if,
};
use crate::{
    domains::{
        common::operations::{Host, Operation},
        gate::operations::concierge::{
            Budget, Check, ConciergeStatus, Digest, Echo, Listen, NarrateWatches, Posts, Propose,
            Relay, Relayed, Say, Wait, require_on,
        },
    },
    service::ServiceSource,
};

/// The agent's side of the gate
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog concierge budget --begin-turn --turn t1
  weftlog concierge listen
  weftlog concierge echo --verb dispatch --arg 42
  weftlog concierge relay --turn t1 --verb status --sender @alice:example.org --body status
  weftlog concierge tick --follow    be the agent, with no model")]
pub(super) enum Concierge {
    Check(Check),
    Budget(Budget),
    Listen(Listen),
    Propose(Propose),
    Echo(Echo),
    Say(Say),
    Relay(Relay),
    #[command(visible_alias = "status")]
    Digest(Digest),
    NarrateWatches(NarrateWatches),
    Wait(Wait),
    /// Run a whole turn, with `propose` as its only judgement
    Tick {
        /// How long to wait for a message, and for each yes [default: 20, and 100]
        #[arg(long)]
        secs: Option<u64>,
        /// Keep running, and take a turn whenever a message is waiting
        #[arg(long)]
        follow: bool,
    },
    /// Answer a terminal probe
    Probe,
}

impl Concierge {
    pub(super) fn run(self, app: &mut App) -> Done {
        let has_effects = match &self {
            Self::Check(_) | Self::Propose(_) | Self::Tick { .. } => Ok(false),
            Self::Budget(it) => Ok(it.begin_turn || it.end_turn),
            Self::Echo(_) | Self::Say(_) => Ok(true),
            Self::Relay(Relay { dry_run, .. })
            | Self::Digest(Digest { dry_run, .. })
            | Self::NarrateWatches(NarrateWatches { dry_run }) => Ok(!dry_run),
            // Reading a room records its messages, and one of them may be a command to run.
            Self::Listen(_) | Self::Wait(_) | Self::Probe => {
                app.config().map(|config| config.is_some_and(|it| it.has_a_room()))
            }
        };
        let done = match has_effects? {
            true => app.with_effects(|app| self.answer(app)),
            false => self.answer(app),
        };
        if let Err(Failure::Error(cause)) = &done {
            alert_unreachable(app, cause);
        }
        done
    }

    fn answer(self, app: &mut App) -> Done {
        match self {
            Self::Check(check) => {
                let status = check.run(app)?;
                print_status(app.out(), &status);
                return succeed_if(status.enabled);
            }
            Self::Budget(budget) => {
                let report = budget.run(app)?;
                app.out().answer(
                    &report,
                    format!("concierge budget {}: {}", report.day, budget_line(&report)),
                );
            }
            Self::Listen(listen) => listen.run(app).map(|heard| app.out().json(&heard))?,
            Self::Propose(propose) => propose.run(app).map(|advice| app.out().json(&advice))?,
            Self::Echo(echo) => echo.run(app).map(|posts| print_posts(app.out(), &posts, ""))?,
            Self::Say(say) => {
                let said = say.run(app)?;
                app.globals.json.then(|| app.out().json(&said));
            }
            Self::Relay(relay) => relay.run(app).map(|it| print_relayed(app.out(), &it))?,
            Self::Digest(digest) => {
                let posts = digest.run(app)?;
                print_posts(
                    app.out(),
                    &posts,
                    "suppressed: nothing has changed since the last digest",
                );
            }
            Self::NarrateWatches(narration) => {
                let mut lines = Vec::new();
                let done = narration.narrate(app, &mut lines);
                if done.is_ok() || !(app.globals.json || lines.is_empty()) {
                    print_posts(
                        app.out(),
                        &Posts::new(lines, narration.dry_run),
                        "nothing to narrate",
                    );
                }
                done?
            }
            Self::Wait(wait) => {
                let waited = wait.run(app)?;
                let sentence =
                    if waited.waiting { "a message is waiting" } else { "no message is waiting" };
                app.out().answer(&waited, sentence);
                return succeed_if(waited.waiting);
            }
            Self::Tick { secs, follow } => tick::run(app, secs.map(Duration::from_secs), follow)?,
            Self::Probe => {
                let answer = "AGENT:Concierge:listening-for-room-intent";
                require_on(app)?;
                app.tend_room()?;
                app.require_room()??;
                app.out().answer(&json!({"probe": answer}), answer);
            }
        }
        Ok(())
    }
}

fn print_posts(out: &mut Output, posts: &Posts, otherwise: &str) {
    let label = if posts.said.is_some() { "said" } else { "would say" };
    match posts.said.as_deref().or(posts.would_say.as_deref()).unwrap_or_default() {
        _ if out.is_json => out.json(posts),
        [] => out.line(otherwise),
        lines => lines.iter().for_each(|line| out.line(format!("{label}: {line}"))),
    }
}

fn print_status(out: &mut Output, status: &ConciergeStatus) {
    let Some(settings) = status.settings.as_ref().filter(|_| !out.is_json) else {
        return out.answer(
            status,
            "concierge: OFF (it is disabled, or concierge.allowedSenders is empty)",
        );
    };
    out.line("concierge: ON");
    for (label, value) in [
        ("persona:", settings.persona.clone()),
        ("allowed senders:", settings.allowed_senders.len().to_string()),
        ("room:", settings.room.clone().unwrap_or("<signal room>".into())),
        ("max messages/tick:", settings.max_messages_per_tick.to_string()),
        ("max turns/day:", settings.max_turns_per_day.to_string()),
        ("max narrations/day:", settings.max_narrations_per_day.to_string()),
        ("relay authorized:", if settings.relay_authorized { "yes" } else { "no" }.into()),
    ] {
        out.line(format!("  {label:<20}{value}"));
    }
}

fn print_relayed(out: &mut Output, relayed: &Relayed) {
    match relayed {
        _ if out.is_json => out.json(relayed),
        Relayed::DryRun { command, .. } => out.line(format!("would send: {command}")),
        Relayed::Sent { command, nonce, .. } => {
            out.line(format!("sent: {command}"));
            nonce.iter().for_each(|nonce| out.line(format!("confirm {nonce}")));
        }
    }
}
