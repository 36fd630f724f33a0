//! A room behind safehoused, through its unix socket.
//!
//! A persona's mailbox misses what was said while safehoused was down and most of a burst, and has
//! no times and none of weftlog's own posts. `read` misses nothing, but only of the last hundred
//! events. So the mailbox is peeked, put in order by `read`, recorded, and only then consumed. If
//! `read` no longer reaches the bookmark, there is a gap.

mod envelope;
mod rpc;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{
    envelope::{Reader, time_of},
    rpc::Connection,
};
use super::{Recorder, RoomResult, Sending, Transport, bookmark, unreachable};
use crate::{
    adapters::loom,
    domains::{
        policy::Policy,
        room::{Answerer, Post, Undelivered},
    },
    system::cancel::Cancel,
    time::Timestamp,
};

const PEEKED_MAX: usize = 500;
const READ_MAX: usize = 100;
/// A Matrix event has at most 64 KiB, and holds the body in the envelope, as text and as HTML.
const BODY_BYTES_MAX: usize = 16 << 10;

pub(crate) struct Safehoused {
    socket: Option<PathBuf>,
    room: Option<String>,
    daemon: Answerer,
    workspace: Option<PathBuf>,
    /// Those whose mailboxes were last read.
    personas: Mutex<Vec<String>>,
}

/// The last message that `read` showed. Null is saved if it showed none.
#[derive(PartialEq, Serialize, Deserialize)]
struct Bookmark {
    event_id: String,
    at: Option<Timestamp>,
}

fn messages_of(mut reply: Value) -> RoomResult<Vec<Value>> {
    match reply["messages"].take() {
        Value::Array(messages) => Ok(messages),
        _ => unreachable("safehoused's answer has no `messages`"),
    }
}

fn id_of(message: &Value) -> &str {
    message["event_id"].as_str().unwrap_or_default()
}

fn peek(connection: &mut Connection, limit: usize) -> RoomResult<Vec<Value>> {
    messages_of(connection.call("check", json!({"peek": true, "limit": limit}))?)
}

impl Safehoused {
    pub(crate) fn new(
        socket: Option<PathBuf>,
        room: Option<String>,
        daemon: Answerer,
        workspace: Option<PathBuf>,
    ) -> Self {
        Self { socket, room, daemon, workspace, personas: Mutex::default() }
    }

    fn connect(&self, persona: &str, cancel: &Cancel) -> RoomResult<Connection> {
        match &self.socket {
            Some(socket) => Connection::open(socket, persona, cancel),
            None => unreachable("the configuration names no `room.socket`"),
        }
    }

    /// The concierge's connection, and the daemon's if weftlog is the daemon.
    fn connect_all(&self, policy: &Policy, cancel: &Cancel) -> RoomResult<Vec<Connection>> {
        let mut personas = vec![policy.concierge().persona.clone()];
        if self.daemon == Answerer::Weftlog {
            if self.workspace.as_deref().is_some_and(loom::answers_in_chat) {
                return unreachable(loom::TWO_DAEMONS);
            }
            personas.push(policy.chatops().persona.clone());
        }
        let connections = personas.iter().map(|persona| self.connect(persona, cancel));
        let mut connections = connections.collect::<RoomResult<Vec<_>>>()?;
        *self.personas.lock().unwrap_or_else(PoisonError::into_inner) = personas;
        // Cut off from its homeserver, it would show an empty mailbox while people say stop.
        if connections[0].call("status", json!({}))?["connected"] == false {
            return unreachable("safehoused is not connected to its homeserver");
        }
        Ok(connections)
    }

    fn in_room(&self, mut request: Value) -> Value {
        self.room.iter().for_each(|room| request["room"] = json!(room));
        request
    }

    /// The room's id, and its latest messages, oldest first.
    fn latest(&self, connection: &mut Connection) -> RoomResult<(String, Vec<Value>)> {
        let reply = connection.call("read", self.in_room(json!({"limit": READ_MAX})))?;
        match reply["room_id"].as_str() {
            Some(room_id) => Ok((room_id.into(), messages_of(reply)?)),
            None => unreachable("safehoused did not name the room"),
        }
    }

    /// Records and consumes one page of each mailbox. Says whether that was all.
    fn receive_page(
        &self,
        recorder: &mut Recorder,
        reader: &Reader,
        connections: &mut [Connection],
    ) -> RoomResult<bool> {
        recorder.release_for_call();
        let pages = connections.iter_mut().map(|connection| peek(connection, PEEKED_MAX));
        let pages = pages.collect::<RoomResult<Vec<_>>>()?;
        let (room_id, latest) = self.latest(&mut connections[0])?;
        let is_all = pages.iter().all(|page| page.len() < PEEKED_MAX);
        let saved = bookmark::load::<Option<Bookmark>>(&recorder.dir(), &room_id)?;
        let mark = saved.as_ref().and_then(Option::as_ref);
        let is_here = |message: &&Value| message["room_id"] == room_id;
        let times: BTreeMap<&str, _> = latest.iter().map(|it| (id_of(it), time_of(it))).collect();
        // For one that `read` no longer shows, the earliest that it can have been sent.
        let time = |message: &Value| match times.get(id_of(message)) {
            Some(at) => *at,
            None => mark.and_then(|mark| mark.at),
        };

        let mail: Vec<&Value> = pages.iter().flatten().filter(is_here).collect();
        for message in mail.iter().filter(|it| !is_all || !times.contains_key(id_of(it))) {
            reader.record(recorder, message, time(message))?;
        }
        if is_all {
            let marked = mark.and_then(|it| latest.iter().position(|m| id_of(m) == it.event_id));
            let has_gap = match &saved {
                Some(Some(_)) => marked.is_none(),
                // The bookmark is damaged, or is of another room.
                None if bookmark::exists(&recorder.dir()) => true,
                _ => {
                    let is_cut_short = latest.len() >= READ_MAX
                        || mail.iter().any(|it| !times.contains_key(id_of(it)));
                    is_cut_short
                        && latest
                            .first()
                            .map_or(Ok(true), |it| recorder.is_since_attach(time_of(it)))?
                }
            };
            // It comes after the mail that `read` no longer shows, as a stop may have followed that.
            if has_gap {
                recorder.gap()?;
            }
            let first_unread = marked.map_or(0, |index| index + 1);
            for (index, shown) in latest.iter().enumerate() {
                // The mailbox's copy is the one that knows whom a reply in a thread is for.
                let mailed = mail.iter().copied().find(|it| id_of(it) == id_of(shown));
                if let Some(message) = mailed.or((index >= first_unread).then_some(shown)) {
                    reader.record(recorder, message, time_of(shown))?;
                }
            }
        }
        for (connection, page) in connections.iter_mut().zip(&pages).filter(|it| !it.1.is_empty()) {
            recorder.release_for_call();
            let consumed = messages_of(connection.call("check", json!({"limit": page.len()}))?)?;
            // They differ if a full mailbox dropped its oldest in between.
            for message in consumed.iter().filter(is_here).filter(|it| !page.contains(it)) {
                reader.record(recorder, message, time(message))?;
            }
        }
        let last = latest.last().map(|it| Bookmark { event_id: id_of(it).into(), at: time_of(it) });
        if is_all && saved.as_ref() != Some(&last) {
            bookmark::save(recorder, &room_id, &last)?;
        }
        Ok(is_all)
    }
}

impl Transport for Safehoused {
    fn receive(&self, recorder: &mut Recorder) -> RoomResult<()> {
        let policy = recorder.policy()?;
        let mut connections = self.connect_all(&policy, &recorder.release_for_call())?;
        let user_id = connections[0].user_id.clone();
        let reader = Reader { policy, user_id, daemon: self.daemon };
        while !self.receive_page(recorder, &reader, &mut connections)? {}
        Ok(())
    }

    fn send(&self, post: &Post, recorder: &mut Recorder) -> RoomResult<Sending> {
        let cancel = &recorder.release_for_call();
        let personas = self.personas.lock().unwrap_or_else(PoisonError::into_inner).clone();
        // The daemon's last posts can still be waiting when Loom takes over its name.
        if !personas.contains(&post.sender) {
            return Ok(Sending::Never(Undelivered::Abandoned));
        }
        if post.body.len() > BODY_BYTES_MAX {
            return Ok(Sending::Never(Undelivered::Rejected));
        }
        let request = self.in_room(json!({"to": post.to, "type": "chat", "body": post.body}));
        let is_taken = self.connect(&post.sender, cancel)?.send(request)?;
        Ok(if is_taken { Sending::Taken } else { Sending::Never(Undelivered::Rejected) })
    }

    fn await_news(&self, _: &Path) -> RoomResult<()> {
        let personas = self.personas.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut listener = None;
        for persona in personas {
            // From its hello on, a connection is pushed everything. Earlier news is in a mailbox.
            let mut connection = self.connect(&persona, &Cancel::default())?;
            if !peek(&mut connection, 1)?.is_empty() {
                return Ok(());
            }
            listener.get_or_insert(connection);
        }
        listener.map_or_else(|| unreachable("no mailbox has been read yet"), Connection::await_push)
    }

    fn check(&self, policy: &Policy, _: &Path) -> RoomResult<()> {
        self.latest(&mut self.connect_all(policy, &Cancel::default())?[0]).map(drop)
    }
}
