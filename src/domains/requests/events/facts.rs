//! The inputs of requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::CallReading;
use crate::{
    domains::gate::{Command, CommandResult, Verb},
    engine::{Bytes, Sender, Seq, handle_type},
};

handle_type!(
    /// A request, named after the input that made it.
    RequestId,
    "req-"
);

/// Stands for the asker and the exact, unmasked call. Its key is in no export.
pub(crate) type Digest = Bytes<16>;

/// A person or an agent asks for an action or a tool call. Its texts are the arguments and the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Call {
    pub name: String,
    /// The caller does the work. For an action, the executor does.
    pub is_tool: bool,
    /// Who asks.
    pub sender: Sender,
    /// If that is an agent, its name with the case kept.
    pub agent: Option<String>,
    /// The person who answers for that agent.
    pub owner: Option<Sender>,
    pub session: Option<String>,
    pub digest: Digest,
    pub has_reason: bool,
    pub reading: CallReading,
    /// The request that the caller has been waiting for. If that has failed, no other is opened.
    pub resumes: Option<RequestId>,
    /// Stands for the caller's own id of this try, by which it can report.
    pub call_id: Option<Digest>,
}

impl Call {
    /// What stands for it in the outbox and in outcomes. It has no free text, so it outlives erasure.
    pub(crate) fn command(&self, id: RequestId) -> Command {
        let words = self.reading.listed.iter().cloned().chain([format!("({id})")]);
        let arg = words.collect::<Vec<_>>().join(" ");
        Command { verb: Verb::Action(self.name.clone()), arg: Some(arg) }
    }
}

impl Command {
    /// The request that it stands for. No relayed argument has brackets.
    pub(crate) fn request(&self) -> Option<RequestId> {
        self.request_parts()?.1.parse().ok()
    }

    /// Its listed values, and its request's id.
    pub(crate) fn request_parts(&self) -> Option<(&str, &str)> {
        self.arg.as_ref()?.strip_suffix(')')?.rsplit_once('(')
    }

    /// A request's values that come from `oneOf` lists.
    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.request_parts().into_iter().flat_map(|(values, _)| values.split_whitespace())
    }
}

/// A yes or a no from outside the room. Its text is the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Vote {
    /// The number of a request, or of a delegation's card.
    pub id: Seq,
    pub sender: Sender,
    pub approves: bool,
}

/// The agent that asked, or an operator, takes a request back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Withdraw {
    pub request: RequestId,
    pub agent: Option<String>,
}

/// The caller says how a tool call ended. Its text is the output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Done {
    pub request: RequestId,
    pub agent: Option<String>,
    pub result: CommandResult,
}

/// A reminder or a deadline is due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Tick {}

/// Open requests, read again under a new policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Review {
    pub readings: Vec<(RequestId, CallReading)>,
}
