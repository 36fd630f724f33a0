//! An HTTP answer that says no. Its body is what the CLI prints under `--json`.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    Error,
    domains::common::{Refusal, operations::Rejection},
    engine::REVOKED,
};

pub(crate) struct Problem {
    pub status: StatusCode,
    pub body: Value,
}

/// On a response, what its caller was told that its role does not allow.
#[derive(Clone)]
pub(super) struct Forbidden(pub String);

/// On a response, [`Problem::cause`].
#[derive(Clone)]
pub(super) struct Cause(pub String);

impl Problem {
    pub(super) fn forbidden(&self) -> Option<Forbidden> {
        self.body["message"]
            .as_str()
            .filter(|_| self.status == StatusCode::FORBIDDEN)
            .map(|it| Forbidden(it.into()))
    }

    pub(super) fn new(status: StatusCode, name: &str, message: impl std::fmt::Display) -> Self {
        Self { status, body: json!({"ok": false, "error": name, "message": message.to_string()}) }
    }

    /// Its refusal's code or its error's name. For a fault of the server's it is the message, which quotes no client.
    pub(super) fn cause(&self) -> Option<&str> {
        let said = self.body["message"].as_str().filter(|_| self.status.is_server_error());
        said.or(self.body["code"].as_str()).or(self.body["error"].as_str())
    }

    pub(super) fn unauthorized() -> Self {
        let message = "the token is missing, unknown or revoked; see `weftlog token create`";
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub(super) fn too_large(limit: u64) -> Self {
        let message = format!("the request is larger than {} MiB", limit >> 20);
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "invalid", message)
    }

    /// `body` is a refusal or an error in its JSON form.
    pub(super) fn of(body: Value) -> Self {
        let status = match (body["code"].as_str(), body["error"].as_str()) {
            (Some("forbidden"), _) if body["message"] == REVOKED => return Self::unauthorized(),
            (Some("forbidden"), _) => StatusCode::FORBIDDEN,
            (Some(_), _) => StatusCode::CONFLICT,
            (_, Some("invalid")) => StatusCode::BAD_REQUEST,
            (_, Some("rate-limited")) => StatusCode::TOO_MANY_REQUESTS,
            (_, Some("busy" | "unavailable")) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, body }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::of(error.to_json())
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::of(refusal.to_json())
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        Self::of(rejection.to_json())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self.body)).into_response();
        self.forbidden().map(|it| response.extensions_mut().insert(it));
        self.cause().map(|it| response.extensions_mut().insert(Cause(it.into())));
        if let Some(secs) = self.body["retry_after_secs"].as_u64() {
            response.headers_mut().insert(RETRY_AFTER, secs.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
