//! Socket Mode: one WebSocket for each app, whose events wait here until they are recorded.
//!
//! Slack gives each event to any one of an app's sockets. So its channels share one, and of the
//! processes beside a ledger only the one with the lock opens it.

use std::{
    collections::{BTreeMap, VecDeque},
    fs::File,
    io::{self, ErrorKind, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket, http::Uri};

use super::api::Api;
use crate::{
    Error,
    adapters::room::{
        CANCEL_POLL, NEWS_WAIT, REPLY_LIMIT, RoomResult, json::shallow, pause, unreachable,
    },
    system::{
        cancel::{Cancel, within},
        files::{is_held, lock_file},
        http,
        mutex::locked,
    },
};

const OPEN: &str = "apps.connections.open";
/// After this much silence it pings, and after as much again it gives the connection up.
const SILENCE_MAX: Duration = Duration::from_secs(15);
/// How long a connection is still read once another has taken its place.
const OVERLAP: Duration = Duration::from_secs(5);
const RECONNECT_GAP: Duration = Duration::from_secs(1);
/// Past this the connection is dropped, so that the rest is read from the history.
const QUEUED_MAX: usize = 10_000;

/// The sockets of one configuration.
#[derive(Default)]
pub(crate) struct Sockets(Vec<Arc<Socket>>);

impl Sockets {
    pub(crate) fn of(&mut self, api_url: &str, token_file: PathBuf, channel: &str) -> Arc<Socket> {
        let api = Api::new(api_url, token_file);
        let known = self
            .0
            .iter()
            .find(|it| (&it.api.url, &it.api.token_file) == (&api.url, &api.token_file))
            .cloned();
        let socket = known.unwrap_or_else(|| {
            Arc::new(Socket {
                api,
                state: Mutex::default(),
                news: Condvar::new(),
                lock: Mutex::default(),
            })
        });
        locked(&socket.state).queues.insert(channel.into(), VecDeque::new());
        self.0.push(Arc::clone(&socket));
        socket
    }
}

pub(crate) struct Socket {
    api: Api,
    state: Mutex<State>,
    news: Condvar,
    /// It is also held while connecting.
    lock: Mutex<Option<File>>,
}

#[derive(Default)]
struct State {
    /// By channel.
    queues: BTreeMap<String, VecDeque<Envelope>>,
    /// This process waits for news, so a socket is worth opening.
    is_wanted: bool,
    opened: u64,
    /// The number of the connection that is open.
    live: Option<u64>,
}

struct Envelope {
    id: Value,
    payload: Arc<Value>,
    acknowledge: mpsc::Sender<Value>,
}

/// Who hears the app's events.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listener {
    /// This process, on the connection with this number.
    Here(u64),
    AnotherProcess,
    Nobody,
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}
type Connection = WebSocket<Box<dyn Stream>>;

impl Socket {
    /// Connects, if that is wanted and falls to this process.
    pub(super) fn listener(
        self: &Arc<Self>,
        ledger_dir: &Path,
        cancel: &Cancel,
    ) -> RoomResult<Listener> {
        let app = blake3::hash(self.api.token_file.as_os_str().as_encoded_bytes());
        let (path, mut lock) =
            (ledger_dir.join(format!("slack-{:.8}.lock", app.to_hex())), locked(&self.lock));
        match *locked(&self.state) {
            State { live: Some(number), .. } => return Ok(Listener::Here(number)),
            State { is_wanted: false, .. } => {
                return Ok(if is_held(&path) {
                    Listener::AnotherProcess
                } else {
                    Listener::Nobody
                });
            }
            _ => {}
        }
        if lock.is_none() {
            match lock_file(&path, Duration::ZERO) {
                Err(Error::Busy(_)) => return Ok(Listener::AnotherProcess),
                taken => *lock = Some(taken?),
            }
        }
        let url = self.address(cancel)?;
        self.api.limit(OPEN).hold_for(RECONNECT_GAP);
        let allows_plain = self.api.url.starts_with("http:");
        // The address holds a ticket, so no error names it.
        let connected =
            within(REPLY_LIMIT, move || connect(&url, allows_plain).map_err(|it| it.to_string()));
        let connection = connected
            .map_err(|it| it.to_string())
            .flatten()
            .or_else(|cause| unreachable(format_args!("cannot open Slack's socket: {cause}")))?;
        let (mut state, socket) = (locked(&self.state), Arc::downgrade(self));
        state.opened += 1;
        let number = state.opened;
        state.live = Some(number);
        thread::spawn(move || {
            if let Err(cause) = listen(&socket, connection, number) {
                tracing::info!("Slack's socket closed: {cause}");
            }
            socket.upgrade().inspect(|it| it.retire(number));
        });
        self.news.notify_all();
        Ok(Listener::Here(number))
    }

    /// A new address of the socket.
    pub(super) fn address(&self, cancel: &Cancel) -> RoomResult<String> {
        let answer = self.api.accepted(OPEN, self.api.call(OPEN, &[], cancel)?)?;
        answer["url"]
            .as_str()
            .map_or_else(|| unreachable("Slack gave no address for the socket"), |it| Ok(it.into()))
    }

    /// Leaves the app's events to another host's socket. What is queued is not acknowledged, so it comes again.
    pub(super) fn close(&self) {
        let mut state = locked(&self.state);
        state.opened += u64::from(state.live.take().is_some());
        state.is_wanted = false;
        state.queues.values_mut().for_each(VecDeque::clear);
        self.news.notify_all();
    }

    fn retire(&self, number: u64) {
        locked(&self.state).live.take_if(|live| *live == number);
        self.news.notify_all();
    }

    /// Returns once a channel has an event, or who listens is no longer `known`.
    pub(super) fn await_news(&self, channel: &str, known: Option<Listener>) -> RoomResult<()> {
        let mut state = locked(&self.state);
        state.is_wanted = true;
        match known {
            Some(Listener::Here(number)) => {
                let is_quiet =
                    |it: &mut State| it.live == Some(number) && it.queues[channel].is_empty();
                drop(self.news.wait_timeout_while(state, NEWS_WAIT, is_quiet));
            }
            Some(Listener::AnotherProcess) => {
                drop(state);
                pause(RECONNECT_GAP, &Cancel::default())?
            }
            _ => {}
        }
        Ok(())
    }

    /// A channel's oldest event. It stays until it is acknowledged.
    pub(super) fn oldest(&self, channel: &str) -> Option<Arc<Value>> {
        locked(&self.state).queues[channel].front().map(|it| Arc::clone(&it.payload))
    }

    /// If its connection has closed, Slack sends it again, and its key is then known.
    pub(super) fn acknowledge_oldest(&self, channel: &str) {
        let oldest = locked(&self.state).queues.get_mut(channel).and_then(VecDeque::pop_front);
        oldest.map(|it| it.acknowledge.send(it.id));
    }

    /// Says whether there was room for it.
    fn queue(&self, mut frame: Value, acknowledge: mpsc::Sender<Value>) -> bool {
        let (id, payload) = (frame["envelope_id"].take(), frame["payload"].take());
        let places = [
            &payload["event"]["channel"],
            &payload["event"]["item"]["channel"],
            &payload["channel"]["id"],
        ];
        let (channel, mut state) =
            (places.into_iter().find_map(Value::as_str).map(String::from), locked(&self.state));
        match channel.and_then(|channel| state.queues.get_mut(&channel)) {
            Some(queue) if queue.len() >= QUEUED_MAX => return false,
            Some(queue) => queue.push_back(Envelope { id, payload: payload.into(), acknowledge }),
            None => drop(acknowledge.send(id)),
        }
        self.news.notify_all();
        true
    }
}

/// Returns once Slack has said hello.
fn connect(url: &str, allows_plain: bool) -> Result<Connection, Box<dyn std::error::Error>> {
    let uri: Uri = url.parse()?;
    let (host, is_plain) = (
        uri.host().ok_or("its address has no host")?,
        uri.scheme_str() == Some("ws") && allows_plain,
    );
    let addresses =
        (host.trim_matches(['[', ']']), uri.port_u16().unwrap_or(if is_plain { 80 } else { 443 }))
            .to_socket_addrs()?;
    let tcp = TcpStream::connect(addresses.as_slice())?;
    let timeouts = tcp.try_clone()?;
    timeouts
        .set_read_timeout(Some(REPLY_LIMIT))
        .and(timeouts.set_write_timeout(Some(REPLY_LIMIT)))
        .and(tcp.set_nodelay(true))?;
    let stream: Box<dyn Stream> =
        if is_plain { Box::new(tcp) } else { Box::new(http::tls_stream(host, tcp)?) };
    let (mut connection, _) =
        tungstenite::client(uri.clone(), stream).map_err(|it| it.to_string())?;
    while !matches!(connection.read()?, Message::Text(text) if shallow(text.as_bytes())["type"] == "hello")
    {
    }
    timeouts.set_read_timeout(Some(CANCEL_POLL))?;
    Ok(connection)
}

/// Queues events and sends their acknowledgements. The library answers pings as it reads.
fn listen(
    socket: &Weak<Socket>,
    mut connection: Connection,
    number: u64,
) -> tungstenite::Result<()> {
    let (acknowledge, recorded) = mpsc::channel::<Value>();
    let (mut heard_at, mut has_pinged, mut replaced_at) = (Instant::now(), false, None::<Instant>);
    while let Some(socket) = socket.upgrade()
        && replaced_at.is_none_or(|it| it.elapsed() < OVERLAP)
    {
        recorded.try_iter().filter(Value::is_string).try_for_each(|id| {
            connection.send(Message::text(json!({"envelope_id": id}).to_string()))
        })?;
        replaced_at = replaced_at.or((locked(&socket.state).opened > number).then(Instant::now));
        let message = match connection.read() {
            Err(tungstenite::Error::Io(cause))
                if [ErrorKind::WouldBlock, ErrorKind::TimedOut, ErrorKind::Interrupted]
                    .contains(&cause.kind()) =>
            {
                if heard_at.elapsed() > 2 * SILENCE_MAX {
                    return Err(io::Error::from(ErrorKind::TimedOut).into());
                }
                if heard_at.elapsed() > SILENCE_MAX && !std::mem::replace(&mut has_pinged, true) {
                    connection.send(Message::Ping(Default::default()))?;
                }
                continue;
            }
            read => read?,
        };
        (heard_at, has_pinged) = (Instant::now(), false);
        match message {
            Message::Text(text) => match shallow(text.as_bytes()) {
                // It is read on until the new one is open, so that nothing falls between them.
                frame if frame["type"] == "disconnect" => socket.retire(number),
                frame if frame.is_object() && !socket.queue(frame.clone(), acknowledge.clone()) => {
                    break;
                }
                _ => {}
            },
            Message::Close(_) => break,
            _ => {}
        }
    }
    connection.close(None)
}
