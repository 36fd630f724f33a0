//! Two positions side by side, and what another policy would have decided.

use maud::{Markup, html};

use super::super::{
    frame::{Page, Section},
    params::Params,
    parts::{self, Tone},
    state,
    story::Medium,
};
use crate::{
    Error, Result,
    domains::{audit::Position, common::Ledger, requests::Prompts},
    engine::{Replay, Seq},
    text::escape,
};

const FLIPS_LISTED_MAX: usize = 200;

fn heading(current: &str) -> Markup {
    html! {
        header.title {
            h1 { "Diff" }
            nav.tabs aria-label="What to compare" {
                @for (path, label) in [("/diff", "Two positions"), ("/what-if", "Another policy")] {
                    a href=(path) aria-current=[(path == current).then_some("page")] { (label) }
                }
            }
        }
    }
}

pub(in super::super) fn positions(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let session = ledger.session()?;
    let last_turn = session.state().turns.recent.back().map(|turn| turn.seq.previous());
    let or = |params: Params, name, default: Seq| match params.get(name) {
        Some(_) => params,
        None => params.with(name, default),
    };
    let params = or(params.clone(), "from", last_turn.unwrap_or(Seq(2)));
    let params = or(params, "to", session.head().seq);
    let (result, is_invalid) = parts::or_mistake(compare(ledger, &params))?;
    let body = html! {
        (heading("/diff"))
        form.card.filters action="/diff" {
            div.main.even {
                (parts::field(&params, "from", "From", ""))
                (parts::field(&params, "to", "To", ""))
                button.primary { "Compare" }
            }
            p.dim.small {
                (parts::sentence("A position is an event's number, a date or time, `head`, `head~10`, `turn:ID` (its end) or `turn:ID^` (just before it)."))
            }
        }
        (result)
    };
    Ok(Page { is_invalid, ..Page::new(Section::Diff, "Diff", body) })
}

fn compare(ledger: &mut Ledger, params: &Params) -> Result<Markup> {
    let mut side = |name| {
        let position = params.position(name, ledger)?.unwrap_or(Position::Head);
        let session = ledger.session()?;
        let seq = position.resolve(session).map_err(|cause| cause.within(format!("`{name}`")))?;
        let title = match seq {
            Seq(0) => html! { "Before the first event" },
            _ => html! {
                "After " (parts::event_link(seq)) " "
                span.dim { (parts::time(session.record(seq)?.event.recorded_at)) }
            },
        };
        Ok::<_, Error>((position, title))
    };
    let ((from, left), (to, right)) = (side("from")?, side("to")?);
    let diff = ledger.diff(&from, &to, None)?;
    if diff.changes.is_empty() {
        let same =
            parts::empty("No differences", "Every projection is the same at both positions.");
        return Ok(html! { section.card { (same) } });
    }
    Ok(html! {
        @if let Some(first) = diff.first_divergence {
            p.lead { "They first differ at " (parts::event_link(first)) "." }
        }
        (state::side_by_side(&diff, &left, &right))
    })
}

pub(in super::super) fn what_if(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let current = toml::to_string_pretty(ledger.policy()?.settings()).map_err(Error::invalid)?;
    let (result, is_invalid) = match params.get("policy") {
        Some(policy) => parts::or_mistake(decide_again(ledger, policy))?,
        None => {
            let hint = "Lower a cap, raise a `quorum`, drop a sender or set `distinctApprover = true`. Every recorded input is then decided again. Nothing is written.";
            (html! { section.card { (parts::empty("Edit the policy, then replay", hint)) } }, false)
        }
    };
    let body = html! {
        (heading("/what-if"))
        div.what-if {
            form.card method="post" action="/what-if" {
                label {
                    span { "Policy, as TOML or JSON" }
                    textarea name="policy" rows="26" wrap="off" spellcheck="false" required {
                        (params.get("policy").unwrap_or(&current))
                    }
                }
                div.actions {
                    button.primary { "Replay under this policy" }
                    @if params.get("policy").is_some() { a.button href="/what-if" { "Reset" } }
                }
            }
            div.result { (result) }
        }
    };
    Ok(Page { is_invalid, ..Page::new(Section::Diff, "Another policy", body) })
}

fn decide_again(ledger: &mut Ledger, policy: &str) -> Result<Markup> {
    let (diff, replay, prompts) = ledger.diff_policy(policy.parse()?, None)?;
    let mut changed: Vec<String> = diff
        .changes
        .iter()
        .filter_map(|change| {
            let path = change["path"].as_str()?.strip_prefix("/policy/")?;
            Some(path.split('/').take(2).collect::<Vec<_>>().join("."))
        })
        .collect();
    changed.dedup();
    let flipped: u64 = replay.flips.values().sum();
    let summary = html! {
        strong {
            @if flipped == 0 { "No verdict would change" }
            @else { (parts::count(flipped, "verdict")) " would change" }
        }
        p {
            "Replayed " (parts::count(replay.decisions, "decision")) " through event " (replay.events)
            ". A replay cannot know what people would have said next." }
        @if !changed.is_empty() {
            p { "The text stands for the whole policy, so each key that it leaves out takes its default. It differs from the policy in force in: " (escape::html(&changed.join(", "))) "." }
        }
    };
    Ok(html! {
        (parts::notice(if flipped == 0 { Tone::Good } else { Tone::Warning }, summary))
        @if let Some(prompts) = prompts.if_any() { (prompts_saved(&prompts)) }
        @if flipped > 0 { (flips(&replay, Medium::Served)) }
        @if !diff.changes.is_empty() {
            h2.section { "The state at the end" }
            (state::side_by_side(&diff, &html! { "Recorded" }, &html! { "Under this policy" }))
        }
    })
}

fn prompts_saved(prompts: &Prompts) -> Markup {
    let is_safe = prompts.denied_let_through.is_empty();
    let body = html! {
        strong { (prompts.summary()) }
        @for call in prompts.denied_let_through.iter().take(FLIPS_LISTED_MAX) {
            p {
                a href=(parts::event_url(call.request.0)) { (call.request) }
                ", denied by " (escape::html(&call.denied_by)) ": " code { (escape::html(&call.call)) }
            }
        }
        @if prompts.denied_let_through.len() > FLIPS_LISTED_MAX {
            p { (parts::sentence("`weftlog replay --policy` lists the rest.")) }
        }
    };
    parts::notice(if is_safe { Tone::Good } else { Tone::Warning }, body)
}

/// Each verdict that came out differently.
pub(super) fn flips(replay: &Replay, medium: Medium) -> Markup {
    let listed = &replay.divergences[..replay.divergences.len().min(FLIPS_LISTED_MAX)];
    let verdicts = |flip: &str| {
        let (recorded, replayed) = flip.split_once(" -> ").unwrap_or((flip, ""));
        html! { td.old { (recorded) } td.new { (replayed) } }
    };
    html! {
        section.card.flush.sides.flips {
            table {
                thead { tr { th { h3 { "Verdicts" } } th { "Recorded" } th { "Replayed" } } }
                tbody {
                    @for divergence in listed {
                        @let summary = &divergence.summary;
                        @let (subject, flip) = summary.rsplit_once(": ").unwrap_or((divergence.kind, summary));
                        @let href = (medium == Medium::Served).then(|| parts::event_url(divergence.seq));
                        tr {
                            th scope="row" { a href=[href] { "#" (divergence.seq) } " " (escape::html(subject)) }
                            (verdicts(flip))
                        }
                    }
                }
            }
            @if listed.len() < replay.divergences.len() {
                p.foot { "Those are the first " (listed.len()) ". In all:" }
                table {
                    @for (flip, count) in &replay.flips {
                        tr { th scope="row" { (parts::count(*count, "time")) } (verdicts(flip)) }
                    }
                }
            }
        }
    }
}
