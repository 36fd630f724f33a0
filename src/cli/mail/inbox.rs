//! `inbox`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{App, BodyFile, Done, print_fields};
use crate::domains::{
    common::operations::Operation,
    mail::{
        InboxItem,
        operations::inbox::{Add, Defer, Get, ListItems, NoReply, Reply, Retry, Sent},
    },
};

const COLUMNS: [&str; 7] = ["id", "agent", "origin", "from", "state", "outcome", "body"];

/// Queue and answer what reaches agents from other platforms
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  weftlog inbox add --agent bo --origin email --from customer --key mail-881 --body 'Is it down?'
  weftlog inbox bo --state queued
  weftlog inbox reply inbox_14 --agent bo --body 'It is back.'"
)]
pub(in crate::cli) struct Inbox {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    listing: ListItems,
}

#[derive(Subcommand)]
enum Command {
    List(ListItems),
    Get(Get),
    #[group(skip)]
    Add {
        #[command(flatten)]
        add: Add,
        #[command(flatten)]
        file: BodyFile,
    },
    #[group(skip)]
    Reply {
        #[command(flatten)]
        reply: Reply,
        #[command(flatten)]
        file: BodyFile,
    },
    NoReply(NoReply),
    Defer(Defer),
    Retry(Retry),
    Sent(Sent),
}

impl Inbox {
    pub(in crate::cli) fn run(self, app: &mut App) -> Done {
        let item = match self.command.unwrap_or(Command::List(self.listing)) {
            Command::List(list) => {
                return Ok(list.run(app).map(|it| app.out().records(&it, &COLUMNS))?);
            }
            Command::Get(it) => it.run(app),
            Command::Add { mut add, file } => {
                file.fill(&mut add.body, app, &[]).map(|()| add.run(app))?
            }
            Command::Reply { mut reply, file } => {
                file.fill(&mut reply.body, app, &[]).map(|()| reply.run(app))?
            }
            Command::NoReply(it) => it.run(app),
            Command::Defer(it) => it.run(app),
            Command::Retry(it) => it.run(app),
            Command::Sent(it) => it.run(app),
        }?;
        let (InboxItem { state, id, agent, from, origin, .. }, out) = (&item, app.out());
        out.answer(&item, format!("{state} {id} for {agent}, from {from} on {origin}"));
        if !out.is_json {
            let fields = ["subject", "body", "outcome", "reply", "note", "until"];
            print_fields(out, &json!(item), &fields.map(|name| (name, name)));
        }
        Ok(())
    }
}
