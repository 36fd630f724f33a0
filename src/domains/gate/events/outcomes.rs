//! What the gate's outcomes of format 1 hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    command::{Command, Verb},
    id::Room,
    reading::{Doubt, InjectionShape},
};
use crate::{
    engine::{Sender, Seq},
    time::Timestamp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum TurnEnd {
    Released,
    Superseded,
    BudgetRefused,
    /// The clock was corrected, or the ledger restored.
    Interrupted,
}

/// Something that is counted against a cap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Meter {
    Turns,
    Relays,
    Says,
    Narrations,
    Action(Verb),
    /// A rule under `requests`, so from format 2.
    Rule(String),
}

/// The deterministic second opinion on one message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Proposal {
    pub sender: Sender,
    pub origin: Option<Seq>,
    pub proposal: Advice,
    pub command: Option<Command>,
    pub ground: Option<Ground>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Advice {
    Ignore,
    Clarify,
    Relay,
    Confirmable,
}

/// Why the advice is to ignore or to clarify.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ground {
    Unlisted,
    Injection(Vec<InjectionShape>),
    Unclear(Doubt),
    /// A yes that answers no open echo.
    NoOpenEcho,
    /// A yes that does not name the target of this open echo.
    Unnamed(Command),
    /// It is the yes to this command's open echo, and no new request.
    Answers(Command),
}

/// The people behind a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Warrant {
    pub route: Route,
    /// The relay request, or the typed message.
    pub request: Seq,
    pub room: Room,
    pub asker: Word,
    pub approver: Option<Word>,
    pub confirmer: Option<Word>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Route {
    Relayed,
    Typed,
    /// From format 2.
    Requested,
}

impl Warrant {
    /// The ask, then the yes and the confirm if there are any.
    pub(crate) fn words(&self) -> impl Iterator<Item = &Word> {
        [&self.asker].into_iter().chain(&self.approver).chain(&self.confirmer)
    }
}

/// One person's part in a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Word {
    pub sender: Sender,
    pub message: Seq,
    pub recorded_at: Timestamp,
}

/// The work in hand, as `status` and the digest tell it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Summary {
    pub running: Listing,
    pub queued: Listing,
    /// Started, with no result yet.
    pub unfinished: Listing,
    pub watches: Listing,
}

/// The oldest few items of a list, and its length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Listing {
    pub first: Vec<Work>,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Work {
    pub command: Command,
    pub since: Timestamp,
    /// The repository, for work that Loom lists.
    pub repo: Option<String>,
}
