//! The list of turns, and one turn's story.

use maud::{Markup, html};

use super::{
    super::{
        frame::{Page, Section},
        params::{Params, url},
        parts::{self, Tone},
        story::{self, Medium},
        trust::Trust,
    },
    diff,
};
use crate::{
    Result,
    domains::{
        audit::{Query, Story},
        common::{Facet, Ledger, Outcome, Row, Session},
        gate::TurnId,
    },
    engine::{Seq, origin},
    text::escape,
};

const PAGE_TURNS: usize = 50;
const RELAYS_LISTED_MAX: usize = 20;

/// The turn with this id that event `at` belongs to or follows, even once the id is used again.
pub(super) fn turn_url(id: &TurnId, at: Seq) -> String {
    url("/turn", &[("id", id), ("at", &at)])
}

pub(in super::super) fn list(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let query = Query { kinds: vec!["turn.began".into()], ..Query::default() };
    let found = ledger.page(&query, params.cursor()?, PAGE_TURNS, |_| true)?;
    let mut turns = Vec::new();
    for began in &found.rows {
        turns.push(list_row(began, &relays_of(ledger.session()?, began)?));
        ledger.give_way();
    }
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
                    tbody { @for turn in turns { (turn) } }
                }
            }
        }
        (parts::pager("/turns", params, &found)?)
        p.dim.small {
            "A relay that names a turn which was never begun is in "
            a href=(url("/timeline", &[("kind", &"relay.refused")])) { "the timeline" } "."
        }
    };
    Ok(Page::new(Section::Turns, "Turns", body))
}

/// The verdicts that name a turn, however late, until its id is used again. One more than are listed.
fn relays_of(session: &Session, began: &Row) -> Result<Vec<Row>> {
    let (mut relays, id) = (Vec::new(), began.event().turn());
    session.each_near(
        Facet::Turn(id.map_or("", TurnId::as_str)),
        began.seq().next(),
        |record| {
            match record.event.outcome().filter(|_| record.event.turn() == id) {
                Some(Outcome::TurnBegan { .. }) => return Ok(false),
                Some(Outcome::RelayAccepted { .. } | Outcome::RelayRefused { .. }) => {
                    relays.push(Row::bare(record.clone()))
                }
                _ => {}
            }
            Ok(relays.len() <= RELAYS_LISTED_MAX)
        },
    )?;
    Ok(relays)
}

fn list_row(began: &Row, relays: &[Row]) -> Markup {
    let (Some(id), at) = (began.event().turn(), began.event().commit()) else { return html! {} };
    html! {
        tr {
            th scope="row" { a href=(turn_url(id, at)) { (escape::html(id.as_str())) } }
            td.dim { (parts::time(began.recorded_at())) }
            td {
                @for row in relays.iter().take(RELAYS_LISTED_MAX) {
                    p.verdict {
                        (parts::icon(if row.code().is_some() { Tone::Bad } else { Tone::Good }))
                        @if let Some(command) = row.command() { code { (command) } }
                        span.dim { (row.code().map_or("accepted", |code| code.as_str())) }
                    }
                }
                @if relays.len() > RELAYS_LISTED_MAX {
                    a href=(url("/timeline", &[("turn", id), ("kind", &"relay")])) { "and more" }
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

/// A turn as one page that loads nothing. The whole ledger is verified for it.
pub(crate) fn turn_file(ledger: &mut Ledger, story: &Story, is_what_if: bool) -> Result<String> {
    let trust = Trust::of(&ledger.verify()?);
    Ok(page(ledger, story, is_what_if, Medium::File)?.standalone(&trust).into_string())
}

fn page(ledger: &mut Ledger, story: &Story, is_what_if: bool, medium: Medium) -> Result<Page> {
    let Story { turn, first, last, policy, steps, chatter, replay, .. } = story;
    let (now, session) = (ledger.now()?, ledger.session()?);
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
        (story::tell(session, steps, None, medium, now)?)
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
