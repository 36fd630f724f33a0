//! Who is writing, and what they may write. The write path asks this of every input.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{quota::Call, tokens::Credential};
use crate::{
    Error, Result,
    event::{Agent, Fact, ItemAction, MailFact, RoomFact, Sender, Source},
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
}

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub role: Role,
    /// The token's name, which for an agent is also its name in mail.
    pub name: String,
    /// What its events record.
    pub actor: String,
    /// The only people whom it may name at the desk. With none, it may name anyone.
    pub users: Vec<Sender>,
    /// The token that it came with, if that can be revoked.
    pub credential: Option<Arc<Credential>>,
    /// In a server, what it counts against.
    pub call: Option<Arc<Call>>,
}

impl Caller {
    /// Whoever can write the ledger's directory is an operator.
    pub(crate) fn user(name: String) -> Self {
        let (users, credential, call) = Default::default();
        Self { role: Role::Operator, actor: name.clone(), name, users, credential, call }
    }

    pub(crate) fn token(name: String, role: Role) -> Self {
        Self { role, actor: format!("token:{name}"), ..Self::user(name) }
    }

    /// An operator who lends an agent its access. Events still name the operator.
    pub(crate) fn acting_as_agent(self, name: String) -> Result<Self> {
        self.require(&[Role::Operator], "act for an agent")?;
        let actor = format!("{} as {name}", self.actor);
        Ok(Self { role: Role::Agent, actor, name, call: None, ..self })
    }

    /// Operators and the chat go first wherever there is a queue, since they bring the stops.
    pub(crate) fn has_priority(&self) -> bool {
        matches!(self.role, Role::Operator | Role::Room)
    }

    /// Fails once its token has been revoked.
    pub(crate) fn check_token(&self) -> Result<()> {
        self.credential.as_ref().map_or(Ok(()), |credential| credential.check())
    }

    /// The person at the desk: the one named, else the token's only user, else the caller itself.
    pub(crate) fn desk_user(&self, named: Option<&str>) -> Result<Sender> {
        let user = match (named, self.users.as_slice()) {
            (None, [only]) => only.clone(),
            _ => Sender::new("user", named.unwrap_or(&self.name))?,
        };
        self.check_desk_user(&user).map(|()| user)
    }

    fn check_desk_user(&self, user: &Sender) -> Result<()> {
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

    /// An agent sees only the mail that it sent or was sent, and a bridge sees none.
    pub(crate) fn may_see_message(&self, from: &str, to: &str) -> bool {
        match self.role {
            Role::Operator | Role::Auditor => true,
            Role::Agent => from == self.name || to == self.name,
            Role::Room => false,
        }
    }

    /// An agent sees only its own part of the external inbox.
    pub(crate) fn may_see_item(&self, agent: &Agent) -> bool {
        self.role != Role::Agent || agent.as_str() == self.name
    }

    pub(super) fn check_write(&self, source: Source, fact: &Fact) -> Result<()> {
        if let Fact::Desk(fact) = fact {
            self.check_desk_user(fact.sender())?;
        }
        let agent = acting_agent(fact);
        let is_allowed = match self.role {
            Role::Operator => true,
            Role::Auditor => false,
            Role::Agent => agent.map_or(source == Source::Agent, |it| it.as_str() == self.name),
            Role::Room => {
                source == Source::Room || is_bridges_report(fact) || is_connectors_report(fact)
            }
        };
        match agent {
            _ if is_allowed => Ok(()),
            Some(agent) if self.role == Role::Agent => {
                Err(self.forbidden(&format!("act as the agent `{agent}`")))
            }
            _ => Err(self.forbidden(&format!("write `{}`", <&str>::from(fact)))),
        }
    }

    fn forbidden(&self, action: &str) -> Error {
        Error::Forbidden(format!("`{}` has the {} role, and cannot {action}", self.name, self.role))
    }
}

/// The agent in whose name mail is sent or a turn is run.
fn acting_agent(fact: &Fact) -> Option<&Agent> {
    match fact {
        Fact::Mail(
            MailFact::Send { from: agent, .. }
            | MailFact::Act { from: agent, .. }
            | MailFact::StartRun { agent }
            | MailFact::Next { agent }
            | MailFact::EndRun { agent, .. }
            | MailFact::ActOnItem { agent: Some(agent), .. },
        ) => Some(agent),
        _ => None,
    }
}

/// A caption or an edit is kept as an inert message, and an edit retracts what it replaces.
fn is_bridges_report(fact: &Fact) -> bool {
    matches!(fact, Fact::Message(_) | Fact::Room(RoomFact::Retracted { .. }))
}

fn is_connectors_report(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Mail(MailFact::ActOnItem { action: ItemAction::Sent | ItemAction::NotSent, .. })
    )
}
