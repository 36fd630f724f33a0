//! A stand-in for safehoused, built from its protocol, and as lossy as it is.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{BufRead, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use serde_json::{Value, json};

use super::NOW_MILLIS;

pub const HOST: &str = "@safehouse:example.org";
pub const OPS: &str = "!ops:example.org";
/// How far back `read` reaches, counting events that are no message.
pub const READ_EVENTS: usize = 100;
/// A sync gives the latest events, and safehoused does not fetch those that it leaves out.
const SYNC_EVENTS: usize = 10;
const EVENT_BYTES_MAX: usize = 65_536;
const TOO_LARGE: &str =
    "sending to room: the server returned an error: [413 / M_TOO_LARGE] event too large";

#[derive(Default)]
pub struct State {
    timeline: Vec<Value>,
    /// Its keys are the allowlist of personas.
    pub mailboxes: BTreeMap<String, VecDeque<Value>>,
    listeners: Vec<(String, UnixStream)>,
    pub greeted: Vec<String>,
    pub is_cut_off: bool,
    /// What is said meanwhile reaches no mailbox.
    pub is_down: bool,
    pub is_encrypted: bool,
    /// Once, it closes the connection: at `consume` or `sending` before doing so, or at `send` after.
    pub hangs_up_at: Option<&'static str>,
    /// It neither carries out nor answers the next send.
    pub ignores_send: bool,
    /// This message reaches the room just before the next send.
    pub before_send: Option<Value>,
}

#[derive(Clone)]
pub struct Safehouse(Arc<Mutex<State>>);

pub fn event(sender: &str, from: &str, to: &str, body: &str) -> Value {
    let envelope = json!({"v": 1, "from": from, "to": to, "type": "chat", "body": body});
    json!({"room_id": OPS, "sender": sender, "ts": NOW_MILLIS, "envelope": envelope})
}

fn only(event: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|name| (name.to_string(), event[name].clone())).collect()
}

impl State {
    pub fn push(&mut self, mut event: Value) -> Value {
        event["event_id"] = json!(format!("$s{}", self.timeline.len()));
        event["own"] = json!(event["sender"] == HOST);
        self.timeline.push(event.clone());
        if self.is_down || event.get("envelope").is_none() {
            return event;
        }
        let body = event["envelope"]["body"].as_str().unwrap_or_default();
        let is_heartbeat = body.parse::<Value>().is_ok_and(|it| it.get("loom_claim").is_some());
        let is_from = |persona: &str| event["own"] == true && event["envelope"]["from"] == persona;
        let mut mailed = only(&event, &["room_id", "event_id", "sender", "envelope"]);
        for (persona, mailbox) in self.mailboxes.iter_mut().filter(|it| !is_from(it.0)) {
            let to = &event["envelope"]["to"];
            let is_kept = (to == "*" || to == persona) && !is_heartbeat;
            mailbox.extend(is_kept.then(|| mailed.clone()));
        }
        mailed["event"] = json!("message");
        self.listeners.retain_mut(|(persona, stream)| {
            is_from(persona) || stream.write_all(format!("{mailed}\n").as_bytes()).is_ok()
        });
        event
    }

    /// An event holds the body in the envelope, as text and as HTML. Encryption adds a third.
    fn fits(&self, body: &str) -> bool {
        let html = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let bytes = json!([body, body, html]).to_string().len() + 1000;
        (if self.is_encrypted { bytes * 4 / 3 } else { bytes }) <= EVENT_BYTES_MAX
    }

    fn answer(&mut self, persona: &str, request: &Value) -> Result<Value, &'static str> {
        let limit = |default, most| request["limit"].as_u64().unwrap_or(default).min(most) as usize;
        Ok(match request["op"].as_str().unwrap_or_default() {
            "status" => json!({"connected": !self.is_cut_off}),
            "hello" if !self.mailboxes.contains_key(persona) => {
                return Err("persona not in allowlist");
            }
            "hello" => json!({"user_id": HOST, "device_id": "D", "version": "0"}),
            _ if persona.is_empty() => return Err("hello first"),
            "send" | "read" if request["room"] != "ops" => return Err("no joined room matching"),
            "send" if !self.fits(request["body"].as_str().unwrap()) => return Err(TOO_LARGE),
            "send" => {
                self.before_send.take().map(|event| self.push(event));
                let [to, body] = ["to", "body"].map(|name| request[name].as_str().unwrap());
                only(&self.push(event(HOST, persona, to, body)), &["event_id", "room_id"])
            }
            "read" => {
                let here: Vec<_> = self.timeline.iter().filter(|it| it["room_id"] == OPS).collect();
                let latest =
                    here[here.len().saturating_sub(limit(20, READ_EVENTS as u64))..].iter();
                let latest = latest.filter(|it| it.get("envelope").is_some());
                let fields = ["event_id", "sender", "own", "ts", "envelope"];
                json!({"room_id": OPS, "messages": Vec::from_iter(latest.map(|it| only(it, &fields)))})
            }
            "check" => {
                let mailbox = self.mailboxes.get_mut(persona).unwrap();
                let messages: Vec<Value> =
                    mailbox.iter().take(limit(1000, 1000)).cloned().collect();
                mailbox.drain(..if request["peek"] == true { 0 } else { messages.len() });
                json!({"advanced": request["peek"] != true, "messages": messages})
            }
            _ => return Err("unknown op"),
        })
    }
}

impl Safehouse {
    pub fn at(socket: &Path) -> Self {
        let mailboxes = ["loom_concierge", "loom_daemon"].map(|it| (it.into(), VecDeque::new()));
        let house =
            Self(Arc::new(Mutex::new(State { mailboxes: mailboxes.into(), ..State::default() })));
        let (listener, state) = (UnixListener::bind(socket).unwrap(), house.clone());
        thread::spawn(move || {
            for (stream, house) in listener.incoming().flatten().zip(std::iter::repeat(state)) {
                thread::spawn(move || {
                    house.serve(&stream);
                    stream.shutdown(std::net::Shutdown::Both)
                });
            }
        });
        house
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// A person's message gets a made-up envelope, and loses its mention of a persona.
    pub fn say(&self, person: &str, body: &str) {
        let mut state = self.state();
        let mention = body.strip_prefix('@').and_then(|it| it.split_once(' '));
        let (to, body) =
            mention.filter(|it| state.mailboxes.contains_key(it.0)).unwrap_or(("*", body));
        state.push(event(person, person, to, body));
    }

    /// Messages that arrive together, of which only the last few reach a mailbox.
    pub fn burst(&self, said: &[(&str, &str)]) {
        for (index, (person, body)) in said.iter().enumerate() {
            self.state().is_down = index + SYNC_EVENTS < said.len();
            self.say(person, body);
        }
    }

    /// An event that is no message, such as a reaction.
    pub fn other_event(&self) {
        self.state().push(json!({"room_id": OPS}));
    }

    /// What personas have sent, each as `from > to: body`.
    pub fn sent(&self) -> Vec<String> {
        let line = |event: &Value| {
            let [from, to, body] =
                ["from", "to", "body"].map(|it| event["envelope"][it].as_str().unwrap());
            format!("{from} > {to}: {body}")
        };
        self.state().timeline.iter().filter(|event| event["own"] == true).map(line).collect()
    }

    fn serve(&self, mut stream: &UnixStream) -> Option<()> {
        let mut persona = String::new();
        for line in BufReader::new(stream).lines() {
            let (request, mut state): (Value, _) = (line.ok()?.parse().unwrap(), self.state());
            if state.is_down {
                break;
            }
            let is_consume = request["op"] == "check" && request["peek"] != true;
            let is_now = |at: &mut &str| {
                *at == "consume" && is_consume || *at == "sending" && request["op"] == "send"
            };
            if state.hangs_up_at.take_if(is_now).is_some() {
                break;
            }
            if request["op"] == "send" && std::mem::take(&mut state.ignores_send) {
                continue;
            }
            if let Some(name) = request["persona"].as_str() {
                persona = name.into();
                state.greeted.push(name.into());
                state.listeners.push((name.into(), stream.try_clone().unwrap()));
            }
            let answer = state.answer(&persona, &request);
            if state.hangs_up_at.take_if(|at| request["op"] == *at).is_some() {
                break;
            }
            let mut reply = answer.clone().unwrap_or_else(|error| json!({"error": error}));
            (reply["ok"], reply["id"]) = (json!(answer.is_ok()), request["id"].clone());
            stream.write_all(format!("{reply}\n").as_bytes()).ok()?;
        }
        None
    }
}
