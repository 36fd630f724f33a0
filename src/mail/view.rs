//! One message or inbox item, with its text. Field names follow CodexLoom's.

use serde_json::{Value, json};

use super::import_key;
use crate::{
    Ledger, Result, Seq, Timestamp,
    event::{Fact, ForeignMail, ItemId, MailFact, MailId, Record},
    ledger::{ERASED, Records, Session},
    rules::{Item, Letter},
};

/// The answer to a write lists this many of a message's latest attempts, so that a retry does not slow the next.
const ATTEMPTS_LISTED: usize = 20;

/// What is not an id names nothing, and the rules refuse it like any other unknown one.
pub(crate) fn mail_id(text: &str) -> MailId {
    text.parse().unwrap_or(MailId(Seq(0)))
}

pub(crate) fn item_id(text: &str) -> ItemId {
    text.parse().unwrap_or(ItemId(Seq(0)))
}

/// One text of an event, by name. `None` if the event has no such text, or it is empty.
pub(super) fn text_of(
    records: &mut Records,
    seq: Option<Seq>,
    name: &str,
) -> Result<Option<String>> {
    let Some(record) = seq.map(|seq| records.get(seq)).transpose()? else { return Ok(None) };
    Ok(named(&record, name))
}

fn named(record: &Record, name: &str) -> Option<String> {
    let slot = record.event.text_names().iter().position(|own| *own == name)?;
    Some(record.text_at(slot).unwrap_or(ERASED).to_owned()).filter(|text| !text.is_empty())
}

pub(super) fn letter(records: &mut Records, letter: &Letter, now: Timestamp) -> Result<Value> {
    letter_with(records, letter, now, ATTEMPTS_LISTED)
}

pub(super) fn letter_with(
    records: &mut Records,
    letter: &Letter,
    now: Timestamp,
    attempts_max: usize,
) -> Result<Value> {
    let Letter { envelope, matter, transit, attempts, .. } = letter;
    let subject = match text_of(records, Some(envelope.id.0), "subject")? {
        Some(own) => own,
        None => format!(
            "Re: {}",
            text_of(records, Some(envelope.thread.0), "subject")?.unwrap_or_default()
        ),
    };
    let mut tries = Vec::new();
    for attempt in &attempts.all[attempts.all.len().saturating_sub(attempts_max)..] {
        let report = attempt.report.map(|seq| records.get(seq)).transpose()?;
        // The input that noticed a time-out is about something else.
        let is_own = |report: &Record| matches!(report.event.fact(), Some(Fact::Mail(MailFact::EndRun { agent, .. })) if *agent == envelope.to);
        tries.push(json!({
            "turnId": attempt.run,
            "status": attempt.status,
            "startedAt": attempt.started_at,
            "completedAt": attempt.ended_at,
            "error": report.filter(is_own).and_then(|report| named(&report, "reason")),
        }));
    }
    let resolved = matter.resolved.as_ref();
    Ok(json!({
        "id": envelope.id,
        "from": envelope.from,
        "to": envelope.to,
        "subject": subject,
        "body": text_of(records, Some(envelope.id.0), "body")?,
        "response": envelope.response,
        "thread": envelope.thread,
        "replyTo": envelope.reply_to,
        "reply": letter.reply,
        "sourceTurnId": envelope.source_run,
        "deadline": envelope.deadline,
        "overdue": letter.is_overdue(now),
        "status": matter.status,
        "resolution": matter.resolution,
        "resolutionReason": text_of(records, resolved.map(|(.., seq)| *seq), "reason")?,
        "resolvedBy": resolved.map(|(by, ..)| by),
        "resolvedAt": resolved.map(|(_, at, _)| at),
        "deliveryStatus": transit.status,
        "deliveryMode": transit.into.map(|(_, entrance)| entrance),
        "deliveredAt": transit.delivered_at,
        "deliveredTurnId": transit.into.map(|(run, _)| run),
        "handlingStatus": attempts.status,
        "held": letter.is_held(),
        "handlingAttempts": tries,
        "handlingAttemptsTotal": attempts.all.len(),
        "createdAt": letter.created_at,
        "updatedAt": letter.updated_at,
    }))
}

pub(super) fn imported(record: &Record, mail: &ForeignMail) -> Value {
    let mut view = json!({
        "id": mail.id,
        "from": mail.from,
        "to": mail.to,
        "subject": named(record, "subject"),
        "body": named(record, "body"),
        "thread": mail.thread,
        "status": mail.status,
        "resolution": mail.resolution,
        "deliveryStatus": mail.delivery,
        "handlingStatus": mail.handling,
        "imported": true,
    });
    let rest: serde_json::Map<String, Value> = named(record, "record")
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default();
    for (name, value) in rest {
        if view.get(&name).is_none() {
            view[name] = value;
        }
    }
    view
}

fn item(records: &mut Records, id: ItemId, item: &Item) -> Result<Value> {
    let added = records.get(id.0)?;
    let (origin, from) = match added.event.fact() {
        Some(Fact::Mail(MailFact::AddItem { origin, from, .. })) => (Some(origin), Some(from)),
        _ => (None, None),
    };
    let is_declined = item.state == crate::event::ItemState::Handled;
    Ok(json!({
        "id": id,
        "agent": item.agent,
        "origin": origin,
        "from": from,
        "key": added.event.input().and_then(|input| input.key.as_ref()),
        "subject": named(&added, "subject"),
        "body": named(&added, "body"),
        "state": item.state,
        "outcome": item.reply.map(|_| "reply").or(is_declined.then_some("no_reply")),
        "reply": text_of(records, item.reply, "body")?,
        "note": text_of(records, item.note, "reason")?,
        "until": item.until,
        "createdAt": item.created_at,
    }))
}

/// The latest version of an imported message.
pub(super) fn find_imported(session: &Session, id: &str) -> Result<Option<Record>> {
    let mut latest = None;
    for version in 1.. {
        let key = crate::ledger::versioned_key(&import_key(id), version);
        match session.keyed(&key)? {
            Some(record) => latest = Some(record),
            None => break,
        }
    }
    Ok(latest)
}

impl Ledger {
    /// A message of this ledger's, or an imported one by its old id.
    pub(crate) fn mail_message(&mut self, id: &str) -> Result<Option<Value>> {
        self.mail_message_with(id, ATTEMPTS_LISTED)
    }

    /// The same, listing up to `attempts_max` of its latest attempts.
    pub(crate) fn mail_message_with(
        &mut self,
        id: &str,
        attempts_max: usize,
    ) -> Result<Option<Value>> {
        let message = match self.letter(mail_id(id))? {
            Some((own, now)) => Some(letter_with(&mut self.records(), &own, now, attempts_max)?),
            None => {
                find_imported(self.session()?, id)?.and_then(|record| match record.event.fact() {
                    Some(Fact::Mail(MailFact::Imported(mail))) => Some(imported(&record, mail)),
                    _ => None,
                })
            }
        };
        Ok(message.filter(|message| self.caller.may_see_message(message)))
    }

    /// A message as it stands, with the time. It lets others in, since it is called in loops.
    pub(super) fn letter(&mut self, id: MailId) -> Result<Option<(Letter, Timestamp)>> {
        let (now, session) = (self.now()?, self.session()?);
        let letter = session.state().mail.letter(&session.past(), id, now)?;
        self.give_way();
        Ok(letter.map(|letter| (letter, now)))
    }

    pub(crate) fn inbox_item(&mut self, id: ItemId) -> Result<Option<Value>> {
        visible_item(&mut self.records(), id)
    }
}

/// An item of the external inbox, if the caller may see it.
pub(super) fn visible_item(records: &mut Records, id: ItemId) -> Result<Option<Value>> {
    let (now, session) = (records.ledger.now()?, records.ledger.session()?);
    let found = session.state().mail.item(&session.past(), id, now)?;
    records.ledger.give_way();
    let view = found.map(|found| item(records, id, &found)).transpose()?;
    Ok(view.filter(|view| records.ledger.caller.may_see_item(view)))
}
