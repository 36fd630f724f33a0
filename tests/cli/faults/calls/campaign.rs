//! One command, with something going wrong at each of its storage calls in turn.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
};

use fastrand::Rng;

use super::{
    disk::{Disk, Unsynced},
    shim::{self, Call, Fault, ROOT},
};
use crate::{
    bench::{Bench, Ran},
    faults::{
        image::Image,
        support::{SEGMENT_BYTES, is_full, rng, sample},
    },
};

/// The ledger that a scene's command writes or makes.
pub const LEDGER: &str = "disk/ledger";

pub struct Scene<'a> {
    /// The command, which gets `--json`.
    pub line: &'a str,
    /// Its exit code when nothing goes wrong.
    pub code: i32,
    /// The heads that it may leave, first to last. It makes the ledger if there is only one.
    pub heads: &'a [u64],
    /// What else has to hold of the files, given the head that it left.
    pub check: &'a dyn Fn(&Image, u64),
}

pub struct Campaign<'a> {
    scene: Scene<'a>,
    bench: &'a Bench,
    start: Image,
    /// The calls of a run in which nothing goes wrong.
    pub calls: Vec<Call>,
    /// How many events the next write adds.
    next_events: u64,
}

impl<'a> Campaign<'a> {
    /// Starts from what the bench has under [`ROOT`].
    pub fn rehearse(bench: &'a Bench, scene: Scene<'a>) -> Self {
        let start = Image::of(&bench.dir().join(ROOT));
        let mut campaign = Self { scene, bench, start, calls: Vec::new(), next_events: 0 };
        campaign.start.write_to(&campaign.root());
        let (ran, calls) = campaign.run_scene(None);
        assert_eq!(ran.code, campaign.scene.code, "{ran:?}");
        campaign.check_record(&calls);
        campaign.calls = calls;
        assert_eq!(campaign.verified_head(), campaign.last_head());
        campaign.next_events = seq_of(&campaign.write().0) - campaign.last_head();
        campaign
    }

    pub fn has_call(&self, name: &str, path_part: &str) -> bool {
        self.calls.iter().any(|call| call.name.starts_with(name) && call.path.contains(path_part))
    }

    /// Kills it after the last such call.
    pub fn kill_after(&self, name: &str, path_end: &str) {
        let is_wanted = |call: &Call| call.name == name && call.path.ends_with(path_end);
        self.inject(Fault::Kill, self.calls.iter().rposition(is_wanted).unwrap() + 2);
    }

    /// Fails each of sled's syncs in turn, at which it may panic.
    pub fn fail_each_sync_of_sled(&self) {
        let storage = self.calls.iter().filter(|call| !call.is_answer());
        let syncs =
            (1..).zip(storage).filter(|(_, it)| it.name == "fsync" && it.path.ends_with("sled/db"));
        let places: Vec<usize> = syncs.map(|(at, _)| at).collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| self.inject(Fault::Fail, at));
    }

    /// Fails each read of the start of a segment in turn. None may even call for a repair.
    pub fn fail_each_read_of_a_segment(&self) {
        let storage = self.calls.iter().filter(|call| !call.is_answer());
        let is_wanted = |call: &Call| {
            call.name == "pread64"
                && call.path.ends_with("sled/db")
                && call.offset.is_multiple_of(SEGMENT_BYTES)
        };
        for (at, _) in (1..).zip(storage).filter(|(_, call)| is_wanted(call)) {
            self.start.write_to(&self.root());
            let (ran, _) = self.run_scene(Some((Fault::Fail, at)));
            assert!([0, 3].contains(&ran.code), "call {at}: {ran:?}");
            self.carry_on(if ran.code == 0 { self.last_head() } else { self.scene.heads[0] });
        }
    }

    /// Runs every trial before it fails, so that one bug does not hide the next.
    pub fn run(&self) {
        let (mut failed, mut tally) = (Vec::new(), Vec::new());
        let mut rng = Rng::with_seed(rng().u64(..) ^ self.calls.len() as u64);
        let mut attempt = |name: String, trial: &mut dyn FnMut()| {
            if catch_unwind(AssertUnwindSafe(trial)).is_err() {
                eprintln!("that was {name}\n");
                failed.push(name);
            }
        };
        let storage = self.calls.iter().filter(|call| !call.is_answer());
        let numbered: Vec<(usize, &Call)> = (1..).zip(storage).collect();
        for fault in [Fault::Fail, Fault::Kill, Fault::Full] {
            let mut places = numbered.clone();
            // A kill or a full disk at a read comes to the same as at the next change.
            places.retain(|(_, call)| fault == Fault::Fail || call.effect != "none");
            let places = sample(&mut rng, places, 1);
            for &(at, call) in &places {
                attempt(format!("{fault:?} at call {at}, {call}"), &mut || self.inject(fault, at));
            }
            tally.push(format!("{} {fault:?}", places.len()));
        }
        let changes = self.calls.iter().enumerate().filter(|(_, call)| call.effect != "none");
        let cuts = sample(&mut rng, changes.collect(), 1);
        let tears = if is_full() { 3 } else { 1 };
        for &(index, call) in &cuts {
            let calls = &self.calls[..=index];
            let name = format!("a power cut after call {}, {call}", index + 1);
            attempt(name.clone(), &mut || self.cut(calls, Unsynced::Lost));
            for _ in 0..tears {
                attempt(format!("{name}, torn"), &mut || {
                    self.cut(calls, Unsynced::Mixed(&mut rng))
                });
            }
        }
        let (line, cuts) = (self.scene.line, cuts.len() * (1 + tears));
        println!("{line}: {} calls; {}, {cuts} power cuts", numbered.len(), tally.join(", "));
        assert!(failed.is_empty(), "{failed:#?}");
    }

    /// The power goes too, as soon as the next write is acknowledged. That catches a recovery that
    /// builds on what the interrupted command never synced.
    fn inject(&self, fault: Fault, at: usize) {
        self.start.write_to(&self.root());
        let (ran, mut calls) = self.run_scene(Some((fault, at)));
        self.check_record(&calls);
        let has_answered = ran.code == self.scene.code;
        let is_misread = has_failed_in_sled(&calls);
        let is_misnamed = ["is damaged", "is no ledger"].iter().any(|it| ran.stderr.contains(it));
        let is_reported = ran.code == 3 && (is_misread || !is_misnamed);
        assert!(
            has_answered || if fault == Fault::Kill { ran.code == -1 } else { is_reported },
            "{ran:?}"
        );
        let promised = if has_answered { self.last_head() } else { marked(&calls) };
        if is_misread && self.needed_repair(promised, &mut calls) {
            return;
        }
        let (head, later) = self.carry_on(promised);
        calls.extend(later);
        calls.truncate(calls.iter().rposition(|call| mark(call).is_some()).unwrap());
        self.disk_after(&calls).image(Unsynced::Lost).write_to(&self.root());
        assert_eq!(self.verified_head(), head, "after a power cut");
    }

    /// If the ledger is damaged, `repair` has to save every event.
    fn needed_repair(&self, promised: u64, calls: &mut Vec<Call>) -> bool {
        let run = |line| shim::run(self.bench, &format!("{line} --json --ledger {LEDGER}"), None);

        let (verified, verifying) = run("verify");
        calls.extend(verifying);
        if !verified.stderr.contains("weftlog repair") {
            return false;
        }
        let report = run("repair --output disk/repaired").0.json();
        let recovered = report["recovered"].as_u64().unwrap();
        let promised = promised.max(self.scene.heads[0]);
        assert!(report["ok"] == true && recovered >= promised, "{report}");
        println!("a failed read damaged sled, and repair saved every event");
        true
    }

    fn cut(&self, calls: &[Call], unsynced: Unsynced) {
        self.disk_after(calls).image(unsynced).write_to(&self.root());
        let has_answered = calls.iter().any(Call::is_answer);
        self.carry_on(if has_answered { self.last_head() } else { marked(calls) });
    }

    /// The ledger has to have what was promised, take a write, and verify. Gives its head then.
    fn carry_on(&self, promised: u64) -> (u64, Vec<Call>) {
        let (mut ran, mut calls) = self.write();
        if self.scene.heads.len() == 1 && promised == 0 && ran.stderr.contains("is no ledger") {
            let (again, making) = self.run_scene(None);
            assert_eq!(again.code, self.scene.code, "run again: {again:?}");
            let writing;
            (ran, writing) = self.write();
            calls.extend(making.into_iter().chain(writing));
        }
        let head = seq_of(&ran);
        let left = head - self.next_events;
        assert!(left >= promised && self.scene.heads.contains(&left), "{left}, of {promised}");
        (self.scene.check)(&Image::of(&self.root()), left);
        assert_eq!(self.verified_head(), head);
        (head, calls)
    }

    fn root(&self) -> PathBuf {
        self.bench.dir().join(ROOT)
    }

    fn last_head(&self) -> u64 {
        *self.scene.heads.last().unwrap()
    }

    fn run_scene(&self, fault: Option<(Fault, usize)>) -> (Ran, Vec<Call>) {
        shim::run(self.bench, &format!("{} --json", self.scene.line), fault)
    }

    fn check_record(&self, calls: &[Call]) {
        let mut modelled = self.disk_after(calls).image(Unsynced::Kept);
        modelled.0.retain(|name, _| !name.ends_with('/'));
        assert!(modelled == Image::of(&self.root()), "the shim missed a write");
    }

    fn write(&self) -> (Ran, Vec<Call>) {
        let line = format!("append note --topic next --data 1 --json --ledger {LEDGER}");
        shim::run(self.bench, &line, None)
    }

    fn verified_head(&self) -> u64 {
        let (ran, _) = shim::run(self.bench, &format!("verify --json --ledger {LEDGER}"), None);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.json()["head"].as_u64().unwrap()
    }

    fn disk_after(&self, calls: &[Call]) -> Disk {
        let mut disk = Disk::holding(&self.start);
        calls.iter().for_each(|call| disk.follow(call));
        disk
    }
}

/// sled may keep half of a batch after a read of its own fails. That can take a `repair` to undo.
fn has_failed_in_sled(calls: &[Call]) -> bool {
    let mut failed = calls.iter().filter(|call| call.effect == "fault");
    failed.any(|call| call.name == "pread64" && call.path.ends_with("sled/db"))
}

fn seq_of(ran: &Ran) -> u64 {
    assert_eq!(ran.code, 0, "the next write: {ran:?}");
    ran.json()["seq"].as_u64().unwrap()
}

/// The head that a call writes to the head file. A server would acknowledge it at that moment.
fn mark(call: &Call) -> Option<u64> {
    let seq = call.data.first_chunk().filter(|_| call.path == "ledger/store/head");
    seq.copied().map(u64::from_le_bytes)
}

fn marked(calls: &[Call]) -> u64 {
    calls.iter().filter_map(mark).max().unwrap_or(0)
}
