//! Who is calling, and in which role.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{principal::Principal, quota::Call, tokens::Credential};
use crate::{
    Error, Result,
    engine::id::Sender,
    text::{excerpt::quoted, wildcard::fits_wildcard},
};

/// What the holder of a token may do.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Role {
    /// Uses the gate, its own mail and the desk; cannot read the log
    Agent,
    /// Carries a chat room's messages in and out; cannot read the log
    Room,
    /// Does everything
    Operator,
    /// Reads everything, and writes nothing
    Auditor,
    /// Sees requests, and votes on them as its person; cannot read the log
    Approver,
    /// Appends notes to its topics, and reads those; cannot read the rest of the log
    Writer,
}

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub role: Role,
    /// The token's name, which for an agent is also its name in mail.
    pub name: String,
    /// What its events record.
    pub actor: Principal,
    /// The only people whom it may act for. With none, it may act for anyone.
    pub users: Vec<Sender>,
    /// The only person in whose name it may speak, ask or vote.
    pub person: Option<Sender>,
    /// For an agent, the person who answers for it.
    pub owner: Option<Sender>,
    /// For a writer, the only topics that are its own, with `*` for any text. With none, all are.
    pub topics: Vec<String>,
    /// The token that it came with, if that can be revoked.
    pub credential: Option<Arc<Credential>>,
    /// In a server, what it counts against.
    pub call: Option<Arc<Call>>,
}

impl Caller {
    /// Whoever can write the ledger's directory is an operator.
    pub(crate) fn user(name: String) -> Self {
        let (users, person, owner, topics, credential, call) = Default::default();
        Self {
            role: Role::Operator,
            actor: Principal::User(name.clone()),
            name,
            users,
            person,
            owner,
            topics,
            credential,
            call,
        }
    }

    pub(crate) fn token(name: String, role: Role) -> Self {
        let token = Principal::Token(name.clone());
        let actor = if role == Role::Room { Principal::Chat(Box::new(token)) } else { token };
        Self { role, actor, ..Self::user(name) }
    }

    /// An operator who lends an agent its access. Events still name the operator.
    pub(crate) fn acting_as_agent(self, name: String) -> Result<Self> {
        self.require(&[Role::Operator], "act for an agent")?;
        let actor = Principal::ActingAs { operator: Box::new(self.actor), agent: name.clone() };
        Ok(Self { role: Role::Agent, actor, name, call: None, ..self })
    }

    /// Operators, approvers and the chat go first wherever there is a queue, since they bring the stops.
    pub(crate) fn has_priority(&self) -> bool {
        matches!(self.role, Role::Operator | Role::Room | Role::Approver)
    }

    /// Whether its token is bound to a person, or expires.
    pub(crate) fn is_limited(&self) -> bool {
        self.person.is_some() || self.credential.as_ref().is_some_and(|it| it.expires)
    }

    /// Fails once its token has been revoked, or has expired.
    pub(crate) fn check_token(&self) -> Result<()> {
        self.credential.as_ref().map_or(Ok(()), |credential| credential.check())
    }

    /// Fails unless it may act for this person.
    pub(crate) fn check_user(&self, user: &Sender) -> Result<()> {
        if self.users.is_empty() || self.users.contains(user) {
            return Ok(());
        }
        let users: Vec<&str> = self.users.iter().map(Sender::as_str).collect();
        let (name, users) = (&self.name, users.join(", "));
        Err(Error::Forbidden(format!("`{name}` cannot act for `{user}`; its users are {users}")))
    }

    pub(crate) fn require(&self, roles: &[Role], action: &str) -> Result<()> {
        if roles.contains(&self.role) { Ok(()) } else { Err(self.forbidden(action)) }
    }

    /// `others` may run the command besides operators and auditors.
    pub(crate) fn require_to_run(&self, command: &str, others: &[Role]) -> Result<()> {
        let is_reader = matches!(self.role, Role::Operator | Role::Auditor);
        let may_run = is_reader || others.contains(&self.role);
        if may_run { Ok(()) } else { Err(self.forbidden(&format!("run `{command}`"))) }
    }

    /// The log holds what `listen` withholds from the agent.
    pub(crate) fn require_reader(&self) -> Result<()> {
        self.require(&[Role::Operator, Role::Auditor], "read the log")
    }

    /// Fails unless it may read the whole log, or is a writer and this is one of its topics.
    pub(crate) fn require_reader_of(&self, topic: Option<&str>) -> Result<()> {
        match topic {
            Some(topic) if self.role == Role::Writer => self.check_topic(topic),
            None if self.role == Role::Writer => {
                Err(self.forbidden("read the log, except for a topic of its own, by name"))
            }
            _ => self.require_reader(),
        }
    }

    pub(crate) fn check_topic(&self, topic: &str) -> Result<()> {
        if self.topics.is_empty() || self.topics.iter().any(|own| fits_wildcard(own, topic.trim()))
        {
            return Ok(());
        }
        let (name, topic, topics) = (&self.name, quoted(topic), self.topics.join(", "));
        Err(Error::Forbidden(format!(
            "`{name}` cannot use the topic {topic}; its topics are {topics}"
        )))
    }

    pub(crate) fn forbidden(&self, action: &str) -> Error {
        Error::Forbidden(format!("`{}` has the {} role, and cannot {action}", self.name, self.role))
    }
}
