//! What the desk says, and the facts behind it for a program.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    domains::desk::{
        events::{Briefing, Ending, MemoryId, Scope, Tally, Waiting},
        reading::ErrorClass,
        rules::MemoryView,
        translate::Kind,
    },
    engine::Seq,
};

/// It has only the fields that go with what was asked.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "DeskReply")]
pub(crate) struct Reply {
    /// False if what was asked for was tried, and failed.
    pub ok: bool,
    /// What to say to the person.
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) memories: Option<Vec<RecalledMemory>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scope: Option<Scope>,
    /// The memory that was taught or forgotten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<MemoryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) supersedes: Option<Vec<String>>,
    #[serde(flatten)]
    pub(super) handled: Option<Handled>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) seq: Option<Seq>,
    #[serde(flatten)]
    pub(super) greeted: Option<Greeted>,
    #[serde(flatten)]
    pub(super) closed: Option<Closed>,
    #[serde(flatten)]
    pub(super) translated: Option<Translated>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) class: Option<ErrorClass>,
    #[serde(flatten)]
    pub(super) routed: Option<Routed>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RecalledMemory {
    #[serde(flatten)]
    pub memory: MemoryView,
    pub id: MemoryId,
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Handled {
    pub result: Ending,
    pub attempts: u8,
    /// The event that has the handler's whole output.
    pub details: Seq,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Greeted {
    pub branch: Option<String>,
    pub briefing: Box<Briefing>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Closed {
    pub tally: Tally,
    pub waiting: Box<Waiting>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Translated {
    pub kind: Kind,
    /// Whether the output tells of a failure.
    pub failed: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Routed {
    pub category: String,
    pub confidence: f64,
    pub handler: Option<String>,
    pub fallback: bool,
    /// Why it fell back.
    pub reason: Option<&'static str>,
}

impl Reply {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self { ok: true, text: text.into(), ..Self::default() }
    }

    pub(crate) fn is_farewell(&self) -> bool {
        self.closed.is_some()
    }
}
