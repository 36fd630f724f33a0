//! Messages and inbox items as they are shown. Field names follow CodexLoom's.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::events::{
    Agent, Business, Closure, Delivery, Entrance, Handling, ItemState, MailId, Response, RunId,
};
use crate::{
    engine::{Caller, Seq},
    time::Timestamp,
};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum MailMessage {
    Own(Box<OwnMail>),
    Imported(Box<ImportedMail>),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OwnMail {
    pub id: MailId,
    pub from: Agent,
    pub to: Agent,
    pub subject: String,
    pub body: Option<String>,
    pub response: Response,
    pub thread: MailId,
    pub reply_to: Option<MailId>,
    pub reply: Option<MailId>,
    pub source_turn_id: Option<RunId>,
    pub deadline: Option<Timestamp>,
    pub overdue: bool,
    pub status: Business,
    pub resolution: Option<Closure>,
    pub resolution_reason: Option<String>,
    pub resolved_by: Option<Agent>,
    pub resolved_at: Option<Timestamp>,
    pub delivery_status: Delivery,
    pub delivery_mode: Option<Entrance>,
    pub delivered_at: Option<Timestamp>,
    pub delivered_turn_id: Option<RunId>,
    /// While its delivery stands as failed, the reason that the runner gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_delivery_error: Option<String>,
    pub handling_status: Handling,
    pub held: bool,
    /// The answer to a write has only the latest 20.
    pub handling_attempts: Vec<HandlingAttempt>,
    pub handling_attempts_total: usize,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HandlingAttempt {
    pub turn_id: RunId,
    pub status: Handling,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    pub error: Option<String>,
}

/// It also has every other field of the record that it was imported from.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ImportedMail {
    pub id: String,
    pub from: String,
    pub to: String,
    pub subject: Option<String>,
    pub body: Option<String>,
    pub thread: String,
    pub status: String,
    pub resolution: Option<String>,
    pub delivery_status: String,
    pub handling_status: Option<String>,
    pub imported: bool,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl MailMessage {
    /// Its sender and its recipient.
    pub(super) fn parties(&self) -> [&str; 2] {
        match self {
            Self::Own(it) => [it.from.as_str(), it.to.as_str()],
            Self::Imported(it) => [&it.from, &it.to],
        }
    }

    pub(super) fn is_visible_to(&self, caller: &Caller) -> bool {
        let [from, to] = self.parties();
        caller.may_see_message(from, to)
    }

    /// Its subject and its body.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = match self {
            Self::Own(it) => [Some(&it.subject), it.body.as_ref()],
            Self::Imported(it) => [it.subject.as_ref(), it.body.as_ref()],
        };
        texts.into_iter().flatten().map(String::as_str)
    }

    pub(crate) fn thread(&self) -> String {
        match self {
            Self::Own(it) => it.thread.to_string(),
            Self::Imported(it) => it.thread.clone(),
        }
    }

    pub(super) fn has_status(&self, status: Business) -> bool {
        match self {
            Self::Own(it) => it.status == status,
            Self::Imported(it) => it.status == status.to_string(),
        }
    }

    pub(crate) fn own(&self) -> Option<&OwnMail> {
        if let Self::Own(it) = self { Some(it) } else { None }
    }

    pub(crate) fn is_on_its_way(&self) -> bool {
        self.own().is_some_and(|it| it.delivery_status == Delivery::Queued)
    }
}

/// An agent's own mail, listed as `loom:ID`, has no `key` and no `until`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InboxItem {
    #[serde(skip)]
    pub seq: Seq,
    pub id: String,
    pub agent: Agent,
    pub origin: String,
    pub from: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Option<String>>,
    pub subject: Option<String>,
    pub body: Option<String>,
    pub state: ItemState,
    pub outcome: Option<Closure>,
    pub reply: Option<String>,
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Option<Timestamp>>,
    pub created_at: Timestamp,
}
