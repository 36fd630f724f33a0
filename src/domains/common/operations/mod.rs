//! What a caller can ask of a ledger. An operation is a type: its fields are its arguments.
//!
//! The CLI parses one from flags, and the HTTP API, MCP and the library from JSON. All then call
//! [`Operation::run`]. The [`registry`] lists them, and gives the routes, the tools and the role checks.

mod arguments;
mod document;
pub(crate) mod registry;

mod host;

use std::borrow::Cow;

pub(crate) use arguments::{JsonText, chosen, chosen_if_given, missing, parsed, parsed_if_given};
pub(crate) use document::Document;
pub(crate) use host::Host;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;

use super::{
    receipt::{Receipt, Refusal},
    request::Request,
};
use crate::{
    Error, Result,
    engine::{Caller, Role},
};

/// Its fields are declared once, with clap's attributes. A flag `--dry-run` is the field `dry_run` in JSON.
pub(crate) trait Operation: clap::Args + DeserializeOwned + Send + 'static {
    const SPEC: Spec;
    type Reply: Serialize + JsonSchema;

    fn run(self, host: &mut dyn Host) -> Answer<Self::Reply>;

    /// Set if [`Self::run`] is one request, so that a server can queue it without giving it a thread.
    /// If it turns out to need the room, it is refused with no event, and the server then runs it.
    fn submission(&self, _caller: &Caller) -> Option<Submission<Self::Reply>> {
        None
    }
}

pub(crate) type Submission<R> = (Request, fn(Receipt) -> Answer<R>);

#[derive(Clone, Copy)]
pub(crate) struct Spec {
    /// Its command, such as `concierge relay`.
    pub name: &'static str,
    pub may_write: bool,
    /// Who may call it, besides operators and auditors. What a caller may write, the write path decides.
    pub roles: &'static [Role],
}

pub(crate) const OPERATORS: &[Role] = &[];
pub(crate) const AGENTS: &[Role] = &[Role::Agent];
pub(crate) const ROOMS: &[Role] = &[Role::Room];
pub(crate) const AGENTS_AND_ROOMS: &[Role] = &[Role::Agent, Role::Room];

pub(crate) const fn reads(name: &'static str, roles: &'static [Role]) -> Spec {
    Spec { name, may_write: false, roles }
}

pub(crate) const fn writes(name: &'static str, roles: &'static [Role]) -> Spec {
    Spec { name, may_write: true, roles }
}

pub(crate) type Answer<T> = Result<T, Rejection>;

/// Why an operation has no reply.
#[derive(Debug)]
pub(crate) enum Rejection {
    Refused(Refusal),
    Error(Error),
}

impl Rejection {
    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Refused(refusal) => refusal.to_json(),
            Self::Error(error) => error.to_json(),
        }
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The `"ok": true` of a reply.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct True;

impl Serialize for True {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(true)
    }
}

impl JsonSchema for True {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "True".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "boolean", "description": "Always true."})
    }
}

/// For a request whose receipt lacks the outcome that the rules always give it.
pub(crate) fn unexpected() -> Error {
    Error::damaged("the rules did not give the outcome that this request calls for")
}
