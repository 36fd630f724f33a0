//! The stored fold against the plainest one: every event from the first, with the archive in memory.

use std::{collections::BTreeSet, fs, path::Path};

use fastrand::Rng;

use super::*;
use crate::{
    Result,
    domains::{
        State,
        gate::CommandResult,
        notes::{Entry, Message},
        policy::Policy,
    },
    engine::{
        self, Archived, BLOCK_EVENTS, Caches, Log, Seq, Store, Term, apply, cache_version, encode,
        record_in,
    },
    time::Timestamp,
};

const PEOPLE: [&str; 2] = ["@alice:example.org", "@bob:example.org"];
const POLICY: &str = "[concierge]\nmaxMessageAgeSecs = 200000\nmaxMessagesPerTick = 40\n";
const HOUR_MILLIS: i64 = 3_600_000;

struct Plain<'a> {
    records: &'a [Record],
    archived: Archived<Weftlog>,
}

impl engine::Lookup<Weftlog> for Plain<'_> {
    fn event(&self, seq: Seq) -> Result<Option<Event>> {
        Ok(record_in(self.records, seq).map(|record| record.event.clone()))
    }

    fn archived(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        Ok(self.archived.get(key).cloned())
    }
}

impl engine::Archive<Weftlog> for Plain<'_> {
    fn put(&mut self, key: Key, value: Vec<u8>) {
        self.archived.insert(key, value);
    }
}

/// A busy room, whose agent and executor fall behind and catch up.
struct Traffic {
    ledger: Ledger,
    rng: Rng,
    now_millis: i64,
}

impl Traffic {
    fn play(path: &Path, seed: u64, events: usize) -> Ledger {
        let policy = POLICY.parse::<Policy>().unwrap().allow(PEOPLE).unwrap();
        let start: Timestamp = Timestamp::from_millis(1_770_000_000_000).unwrap();
        let ledger = Ledger::create_with_manual_clock(path, &policy, start).unwrap();
        let mut traffic = Self { ledger, rng: Rng::with_seed(seed), now_millis: start.millis() };
        traffic.flood("@loom_concierge what about", 200);
        traffic.flood("@loom_daemon watch", 200);
        while traffic.ledger.head().unwrap().0 < events as u64 {
            traffic.step();
        }
        traffic.ledger
    }

    /// Refusals are traffic too.
    fn submit(&mut self, request: Request) -> Receipt {
        self.ledger.submit(request).unwrap().unwrap_or_default()
    }

    fn message(&mut self, body: String) -> Message {
        Message::new(PEOPLE[self.rng.usize(..2)], body)
    }

    fn flood(&mut self, words: &str, count: usize) {
        let mut entry = |n| Entry::from(self.message(format!("{words} {}", n + 1)));
        let entries: Vec<Entry> = (0..count).map(&mut entry).collect();
        self.ledger.append_all(&entries).unwrap().unwrap();
    }

    fn step(&mut self) {
        // Back as well as forward, so that a day is left and returned to.
        let hours = self.rng.i64(-6..14);
        self.now_millis += hours * HOUR_MILLIS;
        self.ledger.set_time(Timestamp::from_millis(self.now_millis).unwrap()).unwrap();
        if hours < 0 {
            self.submit(Request::correct_clock());
        }
        let count = self.rng.usize(1..90);
        match self.rng.u8(..8) {
            0 => self.flood("@loom_concierge what about", count * 2),
            1 => self.flood("@loom_daemon watch", count),
            2 => (0..count).for_each(|_| self.execute()),
            3 => self.ledger.release(),
            _ => self.turn(),
        }
    }

    fn execute(&mut self) {
        if let Some((id, _)) = self.submit(Request::next_command()).started() {
            self.submit(Request::finish_command(id, CommandResult::Ok, "done"));
        }
    }

    fn turn(&mut self) {
        let (turn, target) = (format!("t{}", self.rng.u32(..)), self.rng.u8(1..9).to_string());
        let verb = if self.rng.bool() { "dispatch" } else { "cancel" };
        let ask = self.message(format!("@loom_concierge {verb} {target}"));
        let yes = self.message(format!("yes {target}"));
        for request in [
            Request::append(ask.clone()),
            Request::begin_turn(&turn),
            Request::listen(),
            Request::echo(verb, Some(&target)),
            Request::append(yes.clone()),
            Request::relay(&turn, verb, Some(&target), ask, Some(yes)),
        ] {
            if self.rng.u8(..12) > 0 {
                self.submit(request);
            }
        }
    }
}

/// Compares the state, and the archive at every key that is ever written. Gives those keys.
fn assert_folds_agree(ledger: &mut Ledger, rng: &mut Rng) -> BTreeSet<Key> {
    let session = ledger.session().unwrap();
    let (blocks, head) = (session.blocks(), session.head().seq);
    let records = session.log().read(Seq(1), head).unwrap();
    let edges = blocks.spans().iter().flat_map(|span| [span.last, span.last.next()]);
    let positions: BTreeSet<Seq> = (0..5).map(|_| Seq(rng.u64(1..=head.0))).chain(edges).collect();

    let (mut state, mut plain) =
        (State::default(), Plain { records: &records, archived: Archived::<Weftlog>::new() });
    let mut expected = Vec::new();
    for record in &records {
        apply(&mut state, &mut plain, &record.event).unwrap();
        if positions.contains(&record.seq()) {
            expected.push((record.seq(), encode(&state), plain.archived.clone()));
        }
    }
    let keys: BTreeSet<Key> = plain.archived.keys().cloned().collect();
    let archive_of = |past: &Lookup| -> Archived<Weftlog> {
        keys.iter().filter_map(|key| Some((key.clone(), past.archived(key).unwrap()?))).collect()
    };
    for (seq, state, archived) in expected {
        let fold = Fold::through(blocks, seq).unwrap();
        assert!(encode(&fold.state) == state, "the state differs at {seq}");
        assert!(archive_of(&fold.past(blocks, &[])) == archived, "the archive differs at {seq}");
    }
    assert!(encode(session.state()) == encode(&state), "the state differs at the head");
    assert!(archive_of(&session.past()) == plain.archived, "the archive differs at the head");
    keys
}

/// Leaves what another version would have: caches that mean nothing to this one.
fn spoil_caches(ledger: &mut Ledger, snapshot_bytes: usize, terms: usize) {
    ledger.release();
    let mut store =
        Store::<Weftlog>::open(&ledger.dir.store(), cache_version::<Weftlog>() ^ 1).unwrap();
    let mut snapshot = vec![0; snapshot_bytes];
    Rng::with_seed(0).fill(&mut snapshot);
    let terms: Vec<Term> = (0..terms).map(|n| Term::new(0, &[&n.to_le_bytes()])).collect();
    let caches =
        || Caches { archive: snapshot.clone(), snapshot: snapshot.clone(), terms: terms.clone() };
    while store.blocks.cached_blocks() < store.blocks.spans().len() {
        store.blocks.cache_next(caches()).unwrap();
    }
    store.close(false).unwrap();
}

#[test]
fn a_snapshot_and_the_tail_equal_a_fold_from_the_start_with_or_without_caches() {
    for seed in 0..2 {
        let (dir, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let mut ledger = Traffic::play(dir.path(), seed, 4 * BLOCK_EVENTS + 200);
        let keys = assert_folds_agree(&mut ledger, &mut rng);
        let count =
            |prefix| keys.iter().filter(|key| format!("{key:?}").starts_with(prefix)).count();
        for prefix in ["Page(Inbox", "Page(Outbox", "Usage", "Asked", "Affirmed"] {
            assert!(count(prefix) >= 2, "seed {seed} hardly reaches {prefix}");
        }

        let shown = ledger.show(None, None).unwrap();
        spoil_caches(&mut ledger, 20_000, 100);
        assert_eq!(assert_folds_agree(&mut ledger, &mut rng), keys);
        assert_eq!(ledger.show(None, None).unwrap(), shown);
        assert_eq!(ledger.verify().unwrap().problems, [""; 0]);
    }
}

#[test]
fn big_snapshots_and_index_merges_make_no_blobs() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger = Ledger::create(dir.path(), &Policy::default()).unwrap();
    let note = |n: usize| Entry::note("t", n.into()).key(n.to_string());
    ledger.append_all(&(0..8 * BLOCK_EVENTS).map(note).collect::<Vec<_>>()).unwrap().unwrap();
    let blobs = || fs::read_dir(dir.path().join("store/sled/blobs")).unwrap().count();
    spoil_caches(&mut ledger, 600_000, 30_000);
    assert_eq!(blobs(), 0);
    // Rebuilding goes through the merge again, over what the other version left.
    assert_eq!(ledger.verify().unwrap().problems, [""; 0]);
    assert_eq!((ledger.session().unwrap().blocks().cached_blocks(), blobs()), (8, 0));
}

#[test]
fn a_key_is_found_whether_it_came_before_the_filter_or_after() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger = Ledger::create(dir.path(), &Policy::default()).unwrap();
    let entry = |n: u64| Entry::from(Message::new("ann", "hello")).key(n.to_string());
    for (count, duplicates) in [(3000, 0), (6000, 3000), (6001, 6000)] {
        let done = ledger.append_all(&Vec::from_iter((0..count).map(entry))).unwrap().unwrap();
        assert_eq!((done.appended, done.duplicates), (count - duplicates, duplicates));
    }
    assert!(ledger.session().unwrap().blocks().key_filter.borrow().rules_out(Term::key("new")));
}
