//! The inbox of requests, and the page of one. Approvers see these two, so they show nothing of
//! the log that `request show` would not.

mod article;
pub(super) mod listing;
pub(in super::super) mod vote;

use maud::html;

use self::{
    article::{Place, article},
    listing::{Inbox, OpenRequests},
};
use super::super::{
    frame::{Page, Section},
    params::{Params, url},
    parts,
};
use crate::{
    Error, Result,
    domains::{
        audit::life_of,
        common::{Code, Ledger, Outcome, Record, Session},
        requests::{operations::AnyId, view::RequestView},
    },
    engine::Seq,
};

pub(in super::super) const INBOX_PATH: &str = "/requests";
pub(in super::super) const REQUEST_PATH: &str = "/request";

pub(in super::super) fn request_url(id: &dyn std::fmt::Display) -> String {
    url(REQUEST_PATH, &[("id", id)])
}

pub(in super::super) fn inbox(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    // Read first, so that a page which follows the log cannot miss what is written meanwhile.
    let (head, after) = (ledger.head()?, params.seq("after")?);
    let kept = params.get("keep").into_iter().flat_map(|ids| ids.split(','));
    let kept: Vec<Seq> = kept.map(|id| id.parse().map(|AnyId(seq)| seq)).collect::<Result<_>>()?;
    let open = OpenRequests::read(ledger)?;
    let Inbox { queue, later, recent } = Inbox::read(ledger, &open, after, &kept)?;
    let (caller, now) = (ledger.caller.clone(), ledger.now()?);
    let session = ledger.session()?;
    let total = open.pending_ids.len() as u64;
    let body = html! {
        header.title data-head=(head) {
            div {
                h1 { "Requests" }
                p.dim #total data-live { (parts::number(total)) " pending, oldest first." }
            }
            a.button href=(INBOX_PATH) { @if after.is_some() { "Oldest" } @else { "Refresh" } }
        }
        p.dim.small { (vote::standing(&caller)) }
        div.requests #queue data-live="steady" {
            @for request in &queue { (article(session, request, Place::Queue, &caller, now)) }
            @if queue.is_empty() {
                div.card #nothing {
                    @if session.state().policy.requests().is_none() {
                        (parts::empty("Requests are off", "The policy has no `[requests]`."))
                    } @else if total > 0 {
                        (parts::empty("No later requests", "All that are pending are on earlier pages."))
                    } @else {
                        (parts::empty("Nothing is pending", "A request appears here when a person or an agent asks for something that needs approval."))
                    }
                }
            }
        }
        nav.pager #later data-live aria-label="Pages" hidden[later.is_none()] {
            @if let Some((after, count)) = later {
                a.button rel="next" href=(url(INBOX_PATH, &[("after", &after)])) { (parts::count(count as u64, "later request")) }
            }
        }
        section.requests #recent data-live hidden[recent.is_empty()] {
            h2.section { "Recent " span.dim { "last decided first" } }
            @for request in &recent { (article(session, request, Place::Recent, &caller, now)) }
        }
    };
    let title = if total > 0 { format!("Requests ({total})") } else { "Requests".into() };
    Ok(Page::new(Section::Requests, title, html! { div.inbox { (body) } }))
}

pub(in super::super) fn one(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let AnyId(id) = params.require("id")?.parse()?;
    let (caller, now) = (ledger.caller.clone(), ledger.now()?);
    let session = ledger.session()?;
    let request = RequestView::find(session, id, now)?
        .ok_or_else(|| Error::invalid(Code::RequestUnknown.reason()))?;
    let story = caller.require_reader().is_ok().then(|| last_stage(session, id)).transpose()?;
    let body = html! {
        header.title data-head=(session.head().seq) {
            h1 { "Request " (request.id) }
            div.actions #links data-live {
                @if let Some(seq) = story { a.button href=(parts::event_url(seq)) { "Its story" } }
                a.button href=(INBOX_PATH) { "All requests" }
            }
        }
        @if let Some(seq) = params.seq("done")? { (vote::receipt(session, &caller, id, &request, seq)?) }
        p.dim.small { (vote::standing(&caller)) }
        div.requests #queue data-live="steady" { (article(session, &request, Place::Alone, &caller, now)) }
    };
    Ok(Page::new(Section::Requests, &request.id, html! { div.inbox { (body) } }))
}

/// The event whose story has all that has become of a request.
fn last_stage(session: &Session, id: Seq) -> Result<Seq> {
    let life = life_of(session, id, session.head().seq)?;
    let stage = life.iter().rfind(|it| it.event.outcome().and_then(Outcome::code).is_none());
    Ok(stage.map_or(id, Record::seq))
}
