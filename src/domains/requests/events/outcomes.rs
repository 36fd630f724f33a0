//! What the rules make of requests. Each `command` is the request's name, listed values and id.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Digest,
    facts::{Call, RequestId},
};
use crate::{
    domains::{
        common::Code,
        delegation::CardId,
        gate::{Command, CommandResult, DropReason, Room},
        policy::Effect,
    },
    engine::{Sender, Seq, word_enum},
    time::Timestamp,
};

word_enum!(
    /// Where a request stands. A tool call is used when it is let through, and an action as it starts.
    RequestState { Pending, Approved, Used, Denied, Expired, Withdrawn }
);

impl RequestState {
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }

    pub(crate) fn after(reason: DropReason) -> Self {
        use DropReason::*;
        match reason {
            Stopped | Retracted | Gap | Operator | Withdrawn | Interrupted | Erased => {
                Self::Withdrawn
            }
            Expired | Lapsed => Self::Expired,
            GateOff | ActionRemoved | Frozen | NotApprover | NotAsker | Denied | SaidNo
            | Capped => Self::Denied,
        }
    }
}

/// A new request. It is pending unless the same commit says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Opened {
    pub request: RequestId,
    pub command: Command,
    pub call: Call,
    /// Where it was asked for, and then the other rooms that its card goes to.
    pub rooms: Vec<Room>,
    pub verdict: Effect,
    /// Those behind the verdict. With none, it is `requests.otherwise`.
    pub rules: Vec<String>,
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct VoteCounted {
    pub request: RequestId,
    pub command: Command,
    pub sender: Sender,
    /// The person behind that account.
    pub person: Sender,
    /// Where it was said, if it was a message.
    pub room: Option<Room>,
    /// How many more the rule that lacks most still needs.
    pub missing: u32,
}

/// A yes no longer counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct VoteWithdrawn {
    pub request: RequestId,
    pub command: Command,
    pub sender: Sender,
    pub vote: Seq,
    pub reason: DropReason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Approved {
    pub request: RequestId,
    pub command: Command,
    /// None, if a rule or a delegation allows it.
    pub approvers: Vec<Sender>,
    pub votes: Vec<Seq>,
    /// Those that it satisfies. With none, it is `requests.otherwise`.
    pub rules: Vec<String>,
    /// The `deny` rules that its asker overrides.
    pub overridden: Vec<String>,
    /// The `policy.applied` that is in force.
    pub policy: Seq,
    pub expires_at: Timestamp,
}

/// An approved request no longer has its quorum, and is pending again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Reopened {
    pub request: RequestId,
    pub command: Command,
}

/// A tool call is let through, or an action starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Used {
    pub request: RequestId,
    pub command: Command,
    /// The `allow` and `ask` rules that it matches.
    pub rules: Vec<String>,
    /// The `deny` rules that its asker overrides.
    pub overridden: Vec<String>,
    /// The cause of the `request.approved` that it rests on, so that no receipt can leave that out.
    pub approval: Option<Seq>,
    /// In the mode `observe`, the verdict that was not enforced.
    pub observed: Option<Effect>,
    /// The `policy.applied` that is in force.
    pub policy: Seq,
    /// That of the call which used it.
    pub call_id: Option<Digest>,
}

/// It is denied, expired or withdrawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Ended {
    pub request: RequestId,
    pub command: Command,
    pub state: RequestState,
    pub reason: DropReason,
    /// The person who ended it.
    pub sender: Option<Sender>,
    /// The rules that did.
    pub rules: Vec<String>,
}

/// An ask or a vote that does not count, or a call that may not go ahead now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Declined {
    pub code: Code,
    pub request: Option<RequestId>,
    pub sender: Option<Sender>,
}

/// Someone on a `deny` rule's `breakGlass` list has overridden it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Overridden {
    pub request: RequestId,
    pub command: Command,
    pub sender: Sender,
    pub rules: Vec<String>,
}

/// Half of a pending request's time has passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Reminded {
    pub request: RequestId,
    pub command: Command,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Reported {
    pub request: RequestId,
    pub command: Command,
    pub result: CommandResult,
}

/// A message gets help, the pending list, or the form of what it seems to ask for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Answered {
    pub sender: Sender,
    pub room: Room,
}

/// A delegation's card has reached half of its time, or all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct CardDue {
    pub card: CardId,
    pub has_expired: bool,
}

/// Someone is told that the id which they said yes to may have had another meaning before a restore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct IdQueried {
    /// The number of a request, a card or a delegation.
    pub id: Seq,
    pub sender: Sender,
}
