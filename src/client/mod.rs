//! Calling a server: how it is found, and what the CLI and MCP send it.

mod backend;
mod presence;
mod protocol;
mod tool_gate;

use std::{
    io::{self, BufReader, Cursor, Read},
    path::Path,
};

pub(crate) use backend::Backend;
pub(crate) use presence::Presence;
pub(crate) use protocol::{Call, Frame};
use serde_json::{Map, Value};
pub(crate) use tool_gate::{Leave, Reported, ToolCall, ToolGate};
use ureq::{
    Body, RequestBuilder, SendBody,
    http::Response,
    tls::{Certificate, RootCerts},
};

use crate::{
    Error, Result,
    adapters::certificates::read_certificates,
    domains::common::operations::registry::Entry,
    system::{cancel::Cancel, http, user::system_user},
    time::Timestamp,
};

/// With the server's own token, the system user whom events name, in hex.
pub(crate) const USER_HEADER: &str = "weftlog-user";
/// The time, for a ledger with a manual clock.
pub(crate) const NOW_HEADER: &str = "weftlog-now";
/// After the server's own token come this and an agent's name, to have only that agent's rights.
/// A server that does not know this form refuses the token.
pub(crate) const AS_AGENT: &str = "/as/";

#[derive(Clone)]
pub(crate) struct Client {
    url: String,
    token: String,
    /// It was found through the ledger's directory, whose writer is an operator.
    pub is_local: bool,
    roots: RootCerts,
}

/// A file to send, with its length.
pub(crate) type Upload = (Box<dyn Read>, u64);

impl Client {
    /// With `authorities`, it trusts the certificates in that file, and no public one.
    pub(crate) fn remote(url: &str, token: String, authorities: Option<&Path>) -> Result<Self> {
        let own = authorities.map(read_certificates).transpose()?;
        let roots = own.map_or(RootCerts::WebPki, |own| {
            own.iter().map(|it| Certificate::from_der(it).to_owned()).into()
        });
        Ok(Self { url: url.trim_end_matches('/').into(), token, is_local: false, roots })
    }

    pub(crate) fn local(Presence { url, token }: Presence) -> Self {
        Self { url, token, is_local: true, roots: RootCerts::WebPki }
    }

    pub(crate) fn local_agent(Presence { url, token }: Presence, agent: &str) -> Self {
        Self {
            url,
            token: [&token, AS_AGENT, agent].concat(),
            is_local: true,
            roots: RootCerts::WebPki,
        }
    }

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let request = request.header("authorization", format!("Bearer {}", self.token));
        if self.is_local {
            request.header(USER_HEADER, hex::encode(system_user()))
        } else {
            request
        }
    }

    pub(crate) fn get(&self, route: &str) -> Result<Value> {
        let request = http::client_trusting(&self.url, self.roots.clone())
            .get(format!("{}{route}", self.url));
        let reader = self.accepted(self.authorized(request).call())?.into_body().into_reader();
        serde_json::from_reader(reader).map_err(|cause| self.unreachable(cause))
    }

    /// Calls an operation's route. The inner error is the server's refusal or error, as JSON.
    pub(crate) fn run(
        &self,
        entry: &Entry,
        arguments: Map<String, Value>,
        now: Option<Timestamp>,
        cancel: Cancel,
    ) -> Result<Result<Value, Value>> {
        let client = http::cancellable_client_for(&self.url, self.roots.clone(), move || {
            cancel.is_cancelled()
        });
        let url = format!("{}{}", self.url, entry.path());
        let mut request = match entry.takes_post() {
            true => client.post(url).header("expect", "100-continue"),
            false => {
                client.get(url).query_pairs(entry.fields.query_pairs(&arguments)).force_send_body()
            }
        };
        if let Some(now) = now {
            request = request.header(NOW_HEADER, now.to_string());
        }
        let body =
            if entry.takes_post() { Value::from(arguments).to_string() } else { String::new() };
        let failed = |cause: &dyn std::fmt::Display| {
            self.unreachable(format_args!("{cause}; the call may have taken effect"))
        };
        let response =
            self.authorized(request).send(body).map_err(|cause| self.unreachable(cause))?;
        let status = response.status();
        match serde_json::from_reader::<_, Value>(BufReader::new(
            response.into_body().into_reader(),
        )) {
            Ok(reply) if status.is_success() => Ok(Ok(reply)),
            Ok(problem) if status == 401 => {
                Err(Error::Forbidden(problem["message"].as_str().unwrap_or_default().into()))
            }
            Ok(problem) if problem["ok"] == false => Ok(Err(problem)),
            Err(cause) if status.is_success() => Err(failed(&cause)),
            _ => Err(failed(&status)),
        }
    }

    /// Runs a command line, and passes on each frame of the answer.
    /// It stops early, and well, if `emit` fails.
    pub(crate) fn call(
        &self,
        mut call: Call,
        files: Vec<(String, Upload)>,
        emit: &dyn Fn(Frame) -> io::Result<()>,
    ) -> Result<()> {
        call.files = files.iter().map(|(name, (_, length))| (name.clone(), *length)).collect();
        let line = Box::new(Cursor::new(format!("{}\n", serde_json::json!(call))));
        let chain = |body: Box<dyn Read>, (_, (file, length)): (String, Upload)| {
            Box::new(body.chain(file.take(length))) as Box<dyn Read>
        };
        let mut body = files.into_iter().fold(line as Box<dyn Read>, chain);
        let request = http::client_trusting(&self.url, self.roots.clone())
            .post(format!("{}/v1/cli", self.url));
        // Otherwise a refusal before the body is read could show only as a broken pipe.
        let request = self.authorized(request).header("expect", "100-continue");
        let response = self.accepted(request.send(SendBody::from_reader(&mut body)))?;
        let mut frames = BufReader::new(response.into_body().into_reader());
        loop {
            let frame = Frame::read(&mut frames).map_err(|cause| {
                self.unreachable(format_args!("{cause}; the command may have taken effect"))
            })?;
            let is_last = matches!(frame, Frame::Exit(_) | Frame::NeedsInput);
            if emit(frame).is_err() || is_last {
                return Ok(());
            }
        }
    }

    fn accepted(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
        let mut response = response.map_err(|cause| self.unreachable(cause))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.body_mut().read_to_vec().unwrap_or_default();
        let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match (status.as_u16(), problem["message"].as_str()) {
            (401 | 403, Some(message)) => Error::Forbidden(message.into()),
            (400 | 413, Some(message)) => Error::invalid(message),
            (429, Some(message)) => Error::Limited {
                cause: message.rsplit_once("; ").map_or(message, |(cause, _)| cause).into(),
                retry_after_secs: problem["retry_after_secs"].as_u64().unwrap_or(1),
            },
            (_, message) => self.unreachable(message.unwrap_or(&status.to_string())),
        })
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        let hint = match cause.to_string() {
            said if said.contains("UnknownIssuer") => {
                "; name its authority's certificate in WEFTLOG_CA_FILE"
            }
            said if said.contains("CaUsedAsEndEntity") => {
                "; a self-signed certificate has to be made with CA:FALSE"
            }
            _ => "",
        };
        Error::Unavailable(format!("the server at {} failed: {cause}{hint}", self.url))
    }
}
