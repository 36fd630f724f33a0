//! Outcomes: what the rules derived. They hold typed values only, and no caller can append one.
//!
//! Every number in an outcome is an input's, so that it means the same under another policy.

use std::any::Any;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::{
    code::Code,
    kind::{OutcomeInfo, OutcomeKind},
    posts::{PostContext, PostDraft},
    row::Row,
};
use crate::{
    Result,
    domains::{
        ExtensionOutcome,
        delegation::DelegationOutcome,
        desk::DeskOutcome,
        gate::{
            self, Command, CommandResult, Executor, Meter, Nonce, Proposal, Resolution, Room,
            Summary, TurnEnd, TurnId, Warrant,
        },
        mail::MailOutcome,
    },
    engine::{Sender, Seq},
    time::{Day, Timestamp},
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
    #[schemars(skip)]
    Extension(ExtensionOutcome),
}

impl Outcome {
    /// Its body, if it is of this kind from after format 1.
    pub(crate) fn extension<T: OutcomeKind>(&self) -> Option<&T> {
        let Self::Extension(extension) = self else { return None };
        (extension.body() as &dyn Any).downcast_ref()
    }

    pub(crate) fn kind(&self) -> &'static str {
        self.into()
    }

    pub(crate) fn code(&self) -> Option<Code> {
        self.info().code
    }

    pub(crate) fn command(&self) -> Option<&Command> {
        self.info().command
    }

    pub(crate) fn sender(&self) -> Option<&Sender> {
        self.info().sender
    }
}

impl OutcomeKind for Outcome {
    fn info(&self) -> OutcomeInfo<'_> {
        gate::outcome_info(self)
    }

    fn describe(&self, row: &Row) -> String {
        gate::describe::outcome(row, self)
    }

    fn cites(&self) -> Vec<Seq> {
        gate::outcome_cites(self)
    }

    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>> {
        gate::outcome_post(cx, self)
    }
}
