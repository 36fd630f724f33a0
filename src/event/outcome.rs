//! Outcomes: what the rules derived. They hold typed values only, and no caller can append one.
//!
//! Every number in an outcome is an input's, so that it means the same under another policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::{
    Aborting, CalledOff, Code, Command, CommandResult, Day, DelegationId, DelegationOutcome,
    DeskOutcome, Doubt, Dropped, Executor, ExtensionOutcome, InjectionShape, MailOutcome, Nonce,
    Resolution, Room, Sender, Seq, Timestamp, TurnId, Verb,
};

/// A variant is stored as its place in this list, and new kinds are extensions.
#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum Outcome {
    #[strum(serialize = "turn.began")]
    TurnBegan { turn: TurnId, expires_at: Timestamp },
    #[strum(serialize = "turn.ended")]
    TurnEnded { turn: TurnId, reason: TurnEnd },
    #[strum(serialize = "budget.debited")]
    Debited { meter: Meter, day: Day, used: u32, cap: u32 },
    #[strum(serialize = "budget.refused")]
    BudgetRefused { code: Code, meter: Meter, cap: u32 },
    /// `through` is the last message taken off the inbox, delivered or not.
    #[strum(serialize = "listen.delivered")]
    Delivered { messages: Vec<Seq>, through: Seq },
    #[strum(serialize = "proposal")]
    Proposed(Proposal),
    #[strum(serialize = "say.accepted")]
    SayAccepted { room: Room, asks_question: bool },
    #[strum(serialize = "say.refused")]
    SayRefused { code: Code },
    #[strum(serialize = "echo")]
    Echoed { command: Command, room: Room, turn: TurnId, expires_at: Timestamp },
    /// A yes to an open echo. `relay` still checks it.
    #[strum(serialize = "affirmation")]
    Affirmed { sender: Sender, command: Command, echo: Seq },
    /// A yes to an echo that has lapsed.
    #[strum(serialize = "reply.late")]
    LateReply { sender: Sender, command: Command, echo: Seq, room: Room },
    #[strum(serialize = "pending.voided")]
    Voided { echoes: Vec<Seq>, nonces: Vec<Seq> },
    #[strum(serialize = "relay.accepted")]
    RelayAccepted {
        turn: TurnId,
        command: Command,
        sender: Sender,
        origin: Seq,
        affirmation: Option<Seq>,
        echo: Option<Seq>,
    },
    /// `origin` is the asking message that this attempt spends.
    #[strum(serialize = "relay.refused")]
    RelayRefused {
        code: Code,
        turn: TurnId,
        command: Option<Command>,
        sender: Sender,
        origin: Option<Seq>,
    },
    /// `sender` is the one person who can redeem it.
    #[strum(serialize = "nonce.issued")]
    NonceIssued {
        nonce: Nonce,
        command: Command,
        sender: Sender,
        expires_at: Timestamp,
        warrant: Box<Warrant>,
    },
    #[strum(serialize = "nonce.redeemed")]
    NonceRedeemed { nonce: Nonce, command: Command, sender: Sender, request: Seq },
    #[strum(serialize = "command.accepted")]
    CommandAccepted { id: Seq, command: Command, warrant: Box<Warrant> },
    #[strum(serialize = "command.refused")]
    CommandRefused { code: Code, sender: Sender, command: Option<Command>, room: Room },
    #[strum(serialize = "command.started")]
    CommandStarted { id: Seq, command: Command, executor: Executor },
    #[strum(serialize = "command.finished")]
    CommandFinished { id: Seq, command: Command, result: CommandResult, request: Seq, room: Room },
    /// The daemon's answer to `status`.
    #[strum(serialize = "status.reported")]
    StatusReported { summary: Box<Summary>, request: Seq, room: Room },
    #[strum(serialize = "narration.digest")]
    DigestNarrated { summary: Box<Summary>, room: Room },
    /// `result` is the `watch.resolved` input.
    #[strum(serialize = "narration.watch")]
    WatchNarrated { result: Seq, number: u32, resolution: Resolution, room: Room },
    /// The refusal of a request that has no family of its own.
    #[strum(serialize = "request.refused")]
    Refused { code: Code },
    #[strum(transparent)]
    Delegation(DelegationOutcome),
    #[strum(transparent)]
    Mail(MailOutcome),
    #[strum(transparent)]
    Desk(DeskOutcome),
    /// It is for Loom's daemon to decide on, so weftlog only posts it.
    #[strum(serialize = "relay.forwarded")]
    Forwarded { command: Command, warrant: Box<Warrant> },
    #[strum(transparent)]
    Extension(ExtensionOutcome),
}

impl From<ExtensionOutcome> for Outcome {
    fn from(outcome: ExtensionOutcome) -> Self {
        Self::Extension(outcome)
    }
}

/// The room is told, once, that the day's turns are used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct TurnsSpent {
    pub day: Day,
    pub cap: u32,
    pub room: Room,
}

/// A revocation that names nothing in force, while these delegations are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct NothingRevoked {
    pub sender: Sender,
    pub room: Room,
    pub in_force: Vec<DelegationId>,
}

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

impl Outcome {
    pub(crate) fn kind(&self) -> &'static str {
        self.into()
    }

    pub(crate) fn code(&self) -> Option<Code> {
        match self {
            Self::BudgetRefused { code, .. }
            | Self::SayRefused { code }
            | Self::RelayRefused { code, .. }
            | Self::CommandRefused { code, .. }
            | Self::Delegation(DelegationOutcome::NotAuthorized { code, .. })
            | Self::Mail(MailOutcome::MailRefused { code, .. })
            | Self::Refused { code } => Some(*code),
            _ => None,
        }
    }

    pub(crate) fn command(&self) -> Option<&Command> {
        match self {
            Self::Echoed { command, .. }
            | Self::Affirmed { command, .. }
            | Self::LateReply { command, .. }
            | Self::RelayAccepted { command, .. }
            | Self::Forwarded { command, .. }
            | Self::NonceIssued { command, .. }
            | Self::NonceRedeemed { command, .. }
            | Self::CommandAccepted { command, .. }
            | Self::CommandStarted { command, .. }
            | Self::CommandFinished { command, .. }
            | Self::Extension(
                ExtensionOutcome::Dropped(Dropped { command, .. })
                | ExtensionOutcome::Aborting(Aborting { command, .. }),
            ) => Some(command),
            Self::Proposed(Proposal { command, .. })
            | Self::RelayRefused { command, .. }
            | Self::CommandRefused { command, .. } => command.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn dropped(&self) -> Option<&Dropped> {
        match self {
            Self::Extension(ExtensionOutcome::Dropped(dropped)) => Some(dropped),
            _ => None,
        }
    }

    pub(crate) fn called_off(&self) -> Option<&CalledOff> {
        match self {
            Self::Extension(ExtensionOutcome::CalledOff(off)) => Some(off),
            _ => None,
        }
    }

    pub(crate) fn sender(&self) -> Option<&Sender> {
        match self {
            Self::Proposed(Proposal { sender, .. })
            | Self::Affirmed { sender, .. }
            | Self::LateReply { sender, .. }
            | Self::RelayAccepted { sender, .. }
            | Self::RelayRefused { sender, .. }
            | Self::NonceIssued { sender, .. }
            | Self::NonceRedeemed { sender, .. }
            | Self::CommandRefused { sender, .. } => Some(sender),
            Self::Delegation(outcome) => outcome.sender(),
            Self::Desk(outcome) => Some(outcome.sender()),
            Self::Extension(ExtensionOutcome::CalledOff(off)) => off.sender.as_ref(),
            Self::Extension(ExtensionOutcome::NothingRevoked(it)) => Some(&it.sender),
            _ => None,
        }
    }

    pub(crate) fn turn(&self) -> Option<&TurnId> {
        match self {
            Self::TurnBegan { turn, .. }
            | Self::TurnEnded { turn, .. }
            | Self::Echoed { turn, .. }
            | Self::RelayAccepted { turn, .. }
            | Self::RelayRefused { turn, .. } => Some(turn),
            _ => None,
        }
    }
}
