//! What every route shares: who is calling, and a way onto the ledger as that caller.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{
    Listener, connections,
    metrics::Metrics,
    problem::{Forbidden, Problem},
};
use crate::{
    Error, Result,
    adapters::room::BridgeWatch,
    client::{AS_AGENT, USER_HEADER},
    domains::{
        common::{Ledger, SharedLedger},
        gate::Room,
    },
    engine::{Caller, Quotas, Seq, Tokens, tokens},
    service::{Config, RoomLink, Service},
    system::{cancel::Cancel, mutex::locked, user::system_user},
};

/// How often a wait looks whether its token still holds.
const TOKEN_POLL: Duration = Duration::from_millis(250);

pub(super) type CurrentConfig = Arc<Mutex<Option<Arc<Config>>>>;

pub(crate) struct Gateway {
    pub(super) shared: SharedLedger,
    /// A reload replaces it.
    pub(super) config: CurrentConfig,
    pub(super) link: Option<RoomLink>,
    /// By their names, if there are several rooms.
    pub(super) bridges: BTreeMap<Option<Room>, BridgeWatch>,
    pub(super) metrics: Metrics,
    tokens: Arc<Tokens>,
    quotas: Quotas,
    own_digest: String,
    stopping: watch::Receiver<bool>,
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Gateway {
    /// Also gives a token of its own, an operator's, which lasts as long as it does.
    pub(crate) fn new(
        shared: SharedLedger,
        config: Option<Config>,
        listener: &Listener,
    ) -> Result<(Self, String)> {
        let (own_token, tokens) = (tokens::new_secret()?, Arc::new(Tokens::of(shared.dir())));
        let (quotas, stopping) = (Quotas::new(listener.connections_max), listener.stopping());
        let (own_digest, metrics) = (tokens::digest(&own_token), Metrics::new(&shared));
        let link = config.as_ref().and_then(RoomLink::from_config);
        link.iter()
            .try_for_each(|link| link.attach(&mut shared.ledger(Caller::user(system_user()))))?;
        let bridges = link
            .as_ref()
            .map(|link| link.watch_bridges(shared.dir().path()))
            .transpose()?
            .unwrap_or_default();
        Ok((
            Self {
                shared,
                config: Arc::new(config.map(Arc::new).into()),
                link,
                bridges,
                metrics,
                tokens,
                quotas,
                own_digest,
                stopping,
            },
            own_token,
        ))
    }

    /// Whom a token stands for at this moment.
    pub(crate) fn caller(&self, token: &str) -> Result<Option<Caller>> {
        if tokens::digest(token) == self.own_digest {
            return Ok(Some(Caller::user(system_user())));
        }
        self.tokens.caller(token)
    }

    pub(super) fn authenticate(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let (scheme, token) = text(AUTHORIZATION.as_str())
            .and_then(|value| value.split_once(' '))
            .ok_or_else(Problem::unauthorized)?;
        let token = if scheme.eq_ignore_ascii_case("bearer") { token.trim() } else { "" };
        let (own, agent) =
            token.split_once(AS_AGENT).map_or((token, None), |(it, agent)| (it, Some(agent)));
        let user =
            text(USER_HEADER).and_then(|user| String::from_utf8(hex::decode(user).ok()?).ok());
        match (user.filter(|_| tokens::digest(own) == self.own_digest), agent) {
            (Some(user), None) => Ok(Caller::user(user)),
            (Some(user), Some(agent)) => Ok(Caller::user(user).acting_as_agent(agent.into())?),
            (None, _) => self.caller(token)?.ok_or_else(Problem::unauthorized),
        }
    }

    /// Records it if a caller has been told that its role does not allow something.
    pub(super) async fn record_if_forbidden(
        &self,
        told: Option<Forbidden>,
        caller: impl FnOnce() -> Option<Caller>,
    ) {
        if let Some((recorder, request)) =
            told.and_then(|Forbidden(message)| caller()?.record_of_forbidden(&message))
            && let Err(cause) = self.shared.submit(recorder, request).await
        {
            tracing::warn!("a forbidden request was not recorded: {cause}");
        }
    }

    /// Counts a call against its caller's limits, unless it is counted already.
    pub(super) fn admit(&self, caller: Caller) -> Result<Caller> {
        if caller.call.is_some() {
            return Ok(caller);
        }
        self.quotas.admit(caller).inspect(connections::begin_call)
    }

    /// Its calls block. It leaves tending the room to the room's worker.
    pub(super) fn service(&self, caller: Caller) -> Service {
        let room = self.link.as_ref().map(RoomLink::passive);
        let mut service = Service { ledger: self.shared.ledger(caller), config: None, room };
        service.reconfigure(self.config());
        service
    }

    pub(super) fn config(&self) -> Option<Arc<Config>> {
        locked(&self.config).clone()
    }

    /// Like [`Self::with_service`], for work that needs nothing of the room.
    pub(crate) async fn with_ledger<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl FnOnce(Ledger) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_service(caller, |service| work(service.ledger)).await
    }

    /// Does blocking work as `caller`. Its waits end if this is dropped, or the server stops.
    pub(crate) async fn with_service<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl FnOnce(Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let service = self.service(self.admit(caller)?);
        let guard = CancelOnDrop(service.ledger.cancel.clone());
        let mut task = spawn_blocking(move || {
            let caller = service.ledger.caller.clone();
            let done = service.ledger.resume_work().and_then(|()| work(service));
            caller.pause_work();
            done
        });
        let finished = tokio::select! {
            finished = &mut task => finished,
            () = self.stopped() => {
                drop(guard);
                task.await
            }
        };
        finished.map_err(|cause| Error::Unavailable(format!("the request failed: {cause}")))?
    }

    /// Waits up to `limit` for an event past `seen`. Says whether the server is still running.
    pub(crate) async fn wait_past(
        &self,
        caller: &Caller,
        seen: Seq,
        limit: Duration,
    ) -> Result<bool> {
        caller.begin_wait()?;
        let mut head = self.shared.head();
        let moved = async { head.wait_for(|head| *head > seen).await.is_ok() };
        let revoked = async {
            while caller.check_token().is_ok() {
                sleep(TOKEN_POLL).await;
            }
        };
        let is_running = tokio::select! {
            biased;
            () = self.stopped() => false,
            () = revoked => true,
            moved = timeout(limit, moved) => moved.unwrap_or(true),
        };
        caller.check_token().map(|()| is_running)
    }

    async fn stopped(&self) {
        let _ = self.stopping.clone().wait_for(|is_stopping| *is_stopping).await;
    }
}

impl FromRequestParts<Arc<Gateway>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        let caller = match gateway.authenticate(&parts.headers) {
            // Another host may have made the token a moment ago.
            Err(_)
                if gateway.shared.upstream.is_some()
                    && parts.headers.contains_key(AUTHORIZATION) =>
            {
                gateway.shared.refresh().await;
                gateway.authenticate(&parts.headers)
            }
            caller => caller,
        };
        Ok(gateway.admit(caller?)?)
    }
}
