//! Signing in. The token is kept in a cookie that scripts cannot read and other sites cannot send,
//! and is looked up on each request, so that its revocation or expiry signs its holder out.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, State},
    http::{
        HeaderMap, StatusCode,
        header::{COOKIE, SET_COOKIE},
        request::Parts,
    },
    response::{Html, IntoResponse, Redirect, Response},
};
use maud::html;

use super::{
    Console, Reader, SignedIn,
    failure::Failure,
    frame::Page,
    guard::header,
    params::{Params, url},
    parts::{self, Tone},
    views::requests::{INBOX_PATH, REQUEST_PATH},
};
use crate::{Error, Result};

const UNKNOWN: &str = "that token has expired, or is unknown or revoked";

impl FromRequestParts<Arc<Console>> for SignedIn {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, Response> {
        let here = parts.uri.path_and_query().filter(|_| parts.method.is_safe());
        let next = here.map_or(parts.uri.path(), |here| here.as_str());
        match signed_in(console, &parts.headers) {
            Ok(Some(user)) => Ok(user),
            turned_away => Err(form(console, next, turned_away.err())),
        }
    }
}

impl FromRequestParts<Arc<Console>> for Reader {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, Response> {
        let user = SignedIn::from_request_parts(parts, console).await?;
        match user.caller.require_reader() {
            Ok(()) => Ok(Self(user)),
            Err(_) if parts.uri.path() == "/" => Err(Redirect::to(INBOX_PATH).into_response()),
            Err(cause) => Err(Failure::from(cause).shown_to(Some(&user.viewer()))),
        }
    }
}

pub(super) fn signed_in(console: &Arc<Console>, headers: &HeaderMap) -> Result<Option<SignedIn>> {
    // Bytes, since another program's cookie on this host may be anything.
    let lines = headers.get_all(COOKIE).into_iter();
    let mut cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let token = cookies.find_map(|cookie| {
        str::from_utf8(cookie).ok()?.trim().strip_prefix(&console.cookie)?.strip_prefix('=')
    });
    token.map_or(Ok(None), |token| console.sign_in(token))
}

/// `GET /sign-in`. The link that `ui` prints carries its token. An API token lasts, so it is never
/// taken from a URL, which a browser's history and a proxy's log would keep.
pub(super) async fn arrive(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    params: Params,
) -> Response {
    if console.is_alone() && params.get("token").is_some() {
        return admit(&console, &headers, &params);
    }
    match signed_in(&console, &headers) {
        Ok(Some(user)) => landing(&user, next(&params)).into_response(),
        turned_away => form(&console, next(&params), turned_away.err()),
    }
}

/// `POST /sign-in`.
pub(super) async fn submit(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    form: Params,
) -> Response {
    admit(&console, &headers, &form)
}

pub(super) async fn leave(State(console): State<Arc<Console>>, headers: HeaderMap) -> Response {
    let expired = cookie(&console, &headers, "") + "; Max-Age=0";
    ([(SET_COOKIE, expired)], Redirect::to("/")).into_response()
}

fn admit(console: &Arc<Console>, headers: &HeaderMap, params: &Params) -> Response {
    let (token, next) = (params.get("token").unwrap_or_default(), next(params));
    match console.sign_in(token) {
        Ok(Some(user)) => {
            ([(SET_COOKIE, cookie(console, headers, token))], landing(&user, next)).into_response()
        }
        Ok(None) => form(console, next, Some(Error::invalid(UNKNOWN))),
        Err(cause) => form(console, next, Some(cause)),
    }
}

/// An approver who was on the way to another page gets the inbox.
fn landing(user: &SignedIn, next: &str) -> Redirect {
    let path = next.split(['?', '#']).next().unwrap_or_default();
    let may_go = user.reads_log() || [INBOX_PATH, REQUEST_PATH].contains(&path);
    Redirect::to(if may_go { next } else { INBOX_PATH })
}

fn cookie(console: &Console, headers: &HeaderMap, token: &str) -> String {
    let is_tls = header(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let secure = if is_tls { "; Secure" } else { "" };
    format!("{}={token}; Path=/; HttpOnly; SameSite=Strict{secure}", console.cookie)
}

/// Only a path on this site. Browsers read `\` as `/` and drop tabs, so `/\host` is another site.
fn next(params: &Params) -> &str {
    let is_local = |next: &&str| {
        next.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
            && next.bytes().all(|byte| byte.is_ascii_graphic())
    };
    params.get("next").filter(is_local).unwrap_or("/")
}

fn form(console: &Console, next: &str, mistake: Option<Error>) -> Response {
    let status = match mistake {
        None | Some(Error::Invalid(_)) => StatusCode::UNAUTHORIZED,
        Some(Error::Forbidden(_)) => StatusCode::FORBIDDEN,
        Some(fault) => {
            // The visitor has shown no token that holds, so the cause goes to the log alone.
            tracing::warn!("{fault}");
            let cause = "Tokens cannot be checked. The server's log says why.";
            return Failure::new(StatusCode::INTERNAL_SERVER_ERROR, cause).into_response();
        }
    };
    let hint = if console.is_alone() {
        "Open the link that `weftlog ui` printed, or paste its token here."
    } else {
        "The console needs an approver's, an auditor's or an operator's token. `weftlog token create` makes one."
    };
    let body = html! {
        form.card.alone method="post" action="/sign-in" {
            h1 { "Sign in" }
            p.dim { (parts::sentence(hint)) }
            @if let Some(mistake) = mistake { (parts::notice(Tone::Bad, parts::cause(&mistake.to_string()))) }
            input type="hidden" name="next" value=(next);
            label {
                span { "Token" }
                input type="password" name="token" autocomplete="current-password" required autofocus;
            }
            button.primary { "Sign in" }
            noscript { a href=(url("/sign-in", &[("next", &next)])) { "I am signed in already" } }
        }
        script type="module" src="/console/sign-in.js" {}
    };
    (status, Html(Page::apart("Sign in", body).served(None).0)).into_response()
}
