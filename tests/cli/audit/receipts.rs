//! Receipts, checked with no ledger.

use serde_json::{Value, json};

use super::{approve, assert_says, fresh, rows, sign};
use crate::{
    bench::{Bench, Ran},
    gate::room::{ALICE, BOB, Room},
    requests::{MAKE, POLICY, open},
};

/// Checks it in a directory that has no ledger.
fn check(bench: &Bench, receipt: &Value) -> Ran {
    let elsewhere = Bench::empty();
    elsewhere.write("receipt.json", receipt.to_string());
    elsewhere
        .run(&format!("verify --receipt receipt.json --key {}", bench.dir().join("key").display()))
}

/// An announcement that Bob approves in the chat, and Carol at a terminal.
fn announced() -> (Room, Value) {
    let room = Room::new(POLICY);
    let id = open(&room, "request action announce --param to=ops --param text=hello --by alice");
    room.speak(ALICE, "the lunch order is in");
    room.speak(BOB, &format!("yes {id}"));
    assert_says(&room.run(&format!("receipt {id}")), 1, "has no approval to show");
    room.ok(&format!("request approve {id} --by carol"));
    sign(&room);
    let receipt = room.ok(&format!("receipt {id}")).json();
    (room, receipt)
}

/// The value with one thing in it changed or left out, in every way, each with its place.
fn variations(value: &Value) -> Vec<(String, Value)> {
    let within = |key: Value, part: &Value| {
        let mut without = value.clone();
        match &key {
            Value::String(name) => without.as_object_mut().unwrap().remove(name),
            index => Some(without.as_array_mut().unwrap().remove(index.as_u64().unwrap() as usize)),
        };
        let name = format!("/{key}");
        let changed = variations(part).into_iter().map(|(place, part)| {
            let mut whole = value.clone();
            match &key {
                Value::String(name) => whole[name] = part,
                index => whole[index.as_u64().unwrap() as usize] = part,
            }
            (format!("{name}{place}"), whole)
        });
        Vec::from_iter(changed.chain([(format!("{name} left out"), without)]))
    };
    let other = match value {
        Value::Object(fields) => {
            return fields.iter().flat_map(|(name, it)| within(json!(name), it)).collect();
        }
        Value::Array(items) if !items.is_empty() => {
            return items
                .iter()
                .enumerate()
                .flat_map(|(index, it)| within(json!(index), it))
                .collect();
        }
        Value::String(text) if !text.is_empty() => {
            let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
            let digit = if end.starts_with('0') { '1' } else { '0' };
            json!(format!("{start}{digit}{}", String::from_iter(end.chars().skip(1))))
        }
        Value::Number(number) => number.as_i64().map_or(json!(0.125), |it| json!(it + 1)),
        Value::Bool(truth) => json!(!truth),
        Value::Array(_) => json!(["mallory"]),
        Value::Null | Value::String(_) => json!("mallory"),
    };
    vec![(String::new(), other)]
}

#[test]
fn a_receipt_names_the_call_its_approvers_and_its_policy_and_has_no_other_text() {
    let (room, receipt) = announced();
    let claims = &receipt["claims"];
    assert_eq!(claims["args"], json!({"to": "ops", "text": "hello"}));
    assert_eq!(claims["approvers"], json!(["bob", "carol"]));
    assert_eq!(claims["policy"], room.rows("policy.applied")[0]["policy"]);
    assert!(!receipt.to_string().contains("lunch") && !receipt.to_string().contains("yes req"));
    let checked = check(&room, &receipt);
    assert_says(&checked, 0, "Approved by bob, carol");
    assert_says(&checked, 0, "That each person really said this");

    let (other, _) = announced();
    assert_says(&check(&other, &receipt), 1, "signature does not hold");
}

#[test]
fn each_field_of_a_receipt_changed_in_turn_fails() {
    let (room, receipt) = announced();
    let variations = variations(&receipt);
    assert!(variations.len() > 200);
    for (place, changed) in variations {
        assert_eq!(check(&room, &changed).code, 1, "{place}");
    }
}

#[test]
fn a_tool_calls_receipt_has_its_use_and_its_result_and_outlives_an_erasure() {
    let room = Room::new(POLICY);
    let id = open(&room, MAKE);
    room.ok(&format!("request approve {id} --by bob"));
    room.ok(MAKE);
    room.ok(&format!("request done {id} --agent ada --ok"));
    sign(&room);
    let receipt = room.ok(&format!("receipt {id}")).json();
    assert_says(&check(&room, &receipt), 0, "Result: ok.");

    // With the vote and the approval taken out, it would say that no vote was needed.
    let mut trimmed = receipt.clone();
    trimmed["events"].as_array_mut().unwrap().drain(2..4);
    (trimmed["claims"]["approvers"], trimmed["claims"]["yeses"]) = (json!([]), json!([]));
    assert_says(&check(&room, &trimmed), 1, "not exactly those of one approved call");

    room.ok(&format!("erase --seq {} --reason private", id.trim_start_matches("req-")));
    let erased = room.ok(&format!("receipt {id}")).json();
    assert_eq!(
        (&receipt["claims"]["args"]["command"], &erased["claims"]["args"]),
        (&json!("make"), &Value::Null)
    );
    assert_says(&check(&room, &erased), 0, "Approved by bob");
}

#[test]
fn a_relayed_command_has_a_receipt_under_its_seq_in_actions() {
    let bench = fresh();
    bench.ok(&approve(&bench, "t", "dispatch", "42"));
    sign(&bench);
    let receipt = bench.ok(&format!("receipt {}", rows(&bench, "actions")[0]["seq"])).json();
    assert_eq!(
        (&receipt["claims"]["command"], &receipt["claims"]["approvers"]),
        (&json!("dispatch 42"), &json!(["bob"]))
    );
    assert_says(&check(&bench, &receipt), 0, "Asked by ann");
    assert_eq!(bench.ok(&format!("receipt {}", rows(&bench, "actions")[0]["id"])).json(), receipt);
    assert_says(&bench.run("receipt 1"), 2, "neither a request's id nor an `id`");
}
