//! What takes a pass over the whole log: verifying it, and counting its verdicts. Both run in the
//! background while someone is looking, and a page shows the last answer with how far it holds.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::watch;

use super::views::timeline::refusal_kinds;
use crate::{
    Result,
    domains::{
        audit::Query,
        common::{Code, Ledger, Outcome},
    },
    engine::{Seq, Verification},
    time::{Day, Timestamp, system_time},
};

/// A page that starts a pass waits this long for it, which is enough for a small ledger.
const PATIENCE: Duration = Duration::from_millis(400);
/// Stored bytes can change while the head stands still.
const ANSWER_AGE_MAX: Duration = Duration::from_secs(600);
/// Verifying starts from the first event, so it rests for this many times as long as it took.
const VERIFY_REST_FACTOR: u32 = 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Relays {
    pub accepted: u64,
    pub refused: u64,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    pub relays: BTreeMap<Day, Relays>,
    pub refusals: BTreeMap<&'static str, (Code, u64)>,
}

pub(super) struct Report<T> {
    pub found: Result<T, String>,
    pub through: Seq,
    pub at: Timestamp,
    pub finished: Instant,
}

pub(super) type Latest<T> = Option<Arc<Report<T>>>;

pub(super) struct Findings {
    pub verification: Latest<Verification>,
    pub tally: Latest<Tally>,
}

struct Pass<T> {
    latest: watch::Sender<Latest<T>>,
    /// When it may start again; `None` while it runs.
    free_at: Mutex<Option<Instant>>,
}

impl<T> Default for Pass<T> {
    fn default() -> Self {
        Self { latest: watch::Sender::new(None), free_at: Mutex::new(Some(Instant::now())) }
    }
}

impl<T: Send + Sync + 'static> Pass<T> {
    /// Starts `work` unless the last answer is current, or the pass is running or resting.
    /// Unless `wants_fresh`, it waits only if there is no earlier answer.
    async fn latest<F>(
        self: &Arc<Self>,
        head: Seq,
        (rest_factor, wants_fresh): (u32, bool),
        work: impl FnOnce(Latest<T>) -> F,
    ) -> Latest<T>
    where
        F: Future<Output = Result<(T, Seq)>> + Send + 'static,
    {
        let mut latest = self.latest.subscribe();
        let earlier = latest.borrow().clone();
        let is_current = earlier.as_ref().is_some_and(|report| {
            report.found.is_ok()
                && report.through == head
                && report.finished.elapsed() < ANSWER_AGE_MAX
        });
        let started = Instant::now();
        if is_current || self.schedule().take_if(|free_at| *free_at <= started).is_none() {
            return earlier;
        }
        let patience = if wants_fresh || earlier.is_none() { PATIENCE } else { Duration::ZERO };
        let (pass, work) = (Arc::clone(self), work(earlier));
        tokio::spawn(async move {
            let (found, through) = match work.await {
                Ok((found, through)) => (Ok(found), through),
                Err(cause) => (Err(cause.to_string()), head),
            };
            // A pass that could not run, say on a busy ledger, may be tried again at once.
            let rest_factor = if found.is_ok() { rest_factor } else { 0 };
            let (at, finished) = (system_time().unwrap_or_default(), Instant::now());
            pass.latest.send_replace(Some(Arc::new(Report { found, through, at, finished })));
            *pass.schedule() = Some(finished + (finished - started) * rest_factor);
        });
        let _ = tokio::time::timeout(patience, latest.changed()).await;
        self.latest.borrow().clone()
    }

    fn schedule(&self) -> std::sync::MutexGuard<'_, Option<Instant>> {
        self.free_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(super) struct Survey {
    verification: Arc<Pass<Verification>>,
    tally: Arc<Pass<Tally>>,
}

impl Survey {
    pub(super) async fn verification(
        &self,
        reader: &super::SignedIn,
        head: Seq,
        wants_fresh: bool,
    ) -> Latest<Verification> {
        self.verification
            .latest(head, (VERIFY_REST_FACTOR, wants_fresh), |_| reader.clone().run(verify))
            .await
    }

    pub(super) async fn findings(&self, reader: &super::SignedIn, head: Seq) -> Findings {
        let (verification, tally) = tokio::join!(
            self.verification(reader, head, true),
            self.tally.latest(head, (0, true), |earlier| reader
                .clone()
                .run(|ledger| count(ledger, earlier))),
        );
        Findings { verification, tally }
    }
}

fn verify(ledger: &mut Ledger) -> Result<(Verification, Seq)> {
    let head = ledger.head()?;
    let found = ledger.verify()?;
    // It stops short of the head at a broken link, and that answer is as current as any.
    let through = head.max(found.head);
    Ok((found, through))
}

/// Goes on from where the earlier count stopped.
fn count(ledger: &mut Ledger, earlier: Latest<Tally>) -> Result<(Tally, Seq)> {
    let head = ledger.head()?;
    let (mut tally, after) = match earlier.as_deref() {
        Some(Report { found: Ok(tally), through, .. }) if *through <= head => {
            (tally.clone(), *through)
        }
        _ => Default::default(),
    };
    let kinds = refusal_kinds().chain(["relay.accepted".into()]).collect();
    let cancel = ledger.cancel.clone();
    let rows = ledger.query(&Query { kinds, after, ..Query::default() })?;
    let through = rows.last_seq();
    // A cap refuses in two events of one commit, and that is one refusal.
    let mut last_refusal = None;
    for row in rows.take_while(|_| !cancel.is_cancelled()) {
        let row = row?;
        let day = row.recorded_at().day();
        match row.outcome() {
            Some(Outcome::RelayAccepted { .. }) => {
                tally.relays.entry(day).or_default().accepted += 1
            }
            Some(Outcome::RelayRefused { .. }) => tally.relays.entry(day).or_default().refused += 1,
            _ => {}
        }
        if let Some(code) = row.code()
            && last_refusal.replace((row.event().commit(), code))
                != Some((row.event().commit(), code))
        {
            tally.refusals.entry(code.as_str()).or_insert((code, 0)).1 += 1;
        }
    }
    ledger.check_cancelled().map(|()| (tally, through))
}
