//! The manual's tables and examples, against the binary.

use regex::Regex;
use serde_json::Value;

use super::room::Room;

const POLICY: &str = include_str!("../../../docs/policy.md");
const RUNNING: &str = include_str!("../../../docs/running.md");
const GATE: &str = include_str!("../../../docs/concierge.md");
const PROMPT: &str = include_str!("../../../docs/agent-prompt.md");
const SCHEMA: &str = include_str!("../../../schema/policy.json");

fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    page.split_once(start).unwrap_or_else(|| panic!("no {start}")).1.split(end).next().unwrap()
}

/// The name in the first cell of each row under a heading, and the second cell.
fn table<'a>(page: &'a str, heading: &str) -> Vec<(&'a str, &'a str)> {
    let rows = between(page, &format!("## {heading}\n"), "\n## ").lines();
    let cells = rows.filter_map(|row| row.strip_prefix("| `")?.split_once("` | "));
    cells.map(|(name, rest)| (name, rest.split(" |").next().unwrap())).collect()
}

#[test]
fn every_policy_key_is_listed_with_its_default() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let defaults = weftlog::Policy::default().to_json();
    for (section, name) in [
        ("concierge", "Concierge"),
        ("chatops", "Chatops"),
        ("actions.NAME", "Action"),
        ("delegation", "Delegation"),
        ("mail", "Mail"),
        ("secrets", "Secrets"),
    ] {
        let rows = table(POLICY, &format!("`{section}`"));
        let keys = schema["$defs"][name]["properties"].as_object().unwrap();
        assert_eq!(rows.len(), keys.len(), "{section}");
        for (key, listed) in rows {
            assert!(keys.contains_key(key), "{section}.{key}");
            match &defaults[section][key] {
                Value::Null | Value::Object(_) => {}
                default => assert_eq!(listed, format!("`{default}`"), "{section}.{key}"),
            }
        }
    }
}

#[test]
fn the_example_policy_and_configuration_are_accepted() {
    let room = Room::new(between(POLICY, "```toml\n", "```"));
    room.write("weftlog.toml", between(RUNNING, "```toml\n", "```"));
    room.ok("outbox run --config weftlog.toml");
}

#[test]
fn the_checks_are_listed_in_the_order_in_which_they_are_made() {
    let room = Room::new("actions.dispatch.maxPerDay = 1");
    room.ok(&room.approve_dispatch());
    let why = room.ok("why 42 --json").stdout;
    let check = Regex::new(r#""code":"([a-z-]+)","claim""#).unwrap();
    let made: Vec<&str> = check.captures_iter(&why).map(|it| it.get(1).unwrap().as_str()).collect();
    let listed = table(GATE, "The checks, in order").into_iter().map(|(code, _)| code);
    let does_not_apply = [
        "origin-mismatch",
        "origin-withdrawn",
        "authorization-same-person",
        "transport-unavailable",
    ];
    assert_eq!(made, listed.filter(|code| !does_not_apply.contains(code)).collect::<Vec<_>>());
}

#[test]
fn every_command_in_the_role_prompt_is_good_usage() {
    let room = Room::new("");
    let command = Regex::new(r"weftlog (concierge [^`\n]+)").unwrap();
    let mut count = 0;
    for found in command.captures_iter(between(PROMPT, "```text\n", "```")) {
        let line = found[1].replace("listen", "listen --secs 0");
        let ran = room.run(&line);
        assert!(ran.code < 2, "{line}: {ran:?}");
        count += 1;
    }
    assert!(count >= 10);
}
