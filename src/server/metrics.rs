//! `/metrics`, in Prometheus's text format. Figures about the ledger need a token that may read it.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap,
        header::{AUTHORIZATION, CONTENT_TYPE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Gateway, problem::Problem};
use crate::{Ledger, Query, Result, Seq, ledger::Shared};

pub(super) struct Metrics {
    /// How many answers had each status, and the seconds that they took in all.
    answers: Mutex<BTreeMap<u16, (u64, f64)>>,
    tally: Mutex<Tally>,
}

/// The events since the server started. It is brought up to date when it is asked for.
#[derive(Default)]
struct Tally {
    through: Seq,
    kinds: BTreeMap<&'static str, u64>,
    refusals: BTreeMap<&'static str, u64>,
}

impl Metrics {
    pub(super) fn new(shared: &Shared) -> Self {
        let tally = Tally { through: *shared.head().borrow(), ..Tally::default() };
        Self { answers: Mutex::default(), tally: Mutex::new(tally) }
    }
}

pub(super) async fn observe(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Response {
    let (started, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    let status = response.status().as_u16();
    tracing::info!(%method, path = uri.path(), status, "answered");
    let mut answers = gateway.metrics.answers.lock().unwrap_or_else(PoisonError::into_inner);
    let (count, seconds) = answers.entry(status).or_default();
    (*count, *seconds) = (*count + 1, *seconds + started.elapsed().as_secs_f64());
    response
}

pub(super) async fn scrape(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let mut page = Page::default();
    let answers = gateway.metrics.answers.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let counts = answers.iter().map(|(status, (count, _))| (status, count));
    page.labelled("http_requests_total", "Requests answered.", "status", counts);
    let seconds = answers.iter().map(|(status, (_, seconds))| (status, seconds));
    page.labelled("http_request_seconds_total", "Time until each answer began.", "status", seconds);
    if headers.contains_key(AUTHORIZATION) {
        let caller = gateway.authenticate(&headers)?;
        caller.require_reader()?;
        let shared = Arc::clone(&gateway);
        let add = move |mut ledger| page.add_ledger(&mut ledger, &shared).map(|()| page);
        page = gateway.with_ledger(caller, add).await?;
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.0).into_response())
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn add_ledger(&mut self, ledger: &mut Ledger, gateway: &Gateway) -> Result<()> {
        let mut tally = gateway.metrics.tally.lock().unwrap_or_else(PoisonError::into_inner);
        for row in ledger.query(&Query { after: tally.through, ..Query::default() })? {
            let row = row?;
            tally.through = row.seq();
            *tally.kinds.entry(row.kind()).or_default() += 1;
            if let Some(code) = row.code() {
                *tally.refusals.entry(code.as_str()).or_default() += 1;
            }
        }
        self.labelled("events_total", "Events since the server started.", "kind", &tally.kinds);
        self.labelled("refusals_total", "Refusals among them.", "code", &tally.refusals);
        self.single("syncs_total", "Groups of requests made durable.", gateway.shared.groups());

        let (now, session) = (ledger.now()?, ledger.session()?);
        let state = session.state();
        let budget = state.budget_report(&session.past(), now)?;
        self.single("head", "The number of the last event.", session.head().seq);
        self.single("turns_today", "Turns begun this UTC day.", budget.turns_used);
        self.single("turns_per_day_max", "The cap on them.", budget.turns_max);
        self.single("narrations_today", "Narrations this UTC day.", budget.narrations_today);
        self.single("narrations_per_day_max", "The cap on them.", budget.narrations_max_per_day);
        self.single("commands_waiting", "Accepted and not started.", state.outbox.waiting_total());
        self.single("commands_running", "Started, with no result.", state.outbox.started.len());
        Ok(())
    }

    fn heading(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP weftlog_{name} {help}\n# TYPE weftlog_{name} {kind}\n");
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.heading(name, help);
        self.0 += &format!("weftlog_{name} {value}\n");
    }

    /// The labels are weftlog's own words, and need no escaping.
    fn labelled(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) {
        self.heading(name, help);
        for (key, value) in values {
            self.0 += &format!("weftlog_{name}{{{label}=\"{key}\"}} {value}\n");
        }
    }
}
