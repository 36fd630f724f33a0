//! What is kept of a channel between runs: how far it has been read, and the cards that can still change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{engine::Seq, time::Timestamp};

/// Slack's id of a message, which is also its time. It orders by that time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Ts {
    micros: i64,
    text: String,
}

impl Ts {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (secs, fraction) = text.split_once('.').unwrap_or((text, "0"));
        (text.len() <= 32 && text.bytes().all(|it| it.is_ascii_digit() || it == b'.'))
            .then_some(())?;
        Some(Self { micros: format!("{secs}{fraction:0<6.6}").parse().ok()?, text: text.into() })
    }

    pub(super) fn of(value: &Value) -> Option<Self> {
        Self::parse(value.as_str()?)
    }

    pub(super) fn at_secs(secs: i64) -> Self {
        let secs = secs.max(0);
        Self { micros: secs * 1_000_000, text: format!("{secs}.000000") }
    }

    pub(super) fn minus_secs(&self, secs: i64) -> Self {
        Self::at_secs(self.micros / 1_000_000 - secs)
    }

    pub(super) fn time(&self) -> Option<Timestamp> {
        Timestamp::from_millis(self.micros / 1000).ok()
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for Ts {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("that is no `ts`")
    }
}

impl From<Ts> for String {
    fn from(ts: Ts) -> Self {
        ts.text
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// All that was said up to here is recorded.
    pub read_to: Ts,
    /// What was said up to here came while the bookmark was lost, and can only stop or revoke.
    pub distrusted_to: Option<Ts>,
    /// Set while it is unknown whether Slack has a post. It holds the post's thread.
    pub sending: Option<Sending>,
    pub cards: BTreeMap<Ts, Card>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Sending {
    pub thread: Option<Ts>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Card {
    pub post: Seq,
    pub post_key: String,
    /// The number of its request, or of its delegation's card.
    pub request: Seq,
    /// The thread that it is in, or else itself.
    pub root: Ts,
    pub is_open: bool,
    /// A hash of the blocks that Slack shows.
    pub shown: String,
    /// The key of each reaction that stands on it, by its user and its name.
    pub reactions: BTreeMap<String, String>,
}
