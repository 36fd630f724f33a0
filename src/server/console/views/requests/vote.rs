//! A vote: its form, its way down the write path, and what the rules made of it.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{
    super::super::{
        params::{Params, url},
        parts::{self, Tone},
    },
    INBOX_PATH, REQUEST_PATH,
};
use crate::{
    Error, Result,
    domains::{
        common::{
            Code, Outcome, Refusal, Row, Session,
            operations::{Answer, Host, Operation, Rejection},
        },
        policy::Policy,
        requests::{
            Declined, RequestState, Vote, VoteCounted, explain,
            operations::{Approve, Deny},
            view::RequestView,
        },
    },
    engine::{Caller, Role, Sender, Seq},
    text::escape,
};

pub(in super::super::super) fn require_voter(caller: &Caller) -> Result<()> {
    caller.require(&[Role::Operator, Role::Approver], "vote")
}

/// In whose name the viewer votes.
pub(super) fn standing(caller: &Caller) -> Markup {
    html! {
        @match (require_voter(caller), &caller.person) {
            (Err(_), _) => (parts::sentence("Voting needs an approver's or an operator's token, and `weftlog serve`.")),
            (_, Some(person)) => { "You vote as " strong { (escape::html(person.as_str())) } "." }
            (_, None) => "You vote for the person whom you choose. The log records that your token entered it.",
        }
    }
}

/// Those who may approve or end a request. The rules have the last word.
fn voters(policy: &Policy, request: &RequestView) -> BTreeSet<Sender> {
    let mut people: BTreeSet<Sender> = match request.needs.as_slice() {
        [] => policy.members(None),
        needs => needs.iter().flat_map(|need| need.from.iter().cloned()).collect(),
    };
    people.extend(request.approvers.iter().chain(&request.owner).map(|it| policy.person_of(it)));
    people.extend((!request.is_from_agent).then(|| Sender::normalised(&request.asker)));
    people
}

/// None if this caller cannot vote, or no vote could change the request.
pub(super) fn form(policy: &Policy, request: &RequestView, caller: &Caller) -> Option<Markup> {
    require_voter(caller).ok().filter(|()| request.state.is_open())?;
    // Nobody should approve a call that is erased.
    let takes_a_yes = request.state == RequestState::Pending && !request.args.is_null();
    let is_awaited = caller.person.as_ref().is_none_or(|it| request.awaits(&policy.person_of(it)));
    Some(html! {
        // A browser would otherwise restore what was typed into whichever form now has that place.
        form.vote method="post" action=(INBOX_PATH) autocomplete="off" aria-label={ "Vote on " (request.id) } {
            input type="hidden" name="id" value=(request.id);
            @if caller.person.is_none() {
                label {
                    span { "Vote for" }
                    select name="by" required {
                        option value="" { "choose a person" }
                        @for person in voters(policy, request) { option value=(person) { (escape::line(person.as_str())) } }
                    }
                }
            }
            label { span { "Reason, if you deny (optional)" } input name="reason"; }
            div.buttons {
                // Enter in the reason presses the first button, which must not be Approve.
                button.danger name="do" value="deny" { "Deny" }
                @if takes_a_yes { button.primary[is_awaited] name="do" value="approve" { "Approve" } }
            }
        }
    })
}

/// Runs the form's operation, and gives the URL that shows what came of it. That is the request's
/// own page, where a second tap cannot land on another request's button.
pub(in super::super::super) fn cast(host: &mut dyn Host, form: &Params) -> Answer<String> {
    let (name, reason) = (form.require("id")?, form.get("reason").unwrap_or_default());
    let (id, by) = (name.parse()?, form.get("by").map(String::from));
    if by.is_none() && host.ledger()?.caller.person.is_none() {
        return Err(Error::invalid("choose the person whom you vote for").into());
    }
    let answer = match form.require("do")? {
        "approve" => Approve { id, by }.run(host),
        "deny" => Deny { id, by, reason: reason.into() }.run(host),
        _ => return Err(Error::invalid("`do` is approve or deny").into()),
    };
    let done = match answer {
        Ok(changed) => changed.outcomes.first().map(Row::seq).unwrap_or_default(),
        Err(Rejection::Refused(Refusal { seq: Some(seq), .. })) => seq,
        Err(other) => return Err(other),
    };
    Ok(url(REQUEST_PATH, &[("id", &name), ("done", &done)]))
}

/// What came of the vote that event `done` belongs to. It is read from the log, so a URL cannot make
/// one up, and it is shown only for the caller's own vote on this request.
pub(super) fn receipt(
    session: &Session,
    caller: &Caller,
    id: Seq,
    request: &RequestView,
    done: Seq,
) -> Result<Markup> {
    if !(Seq(1)..=session.head().seq).contains(&done) {
        return Ok(html! {});
    }
    let event = session.record(session.record(done)?.event.commit())?.event;
    let own = event.input().filter(|input| input.actor == caller.actor);
    let Some(vote) = own.and_then(|it| it.fact.extension::<Vote>()).filter(|it| it.id == id) else {
        return Ok(html! {});
    };
    let mut outcomes: Vec<Outcome> = Vec::new();
    session.each_from(event.seq.next(), |record| {
        outcomes.extend(record.event.outcome().cloned());
        Ok(record.event.outcome().is_some())
    })?;
    let person = session.state().policy.person_of(&vote.sender);
    let whose = html! { "The " @if vote.approves { "yes" } @else { "no" } " of " (escape::html(person.as_str())) };
    let Some(declined) = outcomes.iter().find_map(Outcome::extension::<Declined>) else {
        return Ok(parts::notice(Tone::Good, html! { strong { (whose) " is counted" } }));
    };
    let is_repeat = [Code::VoteRepeated, Code::RequestSettled, Code::CardSettled]
        .contains(&declined.code)
        && vote.approves
        && request.approvers.contains(&person);
    let (tone, verdict) = if outcomes.iter().any(|it| it.extension::<VoteCounted>().is_some()) {
        (Tone::Bad, " is counted, but the request cannot go ahead")
    } else if is_repeat {
        (Tone::Plain, " was counted before")
    } else {
        (Tone::Bad, " does not count")
    };
    let cause = explain(session, declined, false)?;
    Ok(parts::notice(
        tone,
        html! { strong { (whose) (verdict) } p { code { (declined.code) } " " (parts::sentence(&cause)) "." } },
    ))
}
