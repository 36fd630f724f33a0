//! Calls to a homeserver's client-server API, which back off when it says 429.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::{Agent, http::Request};

use crate::{
    adapters::room::{
        NEWS_WAIT, REPLY_LIMIT, RoomResult, unreachable,
        web::{self, Answer, RateLimit},
    },
    system::{cancel::Cancel, http},
};

pub(super) struct Client {
    homeserver: String,
    token_file: PathBuf,
    prompt: Agent,
    patient: Agent,
    limit: RateLimit,
}

impl Answer {
    /// Whether the homeserver turns down the request itself, so that a retry would not help.
    pub(super) fn is_rejection(&self) -> bool {
        (400..500).contains(&self.status) && ![401, 408].contains(&self.status)
    }

    /// The body of a success. `action` is what a failure says could not be done.
    pub(super) fn parsed<T: DeserializeOwned>(self, action: &str) -> RoomResult<T> {
        let code = self.json["errcode"].as_str().unwrap_or_default();
        let code: String = code.chars().filter(char::is_ascii_graphic).take(64).collect();
        match self.status {
            200 => serde_json::from_value(self.json).or_else(|_| {
                unreachable(format_args!("cannot {action}: the answer is not Matrix's"))
            }),
            401 => unreachable(format_args!("the homeserver does not accept the token ({code})")),
            status => unreachable(format!("cannot {action}: {status} {code}").trim_end()),
        }
    }
}

impl Client {
    pub(super) fn new(homeserver: &str, token_file: PathBuf) -> Self {
        Self {
            homeserver: homeserver.trim_end_matches('/').into(),
            token_file,
            prompt: http::client_for(homeserver, Some(REPLY_LIMIT)),
            patient: http::client_for(homeserver, Some(NEWS_WAIT + REPLY_LIMIT)),
            limit: RateLimit::default(),
        }
    }

    pub(super) fn get(&self, path: &str, cancel: &Cancel) -> RoomResult<Answer> {
        self.call(&self.prompt, "GET", path, String::new(), cancel)
    }

    pub(super) fn long_poll(&self, path: &str) -> RoomResult<Answer> {
        self.call(&self.patient, "GET", path, String::new(), &Cancel::default())
    }

    pub(super) fn write(
        &self,
        method: &str,
        path: &str,
        body: &Value,
        cancel: &Cancel,
    ) -> RoomResult<Answer> {
        self.call(&self.prompt, method, path, body.to_string(), cancel)
    }

    fn call(
        &self,
        agent: &Agent,
        method: &str,
        path: &str,
        body: String,
        cancel: &Cancel,
    ) -> RoomResult<Answer> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/_matrix/client/v3{path}", self.homeserver))
            .header("authorization", web::authorization(&self.token_file)?)
            .header("content-type", "application/json")
            .body(body)
            .or_else(unreachable)?;
        self.limit.obey("the homeserver's", cancel, || {
            web::call(agent, &request, &self.homeserver, cancel)
        })
    }
}
