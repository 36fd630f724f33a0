//! What a normal exit leaves on disk.

use std::fs;

use serde_json::json;

use super::{
    image::{HEAD, Image, JOURNAL},
    support::{ALICE, BLOCK_EVENTS, MIB, noise, note_lines, rng},
};
use crate::bench::Bench;

#[test]
fn after_a_normal_exit_sled_lacks_at_most_64_events() {
    let bench = Bench::with_new_ledger();
    let new = Image::of(&bench.ledger_dir());
    let head_in_sled = || {
        let (closed, copy) = (Image::of(&bench.ledger_dir()), Bench::empty());
        closed.with(JOURNAL, new.file(JOURNAL)).without(HEAD).write_to(&copy.ledger_dir());
        copy.verified_head()
    };
    for (rows, head, in_sled) in [(0..64, 66, 2), (64..65, 67, 67), (65..BLOCK_EVENTS, 1026, 1026)]
    {
        bench.write("rows.jsonl", note_lines("k", rows));
        bench.ok("append --file rows.jsonl");
        assert_eq!((head_in_sled(), bench.verified_head()), (in_sled, head));
    }
    bench.ok(&format!("append message --sender {ALICE} --body hello"));
    assert_eq!(head_in_sled(), 1026);
    // A program that uses the library leaves none.
    bench.open_ledger().head().unwrap();
    assert_eq!(head_in_sled(), 1027);
}

#[test]
fn the_longest_messages_make_no_blobs() {
    let (bench, mut rng) = (Bench::with_new_ledger(), rng());
    let row = json!({"sender": "@bob:example.org", "body": noise(&mut rng, MIB)});
    bench.write("row.jsonl", row.to_string());
    // The fourth seals a block.
    for _ in 0..4 {
        bench.ok("append --file row.jsonl");
        assert_eq!(fs::read_dir(bench.ledger_dir().join("store/sled/blobs")).unwrap().count(), 0);
    }
    let last = bench.ok("query --kind message --since head --format jsonl").json();
    assert!(last["body"] == row["body"]);
}
