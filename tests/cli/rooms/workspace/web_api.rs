//! The Web API: tokens, scopes, rate limits, paging, and the limits of Block Kit.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    net::TcpStream,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    APP_ID, APP_TOKEN, BOT, BOT_ID, BOT_TOKEN, OPS, ROBOT, SECURITY, State, TEAM, is_reply, merged,
    team_of, text_objects,
};
use crate::rooms::loopback::HttpRequest;

/// Slack may give fewer than were asked for.
const PAGE: usize = 4;
/// It is not documented. slackapi/bolt-js issue 2509 measures it.
const BLOCKS_CHARS_MAX: usize = 13_200;

pub type Fields = BTreeMap<String, String>;
type Reply = Result<Value, &'static str>;

pub enum Fault {
    /// The call goes well, so that a later one can fail.
    Spared,
    /// A 503, with nothing done.
    Unavailable,
    /// It is done, and the connection drops.
    AnswerLost,
    RateLimited {
        secs: u64,
    },
}

pub struct Api {
    pub scopes: Vec<String>,
    pub joined: Vec<&'static str>,
    pub revoked: Option<&'static str>,
    pub is_down: bool,
    /// Calls of this method wait.
    pub hung: Option<&'static str>,
    /// Each is met once, by the next call of its method.
    pub faults: Vec<(&'static str, Fault)>,
    /// A post or an update that follows another sooner than this is rate limited.
    pub write_gap: Duration,
    pub calls: Vec<(String, Fields)>,
    /// The calls that came before a `Retry-After` or the `write_gap` had passed.
    pub early_calls: usize,
    held_until: BTreeMap<String, Instant>,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            scopes: ["chat:write", "channels:history", "reactions:read", "users:read"]
                .map(Into::into)
                .into(),
            joined: vec![OPS, SECURITY],
            revoked: None,
            is_down: false,
            hung: None,
            faults: Vec::new(),
            write_gap: Duration::ZERO,
            calls: Vec::new(),
            early_calls: 0,
            held_until: BTreeMap::new(),
        }
    }
}

impl Api {
    pub fn calls_of(&self, method: &str) -> Vec<Fields> {
        self.calls.iter().filter(|it| it.0 == method).map(|it| it.1.clone()).collect()
    }

    fn fault(&mut self, method: &str) -> Option<Fault> {
        let now = Instant::now();
        if let Some(until) = self.held_until.get(method).filter(|it| now < **it) {
            self.early_calls += 1;
            return Some(Fault::RateLimited { secs: (*until - now).as_secs() + 1 });
        }
        let staged = self.faults.iter().position(|it| it.0 == method);
        let fault = staged.map(|at| self.faults.remove(at).1);
        let hold = match fault {
            Some(Fault::RateLimited { secs }) => Duration::from_secs(secs),
            _ if method.starts_with("chat.") => self.write_gap,
            _ => Duration::ZERO,
        };
        self.held_until.insert(method.into(), now + hold);
        fault.or(self.is_down.then_some(Fault::Unavailable))
    }

    fn denial(&self, method: &str, token: Option<&str>) -> Option<Value> {
        let needed = match method {
            "chat.postMessage" | "chat.update" => Some("chat:write"),
            "conversations.history" | "conversations.replies" => Some("channels:history"),
            "users.info" => Some("users:read"),
            _ => None,
        };
        let error = match token {
            None => "not_authed",
            _ if token == self.revoked => "token_revoked",
            Some(token) if ![APP_TOKEN, BOT_TOKEN].contains(&token) => "invalid_auth",
            Some(token) if (token == APP_TOKEN) != (method == "apps.connections.open") => {
                "not_allowed_token_type"
            }
            _ => {
                let needed = needed.filter(|it| !self.scopes.iter().any(|own| own == it))?;
                return Some(
                    json!({"ok": false, "error": "missing_scope", "needed": needed, "provided": self.scopes.join(",")}),
                );
            }
        };
        Some(json!({"ok": false, "error": error}))
    }
}

fn chars(text: &Value) -> usize {
    text.as_str().map_or(0, |it| it.chars().count())
}

fn is_valid(block: &Value) -> bool {
    let is_plain =
        |text: &Value, most| text["type"] == "plain_text" && chars(&text["text"]) <= most;
    let elements = block["elements"].as_array().map_or(&[][..], Vec::as_slice);
    let is_button = |it: &Value| is_plain(&it["text"], 75) && chars(&it["value"]) <= 2000;
    let fits = match block["type"].as_str().unwrap_or_default() {
        "header" => is_plain(&block["text"], 150),
        "section" => block["text"].is_object(),
        "context" => (1..=10).contains(&elements.len()),
        "actions" => (1..=25).contains(&elements.len()) && elements.iter().all(is_button),
        "input" => is_plain(&block["label"], 2000) && block["element"].is_object(),
        _ => false,
    };
    fits && chars(&block["block_id"]) <= 255
        && text_objects(block).iter().all(|it| (1..=3000).contains(&chars(&it["text"])))
}

/// The `text` and the `blocks` of a post or an update.
fn contents(fields: &Fields) -> Reply {
    let text = json!(fields.get("text").ok_or("no_text")?);
    let blocks = fields.get("blocks").map_or("[]", String::as_str);
    let blocks: Vec<Value> = serde_json::from_str(blocks).or(Err("invalid_blocks_format"))?;
    let ids = Vec::from_iter(blocks.iter().filter_map(|it| it["block_id"].as_str()));
    let length: usize = blocks.iter().flat_map(text_objects).map(|it| chars(&it["text"])).sum();
    match () {
        _ if chars(&text) > 4000 => Err("msg_too_long"),
        _ if blocks.len() > 50 || !blocks.iter().all(is_valid) => Err("invalid_blocks"),
        _ if BTreeSet::from_iter(&ids).len() < ids.len() => Err("invalid_blocks"),
        _ if length > BLOCKS_CHARS_MAX => Err("msg_blocks_too_long"),
        _ => Ok(json!({"text": text, "blocks": blocks})),
    }
}

/// A cursor names the first message of its page.
fn page(mut messages: Vec<Value>, fields: &Fields) -> Reply {
    if let Some(cursor) = fields.get("cursor") {
        let ts = cursor.strip_prefix("next+ts=").ok_or("invalid_cursor")?;
        messages.drain(..messages.iter().position(|it| it["ts"] == ts).ok_or("invalid_cursor")?);
    }
    let limit = fields.get("limit").map_or(PAGE, |it| PAGE.min(it.parse().unwrap()));
    let next = messages.get(limit).map(|it| format!("next+ts={}", super::ts_of(it)));
    messages.truncate(limit);
    let page = json!({"messages": messages, "has_more": next.is_some()});
    Ok(merged(page, next.map_or(json!({}), |it| json!({"response_metadata": {"next_cursor": it}}))))
}

impl State {
    fn answer(&mut self, method: &str, fields: &Fields) -> Reply {
        let field = |name: &str| fields.get(name).map_or("", String::as_str);
        let channel = field("channel");
        match method {
            "auth.test" => Ok(
                json!({"team": "Home", "user": "weftlog", "team_id": TEAM, "user_id": BOT, "bot_id": BOT_ID}),
            ),
            "apps.connections.open" => Ok(json!({"url": self.sockets.new_address()})),
            "users.info" => {
                let user = field("user");
                Ok(
                    json!({"user": {"id": user, "team_id": team_of(user), "deleted": false, "is_bot": user == ROBOT, "is_app_user": false}}),
                )
            }
            _ if ![OPS, SECURITY].contains(&channel) => Err("channel_not_found"),
            _ if !self.api.joined.contains(&channel) => Err("not_in_channel"),
            "conversations.history" => {
                let is_listed = |it: &Value| {
                    (!is_reply(it) || it["subtype"] == "thread_broadcast")
                        && it["ts"].as_str() > Some(field("oldest"))
                };
                page(
                    self.messages_in(channel).into_iter().rev().filter(is_listed).collect(),
                    fields,
                )
            }
            "conversations.replies" => {
                self.stored(channel, field("ts")).ok_or("thread_not_found")?;
                let is_listed =
                    |it: &Value| it["ts"] == field("ts") || it["thread_ts"] == field("ts");
                page(self.messages_in(channel).into_iter().filter(is_listed).collect(), fields)
            }
            "chat.postMessage" => self.post(channel, fields),
            "chat.update" => {
                let old = self.stored(channel, field("ts")).ok_or("message_not_found")?;
                (old["user"] == BOT).then_some(()).ok_or("cant_update_message")?;
                let edited = json!({"edited": {"user": BOT_ID, "ts": self.next_ts()}});
                self.change(channel, field("ts"), merged(contents(fields)?, edited));
                Ok(json!({"channel": channel, "ts": field("ts"), "text": field("text")}))
            }
            _ => Err("unknown_method"),
        }
    }

    fn post(&mut self, channel: &str, fields: &Fields) -> Reply {
        let mut post = merged(
            contents(fields)?,
            json!({"user": BOT, "bot_id": BOT_ID, "app_id": APP_ID, "team": TEAM}),
        );
        if let Some(root) = fields.get("thread_ts").filter(|it| self.stored(channel, it).is_some())
        {
            post["thread_ts"] = root.as_str().into();
        }
        let earlier = self.before_post.take().map(|(user, text)| {
            self.store(channel, json!({"user": user, "text": text, "team": TEAM}))
        });
        let post = self.store(channel, post);
        [post.clone()].into_iter().chain(earlier).for_each(|it| self.announce(channel, it));
        Ok(json!({"channel": channel, "ts": post["ts"], "message": post}))
    }
}

pub(super) fn serve(state: &Mutex<State>, mut stream: TcpStream) -> Option<()> {
    let request = HttpRequest::read(&stream)?;
    let method = request.target()?.strip_prefix("/api/")?;
    request.after("content-type: application/x-www-form-urlencoded")?;
    let decoded = |text: &str| {
        percent_decode_str(&text.replace('+', " ")).decode_utf8().unwrap().into_owned()
    };
    let pairs =
        str::from_utf8(&request.body).unwrap().split('&').filter_map(|it| it.split_once('='));
    let fields: Fields = pairs.map(|(name, value)| (decoded(name), decoded(value))).collect();

    state.lock().unwrap().api.calls.push((method.into(), fields.clone()));
    while state.lock().unwrap().api.hung == Some(method) {
        thread::sleep(Duration::from_millis(10));
    }
    let mut state = state.lock().unwrap();
    let (status, header, body) = match state.api.fault(method) {
        Some(Fault::Unavailable) => {
            (503, "x-slack-backend: r".into(), json!({"ok": false, "error": "service_unavailable"}))
        }
        Some(Fault::RateLimited { secs }) => {
            (429, format!("retry-after: {secs}"), json!({"ok": false, "error": "ratelimited"}))
        }
        fault => {
            let denial = state.api.denial(method, request.after("authorization: Bearer "));
            let body = denial.unwrap_or_else(|| match state.answer(method, &fields) {
                Ok(body) => merged(json!({"ok": true}), body),
                Err(error) => json!({"ok": false, "error": error}),
            });
            (!matches!(fault, Some(Fault::AnswerLost))).then_some(())?;
            (200, format!("x-oauth-scopes: {}", state.api.scopes.join(",")), body)
        }
    };
    drop(state);
    let body = body.to_string();
    let head = format!("connection: close\r\n{header}\r\ncontent-length: {}", body.len());
    stream.write_all(format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").as_bytes()).ok()
}
