//! A ledger's link to what its local configuration names: a room, and Loom's files.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{config::Config, effects::report_unreachable};
use crate::{
    Error, Result,
    adapters::{
        loom,
        room::{
            BridgeWatch, CANCEL_POLL, Connection, Matrix, Recorder, RoomError, RoomResult,
            RoomSettings, Safehoused, bridge_watch, lock_room, with_stop_grace,
        },
    },
    domains::{
        Ask,
        common::{Code, Ledger, Outcome, Receipt, Refusal, Request, Row, Verdict},
        gate::{GateAsk, Verb},
        requests::{RequestsAsk, StoredRequest},
        room::{RoomFact, Undelivered, describe::undelivered},
    },
    engine::{Role, Seq},
    system::backoff::Backoff,
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };
/// How often a bridge's queue is looked at, and the least between two waits for news that fail.
const LOOK_EVERY: Duration = Duration::from_secs(1);

const NO_BRIDGE: &str = "no bridge is asking `weftlog serve` for posts, so a stop could go unheard";

#[derive(Clone)]
pub(crate) struct RoomLink {
    config: Arc<Config>,
    /// None for the embedded room.
    connection: Option<Arc<Connection>>,
    poll_state: Arc<Mutex<PollState>>,
    loom: Option<Arc<loom::Files>>,
    /// Whether waiting on this handle tends the room. In a server, one worker does that for all.
    tends: bool,
}

#[derive(Default)]
struct PollState {
    /// A thread that ends when the room has news. A request cannot be interrupted, so it waits apart.
    poll_thread: Option<JoinHandle<()>>,
    outage: Option<Outage>,
}

struct Outage {
    cause: String,
    tried: Instant,
    failures: u32,
}

impl RoomLink {
    /// None, if the configuration names nothing to link to.
    pub(crate) fn from_config(config: &Config) -> Option<Self> {
        let connection = config.room.as_ref().and_then(|room| match room {
            RoomSettings::Embedded {} => None,
            RoomSettings::Bridge { patience_secs } => {
                Some(Connection::Bridge { patience_secs: *patience_secs })
            }
            RoomSettings::Matrix { homeserver, token_file, room } => {
                let token_file = config.dir().join(token_file);
                Some(Connection::Direct(Arc::new(Matrix::new(homeserver, token_file, room))))
            }
            RoomSettings::Safehoused { socket, room, daemon } => {
                let socket = socket.as_ref().map(|socket| config.dir().join(socket));
                let workspace = config.loom.as_ref().and_then(|loom| loom.workspace.clone());
                let room = Safehoused::new(socket, room.clone(), *daemon, workspace);
                Some(Connection::Direct(Arc::new(room)))
            }
        });
        (config.room.is_some() || config.loom.is_some()).then(|| Self {
            config: Arc::new(config.clone()),
            connection: connection.map(Arc::new),
            poll_state: Arc::default(),
            loom: config.loom.clone().map(loom::Files::new).map(Arc::new),
            tends: true,
        })
    }

    /// The same link, for handles that leave the tending to another.
    pub(crate) fn passive(&self) -> Self {
        Self { tends: false, ..self.clone() }
    }

    pub(crate) fn has_room(&self) -> bool {
        self.connection.is_some()
    }

    /// For a server to keep, if the room is a bridge.
    pub(crate) fn watch_bridge(&self, dir: &Path) -> Result<Option<BridgeWatch>> {
        let Some(Connection::Bridge { patience_secs }) = self.connection.as_deref() else {
            return Ok(None);
        };
        BridgeWatch::start(dir, *patience_secs).map(Some)
    }

    /// Records what kind of room this is, unless the ledger knows.
    pub(crate) fn attach(&self, ledger: &mut Ledger) -> Result<()> {
        let Some(room) = &self.config.room else { return Ok(()) };
        let attached = RoomFact::Attached { carrier: room.carrier(), daemon: room.daemon() };
        ledger.on_own_behalf(|ledger| Recorder { ledger }.note(attached))
    }

    /// Why the room cannot be used, if it cannot. It records nothing.
    pub(crate) fn diagnose(&self, ledger: &mut Ledger) -> Result<Option<String>> {
        match self.connection.as_ref().map(|connection| connection.check(ledger)) {
            Some(Err(RoomError::Unreachable(cause))) => Ok(Some(cause)),
            Some(Err(RoomError::Fault(error))) => Err(error),
            _ => Ok(None),
        }
    }

    fn poll_state(&self) -> MutexGuard<'_, PollState> {
        self.poll_state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn survey(&self, ledger: &mut Ledger) -> Result<()> {
        self.loom.iter().try_for_each(|files| ledger.on_own_behalf(|ledger| files.record(ledger)))
    }

    /// Runs `work` with the room's lock held, and raises an alert if that loses the room.
    fn with_room_lock<T>(
        &self,
        ledger: &mut Ledger,
        work: impl FnOnce(&mut Ledger) -> Result<T>,
    ) -> Result<T> {
        let lock = lock_room(ledger)?;
        self.attach(ledger)?;
        let was_lost = ledger.delivery()?.is_lost;
        let done = work(ledger)?;
        // The work is committed, so a fault here must not hide it from the caller.
        let is_lost = ledger.delivery().is_ok_and(|delivery| delivery.is_lost);
        ledger.release();
        drop(lock);
        if let Some(cause) = self.last_error().filter(|_| is_lost && !was_lost) {
            report_unreachable(&self.config, &Error::Unavailable(cause));
        }
        Ok(done)
    }

    /// Tries the room, and records whether it was reached.
    fn reach(
        &self,
        ledger: &mut Ledger,
        step: impl FnOnce(&mut Recorder) -> RoomResult<()>,
    ) -> Result<()> {
        ledger.on_own_behalf(|ledger| {
            let mut recorder = Recorder { ledger };
            let cause = match step(&mut recorder) {
                Ok(()) => None,
                Err(RoomError::Unreachable(cause)) => Some(cause),
                Err(RoomError::Fault(error)) => return Err(error),
            };
            let fact = if cause.is_some() { RoomFact::Lost {} } else { RoomFact::Reached {} };
            let mut poll_state = self.poll_state();
            let failures = poll_state.outage.as_ref().map_or(1, |it| it.failures.saturating_add(1));
            poll_state.outage =
                cause.map(|cause| Outage { cause, tried: Instant::now(), failures });
            drop(poll_state);
            recorder.note(fact)
        })
    }

    fn exchange(&self, connection: &Connection, ledger: &mut Ledger) -> Result<()> {
        // The daemon answers `status` as it records the message.
        self.survey(ledger)?;
        self.reach(ledger, |recorder| {
            connection.catch_up(recorder).and_then(|()| connection.deliver(recorder, None))
        })
    }

    /// Catches up, commits, and sends what that says. If the room is lost, the rules refuse.
    fn speak(
        &self,
        connection: &Connection,
        ledger: &mut Ledger,
        request: Request,
    ) -> Result<Verdict<Receipt>> {
        self.exchange(connection, ledger)?;
        ledger.check_cancelled()?;
        let (known, is_narration) =
            (ledger.head()?, matches!(request.ask, Ask::Gate(GateAsk::Narrate(_))));
        let receipt = match ledger.submit(request)? {
            Ok(receipt) => receipt,
            Err(refusal) if refusal.code == Code::TransportUnavailable => {
                return Ok(Err(refusal.because(self.last_error())));
            }
            refused => return Ok(refused),
        };
        let delivered = with_stop_grace(ledger, |ledger| {
            self.reach(ledger, |recorder| connection.deliver(recorder, Some(known)))
        });
        // What the daemon has taken goes ahead, so the caller must not be told that it failed.
        let is_taken = |outcome: &Outcome| {
            matches!(outcome, Outcome::CommandAccepted { .. } | Outcome::NonceIssued { .. })
        };
        if receipt.outcomes().any(is_taken) {
            return Ok(Ok(receipt));
        }
        let Some(post) = receipt.posts().next().map(Row::seq) else { return Ok(Ok(receipt)) };
        let is_cut_off = delivered.is_err() || ledger.delivery()?.is_lost;
        // A narration is debited and crossed off, so it waits. The agent can say its words again.
        if is_cut_off && !is_narration {
            let given_up = RoomFact::NotSent { post, reason: Undelivered::Unreachable };
            ledger.on_own_behalf(|ledger| Recorder { ledger }.note(given_up))?;
        }
        delivered?;
        let delivery = ledger.delivery()?;
        let message = match delivery.failure_of(post) {
            Some(reason) => format!("was not sent: {}", undelivered(reason)),
            None if delivery.oldest().is_some_and(|it| it.post <= post) && is_cut_off => {
                "will be sent once the room can be reached".into()
            }
            None => return Ok(Ok(receipt)),
        };
        let refusal = Refusal { seq: Some(post), ..Refusal::new(Code::TransportUnavailable) };
        Ok(Err(refusal.saying(format!("event {post} {message}")).because(self.last_error())))
    }

    /// Catches up and then claims, so that no command starts ahead of a stop that is in the room.
    fn claim(
        &self,
        connection: &Connection,
        ledger: &mut Ledger,
        verbs: Option<&[Verb]>,
        request: Request,
    ) -> Result<Verdict<Receipt>> {
        ledger.caller.require(&[Role::Operator], "take a command")?;
        // Executors poll, so the room is called only for a command, and not during a backoff.
        let (now, session) = (ledger.now()?, ledger.session()?);
        let can_run = |verb: &Verb| verbs.is_none_or(|verbs| verbs.contains(verb));
        let Some(next) = session.state().next_claim(&session.past(), now, can_run)? else {
            return Ok(Err(Refusal::new(Code::OutboxEmpty)));
        };
        if let Connection::Bridge { patience_secs } = connection
            && session.state().policy.rules().stops_reach_commands()
            && !bridge_watch::has_heard_since(ledger.dir.shown(), *patience_secs, next)
        {
            return Ok(Err(
                Refusal::new(Code::TransportUnavailable).because(Some(NO_BRIDGE.into()))
            ));
        }
        let verdict = if !self.is_due(true) {
            Err(Refusal::new(Code::TransportUnavailable))
        } else {
            self.with_room_lock(ledger, |ledger| {
                self.exchange(connection, ledger)?;
                ledger.check_cancelled()?;
                ledger.submit(request)
            })?
        };
        Ok(verdict.map_err(|refusal| match refusal.code {
            Code::TransportUnavailable => refusal.because(self.last_error()),
            _ => refusal,
        }))
    }

    /// Catches up before a tool call uses an approval, so that none goes ahead of a no that is in the room.
    fn call_tool(&self, ledger: &mut Ledger, mut request: Request) -> Result<Verdict<Receipt>> {
        let verdict = ledger.submit(request.clone())?;
        let unheard =
            verdict.as_ref().err().filter(|it| it.code == Code::TransportUnavailable).cloned();
        let Some((unheard, connection)) = unheard.zip(self.connection.as_deref()) else {
            return Ok(verdict);
        };
        let refusal = |cause| {
            Refusal { request: unheard.request.clone(), ..Refusal::new(Code::TransportUnavailable) }
                .because(cause)
        };
        if let Connection::Bridge { patience_secs } = connection {
            let id = unheard.request.as_deref().unwrap_or_default().parse()?;
            let approval =
                StoredRequest::find(&ledger.session()?.past(), id)?.and_then(|it| it.approval);
            if !bridge_watch::has_heard_since(
                ledger.dir.shown(),
                *patience_secs,
                approval.unwrap_or(id.0),
            ) {
                return Ok(Err(refusal(Some(NO_BRIDGE.into()))));
            }
        }
        request.has_caught_up = true;
        let verdict = self.with_room_lock(ledger, |ledger| {
            self.exchange(connection, ledger)?;
            ledger.check_cancelled()?;
            ledger.submit(request)
        })?;
        Ok(verdict.map_err(|it| {
            if it.code == Code::TransportUnavailable { refusal(self.last_error()) } else { it }
        }))
    }

    fn is_due(&self, has_posts: bool) -> bool {
        // Polling a bridge's queue is local, so its pauses stay short.
        let is_bridge = matches!(self.connection.as_deref(), Some(Connection::Bridge { .. }));
        let retry = if is_bridge { Backoff { max: LOOK_EVERY, ..RETRY } } else { RETRY };
        match &*self.poll_state() {
            PollState { outage: Some(it), .. } => it.tried.elapsed() >= retry.after(it.failures),
            PollState { poll_thread, .. } => {
                has_posts || poll_thread.as_ref().is_none_or(|it| it.is_finished())
            }
        }
    }

    fn start_poll_thread(&self, connection: &Arc<Connection>, ledger: &Ledger) {
        let mut poll_state = self.poll_state();
        if poll_state.outage.is_some() || poll_state.poll_thread.is_some() {
            return;
        }
        let (connection, dir) = (Arc::clone(connection), ledger.dir.path().to_owned());
        poll_state.poll_thread = Some(thread::spawn(move || match &*connection {
            Connection::Direct(transport) if transport.await_news(&dir).is_ok() => {}
            _ => thread::sleep(LOOK_EVERY),
        }));
    }

    fn tend_now(&self, connection: &Connection, ledger: &mut Ledger) -> Result<()> {
        // One that ends during the exchange may have news that the exchange missed, so it stays.
        self.poll_state().poll_thread.take_if(|poll_thread| poll_thread.is_finished());
        self.with_room_lock(ledger, |ledger| self.exchange(connection, ledger))
    }

    /// Commits a request, with whatever it needs of the room before and after.
    pub(super) fn submit(
        &self,
        ledger: &mut Ledger,
        mut request: Request,
    ) -> Result<Verdict<Receipt>> {
        let may_speak = [Role::Operator, Role::Agent].contains(&ledger.caller.role);
        if may_speak
            && matches!(&request.ask, Ask::Requests(RequestsAsk::Call(call)) if call.is_tool)
        {
            return self.call_tool(ledger, request);
        }
        if !may_speak || !request.needs_the_room(|| Ok(ledger.policy()?.rules()))? {
            return ledger.submit(request);
        }
        self.attach(ledger)?;
        self.survey(ledger)?;
        if matches!(request.ask, Ask::Gate(GateAsk::Narrate(_)))
            && let Ok(rehearsed) = ledger.submit(request.clone().dry_run())?
            && rehearsed.events().is_empty()
        {
            return Ok(Ok(rehearsed));
        }
        let Some(connection) = &self.connection else { return ledger.submit(request) };
        request.has_caught_up = true;
        match &request.ask {
            Ask::Gate(GateAsk::Claim { verbs, .. }) => {
                self.claim(connection, ledger, verbs.clone().as_deref(), request)
            }
            _ => self.with_room_lock(ledger, |ledger| self.speak(connection, ledger, request)),
        }
    }

    /// Carries messages in and posts out, if that is this link's job and any may be waiting.
    pub(crate) fn tend(&self, ledger: &mut Ledger) -> Result<()> {
        match self.connection.as_ref().filter(|_| self.tends) {
            Some(connection) if self.is_due(ledger.delivery()?.oldest().is_some()) => {
                self.tend_now(connection, ledger)
            }
            _ => Ok(()),
        }
    }

    /// Like [`Ledger::wait_for_head`], and tends the room meanwhile.
    pub(super) fn wait_for_change(
        &self,
        ledger: &mut Ledger,
        seen: Seq,
        limit: Duration,
    ) -> Result<bool> {
        let Some(connection) = self.connection.as_ref().filter(|_| self.tends) else {
            return ledger.wait_for_head(seen, limit);
        };
        let started = Instant::now();
        self.tend(ledger)?;
        loop {
            self.start_poll_thread(connection, ledger);
            let left = limit.saturating_sub(started.elapsed());
            let has_changed = ledger.wait_for_head(seen, left.min(CANCEL_POLL))?;
            if has_changed || left.is_zero() {
                return Ok(has_changed);
            }
            if self.is_due(false) {
                self.tend_now(connection, ledger)?;
            }
        }
    }

    /// What went wrong when it last tried the room.
    pub(super) fn last_error(&self) -> Option<String> {
        self.poll_state().outage.as_ref().map(|outage| outage.cause.clone())
    }
}
