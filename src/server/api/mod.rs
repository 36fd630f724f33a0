//! The HTTP routes.

mod cli;
mod events;
mod openapi;
mod operations;
mod room;

use std::sync::{Arc, LazyLock};

use axum::{
    Json, Router,
    body::Body,
    extract::{Query, State},
    http::{HeaderValue, StatusCode, Uri, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub(crate) use cli::{Emit, RunCommandLine};
use futures_util::StreamExt;
pub(crate) use openapi::openapi;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::{Gateway, metrics, problem::Problem};
use crate::{
    Error, Result,
    client::USER_HEADER,
    domains::common::operations::True,
    engine::{Caller, Role, Sender},
    service::effects::signals,
};

/// Room for two texts of 1 MiB, each escaped.
const BODY_BYTES_MAX: u64 = 8 << 20;

type Shared = State<Arc<Gateway>>;
type Answered<T> = Result<T, Problem>;

pub(super) fn router(gateway: Arc<Gateway>, run_command_line: RunCommandLine) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics::scrape))
        .route("/openapi.json", get(describe))
        .route("/v1/whoami", get(whoami))
        .route("/v1/events", get(events::page))
        .route("/v1/events/stream", get(events::stream))
        .route("/v1/messages", post(room::post_message))
        .route("/v1/messages/retract", post(room::retract))
        .route("/v1/messages/gap", post(room::gap))
        .route("/v1/outgoing", get(room::outgoing))
        .route("/v1/outgoing/ack", post(room::acknowledge))
        .route(
            "/v1/cli",
            post(move |gateway, caller, body| cli::run(run_command_line, gateway, caller, body)),
        )
        .merge(operations::router())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", "see /openapi.json")
        })
        .layer(middleware::map_response(guard))
        .layer(middleware::from_fn_with_state(Arc::clone(&gateway), follow_up))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "invalid", "see /openapi.json"))
        .layer(middleware::from_fn_with_state(Arc::clone(&gateway), metrics::observe))
        .with_state(gateway)
}

/// Answers hold room text, which no cache should keep and no browser should take for a page.
async fn guard(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Records a forbidden request, and marks an answer that comes from a copy which may be stale.
async fn follow_up(
    State(gateway): Shared,
    request: axum::extract::Request,
    next: middleware::Next,
) -> Response {
    let credentials = [header::AUTHORIZATION.as_str(), USER_HEADER]
        .map(|name| (name, request.headers().get(name).cloned()));
    let mut response = next.run(request).await;
    let headers = || {
        credentials
            .into_iter()
            .filter_map(|(name, value)| Some((name.parse().ok()?, value?)))
            .collect()
    };
    gateway
        .record_if_forbidden(response.extensions_mut().remove(), || {
            gateway.authenticate(&headers()).ok()
        })
        .await;
    if let Some(upstream) = gateway.shared.upstream.as_ref().filter(|it| it.failure().is_some())
        && let Ok(at) = upstream.last_current().to_string().parse()
    {
        response.headers_mut().insert("weftlog-stale-since", at);
    }
    response
}

/// It needs no token, so it is made only once.
async fn describe() -> Response {
    static TEXT: LazyLock<String> = LazyLock::new(|| openapi().to_string());
    ([(header::CONTENT_TYPE, "application/json")], TEXT.as_str()).into_response()
}

#[derive(Serialize, JsonSchema)]
struct Health {
    ok: True,
}

/// It needs no token, so it does not say what is wrong.
async fn health(State(gateway): Shared) -> Answered<Json<Health>> {
    if !gateway.shared.is_healthy().await {
        return Err(Error::Unavailable("the ledger cannot be written".into()).into());
    }
    Ok(Json(Health { ok: True }))
}

async fn readiness(State(gateway): Shared) -> Answered<Json<Health>> {
    let unready = |cause: &str| Err(Error::Unavailable(cause.into()).into());
    if signals::is_stopping() {
        return unready("the server is stopping");
    }
    if gateway.caller("").is_err() {
        return unready("the tokens cannot be read");
    }
    if gateway.shared.dir().check_digest_key().is_err() {
        return unready("the ledger's key cannot be read");
    }
    let healthy = health(State(Arc::clone(&gateway))).await?;
    match gateway.shared.is_clock_behind() {
        true => unready("the clock is behind the ledger"),
        false => Ok(healthy),
    }
}

#[derive(Serialize, JsonSchema)]
struct Identity {
    name: String,
    role: Role,
    /// The only people whom it may name at the desk. With none, it may name anyone.
    users: Vec<Sender>,
    /// The person that it is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    person: Option<Sender>,
    /// The only topics that a writer may use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    topics: Vec<String>,
}

async fn whoami(State(gateway): Shared, caller: Caller) -> Answered<Json<Identity>> {
    // Another host may have revoked it a moment ago.
    gateway.shared.refresh().await;
    caller.check_token()?;
    let Caller { name, role, users, person, topics, .. } = caller;
    Ok(Json(Identity { name, role, users, person, topics }))
}

fn unreadable(cause: axum::Error) -> Problem {
    Error::invalid(format!("the request's body cannot be read: {cause}")).into()
}

async fn read_body(body: Body) -> Answered<Vec<u8>> {
    let (mut parts, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(part) = parts.next().await {
        bytes.extend_from_slice(&part.map_err(unreadable)?);
        if bytes.len() as u64 > BODY_BYTES_MAX {
            return Err(Problem::too_large(BODY_BYTES_MAX));
        }
    }
    Ok(bytes)
}

/// An empty body counts as `{}`.
fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> crate::Result<T> {
    let mut parser =
        serde_json::Deserializer::from_slice(if bytes.is_empty() { b"{}" } else { bytes });
    let value = serde_path_to_error::deserialize(&mut parser).map_err(Error::invalid)?;
    parser.end().map(|()| value).map_err(Error::invalid)
}

fn query_string<T: DeserializeOwned>(uri: &Uri) -> Answered<T> {
    Ok(Query::try_from_uri(uri).map_err(|cause| Error::invalid(cause.body_text()))?.0)
}
