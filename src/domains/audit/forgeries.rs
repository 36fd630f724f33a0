//! Ledgers whose hashes are valid and whose contents are not.

use serde_json::json;
use tempfile::TempDir;

use super::{erase::Erasure, query::Query, what_if::WhatIf};
use crate::{
    domains::{
        State,
        common::{Body, Fact, Ledger, Record, Request, Weftlog},
        desk::{DeskAsk, DeskRequest},
        gate::{Cited, Reading, Relay, read},
        notes::{Entry, Message},
        policy::Policy,
    },
    engine::{
        Anchor, Depth, Dir, Head, LOCK_TIMEOUT, Label, Log, Progress, Sender, Seq, Source, Store,
        StoreBuilder, Text, Trusted, Unsealed, Verification, cache_version, encode, export,
        repair_ledger,
    },
};

const ASK: &str = "@loom_concierge dispatch #42";
const YES: &str = "yes #42";

fn new_ledger() -> (TempDir, Ledger) {
    let dir = tempfile::tempdir().unwrap();
    let policy = "".parse::<Policy>().unwrap().allow(["ann", "bob"]).unwrap();
    let start = "2026-03-04T09:00:00Z".parse().unwrap();
    let ledger = Ledger::create_with_manual_clock(dir.path(), &policy, start).unwrap();
    (dir, ledger)
}

/// The events of an honest ledger.
struct History(Vec<Record>);

impl History {
    fn of(requests: impl IntoIterator<Item = Request>) -> Self {
        let (_dir, mut ledger) = new_ledger();
        for request in requests {
            ledger.submit(request).unwrap().unwrap();
        }
        Self(ledger.query(&Query::default()).unwrap().map(|row| row.unwrap().record).collect())
    }

    fn approved_dispatch() -> Self {
        let (ask, yes) = (Message::new("ann", ASK), Message::new("bob", YES));
        Self::of([
            Request::append(ask.clone()),
            Request::begin_turn("t1"),
            Request::echo("dispatch", Some("42")),
            Request::append(yes.clone()),
            Request::relay("t1", "dispatch", Some("42"), ask, Some(yes)),
        ])
    }

    fn seq_of(&self, kind_or_text: &str) -> Seq {
        let is_it = |record: &&Record| {
            record.event.kind() == kind_or_text || record.text() == Some(kind_or_text)
        };
        self.0.iter().find(is_it).unwrap().seq()
    }

    fn at(&mut self, seq: Seq) -> &mut Record {
        &mut self.0[seq.0 as usize - 1]
    }

    fn fact(&mut self, seq: Seq) -> &mut Fact {
        let Body::Input(input) = &mut self.at(seq).event.body else {
            panic!("{seq} is an outcome")
        };
        &mut input.fact
    }

    fn relay(&mut self) -> (Seq, &mut Relay) {
        let seq = self.seq_of("relay.requested");
        let Fact::Relay(relay) = self.fact(seq) else { unreachable!() };
        (seq, relay)
    }

    fn reading(&mut self, seq: Seq) -> &mut Reading {
        let Fact::Message(message) = self.fact(seq) else { panic!("{seq} is no message") };
        &mut message.reading
    }

    /// Changes a text and its commitment, and leaves its reading.
    fn reword(&mut self, seq: Seq, words: &str) {
        let text = Text { salt: Default::default(), words: words.into() };
        self.at(seq).event.commitments = vec![text.commitment()];
        self.at(seq).texts = vec![Some(text)];
    }

    /// A ledger of these events, on a fresh chain.
    fn forge(&self) -> crate::Result<(TempDir, Ledger)> {
        let guard = tempfile::tempdir().unwrap();
        let (dir, _lock) = Dir::claim(guard.path(), LOCK_TIMEOUT)?;
        let (mut builder, mut head) = (StoreBuilder::new(&dir.begin_store()?)?, Head::default());
        for Record { event, texts, .. } in &self.0 {
            let record = Record::from_raw(head.hash, encode(event), texts.clone())?;
            head = record.head();
            builder.push(record)?;
        }
        builder.finish()?.close()?;
        dir.install_store(Label::default())?;
        Ok((guard, Ledger::in_dir(dir)))
    }

    fn verify(&self) -> Verification {
        self.forge().unwrap().1.verify().unwrap()
    }
}

#[track_caller]
fn assert_fails(found: &Verification, problem: &str) {
    assert!(!found.ok && found.problems[0].contains(problem), "{problem}: {:?}", found.problems);
}

fn resting(found: &Verification) -> Vec<(&str, &[Seq])> {
    let commands = found.unchecked.commands.iter();
    commands.map(|resting| (resting.command.as_str(), resting.rests_on.as_slice())).collect()
}

#[test]
fn the_desks_readings_and_comparisons_are_checked_against_their_text() {
    let said = |text: &str| {
        let ask = DeskAsk::Request { text: text.into(), provider: None, emulate: false };
        Request::from(DeskRequest { sender: Sender::normalised("ann"), source: Source::Agent, ask })
    };
    let texts = ["teach: I use tabs", "teach: I use spaces", "deploy to production"];
    assert!(History::of(texts.map(said)).verify().ok);
    for (text, forged, problem) in [
        (texts[0], "teach: I use vim", "as their texts do not"),
        (texts[2], "don't deploy to production", "a reading that its text does not give"),
    ] {
        let mut history = History::of(texts.map(said));
        history.reword(history.seq_of(text), forged);
        assert_fails(&history.verify(), problem);
    }
}

#[test]
fn an_honest_history_verifies_on_a_fresh_chain() {
    let found = History::approved_dispatch().verify();
    assert!(found.ok && resting(&found).is_empty(), "{found:?}");
}

/// Long enough that some of its blocks are checked by other cores, and without being decoded.
fn many_blocks() -> (TempDir, Ledger) {
    let (dir, mut ledger) = new_ledger();
    let entries: Vec<_> = (0..13_000).map(|n| Message::new("ann", n.to_string()).into()).collect();
    ledger.append_all(&entries).unwrap().unwrap();
    (dir, ledger)
}

#[test]
fn a_change_deep_in_the_log_is_found_at_either_depth() {
    let (_dir, mut ledger) = many_blocks();
    let records = ledger.query(&Query::default()).unwrap().map(|row| row.unwrap().record);
    let (honest, seq) = (records.collect::<Vec<_>>(), Seq(11_000));
    let forged = |change: &dyn Fn(&mut History)| {
        let mut history = History(honest.clone());
        change(&mut history);
        history.forge().unwrap()
    };
    let (_dir, mut other_text) =
        forged(&|it| it.at(seq).texts[0].as_mut().unwrap().words.push('!'));
    let (_dir, mut no_text) = forged(&|it| it.at(seq).texts[0] = None);
    for depth in [Depth::Hashes, Depth::Decisions] {
        assert_fails(&other_text.verify_to(depth, None).unwrap(), "event 11000 has text that does");
        assert_fails(&no_text.verify_to(depth, None).unwrap(), "event 11000 is missing, and no");
    }
    let (_dir, mut misread) = forged(&|it| it.reword(seq, YES));
    assert_fails(&misread.verify().unwrap(), "event 11000 has a reading that its text does not");
}

#[test]
fn a_checkpoint_that_ends_inside_a_block_holds_by_hashes_alone() {
    let (_dir, mut ledger) = many_blocks();
    let checkpoint = ledger.checkpoint().unwrap();
    ledger.append_all(&vec![Message::new("ann", "later").into(); 2000]).unwrap().unwrap();
    let trusted = &Trusted::default();
    let anchor = Anchor { checkpoint: &checkpoint.note, trusted, skips_what_is_covered: false };
    let found = ledger.verify_to(Depth::Hashes, Some(anchor)).unwrap();
    assert_eq!((found.ok, found.checkpoint_size, found.events), (true, Some(13_002), 15_002));
}

#[test]
fn an_accepted_relay_with_no_yes_fails_though_its_hashes_hold() {
    let mut history = History::approved_dispatch();
    let (seq, relay) = history.relay();
    relay.affirmation = None;
    let (_dir, mut ledger) = history.forge().unwrap();
    assert!(ledger.verify_to(Depth::Hashes, None).unwrap().ok);
    let found = ledger.verify().unwrap();
    assert_fails(&found, &format!("event {seq} has outcomes that the rules do not give"));
    assert_fails(&found, "command.accepted -> authorization-required");
    assert_eq!(ledger.replay().unwrap().divergences[0].seq, seq);
}

#[test]
fn a_yes_that_is_not_in_the_log_fails() {
    for missing in [0, 1_000_000] {
        let mut history = History::approved_dispatch();
        let (seq, relay) = history.relay();
        relay.affirmation.as_mut().unwrap().message = Cited::Recorded(Seq(missing));
        assert_fails(&history.verify(), &format!("event {seq} has outcomes"));
    }
}

#[test]
fn an_ask_that_came_after_its_relay_fails() {
    let ask = Message::new("ann", "@loom_concierge unblock #7");
    let mut history = History::of([
        Request::append(ask.clone()),
        Request::begin_turn("t1"),
        Request::relay("t1", "unblock", Some("7"), ask.clone(), None),
        Request::append(ask),
    ]);
    let later = history.0.last().unwrap().seq();
    let (seq, relay) = history.relay();
    relay.origin = Cited::Recorded(later);
    for record in &mut history.0 {
        use crate::domains::common::Outcome::{CommandAccepted, RelayAccepted};
        match &mut record.event.body {
            Body::Outcome { outcome: RelayAccepted { origin, .. }, .. } => *origin = later,
            Body::Outcome { outcome: CommandAccepted { warrant, .. }, .. } => {
                warrant.asker.message = later;
            }
            _ => {}
        }
    }
    let found = history.verify();
    assert_fails(&found, &format!("event {seq} has outcomes"));
    assert_fails(&found, "origin-not-recorded");
}

#[test]
fn a_reading_that_the_text_does_not_give_fails() {
    let mut history = History::approved_dispatch();
    let yes = history.seq_of(YES);
    history.reword(yes, "no, not #42");
    assert_fails(&history.verify(), &format!("event {yes} has a reading that its text does not"));
}

#[test]
fn a_reader_version_that_falls_or_does_not_exist_fails() {
    for version in [1, 3] {
        let mut history = History::approved_dispatch();
        let yes = history.seq_of(YES);
        history.reading(yes).reader = version;
        assert_fails(&history.verify(), &format!("event {yes} names reader version {version}"));
    }
}

#[test]
fn text_that_is_missing_with_no_erasure_fails() {
    let mut history = History::approved_dispatch();
    let yes = history.seq_of(YES);
    history.at(yes).texts.fill(None);
    assert_fails(&history.verify(), &format!("the text of event {yes} is missing"));
}

#[test]
fn a_yes_from_the_agent_fails() {
    let mut history = History::approved_dispatch();
    let yes = history.seq_of(YES);
    let Body::Input(input) = &mut history.at(yes).event.body else { unreachable!() };
    input.source = Source::Agent;
    assert_fails(&history.verify(), &format!("event {yes} cannot come from the source"));
}

#[test]
fn a_stop_that_was_left_out_of_a_reading_fails() {
    let mut history = History::approved_dispatch();
    let yes = history.seq_of(YES);
    history.reword(yes, "stop");
    *history.reading(yes) = read::message("stop", Some("*"), Policy::default().vocabulary());
    let (found, problem) =
        (history.verify(), format!("event {yes} has a reading that its text does not"));
    assert!(found.problems.iter().any(|found| found.contains(&problem)), "{found:?}");
}

#[test]
fn reread_shows_what_a_false_reading_let_through() {
    let mut history = History::approved_dispatch();
    history.reword(history.seq_of(YES), "maybe #42");
    let (_dir, mut ledger) = history.forge().unwrap();
    assert!(ledger.replay().unwrap().divergences.is_empty());
    let reread = ledger.what_if(WhatIf { policy: None, reread: true }, None).unwrap().0;
    assert_eq!(reread.flips["command.accepted -> authorization-not-affirmative"], 1);
}

#[test]
fn an_erased_reading_is_reported_with_the_command_that_rests_on_it() {
    let history = History::approved_dispatch();
    let yes = history.seq_of(YES);
    let (_dir, mut ledger) = history.forge().unwrap();
    ledger.erase(&Erasure::Events(vec![yes]), "asked to").unwrap();
    let found = ledger.verify().unwrap();
    assert!(found.ok, "{found:?}");
    assert_eq!(found.unchecked.without_text, 1);
    assert_eq!(resting(&found), [("dispatch 42", &[yes][..])]);
    assert_eq!(found.erasures[0].reason.as_deref(), Some("asked to"));
}

/// Verifies a history that is sealed into one block, with caches that `forge` may change.
fn verify_sealed(forge: impl FnOnce(&mut State, &mut Unsealed<Weftlog>)) -> Verification {
    let (_dir, mut ledger) =
        History::of([Request::append(Message::new("ann", "hi"))]).forge().unwrap();
    let (mut state, mut unsealed) =
        (ledger.session().unwrap().state().clone(), Unsealed::default());
    let records = ledger.session().unwrap().log().read(Seq(1), Seq(3)).unwrap();
    records.iter().for_each(|record| unsealed.add(record));
    forge(&mut state, &mut unsealed);
    ledger.release();
    let mut store =
        Store::<Weftlog>::open(&ledger.dir.store(), cache_version::<Weftlog>()).unwrap();
    store.blocks.seal(records.len(), unsealed.caches(&state)).unwrap();
    store.close(false).unwrap();
    ledger.verify().unwrap()
}

#[test]
fn a_forged_snapshot_or_index_fails() {
    let honest = verify_sealed(|_, _| ());
    assert!(honest.ok, "{honest:?}");
    let wider =
        verify_sealed(|state, _| state.policy = state.policy.clone().allow(["eve"]).unwrap());
    assert_fails(&wider, "the caches at event 3 are not what its events give");
    let hidden = verify_sealed(|_, unsealed| *unsealed = Unsealed::default());
    assert_fails(&hidden, "the index is not what the events give");
}

#[test]
fn no_changed_byte_on_a_fresh_chain_makes_an_audit_panic_or_err() {
    let (honest, mut random) = (History::approved_dispatch(), fastrand::Rng::with_seed(1));
    let (mut tried, mut caught) = (0, 0);
    while tried < 40 {
        let mut history = History(honest.0.clone());
        let record = &mut history.0[random.usize(2..honest.0.len())];
        let mut raw = record.raw.clone();
        *random.choice(raw.iter_mut()).unwrap() = random.choice([0, 1, 2, 7, 250]).unwrap();
        let Ok(changed) = Record::from_raw(record.previous, raw, record.texts.clone()) else {
            continue;
        };
        *record = changed;
        let Ok((_dir, mut ledger)) = history.forge() else { continue };
        caught += u32::from(!ledger.verify().unwrap().ok);
        tried += 1;
    }
    assert!(caught > 20, "{caught}");
}

/// Such is the copy of a host that has heard of an erasure, and has yet to carry it out.
#[test]
fn restore_and_repair_destroy_a_text_that_outlived_its_erasure() {
    let (_dir, mut ledger) = new_ledger();
    let said = ledger.submit(Request::append(Message::new("bob", YES))).unwrap().unwrap().seq();
    let original = ledger.session().unwrap().record(said).unwrap();
    ledger.erase(&Erasure::Sender("bob".into()), "they asked").unwrap();
    let mut history =
        History(ledger.query(&Query::default()).unwrap().map(|row| row.unwrap().record).collect());
    *history.at(said) = original;
    let ((behind, mut ledger), scratch) = (history.forge().unwrap(), tempfile::tempdir().unwrap());
    let [file, restored, repaired] =
        ["export", "restored", "repaired"].map(|it| scratch.path().join(it));
    ledger.write_lines(std::fs::File::create(&file).unwrap(), true).unwrap();
    assert_eq!(ledger.session().unwrap().record(said).unwrap().text(), Some(YES));
    drop(ledger);

    let silent = || -> Progress { Box::new(|_, _| ()) };
    export::restore::<Weftlog>(&file, &restored, &silent()).unwrap();
    assert!(repair_ledger::<Weftlog>(behind.path(), &repaired, LOCK_TIMEOUT, silent()).unwrap().ok);
    for path in [restored, repaired] {
        let mut ledger = Ledger::open(path).unwrap();
        assert_eq!(ledger.session().unwrap().record(said).unwrap().text(), None);
        assert!(ledger.verify().unwrap().ok);
    }
}

#[test]
fn an_erasure_during_an_export_leaves_it_restorable() {
    /// Erases an event as the first bytes of the export go by.
    struct Interrupted(Option<Ledger>, Vec<u8>);

    impl std::io::Write for Interrupted {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            if let Some(mut other) = self.0.take() {
                other.erase(&Erasure::Events(vec![Seq(3)]), "meanwhile").unwrap();
            }
            self.1.write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let (dir, mut ledger) = new_ledger();
    let note = Entry::note("large", json!("x".repeat(1 << 17)));
    ledger.submit(Request::append(note)).unwrap().unwrap();
    let mut out = Interrupted(Some(Ledger::open(dir.path()).unwrap()), Vec::new());
    assert_eq!(ledger.write_lines(&mut out, true).unwrap(), Seq(4));
    let export = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&export, out.1).unwrap();
    let mut opened = export::open::<Weftlog>(export.path(), &ledger.progress).unwrap();
    assert_eq!(opened.verify().unwrap().erasures[0].events, [Seq(3)]);
}
