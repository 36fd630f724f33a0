//! The binary, tested as a user runs it. One test program, since each takes a while to link.

mod api;
mod architecture;
mod audit;
mod bench;
mod console;
mod desk;
mod enforcement;
mod faults;
mod files;
mod gate;
mod mail;
mod requests;
mod rooms;
mod scenarios;
mod secrets;
mod service;
mod truth;
