//! Long appends and imports let the gate go on.

use std::fs::File;

use crate::gate::room::{ALICE, Room, Running, eventually};

fn rows(numbers: impl Iterator<Item = usize>, key: impl Fn(usize) -> usize) -> String {
    let row = |n| format!("{{\"sender\":\"a\",\"body\":\"text {n}\",\"key\":\"k{}\"}}\n", key(n));
    numbers.map(row).collect()
}

/// Starts a command, and returns once it has the ledger.
fn start_holding(room: &Room, line: &str) -> Running {
    let lock = File::open(room.dir().join(".weftlog/lock")).unwrap();
    let running = room.start(line);
    eventually("it to take the ledger", || lock.try_lock().map(|()| lock.unlock()).err());
    running
}

#[test]
fn a_file_of_duplicates_lets_others_write_and_still_sees_their_keys() {
    let room = Room::new("");
    let old = rows(0..20_000, |n| n);
    room.write("rows.jsonl", &old);
    room.ok("append --file rows.jsonl");
    room.write("rows.jsonl", rows(20_000..20_002, |n| n) + &old.repeat(3));
    let append = start_holding(&room, "append --file rows.jsonl --json");
    room.ok(&format!("append message --sender {ALICE} --body stop --key k20001"));
    assert_eq!(append.finish().json()["code"], "key-conflict");
    assert_eq!(room.ok("query --grep 'text 20000' --count").stdout, "0\n");

    room.write("rows.jsonl", old + &rows(30_000..30_002, |n| n));
    let done = room.ok("append --file rows.jsonl --json").json();
    assert_eq!([&done["appended"], &done["duplicates"]], [2, 20_000]);
}

/// Looking up every earlier version for each row would take 200 million lookups.
#[test]
fn an_import_of_rows_that_share_a_key_ends_and_lets_others_write() {
    let room = Room::new("");
    room.write("rows.jsonl", rows((0..20_000).chain([7]), |_| 0));
    let import = start_holding(&room, "import rows.jsonl --json");
    let stop = room.ok(&format!("append message --sender {ALICE} --body stop --json")).json();
    let done = import.finish().json();
    assert_eq!([&done["messages"], &done["duplicates"]], [20_000, 1]);
    assert!(stop["seq"].as_u64() < done["head"].as_u64(), "{stop} {done}");
    assert_eq!(room.start("import rows.jsonl --json").finish().json()["duplicates"], 20_001);
    room.ok("verify");
}
