//! Agents' turns, and delivery into them: one item for each turn, and the answers to its requests.

use serde::{Deserialize, Serialize};

use super::{Decision, Letter, Mail, require};
use crate::{
    domains::{
        common::{Code, Context},
        mail::events::{
            Agent, Closure, Delivery, Entrance, ItemId, ItemState, MailId, MailOutcome, RunEnd,
            RunId,
        },
    },
    time::Timestamp,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: RunId,
    pub expires_at: Timestamp,
    /// What has entered it.
    pub letters: Vec<MailId>,
    pub item: Option<ItemId>,
}

impl Mail {
    pub(crate) fn running(&self, agent: &Agent, now: Timestamp) -> Option<&Run> {
        self.agents.get(agent)?.run.as_ref().filter(|run| now <= run.expires_at)
    }

    pub(super) fn apply_to_runs(&mut self, outcome: &MailOutcome, letter: &Letter) {
        let run = self.agents.get_mut(&letter.envelope.to).and_then(|member| member.run.as_mut());
        if let (MailOutcome::Delivered { id, into: Some(_) }, Some(run)) = (outcome, run) {
            run.letters.push(*id);
        }
    }
}

fn begin(cx: Context, agent: &Agent) -> MailOutcome {
    let expires_at = cx.now.plus_secs(cx.policy().settings().mail.max_turn_secs);
    MailOutcome::RunBegan { agent: agent.clone(), run: RunId(cx.seq), expires_at }
}

pub(super) fn start(cx: Context, agent: &Agent) -> Decision {
    cx.state.mail.member(agent)?;
    require(!cx.clock_behind, Code::ClockBehind)?;
    require(cx.state.mail.running(agent, cx.now).is_none(), Code::AgentBusy)?;
    Ok(vec![begin(cx, agent)])
}

/// No outcome means that nothing is due.
pub(super) fn next(cx: Context, agent: &Agent) -> Decision {
    let mail = &cx.state.mail;
    mail.member(agent)?;
    require(!cx.clock_behind, Code::ClockBehind)?;
    let is_queued = |letter: &&Letter| {
        letter.envelope.to == *agent && letter.transit.status == Delivery::Queued
    };
    let mut queued = mail.unfinished.values().filter(is_queued);
    if let Some(run) = mail.running(agent, cx.now) {
        let answer = queued.find(|letter| letter.envelope.steers == Some(run.id));
        return Ok(answer
            .map(|letter| deliver(cx, letter, run.id, Entrance::TurnSteer))
            .unwrap_or_default());
    }
    let item = mail.items.iter().find(|(_, item)| item.agent == *agent && item.is_due(cx.now));
    let handed = match (queued.next(), item) {
        (Some(letter), item) if item.is_none_or(|(id, _)| letter.envelope.id.0 < id.0) => {
            deliver(cx, letter, RunId(cx.seq), Entrance::TurnStart)
        }
        (_, Some((&id, _))) => vec![MailOutcome::ItemMoved {
            id,
            state: ItemState::Handling,
            until: None,
            action: None,
        }],
        _ => return Ok(Vec::new()),
    };
    Ok([begin(cx, agent)].into_iter().chain(handed).collect())
}

/// A request is answered when its reply is delivered, and not when that is written.
fn deliver(cx: Context, letter: &Letter, run: RunId, entrance: Entrance) -> Vec<MailOutcome> {
    let envelope = &letter.envelope;
    let is_open = |id: &MailId| cx.state.mail.unfinished.get(id).is_some_and(Letter::is_open);
    let answered = envelope.reply_to.filter(is_open);
    let closed = answered.map(|id| MailOutcome::Closed {
        id,
        resolution: Closure::Reply,
        by: envelope.from.clone(),
    });
    [MailOutcome::Delivered { id: envelope.id, into: Some((run, entrance)) }]
        .into_iter()
        .chain(closed)
        .collect()
}

pub(super) fn end(
    cx: Context,
    agent: &Agent,
    named: Option<RunId>,
    result: RunEnd,
    undelivered: bool,
) -> Decision {
    cx.state.mail.member(agent)?;
    let run = cx
        .state
        .mail
        .running(agent, cx.now)
        .filter(|run| named.is_none_or(|named| named == run.id));
    Ok(finish(
        cx,
        agent,
        run.ok_or(Code::AgentIdle)?,
        if undelivered { None } else { Some(result) },
    ))
}

/// Interrupts each turn whose time limit `is_over` picks.
pub(super) fn end_all(cx: Context, is_over: impl Fn(Timestamp) -> bool) -> Vec<MailOutcome> {
    let runs = cx
        .state
        .mail
        .agents
        .iter()
        .filter_map(|(agent, member)| Some((agent, member.run.as_ref()?)));
    let over = runs.filter(|(_, run)| is_over(run.expires_at));
    over.flat_map(|(agent, run)| finish(cx, agent, run, Some(RunEnd::Interrupted))).collect()
}

/// With no result, the turn never got under way.
fn finish(cx: Context, agent: &Agent, run: &Run, result: Option<RunEnd>) -> Vec<MailOutcome> {
    let ended_at = cx.now.min(run.expires_at);
    let letters = run.letters.iter().map(|&id| match result {
        Some(result) => MailOutcome::Handled { id, result, ended_at },
        None => MailOutcome::Undelivered { id },
    });
    // An external item needs a decision, so a turn that completes without one has failed it.
    let is_undecided = |id: &ItemId| {
        cx.state.mail.items.get(id).is_some_and(|item| item.state == ItemState::Handling)
    };
    let state = if result == Some(RunEnd::Interrupted) {
        ItemState::Interrupted
    } else {
        ItemState::Failed
    };
    let item = run.item.filter(is_undecided).map(|id| MailOutcome::ItemMoved {
        id,
        state,
        until: None,
        action: None,
    });
    let (agent, result, timed_out) =
        (agent.clone(), result.unwrap_or(RunEnd::Failed), run.expires_at < cx.now);
    letters
        .chain(item)
        .chain([MailOutcome::RunEnded { agent, run: run.id, result, timed_out }])
        .collect()
}
