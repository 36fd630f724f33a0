//! Searching messages and the external inbox.

use std::collections::{HashSet, VecDeque};

use regex::Regex;

use super::{
    InboxItem, MailMessage,
    events::{Agent, Business, ItemId, ItemState, MailFact, MailId},
    view,
};
use crate::{
    Result,
    domains::{
        audit::Query,
        common::{Fact, Ledger},
    },
    engine::Seq,
};

/// How many messages, or how much of their text, is gathered before the ledger is released to search it.
const BATCH_MESSAGES: usize = 2048;
const BATCH_BYTES: usize = 8 << 20;

/// The idempotency key of a message imported from CodexLoom.
pub(crate) fn import_key(id: &str) -> String {
    format!("import:codexloom:{id}")
}

/// Every filter that is set has to hold.
#[derive(Default)]
pub(crate) struct MailFilter {
    /// As sender or recipient.
    pub agent: Option<String>,
    pub thread: Option<String>,
    pub status: Option<Business>,
    pub overdue: bool,
    pub held: bool,
    /// In the subject or the body.
    pub grep: Option<Regex>,
}

impl MailFilter {
    /// Every filter but the one on text.
    fn admits(&self, message: &MailMessage) -> bool {
        self.agent.as_deref().is_none_or(|agent| message.parties().contains(&agent))
            && self.thread.as_ref().is_none_or(|thread| message.thread() == *thread)
            && self.status.is_none_or(|status| message.has_status(status))
            && (!self.overdue || message.own().is_some_and(|it| it.overdue))
            && (!self.held || message.own().is_some_and(|it| it.held))
    }
}

impl Ledger {
    /// The latest `limit` messages that match, oldest first.
    pub(crate) fn mail_history(
        &mut self,
        filter: &MailFilter,
        limit: usize,
    ) -> Result<Vec<MailMessage>> {
        let mut seqs = if filter.overdue || filter.held {
            self.session()?.state().mail.unfinished.keys().map(|id| id.0).collect()
        } else {
            let first = filter
                .thread
                .as_deref()
                .map(|thread| crate::domains::mail::view::mail_id(thread).0.previous());
            self.inputs(&["mail.requested", "mail.imported"], first.unwrap_or_default())?
        };
        let (mut records, mut found, mut imported) =
            (self.records(), VecDeque::new(), HashSet::new());
        while found.len() < limit && !seqs.is_empty() {
            let wanted = if filter.grep.is_some() { BATCH_MESSAGES } else { limit - found.len() };
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < wanted
                && bytes < BATCH_BYTES
                && let Some(seq) = seqs.pop()
            {
                let record = records.get(seq)?;
                let message = match record.event.fact() {
                    // Only the latest version of an imported message counts.
                    Some(Fact::Mail(MailFact::Imported(mail))) => {
                        imported.insert(mail.id.clone()).then(|| view::imported(&record, mail))
                    }
                    _ => {
                        let letter = records.ledger.letter(MailId(seq))?;
                        letter
                            .map(|(it, now)| view::letter_with(&mut records, &it, now, usize::MAX))
                            .transpose()?
                            .map(|own| MailMessage::Own(own.into()))
                    }
                };
                let caller = &records.ledger.caller;
                let message = message.filter(|it| filter.admits(it) && it.is_visible_to(caller));
                bytes += message.iter().flat_map(MailMessage::texts).map(str::len).sum::<usize>();
                batch.extend(message);
            }
            if filter.grep.is_some() {
                records.ledger.release();
            }
            for message in batch {
                records.ledger.check_cancelled()?;
                let is_match = |grep: &Regex| message.texts().any(|text| grep.is_match(text));
                if found.len() < limit && filter.grep.as_ref().is_none_or(is_match) {
                    found.push_front(message);
                }
            }
        }
        Ok(found.into())
    }

    /// The external items that match, oldest first.
    pub(crate) fn inbox_items(
        &mut self,
        agent: Option<&Agent>,
        state: Option<ItemState>,
        origin: Option<&str>,
    ) -> Result<Vec<InboxItem>> {
        let seqs = match state {
            None | Some(ItemState::Handled) => self.inputs(&["inbox.requested"], Seq(0))?,
            Some(_) => self.session()?.state().mail.items.keys().map(|id| id.0).collect(),
        };
        let (mut records, mut items) = (self.records(), Vec::new());
        for seq in seqs {
            items.extend(view::visible_item(&mut records, ItemId(seq))?.filter(|item| {
                agent.is_none_or(|agent| item.agent == *agent)
                    && state.is_none_or(|state| item.state == state)
                    && origin.is_none_or(|origin| item.origin == origin)
            }));
        }
        Ok(items)
    }

    pub(super) fn inputs(&mut self, kinds: &[&str], after: Seq) -> Result<Vec<Seq>> {
        let query = Query {
            kinds: kinds.iter().map(ToString::to_string).collect(),
            after,
            ..Query::default()
        };
        self.query(&query)?.map(|row| row.map(|row| row.seq())).collect()
    }
}
