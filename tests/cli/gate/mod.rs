//! The gate, the executor and the bot, beyond what a script can show.

mod alerts;
mod bot;
mod caps;
mod chat;
mod executor;
mod interruptions;
pub mod lanes;
mod manual;
pub mod quickstart;
pub mod room;
mod waiting;
