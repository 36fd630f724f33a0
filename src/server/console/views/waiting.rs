//! What waits on a person.

use maud::{Markup, html};

use super::{
    super::parts::{self, Tone},
    mail::thread_url,
    requests::{INBOX_PATH, request_url},
};
use crate::{
    Result,
    domains::{
        State,
        common::Session,
        delegation::{CardState, GrantState},
        gate::EchoState,
        mail::{ItemState, Letter},
        requests::StoredRequest,
    },
    engine::Seq,
    text::escape,
    time::Timestamp,
};

/// Of each sort.
const LISTED_MAX: usize = 8;
const QUOTED_CHARS_MAX: usize = 100;

struct Wait {
    url: String,
    what: String,
    needs: String,
    deadline: Option<Timestamp>,
    /// The event whose text tells it from others of its sort.
    quotes: Option<Seq>,
}

/// Each sort, with the page that lists all of it.
fn waits(
    state: &State,
    requests: &[StoredRequest],
    now: Timestamp,
) -> [(&'static str, &'static str, Vec<Wait>); 8] {
    let requests =
        requests.iter().map(|StoredRequest { id, command, call, expires_at, .. }| Wait {
            url: request_url(id),
            what: command.to_string(),
            needs: match &call.agent {
                Some(agent) => format!("from the agent {agent}, needs approval"),
                None => format!("from {}, needs approval", state.policy.person_of(&call.sender)),
            },
            deadline: Some(*expires_at),
            quotes: None,
        });
    let echoes =
        state.open_echoes(now).filter(|echo| state.echo_state(echo, now) == EchoState::Open);
    let echoes = echoes.map(|echo| Wait {
        url: parts::event_url(echo.seq),
        what: echo.command.to_string(),
        needs: format!("needs a yes in {}", echo.room),
        deadline: Some(echo.expires_at),
        quotes: None,
    });
    let nonces = state.nonces.unredeemed.iter().filter(|nonce| now <= nonce.expires_at);
    let nonces = nonces.map(|nonce| Wait {
        url: parts::event_url(nonce.warrant.request),
        what: nonce.command.to_string(),
        needs: format!("needs a confirm from {}", nonce.owner),
        deadline: Some(nonce.expires_at),
        quotes: None,
    });
    let cards =
        state.delegations.cards.iter().filter(|(_, card)| card.state(now) == CardState::Pending);
    let cards = cards.map(|(id, card)| Wait {
        url: format!("/delegations#{id}"),
        what: format!("{id}: {}", card.capability),
        needs: format!("from {} in scope {}, needs an operator's approval", card.agent, card.scope),
        deadline: Some(card.expires_at),
        quotes: Some(id.0),
    });
    let grants =
        state.delegations.grants.iter().filter(|(_, grant)| grant.state(now) == GrantState::Held);
    let grants = grants.map(|(id, grant)| Wait {
        url: format!("/delegations#{id}"),
        what: grant.capability.clone(),
        needs: format!("from {}, needs a commit", grant.granted.by),
        deadline: Some(grant.hold_expires_at),
        quotes: None,
    });
    // A turn that has run out holds its mail, though no event says so yet.
    let letters: Vec<Letter> =
        state.mail.unfinished.values().map(|it| state.mail.as_of(it.clone(), now)).collect();
    let letters = || letters.iter();
    let mail = |letter: &Letter, needs: &str| Wait {
        url: thread_url(&letter.envelope.thread),
        what: format!("{} to {}", letter.envelope.from, letter.envelope.to),
        needs: format!("{} {needs}", letter.envelope.id),
        deadline: letter.envelope.deadline,
        quotes: None,
    };
    let overdue = letters().filter(|letter| letter.is_overdue(now));
    let held = letters().filter(|letter| letter.is_held() && !letter.is_overdue(now));
    let items =
        state.mail.items.iter().map(|(id, item)| (id, state.mail.item_as_of(item.clone(), now)));
    let items =
        items.filter(|(_, item)| matches!(item.state, ItemState::Failed | ItemState::Interrupted));
    let items = items.map(|(id, item)| Wait {
        url: parts::event_url(id.0),
        what: format!("{id} for {}", item.agent),
        needs: format!("{}, needs a retry", item.state),
        deadline: None,
        quotes: Some(id.0),
    });
    [
        ("Request", INBOX_PATH, requests.collect()),
        ("Echo", "/timeline?kind=echo", echoes.collect()),
        ("Nonce", "/timeline?kind=nonce", nonces.collect()),
        ("Card", "/delegations#cards", cards.collect()),
        ("Held grant", "/delegations", grants.collect()),
        (
            "Overdue mail",
            "/mail?only=overdue",
            overdue.map(|letter| mail(letter, "has no answer")).collect(),
        ),
        (
            "Held mail",
            "/mail?only=held",
            held.map(|letter| mail(letter, "needs a retry")).collect(),
        ),
        ("Inbox item", "/timeline?kind=inbox", items.collect()),
    ]
}

pub(super) fn list(
    session: &Session,
    requests: &[StoredRequest],
    now: Timestamp,
) -> Result<Markup> {
    let waits = waits(session.state(), requests, now);
    let total: usize = waits.iter().map(|(.., waits)| waits.len()).sum();
    Ok(html! {
        h2 { "Waiting on a person" @if total > 0 { " " span.badge.waiting { (total) } } }
        @if total == 0 {
            (parts::empty("Nothing is waiting", "Pending requests, open echoes, nonces, held grants, cards, and mail that is overdue or held appear here."))
        }
        ul.waits {
            @for (sort, all, waits) in &waits {
                @for wait in waits.iter().take(LISTED_MAX) {
                    @let is_overdue = wait.deadline.is_some_and(|deadline| deadline < now);
                    li {
                        span.sort { (parts::icon(if is_overdue { Tone::Bad } else { Tone::Waiting })) (sort) }
                        p { a href=(wait.url) { (wait.what) } " " span.dim { (escape::html(&wait.needs)) }
                            @if let Some(seq) = wait.quotes { span.found { (parts::text(session.record(seq)?.text(), QUOTED_CHARS_MAX)) } } }
                        @if let Some(deadline) = wait.deadline {
                            time.overdue[is_overdue] datetime=(deadline) title=(deadline) {
                                (parts::span(now, deadline)) @if is_overdue { " overdue" } @else { " left" }
                            }
                        }
                    }
                }
                @if waits.len() > LISTED_MAX {
                    li { span.sort { (sort) } p { a href=(all) { "and " (waits.len() - LISTED_MAX) " more" } } }
                }
            }
        }
    })
}
