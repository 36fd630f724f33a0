//! The engine, tested with a domain of its own.

pub(super) mod counter;
mod hosts;
mod log_conformance;
mod machine;
mod tree;
