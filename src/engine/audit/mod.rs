//! Reading a whole log back: replay, diffs, verification, proofs, exports and repair.

mod chain;
mod checkpoint;
mod diff;
pub(crate) mod export;

mod output_file;
mod proof;
mod repair;
mod replay;
mod replayer;
mod scan;
mod scratch;
mod verify;
mod witness;

pub(crate) use checkpoint::{Cosigned, Signed, Trusted};
pub use diff::Diff;
pub(crate) use diff::{Point, Relation};
pub(crate) use output_file::{OutputFile, is_device};
pub(crate) use proof::{Consistency, Inclusion, Proof, Proven, check_proof};
pub(crate) use repair::{Repair, Stretch, repair_ledger};
pub use replay::{Divergence, Replay};
pub(crate) use replayer::{Decided, Reviser, Revision};
pub(crate) use scan::Scan;
pub(crate) use scratch::sql;
pub use verify::Verification;
pub(crate) use verify::{Anchor, Depth, InputCheck, RestingCommand, push_bounded};
pub(crate) use witness::WitnessKey;
