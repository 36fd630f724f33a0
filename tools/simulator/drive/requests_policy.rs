//! The people, the action and the rules that requests add to a policy.

use serde_json::{Value, json};

use crate::simulator::world::{ALICE, BOB};

/// Each with their name, two accounts and their group.
pub(super) const PEOPLE: [(&str, [&str; 2], &str); 4] = [
    ("alice", [ALICE, "slack:ualice"], "dev"),
    ("bob", [BOB, "slack:ubob"], "sre"),
    ("erin", ["@erin:example.org", "slack:uerin"], "sre"),
    ("frank", ["@frank:example.org", "@frank:example.net"], "sre"),
];

/// `draw` gives the first of its choices, but for one time in so many.
pub(super) fn add_requests(policy: &mut Value, draw: &mut impl FnMut(u8, Value) -> Value) {
    for (name, ids, group) in PEOPLE {
        if draw(12, json!([true, false])) == true {
            policy["people"][name] = json!({"ids": ids, "groups": draw(12, json!([[group], []]))});
        }
    }
    policy["actions"]["scale"] = json!({
        "params": [
            {"name": "env", "oneOf": draw(12, json!([["staging", "prod"], ["staging"]]))},
            {"name": "replicas", "min": 1, "max": draw(8, json!([50, 20]))},
        ],
        "approvers": draw(8, json!([null, ["bob", "erin"]])),
        "maxPerDay": draw(6, json!([null, 0, 2])),
    });
    let mut ask = |name: &str, names: Value| {
        json!({
            "name": name,
            "match": names,
            "then": "ask",
            "approvers": draw(5, json!([["group:sre"], null, ["alice", "erin", "frank"]])),
            "quorum": draw(3, json!([2, 1, 1, 3])),
            "distinctApprover": draw(4, json!([true, false])),
            "ttlSecs": draw(4, json!([null, 60, 3600])),
            "maxPerDay": draw(5, json!([null, 0, 1, 1, 2])),
            "needsReason": draw(12, json!([false, true])),
            "room": draw(12, json!([null, "lounge"])),
        })
    };
    let mut rules = vec![
        with(ask("prod", json!("scale")), "when", json!({"/env": {"is": "prod"}})),
        with(ask("large", json!("scale")), "when", json!({"/replicas": {"above": 20}})),
        with(ask("pushes", json!("shell")), "commands", json!(["git push"])),
        with(ask("renders", json!(["render", "restart"])), "capability", json!("initiate_render")),
        with(ask("shell after secrets", json!("shell")), "after", json!("secrets")),
        ask("files", json!("fs.*")),
        ask("secrets", json!("vault.read")),
        json!({"name": "leaks", "match": "web.fetch", "after": "secrets", "then": "deny"}),
        json!({"name": "system", "when": {"/path": {"under": "/etc"}}, "then": "deny"}),
        json!({"name": "removals", "commands": ["rm"], "then": "deny"}),
        json!({"name": "huge", "when": {"/replicas": {"above": 40}}, "then": "deny",
            "breakGlass": ["frank", "group:dev"]}),
        json!({"name": "staging", "when": {"/env": {"in": ["staging"]}}, "then": "allow",
            "maxPerDay": draw(2, json!([null, 1, 2]))}),
        json!({"name": "reading", "commands": ["git status", "ls"], "then": "allow",
            "agents": draw(3, json!([null, ["coder"]])), "maxPerDay": draw(2, json!([null, 1, 2]))}),
    ];
    if draw(4, json!([false, true])) == true {
        let days = ["thu", "fri", "sun"];
        let night = json!({"days": days, "from": "00:30", "to": "03:00", "zone": "Europe/Berlin"});
        rules.push(json!({"name": "nights", "match": "scale", "during": night, "then": "deny"}));
    }
    // Their order must not matter.
    if draw(2, json!([false, true])) == true {
        rules.reverse();
    }
    policy["requests"] = json!({
        "askers": draw(6, json!([null, ["group:sre"]])),
        "approvers": draw(6, json!([null, ["group:dev", "erin"]])),
        "otherwise": draw(5, json!(["ask", "allow", "deny"])),
        "ttlSecs": draw(2, json!([600, 60, 14_400])),
        "mode": draw(10, json!(["enforce", "observe"])),
        "maxOpenPerAsker": draw(6, json!([256, 1])),
        "rules": rules,
    });
}

fn with(mut rule: Value, key: &str, value: Value) -> Value {
    rule[key] = value;
    rule
}
