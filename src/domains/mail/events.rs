//! The events of agent mail: the directory, messages, agents' turns, and the external inbox.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use crate::{
    Error, Result,
    domains::common::Code,
    engine::{Seq, handle_type, is_plain_name, word_enum},
    time::Timestamp,
};

handle_type!(
    /// A message between agents, named after the input that sent it.
    MailId,
    "msg_"
);
handle_type!(
    /// An item of the external inbox, named after the input that added it.
    ItemId,
    "inbox_"
);
handle_type!(
    /// An agent's turn, named after the input that began it.
    RunId,
    "turn_"
);

const SCHEDULER: &str = "system:scheduler";

/// An agent's name. It is safe in a shell, so that a reply command can hold it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Agent(String);

impl std::str::FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if !is_plain_name(name) && name != SCHEDULER {
            return Err(Error::invalid(
                "an agent's name is up to 64 letters, digits, `_` and `-`, and does not start with `-`",
            ));
        }
        Ok(Self(name.into()))
    }
}

impl Agent {
    /// The sender of a schedule's messages. It is in no directory, and takes no turns.
    pub(crate) fn is_scheduler(&self) -> bool {
        self.0 == SCHEDULER
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

word_enum!(
    /// Whether a message wants an answer.
    Response { Required, None }
);
word_enum!(Business { Open, Answered, Closed });
word_enum!(
    /// Why a message is no longer open.
    Closure { Reply, NoReply, Cancelled, CompletedElsewhere, Superseded }
);
word_enum!(Delivery { Queued, Delivered, Failed, Cancelled });
word_enum!(
    /// Whether a message began a turn, or entered one that was running.
    Entrance { TurnStart, TurnSteer }
);
word_enum!(Handling { Pending, Running, Completed, Interrupted, Failed });
word_enum!(RunEnd { Completed, Interrupted, Failed });
word_enum!(ItemState {
    Queued,
    Handling,
    Deferred,
    AwaitingDelivery,
    Handled,
    Failed,
    Interrupted
});
word_enum!(LinkKind { Organization, Collaboration });

/// A span stays a span until it is decided on, so that sending again under a key is a duplicate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Due {
    At(Timestamp),
    InSecs(u32),
}

impl Due {
    pub(crate) fn from(self, now: Timestamp) -> Timestamp {
        match self {
            Self::At(time) => time,
            Self::InSecs(secs) => now.plus_secs(secs),
        }
    }
}

/// What to change about an agent; `None` leaves a field as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ProfileEdit {
    pub domain: Option<String>,
    pub parent: Option<Agent>,
    pub internal: Option<bool>,
    pub direct: Option<bool>,
    /// Whether the event's two texts replace the old ones.
    pub sets_identity: bool,
    pub sets_scope: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Profile {
    pub domain: String,
    pub parent: Option<Agent>,
    /// It is reached through its parent, unless `direct` is set too.
    pub internal: bool,
    pub direct: bool,
    /// The inputs that hold these texts.
    pub identity: Option<Seq>,
    pub scope: Option<Seq>,
    pub link: Option<Seq>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Address {
    To(Agent),
    ReplyTo(MailId),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MailAction {
    NoReply,
    Cancel,
    CompletedElsewhere,
    Supersede,
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemAction {
    Reply,
    NoReply,
    Defer(Due),
    Retry,
    /// The connector has sent the reply, or could not.
    Sent,
    NotSent,
}

/// A message from another system's history, in its final state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ForeignMail {
    pub id: String,
    pub thread: String,
    pub from: String,
    pub to: String,
    pub status: String,
    pub resolution: Option<String>,
    pub delivery: String,
    pub handling: Option<String>,
}

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum MailFact {
    #[strum(serialize = "agent.edited")]
    EditAgent { agent: Agent, is_new: bool, edit: ProfileEdit },
    #[strum(serialize = "agent.linked")]
    Link { link: LinkKind, from: Agent, to: Agent, removes: bool },
    /// A reply with an empty subject takes its thread's.
    #[strum(serialize = "mail.requested")]
    Send { from: Agent, address: Address, response: Response, due: Option<Due> },
    #[strum(serialize = "mail.acted")]
    Act { id: MailId, from: Agent, action: MailAction },
    #[strum(serialize = "mail.imported")]
    Imported(ForeignMail),
    #[strum(serialize = "run.requested")]
    StartRun { agent: Agent },
    #[strum(serialize = "run.polled")]
    Next { agent: Agent },
    /// `undelivered` says that the agent never got what the turn began with.
    #[strum(serialize = "run.reported")]
    EndRun { agent: Agent, run: Option<RunId>, result: RunEnd, undelivered: bool },
    #[strum(serialize = "inbox.requested")]
    AddItem { agent: Agent, origin: String, from: String },
    /// With no agent, it is the operator or the connector who acts.
    #[strum(serialize = "inbox.acted")]
    ActOnItem { id: ItemId, agent: Option<Agent>, action: ItemAction },
}

/// What never changes about a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Envelope {
    pub id: MailId,
    pub from: Agent,
    pub to: Agent,
    pub response: Response,
    pub reply_to: Option<MailId>,
    /// The first message of its thread, and how many replies lie between.
    pub thread: MailId,
    pub depth: u32,
    /// The turn that its sender was in.
    pub source_run: Option<RunId>,
    /// The one running turn that it may enter: the one that asked what it answers.
    pub steers: Option<RunId>,
    pub deadline: Option<Timestamp>,
}

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum MailOutcome {
    #[strum(serialize = "agent.saved")]
    AgentSaved { agent: Agent, profile: Profile },
    #[strum(serialize = "agent.collaboration")]
    Collaboration { from: Agent, to: Agent, removed: bool },
    #[strum(serialize = "mail.sent")]
    Sent(Envelope),
    /// A reply to the scheduler enters no turn.
    #[strum(serialize = "mail.delivered")]
    Delivered { id: MailId, into: Option<(RunId, Entrance)> },
    #[strum(serialize = "mail.undelivered")]
    Undelivered { id: MailId },
    #[strum(serialize = "mail.withdrawn")]
    Withdrawn { id: MailId },
    #[strum(serialize = "mail.handled")]
    Handled { id: MailId, result: RunEnd, ended_at: Timestamp },
    #[strum(serialize = "mail.requeued")]
    Requeued { id: MailId },
    #[strum(serialize = "mail.closed")]
    Closed { id: MailId, resolution: Closure, by: Agent },
    /// A held message that wants no answer is let go without a retry.
    #[strum(serialize = "mail.dismissed")]
    Dismissed { id: MailId },
    /// What was asked for is already so.
    #[strum(serialize = "mail.unchanged")]
    Unchanged { of: Seq },
    /// `via` is the parent to go through.
    #[strum(serialize = "mail.refused")]
    MailRefused { code: Code, via: Option<Agent> },
    #[strum(serialize = "run.began")]
    RunBegan { agent: Agent, run: RunId, expires_at: Timestamp },
    #[strum(serialize = "run.ended")]
    RunEnded { agent: Agent, run: RunId, result: RunEnd, timed_out: bool },
    #[strum(serialize = "inbox.added")]
    ItemAdded { id: ItemId, agent: Agent },
    /// `action` is the decision behind the move, if it was one.
    #[strum(serialize = "inbox.moved")]
    ItemMoved { id: ItemId, state: ItemState, until: Option<Timestamp>, action: Option<ItemAction> },
}

impl MailOutcome {
    pub(crate) fn mail(&self) -> Option<MailId> {
        match self {
            Self::Sent(Envelope { id, .. })
            | Self::Delivered { id, .. }
            | Self::Undelivered { id }
            | Self::Withdrawn { id }
            | Self::Handled { id, .. }
            | Self::Requeued { id }
            | Self::Closed { id, .. }
            | Self::Dismissed { id } => Some(*id),
            _ => None,
        }
    }
}

/// A request is open again, since its reply never reached the agent that asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Reopened {
    pub id: MailId,
    pub reply: MailId,
}
