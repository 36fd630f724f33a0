//! A blocking connection on which every call has a time limit, and which is opened again when it is lost.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use tokio::{runtime::Runtime, time::timeout};
use tokio_postgres::{AsyncMessage, Client, Config, Row, Statement, error::SqlState, types::ToSql};

use super::{
    GRANTS, SCHEMA_VERSION, Target,
    target::{name_of, with_password},
    tls,
};
use crate::{Error, time::Timestamp};

/// For each server in turn.
const CONNECT_LIMIT: Duration = Duration::from_secs(4);
/// After a failure, a caller waits this long for a try at connecting, which then goes on without it.
const REDIAL_WAIT: Duration = Duration::from_secs(1);
/// A host that is paused during its turn loses it, and a commit always waits for the standby.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '2s'; SET lock_timeout = '5s'; SET statement_timeout = 0;
    SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET jit = off;
    SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'";

/// SQL and its parameters.
pub(super) type Call<'a> = (&'static str, &'a [&'a (dyn ToSql + Sync)]);

pub(super) enum Failure {
    /// Nothing was sent.
    Unreachable(String),
    /// It may or may not have taken effect.
    Lost(String),
    /// It has had no effect.
    Rejected(String),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Unavailable(match failure {
            Failure::Unreachable(cause) | Failure::Lost(cause) => {
                format!("the shared log cannot be reached: {cause}")
            }
            Failure::Rejected(cause) => format!("the shared log cannot be used: {cause}"),
        })
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(answer) = error.as_db_error() else {
            let source = std::error::Error::source(&error).map(|it| format!(": {it}"));
            return Self::Lost(format!("{error}{}", source.unwrap_or_default()));
        };
        let message = answer.message().to_owned();
        match *answer.code() {
            _ if answer.parsed_severity() != Some(tokio_postgres::error::Severity::Error) => {
                Self::Lost(message)
            }
            SqlState::INSUFFICIENT_PRIVILEGE if message.contains("database") => Self::Rejected(
                format!("{message}; making a ledger takes the right CREATE on the database"),
            ),
            SqlState::INSUFFICIENT_PRIVILEGE => Self::Rejected(format!(
                "{message}; its owner has to run, with this role for ROLE: {GRANTS}"
            )),
            SqlState::UNDEFINED_TABLE | SqlState::INVALID_SCHEMA_NAME => {
                Self::Rejected("that database holds no ledger".into())
            }
            SqlState::LOCK_NOT_AVAILABLE => {
                Self::Rejected("another host's commit is held up, perhaps for a standby".into())
            }
            _ => Self::Rejected(message),
        }
    }
}

pub(super) struct Connection {
    /// `None` only while it is being dropped.
    runtime: Option<Runtime>,
    client: Client,
    prepared: HashMap<&'static str, Statement>,
    /// The server has warned that it gave up waiting for the standby, and yet reports success.
    is_unconfirmed: Arc<AtomicBool>,
}

impl Connection {
    /// To the first server that takes writes.
    pub(super) fn open(target: &Target) -> Result<Self, Failure> {
        let mut causes = Vec::new();
        for server in &target.servers {
            match Self::open_one(target, &with_password(server)) {
                Ok(connection) => return Ok(connection),
                Err(
                    Failure::Unreachable(cause) | Failure::Lost(cause) | Failure::Rejected(cause),
                ) => {
                    let hint = if cause.contains("password") {
                        "; set PGPASSWORD, or add it to ~/.pgpass"
                    } else {
                        ""
                    };
                    causes.push(format!("{}: {cause}{hint}", name_of(server)))
                }
            }
        }
        Err(Failure::Unreachable(causes.join("; ")))
    }

    fn open_one(target: &Target, server: &Config) -> Result<Self, Failure> {
        let tls = tls::connector(target.root_cert.as_deref()).map_err(Failure::Unreachable)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Failure::Unreachable(cause.to_string()))?;
        let is_unconfirmed = Arc::new(AtomicBool::new(false));
        let has_warned = Arc::clone(&is_unconfirmed);
        let connect = async {
            let (client, mut wire) = server.connect(tls).await?;
            tokio::spawn(async move {
                while let Some(Ok(message)) = poll_fn(|cx| wire.poll_message(cx)).await {
                    // By the source file that it names, since the server may translate its words.

                    if matches!(message, AsyncMessage::Notice(notice) if notice.file() == Some("syncrep.c"))
                    {
                        has_warned.store(true, Ordering::Relaxed);
                    }
                }
            });
            client.batch_execute(SETTINGS).await.map(|()| client)
        };
        match within(&runtime, CONNECT_LIMIT, connect) {
            Ok(client) => Ok(Self {
                runtime: Some(runtime),
                client,
                prepared: HashMap::new(),
                is_unconfirmed,
            }),
            Err(failure) => {
                runtime.shutdown_background();
                Err(failure)
            }
        }
    }

    /// Sends the calls together, and gives the rows of each. After a failure it has to be dropped.
    pub(super) fn call(
        &mut self,
        limit: Duration,
        calls: &[Call],
    ) -> Result<Vec<Vec<Row>>, Failure> {
        let Self { runtime: Some(runtime), client, prepared, is_unconfirmed } = self else {
            unreachable!("it is being dropped")
        };
        let rows = within(runtime, limit, async {
            for (sql, _) in calls {
                if !prepared.contains_key(sql) {
                    prepared.insert(sql, client.prepare(sql).await?);
                }
            }
            try_join_all(
                calls.iter().map(|(sql, parameters)| client.query(&prepared[sql], parameters)),
            )
            .await
        })?;
        match is_unconfirmed.load(Ordering::Relaxed) {
            true => Err(Failure::Lost("the server gave up waiting for its standby".into())),
            false => Ok(rows),
        }
    }

    pub(super) fn run_script(&mut self, limit: Duration, sql: &str) -> Result<(), Failure> {
        self.runtime
            .as_ref()
            .map_or(Ok(()), |runtime| within(runtime, limit, self.client.batch_execute(sql)))
    }

    fn check_schema(mut self) -> Result<Self, Failure> {
        let rows =
            self.call(CONNECT_LIMIT, &[("SELECT schema_version FROM weftlog.ledger", &[])])?;
        match rows[0].first().map(|row| row.try_get(0)).transpose()? {
            Some(SCHEMA_VERSION) => Ok(self),
            Some(other) => Err(Failure::Rejected(format!(
                "it was made by a later release: its schema has version {other}, and this weftlog knows {SCHEMA_VERSION}; upgrade it"
            ))),
            None => Err(Failure::Rejected("that database holds no ledger".into())),
        }
    }
}

fn within<T>(
    runtime: &Runtime,
    limit: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Failure> {
    let late = |_| Failure::Lost(format!("no answer within {:.0} s", limit.as_secs_f64().ceil()));
    Ok(runtime.block_on(async { timeout(limit, work).await }).map_err(late)??)
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A plain drop panics on a thread of the server's own runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// One connection at a time to a ledger's database.
pub(super) struct Link {
    target: Target,
    /// No call takes longer, whatever its own limit.
    limit: Duration,
    open: Option<Connection>,
    dialling: Option<(Instant, mpsc::Receiver<Result<Connection, Failure>>)>,
    pub failed_at: Option<Instant>,
    /// What the database's clock said, and when.
    pub clock: Option<(i64, Instant)>,
}

impl Link {
    pub(super) fn new(target: Target, limit: Duration) -> Self {
        Self {
            target,
            limit: limit.max(REDIAL_WAIT),
            open: None,
            dialling: None,
            failed_at: None,
            clock: None,
        }
    }

    pub(super) fn deadline(&self, limit: Duration) -> Instant {
        Instant::now() + limit.min(self.limit)
    }

    pub(super) fn now(&self) -> Option<Timestamp> {
        let (millis, at) = self.clock?;
        Timestamp::from_millis(millis + at.elapsed().as_millis() as i64).ok()
    }

    fn dial(&mut self, deadline: Instant) -> Result<Connection, Failure> {
        let (started, dialled) = self.dialling.get_or_insert_with(|| {
            let ((sender, dialled), target) = (mpsc::channel(), self.target.clone());
            // If no thread can be had, the sender is dropped, which is a failure below.
            let _ = thread::Builder::new().spawn(move || {
                sender.send(Connection::open(&target).and_then(Connection::check_schema)).is_ok()
            });
            (Instant::now(), dialled)
        });
        let is_retry = self.failed_at.is_some_and(|at| at.elapsed() < 10 * CONNECT_LIMIT);
        let until = if is_retry { deadline.min(*started + REDIAL_WAIT) } else { deadline };
        let connection = match dialled.recv_timeout(until.saturating_duration_since(Instant::now()))
        {
            Err(mpsc::RecvTimeoutError::Timeout) => {
                return Err(Failure::Unreachable("it does not answer".into()));
            }
            dialled => dialled
                .unwrap_or_else(|_| Err(Failure::Unreachable("cannot start a thread".into()))),
        };
        self.dialling = None;
        connection.map_err(|failure| match failure {
            Failure::Lost(cause) => Failure::Unreachable(cause),
            other => other,
        })
    }

    pub(super) fn call_once(
        &mut self,
        deadline: Instant,
        calls: &[Call],
    ) -> Result<Vec<Vec<Row>>, Failure> {
        let called =
            self.open.take().map_or_else(|| self.dial(deadline), Ok).and_then(|mut connection| {
                let rows =
                    connection.call(deadline.saturating_duration_since(Instant::now()), calls)?;
                self.open = Some(connection);
                Ok(rows)
            });
        if matches!(called, Err(Failure::Unreachable(_) | Failure::Lost(_))) {
            self.failed_at = Some(Instant::now());
        }
        called
    }

    /// For calls that are safe to repeat. An idle connection may be dead, so a lost one is tried once more.
    pub(super) fn call(
        &mut self,
        limit: Duration,
        calls: &[Call],
    ) -> Result<Vec<Vec<Row>>, Failure> {
        let deadline = self.deadline(limit);
        match self.call_once(deadline, calls) {
            Err(Failure::Lost(_)) if Instant::now() < deadline => self.call_once(deadline, calls),
            called => called,
        }
    }

    /// Whether it has a connection, which may be in a transaction.
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }
}
