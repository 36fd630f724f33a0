//! One event: what lies behind it, and all of its fields.

use maud::html;

use super::{
    super::{
        frame::{Page, Section},
        params::{Params, url},
        parts,
        story::{self, Medium},
    },
    requests::request_url,
    turn::turn_url,
};
use crate::{
    Error, Result,
    domains::{
        audit::Subject,
        common::{Fact, Ledger, Row},
        requests::about,
    },
    engine::{Seq, Source},
    text::{escape, json::is_respelt},
};

const SUMMARY_CHARS_MAX: usize = 400;

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let seq = params.seq("seq")?.ok_or_else(|| Error::invalid("`seq` is missing"))?;
    let explanation = ledger.why(&Subject::Event(seq.into()))?;
    let (now, session) = (ledger.now()?, ledger.session()?);
    let row = Row::told(session, session.record(seq)?)?;
    let steps = explanation.chains.first().map_or(&[][..], |chain| &chain.steps);
    let turn = row.event().turn().map(|id| (id, seq));
    let turn = turn.filter(|(id, _)| {
        steps
            .iter()
            .any(|step| step.event.kind() == "turn.began" && step.event.event().turn() == Some(id))
    });
    let commit =
        steps.iter().map(|it| &it.event).filter(|it| it.event().commit() == row.event().commit());
    let request = [&row].into_iter().chain(commit).find_map(|it| about(it.outcome()?));
    let neighbour =
        |seq| (Seq(1)..=session.head().seq).contains(&seq).then(|| parts::event_url(seq));
    let is_imported = row.event().input().is_some_and(|input| input.source == Source::Import);
    let mut fields = row.to_json();
    if let (Some(Fact::Note { .. }), Some(text)) = (row.event().fact(), row.text())
        && is_respelt(text)
    {
        fields["data"] = text.into();
    }
    let body = html! {
        header.title {
            div {
                h1 { "Event " (seq) }
                p.dim {
                    @if row.event().at() != row.recorded_at() { "Sent " (parts::time(row.event().at())) " · " }
                    @if is_imported { "Imported " } @else { "Recorded " } (parts::time(row.recorded_at())) " UTC"
                }
            }
            div.actions {
                @if let Some((id, at)) = turn {
                    a.button href=(turn_url(id, at)) { "Turn " (escape::html(id.as_str())) }
                }
                @if let Some(id) = request { a.button href=(request_url(&id)) { "Request " (id) } }
                a.button href=(url("/timeline", &[("before", &seq.next())])) { "In the timeline" }
                a.button href=[neighbour(seq.previous())] { "Previous" }
                a.button href=[neighbour(seq.next())] { "Next" }
            }
        }
        section.card {
            p.summary { (parts::kind(&row)) " " (parts::words(&row, SUMMARY_CHARS_MAX)) }
            details.fields {
                summary { "All of its fields" }
                dl {
                    @for (name, value) in fields.as_object().into_iter().flatten() {
                        dt { (name) }
                        dd.said {
                            @match value.as_str() {
                                Some(text) => (escape::html(text)),
                                None => (escape::html(&format!("{value:#}"))),
                            }
                        }
                    }
                }
            }
        }
        h2.section { "What lies behind it" }
        (story::tell(session, steps, Some(seq), Medium::Served, now)?)
    };
    Ok(Page::new(Section::Timeline, format!("Event {seq}"), body))
}
