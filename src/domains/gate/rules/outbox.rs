//! Accepted commands, from waiting to started to finished or dropped. Each starts at most once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    domains::{
        common::{Archive, Backlog, Code, Context, Event, Lookup, Outcome, Queue, push_recent},
        gate::events::{
            Aborting, Command, CommandResult, DropReason, Dropped, Executor, Verb, Warrant,
        },
    },
    engine::Seq,
    time::Timestamp,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outbox {
    /// A queue for each verb, so that an executor can leave the verbs that are not its own.
    waiting: BTreeMap<Verb, Waiting>,
    /// Started, with no result yet.
    pub started: BTreeMap<Seq, (Order, Executor)>,
    /// Those of `started` that an operator wants ended.
    pub aborting: BTreeSet<Seq>,
    pub finished_total: u64,
    pub dropped_total: u64,
    pub ended: VecDeque<Ended>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    /// The input that got it accepted.
    pub id: Seq,
    /// Its `command.accepted`.
    pub accepted: Seq,
    pub command: Command,
    pub accepted_at: Timestamp,
    pub warrant: Warrant,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub id: Seq,
    pub command: Command,
    pub accepted_at: Timestamp,
    /// None if it was dropped.
    pub result: Option<CommandResult>,
}

/// One verb's queue. Its first order is never among `gone`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Waiting {
    backlog: Backlog<Order>,
    /// Orders that have left from beyond the backlog's front, and are still in its pages.
    gone: BTreeSet<Seq>,
}

impl Order {
    fn finished(&self, result: CommandResult) -> Outcome {
        let Self { id, command, warrant: Warrant { request, room, .. }, .. } = self.clone();
        Outcome::CommandFinished { id, command, result, request, room }
    }

    pub(super) fn dropped(&self, reason: DropReason) -> Outcome {
        let Self { id, command, warrant: Warrant { request, room, .. }, .. } = self.clone();
        Dropped { id, command, reason, request, room }.into()
    }
}

impl Waiting {
    fn len(&self) -> u64 {
        self.backlog.len() - self.gone.len() as u64
    }

    fn visit(&self, lookup: &Lookup, mut visit: impl FnMut(&Order) -> bool) -> Result<()> {
        self.backlog.visit(lookup, |order| self.gone.contains(&order.id) || visit(order))
    }

    fn take(&mut self, lookup: &Lookup, id: Seq) -> Result<Option<Order>> {
        let mut found = None;
        self.visit(lookup, |order| {
            found = (order.id == id).then(|| order.clone());
            order.id < id
        })?;
        if found.is_some() && self.backlog.take(lookup, |order| order.id == id)?.is_none() {
            self.gone.insert(id);
        }
        while let Some(first) = self.backlog.front().front().map(|order| order.id)
            && self.gone.remove(&first)
        {
            self.backlog.take(lookup, |order| order.id == first)?;
        }
        Ok(found)
    }
}

impl Outbox {
    pub(crate) fn waiting_total(&self) -> u64 {
        self.waiting.values().map(Waiting::len).sum()
    }

    /// The oldest waiting commands of each verb, in order.
    pub(crate) fn waiting(&self) -> Vec<&Order> {
        let fronts = self.waiting.values().flat_map(|queue| {
            queue.backlog.front().iter().filter(|order| !queue.gone.contains(&order.id))
        });
        let mut orders: Vec<&Order> = fronts.collect();
        orders.sort_by_key(|order| order.id);
        orders
    }

    /// Visits each verb's waiting commands, oldest first, until `visit` returns false for that verb.
    pub(super) fn visit_waiting(
        &self,
        lookup: &Lookup,
        mut visit: impl FnMut(&Order) -> bool,
    ) -> Result<()> {
        self.waiting.values().try_for_each(|queue| queue.visit(lookup, &mut visit))
    }

    /// By verb, and then oldest first.
    pub(crate) fn all_waiting(&self, lookup: &Lookup) -> Result<Vec<Order>> {
        let mut orders = Vec::new();
        self.visit_waiting(lookup, |order| {
            orders.push(order.clone());
            true
        })?;
        Ok(orders)
    }

    fn take_waiting(&mut self, lookup: &Lookup, id: Seq, verb: &Verb) -> Result<Option<Order>> {
        self.waiting.get_mut(verb).map_or(Ok(None), |queue| queue.take(lookup, id))
    }

    fn end(
        &mut self,
        Order { id, command, accepted_at, .. }: Order,
        result: Option<CommandResult>,
    ) {
        *if result.is_some() { &mut self.finished_total } else { &mut self.dropped_total } += 1;
        self.aborting.remove(&id);
        push_recent(&mut self.ended, Ended { id, command, accepted_at, result });
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) -> Result<()> {
        match event.outcome() {
            // The daemon answers `status` itself.
            Some(Outcome::CommandAccepted { id, command, warrant })
                if command.verb != Verb::Status =>
            {
                let verb = &command.verb;
                let queue = self.waiting.entry(verb.clone()).or_insert_with(|| Waiting {
                    backlog: Backlog::new(Queue::Outbox(verb.clone())),
                    gone: BTreeSet::new(),
                });
                let order = Order {
                    id: *id,
                    accepted: event.seq,
                    command: command.clone(),
                    accepted_at: event.recorded_at,
                    warrant: (**warrant).clone(),
                };
                queue.backlog.push(archive, order);
            }
            Some(Outcome::CommandStarted { id, command, executor }) => {
                if let Some(order) = self.take_waiting(archive, *id, &command.verb)? {
                    self.started.insert(*id, (order, *executor));
                }
            }
            Some(Outcome::CommandFinished { id, command, result, .. }) => {
                let order = match self.started.remove(id) {
                    Some((order, _)) => Some(order),
                    None => self.take_waiting(archive, *id, &command.verb)?,
                };
                order.into_iter().for_each(|order| self.end(order, Some(*result)));
            }
            Some(outcome) if let Some(Dropped { id, command, .. }) = outcome.extension() => {
                let order = self.take_waiting(archive, *id, &command.verb)?;
                order.into_iter().for_each(|order| self.end(order, None));
            }
            Some(outcome) if let Some(Aborting { id, .. }) = outcome.extension() => {
                self.aborting.insert(*id);
            }
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn report(cx: Context, id: Seq, result: CommandResult) -> Outcome {
    match cx.state.outbox.started.get(&id) {
        Some((order, _)) => order.finished(result),
        None => Outcome::Refused { code: Code::CommandNotStarted },
    }
}

pub(crate) fn drop_command(cx: Context, id: Seq) -> Result<Outcome> {
    let mut outcome = Outcome::Refused { code: Code::CommandNotWaiting };
    cx.state.outbox.visit_waiting(cx.lookup, |order| {
        if order.id == id {
            outcome = order.dropped(DropReason::Operator);
        }
        order.id < id
    })?;
    Ok(outcome)
}

pub(crate) fn abort(cx: Context, id: Seq) -> Outcome {
    let Some((order, executor)) = cx.state.outbox.started.get(&id).cloned() else {
        return Outcome::Refused { code: Code::CommandNotStarted };
    };
    let Order { command, warrant: Warrant { request, room, .. }, .. } = order;
    Aborting { id, command, executor, request, room }.into()
}

/// Gives up on every unfinished command, since another copy of the ledger may have run it.
pub(super) fn abandon(cx: Context) -> Result<Vec<Outcome>> {
    let outbox = &cx.state.outbox;
    let waiting = outbox.all_waiting(cx.lookup)?;
    let unfinished = outbox.started.values().map(|(order, _)| order).chain(&waiting);
    Ok(unfinished.map(|order| order.finished(CommandResult::Unknown)).collect())
}
