//! A log in memory. Its clones are the same log, so that hosts can share it.

use std::sync::{Arc, Mutex};

use super::{Append, Log, check_chain};
use crate::{
    Error, Result,
    engine::{
        Lifecycle,
        id::Seq,
        log::{News, SharedLog},
        machine::Machine,
        record::{Head, Record, record_in},
    },
    system::mutex::locked,
    time::Timestamp,
};

/// Short, so that a host has to ask several times.
const NEWS_MAX: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct MemoryLog<M: Machine>(Arc<Mutex<Vec<Record<M>>>>);

impl<M: Machine> Log<M> for MemoryLog<M> {
    fn head(&self) -> Result<Head> {
        Ok(locked(&self.0).last().map(Record::head).unwrap_or_default())
    }

    fn append(&mut self, expected: Head, records: Vec<Record<M>>) -> Result<Append> {
        let mut log = locked(&self.0);
        if expected != log.last().map(Record::head).unwrap_or_default() {
            return Ok(Append::HeadMoved);
        }
        check_chain(expected, &records)?;
        for record in records {
            if let Some(Lifecycle::Erased { events, .. }) = record.event.lifecycle() {
                events.iter().for_each(|seq| log[seq.0 as usize - 1].texts.fill(None));
            }
            log.push(record);
        }
        Ok(Append::Done)
    }

    fn read(&self, first: Seq, last: Seq) -> Result<Vec<Record<M>>> {
        let read = |seq| {
            let record = record_in(&locked(&self.0), Seq(seq)).cloned();
            record.ok_or_else(|| Error::damaged(format!("event {seq} is missing")))
        };
        (first.0..=last.0).map(read).collect()
    }
}

/// It has no turns, so every race is decided at the append.
impl<M: Machine> SharedLog<M> for MemoryLog<M> {
    fn news(&mut self, after: Head, _takes_turn: bool) -> Result<News<M>> {
        let log = locked(&self.0);
        Ok(News {
            hash_there: record_in(&log, after.seq).map(|record| record.hash),
            head: Seq(log.len() as u64),
            records: log.iter().skip(after.seq.0 as usize).take(NEWS_MAX).cloned().collect(),
        })
    }

    fn end_turn(&mut self) {}

    fn now(&self) -> Option<Timestamp> {
        None
    }

    fn verifier_keys(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
