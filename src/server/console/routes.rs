//! Which URL shows what.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header::CONTENT_TYPE},
    middleware,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{MethodRouter, any, get, post},
};

use super::{
    Console, Reader, SignedIn,
    failure::Failure,
    frame::{ASSETS, Page, Viewer},
    guard::{guard, header},
    params::{Params, url},
    sign_in,
    views::{delegations, diff, event, mail, overview, report, requests, timeline, turn},
};
use crate::{Result, domains::common::Ledger, server::problem::Problem};

/// Well within what the server and proxies take for all of a request's headers.
const URL_BYTES_MAX: usize = 7 << 10;

pub(super) fn router(console: Console) -> Router {
    let console = Arc::new(console);
    let assets = ASSETS.into_iter().fold(Router::new(), |router, (name, media_type, content)| {
        let asset = async move || ([(CONTENT_TYPE, media_type)], content);
        router.route(&format!("/console/{name}"), get(asset))
    });
    let pages = [
        "timeline",
        "event",
        "turns",
        "turn",
        "diff",
        "what-if",
        "delegations",
        "mail",
        "requests",
        "request",
        "report",
    ];
    pages
        .iter()
        .fold(assets, |router, page| router.route(&format!("/{page}/"), get(without_slash)))
        .route("/", get(show_overview))
        .route(requests::INBOX_PATH, approvers_view(requests::inbox).post(vote))
        .route(requests::REQUEST_PATH, approvers_view(requests::one))
        .route("/timeline", view(timeline::view))
        .route("/event", view(event::view))
        .route("/turns", view(turn::list))
        .route("/turn", view(turn::view))
        .route("/diff", view(diff::positions))
        .route("/what-if", view(diff::what_if).post(what_if))
        .route("/delegations", view(delegations::view).post(decide))
        .route("/mail", view(mail::view))
        .route("/report", view(report::view))
        .route("/console/head", get(head))
        .route("/sign-in", get(sign_in::arrive).post(sign_in::submit))
        .route("/sign-out", post(sign_in::leave))
        .route("/{other}", any(misspelt))
        .route_layer(middleware::from_fn_with_state(Arc::clone(&console), guard))
        .with_state(console)
}

fn view(view: fn(&mut Ledger, &Params) -> Result<Page>) -> MethodRouter<Arc<Console>> {
    get(async move |Reader(reader): Reader, params: Params| {
        let viewer = reader.informed_viewer().await;
        show(reader, viewer, move |ledger| view(ledger, &params)).await
    })
}

/// A view that is open to approvers too.
fn approvers_view(view: fn(&mut Ledger, &Params) -> Result<Page>) -> MethodRouter<Arc<Console>> {
    get(async move |user: SignedIn, params: Params| {
        let viewer = user.informed_viewer().await;
        show(user, viewer, move |ledger| {
            ledger.require_a_current_approver().and_then(|()| view(ledger, &params))
        })
        .await
    })
}

/// The form is posted, since a policy can be too long for a URL. One that fits gets its own.
async fn what_if(Reader(reader): Reader, form: Params) -> Response {
    let url = form.url("/what-if");
    if url.len() <= URL_BYTES_MAX {
        return Redirect::to(&url).into_response();
    }
    let viewer = reader.informed_viewer().await;
    show(reader, viewer, move |ledger| diff::what_if(ledger, &form)).await
}

/// Sends `/turns/` on to `/turns`.
async fn without_slash(uri: Uri) -> Redirect {
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Redirect::permanent(&format!("{}{query}", uri.path().trim_end_matches('/')))
}

async fn show(
    user: SignedIn,
    viewer: Viewer,
    view: impl FnOnce(&mut Ledger) -> Result<Page> + Send + 'static,
) -> Response {
    match user.run(view).await {
        Ok(page) => {
            let status = if page.is_invalid { StatusCode::BAD_REQUEST } else { StatusCode::OK };
            (status, Html(page.served(Some(&viewer)).0)).into_response()
        }
        Err(cause) => Failure::from(cause).shown_to(Some(&viewer)),
    }
}

async fn show_overview(Reader(reader): Reader) -> Response {
    let head = match reader.clone().run(Ledger::head).await {
        Ok(head) => head,
        Err(cause) => return Failure::from(cause).shown_to(Some(&reader.viewer())),
    };
    let findings = reader.console.survey.findings(&reader, head).await;
    let viewer = reader.viewer();
    show(reader, viewer, move |ledger| overview::view(ledger, &findings)).await
}

/// What a page that follows the log asks for. It does not wait for the store.
async fn head(user: SignedIn) -> String {
    user.console.gateway.shared.head().borrow().to_string()
}

/// Sends a form down the write path, which decides whether this caller may.
async fn decide(Reader(reader): Reader, form: Params) -> Response {
    let viewer = reader.informed_viewer().await;
    let recorded = match reader.run(move |ledger| ledger.submit(delegations::request(&form)?)).await
    {
        Ok(Ok(receipt)) => {
            Ok(receipt.events().get(1).map_or(receipt.head(), |outcome| outcome.seq()))
        }
        Ok(Err(refusal)) => refusal.seq.ok_or_else(|| refusal.into()),
        Err(cause) => Err(Failure::from(cause)),
    };
    match recorded {
        Ok(seq) => Redirect::to(&url("/delegations", &[("done", &seq)])).into_response(),
        Err(failure) => failure.shown_to(Some(&viewer)),
    }
}

async fn vote(user: SignedIn, form: Params) -> Response {
    let viewer = user.viewer();
    let cast = async {
        requests::vote::require_voter(&user.caller)?;
        let work = move |mut service| Ok(requests::vote::cast(&mut service, &form));
        user.console.gateway.with_service(user.caller, work).await?
    };
    match cast.await {
        Ok(receipt_url) => Redirect::to(&receipt_url).into_response(),
        Err(rejection) => Failure::from(rejection).shown_to(Some(&viewer)),
    }
}

/// A browser gets a page, and a program gets what the API would say.
async fn misspelt(State(console): State<Arc<Console>>, headers: HeaderMap) -> Response {
    if !console.is_alone() && !header(&headers, "accept").is_some_and(|it| it.contains("text/html"))
    {
        return Problem::new(StatusCode::NOT_FOUND, "invalid", "see /openapi.json").into_response();
    }
    let viewer = match sign_in::signed_in(&console, &headers).ok().flatten() {
        Some(user) => Some(user.informed_viewer().await),
        None => None,
    };
    unknown().await.shown_to(viewer.as_ref())
}

pub(super) async fn unknown() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "The link may be misspelt, or cut short.")
}
