//! The agent's side of the gate. Arguments and replies follow `loom-daemon concierge`.

use std::time::Duration;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    domains::{
        common::{
            Code, Heard, Outcome, Refusal, Request, Row, message_id,
            operations::{
                AGENTS, Answer, Host, Operation, Spec, True, missing, parsed, parsed_if_given,
                reads,
                registry::{List, entry},
                unexpected, writes,
            },
        },
        gate::{
            events::{Advice, Command, Topic, Verb},
            intake::GateAsk,
            narration::{narrate_watches, watches_to_narrate},
            prose,
            rules::BudgetReport,
            waiting::{QUIET_WAIT, listen_patiently, wait_for_message},
        },
        notes::Message,
    },
    engine::Seq,
};

pub(crate) const ALL: List = &[
    entry::<Check>,
    entry::<Budget>,
    entry::<Wait>,
    entry::<Listen>,
    entry::<Propose>,
    entry::<Echo>,
    entry::<Say>,
    entry::<Relay>,
    entry::<Digest>,
    entry::<NarrateWatches>,
];

pub(crate) fn require_on(host: &mut dyn Host) -> Answer<()> {
    let is_on = host.ledger()?.policy()?.concierge_is_on();
    if is_on { Ok(()) } else { Err(Refusal::new(Code::PersonaOff).into()) }
}

/// Say whether the concierge is on; exit 1 if it is off
#[derive(Args, Deserialize)]
pub(crate) struct Check {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ConciergeStatus {
    pub enabled: bool,
    #[serde(flatten)]
    pub settings: Option<ConciergeSettings>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ConciergeSettings {
    pub persona: String,
    pub allowed_senders: Vec<String>,
    pub room: Option<String>,
    pub max_messages_per_tick: u32,
    pub max_turns_per_day: u32,
    pub max_narrations_per_day: u32,
    /// Whether the daemon takes its relays.
    pub relay_authorized: bool,
}

impl Operation for Check {
    const SPEC: Spec = reads("concierge check", AGENTS);
    type Reply = ConciergeStatus;

    fn run(self, host: &mut dyn Host) -> Answer<ConciergeStatus> {
        let policy = host.ledger()?.policy()?;
        let (enabled, concierge) = (policy.concierge_is_on(), policy.concierge().clone());
        let settings = enabled.then(|| ConciergeSettings {
            persona: concierge.persona,
            allowed_senders: concierge.allowed_senders,
            room: concierge.room,
            max_messages_per_tick: concierge.max_messages_per_tick,
            max_turns_per_day: concierge.max_turns_per_day,
            max_narrations_per_day: concierge.max_narrations_per_day,
            relay_authorized: policy.daemon_takes_relays(),
        });
        Ok(ConciergeStatus { enabled, settings })
    }
}

/// Show the day's budget, or begin or end a turn
#[derive(Args, Deserialize)]
pub(crate) struct Budget {
    /// Spend one of the day's turns
    #[arg(long, requires = "turn")]
    pub begin_turn: bool,
    /// The new turn's id
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// End the open turn
    #[arg(long, conflicts_with = "begin_turn")]
    pub end_turn: bool,
}

impl Operation for Budget {
    const SPEC: Spec = writes("concierge budget", AGENTS);
    type Reply = BudgetReport;

    fn run(self, host: &mut dyn Host) -> Answer<BudgetReport> {
        if self.begin_turn {
            host.submit(Request::begin_turn(self.turn.ok_or_else(|| missing("--turn <ID>"))?))?;
        } else if self.end_turn {
            host.submit(Request::end_turn())?;
        }
        require_on(host)?;
        let ledger = host.ledger()?;
        let (now, session) = (ledger.now()?, ledger.session()?);
        Ok(session.state().budget_report(&session.past(), now)?)
    }
}

/// Block until a message is waiting, spending nothing; exit 1 if none came
#[derive(Args, Deserialize)]
pub(crate) struct Wait {
    /// How long to wait [default: for ever]
    #[arg(long)]
    #[serde(deserialize_with = "parsed_if_given")]
    secs: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Waited {
    /// Whether a message is waiting.
    pub waiting: bool,
}

impl Operation for Wait {
    const SPEC: Spec = reads("concierge wait", AGENTS);
    type Reply = Waited;

    fn run(self, host: &mut dyn Host) -> Answer<Waited> {
        let limit = self.secs.map_or(Duration::MAX, Duration::from_secs);
        Ok(Waited { waiting: wait_for_message(host, limit)?? })
    }
}

/// Take the messages that are waiting, each once
#[derive(Args, Deserialize)]
pub(crate) struct Listen {
    /// How long to wait for one; at least 100 while an answer is awaited; 0 never waits
    #[arg(long, default_value_t = QUIET_WAIT.as_secs())]
    #[serde(deserialize_with = "parsed")]
    secs: u64,
    /// Never wait longer than this, even for an answer
    #[arg(long, value_name = "SECS")]
    #[serde(deserialize_with = "parsed_if_given")]
    max_secs: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listened {
    messages: Vec<Heard>,
    /// The most that one call gives.
    cap: u32,
}

impl Operation for Listen {
    const SPEC: Spec = writes("concierge listen", AGENTS);
    type Reply = Listened;

    fn run(self, host: &mut dyn Host) -> Answer<Listened> {
        let max = self.max_secs.map_or(Duration::MAX, Duration::from_secs);
        let receipt = listen_patiently(host, Duration::from_secs(self.secs), max)??;
        let cap = host.ledger()?.policy()?.concierge().max_messages_per_tick;
        Ok(Listened { messages: receipt.heard().into(), cap })
    }
}

#[derive(Args, Deserialize)]
struct Quoted {
    /// Who sent the message
    #[arg(long, allow_hyphen_values = true)]
    sender: String,
    /// Its text, as `listen` printed it
    #[arg(long, allow_hyphen_values = true)]
    body: String,
}

/// Get the deterministic second opinion on a message
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Propose {
    #[command(flatten)]
    message: Quoted,
}

/// `id` is the message's, as `listen` gave it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Proposed {
    #[schemars(title = "ProposedCommand")]
    Command {
        proposal: Advice,
        verb: Option<Verb>,
        arg: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<&'static str>,
        id: String,
    },
    #[schemars(title = "ProposedQuestion")]
    Question { proposal: Advice, ask: Option<String>, id: String },
    #[schemars(title = "IgnoredForReason")]
    IgnoredForReason { id: String, proposal: Advice, reason: String },
    #[schemars(title = "Ignored")]
    Ignored { proposal: Advice, id: String },
}

impl Operation for Propose {
    const SPEC: Spec = writes("concierge propose", AGENTS);
    type Reply = Proposed;

    fn run(self, host: &mut dyn Host) -> Answer<Proposed> {
        const NOTE: &str =
            "echo this, and relay it only after a separate yes that names the target";
        let Quoted { sender, body } = self.message;
        let receipt = host.submit(Request::propose(Message::new(&sender, &body)))?;
        let Some(Outcome::Proposed(proposed)) = receipt.outcomes().next() else {
            return Err(unexpected().into());
        };
        let (policy, id, proposal) =
            (host.ledger()?.policy()?, message_id(&sender, &body), proposed.proposal);
        let words = proposed.ground.as_ref().map(|ground| prose::clarification(&policy, ground));
        Ok(match (proposal, words) {
            (Advice::Ignore, None) => Proposed::Ignored { proposal, id },
            (Advice::Ignore, Some(reason)) => Proposed::IgnoredForReason { id, proposal, reason },
            (Advice::Clarify, ask) => Proposed::Question { proposal, ask, id },
            (Advice::Relay | Advice::Confirmable, _) => {
                let (verb, arg) = proposed.command.clone().map(|it| (it.verb, it.arg)).unzip();
                let note = (proposal == Advice::Confirmable).then_some(NOTE);
                Proposed::Command { proposal, verb, arg: arg.flatten(), note, id }
            }
        })
    }
}

#[derive(Args, Deserialize)]
struct NamedCommand {
    /// status, dispatch, cancel, unblock, watch, or a declared action
    #[arg(long)]
    verb: String,
    /// Its one argument
    #[arg(long, allow_hyphen_values = true)]
    arg: Option<String>,
}

/// Ask the room for a yes to one command
#[derive(Args, Deserialize)]
pub(crate) struct Echo {
    #[command(flatten)]
    #[serde(flatten)]
    command: NamedCommand,
    /// Where to ask [default: where the command was asked for]
    #[arg(long)]
    room: Option<String>,
}

/// What was posted in the room. A dry run has `would_say` in place of `said`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Announced")]
pub(crate) struct Posts {
    ok: True,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_say: Option<Vec<String>>,
}

impl Posts {
    pub(crate) fn new(lines: Vec<String>, is_dry_run: bool) -> Self {
        let (said, would_say) = if is_dry_run { (None, Some(lines)) } else { (Some(lines), None) };
        Self { ok: True, said, would_say }
    }
}

impl Operation for Echo {
    const SPEC: Spec = writes("concierge echo", AGENTS);
    type Reply = Posts;

    fn run(self, host: &mut dyn Host) -> Answer<Posts> {
        let Self { command: NamedCommand { verb, arg }, room } = self;
        Ok(Posts::new(host.submit(GateAsk::Echo { verb, arg, room })?.said().collect(), false))
    }
}

/// Speak in the room
#[derive(Args, Deserialize)]
pub(crate) struct Say {
    /// Prose; a question that names one command in backticks is an echo
    #[arg(long, allow_hyphen_values = true)]
    body: String,
    /// Where to say it [default: where the concierge was last spoken to]
    #[arg(long)]
    room: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Said {
    ok: True,
    seq: Seq,
    /// The command that it is an echo of.
    echo: Option<Command>,
}

impl Operation for Say {
    const SPEC: Spec = writes("concierge say", AGENTS);
    type Reply = Said;

    fn run(self, host: &mut dyn Host) -> Answer<Said> {
        let receipt = host.submit(GateAsk::Say { body: self.body, room: self.room })?;
        let echo = receipt.outcomes().find_map(Outcome::command).cloned();
        Ok(Said { ok: True, seq: receipt.head(), echo })
    }
}

/// Pass a command to the daemon, if the gate lets it through
#[derive(Args, Deserialize)]
pub(crate) struct Relay {
    #[command(flatten)]
    #[serde(flatten)]
    command: NamedCommand,
    #[command(flatten)]
    #[serde(flatten)]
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
    pub dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Relayed {
    #[schemars(title = "RelaySent")]
    Sent {
        ok: True,
        seq: Option<Seq>,
        command: String,
        /// What the person who said yes has to confirm.
        nonce: Option<String>,
        said: Vec<String>,
    },
    #[schemars(title = "RelayDryRun")]
    DryRun { ok: True, dry_run: True, command: String },
}

impl Operation for Relay {
    const SPEC: Spec = writes("concierge relay", AGENTS);
    type Reply = Relayed;

    fn run(self, host: &mut dyn Host) -> Answer<Relayed> {
        let Self {
            command: NamedCommand { verb, arg },
            ask,
            affirm_sender,
            affirm_body,
            turn,
            dry_run,
        } = self;
        let yes = match (affirm_sender, affirm_body) {
            (Some(_), None) => return Err(missing("--affirm-body <BODY>").into()),
            (None, Some(_)) => return Err(missing("--affirm-sender <SENDER>").into()),
            (sender, body) => sender.zip(body).map(|(sender, body)| Message::new(sender, body)),
        };
        let request =
            Request::relay(&turn, &verb, arg.as_deref(), Message::new(ask.sender, ask.body), yes);
        let receipt = host.submit(if dry_run { request.dry_run() } else { request })?;
        let command =
            receipt.outcomes().find_map(Outcome::command).ok_or_else(unexpected)?.to_string();
        if dry_run {
            return Ok(Relayed::DryRun { ok: True, dry_run: True, command });
        }
        let (seq, said) = (receipt.events().first().map(Row::seq), receipt.said().collect());
        Ok(Relayed::Sent { ok: True, seq, command, nonce: receipt.nonce(), said })
    }
}

/// Post a summary of the work in hand, unless it repeats the last
#[derive(Args, Deserialize)]
pub(crate) struct Digest {
    /// Print it, and record nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Post it even if it repeats the last
    #[arg(long)]
    force: bool,
}

impl Operation for Digest {
    const SPEC: Spec = writes("concierge digest", AGENTS);
    type Reply = Posts;

    fn run(self, host: &mut dyn Host) -> Answer<Posts> {
        let topic = if self.force || self.dry_run { Topic::ForcedDigest } else { Topic::Digest };
        let request = Request::from(GateAsk::Narrate(topic));
        let mut lines =
            host.submit(if self.dry_run { request.dry_run() } else { request })?.said().collect();
        if self.dry_run {
            lines = host.preview_digest()?.map_or(lines, |line| vec![line]);
        }
        Ok(Posts::new(lines, self.dry_run))
    }
}

/// Post each watch result that has not been said
#[derive(Args, Deserialize)]
pub(crate) struct NarrateWatches {
    /// Print them, and record nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl NarrateWatches {
    /// `lines` gets those that were said, even if a cap then refuses the next.
    pub(crate) fn narrate(&self, host: &mut dyn Host, lines: &mut Vec<String>) -> Answer<()> {
        if !self.dry_run {
            return Ok(narrate_watches(host, lines)??);
        }
        require_on(host)?;
        lines.extend(watches_to_narrate(host.ledger()?)?);
        lines.extend(host.preview_watch_results()?);
        Ok(())
    }
}

impl Operation for NarrateWatches {
    const SPEC: Spec = writes("concierge narrate-watches", AGENTS);
    type Reply = Posts;

    fn run(self, host: &mut dyn Host) -> Answer<Posts> {
        let mut lines = Vec::new();
        self.narrate(host, &mut lines).map(|()| Posts::new(lines, self.dry_run))
    }
}
