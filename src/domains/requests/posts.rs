//! What the room is told of requests. A commit gets one post for each request that it is about.

use std::collections::BTreeMap;

use super::{
    call_text::CallText, events::*, kinds::about, prose, read::CARD_BYTES_MAX, rules::StoredRequest,
};
use crate::{
    Result,
    domains::{
        common::{Code, ERASED, Outcome, PostContext, PostDraft},
        delegation::{Bounded, CardId, CardState, DelegationOutcome},
        gate::{self, DropReason, Persona, Room},
        policy::Effect,
    },
    engine::{Sender, Seq},
    text::escape,
};

/// A commit about more requests gives each room one post for all.
const POSTS_MAX: usize = 5;
const LISTED_MAX: usize = 20;
/// What comes before a card that is posted again.
pub(crate) const REMINDER: &str = "Still waiting for approval. ";

fn post(room: &Room, about: Seq, text: String) -> PostDraft {
    PostDraft { persona: Persona::Requests, ..PostDraft::daemon(room, about, text) }
}

/// Whether a post of the gate's is about a request, or answers someone who addressed their persona.
pub(crate) fn is_about_a_request(cx: &PostContext, post: &PostDraft) -> bool {
    let is_addressed =
        cx.input.event.utterance().is_some_and(|it| cx.session.state().policy.is_for_requests(it));
    let is_its_own = |id: RequestId| id.0 == post.about || post.about == cx.input.seq();
    is_addressed || cx.outcomes.iter().filter_map(about).any(is_its_own)
}

pub(crate) fn posts(cx: &PostContext) -> Result<Vec<PostDraft>> {
    let (mut by_request, mut posts) = (BTreeMap::<RequestId, Vec<&Outcome>>::new(), Vec::new());
    for outcome in cx.outcomes {
        match about(outcome) {
            Some(id) => by_request.entry(id).or_default().push(outcome),
            None => posts.extend(other_post(cx, outcome)?),
        }
    }
    let (is_many, mut merged) =
        (by_request.len() > POSTS_MAX, BTreeMap::<Room, Vec<String>>::new());
    for (id, outcomes) in by_request {
        let opened = outcomes.iter().find_map(|it| it.extension::<Opened>());
        let request = match opened {
            Some(opened) => Some(StoredRequest::new(opened, cx.input.event.recorded_at)),
            None => StoredRequest::find(&cx.session.past(), id)?,
        };
        for own in
            request.map(|it| news(cx, &it, &outcomes, is_many)).transpose()?.unwrap_or_default()
        {
            match is_many {
                true => merged.entry(own.room).or_default().push(own.text),
                false => posts.push(own),
            }
        }
    }
    posts.extend(
        merged
            .into_iter()
            .map(|(room, lines)| post(&room, cx.input.seq(), listed(lines.len(), lines))),
    );
    Ok(posts)
}

fn listed(total: usize, mut lines: Vec<String>) -> String {
    lines.truncate(LISTED_MAX);
    lines.extend(
        (total > LISTED_MAX)
            .then(|| format!("And {} more: see `weftlog request list`.", total - LISTED_MAX)),
    );
    lines.join("\n")
}

/// The card of a request, or what has become of it.
fn news(
    cx: &PostContext,
    request: &StoredRequest,
    outcomes: &[&Outcome],
    is_brief: bool,
) -> Result<Vec<PostDraft>> {
    fn find<'a, T: crate::domains::common::OutcomeKind>(outcomes: &[&'a Outcome]) -> Option<&'a T> {
        outcomes.iter().find_map(|it| it.extension())
    }
    let (StoredRequest { id, command, call, .. }, state) = (request, cx.session.state());
    let (said_in, is_new) = (cx.input.event.room(), find::<Opened>(outcomes).is_some());
    let (approved, ended, used) =
        (find::<Approved>(outcomes), find::<Ended>(outcomes), find::<Used>(outcomes));
    let is_waiting = approved.is_none() && ended.is_none() && used.is_none();
    let everywhere =
        |text: String| request.rooms.iter().map(|room| post(room, id.0, text.clone())).collect();
    if is_new && is_waiting || find::<Reminded>(outcomes).is_some() {
        if is_brief {
            return Ok(everywhere(format!("`{command}` is still waiting for approval.")));
        }
        let text =
            CallText::of(&if is_new { cx.input.clone() } else { cx.session.record(id.0)? });
        let judged = state.judge(&cx.session.past(), call, cx.input.event.recorded_at)?;
        let queried =
            find::<Declined>(outcomes).filter(|it| it.code == Code::IdReused).zip(said_in);
        let refused = queried.map(|(it, room)| refusal(cx, it, room, id.0)).transpose()?;
        // An erasure knows a card by its opening, so the refusal goes last.
        let opening = if is_new { "" } else { REMINDER };
        let closing = refused.as_ref().map(|it| format!("\n{}", it.text)).unwrap_or_default();
        let card =
            format!("{opening}{}{closing}", prose::card(&state.policy, request, &text, &judged));
        let mut posts: Vec<PostDraft> = everywhere(card);
        posts.extend(refused.filter(|it| !request.rooms.contains(&it.room)));
        return Ok(posts);
    }
    // Nobody in the room has heard of what an agent was allowed or denied at once.
    let is_known = !request.cards.is_empty()
        || said_in.is_some()
        || request.verdict != Effect::Deny && !call.is_tool;
    let is_reported_by_stop = |room: &Room| {
        cx.outcomes[0].called_off().is_some_and(|off| off.is_told && off.room == *room)
    };
    let mut sentences: Vec<String> = outcomes
        .iter()
        .filter_map(|it| it.extension())
        .map(|it| prose::vote_withdrawn(it) + ".")
        .collect();
    if let Some(Overridden { sender, rules, .. }) = find(outcomes) {
        sentences.push(format!("{sender} breaks the glass, overriding {}.", prose::rules(rules)));
    }
    sentences.extend(
        match (ended, approved, find::<VoteCounted>(outcomes), find::<Reported>(outcomes)) {
            (Some(it), ..) => Some(format!(
                "`{command}` {}.",
                prose::ending_of(&state.policy, it.reason, it.sender.as_ref(), &it.rules)
            )),
            (_, Some(it), ..) => {
                Some(format!("`{command}` is {}.", prose::approved_by(&it.approvers)))
            }
            (_, _, Some(it), _) => {
                Some(format!("{} approves `{command}`. It needs {} more.", it.person, it.missing))
            }
            (.., Some(it)) => {
                Some(format!("{}, says the agent.", gate::prose::result(command, it.result)))
            }
            _ => find::<Reopened>(outcomes).map(|_| {
                format!("`{command}` is pending again; send `approve {id}` to approve it.")
            }),
        },
    );
    if let Some(Declined { sender, .. }) =
        find::<Declined>(outcomes).filter(|_| sentences.is_empty())
    {
        let declined =
            find::<Declined>(outcomes).zip(said_in).map(|(it, room)| refusal(cx, it, room, id.0));
        return Ok(declined
            .transpose()?
            .map(|it| PostDraft { to: sender.clone(), ..it })
            .into_iter()
            .collect());
    }
    if sentences.is_empty() || !is_known {
        return Ok(Vec::new());
    }
    let mut rooms: Vec<&Room> =
        request.rooms.iter().take(if is_new { 1 } else { usize::MAX }).collect();
    rooms.extend(said_in.filter(|room| !request.rooms.contains(room)));
    rooms.retain(|room| {
        !(ended.is_some_and(|it| it.reason != DropReason::SaidNo) && is_reported_by_stop(room))
    });
    // A reason from outside the room is quoted, so that it stands in the log once.
    let reason = cx.input.text().filter(|_| {
        ended.is_some() && cx.input.event.fact().is_some_and(|it| it.extension::<Vote>().is_some())
    });
    let reason_bytes = reason.map_or(0, |it| it.floor_char_boundary(600));
    let told = |room| {
        post(room, id.0, sentences.join(" ")).followed_by(
            " Their reason: ",
            cx.input,
            0..reason_bytes,
        )
    };
    Ok(rooms.into_iter().map(told).collect())
}

fn refusal(cx: &PostContext, declined: &Declined, room: &Room, about: Seq) -> Result<PostDraft> {
    let is_ask = cx
        .input
        .event
        .fact()
        .and_then(|it| it.request_message())
        .is_some_and(|it| matches!(it.said, Said::Ask { .. }));
    let text = match (declined.code, declined.request) {
        (Code::ApprovalRequired, Some(id)) => {
            format!("You have asked for that already: it is {id}, and is waiting for approval.")
        }
        (code, _) => {
            let opening = if is_ask { "I have not asked for that" } else { "That does not count" };
            format!("{opening}: {} ({code}).", prose::explain(cx.session, declined, false)?)
        }
    };
    Ok(post(room, about, text))
}

/// For an outcome that is about no request.
fn other_post(cx: &PostContext, outcome: &Outcome) -> Result<Option<PostDraft>> {
    let (policy, said_in, own) =
        (&cx.session.state().policy, cx.input.event.room(), cx.input.seq());
    if let Some((declined, room)) = outcome.extension::<Declined>().zip(said_in) {
        return Ok(Some(PostDraft {
            to: declined.sender.clone(),
            ..refusal(cx, declined, room, own)?
        }));
    }
    if let Some(Answered { sender, room }) = outcome.extension() {
        return Ok(Some(PostDraft {
            to: Some(sender.clone()),
            ..post(room, own, answer(cx, sender)?)
        }));
    }
    if policy.requests().is_none() {
        return Ok(None);
    }
    let room = said_in.cloned().unwrap_or_else(|| cx.session.state().default_room());
    let text = match outcome {
        Outcome::Delegation(DelegationOutcome::CardRaised {
            card,
            id,
            capability,
            scope,
            expires_at,
        }) => {
            let agent = cx.input.event.input().map_or("", |it| it.actor.name());
            let action = escape::spelt_out(cx.input.text().unwrap_or(ERASED));
            let action = prose::call_line(&action, action.len() > CARD_BYTES_MAX, card);
            let operators = prose::people(&policy.operators());
            let (scope, how) = (escape::spelt_out(scope), prose::how_to_answer(card, *expires_at));
            format!(
                "{card}: the agent {agent} asks to use {capability} ({id}) in the scope {scope}, for: {action}\nIt needs a yes from 1 of: {operators}.\n{how}"
            )
        }
        Outcome::Delegation(DelegationOutcome::CardApproved { card, sender, .. }) => {
            format!("{card} is approved by {sender}.")
        }
        Outcome::Delegation(DelegationOutcome::CardDenied { card, sender, .. })
            if said_in.is_none() =>
        {
            format!("{card} is denied by {sender}.")
        }
        Outcome::Delegation(DelegationOutcome::Committed {
            id,
            capability,
            mode,
            scope,
            sender,
        }) if said_in.is_some() => {
            let bounds = cx
                .outcomes
                .iter()
                .find_map(Outcome::extension::<Bounded>)
                .map(|it| format!(", {}", it.words()));
            format!(
                "{sender} has committed {capability} ({id}), in the scope {scope}, with the mode {mode}{}.",
                bounds.unwrap_or_default()
            )
        }
        _ => match outcome.extension() {
            Some(CardDue { card, has_expired: true }) => format!("{card} has expired."),
            Some(CardDue { card, .. }) => {
                format!("{card} is still waiting; send `approve {card}` or `deny {card}`.")
            }
            None => return Ok(None),
        },
    };
    Ok(Some(post(&room, own, text)))
}

fn answer(cx: &PostContext, sender: &Sender) -> Result<String> {
    let policy = &cx.session.state().policy;
    let persona = policy.persona(Persona::Requests);
    Ok(match cx.input.event.fact().and_then(|it| it.request_message()).map(|it| &it.said) {
        Some(Said::Help) => help(cx, sender),
        Some(Said::Pending) => pending(cx)?,
        Some(Said::Unclear { .. }) if !policy.may_ask(sender) => {
            format!("I have not asked for that: {}.", Code::NotAsker.reason())
        }
        Some(Said::Unclear { action, flaw }) => {
            let form = prose::form(policy, action, policy.params(action).unwrap_or_default());
            format!(
                "{}, so nothing is asked for. Send {form}. A reason may follow a comma.",
                prose::flaw(*flaw)
            )
        }
        Some(Said::Commit { id, .. }) => {
            format!(
                "Nothing is committed. Send `commit {id}`, and after it any of `standing`, `scope NAME`, `for 2h` and `5 uses`."
            )
        }
        _ => format!(
            "I found no request and no answer to one in that. `@{persona} help` lists what I take."
        ),
    })
}

fn help(cx: &PostContext, sender: &Sender) -> String {
    let policy = &cx.session.state().policy;
    let persona = policy.persona(Persona::Requests);
    // A `deny` with no condition leaves nothing of an action to ask for.
    let is_barred = |name: &str| {
        policy.request_rules().iter().any(|rule| {
            let may_override =
                rule.break_glass.as_deref().is_some_and(|it| policy.is_person_in(it, sender));
            rule.then == Effect::Deny
                && rule.covers(name)
                && rule.is_unconditional()
                && !may_override
        })
    };
    let open = policy.requestable().filter(|(name, _)| policy.may_ask(sender) && !is_barred(name));
    let forms: Vec<String> =
        open.map(|(name, params)| format!("- {}", prose::form(policy, name, params))).collect();
    let asks = match forms.is_empty() {
        true => "There is no action that you can ask for.".into(),
        false => format!(
            "You can ask for these, in this form or in plain words, with a reason after a comma:\n{}",
            forms.join("\n")
        ),
    };
    format!(
        "{asks}\nTo answer a card, reply yes or no to it, or send `approve ID` or `deny ID REASON`. `@{persona} stop ID` withdraws a request, and `@{persona} pending` lists them."
    )
}

fn pending(cx: &PostContext) -> Result<String> {
    let (state, past, now) = (cx.session.state(), cx.session.past(), cx.input.event.recorded_at);
    let mut lines = Vec::new();
    for id in state.requests.open_ids() {
        let found =
            StoredRequest::find(&past, id)?.filter(|it| it.state(now) == RequestState::Pending);
        let Some(request) = found else { continue };
        let missing = state.judge(&past, &request.call, now)?.missing(&request.ballots).max(1);
        let (asker, until) = (prose::asker(&request.call), prose::minute(request.expires_at));
        lines.push(format!(
            "- `{}`, from {asker}, needs {missing} more by {until}",
            request.command
        ));
        if lines.len() == LISTED_MAX {
            break;
        }
    }
    let cards =
        state.delegations.cards.iter().filter(|(_, it)| it.state(now) == CardState::Pending);
    let line = |(id, card): (&CardId, &crate::domains::delegation::Card)| {
        format!("- {id}, {}, from the agent {}", card.capability, card.agent)
    };
    let total =
        if lines.len() == LISTED_MAX { state.requests.pending_total as usize } else { lines.len() }
            + cards.clone().count();
    lines.extend(cards.map(line));
    Ok(if total == 0 {
        "Nothing is pending.".into()
    } else {
        format!("Pending:\n{}", listed(total, lines))
    })
}
