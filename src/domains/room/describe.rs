//! The room's comings and goings, in words.

use super::events::{Answerer, RoomFact, Undelivered};

pub(super) fn input(fact: &RoomFact) -> String {
    match fact {
        RoomFact::Attached { carrier, daemon: Answerer::Weftlog } => {
            format!("the room is now of the kind {carrier}")
        }
        RoomFact::Attached { carrier, daemon: Answerer::Loom } => {
            format!("the room is now of the kind {carrier}, and Loom answers as the daemon")
        }
        RoomFact::Lost {} => "the room cannot be reached".into(),
        RoomFact::Reached {} => "the room can be reached again".into(),
        RoomFact::Sent { through } => format!("the posts up to event {through} are in the room"),
        RoomFact::NotSent { post, reason } => {
            format!("event {post} was not sent: {}", undelivered(*reason))
        }
        RoomFact::Retracted { message } => format!("event {message} was edited or deleted"),
        RoomFact::Announced { .. } => "the day's checkpoint is to be posted".into(),
        RoomFact::Surveyed { running, watches } => {
            format!("Loom lists {} running and {} watched", running.len(), watches.len())
        }
    }
}

impl super::Delivery {
    /// For a process that has no configuration of the rooms.
    pub(crate) fn missing_configuration(&self) -> String {
        let (what, table) = match self.channel(None) {
            Some(only) => (format!("this ledger's room is of the kind {}", only.carrier), "[room]"),
            None => ("this ledger has several rooms".into(), "[[rooms]]"),
        };
        format!(
            "{what}; name the configuration that has its `{table}`, with --config or WEFTLOG_CONFIG"
        )
    }
}

pub(crate) fn undelivered(reason: Undelivered) -> &'static str {
    match reason {
        Undelivered::Unreachable => "the room was lost before it showed the post",
        Undelivered::Rejected => "the chat turned it down, as it does one that is too long",
        Undelivered::Unconfirmed => "the chat took it, and never showed it in the room",
        Undelivered::OtherRoom => "it is for a room that is not linked",
        Undelivered::Erased => "its text was erased first",
        Undelivered::Abandoned => "its sender stopped first, and a command is never sent late",
    }
}
