//! Requests under what-if, erasure, `doctor` and `request try`.

use serde_json::{Value, json};

use super::{MAKE, POLICY, open, show};
use crate::gate::room::Room;

#[test]
fn a_what_if_reads_the_arguments_again() {
    let room = Room::new(POLICY);
    open(&room, MAKE);
    let shown = room.ok("policy show").stdout;
    room.write("looser.toml", shown.replace("\"git status\"", "\"make\""));
    let ran = room.run("replay --policy looser.toml --json");
    let flips: Vec<String> = ran.json()["flips"].as_object().unwrap().keys().cloned().collect();
    assert!(
        ran.code == 1 && flips.len() == 1 && flips[0] == "approval-required -> request.used",
        "{ran:?}"
    );
    room.write("same.toml", shown);
    room.ok("replay --policy same.toml");
}

#[test]
fn erasing_a_request_takes_its_card_and_ends_it() {
    let room = Room::new(POLICY);
    let id = open(
        &room,
        r#"request tool mail --args '{"to":"private-words"}' --reason private-why --agent ada"#,
    );
    room.ok(&format!("erase --seq {} --reason r", id.trim_start_matches("req-")));
    assert!(!room.ok("export --output -").stdout.contains("private-"));
    let request = show(&room, &id);
    assert_eq!((&request["state"], &request["args"]), (&json!("withdrawn"), &Value::Null));
    assert_eq!(room.run(&format!("request approve {id} --by bob")).code, 1);
    room.ok("verify");
}

#[test]
fn doctor_finds_a_quorum_that_nobody_meets_and_a_rule_that_never_matches() {
    let room = Room::new(&format!(
        "{}\n[[requests.rules]]\nname = 'typo'\nmatch = 'announce'\nwhen = {{ '/to' = {{ is = 'dev' }} }}\nthen = 'deny'",
        POLICY.replace("quorum = 2", "quorum = 4")
    ));
    let problems = room.run("doctor --json").json()["problems"].to_string();
    assert!(
        problems.contains("nobody can meet the quorum of the rule `announcements`"),
        "{problems}"
    );
    assert!(problems.contains("the rule `typo` can never match"), "{problems}");
}

#[test]
fn under_the_first_rules_nothing_of_requests_is_recorded() {
    let room = Room::new("rules = 1");
    for line in [MAKE, "request approve card-8 --by bob"] {
        assert!(room.run(line).stderr.contains("policy upgrade"));
    }
    assert_eq!(room.ok("query --count").stdout, "2\n");
}

#[test]
fn a_trial_remembers_the_lines_before() {
    let room = Room::new(
        "requests.otherwise = 'allow'
        requests.rules = [
          { name = 'secrets', match = 'read', when = { '/path' = { under = '/etc' } }, then = 'allow' },
          { name = 'no leak', match = 'fetch', after = 'secrets', then = 'deny' },
        ]",
    );
    let lines = [
        json!({"tool": "fetch", "session": "a"}),
        json!({"tool": "read", "args": {"path": "/srv/../etc/keys"}, "session": "a"}),
        json!({"tool": "fetch", "session": "a"}),
        json!({"tool": "fetch", "session": "b"}),
    ];
    let input: String = lines.iter().map(|it| format!("{it}\n")).collect();
    let ran = room.run_with_input("request try --policy policy.toml", input.as_bytes());
    let verdicts: Vec<Value> =
        ran.stdout.lines().map(|it| it.parse::<Value>().unwrap()["verdict"].clone()).collect();
    assert_eq!(verdicts, ["allow", "allow", "deny", "allow"]);
}

#[test]
fn the_manuals_examples_are_accepted() {
    let blocks = include_str!("../../../docs/requests.md").split("```toml\n").skip(1);
    let policy: String = blocks.map(|it| it.split("```").next().unwrap()).collect();
    assert_eq!(Room::new(&policy).ok("request actions --json").json()[0]["name"], "scale");
}
