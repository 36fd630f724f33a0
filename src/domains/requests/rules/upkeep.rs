//! What happens to open requests with nobody asking: time, a new policy, an edit, and their start.

use super::{StoredRequest, decision::Decision};
use crate::{
    Result,
    domains::{
        State,
        common::{Context, Key, Lookup, Outcome, archive},
        delegation::{self, CardId},
        gate::{Command, DropReason},
        requests::events::*,
    },
    engine::Seq,
    time::Timestamp,
};

/// The most requests in one [`Tick`] or [`Review`], which bounds a commit.
pub(crate) const BATCH_MAX: usize = 256;

impl Decision<'_> {
    pub(super) fn tick(&mut self) -> Result<()> {
        let (cx, State { requests, delegations, .. }) = (self.cx, self.cx.state);
        for (_, id) in requests.open.iter().take_while(|it| it.0 < cx.now).take(BATCH_MAX) {
            match StoredRequest::find(cx.lookup, *id)? {
                Some(it) if cx.now > it.expires_at => {
                    self.outcomes.extend(it.ended(DropReason::Lapsed, None))
                }
                Some(it) => self.push(Reminded { request: it.id, command: it.command }),
                None => {}
            }
        }
        let due = requests.card_alarms.iter().take_while(|it| it.0 < cx.now).take(BATCH_MAX);
        for card in due.map(|it| it.1).collect::<std::collections::BTreeSet<_>>() {
            let has_expired = delegations.cards.get(&card).is_none_or(|it| cx.now > it.expires_at);
            self.push(CardDue { card, has_expired });
        }
        Ok(())
    }

    /// It can end a request or take yeses from it, and never approves one.
    pub(super) fn review(&mut self, Review { readings }: &Review) -> Result<()> {
        for (id, reading) in readings {
            let found = StoredRequest::find(self.cx.lookup, *id)?;
            let Some(mut request) = found.filter(|it| it.state(self.cx.now).is_open()) else {
                continue;
            };
            // In a what-if, the reading is for the policy that was replaced.
            if reading.basis == self.cx.policy().basis() {
                request.call.reading = reading.clone();
            }
            let judged = self.judge(&request)?;
            if self.check_authority(&request, &judged) {
                self.take_back(&request, DropReason::NotApprover, |ballot| !judged.counts(ballot))?;
            }
        }
        Ok(())
    }
}

/// Ends the open requests that `is_reached` picks.
pub(crate) fn end_all(
    cx: Context,
    reason: DropReason,
    is_reached: impl Fn(&StoredRequest) -> bool,
) -> Result<Vec<Outcome>> {
    let open = cx.state.requests.all_open(cx.lookup)?;
    Ok(open.iter().filter(|it| is_reached(it)).flat_map(|it| it.ended(reason, None)).collect())
}

/// An edit or a deletion takes back the ask or the yes that the message was.
pub(crate) fn retract(cx: Context, message: Seq) -> Result<Vec<Outcome>> {
    let answered =
        |card: &delegation::Card| card.answered.as_ref().is_some_and(|it| it.seq == message);
    let mut decision = Decision::new(cx);
    decision.outcomes = delegation::void_cards(cx, answered);
    let voted_on = archive::get(cx.lookup, &Key::Vote(message))?;
    let found = StoredRequest::find(cx.lookup, voted_on.unwrap_or(RequestId(message)))?;
    match found.filter(|it| it.state(cx.now).is_open()) {
        Some(request) if voted_on.is_some() => {
            decision.take_back(&request, DropReason::Retracted, |it| it.seq == message)?
        }
        Some(request) => decision.outcomes.extend(request.ended(DropReason::Retracted, None)),
        None => {}
    }
    Ok(decision.outcomes)
}

/// What goes with the start of a command, if that is a request's.
pub(crate) fn start(cx: Context, command: &Command) -> Result<Vec<Outcome>> {
    let mut decision = Decision::new(cx);
    if let Some(request) = StoredRequest::of(cx.lookup, command)? {
        let judged = decision.judge(&request)?;
        decision.note_override(&request, &judged);
        decision.use_up(&request, &judged);
    }
    Ok(decision.outcomes)
}

impl StoredRequest {
    pub(crate) fn of(lookup: &Lookup, command: &Command) -> Result<Option<Self>> {
        command.request().map_or(Ok(None), |id| Self::find(lookup, id))
    }
}

impl State {
    /// Why the waiting command of a request must never start.
    pub(crate) fn bar_request(
        &self,
        lookup: &Lookup,
        order: Seq,
        command: &Command,
        now: Timestamp,
    ) -> Result<Option<DropReason>> {
        let Some(request) =
            StoredRequest::of(lookup, command)?.filter(|it| it.order() == Some(order))
        else {
            return Ok(Some(DropReason::Withdrawn));
        };
        let judged = self.judge(lookup, &request.call, now)?;
        let bars = [
            (DropReason::Lapsed, now > request.expires_at),
            (DropReason::Frozen, judged.deciding().iter().any(|it| it.max_per_day == Some(0))),
            (DropReason::NotApprover, judged.missing(&request.ballots) > 0),
        ];
        Ok(judged.denial.or(bars.into_iter().find_map(|(reason, holds)| holds.then_some(reason))))
    }

    /// Whether this message was counted as a yes.
    pub(crate) fn is_vote(&self, lookup: &Lookup, message: Seq) -> Result<bool> {
        let answers = |(_, card): (&CardId, &delegation::Card)| {
            card.answered.as_ref().is_some_and(|it| it.seq == message)
        };
        Ok(lookup.archived(&Key::Vote(message))?.is_some()
            || self.delegations.cards.iter().any(answers))
    }
}
