//! What calls to any chat's HTTP API share: a token in a file, giving up when told to, and a rate limit.

use std::{
    fs,
    path::Path,
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::{
    Agent,
    http::{HeaderMap, Request},
};

use super::{CANCEL_POLL, RoomResult, json::shallow, pause, unreachable};
use crate::{
    system::{backoff::Backoff, cancel::Cancel, mutex::locked},
    text::secrets,
};

/// A page of 100 events, each at Matrix's limit of 64 KiB, fits.
const ANSWER_BYTES_MAX: u64 = 32 << 20;
/// The most that one call waits for a rate limit. A longer one makes the room unreachable.
const BACK_OFF_MAX: Duration = Duration::from_secs(20);
/// The bounds on the pause that a 429 asks for.
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(100), max: Duration::from_secs(3600) };

pub(super) struct Answer {
    pub status: u16,
    pub json: Value,
    headers: HeaderMap,
}

impl Answer {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The pause that a 429 asks for. Matrix's field is more exact than the header.
    pub(super) fn retry_after(&self, failures: u32) -> Duration {
        let asked = self.json["retry_after_ms"].as_u64().map(Duration::from_millis);
        let asked =
            asked.or_else(|| self.header("retry-after")?.parse().ok().map(Duration::from_secs));
        asked.unwrap_or_default().clamp(RETRY.after(failures), RETRY.max)
    }
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// It is read for each call, so that a token can be replaced while a server runs.
pub(super) fn authorization(token_file: &Path) -> RoomResult<String> {
    let path = token_file.display().to_string();
    if secrets::mask(&path) != path && !token_file.exists() {
        return unreachable("the configuration has a token where the name of its file belongs");
    }
    let text = fs::read_to_string(token_file)
        .or_else(|cause| unreachable(format_args!("cannot read {path}: {cause}")))?;
    match text.trim_start_matches('\u{feff}').trim() {
        token if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Ok(format!("Bearer {token}"))
        }
        _ => unreachable(format_args!("{path} has to hold an access token and nothing else")),
    }
}

/// When a chat may next be called.
#[derive(Default)]
pub(super) struct RateLimit(Mutex<Option<Instant>>);

impl RateLimit {
    pub(super) fn left(&self) -> Duration {
        locked(&self.0).map(|it| it.saturating_duration_since(Instant::now())).unwrap_or_default()
    }

    pub(super) fn hold_for(&self, length: Duration) {
        *locked(&self.0) = Some(Instant::now() + length);
    }

    /// Repeats a call for as long as it is answered with 429. `whose` names the chat in an error.
    pub(super) fn obey(
        &self,
        whose: &str,
        cancel: &Cancel,
        call: impl Fn() -> RoomResult<Answer>,
    ) -> RoomResult<Answer> {
        let (started, mut failures) = (Instant::now(), 0);
        loop {
            let wait = self.left();
            if !wait.is_zero() && started.elapsed() + wait > BACK_OFF_MAX {
                return unreachable(format_args!(
                    "{whose} rate limit holds for {} s",
                    wait.as_secs() + 1
                ));
            }
            pause(wait, cancel)?;
            let answer = call()?;
            if answer.status != 429 {
                return Ok(answer);
            }
            failures += 1;
            self.hold_for(answer.retry_after(failures));
        }
    }
}

/// `address` names the chat in an error.
pub(super) fn call(
    agent: &Agent,
    request: &Request<String>,
    address: &str,
    cancel: &Cancel,
) -> RoomResult<Answer> {
    let ((done, answered), agent, request) = (mpsc::channel(), agent.clone(), request.clone());
    thread::spawn(move || done.send(perform(&agent, request)).is_ok());
    loop {
        match answered.recv_timeout(CANCEL_POLL) {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(cause)) => return unreachable(format_args!("{address}: {cause}")),
            Err(mpsc::RecvTimeoutError::Timeout) => cancel.check()?,
            Err(cause) => return unreachable(cause),
        }
    }
}

fn perform(agent: &Agent, request: Request<String>) -> Result<Answer, ureq::Error> {
    let mut response = match request.body().is_empty() && request.method() == "GET" {
        true => agent.run(request.map(drop)),
        false => agent.run(request),
    }?;
    let bytes = response.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_vec()?;
    Ok(Answer {
        status: response.status().as_u16(),
        json: shallow(&bytes),
        headers: std::mem::take(response.headers_mut()),
    })
}
