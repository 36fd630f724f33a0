//! From an event, or from a target, back to the people and the policy behind it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    position::Position,
    query::{Query, canonical_target},
    story::Step,
};
use crate::{
    Result,
    domains::{
        common::{
            Code, Context, Event, Facet, Fact, Fold, Ledger, Outcome, Record, Session, describe,
        },
        delegation::{CardId, DelegationFact, DelegationId, DelegationOutcome},
        desk::MemoryId,
        gate::{Aborting, Checked, Command, Route, examine, withdrawing_stop},
        mail::{ItemId, MailId},
        requests::{self, Declined, RequestId},
    },
    engine::Seq,
    time::Day,
};

/// A target with a longer history has only its latest attempts explained.
const CHAINS_MAX: usize = 20;

pub(crate) enum Subject {
    Event(Position),
    Target(String),
    /// Commands with this verb, whatever their targets.
    Verb(String),
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Explanation {
    /// Whether the ledger has any record of it.
    pub found: bool,
    /// Oldest first.
    pub chains: Vec<Chain>,
    /// Earlier attempts on the target that are not among `chains`.
    pub omitted: usize,
}

/// The events behind one event.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Chain {
    pub seq: Seq,
    pub day: Day,
    pub summary: String,
    /// How the command reached the daemon, if one did.
    pub route: Option<Route>,
    pub steps: Vec<Step>,
}

impl Ledger {
    pub(crate) fn why(&mut self, subject: &Subject) -> Result<Explanation> {
        let (seqs, omitted) = match subject {
            Subject::Event(position) => (vec![position.resolve(self.session()?)?.max(Seq(1))], 0),
            Subject::Target(target) => attempts(self, &canonical_target(target))?,
            Subject::Verb(verb) => attempts_with_verb(self, verb)?,
        };
        let explain = |seq| {
            self.give_way();
            chain(self.session()?, seq)
        };
        let chains = seqs.into_iter().map(explain).collect::<Result<Vec<_>>>()?;
        Ok(Explanation { found: !chains.is_empty(), chains, omitted })
    }
}

/// The input that made what an id names, such as `grant-3` or `msg_12`.
fn made_by(id: &str) -> Option<Seq> {
    let parsed = [
        id.parse().map(|DelegationId(seq)| seq),
        id.parse().map(|CardId(seq)| seq),
        id.parse().map(|MailId(seq)| seq),
        id.parse().map(|ItemId(seq)| seq),
        id.parse().map(|MemoryId(seq)| seq),
        id.parse().map(|RequestId(seq)| seq),
    ];
    parsed.into_iter().flatten().next().filter(|_| id.parse::<u64>().is_err())
}

/// The events about one delegation, card, message or inbox item, up to `last`.
pub(crate) fn life_of(session: &Session, subject: Seq, last: Seq) -> Result<Vec<Record>> {
    let mut life = Vec::new();
    session.each_near(Facet::Subject(subject), subject, |record| {
        let is_about_it = record.seq() <= last && record.event.subjects().any(|own| own == subject);
        life.extend(is_about_it.then(|| record.clone()));
        Ok(record.seq() < last)
    })?;
    Ok(life)
}

/// The request that an event is a stage of, if it is one worth explaining.
fn attempt_of(event: &Event) -> Option<Seq> {
    match event.outcome()? {
        Outcome::CommandAccepted { warrant, .. } | Outcome::NonceIssued { warrant, .. } => {
            Some(warrant.request)
        }
        Outcome::RelayRefused { .. }
        | Outcome::Forwarded { .. }
        | Outcome::CommandRefused { .. }
        | Outcome::Delegation(
            DelegationOutcome::Authorized { card: None, .. }
            | DelegationOutcome::NotAuthorized { card: None, .. },
        ) => Some(event.commit()),
        Outcome::Delegation(DelegationOutcome::Repeated { .. }) => None,
        Outcome::Delegation(_) => event.subjects().last(),
        other => other.command().and_then(Command::request).map(|id| id.0),
    }
}

/// The furthest that each of the latest attempts on a target or a capability got, and how many
/// came before those. For an id, it is the last thing that happened to what the id names.
fn attempts(ledger: &mut Ledger, target: &str) -> Result<(Vec<Seq>, usize)> {
    if let Some(subject) = made_by(target) {
        let session = ledger.session()?;
        let life = life_of(session, subject, session.head().seq)?;
        let is_its_own =
            |record: &&Record| attempt_of(&record.event).is_none_or(|attempt| attempt == subject);
        // A vote that did not count is no stage of a request.
        let is_stage = |record: &&Record| {
            record.event.outcome().is_none_or(|it| it.extension::<Declined>().is_none())
        };
        return Ok((
            life.iter().filter(is_stage).rfind(is_its_own).map(Record::seq).into_iter().collect(),
            0,
        ));
    }
    let mut attempts = Attempts::default();
    ledger.each_near(Facet::Target(target), Seq(1), |record| {
        if record.event.targets().any(|own| own == target) {
            attempts.note(&record.event);
        }
    })?;
    Ok(attempts.finish())
}

/// The index has no verbs, so this reads every verdict.
fn attempts_with_verb(ledger: &mut Ledger, verb: &str) -> Result<(Vec<Seq>, usize)> {
    let kinds = [
        "command.accepted",
        "command.refused",
        "nonce.issued",
        "relay.refused",
        "relay.forwarded",
        "request.opened",
    ];
    let (query, mut attempts) =
        (Query { kinds: kinds.map(Into::into).into(), ..Query::default() }, Attempts::default());
    for row in ledger.query(&query)? {
        let row = row?;
        if row.outcome().and_then(Outcome::command).is_some_and(|it| it.verb.name() == verb) {
            attempts.note(row.event());
        }
    }
    Ok(attempts.finish())
}

#[derive(Default)]
struct Attempts {
    /// Each request, with the last event of it.
    latest: VecDeque<(Seq, Seq)>,
    omitted: usize,
}

impl Attempts {
    fn note(&mut self, event: &Event) {
        let Some(request) = attempt_of(event) else { return };
        self.latest.retain(|(earlier, _)| *earlier != request);
        self.latest.push_back((request, event.seq));
        if self.latest.len() > CHAINS_MAX {
            self.latest.pop_front();
            self.omitted += 1;
        }
    }

    fn finish(self) -> (Vec<Seq>, usize) {
        (self.latest.into_iter().map(|(_, seq)| seq).collect(), self.omitted)
    }
}

fn chain(session: &Session, seq: Seq) -> Result<Chain> {
    let subject = session.record(seq)?;
    let command = subject.event.outcome().and_then(Outcome::command);
    let mut steps: BTreeMap<Seq, Step> = BTreeMap::new();
    let (mut visited, mut pending) = (BTreeSet::new(), vec![subject.event.commit()]);
    while let Some(input) = pending.pop() {
        if !(Seq(1)..=session.head().seq).contains(&input) || !visited.insert(input) {
            continue;
        }
        let commit = commit_at(session, input)?;
        let drops = commit.iter().any(|it| it.event.outcome().and_then(Outcome::dropped).is_some());
        let is_of_request =
            commit.iter().any(|it| it.event.outcome().and_then(requests::about).is_some());
        for record in without_other_commands(commit, command) {
            let mut step = Step::new(session, record)?;
            let event = step.event.event();
            pending.extend(event.cites());
            if let Some(off) = event.outcome().and_then(Outcome::called_off) {
                let reached = off.echoes.iter().chain(&off.nonces);
                let own = reached.filter(|it| command.is_none_or(|own| *own == it.command));
                pending.extend(own.map(|it| it.id));
            }
            for about in told_in_full(event) {
                let life = life_of(session, about, seq.max(event.seq))?;
                pending.extend(life.iter().map(|record| record.event.commit()));
            }
            if let Some(
                Outcome::CommandAccepted { command, warrant, .. }
                | Outcome::NonceIssued { command, warrant, .. },
            ) = event.outcome()
            {
                for later in
                    consequences(session, Facet::Target(command.target()), warrant.request)?
                {
                    pending.push(session.record(later)?.event.commit());
                }
            }
            let asks_leave = matches!(
                event.fact(),
                Some(Fact::Relay(_) | Fact::Delegation(DelegationFact::Authorize { .. }))
            );
            // The policy of its time is what dropped a command as it was to start.
            if input == subject.event.commit() || asks_leave || drops || is_of_request {
                step.checks = checks_and_grounds(session, event, &mut pending)?;
            }
            steps.insert(step.event.seq(), step);
        }
    }
    let steps: Vec<Step> = steps.into_values().collect();
    let route = steps.iter().find_map(|step| match step.event.outcome()? {
        Outcome::CommandAccepted { warrant, .. }
        | Outcome::NonceIssued { warrant, .. }
        | Outcome::Forwarded { warrant, .. } => Some(warrant.route),
        _ => None,
    });
    let day = subject.event.recorded_at.day();
    let summary = describe::event(&Step::new(session, subject)?.event);
    Ok(Chain { seq, day, summary, route, steps })
}

/// One stop or claim can end many commands, and the others explain nothing about `own`.
fn without_other_commands(mut commit: Vec<Record>, own: Option<&Command>) -> Vec<Record> {
    let is_other = |outcome: &Outcome| {
        let is_shared = outcome.dropped().is_some()
            || matches!(outcome, Outcome::CommandStarted { .. })
            || outcome.command().is_some_and(|it| it.request().is_some());
        is_shared && own.is_some() && outcome.command() != own
    };
    let others =
        commit.iter().filter_map(|it| it.event.outcome().filter(|it| is_other(it))?.dropped());
    let requests: BTreeSet<Seq> = others.map(|dropped| dropped.request).collect();
    commit.retain(|record| match (record.event.outcome(), record.event.fact()) {
        (Some(outcome), _) => !is_other(outcome),
        (_, Some(Fact::Posted(post))) => !requests.contains(&post.about),
        _ => true,
    });
    commit
}

/// The messages, items and cards whose earlier events all belong in a chain with this one.
/// A delegation is not among them: its other uses explain nothing about this one.
fn told_in_full(event: &Event) -> Vec<Seq> {
    match event.outcome() {
        Some(Outcome::Mail(_) | Outcome::Desk(_)) => event.subjects().collect(),
        Some(Outcome::Delegation(outcome)) => Vec::from_iter(outcome.card().map(|card| card.0)),
        other => Vec::from_iter(other.and_then(requests::about).map(|id| id.0)),
    }
}

/// For an input: adds the policy, turn, echo and commit that it was decided under to `grounds`,
/// and gives the checks that were made on it.
fn checks_and_grounds(
    session: &Session,
    event: &Event,
    grounds: &mut Vec<Seq>,
) -> Result<Vec<Checked>> {
    let Some(fact) = event.fact() else { return Ok(Vec::new()) };
    let fold = Fold::through(session.blocks(), event.seq.previous())?;
    let state = &fold.state;
    grounds.push(state.policy_seq);
    for record in commit_at(session, event.seq)? {
        if let Some(Outcome::Delegation(outcome)) = record.event.outcome() {
            let grant = outcome.delegation().and_then(|id| state.delegations.grants.get(&id));
            grounds
                .extend(grant.and_then(|grant| grant.committed.as_ref()).map(|commit| commit.seq));
        }
    }
    let past = fold.past(session.blocks(), &[]);
    let cx = Context::of(state, &past, event);
    let Fact::Relay(relay) = fact else {
        return event.input().map_or(Ok(Vec::new()), |input| requests::examine(cx, input));
    };
    grounds
        .extend(state.turns.recent.iter().rfind(|turn| turn.id == relay.turn).map(|turn| turn.seq));
    let echo =
        state.echoes.recent.iter().rfind(|echo| Some(&echo.command) == relay.asked.command());
    grounds.extend(echo.map(|echo| echo.seq));
    grounds.extend(echo.and_then(|echo| echo.posted).map(|(arrival, _)| arrival));
    let checks = examine(cx, relay)?;
    let failed = checks.last().filter(|check| !check.passed).map(|check| check.code);
    if let Some(Code::AuthorizationWithdrawn | Code::OriginWithdrawn) = failed {
        grounds.extend(withdrawing_stop(cx, relay)?);
    }
    Ok(checks)
}

/// An input, its outcomes, and the posts that were written with them.
fn commit_at(session: &Session, input: Seq) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    session.each_from(input, |record| {
        let belongs =
            record.seq() == input || matches!(record.event.fact(), None | Some(Fact::Posted(_)));
        records.extend(belongs.then(|| record.clone()));
        Ok(belongs)
    })?;
    Ok(records)
}

/// The events that carried out a request: its confirm, its acceptance, and its start and result or its drop.
pub(super) fn consequences(session: &Session, target: Facet, request: Seq) -> Result<Vec<Seq>> {
    let (mut found, mut accepted) = (Vec::new(), None);
    session.each_near(target, request, |record| {
        let (is_one, is_last) = match record.event.outcome() {
            Some(Outcome::NonceRedeemed { request: redeemed, .. }) => (*redeemed == request, false),
            Some(Outcome::CommandAccepted { id, warrant, .. }) if warrant.request == request => {
                accepted = Some(*id);
                (true, false)
            }
            Some(Outcome::StatusReported { request: answered, .. }) => (*answered == request, true),
            Some(Outcome::CommandStarted { id, .. }) => (accepted == Some(*id), false),
            Some(Outcome::CommandFinished { id, .. }) => (accepted == Some(*id), true),
            Some(it) if let Some(dropped) = it.dropped() => (accepted == Some(dropped.id), true),
            Some(it) if let Some(Aborting { id, .. }) = it.extension() => {
                (accepted == Some(*id), false)
            }
            Some(it) if let Some(off) = it.called_off() => {
                (off.nonces.iter().any(|nonce| nonce.id == request), true)
            }
            _ => (false, false),
        };
        if is_one {
            found.extend([record.event.commit(), record.seq()]);
        }
        Ok(!(is_one && is_last))
    })?;
    Ok(found)
}
