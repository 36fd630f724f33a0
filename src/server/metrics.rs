//! `/metrics`, in Prometheus's text format. Figures about the ledger need a token that may read it.
//!
//! Every label value is one of weftlog's own words, so a client cannot make their number grow.

use std::{
    sync::{Arc, LazyLock, Mutex, PoisonError, atomic::AtomicU64},
    time::Instant,
};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{
        HeaderMap,
        header::{AUTHORIZATION, CONTENT_TYPE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
        histogram::Histogram,
    },
    registry::Registry,
};
use regex::Regex;

use super::{
    Gateway,
    problem::{Cause, Problem},
    refusal_log,
};
use crate::{
    Result,
    domains::{
        audit::Query,
        common::{Ledger, SharedLedger},
    },
    engine::Seq,
};

const LATENCY_BUCKETS_SECS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

/// A metric with one label.
type Labelled<Value, Metric> = Family<[(&'static str, Value); 1], Metric>;

pub(super) struct Metrics {
    requests: Labelled<u16, Counter>,
    seconds: Labelled<u16, Counter<f64, AtomicU64>>,
    latency: Labelled<String, Histogram>,
    events: Labelled<&'static str, Counter>,
    refusals: Labelled<&'static str, Counter>,
    /// The last event in `events` and `refusals`, which each scrape brings up to date.
    counted_through: Mutex<Seq>,
}

impl Metrics {
    pub(super) fn new(shared: &SharedLedger) -> Self {
        Self {
            requests: Family::default(),
            seconds: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS_SECS)),
            events: Family::default(),
            refusals: Family::default(),
            counted_through: Mutex::new(*shared.head().borrow()),
        }
    }

    fn count_new_events(&self, ledger: &mut Ledger) -> Result<()> {
        let mut through = self.counted_through.lock().unwrap_or_else(PoisonError::into_inner);
        for row in ledger.query(&Query { after: *through, ..Query::default() })? {
            let row = row?;
            *through = row.seq();
            self.events.get_or_create(&[("kind", row.kind())]).inc();
            if let Some(code) = row.code() {
                self.refusals.get_or_create(&[("code", code.as_str())]).inc();
            }
        }
        Ok(())
    }
}

pub(super) async fn observe(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Response {
    let (started, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    tracing::info!(%method, path = uri.path(), status, "answered");
    let cause = response.extensions().get().map(|Cause(cause)| cause.as_str());
    refusal_log::log_answer(&method, &route, response.status(), cause);
    let metrics = &gateway.metrics;
    metrics.requests.get_or_create(&[("status", status)]).inc();
    metrics.seconds.get_or_create(&[("status", status)]).inc_by(seconds);
    metrics.latency.get_or_create(&[("route", route)]).observe(seconds);
    response
}

pub(super) async fn scrape(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (mut page, metrics) = (Registry::with_prefix("weftlog"), &gateway.metrics);
    page.register("http_requests", "Requests answered", metrics.requests.clone());
    page.register("http_request_seconds", "Time until each answer began", metrics.seconds.clone());
    if headers.contains_key(AUTHORIZATION) {
        let caller = gateway.authenticate(&headers)?;
        caller.require_reader()?;
        let shared = Arc::clone(&gateway);
        let add = move |mut ledger| add_private(&mut page, &mut ledger, &shared).map(|()| page);
        page = gateway.with_ledger(caller, add).await?;
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text(&page)).into_response())
}

/// Adds what needs a token. That includes the routes, which show what agents are doing.
fn add_private(page: &mut Registry, ledger: &mut Ledger, gateway: &Gateway) -> Result<()> {
    let (metrics, syncs) = (&gateway.metrics, ConstCounter::new(gateway.shared.groups()));
    metrics.count_new_events(ledger)?;
    page.register("http_request_duration_seconds", "Latency by route", metrics.latency.clone());
    page.register("events", "Events since the server started", metrics.events.clone());
    page.register("refusals", "Refusals among them", metrics.refusals.clone());
    page.register("syncs", "Groups of requests made durable", syncs);

    let (now, session) = (ledger.now()?, ledger.session()?);
    let state = session.state();
    let budget = state.budget_report(&session.past(), now)?;
    let mut gauge = |name, help, value: u64| page.register(name, help, ConstGauge::new(value));
    gauge("head", "The number of the last event", session.head().seq.0);
    gauge("turns_today", "Turns begun this UTC day", budget.turns_used.into());
    gauge("turns_per_day_max", "The cap on them", budget.turns_max.into());
    gauge("narrations_today", "Narrations this UTC day", budget.narrations_today.into());
    gauge("narrations_per_day_max", "The cap on them", budget.narrations_max_per_day.into());
    gauge("requests_pending", "Waiting for approval", state.requests.pending_total);
    gauge("requests_open", "Pending, or approved and not yet used", state.requests.open_total());
    gauge("commands_waiting", "Accepted and not started", state.outbox.waiting_total());
    gauge("commands_running", "Started, with no result", state.outbox.started.len() as u64);
    Ok(())
}

/// The library writes OpenMetrics, where a counter's `HELP` and `TYPE` leave out `_total`.
/// In version 0.0.4 they need it, or a scraper takes the counter as untyped.
fn text(page: &Registry) -> String {
    static COUNTER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"# HELP (\S+) (.*)\n# TYPE \S+ counter").expect("the pattern is valid")
    });
    let mut text = String::new();
    encode_registry(&mut text, page).expect("writing to a string cannot fail");
    COUNTER.replace_all(&text, "# HELP ${1}_total $2\n# TYPE ${1}_total counter").into()
}
