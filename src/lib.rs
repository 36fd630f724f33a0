//! An approval gate for chat-room agents, and the append-only ledger that proves what it decided.
//!
//! Open a [`Ledger`] and [`submit`](Ledger::submit) a [`Request`]. The request becomes an input
//! event, pure rules derive its outcomes, and both are on disk before the call returns. Then
//! [`query`](Ledger::query), [`show`](Ledger::show), [`replay`](Ledger::replay),
//! [`diff`](Ledger::diff) and [`verify`](Ledger::verify) read the log back.
//!
//! A program that compiles against one release keeps working with later ones. That leaves out
//! the traits of `clap`, `schemars` and `strum`, which some types have for weftlog's own use.
//!
//! This is `examples/gate.rs`, with made-up chat:
//!
//! ```
#![doc = include_str!("../examples/gate.rs")]
//! ```

mod agent;
mod ahead;
mod audit;
mod backoff;
#[cfg(feature = "internal-bench")]
#[doc(hidden)]
#[path = "../tools/bench/mod.rs"]
pub mod bench;
mod cli;
mod client;
mod desk;
mod effects;
mod error;
mod escape;
mod event;
#[cfg(test)]
#[path = "../tools/fuzz/mod.rs"]
mod fuzz;
mod grep;
mod http;
mod import;
mod ledger;
mod loom;
mod mail;
mod operations;
mod read;
mod room;
mod rules;
#[cfg(test)]
mod schema;
mod secrets;
mod server;
#[cfg(test)]
#[path = "../tools/simulator/mod.rs"]
mod simulator;
mod socket;
mod store;

pub use audit::{Diff, Divergence, Position, Query, Replay, Rows, Story, Verification};
#[doc(hidden)]
pub use cli::run_command_line;
pub use error::{Error, Result};
pub use event::{Code, CommandResult, Seq, Timestamp};
pub use ledger::{
    Appended, Entry, Heard, Ledger, Message, Receipt, Refusal, Request, Row, Verdict,
};
pub use rules::{Policy, Projection};

use event::Clock;
