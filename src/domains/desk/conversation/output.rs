//! Other tools' output: recording it whole, saying it briefly, and giving it back.

use super::{Desk, Reply, reply::Translated};
use crate::{
    Error, Result,
    domains::{
        common::{ERASED, Facet, Outcome, Record},
        desk::{
            events::{DeskFact, DeskOutcome, Ending},
            intake::{DeskAsk, Report},
            read,
            rules::Guest,
            translate::{Options, translate},
        },
    },
    engine::Seq,
};

impl Desk<'_> {
    /// With `is_raw`, the answer is the text as it was recorded.
    pub(crate) fn translate(
        &mut self,
        output: String,
        options: &Options,
        is_raw: bool,
    ) -> Result<Reply> {
        self.ledger.admit_text(output.len())?;
        let translation = translate(&output, options);
        let result = if translation.failed { Ending::Failed } else { Ending::Ok };
        let report = Report { result, is_error: false, output, answer: translation.text.clone() };
        let (seq, _) = self.record(DeskAsk::Output { exit_code: options.exit_code, report })?;
        let reply = if is_raw { self.details(Some(seq))? } else { Reply::new(translation.text) };
        let translated = Some(Translated { kind: translation.kind, failed: translation.failed });
        Ok(Reply { seq: Some(seq), translated, ..reply })
    }

    pub(crate) fn error(&mut self, output: String) -> Result<Reply> {
        if output.trim().is_empty() {
            return Err(Error::invalid("there is no error to read; pipe one in, or give --body"));
        }
        self.ledger.admit_text(output.len())?;
        let policy = self.ledger.policy()?;
        self.ledger.release();
        let explained = read::explain_error(&output, &policy);
        let answer = explained.text.clone();
        let report = Report { result: Ending::Failed, is_error: true, output, answer };
        let (seq, _) = self.record(DeskAsk::Output { exit_code: None, report })?;
        Ok(Reply { seq: Some(seq), class: Some(explained.class), ..Reply::new(explained.text) })
    }

    /// The whole of an output: the one at `seq` or for the request there, or else the latest.
    pub(crate) fn details(&mut self, seq: Option<Seq>) -> Result<Reply> {
        self.find_details(seq)?.ok_or_else(|| match seq {
            Some(seq) => Error::invalid(format!("the desk has no output of yours at event {seq}")),
            None => Error::invalid("the desk has no output of yours yet"),
        })
    }

    pub(super) fn find_details(&mut self, seq: Option<Seq>) -> Result<Option<Reply>> {
        let session = self.ledger.session()?;
        let latest = Guest::of(&session.past(), &self.sender)?.last_output.map(|(seq, _)| seq);
        let is_in_log = |seq: &Seq| (Seq(1)..=session.head().seq).contains(seq);
        let Some(seq) = seq.or(latest).filter(is_in_log) else { return Ok(None) };
        let is_its_report = |record: &Record| matches!(record.event.outcome(), Some(Outcome::Desk(DeskOutcome::Reported { request, .. })) if *request == Some(seq));
        let mut record = session.record(seq)?;
        if matches!(record.event.desk_fact(), Some(DeskFact::Request(_)))
            && let Some(report) = session.find_last(Facet::Subject(seq), is_its_report)?
        {
            record = session.record(report.event.commit())?;
        }
        Ok(match record.event.desk_fact() {
            Some(DeskFact::Attempt { sender, .. } | DeskFact::Output { sender, .. })
                if self.is_for_anyone || *sender == self.sender =>
            {
                Some(Reply {
                    seq: Some(record.seq()),
                    ..Reply::new(record.text().unwrap_or(ERASED))
                })
            }
            _ => None,
        })
    }
}
