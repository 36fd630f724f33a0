//! The small pieces that every view is made of.

use maud::{Markup, html};
use regex::Regex;
use serde_json::Value;

use super::params::Params;
use crate::{
    Error, Result,
    domains::{
        audit::{Cursor, Found},
        common::{Code, Fact, Outcome, Row, describe},
        requests::{Declined, Ended, Overridden},
    },
    engine::Seq,
    text::escape,
    time::Timestamp,
};

const CUT_CHARS_MIN: usize = 40;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tone {
    Good,
    Bad,
    Waiting,
    Warning,
    Plain,
}

#[rustfmt::skip]
const TONES: [(Tone, &[&str]); 3] = [
    (Tone::Good, &["accepted", "affirmation", "answered", "approved", "committed", "completed",
        "counted", "delivered", "handled", "ok", "redeemed", "used"]),
    (Tone::Bad, &["aborted", "declined", "denied", "dropped", "failed", "interrupted", "overdue",
        "refused", "revoked", "stopped", "suspended", "timed-out", "withheld"]),
    (Tone::Waiting, &["deferred", "echo", "held", "issued", "open", "pending", "queued", "raised",
        "running", "unknown"]),
];

impl Tone {
    /// Of a state, such as `held`.
    pub(super) fn of(word: &str) -> Self {
        TONES.iter().find(|(_, words)| words.contains(&word)).map_or(Self::Plain, |(tone, _)| *tone)
    }
}

/// A shape for each tone, so that a tone never rests on colour alone.
pub(super) fn icon(tone: Tone) -> Markup {
    let path = match tone {
        Tone::Good => "M4.5 8.3l2.4 2.4 4.6-5",
        Tone::Bad => "M5 5l6 6M11 5l-6 6",
        Tone::Waiting => "M8 4.5V8l2.3 1.6",
        Tone::Warning => "M8 4.5v4M8 11.4v.1",
        Tone::Plain => "M5.5 8h5",
    };
    html! {
        svg class={ "icon " (tone) } viewBox="0 0 16 16" aria-hidden="true" {
            circle cx="8" cy="8" r="8" {}
            path d=(path) {}
        }
    }
}

pub(super) fn badge(word: &str) -> Markup {
    html! { span class={ "badge " (Tone::of(word)) } { (escape::html(&word.replace('_', " "))) } }
}

pub(super) fn kind(row: &Row) -> Markup {
    let tone = match row.outcome() {
        Some(Outcome::CommandFinished { result, .. }) => Tone::of(&result.to_string()),
        Some(it) if let Some(Ended { state, .. }) = it.extension() => Tone::of(&state.to_string()),
        Some(it) if let Some(Declined { code: Code::ApprovalRequired, .. }) = it.extension() => {
            Tone::Waiting
        }
        Some(it) if it.extension::<Overridden>().is_some() => Tone::Warning,
        // A nonce or an echo may be long over, and the event that opened it cannot tell.
        Some(
            Outcome::Delivered { .. }
            | Outcome::SayAccepted { .. }
            | Outcome::NonceIssued { .. }
            | Outcome::Echoed { .. },
        )
        | None => Tone::Plain,
        Some(_) => Tone::of(row.kind().rsplit('.').next().unwrap_or_default()),
    };
    html! { span class={ "kind " (tone) } { (row.kind()) } }
}

/// What is shown of a text, and what is left out. It is not cut for the sake of a few characters.
pub(super) fn cut(text: &str, chars_max: usize) -> (&str, &str) {
    let mut starts = text.char_indices().map(|(at, _)| at);
    let end = starts.nth(chars_max).filter(|_| starts.nth(CUT_CHARS_MIN).is_some());
    text.split_at(end.unwrap_or(text.len()))
}

fn left_out(rest: &str) -> Markup {
    html! {
        @if !rest.is_empty() { span.dim { "… " (count(rest.chars().count() as u64, "more character")) } }
    }
}

/// Untrusted text, cut near `chars_max` with a note of how much is left out.
pub(super) fn clipped(text: &str, chars_max: usize) -> Markup {
    let (shown, rest) = cut(text, chars_max);
    html! { (escape::html(shown)) (left_out(rest)) }
}

/// As [`clipped`], with each timestamp kept on one line.
fn description(text: &str, chars_max: usize) -> Markup {
    let (shown, rest) = cut(text, chars_max);
    let is_time = |word: &&str| {
        word.bytes().all(|byte| byte.is_ascii_graphic()) && word.parse::<Timestamp>().is_ok()
    };
    let times = shown.split(' ').filter(is_time);
    let (mut unsaid, mut runs) = (shown, Vec::new());
    for time in times {
        if let Some((before, after)) = unsaid.split_once(time) {
            runs.push((before, time));
            unsaid = after;
        }
    }
    html! {
        @for (before, at) in runs { (escape::html(before)) time { (at) } }
        (escape::html(unsaid)) (left_out(rest))
    }
}

/// An event in words. Only its own command is set as code, since people type backticks too.
pub(super) fn words(row: &Row, chars_max: usize) -> Markup {
    let command = match row.event().fact() {
        Some(Fact::Relay(relay)) => relay.asked.command().map(ToString::to_string),
        _ => row.command(),
    };
    let words = describe::event(row);
    let said = match command.as_ref().and_then(|command| words.split_once(&format!("`{command}`")))
    {
        Some((before, after)) => html! {
            (escape::html(before)) code { (command.unwrap_or_default()) } (description(after, chars_max))
        },
        None => description(&words, chars_max),
    };
    html! { (said) @if row.texts().any(|(_, text)| text.is_none()) { " " (erased()) } }
}

/// What stands for erased text. Nobody can type it.
pub(super) fn erased() -> Markup {
    html! { span.badge.erased { "text erased" } }
}

/// An event's text, which may have been erased.
pub(super) fn text(text: Option<&str>, chars_max: usize) -> Markup {
    text.map_or_else(erased, |text| clipped(text, chars_max))
}

/// The part of a text around its first match, with each match marked.
pub(super) fn matches(text: &str, search: &Regex, chars_max: usize) -> Markup {
    const LEAD_BYTES: usize = 80;
    let first = search.find(text).map_or(0, |found| found.start());
    let start = if first < chars_max / 2 {
        0
    } else {
        text.floor_char_boundary(first.saturating_sub(LEAD_BYTES))
    };
    let (shown, rest) = cut(&text[start..], chars_max);
    let (mut runs, mut copied, end) = (Vec::new(), start, start + shown.len());
    for found in search
        .find_iter(text)
        .take_while(|found| found.start() < end)
        .filter(|found| !found.is_empty())
    {
        runs.push((&text[copied..found.start()], &text[found.start()..found.end().min(end)]));
        copied = found.end().min(end);
    }
    html! {
        @if start > 0 { span.dim { "… " } }
        @for (before, found) in runs { (escape::html(before)) mark { (escape::html(found)) } }
        (escape::html(&text[copied..end])) (left_out(rest))
    }
}

/// A sentence of weftlog's own, with what it has in backticks set as code.
pub(super) fn sentence(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (escape::html(part)) } } @else { (escape::html(part)) }
        }
    }
}

/// An error's words, as a sentence.
pub(super) fn cause(text: &str) -> Markup {
    let mut rest = text.chars();
    let first: String = rest.next().into_iter().flat_map(char::to_uppercase).collect();
    sentence(&format!("{first}{}.", rest.as_str().trim_end_matches('.')))
}

/// A string without its quotes, and any other value as JSON.
pub(super) fn value(value: &Value) -> Markup {
    match value {
        Value::String(text) => text.parse().map_or_else(|_| escape::html(text), time),
        Value::Null => html! { span.dim { "none" } },
        Value::Array(items) if items.is_empty() => html! { span.dim { "none" } },
        Value::Array(items) if items.iter().all(Value::is_string) => html! {
            @for (index, item) in items.iter().enumerate() {
                @if index > 0 { ", " }
                (self::value(item))
            }
        },
        other => escape::html(&other.to_string()),
    }
}

pub(super) fn clock(at: Timestamp) -> String {
    format!("{:.8}", at.utc().time().to_string())
}

pub(super) fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at) title=(at) { (at.day()) " " (clock(at)) } }
}

/// Such as `3 h`, in the largest unit that fits twice.
pub(super) fn span(from: Timestamp, to: Timestamp) -> String {
    let secs = (to.secs() - from.secs()).abs();
    let units = [(86_400, "days"), (3600, "h"), (60, "min")];
    let (size, unit) = units.into_iter().find(|(size, _)| secs >= 2 * size).unwrap_or((1, "s"));
    format!("{} {unit}", (secs + size / 2) / size)
}

pub(super) fn number(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

pub(super) fn count(how_many: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(how_many), if how_many == 1 { "" } else { "s" })
}

pub(super) fn event_url(seq: Seq) -> String {
    format!("/event?seq={seq}")
}

pub(super) fn event_link(seq: Seq) -> Markup {
    html! { a href=(event_url(seq)) { "event " (seq) } }
}

pub(super) fn empty(title: &str, hint: &str) -> Markup {
    html! { div.empty { strong { (title) } p { (sentence(hint)) } } }
}

pub(super) fn notice(tone: Tone, content: Markup) -> Markup {
    let role = if tone == Tone::Bad { "alert" } else { "status" };
    html! { div class={ "notice " (tone) } role=(role) { (icon(tone)) div { (content) } } }
}

/// Keeps a mistake in a form on the page beside that form. Says whether there was one.
pub(super) fn or_mistake(result: Result<Markup>) -> Result<(Markup, bool)> {
    match result {
        // A parser points at the place, on lines that have to stay aligned.
        Err(Error::Invalid(text)) if text.contains('\n') => {
            Ok((notice(Tone::Bad, html! { p.cause { (escape::html(&text)) } }), true))
        }
        Err(Error::Invalid(text)) => Ok((notice(Tone::Bad, cause(&text)), true)),
        other => other.map(|markup| (markup, false)),
    }
}

pub(super) fn field(params: &Params, name: &str, label: &str, example: &str) -> Markup {
    html! {
        label {
            span { (label) }
            input name=(name) value=[params.get(name)] placeholder=(example) spellcheck="false"
                autocapitalize="off" autocomplete="off";
        }
    }
}

/// Links to the pages on either side. They name event numbers, so they hold as the log grows.
pub(super) fn pager(path: &str, params: &Params, found: &Found) -> Result<Markup> {
    let base = params.without(&["before", "after", "follow"]);
    let link = |cursor| match cursor {
        Cursor::Before(seq) => base.clone().with("before", seq).url(path),
        Cursor::After(seq) => base.clone().with("after", seq).url(path),
    };
    let (older, newer) = match params.cursor()? {
        Cursor::Before(_) if params.is_newest_page() => (found.next, None),
        Cursor::Before(seq) => (found.next, Some(Cursor::After(seq.previous()))),
        Cursor::After(seq) => ((seq > Seq(0)).then(|| Cursor::Before(seq.next())), found.next),
    };
    Ok(html! {
        @if older.is_some() || !params.is_newest_page() {
            nav.pager aria-label="Pages" {
                a.button href=[(!params.is_newest_page()).then(|| base.url(path))] { "Newest" }
                a.button rel="prev" href=[newer.map(link)] { "Newer" }
                a.button rel="next" href=[older.map(link)] { "Older" }
                a.button href=[older.map(|_| link(Cursor::After(Seq(0))))] { "Oldest" }
            }
        }
    })
}
