//! What runs an operation: the room is caught up before it, and commands and alerts follow it.
//!
//! The ledger knows no room and runs no program. All that needs the local configuration is here.

pub(crate) mod agent;
mod config;
pub(crate) mod doctor;
pub(crate) mod effects;
mod host;
mod room_link;
pub(crate) mod sharing;
mod witnesses;

pub(crate) use agent::{Bot, Report};
pub(crate) use config::Config;
pub(crate) use effects::{
    Effects, Runner,
    signals::{self, Hold, exit_if_stopped},
};
pub(crate) use host::{Service, ServiceSource};
pub(crate) use room_link::RoomLink;
pub(crate) use sharing::open_ledger;
pub(crate) use witnesses::Witnesses;
