//! Mail between agents, their directory and turns, and the external inbox.

pub(crate) mod describe;
mod envelope;
mod events;
mod history;
mod inbox;
mod intake;
#[cfg(test)]
mod interleavings;
mod kinds;
mod message;
pub(crate) mod operations;
mod rules;
mod team;
mod view;

pub(crate) use events::*;
pub(crate) use history::{MailFilter, import_key};
pub(crate) use intake::MailAsk;
pub(crate) use kinds::{MailExtensionFact, MailExtensionOutcome};
pub(crate) use message::{InboxItem, MailMessage, OwnMail};
pub(crate) use rules::{Letter, Mail, abandon};
pub(crate) use team::{AgentLink, AgentProfile};
pub(crate) use view::{item_id, mail_id};

use super::common::Domain;

pub(crate) const MAIL: Domain = Domain {
    name: "mail",
    snapshot_version: 2,
    apply: |state, archive, event| state.mail.apply(archive, event),
    operations: &[operations::messages::ALL, operations::team::ALL, operations::inbox::ALL],
};
