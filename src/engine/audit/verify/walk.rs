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
            merkle::Tree,
            replayer::Replayer,
            scan::{Piece, Scan, Sweep},
        },
        id::Seq,
        ledger::Ledger,
        machine::{Lifecycle, Machine},
        record::Record,
    },
};

pub(super) struct Walk<'a> {
    pub chain: &'a mut Chain,
    pub found: &'a mut Verification,
    /// Gets the first `tree_size` hashes.
    pub tree: &'a mut Tree,
    pub tree_size: u64,
}

impl Walk<'_> {
    /// Decodes events only where a hash or a text is not as it should be, or is erased.
    pub(super) fn hashes<M: Machine>(&mut self, ledger: &mut Ledger<M>, head: Seq) -> Result<()> {
        let mut sweep = Sweep::new(Scan::through(head));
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
        let (sealed, mut recheck) = (blocks.spans().len(), Recheck::new(blocks)?);
        let mut replayer = Replayer::<M>::new(None);
        let mut sweep = Sweep::new(Scan::through(head).with_caches());
        loop {
            let mut check = M::InputCheck::new(&replayer.state);
            let prepare = move |piece: Piece<M>| {
                piece.unpack().map(|chunk| {
                    check.prepare(&chunk.records);
                    (check, chunk)
                })
            };
            let Some((check, chunk)) = sweep.next(ledger, prepare)? else { return Ok(recheck) };
            self.records(&chunk.records)?;

            replayer.run(ledger, chunk.records, |decided| {
                recheck.commit(self.found, &decided);
                check.check(self.found, &decided)
            })?;
            if let Some(cached) = chunk.cached.filter(|cached| cached.block < sealed) {
                self.found.note(recheck.caches(&mut replayer, &cached))?;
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
