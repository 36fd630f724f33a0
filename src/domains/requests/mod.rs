//! Requests: any action or tool call, from a person or an agent, under the policy's `requests` rules.

mod call_text;
mod diagnosis;
mod events;
mod intake;
mod kinds;
mod messages;
pub(crate) mod operations;
mod posts;
mod prompts;
pub(crate) mod prose;
pub(crate) mod read;
mod rules;
mod suggest;
mod trial;
pub(crate) mod view;

pub(crate) use call_text::{CallText, copies_of, program_args};
pub(crate) use diagnosis::{Finding, diagnose};
pub(crate) use events::*;
pub(crate) use intake::{Asker, NewCall, ReadCall, RequestsAsk, checked_args};
pub(crate) use kinds::{RequestsExtensionFact, RequestsExtensionOutcome, about, verdict_word};
pub(crate) use messages::{Replies, ReplyTarget, attach, recheck_message, reread_message};
pub(crate) use posts::{REMINDER, is_about_a_request, posts};
pub(crate) use prompts::Prompts;
pub(crate) use prose::explain;
pub(crate) use rules::{
    Requests, StoredRequest, bound_to, end_all, examine, hear_answer, hear_ask, retract, start,
};
pub(crate) use trial::Trial;

use super::common::Domain;

pub(crate) const REQUESTS: Domain = Domain {
    name: "requests",
    snapshot_version: 2,
    apply: rules::apply,
    operations: &[operations::ALL],
};
