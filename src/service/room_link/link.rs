//! The link to one room: its lock, its exchanges, and when the next is due.

use std::{
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::{
    Error, Result,
    adapters::room::{
        Connection, Matrix, Recorder, RoomError, RoomLock, RoomResult, RoomSettings, Safehoused,
        bridge_watch, lock_room, room_dir,
        slack::{Slack, Sockets},
    },
    domains::{common::Ledger, gate::Room},
    engine::Seq,
    service::{config::Config, effects::report_unreachable},
    system::{backoff::Backoff, mutex::locked},
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };
/// How often a bridge's queue is looked at, and the least between two waits for news that fail.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Link {
    /// Set if it is one of several.
    pub name: Option<Room>,
    pub connection: Connection,
    state: Mutex<PollState>,
}

#[derive(Default)]
struct PollState {
    /// A thread that ends when the room has news. A request cannot be interrupted, so it waits apart.
    poll_thread: Option<JoinHandle<()>>,
    outage: Option<Outage>,
    /// When to send what a rate limit has held up.
    send_at: Option<Instant>,
}

struct Outage {
    cause: String,
    tried: Instant,
    failures: u32,
}

/// A room's lock. Dropping it raises an alert if the room was lost meanwhile.
pub(super) struct Held<'a> {
    link: &'a Link,
    config: &'a Config,
    was_lost: bool,
    lock: Option<RoomLock>,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.lock = None;
        if let Some(cause) = self.link.last_error().filter(|_| !self.was_lost) {
            report_unreachable(self.config, &Error::Unavailable(cause));
        }
    }
}

impl Link {
    /// `None` for an embedded room.
    pub(super) fn new(
        name: Option<Room>,
        settings: &RoomSettings,
        config: &Config,
        sockets: &mut Sockets,
    ) -> Option<Self> {
        let connection = match settings {
            RoomSettings::Embedded {} => return None,
            RoomSettings::Bridge { patience_secs } => {
                Connection::Bridge { patience_secs: *patience_secs }
            }
            RoomSettings::Matrix { homeserver, token_file, room } => Connection::Direct(Arc::new(
                Matrix::new(homeserver, config.dir().join(token_file), room),
            )),
            RoomSettings::Safehoused { socket, room, daemon } => {
                let socket = socket.as_ref().map(|socket| config.dir().join(socket));
                let workspace = config.loom.as_ref().and_then(|loom| loom.workspace.clone());
                Connection::Direct(Arc::new(Safehoused::new(
                    socket,
                    room.clone(),
                    *daemon,
                    workspace,
                )))
            }
            RoomSettings::Slack {
                bot_token_file,
                app_token_file,
                channel,
                api_url,
                post_gap_millis,
            } => {
                let socket = sockets.of(api_url, config.dir().join(app_token_file), channel);
                let post_gap = Duration::from_millis((*post_gap_millis).into());
                Connection::Direct(Arc::new(Slack::new(
                    api_url,
                    config.dir().join(bot_token_file),
                    channel,
                    socket,
                    post_gap,
                )))
            }
        };
        Some(Self { name, connection, state: Mutex::default() })
    }

    /// Whether weftlog calls its chat, and not the other way round.
    pub(super) fn is_direct(&self) -> bool {
        matches!(self.connection, Connection::Direct(_))
    }

    pub(super) fn serves(&self, room: &Room) -> bool {
        self.name.as_ref().is_none_or(|own| own == room)
    }

    pub(super) fn recorder<'a>(&'a self, ledger: &'a mut Ledger) -> Recorder<'a> {
        Recorder { ledger, room: self.name.as_ref() }
    }

    pub(super) fn lock<'a>(&'a self, ledger: &mut Ledger, config: &'a Config) -> Result<Held<'a>> {
        let lock = Some(lock_room(ledger, self.name.as_ref(), self.is_direct())?);
        let was_lost = ledger.delivery()?.channel(self.name.as_ref()).is_some_and(|it| it.is_lost);
        Ok(Held { link: self, config, was_lost, lock })
    }

    /// A cause, with the room that it is about if there are several.
    pub(super) fn about(&self, cause: &str) -> String {
        self.name.as_ref().map_or(cause.into(), |name| format!("{name}: {cause}"))
    }

    /// What went wrong when it last tried the room.
    pub(super) fn last_error(&self) -> Option<String> {
        locked(&self.state).outage.as_ref().map(|outage| self.about(&outage.cause))
    }

    /// Tries the room, and records whether it was reached.
    fn reach(
        &self,
        ledger: &mut Ledger,
        step: impl FnOnce(&mut Recorder) -> RoomResult<Option<Duration>>,
    ) -> Result<()> {
        ledger.on_own_behalf(|ledger| {
            let mut recorder = self.recorder(ledger);
            let (held_for, cause) = match step(&mut recorder) {
                Ok(held_for) => (held_for, None),
                Err(RoomError::Unreachable(cause)) => (None, Some(cause)),
                Err(RoomError::Fault(error)) => return Err(error),
            };
            let (mut state, is_lost) = (locked(&self.state), cause.is_some());
            let failures = state.outage.as_ref().map_or(1, |it| it.failures.saturating_add(1));
            state.outage = cause.map(|cause| Outage { cause, tried: Instant::now(), failures });
            state.send_at = held_for.map(|it| Instant::now() + it.min(LOOK_EVERY));
            drop(state);
            recorder.tried(is_lost)
        })
    }

    /// Messages in, and then posts out. For `grounds`, see [`Connection::catch_up`].
    pub(super) fn exchange(&self, ledger: &mut Ledger, grounds: Option<&[Seq]>) -> Result<()> {
        self.reach(ledger, |recorder| {
            self.connection
                .catch_up(recorder, grounds)
                .and_then(|()| self.connection.deliver(recorder, None))
        })
    }

    /// Sends the posts, of which those after `known` are the caller's own.
    pub(super) fn deliver(&self, ledger: &mut Ledger, known: Seq) -> Result<()> {
        self.reach(ledger, |recorder| self.connection.deliver(recorder, Some(known)))
    }

    /// Whether it is a bridge that may have missed something since this event.
    pub(super) fn is_an_absent_bridge(&self, ledger: &Ledger, since: Seq) -> bool {
        let Connection::Bridge { patience_secs } = self.connection else { return false };
        !bridge_watch::has_heard_since(ledger, self.name.as_ref(), patience_secs, since)
    }

    /// Whether it has failed, and is not to be tried again yet.
    pub(super) fn is_backing_off(&self) -> bool {
        // Polling a bridge's queue is local, so its pauses stay short.
        let is_bridge = matches!(self.connection, Connection::Bridge { .. });
        let retry = if is_bridge { Backoff { max: LOOK_EVERY, ..RETRY } } else { RETRY };
        locked(&self.state)
            .outage
            .as_ref()
            .is_some_and(|it| it.tried.elapsed() < retry.after(it.failures))
    }

    pub(super) fn is_due(&self, has_posts: bool) -> bool {
        let is_backing_off = self.is_backing_off();
        let PollState { outage, poll_thread, send_at } = &*locked(&self.state);
        let has_news = poll_thread.as_ref().is_none_or(|it| it.is_finished());
        if outage.is_some() {
            !is_backing_off
        } else {
            has_news || send_at.map_or(has_posts, |at| at <= Instant::now())
        }
    }

    /// How long until it can send what a rate limit has held up.
    pub(super) fn held_for(&self) -> Option<Duration> {
        locked(&self.state).send_at.map(|it| it.saturating_duration_since(Instant::now()))
    }

    pub(super) fn start_poll_thread(self: &Arc<Self>, ledger: &Ledger) {
        let mut state = locked(&self.state);
        if state.outage.is_some() || state.poll_thread.is_some() {
            return;
        }
        let (link, dir) = (Arc::clone(self), room_dir(ledger.dir.path(), self.name.as_ref()));
        state.poll_thread = Some(thread::spawn(move || match &link.connection {
            Connection::Direct(transport) if transport.await_news(&dir).is_ok() => {}
            _ => thread::sleep(LOOK_EVERY),
        }));
    }

    /// One that ends during an exchange may have news that the exchange missed, so this comes first.
    pub(super) fn clear_poll_thread(&self) {
        locked(&self.state).poll_thread.take_if(|poll_thread| poll_thread.is_finished());
    }
}
