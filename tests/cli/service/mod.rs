//! `serve` and `mcp`, over loopback and pipes.

mod api;
mod bulk;
mod client;
mod golden;
mod lifecycle;
mod limits;
pub mod mcp;
mod production;
mod roles;
pub mod server;
mod starvation;
mod streams;
