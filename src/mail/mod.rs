//! Agent mail as its users see it: the folds joined with the text that the log holds.

mod envelope;
mod history;
mod inbox;
#[cfg(test)]
mod interleavings;
mod message;
mod team;
mod view;

pub(crate) use envelope::{item_envelope, message_envelope};
pub(crate) use history::{MailFilter, import_key};
pub(crate) use message::{InboxItem, MailMessage, OwnMail};
pub(crate) use team::{AgentLink, AgentProfile, Owner};
pub(crate) use view::{item_id, mail_id};
