//! Positions, queries and `actions`, on a log that is partly sealed into blocks.

use super::*;

/// Turn t1 begins in the first block and ends in the second; t2 is in the tail, a day later.
fn long_ledger() -> Bench {
    let mut bench = fresh();
    chatter(&bench, 1015);
    let relay = approve(&bench, "t1", "dispatch", "42");
    bench.ok(&relay);
    bench.ok("concierge budget --end-turn");
    bench.now = Some("2026-03-04T12:00:00Z".into());
    chatter(&bench, 1100);
    bench.now = Some("2026-03-05T09:00:00Z".into());
    bench.ok(&approve(&bench, "t2", "dispatch", "43"));
    bench
}

#[test]
fn answers_do_not_depend_on_where_blocks_end() {
    let bench = long_ledger();
    let all = rows(&bench, "query");
    let seq = |row: &Value| row["seq"].as_u64().unwrap();
    let first_of = |kind: &str| seq(all.iter().find(|row| row["kind"] == kind).unwrap());
    let (began, ended, head) =
        (first_of("turn.requested"), first_of("turn.ended"), all.len() as u64);
    assert!(began < 1024 && 1024 < first_of("relay.requested") && head > 2048);
    assert!(all.iter().map(seq).eq(1..=head));

    let is_at = |row: &Value, prefix| row["at"].as_str().unwrap().starts_with(prefix);
    type Wanted<'a> = &'a dyn Fn(&Value) -> bool;
    let filters: [(&str, Wanted); 10] = [
        ("--since 1020 --until 2055", &|row| (1020..2055).contains(&seq(row))),
        ("--since head~3", &|row| seq(row) >= head - 3),
        ("--since 99999", &|_| false),
        ("--turn t1", &|row| (began..=ended).contains(&seq(row))),
        ("--since turn:t1^ --until turn:t1", &|row| (began - 1..ended).contains(&seq(row))),
        ("--kind relay", &|row| row["kind"].as_str().unwrap().starts_with("relay.")),
        ("--sender BOB", &|row| row["sender"] == "bob"),
        ("--grep '^lunch 1014$'", &|row| row["body"] == "lunch 1014"),
        ("--since 2026-03-04T12:00 --until 2026-03-05", &|row| is_at(row, "2026-03-04T12")),
        ("--target 42 --kind command.accepted", &|row| seq(row) == first_of("command.accepted")),
    ];
    for (filter, wanted) in filters {
        let expected: Vec<u64> = all.iter().filter(|row| wanted(row)).map(seq).collect();
        let found = rows(&bench, &format!("query {filter}"));
        assert_eq!(column(&found, "seq"), json!(expected), "{filter}");
    }
    assert_eq!(bench.ok("query --sender cat --count").stdout, "2115\n");
    assert_eq!(column(&rows(&bench, "query --since 1024 --limit 2"), "seq"), json!([1024, 1025]));

    let accepted = first_of("relay.accepted");
    for (position, relays) in [
        ("1024", 0),
        (&(accepted - 1).to_string(), 0),
        (&accepted.to_string(), 1),
        ("turn:t1^", 0),
        ("turn:t1", 1),
        ("2026-03-04T08:59", 0),
        ("2026-03-04T10:00", 1),
        ("turn:t2^", 1),
        ("head", 2),
    ] {
        let shown = bench.ok(&format!("show relays --json --at {position}")).json();
        assert_eq!(shown["accepted"], relays, "{position}");
    }
    for position in ["0", "99999", "head~99999", "head~x", "turn:t9", "soon"] {
        assert_eq!(bench.run(&format!("show --at {position}")).code, 2, "{position}");
    }

    let diff = bench.run("diff turn:t1 head --projection relays --json").json();
    assert_eq!(diff["first_divergence"], rows(&bench, "query --kind relay.accepted")[1]["seq"]);
    for line in ["replay --turn t1", "why '#42'"] {
        let told = bench.run(line);
        assert_says(&told, 0, "@loom_concierge dispatch 42");
        assert_says(&told, 0, "✓ the yes was really sent");
    }
    assert_eq!(bench.ok("verify --json").json()["events"], head);
}

#[test]
fn actions_give_each_commands_people_route_and_result() {
    let bench = demo();
    let typed = say(&bench, "@bob:example.org", "@loom_daemon dispatch 5");
    say(&bench, "@bob:example.org", "@loom_daemon unblock 6");
    say(&bench, "@bob:example.org", "@loom_daemon unblock 7");
    bench.ok("outbox next");
    bench.ok("outbox next");
    let reported = head(&bench) + 1;
    bench.ok(&format!("outbox done {typed} --failed"));

    let (alice, bob) = ("@alice:example.org", "@bob:example.org");
    let summary = |row: &Value| {
        json!(["command", "route", "asker", "approver", "confirmer", "result"].map(|it| &row[it]))
    };
    let all = rows(&bench, "actions");
    assert_eq!(
        all.iter().map(summary).collect::<Vec<_>>(),
        [
            json!(["dispatch 42", "relayed", alice, bob, null, "ok"]),
            json!(["cancel sweep-issue-9-1", "relayed", bob, bob, bob, "ok"]),
            json!(["dispatch 78", "relayed", bob, alice, null, "ok"]),
            json!(["deploy api v1.4.2 prod", "requested", alice, "@carol:example.org", null, "ok"]),
            json!(["dispatch 5", "typed", bob, null, null, "failed"]),
            json!(["unblock 6", "typed", bob, null, null, "unknown"]),
            json!(["unblock 7", "typed", bob, null, null, "waiting"]),
        ]
    );
    assert_eq!(bench.ok("actions --json").json(), json!(all));
    assert_eq!(rows(&bench, "actions --target '#42'"), all[..1]);
    assert_eq!(rows(&bench, "actions --since turn:t2^ --until turn:t2"), all[1..2]);
    assert_eq!(rows(&bench, &format!("actions --since {typed} --until {reported}")), all[4..]);
    assert_eq!(rows(&bench, "actions --until head~9999"), all[..0]);
    let csv = bench.ok("actions --format csv").stdout;
    let records: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().collect();
    assert_eq!(records.len(), all.len());
    assert_eq!(&records[0].as_ref().unwrap()[4], format!("'{alice}"));
}
