//! One request as it is shown: the whole call, where it stands, and last the buttons.

use maud::{Markup, html};

use super::{
    super::super::parts::{self, Tone},
    request_url, vote,
};
use crate::{
    domains::{
        common::Session,
        requests::{
            RequestState,
            view::{NeedView, RequestKind, RequestView},
        },
    },
    engine::{Caller, Sender},
    text::escape,
    time::Timestamp,
};

/// A request's own page has the whole of a reason.
const REASON_CHARS_MAX: usize = 600;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Queue,
    /// This list grows at its top, so it has no buttons.
    Recent,
    Alone,
}

pub(super) fn article(
    session: &Session,
    request: &RequestView,
    place: Place,
    caller: &Caller,
    now: Timestamp,
) -> Markup {
    let chars_max = if place == Place::Alone { usize::MAX } else { REASON_CHARS_MAX };
    let policy = &session.state().policy;
    let form = (place != Place::Recent).then(|| vote::form(policy, request, caller)).flatten();
    html! {
        article.card.request id=(request.id) {
            div.about {
                header {
                    h2 { a href=(request_url(&request.id)) { (request.id) } }
                    (parts::badge(&request.state.to_string()))
                }
                p { (asker(request)) }
                p.call { (escape::html(&request.call)) }
                @if request.masked { p.dim.small { "What looks like a secret is masked in it." } }
                @if request.breaks_glass {
                    (parts::notice(Tone::Warning, html! { "This breaks the glass: the asker overrides a rule that denies it." }))
                }
                @if let Some(reason) = &request.reason {
                    @let whose = if request.is_from_agent { "the agent's" } else { "the asker's" };
                    (quotation(&format!("The reason, in {whose} own words"), reason, chars_max))
                }
                (facts(request, now))
            }
            div.answer { (form.unwrap_or_else(|| outcome(request, chars_max))) }
        }
    }
}

fn asker(request: &RequestView) -> Markup {
    html! {
        @if request.is_from_agent { "The agent " }
        strong { (escape::html(&request.asker)) }
        @if let Some(owner) = &request.owner { " (owned by " (escape::html(owner.as_str())) ")" }
        @match request.kind {
            RequestKind::Tool => " asks to call the tool:",
            RequestKind::Action => " asks for:",
            RequestKind::Delegation => " asks, under a delegation, for:",
        }
    }
}

fn quotation(caption: &str, words: &str, chars_max: usize) -> Markup {
    html! {
        figure {
            figcaption { (caption) }
            blockquote { (parts::clipped(words, chars_max)) }
        }
    }
}

fn people(people: &[Sender]) -> Markup {
    html! {
        @for (index, person) in people.iter().enumerate() {
            @if index > 0 { ", " }
            (escape::html(person.as_str()))
        }
        @if people.is_empty() { span.dim { "nobody" } }
    }
}

fn need(NeedView { rule, quorum, missing, from, room }: &NeedView) -> Markup {
    html! {
        p {
            (quorum) " of " (people(from))
            @if let Some(room) = room { ", only in the room " (escape::html(room)) }
            span.dim {
                " ("
                @if let Some(rule) = rule { (escape::html(rule)) ": " }
                @if *missing == 0 { "met" } @else { (missing) " missing" }
                ")"
            }
        }
    }
}

fn facts(request: &RequestView, now: Timestamp) -> Markup {
    html! {
        dl.facts {
            @if request.kind != RequestKind::Delegation {
                dt { "Rules" }
                dd {
                    @for rule in &request.rules { code { (escape::html(rule)) } " " }
                    @if request.rules.is_empty() { "the policy's default" }
                }
            }
            @if !request.needs.is_empty() {
                dt { "Needs" }
                dd { @for it in &request.needs { (need(it)) } }
            }
            dt { "Yes from" }
            dd { (people(&request.approvers)) }
            @if let Some(session) = &request.session { dt { "Session" } dd { (escape::html(session)) } }
            dt { "Asked" }
            dd { (parts::time(request.asked_at)) " UTC" }
            @if request.state.is_open() || request.state == RequestState::Expired {
                dt { "Deadline" }
                dd {
                    (parts::time(request.expires_at)) " UTC"
                    @if request.state.is_open() { " " span.left { (parts::span(now, request.expires_at)) " left" } }
                }
            }
        }
    }
}

/// What has become of a request that is no longer pending.
fn outcome(request: &RequestView, chars_max: usize) -> Markup {
    let begun = if request.kind == RequestKind::Action { "was started" } else { "was let through" };
    let (tone, words) = match (request.state, &request.ending, request.result) {
        (RequestState::Pending, ..) => return html! {},
        (state, Some(ending), _) => (Tone::of(&state.to_string()), format!("It {ending}.")),
        (RequestState::Approved, ..) => (Tone::Good, "It is approved, and not used yet.".into()),
        (RequestState::Used, _, Some(result)) => {
            (Tone::of(&result.to_string()), format!("It {begun}. Result: {result}."))
        }
        (RequestState::Used, ..) => (Tone::Plain, format!("It {begun}. No result is recorded.")),
        (RequestState::Expired, ..) => (Tone::Plain, "It has expired.".into()),
        (state @ (RequestState::Denied | RequestState::Withdrawn), ..) => {
            (Tone::of(&state.to_string()), format!("It is {state}."))
        }
    };
    html! {
        p.verdict { (parts::icon(tone)) (parts::sentence(&words)) }
        @if request.observed {
            p.dim.small { "It was only observed. The policy's verdict was " code { (request.verdict) } "." }
        }
        @if let Some(reason) = &request.ending_reason {
            (quotation("The reason, in that person's own words", reason, chars_max))
        }
    }
}
