//! The kinds of input. Those of format 1 stand in one list, which never changes.
//!
//! They are stored with no field names, so none uses serde's `tag`, `flatten` or
//! `skip_serializing_if`, and `schema/layout.json` pins them. A new kind goes in its own domain.

use std::any::Any;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::{
    kind::{FactInfo, FactKind},
    machine::{Context, Input, Record, Weftlog},
    outcome::Outcome,
    row::Row,
};
use crate::{
    Result,
    domains::{
        ExtensionFact, State,
        delegation::DelegationFact,
        desk::DeskFact,
        gate::{
            self, Cited, CommandResult, Executor, Posted, Relay, Resolution, Room, Speech, Topic,
            TurnId, Utterance,
        },
        mail::MailFact,
        policy,
        policy::Policy,
        room::RoomFact,
    },
    engine::{Bytes, Clock, Decided, Lifecycle, Sender, Seq, Verification},
};

/// The kinds of input. A variant is stored as its place in this list, and new kinds are extensions.
#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum Fact {
    #[strum(serialize = "ledger.created")]
    Created { format: u16, id: Bytes<16>, clock: Clock },
    /// `policy` is JSON with every default filled in.
    #[strum(serialize = "policy.applied")]
    PolicyApplied { policy: String },
    #[strum(serialize = "message")]
    Message(Utterance),
    /// What one of weftlog's personas said in the room.
    #[strum(serialize = "message")]
    Posted(Posted),
    #[strum(serialize = "note")]
    Note { topic: String },
    #[strum(serialize = "turn.requested")]
    BeginTurn { turn: TurnId },
    #[strum(serialize = "turn.released")]
    EndTurn {},
    #[strum(serialize = "listen.requested")]
    Listen {},
    #[strum(serialize = "propose.requested")]
    Propose { sender: Sender, origin: Cited },
    #[strum(serialize = "say.requested")]
    Say(Speech),
    #[strum(serialize = "relay.requested")]
    Relay(Relay),
    /// An executor asks for a command; `id` is the one that was due.
    #[strum(serialize = "outbox.claimed")]
    Claim { id: Seq, executor: Executor },
    #[strum(serialize = "outbox.reported")]
    Report { id: Seq, result: CommandResult },
    #[strum(serialize = "clock.corrected")]
    ClockCorrected {},
    #[strum(serialize = "job.ended")]
    JobEnded { number: u32, result: CommandResult },
    #[strum(serialize = "watch.resolved")]
    WatchResolved { number: u32, resolution: Resolution },
    #[strum(serialize = "narration.requested")]
    Narrate { topic: Topic, room: Room },
    /// The first write to a restored ledger, whose original may have gone on without it.
    #[strum(serialize = "ledger.resumed")]
    Resumed {},
    /// The text of these events is destroyed.
    #[strum(serialize = "text.erased")]
    Erased { events: Vec<Seq>, subject: Option<Sender> },
    #[strum(transparent)]
    Delegation(DelegationFact),
    #[strum(transparent)]
    Mail(MailFact),
    #[strum(transparent)]
    Desk(DeskFact),
    #[strum(transparent)]
    Room(RoomFact),
    #[strum(transparent)]
    #[schemars(skip)]
    Extension(ExtensionFact),
}

impl Fact {
    /// Its body, if it is of this kind from after format 1.
    pub(crate) fn extension<T: FactKind>(&self) -> Option<&T> {
        let Self::Extension(extension) = self else { return None };
        (extension.body() as &dyn Any).downcast_ref()
    }

    pub(super) fn lifecycle(&self) -> Option<Lifecycle> {
        Some(match *self {
            Self::Created { format, id, clock } => Lifecycle::Created { format, id, clock },
            Self::ClockCorrected {} => Lifecycle::ClockCorrected,
            Self::Resumed {} => Lifecycle::Resumed,
            Self::Erased { ref events, ref subject } => {
                Lifecycle::Erased { events: events.clone(), subject: subject.clone() }
            }
            _ => return None,
        })
    }

    /// The fact that it wraps. The gate's own kinds of format 1 are not wrapped.
    fn wrapped(&self) -> Option<&dyn FactKind> {
        match self {
            Self::Delegation(it) => Some(it),
            Self::Mail(it) => Some(it),
            Self::Desk(it) => Some(it),
            Self::Room(it) => Some(it),
            Self::Extension(it) => Some(it.body()),
            _ => None,
        }
    }
}

impl From<Lifecycle> for Fact {
    fn from(lifecycle: Lifecycle) -> Self {
        match lifecycle {
            Lifecycle::Created { format, id, clock } => Self::Created { format, id, clock },
            Lifecycle::ClockCorrected => Self::ClockCorrected {},
            Lifecycle::Resumed => Self::Resumed {},
            Lifecycle::Erased { events, subject } => Self::Erased { events, subject },
        }
    }
}

impl FactKind for Fact {
    fn info(&self) -> FactInfo<'_> {
        gate::fact_info(self)
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        gate::decide(cx, input)
    }

    fn describe(&self, row: &Row) -> String {
        gate::describe::input(row, self)
    }

    fn reader_versions(&self, policy: &Policy) -> Vec<(u16, u16)> {
        self.wrapped()
            .map_or_else(|| gate::reader_versions(self, policy), |it| it.reader_versions(policy))
    }

    fn reread(&self, record: &Record, state: &State) -> Option<Self> {
        self.wrapped()
            .map_or_else(|| gate::reread_fact(self, record, state), |it| it.reread(record, state))
    }

    fn recheck(&self, found: &mut Verification, decided: &Decided<Weftlog>) -> Result<()> {
        if let Self::PolicyApplied { .. } = self {
            return policy::check_was_approved(found, decided);
        }
        self.wrapped().map_or(Ok(()), |it| it.recheck(found, decided))
    }
}
