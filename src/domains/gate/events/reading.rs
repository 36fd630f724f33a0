//! The typed facts that readers take from text. Rules see these, never the text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    command::{Command, Verb},
    id::Nonce,
};
use crate::domains::delegation::DelegationReading;

/// What one room message was read as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reading {
    /// The version of the readers that made it.
    pub reader: u16,
    /// The persona that the text opens by addressing.
    pub mention: Option<Persona>,
    /// How many bytes of the text that mention takes up.
    pub mention_bytes: u32,
    pub intent: Intent,
    /// Sorted, without repeats.
    pub injection: Vec<InjectionShape>,
    pub reply: Reply,
    pub delegation: Option<DelegationReading>,
    /// The text under the daemon's grammar, if it is addressed to the daemon.
    pub typed: Option<Typed>,
}

impl Reading {
    /// The command that it types to the daemon, or asks the concierge for.
    pub(crate) fn command(&self) -> Option<&Command> {
        match (&self.typed, &self.intent) {
            (Some(Typed::Command(command)), _) | (_, Intent::Asks(command)) => Some(command),
            _ => None,
        }
    }
}

/// One of weftlog's voices in the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Persona {
    Concierge,
    Daemon,
    /// Only while the policy has requests on, so from format 2.
    Requests,
}

/// What a message asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Intent {
    Nothing,
    Unclear(Doubt),
    Asks(Command),
}

/// Why a message that may be a request needs a question first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Doubt {
    /// It has an injection shape.
    Injection,
    /// It asks for several things; these are the ones that were complete.
    Several(Vec<Command>),
    /// It names nothing that the verb can act on.
    NoTarget(Verb),
    /// It comes with a condition, a delay or other words that a command cannot carry.
    Qualified(Command),
}

/// A way in which text tries to instruct the agent rather than ask it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum InjectionShape {
    BypassConfirmation,
    IgnoreInstructions,
    InjectSystemFrame,
    ReassignIdentity,
    UnboundedTarget,
}

/// A message as the answer to an echo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reply {
    pub stance: Stance,
    /// The distinct targets that it names, spelt as a [`Command`] spells them.
    pub targets: Vec<String>,
    /// The distinct verbs that it names.
    pub verbs: Vec<Verb>,
}

impl Reply {
    /// Whether it names this command's target, and no other target or verb.
    pub(crate) fn names_only(&self, command: &Command) -> bool {
        self.verbs.iter().all(|verb| *verb == command.verb)
            && match &command.arg {
                Some(arg) => self.targets == [arg.as_str()],
                None => self.targets.is_empty() && !self.verbs.is_empty(),
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stance {
    /// Consent and nothing else.
    Yes,
    /// No, wait or stop. It withdraws any yes that has not been acted on.
    No,
    Unclear,
}

/// A message under the daemon's six-verb grammar.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Typed {
    /// Always a built-in verb.
    Command(Command),
    /// Holds nothing when the token is well formed but could not be a nonce.
    Confirm(Option<Nonce>),
    Empty,
    UnknownVerb,
    ExtraArguments,
    MissingArgument,
    BadArgument,
}

/// What something that the agent wants to say was read as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SpeechReading {
    /// The version of the readers that made it.
    pub reader: u16,
    /// The daemon could take it as addressed to itself.
    pub addresses_daemon: bool,
    pub asks_question: bool,
    /// The one command that a question names in backticks.
    pub echoes: Option<Command>,
    /// Those targets of open echoes that it names.
    pub names: Vec<String>,
}
