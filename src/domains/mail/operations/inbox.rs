//! What reaches agents from other platforms.

use clap::Args;
use serde::Deserialize;

use super::messages::{due, needed_body, submit};
use crate::{
    Error,
    domains::{
        common::{
            Code, Refusal,
            operations::{
                AGENTS, AGENTS_AND_ROOMS, Answer, Host, OPERATORS, Operation, ROOMS, Spec,
                chosen_if_given, parsed, parsed_if_given, reads,
                registry::{List, entry},
                writes,
            },
        },
        mail::{
            events::{Agent, ItemAction, ItemId, ItemState, MailFact},
            message::InboxItem,
            view::item_id,
        },
    },
};

pub(crate) const ALL: List = &[
    entry::<ListItems>,
    entry::<Get>,
    entry::<Reply>,
    entry::<NoReply>,
    entry::<Defer>,
    entry::<Add>,
    entry::<Sent>,
    entry::<Retry>,
];

fn act(
    host: &mut dyn Host,
    id: String,
    agent: Option<Agent>,
    action: ItemAction,
    text: String,
) -> Answer<InboxItem> {
    submit(host, MailFact::ActOnItem { id: item_id(&id), agent, action }, vec![text], None)?;
    Get { id }.run(host)
}

#[derive(Args, Deserialize)]
struct Reason {
    /// Kept as the item's note
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    reason: String,
}

/// List items, oldest first, with agents' own mail as loom:ID
#[derive(Args, Deserialize)]
pub(crate) struct ListItems {
    /// The agent
    #[arg(value_name = "AGENT")]
    #[serde(deserialize_with = "parsed_if_given")]
    name: Option<Agent>,
    /// The same, as a flag
    #[arg(long, conflicts_with = "name")]
    #[serde(deserialize_with = "parsed_if_given")]
    agent: Option<Agent>,
    /// In this state
    #[arg(long, value_enum)]
    #[serde(deserialize_with = "chosen_if_given")]
    state: Option<ItemState>,
    /// From this platform; agents' own mail is from loom
    #[arg(long)]
    origin: Option<String>,
}

impl Operation for ListItems {
    const SPEC: Spec = reads("inbox list", AGENTS_AND_ROOMS);
    type Reply = Vec<InboxItem>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<InboxItem>> {
        let agent = self.name.or(self.agent);
        Ok(host.ledger()?.inbox_listing(agent.as_ref(), self.state, self.origin.as_deref())?)
    }
}

/// Show one item
#[derive(Args, Deserialize)]
pub(crate) struct Get {
    /// Such as inbox_14 or loom:msg_12
    id: String,
}

impl Operation for Get {
    const SPEC: Spec = reads("inbox get", AGENTS_AND_ROOMS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        Ok(host.ledger()?.inbox_entry(&self.id)?.ok_or(Refusal::new(Code::InboxUnknown))?)
    }
}

/// Queue an item, as a connector does
#[derive(Args, Deserialize)]
pub(crate) struct Add {
    /// The agent
    #[arg(value_name = "AGENT")]
    #[serde(deserialize_with = "parsed_if_given")]
    name: Option<Agent>,
    /// The same, as a flag
    #[arg(long, conflicts_with = "name")]
    #[serde(deserialize_with = "parsed_if_given")]
    agent: Option<Agent>,
    /// The platform that it came from
    #[arg(long, default_value = "external")]
    origin: String,
    /// Who sent it there
    #[arg(long, visible_alias = "sender", default_value = "unknown")]
    from: String,
    /// Its subject, if it has one
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    subject: String,
    /// The text [default: the words that follow, else standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub body: Option<String>,
    /// The platform's id for it, so that it is queued once
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
}

impl Operation for Add {
    const SPEC: Spec = writes("inbox add", ROOMS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        let Self { name, agent, origin, from, subject, body, key } = self;
        let agent =
            name.or(agent).ok_or_else(|| Error::invalid("name the agent that it is for"))?;
        let texts = vec![needed_body(body)?, subject];
        let receipt = submit(host, MailFact::AddItem { agent, origin, from }, texts, key)?;
        Get { id: ItemId(receipt.seq()).to_string() }.run(host)
    }
}

/// Write the one reply, which then waits for the connector
#[derive(Args, Deserialize)]
pub(crate) struct Reply {
    /// Such as inbox_14
    id: String,
    /// The agent that it is for
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    agent: Agent,
    /// The text [default: the words that follow, else standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub body: Option<String>,
}

impl Operation for Reply {
    const SPEC: Spec = writes("inbox reply", AGENTS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        act(host, self.id, Some(self.agent), ItemAction::Reply, needed_body(self.body)?)
    }
}

/// Close an item with no reply
#[derive(Args, Deserialize)]
pub(crate) struct NoReply {
    /// Such as inbox_14
    id: String,
    /// The agent that it is for
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    agent: Agent,
    #[command(flatten)]
    #[serde(flatten)]
    note: Reason,
}

impl Operation for NoReply {
    const SPEC: Spec = writes("inbox no-reply", AGENTS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        act(host, self.id, Some(self.agent), ItemAction::NoReply, self.note.reason)
    }
}

/// Put an item off; it then returns to its old place in the queue
#[derive(Args, Deserialize)]
pub(crate) struct Defer {
    /// Such as inbox_14
    id: String,
    /// The agent that it is for
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    agent: Agent,
    /// A time, or a span such as 2h
    #[arg(long, value_name = "TIME")]
    until: String,
    #[command(flatten)]
    #[serde(flatten)]
    note: Reason,
}

impl Operation for Defer {
    const SPEC: Spec = writes("inbox defer", AGENTS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        let action = ItemAction::Defer(due(host, "--until", &self.until)?);
        act(host, self.id, Some(self.agent), action, self.note.reason)
    }
}

/// Record, as the connector, that the reply has gone out
#[derive(Args, Deserialize)]
pub(crate) struct Sent {
    /// Such as inbox_14
    id: String,
    /// It could not be sent
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    #[serde(flatten)]
    note: Reason,
}

impl Operation for Sent {
    const SPEC: Spec = writes("inbox sent", ROOMS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        let action = if self.failed { ItemAction::NotSent } else { ItemAction::Sent };
        act(host, self.id, None, action, self.note.reason)
    }
}

/// Queue a failed, interrupted or deferred item again
#[derive(Args, Deserialize)]
pub(crate) struct Retry {
    /// Such as inbox_14
    id: String,
}

impl Operation for Retry {
    const SPEC: Spec = writes("inbox retry", OPERATORS);
    type Reply = InboxItem;

    fn run(self, host: &mut dyn Host) -> Answer<InboxItem> {
        act(host, self.id, None, ItemAction::Retry, String::new())
    }
}
