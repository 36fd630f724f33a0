//! Ledgers to hurt, and ways to tell what became of them.

use std::{
    fs::{self, File},
    ops::Range,
    path::{Path, PathBuf},
    process::{Child, Command, Output},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::json;
use weftlog::{Entry, Ledger, Policy, Request};

use crate::bench::{Bench, Ran};

pub const ALICE: &str = "@alice:example.org";
pub const BLOCK_EVENTS: u64 = 1024;
pub const MIB: usize = 1 << 20;
/// What sled's file is made of.
pub const SEGMENT_BYTES: usize = MIB / 2;
/// Only a hang takes this long.
const HANG: Duration = Duration::from_secs(120);

/// What the whole campaign multiplies the random trials by.
const FULL_SCALE: u64 = 50;

pub fn is_full() -> bool {
    std::env::var("WEFTLOG_FAULT_SCALE").is_ok_and(|scale| scale == "full")
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a number"))
}

pub fn rng() -> Rng {
    Rng::with_seed(setting("WEFTLOG_FAULT_SEED").unwrap_or(1))
}

pub fn trials(count: u64) -> Range<u64> {
    0..count * if is_full() { FULL_SCALE } else { setting("WEFTLOG_FAULT_SCALE").unwrap_or(1) }
}

/// `count` trials of them, or all in the whole campaign.
pub fn sample<T>(rng: &mut Rng, all: Vec<T>, count: u64) -> Vec<T> {
    if is_full() { all } else { rng.choose_multiple(all, trials(count).count()) }
}

/// Text that hardly compresses, so that it takes up room in sled.
pub fn noise(rng: &mut Rng, bytes: usize) -> String {
    let mut text = vec![0; bytes];
    blake3::Hasher::new().update(&rng.u64(..).to_le_bytes()).finalize_xof().fill(&mut text);
    text.iter_mut().for_each(|byte| *byte = b'a' + (*byte & 15) + (*byte >> 7) * 10);
    String::from_utf8(text).unwrap()
}

/// A note is exactly one event.
pub fn note(rng: &mut Rng, bytes: usize) -> Entry {
    Entry::note("filler", json!(noise(rng, bytes))).key(format!("k{}", rng.u64(..)))
}

pub fn append(ledger: &mut Ledger, entry: Entry) {
    ledger.submit(Request::append(entry)).unwrap().unwrap();
}

pub fn fill_to(ledger: &mut Ledger, rng: &mut Rng, head: u64, bytes: usize) {
    let notes: Vec<Entry> = (ledger.head().unwrap().0..head).map(|_| note(rng, bytes)).collect();
    ledger.append_all(&notes).unwrap().unwrap();
}

/// JSON Lines of notes with the keys `PREFIX0`, `PREFIX1` and so on.
pub fn note_lines(prefix: &str, numbers: Range<u64>) -> String {
    let line = |n| json!({"kind": "note", "topic": "t", "data": n, "key": format!("{prefix}{n}")});
    numbers.map(|n| format!("{}\n", line(n))).collect()
}

/// The last event that sled alone has: the base in the journal's header.
pub fn journal_base(ledger: &Path) -> u64 {
    u64::from_le_bytes(fs::read(ledger.join("store/journal")).unwrap()[8..16].try_into().unwrap())
}

impl Bench {
    /// With a ledger of two events, which allows Alice.
    pub fn with_new_ledger() -> Self {
        let bench = Self::empty();
        Ledger::create(bench.ledger_dir(), &Policy::default().allow([ALICE]).unwrap()).unwrap();
        bench
    }

    pub fn ledger_dir(&self) -> PathBuf {
        self.dir().join(".weftlog")
    }

    pub fn open_ledger(&self) -> Ledger {
        Ledger::open(self.ledger_dir()).unwrap()
    }

    /// The head of a ledger that has to verify.
    pub fn verified_head(&self) -> u64 {
        self.ok("verify --json").json()["head"].as_u64().unwrap()
    }

    /// Like [`Bench::run`], but a hang fails the test.
    pub fn run_to_end(&self, mut command: Command) -> Ran {
        let (stdout, stderr) = (self.dir().join("stdout"), self.dir().join("stderr"));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let mut child = command.spawn().unwrap();
        assert!(!kill_after(&mut child, HANG), "{command:?} hangs");
        let (stdout, stderr) = (fs::read(stdout).unwrap(), fs::read(stderr).unwrap());
        Output { status: child.wait().unwrap(), stdout, stderr }.into()
    }
}

/// Says whether the child was still running then.
pub fn kill_after(child: &mut Child, limit: Duration) -> bool {
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        let Some(left) = limit.checked_sub(started.elapsed()) else {
            child.kill().unwrap();
            return true;
        };
        thread::sleep(left.min(Duration::from_millis(2)));
    }
    false
}
