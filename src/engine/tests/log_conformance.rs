//! What every [`Log`] has to do. A new kind of log is one more line at the end.

use super::counter::{Counter, CounterOutcome};
use crate::{
    Error,
    adapters::postgres::{PostgresLog, Target, Upload},
    engine::{
        Charter, LOCK_TIMEOUT,
        event::Body,
        id::{Bytes, Seq},
        log::{Append, Log, MemoryLog},
        record::{Head, Record, Text},
        store::{Store, create_store},
    },
    time::Timestamp,
};

type AnyLog<'a> = &'a mut dyn Log<Counter>;

/// `count` events after `head`. Those of different `writers` differ.
fn chain(mut head: Head, count: u64, writer: u64) -> Vec<Record<Counter>> {
    let next = |_| {
        let body =
            Body::Outcome { cause: head.seq, outcome: CounterOutcome::Added { total: writer } };
        let text = Text { salt: Bytes([1; 16]), words: format!("é\0 after {}", head.seq) };
        let record = Record::after(head, Timestamp::default(), body, vec![text]);
        head = record.head();
        record
    };
    (0..count).map(next).collect()
}

fn append(log: AnyLog, count: u64) -> Vec<Record<Counter>> {
    let head = log.head().unwrap();
    let records = chain(head, count, 0);
    assert_eq!(log.append(head, records.clone()).unwrap(), Append::Done);
    records
}

fn starts_empty(log: AnyLog) {
    assert_eq!(log.head().unwrap(), Head::default());
    assert_eq!(log.read(Seq(1), Seq(0)).unwrap(), []);
}

fn gives_back_what_was_appended(log: AnyLog) {
    let records = [append(log, 1), append(log, 3), append(log, 0), append(log, 2)].concat();
    assert_eq!(log.head().unwrap(), records[5].head());
    assert_eq!(log.read(Seq(1), Seq(6)).unwrap(), records);
    assert_eq!(log.read(Seq(3), Seq(5)).unwrap(), records[2..5]);
}

fn keeps_an_erased_text_erased(log: AnyLog) {
    let mut records = chain(Head::default(), 2, 0);
    records[0].texts[0] = None;
    assert_eq!(log.append(Head::default(), records.clone()).unwrap(), Append::Done);
    assert_eq!(log.read(Seq(1), Seq(2)).unwrap(), records);
}

fn writes_nothing_for_the_loser_of_a_race(log: AnyLog) {
    let before = append(log, 2)[1].head();
    let winner = append(log, 1);
    assert_eq!(log.append(before, chain(before, 3, 1)).unwrap(), Append::HeadMoved);
    // The same number in another chain is not the head either.
    let rival = chain(before, 1, 1)[0].head();
    assert_eq!(log.append(rival, chain(rival, 1, 1)).unwrap(), Append::HeadMoved);
    assert_eq!(log.head().unwrap(), winner[0].head());
    assert_eq!(log.read(Seq(3), Seq(3)).unwrap(), winner);
}

fn takes_no_part_of_a_broken_chain(log: AnyLog) {
    let head = append(log, 1)[0].head();
    for missing in [0, 1] {
        let mut records = chain(head, 3, 0);
        records.remove(missing);
        assert!(matches!(log.append(head, records), Err(Error::Damaged(_))));
        assert_eq!(log.head().unwrap(), head);
    }
    append(log, 1);
}

fn fails_to_read_past_its_ends(log: AnyLog) {
    append(log, 2);
    for (first, last) in [(0, 1), (2, 3), (5, 6)] {
        assert!(matches!(log.read(Seq(first), Seq(last)), Err(Error::Damaged(_))));
    }
}

/// `with_new_log` runs a check on an empty log.
fn conforms(with_new_log: impl Fn(fn(AnyLog))) {
    let checks = [
        starts_empty,
        gives_back_what_was_appended,
        keeps_an_erased_text_erased,
        writes_nothing_for_the_loser_of_a_race,
        takes_no_part_of_a_broken_chain,
        fails_to_read_past_its_ends,
    ];
    checks.into_iter().for_each(|check| with_new_log(check));
}

#[test]
fn the_log_in_memory_conforms() {
    conforms(|check| check(&mut MemoryLog::default()));
}

#[test]
fn the_log_in_sled_conforms() {
    conforms(|check| {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("store");
        create_store(&path).unwrap();
        check(&mut Store::open(&path, 0).unwrap());
    });
}

#[test]
#[ignore = "it needs a database, which the end-to-end tests start"]
fn the_log_in_postgresql_conforms() {
    let target = Target::parse(&std::env::var("WEFTLOG_TEST_DATABASE").unwrap()).unwrap();
    conforms(|check| {
        Upload::drop_schema(&target).unwrap();
        let mut upload = Upload::begin(&target).unwrap().unwrap();
        upload
            .set_charter(
                &Charter { digest_key: [0; 32], restored_at: None, textless_through: None },
                &[],
            )
            .unwrap();
        upload.commit().unwrap();
        check(&mut PostgresLog::new(target.clone(), LOCK_TIMEOUT));
    });
}
