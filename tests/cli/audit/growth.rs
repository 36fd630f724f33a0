//! Showing that a log has only grown, and verifying only what is new.

use serde_json::json;

use super::{assert_says, chatter, copy_dir, fresh, say, sign};
use crate::bench::Bench;

#[test]
fn a_consistency_proof_holds_with_no_ledger_and_a_fork_has_none() {
    let (bench, mut fork) = (fresh(), Bench::empty());
    chatter(&bench, 1500);
    copy_dir(bench.dir(), fork.dir());
    say(&bench, "ann", "one history");
    sign(&bench);
    chatter(&bench, 1500);
    let mut proof = bench.ok("prove --since checkpoint --json").json();
    assert_eq!((&proof["old_size"], &proof["size"]), (&json!(1503), &json!(3003)));
    let check = |proof: &serde_json::Value| {
        bench.write("proof", proof.to_string());
        bench.run("--ledger nowhere verify --proof proof --key key")
    };
    assert_eq!(check(&proof).code, 0);
    proof["path"][0] = proof["path"][1].clone();
    assert_says(&check(&proof), 1, "not shown to continue");

    fork.now.clone_from(&bench.now);
    say(&fork, "ann", "another history");
    let since = bench.dir().join("checkpoint").display().to_string();
    assert_says(&fork.run(&format!("prove --since {since}")), 3, "history was rewritten");
    assert_says(&fork.run(&format!("verify --since {since}")), 1, "history was rewritten");
}

#[test]
fn verify_since_checks_what_is_new_and_says_what_it_takes_on_trust() {
    let bench = fresh();
    chatter(&bench, 3000);
    sign(&bench);
    say(&bench, "ann", "@loom_concierge dispatch 42");
    assert_says(&bench.run("verify --since checkpoint"), 0, "on trust");
    let [new, whole] =
        ["--since checkpoint", ""].map(|it| bench.ok(&format!("verify --json {it}")).json());
    assert_eq!(new["head_hash"], whole["head_hash"]);
    assert!(new["events"].as_u64().unwrap() * 2 < whole["events"].as_u64().unwrap(), "{new}");
}

#[test]
fn a_tlog_proof_holds_with_no_ledger_and_has_no_text() {
    let bench = fresh();
    let seq = say(&bench, "ann", "a private matter");
    sign(&bench);
    let proof = bench.ok(&format!("prove {seq} --format tlog-proof")).stdout;
    assert!(proof.starts_with("c2sp.org/tlog-proof@v1\nextra ") && !proof.contains("private"));
    let check = |proof: String| {
        bench.write("proof", proof);
        bench.run("--ledger nowhere verify --proof proof --key key").code
    };
    assert_eq!(check(proof.replace('\n', "\r\n")), 0);
    assert_eq!(check(format!("```text\n{proof}```\n").replace('\n', "\r")), 0);
    assert_eq!(check(proof.replace("\nindex 2\n", "\nindex 1\n")), 1);
}
