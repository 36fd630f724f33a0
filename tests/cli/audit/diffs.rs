//! What-if, and the three kinds of diff.

use super::*;

/// What `before` becomes under a diff's RFC 6902 operations.
fn patched(mut before: Value, diff: &Value) -> Value {
    let patch: json_patch::Patch = serde_json::from_value(diff["changes"].clone()).unwrap();
    json_patch::patch(&mut before, &patch).unwrap();
    before
}

#[test]
fn the_patch_turns_one_position_into_the_other() {
    let bench = demo();
    let show = |projection: &str, at: &str| {
        bench.ok(&format!("show {projection} --at {at} --json")).json()
    };
    for (from, to, projection) in [
        ("1", "head", ""),
        ("head", "2", ""),
        ("turn:t2^", "turn:t2", ""),
        ("2001-01-01", "turn:t1", ""),
        ("turn:t1", "turn:t3", "relays"),
    ] {
        let only = if projection.is_empty() { "" } else { "--projection" };
        let ran = bench.run(&format!("diff {from} {to} {only} {projection} --json"));
        assert_eq!(ran.code, 1, "{from} {to}: {ran:?}");
        assert_eq!(patched(show(projection, from), &ran.json()), show(projection, to));
    }
    let first = bench.run("diff 1 head --projection relays --json").json();
    let accepted = &rows(&bench, "query --kind relay.accepted")[0];
    assert_eq!(first["first_divergence"], accepted["seq"]);
    let same = bench.ok("diff 2 turn:t6 --projection policy --json").json();
    assert_eq!(same, json!({"changes": [], "first_divergence": null}));
}

#[test]
fn it_is_coloured_only_for_people() {
    let bench = demo();
    let coloured = |line| {
        let mut command = bench.command(line);
        command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR");
        Ran::from(command.output().unwrap()).stdout
    };
    assert!(coloured("diff 2 head").contains("\u{1b}[32m+ /turns/recent/"));
    assert!(!coloured("diff 2 head --json").contains('\u{1b}'));
    assert!(!bench.run("diff 2 head").stdout.contains('\u{1b}'));
}

#[test]
fn two_ledgers_are_identical_a_prefix_forked_or_unrelated() {
    let bench = fresh();
    chatter(&bench, 1100);
    let shared = head(&bench);
    bench.ok("export --output early.jsonl");
    copy_dir(&bench.dir().join(LEDGER), &bench.dir().join("fork"));
    bench.ok("append message --sender ann --body '@loom_daemon dispatch 1' --ledger fork");
    say(&bench, "ann", "@loom_daemon dispatch 2");
    bench.ok("init --clock manual --ledger unrelated");
    for (own, other, relation, first) in [
        (LEDGER, LEDGER, "identical", None),
        ("early.jsonl", LEDGER, "prefix", Some(shared + 1)),
        (LEDGER, "early.jsonl", "extension", Some(shared + 1)),
        (LEDGER, "fork", "forked", Some(shared + 1)),
        (LEDGER, "unrelated", "unrelated", Some(1)),
    ] {
        let ran = bench.run(&format!("diff --ledger {own} --against {other} --json"));
        let diff = ran.json();
        assert_eq!(
            (&diff["relation"], &diff["first_divergence"]),
            (&json!(relation), &json!(first))
        );
        assert_eq!(ran.code, i32::from(first.is_some()));
        let show = |ledger| bench.ok(&format!("show --at head --json --ledger {ledger}")).json();
        assert_eq!(patched(show(own), &diff), show(other));
    }
}

#[test]
fn a_what_if_carries_its_state_forward_and_writes_nothing() {
    let bench = fresh();
    bench.ok(&approve(&bench, "t1", "dispatch", "1"));
    // The second turn starts in another block than the first.
    chatter(&bench, 1100);
    bench.ok(&approve(&bench, "t2", "dispatch", "2"));
    bench.write("same.toml", bench.ok("policy show").stdout);
    let stricter =
        bench.ok("policy show").stdout.replace("maxTurnsPerDay = 24", "maxTurnsPerDay = 1");
    bench.write("one-turn.toml", stricter);
    let before = bench.ok("export --output -").stdout;

    assert_eq!(bench.ok("replay --policy same.toml --json").json()["divergences"], json!([]));
    bench.ok("diff --policy same.toml");
    bench.ok("replay --policy one-turn.toml --turn t1");
    let ran = bench.run("replay --policy one-turn.toml --json");
    let (replay, second_turn) = (ran.json(), &rows(&bench, "query --kind turn.requested")[1]);
    assert_eq!((ran.code, &replay["divergences"][0]["seq"]), (1, &second_turn["seq"]));
    assert_eq!(replay["flips"]["turn.began -> daily-turns-exhausted"], 1);
    assert_eq!(replay["flips"]["command.accepted -> no-turn-in-progress"], 1);

    let diff = bench.run("diff --policy one-turn.toml --projection relays --json").json();
    assert_eq!(diff["first_divergence"], second_turn["seq"]);
    let relays = patched(bench.ok("show relays --json").json(), &diff);
    assert_eq!(relays["accepted"], 1);
    assert_eq!(relays["refused"], json!({"no-turn-in-progress": 1}));
    assert!(bench.ok("export --output -").stdout == before);
}

#[test]
fn a_policy_with_other_phrases_reads_the_text_again() {
    let bench = fresh();
    let asked = say(&bench, "ann", "@loom_concierge you may water the plants");
    let policy =
        "concierge.allowedSenders = ['ann']\ndelegation.capabilities.water = ['water the plants']";
    bench.write("garden.toml", policy);
    bench.ok("replay --reread");
    let replay = bench.run("replay --policy garden.toml --json").json();
    assert_eq!(replay["flips"], json!({"nothing -> delegation.held": 1}));
    assert_eq!(replay["divergences"][0]["seq"], asked);
}
