//! Who is writing, and what they may write. The write path asks this of every input.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Result,
    event::{Agent, Fact, ItemAction, MailFact, RoomFact, Source},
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
}

impl Caller {
    /// Whoever can write the ledger's directory is an operator.
    pub(crate) fn user(name: String) -> Self {
        Self { role: Role::Operator, actor: name.clone(), name }
    }

    pub(crate) fn token(name: String, role: Role) -> Self {
        Self { role, actor: format!("token:{name}"), name }
    }

    /// An operator who lends an agent its access. Events still name the operator.
    pub(crate) fn acting_as_agent(self, name: String) -> Result<Self> {
        self.require(&[Role::Operator], "act for an agent")?;
        Ok(Self { role: Role::Agent, actor: format!("{} as {name}", self.actor), name })
    }

    pub(crate) fn require(&self, roles: &[Role], action: &str) -> Result<()> {
        if roles.contains(&self.role) { Ok(()) } else { Err(self.forbidden(action)) }
    }

    /// The log holds what `listen` withholds from the agent.
    pub(crate) fn require_reader(&self) -> Result<()> {
        self.require(&[Role::Operator, Role::Auditor], "read the log")
    }

    /// An agent sees only the mail that it sent or was sent, and a bridge sees none.
    pub(crate) fn may_see_message(&self, message: &Value) -> bool {
        match self.role {
            Role::Operator | Role::Auditor => true,
            Role::Agent => message["from"] == self.name || message["to"] == self.name,
            Role::Room => false,
        }
    }

    /// An agent sees only its own part of the external inbox.
    pub(crate) fn may_see_item(&self, item: &Value) -> bool {
        self.role != Role::Agent || item["agent"] == self.name
    }

    pub(super) fn check_write(&self, source: Source, fact: &Fact) -> Result<()> {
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
