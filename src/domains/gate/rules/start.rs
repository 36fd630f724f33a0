//! The checks on a command as it starts, since it may have waited long. From rules version 2.

use super::outbox::Order;
use crate::{
    Result,
    domains::{
        State,
        common::{Code, Context, Lookup, Outcome},
        gate::events::{DropReason, Executor, Room, Route, Verb, Warrant},
        policy::Policy,
        requests,
    },
    engine::Seq,
    time::Timestamp,
};

impl State {
    /// Why a waiting command must never start.
    fn bar(&self, lookup: &Lookup, order: &Order, now: Timestamp) -> Result<Option<DropReason>> {
        let (policy, Order { id, command, accepted_at, warrant, .. }) = (&self.policy, order);
        let is_requested = warrant.route == Route::Requested;
        // A policy that has gone back to version 1 has no requests, which bars this one.
        if is_requested && let Some(reason) = self.bar_request(lookup, *id, command, now)? {
            return Ok(Some(reason));
        }
        if !policy.rules().checks_commands_at_start() {
            return Ok(None);
        }
        let deadline = accepted_at.plus_secs(policy.settings().outbox.max_wait_secs);
        let cap = policy.action(&command.verb).and_then(|action| action.max_per_day);
        let checks = [
            // A no under version 1 dropped nothing, and an upgrade must not run what it was about.
            (DropReason::Stopped, self.echoes.last_stop < *id),
            (DropReason::Expired, (*accepted_at..=deadline).contains(&now)),
            (DropReason::GateOff, is_gate_on(policy, warrant.route)),
            (DropReason::ActionRemoved, is_requested || policy.admits(command)),
            (DropReason::Frozen, cap != Some(0)),
            (DropReason::NotApprover, still_approves(policy, &command.verb, warrant)),
        ];
        Ok(checks.into_iter().find(|(_, holds)| !holds).map(|(reason, _)| reason))
    }

    /// The command for an executor to claim: the oldest that can start. If none can, it is the
    /// newest that is waiting, so that the claim drops them all.
    ///
    /// One that rests on a room among `unheard` is passed over.
    pub(crate) fn next_claim(
        &self,
        lookup: &Lookup,
        now: Timestamp,
        verbs: Option<&[Verb]>,
        unheard: &[Room],
    ) -> Result<Option<Order>> {
        let (mut able, mut barred, mut failure) = (None::<Order>, None::<Order>, Ok(()));
        let mut visit = |order: &Order| -> Result<bool> {
            if verbs.is_some_and(|verbs| !verbs.contains(&order.command.verb)) {
                return Ok(false);
            }
            if !unheard.is_empty()
                && order.grounds(lookup)?.rooms.iter().any(|it| unheard.contains(it))
            {
                return Ok(true);
            }
            let is_barred = self.bar(lookup, order, now)?.is_some();
            if is_barred && barred.as_ref().is_none_or(|it| it.id < order.id) {
                barred = Some(order.clone());
            } else if !is_barred && able.as_ref().is_none_or(|it| it.id > order.id) {
                able = Some(order.clone());
            }
            Ok(is_barred)
        };
        self.outbox.visit_waiting(lookup, |order| {
            visit(order).map_err(|cause| failure = Err(cause)) == Ok(true)
        })?;
        failure.map(|()| able.or(barred))
    }
}

fn is_gate_on(policy: &Policy, route: Route) -> bool {
    match route {
        Route::Typed => policy.chatops().enabled,
        Route::Requested => policy.requests().is_some(),
        Route::Relayed => policy.concierge_is_on() && policy.daemon_takes_relays(),
    }
}

/// With no yes, the asker's own word approved it.
fn still_approves(policy: &Policy, verb: &Verb, warrant: &Warrant) -> bool {
    let Warrant { route, asker, approver, confirmer, .. } = warrant;
    let person = &approver.as_ref().unwrap_or(asker).sender;
    let is_listed = match route {
        // Its votes are counted with its request.
        Route::Requested => return true,
        Route::Typed => policy.daemon_allows(person),
        Route::Relayed => policy.concierge_allows(person),
    };
    let needs_another = approver.is_some() && policy.concierge().distinct_approver;
    is_listed
        && policy.may_approve(verb, person)
        && !(needs_another && policy.is_same_person(person, &asker.sender))
        && confirmer.as_ref().is_none_or(|word| policy.daemon_allows(&word.sender))
}

/// Starts a command, and drops those up to it that fail a check.
pub(super) fn claim(cx: Context, id: Seq, executor: Executor) -> Result<Vec<Outcome>> {
    let start =
        |order: &Order| Outcome::CommandStarted { id, command: order.command.clone(), executor };
    let refused = |code| Outcome::Refused { code };
    if !cx.policy().rules().checks_commands_at_start() {
        let order = cx.state.outbox.waiting().into_iter().find(|order| order.id == id);
        return Ok(vec![order.map_or(refused(Code::OutboxEmpty), start)]);
    }
    if cx.clock_behind {
        return Ok(vec![refused(Code::ClockBehind)]);
    }
    // A stop may be waiting in the room.
    if cx.state.delivery.is_lost() {
        return Ok(vec![refused(Code::TransportUnavailable)]);
    }
    let (mut outcomes, mut started) = (Vec::new(), None);
    let mut earlier = Vec::new();
    cx.state.outbox.visit_waiting(cx.lookup, |order| {
        earlier.extend((order.id <= id).then(|| order.clone()));
        order.id <= id
    })?;
    for order in &earlier {
        match cx.state.bar(cx.lookup, order, cx.now)? {
            Some(reason) => outcomes.push(order.dropped(reason)),
            None if order.id == id => started = Some(order),
            None => {}
        }
    }
    if started.map(|it| it.grounds(cx.lookup)).transpose()?.is_some_and(|it| it.is_lost(cx.state)) {
        return Ok(vec![refused(Code::TransportUnavailable)]);
    }
    outcomes.push(started.map_or(refused(Code::OutboxEmpty), start));
    outcomes.extend(
        started.map(|it| requests::start(cx, &it.command)).transpose()?.into_iter().flatten(),
    );
    Ok(outcomes)
}

/// After the clock is set back, these have no age that can be trusted.
pub(super) fn drop_from_the_future(cx: Context) -> Result<Vec<Outcome>> {
    if !cx.policy().rules().checks_commands_at_start() {
        return Ok(Vec::new());
    }
    let waiting = cx.state.outbox.all_waiting(cx.lookup)?;
    let ahead = waiting.iter().filter(|order| order.accepted_at > cx.now);
    Ok(ahead.map(|order| order.dropped(DropReason::Expired)).collect())
}
