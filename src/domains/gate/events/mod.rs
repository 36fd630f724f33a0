//! The gate's events, and the readings that they hold.

mod command;
mod facts;
mod id;
mod outcomes;
mod reading;
mod stop;

pub(crate) use command::*;
pub use facts::CommandResult;
pub(crate) use facts::*;
pub(crate) use id::*;
pub(crate) use outcomes::*;
pub(crate) use reading::*;
pub(crate) use stop::*;
