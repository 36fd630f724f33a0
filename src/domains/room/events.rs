//! What passes between the ledger and a chat outside it. No address of that chat is among it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use crate::{
    domains::gate::{Room, Work},
    engine::{Seq, word_enum},
};

word_enum!(
    /// What carries the room. The embedded room is the ledger itself.
    Carrier { Embedded, Matrix, Safehoused, Bridge, Slack }
);
word_enum!(
    /// The one program that answers as the daemon.
    Answerer { Weftlog, Loom }
);
word_enum!(
    /// Why weftlog gave up on a post.
    Undelivered { Unreachable, Rejected, Unconfirmed, OtherRoom, Erased, Abandoned }
);

/// A variant is stored as its place in this list, so new ones go at the end.
#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum RoomFact {
    /// From here on, unless the room is the embedded one, a post is outgoing until it is sent.
    #[strum(serialize = "room.attached")]
    Attached { carrier: Carrier, daemon: Answerer },
    #[strum(serialize = "room.lost")]
    Lost {},
    #[strum(serialize = "room.reached")]
    Reached {},
    /// The outgoing posts up to `through` are in the room, after every message recorded so far.
    #[strum(serialize = "post.sent")]
    Sent { through: Seq },
    /// It is not tried again.
    #[strum(serialize = "post.failed")]
    NotSent { post: Seq, reason: Undelivered },
    /// The message was edited or deleted, so it no longer asks for or approves anything.
    #[strum(serialize = "room.retracted")]
    Retracted { message: Seq },
    /// The day's signed checkpoint, for the daemon to post.
    #[strum(serialize = "checkpoint.announced")]
    Announced { room: Room },
    /// All that Loom's own files list, in place of what was tracked before.
    #[strum(serialize = "job.surveyed")]
    Surveyed { running: Vec<Work>, watches: Vec<Work> },
}

/// From here on the ledger has these rooms, each with its own queue of posts. The first is the usual one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Linked {
    pub rooms: Vec<LinkedRoom>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct LinkedRoom {
    pub name: Room,
    pub carrier: Carrier,
}

/// One of several rooms cannot be reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct RoomLost {
    pub room: Room,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct RoomReached {
    pub room: Room,
}
