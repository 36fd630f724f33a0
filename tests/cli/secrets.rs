//! No way into the log lets a secret through.

use serde_json::{Value, json};

use crate::bench::Bench;

const SECRET: &str = "hunter2x";
const ASK: &str = "@loom_concierge status, DB_PASSWORD=hunter2x";

fn ledger(policy: &str) -> Bench {
    let bench = Bench::empty();
    bench.write("policy.toml", policy);
    bench.ok("init --allow ann --policy policy.toml");
    bench
}

fn log(bench: &Bench) -> String {
    bench.ok("query --format jsonl").stdout
}

fn origin_of(bench: &Bench, body: &str) -> Value {
    bench.ok(&format!("concierge propose --sender ann --body '{body}'"));
    let requests = bench.ok("query --kind propose.requested --json").json();
    requests.as_array().unwrap().last().unwrap()["origin"]["recorded"].clone()
}

#[test]
fn every_text_is_masked_before_it_is_recorded() {
    let bench = ledger("");
    let text = format!("DB_PASSWORD={SECRET}");
    let token = bench.ok("token create --role agent").stdout;
    let rows = [
        json!({"sender": "ann", "body": text, "key": "k"}),
        json!({"kind": "note", "topic": "t", "data": {"password": SECRET}}),
    ];
    bench.write("rows.jsonl", rows.map(|row| format!("{row}\n")).concat());
    bench.write("history.csv", format!("sender,body,at\nann,{text},2026-01-01T00:00:00Z\n"));
    bench.ok("append message --sender ann --body '@loom_daemon watch 7'");
    let command = bench.ok("outbox next --json").json()["id"].clone();
    bench.ok("concierge budget --begin-turn --turn t1");
    bench.ok("agent add a");
    for line in [
        format!("append message --sender ann --body {text}"),
        format!("append message --sender ann --body {}", token.trim()),
        format!(r#"append note --topic t --data '{{"env":["{text}"]}}'"#),
        "append --file rows.jsonl".into(),
        "import history.csv".into(),
        format!("concierge say --body {text}"),
        format!("concierge propose --sender ann --body 'never sent {text}'"),
        format!("concierge relay --turn t1 --verb cancel --arg {text} --sender bob --body {text}"),
        format!("outbox done {command} --failed --output {text}"),
        format!("watch resolve 7 --summary {text}"),
        format!("delegation authorize commit_notes --action {text}"),
        format!("agent add b --domain {text}"),
        format!("msg b --from a --subject {text} --body {text}"),
        format!("erase --seq 4 --reason {text}"),
    ] {
        let masked = log(&bench).matches("[redacted]").count();
        let ran = bench.run(&line);
        let after = log(&bench);
        assert!(after.matches("[redacted]").count() > masked, "{line}: {ran:?}");
        assert!(!after.contains(SECRET) && !after.contains(token.trim()), "{line}");
    }
    assert_eq!(bench.ok("append --file rows.jsonl --json").json()["duplicates"], 1);
    assert_eq!(bench.ok("import history.csv --json").json()["duplicates"], 1);
    bench.ok("verify");
}

#[test]
fn a_masked_message_is_found_as_sent_and_as_heard() {
    let bench = ledger("");
    let seq = bench.ok(&format!("append message --sender ann --body '{ASK}' --json")).json();
    for body in [ASK, "status, DB_PASSWORD=hunter2x", "status, DB_PASSWORD=[redacted]"] {
        assert_eq!(origin_of(&bench, body), seq["seq"], "{body}");
    }
    bench.ok("concierge budget --begin-turn --turn t1");
    bench.ok("concierge echo --verb dispatch --arg 42");
    bench.ok("append message --sender ann --body 'yes dispatch #42'");
    bench.ok(&format!(
        "concierge relay --turn t1 --verb dispatch --arg 42 --sender ann --body '{ASK}' \
         --affirm-sender ann --affirm-body 'yes dispatch #42'"
    ));
    assert!(!log(&bench).contains(SECRET));
}

#[test]
fn the_policy_turns_masking_off_and_on_again() {
    let bench = ledger("secrets.mask = false");
    let seq = bench.ok(&format!("append message --sender ann --body '{ASK}' --json")).json();
    assert_eq!(log(&bench).matches(SECRET).count(), 1);
    bench.write("policy.toml", "concierge.allowedSenders = ['ann']");
    bench.ok("policy apply policy.toml");
    assert_eq!(origin_of(&bench, ASK), seq["seq"]);
    bench.ok(&format!("append message --sender ann --body '{ASK}'"));
    assert_eq!(log(&bench).matches(SECRET).count(), 1);
}
