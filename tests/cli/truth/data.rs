//! Masks, numbers and imports.

use serde_json::json;

use super::*;

#[test]
fn a_write_says_when_something_was_masked() {
    let bench = ledger("");
    bench.ok("agent add a");
    bench.write("rows.jsonl", r#"{"sender": "al", "body": "TOKEN=abc"}"#);
    for line in [
        r#"append note --topic t --data '{"token":"USDC"}'"#,
        "append message --sender al --body TOKEN=abc",
        "append --file rows.jsonl",
        "msg a --from a --subject s --body TOKEN=abc",
        "desk translate --body TOKEN=abc",
        "delegation authorize x --action TOKEN=abc",
    ] {
        let ran = bench.run(&format!("{line} --json"));
        assert!(
            ran.json()["masked"] == true && ran.stderr.contains("[redacted]"),
            "{line}: {ran:?}"
        );
    }
    let typed = json(&bench, "append message --sender al --body 'TOKEN=[redacted]'");
    assert_eq!(typed.get("masked"), None);
}

#[test]
fn a_card_covers_only_its_unmasked_action() {
    let bench = ledger("");
    delegate(&bench);
    let ask =
        |rest: &str| json(&bench, &format!("delegation authorize initiate_render --action {rest}"));
    let card = ask("'TOKEN=one make'")["card"].clone();
    bench.ok(&format!("delegation approve {card} --by al"));
    for other in ["TOKEN=two make", "TOKEN=[redacted] make"] {
        assert_eq!(ask(&format!("'{other}' --card {card}"))["code"], "approval-required");
    }
    assert_eq!(ask(&format!("'TOKEN=one make' --card {card}"))["kind"], "authorize.accepted");
    ask("'SECRET=`cat key` make'");
    assert!(bench.ok("delegation cards").stdout.contains("SECRET=`cat key` make"));
    bench.ok("verify");
}

#[test]
fn a_notes_numbers_keep_every_digit() {
    let bench = ledger("");
    let data = r#"{"a":19876543210987654321,"b":[0.1000000000000000055,19.90]}"#;
    bench.ok(&format!("append note --topic t --data '{data}'"));
    bench.write("rows.jsonl", format!(r#"{{"kind":"note","topic":"t","data":{data}}}"#));
    bench.write("rows.csv", format!("kind,topic,data\nnote,t,\"{}\"\n", data.replace('"', "\"\"")));
    bench.ok("append --file rows.jsonl");
    bench.ok("append --file rows.csv");
    for format in ["", "--json", "--format jsonl"] {
        assert_eq!(
            bench.ok(&format!("query --kind note {format}")).stdout.matches(data).count(),
            3
        );
    }
    bench.ok("export -o out.jsonl");
    let export = std::fs::read_to_string(bench.dir().join("out.jsonl")).unwrap();
    assert_eq!(export.matches(data).count(), 3);
    bench.ok("verify --ledger out.jsonl");
    bench.write("forged.jsonl", export.replace(data, &data.replace("4321", "4322")));
    assert_ne!(bench.run("verify --ledger forged.jsonl").code, 0);

    let keyed =
        |key, data| json(&bench, &format!("append note --topic t --key {key} --data {data}"));
    keyed("big", "18446744073709551616");
    assert_eq!(keyed("big", "18446744073709551617")["code"], "key-conflict");
    keyed("old", "1.5");
    assert_eq!(keyed("old", "1.50")["duplicates"], 1);
}

#[test]
fn an_import_keeps_what_was_typed() {
    let imported = |line: &str, input: &str| {
        let bench = ledger("");
        piped(&bench, line, input);
        let rows = json(&bench, "query --kind message");
        let row = |row: &Value| {
            format!(
                "{:.10} {}: {}",
                row["at"].as_str().unwrap(),
                row["sender"].as_str().unwrap(),
                row["body"].as_str().unwrap()
            )
        };
        rows.as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    let message = |ts: u32, more: Value| {
        let mut message =
            json!({"type": "message", "user": "u1", "ts": format!("177261840{ts}.000100")});
        message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        message
    };
    let slack = json!({"messages": [
        message(0, json!({"text": "hello", "slackdump_thread_replies": [message(1, json!({"text": "a reply"}))]})),
        message(2, json!({"subtype": "file_share", "text": "<@u1> uploaded a file", "file": {"initial_comment": {"comment": "the log"}}})),
        message(3, json!({"subtype": "file_comment", "user": null, "text": "commented", "file": {}, "comment": {"user": "u2", "comment": "nice"}})),
        message(4, json!({"subtype": "file_share", "text": "<@u1> uploaded a file", "file": {}})),
    ]});
    let day = |line| format!("2026-03-04 {line}");
    assert_eq!(
        imported("import -", &slack.to_string()),
        ["u1: hello", "u1: a reply", "u1: the log", "u2: nice"].map(day)
    );

    let irc = "[10:00] <\x0307ann\x03> hello\n[10:01] <bob>\u{a0}hi\n--- Day changed Fr Mär 06 2026\n[11:00] <bob> later\n";
    let expected = [day("ann: hello"), day("bob: hi"), "2026-03-06 bob: later".into()];
    assert_eq!(imported("import - --date 2026-03-04", irc), expected);
    let unknown =
        piped(&ledger(""), "import - --date 2026-03-04", &irc.replace("Fr Mär", "пт мар"));
    assert!(unknown["message"].as_str().unwrap().contains("line 3"), "{unknown}");
}
