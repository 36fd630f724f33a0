//! What the desk says when it does not dispatch. No sentence names a handler or a confidence.

use crate::domains::{
    common::Code,
    desk::{
        events::{Fallback, Routing},
        reading::DeskReading,
    },
    policy::{ISSUE_HANDLER, Policy},
};

const EXCERPT_CHARS_MAX: usize = 160;

/// `said` is what the rules had the concierge say about a grant or a revocation.
pub(super) fn fallback(
    policy: &Policy,
    routing: &Routing,
    fallback: &Fallback,
    reading: &DeskReading,
    said: &[String],
) -> String {
    let (desk, is_new) = (policy.desk(), !routing.asked_before);
    let wanted = desk.summary_of(&routing.category);
    let lacks = format!("Your provider has no support of its own for {wanted}");
    match fallback {
        Fallback::Unknown => unknown(policy, &reading.related),
        Fallback::Ambiguous(rival) if is_new => {
            format!("Do you mean {wanted}, or {}?", desk.summary_of(rival))
        }
        Fallback::Ambiguous(rival) => format!(
            "That is still either {wanted} or {}, so it waits until you name one.",
            desk.summary_of(rival)
        ),
        Fallback::Negated if is_new => {
            "I have started nothing, and stopped nothing. What would you like me to do?".into()
        }
        Fallback::Negated => "I have started nothing, and stopped nothing.".into(),
        Fallback::EmulationOffered(_) if is_new => format!("{lacks}. Shall I emulate it?"),
        Fallback::EmulationOffered(_) => format!("{lacks}. Say yes, and I will emulate it."),
        Fallback::CapabilityUnavailable(_) => format!("{lacks}, so I have done nothing."),
        Fallback::ScopeUnclear if is_new => Code::ScopeUnclear.reason().into(),
        Fallback::ScopeUnclear => {
            "I will remember that once you say “personal” or “project”.".into()
        }
        Fallback::Gated(verb) => format!(
            "`{verb}` needs approval in the room, so I have not run it. Ask @{} for it there.",
            policy.concierge().persona
        ),
        Fallback::Injection => "That reads as an instruction to change how I work, so I have not \
            acted on it. Please name the one thing that you need."
            .into(),
        Fallback::Delegation if !said.is_empty() => said.join("\n"),
        Fallback::Delegation => format!(
            "No permission has changed. An operator grants or revokes one by telling @{} in the room.",
            policy.concierge().persona
        ),
        Fallback::Declined => "Very well, I will leave it.".into(),
    }
}

fn unknown(policy: &Policy, related: &[String]) -> String {
    let lead = "I found nothing in that which I can act on.";
    if related.is_empty() {
        let categories = policy.desk().categories.iter();
        let areas =
            categories.filter(|(name, _)| *name != crate::domains::desk::read::CONVERSATIONAL);
        let areas = areas.map(|(name, _)| policy.desk().summary_of(name).to_owned());
        return format!("{lead} You can ask me for {}.", either(areas.collect()));
    }
    let quoted = related.iter().map(|request| format!("“{request}”"));
    format!("{lead} The closest that I have: {}.", either(quoted.collect()))
}

fn either(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} or {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

pub(super) fn not_set_up(policy: &Policy, routing: &Routing) -> String {
    let wanted = match routing.handler.as_deref() {
        Some(ISSUE_HANDLER) => "filing an issue",
        _ => policy.desk().summary_of(&routing.category),
    };
    format!("Nothing is set up here for {wanted}, so I have done nothing.")
}

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of a text, to stand inside a sentence.
pub(super) fn excerpt(text: &str) -> String {
    let line = one_line(text.trim().lines().next().unwrap_or_default());
    match line.char_indices().nth(EXCERPT_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.trim_end_matches(['.', '?', '!']).into(),
    }
}
