//! The table of leases. It has a connection of its own, so that no commit holds a renewal up.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use tokio_postgres::Row;

use super::{
    Target,
    connection::{Call, Link},
    log::field,
};
use crate::{
    Result,
    engine::{LeaseTable, LiveLease},
    system::mutex::locked,
    time::Timestamp,
};

const LIMIT: Duration = Duration::from_secs(5);

pub(crate) struct PostgresLeases {
    link: Mutex<Link>,
    host: String,
}

impl PostgresLeases {
    pub(crate) fn new(target: Target, host: String, limit: Duration) -> Self {
        Self { link: Link::new(target, limit).into(), host }
    }

    fn call(&self, call: Call) -> Result<Vec<Row>> {
        Ok(locked(&self.link).call(LIMIT, &[call])?.remove(0))
    }
}

fn millis(time: Duration) -> i64 {
    time.as_millis() as i64
}

impl LeaseTable for PostgresLeases {
    fn take(
        &self,
        names: &[String],
        holder: i64,
        time: Duration,
    ) -> Result<Option<Option<Vec<u8>>>> {
        const TAKE: &str = "SELECT file, weftlog.millis(clock_timestamp()) FROM weftlog.take_leases($1, $2, $3, $4, $5) file";
        // If the database was away, nobody could renew, so their leases get that time again.
        let takes_expired = locked(&self.link).failed_at.is_none_or(|at| at.elapsed() > time);
        let rows =
            self.call((TAKE, &[&names, &self.host, &holder, &millis(time), &takes_expired]))?;
        let Some(row) = rows.first() else { return Ok(None) };
        locked(&self.link).clock = Some((field(row, 1)?, Instant::now()));
        field(row, 0).map(Some)
    }

    fn renew(&self, holder: i64, time: Duration, file: Option<&[u8]>) -> Result<usize> {
        let rows = self
            .call(("SELECT weftlog.renew_leases($1, $2, $3)", &[&holder, &millis(time), &file]))?;
        field::<i64>(&rows[0], 0).map(|count| count as usize)
    }

    fn release(&self, holder: i64) -> Result<()> {
        self.call(("SELECT weftlog.release_leases($1)", &[&holder])).map(drop)
    }

    fn live(&self, prefix: &str) -> Result<Vec<LiveLease>> {
        const LIVE: &str = "SELECT name, host = $2, file FROM weftlog.leases
            WHERE starts_with(name, $1) AND holder IS NOT NULL AND expires_at > clock_timestamp()";
        let lease = |row: &Row| {
            Ok(LiveLease { name: field(row, 0)?, is_own: field(row, 1)?, file: field(row, 2)? })
        };
        self.call((LIVE, &[&prefix, &self.host]))?.iter().map(lease).collect()
    }

    fn now(&self) -> Option<Timestamp> {
        locked(&self.link).now()
    }
}
