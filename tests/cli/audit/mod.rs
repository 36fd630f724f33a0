//! Auditing: replay, diffs, proofs, exports and erasure.

mod authority;
mod diffs;
mod erasure;
mod exports;
mod frozen;
mod growth;
mod incident;
mod positions;
mod privacy;
mod proofs;
mod read_only;
mod receipts;
mod reports;
mod retention;
mod rules_1;
mod tampering;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::bench::{Bench, Ran};

const LEDGER: &str = ".weftlog";

/// The example day.
fn demo() -> Bench {
    let bench = Bench::empty();
    bench.ok("demo .weftlog --json");
    bench
}

/// A new ledger on a manual clock, which allows `ann` and `bob`.
fn fresh() -> Bench {
    let mut bench = Bench::empty();
    bench.now = Some("2026-03-04T09:00:00Z".into());
    bench.ok("init --clock manual --allow ann --allow bob");
    bench
}

/// Gives the message's number.
fn say(bench: &Bench, sender: &str, body: &str) -> u64 {
    let seq = head(bench) + 1;
    bench.ok(&format!("append message --sender {sender} --body '{body}'"));
    seq
}

/// Has `ann` ask for a command in a new turn, and `bob` approve it. Gives the relay's arguments.
fn approve(bench: &Bench, turn: &str, verb: &str, arg: &str) -> String {
    let (ask, yes) = (format!("@loom_concierge {verb} {arg}"), format!("yes {verb} {arg}"));
    bench.ok(&format!("append message --sender ann --body '{ask}'"));
    bench.ok(&format!("concierge budget --begin-turn --turn {turn}"));
    bench.ok(&format!("concierge echo --verb {verb} --arg {arg}"));
    bench.ok(&format!("append message --sender bob --body '{yes}'"));
    format!(
        "concierge relay --turn {turn} --verb {verb} --arg {arg} --sender ann --body '{ask}' \
         --affirm-sender bob --affirm-body '{yes}'"
    )
}

/// Appends messages that ask for nothing. Every 1,024 events are sealed into a block.
fn chatter(bench: &Bench, count: usize) {
    let line = |index| format!("{}\n", json!({"sender": "cat", "body": format!("lunch {index}")}));
    bench.write("chatter.jsonl", (0..count).map(line).collect::<String>());
    bench.ok("append --file chatter.jsonl");
}

fn head(bench: &Bench) -> u64 {
    rows(bench, "query --since head")[0]["seq"].as_u64().unwrap()
}

fn rows(bench: &Bench, line: &str) -> Vec<Value> {
    json_lines(&bench.ok(&format!("{line} --format jsonl")).stdout)
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// Keeps a checkpoint in `checkpoint`, and its key in `key`.
fn sign(bench: &Bench) {
    bench.write("checkpoint", bench.ok("checkpoint").stdout);
    bench.write("key", bench.ok("checkpoint --verifier-key").stdout);
}

#[track_caller]
fn assert_says(ran: &Ran, code: i32, words: &str) {
    let has_words = ran.stdout.contains(words) || ran.stderr.contains(words);
    assert!(ran.code == code && has_words, "expected exit {code} and `{words}`: {ran:?}");
}

/// Every path under `dir`, with its bytes if it is a file.
fn tree(dir: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(tree(&path));
        }
        found.insert(path.clone(), fs::read(path).ok());
    }
    found
}

fn copy_dir(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for (path, bytes) in tree(from) {
        let target = to.join(path.strip_prefix(from).unwrap());
        bytes.map_or_else(|| fs::create_dir(&target), |bytes| fs::write(&target, bytes)).unwrap();
    }
}

/// Keeps a directory read-only until it is dropped, so that an ordinary user can remove it then.
struct ReadOnly(PathBuf);

impl ReadOnly {
    fn make(dir: PathBuf) -> Self {
        let guard = Self(dir);
        guard.change_modes(|mode| mode & !0o222);
        guard
    }

    fn change_modes(&self, change: impl Fn(u32) -> u32) {
        for path in tree(&self.0).into_keys().chain([self.0.clone()]) {
            let mode = path.metadata().unwrap().permissions().mode();
            fs::set_permissions(path, fs::Permissions::from_mode(change(mode))).unwrap();
        }
    }
}

impl Drop for ReadOnly {
    fn drop(&mut self) {
        self.change_modes(|mode| mode | 0o200);
    }
}
