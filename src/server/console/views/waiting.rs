//! What waits on a person. All of it is in the hot state.

use maud::{Markup, html};

use super::{
    super::parts::{self, Tone},
    mail::thread_url,
};
use crate::{
    domains::{
        State,
        delegation::{CardState, GrantState},
        gate::EchoState,
        mail::Letter,
    },
    text::escape,
    time::Timestamp,
};

/// Of each sort.
const LISTED_MAX: usize = 8;

struct Wait {
    url: String,
    what: String,
    needs: String,
    deadline: Option<Timestamp>,
}

fn waits(state: &State, now: Timestamp) -> [(&'static str, Vec<Wait>); 6] {
    let echoes =
        state.open_echoes(now).filter(|echo| state.echo_state(echo, now) == EchoState::Open);
    let echoes = echoes.map(|echo| Wait {
        url: parts::event_url(echo.seq),
        what: echo.command.to_string(),
        needs: format!("needs a yes in {}", echo.room),
        deadline: Some(echo.expires_at),
    });
    let nonces = state.nonces.unredeemed.iter().filter(|nonce| now <= nonce.expires_at);
    let nonces = nonces.map(|nonce| Wait {
        url: parts::event_url(nonce.warrant.request),
        what: nonce.command.to_string(),
        needs: format!("needs a confirm from {}", nonce.owner),
        deadline: Some(nonce.expires_at),
    });
    let cards =
        state.delegations.cards.iter().filter(|(_, card)| card.state(now) == CardState::Pending);
    let cards = cards.map(|(id, card)| Wait {
        url: format!("/delegations#{id}"),
        what: card.capability.clone(),
        needs: "needs an operator's approval".into(),
        deadline: Some(card.expires_at),
    });
    let grants =
        state.delegations.grants.iter().filter(|(_, grant)| grant.state(now) == GrantState::Held);
    let grants = grants.map(|(id, grant)| Wait {
        url: format!("/delegations#{id}"),
        what: grant.capability.clone(),
        needs: format!("from {}, needs a commit", grant.granted.by),
        deadline: Some(grant.hold_expires_at),
    });
    let letters = || state.mail.unfinished.values();
    let mail = |letter: &Letter, needs: &str| Wait {
        url: thread_url(&letter.envelope.thread),
        what: format!("{} to {}", letter.envelope.from, letter.envelope.to),
        needs: format!("{} {needs}", letter.envelope.id),
        deadline: letter.envelope.deadline,
    };
    let overdue = letters().filter(|letter| letter.is_overdue(now));
    let held = letters().filter(|letter| letter.is_held() && !letter.is_overdue(now));
    [
        ("Echo", echoes.collect()),
        ("Nonce", nonces.collect()),
        ("Card", cards.collect()),
        ("Held grant", grants.collect()),
        ("Request", overdue.map(|letter| mail(letter, "has no answer")).collect()),
        ("Held mail", held.map(|letter| mail(letter, "needs a retry")).collect()),
    ]
}

pub(super) fn list(state: &State, now: Timestamp) -> Markup {
    let waits = waits(state, now);
    let total: usize = waits.iter().map(|(_, waits)| waits.len()).sum();
    html! {
        h2 { "Waiting on a person" @if total > 0 { " " span.badge.waiting { (total) } } }
        @if total == 0 {
            (parts::empty("Nothing is waiting", "Open echoes, nonces, held grants, cards and overdue requests appear here."))
        }
        ul.waits {
            @for (sort, waits) in &waits {
                @for wait in waits.iter().take(LISTED_MAX) {
                    @let is_overdue = wait.deadline.is_some_and(|deadline| deadline < now);
                    li {
                        span.sort { (parts::icon(if is_overdue { Tone::Bad } else { Tone::Waiting })) (sort) }
                        p { a href=(wait.url) { (wait.what) } " " span.dim { (escape::html(&wait.needs)) } }
                        @if let Some(deadline) = wait.deadline {
                            time.overdue[is_overdue] datetime=(deadline) title=(deadline) {
                                (parts::span(now, deadline)) @if is_overdue { " overdue" } @else { " left" }
                            }
                        }
                    }
                }
                @if waits.len() > LISTED_MAX {
                    li { span.sort { (sort) } p.dim { "and " (waits.len() - LISTED_MAX) " more" } }
                }
            }
        }
    }
}
