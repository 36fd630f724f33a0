//! All that a domain gets from the engine.

use serde_json::{Value, json};

use super::counter::{CAP, Count, Counter, CounterFact, CounterOutcome, add, create, total};
use crate::{
    Result,
    engine::{
        audit::{Revision, export},
        draft::Draft,
        event::Body,
        fold::BLOCK_EVENTS,
        id::Seq,
        ledger::{Doomed, Ledger, Progress},
        record::Record,
        state::Lookup,
    },
    time::Timestamp,
};

fn view(state: &Count, _: &dyn Lookup<Counter>, _: Timestamp) -> Result<Value> {
    Ok(json!({"total": state.total}))
}

#[test]
fn a_counter_is_appended_to_replayed_compared_and_verified() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger = create(dir.path());
    let count = BLOCK_EVENTS as u64 + 10;
    for number in 1..=count {
        assert_eq!(
            ledger.submit(add(2)).unwrap(),
            Some(CounterOutcome::Added { total: 2 * number })
        );
    }
    assert_eq!(ledger.submit(add(CAP)).unwrap(), Some(CounterOutcome::OverCap {}));
    let keyed = Draft { key: Some("once".into()), ..add(1) };
    assert!(ledger.submit(keyed.clone()).unwrap().is_some());
    assert_eq!(ledger.submit(keyed).unwrap(), None);
    drop(ledger);

    let mut ledger = Ledger::<Counter>::open(dir.path()).unwrap();
    assert_eq!(ledger.session().unwrap().blocks().spans().len(), 2);
    assert_eq!(total(&mut ledger), 2 * count + 1);
    let replay = ledger.replay().unwrap();
    assert_eq!((replay.decisions, replay.divergences.len()), (count + 2, 0));
    let head = ledger.head().unwrap();
    let diff = ledger.diff_points(Seq(3).into(), head.into(), &view).unwrap();
    assert_eq!(diff.changes, [json!({"op": "replace", "path": "/total", "value": 2 * count + 1})]);
    assert_eq!(diff.first_divergence, Some(Seq(5)));
    let found = ledger.verify().unwrap();
    assert_eq!((found.problems, found.events), (Vec::new(), head.0));
}

#[test]
fn verify_finds_an_outcome_that_the_counter_does_not_give() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger = create(dir.path());
    let forged = ledger.writing(|session, writer| {
        let input = session.decide(add(1), writer)?.remove(0);
        let body = Body::Outcome { cause: input.seq(), outcome: CounterOutcome::OverCap {} };
        let outcome = Record::after(input.head(), input.event.recorded_at, body, Vec::new());
        [input, outcome].into_iter().try_for_each(|record| session.stage(record))?;
        session.flush()
    });
    forged.unwrap();
    let problem = "event 2 has outcomes that the rules do not give (over-cap -> added)";
    assert_eq!(ledger.verify().unwrap().problems, [problem]);
}

#[test]
fn a_revision_of_its_history_is_replayed() {
    struct Doubled;
    impl Revision<Counter> for Doubled {
        fn revise(&mut self, record: &mut Record<Counter>, _: &Count) -> Result<()> {
            if let Body::Input(input) = &mut record.event.body
                && let CounterFact::Add { amount } = &mut input.fact
            {
                *amount *= 2;
            }
            Ok(())
        }
    }
    let dir = tempfile::tempdir().unwrap();
    let mut ledger = create(dir.path());
    for amount in [5, CAP / 2] {
        ledger.submit(add(amount)).unwrap();
    }
    let (diff, replay) = ledger.diff_revision(Some(Box::new(Doubled)), &view, |_| Ok(())).unwrap();
    assert_eq!(diff.changes[0]["value"], 10);
    assert_eq!(replay.flips["added -> over-cap"], 1);
}

#[test]
fn its_texts_are_erased_and_it_is_exported_and_restored() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger = create(&dir.path().join("ledger"));
    for amount in [7, 8] {
        ledger.submit(add(amount)).unwrap();
    }
    let doomed = Doomed { events: [Seq(2)].into(), through: Seq(5), takes_later: &|_, _| false };
    ledger.erase_texts(doomed, None, "they asked").unwrap();
    let mut lines = Vec::new();
    ledger.write_lines(&mut lines, true).unwrap();
    let text = String::from_utf8(lines).unwrap();
    assert!(!text.contains("7 more") && text.contains("8 more"), "{text}");

    let (file, progress): (_, Progress) = (dir.path().join("export"), Box::new(|_, _| ()));
    std::fs::write(&file, text).unwrap();
    let mut restored = export::restore(&file, &dir.path().join("restored"), &progress).unwrap();
    assert!(ledger.diff_ledgers(&mut restored, &view).unwrap().is_empty());
    assert_eq!(restored.submit(add(1)).unwrap(), Some(CounterOutcome::Added { total: 16 }));
    assert_eq!(restored.verify().unwrap().problems, [""; 0]);
}
