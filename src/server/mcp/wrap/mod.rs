//! `mcp --wrap`: a gate in front of another MCP server. All but its tool calls pass byte for byte.

pub(crate) mod message;

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Write},
    process::{ChildStdin, Command, ExitStatus, Stdio},
    sync::{
        Arc, Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::Value;

use self::message::{Call, FromClient, Response};
use super::PROGRESS_EVERY;
use crate::{
    Error, Result,
    client::{Leave, Reported, ToolCall, ToolGate},
    domains::gate::CommandResult,
    engine::is_plain_name,
    error::Doing,
    system::{cancel::Cancel, mutex::locked, signal_relay::SignalRelay},
    text::escape,
};

/// The server can leave a child behind that holds its output open.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

struct Wrapper {
    gate: ToolGate,
    name: String,
    session: String,
    wait: Duration,
    /// None once it is closed.
    server: Mutex<Option<ChildStdin>>,
    /// By the JSON of their ids.
    calls: Mutex<BTreeMap<String, Stage>>,
    /// Calls that have been let through, and wait for input from the client.
    paused: Mutex<Vec<Paused>>,
    /// Held while a result is being recorded.
    reporting: Mutex<()>,
    closing: Cancel,
}

struct Paused {
    request: String,
    call: Box<Call>,
    state: Value,
}

enum Stage {
    Waiting(Cancel),
    /// The server has it. It holds its request's id.
    Running(String, Box<Call>),
}

/// Serves on standard input and output, until the server ends.
pub(crate) fn serve(
    gate: ToolGate,
    name: String,
    wait: Duration,
    command: &[String],
) -> Result<ExitStatus> {
    if !is_plain_name(&name) {
        return Err(Error::invalid("--wrap takes a name of up to 64 letters, digits, `_` and `-`"));
    }
    let (signals, mut server) = (SignalRelay::start()?, Command::new(&command[0]));
    server.args(&command[1..]).env_remove("WEFTLOG_TOKEN").env_remove("WEFTLOG_TOKEN_FILE");
    let spawned = signals.spawn(server.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let mut child =
        spawned.map_err(|cause| Error::invalid(format!("cannot run {}: {cause}", command[0])))?;
    let session = format!(
        "mcp-{:016x}",
        getrandom::u64().map_err(io::Error::other).doing("name the session")?
    );
    let (server, (calls, paused, reporting, closing)) =
        (Mutex::new(child.stdin.take()), Default::default());
    let wrapper =
        Arc::new(Wrapper { gate, name, session, wait, server, calls, paused, reporting, closing });

    let (of_client, of_server) = (Arc::clone(&wrapper), Arc::clone(&wrapper));
    let (output, (reading, has_ended)) = (child.stdout.take(), mpsc::channel::<()>());
    thread::spawn(move || of_client.hear_client());
    thread::spawn(move || {
        output
            .into_iter()
            .flat_map(|it| lines(BufReader::new(it)))
            .for_each(|line| of_server.hear_server(&line));
        drop(reading);
    });
    let status = signals.wait(&mut child).doing("wait for the server")?;
    wrapper.closing.cancel();
    while has_ended.recv_timeout(OUTPUT_GRACE) == Err(RecvTimeoutError::Timeout)
        && wrapper.reporting.try_lock().is_err()
    {}
    let unanswered = std::mem::take(&mut *locked(&wrapper.calls));
    let running = unanswered
        .into_values()
        .filter_map(|it| if let Stage::Running(request, _) = it { Some(request) } else { None });
    for request in running.chain(locked(&wrapper.paused).drain(..).map(|it| it.request)) {
        wrapper.report(&request, CommandResult::Unknown, "the server gave no answer");
    }
    Ok(status)
}

/// Each with its line ending.
fn lines(mut input: impl BufRead) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).is_ok_and(|length| length > 0).then_some(line)
    })
}

/// A client that has gone closes its other pipe too, which ends the wrapper.
fn to_client(line: &[u8]) {
    let mut client = io::stdout().lock();
    let _ = client.write_all(line).and_then(|()| client.flush());
}

fn tell_client(message: &Value) {
    to_client((escape::json(message) + "\n").as_bytes());
}

impl Wrapper {
    fn to_server(&self, line: &[u8]) -> bool {
        locked(&self.server).as_mut().is_some_and(|it| it.write_all(line).is_ok())
    }

    fn hear_client(self: Arc<Self>) {
        let mut waits: Vec<JoinHandle<()>> = Vec::new();
        for line in lines(io::stdin().lock()).filter(|line| !line.trim_ascii().is_empty()) {
            waits.retain(|wait| !wait.is_finished());
            match message::from_client(&line) {
                FromClient::Call(call) => waits.extend(self.hear_call(call, line)),
                FromClient::Cancel(id) if self.cancel_waiting(&id) => {}
                FromClient::Cancel(_) | FromClient::Other => drop(self.to_server(&line)),
                FromClient::Refused(answer) => tell_client(&answer),
            }
        }
        self.closing.cancel();
        waits.into_iter().for_each(|wait| drop(wait.join()));
        *locked(&self.server) = None;
    }

    /// Says whether that call was waiting, so that the server has never heard of it.
    fn cancel_waiting(&self, id: &Value) -> bool {
        let (mut calls, key) = (locked(&self.calls), id.to_string());
        let Some(Stage::Waiting(cancel)) = calls.get(&key) else { return false };
        cancel.cancel();
        calls.remove(&key).is_some()
    }

    /// Only a call that waits for people gets a thread, so the others keep their order.
    fn hear_call(self: &Arc<Self>, call: Call, line: Vec<u8>) -> Option<JoinHandle<()>> {
        let (key, cancel) = (call.id.to_string(), self.closing.child());
        if locked(&self.calls).contains_key(&key) {
            tell_client(&message::error(&call.id, message::INVALID_REQUEST, "that id is in use"));
            return None;
        }
        locked(&self.calls).insert(key, Stage::Waiting(cancel.clone()));
        let asked = ToolCall {
            name: format!("{}.{}", self.name, call.tool),
            args: call.arguments.clone(),
            session: Some(self.session.clone()),
            ..ToolCall::default()
        };
        match self.resume(&call).unwrap_or_else(|| self.gate.ask(&asked)) {
            Leave::Pending { request } => {
                let this = Arc::clone(self);
                Some(thread::spawn(move || {
                    let wait = || this.gate.wait(&asked, request.clone(), this.wait, &cancel);
                    this.conclude(&call, &line, with_progress(&call, &request, wait));
                }))
            }
            leave => {
                self.conclude(&call, &line, leave);
                None
            }
        }
    }

    /// The same call with the input that the server asked for is no new call.
    fn resume(&self, call: &Call) -> Option<Leave> {
        let mut paused = locked(&self.paused);
        let at = paused.iter().position(|it| {
            call.continues.as_ref() == Some(&it.state) && call.is_same_as(&it.call)
        })?;
        Some(Leave::Given { request: paused.remove(at).request, is_observed: false })
    }

    fn conclude(&self, call: &Call, line: &[u8], leave: Leave) {
        // The server's pipe is taken first, so that a cancellation cannot overtake its call.
        let (mut server, key) = (locked(&self.server), call.id.to_string());
        let mut calls = locked(&self.calls);
        let is_wanted = calls.remove(&key).is_some();
        if is_wanted && let Leave::Given { request, .. } = &leave {
            calls.insert(key, Stage::Running(request.clone(), call.clone().into()));
            drop(calls);
            // If the server has gone, the call is reported with the others that it left.
            return drop(server.as_mut().map(|it| it.write_all(line)));
        }
        drop((calls, server));
        match leave {
            leave if is_wanted => {
                leave.or_advice().err().iter().for_each(|words| tell_client(&call.refusal(words)))
            }
            Leave::Given { request, .. } => {
                self.report(&request, CommandResult::Failed, "it was cancelled before it started")
            }
            Leave::Pending { request } => self.gate.withdraw(&request),
            Leave::Blocked(_) => {}
        }
    }

    /// A result is recorded before the client has it, since the client may then end this process.
    fn hear_server(&self, line: &[u8]) {
        let _reporting = locked(&self.reporting);
        if let Some(response) = Response::parse(line)
            && let Some(Stage::Running(request, call)) = self.take_running(&response.id)
        {
            match response.awaited_state() {
                Some(state) => locked(&self.paused).push(Paused { request, call, state }),
                None => {
                    let (result, output) = response.outcome();
                    self.report(&request, result, &output);
                }
            }
        }
        to_client(line);
    }

    fn take_running(&self, id: &Value) -> Option<Stage> {
        let (mut calls, key) = (locked(&self.calls), id.to_string());
        matches!(calls.get(&key)?, Stage::Running(..)).then(|| calls.remove(&key))?
    }

    fn report(&self, request: &str, result: CommandResult, output: &str) {
        if let Err(cause) = self.gate.report(Reported::Request(request), result, output) {
            tracing::warn!("{request}: {cause}");
        }
    }
}

fn with_progress(call: &Call, request: &str, wait: impl FnOnce() -> Leave) -> Leave {
    let Some(token) = &call.progress_token else { return wait() };
    thread::scope(|scope| {
        let (_waiting, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            for count in 1.. {
                tell_client(&message::progress(token, count, request));
                if done.recv_timeout(PROGRESS_EVERY) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        wait()
    })
}
