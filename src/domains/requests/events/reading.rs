//! What readers take from a call's arguments and from a message. Rules see these, never the text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::facts::Digest;
use crate::{
    domains::{
        delegation::{BoundedRuling, DelegationId},
        policy::Basis,
    },
    engine::Seq,
};

/// A call's arguments against the rules of one policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CallReading {
    /// Stands for the rules and the actions that it was read against.
    pub basis: Basis,
    /// It is a tool call, or a declared action with values that it allows.
    pub is_admitted: bool,
    /// The rules whose `match`, `when` and `commands` it meets.
    pub fits: Vec<String>,
    /// For a shell line, the `allow` rules that list each simple command. Empty unless all are listed.
    pub commands: Vec<Vec<String>>,
    /// A shell line may hide a command that these `deny` and `ask` rules list.
    pub may_fit: Vec<String>,
    /// An action's values that come from `oneOf` lists.
    pub listed: Vec<String>,
    /// It does not fit on a card.
    pub is_long: bool,
}

/// What a message has to do with requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RequestMessage {
    pub said: Said,
    /// For an ask.
    pub call: Option<CallReading>,
    pub digest: Option<Digest>,
    /// The event that it replies or reacts to, if that is about a request.
    pub reply_to: Option<Seq>,
    /// The same for the root of its thread.
    pub thread: Option<Seq>,
    /// For a yes, what the text of its request has against it.
    pub objection: Option<Objection>,
    /// It asks something in a thread, so the next yes there may be the answer to that.
    pub is_question: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Objection {
    /// The yes spells out another call.
    OtherCall,
    /// A delegation's card does not show all of its action.
    TooLong,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Said {
    Nothing,
    Ask {
        call: SpokenCall,
        reason: Option<Span>,
    },
    /// It is like an ask for this action.
    Unclear {
        action: String,
        flaw: Flaw,
    },
    Answer(Answer),
    Commit {
        id: DelegationId,
        ruling: Option<BoundedRuling>,
    },
    Discard {
        id: DelegationId,
    },
    Help,
    Pending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Flaw {
    /// A value is missing.
    Incomplete,
    /// It has a word that is no allowed value.
    UnknownWord,
    /// It has a condition, a time or a doubt, or it is someone else's words.
    Qualified,
    /// It asks for more than one thing.
    Several,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Answer {
    pub stance: AnswerStance,
    /// The requests and cards that it names.
    pub ids: Vec<Seq>,
    /// The call that a yes spells out, as in "approved: rollback api".
    pub restated: Option<SpokenCall>,
    /// It stops other things too, so the gate hears it as well.
    pub is_wider: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AnswerStance {
    Yes,
    /// It opens as a yes, and says more.
    Qualified,
    /// It may be a no. It takes its sender's yes back.
    Doubt,
    No,
    Stop,
}

/// An action and its values, as they stand in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SpokenCall {
    pub name: String,
    /// By parameter, in the order in which the action declares them.
    pub values: Vec<(String, SpokenValue)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SpokenValue {
    Listed(String),
    Number(Span),
    Text(Span),
}

/// Some bytes of a message's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn of(self, text: &str) -> Option<&str> {
        text.get(self.start as usize..self.end as usize)
    }
}
