//! Keeps other sites out: they cannot read a page, frame it, post to it, or take over its name.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Console, failure::Failure, sign_in::signed_in};

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, a browser would send `Origin: null` with the console's own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn guard(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check(request.headers(), request.method().is_safe(), &console.hosts) {
        Ok(()) => {
            let headers = request.headers().clone();
            let mut response = next.run(request).await;
            let told = response.extensions_mut().remove().filter(|_| !console.is_alone());
            console
                .gateway
                .record_if_forbidden(told, || Some(signed_in(&console, &headers).ok()??.caller))
                .await;
            response
        }
        Err(failure) => failure.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn check(headers: &HeaderMap, is_read: bool, hosts: &[String]) -> Result<(), Failure> {
    let host = header(headers, "host").unwrap_or_default();
    if !host.parse().is_ok_and(|host: Authority| is_own_name(host.host(), hosts)) {
        let cause = "The console answers to an IP address, to `localhost`, and to names given \
                     with `weftlog serve --console-host NAME`.";
        return Err(Failure::new(StatusCode::MISDIRECTED_REQUEST, cause));
    }
    // A cookie's SameSite does not tell one port from another, and these headers do.
    let is_allowed = if is_read {
        header(headers, "sec-fetch-site").is_none_or(|site| ["same-origin", "none"].contains(&site))
            || header(headers, "sec-fetch-dest") == Some("document")
    } else {
        let origin = header(headers, "origin").and_then(|origin| origin.split_once("://"));
        origin.is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host))
    };
    let cause = "This request did not come from one of the console's own pages. Behind a proxy, \
                 the `Host` header has to be passed on unchanged.";
    if is_allowed { Ok(()) } else { Err(Failure::new(StatusCode::FORBIDDEN, cause)) }
}

/// Whoever runs a domain can point it at this machine, and its pages would then be same-origin.
/// Nobody can do that with an address or a `localhost` name.
fn is_own_name(name: &str, hosts: &[String]) -> bool {
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
        || hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
}
