//! Mail between agents: threads, and each message's three states.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::super::{
    frame::{Page, Section},
    params::{Params, url},
    parts,
};
use crate::{
    Error, Result,
    domains::{
        audit::Query,
        common::{ERASED, Fact, Ledger, Outcome, Row},
        mail::{MailFact, MailFilter, MailId, MailMessage, MailOutcome},
    },
    text::escape,
};

const PAGE_MESSAGES: usize = 60;
const THREAD_MESSAGES_MAX: usize = 500;
const LISTED_CHARS_MAX: usize = 160;
const CHARS_MAX: usize = 20_000;

const STATES: [(&str, &str); 3] =
    [("status", "Request"), ("deliveryStatus", "Delivery"), ("handlingStatus", "Handling")];

/// The field that [`shown`] adds.
const IS_ERASED: &str = "weftlog:erased";

/// A message's JSON, and whether its `[erased]` is that or was typed.
fn shown(ledger: &mut Ledger, message: &MailMessage) -> Result<Value> {
    let mut json = json!(message);
    json[IS_ERASED] = match (json["body"] == ERASED, message.own()) {
        (true, Some(own)) => ledger.records().get(own.id.0)?.text().is_none(),
        (looks_erased, _) => looks_erased,
    }
    .into();
    Ok(json)
}

pub(super) fn thread_url(thread: &dyn std::fmt::Display) -> String {
    url("/mail", &[("thread", thread)])
}

fn text<'a>(message: &'a Value, name: &str) -> &'a str {
    message[name].as_str().unwrap_or_default()
}

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    match params.get("thread") {
        Some(id) => thread(ledger, id),
        None => threads(ledger, params),
    }
}

fn id_of(row: &Row) -> Option<String> {
    match (row.event().fact(), row.outcome()) {
        (Some(Fact::Mail(MailFact::Imported(mail))), _) => Some(mail.id.clone()),
        (_, Some(Outcome::Mail(MailOutcome::Sent(sent)))) => Some(sent.id.to_string()),
        _ => None,
    }
}

fn threads(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let query =
        Query { kinds: vec!["mail.sent".into(), "mail.imported".into()], ..Query::default() };
    let only = params.get("only");
    let (found, ids) = match only {
        None => {
            let found = ledger.page(&query, params.cursor()?, PAGE_MESSAGES, |_| true)?;
            let ids: Vec<String> = found.rows.iter().filter_map(id_of).collect();
            (Some(found), ids)
        }
        Some(flag @ ("overdue" | "held")) => {
            let filter = MailFilter {
                overdue: flag == "overdue",
                held: flag == "held",
                ..MailFilter::default()
            };
            let all = ledger.mail_history(&filter, usize::MAX)?;
            (None, all.iter().rev().filter_map(|it| Some(it.own()?.id.to_string())).collect())
        }
        Some(_) => return Err(Error::invalid("`only` is overdue or held")),
    };
    // The thread with the latest message comes first; within one, the oldest message does.
    let mut threads: Vec<Vec<Value>> = Vec::new();
    for id in ids {
        let Some(message) = ledger.mail_message(&id)? else { continue };
        let message = shown(ledger, &message)?;
        match threads.iter_mut().find(|thread| thread[0]["thread"] == message["thread"]) {
            Some(thread) if thread.contains(&message) => {}
            Some(thread) => thread.insert(0, message),
            None => threads.push(vec![message]),
        }
    }
    let body = html! {
        header.title {
            div {
                h1 { "Mail" }
                p.dim { "Whether a request is answered, whether it was delivered and how its turn went are three separate states." }
            }
            nav.tabs aria-label="Which mail" {
                @for (flag, label) in [(None, "All"), (Some("overdue"), "Overdue"), (Some("held"), "Held")] {
                    a href=(url("/mail", &[("only", &flag.unwrap_or_default())])) aria-current=[(flag == only).then_some("page")] { (label) }
                }
            }
        }
        @if threads.is_empty() {
            @let title = only.map_or("No mail".into(), |flag| format!("No mail is {flag}"));
            section.card { (parts::empty(&title, "Agents write to each other with `weftlog msg`.")) }
        }
        @for messages in &threads {
            section.card.flush.mail {
                h2 {
                    a href=(thread_url(&text(&messages[0], "thread"))) {
                        (parts::clipped(subject(&messages[0]), LISTED_CHARS_MAX))
                    }
                }
                @for message in messages { (letter(message, LISTED_CHARS_MAX, html! {})) }
            }
        }
        @if let Some(found) = &found { (parts::pager("/mail", params, found)?) }
    };
    Ok(Page::new(Section::Mail, "Mail", body))
}

fn subject(message: &Value) -> &str {
    message["subject"].as_str().unwrap_or("(no subject)")
}

fn thread(ledger: &mut Ledger, id: &str) -> Result<Page> {
    // Any message of a thread opens all of it.
    let id = &ledger.mail_message(id)?.map_or(id.into(), |message| message.thread());
    // A message has one reply at most, so a thread of this ledger's is walked with no search.
    let (mut messages, mut next) = (Vec::new(), id.parse::<MailId>().ok());
    while let Some(id) = next.filter(|_| messages.len() < THREAD_MESSAGES_MAX)
        && let Some(message) = ledger.mail_message(&id.to_string())?
        && let Some(own) = message.own()
    {
        next = own.reply;
        messages.push(message);
    }
    if messages.is_empty() {
        let filter = MailFilter { thread: Some(id.clone()), ..MailFilter::default() };
        messages = ledger.mail_history(&filter, THREAD_MESSAGES_MAX)?;
    }
    let messages: Vec<Value> =
        messages.iter().map(|it| shown(ledger, it)).collect::<Result<_>>()?;
    let first =
        messages.first().ok_or_else(|| Error::invalid(format!("there is no thread `{id}`")))?;
    let body = html! {
        header.title {
            div {
                h1 { (parts::clipped(subject(first), LISTED_CHARS_MAX)) }
                p.dim { "Thread " (escape::html(id)) " · " (parts::count(messages.len() as u64, "message")) }
            }
            a.button href="/mail" { "All threads" }
        }
        section.card.flush.mail {
            @for message in &messages { (letter(message, CHARS_MAX, history(message))) }
        }
    };
    Ok(Page::new(Section::Mail, format!("Thread {id}"), body))
}

fn letter(message: &Value, chars_max: usize, history: Markup) -> Markup {
    let own = text(message, "id").parse::<MailId>().ok().filter(|_| message["imported"] != true);
    html! {
        article.letter {
            div {
                p.who {
                    strong { (escape::html(text(message, "from"))) } " to "
                    strong { (escape::html(text(message, "to"))) } " · "
                    a href=[own.map(|id| parts::event_url(id.0))] { (escape::html(text(message, "id"))) }
                    @if message["createdAt"].is_string() { " · " (parts::value(&message["createdAt"])) }
                    @for flag in ["overdue", "held", "imported"] {
                        @if message[flag] == true { " " (parts::badge(flag)) }
                    }
                }
                p.said { (parts::text(Some(text(message, "body")).filter(|_| message[IS_ERASED] != true), chars_max)) }
                (history)
            }
            dl.states {
                @for (name, label) in STATES {
                    div { dt { (label) } dd { (parts::badge(message[name].as_str().unwrap_or("none"))) } }
                }
            }
        }
    }
}

fn history(message: &Value) -> Markup {
    let entry = |what: String, why: &str, at: &Value| {
        html! {
            @if at.is_string() {
                li {
                    span { (escape::html(&what)) @if !why.is_empty() { ": " (parts::clipped(why, CHARS_MAX)) } }
                    (parts::value(at))
                }
            }
        }
    };
    let resolution = text(message, "resolution").replace('_', " ");
    let resolved = format!("Resolved ({resolution}) by {}", text(message, "resolvedBy"));
    html! {
        ol.history {
            (entry("Delivered".into(), "", &message["deliveredAt"]))
            @if message["deliveryStatus"] == "failed" {
                (entry("Not delivered".into(), text(message, "lastDeliveryError"), &message["updatedAt"]))
            }
            @for attempt in message["handlingAttempts"].as_array().into_iter().flatten() {
                @let what = format!("Handling {} in {}", text(attempt, "status"), text(attempt, "turnId"));
                @let at = if attempt["completedAt"].is_string() { "completedAt" } else { "startedAt" };
                (entry(what, text(attempt, "error"), &attempt[at]))
            }
            (entry(resolved, text(message, "resolutionReason"), &message["resolvedAt"]))
            (entry("Answer due".into(), "", &message["deadline"]))
        }
    }
}
