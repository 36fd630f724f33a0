//! The labelled cases in `tests/cases`.

use serde_json::{Value, json};

use super::*;
use crate::domains::gate::events::Verb;

fn check(cases: &str, holds: impl Fn(&Value, &Reading) -> bool) {
    let vocabulary = vocabulary(Vec::new());
    let failures: Vec<String> = cases
        .lines()
        .filter_map(|line| {
            let case: Value = serde_json::from_str(line).unwrap();
            let reading = message(case["body"].as_str().unwrap(), None, &vocabulary);
            (!holds(&case, &reading)).then(|| format!("{line}\n  {reading:?}"))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn accepts(choices: &Value, found: Value) -> bool {
    choices.as_array().unwrap().contains(&found)
}

fn matches_if_given(case: &Value, field: &str, found: Value) -> bool {
    case.get(field).is_none_or(|expected| *expected == found)
}

#[test]
fn intents() {
    check(include_str!("../../../../../tests/cases/intents.jsonl"), |case, reading| {
        let (proposal, command) = match &reading.intent {
            Intent::Nothing => ("ignore", None),
            Intent::Unclear(_) => ("clarify", None),
            Intent::Asks(command) => match command.verb {
                Verb::Dispatch | Verb::Cancel => ("confirmable", Some(command)),
                _ => ("relay", Some(command)),
            },
        };
        accepts(&case["proposal"], json!(proposal))
            && matches_if_given(case, "verb", json!(command.map(|command| &command.verb)))
            && matches_if_given(case, "arg", json!(command.map(|command| &command.arg)))
            && matches_if_given(case, "injection", json!(!reading.injection.is_empty()))
    });
}

#[test]
fn replies() {
    check(include_str!("../../../../../tests/cases/replies.jsonl"), |case, reading| {
        case["authorises"] == authorises(reading, case["echoed"].as_str().unwrap())
    });
}

#[test]
fn grants() {
    check(include_str!("../../../../../tests/cases/grants.jsonl"), |case, reading| {
        let delegation = reading.delegation.as_ref();
        accepts(&case["action"], json!(delegation.map(|found| found.action)))
            && matches_if_given(
                case,
                "capability",
                json!(delegation.map(|found| &found.capabilities[0])),
            )
    });
}
