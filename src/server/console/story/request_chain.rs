//! The links of a request: its ask, the rules' verdict, each yes, and what became of it.

use super::{
    super::parts::Tone,
    chain::{Link, link},
};
use crate::{
    domains::{
        audit::Step,
        common::{Arrival, Outcome},
        policy::Effect,
        requests::{
            Approved, Ended, Opened, Overridden, Reopened, Reported, Used, VoteCounted,
            VoteWithdrawn, about, prose,
        },
    },
    engine::{Sender, Seq},
};

/// A story ends at its event, so the last link says how far the request had got by then.
pub(super) fn links(opened: &Opened, steps: &[Step]) -> Vec<Link> {
    let Opened { request, call, verdict, rules, .. } = opened;
    let asker = call
        .agent
        .as_ref()
        .map_or_else(|| speaker(&call.sender, request.0, steps), |it| format!("the agent {it}"));
    let grounds = if rules.is_empty() { "the default".into() } else { rules.join(", ") };
    let tone = if *verdict == Effect::Deny { Tone::Bad } else { Tone::Good };
    let mut judged = link("Rules", tone, Some(request.0), format!("{verdict}, by {grounds}"));
    let mut votes: Vec<(Seq, Link)> = Vec::new();
    let mut result = link("Result", Tone::Waiting, None, "pending at this point");
    let mut settled_in = None;
    for row in steps.iter().map(|step| &step.event) {
        let Some(outcome) = row.outcome().filter(|it| about(it) == Some(*request)) else {
            continue;
        };
        let (input, at) = (row.event().commit(), Some(row.seq()));
        if let Some(VoteCounted { person, .. }) = outcome.extension() {
            votes.push((input, link("Yes", Tone::Good, at, speaker(person, input, steps))));
        } else if let Some(VoteWithdrawn { vote, sender, .. }) = outcome.extension() {
            for (_, yes) in votes.iter_mut().filter(|(own, _)| own == vote) {
                *yes = link("Yes", Tone::Bad, Some(*vote), format!("{sender}; no longer counts"));
            }
        } else if let Some(Overridden { rules, .. }) = outcome.extension() {
            let note = format!("breaks the glass, overriding {}", rules.join(", "));
            judged = link("Rules", Tone::Warning, at, note);
        } else if let Some((tone, note)) = stage(outcome, call.is_tool)
            // The drop that comes with an ending or a reopening says less than that does.
            && !(outcome.dropped().is_some() && settled_in == Some(input))
        {
            (result, settled_in) = (link("Result", tone, at, note), Some(input));
        }
    }
    let ask = link("Ask", Tone::Good, Some(request.0), asker);
    [ask, judged].into_iter().chain(votes.into_iter().map(|(_, it)| it)).chain([result]).collect()
}

/// Where an outcome leaves its request, if it moves it on.
fn stage(outcome: &Outcome, is_tool: bool) -> Option<(Tone, String)> {
    Some(match outcome {
        Outcome::CommandFinished { result, .. } => {
            (Tone::of(&result.to_string()), result.to_string())
        }
        _ if let Some(Reported { result, .. }) = outcome.extension() => {
            (Tone::of(&result.to_string()), result.to_string())
        }
        _ if let Some(Used { observed, .. }) = outcome.extension() => match (observed, is_tool) {
            (Some(_), _) => (Tone::Warning, "let through, and only observed".into()),
            (None, true) => (Tone::Good, "let through".into()),
            (None, false) => (Tone::Waiting, "started, no result".into()),
        },
        _ if let Some(Ended { reason, sender, rules, .. }) = outcome.extension() => {
            (Tone::Bad, prose::ending(*reason, sender.as_ref(), rules).replace('`', ""))
        }
        _ if let Some(dropped) = outcome.dropped() => {
            (Tone::Bad, format!("dropped: {}", dropped.reason))
        }
        _ if outcome.extension::<Approved>().is_some() => {
            (Tone::Waiting, "approved, not used".into())
        }
        _ if outcome.extension::<Reopened>().is_some() => (Tone::Waiting, "pending again".into()),
        _ => return None,
    })
}

/// A person, and who entered their word unless it came from the chat.
fn speaker(person: &Sender, input: Seq, steps: &[Step]) -> String {
    let step = steps.iter().find(|step| step.event.seq() == input);
    let arrival = step.and_then(|step| step.event.event().input()).map(Arrival::of);
    match arrival.filter(|arrival| arrival.entered_by().is_some()) {
        Some(arrival) => format!("{person}, {arrival}"),
        None => person.to_string(),
    }
}
