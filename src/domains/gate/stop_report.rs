//! What the room is told of a stop: what was dropped, and what is already running.

use super::events::{CalledOff, Command, DropReason, Dropped, Force, Reached};
use crate::{
    domains::{State, common::Outcome, policy::Policy, requests::Ended},
    engine::Seq,
};

/// How many of each kind a post names.
const NAMED_MAX: usize = 10;

pub(super) fn dropped(Dropped { id, command, reason, .. }: &Dropped) -> String {
    format!("Dropped {}, which had not started: {}.", numbered(*id, command), reason.words())
}

/// `state` is the one before the stop, and `outcomes` are all of its commit's.
pub(super) fn called_off(state: &State, off: &CalledOff, outcomes: &[Outcome]) -> String {
    let each = |list: &[Reached], word: fn(&Reached) -> String| listed(list.iter().map(word));
    let waiting =
        outcomes.iter().filter_map(Outcome::dropped).filter(|it| it.command.request().is_none());
    let requests = outcomes.iter().filter_map(Outcome::extension::<Ended>);
    let ended = [
        listed(requests.map(|it| format!("`{}`", it.command))),
        listed(waiting.map(|it| numbered(it.id, &it.command))),
        each(&off.echoes, |it| format!("the request for `{}`", it.command)),
        each(&off.nonces, |it| format!("the confirmation of `{}`", it.command)),
    ];
    let ended = listed(ended.into_iter().flatten());
    let has_yes =
        |it: &&Reached| state.echoes.recent.iter().any(|echo| echo.seq == it.id && echo.has_yes());
    let doubted = listed(off.doubted.iter().filter(has_yes).map(|it| format!("`{}`", it.command)));
    let running = each(&off.running, |it| {
        format!("`{}` (an operator ends it with `weftlog outbox abort {}`)", it.command, it.id)
    });
    let jobs = listed(off.jobs.iter().map(|job| format!("`{job}`")));
    let has_missed = ended.is_none() && running.is_none() && jobs.is_none();
    let is_named = !off.names.is_empty();
    let missed = match off.force {
        _ if is_named => {
            Some("Nothing by that name is waiting or running, so nothing was dropped.")
        }
        Force::Firm => Some("No command is waiting or running, so none was dropped."),
        _ => None,
    };
    let is_unsure = has_missed && is_named || matches!(off.force, Force::Doubt | Force::Answer);

    let sentences = [
        ended.map(|ended| format!("I have dropped {ended}: {}.", cause(off))),
        missed.filter(|_| has_missed).map(Into::into),
        doubted.map(|it| format!("That may have been a no, so {it} needs a new yes.")),
        still_waiting(state, off).filter(|_| is_unsure),
        running.map(|it| format!("Already running, and not stopped: {it}.")),
        jobs.map(|it| still_a_job(&state.policy, &it)),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn cause(off: &CalledOff) -> String {
    match (&off.sender, off.reason, off.force) {
        (Some(sender), DropReason::Stopped, Force::Doubt) => format!("{sender} may have said no"),
        (Some(sender), DropReason::Stopped, Force::Answer) => format!("{sender} said no"),
        (Some(sender), DropReason::Stopped, _) => format!("{sender} said stop"),
        (_, reason, _) => reason.words().into(),
    }
}

fn still_waiting(state: &State, off: &CalledOff) -> Option<String> {
    let waiting = state.outbox.waiting().into_iter().filter(|it| it.warrant.room == off.room);
    let waiting = listed(waiting.map(|order| numbered(order.id, &order.command)))?;
    Some(format!("Still waiting to start: {waiting}. A plain \"stop\" drops them all."))
}

fn still_a_job(policy: &Policy, jobs: &str) -> String {
    let daemon = &policy.chatops().persona;
    format!("Already started as a job: {jobs}. To end one, send `cancel SWEEP-ID` to @{daemon}.")
}

fn numbered(id: Seq, command: &Command) -> String {
    format!("`{command}` (command {id})")
}

fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    let mut items = items.peekable();
    items.peek()?;
    let named: Vec<String> = items.by_ref().take(NAMED_MAX).collect();
    let more = Some(items.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    Some(named.join(", ") + &more.unwrap_or_default())
}
