//! A route for each operation, such as `POST /v1/concierge/relay`.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderValue, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{MethodRouter, post},
};
use serde_json::{Map, Value, json, value::RawValue};

use super::{Answered, Gateway, Shared, parse_json, query_string, read_body};
use crate::{
    Error, Result,
    client::NOW_HEADER,
    domains::common::{
        Code,
        operations::registry::{self, Call},
    },
    engine::Caller,
    time::Timestamp,
};

/// A larger body is slow to parse and to mask, so it is kept off the threads that all calls share.
const QUICK_BODY_BYTES_MAX: usize = 1 << 10;

pub(super) fn router() -> Router<Arc<Gateway>> {
    registry::all().iter().fold(Router::new(), |router, entry| {
        let posted =
            async move |State(gateway): Shared, caller: Caller, headers: HeaderMap, body: Body| {
                let (body, now) = (read_body(body).await?, manual_time(&headers)?);
                entry.check(&caller)?;
                let is_quick = body.len() <= QUICK_BODY_BYTES_MAX && now.is_none();
                let text_bytes = if entry.spec.may_write { body.len() } else { 0 };
                let parse = move |caller: &Caller| entry.call(caller, body_arguments(&body)?);
                let quick = is_quick.then(|| parse(&caller)).transpose()?;
                if let Some((request, reply)) = quick.and_then(|it| it.submission_to_json(&caller))
                {
                    match gateway.shared.submit(caller.clone(), request).await? {
                        Err(refusal) if refusal.code == Code::TransportUnavailable => {}
                        verdict => return Ok(json(reply(verdict?)?)),
                    }
                }
                run(&gateway, caller, (now, text_bytes), parse).await
            };
        let got =
            async move |State(gateway): Shared, caller: Caller, headers: HeaderMap, uri: Uri| {
                let (arguments, now) = (query_arguments(&uri)?, manual_time(&headers)?);
                entry.check(&caller)?;
                run(&gateway, caller, (now, 0), move |caller| entry.call(caller, arguments)).await
            };
        let methods = if entry.takes_post() { post(posted) } else { MethodRouter::new() };
        router.route(&entry.path(), if entry.spec.may_write { methods } else { methods.get(got) })
    })
}

/// A note's `data` and a call's `args` are passed on as the text that was sent, since a `Value`
/// would round their numbers and drop a repeated key.
fn body_arguments(body: &[u8]) -> Result<Map<String, Value>> {
    let mut arguments: Map<String, Value> = parse_json(body)?;
    for name in ["data", "args"] {
        if let Some(value @ (Value::Object(_) | Value::Number(_))) = arguments.get_mut(name) {
            *value = parse_json::<BTreeMap<String, Box<RawValue>>>(body)?[name].get().into();
        }
    }
    if let Some(Value::Array(notes)) = arguments.get_mut("data") {
        let raw = &parse_json::<BTreeMap<String, Box<RawValue>>>(body)?["data"];
        let texts = parse_json::<Vec<Box<RawValue>>>(raw.get().as_bytes())?;
        notes
            .iter_mut()
            .zip(texts)
            .filter(|(note, _)| !note.is_string())
            .for_each(|(note, text)| *note = text.get().into());
    }
    Ok(arguments)
}

fn query_arguments(uri: &Uri) -> Answered<Map<String, Value>> {
    let mut arguments = Map::new();
    for (name, value) in query_string::<Vec<(String, String)>>(uri)? {
        match arguments.get_mut(&name) {
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = json!([first, value]),
            None => drop(arguments.insert(name, value.into())),
        }
    }
    Ok(arguments)
}

fn manual_time(headers: &HeaderMap) -> Result<Option<Timestamp>> {
    let parse = |value: &HeaderValue| value.to_str().unwrap_or_default().parse();
    headers.get(NOW_HEADER).map(parse).transpose().map_err(|cause: Error| cause.within(NOW_HEADER))
}

/// Runs an operation on a thread that may block.
async fn run(
    gateway: &Gateway,
    caller: Caller,
    (now, text_bytes): (Option<Timestamp>, usize),
    parse: impl FnOnce(&Caller) -> Result<Call> + Send + 'static,
) -> Answered<Response> {
    let answered = gateway.with_service(caller, move |mut service| {
        let ledger = &mut service.ledger;
        ledger.admit_text(text_bytes)?;
        let call = parse(&ledger.caller)?;
        now.map(|now| ledger.set_time(now)).transpose()?;
        // A write joins a group only if its handle does not hold the store.
        ledger.release();
        Ok(call.run_to_json(&mut service))
    });
    Ok(json(answered.await??))
}

fn json(bytes: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], bytes).into_response()
}
