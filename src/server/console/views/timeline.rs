//! Events, newest first, a page at a time.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use regex::Regex;

use super::{
    super::{
        frame::{Page, Section},
        params::Params,
        parts,
    },
    requests::request_url,
    turn::turn_url,
};
use crate::{
    Error, Result,
    domains::{
        audit::{Cursor, Position, Query},
        common::{Code, Event, Ledger, Outcome, Row},
        requests::Opened,
    },
    text::{escape, grep},
};

const PAGE_EVENTS: usize = 100;
const CHARS_MAX: usize = 300;

/// Name, label and example.
const MORE_FILTERS: [(&str, &str, &str); 7] = [
    ("sender", "Sender", "@name:server"),
    ("room", "Room", "its name"),
    ("turn", "Turn", "its id"),
    ("target", "Target", "request, issue or sweep"),
    ("code", "Refusal code", "origin-stale"),
    ("since", "Since", "date, time or number"),
    ("until", "Until, not including", "date, time or number"),
];

/// The kinds whose events have a code.
pub(in super::super) fn refusal_kinds() -> impl Iterator<Item = String> {
    Event::kinds()
        .filter(|kind| kind.ends_with(".refused") || *kind == "request.declined")
        .map(Into::into)
}

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let head = ledger.head()?;
    let (events, is_invalid) = parts::or_mistake(events(ledger, params))?;
    let has_more = MORE_FILTERS.iter().any(|(name, ..)| params.get(name).is_some());
    let is_following = params.get("follow").is_some() && params.is_newest_page() && !is_invalid;
    let unpaged = params.without(&["before", "after", "follow"]);
    let body = html! {
        header.title {
            div {
                h1 { "Timeline" }
                p.dim #total data-live { (parts::count(head.0, "event")) ", newest first. Times are UTC." }
            }
            @if is_following {
                a.button.following href=(unpaged.url("/timeline")) data-head=(head) { "Stop following" }
            } @else {
                a.button href=(unpaged.with("follow", 1).url("/timeline")) { "Follow live" }
            }
        }
        form.card.filters role="search" action="/timeline" {
            div.main {
                (parts::field(params, "q", "Search", "words, or /a pattern/"))
                label { span { "Kind" } (kinds(params.get("kind"))) }
                button.primary { "Search" }
                @if has_more || params.get("q").or(params.get("kind")).is_some() {
                    a.button href="/timeline" { "Clear" }
                }
            }
            details open[has_more] {
                summary { "More filters" }
                div.more {
                    @for (name, label, example) in MORE_FILTERS { (parts::field(params, name, label, example)) }
                }
            }
            @if is_following { input type="hidden" name="follow" value="1"; }
        }
        div #events data-live { (events) }
    };
    Ok(Page { is_invalid, ..Page::new(Section::Timeline, "Timeline", body) })
}

fn kinds(chosen: Option<&str>) -> Markup {
    let mut families: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for kind in Event::kinds() {
        families.entry(kind.split('.').next().unwrap_or(kind)).or_default().insert(kind);
    }
    html! {
        select name="kind" {
            option value="" { "any" }
            @for (family, kinds) in families {
                option value=(family) selected[chosen == Some(family)] { (family) }
                @for kind in kinds.into_iter().filter(|kind| *kind != family) {
                    option value=(kind) selected[chosen == Some(kind)] { "\u{2003}" (kind) }
                }
            }
        }
    }
}

/// What is written between slashes.
fn pattern(text: &str) -> Option<&str> {
    text.strip_prefix('/')?.strip_suffix('/')
}

/// The search as `query --grep` takes it.
fn grep_of(text: &str) -> String {
    format!("(?i){}", pattern(text).map_or_else(|| regex::escape(text), Into::into))
}

/// Says how the filters that can be read in two ways were read.
fn hints(params: &Params, query: &Query) -> Vec<String> {
    let search = params.get("q").and_then(pattern).map(|pattern| {
        format!(
            "The search is the pattern `{pattern}`. For the text with its slashes, write `//{}//`.",
            regex::escape(pattern)
        )
    });
    let bound = |position: &Option<Position>, words: &str| match position.as_ref()? {
        Position::Seq(seq) => {
            Some(format!("{words} event `{seq}`. For a year, write a date such as `2014-01-01`."))
        }
        Position::Time(time) => Some(format!("{words} `{time}`.")),
        _ => None,
    };
    let bounds = [bound(&query.since, "From"), bound(&query.until, "Up to, and not including,")];
    search.into_iter().chain(bounds.into_iter().flatten()).collect()
}

fn code(text: &str) -> Result<Code> {
    serde_json::from_value(text.into())
        .map_err(|_| Error::invalid(format!("no refusal has the code `{text}`")))
}

fn events(ledger: &mut Ledger, params: &Params) -> Result<Markup> {
    let text = |name| params.get(name).map(String::from);
    let (grep, code) = (params.get("q").map(grep_of), params.get("code").map(code).transpose()?);
    let search = grep.as_deref().map(grep::compile).transpose()?;
    let query = Query {
        kinds: match (text("kind"), code) {
            (None, Some(_)) => refusal_kinds().collect(),
            (kind, _) => kind.into_iter().collect(),
        },
        grep,
        sender: text("sender"),
        room: text("room"),
        turn: text("turn"),
        target: text("target"),
        since: params.position("since", ledger)?,
        until: params.position("until", ledger)?,
        ..Query::default()
    };
    let found = ledger.page(&query, params.cursor()?, PAGE_EVENTS, |row| {
        code.is_none_or(|code| row.code() == Some(code))
    })?;
    let paused = found.next.filter(|_| found.rows.len() < PAGE_EVENTS).map(|next| match next {
        Cursor::Before(seq) => format!("Searched back to event {seq}. Older goes on from there."),
        Cursor::After(seq) => format!("Searched up to event {seq}. Newer goes on from there."),
    });
    Ok(html! {
        @for hint in hints(params, &query) { p.dim.small { (parts::sentence(&hint)) } }
        section.card.flush {
            @for rows in found.rows.chunk_by(|one, other| one.event().at().day() == other.event().at().day()) {
                h2.day { (rows[0].event().at().day()) }
                ol.events { @for event in rows { (row(event, search.as_ref())) } }
            }
            @match (found.rows.is_empty(), &paused) {
                (true, Some(paused)) => (parts::empty("No match so far", paused)),
                (true, None) => (parts::empty("No event matches", "Try fewer filters, or other words.")),
                (false, Some(paused)) => p.foot { (paused) },
                (false, None) => {}
            }
        }
        (parts::pager("/timeline", params, &found)?)
    })
}

fn row(row: &Row, search: Option<&Regex>) -> Markup {
    let at = row.event().at();
    let found = search.and_then(|search| {
        let text = row.texts().find_map(|(_, text)| text.filter(|text| search.is_match(text)))?;
        Some(parts::matches(text, search, CHARS_MAX))
    });
    html! {
        li id={ "e" (row.seq()) } {
            a.seq href=(parts::event_url(row.seq())) { "#" (row.seq()) }
            time datetime=(at) title=(at) { (parts::clock(at)) }
            span { (parts::kind(row)) }
            span.dim.place { @if let Some(room) = row.event().room() { (escape::html(room.as_str())) } }
            p {
                // A name is set apart from the text, so that the text cannot pass for another's.
                @if let (Some(sender), "message") = (row.sender(), row.kind()) {
                    strong { (escape::html(sender)) } " "
                    (found.unwrap_or_else(|| parts::text(row.text(), CHARS_MAX)))
                    @if let Some(actor) = row.arrival().filter(|it| it.entered_by().is_some()) {
                        " " span.badge { (escape::html(&actor.to_string())) }
                    }
                } @else {
                    (parts::words(row, CHARS_MAX))
                    @if let Some(found) = found { span.found { (found) } }
                }
                @if let Some(Outcome::TurnBegan { turn, .. }) = row.outcome() {
                    " " a href=(turn_url(turn, row.event().commit())) { "Replay this turn" }
                }
                @if let Some(Opened { request, .. }) = row.outcome().and_then(Outcome::extension) {
                    " " a href=(request_url(request)) { "Open this request" }
                }
            }
        }
    }
}
