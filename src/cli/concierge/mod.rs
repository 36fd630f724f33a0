//! `concierge`: the agent's whole surface. Flags and output follow `loom-daemon concierge`.

mod tick;

use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::json;

use super::{App, Done, Failure, outbox::alert_unreachable, output::Output, succeed_if};
use crate::{
    Code, Message, Receipt, Refusal, Request,
    agent::{self, QUIET_WAIT},
    event::{Advice, Outcome, Topic},
    ledger::{Ask, message_id, prose},
    loom,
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
    /// Say whether the concierge is on; exit 1 if it is off
    Check,
    /// Show the day's budget, or begin or end a turn
    Budget {
        /// Spend one of the day's turns
        #[arg(long, requires = "turn")]
        begin_turn: bool,
        /// The new turn's id
        #[arg(long, value_name = "ID")]
        turn: Option<String>,
        /// End the open turn
        #[arg(long, conflicts_with = "begin_turn")]
        end_turn: bool,
    },
    /// Take the messages that are waiting, each once
    Listen {
        /// How long to wait for one; at least 100 while an answer is awaited; 0 never waits
        #[arg(long, default_value_t = QUIET_WAIT.as_secs())]
        secs: u64,
        /// Never wait longer than this, even for an answer
        #[arg(long, value_name = "SECS")]
        max_secs: Option<u64>,
    },
    /// Get the deterministic second opinion on a message
    Propose(Quoted),
    /// Ask the room for a yes to one command
    Echo {
        #[command(flatten)]
        command: Named,
        /// Where to ask [default: where the command was asked for]
        #[arg(long)]
        room: Option<String>,
    },
    /// Speak in the room
    Say {
        /// Prose; a question that names one command in backticks is an echo
        #[arg(long, allow_hyphen_values = true)]
        body: String,
        /// Where to say it [default: where the concierge was last spoken to]
        #[arg(long)]
        room: Option<String>,
    },
    /// Pass a command to the daemon, if the gate lets it through
    Relay(Relay),
    /// Post a summary of the work in hand, unless it repeats the last
    #[command(visible_alias = "status")]
    Digest {
        /// Print it, and record nothing
        #[arg(long)]
        dry_run: bool,
        /// Post it even if it repeats the last
        #[arg(long)]
        force: bool,
    },
    /// Post each watch result that has not been said
    NarrateWatches {
        /// Print them, and record nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Block until a message is waiting, spending nothing; exit 1 if none came
    Wait {
        /// How long to wait [default: for ever]
        #[arg(long)]
        secs: Option<u64>,
    },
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

#[derive(Args)]
pub(super) struct Quoted {
    /// Who sent the message
    #[arg(long, allow_hyphen_values = true)]
    sender: String,
    /// Its text, as `listen` printed it
    #[arg(long, allow_hyphen_values = true)]
    body: String,
}

#[derive(Args)]
pub(super) struct Named {
    /// status, dispatch, cancel, unblock, watch, or a declared action
    #[arg(long)]
    verb: String,
    /// Its one argument
    #[arg(long, allow_hyphen_values = true)]
    arg: Option<String>,
}

#[derive(Args)]
pub(super) struct Relay {
    #[command(flatten)]
    command: Named,
    #[command(flatten)]
    ask: Quoted,
    /// Who said yes
    #[arg(long, requires = "affirm_body", allow_hyphen_values = true, value_name = "SENDER")]
    affirm_sender: Option<String>,
    /// What they said
    #[arg(long, requires = "affirm_sender", allow_hyphen_values = true, value_name = "BODY")]
    affirm_body: Option<String>,
    /// The turn in progress
    #[arg(long, value_name = "ID")]
    turn: String,
    /// Make every check, and record nothing
    #[arg(long)]
    dry_run: bool,
}

impl Concierge {
    pub(super) fn run(self, app: &mut App) -> Done {
        let done = self.dispatch(app);
        if let Err(Failure::Error(cause)) = &done {
            alert_unreachable(app, cause);
        }
        done
    }

    fn dispatch(self, app: &mut App) -> Done {
        match self {
            Self::Check => check(app),
            Self::Budget { begin_turn, turn, end_turn } => {
                let begin = turn.filter(|_| begin_turn).map(Request::begin_turn);
                match begin.or(end_turn.then(Request::end_turn)) {
                    Some(request) => {
                        app.with_effects(|app| app.submit(request).and_then(|_| budget(app)))
                    }
                    None => budget(app),
                }
            }
            Self::Listen { secs, max_secs } => hearing(app, |app| {
                let ledger = app.ledger()?;
                let max = max_secs.map_or(Duration::MAX, Duration::from_secs);
                let receipt = agent::listen_patiently(ledger, Duration::from_secs(secs), max)??;
                let cap = ledger.policy()?.concierge().max_messages_per_tick;
                app.out().json(&json!({"messages": receipt.heard(), "cap": cap}));
                Ok(())
            }),
            Self::Propose(message) => propose(app, message),
            Self::Echo { command: Named { verb, arg }, room } => app.with_effects(|app| {
                let receipt = app.submit(Ask::Echo { verb, arg, room })?;
                print_said(app.out(), "said", &receipt.said().collect::<Vec<_>>(), "");
                Ok(())
            }),
            Self::Say { body, room } => app.with_effects(|app| {
                let receipt = app.submit(Ask::Say { body, room })?;
                let echo = receipt.outcomes().find_map(Outcome::command);
                app.globals.json.then(|| {
                    app.out().json(&json!({"ok": true, "seq": receipt.head(), "echo": echo}))
                });
                Ok(())
            }),
            Self::Relay(relay) if relay.dry_run => relay.run(app),
            Self::Relay(relay) => app.with_effects(|app| relay.run(app)),
            Self::Digest { dry_run: true, .. } => {
                let receipt =
                    app.submit(Request::from(Ask::Narrate(Topic::ForcedDigest)).dry_run())?;
                let mut lines: Vec<String> = receipt.said().collect();
                if let Some(files) = loom_files(app)? {
                    lines = files.preview_digest(app.ledger()?)?.map_or(lines, |line| vec![line]);
                }
                print_said(app.out(), "would say", &lines, "");
                Ok(())
            }
            Self::Digest { force, .. } => app.with_effects(|app| {
                let receipt = app.submit(Ask::Narrate(if force {
                    Topic::ForcedDigest
                } else {
                    Topic::Digest
                }))?;
                let said: Vec<String> = receipt.said().collect();
                print_said(
                    app.out(),
                    "said",
                    &said,
                    "suppressed: nothing has changed since the last digest",
                );
                Ok(())
            }),
            Self::NarrateWatches { dry_run: true } => {
                require_on(app)?;
                let mut lines = agent::watches_to_narrate(app.ledger()?)?;
                if let Some(files) = loom_files(app)? {
                    lines.extend(files.preview_results(app.ledger()?)?);
                }
                print_said(app.out(), "would say", &lines, "nothing to narrate");
                Ok(())
            }
            Self::NarrateWatches { .. } => app.with_effects(|app| {
                let mut said = Vec::new();
                let verdict = agent::narrate_watches(app.ledger()?, &mut said)?;
                if verdict.is_ok() || !(app.globals.json || said.is_empty()) {
                    print_said(app.out(), "said", &said, "nothing to narrate");
                }
                Ok(verdict?)
            }),
            Self::Wait { secs } => hearing(app, |app| {
                let limit = secs.map_or(Duration::MAX, Duration::from_secs);
                let is_waiting = agent::wait_for_message(app.ledger()?, limit)??;
                let sentence =
                    if is_waiting { "a message is waiting" } else { "no message is waiting" };
                app.out().answer(&json!({"waiting": is_waiting}), sentence);
                succeed_if(is_waiting)
            }),
            Self::Tick { secs, follow } => tick::run(app, secs.map(Duration::from_secs), follow),
            Self::Probe => hearing(app, |app| {
                let answer = "AGENT:Concierge:listening-for-room-intent";
                require_on(app)?;
                app.ledger()?.tend_room()?;
                app.ledger()?.require_room()??;
                app.out().answer(&json!({"probe": answer}), answer);
                Ok(())
            }),
        }
    }
}

/// Reading a room records its messages, and one of them may be a command that is now to be run.
fn hearing(app: &mut App, command: impl FnOnce(&mut App) -> Done) -> Done {
    match app.config()?.and_then(|config| config.room) {
        Some(_) => app.with_effects(command),
        None => command(app),
    }
}

fn loom_files(app: &App) -> Done<Option<loom::Files>> {
    Ok(app.config()?.and_then(|config| config.loom).map(loom::Files::new))
}

pub(super) fn require_on(app: &mut App) -> Done {
    if app.ledger()?.policy()?.concierge_is_on() {
        Ok(())
    } else {
        Err(Refusal::new(Code::PersonaOff).into())
    }
}

fn print_said(out: &mut Output, label: &str, lines: &[String], otherwise: &str) {
    if out.is_json {
        out.json(&json!({"ok": true, label.replace(' ', "_"): lines}));
    } else if lines.is_empty() {
        out.line(otherwise);
    } else {
        lines.iter().for_each(|line| out.line(format!("{label}: {line}")));
    }
}

fn check(app: &mut App) -> Done {
    let policy = app.ledger()?.policy()?;
    let (concierge, out) = (policy.concierge(), app.out());
    if !policy.concierge_is_on() {
        out.answer(
            &json!({"enabled": false}),
            "concierge: OFF (it is disabled, or concierge.allowedSenders is empty)",
        );
        return Err(Failure::Negative);
    }
    let answer = json!({
        "enabled": true,
        "persona": concierge.persona,
        "allowedSenders": concierge.allowed_senders,
        "room": concierge.room,
        "maxMessagesPerTick": concierge.max_messages_per_tick,
        "maxTurnsPerDay": concierge.max_turns_per_day,
        "maxNarrationsPerDay": concierge.max_narrations_per_day,
        "relayAuthorized": policy.daemon_takes_relays(),
    });
    out.answer(&answer, "concierge: ON");
    let facts = [
        ("persona:", concierge.persona.clone()),
        ("allowed senders:", concierge.allowed_senders.len().to_string()),
        ("room:", concierge.room.clone().unwrap_or("<signal room>".into())),
        ("max messages/tick:", concierge.max_messages_per_tick.to_string()),
        ("max turns/day:", concierge.max_turns_per_day.to_string()),
        ("max narrations/day:", concierge.max_narrations_per_day.to_string()),
        ("relay authorized:", if policy.daemon_takes_relays() { "yes" } else { "no" }.into()),
    ];
    if !out.is_json {
        facts.iter().for_each(|(label, value)| out.line(format!("  {label:<20}{value}")));
    }
    Ok(())
}

fn budget(app: &mut App) -> Done {
    require_on(app)?;
    let now = app.ledger()?.now()?;
    let session = app.ledger()?.session()?;
    let report = session.state().budget_report(&session.past(), now)?;
    app.out().answer(
        &report,
        format!("concierge budget {}: {}", report.day, super::show::budget_line(&report)),
    );
    Ok(())
}

fn propose(app: &mut App, Quoted { sender, body }: Quoted) -> Done {
    let receipt = app.submit(Request::propose(Message::new(&sender, &body)))?;
    let (policy, id) = (app.ledger()?.policy()?, message_id(&sender, &body));
    for outcome in receipt.outcomes() {
        let Outcome::Proposed(proposed) = outcome else { continue };
        let proposal = proposed.proposal;
        let words = proposed.ground.as_ref().map(|ground| prose::clarification(&policy, ground));
        let (verb, arg) =
            proposed.command.as_ref().map(|command| (&command.verb, &command.arg)).unzip();
        app.out().json(&match (proposal, words) {
            (Advice::Ignore, None) => json!({"proposal": proposal, "id": id}),
            (Advice::Ignore, reason) => json!({"id": id, "proposal": proposal, "reason": reason}),
            (Advice::Clarify, ask) => json!({"proposal": proposal, "ask": ask, "id": id}),
            (Advice::Relay, _) => json!({"proposal": proposal, "verb": verb, "arg": arg, "id": id}),
            (Advice::Confirmable, _) => {
                let note =
                    "echo this, and relay it only after a separate yes that names the target";
                json!({"proposal": proposal, "verb": verb, "arg": arg, "note": note, "id": id})
            }
        });
    }
    Ok(())
}

impl Relay {
    fn run(self, app: &mut App) -> Done {
        let Self { command: Named { verb, arg }, ask, affirm_sender, affirm_body, turn, dry_run } =
            self;
        let yes = affirm_sender.zip(affirm_body).map(|(sender, body)| Message::new(sender, body));
        let request =
            Request::relay(&turn, &verb, arg.as_deref(), Message::new(ask.sender, ask.body), yes);
        let receipt: Receipt = app.submit(if dry_run { request.dry_run() } else { request })?;
        let command = receipt
            .outcomes()
            .find_map(Outcome::command)
            .map(ToString::to_string)
            .unwrap_or_default();
        let out = app.out();
        if dry_run {
            out.answer(
                &json!({"ok": true, "dry_run": true, "command": command}),
                format!("would send: {command}"),
            );
            return Ok(());
        }
        let (seq, nonce) = (receipt.events().first().map(crate::Row::seq), receipt.nonce());
        let said: Vec<String> = receipt.said().collect();
        out.answer(
            &json!({"ok": true, "seq": seq, "command": command, "nonce": nonce, "said": said}),
            format!("sent: {command}"),
        );
        if let Some(nonce) = nonce.filter(|_| !out.is_json) {
            out.line(format!("confirm {nonce}"));
        }
        Ok(())
    }
}
