//! A client of C2SP's `tlog-witness` protocol.

use std::{io::Read, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Error, Result, engine::WitnessKey, system::http, text::excerpt::excerpt};

const REPLY_LIMIT: Duration = Duration::from_secs(10);
const REPLY_BYTES_MAX: u64 = 64 << 10;

/// A witness that cosigns checkpoints.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WitnessSettings {
    /// What comes before `/add-checkpoint`.
    pub url: String,
    /// Its verifier key, as `NAME+ID+KEY`.
    pub key: String,
}

pub(crate) enum Reply {
    /// Signature lines, which are not checked yet.
    Signed(String),
    /// It has seen this many events, and not the number that it was told.
    HasSeen(u64),
    Refused(String),
    Unreachable(String),
}

impl WitnessSettings {
    pub(crate) fn checked_key(&self) -> Result<WitnessKey> {
        if !self.url.starts_with("http://") && !self.url.starts_with("https://") {
            return Err(Error::invalid("`witnesses.url` has to start with http:// or https://"));
        }
        self.key.parse().map_err(|cause: Error| cause.within("`witnesses.key`"))
    }

    pub(crate) fn add_checkpoint(&self, body: &str) -> Reply {
        let url = format!(
            "{}/add-checkpoint",
            self.url.trim_end_matches('/').trim_end_matches("/add-checkpoint")
        );
        let (mut response, mut bytes) =
            match http::client_for(&url, Some(REPLY_LIMIT)).post(&url).send(body) {
                Ok(response) => (response, Vec::new()),
                Err(cause) => return Reply::Unreachable(cause.to_string()),
            };
        if let Err(cause) =
            response.body_mut().as_reader().take(REPLY_BYTES_MAX).read_to_end(&mut bytes)
        {
            return Reply::Unreachable(cause.to_string());
        }
        let (status, text) = (response.status().as_u16(), String::from_utf8_lossy(&bytes));
        let meaning = match status {
            200 => return Reply::Signed(text.into()),
            409 if let Ok(size) = text.trim().parse() => return Reply::HasSeen(size),
            409 | 422 => {
                "this log does not continue the one that it has cosigned, so history has forked"
            }
            403 => "it does not know the key that signed the checkpoint",
            404 => "it does not know this ledger, or the URL is wrong",
            400 => "it takes the request for malformed",
            _ => return Reply::Unreachable(format!("it answered with status {status}")),
        };
        Reply::Refused(format!("{meaning} (status {status}: {})", excerpt(text.trim(), 200)))
    }
}
