//! `msg`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{App, BodyFile, Done, print_fields};
use crate::{
    cli::{
        output::{BAD, BOLD, Output, PLAIN, note, plain},
        succeed_if,
    },
    domains::{
        common::operations::Operation,
        mail::{
            MailMessage,
            operations::messages::{
                Cancel, Resolve, Retry, Search, SendMessage, Status, Thread, Wait,
            },
        },
    },
};

const COLUMNS: [&str; 8] =
    ["id", "thread", "from", "to", "status", "deliveryStatus", "handlingStatus", "subject"];

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    mut_arg("body_file", |arg| arg.conflicts_with("no_reply")),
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
    #[arg(value_name = "TO [WORDS]", conflicts_with = "no_reply")]
    words: Vec<String>,
    #[command(flatten)]
    send: SendMessage,
    #[command(flatten)]
    file: BodyFile,
}

#[derive(Subcommand)]
enum Command {
    Status(Status),
    Wait(Wait),
    Cancel(Cancel),
    Retry(Retry),
    Resolve(Resolve),
    #[command(visible_alias = "history")]
    List(Search),
    Thread(Thread),
}

impl Msg {
    pub(in crate::cli) fn run(self, app: &mut App) -> Done {
        let Self { command, mut words, mut send, file } = self;
        if let Some(command) = command {
            return command.run(app);
        }
        if send.no_reply.is_some() {
            return Ok(send.run(app).map(|it| print_status(app.out(), &it))?);
        }
        if send.reply_to.is_none() && send.to.is_none() && !words.is_empty() {
            send.to = Some(words.remove(0).parse()?);
        }
        if send.reply_to.is_some() || send.to.is_some() {
            file.fill(&mut send.body, app, &words)?;
        }
        let (waits, message) = (send.wait, send.run(app)?);
        let is_delivered = print_delivery(app.out(), &message);
        if let Some(own) =
            message.own().filter(|_| message.is_on_its_way() && !waits && !app.globals.json)
        {
            app.out().line(format!("follow it with: weftlog msg status {}", own.id));
        }
        succeed_if(is_delivered || !waits)
    }
}

impl Command {
    fn run(self, app: &mut App) -> Done {
        let message = match self {
            Self::Status(it) => it.run(app),
            Self::Cancel(it) => it.run(app),
            Self::Retry(it) => it.run(app),
            Self::Resolve(it) => it.run(app),
            Self::Wait(wait) => {
                return succeed_if(wait.run(app).map(|it| print_delivery(app.out(), &it))?);
            }
            Self::Thread(thread) => {
                return Ok(thread.run(app).map(|it| print_thread(app.out(), &it))?);
            }
            Self::List(search) => {
                let (limit, messages) = (search.limit, search.run(app)?);
                app.out().records(&messages, &COLUMNS);
                if messages.len() == limit {
                    note(&format!("note: these are the latest {limit}; --limit shows more"));
                }
                return Ok(());
            }
        }?;
        print_status(app.out(), &message);
        Ok(())
    }
}

/// Says whether it has been delivered.
fn print_delivery(out: &mut Output, message: &MailMessage) -> bool {
    let message = json!(message);
    out.answer(&message, delivery_line(&message));
    message["deliveryStatus"] == "delivered"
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

fn print_status(out: &mut Output, message: &MailMessage) {
    let message = &json!(message);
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
        ("delivery-error", "lastDeliveryError"),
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

fn print_thread(out: &mut Output, messages: &[MailMessage]) {
    if out.is_json {
        return out.json(&messages);
    }
    for message in messages.iter().map(|it| json!(it)) {
        let [id, from, to, at, status, subject, body] =
            ["id", "from", "to", "createdAt", "status", "subject", "body"]
                .map(|name| plain(&message[name]));
        out.styled(BOLD, format!("{id}  {from} → {to}  {at}  {status}  {subject}"));
        out.paragraph(PLAIN, "    ", &body);
        if message["deliveryStatus"] == "failed" {
            let why = message["lastDeliveryError"].as_str().map(|why| format!(": {why}"));
            out.styled(BAD, format!("  not delivered{}", why.unwrap_or_default()));
        }
    }
}
