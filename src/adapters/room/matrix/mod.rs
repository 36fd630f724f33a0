//! An unencrypted Matrix room, through the client-server API.

mod client;
mod state;
mod timeline;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{
    client::Client,
    state::{ENCRYPTED, Membership},
    timeline::{Reader, TYPES},
};
use super::{
    NEWS_WAIT, Recorder, RoomResult, Sending, Transport, bookmark, unreachable, web::encoded,
};
use crate::{
    domains::{
        policy::Policy,
        room::{Post, Undelivered},
    },
    system::{cancel::Cancel, files::random},
};

const PAGE_EVENTS: u32 = 100;

pub(crate) struct Matrix {
    client: Client,
    /// As configured: an id or an alias.
    room: String,
    address: String,
    place: Mutex<Option<Place>>,
}

#[derive(Clone)]
struct Place {
    user_id: String,
    room_id: String,
}

#[derive(Serialize, Deserialize)]
struct Bookmark {
    user_id: String,
    room_id: String,
    /// None once the room could no longer be followed.
    since: Option<String>,
}

#[derive(Deserialize)]
struct Synced {
    next_batch: String,
    #[serde(default)]
    rooms: Value,
}

#[derive(Deserialize)]
struct Page {
    chunk: Vec<Value>,
    end: Option<String>,
}

impl Matrix {
    pub(crate) fn new(homeserver: &str, token_file: PathBuf, room: &str) -> Self {
        Self {
            client: Client::new(homeserver, token_file),
            room: room.into(),
            address: format!("{homeserver} {room}"),
            place: Mutex::default(),
        }
    }

    fn place(&self, cancel: &Cancel) -> RoomResult<Place> {
        let known = || self.place.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(place) = known().clone() {
            return Ok(place);
        }
        let field = |path: &str, action: &str, name: &str| {
            let answer: Value = self.client.get(path, cancel)?.parsed(action)?;
            let value = answer[name].as_str().map(String::from);
            value.map_or_else(|| unreachable(format_args!("cannot {action}: no `{name}`")), Ok)
        };
        let user_id = field("/account/whoami", "ask whose the token is", "user_id")?;
        let room_id = if self.room.starts_with('#') {
            let path = format!("/directory/room/{}", encoded(&self.room));
            field(&path, &format!("find {}", self.room), "room_id")?
        } else {
            self.room.clone()
        };
        Ok(known().insert(Place { user_id, room_id }).clone())
    }

    fn forget_place(&self) {
        *self.place.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    fn bookmark(&self, place: &Place, room_dir: &Path) -> RoomResult<Option<Bookmark>> {
        let saved = bookmark::load::<Bookmark>(room_dir, &self.address)?;
        Ok(saved.filter(|it| it.room_id == place.room_id && it.user_id == place.user_id))
    }

    fn since(&self, place: &Place, room_dir: &Path) -> RoomResult<Option<String>> {
        Ok(self.bookmark(place, room_dir)?.and_then(|saved| saved.since))
    }

    fn save(&self, place: &Place, recorder: &Recorder, since: Option<String>) -> RoomResult<()> {
        let Place { user_id, room_id } = place.clone();
        Ok(bookmark::save(recorder, &self.address, &Bookmark { user_id, room_id, since })?)
    }

    /// Records, once, that the room is no longer heard from here on.
    fn lose_track(&self, recorder: &mut Recorder, place: &Place) -> RoomResult<()> {
        if self.since(place, &recorder.dir())?.is_none() {
            return Ok(());
        }
        recorder.gap()?;
        self.save(place, recorder, None)
    }

    /// Records what was said after the bookmark. With none that holds, it is the latest history.
    fn read(&self, recorder: &mut Recorder, place: &Place) -> RoomResult<()> {
        let (cancel, dir) = (recorder.release_for_call(), recorder.dir());
        let sync = |since| self.client.get(&place.sync_path(since, Duration::ZERO)?, &cancel);
        let saved = self.since(place, &dir)?;
        let (since, answer) = match sync(saved.as_deref())? {
            answer if saved.is_some() && answer.is_rejection() => (None, sync(None)?),
            answer => (saved.as_deref(), answer),
        };
        let Synced { next_batch, rooms } = answer.parsed("sync")?;
        if rooms["leave"].get(&place.room_id).is_some() {
            self.lose_track(recorder, place)?;
            return unreachable(self.removed(place));
        }
        let latest = &rooms["join"][&place.room_id]["timeline"];
        let events = latest["events"].as_array().map_or(&[][..], Vec::as_slice);
        let is_limited = latest["limited"] == true;
        let has_gap = match since {
            Some(since) => {
                let to = latest["prev_batch"].as_str().unwrap_or(&next_batch);
                is_limited && !self.backfill(recorder, place, since, to)?
            }
            None => {
                let oldest = events.first().and_then(timeline::time_of);
                bookmark::exists(&dir) || is_limited && recorder.is_since_attach(oldest)?
            }
        };
        if has_gap {
            recorder.gap()?;
        }
        self.record_all(recorder, events, place, since.is_none())?;
        if since == Some(&next_batch) {
            Ok(())
        } else {
            self.save(place, recorder, Some(next_batch))
        }
    }

    /// Records the events that a sync left out, oldest first. Says whether it was given them all.
    fn backfill(
        &self,
        recorder: &mut Recorder,
        place: &Place,
        since: &str,
        to: &str,
    ) -> RoomResult<bool> {
        let (mut from, filter) = (since.to_owned(), encoded(&json!({"types": TYPES}).to_string()));
        loop {
            let (start, to) = (encoded(&from), encoded(to));
            let query = format!("dir=f&from={start}&to={to}&limit={PAGE_EVENTS}&filter={filter}");
            let answer = self
                .client
                .get(&place.path(&format!("messages?{query}")), &recorder.release_for_call())?;
            if answer.is_rejection() {
                return Ok(false);
            }
            let Page { chunk, end } = answer.parsed("read what was missed")?;
            self.record_all(recorder, &chunk, place, false)?;
            match end.filter(|end| *end != from) {
                Some(end) => from = end,
                None => return Ok(true),
            }
        }
    }

    fn record_all(
        &self,
        recorder: &mut Recorder,
        events: &[Value],
        place: &Place,
        is_history: bool,
    ) -> RoomResult<()> {
        let me = &place.user_id;
        let is_mentioned = events.iter().any(|event| timeline::mentions(event, me));
        let display_name = if is_mentioned {
            self.display_name(place, &recorder.release_for_call())?
        } else {
            None
        };
        let reader = Reader { me, display_name, is_history };
        Ok(events.iter().try_for_each(|event| reader.record(recorder, event))?)
    }
}

impl Place {
    fn path(&self, rest: &str) -> String {
        format!("/rooms/{}/{rest}", encoded(&self.room_id))
    }

    fn sync_path(&self, since: Option<&str>, wait: Duration) -> RoomResult<String> {
        let none = json!({"types": []});
        // Synapse answers a sync that it has seen before from a cache, which would hide a stop.
        let unique = format!("weftlog.{}", hex::encode(random::<8>()?));
        let timeline = json!({"types": TYPES, "not_types": [unique], "limit": PAGE_EVENTS});
        let filter = json!({
            "presence": none,
            "account_data": none,
            "room": {
                "rooms": [self.room_id],
                "include_leave": true,
                "timeline": timeline,
                "state": none,
                "ephemeral": none,
                "account_data": none,
            },
        });
        let since = since.map(|since| format!("&since={}", encoded(since))).unwrap_or_default();
        let (millis, filter) = (wait.as_millis(), encoded(&filter.to_string()));
        Ok(format!("/sync?timeout={millis}&set_presence=offline&filter={filter}{since}"))
    }
}

impl Transport for Matrix {
    fn receive(&self, recorder: &mut Recorder) -> RoomResult<()> {
        let (cancel, dir) = (recorder.release_for_call(), recorder.dir());
        let place = &self.place(&cancel)?;
        match self.membership(place, self.bookmark(place, &dir)?.is_some(), &cancel)? {
            Membership::Joined => {}
            Membership::Removed => {
                self.lose_track(recorder, place)?;
                return unreachable(self.removed(place));
            }
            Membership::Invited { .. } | Membership::Stranger => {
                // Reading with no sync token records the gap, if it has been in a room before.
                if self.since(place, &dir)?.is_some() {
                    self.save(place, recorder, None)?;
                }
                self.join(place, &cancel)?;
            }
        }
        let Some(obstacle) = self.obstacle(place, &cancel)? else {
            return self.read(recorder, place);
        };
        // A gap voids no grant, so a revocation from before the obstacle has to be read.
        if self.since(place, &dir)?.is_some() {
            self.read(recorder, place)?;
        }
        self.lose_track(recorder, place)?;
        unreachable(obstacle)
    }

    fn send(&self, post: &Post, recorder: &mut Recorder) -> RoomResult<Sending> {
        let cancel = &recorder.release_for_call();
        let mentioned = Vec::from_iter(post.to.starts_with('@').then_some(&post.to));
        // A notice is what other bots leave alone, and `m.mentions` keeps the text from pinging.
        let mut content = json!({
            "msgtype": "m.notice",
            "body": format!("{}: {}", post.sender, post.body),
            "m.mentions": {"user_ids": mentioned},
            timeline::KEY_FIELD: post.key,
        });
        if let Some(root) = &post.thread {
            content["m.relates_to"] = json!({"rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": {"event_id": root}});
        }
        let path = self.place(cancel)?.path(&format!("send/m.room.message/{}", post.key));
        let answer = self.client.write("PUT", &path, &content, cancel)?;
        if [400, 413].contains(&answer.status) || answer.json["errcode"] == "M_TOO_LARGE" {
            return Ok(Sending::Never(Undelivered::Rejected));
        }
        answer.parsed::<Value>("post in the room").map(|_| Sending::Taken)
    }

    fn await_news(&self, room_dir: &Path) -> RoomResult<()> {
        let place = &self.place(&Cancel::default())?;
        let path = place.sync_path(self.since(place, room_dir)?.as_deref(), NEWS_WAIT)?;
        self.client.long_poll(&path)?.parsed::<Synced>("sync").map(drop)
    }

    fn check(&self, _: &Policy, room_dir: &Path) -> RoomResult<()> {
        let cancel = Cancel::default();
        let place = &self.place(&cancel)?;
        let saved = self.bookmark(place, room_dir)?;
        match self.membership(place, saved.is_some(), &cancel)? {
            Membership::Joined => {}
            Membership::Invited { is_encrypted: false } => return Ok(()),
            Membership::Invited { is_encrypted: true } => return unreachable(ENCRYPTED),
            Membership::Removed => return unreachable(self.removed(place)),
            Membership::Stranger => {
                let Place { user_id, .. } = place;
                return unreachable(format_args!("{user_id} is not in {}; invite it", self.room));
            }
        }
        self.obstacle(place, &cancel)?.map_or(Ok(()), unreachable)?;
        self.require_power_to_post(place, &cancel)?;
        let since = saved.and_then(|saved| saved.since);
        let answer =
            self.client.get(&place.sync_path(since.as_deref(), Duration::ZERO)?, &cancel)?;
        if since.is_some() && answer.is_rejection() {
            return unreachable(
                "the homeserver rejects the saved sync token; `weftlog concierge probe` starts \
                 afresh, and records the gap",
            );
        }
        answer.parsed::<Synced>("sync").map(drop)
    }
}
