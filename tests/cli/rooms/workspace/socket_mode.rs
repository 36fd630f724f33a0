//! Socket Mode: each envelope goes to one of the open sockets, and again until it is acknowledged.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::ErrorKind,
    net::TcpStream,
    sync::Mutex,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tungstenite::{Error, Message, WebSocket};

use super::{APP_ID, State, TEAM};

const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(3);
const RETRIES_MAX: u32 = 3;

#[derive(Default)]
pub struct Sockets {
    pub(super) url: String,
    pub(super) drops_events: bool,
    pub(super) pongs: usize,
    /// How many have ever been opened.
    pub opened: usize,
    /// Each address opens one socket.
    tickets: BTreeSet<String>,
    issued: usize,
    /// The frames that each open socket has yet to send.
    frames: BTreeMap<usize, Vec<Message>>,
    envelopes: Vec<Envelope>,
    turn: usize,
}

struct Envelope {
    kind: &'static str,
    payload: Value,
    /// The id of each try.
    ids: Vec<String>,
    socket: usize,
    sent_at: Instant,
    is_acknowledged: bool,
}

impl Sockets {
    pub fn open(&self) -> usize {
        self.frames.len()
    }

    pub fn unacknowledged(&self) -> usize {
        self.envelopes.iter().filter(|it| !it.is_acknowledged).count()
    }

    /// As if no acknowledgement had arrived.
    pub fn repeat_all(&mut self) {
        (0..self.envelopes.len()).for_each(|index| self.deliver(index));
    }

    /// The sockets stay open until the app closes them.
    pub fn ask_to_reconnect(&mut self, reason: &str) {
        let frame =
            json!({"type": "disconnect", "reason": reason, "debug_info": {"host": "wss-1"}});
        self.frames.values_mut().for_each(|it| it.push(Message::text(frame.to_string())));
    }

    /// With no closing handshake.
    pub fn cut(&mut self) {
        self.frames.clear();
    }

    /// Gives what `pongs` will come to.
    pub(super) fn ping(&mut self) -> usize {
        self.frames.values_mut().for_each(|it| it.push(Message::Ping("Ping from wss-1".into())));
        self.pongs + self.open()
    }

    pub(super) fn new_address(&mut self) -> String {
        self.issued += 1;
        let ticket = format!("ticket={}&app_id={APP_ID}", self.issued);
        self.tickets.insert(ticket.clone());
        format!("{}?{ticket}", self.url)
    }

    pub(super) fn send_event(&mut self, event: Value) {
        let payload = json!({
            "type": "event_callback", "team_id": TEAM, "api_app_id": APP_ID, "event": event,
            "event_id": format!("Ev{}", self.envelopes.len()), "event_time": super::NOW_MILLIS / 1000,
        });
        self.send("events_api", payload);
    }

    pub(super) fn send(&mut self, kind: &'static str, payload: Value) {
        if !self.drops_events && self.open() > 0 {
            let (ids, sent_at) = (Vec::new(), Instant::now());
            self.envelopes.push(Envelope {
                kind,
                payload,
                ids,
                socket: 0,
                sent_at,
                is_acknowledged: false,
            });
            self.deliver(self.envelopes.len() - 1);
        }
    }

    fn deliver(&mut self, index: usize) {
        self.turn += 1;
        let (envelope, turn) = (&mut self.envelopes[index], self.turn % self.frames.len().max(1));
        envelope.is_acknowledged = false;
        let Some((socket, frames)) = self.frames.iter_mut().nth(turn) else { return };
        let (attempt, id) = (envelope.ids.len(), format!("envelope-{}", self.turn));
        let mut frame = json!({"type": envelope.kind, "envelope_id": id, "payload": envelope.payload, "accepts_response_payload": false});
        if envelope.kind == "events_api" {
            frame["retry_attempt"] = attempt.into();
            frame["retry_reason"] = if attempt == 0 { "" } else { "timeout" }.into();
        }
        frames.push(Message::text(frame.to_string()));
        envelope.ids.push(id);
        (envelope.socket, envelope.sent_at) = (*socket, Instant::now());
    }

    /// A click is not sent again.
    fn retry(&mut self) {
        for index in 0..self.envelopes.len() {
            let it = &self.envelopes[index];
            let is_late =
                it.sent_at.elapsed() > ACKNOWLEDGE_WITHIN || !self.frames.contains_key(&it.socket);
            if is_late
                && !it.is_acknowledged
                && it.kind == "events_api"
                && it.ids.len() as u32 <= RETRIES_MAX
            {
                self.deliver(index);
            }
        }
    }

    fn acknowledge(&mut self, frame: &Value) {
        let is_it = |it: &&mut Envelope| it.ids.iter().any(|id| frame["envelope_id"] == *id);
        self.envelopes.iter_mut().filter(is_it).for_each(|it| it.is_acknowledged = true);
    }
}

pub(super) fn serve(state: &Mutex<State>, stream: TcpStream) -> Option<()> {
    let mut start = [0; 128];
    let length = stream.peek(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start[..length]);
    let ticket = start.split_once('?')?.1.split(' ').next()?;
    state.lock().unwrap().sockets.tickets.take(ticket)?;
    let mut socket = tungstenite::accept(stream).ok()?;
    socket.get_ref().set_read_timeout(Some(Duration::from_millis(10))).ok()?;
    let number = {
        let sockets = &mut state.lock().unwrap().sockets;
        sockets.opened += 1;
        let hello = json!({"type": "hello", "num_connections": sockets.open() + 1, "connection_info": {"app_id": APP_ID}});
        sockets.frames.insert(sockets.opened, vec![Message::text(hello.to_string())]);
        sockets.opened
    };
    while exchange(state, &mut socket, number).is_some() {}
    state.lock().unwrap().sockets.frames.remove(&number).map(drop)
}

fn exchange(state: &Mutex<State>, socket: &mut WebSocket<TcpStream>, number: usize) -> Option<()> {
    state.lock().unwrap().sockets.retry();
    let frames = std::mem::take(state.lock().unwrap().sockets.frames.get_mut(&number)?);
    frames.into_iter().try_for_each(|frame| socket.send(frame).ok())?;
    match socket.read() {
        Ok(Message::Text(text)) => {
            state.lock().unwrap().sockets.acknowledge(&text.parse().unwrap())
        }
        Ok(Message::Pong(_)) => state.lock().unwrap().sockets.pongs += 1,
        Err(Error::Io(cause)) if cause.kind() == ErrorKind::WouldBlock => {}
        Ok(Message::Close(_)) | Err(_) => return None,
        Ok(_) => {}
    }
    Some(())
}
