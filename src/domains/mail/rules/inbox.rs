//! The external inbox: what reaches an agent from another platform, and what it decides about it.

use serde::{Deserialize, Serialize};

use super::{Decision, Mail, require};
use crate::{
    Result,
    domains::{
        common::{Archive, Code, Context, Event, Key, Lookup, archive},
        mail::events::{Agent, ItemAction, ItemId, ItemState, MailOutcome},
    },
    engine::Seq,
    time::Timestamp,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub agent: Agent,
    pub state: ItemState,
    pub created_at: Timestamp,
    pub until: Option<Timestamp>,
    /// The inputs that hold its reply, and the last reason given.
    pub reply: Option<Seq>,
    pub note: Option<Seq>,
}

impl Item {
    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        self.state == ItemState::Queued
            || (self.state == ItemState::Deferred && self.until <= Some(now))
    }
}

impl Mail {
    /// An item as it stands at `now`, wherever it is kept.
    pub(crate) fn item(&self, lookup: &Lookup, id: ItemId, now: Timestamp) -> Result<Option<Item>> {
        Ok(self.stored_item(lookup, id)?.map(|item| self.item_as_of(item, now)))
    }

    pub(crate) fn item_as_of(&self, item: Item, now: Timestamp) -> Item {
        match item.state {
            ItemState::Deferred if item.is_due(now) => {
                Item { state: ItemState::Queued, until: None, ..item }
            }
            ItemState::Handling if self.running(&item.agent, now).is_none() => {
                Item { state: ItemState::Interrupted, ..item }
            }
            _ => item,
        }
    }

    fn stored_item(&self, lookup: &Lookup, id: ItemId) -> Result<Option<Item>> {
        self.items
            .get(&id)
            .map_or_else(|| archive::get(lookup, &Key::Item(id)), |item| Ok(Some(item.clone())))
    }

    pub(super) fn apply_to_inbox(
        &mut self,
        archive: &mut Archive,
        outcome: &MailOutcome,
        event: &Event,
    ) -> Result<()> {
        if let MailOutcome::ItemAdded { id, agent } = outcome {
            let (agent, state, created_at) = (agent.clone(), ItemState::Queued, event.recorded_at);
            self.items.insert(
                *id,
                Item { agent, state, created_at, until: None, reply: None, note: None },
            );
        }
        let &MailOutcome::ItemMoved { id, state, until, action } = outcome else { return Ok(()) };
        let Some(mut item) = self.stored_item(archive, id)? else { return Ok(()) };
        (item.state, item.until) = (state, until);
        match action {
            Some(ItemAction::Reply) => item.reply = Some(event.commit()),
            Some(ItemAction::NoReply | ItemAction::Defer(_) | ItemAction::NotSent) => {
                item.note = Some(event.commit())
            }
            _ => {}
        }
        let run = self.agents.get_mut(&item.agent).and_then(|member| member.run.as_mut());
        if let Some(run) = run.filter(|_| state == ItemState::Handling) {
            run.item = Some(id);
        }
        if state == ItemState::Handled {
            self.items.remove(&id);
            archive::put(archive, Key::Item(id), &item);
        } else {
            self.items.insert(id, item);
        }
        Ok(())
    }
}

pub(super) fn add(cx: Context, agent: &Agent) -> Decision {
    cx.state.mail.member(agent)?;
    require(!cx.state.mail.is_full(cx, agent), Code::MailboxFull)?;
    Ok(vec![MailOutcome::ItemAdded { id: ItemId(cx.seq), agent: agent.clone() }])
}

pub(super) fn act(
    cx: Context,
    id: ItemId,
    agent: Option<&Agent>,
    action: ItemAction,
) -> Result<Decision> {
    let item = cx.state.mail.item(cx.lookup, id, cx.now)?.ok_or(Code::InboxUnknown);
    Ok(item.and_then(|item| {
        require(agent.is_none_or(|agent| *agent == item.agent), Code::MailNotRecipient)?;
        let until = if let ItemAction::Defer(due) = action { Some(due.from(cx.now)) } else { None };
        let Some(state) = next_state(&item, action)? else {
            return Ok(vec![MailOutcome::Unchanged { of: id.0 }]);
        };
        require(until.is_none() || !cx.clock_behind, Code::ClockBehind)?;
        require(until.is_none_or(|until| cx.now < until), Code::TimeNotAhead)?;
        Ok(vec![MailOutcome::ItemMoved { id, state, until, action: Some(action) }])
    }))
}

/// `None` if the action repeats what was already done.
fn next_state(item: &Item, action: ItemAction) -> std::result::Result<Option<ItemState>, Code> {
    use ItemState::*;
    Ok(Some(match (action, item.state, item.reply.is_some()) {
        (ItemAction::NoReply, Handled, false)
        | (ItemAction::Sent, Handled, true)
        | (ItemAction::Retry, Queued, _) => return Ok(None),
        (ItemAction::Reply | ItemAction::NoReply | ItemAction::Defer(_), _, true) => {
            return Err(Code::MailAlreadyReplied);
        }
        (_, Handled, _) => return Err(Code::MailClosed),
        (ItemAction::Reply, ..) | (ItemAction::Retry, Failed, true) => AwaitingDelivery,
        (ItemAction::NoReply, ..) | (ItemAction::Sent, AwaitingDelivery, _) => Handled,
        (ItemAction::Defer(_), ..) => Deferred,
        (ItemAction::NotSent, AwaitingDelivery, _) => Failed,
        (ItemAction::Retry, Failed | Deferred | Interrupted, _) => Queued,
        (ItemAction::Retry | ItemAction::Sent | ItemAction::NotSent, ..) => {
            return Err(Code::InboxWrongState);
        }
    }))
}
