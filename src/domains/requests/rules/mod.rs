//! The rules of requests. Authority is judged afresh at each step, under the policy of that moment.

mod asking;
mod decision;
mod hearing;
mod judge;
mod reused_ids;
mod state;
mod upkeep;
mod voting;

pub(crate) use decision::{decide, examine};
pub(crate) use hearing::{bound_to, hear_answer, hear_ask};
pub(crate) use judge::{Judgement, Need, names};
pub(crate) use state::{Requests, StoredRequest, apply};
pub(crate) use upkeep::{BATCH_MAX, end_all, retract, start};
