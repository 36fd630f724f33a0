//! Each storage call of the real binary fails, finds the disk full, is killed, or loses power.

mod campaign;
mod disk;
mod server;
mod shim;

use std::fs;

use serde_json::json;
use weftlog::{Entry, Ledger, Message, Policy};

use self::campaign::{Campaign, LEDGER, Scene};
use super::{
    image::{DB, HEAD, Image, JOURNAL},
    support::{BLOCK_EVENTS, MIB, append, fill_to, journal_base, note, note_lines, rng},
};
use crate::bench::Bench;

const APPEND: &str = "append note --topic t --data 1 --ledger disk/ledger";
const SECRET: &str = "a pasted password";

fn young(bench: &Bench) -> Ledger {
    Ledger::create(bench.dir().join(LEDGER), &Policy::default()).unwrap()
}

/// Five events, and a journal that the next open starts afresh.
fn overgrown(bench: &Bench) -> Ledger {
    let mut ledger = young(bench);
    fill_to(&mut ledger, &mut rng(), 5, MIB / 3 + 100);
    ledger.release();
    ledger
}

/// Only sled has the first five events, so rebuilding it cannot hide a loss. It is left open.
fn old(bench: &Bench, head: u64) -> Ledger {
    let mut ledger = overgrown(bench);
    fill_to(&mut ledger, &mut rng().fork(), head, 10);
    assert_eq!(journal_base(&bench.dir().join(LEDGER)), 5);
    ledger
}

fn scene<'a>(line: &'a str, heads: &'a [u64]) -> Scene<'a> {
    Scene { line, code: 0, heads, check: &|_, _| () }
}

fn has_keys(files: &Image, _head: u64) {
    assert!(
        ["signing.key", "verifier.keys"]
            .iter()
            .all(|name| !files.file(&format!("ledger/{name}")).is_empty())
    );
}

#[test]
fn init() {
    let bench = Bench::empty();
    fs::create_dir(bench.dir().join(shim::ROOT)).unwrap();
    let scene = Scene { check: &has_keys, ..scene("init --ledger disk/ledger", &[2]) };
    Campaign::rehearse(&bench, scene).run();
}

#[test]
fn a_plain_append_and_the_snapshot_that_sled_takes() {
    let bench = Bench::empty();
    drop(old(&bench, 8));
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[8, 9]));
    assert!(campaign.has_call("rename", "sled/snap."));
    campaign.run();
}

#[test]
fn sealing_a_block_with_its_snapshot() {
    let bench = Bench::empty();
    drop(old(&bench, BLOCK_EVENTS - 1));
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[BLOCK_EVENTS - 1, BLOCK_EVENTS]));
    assert!(campaign.calls.iter().any(|call| call.data.len() > MIB / 4 && call.offset > MIB));
    campaign.run();
}

/// The eighth block merges the index. With so many terms, that takes several of sled's batches.
#[test]
fn sealing_with_a_large_merge_of_the_index() {
    const LAST: u64 = 8 * BLOCK_EVENTS;
    let bench = Bench::empty();
    let naming_issues = |seq: u64| {
        let issues: String = (0..8).map(|issue| format!(" #{}", seq * 8 + issue)).collect();
        Entry::from(Message::new("stranger", format!("no, not{issues}")))
    };
    let messages: Vec<Entry> = (6..LAST).map(naming_issues).collect();
    old(&bench, 5).append_all(&messages).unwrap().unwrap();
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[LAST - 1, LAST]));
    let from_commit = campaign
        .calls
        .iter()
        .skip_while(|call| !call.path.ends_with("store/head") || call.data.is_empty());
    let syncs =
        from_commit.filter(|call| call.name == "fdatasync" && call.path.ends_with("sled/db"));
    // One for each batch, and one for the removals.
    assert!(syncs.count() >= 3);
    campaign.run();
}

#[test]
fn a_bulk_append() {
    let bench = Bench::empty();
    drop(old(&bench, BLOCK_EVENTS - 10));
    bench.write("rows.jsonl", note_lines("k", 0..20));
    let heads = [BLOCK_EVENTS - 10, BLOCK_EVENTS, BLOCK_EVENTS + 10];
    Campaign::rehearse(&bench, scene("append --file rows.jsonl --ledger disk/ledger", &heads))
        .run();
}

/// Leaves the files as a kill would, so that sled has neither the tail nor a recent snapshot.
fn kill(bench: &Bench, ledger: Ledger) {
    let dir = bench.dir().join(LEDGER);
    let killed = Image::of(&dir);
    drop(ledger);
    killed.write_to(&dir);
}

#[test]
fn an_append_that_gives_sled_the_tail() {
    let bench = Bench::empty();
    kill(&bench, old(&bench, 99));
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[99, 100]));
    let mut from_commit = campaign
        .calls
        .iter()
        .skip_while(|call| !call.path.ends_with("store/journal") || call.data.is_empty());
    assert!(from_commit.any(|call| call.path.ends_with("sled/db") && !call.data.is_empty()));
    campaign.run();
}

/// Since its last snapshot, sled has moved the only copy of the first events, and reused their place.
#[test]
fn a_failed_read_as_sled_opens_loses_nothing() {
    const LAST: u64 = 3 * BLOCK_EVENTS + 8;
    let (bench, mut rng) = (Bench::empty(), rng().fork().fork());
    let mut ledger = old(&bench, 8);
    (8..LAST).for_each(|_| append(&mut ledger, note(&mut rng, 200)));
    kill(&bench, ledger);
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[LAST, LAST + 1]));
    // The first opening wipes segments that are no longer used, so it is undone and made again.
    let snapshots =
        campaign.calls.iter().filter(|call| call.name == "rename" && call.path.contains("snap."));
    assert_eq!(snapshots.count(), 2);
    campaign.fail_each_read_of_a_segment();
    campaign.fail_each_sync_of_sled();
    campaign.run();
}

/// The first seal finds a long journal, and reopens sled. The second starts the journal afresh.
#[test]
fn reopening_beside_a_load() {
    let bench = Bench::empty();
    let (mut ledger, long) = (young(&bench), |tenths| "x ".repeat(MIB / 20 * tenths));
    (0..19).for_each(|_| append(&mut ledger, Entry::note("t", json!(long(9)))));
    kill(&bench, ledger);
    let first = json!({"kind": "note", "topic": "t", "data": long(5)});
    bench.write("rows.jsonl", format!("{first}\n{}", note_lines("k", 0..BLOCK_EVENTS + 1)));
    let heads = [21, 22, 22 + BLOCK_EVENTS, 23 + BLOCK_EVENTS];
    let campaign =
        Campaign::rehearse(&bench, scene("append --file rows.jsonl --ledger disk/ledger", &heads));
    assert_eq!(journal_base(&bench.dir().join(LEDGER)), 22);
    campaign.kill_after("rename", "journal.draft");
    campaign.run();
}

#[test]
fn a_kill_before_a_rename_is_synced() {
    let bench = Bench::empty();
    drop(overgrown(&bench));
    Campaign::rehearse(&bench, scene(APPEND, &[5, 6])).kill_after("rename", "journal.draft");
    let bench = Bench::empty();
    fs::create_dir(bench.dir().join(shim::ROOT)).unwrap();
    let campaign = Campaign::rehearse(&bench, scene("init --ledger disk/ledger", &[2]));
    campaign.kill_after("rename", "store.new");
}

#[test]
fn starting_the_journal_afresh() {
    let bench = Bench::empty();
    drop(overgrown(&bench));
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[5, 6]));
    assert!(campaign.has_call("rename", "journal.draft"));
    campaign.run();
}

#[test]
fn opening_after_a_crash() {
    let bench = Bench::empty();
    let (ledger, dir) = (old(&bench, 8), bench.dir().join(LEDGER));
    let crashed = Image::of(&dir).without(HEAD).with("store/sled/snap.FF.generating", [7; 99]);
    drop(ledger);
    crashed.write_to(&dir);
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[8, 9]));
    assert!(campaign.has_call("unlink", "snap.FF.generating"));
    campaign.run();
}

#[test]
fn opening_that_rebuilds_sled() {
    let bench = Bench::empty();
    append(&mut young(&bench), note(&mut rng(), 100));
    let dir = bench.dir().join(LEDGER);
    let image = Image::of(&dir);
    image.with(image.snapshot().unwrap(), [7; 99]).write_to(&dir);
    let campaign = Campaign::rehearse(&bench, scene(APPEND, &[3, 4]));
    assert!(campaign.calls.iter().any(|call| call.other.ends_with("sled.damaged")));
    campaign.run();
}

#[test]
fn reading_works_whenever_the_disk_fills() {
    let bench = Bench::empty();
    drop(old(&bench, 8));
    let (image, dir) = (Image::of(&bench.dir().join(LEDGER)), bench.dir().join(LEDGER));
    let reads =
        ["query --kind ledger.created", "verify --hashes-only", "export --no-text -o saved.jsonl"];
    for (index, read) in reads.into_iter().enumerate() {
        let line = format!("{read} --ledger {LEDGER}");
        image.write_to(&dir);
        let (expected, calls) = shim::run(&bench, &line, None);
        assert_eq!(expected.code, 0);
        // All three open the ledger in the same way, so they share its calls out.
        for at in (1 + 2 * index..=calls.len()).step_by(6) {
            image.write_to(&dir);
            let (ran, _) = shim::run(&bench, &line, Some((shim::Fault::Full, at)));
            assert_eq!((ran.code, &ran.stdout), (0, &expected.stdout), "{read} at {at}: {ran:?}");
        }
    }
    assert_eq!(bench.ok("verify --json --ledger saved.jsonl").json()["events"], 8);
}

#[test]
fn erasure() {
    let bench = Bench::empty();
    append(&mut old(&bench, 6), Entry::note("t", json!(SECRET)));
    let check = |files: &Image, head| assert_eq!(files.holds(SECRET), head == 7);
    let line = "erase --seq 7 --reason asked --ledger disk/ledger";
    Campaign::rehearse(&bench, Scene { check: &check, ..scene(line, &[7, 8]) }).run();
}

#[test]
fn restore() {
    let bench = Bench::with_new_ledger();
    fill_to(&mut bench.open_ledger(), &mut rng(), 6, 100);
    bench.ok("export --output backup.jsonl");
    fs::create_dir(bench.dir().join(shim::ROOT)).unwrap();
    let line = "restore backup.jsonl --ledger disk/ledger";
    Campaign::rehearse(&bench, Scene { check: &has_keys, ..scene(line, &[6]) }).run();
}

#[test]
fn repair() {
    let bench = Bench::with_new_ledger();
    for data in ["kept", SECRET, "stranded"] {
        append(&mut bench.open_ledger(), Entry::note("t", json!(data)));
    }
    let spoil = |image: Image, name| image.replacing(name, SECRET.as_bytes(), &[0; SECRET.len()]);
    let damaged = [DB, JOURNAL].into_iter().fold(Image::of(&bench.ledger_dir()), spoil);
    damaged.write_to(&bench.dir().join("disk/damaged"));
    let check = |files: &Image, _| {
        assert!(
            damaged.0.iter().all(|(name, bytes)| files.file(&format!("damaged/{name}")) == **bytes)
        );
        assert!(files.file("ledger/signing.key") == damaged.file("signing.key"));
        assert!(files.file("ledger.stranded.jsonl").ends_with(b"}\n"));
    };
    let line = "repair --ledger disk/damaged --output disk/ledger";
    Campaign::rehearse(&bench, Scene { line, code: 1, heads: &[3], check: &check }).run();
}
