//! One persona's connection to safehoused.

use std::{io::ErrorKind, path::Path, time::Instant};

use serde_json::{Value, json};

use crate::{
    adapters::room::{NEWS_WAIT, REPLY_LIMIT, RoomResult, json::shallow, unreachable},
    system::{cancel::Cancel, socket::Lines},
};

const ERROR_CHARS_MAX: usize = 200;

pub(super) struct Connection {
    lines: Lines,
    cancel: Cancel,
    last_id: u64,
    has_been_pushed: bool,
    /// The Matrix account that every persona of this safehoused speaks through.
    pub user_id: String,
}

fn failed<T>(op: &str, cause: &dyn std::fmt::Display) -> RoomResult<T> {
    unreachable(format_args!("safehoused failed `{op}`: {cause}"))
}

impl Connection {
    pub(super) fn open(socket: &Path, persona: &str, cancel: &Cancel) -> RoomResult<Self> {
        let lines = Lines::connect(socket).or_else(|cause| {
            unreachable(format_args!(
                "cannot connect to safehoused at {}: {cause}",
                socket.display()
            ))
        })?;
        let (cancel, user_id) = (cancel.clone(), String::new());
        let mut connection = Self { lines, cancel, last_id: 0, has_been_pushed: false, user_id };
        let hello = connection.call("hello", json!({"persona": persona}))?;
        let Some(user_id) = hello["user_id"].as_str() else {
            return unreachable("safehoused did not name its account");
        };
        Ok(Self { user_id: user_id.into(), ..connection })
    }

    pub(super) fn call(&mut self, op: &str, request: Value) -> RoomResult<Value> {
        self.try_call(op, request)?.or_else(|error| failed(op, &error))
    }

    /// Posts in the room. Says whether the homeserver took it, or never will.
    pub(super) fn send(&mut self, request: Value) -> RoomResult<bool> {
        match self.try_call("send", request)? {
            Ok(_) => Ok(true),
            // safehoused passes on the homeserver's answer as prose. A proxy's has only a status.
            Err(error) if ["M_TOO_LARGE", "[413"].iter().any(|it| error.contains(it)) => Ok(false),
            Err(error) => failed("send", &error),
        }
    }

    /// The inner error is safehoused's own.
    fn try_call(&mut self, op: &str, mut request: Value) -> RoomResult<Result<Value, String>> {
        self.last_id += 1;
        (request["op"], request["id"]) = (json!(op), json!(self.last_id));
        if let Err(cause) = self.lines.write(&request) {
            return failed(op, &cause);
        }
        let deadline = Instant::now() + REPLY_LIMIT;
        loop {
            let reply = match self.lines.read(deadline, &self.cancel) {
                Ok(line) => shallow(&line),
                Err(cause) => {
                    return self.cancel.check().map_err(Into::into).and(failed(op, &cause));
                }
            };
            let error = reply["error"].as_str().unwrap_or("its answer cannot be read");
            match reply["ok"].as_bool() {
                _ if reply.get("event").is_some() => self.has_been_pushed = true,
                Some(true) if reply["id"] == self.last_id => return Ok(Ok(reply)),
                _ if error.contains("not in allowlist") => {
                    let persona = request["persona"].as_str().unwrap_or_default();
                    return Ok(Err(format!("add `{persona}` to `personas` in its configuration")));
                }
                _ => return Ok(Err(error.chars().take(ERROR_CHARS_MAX).collect())),
            }
        }
    }

    /// Returns at the first push since it connected, or after [`NEWS_WAIT`].
    pub(super) fn await_push(mut self) -> RoomResult<()> {
        if self.has_been_pushed {
            return Ok(());
        }
        match self.lines.read(Instant::now() + NEWS_WAIT, &self.cancel) {
            Err(cause) if cause.kind() != ErrorKind::TimedOut => unreachable(cause),
            _ => Ok(()),
        }
    }
}
