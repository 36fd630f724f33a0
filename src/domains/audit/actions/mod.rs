//! One row for each accepted command, and for each call that was let through.

mod row;

use std::collections::BTreeMap;

pub(crate) use row::Action;

use super::{
    position::Position,
    query::{Query, Rows, bound},
};
use crate::{
    Result,
    domains::{
        common::{Event, Facet, Ledger, Outcome},
        gate::CommandResult,
        requests::Approved,
    },
    engine::Seq,
    text::wildcard::fits_wildcard,
};

/// Rows wait in memory behind a command with no result. Past this many, the rest take another pass.
const HELD_MAX: usize = 50_000;
/// Rows are completed this many at a time, since each time may open the store.
const BATCH_ROWS: usize = 512;

impl Ledger {
    /// Visits the commands that were accepted within the query, oldest first, and `with_calls`, the tool
    /// calls and delegated actions too. A result counts even if it came after `until`.
    pub(crate) fn actions(
        &mut self,
        query: &Query,
        with_calls: bool,
        visit: impl FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        self.actions_holding(HELD_MAX, query, with_calls, visit)
    }

    /// Every `policy.applied`, oldest first.
    pub(super) fn policy_seqs(&mut self) -> Result<Vec<Seq>> {
        let mut seqs = Vec::new();
        self.each_near(Facet::Kind("policy.applied"), Seq(1), |record| {
            seqs.extend((record.event.kind() == "policy.applied").then(|| record.seq()))
        })?;
        Ok(seqs)
    }

    fn actions_holding(
        &mut self,
        held_max: usize,
        wanted: &Query,
        with_calls: bool,
        mut visit: impl FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        let session = self.session()?;
        let (first, since) = bound(wanted.since.as_ref(), session)?;
        let (end, until) = bound(wanted.until.as_ref(), session)?;
        let is_wanted = |action: &Action| {
            end.is_none_or(|end| action.seq < end)
                && until.is_none_or(|until| action.accepted_at < until)
                && wanted.name.as_ref().is_none_or(|pattern| fits_wildcard(pattern, &action.name))
        };
        let within = first.filter(|seq| (Seq(1)..=session.head().seq).contains(seq));
        let commit = within
            .map(|seq| session.record(seq))
            .transpose()?
            .map(|it| it.event.commit())
            .or(first);
        let kinds = [
            "command",
            "relay.forwarded",
            "request.approved",
            "request.used",
            "authorize.accepted",
        ];
        // Positions are fixed here, since the head can move between passes.
        let mut query = Query {
            kinds: kinds[..if with_calls { 5 } else { 3 }]
                .iter()
                .map(|&kind| kind.into())
                .collect(),
            // From the start of its commit, since a request's approval comes before its command.
            since: commit.map(Position::Seq).or(since.map(Position::Time)),
            until: Some(session.head().seq.next().into()),
            target: wanted.target.clone(),
            ..Query::default()
        };
        let policies = self.policy_seqs()?;
        let mut emit = |rows: &mut Rows, batch: &mut Vec<Action>| {
            let mut complete = Vec::new();
            for mut action in batch.drain(..) {
                action.policy = policies[..policies.partition_point(|seq| *seq < action.seq)]
                    .last()
                    .copied()
                    .unwrap_or_default();
                complete.extend(action.complete(rows.ledger().session()?)?);
                rows.ledger().give_way();
            }
            rows.ledger().release();
            complete.retain(|it| {
                wanted.agent.as_ref().is_none_or(|agent| it.agent.as_ref() == Some(agent))
                    && wanted.room.as_ref().is_none_or(|room| {
                        it.room.as_ref().is_some_and(|own| own.as_str() == room.trim())
                    })
            });
            complete.into_iter().try_for_each(&mut visit)
        };
        loop {
            // By the input of its commit, which for a command is its id.
            let (mut held, mut first_left_out) = (BTreeMap::<Seq, Action>::new(), None);
            let (mut rows, mut approved, mut batch) = (self.query(&query)?, None, Vec::new());
            while let Some(row) = rows.next() {
                let row = row?;
                if row.outcome().is_some_and(|it| it.extension::<Approved>().is_some()) {
                    approved = Some(row);
                    continue;
                }
                let action = Action::accepted(&row).map(|it| it.with_request(approved.as_ref()));
                let action = action.or_else(|| Action::let_through(row.event()));
                match action.filter(|it| is_wanted(it) && first.is_none_or(|first| first <= it.seq))
                {
                    Some(_) if first_left_out.is_some() || held.len() == held_max => {
                        first_left_out.get_or_insert(row.event().commit());
                    }
                    Some(action) => drop(held.insert(row.event().commit(), action)),
                    None => note_progress(&mut held, row.event()),
                }
                while let Some(oldest) =
                    held.first_entry().filter(|oldest| oldest.get().is_settled())
                {
                    batch.push(oldest.remove());
                }
                (batch.len() >= BATCH_ROWS).then(|| emit(&mut rows, &mut batch)).transpose()?;
                if held.is_empty() && first_left_out.is_some() {
                    break;
                }
            }
            batch.extend(held.into_values());
            emit(&mut rows, &mut batch)?;
            let Some(next) = first_left_out else { return Ok(()) };
            query.after = next.previous();
        }
    }
}

fn note_progress(held: &mut BTreeMap<Seq, Action>, event: &Event) {
    if let Some(dropped) = event.outcome().and_then(Outcome::dropped)
        && let Some(action) = held.get_mut(&dropped.id)
    {
        (action.result, action.finished_at) = ("dropped".into(), Some(event.recorded_at));
        action.drop_reason = Some(dropped.reason);
    }
    let (id, result, finished_at) = match event.outcome() {
        Some(Outcome::CommandStarted { id, .. }) => (id, CommandResult::Unknown, None),
        Some(Outcome::CommandFinished { id, result, .. }) => (id, *result, Some(event.recorded_at)),
        _ => return,
    };
    if let Some(action) = held.get_mut(id) {
        (action.result, action.finished_at) = (result.to_string(), finished_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domains::{common::Request, notes::Message, policy::Policy};

    #[test]
    fn rows_are_the_same_however_few_are_held() {
        let dir = tempfile::tempdir().unwrap();
        let policy = "".parse::<Policy>().unwrap().allow(["ann"]).unwrap();
        let mut ledger = Ledger::create(dir.path(), &policy).unwrap();
        let mut submit = |request| ledger.submit(request).unwrap().unwrap();
        for body in ["unblock 1", "unblock 2", "status", "unblock 3", "unblock 4"] {
            submit(Request::append(Message::new("ann", body).to("loom_daemon")));
        }
        let ids = [(); 3].map(|()| submit(Request::next_command()).started().unwrap().0);
        submit(Request::finish_command(ids[2], CommandResult::Failed, ""));
        submit(Request::finish_command(ids[0], CommandResult::Ok, ""));
        for held_max in 1..=6 {
            let mut rows = Vec::new();
            let keep = |action: Action| {
                rows.push(format!("{}: {}", action.command, action.result));
                Ok(())
            };
            ledger.actions_holding(held_max, &Query::default(), false, keep).unwrap();
            assert_eq!(
                rows.join(", "),
                "unblock 1: ok, unblock 2: unknown, status: ok, unblock 3: failed, unblock 4: waiting"
            );
        }
    }
}
