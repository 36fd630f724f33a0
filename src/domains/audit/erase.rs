//! Choosing the texts that an erasure destroys.

use std::collections::BTreeSet;

use crate::{
    Error, Result,
    domains::{
        common::{Fact, FactKind, Ledger, Record, Session, masked, quote_of},
        notes::check_text,
        requests::copies_of,
    },
    engine::{Sender, Seq},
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
        let (mut events, subject) = match erasure {
            Erasure::Events(seqs) => (with_text(self.session()?, seqs)?, None),
            Erasure::Sender(name) => {
                let sender = Sender::new("sender", name)?;
                (self.words_of(&sender)?, Some(sender))
            }
        };
        let session = self.session()?;
        for seq in events.clone() {
            for copy in copies_of(session, &session.record(seq)?)? {
                events.extend(has_text(&session.record(copy)?).then_some(copy));
            }
        }
        if events.is_empty() {
            return Ok(Vec::new());
        }
        let reason = masked(&self.policy()?, reason.into());
        self.erase_texts(&events, subject, reason)?;
        Ok(events.into_iter().collect())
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
