//! The gate's operations: the agent's, and the executor's.

pub(crate) mod concierge;
pub(crate) mod outbox;
