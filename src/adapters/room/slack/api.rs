//! Calls to Slack's Web API, with one token.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use ureq::{Agent, http::Request};

use crate::{
    adapters::room::{
        REPLY_LIMIT, RoomResult, unreachable,
        web::{self, Answer, RateLimit, encoded},
    },
    system::{cancel::Cancel, http, mutex::locked},
    text::excerpt::excerpt,
};

const PAGE_MESSAGES: &str = "500";

pub(super) struct Api {
    pub url: String,
    pub token_file: PathBuf,
    agent: Agent,
    /// Slack limits each method by itself.
    limits: Mutex<BTreeMap<&'static str, Arc<RateLimit>>>,
}

pub(super) type Fields<'a> = [(&'a str, &'a str)];

/// Slack's word for what went wrong.
pub(super) fn error_of(answer: &Answer) -> &str {
    answer.json["error"].as_str().unwrap_or_default()
}

impl Api {
    pub(super) fn new(url: &str, token_file: PathBuf) -> Self {
        Self {
            url: url.trim_end_matches('/').into(),
            token_file,
            agent: http::client_for(url, Some(REPLY_LIMIT)),
            limits: Mutex::default(),
        }
    }

    pub(super) fn limit(&self, method: &'static str) -> Arc<RateLimit> {
        Arc::clone(locked(&self.limits).entry(method).or_default())
    }

    /// One try, whatever the rate limit.
    pub(super) fn try_once(
        &self,
        method: &str,
        fields: &Fields,
        cancel: &Cancel,
    ) -> RoomResult<Answer> {
        let pairs: Vec<String> =
            fields.iter().map(|(name, value)| format!("{name}={}", encoded(value))).collect();
        let request = Request::post(format!("{}/{method}", self.url))
            .header("authorization", web::authorization(&self.token_file)?)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(pairs.join("&"));
        web::call(&self.agent, &request.or_else(unreachable)?, &self.url, cancel)
    }

    /// It waits out a short rate limit.
    pub(super) fn call(
        &self,
        method: &'static str,
        fields: &Fields,
        cancel: &Cancel,
    ) -> RoomResult<Answer> {
        self.limit(method).obey("Slack's", cancel, || self.try_once(method, fields, cancel))
    }

    /// The body of a success. A failure names its remedy.
    pub(super) fn accepted(&self, method: &str, answer: Answer) -> RoomResult<Value> {
        let (error, file) = (excerpt(error_of(&answer), 64), self.token_file.display());
        unreachable(match error.as_str() {
            _ if answer.status == 200 && answer.json["ok"] == true => return Ok(answer.json),
            "invalid_auth" | "not_authed" | "token_revoked" | "token_expired"
            | "account_inactive" => {
                format!("Slack does not accept the token in {file} ({error}); make a new one")
            }
            "not_allowed_token_type" => format!(
                "{file} holds the wrong kind of token ({error}); the bot's starts with xoxb-, and the app's with xapp-"
            ),
            "missing_scope" => {
                return self.lacks_scope(answer.json["needed"].as_str().unwrap_or("one"));
            }
            "not_in_channel" | "channel_not_found" => format!(
                "the app is not in that channel ({error}); check its id, and send `/invite @weftlog` there"
            ),
            "" => format!("Slack's {method} failed with status {}", answer.status),
            _ => format!("Slack's {method} failed: {error}"),
        })
    }

    pub(super) fn lacks_scope<T>(&self, scope: &str) -> RoomResult<T> {
        unreachable(format_args!(
            "the token in {} lacks the scope {} (missing_scope); add it, and install the app again",
            self.token_file.display(),
            excerpt(scope, 200)
        ))
    }

    /// The messages of every page. A thread that is gone has none.
    pub(super) fn messages(
        &self,
        method: &'static str,
        fields: &Fields,
        cancel: &Cancel,
    ) -> RoomResult<Vec<Value>> {
        let (mut messages, mut cursor) = (Vec::new(), String::new());
        loop {
            let paging = [("limit", PAGE_MESSAGES), ("cursor", &cursor)];
            let answer = self.call(
                method,
                &[fields, &paging[..1 + usize::from(!cursor.is_empty())]].concat(),
                cancel,
            )?;
            if error_of(&answer) == "thread_not_found" {
                return Ok(messages);
            }
            let mut page = self.accepted(method, answer)?;
            let Value::Array(own) = page["messages"].take() else {
                return unreachable(format_args!("Slack's {method} gave no `messages`"));
            };
            messages.extend(own);
            match page["response_metadata"]["next_cursor"]
                .as_str()
                .filter(|next| !next.is_empty() && *next != cursor)
            {
                Some(next) => cursor = next.into(),
                None if page["has_more"] == true => {
                    return unreachable(format_args!(
                        "Slack's {method} has more, and gave no cursor"
                    ));
                }
                None => return Ok(messages),
            }
        }
    }
}
