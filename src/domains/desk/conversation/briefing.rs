//! The greeter and the closer.

use std::cell::RefCell;

use super::{
    Desk, Reply,
    reply::{Closed, Greeted},
    unexpected, wording,
};
use crate::{
    Result,
    domains::{
        desk::{
            events::{Briefing, DeskOutcome, MemoryId, Tally, Waiting},
            intake::DeskAsk,
            translate::counted,
        },
        gate::prose,
    },
    engine::Seq,
    time::Timestamp,
};

impl Desk<'_> {
    /// Begins a conversation. `branch` is that of the person's working directory.
    pub(crate) fn greet(&mut self, branch: Option<String>) -> Result<Reply> {
        let (seq, DeskOutcome::Greeted { briefing, .. }) =
            self.record(DeskAsk::Greet { branch: branch.unwrap_or_default() })?
        else {
            return Err(unexpected());
        };
        let (now, records) = (self.ledger.now()?, RefCell::new(self.ledger.records()));
        let text = |seq: Option<Seq>, slot| -> Result<Option<String>> {
            let record = seq.map(|seq| records.borrow_mut().get(seq)).transpose()?;
            let text = record.as_ref().and_then(|record| record.text_at(slot));
            Ok(text.map(wording::excerpt).filter(|text| !text.is_empty()))
        };
        let memory = |id: Option<MemoryId>| -> Result<Option<String>> {
            let record = id.map(|id| records.borrow_mut().get(id.0)).transpose()?;
            Ok(record.as_ref().and_then(|record| record.taught()).map(wording::excerpt))
        };
        let (branch, progress) = (text(Some(seq), 0)?, memory(briefing.progress)?);
        let left = text(briefing.previous, 0)?.filter(|left| Some(left) != branch.as_ref());
        let sentences = [
            Some(match &progress {
                Some(progress) => format!("Picking up where we left off — {progress}."),
                None => "Good to see you.".into(),
            }),
            branch.as_ref().map(|branch| match left {
                Some(left) => format!("We are on the branch {branch}; last time it was {left}."),
                None => format!("We are on the branch {branch}."),
            }),
            failures(&briefing),
            text(briefing.failed_output, 1)?
                .map(|it| format!("Your last result was a failure: {it}.")),
            waiting(&briefing.waiting, now),
            memory(briefing.reminder)?.map(|it| format!("Last time you mentioned: “{it}”.")),
            progress.is_none().then(|| "What are we working on?".into()),
        ];
        let greeted = Some(Greeted { branch, briefing });
        Ok(Reply { seq: Some(seq), greeted, ..Reply::new(joined(sentences, " ")) })
    }

    /// Ends the conversation.
    pub(crate) fn close(&mut self) -> Result<Reply> {
        let (seq, DeskOutcome::Closed { tally, waiting: open, .. }) =
            self.record(DeskAsk::Close)?
        else {
            return Err(unexpected());
        };
        let sentences = [
            Some(done(tally)),
            tally
                .has_open_question
                .then(|| "My last question is unanswered, so I left that.".into()),
            Some(waiting(&open, self.ledger.now()?).unwrap_or("Nothing is waiting.".into())),
        ];
        let closed = Some(Closed { tally, waiting: open });
        Ok(Reply { seq: Some(seq), closed, ..Reply::new(joined(sentences, " ")) })
    }
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, between: &str) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(between)
}

/// "2 requests completed", or nothing for none.
fn some(count: u64, noun: &str, rest: &str) -> Option<String> {
    (count > 0).then(|| format!("{}{rest}", counted(count, noun)))
}

fn failures(Briefing { previous, failures_total, failures, .. }: &Briefing) -> Option<String> {
    let when = if previous.is_some() { "since last time" } else { "on record" };
    let latest = if *failures_total > failures.len() as u64 { ", most recently" } else { ":" };
    let named = joined(failures.iter().map(|command| Some(format!("`{command}`"))), ", ");
    some(*failures_total, "failure", &format!(" {when}{latest} {named}."))
}

fn waiting(waiting: &Waiting, now: Timestamp) -> Option<String> {
    let Waiting { work, held_grants, cards, approvals, open_mail } = waiting;
    let lists = [&work.running, &work.queued, &work.unfinished, &work.watches];
    let in_hand = lists.iter().any(|list| list.total > 0);
    let grants = joined(held_grants.iter().map(|id| Some(id.to_string())), ", ");
    let open = [
        some(*approvals, "command", " to approve or confirm"),
        some(held_grants.len() as u64, "held grant", &format!(" ({grants})")),
        some(*cards, "approval card", ""),
        some(*open_mail, "open request", " between agents"),
    ];
    let open = Some(joined(open, ", ")).filter(|open| !open.is_empty());
    let sentences = [
        in_hand.then(|| format!("In hand: {}.", prose::summary(work, now))),
        open.map(|open| format!("Waiting: {open}.")),
    ];
    Some(joined(sentences, " ")).filter(|text| !text.is_empty())
}

fn done(tally: Tally) -> String {
    let parts = [
        some(tally.completed, "request", " completed"),
        some(tally.failed, "request", " failed"),
        some(tally.not_run, "request", " not carried out"),
        some(tally.unfinished, "request", " with no result"),
        some(tally.remembered, "thing", " remembered"),
        some(tally.forgotten, "thing", " forgotten"),
    ];
    match joined(parts, ", ") {
        nothing if nothing.is_empty() => "I ran nothing in this conversation.".into(),
        list => format!("In this conversation: {list}."),
    }
}
