//! Plumbing over the operating system: files, processes, sockets, threads and retries.

pub(crate) mod ahead;
pub(crate) mod backoff;
pub(crate) mod cancel;
pub(crate) mod files;
pub(crate) mod http;
pub(crate) mod mutex;
pub(crate) mod process;
pub(crate) mod signal_relay;
pub(crate) mod socket;
pub(crate) mod user;
