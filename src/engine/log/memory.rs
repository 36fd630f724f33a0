//! A log in memory.

use super::{Append, Log, check_chain};
use crate::{
    Error, Result,
    engine::{
        id::Seq,
        machine::Machine,
        record::{Head, Record, record_in},
    },
};

#[derive(Default)]
pub(crate) struct MemoryLog<M: Machine>(Vec<Record<M>>);

impl<M: Machine> Log<M> for MemoryLog<M> {
    fn head(&self) -> Result<Head> {
        Ok(self.0.last().map(Record::head).unwrap_or_default())
    }

    fn append(&mut self, expected: Head, records: Vec<Record<M>>) -> Result<Append> {
        if expected != self.head()? {
            return Ok(Append::HeadMoved);
        }
        check_chain(expected, &records)?;
        self.0.extend(records);
        Ok(Append::Done)
    }

    fn read(&self, first: Seq, last: Seq) -> Result<Vec<Record<M>>> {
        let read = |seq| {
            let record = record_in(&self.0, Seq(seq)).cloned();
            record.ok_or_else(|| Error::damaged(format!("event {seq} is missing")))
        };
        (first.0..=last.0).map(read).collect()
    }
}
