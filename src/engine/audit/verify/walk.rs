//! One pass over the log, to either depth.

use super::{
    ErasureNote, Verification, push_bounded,
    recheck::{InputCheck, Recheck},
};
use crate::{
    Result,
    engine::{
        audit::{
            chain::Chain,
            replayer::Replayer,
            scan::{Chunk, Piece, Scan, Sweep},
        },
        id::Seq,
        ledger::Ledger,
        machine::{Lifecycle, Machine},
        record::Record,
        store::Tree,
    },
};

pub(super) struct Walk<'a> {
    pub chain: &'a mut Chain,
    pub found: &'a mut Verification,
    /// Gets the first `tree_size` hashes.
    pub tree: &'a mut Tree,
    pub tree_size: u64,
    /// How many blocks it passes over.
    pub trusted_blocks: usize,
}

impl Walk<'_> {
    /// Decodes events only where a hash or a text is not as it should be, or is erased.
    pub(super) fn hashes<M: Machine>(&mut self, ledger: &mut Ledger<M>, head: Seq) -> Result<()> {
        let mut sweep = Sweep::new(Scan::among(self.chain.head.seq.next()..=head));
        while let Some((links, piece)) = sweep.next(ledger, |piece| Ok((piece.links(), piece)))? {
            match links.filter(|links| self.chain.pass_over(links)) {
                Some(links) => {
                    let wanted = self.tree_size.saturating_sub(links.before.seq.0) as usize;
                    links.hashes.into_iter().take(wanted).for_each(|hash| self.tree.push(hash));
                }
                None => self.records(&piece.unpack()?.records)?,
            }
        }
        Ok(())
    }

    pub(super) fn decisions<M: Machine>(
        &mut self,
        ledger: &mut Ledger<M>,
        head: Seq,
    ) -> Result<Recheck> {
        let blocks = ledger.session()?.blocks();
        let (sealed, mut recheck) = (blocks.spans().len(), Recheck::default());
        if self.trusted_blocks == 0 {
            recheck.count_index(blocks)?;
        }
        let mut replayer = Replayer::after_blocks(blocks, self.trusted_blocks)?;
        let mut sweep = Sweep::new(Scan::among(self.chain.head.seq.next()..=head).with_caches());
        loop {
            let mut check = M::InputCheck::new(&replayer.state);
            let prepare = move |piece: Piece<M>| {
                piece.unpack().map(|chunk| {
                    check.prepare(&chunk.records);
                    (check, has_its_tree(&chunk), chunk)
                })
            };
            let Some((check, has_its_tree, chunk)) = sweep.next(ledger, prepare)? else {
                return Ok(recheck);
            };
            self.records(&chunk.records)?;

            replayer.run(ledger, chunk.records, |decided| {
                recheck.commit(self.found, &decided);
                check.check(self.found, &decided)
            })?;
            if let Some(cached) = chunk.cached.filter(|cached| cached.block < sealed) {
                self.found.note(recheck.caches(&mut replayer, &cached, has_its_tree))?;
            }
        }
    }

    fn records<M: Machine>(&mut self, records: &[Record<M>]) -> Result<()> {
        for record in records {
            self.chain.check(record)?;
            note_erasure(self.found, record);
            if record.seq().0 <= self.tree_size {
                self.tree.push(record.hash);
            }
        }
        Ok(())
    }
}

fn note_erasure<M: Machine>(found: &mut Verification, record: &Record<M>) {
    if let Some(input) = record.event.input()
        && let Some(Lifecycle::Erased { events, .. }) = record.event.lifecycle()
    {
        let note = ErasureNote {
            seq: record.seq(),
            recorded_at: record.event.recorded_at,
            actor: input.actor.to_string(),
            reason: record.text().map(Into::into),
            events,
        };
        push_bounded(&mut found.erasures, note);
    }
}

fn has_its_tree<M: Machine>(Chunk { records, cached }: &Chunk<M>) -> bool {
    let hashes = records.iter().map(|record| record.hash);
    cached.as_ref().is_none_or(|it| it.tree_before.clone().grown_by(hashes) == it.tree)
}
