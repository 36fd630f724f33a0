//! Making a shared ledger in an empty database. It is one transaction, so the ledger appears whole or
//! not at all.

use std::time::Duration;

use super::{
    SCHEMA_VERSION, Target,
    connection::{Connection, Failure},
    log::{ADD_VERIFIER_KEY, APPEND, Columns, field, number},
};
use crate::{
    Result,
    engine::{Charter, Head, Machine, Record},
};

const SCHEMA: &str = include_str!("schema.sql");
const STEP_LIMIT: Duration = Duration::from_secs(600);

/// Dropping it leaves the database empty.
pub(crate) struct Upload(Connection);

impl Upload {
    /// `None` if the database holds a ledger. It waits for any other that is being made there.
    pub(crate) fn begin(target: &Target) -> Result<Option<Self>> {
        const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL lock_timeout = 0;
            SELECT pg_advisory_xact_lock(2003134068, 3)";
        const FIND: &str = "SELECT FROM pg_class JOIN pg_namespace schema ON schema.oid = relnamespace WHERE nspname = 'weftlog'";
        let mut connection = Connection::open(target)?;
        connection.run_script(STEP_LIMIT, BEGIN)?;
        let found = connection.call(STEP_LIMIT, &[(FIND, &[])])?;
        if !found[0].is_empty() {
            return Ok(None);
        }
        connection.run_script(STEP_LIMIT, SCHEMA)?;
        Ok(Some(Self(connection)))
    }

    pub(crate) fn set_charter(
        &mut self,
        charter: &Charter,
        verifier_keys: &[String],
    ) -> Result<()> {
        const INSERT: &str = "INSERT INTO weftlog.ledger VALUES ($1, $2, $3, $4)";
        let [restored_at, textless_through] =
            [charter.restored_at, charter.textless_through].map(|it| it.map(number));
        self.0.call(
            STEP_LIMIT,
            &[(
                INSERT,
                &[&SCHEMA_VERSION, &&charter.digest_key[..], &restored_at, &textless_through],
            )],
        )?;
        for key in verifier_keys {
            self.0.call(STEP_LIMIT, &[(ADD_VERIFIER_KEY, &[key])])?;
        }
        Ok(())
    }

    /// Adds the next events.
    pub(crate) fn push<M: Machine>(&mut self, records: &[Record<M>]) -> Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let (before, Columns { hashes, raws, texts, erasures }) =
            (Head { seq: first.seq().previous(), hash: first.previous }, Columns::of(records));
        let (seq, hash, any_time) = (number(before.seq), &before.hash.0[..], None::<i64>);
        let rows = self.0.call(
            STEP_LIMIT,
            &[(APPEND, &[&seq, &hash, &0_i64, &any_time, &hashes, &raws, &texts, &erasures])],
        )?;
        match field(&rows[0][0], 0)? {
            true => Ok(()),
            false => Err(Failure::Rejected(format!(
                "event {} does not follow the one before",
                first.seq()
            ))
            .into()),
        }
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        Ok(self.0.call(STEP_LIMIT, &[("COMMIT", &[])]).map(drop)?)
    }

    /// For tests, which use one database again and again.
    #[cfg(test)]
    pub(crate) fn drop_schema(target: &Target) -> Result<()> {
        Ok(Connection::open(target)?
            .run_script(STEP_LIMIT, "DROP SCHEMA IF EXISTS weftlog CASCADE")?)
    }
}
