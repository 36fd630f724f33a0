//! The list of turns, and one turn's story.

use maud::{Markup, html};

use super::{
    super::{
        frame::{Page, Section},
        params::{Params, url},
        parts::{self, Tone},
        story::{self, Medium},
    },
    diff,
};
use crate::{
    Result,
    domains::{
        audit::{Query, Story},
        common::{Ledger, Outcome, Row},
        gate::TurnId,
    },
    engine::{Seq, origin},
    text::escape,
};

const PAGE_EVENTS: usize = 100;

/// The turn with this id that event `at` belongs to or follows, even once the id is used again.
pub(super) fn turn_url(id: &TurnId, at: Seq) -> String {
    url("/turn", &[("id", id), ("at", &at)])
}

pub(in super::super) fn list(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let kinds = ["turn.began", "relay.accepted", "relay.refused"].map(Into::into).into();
    let query = Query { kinds, ..Query::default() };
    let found = ledger.page(&query, params.cursor()?, PAGE_EVENTS, |_| true)?;
    let is_beginning = |row: &Row| matches!(row.outcome(), Some(Outcome::TurnBegan { .. }));
    // Newest first, so a turn's relays come before its beginning.
    let turns = found
        .rows
        .split_inclusive(is_beginning)
        .flat_map(|rows| rows.chunk_by(|one, other| one.event().turn() == other.event().turn()));
    let body = html! {
        header.title {
            h1 { "Turns" }
            form.inline action="/turn" {
                input name="id" aria-label="A turn's id" placeholder="A turn's id" required;
                button { "Open" }
            }
        }
        section.card.flush {
            @if found.rows.is_empty() {
                (parts::empty("No turns", "The agent begins one with `weftlog concierge tick`, or when you talk to it in `weftlog chat`."))
            } @else {
                table.turns {
                    thead { tr { th { "Turn" } th { "Began (UTC)" } th { "Relays" } } }
                    tbody { @for rows in turns { (list_row(rows)) } }
                }
            }
        }
        (parts::pager("/turns", params, &found)?)
    };
    Ok(Page::new(Section::Turns, "Turns", body))
}

/// `rows` name one turn. Its beginning is the last of them, unless that is on another page.
fn list_row(rows: &[Row]) -> Markup {
    let (relays, began): (Vec<&Row>, Vec<&Row>) =
        rows.iter().rev().partition(|row| row.kind().starts_with("relay"));
    let Some((id, at)) =
        rows.last().and_then(|row| Some((row.event().turn()?, row.event().commit())))
    else {
        return html! {};
    };
    html! {
        tr {
            th scope="row" { a href=(turn_url(id, at)) { (escape::html(id.as_str())) } }
            td.dim { @if let Some(row) = began.first() { (parts::time(row.recorded_at())) } @else { "–" } }
            td {
                @for row in &relays {
                    p.verdict {
                        (parts::icon(if row.code().is_some() { Tone::Bad } else { Tone::Good }))
                        @if let Some(command) = row.command() { code { (command) } }
                        span.dim { (row.code().map_or("accepted", |code| code.as_str())) }
                    }
                }
                @if relays.is_empty() { span.dim { "no relays" } }
            }
        }
    }
}

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let by = params.seq("at")?.unwrap_or(Seq(u64::MAX));
    let story = ledger.replay_turn_by(params.require("id")?, by)?;
    page(ledger, &story, false, Medium::Served)
}

/// A turn as one page that loads nothing.
pub(crate) fn turn_file(ledger: &mut Ledger, story: &Story, is_what_if: bool) -> Result<String> {
    Ok(page(ledger, story, is_what_if, Medium::File)?.standalone().into_string())
}

fn page(ledger: &mut Ledger, story: &Story, is_what_if: bool, medium: Medium) -> Result<Page> {
    let Story { turn, first, last, policy, steps, chatter, replay, .. } = story;
    let session = ledger.session()?;
    let decisions = parts::count(replay.decisions, "decision");
    let body = html! {
        header.title {
            div {
                h1 { "Turn " (escape::html(turn)) }
                p.dim {
                    (parts::time(session.record(*first)?.event.recorded_at)) " UTC · events "
                    (first) " to " (last) " · policy of event " (policy)
                    @if replay.divergences.is_empty() {
                        " · " span.verdict {
                            (parts::icon(Tone::Good))
                            @if is_what_if { "the what-if changes none of " (decisions) }
                            @else { (decisions) " replayed as recorded" }
                        }
                    }
                }
            }
            @if medium == Medium::Served {
                div.actions {
                    a.button href=(url("/timeline", &[("turn", turn)])) { "Events" }
                    a.button href=(url("/diff", &[("from", &first.previous()), ("to", last)])) { "Diff" }
                }
            }
        }
        @if !replay.divergences.is_empty() {
            @if is_what_if {
                (parts::notice(Tone::Warning, html! { "The what-if changes these verdicts. The story below is what was recorded." }))
            } @else {
                (parts::notice(Tone::Bad, html! { "The rules do not give these recorded verdicts." }))
            }
            (diff::flips(replay, medium))
        }
        (story::tell(session, steps, None, medium)?)
        p.dim.small {
            @if *chatter > 0 {
                "Not shown: " (parts::count(*chatter, "message")) " that had nothing to do with this turn. "
            }
            "From the ledger " code { (origin(session.state().meta.id)) } ", whose event " (last)
            " has the hash " code { (session.record(*last)?.hash) } "."
        }
    };
    Ok(Page::new(Section::Turns, format!("Turn {turn}"), body))
}
