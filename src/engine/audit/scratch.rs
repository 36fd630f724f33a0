//! Replay's own archive. It spills to a temporary file, so that memory does not grow with the log.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};

use crate::{
    Result,
    engine::{codec::encode, id::Seq, machine::Machine, state::ArchiveKey},
    error::Doing,
};

const IN_MEMORY_MAX: usize = 50_000;

pub(super) struct Scratch<M: Machine> {
    recent: BTreeMap<M::Key, Vec<u8>>,
    /// What has been spilled, and the last event that wrote any of it.
    spilled: Option<(Connection, Seq)>,
}

impl<M: Machine> Scratch<M> {
    pub(super) fn new() -> Self {
        Self { recent: BTreeMap::new(), spilled: None }
    }

    pub(super) fn get(&self, key: &M::Key) -> Result<Option<Vec<u8>>> {
        match (self.recent.get(key), &self.spilled) {
            (None, Some((database, through))) if key.not_before() <= *through => {
                sql(database.prepare_cached("SELECT value FROM archive WHERE key = ?1").and_then(
                    |mut select| select.query_row([encode(key)], |row| row.get(0)).optional(),
                ))
            }
            (value, _) => Ok(value.cloned()),
        }
    }

    /// Takes in what the events up to `through` wrote.
    pub(super) fn extend(
        &mut self,
        written: BTreeMap<M::Key, Vec<u8>>,
        through: Seq,
    ) -> Result<()> {
        self.recent.extend(written);
        if self.recent.len() < IN_MEMORY_MAX {
            return Ok(());
        }
        let mut database = match self.spilled.take() {
            Some((database, _)) => database,
            None => sql(temporary_database())?,
        };
        sql(insert::<M>(&mut database, std::mem::take(&mut self.recent)))?;
        self.spilled = Some((database, through));
        Ok(())
    }
}

fn temporary_database() -> rusqlite::Result<Connection> {
    // SQLite takes an empty name for a private file that it deletes on close.
    let database = Connection::open("")?;
    database
        .execute_batch("CREATE TABLE archive (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID")?;
    Ok(database)
}

fn insert<M: Machine>(
    database: &mut Connection,
    items: BTreeMap<M::Key, Vec<u8>>,
) -> rusqlite::Result<()> {
    let transaction = database.transaction()?;
    for (key, value) in items {
        transaction
            .prepare_cached("REPLACE INTO archive VALUES (?1, ?2)")?
            .execute((encode(&key), value))?;
    }
    transaction.commit()
}

pub(crate) fn sql<T>(result: rusqlite::Result<T>) -> Result<T> {
    result.map_err(std::io::Error::other).doing("use SQLite")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::counter::{Counter, Slot};

    #[test]
    fn keeps_the_latest_value_of_each_key_across_spills() {
        let mut scratch = Scratch::<Counter>::new();
        let count = IN_MEMORY_MAX as u64;
        let items = |value| (1..=count).map(|seq| (Slot(seq), vec![value])).collect();
        scratch.extend(items(1), Seq(count)).unwrap();
        scratch.extend(items(2), Seq(count + 1)).unwrap();
        scratch.extend([(Slot(7), vec![3])].into(), Seq(count + 2)).unwrap();
        assert_eq!(scratch.recent.len(), 1);
        assert_eq!(scratch.get(&Slot(count)).unwrap(), Some(vec![2]));
        assert_eq!(scratch.get(&Slot(7)).unwrap(), Some(vec![3]));
        assert_eq!(scratch.get(&Slot(0)).unwrap(), None);
    }
}
