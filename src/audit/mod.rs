//! Reading the log: queries, projections at any position, replay, diffs, proofs and exports.
//!
//! Nothing here writes to a ledger or runs anything.

mod actions;
mod chain;
mod checkpoint;
pub(crate) mod describe;
mod diff;
pub(crate) mod export;
mod merkle;
mod output_file;
mod position;
mod query;
mod repair;
mod replay;
mod replayer;
mod reread;
mod scan;
mod scratch;
mod story;
mod verify;
mod why;

pub(crate) use actions::Action;
pub(crate) use checkpoint::{Proof, check_proof};
pub use diff::Diff;
pub(crate) use diff::Relation;
pub(crate) use output_file::OutputFile;
pub use position::Position;
pub(crate) use query::{Cursor, Found};
pub use query::{Query, Rows};
pub(crate) use repair::{Repair, Stretch, repair};
pub use replay::{Divergence, Replay};
pub(crate) use replayer::WhatIf;
pub use story::Story;
pub(crate) use story::{Hearing, Step};
pub use verify::Verification;
pub(crate) use verify::{Anchor, Depth};
pub(crate) use why::{Explanation, Subject};
