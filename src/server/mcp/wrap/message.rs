//! What the wrapper reads of MCP's messages, and those that it writes itself.
//!
//! The server parses each line again. So a line that two parsers could read differently is refused.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    domains::gate::CommandResult,
    text::json::{compact, parse_strictly},
};

const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;

pub(crate) enum FromClient {
    Call(Call),
    /// It holds the id of what is cancelled.
    Cancel(Value),
    Other,
    /// It holds the answer.
    Refused(Value),
}

#[derive(Clone)]
pub(crate) struct Call {
    pub id: Value,
    pub tool: String,
    /// As they were sent, since a `Value` would round their numbers.
    pub arguments: String,
    pub progress_token: Option<Value>,
    /// Set if it goes on with a call that asked for input. It holds the state that the server gave then.
    pub continues: Option<Value>,
    /// Protocols that name their version in each request also give each result a type.
    has_typed_results: bool,
}

pub(super) fn error(id: &Value, code: i32, cause: impl std::fmt::Display) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": format!("weftlog: {cause}")}})
}

/// Go's JSON parser takes `Method` for `method`, and `ſ` for `s`.
fn has_lookalike(object: &Value, names: &[&str]) -> bool {
    let is_lookalike = |key: &String| {
        names.iter().any(|name| key != name && key.to_uppercase() == name.to_uppercase())
    };
    object.as_object().is_some_and(|it| it.keys().any(is_lookalike))
}

fn is_doubtful(message: &Value) -> bool {
    has_lookalike(message, &["method", "params", "id"])
        || message["method"] == "tools/call"
            && has_lookalike(&message["params"], &["name", "arguments"])
}

pub(crate) fn from_client(line: &[u8]) -> FromClient {
    let parsed = str::from_utf8(line)
        .map_err(|it| it.to_string())
        .and_then(|text| Ok((text, parse_strictly(text).map_err(|it| it.to_string())?)));
    let (text, message) = match parsed {
        Ok(parsed) => parsed,
        Err(cause) => {
            return FromClient::Refused(error(
                &Value::Null,
                PARSE_ERROR,
                format_args!("that line is not JSON: {cause}"),
            ));
        }
    };
    let refused = |cause| FromClient::Refused(error(&message["id"], INVALID_REQUEST, cause));
    let is_plain = |it: &Value| it.is_object() && it["method"] != "tools/call" && !is_doubtful(it);
    let params = &message["params"];
    match message["method"].as_str() {
        _ if message.as_array().is_some_and(|batch| !batch.iter().all(is_plain)) => {
            refused("send each tool call by itself, not in a batch")
        }
        _ if is_doubtful(&message) => refused("a key differs from the protocol's only in its case"),
        // Python's text streams end a line there.
        _ if text.trim_end().contains('\r') => refused("a message cannot hold a carriage return"),
        Some("notifications/cancelled") => FromClient::Cancel(params["requestId"].clone()),
        Some("tools/call") => match (params["name"].as_str(), &message["id"]) {
            (Some(tool), id @ (Value::String(_) | Value::Number(_))) => FromClient::Call(Call {
                id: id.clone(),
                tool: tool.into(),
                arguments: member(text, "params")
                    .and_then(|it| member(it, "arguments"))
                    .filter(|it| *it != "null")
                    .unwrap_or("{}")
                    .into(),
                progress_token: params["_meta"].get("progressToken").cloned(),
                continues: params
                    .get("requestState")
                    .or(params.get("inputResponses").map(|_| &Value::Null))
                    .cloned(),
                has_typed_results: params["_meta"]
                    .get("io.modelcontextprotocol/protocolVersion")
                    .is_some(),
            }),
            _ => refused("a tool call needs an id and a name"),
        },
        _ => FromClient::Other,
    }
}

fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    Some(serde_json::from_str::<BTreeMap<String, &RawValue>>(object).ok()?.get(key)?.get())
}

impl Call {
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.tool == other.tool && compact(&self.arguments) == compact(&other.arguments)
    }

    /// A refusal is a tool's error, so that the model is told why.
    pub(super) fn refusal(&self, words: &str) -> Value {
        let mut result = json!({"content": [{"type": "text", "text": words}], "isError": true});
        self.has_typed_results.then(|| result["resultType"] = "complete".into());
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }
}

/// Progress has to rise, and the server's own comes after ours. So ours stays close to 0.
pub(super) fn progress(token: &Value, count: u32, request: &str) -> Value {
    let params = json!({"progressToken": token, "progress": f64::from(count) / 1e6, "message": format!("{request} is waiting for approval")});
    json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
}

#[derive(Deserialize)]
pub(crate) struct Response<'a> {
    pub id: Value,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl<'a> Response<'a> {
    pub(crate) fn parse(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line).ok().filter(|it: &Self| it.result.or(it.error).is_some())
    }

    /// The server's state, if it wants the call again with some input.
    pub(crate) fn awaited_state(&self) -> Option<Value> {
        let body: Value = self.result?.get().parse().ok()?;
        (body["resultType"] == "input_required").then(|| body["requestState"].clone())
    }

    /// How its call ended, and its text.
    pub(crate) fn outcome(&self) -> (CommandResult, String) {
        if let Some(error) = self.error {
            return (CommandResult::Failed, error.get().into());
        }
        let body: Value = self.result.and_then(|it| it.get().parse().ok()).unwrap_or_default();
        // A task has not ended.
        let has_ended = body.is_object()
            && body.get("task").is_none()
            && body.get("resultType").is_none_or(|it| it == "complete");
        let result = match () {
            _ if body["isError"] == true => CommandResult::Failed,
            _ if has_ended => CommandResult::Ok,
            _ => CommandResult::Unknown,
        };
        let texts =
            body["content"].as_array().into_iter().flatten().filter_map(|it| it["text"].as_str());
        (result, texts.collect::<Vec<_>>().join("\n"))
    }
}
