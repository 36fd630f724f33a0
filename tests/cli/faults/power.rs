//! Simulated power cuts: each write is torn between copies of the files from before and after it.

use std::collections::BTreeSet;

use fastrand::Rng;
use weftlog::{Entry, Ledger};

use super::{
    image::{DB, HEAD, Image, JOURNAL, SNAPSHOT_PREFIX, torn},
    support::{BLOCK_EVENTS, MIB, SEGMENT_BYTES, append, fill_to, journal_base, note, rng, trials},
};
use crate::bench::Bench;

/// The files as a power cut left them, and the heads that recovery may come to.
struct Cut {
    during: &'static str,
    image: Image,
    heads: [u64; 2],
}

/// A ledger in use, whose every step yields the cuts that could have interrupted it.
struct Rig {
    bench: Bench,
    ledger: Ledger,
    /// Draws the history. Tears have their own, since sled's layout differs from run to run.
    rng: Rng,
    tears: Rng,
    /// What the head file may still hold, since it is synced only at close.
    unsynced_heads: Vec<Vec<u8>>,
    cuts_per_write: u64,
    cuts_survived: u64,
    segments_reused: usize,
}

impl Rig {
    fn new(cuts_per_write: u64) -> Self {
        let bench = Bench::with_new_ledger();
        Self {
            ledger: bench.open_ledger(),
            bench,
            rng: rng(),
            tears: rng().fork(),
            unsynced_heads: Vec::new(),
            cuts_per_write,
            cuts_survived: 0,
            segments_reused: 0,
        }
    }

    fn image(&mut self) -> Image {
        let image = Image::of(&self.bench.ledger_dir());
        self.unsynced_heads.push(image.file(HEAD).into());
        image
    }

    fn head(&mut self) -> u64 {
        self.ledger.head().unwrap().0
    }

    fn cuts(
        &mut self,
        during: &'static str,
        heads: [u64; 2],
        tear: impl Fn(&mut Rng) -> Image,
    ) -> Vec<Cut> {
        let cut = |_| {
            let mut head = self.tears.choice(&self.unsynced_heads).unwrap().clone();
            if self.tears.u8(..8) == 0 {
                head.fill(0);
            }
            Cut { during, image: tear(&mut self.tears).with(HEAD, head), heads }
        };
        (0..self.cuts_per_write).map(cut).collect()
    }

    fn sled_cuts(
        &mut self,
        during: &'static str,
        head: u64,
        before: &Image,
        after: &Image,
    ) -> Vec<Cut> {
        let (old, new) = (before.file(DB), after.file(DB));
        let segments = old.chunks_exact(SEGMENT_BYTES).zip(new.chunks_exact(SEGMENT_BYTES));
        self.segments_reused += segments.filter(|(old, new)| old[..20] != new[..20]).count();
        let synced = synced_states(old, new);
        self.cuts(during, [head; 2], |rng| {
            let write = rng.usize(1..synced.len());
            after.with(DB, torn(rng, &synced[write - 1], &synced[write]))
        })
    }

    /// The journal is synced before sled is touched, so those are two separate writes.
    fn append(&mut self, entry: Entry) -> Vec<Cut> {
        let (head, before) = (self.head(), self.image());
        append(&mut self.ledger, entry);
        let after = Image::of(&self.bench.ledger_dir());
        let mut cuts = self.cuts("a write to the journal", [head, head + 1], |rng| {
            before.with(JOURNAL, torn(rng, before.file(JOURNAL), after.file(JOURNAL)))
        });
        self.unsynced_heads.push(after.file(HEAD).into());
        if before.file(DB) != after.file(DB) {
            cuts.extend(self.sled_cuts("a seal", head + 1, &before, &after));
        }
        cuts
    }

    fn close(&mut self) -> Vec<Cut> {
        let (head, before) = (self.head(), self.image());
        self.ledger.release();
        let after = self.image();
        let cuts = self.sled_cuts("a close", head, &before, &after);
        self.unsynced_heads.clear();
        cuts
    }

    /// sled syncs a draft of its snapshot, renames it, and at once wipes the segments that the
    /// new snapshot has no use for. Nothing makes the rename reach the disk before the wiping.
    fn open(&mut self) -> Vec<Cut> {
        let before = self.image();
        let (head, after) = (self.head(), self.image());
        let Some(name) = after.snapshot() else { return Vec::new() };
        let (draft, snapshot) = (format!("{name}.generating"), after.file(name));
        // The first reads may write too, after a sync.
        let opened = synced_states(before.file(DB), after.file(DB)).swap_remove(1);
        let mut cuts = self.cuts("an open", [head; 2], |rng| {
            let wiped = before.with(DB, torn(rng, before.file(DB), &opened));
            match rng.u8(..5) {
                0 => before.with(&draft, torn(rng, &[], snapshot)),
                1 => wiped.with(name, snapshot),
                2 => wiped.without(SNAPSHOT_PREFIX).with(name, snapshot),
                3 => after.with(DB, wiped.file(DB)).with("store/journal.draft", [0; 100]),
                _ => wiped.with(&draft, snapshot),
            }
        });
        let image = before.with(DB, after.file(DB)).with(&draft, snapshot);
        cuts.push(Cut { during: "an open, with all but the rename done", image, heads: [head; 2] });
        cuts
    }

    /// Each cut has to verify with every acknowledged event, take a write, and keep it.
    fn check(&mut self, cuts: &[Cut]) {
        let scratch = Bench::empty();
        for Cut { during, image, heads } in cuts {
            let trial = format!("cut {}, during {during} at {heads:?}", self.cuts_survived);
            image.write_to(&scratch.ledger_dir());
            let mut ledger = scratch.open_ledger();
            let found = ledger.verify().unwrap_or_else(|error| panic!("{trial}: {error}"));
            assert!(found.ok && heads.contains(&found.head.0), "{trial}: {found:?}");
            append(&mut ledger, note(&mut self.tears, 10));
            ledger.release();
            let head = ledger.head().unwrap_or_else(|error| panic!("{trial}: {error}"));
            assert_eq!(head.0, found.head.0 + 1, "{trial}");
            self.cuts_survived += 1;
        }
    }

    fn survives(&mut self, step: impl FnOnce(&mut Self) -> Vec<Cut>) -> Vec<Cut> {
        let cuts = step(self);
        self.check(&cuts);
        cuts
    }

    fn survives_append(&mut self, bytes: usize) -> Vec<Cut> {
        let entry = note(&mut self.rng, bytes);
        self.survives(|rig| rig.append(entry))
    }

    /// Leaves sled with the only copy of the events so far, and the ledger open.
    fn rotate(&mut self) {
        for _ in 0..3 {
            append(&mut self.ledger, note(&mut self.rng, MIB / 2));
        }
        self.ledger.release();
        assert_eq!(self.head(), journal_base(&self.bench.ledger_dir()));
    }

    /// Lives on from a cut, so that later cuts fall on what recovery left.
    fn resume_from(&mut self, cut: &Cut) {
        self.ledger.release();
        cut.image.write_to(&self.bench.ledger_dir());
        self.unsynced_heads = vec![cut.image.file(HEAD).into()];
        assert!(cut.heads.contains(&self.head()));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        println!("{} cuts survived, {} segments reused", self.cuts_survived, self.segments_reused);
    }
}

/// sled's file at each of its syncs from `old` to `new`. A new segment's header names the place in
/// the log that was last synced; `DbFile` sees to that.
fn synced_states(old: &[u8], new: &[u8]) -> Vec<Vec<u8>> {
    let field = |at: usize| i64::from_le_bytes(new[at..at + 8].try_into().unwrap()) ^ i64::MAX;
    let starts = (0..new.len().saturating_sub(19)).step_by(SEGMENT_BYTES);
    let is_new = |at: &usize| old.get(*at..at + 20) != new.get(*at..at + 20);
    let (wiped, used): (Vec<_>, Vec<_>) = starts.partition(|at| field(at + 4) == i64::MAX);
    let syncs: BTreeSet<i64> =
        used.iter().copied().filter(is_new).map(|at| field(at + 12)).collect();
    let up_to = |synced: i64| {
        let mut bytes = old.to_vec();
        let written = used
            .iter()
            .filter_map(|at| Some((*at, usize::try_from(synced - field(at + 4)).ok()? + 1)));
        for (at, length) in written.chain(wiped.iter().map(|at| (*at, SEGMENT_BYTES))) {
            let end = new.len().min(at + length.min(SEGMENT_BYTES));
            bytes.resize(bytes.len().max(end), 0);
            bytes[at..end].copy_from_slice(&new[at..end]);
        }
        bytes
    };
    let between = syncs.into_iter().map(up_to).filter(|it| it != old && it != new);
    [old.to_vec()].into_iter().chain(between).chain([new.to_vec()]).collect()
}

fn has_seal(cuts: &[Cut]) -> bool {
    cuts.iter().any(|cut| cut.during == "a seal")
}

#[test]
fn a_young_ledger_survives_a_cut_in_any_write() {
    let mut rig = Rig::new(trials(5).end);
    for bytes in [10, 3000, 200_000] {
        rig.survives(Rig::open);
        rig.survives_append(bytes);
        rig.survives_append(bytes / 2);
        rig.survives(Rig::close);
    }
    assert_eq!(journal_base(&rig.bench.ledger_dir()), 0);
}

#[test]
fn seals_up_to_a_merge_of_the_index_survive_cuts() {
    let mut rig = Rig::new(0);
    rig.rotate();
    for block in 1..=8 {
        fill_to(&mut rig.ledger, &mut rig.rng, block * BLOCK_EVENTS - 1, 200);
        rig.cuts_per_write = trials(if block == 8 { 5 } else { 1 }).end;
        let entry = note(&mut rig.rng, 60);
        let mut cuts = rig.append(entry);
        cuts.retain(|cut| cut.during == "a seal");
        assert!(has_seal(&cuts));
        rig.check(&cuts);
    }
}

/// A seal frees the segments that held the tail, and the next open wipes them.
#[test]
fn the_open_after_a_seal_survives_a_cut() {
    let mut rig = Rig::new(trials(3).end);
    rig.rotate();
    (0..3).for_each(|_| append(&mut rig.ledger, note(&mut rig.rng, MIB - 2)));
    rig.ledger.release();
    rig.survives(Rig::open);
}

/// Large values make sled free, wipe and reuse segments, while it has the only copy of old events.
#[test]
fn cut_after_cut_on_a_rotated_journal_loses_nothing() {
    for round in trials(1) {
        let mut rig = Rig::new(2);
        rig.rng = Rng::with_seed(rig.rng.u64(..) ^ round);
        rig.rotate();
        let mut seals = 0;
        while seals < 2 || rig.segments_reused == 0 {
            let mut cuts = Vec::new();
            for _ in 0..rig.rng.u8(1..4) {
                let bytes = rig.rng.choice([100, 40_000, MIB / 2, MIB - 2, MIB - 2]).unwrap();
                cuts.extend(rig.survives_append(bytes));
            }
            cuts.extend(rig.survives(Rig::close));
            seals += u8::from(has_seal(&cuts));
            rig.survives(Rig::open);
            if rig.rng.u8(..3) == 0 {
                let cut = rig.rng.choice(&cuts).unwrap();
                rig.resume_from(cut);
            }
        }
    }
}
