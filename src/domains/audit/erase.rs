//! Choosing the texts that an erasure destroys.

use std::collections::BTreeSet;

use crate::{
    Error, Result,
    domains::{
        audit::Position,
        common::{Fact, FactKind, Ledger, Record, Session, Weftlog, masked, quote_of},
        delegation::CardId,
        notes::check_text,
        requests::{REMINDER, RequestId, copies_of},
    },
    engine::{Doomed, Sender, Seq},
};

/// Whose text to destroy.
pub(crate) enum Erasure {
    Events(Vec<Seq>),
    /// Everything that this person or agent said or mailed, or that the agent claimed they said.
    Sender(String),
    /// All text before this position, but for what is still pending.
    Before(Position),
}

impl Ledger {
    /// Gives the events whose text is now gone. If none had any left, nothing is recorded.
    pub(crate) fn erase(&mut self, erasure: &Erasure, reason: &str) -> Result<Vec<Seq>> {
        self.dir.check_writable()?;
        check_text("reason", reason)?;
        if reason.trim().is_empty() {
            return Err(Error::invalid("`reason` is empty"));
        }
        let _lock = self.lock_for_erasing()?;
        self.with_doomed(erasure, |ledger, doomed, subject| {
            let reason = masked(&ledger.policy()?, reason.into());
            ledger.erase_texts(doomed, subject, &reason)
        })
    }

    pub(crate) fn would_erase(&mut self, erasure: &Erasure) -> Result<Vec<Seq>> {
        self.with_doomed(erasure, |_, doomed, _| Ok(doomed.events))
    }

    /// Chooses the texts, and if there are any, gives them to `act` with the person whose they are.
    fn with_doomed(
        &mut self,
        erasure: &Erasure,
        act: impl FnOnce(&mut Self, Doomed<Weftlog>, Option<Sender>) -> Result<BTreeSet<Seq>>,
    ) -> Result<Vec<Seq>> {
        let through = self.head()?;
        let (subject, retention) = match erasure {
            Erasure::Events(_) => (None, None),
            Erasure::Sender(name) => (Some(Sender::new("sender", name)?), None),
            Erasure::Before(position) => (None, Some(self.retention(position)?)),
        };
        let takes = |record: &Record, taken: &BTreeSet<Seq>| {
            let is_copy = is_card_of(record, taken);
            match &retention {
                Some(retention) => retention.takes(record, is_copy),
                None => {
                    is_copy || subject.as_ref().is_some_and(|sender| has_words_of(record, sender))
                }
            }
        };
        let mut events = BTreeSet::new();
        match erasure {
            Erasure::Events(seqs) => events = with_text(self.session()?, seqs)?,
            _ => self.each_among(Seq(1)..=through, |record| {
                if has_text(&record) && takes(&record, &events) {
                    events.insert(record.seq());
                }
                Ok(())
            })?,
        }
        if retention.is_none() {
            self.add_copies(&mut events)?;
        }
        if events.is_empty() {
            return Ok(Vec::new());
        }
        let erased = act(self, Doomed { events, through, takes_later: &takes }, subject.clone())?;
        Ok(erased.into_iter().collect())
    }

    /// Adds what these events quote, and the requests and cards that repeat their text.
    fn add_copies(&mut self, events: &mut BTreeSet<Seq>) -> Result<()> {
        for seq in events.clone() {
            let session = self.session()?;
            events.extend(with_text(session, &[seq])?);
            for copy in copies_of(session, &session.record(seq)?)? {
                events.extend(has_text(&session.record(copy)?).then_some(copy));
            }
            self.give_way();
        }
        Ok(())
    }

    /// Those of `erased` that still name a target, which was a word of their text, and the topics of those that are notes.
    pub(crate) fn targets_and_topics(
        &mut self,
        erased: &[Seq],
    ) -> Result<(Vec<Seq>, BTreeSet<String>)> {
        let (mut records, mut keeping, mut topics) = (self.records(), Vec::new(), BTreeSet::new());
        for &seq in erased {
            let event = records.get(seq)?.event;
            let reply = event.utterance().map(|message| &message.reading.reply);
            if event.targets().next().is_some() || reply.is_some_and(|it| !it.targets.is_empty()) {
                keeping.push(seq);
            }
            topics.extend(event.topic().map(Into::into));
        }
        Ok((keeping, topics))
    }
}

/// Whether it is a post about one of these requests, and so may repeat its text.
fn is_card_of(record: &Record, asks: &BTreeSet<Seq>) -> bool {
    let Some(Fact::Posted(post)) = record.event.fact() else { return false };
    let opening = record.text().unwrap_or_default().trim_start_matches(REMINDER);
    let is_card = [RequestId(post.about).to_string(), CardId(post.about).to_string()]
        .iter()
        .any(|id| opening.starts_with(&format!("{id}: ")));
    is_card && asks.contains(&post.about)
}

fn has_text(record: &Record) -> bool {
    record.texts.iter().any(Option::is_some)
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

fn has_words_of(record: &Record, person: &Sender) -> bool {
    let Some(info) = record.event.fact().map(Fact::info) else { return false };
    // A cancel or a retry has a place for a reason, which is mostly empty.
    let has_words = record.texts.iter().flatten().any(|text| !text.words.is_empty());
    info.sender == Some(person) && has_text(record)
        || info.author.is_some_and(|author| Sender::normalised(author) == *person) && has_words
}
