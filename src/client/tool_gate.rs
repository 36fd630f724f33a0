//! Asking for one tool call, waiting for people, and reporting, as `exec`, the hooks and `mcp --wrap` do.
//!
//! Every step has a time limit, and anything but a clear yes blocks the call.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::Backend;
use crate::{
    Error, Result,
    domains::{
        common::operations::{Operation, registry::entry},
        gate::CommandResult,
        requests::operations::{ReportDone, RequestTool, WithdrawRequest},
    },
    system::cancel::{Cancel, within},
    text::{excerpt::excerpt, secrets},
};

/// How long the gate may take over a call, beyond any wait for people.
const ANSWER_LIMIT: Duration = Duration::from_secs(15);
/// Each round of waiting is recorded, so they are long.
const ROUND_SECS_MAX: u64 = 600;
/// A wait outlasts a server's restart.
const OUTAGE_MAX: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const REASON_CHARS_MAX: usize = 1000;
const OUTPUT_BYTES_MAX: usize = 4 << 10;

#[derive(Clone)]
pub(crate) struct ToolGate {
    backend: Arc<Backend>,
    agent: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct ToolCall {
    pub name: String,
    /// A JSON object.
    pub args: String,
    pub session: Option<String>,
    pub reason: String,
    pub call_id: Option<String>,
}

pub(crate) enum Leave {
    /// `is_observed` says that the policy's verdict was not enforced.
    Given {
        request: String,
        is_observed: bool,
    },
    Pending {
        request: String,
    },
    /// It holds a sentence for the caller.
    Blocked(String),
}

/// Which call a report is about.
pub(crate) enum Reported<'a> {
    Request(&'a str),
    CallId(&'a str),
}

impl Leave {
    pub(crate) fn undecided(cause: impl std::fmt::Display) -> Self {
        Self::Blocked(format!("weftlog could not decide, so this call did not run: {cause}"))
    }

    /// The request that was used, or else what to tell a model.
    pub(crate) fn or_advice(self) -> Result<String, String> {
        match self {
            Self::Given { request, .. } => Ok(request),
            Self::Pending { request } => Err(format!(
                "weftlog: {request} is waiting for a person's approval, so this call has not run. To go on waiting, make exactly the same call again: it runs once it is approved. Do not work around it."
            )),
            Self::Blocked(words) => Err(words),
        }
    }

    fn of(answer: &Result<Value, Value>) -> Self {
        let (Ok(json) | Err(json)) = answer;
        let (request, message) = (
            json["request"].as_str().map(Into::into),
            json["message"].as_str().unwrap_or("its answer is not understood"),
        );
        match (answer, json["code"].as_str(), request) {
            (Ok(_), _, Some(request)) if json["state"] == "used" => {
                Self::Given { request, is_observed: !json["observed"].is_null() }
            }
            (Err(_), Some("approval-required"), Some(request)) => Self::Pending { request },
            (Err(_), Some(code), _) => {
                Self::Blocked(format!("weftlog refused this call ({code}): {message}"))
            }
            _ => Self::undecided(message),
        }
    }
}

fn may_pass(problem: &Value) -> bool {
    problem["code"] == "transport-unavailable"
        || ["unavailable", "busy", "rate-limited"].iter().any(|it| problem["error"] == *it)
}

impl ToolGate {
    /// With no `agent`, a server goes by its token's name.
    pub(crate) fn new(backend: Backend, agent: Option<String>) -> Self {
        Self { backend: Arc::new(backend), agent }
    }

    /// The error is a refusal or an error, as JSON.
    fn perform<O: Operation>(
        &self,
        arguments: Value,
        wait_secs: u64,
        cancel: &Cancel,
    ) -> Result<Value, Value> {
        let (Self { backend, agent }, cancel) = (self.clone(), cancel.child());
        let (arguments, own) = (arguments.as_object().cloned().unwrap_or_default(), cancel.clone());
        // The whole registry would take longer to build than the call does.
        let step = move || {
            backend.perform(&entry::<O>(), arguments, agent.as_deref().unwrap_or("agent"), own)
        };
        let answer = within(ANSWER_LIMIT + Duration::from_secs(wait_secs), step).flatten();
        cancel.cancel();
        answer.unwrap_or_else(|error| Err(error.to_json()))
    }

    fn request(
        &self,
        call: &ToolCall,
        resume: Option<&str>,
        wait: u64,
        cancel: &Cancel,
    ) -> Result<Value, Value> {
        let ToolCall { name, args, session, reason, call_id } = call;
        let reason = excerpt(
            &secrets::mask(reason).split_whitespace().collect::<Vec<_>>().join(" "),
            REASON_CHARS_MAX,
        );
        let arguments = json!({
            "name": name, "args": args, "agent": self.agent, "session": session, "reason": reason,
            "call_id": call_id, "resume": resume, "wait": wait,
        });
        self.perform::<RequestTool>(arguments, wait, cancel)
    }

    /// It does not wait for people.
    pub(crate) fn ask(&self, call: &ToolCall) -> Leave {
        let leave = Leave::of(&self.request(call, None, 0, &Cancel::default()));
        matches!(leave, Leave::Pending { .. }).then(|| self.tell_the_room());
        leave
    }

    /// Waits for people to decide on a pending request, until `limit` has passed or it is cancelled.
    pub(crate) fn wait(
        &self,
        call: &ToolCall,
        request: String,
        limit: Duration,
        cancel: &Cancel,
    ) -> Leave {
        let (started, mut failing_since, mut leave) =
            (Instant::now(), None, Leave::Pending { request: request.clone() });
        let mut request = request;
        while !cancel.is_cancelled() && started.elapsed() < limit {
            let secs = limit.saturating_sub(started.elapsed()).as_secs_f64().ceil() as u64;
            let answer = self.request(call, Some(&request), secs.min(ROUND_SECS_MAX), cancel);
            if answer.is_err() && cancel.is_cancelled() {
                return Leave::Pending { request };
            }
            leave = Leave::of(&answer);
            match (&leave, answer) {
                (Leave::Pending { request: own }, _) => {
                    (request, failing_since) = (own.clone(), None)
                }
                (_, Err(problem))
                    if may_pass(&problem)
                        && failing_since.get_or_insert_with(Instant::now).elapsed()
                            < OUTAGE_MAX =>
                {
                    thread::sleep(RETRY_PAUSE)
                }
                _ => break,
            }
        }
        leave
    }

    /// For a caller that no longer wants its call. A request that cannot be withdrawn expires.
    pub(crate) fn withdraw(&self, request: &str) {
        match self.perform::<WithdrawRequest>(json!({"id": request}), 0, &Cancel::default()) {
            Ok(_) => self.tell_the_room(),
            Err(problem) => tracing::warn!("{request} is not withdrawn: {}", problem["message"]),
        }
    }

    /// A call that was never let through, or that has its result, needs none.
    pub(crate) fn report(
        &self,
        about: Reported,
        result: CommandResult,
        output: &str,
    ) -> Result<()> {
        let mut arguments =
            json!({"agent": self.agent, "output": tail(output), result.to_string(): true});
        match about {
            Reported::Request(id) => arguments["id"] = id.into(),
            Reported::CallId(id) => arguments["call_id"] = id.into(),
        }
        match self.perform::<ReportDone>(arguments, 0, &Cancel::default()) {
            Ok(done) => {
                (done["approvers"] != json!([])).then(|| self.tell_the_room());
                Ok(())
            }
            Err(problem)
                if problem["code"] == "request-unknown" || problem["code"] == "request-settled" =>
            {
                Ok(())
            }
            Err(problem) => Err(Error::Unavailable(format!(
                "the result is not recorded: {}",
                problem["message"].as_str().unwrap_or_default()
            ))),
        }
    }

    fn tell_the_room(&self) {
        let backend = Arc::clone(&self.backend);
        if let Err(cause) = within(ANSWER_LIMIT, move || backend.tell_the_room()) {
            tracing::warn!("the room has not been told yet: {cause}");
        }
    }
}

/// The end of some output. It is masked first, since a cut could part a secret from its name.
fn tail(output: &str) -> String {
    if output.len() <= OUTPUT_BYTES_MAX {
        return output.into();
    }
    let masked = secrets::mask(output);
    let dropped = masked.ceil_char_boundary(masked.len().saturating_sub(OUTPUT_BYTES_MAX));
    format!("({dropped} earlier bytes are not kept)\n{}", &masked[dropped..])
}
