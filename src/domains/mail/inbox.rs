//! All that waits for an agent: external items, and its mail, listed read-only as `loom:ID`.

use super::{
    InboxItem,
    events::{Agent, Closure, Delivery, Handling, ItemState, MailId, Response},
    item_id, mail_id,
    rules::Letter,
    view,
};
use crate::{
    Result,
    domains::common::{Ledger, Records},
    engine::Seq,
};

const MAIL_ORIGIN: &str = "loom";
const MAIL_PREFIX: &str = "loom:";

/// A message's three states, as the one that an inbox item has.
fn state_of(letter: &Letter) -> ItemState {
    match letter.attempts.status {
        _ if letter.matter.resolved.is_some() => ItemState::Handled,
        _ if letter.reply.is_some() => ItemState::AwaitingDelivery,
        Handling::Interrupted if letter.is_held() => ItemState::Interrupted,
        _ if letter.is_held() => ItemState::Failed,
        _ if letter.transit.status == Delivery::Queued => ItemState::Queued,
        status if status == Handling::Running || letter.is_open() => ItemState::Handling,
        _ => ItemState::Handled,
    }
}

/// A reply that asks nothing is part of its request's story, and no item of its own.
fn is_listed(letter: &Letter) -> bool {
    letter.envelope.reply_to.is_none() || letter.envelope.response == Response::Required
}

impl Ledger {
    /// The external items and the mail that match, oldest first.
    pub(crate) fn inbox_listing(
        &mut self,
        agent: Option<&Agent>,
        state: Option<ItemState>,
        origin: Option<&str>,
    ) -> Result<Vec<InboxItem>> {
        let mut items = self.inbox_items(agent, state, origin)?;
        let seqs = match state {
            _ if origin.is_some_and(|origin| origin != MAIL_ORIGIN) => Vec::new(),
            None | Some(ItemState::Handled) => self.inputs(&["mail.requested"], Seq(0))?,
            Some(_) => self.session()?.state().mail.unfinished.keys().map(|id| id.0).collect(),
        };
        let is_wanted = |letter: &Letter| {
            agent.is_none_or(|agent| letter.envelope.to == *agent)
                && state.is_none_or(|state| state == state_of(letter))
        };
        let mut records = self.records();
        for seq in seqs {
            items.extend(mail_as_item(&mut records, MailId(seq), is_wanted)?);
        }
        self.give_way();
        items.sort_by_key(|item| item.seq);
        Ok(items)
    }

    /// One row of the listing, by its id.
    pub(crate) fn inbox_entry(&mut self, id: &str) -> Result<Option<InboxItem>> {
        match id.trim().strip_prefix(MAIL_PREFIX) {
            Some(id) => mail_as_item(&mut self.records(), mail_id(id), |_| true),
            None => self.inbox_item(item_id(id)),
        }
    }
}

fn mail_as_item(
    records: &mut Records,
    id: MailId,
    is_wanted: impl Fn(&Letter) -> bool,
) -> Result<Option<InboxItem>> {
    let letter = records.ledger.letter(id)?;
    let Some((letter, now)) = letter.filter(|(it, _)| is_listed(it) && is_wanted(it)) else {
        return Ok(None);
    };
    let message = view::letter(records, &letter, now)?;
    if !records.ledger.caller.may_see_message(message.from.as_str(), message.to.as_str()) {
        return Ok(None);
    }
    let closure = letter.matter.resolution.filter(|_| letter.matter.resolved.is_some());
    Ok(Some(InboxItem {
        seq: id.0,
        id: format!("{MAIL_PREFIX}{id}"),
        agent: message.to,
        origin: MAIL_ORIGIN.into(),
        from: message.from.to_string(),
        key: None,
        subject: Some(message.subject),
        body: message.body,
        state: state_of(&letter),
        outcome: closure.or(letter.reply.map(|_| Closure::Reply)),
        reply: view::text_of(records, letter.reply.map(|reply| reply.0), "body")?,
        note: message.resolution_reason,
        until: None,
        created_at: message.created_at,
    }))
}
