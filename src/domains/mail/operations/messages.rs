//! Messages between agents, and the turns in which they are handed over.

use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    domains::{
        common::{
            Code, Outcome, Receipt, Refusal, Row,
            operations::{
                AGENTS, Answer, Host, Operation, Spec, True, chosen, chosen_if_given, parsed,
                parsed_if_given, reads,
                registry::{List, entry},
                unexpected, writes,
            },
        },
        mail::{
            envelope::{item_envelope, message_envelope},
            events::{
                Address, Agent, Business, Due, ItemState, MailAction, MailFact, MailId,
                MailOutcome, Response, RunEnd, RunId,
            },
            history::MailFilter,
            intake::MailAsk,
            message::{InboxItem, MailMessage, OwnMail},
            view::mail_id,
        },
    },
    engine::Role,
    text::grep::Pattern,
    time::parse_time,
};

pub(crate) const ALL: List = &[
    entry::<SendMessage>,
    entry::<Status>,
    entry::<Wait>,
    entry::<Search>,
    entry::<Thread>,
    entry::<Cancel>,
    entry::<Retry>,
    entry::<Resolve>,
    entry::<StartTurn>,
    entry::<NextTurn>,
    entry::<EndTurn>,
];

pub(super) fn submit(
    host: &mut dyn Host,
    fact: MailFact,
    texts: Vec<String>,
    key: Option<String>,
) -> Answer<Receipt> {
    host.submit(MailAsk { fact, texts, key })
}

/// The CLI fills a body in from a file or from standard input, so it is no required argument.
pub(crate) fn needed_body(body: Option<String>) -> Result<String> {
    body.ok_or_else(|| Error::invalid("`body` is needed"))
}

/// A time, or a span from now such as `90s`, `30m`, `2h` or `in 3d`.
pub(super) fn due(host: &mut dyn Host, flag: &str, text: &str) -> Result<Due> {
    let span = text.trim().trim_start_matches("in ").trim_start_matches('+').replace(' ', "");
    let (amount, unit) =
        span.split_at(span.find(|c: char| !c.is_ascii_digit()).unwrap_or(span.len()));
    let unit_secs = match unit.trim_end_matches('s') {
        "" if unit == "s" => Some(1),
        "sec" | "second" => Some(1),
        "m" | "min" | "minute" => Some(60),
        "h" | "hour" => Some(3600),
        "d" | "day" => Some(86_400),
        _ => None,
    };
    match unit_secs.zip(amount.parse::<u32>().ok()) {
        Some((unit, amount)) => amount
            .checked_mul(unit)
            .map(Due::InSecs)
            .ok_or_else(|| Error::invalid("that is too far away")),
        None => parse_time(text, host.ledger()?.now()?).map(Due::At),
    }
    .map_err(|cause| cause.within(flag))
}

fn find(host: &mut dyn Host, id: &str) -> Answer<MailMessage> {
    Ok(host.ledger()?.mail_message(id)?.ok_or(Refusal::new(Code::MailUnknown))?)
}

/// Send, answer and follow mail between agents
#[derive(Args, Deserialize)]
pub(crate) struct SendMessage {
    /// The recipient, as a flag
    #[arg(long, value_name = "AGENT", conflicts_with_all = ["reply_to", "no_reply"])]
    #[serde(deserialize_with = "parsed_if_given")]
    pub to: Option<Agent>,
    /// The sending agent
    #[arg(long, required = true, value_name = "AGENT")]
    #[serde(deserialize_with = "parsed_if_given")]
    from: Option<Agent>,
    /// Write it for later retrieval [default for a reply: Re: and the thread's]
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    subject: String,
    /// The text [default: the words that follow, else standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub body: Option<String>,
    /// Whether it wants an answer [default: required, and none for a reply]
    #[arg(long, value_enum)]
    #[serde(deserialize_with = "chosen_if_given")]
    response: Option<Response>,
    /// Answer this message
    #[arg(long, value_name = "ID")]
    pub reply_to: Option<String>,
    /// Close this message, which was sent to you, with no answer
    #[arg(long, value_name = "ID", conflicts_with_all = ["reply_to", "body", "response", "deadline", "key"])]
    pub no_reply: Option<String>,
    /// When the answer is overdue: a time, or a span such as 2h
    #[arg(long, value_name = "TIME")]
    deadline: Option<String>,
    /// An idempotency key: the same message under it again is not sent twice
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// With --wait, how long to wait
    #[arg(long, value_name = "SECS")]
    #[serde(deserialize_with = "parsed_if_given")]
    timeout: Option<u64>,
    /// After sending, wait for delivery as `msg wait` does
    #[arg(long)]
    pub wait: bool,
}

impl Operation for SendMessage {
    const SPEC: Spec = writes("msg", AGENTS);
    type Reply = MailMessage;

    fn run(self, host: &mut dyn Host) -> Answer<MailMessage> {
        let from = self.from.ok_or_else(|| Error::invalid("--from is needed"))?;
        if let Some(id) = self.no_reply {
            return OwnMessage { id, from: Some(from) }.act(
                host,
                MailAction::NoReply,
                String::new(),
            );
        }
        let (address, usual) = match (self.reply_to, self.to) {
            (Some(id), _) => (Address::ReplyTo(mail_id(&id)), Response::None),
            (_, Some(to)) => (Address::To(to), Response::Required),
            _ => return Err(Error::invalid("name the recipient, or give --reply-to").into()),
        };
        let response = self.response.unwrap_or(usual);
        if self.deadline.is_some() && response == Response::None {
            return Err(Error::invalid("--deadline needs `--response required`").into());
        }
        let texts = vec![needed_body(self.body)?, self.subject];
        let due = self.deadline.map(|text| due(host, "--deadline", &text)).transpose()?;
        let receipt =
            submit(host, MailFact::Send { from, address, response, due }, texts, self.key)?;
        let id = MailId(receipt.seq()).to_string();
        if self.wait { Wait { id, timeout: self.timeout }.run(host) } else { find(host, &id) }
    }
}

/// Show a message's three states
#[derive(Args, Deserialize)]
pub(crate) struct Status {
    /// Such as msg_12
    id: String,
}

impl Operation for Status {
    const SPEC: Spec = reads("msg status", AGENTS);
    type Reply = MailMessage;

    fn run(self, host: &mut dyn Host) -> Answer<MailMessage> {
        let message = host.ledger()?.mail_message_with(&self.id, usize::MAX)?;
        Ok(message.ok_or(Refusal::new(Code::MailUnknown))?)
    }
}

/// Wait for delivery, not for the reply; exit 1 if it fails, is cancelled or takes too long
#[derive(Args, Deserialize)]
pub(crate) struct Wait {
    /// Such as msg_12
    id: String,
    /// How long to wait [default, and 0: for ever]
    #[arg(long, value_name = "SECS")]
    #[serde(deserialize_with = "parsed_if_given")]
    timeout: Option<u64>,
}

impl Operation for Wait {
    const SPEC: Spec = reads("msg wait", AGENTS);
    type Reply = MailMessage;

    fn run(self, host: &mut dyn Host) -> Answer<MailMessage> {
        let limit =
            self.timeout.filter(|secs| *secs > 0).map_or(Duration::MAX, Duration::from_secs);
        let started = Instant::now();
        loop {
            // The head comes first, since others may write while the message is read.
            let (seen, message) = (host.ledger()?.head()?, find(host, &self.id)?);
            let left = limit.saturating_sub(started.elapsed());
            if !message.is_on_its_way() || left.is_zero() || !host.wait_for_change(seen, left)? {
                return Ok(message);
            }
        }
    }
}

/// Search messages, oldest first
#[derive(Args, Deserialize)]
pub(crate) struct Search {
    /// From or to this agent
    #[arg(long)]
    agent: Option<String>,
    /// In the thread of this message
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// With this business status
    #[arg(long, value_enum)]
    #[serde(deserialize_with = "chosen_if_given")]
    status: Option<Business>,
    /// Open past their deadline
    #[arg(long)]
    overdue: bool,
    /// Waiting for a retry
    #[arg(long)]
    held: bool,
    /// With a subject or a body that matches
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    #[serde(deserialize_with = "parsed_if_given")]
    grep: Option<Pattern>,
    /// At most this many, the latest
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[serde(deserialize_with = "parsed")]
    pub limit: usize,
}

impl Operation for Search {
    const SPEC: Spec = reads("msg list", AGENTS);
    type Reply = Vec<MailMessage>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<MailMessage>> {
        let Self { agent, thread, status, overdue, held, grep, limit } = self;
        let thread =
            thread.map(|id| find(host, &id).map(|message| message.thread())).transpose()?;
        let filter = MailFilter { agent, thread, status, overdue, held, grep: grep.map(|it| it.0) };
        Ok(host.ledger()?.mail_history(&filter, limit)?)
    }
}

/// Print the whole conversation that a message is part of
#[derive(Args, Deserialize)]
pub(crate) struct Thread {
    /// Any message of it
    id: String,
}

impl Operation for Thread {
    const SPEC: Spec = reads("msg thread", AGENTS);
    type Reply = Vec<MailMessage>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<MailMessage>> {
        let filter =
            MailFilter { thread: Some(find(host, &self.id)?.thread()), ..MailFilter::default() };
        Ok(host.ledger()?.mail_history(&filter, usize::MAX)?)
    }
}

#[derive(Args, Deserialize)]
struct OwnMessage {
    /// Such as msg_12
    id: String,
    /// The agent that acts; for an operator, the message's sender unless it is given
    #[arg(long, value_name = "AGENT")]
    #[serde(deserialize_with = "parsed_if_given")]
    from: Option<Agent>,
}

impl OwnMessage {
    fn act(self, host: &mut dyn Host, action: MailAction, reason: String) -> Answer<MailMessage> {
        let Self { id, from } = self;
        let caller = &host.ledger()?.caller;
        let from = match from {
            Some(named) => named,
            None if caller.role == Role::Agent => caller.name.parse()?,
            None => find(host, &id)?.own().ok_or(Refusal::new(Code::MailUnknown))?.from.clone(),
        };
        submit(host, MailFact::Act { id: mail_id(&id), from, action }, vec![reason], None)?;
        find(host, &id)
    }
}

/// Take back a message that you sent
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Cancel {
    #[command(flatten)]
    message: OwnMessage,
}

impl Operation for Cancel {
    const SPEC: Spec = writes("msg cancel", AGENTS);
    type Reply = MailMessage;

    fn run(self, host: &mut dyn Host) -> Answer<MailMessage> {
        self.message.act(host, MailAction::Cancel, String::new())
    }
}

/// Queue a held message again, with its id, its links and its earlier attempts
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Retry {
    #[command(flatten)]
    message: OwnMessage,
}

impl Operation for Retry {
    const SPEC: Spec = writes("msg retry", AGENTS);
    type Reply = MailMessage;

    fn run(self, host: &mut dyn Host) -> Answer<MailMessage> {
        self.message.act(host, MailAction::Retry, String::new())
    }
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Resolution {
    CompletedElsewhere,
    Superseded,
}

/// Close your own request, when there is no honest reply to link
#[derive(Args, Deserialize)]
pub(crate) struct Resolve {
    /// Such as msg_12
    id: String,
    /// The agent that acts
    #[arg(long, value_name = "AGENT")]
    #[serde(deserialize_with = "parsed")]
    from: Agent,
    /// What became of it
    #[arg(long, value_enum)]
    #[serde(deserialize_with = "chosen")]
    resolution: Resolution,
    /// Where it was done, or what replaces it
    #[arg(long, allow_hyphen_values = true)]
    reason: String,
}

impl Operation for Resolve {
    const SPEC: Spec = writes("msg resolve", AGENTS);
    type Reply = MailMessage;

    fn run(self, host: &mut dyn Host) -> Answer<MailMessage> {
        let Self { id, from, resolution, reason } = self;
        if reason.trim().is_empty() {
            return Err(Error::invalid("--reason is empty").into());
        }
        let action = match resolution {
            Resolution::CompletedElsewhere => MailAction::CompletedElsewhere,
            Resolution::Superseded => MailAction::Supersede,
        };
        OwnMessage { id, from: Some(from) }.act(host, action, reason)
    }
}

/// Those of its own request come last, after any turns that it found had run out.
fn last_first(receipt: &Receipt) -> impl Iterator<Item = &MailOutcome> {
    receipt.events().iter().rev().filter_map(|row| match row.outcome()? {
        Outcome::Mail(outcome) => Some(outcome),
        _ => None,
    })
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgentTurn {
    ok: True,
    pub agent: Agent,
    pub turn_id: RunId,
    /// `running`, or how it ended.
    pub status: String,
}

fn agent_turn(receipt: &Receipt) -> Answer<AgentTurn> {
    let (agent, &turn_id, status) = match last_first(receipt).next() {
        Some(MailOutcome::RunBegan { agent, run, .. }) => (agent, run, "running".into()),
        Some(MailOutcome::RunEnded { agent, run, result, .. }) => (agent, run, result.to_string()),
        _ => return Err(unexpected().into()),
    };
    Ok(AgentTurn { ok: True, agent: agent.clone(), turn_id, status })
}

/// Begin a turn with no message
#[derive(Args, Deserialize)]
pub(crate) struct StartTurn {
    /// Whose turn
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    agent: Agent,
}

impl Operation for StartTurn {
    const SPEC: Spec = writes("turn start", AGENTS);
    type Reply = AgentTurn;

    fn run(self, host: &mut dyn Host) -> Answer<AgentTurn> {
        agent_turn(&submit(host, MailFact::StartRun { agent: self.agent }, Vec::new(), None)?)
    }
}

/// Hand over the one thing that is due, into a new turn or the running one; exit 1 if none is
#[derive(Args, Deserialize)]
pub(crate) struct NextTurn {
    /// Whose turn
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    agent: Agent,
}

/// `envelope` is the XML to put before the agent.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Handed {
    #[schemars(title = "HandedMessage")]
    Message {
        #[serde(flatten)]
        message: Box<OwnMail>,
        envelope: String,
    },
    #[schemars(title = "HandedItem")]
    Item {
        #[serde(flatten)]
        item: Box<InboxItem>,
        envelope: String,
    },
}

impl Operation for NextTurn {
    const SPEC: Spec = writes("turn next", AGENTS);
    type Reply = Handed;

    fn run(self, host: &mut dyn Host) -> Answer<Handed> {
        let receipt = submit(host, MailFact::Next { agent: self.agent }, Vec::new(), None)?;
        let now = receipt.events().first().map(Row::recorded_at).unwrap_or_default();
        for outcome in last_first(&receipt) {
            if let MailOutcome::Delivered { id, .. } = outcome
                && let Some(MailMessage::Own(message)) =
                    host.ledger()?.mail_message(&id.to_string())?
            {
                return Ok(Handed::Message { envelope: message_envelope(&message, now), message });
            }
            if let MailOutcome::ItemMoved { id, state: ItemState::Handling, .. } = outcome
                && let Some(item) = host.ledger()?.inbox_item(*id)?
            {
                return Ok(Handed::Item { envelope: item_envelope(&item, now), item: item.into() });
            }
        }
        Err(Refusal::new(Code::NothingDue).into())
    }
}

/// End the running turn; unless it completed, its messages are held until `msg retry`
#[derive(Args, Deserialize)]
pub(crate) struct EndTurn {
    /// Whose turn
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    agent: Agent,
    /// How it ended
    #[arg(long, value_enum, default_value = "completed")]
    #[serde(deserialize_with = "chosen")]
    result: RunEnd,
    /// Why, if it did not complete
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    reason: String,
    /// End it only if it is this turn, so that a late report cannot end a later one
    #[arg(long, value_name = "ID")]
    #[serde(deserialize_with = "parsed_if_given")]
    turn: Option<RunId>,
    /// The agent never started, so delivery failed and there was no attempt
    #[arg(long, conflicts_with = "result")]
    undelivered: bool,
}

impl Operation for EndTurn {
    const SPEC: Spec = writes("turn end", AGENTS);
    type Reply = AgentTurn;

    fn run(self, host: &mut dyn Host) -> Answer<AgentTurn> {
        let Self { agent, result, reason, turn: run, undelivered } = self;
        agent_turn(&submit(
            host,
            MailFact::EndRun { agent, run, result, undelivered },
            vec![reason],
            None,
        )?)
    }
}
