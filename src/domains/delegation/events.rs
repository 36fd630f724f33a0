//! The events of delegation: grants that are held, committed and revoked, and approval cards.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use crate::{
    domains::{common::Code, gate::Room},
    engine::{Sender, Seq, handle_type},
    time::Timestamp,
};

handle_type!(
    /// A delegation, named after the message that granted it.
    DelegationId,
    "grant-"
);
handle_type!(
    /// An approval card, named after the request that raised it.
    CardId,
    "card-"
);

/// The scope that covers every other.
pub(crate) const ANY_SCOPE: &str = "*";
/// In a revocation, in place of a capability: all delegations, or all that are only held.
pub(crate) const EVERY_GRANT: &str = "*";
pub(crate) const EVERY_HOLD: &str = "*held";

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum DelegationFact {
    #[strum(serialize = "delegation.ruled")]
    Rule { id: DelegationId, sender: Sender, ruling: Ruling },
    #[strum(serialize = "card.answered")]
    Answer { card: CardId, sender: Sender, approves: bool },
    /// The action is its text. `is_cards_action` says that the card was raised for the same text.
    #[strum(serialize = "authorize.requested")]
    Authorize { capability: String, scope: String, card: Option<CardId>, is_cards_action: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ruling {
    Commit { mode: Mode, scope: String },
    Discard,
    Revoke,
}

/// What a committed delegation still asks of people.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Mode {
    /// Each action needs its own approval card
    #[default]
    #[value(alias = "per-action")]
    PerAction,
    /// No action needs one
    Standing,
}

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum DelegationOutcome {
    #[strum(serialize = "delegation.held")]
    Held { id: DelegationId, capability: String, sender: Sender, expires_at: Timestamp, room: Room },
    /// A grant of what is already held or committed.
    #[strum(serialize = "delegation.repeated")]
    Repeated {
        id: DelegationId,
        capability: String,
        sender: Sender,
        is_committed: bool,
        room: Room,
    },
    #[strum(serialize = "delegation.committed")]
    Committed { id: DelegationId, capability: String, sender: Sender, mode: Mode, scope: String },
    #[strum(serialize = "delegation.discarded")]
    Discarded { id: DelegationId, capability: String, sender: Sender },
    /// `room` is where it was said, if it was a message.
    #[strum(serialize = "delegation.revoked")]
    Revoked { id: DelegationId, capability: String, sender: Sender, room: Option<Room> },
    #[strum(serialize = "card.raised")]
    CardRaised {
        card: CardId,
        id: DelegationId,
        capability: String,
        scope: String,
        expires_at: Timestamp,
    },
    #[strum(serialize = "card.approved")]
    CardApproved { card: CardId, capability: String, sender: Sender },
    #[strum(serialize = "card.denied")]
    CardDenied { card: CardId, capability: String, sender: Sender },
    #[strum(serialize = "card.voided")]
    CardVoided { card: CardId, capability: String },
    /// `commit` and `approval` are the inputs in which operators allowed it.
    #[strum(serialize = "authorize.accepted")]
    Authorized {
        id: DelegationId,
        capability: String,
        card: Option<CardId>,
        commit: Seq,
        approval: Option<Seq>,
    },
    #[strum(serialize = "authorize.refused")]
    NotAuthorized { code: Code, capability: String, card: Option<CardId> },
}

impl DelegationOutcome {
    pub(crate) fn capability(&self) -> &str {
        match self {
            Self::Held { capability, .. }
            | Self::Repeated { capability, .. }
            | Self::Committed { capability, .. }
            | Self::Discarded { capability, .. }
            | Self::Revoked { capability, .. }
            | Self::CardRaised { capability, .. }
            | Self::CardApproved { capability, .. }
            | Self::CardDenied { capability, .. }
            | Self::CardVoided { capability, .. }
            | Self::Authorized { capability, .. }
            | Self::NotAuthorized { capability, .. } => capability,
        }
    }

    pub(crate) fn delegation(&self) -> Option<DelegationId> {
        match self {
            Self::Held { id, .. }
            | Self::Repeated { id, .. }
            | Self::Committed { id, .. }
            | Self::Discarded { id, .. }
            | Self::Revoked { id, .. }
            | Self::CardRaised { id, .. }
            | Self::Authorized { id, .. } => Some(*id),
            _ => None,
        }
    }

    pub(crate) fn card(&self) -> Option<CardId> {
        match self {
            Self::CardRaised { card, .. }
            | Self::CardApproved { card, .. }
            | Self::CardDenied { card, .. }
            | Self::CardVoided { card, .. } => Some(*card),
            Self::Authorized { card, .. } | Self::NotAuthorized { card, .. } => *card,
            _ => None,
        }
    }
}

/// A revocation that names nothing in force, while these delegations are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct NothingRevoked {
    pub sender: Sender,
    pub room: Room,
    pub in_force: Vec<DelegationId>,
}

/// A message as the grant or revocation of a capability.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct DelegationReading {
    pub action: DelegationAction,
    /// A grant names one. A revocation names one or more, or ids such as `grant-3`, `*` or `*held`.
    pub capabilities: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DelegationAction {
    Grant,
    Revoke,
}

/// The terms of a commit, which may end by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BoundedRuling {
    pub mode: Mode,
    pub scope: String,
    /// How long it lasts.
    pub secs: Option<u32>,
    /// How many actions it authorises.
    pub uses: Option<u32>,
}

/// An operator commits a grant for some time or some uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct BoundedCommit {
    pub id: DelegationId,
    pub sender: Sender,
    pub ruling: BoundedRuling,
}

/// The limits of the commit that comes before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Bounded {
    pub id: DelegationId,
    pub until: Option<Timestamp>,
    pub uses: Option<u32>,
}

impl Bounded {
    pub(crate) fn words(&self) -> String {
        let limits = [
            self.until.map(|it| format!("until {it}")),
            self.uses.map(|it| {
                if it == 1 { "for one use".into() } else { format!("for at most {it} uses") }
            }),
        ];
        limits.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }
}
