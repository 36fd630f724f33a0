//! What has to hold between events, whatever the rules decided.

use std::collections::BTreeSet;

use crate::{
    Error, Result,
    engine::{
        event::{Body, FORMAT},
        id::Seq,
        ledger::Dir,
        machine::{Lifecycle, Machine},
        record::{Head, Record},
        store::Links,
    },
    time::Timestamp,
};

/// Checks a log's events in order, from the first. A breach is [`Error::Damaged`].
#[derive(Default)]
pub(super) struct Chain {
    pub head: Head,
    commit: Seq,
    recorded_at: Timestamp,
    /// Events up to here came from an export with no text.
    textless_through: Seq,
    /// Events whose text is gone, and that no erasure has named yet.
    unexplained: BTreeSet<Seq>,
    /// An erasure has named a text that is still there, as on a host that had yet to destroy it.
    keeps_erased_text: bool,
}

impl Chain {
    pub(super) fn new(textless_through: Option<Seq>) -> Self {
        Self { textless_through: textless_through.unwrap_or_default(), ..Self::default() }
    }

    /// For a check that takes the log up to `head` on trust.
    pub(super) fn after(self, head: Head) -> Self {
        Self { head, ..self }
    }

    pub(super) fn check<M: Machine>(&mut self, record: &Record<M>) -> Result<()> {
        let seq = self.head.seq.next();
        if let Some(breach) = self.breach(record) {
            return Err(Error::damaged(format!("event {seq} {breach}")));
        }
        if seq > self.textless_through && record.texts.iter().any(Option::is_none) {
            self.unexplained.insert(seq);
        }
        if let Some(Lifecycle::Erased { events, .. }) = record.event.lifecycle() {
            for erased in events {
                let is_gone = self.unexplained.remove(&erased) || erased <= self.textless_through;
                self.keeps_erased_text |= !is_gone;
            }
        }
        (self.head, self.commit, self.recorded_at) =
            (record.head(), record.event.commit(), record.event.recorded_at);
        Ok(())
    }

    /// Passes over events that are known only by their hashes, unless they need a closer look.
    pub(super) fn pass_over(&mut self, links: &Links) -> bool {
        // The first event names the format, and only a decoded one can account for missing text.
        let may_pass =
            links.before == self.head && self.head.seq > Seq(0) && self.unexplained.is_empty();
        if may_pass {
            (self.head, self.commit, self.recorded_at) = (links.head, Seq(0), Timestamp::default());
        }
        may_pass
    }

    fn breach<M: Machine>(&self, record: &Record<M>) -> Option<&'static str> {
        let event = &record.event;
        let is_creation =
            matches!(event.lifecycle(), Some(Lifecycle::Created { format: 1..=FORMAT, .. }));
        Some(match &event.body {
            _ if !record.follows(self.head) => "is missing, or does not follow the one before",
            _ if is_creation != (event.seq == Seq(1)) => {
                "breaks the rule that a ledger is created once, first"
            }
            _ if record.texts.len() != event.text_names().len() => "has the wrong number of texts",
            _ if !record.texts_match() => "has text that does not match its commitment",
            Body::Outcome { cause, .. }
                if (*cause, event.recorded_at) != (self.commit, self.recorded_at) =>
            {
                "is an outcome that does not belong to the input before it"
            }
            Body::Input(input) if !M::may_come_from(&input.fact, input.source) => {
                "cannot come from the source that it names"
            }
            Body::Input(_)
                if event.recorded_at < self.recorded_at
                    && event.lifecycle() != Some(Lifecycle::ClockCorrected) =>
            {
                "is recorded before the one before it, with no clock correction"
            }
            _ => return None,
        })
    }

    /// For a new ledger that is made of the events so far.
    pub(super) fn mark_any_purge(&self, dir: &Dir) -> Result<()> {
        if self.keeps_erased_text { dir.mark_purge_due() } else { Ok(()) }
    }

    pub(super) fn unexplained(&self) -> impl Iterator<Item = Seq> {
        self.unexplained.iter().copied()
    }

    pub(super) fn finish(&self) -> Result<()> {
        match self.unexplained.first() {
            Some(seq) => Err(Error::damaged(format!(
                "the text of event {seq} is missing, and no erasure accounts for it"
            ))),
            None => Ok(()),
        }
    }
}
