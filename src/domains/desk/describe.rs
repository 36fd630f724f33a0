//! The front desk's events in words.

use super::events::{DeskFact, DeskOutcome, Fallback, Routing};
use crate::domains::common::{ERASED, Row};

pub(super) fn input(row: &Row, fact: &DeskFact) -> String {
    let (sender, text) = (fact.sender(), row.text().unwrap_or(ERASED));
    let answer = row.texts().last().and_then(|(_, answer)| answer).unwrap_or(ERASED);
    match fact {
        DeskFact::Greet { .. } if text.is_empty() => format!("{sender} comes to the desk"),
        DeskFact::Greet { .. } => format!("{sender} comes to the desk, on the branch {text}"),
        DeskFact::Request(_) => format!("{sender} → the desk: {text}"),
        DeskFact::Attempt { request, number, result, error, .. } => {
            let class = error.map(|error| format!(" ({})", error.class)).unwrap_or_default();
            format!("attempt {number} at request {request}: {result}{class}: {answer}")
        }
        DeskFact::Output { .. } => format!("an output for {sender} is put as: {answer}"),
        DeskFact::Teach { .. } => format!("{sender} teaches: {text}"),
        DeskFact::Recall { .. } => format!("{sender} asks what is remembered: {text}"),
        DeskFact::Forget { id, .. } => format!("{sender} asks to forget {id}"),
        DeskFact::Close { .. } => format!("{sender} leaves the desk"),
    }
}

pub(super) fn outcome(outcome: &DeskOutcome) -> String {
    use DeskOutcome::*;
    let sender = outcome.sender();
    match outcome {
        Greeted { .. } => format!("a conversation with {sender} begins"),
        Routed(routing @ Routing { request, category, confidence_percent, .. }) => {
            format!(
                "request {request} is {category} ({confidence_percent}%): {}",
                destination(routing)
            )
        }
        Retried { request, .. } => format!("request {request} is to be tried again"),
        Reported { request: Some(request), result, .. } => format!("request {request}: {result}"),
        Reported { result, .. } => format!("reported to {sender} as {result}"),
        Taught { id, scope, .. } => format!("{id}, from {sender}, in scope {scope}"),
        Repeated { id, .. } => format!("{id} already says so"),
        Superseded { id, by, .. } => format!("{id} gives way to {by}"),
        Recalled { memories, .. } if memories.is_empty() => format!("{sender} is shown nothing"),
        Recalled { memories, .. } => {
            let ids: Vec<String> = memories.iter().map(ToString::to_string).collect();
            format!("{sender} is shown {}", ids.join(", "))
        }
        Forgotten { id, .. } => format!("{id} is forgotten, at {sender}'s word"),
        Closed { .. } => format!("the conversation with {sender} ends"),
    }
}

/// Its handler, or its fallback.
pub(crate) fn destination(routing: &Routing) -> String {
    match (&routing.handler, &routing.fallback) {
        (Some(handler), _) => format!("to {handler}"),
        (_, Some(Fallback::Ambiguous(rival))) => format!("ambiguous with {rival}"),
        (_, fallback) => fallback.as_ref().map_or("", <&str>::from).into(),
    }
}
