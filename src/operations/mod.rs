//! What a caller can ask of a ledger. An operation is a type: its fields are its arguments.
//!
//! The CLI parses one from flags, and the HTTP API, MCP and the library from JSON. All then call
//! [`Operation::run`]. The [`registry`] lists them, and gives the routes, the tools and the role checks.

mod arguments;
pub(crate) mod audit;
pub(crate) mod concierge;
pub(crate) mod delegation;
pub(crate) mod desk;
mod document;
pub(crate) mod inbox;
pub(crate) mod mail;
pub(crate) mod notes;
pub(crate) mod outbox;
pub(crate) mod policy;
pub(crate) mod registry;
pub(crate) mod team;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use document::Document;

use crate::{
    Error, Ledger, Position, Receipt, Refusal, Request, Result, effects::Config,
    import::parse_time, ledger::Role,
};

/// Its fields are declared once, with clap's attributes. A flag `--dry-run` is the field `dry_run` in JSON.
pub(crate) trait Operation: clap::Args + DeserializeOwned + Send + 'static {
    const SPEC: Spec;
    type Reply: Serialize + JsonSchema;

    fn run(self, host: &mut dyn Host) -> Answer<Self::Reply>;

    /// Set if [`Self::run`] is one request that needs nothing of the room, so that a server can queue it
    /// without giving it a thread.
    fn submission(&self) -> Option<Submission<Self::Reply>> {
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

const OPERATORS: &[Role] = &[];
const AGENTS: &[Role] = &[Role::Agent];
const ROOMS: &[Role] = &[Role::Room];
const AGENTS_AND_ROOMS: &[Role] = &[Role::Agent, Role::Room];

const fn reads(name: &'static str, roles: &'static [Role]) -> Spec {
    Spec { name, may_write: false, roles }
}

const fn writes(name: &'static str, roles: &'static [Role]) -> Spec {
    Spec { name, may_write: true, roles }
}

/// Where an operation runs. It opens neither the ledger nor the configuration until it is asked.
pub(crate) trait Host {
    fn ledger(&mut self) -> Result<&mut Ledger>;

    fn config(&self) -> Result<Option<Config>>;

    /// `flag` names the argument in an error.
    fn position(&mut self, flag: &str, text: &str) -> Result<Position> {
        let now = self.ledger()?.now()?;
        Position::parse(text, |time| parse_time(time, now)).map_err(|cause| cause.within(flag))
    }

    fn optional_position(&mut self, flag: &str, text: Option<&str>) -> Result<Option<Position>> {
        text.map(|text| self.position(flag, text)).transpose()
    }
}

impl dyn Host + '_ {
    fn submit(&mut self, request: impl Into<Request>) -> Answer<Receipt> {
        Ok(self.ledger()?.submit(request.into())??)
    }
}

/// A ledger that is already open.
pub(crate) struct OpenHost<'a> {
    pub ledger: &'a mut Ledger,
    pub config: Option<&'a Config>,
}

impl Host for OpenHost<'_> {
    fn ledger(&mut self) -> Result<&mut Ledger> {
        Ok(self.ledger)
    }

    fn config(&self) -> Result<Option<Config>> {
        Ok(self.config.cloned())
    }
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
fn unexpected() -> Error {
    Error::damaged("the rules did not give the outcome that this request calls for")
}
