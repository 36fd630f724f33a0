//! The events of requests, and the readings that they hold.

mod facts;
mod outcomes;
mod reading;

pub(crate) use facts::*;
pub(crate) use outcomes::*;
pub(crate) use reading::*;
