//! `msg`.

use std::time::{Duration, Instant};

use clap::{Args, Subcommand, ValueEnum};
use regex::Regex;
use serde_json::Value;

use super::{App, Body, Done, due, print_fields, submit};
use crate::{
    Code, Error, Refusal, Row,
    cli::{
        output::{BOLD, Output, PLAIN, note, plain},
        succeed_if,
    },
    event::{Address, Agent, Business, MailAction, MailFact, MailId, Response},
    grep,
    mail::{MailFilter, mail_id},
};

/// Send, answer and follow mail between agents
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    after_help = "Examples:
  weftlog msg bo --from ada --subject 'Which port?' --body 'I need it for the proxy.' --deadline 2h
  weftlog msg --reply-to msg_12 --from bo --body 8080
  weftlog msg --no-reply msg_12 --from bo
  weftlog msg list --overdue"
)]
pub(in crate::cli) struct Msg {
    #[command(subcommand)]
    command: Option<Command>,
    /// The recipient, then any words of the body; for a reply, only the words
    #[arg(value_name = "TO [WORDS]")]
    words: Vec<String>,
    /// The recipient, as a flag
    #[arg(long, value_name = "AGENT", conflicts_with_all = ["reply_to", "no_reply"])]
    to: Option<Agent>,
    /// The sending agent
    #[arg(long, required = true, value_name = "AGENT")]
    from: Option<Agent>,
    /// Write it for later retrieval [default for a reply: Re: and the thread's]
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    subject: String,
    #[command(flatten)]
    body: Body,
    /// Whether it wants an answer [default: required, and none for a reply]
    #[arg(long, value_enum)]
    response: Option<Response>,
    /// Answer this message
    #[arg(long, value_name = "ID")]
    reply_to: Option<String>,
    /// Close this message, which was sent to you, with no answer
    #[arg(long, value_name = "ID", conflicts_with_all = ["reply_to", "words", "body", "body_file", "response", "deadline", "key"])]
    no_reply: Option<String>,
    /// When the answer is overdue: a time, or a span such as 2h
    #[arg(long, value_name = "TIME")]
    deadline: Option<String>,
    /// An idempotency key: the same message under it again is not sent twice
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// With --wait, how long to wait
    #[arg(long, value_name = "SECS")]
    timeout: Option<u64>,
    /// After sending, wait for delivery as `msg wait` does
    #[arg(long)]
    wait: bool,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Resolution {
    CompletedElsewhere,
    Superseded,
}

#[derive(Args)]
struct Acting {
    /// Such as msg_12
    id: String,
    /// The agent that acts
    #[arg(long, value_name = "AGENT")]
    from: Agent,
}

#[derive(Subcommand)]
enum Command {
    /// Show a message's three states
    Status {
        /// Such as msg_12
        id: String,
    },
    /// Wait for delivery, not for the reply; exit 1 if it fails, is cancelled or takes too long
    Wait {
        /// Such as msg_12
        id: String,
        /// How long to wait [default, and 0: for ever]
        #[arg(long, value_name = "SECS")]
        timeout: Option<u64>,
    },
    /// Take back a message that you sent
    Cancel(Acting),
    /// Queue a held message again, with its id, its links and its earlier attempts
    Retry(Acting),
    /// Close your own request, when there is no honest reply to link
    Resolve {
        #[command(flatten)]
        acting: Acting,
        /// What became of it
        #[arg(long, value_enum)]
        resolution: Resolution,
        /// Where it was done, or what replaces it
        #[arg(long, allow_hyphen_values = true)]
        reason: String,
    },
    /// Search messages, oldest first
    #[command(visible_alias = "history")]
    List(Search),
    /// Print the whole conversation that a message is part of
    Thread {
        /// Any message of it
        id: String,
    },
}

#[derive(Args)]
struct Search {
    /// From or to this agent
    #[arg(long)]
    agent: Option<String>,
    /// In the thread of this message
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// With this business status
    #[arg(long, value_enum)]
    status: Option<Business>,
    /// Open past their deadline
    #[arg(long)]
    overdue: bool,
    /// Waiting for a retry
    #[arg(long)]
    held: bool,
    /// With a subject or a body that matches
    #[arg(long, value_name = "RE", allow_hyphen_values = true, value_parser = grep::compile)]
    grep: Option<Regex>,
    /// At most this many, the latest
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: usize,
}

impl Msg {
    pub(in crate::cli) fn run(mut self, app: &mut App) -> Done {
        if let Some(command) = self.command {
            return command.run(app);
        }
        let from = self.from.ok_or_else(|| Error::invalid("--from is needed"))?;
        if let Some(id) = self.no_reply {
            return act(app, Acting { id, from }, MailAction::NoReply, String::new());
        }
        let (address, usual) = match self.reply_to {
            Some(id) => (Address::ReplyTo(mail_id(&id)), Response::None),
            None if let Some(to) = self.to => (Address::To(to), Response::Required),
            None if self.words.is_empty() => {
                return Err(Error::invalid("name the recipient, or give --reply-to").into());
            }
            None => (Address::To(self.words.remove(0).parse()?), Response::Required),
        };
        let response = self.response.unwrap_or(usual);
        if self.deadline.is_some() && response == Response::None {
            return Err(Error::invalid("--deadline needs `--response required`").into());
        }
        let texts = vec![self.body.text(app, &self.words)?, self.subject];
        let due = self.deadline.map(|text| due(app, "--deadline", &text)).transpose()?;
        let receipt =
            submit(app, MailFact::Send { from, address, response, due }, texts, self.key)?;
        let id = MailId(receipt.events().first().map(Row::seq).unwrap_or_default()).to_string();
        if self.wait {
            return wait(app, &id, self.timeout);
        }
        let (message, out) = (find(app, &id)?, app.out());
        out.answer(&message, delivery_line(&message));
        if !out.is_json && message["deliveryStatus"] == "queued" {
            out.line(format!("follow it with: weftlog msg status {id}"));
        }
        Ok(())
    }
}

impl Command {
    fn run(self, app: &mut App) -> Done {
        match self {
            Self::Status { id } => {
                let message = app.ledger()?.mail_message_with(&id, usize::MAX)?;
                print_status(app.out(), &message.ok_or(Refusal::new(Code::MailUnknown))?);
                Ok(())
            }
            Self::Wait { id, timeout } => wait(app, &id, timeout),
            Self::Cancel(acting) => act(app, acting, MailAction::Cancel, String::new()),
            Self::Retry(acting) => act(app, acting, MailAction::Retry, String::new()),
            Self::Resolve { reason, .. } if reason.trim().is_empty() => {
                Err(Error::invalid("--reason is empty").into())
            }
            Self::Resolve { acting, resolution: Resolution::Superseded, reason } => {
                act(app, acting, MailAction::Supersede, reason)
            }
            Self::Resolve { acting, reason, .. } => {
                act(app, acting, MailAction::CompletedElsewhere, reason)
            }
            Self::List(Search { agent, thread, status, overdue, held, grep, limit }) => {
                let thread = thread
                    .map(|id| find(app, &id).map(|message| plain(&message["thread"])))
                    .transpose()?;
                let messages = app.ledger()?.mail_history(
                    &MailFilter { agent, thread, status, overdue, held, grep },
                    limit,
                )?;
                app.out().records(
                    &messages,
                    &[
                        "id",
                        "thread",
                        "from",
                        "to",
                        "status",
                        "deliveryStatus",
                        "handlingStatus",
                        "subject",
                    ],
                );
                (messages.len() == limit).then(|| {
                    note(&format!("note: these are the latest {limit}; --limit shows more"))
                });
                Ok(())
            }
            Self::Thread { id } => {
                let thread = Some(plain(&find(app, &id)?["thread"]));
                let messages = app
                    .ledger()?
                    .mail_history(&MailFilter { thread, ..MailFilter::default() }, usize::MAX)?;
                print_thread(app.out(), &messages);
                Ok(())
            }
        }
    }
}

fn find(app: &mut App, id: &str) -> Done<Value> {
    Ok(app.ledger()?.mail_message(id)?.ok_or(Refusal::new(Code::MailUnknown))?)
}

fn act(app: &mut App, Acting { id, from }: Acting, action: MailAction, reason: String) -> Done {
    submit(app, MailFact::Act { id: mail_id(&id), from, action }, vec![reason], None)?;
    find(app, &id).map(|message| print_status(app.out(), &message))
}

fn wait(app: &mut App, id: &str, timeout_secs: Option<u64>) -> Done {
    let limit = timeout_secs.filter(|secs| *secs > 0).map_or(Duration::MAX, Duration::from_secs);
    let started = Instant::now();
    loop {
        // The head comes first, since others may write while the message is read.
        let (seen, message) = (app.ledger()?.head()?, find(app, id)?);
        let is_on_its_way = message["deliveryStatus"] == "queued" && message["imported"] != true;
        let left = limit.saturating_sub(started.elapsed());
        if !is_on_its_way || left.is_zero() || !app.ledger()?.wait_for_change(seen, left)? {
            app.out().answer(&message, delivery_line(&message));
            return succeed_if(message["deliveryStatus"] == "delivered");
        }
    }
}

/// Its first word is the one that a person wants: queued, delivered, held, failed or cancelled.
fn delivery_line(message: &Value) -> String {
    let field = |name: &str| plain(&message[name]);
    let state = if message["held"] == true && message["deliveryStatus"] == "delivered" {
        "held".into()
    } else {
        field("deliveryStatus")
    };
    let turn = match message["deliveryMode"].as_str() {
        Some("turn_steer") => format!(", active turn {}", field("deliveredTurnId")),
        Some(_) => format!(", new turn {}", field("deliveredTurnId")),
        None => String::new(),
    };
    format!("{state} {} to {}{turn}", field("id"), field("to"))
}

fn print_status(out: &mut Output, message: &Value) {
    out.answer(message, delivery_line(message));
    if out.is_json {
        return;
    }
    let fields = [
        ("from", "from"),
        ("subject", "subject"),
        ("status", "status"),
        ("resolution", "resolution"),
        ("resolution-reason", "resolutionReason"),
        ("resolved-by", "resolvedBy"),
        ("reply-to", "replyTo"),
        ("reply", "reply"),
        ("deadline", "deadline"),
        ("overdue", "overdue"),
        ("source-turn", "sourceTurnId"),
        ("delivery-mode", "deliveryMode"),
        ("handling", "handlingStatus"),
        ("imported", "imported"),
    ];
    print_fields(out, message, &fields);
    if let Some(attempts) =
        message["handlingAttempts"].as_array().filter(|attempts| !attempts.is_empty())
    {
        attempts
            .last()
            .filter(|_| message["handlingStatus"] != "pending")
            .into_iter()
            .for_each(|last| print_fields(out, last, &[("handling-error", "error")]));
        out.line(format!(
            "handling-attempts: {}",
            message["handlingAttemptsTotal"].as_u64().unwrap_or(attempts.len() as u64)
        ));
    }
}

fn print_thread(out: &mut Output, messages: &[Value]) {
    if out.is_json {
        return out.json(&messages);
    }
    for message in messages {
        let [id, from, to, at, status, subject, body] =
            ["id", "from", "to", "createdAt", "status", "subject", "body"]
                .map(|name| plain(&message[name]));
        out.styled(BOLD, format!("{id}  {from} → {to}  {at}  {status}  {subject}"));
        out.paragraph(PLAIN, "    ", &body);
    }
}
