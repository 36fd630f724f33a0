//! As much of a Matrix homeserver as weftlog calls, with the faults that a real one will not stage.

use std::{
    collections::BTreeMap,
    io::Write,
    net::TcpStream,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    NOW_MILLIS,
    loopback::{HttpRequest, listen},
};
use crate::gate::room::Room;

pub const BOT: &str = "@gate:example.org";
pub const TOKEN: &str = "a-made-up-token";
pub const ROOM_ID: &str = "!ops:example.org";
/// Small, so that a few messages make a gap.
const PAGE: usize = 4;

#[derive(Default)]
pub struct State {
    pub events: Vec<Value>,
    pub is_down: bool,
    pub is_encrypted: bool,
    pub is_joined: bool,
    /// The room is public, so a join succeeds without one.
    pub is_invited: bool,
    /// The content of state events, by type.
    pub room_state: BTreeMap<&'static str, Value>,
    /// It no longer knows the sync tokens below this.
    pub oldest_token: usize,
    /// The status with which `/messages` fails.
    pub paging_fault: Option<u16>,
    /// It takes a send, and holds back the answer.
    pub is_slow_to_confirm: bool,
    /// It takes requests, and does not answer them.
    pub is_hung: bool,
    pub requests: usize,
    /// The statuses with which the next sends fail. 0 takes the event and drops the connection.
    pub send_faults: Vec<u16>,
    pub retry_after_secs: u64,
    /// These reach the room just before the next post, and just after it.
    pub around_send: (Vec<Value>, Vec<Value>),
    /// The transaction id of every try at sending.
    pub tries: Vec<String>,
    taken: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Homeserver(Arc<Mutex<State>>);

pub fn message(sender: &str, content: Value) -> Value {
    json!({"type": "m.room.message", "sender": sender, "content": content})
}

pub fn text(sender: &str, body: &str) -> Value {
    message(sender, json!({"msgtype": "m.text", "body": body}))
}

pub fn edit(sender: &str, of: &str, body: &str) -> Value {
    let (relation, new) = (json!({"rel_type": "m.replace", "event_id": of}), text(sender, body));
    let content = json!({
        "msgtype": "m.text", "body": format!("* {body}"),
        "m.new_content": new["content"], "m.relates_to": relation,
    });
    message(sender, content)
}

impl State {
    pub fn push(&mut self, mut event: Value) -> String {
        let id = format!("$e{}", self.events.len());
        (event["event_id"], event["origin_server_ts"]) = (json!(id), json!(NOW_MILLIS));
        self.events.push(event);
        id
    }

    fn send(&mut self, transaction: &str, content: Value) -> (u16, Value) {
        self.tries.push(transaction.into());
        let fault = self.send_faults.pop();
        if let Some(status @ 1..) = fault {
            return (status, json!({"errcode": "M_UNKNOWN"}));
        }
        if !self.taken.contains_key(transaction) {
            let (before, after) = std::mem::take(&mut self.around_send);
            before.into_iter().for_each(|event| drop(self.push(event)));
            let id = self.push(message(BOT, content));
            self.taken.insert(transaction.into(), id);
            after.into_iter().for_each(|event| drop(self.push(event)));
        }
        (fault.unwrap_or(200), json!({"event_id": self.taken[transaction]}))
    }

    fn answer(&mut self, path: &str, query: &BTreeMap<&str, &str>, body: Value) -> (u16, Value) {
        let (end, number) = (self.events.len(), |name| query.get(name)?.parse::<usize>().ok());
        let json = match path.split('/').collect::<Vec<_>>()[..] {
            _ if self.is_down => return (502, Value::Null),
            ["account", "whoami"] => json!({"user_id": BOT}),
            ["joined_rooms"] => {
                json!({"joined_rooms": Vec::from_iter(self.is_joined.then_some(ROOM_ID))})
            }
            ["join", _] => {
                (self.is_joined, self.is_invited) = (true, false);
                json!({"room_id": ROOM_ID})
            }
            ["rooms", _, "state", "m.room.encryption", _] if self.is_encrypted => {
                json!({"algorithm": "megolm"})
            }
            ["rooms", _, "state", kind, _] if self.room_state.contains_key(kind) => {
                self.room_state[kind].clone()
            }
            ["rooms", _, "send", _, transaction] => return self.send(transaction, body),
            ["rooms", _, "messages"] => {
                if let Some(status) = self.paging_fault {
                    return (status, json!({"errcode": "M_UNKNOWN"}));
                }
                let from = number("from").unwrap();
                let to = number("to").unwrap().min(from + PAGE);
                json!({"chunk": self.events[from..to], "end": (to > from).then(|| to.to_string())})
            }
            ["sync"] if !self.is_joined => {
                let invited: Value =
                    self.is_invited.then_some((ROOM_ID, json!({}))).into_iter().collect();
                json!({"next_batch": end.to_string(), "rooms": {"invite": invited}})
            }
            ["sync"] if number("since").is_some_and(|since| since < self.oldest_token) => {
                return (400, json!({"errcode": "M_UNKNOWN"}));
            }
            ["sync"] => {
                let since = number("since").unwrap_or(0);
                let first = since.max(end.saturating_sub(PAGE));
                let timeline = json!({
                    "events": self.events[first..],
                    "limited": first > since,
                    "prev_batch": first.to_string(),
                });
                json!({"next_batch": end.to_string(), "rooms": {"join": {ROOM_ID: {"timeline": timeline}}}})
            }
            _ => return (404, json!({"errcode": "M_NOT_FOUND"})),
        };
        (200, json)
    }
}

impl Homeserver {
    /// Starts one, and gives the keys of a room on it.
    pub fn start(room: &Room) -> (Self, String) {
        let server = Self(Arc::default());
        let own = server.clone();
        let address = listen(move |stream| own.serve(stream));
        room.write("token", format!("{TOKEN}\n"));
        let keys = format!("homeserver = 'http://{address}'\ntoken_file = 'token'");
        (server, format!("kind = 'matrix'\n{keys}\nroom = '{ROOM_ID}'\n"))
    }

    /// Starts one, and writes the room's configuration for it after `settings`.
    pub fn beside(room: &Room, settings: &str) -> Self {
        let (server, keys) = Self::start(room);
        room.write("weftlog.toml", format!("{settings}\n[room]\n{keys}"));
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn say(&self, sender: &str, body: &str) -> String {
        self.state().push(text(sender, body))
    }

    /// What weftlog has posted.
    pub fn posts(&self) -> Vec<String> {
        let state = self.state();
        let own = state.events.iter().filter(|event| event["sender"] == BOT);
        own.map(|event| event["content"]["body"].as_str().unwrap().into()).collect()
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let request = HttpRequest::read(&stream)?;
        let target = request.target()?.strip_prefix("/_matrix/client/v3/")?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query: BTreeMap<&str, &str> =
            query.split('&').filter_map(|it| it.split_once('=')).collect();

        self.state().requests += 1;
        let wait = Duration::from_millis(query.get("timeout").map_or(0, |it| it.parse().unwrap()));
        let (started, since) = (Instant::now(), query.get("since").and_then(|it| it.parse().ok()));
        let is_held = |state: &State| {
            let is_quiet = since == Some(state.events.len()) && !state.is_down;
            state.is_hung || (is_quiet && started.elapsed() < wait)
        };
        while is_held(&self.state()) {
            thread::sleep(Duration::from_millis(10));
        }
        let body = serde_json::from_slice(&request.body).unwrap_or_default();
        let (status, json) = match request.after("authorization: Bearer ") {
            Some(TOKEN) => self.state().answer(path, &query, body),
            _ => (401, json!({"errcode": "M_UNKNOWN_TOKEN"})),
        };
        while path.contains("/send/") && self.state().is_slow_to_confirm {
            thread::sleep(Duration::from_millis(10));
        }
        let (json, secs) = (json.to_string(), self.state().retry_after_secs);
        let head =
            format!("connection: close\r\nretry-after: {secs}\r\ncontent-length: {}", json.len());
        (status > 0).then(|| write!(stream, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{json}"))?.ok()
    }
}
