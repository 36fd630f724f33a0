//! What the domains' rules share.
//!
//! Rules are pure: no clock, randomness, I/O, floats or hash-map order, and never any text.

pub(crate) mod archive;
mod backlog;
mod projection;

use std::collections::VecDeque;

pub(crate) use archive::{Key, Queue, is_marked, mark};
pub(crate) use backlog::Backlog;
pub use projection::Projection;
pub(crate) use projection::by_id;

use super::{code::Code, machine::Context};
use crate::domains::policy::Policy;

/// How many finished turns, relays and commands a projection lists; `query` has them all.
pub(crate) const RECENT_MAX: usize = 100;

impl<'a> Context<'a> {
    pub(crate) fn policy(&self) -> &'a Policy {
        &self.state.policy
    }

    /// Why the concierge can do nothing that depends on a deadline or a day.
    pub(crate) fn standstill(&self) -> Option<Code> {
        if !self.policy().concierge_is_on() {
            return Some(Code::PersonaOff);
        }
        self.clock_behind.then_some(Code::ClockBehind)
    }
}

pub(crate) fn push_recent<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() == RECENT_MAX {
        recent.pop_front();
    }
    recent.push_back(item);
}
