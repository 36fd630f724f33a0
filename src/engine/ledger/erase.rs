//! Destroying text. sled keeps old segments, so the whole store is written again and swapped in.
//!
//! The copy is made while others go on writing. They wait only for its last events and the swap.

use std::{collections::BTreeSet, fs::File};

use super::{Caller, Dir, Ledger, Session};
use crate::{
    Result,
    engine::{
        Clock, Draft, Lifecycle, Machine, Record, Sender, Seq, Source, Term, Writer,
        log::{Append, PURGE_DUE},
        session::StoreBuilder,
    },
    error::Doing,
    system::{files, user::system_user},
    time::system_time,
};

/// With no more than this left to copy, it takes the lock for the rest.
const UNDER_LOCK_EVENTS: u64 = 2048;
/// After this many tries at getting that close, it takes the lock anyway.
const ROUNDS_MAX: usize = 16;
/// The most events that one `text.erased` names.
const NAMED_MAX: usize = 1 << 16;

/// The texts that an erasure destroys.
pub(crate) struct Doomed<'a, M: Machine> {
    pub events: BTreeSet<Seq>,
    /// The head when they were chosen.
    pub through: Seq,
    /// Whether a later event's text has to go too, given those that do.
    pub takes_later: &'a dyn Fn(&Record<M>, &BTreeSet<Seq>) -> bool,
}

impl<M: Machine> Doomed<'_, M> {
    /// Says whether this event is one of them. It has to be asked of each later event.
    fn takes(&mut self, record: &Record<M>) -> bool {
        let has_text = record.texts.iter().any(Option::is_some);
        if record.seq() > self.through && has_text && (self.takes_later)(record, &self.events) {
            self.events.insert(record.seq());
        }
        self.events.contains(&record.seq())
    }

    fn record(
        &self,
        session: &mut Session<M>,
        writer: Writer,
        subject: &Option<Sender>,
        reason: &str,
    ) -> Result<()> {
        Vec::from_iter(self.events.iter().copied()).chunks(NAMED_MAX).try_for_each(|events| {
            let erased = Lifecycle::Erased { events: events.into(), subject: subject.clone() };
            session.write_draft(
                Draft::new(Source::Operator, erased.into()).with_text(reason.into()),
                writer,
            )
        })
    }
}

pub(in crate::engine) fn erasure_term<M: Machine>() -> Term {
    Term::kind(M::fact_kind(&Lifecycle::Erased { events: Vec::new(), subject: None }.into()))
}

impl Dir {
    pub(in crate::engine) fn mark_purge_due(&self) -> Result<()> {
        files::replace_file(&self.path().join(PURGE_DUE), b"", 0o666)
    }
}

/// A second store, on its way to the first one's head.
struct Rewrite<M: Machine> {
    builder: StoreBuilder<M>,
    copied: Seq,
}

impl<M: Machine> Rewrite<M> {
    fn push(&mut self, mut record: Record<M>, doomed: &mut Doomed<M>) -> Result<()> {
        if doomed.takes(&record) {
            record.texts.fill(None);
        }
        self.copied = record.seq();
        self.builder.push(record)
    }
}

impl<M: Machine> Ledger<M> {
    /// Lets one erasure run at a time. It comes before choosing what to erase.
    pub(crate) fn lock_for_erasing(&mut self) -> Result<File> {
        self.dir.check_writable()?;
        self.release();
        self.dir.lock_for_erasing(self.lock_timeout)
    }

    /// Destroys texts, and records that. Gives their events.
    pub(crate) fn erase_texts(
        &mut self,
        mut doomed: Doomed<M>,
        subject: Option<Sender>,
        reason: &str,
    ) -> Result<BTreeSet<Seq>> {
        self.resume_if_restored()?;
        if self.upstream.is_some() {
            self.record_for_all_hosts(&mut doomed, &subject, reason)?;
            return self.purge().map(|()| doomed.events);
        }
        let mut rewritten = self.copy_without(&mut doomed)?;
        self.check_is_linked()?;
        let wall = self.wall_time()?;
        // The erasure and its record take effect together, at the swap.
        doomed.record(&mut rewritten, Writer { caller: &self.caller, wall }, &subject, reason)?;
        self.swap_then(rewritten, || Ok(())).map(|()| doomed.events)
    }

    /// The shared log destroys its own texts as it takes the record.
    fn record_for_all_hosts(
        &mut self,
        doomed: &mut Doomed<M>,
        subject: &Option<Sender>,
        reason: &str,
    ) -> Result<()> {
        loop {
            self.take_turn()?;
            let (session, first) = (self.session()?, doomed.through.next());
            session.each_from(first, |record| Ok((doomed.takes(record), true).1))?;
            doomed.through = session.head().seq;
            self.writing(|session, writer| doomed.record(session, writer, subject, reason))?;
            if self.make_durable()? == Append::Done {
                return Ok(());
            }
            self.check_cancelled()?;
        }
    }

    /// Destroys the texts that were erased elsewhere, such as on another host.
    pub(crate) fn purge_if_due(&mut self) -> Result<()> {
        if !self.is_purge_due()? {
            return Ok(());
        }
        self.release();
        match self.dir.lock_for_erasing(std::time::Duration::ZERO) {
            // Whoever has the lock is doing it.
            Err(crate::Error::Busy(_)) => Ok(()),
            lock => lock.and_then(|_lock| self.purge()),
        }
    }

    /// The same, but it waits for whoever is doing that already. For what carries text away.
    pub(crate) fn finish_any_purge(&mut self) -> Result<()> {
        self.head()?;
        if !self.is_purge_due()? {
            return Ok(());
        }
        self.lock_for_erasing().and_then(|_lock| self.purge())
    }

    fn is_purge_due(&self) -> Result<bool> {
        files::exists(&self.dir.path().join(PURGE_DUE))
    }

    fn purge(&mut self) -> Result<()> {
        let marker = self.dir.path().join(PURGE_DUE);
        while self.is_purge_due()? {
            let (through, mut events) = (self.head()?, BTreeSet::new());
            self.each_near(erasure_term::<M>(), Seq(1), |record| {
                if let Some(Lifecycle::Erased { events: named, .. }) = record.event.lifecycle() {
                    events.extend(named);
                }
            })?;
            let rewritten =
                self.copy_without(&mut Doomed { events, through, takes_later: &|_, _| false })?;
            let is_later = |it: &Record<M>| {
                it.seq() > through && matches!(it.event.lifecycle(), Some(Lifecycle::Erased { .. }))
            };
            let is_last = rewritten.find_last(erasure_term::<M>(), is_later)?.is_none();
            self.swap_then(rewritten, || match is_last {
                true => std::fs::remove_file(&marker).doing(format_args!("remove {PURGE_DUE}")),
                false => Ok(()),
            })?;
        }
        Ok(())
    }

    /// Returns with the ledger held, and the copy at its head.
    fn copy_without(&mut self, doomed: &mut Doomed<M>) -> Result<Session<M>> {
        let mut rewrite =
            Rewrite { builder: StoreBuilder::new(&self.dir.begin_rewrite()?)?, copied: Seq(0) };
        for _ in 0..ROUNDS_MAX {
            let head = self.head()?;
            if head.0 - rewrite.copied.0 <= UNDER_LOCK_EVENTS {
                break;
            }
            self.each_among(rewrite.copied.next()..=head, |record| rewrite.push(record, doomed))?;
            // sled does its recovery work at open; better now than under the lock.
            rewrite.builder.reopen()?;
        }
        let first = rewrite.copied.next();
        self.session()?
            .each_from(first, |record| rewrite.push(record.clone(), doomed).map(|()| true))?;
        rewrite.builder.finish()
    }

    /// `last_step` runs after the swap, before any other process gets in.
    fn swap_then(
        &mut self,
        mut rewritten: Session<M>,
        last_step: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let label = self.label()?;
        rewritten.flush()?;
        rewritten.close()?;
        if let Some(open) = self.open.take() {
            open.session.close()?;
            self.dir.install_rewrite(label)?;
            last_step()?;
            drop(open.lock);
        }
        self.release();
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
