//! Alerts on their way to `on_alert`. Each stays in a file until the program has succeeded for it.
//!
//! One thread for the whole process runs the program, so that a slow one holds nothing else up.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::program::{self, Launch, SHORT_GRACE};
use crate::{
    Error, Result,
    engine::{LOCK_TIMEOUT, Leases, Seq},
    service::config::Config,
    system::{
        backoff::Backoff,
        files::{lock_file, read_if_present, replace_file},
    },
    text::escape,
    time::{Timestamp, system_time},
};

const TIMEOUT: Duration = Duration::from_secs(30);
/// How long an alert is left to the process that took it, which may have died.
const LEASE_SECS: u32 = 60;
const RETRY: Backoff = Backoff { first: Duration::from_secs(2), max: Duration::from_secs(300) };
const UNSENT_MAX: usize = 200;
const HOUR_SECS: u32 = 3600;

static SENDER: Mutex<Option<(mpsc::Sender<Queue>, JoinHandle<()>)>> = Mutex::new(None);

pub(super) struct Alert {
    pub kind: &'static str,
    pub message: String,
    pub at: Timestamp,
}

pub(super) struct Queue {
    path: PathBuf,
    argv: Vec<String>,
    dir: PathBuf,
    per_hour: u32,
    /// Set if hosts share the file.
    leases: Option<Leases>,
}

/// The file's contents.
#[derive(Default, Serialize, Deserialize)]
struct Raised {
    /// The last event that was looked at.
    through: Option<Seq>,
    /// Each kind has its own allowance, so that a flood of one cannot hide another.
    kinds: BTreeMap<String, Allowance>,
    #[serde(default)]
    unsent: Vec<Unsent>,
}

#[derive(Default, Serialize, Deserialize)]
struct Allowance {
    in_last_hour: Vec<Timestamp>,
    suppressed: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Unsent {
    kind: String,
    message: String,
    tries: u32,
    /// None until its first try.
    retry_at: Option<Timestamp>,
}

impl Unsent {
    fn wait(&self, now: Timestamp) -> Duration {
        let millis = self.retry_at.map_or(0, |due| due.millis() - now.millis());
        let wait = Duration::from_millis(millis.try_into().unwrap_or(0));
        // One that is further off was set before the clock went back.
        if wait <= RETRY.max { wait } else { Duration::ZERO }
    }
}

impl Raised {
    /// Queues the alert, if its kind has any allowance left.
    fn admit(&mut self, Alert { kind, mut message, at }: Alert, per_hour: u32) {
        let allowance = self.kinds.entry(kind.into()).or_default();
        allowance.in_last_hour.retain(|raised| *raised <= at && at < raised.plus_secs(HOUR_SECS));
        let queued = self.unsent.iter().filter(|unsent| unsent.kind == kind).count();
        if allowance.in_last_hour.len() >= per_hour as usize || queued >= UNSENT_MAX {
            allowance.suppressed += 1;
            return;
        }
        allowance.in_last_hour.push(at);
        if let suppressed @ 1.. = std::mem::take(&mut allowance.suppressed) {
            message += &format!(" ({suppressed} more of this kind were suppressed)");
        }
        self.unsent.push(Unsent { kind: kind.into(), message, tries: 0, retry_at: None });
    }

    /// The least tried comes first, so that one which always fails does not hide the others.
    fn lease(&mut self, now: Timestamp) -> Option<Unsent> {
        let due = self.unsent.iter_mut().filter(|unsent| unsent.wait(now).is_zero());
        let next = due.min_by_key(|unsent| unsent.tries)?;
        (next.tries, next.retry_at) =
            (next.tries.saturating_add(1), Some(now.plus_secs(LEASE_SECS)));
        Some(next.clone())
    }

    /// Puts off every retry, since a program that hangs would hang for each.
    fn back_off(&mut self, failed: &Unsent, now: Timestamp) {
        let retry_at = now.plus_secs(RETRY.after(failed.tries).as_secs() as u32);
        for unsent in self.unsent.iter_mut().filter(|unsent| unsent.tries > 0) {
            if unsent == failed || unsent.retry_at < Some(retry_at) {
                unsent.retry_at = Some(retry_at);
            }
        }
    }
}

impl Queue {
    /// None if the configuration has no `on_alert`.
    pub(super) fn at(path: PathBuf, config: &Config, leases: Option<Leases>) -> Option<Self> {
        let (argv, dir) = (config.on_alert.clone()?, config.dir().into());
        Some(Self { path, argv, dir, per_hour: config.alerts_per_hour, leases })
    }

    fn now(&self) -> Result<Timestamp> {
        self.leases.as_ref().and_then(|it| it.table.now()).map_or_else(system_time, Ok)
    }

    /// Queues what `find` gives, which can move the cursor, and goes on as [`Self::send_due`].
    pub(super) fn add(
        self,
        find: impl FnOnce(&mut Option<Seq>) -> Result<Vec<Alert>>,
    ) -> Result<Option<Duration>> {
        self.update(|raised, _| {
            let alerts = find(&mut raised.through)?;
            alerts.into_iter().for_each(|alert| raised.admit(alert, self.per_hour));
            Ok(())
        })?;
        Ok(self.send_due())
    }

    /// Wakes the sender if an alert is due. Says when to call again, if any is unsent.
    pub(super) fn send_due(self) -> Option<Duration> {
        let now = self.now().ok()?;
        let wait = self.read().ok()?.1.unsent.iter().map(|unsent| unsent.wait(now)).min()?;
        if wait.is_zero() {
            let mut sender = SENDER.lock().unwrap_or_else(PoisonError::into_inner);
            let (queues, _) = sender.get_or_insert_with(|| {
                let (queues, due) = mpsc::channel::<Self>();
                (queues, thread::spawn(|| due.into_iter().for_each(Self::send_all)))
            });
            let _ = queues.send(self);
        }
        // A try that is in progress may fail long before its lease is up.
        Some(wait.min(Duration::from_secs(2)))
    }

    fn send_all(self) {
        while self.send_next().inspect_err(|it| tracing::warn!("on_alert: {it}")).unwrap_or(false) {
        }
    }

    /// Says whether there was one to try.
    fn send_next(&self) -> Result<bool> {
        let Some(alert) = self.update(|raised, now| Ok(raised.lease(now)))? else {
            return Ok(false);
        };
        let Unsent { kind, message, .. } = &alert;
        let fill = |word: &String| word.replace("{kind}", kind).replace("{message}", message);
        let finished = program::run(&Launch {
            argv: self.argv.iter().map(fill).collect(),
            dir: &self.dir,
            env: vec![
                ("WEFTLOG_ALERT_KIND", kind.clone()),
                ("WEFTLOG_ALERT_MESSAGE", message.clone()),
            ],
            timeout: TIMEOUT,
            grace: SHORT_GRACE,
        });
        self.update(|raised, now| {
            if finished.succeeded {
                let sent = raised.unsent.iter().position(|it| it.message == *message);
                sent.map(|index| raised.unsent.remove(index));
            } else {
                let output = escape::line(&finished.output);
                tracing::warn!("on_alert failed for {kind}, and will be tried again: {output}");
                raised.back_off(&alert, now);
            }
            Ok(true)
        })
    }

    fn read(&self) -> Result<(Vec<u8>, Raised)> {
        let bytes = read_if_present(&self.path)?.unwrap_or_default();
        let raised = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok((bytes, raised))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Raised, Timestamp) -> Result<T>) -> Result<T> {
        let _lock = lock_file(&self.path.with_extension("lock"), LOCK_TIMEOUT)?;
        let started = Instant::now();
        let go_on = || match started.elapsed() < LOCK_TIMEOUT {
            true => Ok(()),
            false => Err(Error::Busy("another host still holds the alerts".into())),
        };
        let _lease = self.leases.as_ref().map(|it| it.hold_file(&self.path, go_on)).transpose()?;
        let (before, mut raised) = self.read()?;
        let changed = change(&mut raised, self.now()?)?;
        let after = serde_json::json!(raised).to_string();
        if after.as_bytes() != before {
            self.leases
                .iter()
                .try_for_each(|it| it.renew_file(&self.path, Some(after.as_bytes())))?;
            replace_file(&self.path, after.as_bytes(), 0o666)?;
        }
        Ok(changed)
    }
}

/// Waits until each alert that is due has been tried. Call it before the process exits.
pub(crate) fn flush() {
    let sender = SENDER.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some((queues, thread)) = sender {
        drop(queues);
        let _ = thread.join();
    }
}
