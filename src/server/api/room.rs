//! What a bridge to a chat needs: messages in, and the personas' posts out.

use std::time::{Duration, Instant};

use axum::{Json, body::Body, extract::State, http::Uri};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answered, Gateway, Shared, parse_json, query_string, read_body};
use crate::{
    Error, Result,
    adapters::room::{BridgeWatch, NOTE_EVERY},
    domains::{
        common::{Ledger, Request, operations::True},
        gate::Room,
        notes::{Entry, Message, operations::EntryAppended},
        requests::{Replies, ReplyTarget},
        room::{Post, RoomAsk},
    },
    engine::{Caller, Role, Seq},
    time::{Timestamp, parse_time, system_time},
};

pub(super) const BRIDGES: &[Role] = &[Role::Operator, Role::Room];
pub(super) const POST_READERS: &[Role] = &[Role::Operator, Role::Auditor, Role::Room];
const POSTS_MAX: usize = 100;
const WAIT_SECS_MAX: u64 = 60;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Incoming {
    /// Who said it, as the chat vouches.
    sender: String,
    /// What they said; at most 1 MiB.
    body: String,
    /// Who it is addressed to. The default is a leading mention, else everyone.
    to: Option<String>,
    /// Where it was said. The default is the policy's room, else `main`; of several rooms, the only bridge.
    room: Option<String>,
    /// When the chat says that it was sent.
    at: Option<String>,
    /// The chat's id for it, so that sending it again is a duplicate.
    key: Option<String>,
    /// Refuse unless this is the last event.
    expect_head: Option<u64>,
    /// Set for a caption, an edit, an emote or a notice, which can stop or revoke and no more.
    #[serde(default)]
    aside: bool,
    /// For a reaction, the `key` of the message or post that it is on. `body` is its emoji.
    reaction_to: Option<String>,
    /// For a reply, the `key` of the message or post that it answers, or that event's number.
    reply_to: Option<ReplyTo>,
    /// The same for the root of its thread. A message there is on the root unless it has a `reply_to`.
    thread: Option<ReplyTo>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a key or an event's number")]
#[schemars(inline)]
enum ReplyTo {
    Event(u64),
    Key(String),
}

impl From<ReplyTo> for ReplyTarget {
    fn from(given: ReplyTo) -> Self {
        match given {
            ReplyTo::Event(seq) => Self::Event(Seq(seq)),
            ReplyTo::Key(key) => Self::Key(key),
        }
    }
}

pub(super) async fn post_message(
    State(gateway): Shared,
    caller: Caller,
    body: Body,
) -> Answered<Json<EntryAppended>> {
    // A reaction that is not recorded never reaches the write path's own check.
    caller.require(BRIDGES, "write `message`")?;
    let Incoming {
        sender,
        body,
        to,
        room,
        at,
        key,
        expect_head,
        aside,
        reaction_to,
        reply_to,
        thread,
    } = parse_json(&read_body(body).await?)?;
    // Of several rooms, a bridge speaks only for those that are bridges.
    let is_held = has_several(&gateway) && caller.role == Role::Room;
    let bridge = find_bridge(&gateway, room.as_deref());
    let bridge = if is_held { Some(bridge?) } else { bridge.ok() };
    let room = room.or_else(|| Some(bridge?.0?.to_string()));
    let thread = thread.map(ReplyTarget::from);
    let replies = Replies { to: reply_to.map(Into::into).or(thread.clone()), thread };
    let entry = Entry { at: time(at)?, key, replies, ..Message { sender, body, to, room }.into() };
    bridge.map(|(_, watch)| note_call(&gateway, watch)).transpose()?;
    let is_long = entry.is_long();
    let request = match aside || reaction_to.is_some() {
        true => Request::append_aside(entry, reaction_to.as_deref()),
        false => Request::append(entry),
    };
    let request = request.expecting(expect_head);
    let verdict = match is_long {
        true => gateway.with_ledger(caller, |mut ledger| ledger.submit(request)).await,
        false => gateway.shared.submit(caller, request).await,
    };
    Ok(Json(verdict??.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Retraction {
    /// The `key` of the message that was edited or deleted.
    key: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Noted {
    ok: True,
    head: Seq,
}

pub(super) async fn retract(
    State(gateway): Shared,
    caller: Caller,
    body: Body,
) -> Answered<Json<Noted>> {
    caller.require(BRIDGES, "retract a message")?;
    let Retraction { key } = parse_json(&read_body(body).await?)?;
    if has_several(&gateway) && caller.role == Role::Room {
        let key = key.clone();
        let said_in = move |mut ledger: Ledger| {
            Ok(ledger
                .session()?
                .keyed(&key)?
                .and_then(|it| Some(it.event.utterance()?.room.clone())))
        };
        if let Some(room) = gateway.with_ledger(caller.clone(), said_in).await? {
            find_bridge(&gateway, Some(room.as_str()))?;
        }
    }
    let receipt = gateway.shared.submit(caller, Request::retract(key)).await??;
    Ok(Json(Noted { ok: True, head: receipt.head() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichRoom {
    /// Of several rooms, the bridge that it is about. The default is the only one.
    room: Option<String>,
}

pub(super) async fn gap(State(gateway): Shared, caller: Caller, uri: Uri) -> Answered<Json<Noted>> {
    caller.require(BRIDGES, "report a gap")?;
    let named = has_several(&gateway).then(|| {
        Ok::<_, super::Problem>(
            find_bridge(&gateway, query_string::<WhichRoom>(&uri)?.room.as_deref())?.0.cloned(),
        )
    });
    let ask = named.transpose()?.flatten().map_or(RoomAsk::Gap, RoomAsk::GapIn);
    let receipt = gateway.shared.submit(caller, ask.into()).await??;
    Ok(Json(Noted { ok: True, head: receipt.head() }))
}

fn note_call(gateway: &Gateway, watch: &BridgeWatch) -> Result<()> {
    watch.note_call(*gateway.shared.head().borrow())
}

fn time(at: Option<String>) -> Result<Option<Timestamp>> {
    at.map(|at| parse_time(&at, system_time()?).map_err(|cause| cause.within("`at`"))).transpose()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cursor {
    /// Only posts after this event. Without it, the list starts at the oldest that is not acknowledged.
    after: Option<u64>,
    /// How many seconds to wait for one, at most 60. The default is 0.
    wait: Option<u64>,
    /// Of several rooms, the bridge whose posts to give. The default is the only one.
    room: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Posts {
    /// Oldest first, and at most 100.
    posts: Vec<Post>,
    /// The `after` that gives the posts that follow.
    next: Seq,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Acknowledgement {
    /// Every post up to this one is in the chat, and every message before it has been recorded.
    through: u64,
    /// When the chat says that this post was sent.
    at: Option<String>,
    /// The chat's id for this post, which a reaction to it names.
    key: Option<String>,
}

fn has_several(gateway: &Gateway) -> bool {
    gateway.config().is_some_and(|it| !it.rooms.is_empty())
}

/// With any other kind of room, an acknowledgement would stand for a post that nobody saw.
fn find_bridge<'a>(
    gateway: &'a Gateway,
    room: Option<&str>,
) -> Result<(Option<&'a Room>, &'a BridgeWatch)> {
    let is_it = |name: &Option<Room>| {
        name.as_ref().zip(room).is_none_or(|(name, room)| name.as_str() == room.trim())
    };
    let mut found = gateway.bridges.iter().filter(|(name, _)| is_it(name));
    match (found.next(), found.next()) {
        (Some((name, watch)), None) => Ok((name.as_ref(), watch)),
        (Some(_), _) => Err(Error::invalid("there are several bridges, so give `room`")),
        _ if has_several(gateway) => {
            Err(Error::invalid("that is not a room with `kind = \"bridge\"` under `[[rooms]]`"))
        }
        _ => Err(Error::invalid(
            "this server's room is no bridge; start it with a configuration that has `kind = \"bridge\"` under `[room]`",
        )),
    }
}

pub(super) async fn outgoing(
    State(gateway): Shared,
    caller: Caller,
    uri: Uri,
) -> Answered<Json<Posts>> {
    caller.require(POST_READERS, "read outgoing posts")?;
    let Cursor { after, wait, room } = query_string(&uri)?;
    let (room, watch) = find_bridge(&gateway, room.as_deref())?;
    let (after, wait) = (Seq(after.unwrap_or(0)), wait.unwrap_or(0));
    if wait > WAIT_SECS_MAX {
        return Err(Error::invalid(format!("`wait` can be at most {WAIT_SECS_MAX}")).into());
    }
    let deadline = Instant::now() + Duration::from_secs(wait);
    // An auditor reads the posts and carries no messages.
    let bridge = Some(watch).filter(|_| BRIDGES.contains(&caller.role));
    let note_poll = || bridge.map_or(Ok(()), BridgeWatch::note_poll);
    loop {
        note_poll()?;
        let room = room.cloned();
        let read = move |mut ledger: Ledger| {
            Ok((ledger.head()?, ledger.outgoing(room.as_ref(), after, POSTS_MAX)?))
        };
        let (head, posts) = gateway.with_ledger(caller.clone(), read).await?;
        if after > head {
            return Err(Error::invalid(format!("`after` is past the head, which is {head}")).into());
        }
        let mut is_over = !posts.is_empty();
        while !is_over && *gateway.shared.head().borrow() <= head {
            let left = deadline.saturating_duration_since(Instant::now());
            is_over =
                left.is_zero() || !gateway.wait_past(&caller, head, left.min(NOTE_EVERY)).await?;
            note_poll()?;
        }
        if is_over || deadline <= Instant::now() {
            return Ok(Json(Posts { next: posts.last().map_or(after, |post| post.seq), posts }));
        }
    }
}

pub(super) async fn acknowledge(
    State(gateway): Shared,
    caller: Caller,
    body: Body,
) -> Answered<Json<Noted>> {
    caller.require(BRIDGES, "acknowledge a post")?;
    if gateway.bridges.is_empty() {
        find_bridge(&gateway, None)?;
    }
    let Acknowledgement { through, at, key } = parse_json(&read_body(body).await?)?;
    let awaiting = move |mut ledger: Ledger| {
        let session = ledger.session()?;
        Ok(session.state().delivery.room_awaiting(&session.past(), Seq(through))?.cloned())
    };
    let room = if has_several(&gateway) {
        gateway.with_ledger(caller.clone(), awaiting).await?
    } else {
        None
    };
    if room.is_some() || !has_several(&gateway) {
        note_call(&gateway, find_bridge(&gateway, room.as_ref().map(Room::as_str))?.1)?;
    }
    let sent = RoomAsk::Acknowledge { through: Seq(through), at: time(at)?, key };
    let receipt = gateway.shared.submit(caller, sent.into()).await??;
    Ok(Json(Noted { ok: True, head: receipt.head() }))
}
