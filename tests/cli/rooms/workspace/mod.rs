//! A stand-in for a Slack workspace, and what its people can do there.
//!
//! Its messages follow the types in slackapi/node-slack-sdk and slackapi/bolt-js. Where accounts of
//! Slack differ it takes the harder one: an event with no socket open is never delivered.

mod socket_mode;
mod web_api;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
pub use web_api::Fault;

use super::{NOW_MILLIS, loopback::listen};
use crate::gate::room::{Room, eventually};

pub const OPS: &str = "C0OPS";
pub const SECURITY: &str = "C0SECURITY";
pub const TEAM: &str = "T0HOME";
pub const BOT: &str = "U0WEFTLOG";
/// A user of another workspace, in a shared channel.
pub const GUEST: &str = "U0GUEST";
/// Another app's bot user.
pub const ROBOT: &str = "U0ROBOT";
pub const BOT_TOKEN: &str = "xoxb-made-up";
pub const APP_TOKEN: &str = "xapp-made-up";
const BOT_ID: &str = "B0WEFTLOG";
const APP_ID: &str = "A0WEFTLOG";

#[derive(Default)]
pub struct State {
    pub api: web_api::Api,
    pub sockets: socket_mode::Sockets,
    /// By channel and `ts`.
    messages: BTreeMap<(String, String), Value>,
    /// How far its clock is past [`NOW_MILLIS`].
    pub elapsed_micros: i64,
    /// The field is optional in Slack's types.
    pub omits_latest_reply: bool,
    /// This user says these words just before the next post, and the event comes after the post's.
    pub before_post: Option<(String, String)>,
}

/// One channel of a workspace.
#[derive(Clone)]
pub struct Workspace {
    state: Arc<Mutex<State>>,
    channel: &'static str,
    pub api_url: String,
}

fn team_of(user: &str) -> &'static str {
    if user == GUEST { "T0AWAY" } else { TEAM }
}

fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn is_reply(message: &Value) -> bool {
    message["thread_ts"].is_string() && message["thread_ts"] != message["ts"]
}

pub fn ts_of(message: &Value) -> String {
    message["ts"].as_str().unwrap().into()
}

/// Every text object within some blocks.
pub fn text_objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(_) if value["text"].is_string() => vec![value],
        Value::Object(fields) => fields.values().flat_map(text_objects).collect(),
        Value::Array(items) => items.iter().flat_map(text_objects).collect(),
        _ => Vec::new(),
    }
}

/// The words that a reader sees in a post.
pub fn shown(post: &Value) -> String {
    let texts = text_objects(&post["blocks"]).into_iter().map(|it| it["text"].as_str().unwrap());
    Vec::from_iter(texts).join("\n").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// A post's buttons, each with the id of its block.
pub fn buttons(post: &Value) -> Vec<Value> {
    let blocks = post["blocks"].as_array().unwrap().iter().filter(|it| it["type"] == "actions");
    let of = |block: &Value| {
        let with_id = |it: &Value| merged(it.clone(), json!({"block_id": block["block_id"]}));
        Vec::from_iter(block["elements"].as_array().unwrap().iter().map(with_id))
    };
    blocks.flat_map(of).collect()
}

impl State {
    fn next_ts(&mut self) -> String {
        self.elapsed_micros += 100;
        let micros = NOW_MILLIS * 1000 + self.elapsed_micros;
        format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000)
    }

    fn stored(&mut self, channel: &str, ts: &str) -> Option<&mut Value> {
        self.messages.get_mut(&(channel.into(), ts.into()))
    }

    /// Oldest first. A parent tells of its replies.
    fn messages_in(&self, channel: &str) -> Vec<Value> {
        let here = || self.messages.iter().filter(|(key, _)| key.0 == channel).map(|it| it.1);
        let latest: BTreeMap<_, _> = here()
            .filter(|it| is_reply(it))
            .map(|it| (it["thread_ts"].as_str(), &it["ts"]))
            .collect();
        let with_thread = |message: &Value| {
            let Some(latest) = latest.get(&message["ts"].as_str()) else { return message.clone() };
            let latest = Some(latest).filter(|_| !self.omits_latest_reply);
            let count = here().filter(|it| it["thread_ts"] == message["ts"]).count();
            let thread =
                json!({"thread_ts": message["ts"], "reply_count": count, "latest_reply": latest});
            merged(message.clone(), thread)
        };
        here().map(with_thread).collect()
    }

    /// It sends no event.
    fn store(&mut self, channel: &str, fields: Value) -> Value {
        let ts = self.next_ts();
        let message = merged(json!({"type": "message", "ts": ts}), fields);
        self.messages.insert((channel.into(), ts), message.clone());
        message
    }

    fn announce(&mut self, channel: &str, message: Value) {
        let place =
            json!({"channel": channel, "channel_type": "channel", "event_ts": message["ts"]});
        self.sockets.send_event(merged(message, place));
    }

    fn announce_hidden(&mut self, channel: &str, fields: Value) {
        let event = json!({"type": "message", "hidden": true, "ts": self.next_ts()});
        self.announce(channel, merged(event, fields));
    }

    fn change(&mut self, channel: &str, ts: &str, fields: Value) {
        let message = self.stored(channel, ts).unwrap();
        let old = message.clone();
        *message = merged(old.clone(), fields);
        let event =
            json!({"subtype": "message_changed", "message": message, "previous_message": old});
        self.announce_hidden(channel, event);
    }
}

impl Workspace {
    /// Starts one, and writes its tokens beside the ledger.
    pub fn start(room: &Room) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (for_api, for_sockets) = (Arc::clone(&state), Arc::clone(&state));
        let api = listen(move |stream| web_api::serve(&for_api, stream));
        let sockets = listen(move |stream| socket_mode::serve(&for_sockets, stream));
        state.lock().unwrap().sockets.url = format!("ws://{sockets}/link/");
        room.write("slack-bot.token", format!("{BOT_TOKEN}\n"));
        room.write("slack-app.token", format!("{APP_TOKEN}\n"));
        Self { state, channel: OPS, api_url: format!("http://{api}/api") }
    }

    pub fn in_channel(&self, channel: &'static str) -> Self {
        Self { channel, ..self.clone() }
    }

    /// The keys of a room in this channel.
    pub fn keys(&self, post_gap_millis: u32) -> String {
        format!(
            "kind = 'slack'\nbot_token_file = 'slack-bot.token'\napp_token_file = 'slack-app.token'\n\
             channel = '{}'\napi_url = '{}'\npost_gap_millis = {post_gap_millis}\n",
            self.channel, self.api_url
        )
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A person's message, with `more` fields. Gives its `ts`.
    pub fn send(&self, user: &str, text: &str, more: Value) -> String {
        let mut fields = json!({"user": user, "text": text});
        // Only a message with no subtype names its team.
        if more["subtype"].is_null() {
            fields["team"] = team_of(user).into();
        }
        let mut state = self.state();
        let message = state.store(self.channel, merged(fields, more));
        state.announce(self.channel, message.clone());
        ts_of(&message)
    }

    pub fn say(&self, user: &str, text: &str) -> String {
        self.send(user, text, json!({}))
    }

    pub fn reply(&self, user: &str, root: &str, text: &str) -> String {
        self.send(user, text, json!({"thread_ts": root}))
    }

    pub fn edit(&self, ts: &str, text: &str) {
        let mut state = self.state();
        let at = state.next_ts();
        let edited = json!({"user": state.stored(self.channel, ts).unwrap()["user"], "ts": at});
        state.change(self.channel, ts, json!({"text": text, "edited": edited}));
    }

    pub fn add_link_preview(&self, ts: &str) {
        let preview = json!({"id": 1, "from_url": "https://example.org", "title": "stop"});
        self.state().change(self.channel, ts, json!({"attachments": [preview]}));
    }

    /// A parent with replies leaves a tombstone.
    pub fn delete(&self, ts: &str) {
        let mut state = self.state();
        if state.messages.values().any(|it| it["thread_ts"] == ts) {
            let tombstone = json!({"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted.", "hidden": true});
            return state.change(self.channel, ts, tombstone);
        }
        let old = state.messages.remove(&(self.channel.into(), ts.into())).unwrap();
        let event =
            json!({"subtype": "message_deleted", "deleted_ts": ts, "previous_message": old});
        state.announce_hidden(self.channel, event);
    }

    /// Adds a reaction, or removes it if it is there.
    pub fn toggle_reaction(&self, user: &str, ts: &str, name: &str) {
        let mut state = self.state();
        let message = state.stored(self.channel, ts).unwrap();
        let old = message.as_object_mut().unwrap().remove("reactions").unwrap_or(json!([]));
        let (same, mut all): (Vec<_>, Vec<_>) =
            old.as_array().unwrap().iter().cloned().partition(|it| it["name"] == name);
        let users = same.iter().flat_map(|it| it["users"].as_array().unwrap().clone());
        let (own, mut users): (Vec<_>, Vec<_>) = users.partition(|it| it == user);
        users.extend(own.is_empty().then(|| user.into()));
        all.extend(
            (!users.is_empty())
                .then(|| json!({"name": name, "count": users.len(), "users": users})),
        );
        if !all.is_empty() {
            message["reactions"] = all.into();
        }
        let item_user = message["user"].clone();
        let event = json!({
            "type": if own.is_empty() { "reaction_added" } else { "reaction_removed" },
            "user": user, "reaction": name, "item_user": item_user, "event_ts": state.next_ts(),
            "item": {"type": "message", "channel": self.channel, "ts": ts},
        });
        state.sockets.send_event(event);
    }

    /// Clicks the button with this label on a message as it was seen, with `typed` in its fields.
    pub fn click(&self, user: &str, message: &Value, label: &str, typed: Option<&str>) {
        let mut state = self.state();
        let button = buttons(message).into_iter().find(|it| it["text"]["text"] == label).unwrap();
        let inputs =
            message["blocks"].as_array().unwrap().iter().filter(|it| it["type"] == "input");
        let entered = |block: &Value| {
            let [block, field] =
                [&block["block_id"], &block["element"]["action_id"]].map(|it| it.as_str().unwrap());
            (block.to_owned(), json!({field: {"type": "plain_text_input", "value": typed}}))
        };
        let payload = json!({
            "type": "block_actions", "api_app_id": APP_ID, "trigger_id": "1.2.made-up",
            "team": {"id": TEAM, "domain": "home"},
            "user": {"id": user, "username": "someone", "team_id": team_of(user)},
            "channel": {"id": self.channel, "name": "ops"},
            "container": {"type": "message", "message_ts": message["ts"], "channel_id": self.channel, "is_ephemeral": false},
            "message": message,
            "state": {"values": inputs.map(entered).collect::<Value>()},
            "actions": [merged(button, json!({"action_ts": state.next_ts()}))],
        });
        state.sockets.send("interactive", payload);
    }

    /// Slack never tells the app of what `act` does.
    pub fn silently<T>(&self, act: impl FnOnce() -> T) -> T {
        self.state().sockets.drops_events = true;
        let done = act();
        self.state().sockets.drops_events = false;
        done
    }

    pub fn messages(&self) -> Vec<Value> {
        self.state().messages_in(self.channel)
    }

    /// What weftlog has posted, as it now stands.
    pub fn posts(&self) -> Vec<Value> {
        self.messages().into_iter().filter(|it| it["user"] == BOT).collect()
    }

    /// The first post that shows these words, once there is one.
    pub fn await_post(&self, words: &str) -> Value {
        eventually(words, || self.posts().into_iter().find(|it| shown(it).contains(words)))
    }

    pub fn await_socket(&self) {
        eventually("a socket", || (self.state().sockets.open() > 0).then_some(()));
    }

    pub fn await_acknowledgements(&self) {
        eventually("acknowledgements", || {
            (self.state().sockets.unacknowledged() == 0).then_some(())
        });
    }

    /// Returns once every open socket has answered a ping.
    pub fn ping(&self) {
        let pongs = self.state().sockets.ping();
        eventually("a pong", || (self.state().sockets.pongs >= pongs).then_some(()));
    }
}
