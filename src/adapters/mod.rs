//! Other systems' protocols and files: chat rooms, Loom, exports to import, and agents' settings.

pub(crate) mod agent_setup;
pub(crate) mod git;
pub(crate) mod hooks;
pub(crate) mod import;
pub(crate) mod loom;
pub(crate) mod room;
