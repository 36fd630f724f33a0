//! Destroying text. sled keeps old segments, so the whole store is written again and swapped in.

use std::collections::BTreeSet;

use super::Ledger;
use crate::{
    Error, Result,
    engine::{
        access::Caller,
        draft::Draft,
        event::{Clock, Source},
        id::{Sender, Seq},
        machine::{Lifecycle, Machine},
        record::Record,
        session::{Session, StoreBuilder},
        write::Writer,
    },
    system::user::system_user,
    time::system_time,
};

impl<M: Machine> Ledger<M> {
    /// Destroys the texts of these events, and records that.
    pub(crate) fn erase_texts(
        &mut self,
        events: &BTreeSet<Seq>,
        subject: Option<Sender>,
        reason: String,
    ) -> Result<()> {
        if self.upstream.is_some() {
            return Err(Error::Unavailable(
                "erasing this copy would leave the shared log's texts".into(),
            ));
        }
        self.resume_if_restored()?;
        let (wall, label) = (self.wall_time()?, self.label()?);
        let mut rewritten = self.copy_without(events)?;
        let erased = Lifecycle::Erased { events: events.iter().copied().collect(), subject };
        let draft = Draft::new(Source::Operator, erased.into()).with_text(reason);
        rewritten.write_draft(draft, Writer { caller: &self.caller, wall })?;
        rewritten.flush()?;
        rewritten.close()?;

        // The erasure and its record take effect together, at the swap.
        if let Some(open) = self.open.take() {
            open.session.close()?;
            self.dir.install_store(label)?;
            drop(open.lock);
        }
        Ok(())
    }

    fn copy_without(&mut self, erased: &BTreeSet<Seq>) -> Result<Session<M>> {
        let mut builder = StoreBuilder::new(&self.dir.begin_store()?)?;
        self.each_under_lock(|record| {
            let mut record = record.clone();
            if erased.contains(&record.seq()) {
                record.texts.fill(None);
            }
            builder.push(record)
        })?;
        builder.finish()
    }

    /// Visits every event. No writer gets in meanwhile, since the swap would lose what it wrote.
    pub(crate) fn each_under_lock(
        &mut self,
        mut visit: impl FnMut(&Record<M>) -> Result<()>,
    ) -> Result<()> {
        let (head, mut seen) = (self.head()?, Seq(0));
        while seen < head {
            self.session()?.each_from(seen.next(), |record| {
                seen = record.seq();
                visit(record).map(|()| !seen.0.is_multiple_of(EVENTS_PER_REPORT))
            })?;
            (self.progress)(seen.0, Some(head.0));
            if seen.0.is_multiple_of(EVENTS_PER_OPENING) {
                self.replace_session(Session::reopen)?;
            }
        }
        Ok(())
    }
}

impl<M: Machine> Session<M> {
    /// Records an erasure of text that is already gone, since a log with none does not verify.
    pub(crate) fn account_for_lost_text(&mut self, events: &[Seq]) -> Result<()> {
        const REASON: &str = "repair found this text gone, and no record of its erasure";
        if events.is_empty() {
            return Ok(());
        }
        let meta = self.meta();
        let wall = if meta.clock == Clock::System { system_time()? } else { meta.now };
        let fact = Lifecycle::Erased { events: events.into(), subject: None }.into();
        let draft = Draft::new(Source::Operator, fact).with_text(REASON.into());
        self.write_draft(draft, Writer { caller: &Caller::user(system_user()), wall })?;
        self.flush()
    }
}

const EVENTS_PER_REPORT: u64 = 1 << 12;
/// Only reopening gives back the memory that sled takes during a scan.
const EVENTS_PER_OPENING: u64 = 1 << 18;
