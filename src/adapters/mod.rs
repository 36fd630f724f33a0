//! Other systems' protocols and files: chat rooms, Loom, PostgreSQL, witnesses, imports and agents' settings.

pub(crate) mod agent_setup;
pub(crate) mod certificates;
pub(crate) mod git;
pub(crate) mod hooks;
pub(crate) mod import;
pub(crate) mod loom;
pub(crate) mod postgres;
pub(crate) mod room;
pub(crate) mod witness;
