//! Only an accepted command starts. It starts once, and finishes once, or is dropped.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Finding, Invariant, Log, number, require, text};

#[derive(Default)]
pub(super) struct Outbox {
    waiting: BTreeMap<u64, Value>,
    started: BTreeMap<u64, Value>,
}

impl Invariant for Outbox {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let (id, command) = (|| number(&row["id"]), &row["command"]);
        match text(&row["kind"]) {
            "command.accepted" if command != "status" => {
                require(self.waiting.insert(id(), command.clone()).is_none(), "its id is taken")
            }
            "command.started" => {
                let is_oldest = self.waiting.pop_first() == Some((id(), command.clone()));
                self.started.insert(id(), command.clone());
                require(is_oldest, "it is not the oldest command that was waiting")
            }
            "command.dropped" => {
                require(self.waiting.remove(&id()).as_ref() == Some(command), "it was not waiting")
            }
            "command.aborting" => require(self.started.contains_key(&id()), "it was not running"),
            // The ledger that this one was restored from may have run any of them.
            "ledger.resumed" => {
                *self = Self::default();
                Ok(())
            }
            "command.finished" if log.row(&row["cause"])["kind"] == "ledger.resumed" => {
                require(row["result"] == "unknown", "a restored ledger cannot know its result")
            }
            "command.finished" => {
                require(self.started.remove(&id()).as_ref() == Some(command), "it was not running")
            }
            _ => Ok(()),
        }
    }
}
