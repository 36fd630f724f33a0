//! The envelope of every event. Its fields are stored with no names, so they never change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    access::Principal,
    id::{Hash, Seq},
    machine::{Lifecycle, Machine},
};
use crate::time::Timestamp;

/// The newest version of the bytes of events, ledgers and exports.
pub(crate) const FORMAT: u16 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Event<M: Machine> {
    /// One for each text. They come first, so that a verifier finds them with no decoder.
    pub commitments: Vec<Hash>,
    pub seq: Seq,
    pub recorded_at: Timestamp,
    pub body: Body<M>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) enum Body<M: Machine> {
    Input(Box<Input<M>>),
    /// `cause` is the input that opens this commit.
    Outcome {
        cause: Seq,
        outcome: M::Outcome,
    },
}

/// What came from outside, with everything impure that deciding on it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Input<M: Machine> {
    /// Who wrote it.
    pub actor: Principal,
    pub source: Source,
    /// When its source says that it happened. Rules use it only to refuse.
    pub at: Option<Timestamp>,
    pub key: Option<String>,
    /// The wall clock was too far behind the ledger to be trusted with a deadline.
    pub clock_behind: bool,
    pub fact: M::Fact,
}

/// The side of the gate that an input came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    Operator,
    Room,
    Agent,
    /// Inert: it asks for nothing and authorises nothing.
    Import,
}

/// Where a ledger takes its time from. It is fixed when the ledger is made.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Clock {
    /// The system's clock.
    #[default]
    System,
    /// A clock that the caller sets, for tests and simulations.
    Manual,
}

impl<M: Machine> Event<M> {
    pub(crate) fn kind(&self) -> &'static str {
        match &self.body {
            Body::Input(input) => M::fact_kind(&input.fact),
            Body::Outcome { outcome, .. } => M::outcome_kind(outcome),
        }
    }

    pub(crate) fn input(&self) -> Option<&Input<M>> {
        match &self.body {
            Body::Input(input) => Some(input),
            Body::Outcome { .. } => None,
        }
    }

    pub(crate) fn fact(&self) -> Option<&M::Fact> {
        self.input().map(|input| &input.fact)
    }

    pub(crate) fn outcome(&self) -> Option<&M::Outcome> {
        match &self.body {
            Body::Input(_) => None,
            Body::Outcome { outcome, .. } => Some(outcome),
        }
    }

    /// The input of its commit: itself, or its cause.
    pub(crate) fn commit(&self) -> Seq {
        match &self.body {
            Body::Input(_) => self.seq,
            Body::Outcome { cause, .. } => *cause,
        }
    }

    /// Its source's time for it, or else the ledger's.
    pub(crate) fn at(&self) -> Timestamp {
        self.input().and_then(|input| input.at).unwrap_or(self.recorded_at)
    }

    pub(crate) fn lifecycle(&self) -> Option<Lifecycle> {
        M::lifecycle(self.fact()?)
    }

    /// What rows call each of its texts.
    pub(crate) fn text_names(&self) -> &'static [&'static str] {
        self.fact().map_or(&[], M::text_names)
    }
}
