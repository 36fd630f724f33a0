//! The operations on mail, the team and the external inbox.

pub(crate) mod inbox;
pub(crate) mod messages;
pub(crate) mod team;
