//! PostgreSQL as the log that hosts share, and as the table of their leases. `schema.sql` is its side.

mod connection;
mod inspect;
mod leases;
mod log;
mod target;
mod tls;
mod upload;

pub(crate) use inspect::inspect;
pub(crate) use leases::PostgresLeases;
pub(crate) use log::PostgresLog;
pub(crate) use target::Target;
pub(crate) use upload::Upload;

/// That of `schema.sql`. A release that changes it, or adds a kind of event, raises it.
const SCHEMA_VERSION: i32 = 1;

/// All that the application's role needs.
const GRANTS: &str = "GRANT USAGE ON SCHEMA weftlog TO ROLE; GRANT SELECT ON ALL TABLES IN SCHEMA weftlog TO ROLE; \
                      GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA weftlog TO ROLE;";
