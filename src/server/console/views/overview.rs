//! The first page. What takes a pass over the log comes from the survey, and says how far it holds.

use maud::{Markup, html};

use super::{
    super::{
        frame::{Page, Section},
        params::url,
        parts::{self, Tone},
        survey::{Findings, Latest, Report, Tally},
    },
    chart,
    requests::{INBOX_PATH, listing::OpenRequests},
    waiting,
};
use crate::{
    Result,
    domains::{common::Ledger, gate::BudgetReport},
    engine::{Seq, Verification},
    text::escape,
};

const PROBLEMS_LISTED_MAX: usize = 10;

pub(in super::super) fn view(ledger: &mut Ledger, findings: &Findings) -> Result<Page> {
    let (now, open) = (ledger.now()?, OpenRequests::read(ledger)?);
    let session = ledger.session()?;
    let (state, head) = (session.state(), session.head().seq);
    let budget = state.budget_report(&session.past(), now)?;
    let pending = open.pending_ids.len() as u64;
    let body = html! {
        header.title data-head=(head) {
            div {
                h1 { "Overview" }
                p.dim #total data-live {
                    (parts::count(head.0, "event")) ", the last at " (parts::time(state.meta.now)) " UTC"
                }
            }
            a.button #pending data-live href=(INBOX_PATH) hidden[pending == 0 && state.policy.requests().is_none()] {
                (parts::count(pending, "pending request"))
            }
        }
        div #verification data-live data-pending[is_behind(&findings.verification, head)] {
            (verification(findings.verification.as_deref(), head))
        }
        div.thirds #budgets data-live { (budgets(&budget)) }
        div.halves #tally data-live data-pending[is_behind(&findings.tally, head)] {
            section.card {
                header {
                    h2 { "Relays by day" }
                    p.legend { span.accepted { "accepted" } span.refused { "refused" } }
                }
                (counted(findings.tally.as_deref(), head, |tally| html! {
                    (chart::relays_by_day(tally, state.meta.now))
                    p.dim.small { "The " (chart::DAYS) " days to " (state.meta.now.day()) "." }
                }))
            }
            section.card {
                header { h2 { "Refusals by code" } p.legend { "in the whole ledger" } }
                (counted(findings.tally.as_deref(), head, refusals))
            }
        }
        section.card #waiting data-live { (waiting::list(session, &open.pending, now)?) }
    };
    Ok(Page::new(Section::Overview, "Overview", body))
}

fn is_behind<T>(report: &Latest<T>, head: Seq) -> bool {
    report.as_ref().is_none_or(|report| report.through < head)
}

fn verification(report: Option<&Report<Verification>>, head: Seq) -> Markup {
    let Some(Report { found, through, at, .. }) = report else {
        let checking = html! {
            strong { "Verifying the ledger" }
            p { "Every hash is being checked and every decision made again. The answer will appear here." }
        };
        return parts::notice(Tone::Waiting, checking);
    };
    let found = match found {
        Ok(found) => found,
        Err(cause) => {
            let failed =
                html! { strong { "The ledger could not be verified" } p { (escape::html(cause)) } };
            return parts::notice(Tone::Bad, failed);
        }
    };
    let content = html! {
        @if found.ok {
            strong { "The ledger verifies through event " (found.head) }
            p {
                "Every hash holds, and " (parts::count(found.decisions, "decision"))
                " came out as recorded. Checked at " (parts::time(*at)) " UTC."
                @if *through < head { " Not checked yet: " (parts::count(head.0 - through.0, "later event")) "." }
            }
            @for caveat in &found.caveats { p.dim.small { (caveat) } }
        } @else {
            strong { "The ledger does not verify" }
            @for problem in found.problems.iter().take(PROBLEMS_LISTED_MAX) { p { (escape::html(problem)) } }
            p.dim.small { code { "weftlog verify" } " lists every problem." }
        }
    };
    parts::notice(if found.ok { Tone::Good } else { Tone::Bad }, content)
}

fn budgets(budget: &BudgetReport) -> Markup {
    let turn =
        if budget.turn_id.is_some() { "Relays this turn" } else { "Relays in the last turn" };
    let meters = [
        ("Turns today", budget.turns_used, budget.turns_max),
        (turn, budget.relays_this_turn, budget.relays_max_per_turn),
        ("Narrations today", budget.narrations_today, budget.narrations_max_per_day),
    ];
    html! {
        @for (name, used, cap) in meters {
            section.card.budget {
                h2 { (name) }
                p { strong { (used) } " of " (cap) @if used >= cap { " " span.badge.bad { "spent" } } }
                (chart::gauge(if used >= cap { "refused" } else { "" }, used.into(), cap.into()))
            }
        }
    }
}

fn counted(report: Option<&Report<Tally>>, head: Seq, draw: impl Fn(&Tally) -> Markup) -> Markup {
    match report {
        None => parts::empty("Counting", "This will appear in a moment."),
        Some(Report { found: Err(cause), .. }) => parts::notice(Tone::Bad, escape::html(cause)),
        Some(Report { found: Ok(tally), through, .. }) => html! {
            (draw(tally))
            @if *through < head { p.dim.small { "Counted through event " (through) "." } }
        },
    }
}

fn refusals(tally: &Tally) -> Markup {
    let mut codes: Vec<_> = tally.refusals.values().collect();
    codes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let Some((_, most)) = codes.first() else {
        return parts::empty("No refusals", "The rules have turned nothing down.");
    };
    html! {
        ul.codes {
            @for (code, count) in &codes {
                li {
                    a href=(url("/timeline", &[("code", code)])) title=(code.reason()) { (code) }
                    (chart::gauge("refused", *count, *most))
                    span { (parts::number(*count)) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn banner(found: Result<Verification, String>, head: u64) -> String {
        let (at, finished) = (Default::default(), std::time::Instant::now());
        verification(Some(&Report { found, through: Seq(7), at, finished }), Seq(head)).0
    }

    #[test]
    fn the_banner_claims_no_more_than_was_checked() {
        let sound = Verification { ok: true, head: Seq(7), ..Verification::default() };
        assert!(banner(Ok(sound), 9).contains("Not checked yet: 2 later events"));
        let cause = "event 5 is not what the rules give";
        for found in [Ok(Verification::failed(cause.into())), Err(cause.into())] {
            let banner = banner(found, 7);
            assert!(banner.contains("notice bad") && banner.contains(cause), "{banner}");
        }
        assert!(verification(None, Seq(7)).0.contains("notice waiting"));
    }
}
