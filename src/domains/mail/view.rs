//! Reading one message or inbox item, with its text.

use serde_json::{Map, Value, json};

use super::{
    events::{Agent, Closure, ForeignMail, ItemId, ItemState, MailFact, MailId},
    import_key,
    message::{HandlingAttempt, ImportedMail, InboxItem, MailMessage, OwnMail},
    rules::{Item, Letter},
};
use crate::{
    Result,
    domains::common::{ERASED, Fact, Ledger, Record, Records, Session},
    engine::{Caller, Role, Seq},
    time::Timestamp,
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

pub(super) fn letter(records: &mut Records, letter: &Letter, now: Timestamp) -> Result<OwnMail> {
    letter_with(records, letter, now, ATTEMPTS_LISTED)
}

pub(super) fn letter_with(
    records: &mut Records,
    letter: &Letter,
    now: Timestamp,
    attempts_max: usize,
) -> Result<OwnMail> {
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
        tries.push(HandlingAttempt {
            turn_id: attempt.run,
            status: attempt.status,
            started_at: attempt.started_at,
            completed_at: attempt.ended_at,
            error: report.filter(is_own).and_then(|report| named(&report, "reason")),
        });
    }
    let resolved = matter.resolved.as_ref();
    Ok(OwnMail {
        id: envelope.id,
        from: envelope.from.clone(),
        to: envelope.to.clone(),
        subject,
        body: text_of(records, Some(envelope.id.0), "body")?,
        response: envelope.response,
        thread: envelope.thread,
        reply_to: envelope.reply_to,
        reply: letter.reply,
        source_turn_id: envelope.source_run,
        deadline: envelope.deadline,
        overdue: letter.is_overdue(now),
        status: matter.status,
        resolution: matter.resolution,
        resolution_reason: text_of(records, resolved.map(|(.., seq)| *seq), "reason")?,
        resolved_by: resolved.map(|(by, ..)| by.clone()),
        resolved_at: resolved.map(|(_, at, _)| *at),
        delivery_status: transit.status,
        delivery_mode: transit.into.map(|(_, entrance)| entrance),
        delivered_at: transit.delivered_at,
        delivered_turn_id: transit.into.map(|(run, _)| run),
        last_delivery_error: text_of(records, transit.failure, "reason")?,
        handling_status: attempts.status,
        held: letter.is_held(),
        handling_attempts: tries,
        handling_attempts_total: attempts.all.len(),
        created_at: letter.created_at,
        updated_at: letter.updated_at,
    })
}

pub(super) fn imported(record: &Record, mail: &ForeignMail) -> MailMessage {
    let ForeignMail { id, thread, from, to, status, resolution, delivery, handling } = mail.clone();
    let view = ImportedMail {
        id,
        from,
        to,
        subject: named(record, "subject"),
        body: named(record, "body"),
        thread,
        status,
        resolution,
        delivery_status: delivery,
        handling_status: handling,
        imported: true,
        rest: Map::new(),
    };
    let original = named(record, "record").and_then(|text| serde_json::from_str(&text).ok());
    let (mut rest, own): (Map<String, Value>, _) = (original.unwrap_or_default(), json!(view));
    rest.retain(|name, _| own.get(name).is_none());
    MailMessage::Imported(ImportedMail { rest, ..view }.into())
}

fn item(records: &mut Records, id: ItemId, item: &Item) -> Result<InboxItem> {
    let added = records.get(id.0)?;
    let (origin, from) = match added.event.fact() {
        Some(Fact::Mail(MailFact::AddItem { origin, from, .. })) => (origin.clone(), from.clone()),
        _ => Default::default(),
    };
    let is_declined = item.state == ItemState::Handled;
    Ok(InboxItem {
        seq: id.0,
        id: id.to_string(),
        agent: item.agent.clone(),
        origin,
        from,
        key: Some(added.event.input().and_then(|input| input.key.clone())),
        subject: named(&added, "subject"),
        body: named(&added, "body"),
        state: item.state,
        outcome: item.reply.map(|_| Closure::Reply).or(is_declined.then_some(Closure::NoReply)),
        reply: text_of(records, item.reply, "body")?,
        note: text_of(records, item.note, "reason")?,
        until: Some(item.until),
        created_at: item.created_at,
    })
}

/// The latest version of an imported message.
pub(super) fn find_imported(session: &Session, id: &str) -> Result<Option<Record>> {
    let mut latest = None;
    for version in 1.. {
        let key = crate::engine::versioned_key(&import_key(id), version);
        match session.keyed(&key)? {
            Some(record) => latest = Some(record),
            None => break,
        }
    }
    Ok(latest)
}

impl Ledger {
    /// A message of this ledger's, or an imported one by its old id.
    pub(crate) fn mail_message(&mut self, id: &str) -> Result<Option<MailMessage>> {
        self.mail_message_with(id, ATTEMPTS_LISTED)
    }

    /// The same, listing up to `attempts_max` of its latest attempts.
    pub(crate) fn mail_message_with(
        &mut self,
        id: &str,
        attempts_max: usize,
    ) -> Result<Option<MailMessage>> {
        let message = match self.letter(mail_id(id))? {
            Some((own, now)) => Some(MailMessage::Own(
                letter_with(&mut self.records(), &own, now, attempts_max)?.into(),
            )),
            None => {
                find_imported(self.session()?, id)?.and_then(|record| match record.event.fact() {
                    Some(Fact::Mail(MailFact::Imported(mail))) => Some(imported(&record, mail)),
                    _ => None,
                })
            }
        };
        Ok(message.filter(|message| message.is_visible_to(&self.caller)))
    }

    /// A message as it stands, with the time. It lets others in, since it is called in loops.
    pub(super) fn letter(&mut self, id: MailId) -> Result<Option<(Letter, Timestamp)>> {
        let (now, session) = (self.now()?, self.session()?);
        let letter = session.state().mail.letter(&session.past(), id, now)?;
        self.give_way();
        Ok(letter.map(|letter| (letter, now)))
    }

    pub(crate) fn inbox_item(&mut self, id: ItemId) -> Result<Option<InboxItem>> {
        visible_item(&mut self.records(), id)
    }
}

/// An item of the external inbox, if the caller may see it.
pub(super) fn visible_item(records: &mut Records, id: ItemId) -> Result<Option<InboxItem>> {
    let (now, session) = (records.ledger.now()?, records.ledger.session()?);
    let found = session.state().mail.item(&session.past(), id, now)?;
    records.ledger.give_way();
    let view = found.map(|found| item(records, id, &found)).transpose()?;
    Ok(view.filter(|view| records.ledger.caller.may_see_item(&view.agent)))
}

impl Caller {
    /// An agent sees only the mail that it sent or was sent, and a bridge sees none.
    pub(crate) fn may_see_message(&self, from: &str, to: &str) -> bool {
        match self.role {
            Role::Operator | Role::Auditor => true,
            Role::Agent => from == self.name || to == self.name,
            Role::Room | Role::Approver | Role::Writer => false,
        }
    }

    /// An agent sees only its own part of the external inbox.
    pub(crate) fn may_see_item(&self, agent: &Agent) -> bool {
        self.role != Role::Agent || agent.as_str() == self.name
    }
}
