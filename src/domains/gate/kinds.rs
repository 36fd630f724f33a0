//! The gate's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use super::{
    describe,
    events::{
        AbortCommand, Aborting, CalledOff, DropCommand, Dropped, ExtendedMessage, Gap, TurnsSpent,
    },
    prose,
    reread::reread_message,
    rules, stop_report,
};
use crate::{
    Result,
    domains::{
        State,
        common::{
            Context, ERASED, Fact, FactInfo, FactKind, Input, Outcome, OutcomeInfo, OutcomeKind,
            PostContext, PostDraft, Record, Row, extension_kinds,
        },
        policy::Policy,
    },
    engine::{Seq, Source},
};

extension_kinds!(GateExtensionFact: Fact {
    ExtendedMessage = "message", 2;
    Gap = "room.gap", 1;
    DropCommand = "outbox.dropped", 1;
    AbortCommand = "outbox.aborted", 1;
});
extension_kinds!(GateExtensionOutcome: Outcome {
    CalledOff = "pending.stopped", 1;
    Dropped = "command.dropped", 1;
    Aborting = "command.aborting", 1;
    TurnsSpent = "budget.spent", 1;
});

impl FactKind for ExtendedMessage {
    fn info(&self) -> FactInfo<'_> {
        FactInfo {
            cites: [self.about, self.request.as_ref().and_then(|it| it.reply_to)],
            ..self.utterance.info()
        }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::hear(cx, input, &self.utterance, self.form)
    }

    fn describe(&self, row: &Row) -> String {
        describe::said(row, &self.utterance.sender, &self.utterance.to) + &describe::form(self)
    }

    fn reader_versions(&self, policy: &Policy) -> Vec<(u16, u16)> {
        vec![(self.utterance.reading.reader, policy.rules().reader())]
    }

    fn reread(&self, record: &Record, state: &State) -> Option<Fact> {
        reread_message(&self.utterance, Some(self), record, state)
    }
}

impl FactKind for Gap {
    fn info(&self) -> FactInfo<'_> {
        FactInfo::new(&[Source::Room], &[])
    }

    fn decide(&self, cx: Context, _input: &Input) -> Result<Vec<Outcome>> {
        rules::gap(cx, &self.room)
    }

    fn describe(&self, _row: &Row) -> String {
        format!("some of {} may have gone unheard", self.room)
    }
}

impl FactKind for DropCommand {
    fn info(&self) -> FactInfo<'_> {
        FactInfo::new(&[Source::Operator], &["reason"])
    }

    fn decide(&self, cx: Context, _input: &Input) -> Result<Vec<Outcome>> {
        Ok(vec![rules::drop_command(cx, self.id)?])
    }

    fn describe(&self, row: &Row) -> String {
        format!("{} drops command {}: {}", row.actor(), self.id, row.text().unwrap_or(ERASED))
    }
}

impl FactKind for AbortCommand {
    fn info(&self) -> FactInfo<'_> {
        FactInfo::new(&[Source::Operator], &[])
    }

    fn decide(&self, cx: Context, _input: &Input) -> Result<Vec<Outcome>> {
        Ok(vec![rules::abort(cx, self.id)])
    }

    fn describe(&self, row: &Row) -> String {
        format!("{} aborts command {}", row.actor(), self.id)
    }
}

impl OutcomeKind for CalledOff {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo {
            sender: self.sender.as_ref(),
            is_bookkeeping: !self.is_told,
            ..OutcomeInfo::default()
        }
    }

    fn describe(&self, _: &Row) -> String {
        describe::called_off(self)
    }

    fn cites(&self) -> Vec<Seq> {
        Vec::new()
    }

    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>> {
        let text = || stop_report::called_off(cx.session.state(), self, cx.outcomes);
        Ok(self.is_told.then(|| PostDraft::daemon(&self.room, cx.input.seq(), text())))
    }
}

impl OutcomeKind for Dropped {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo::of(Some(&self.command))
    }

    fn describe(&self, _: &Row) -> String {
        format!("`{}` (command {}) is dropped: {}", self.command, self.id, self.reason.words())
    }

    fn cites(&self) -> Vec<Seq> {
        vec![self.id]
    }

    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>> {
        // A stop comes first in its commit, and its own room gets one post for all that it did.
        let is_told = cx.outcomes[0].called_off().is_some_and(|off| off.room == self.room);
        let is_requests =
            |it: &Outcome| it.dropped().is_none() && it.command() == Some(&self.command);
        let is_told =
            is_told || self.command.request().is_some() && cx.outcomes.iter().any(is_requests);
        Ok((!is_told)
            .then(|| PostDraft::daemon(&self.room, self.request, stop_report::dropped(self))))
    }
}

impl OutcomeKind for Aborting {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo::of(Some(&self.command))
    }

    fn describe(&self, _: &Row) -> String {
        format!("`{}` (command {}) is to be ended", self.command, self.id)
    }

    fn cites(&self) -> Vec<Seq> {
        vec![self.id]
    }

    fn post(&self, _: &PostContext) -> Result<Option<PostDraft>> {
        let text = format!("An operator is aborting `{}`.", self.command);
        Ok(Some(PostDraft::daemon(&self.room, self.request, text)))
    }
}

impl OutcomeKind for TurnsSpent {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo { is_bookkeeping: true, ..OutcomeInfo::default() }
    }

    fn describe(&self, _: &Row) -> String {
        format!("the room is told that all {} turns of {} are used", self.cap, self.day)
    }

    fn cites(&self) -> Vec<Seq> {
        Vec::new()
    }

    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>> {
        let text = prose::turns_spent(&cx.session.state().policy, self.cap);
        Ok(Some(PostDraft::daemon(&self.room, cx.input.seq(), text)))
    }
}

impl Outcome {
    pub(crate) fn dropped(&self) -> Option<&Dropped> {
        self.extension()
    }

    pub(crate) fn called_off(&self) -> Option<&CalledOff> {
        self.extension()
    }
}
