//! Becoming a copy of a shared log: as a new directory, or as the ledger that the log was filled from.

use std::path::Path;

use super::{Address, Dir, LOCK_TIMEOUT, Label, Ledger, Progress};
use crate::{
    Error, Result,
    engine::{
        Head, Lifecycle, Machine, Seq, access::tokens, event::FORMAT, log::Upstream,
        session::StoreBuilder,
    },
};

/// What every host needs of a shared ledger, besides its events.
pub(crate) struct Charter {
    /// It binds an approval to an unmasked call. It cannot sign.
    pub digest_key: [u8; 32],
    pub restored_at: Option<Seq>,
    pub textless_through: Option<Seq>,
}

impl<M: Machine> Ledger<M> {
    /// Makes a new directory a copy, with a signing key of its own, which `enrol` is told of.
    pub(crate) fn join(
        path: &Path,
        (address, charter): (&Address, Charter),
        upstream: &Upstream<M>,
        progress: &Progress,
        enrol: impl FnOnce(&str) -> Result<()>,
    ) -> Result<Seq> {
        let (dir, _lock) = Dir::claim(path, LOCK_TIMEOUT)?;
        let fill = || {
            let (mut builder, mut own) =
                (StoreBuilder::<M>::new(&dir.begin_store()?)?, Head::default());
            let mut has_erasure_come = false;
            let first_head = upstream.head()?.seq;
            loop {
                let changed = |_| {
                    Err(Error::Unavailable("the shared log went back while it was copied".into()))
                };
                let (records, head) = upstream.news(own, false, changed)?;
                for record in records {
                    own = record.head();
                    has_erasure_come |= own.seq > first_head
                        && matches!(record.event.lifecycle(), Some(Lifecycle::Erased { .. }));
                    builder.push(record)?;
                }
                progress(own.seq.0, Some(head.0));
                if own.seq >= head {
                    break;
                }
            }
            let session = builder.finish()?;
            tokens::publish(dir.path(), &M::tokens(session.state()))?;
            dir.create_keys(session.meta().id, &[])?;
            session.close()?;
            if has_erasure_come {
                dir.mark_purge_due()?;
            }
            dir.set_digest_key(&charter.digest_key)?;
            dir.verifier_keys()?.last().map_or(Ok(()), |key| enrol(key))?;
            dir.set_address(address)?;
            let Charter { restored_at, textless_through, .. } = charter;
            dir.install_store(Label {
                format: FORMAT,
                restored_at,
                textless_through,
                is_copy: true,
            })
            .map(|()| own.seq)
        };
        fill().inspect_err(|_| dir.clone().abandon())
    }

    pub(crate) fn charter(&mut self) -> Result<Charter> {
        let Label { restored_at, textless_through, .. } = self.label()?;
        Ok(Charter { digest_key: self.session()?.digest_key()?, restored_at, textless_through })
    }

    /// Marks it as a copy, and runs `commit`, which makes the shared log. The caller has held the ledger
    /// since it read the events for that. A crash in between leaves a copy that takes no write.
    pub(crate) fn become_copy(
        &mut self,
        address: &Address,
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Older programs must not write to it.
        let label = Label { format: FORMAT, is_copy: true, ..self.label()? };
        self.dir.set_address(address)?;
        label.write(&self.dir.store())?;
        self.close();
        commit().map_err(|cause| Error::Unavailable(format!("{cause}; run `weftlog share` again")))
    }
}
