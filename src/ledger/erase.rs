//! Destroying text. sled keeps old segments, so the whole store is written again and swapped in.

use std::collections::BTreeSet;

use super::{
    Caller, Filler, Ledger, Session, entry::check_text, intake::Draft, mask::masked, quote_of,
    system_time, system_user, write::Writer,
};
use crate::{
    Clock, Error, Result, Seq,
    event::{Fact, Record, Sender, Source},
};

/// Whose text to destroy.
pub(crate) enum Erasure {
    Events(Vec<Seq>),
    /// Everything that this person or agent said or mailed, or that the agent claimed they said.
    Sender(String),
}

impl Ledger {
    /// Gives the events whose text is now gone. If none had any left, nothing is recorded.
    pub(crate) fn erase(&mut self, erasure: &Erasure, reason: &str) -> Result<Vec<Seq>> {
        self.dir.check_writable()?;
        check_text("reason", reason)?;
        if reason.trim().is_empty() {
            return Err(Error::invalid("`reason` is empty"));
        }
        let (events, subject) = match erasure {
            Erasure::Events(seqs) => (with_text(self.session()?, seqs)?, None),
            Erasure::Sender(name) => {
                let sender = Sender::new("sender", name)?;
                (self.words_of(&sender)?, Some(sender))
            }
        };
        if events.is_empty() {
            return Ok(Vec::new());
        }
        self.resume_if_restored()?;
        let (wall, label) = (self.wall_time()?, self.label()?);
        let reason = masked(&self.policy()?, reason.into());
        let mut rewritten = self.copy_without(&events)?;
        let erased: Vec<Seq> = events.into_iter().collect();
        let draft = Draft::new(Source::Operator, Fact::Erased { events: erased.clone(), subject });
        rewritten.write_draft(draft.with_text(reason), Writer { caller: &self.caller, wall })?;
        rewritten.flush()?;
        rewritten.close()?;

        // The erasure and its record take effect together, at the swap.
        if let Some(open) = self.open.take() {
            open.session.close()?;
            self.dir.install_store(label)?;
            drop(open.lock);
        }
        Ok(erased)
    }

    fn copy_without(&mut self, erased: &BTreeSet<Seq>) -> Result<Session> {
        let mut filler = Filler::new(&self.dir.begin_store()?)?;
        self.each_under_lock(|record| {
            let mut record = record.clone();
            if erased.contains(&record.seq()) {
                record.texts.fill(None);
            }
            filler.push(record)
        })?;
        filler.finish()
    }

    fn words_of(&mut self, sender: &Sender) -> Result<BTreeSet<Seq>> {
        let (mut events, mut quoted) = (BTreeSet::new(), Vec::new());
        self.each_under_lock(|record| {
            if has_words_of(record, sender) {
                events.insert(record.seq());
                quoted.extend(quote_of(&record.event).map(|quote| quote.of));
            }
            Ok(())
        })?;
        events.extend(with_text(self.session()?, &quoted)?);
        Ok(events)
    }

    /// Visits every event. No writer gets in meanwhile, since the swap would lose what it wrote.
    fn each_under_lock(&mut self, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<()> {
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

    /// Those of `erased` that still name a target, which was a word of their text.
    pub(crate) fn keeping_targets(&mut self, erased: &[Seq]) -> Result<Vec<Seq>> {
        let (session, mut keeping) = (self.session()?, Vec::new());
        for &seq in erased {
            let event = session.record(seq)?.event;
            let reply = event.utterance().map(|message| &message.reading.reply);
            if event.targets().next().is_some() || reply.is_some_and(|it| !it.targets.is_empty()) {
                keeping.push(seq);
            }
        }
        Ok(keeping)
    }
}

impl Session {
    /// Records an erasure of text that is already gone, since a log with none does not verify.
    pub(crate) fn account_for_lost_text(&mut self, events: &[Seq]) -> Result<()> {
        const REASON: &str = "repair found this text gone, and no record of its erasure";
        if events.is_empty() {
            return Ok(());
        }
        let state = self.state();
        let wall = if state.clock == Clock::System { system_time()? } else { state.now };
        let fact = Fact::Erased { events: events.into(), subject: None };
        let draft = Draft::new(Source::Operator, fact).with_text(REASON.into());
        self.write_draft(draft, Writer { caller: &Caller::user(system_user()), wall })?;
        self.flush()
    }
}

const EVENTS_PER_REPORT: u64 = 1 << 12;
/// Only reopening gives back the memory that sled takes during a scan.
const EVENTS_PER_OPENING: u64 = 1 << 18;

fn has_text(record: &Record) -> bool {
    record.texts.iter().any(Option::is_some)
}

fn has_words_of(record: &Record, sender: &Sender) -> bool {
    let affirmer = match record.event.fact() {
        Some(Fact::Relay(relay)) => relay.affirmation.as_ref().map(|yes| &yes.sender),
        Some(Fact::Mail(fact)) => {
            // A cancel or a retry has a place for a reason, which is mostly empty.
            return fact.author().is_some_and(|author| Sender::normalised(author) == *sender)
                && record.texts.iter().flatten().any(|text| !text.words.is_empty());
        }
        _ => None,
    };
    has_text(record) && [record.event.sender(), affirmer].contains(&Some(sender))
}

/// A post that quotes an event shows that event's text, so both go.
fn with_text(session: &Session, seqs: &[Seq]) -> Result<BTreeSet<Seq>> {
    let mut events = BTreeSet::new();
    for &seq in seqs {
        let head = session.head().seq;
        if !(Seq(1)..=head).contains(&seq) {
            return Err(Error::invalid(format!("there is no event {seq}; the head is {head}")));
        }
        let record = session.record(seq)?;
        if record.texts.is_empty() {
            return Err(Error::invalid(format!(
                "event {seq} ({}) has no text",
                record.event.kind()
            )));
        }
        let quoted = quote_of(&record.event).map(|quote| session.record(quote.of)).transpose()?;
        events.extend(
            quoted.iter().chain([&record]).filter(|record| has_text(record)).map(Record::seq),
        );
    }
    Ok(events)
}
