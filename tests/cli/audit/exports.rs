//! Exports, and ledgers restored from them.

use rusqlite::Connection;

use super::*;

#[test]
fn a_restored_ledger_has_identical_hashes_and_honours_old_checkpoints() {
    let bench = demo();
    chatter(&bench, 1100);
    let odd =
        json!({"kind": "note", "topic": "t", "data": {"n": [0.1, -3, 1e300], "s": "\u{202e}\0"}});
    bench.write("odd.jsonl", odd.to_string());
    bench.ok("append --file odd.jsonl");
    sign(&bench);
    bench.ok("export --output out.jsonl");
    bench.ok("restore out.jsonl --ledger restored");
    for read in ["query --format jsonl", "show --json", "verify --json --checkpoint checkpoint"] {
        assert!(bench.ok(read).stdout == bench.ok(&format!("{read} --ledger restored")).stdout);
    }
    bench.write("new", bench.ok("checkpoint --ledger restored").stdout);
    bench.ok("verify --checkpoint new --ledger restored");
    assert_eq!(bench.run("verify --checkpoint new --key key --ledger restored").code, 1);
    assert_says(&bench.run("restore out.jsonl"), 2, "already a ledger");
}

#[test]
fn the_first_write_after_a_restore_voids_all_that_was_pending() {
    let bench = fresh();
    let grant = say(&bench, "ann", "@loom_concierge you may draft specifications");
    bench.ok(&format!("delegation commit grant-{grant} --by ann"));
    let authorize = "delegation authorize produce_specification --action spec";
    let card = bench.run(&format!("{authorize} --json")).json()["card"].clone();
    bench.ok(&format!("delegation approve {card} --by ann"));
    say(&bench, "ann", "@loom_daemon dispatch 1");
    say(&bench, "ann", "@loom_daemon dispatch 2");
    bench.ok("outbox next");
    say(&bench, "ann", "@loom_daemon cancel sweep-issue-9-1");
    let nonce = &rows(&bench, "query --kind nonce.issued")[0]["nonce"];
    let relay = approve(&bench, "t1", "dispatch", "42");
    let confirm = format!("append message --sender ann --to loom_daemon --body confirm\\ {nonce}");
    bench.write("one.jsonl", r#"{"sender": "cat", "body": "hi"}"#);
    bench.ok("export --output out.jsonl");
    let (exported, use_card) = (head(&bench), format!("{authorize} --card {card}"));

    let writes = [
        (relay.as_str(), 1),
        (&use_card, 1),
        (&confirm, 0),
        ("outbox next", 1),
        ("append --file one.jsonl", 0),
        (&format!("erase --seq {grant} --reason r"), 0),
    ];
    for (index, (first_write, code)) in writes.into_iter().enumerate() {
        let there = |line: &str| format!("{line} --ledger restored-{index}");
        bench.ok(&there("restore out.jsonl"));
        assert_eq!(bench.run(&there(first_write)).code, code, "{first_write}");
        bench.ok(&there("append message --sender cat --body again"));
        let resumed = rows(&bench, &there("query --kind ledger.resumed"));
        assert_eq!(column(&resumed, "seq"), json!([exported + 1]), "{first_write}");
        let voided = &rows(&bench, &there("query --kind pending.voided"))[0];
        assert_eq!(["echoes", "nonces"].map(|name| voided[name].as_array().unwrap().len()), [1, 1]);
        let cards = &bench.ok(&there("show delegations --json")).json()["cards"];
        assert_eq!(cards[card.as_str().unwrap()]["state"], "voided");
        assert_eq!(
            column(&rows(&bench, &there("actions")), "result"),
            json!(["unknown", "unknown"])
        );
        bench.ok(&there("verify"));
    }
    // In the original, each of them still goes through.
    for write in [&relay, &use_card, &confirm, "outbox next"] {
        bench.ok(write);
    }
    assert_eq!(rows(&bench, "actions").len(), 4);
}

#[test]
fn an_export_with_no_text_has_the_decisions_and_none_of_the_chat() {
    let bench = demo();
    sign(&bench);
    bench.ok("export --no-text --output bare.jsonl");
    bench.ok("export --no-text --format sqlite --output bare.db");
    for file in ["bare.jsonl", "bare.db"] {
        let bytes = fs::read(bench.dir().join(file)).unwrap();
        for words in ["kick off issue", "wedged", "started sweep", "partial refunds", "\"salt\""] {
            assert_eq!(memchr::memmem::find(&bytes, words.as_bytes()), None, "{words} in {file}");
        }
    }
    bench.ok("restore bare.jsonl --ledger restored");
    bench.ok("append message --sender ann --body hi --ledger restored");
    bench.ok("export --output again.jsonl --ledger restored");
    for ledger in ["bare.jsonl", "restored", "again.jsonl"] {
        let found =
            bench.run(&format!("verify --checkpoint checkpoint --key key --ledger {ledger}"));
        assert_says(&found, 0, "was left out of the export");
        assert_says(&found, 0, "`dispatch 42`, rests on events 3, 16");
        // The last is a request's, whose arguments are text.
        let (bare, whole) =
            (rows(&bench, &format!("actions --ledger {ledger}")), rows(&bench, "actions"));
        assert_eq!(bare[..3], whole[..3]);
        assert_eq!(
            (&bare[3]["approvers"], &bare[3]["args"]),
            (&whole[3]["approvers"], &serde_json::Value::Null)
        );
    }
}

#[test]
fn the_sqlite_export_has_the_events_the_actions_and_each_projection() {
    let bench = demo();
    bench.ok("export --format sqlite --output out.db");
    let database = Connection::open(bench.dir().join("out.db")).unwrap();
    let select = |query: &str| -> Vec<String> {
        let mut statement = database.prepare(query).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let events = select("SELECT json FROM events ORDER BY seq");
    assert_eq!(json_lines(&events.join("\n")), rows(&bench, "query"));
    assert_eq!(
        select("SELECT code FROM events WHERE kind = 'relay.refused' ORDER BY seq"),
        ["authorization-not-affirmative", "authorization-not-recorded"]
    );
    assert_eq!(
        select("SELECT body FROM events WHERE kind = 'outbox.reported' ORDER BY seq"),
        ["started sweep-issue-42-1", "stopped", "started sweep-issue-78-1", "api v1.4.2 is live"]
    );
    assert_eq!(
        select("SELECT command FROM actions"),
        ["dispatch 42", "cancel sweep-issue-9-1", "dispatch 78", "deploy api v1.4.2 prod"]
    );
    assert_eq!(select("SELECT value || '' FROM relays WHERE path = '/accepted'"), ["3"]);
    for (name, projection) in bench.ok("show --json").json().as_object().unwrap() {
        for path in select(&format!("SELECT path FROM [{name}]")) {
            assert!(projection.pointer(&path).is_some(), "{name}{path}");
        }
    }
}

#[test]
fn an_export_never_lands_in_its_ledger_and_follows_a_link() {
    let bench = fresh();
    let key = bench.dir().join(".weftlog/signing.key");
    let link = |to: &Path, name| std::os::unix::fs::symlink(to, bench.dir().join(name)).unwrap();
    link(&key, "to-key");
    let before = fs::read(&key).unwrap();
    for output in [".weftlog/signing.key", ".weftlog/store/out.jsonl", "to-key"] {
        assert_says(&bench.run(&format!("export --output {output}")), 2, "within the ledger");
    }
    assert_eq!(fs::read(&key).unwrap(), before);

    link(&bench.write("backup.jsonl", "old"), "latest");
    bench.ok("export --output latest");
    assert!(bench.dir().join("latest").is_symlink());
    let over_itself = "export --no-text --ledger backup.jsonl --output backup.jsonl";
    assert_says(&bench.run(over_itself), 2, "within the ledger");
    bench.ok("verify --ledger backup.jsonl");
    assert_says(&bench.run("export --output missing/out.jsonl"), 2, "cannot write");
}
