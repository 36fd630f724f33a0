//! The audit report, in the console and as a page that stands alone and prints.

use maud::{Markup, html};

use super::super::{
    frame::{Page, Section},
    params::Params,
    parts::{self, Tone},
    story::Medium,
    trust::Trust,
};
use crate::{
    Result,
    domains::{
        audit::{
            Query,
            report::{self, Report},
        },
        common::Ledger,
    },
    engine::Seq,
    service::effects::running,
    text::escape,
};

/// A served page stays quick to load. The file has every row.
const SERVED_ROWS_MAX: usize = 2000;

pub(crate) fn report_file(report: &Report) -> String {
    let body = html! { header.title { h1 { "Audit report" } } (contents(report, Medium::File)) };
    Page::apart("Audit report", body).standalone(&Trust::Unsaid).into_string()
}

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    // It verifies the whole ledger, so it waits to be asked.
    let (result, is_invalid) = match params.get("run") {
        Some(_) => {
            parts::or_mistake(make(ledger, params).map(|report| contents(&report, Medium::Served)))?
        }
        None => {
            let hint = "Each action with its asker, approvers, rule and result, and the exceptions. Leave a field empty for all.";
            (
                html! { section.card { (parts::empty("Choose a period and a set of actions", hint)) } },
                false,
            )
        }
    };
    let body = html! {
        header.title { h1 { "Audit report" } }
        form.card.filters action="/report" {
            div.main.even {
                (parts::field(params, "since", "From", "2026-01-01"))
                (parts::field(params, "until", "Before", "2026-04-01"))
                (parts::field(params, "match", "Action or tool", "deploy"))
                (parts::field(params, "param", "Argument", "env=prod"))
                (parts::field(params, "agent", "Agent", ""))
                button.primary name="run" value="1" { "Report" }
            }
        }
        (result)
    };
    Ok(Page { is_invalid, ..Page::new(Section::Report, "Audit report", body) })
}

fn make(ledger: &mut Ledger, params: &Params) -> Result<Report> {
    let text = |name| params.get(name).map(String::from);
    let (since, until) = (params.position("since", ledger)?, params.position("until", ledger)?);
    let query =
        Query { since, until, name: text("match"), agent: text("agent"), ..Query::default() };
    let running = running(ledger)?;
    ledger.report(query, &Vec::from_iter(text("param")), &running, None)
}

fn contents(report: &Report, medium: Medium) -> Markup {
    let tone = match report.ok {
        true => Tone::Good,
        false if report.verification.ok => Tone::Warning,
        false => Tone::Bad,
    };
    html! {
        (parts::notice(tone, html! {
            strong { (report.finding()) }
            p { (parts::sentence(&report.scope)) ". Made " (parts::time(report.made_at)) " UTC." }
        }))
        @for section in report.sections() { (table(&section, medium)) }
        @if let Some((note, key)) = report.checkpoint() {
            section.card.report {
                h2 { "Checkpoint" }
                pre { (note) }
                p.dim.small { "The ledger's own word for its key, to compare with the one that you keep:" }
                pre { (key) }
            }
        }
    }
}

fn table(
    report::Section { title, columns, rows, if_empty }: &report::Section,
    medium: Medium,
) -> Markup {
    let shown = &rows
        [..if medium == Medium::Served { rows.len().min(SERVED_ROWS_MAX) } else { rows.len() }];
    let cell = |column: Option<&&str>, text: &String| match (column.copied(), text.parse().map(Seq))
    {
        (Some("Event" | "Policy"), Ok(seq)) if medium == Medium::Served => {
            html! { a href=(parts::event_url(seq)) { (seq) } }
        }
        (Some("Kind"), _) => html! { span.badge.warning { (escape::html(text)) } },
        (Some("Result"), _) => parts::badge(text),
        (Some("Action"), _) => html! { code { (escape::html(text)) } },
        _ => escape::html(text),
    };
    html! {
        section.card.report {
            h2 { (title) }
            @if rows.is_empty() {
                p.dim { (if_empty) }
            } @else {
                div.wide tabindex="0" role="group" aria-label=(title) {
                    table {
                        @if !columns.is_empty() { thead { tr { @for column in *columns { th { (column) } } } } }
                        tbody {
                            @for row in shown {
                                tr { @for (index, text) in row.iter().enumerate() { td { (cell(columns.get(index), text)) } } }
                            }
                        }
                    }
                }
            }
            @if shown.len() < rows.len() {
                p.dim { (parts::sentence("Those are the first 2,000. `weftlog report --html FILE` has all.")) }
            }
        }
    }
}
