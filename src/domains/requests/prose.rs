//! weftlog's own sentences about requests.

use super::{
    call_text::CallText,
    events::*,
    read::CARD_BYTES_MAX,
    rules::{Judgement, Need, StoredRequest},
    view::ending_reason,
};
use crate::{
    Result,
    domains::{
        common::{Code, Session},
        gate::DropReason,
        policy::{POLICY_CHANGE, Param, Policy},
    },
    engine::Sender,
    text::{escape, excerpt::excerpt, secrets::REDACTED},
    time::Timestamp,
};

const PEOPLE_NAMED_MAX: usize = 12;
const REASON_CHARS_MAX: usize = 400;
const LONG_CALL_CHARS_SHOWN: usize = 300;

pub(super) fn asker(call: &Call) -> String {
    match (&call.agent, &call.owner) {
        (Some(agent), Some(owner)) => format!("the agent {agent} (owned by {owner})"),
        (Some(agent), None) => format!("the agent {agent}"),
        (None, _) => call.sender.to_string(),
    }
}

pub(super) fn rules(names: &[String]) -> String {
    match names {
        [] => "the policy's default".into(),
        [one] => format!("the rule `{one}`"),
        several => format!("the rules `{}`", several.join("`, `")),
    }
}

pub(super) fn people(people: &[Sender]) -> String {
    let named: Vec<&str> = people.iter().take(PEOPLE_NAMED_MAX).map(Sender::as_str).collect();
    let more = people.len().checked_sub(PEOPLE_NAMED_MAX).filter(|it| *it > 0);
    named.join(", ") + &more.map(|more| format!(" and {more} more")).unwrap_or_default()
}

pub(super) fn approved_by(approvers: &[Sender]) -> String {
    if approvers.is_empty() {
        "allowed with no vote".into()
    } else {
        format!("approved by {}", people(approvers))
    }
}

/// Such as "is denied by bob".
pub(super) fn ending_of(
    policy: &Policy,
    reason: DropReason,
    sender: Option<&Sender>,
    by_rules: &[String],
) -> String {
    ending(reason, sender.map(|it| policy.person_of(it)).as_ref(), by_rules)
}

/// The same, with the account that ended it.
pub(crate) fn ending(reason: DropReason, sender: Option<&Sender>, by_rules: &[String]) -> String {
    let state = RequestState::after(reason);
    match (reason, sender) {
        (_, Some(sender)) => format!("is {state} by {sender}"),
        (DropReason::Denied, _) => format!("is denied by {}", rules(by_rules)),
        (DropReason::Capped, _) if !by_rules.is_empty() => {
            format!("is denied: {} has reached its cap for the UTC day", rules(by_rules))
        }
        (DropReason::Lapsed, _) => "has expired".into(),
        (DropReason::Withdrawn, _) => "is withdrawn".into(),
        _ => format!("is {state}: {}", reason.words()),
    }
}

pub(super) fn vote_withdrawn(
    VoteWithdrawn { command, sender, reason, .. }: &VoteWithdrawn,
) -> String {
    let why = match reason {
        DropReason::Retracted => "it was edited or deleted",
        DropReason::NotApprover => "the policy no longer counts it",
        _ => "they may have taken it back",
    };
    format!("The yes of {sender} to `{command}` no longer counts: {why}")
}

/// Some codes were worded for Loom's relay and for delegations.
pub(super) fn reason(code: Code) -> &'static str {
    match code {
        Code::ApprovalRequired => "it is waiting for approval",
        Code::DailyActionsExhausted => "its cap for the UTC day is reached",
        _ => code.reason(),
    }
}

/// Where a request stands, in words that follow its id.
fn standing(policy: &Policy, request: &StoredRequest, now: Timestamp) -> String {
    match (request.state(now), &request.ending) {
        (_, Some(it)) => ending_of(policy, it.reason, it.sender.as_ref(), &it.rules),
        (RequestState::Expired, _) => "has expired".into(),
        (RequestState::Used, _) if request.call.is_tool => "has been let through".into(),
        (RequestState::Used, _) => match (request.result, request.approval) {
            (None, Some(id)) => format!(
                "has started, and is not stopped; an operator ends it with `weftlog outbox abort {id}`"
            ),
            _ => "has already run".into(),
        },
        (state, _) => format!("is already {state}"),
    }
}

/// Why an ask or a vote was declined. A denial's own reason is in it only if `with_reason`.
pub(crate) fn explain(session: &Session, declined: &Declined, with_reason: bool) -> Result<String> {
    let found =
        declined.request.map(|id| StoredRequest::find(&session.past(), id)).transpose()?.flatten();
    let (code, now) = (declined.code, session.meta().now);
    if code == Code::IdReused {
        // A post has the call only as a card, which an erasure finds.
        let record = found.filter(|_| with_reason).map(|it| session.record(it.id.0)).transpose()?;
        let call = record.as_ref().and_then(CallText::whole);
        let call =
            call.map(|it| format!(": {}", excerpt(&it, LONG_CALL_CHARS_SHOWN))).unwrap_or_default();
        return Ok(format!("{}. Say yes again if you mean what it is now{call}", reason(code)));
    }
    let Some(request @ StoredRequest { id, .. }) = &found else { return Ok(reason(code).into()) };
    Ok(match code {
        Code::ApprovalRequired if request.call.name == POLICY_CHANGE => format!(
            "{id} is waiting for approval, until {}; `weftlog request show {id}` has the changes. Apply the same policy again once it is approved",
            minute(request.expires_at)
        ),
        Code::ApprovalRequired => format!(
            "{id} is waiting for approval, until {}; make the same call again once it is approved",
            minute(request.expires_at)
        ),
        Code::RequestExpired => format!("{id} has expired"),
        Code::RequestDenied | Code::RequestSettled
            if request.result.is_none() || !request.call.is_tool =>
        {
            let given = with_reason.then(|| ending_reason(session, request)).transpose()?.flatten();
            let given = given.map(|it| format!(": {}", excerpt(&it, 4 * REASON_CHARS_MAX)));
            format!(
                "{id} {}{}",
                standing(&session.state().policy, request, now),
                given.unwrap_or_default()
            )
        }
        Code::RequestSettled => format!("{id} has been let through, and has its result"),
        Code::VoteTooLong => format!(
            "{}; read it with `weftlog request show {id}`, and approve it there or in the console",
            reason(code)
        ),
        Code::VoteNotOnCard => format!("{}; send `approve {id}` or `deny {id}`", reason(code)),
        Code::VoteUnclear => {
            format!("{}; send `approve {id}` and no more, or `deny {id} REASON`", reason(code))
        }
        Code::VoteNotApprover | Code::VoteOwnRequest | Code::VoteWrongRoom => {
            let judged = session.state().judge(&session.past(), &request.call, now)?;
            format!("{}. {id} needs {}", reason(code), needs(judged.panels()))
        }
        _ => format!("{id}: {}", reason(code)),
    })
}

pub(super) fn minute(time: Timestamp) -> String {
    format!("{:.16} UTC", time.utc().naive_utc().to_string())
}

/// Such as "2 of bob, carol, dave (rule `prod`)".
pub(super) fn needs(needs: &[Need]) -> String {
    let one = |need: &Need| {
        let named = Some(people(&need.people())).filter(|it| !it.is_empty());
        let room = need.room().map(|room| format!(", said in {room}")).unwrap_or_default();
        let rule = need.rule.map(|rule| format!(" (rule `{}`)", rule.name)).unwrap_or_default();
        format!("a yes from {} of: {}{room}{rule}", need.quorum(), named.unwrap_or("nobody".into()))
    };
    needs.iter().filter(|need| need.grant.is_none()).map(one).collect::<Vec<_>>().join("; and ")
}

/// The line of a card that has the call. `id` is what to look it up by.
pub(super) fn call_line(shown: &str, is_long: bool, id: &dyn std::fmt::Display) -> String {
    let masked =
        if shown.contains(REDACTED) { "\nWhat looks like a secret is masked in it." } else { "" };
    if !is_long && shown.len() <= 2 * CARD_BYTES_MAX {
        return format!("{shown}{masked}");
    }
    let opening = excerpt(shown, LONG_CALL_CHARS_SHOWN);
    format!(
        "{opening}\nThat is only its start. Read all of it with `weftlog request show {id}`, and approve it there or in the console."
    )
}

pub(super) fn how_to_answer(id: &dyn std::fmt::Display, expires_at: Timestamp) -> String {
    format!(
        "Reply yes or no to this, or send `approve {id}` or `deny {id} REASON`, by {}.",
        minute(expires_at)
    )
}

pub(super) fn card(
    policy: &Policy,
    request: &StoredRequest,
    text: &CallText,
    judged: &Judgement,
) -> String {
    let StoredRequest { id, call, .. } = request;
    let named = Call { sender: policy.person_of(&call.sender), ..call.clone() };
    let (what, whose) = match (call.is_tool, &call.agent) {
        (true, _) => ("to call the tool", "the agent's"),
        (false, Some(_)) => ("for", "the agent's"),
        (false, None) => ("for", "their"),
    };
    let shown = call_line(&text.shown(&call.name, call.is_tool), call.reading.is_long, id);
    let reason = text.reason.as_ref().map(|it| {
        let words = escape::spelt_out(&excerpt(
            &it.split_whitespace().collect::<Vec<_>>().join(" "),
            REASON_CHARS_MAX,
        ));
        format!("The reason, in {whose} own words: \"{words}\"")
    });
    let overridden = super::rules::names(&judged.overridden);
    let voters: Vec<Sender> = request.ballots.iter().map(|it| it.person.clone()).collect();
    let lines = [
        Some(format!("{id}: {} asks {what}: {shown}", asker(&named))),
        reason,
        (!overridden.is_empty())
            .then(|| format!("This breaks the glass: it overrides {}.", rules(&overridden))),
        Some(format!("It needs {}.", needs(judged.panels()))),
        (!voters.is_empty()).then(|| format!("So far: {}.", people(&voters))),
        Some(how_to_answer(id, request.expires_at)),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// The exact form of an ask, with what each value may be.
pub(super) fn form(policy: &Policy, name: &str, params: &[Param]) -> String {
    let persona = policy.requests().map_or("", |it| &it.persona);
    let slots: String =
        params.iter().map(|it| format!(" {}={}", it.name, it.name.to_uppercase())).collect();
    let allowed: Vec<String> =
        params.iter().map(|it| format!("{} is {}", it.name.to_uppercase(), it.allowed())).collect();
    let allowed =
        if allowed.is_empty() { String::new() } else { format!(", where {}", allowed.join("; ")) };
    format!("`@{persona} {name}{slots}`{allowed}")
}

pub(super) fn flaw(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::Incomplete => "That does not say all that I need",
        Flaw::UnknownWord => "That has a word which is no allowed value",
        Flaw::Qualified => "I can only ask for something now, and with no conditions",
        Flaw::Several => "I take one request at a time",
    }
}

/// What a message was read as, if that has to do with requests.
pub(crate) fn reading(message: &RequestMessage) -> Option<String> {
    Some(match &message.said {
        Said::Nothing => return None,
        Said::Ask { call, reason: Some(_) } => format!("an ask for `{}`, with a reason", call.name),
        Said::Ask { call, .. } => format!("an ask for `{}`", call.name),
        Said::Unclear { action, .. } => format!("an unclear ask for `{action}`"),
        Said::Answer(answer) => match answer.stance {
            AnswerStance::Yes => "a yes",
            AnswerStance::Qualified => "a yes that says more",
            AnswerStance::Doubt => "what may be a no",
            AnswerStance::No => "a no",
            AnswerStance::Stop => "a stop",
        }
        .into(),
        Said::Commit { id, .. } => format!("a commit of {id}"),
        Said::Discard { id } => format!("a discard of {id}"),
        Said::Help => "a call for help".into(),
        Said::Pending => "a question about what is pending".into(),
    })
}
