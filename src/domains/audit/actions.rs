//! One row for each accepted command: who asked, who approved, and what came of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    position::Position,
    query::{Query, bound},
};
use crate::{
    Result,
    domains::{
        common::{Event, Ledger, Outcome, Row},
        gate::{CommandResult, DropReason, Route, Verb, Word},
        policy::word_of,
        requests::{Approved, RequestId},
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// Rows wait in memory behind a command with no result. Past this many, the rest take another pass.
const HELD_MAX: usize = 50_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Action {
    /// The `command.accepted` or `relay.forwarded` event.
    pub seq: Seq,
    /// What the outbox calls it.
    pub id: Seq,
    pub command: String,
    pub route: Route,
    pub asker: Sender,
    pub asked_at: Timestamp,
    pub approver: Option<Sender>,
    pub approved_at: Option<Timestamp>,
    pub confirmer: Option<Sender>,
    pub confirmed_at: Option<Timestamp>,
    pub accepted_at: Timestamp,
    /// `waiting`, `unknown`, `ok`, `failed`, `timed-out`, `aborted`, `dropped`, or `forwarded` to
    /// Loom's daemon. The `actions` command also says `running`, which no log can tell.
    pub result: String,
    pub finished_at: Option<Timestamp>,
    /// Why it was dropped.
    pub drop_reason: Option<DropReason>,
    /// The message of `asker` that the agent cited does not read as this command.
    pub proposed_by_agent: bool,
    /// The users or tokens that entered its ask, yes or confirm. Null if all came from the chat.
    pub entered_by: Option<String>,
    /// Its request, if it came as one.
    pub request: Option<RequestId>,
    /// Everyone whose yes it rests on.
    pub approvers: Vec<Sender>,
    /// A request's values by parameter, unless they are erased.
    pub args: Option<serde_json::Value>,
}

impl Action {
    pub(crate) const COLUMNS: [&str; 19] = [
        "seq",
        "id",
        "command",
        "route",
        "asker",
        "asked_at",
        "approver",
        "approved_at",
        "confirmer",
        "confirmed_at",
        "accepted_at",
        "result",
        "finished_at",
        "drop_reason",
        "proposed_by_agent",
        "entered_by",
        "request",
        "approvers",
        "args",
    ];

    fn accepted(row: &Row) -> Option<Self> {
        let event = row.event();
        // The daemon answers `status` in the same commit, and what Loom does is not seen here.
        let (id, command, warrant, end) = match event.outcome()? {
            Outcome::CommandAccepted { id, command, warrant } => {
                (id, command, warrant, (command.verb == Verb::Status).then_some("ok"))
            }
            Outcome::Forwarded { command, warrant } => {
                (&warrant.request, command, warrant, Some("forwarded"))
            }
            _ => return None,
        };
        let who = |word: &Option<Word>| word.as_ref().map(|word| word.sender.clone());
        let when = |word: &Option<Word>| word.as_ref().map(|word| word.recorded_at);
        Some(Self {
            seq: event.seq,
            id: *id,
            command: command.to_string(),
            route: warrant.route,
            asker: warrant.asker.sender.clone(),
            asked_at: warrant.asker.recorded_at,
            approver: who(&warrant.approver),
            approved_at: when(&warrant.approver),
            confirmer: who(&warrant.confirmer),
            confirmed_at: when(&warrant.confirmer),
            accepted_at: event.recorded_at,
            result: end.unwrap_or("waiting").into(),
            finished_at: end.map(|_| event.recorded_at),
            drop_reason: None,
            proposed_by_agent: row.provenance.is_proposed_by_agent,
            entered_by: row.provenance.entered_by(),
            request: command.request(),
            approvers: Vec::from_iter(who(&warrant.approver)),
            args: None,
        })
    }

    /// Adds what only its request knows. `approved` is the `request.approved` of its commit.
    fn with_request(mut self, approved: Option<&Row>) -> Self {
        if let Some((row, it)) =
            approved.and_then(|row| Some((row, row.outcome()?.extension::<Approved>()?)))
            && Some(it.request) == self.request
        {
            (self.approvers, self.entered_by) = (it.approvers.clone(), row.provenance.entered_by());
            if let Some(args) = &row.provenance.args {
                let words = args.as_object().into_iter().flatten().map(|(_, value)| word_of(value));
                self.command = [it.command.verb.to_string()]
                    .into_iter()
                    .chain(words)
                    .collect::<Vec<_>>()
                    .join(" ");
                self.args = Some(args.clone());
            }
        }
        self
    }
}

impl Ledger {
    /// Visits the commands accepted within the query's target and positions, oldest first.
    /// A result counts even if it came after `until`.
    pub(crate) fn actions(
        &mut self,
        query: &Query,
        visit: impl FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        self.actions_holding(HELD_MAX, query, visit)
    }

    fn actions_holding(
        &mut self,
        held_max: usize,
        query: &Query,
        mut visit: impl FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        let session = self.session()?;
        let (first, since) = bound(query.since.as_ref(), session)?;
        let (end, until) = bound(query.until.as_ref(), session)?;
        let is_wanted = |action: &Action| {
            end.is_none_or(|end| action.seq < end)
                && until.is_none_or(|until| action.accepted_at < until)
        };
        // Positions are fixed here, since the head can move between passes.
        let mut query = Query {
            kinds: vec!["command".into(), "relay.forwarded".into(), "request.approved".into()],
            since: first.map(Position::Seq).or(since.map(Position::Time)),
            until: Some(session.head().seq.next().into()),
            ..query.clone()
        };
        loop {
            let (mut held, mut first_left_out) = (BTreeMap::<Seq, Action>::new(), None);
            let mut approved = None;
            for row in self.query(&query)? {
                let row = row?;
                if row.outcome().is_some_and(|it| it.extension::<Approved>().is_some()) {
                    approved = Some(row);
                    continue;
                }
                match Action::accepted(&row)
                    .map(|it| it.with_request(approved.as_ref()))
                    .filter(is_wanted)
                {
                    Some(action) if first_left_out.is_some() || held.len() == held_max => {
                        first_left_out.get_or_insert(if action.request.is_some() {
                            action.id
                        } else {
                            action.seq
                        });
                    }
                    Some(action) => drop(held.insert(action.id, action)),
                    None => note_progress(&mut held, row.event()),
                }
                while let Some(oldest) =
                    held.first_entry().filter(|oldest| oldest.get().finished_at.is_some())
                {
                    visit(oldest.remove())?;
                }
                if held.is_empty() && first_left_out.is_some() {
                    break;
                }
            }
            held.into_values().try_for_each(&mut visit)?;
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
            ledger.actions_holding(held_max, &Query::default(), keep).unwrap();
            assert_eq!(
                rows.join(", "),
                "unblock 1: ok, unblock 2: unknown, status: ok, unblock 3: failed, unblock 4: waiting"
            );
        }
    }
}
