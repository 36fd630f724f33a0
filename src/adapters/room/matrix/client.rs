//! Calls to a homeserver's client-server API, which back off when it says 429.

use std::{
    fs,
    path::PathBuf,
    sync::{Mutex, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::{Agent, http::Request};

use crate::{
    adapters::room::{
        CANCEL_POLL, NEWS_WAIT, REPLY_LIMIT, RoomResult, json::shallow, pause, unreachable,
    },
    system::{backoff::Backoff, cancel::Cancel, http},
};

/// A page of 100 events, each at Matrix's limit of 64 KiB, fits.
const ANSWER_BYTES_MAX: u64 = 32 << 20;
/// The most that one call waits for a rate limit. A longer one makes the room unreachable.
const BACK_OFF_MAX: Duration = Duration::from_secs(20);
/// The bounds on the pause that a 429 asks for.
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(100), max: Duration::from_secs(3600) };

pub(super) struct Client {
    homeserver: String,
    token_file: PathBuf,
    prompt: Agent,
    patient: Agent,
    /// When the homeserver last said to come back.
    not_before: Mutex<Instant>,
}

pub(super) struct Answer {
    pub status: u16,
    pub json: Value,
    retry_after_secs: Option<u64>,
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

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Client {
    pub(super) fn new(homeserver: &str, token_file: PathBuf) -> Self {
        Self {
            homeserver: homeserver.trim_end_matches('/').into(),
            token_file,
            prompt: http::client_for(homeserver, Some(REPLY_LIMIT)),
            patient: http::client_for(homeserver, Some(NEWS_WAIT + REPLY_LIMIT)),
            not_before: Mutex::new(Instant::now()),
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
            .header("authorization", format!("Bearer {}", self.token()?))
            .header("content-type", "application/json")
            .body(body)
            .or_else(unreachable)?;
        let not_before = || self.not_before.lock().unwrap_or_else(PoisonError::into_inner);
        let (give_up, mut failures) = (Instant::now() + BACK_OFF_MAX, 0);
        loop {
            let due = *not_before();
            let wait = due.saturating_duration_since(Instant::now());
            if due > give_up {
                let secs = wait.as_secs() + 1;
                return unreachable(format_args!("the homeserver's rate limit holds for {secs} s"));
            }
            pause(wait, cancel)?;
            let answer = self.interruptibly(agent.clone(), request.clone(), cancel)?;
            if answer.status != 429 {
                return Ok(answer);
            }
            // The header is the current way to say it, and the field is the exact one.
            let asked = answer.json["retry_after_ms"].as_u64().map(Duration::from_millis);
            let asked = asked.or(answer.retry_after_secs.map(Duration::from_secs));
            failures += 1;
            *not_before() =
                Instant::now() + asked.unwrap_or_default().clamp(RETRY.after(failures), RETRY.max);
        }
    }

    /// It is read for each call, so that a token can be replaced while a server runs.
    fn token(&self) -> RoomResult<String> {
        let path = self.token_file.display();
        let text = fs::read_to_string(&self.token_file)
            .or_else(|cause| unreachable(format_args!("cannot read {path}: {cause}")))?;
        match text.trim() {
            token if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(token.into())
            }
            _ => unreachable(format_args!("{path} has to hold an access token and nothing else")),
        }
    }

    fn interruptibly(
        &self,
        agent: Agent,
        request: Request<String>,
        cancel: &Cancel,
    ) -> RoomResult<Answer> {
        let (done, answered) = mpsc::channel();
        thread::spawn(move || done.send(perform(&agent, request)).is_ok());
        loop {
            match answered.recv_timeout(CANCEL_POLL) {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(cause)) => return unreachable(format_args!("{}: {cause}", self.homeserver)),
                Err(mpsc::RecvTimeoutError::Timeout) => cancel.check()?,
                Err(cause) => return unreachable(cause),
            }
        }
    }
}

fn perform(agent: &Agent, request: Request<String>) -> Result<Answer, ureq::Error> {
    let mut response = match request.body().is_empty() {
        true => agent.run(request.map(drop)),
        false => agent.run(request),
    }?;
    let retry_after = response.headers().get("retry-after");
    let retry_after_secs = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
    let bytes = response.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_vec()?;
    Ok(Answer { status: response.status().as_u16(), json: shallow(&bytes), retry_after_secs })
}
