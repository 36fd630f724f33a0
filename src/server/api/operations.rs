//! A route for each command that the API offers, such as `POST /v1/concierge/relay`.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::Uri,
    response::{IntoResponse, Response},
    routing::{MethodRouter, post},
};
use serde_json::{Map, Value};

use super::{Answered, Gateway, Problem, Shared, parse_json, query_string, read_body};
use crate::{
    Error, Result,
    cli::served::{Operation, Shape, operations},
    ledger::{Caller, Role},
};

pub(super) fn path_of(operation: &Operation) -> String {
    format!("/v1/{}", operation.name.replace(' ', "/"))
}

/// One that reads also takes POST, if it has a field that may be too long for a query string.
pub(super) fn takes_post(operation: &Operation) -> bool {
    operation.shape == Shape::Writes || operation.fields.iter().any(|field| field.is_file)
}

pub(super) fn router() -> Router<Arc<Gateway>> {
    operations().iter().fold(Router::new(), |router, operation| {
        let posted = async move |State(gateway): Shared, caller: Caller, body: Body| {
            let body = read_body(body).await?;
            perform(&gateway, caller, operation, move || parse_json(&body)).await
        };
        let got = async move |State(gateway): Shared, caller: Caller, uri: Uri| {
            let mut arguments = Map::new();
            for (name, value) in query_string::<Vec<(String, String)>>(&uri)? {
                if arguments.insert(name.clone(), value.into()).is_some() {
                    return Err(Error::invalid(format!("`{name}` is given twice")).into());
                }
            }
            perform(&gateway, caller, operation, move || Ok(arguments)).await
        };
        let methods = if takes_post(operation) { post(posted) } else { MethodRouter::new() };
        let methods = if operation.shape == Shape::Reads { methods.get(got) } else { methods };
        router.route(&path_of(operation), methods)
    })
}

/// Large JSON is slow to parse and to print, so that too is done off the threads that all share.
async fn perform(
    gateway: &Gateway,
    caller: Caller,
    operation: &'static Operation,
    arguments: impl FnOnce() -> Result<Map<String, Value>> + Send + 'static,
) -> Answered<Response> {
    operation.check(&caller)?;
    let agent = (caller.role == Role::Agent).then(|| caller.name.clone());
    let config = gateway.config.clone();
    let answered = gateway.with_ledger(caller, move |ledger| {
        let answer = operation.prepare(arguments()?, agent.as_deref())?.run(ledger, config)?;
        Ok(match answer.is_failure() {
            true => Problem::of(answer.json).into_response(),
            false => Json(answer.json).into_response(),
        })
    });
    Ok(answered.await?)
}
