//! The concierge with no model: a whole turn, and a bot that is left running.
//!
//! It is a client of the gate like any other agent, and has no way round it.

mod answers;
mod bot;
mod turn;

pub(crate) use bot::Bot;
pub(crate) use turn::Report;
