//! A session whose store is a copy of a log that other hosts write too.

use std::sync::Arc;

use super::{Session, fold_blocks};
use crate::{
    Result,
    engine::{
        Lifecycle, Machine, Record,
        access::tokens,
        log::{Append, PURGE_DUE, Upstream},
    },
    system::files::replace_file,
};

impl<M: Machine> Session<M> {
    pub(in crate::engine) fn following(mut self, upstream: Option<Arc<Upstream<M>>>) -> Self {
        // The shared log is what makes a commit durable.
        self.store.syncs_each_append = upstream.is_none();
        Self { upstream, ..self }
    }

    pub(in crate::engine) fn has_turn(&self) -> bool {
        self.has_turn
    }

    pub(in crate::engine) fn end_turn(&mut self) {
        if let Some(upstream) = self.upstream.as_ref().filter(|_| self.has_turn) {
            upstream.end_turn();
        }
        self.has_turn = false;
    }

    /// With nothing staged, it makes sure that what was decided on is still the whole log.
    pub(super) fn append_upstream(&mut self) -> Result<Append> {
        let Some(upstream) = &self.upstream else { return Ok(Append::Done) };
        self.has_turn = false;
        let append = upstream.append(self.store.blocks.head(), self.staged.clone())?;
        if append == Append::HeadMoved {
            self.drop_staged()?;
        }
        Ok(append)
    }

    fn drop_staged(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.staged).is_empty() {
            self.fold = fold_blocks(&mut self.store.blocks)?;
            self.fold_tail()?;
        }
        Ok(())
    }

    /// Copies and folds what other hosts have appended. Nothing may be staged.
    ///
    /// The inner error is the shared log's, and leaves the session fit for reading.
    pub(in crate::engine) fn catch_up(&mut self, wants_turn: bool) -> Result<Result<()>> {
        let Some(upstream) = self.upstream.clone() else { return Ok(Ok(())) };
        let mut takes_turn = wants_turn;
        loop {
            self.has_turn = takes_turn;
            let news = upstream.news(self.head(), takes_turn, |seq| Ok(self.record(seq)?.hash));
            let (records, head) = match news {
                Ok(news) => news,
                Err(cause) => {
                    self.end_turn();
                    return self.drop_staged().map(|()| Err(cause));
                }
            };
            let is_last = records.last().map_or(self.head().seq, Record::seq) >= head;
            if !is_last {
                // A long way behind, it must not keep the others waiting.
                self.end_turn();
            }
            for record in records {
                if self.fold.fills_a_block() && record.event.input().is_some() {
                    self.store_staged()?;
                    self.seal()?;
                }
                self.stage(record)?;
            }
            if is_last && takes_turn == wants_turn {
                return self.store_staged().map(Ok);
            }
            takes_turn = wants_turn && is_last;
        }
    }

    /// Does to the ledger's directory what the staged events call for. It comes before they are stored,
    /// so that after a crash it is done again.
    pub(super) fn prepare_directory(&self) -> Result<()> {
        let dir = self.dir.with_file_name("");
        if self.staged.iter().any(|record| M::changes_tokens(&record.event)) {
            tokens::publish(&dir, &M::tokens(self.state()))?;
        }
        for record in &self.staged {
            let Some(Lifecycle::Erased { events, .. }) = record.event.lifecycle() else { continue };
            for seq in events.into_iter().filter(|seq| *seq < record.seq()) {
                if self.record(seq)?.texts.iter().any(Option::is_some) {
                    return replace_file(&dir.join(PURGE_DUE), b"", 0o666);
                }
            }
        }
        Ok(())
    }
}
