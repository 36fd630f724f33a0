//! An approval gate for AI agents, and the append-only ledger that proves what it decided.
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

mod adapters;
mod api;
#[cfg(feature = "internal-bench")]
#[doc(hidden)]
#[path = "../tools/bench/mod.rs"]
pub mod bench;
mod cli;
mod client;
mod domains;
mod engine;
mod error;
#[cfg(test)]
#[path = "../tools/fuzz/mod.rs"]
mod fuzz;
#[cfg(any(test, feature = "internal-fuzz"))]
#[doc(hidden)]
#[path = "../tools/fuzz/checks/mod.rs"]
pub mod fuzz_checks;
#[cfg(test)]
mod schema;
mod server;
mod service;
#[cfg(test)]
#[path = "../tools/simulator/mod.rs"]
mod simulator;
mod system;
mod text;
mod time;

pub use api::Ledger;
#[doc(hidden)]
pub use cli::run_command_line;
pub use domains::{
    audit::{Position, Query, Rows, Story},
    common::{Code, Heard, Projection, Receipt, Refusal, Request, Row, Verdict},
    gate::CommandResult,
    notes::{Appended, Entry, Message},
    policy::Policy,
};
pub use engine::{Diff, Divergence, Replay, Seq, Verification};
pub use error::{Error, Result};
pub use time::Timestamp;
