//! Two hosts, each with its own copy of one log.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use super::counter::{CAP, Counter, CounterOutcome, add, create, total};
use crate::{
    Error, Result,
    engine::{
        access::Caller,
        fold::BLOCK_EVENTS,
        id::Seq,
        ledger::{Ledger, copy_ledger},
        log::{Append, Log, MemoryLog, News, SharedLog, Upstream},
        record::{Head, Record},
    },
    time::Timestamp,
};

/// A log in which a rival's commit lands just before the next append.
#[derive(Clone, Default)]
struct Contested {
    log: MemoryLog<Counter>,
    rival: Arc<Mutex<Option<Vec<Record<Counter>>>>>,
}

impl Log<Counter> for Contested {
    fn head(&self) -> Result<Head> {
        self.log.head()
    }

    fn append(&mut self, expected: Head, records: Vec<Record<Counter>>) -> Result<Append> {
        if let Some(rival) = self.rival.lock().unwrap().take() {
            self.log.append(self.log.head()?, rival)?.or_busy()?;
        }
        self.log.append(expected, records)
    }

    fn read(&self, first: Seq, last: Seq) -> Result<Vec<Record<Counter>>> {
        self.log.read(first, last)
    }
}

impl SharedLog<Counter> for Contested {
    fn news(&mut self, after: Head, takes_turn: bool) -> Result<News<Counter>> {
        self.log.news(after, takes_turn)
    }

    fn end_turn(&mut self) {}

    fn now(&self) -> Option<Timestamp> {
        None
    }

    fn verifier_keys(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn two_hosts() -> (TempDir, Contested, [Ledger<Counter>; 2]) {
    let (dir, mut log) = (tempfile::tempdir().unwrap(), Contested::default());
    let paths = ["one", "two"].map(|name| dir.path().join(name));
    let created = create(&paths[0]).session().unwrap().log().read(Seq(1), Seq(1)).unwrap();
    assert_eq!(log.append(Head::default(), created).unwrap(), Append::Done);
    copy_ledger(&paths[0], &paths[1]).unwrap();
    let hosts = paths.map(|path| {
        let mut ledger = Ledger::open(&path).unwrap();
        ledger.follow(Upstream::new(log.clone(), None, path));
        ledger
    });
    (dir, log, hosts)
}

fn contest(log: &Contested, rival: &mut Ledger<Counter>, amount: u64) {
    let records = rival.writing(|session, writer| session.decide(add(amount), writer)).unwrap();
    *log.rival.lock().unwrap() = Some(records);
}

#[test]
fn the_loser_of_a_race_catches_up_and_decides_again() {
    let (_dir, log, [mut one, mut two]) = two_hosts();
    contest(&log, &mut two, CAP - 1);
    assert_eq!(one.submit(add(2)).unwrap(), Some(CounterOutcome::OverCap {}));
    assert_eq!(two.submit(add(1)).unwrap(), Some(CounterOutcome::Added { total: CAP }));
    assert!(one.wait_for_head(Seq(5), Duration::ZERO).unwrap());
    one.catch_up().unwrap();
    assert_eq!(one.verify().unwrap().head_hash, two.verify().unwrap().head_hash);
    assert_eq!(one.verify().unwrap().problems, [""; 0]);
}

#[test]
fn a_group_that_loses_a_race_is_decided_again() {
    let (_dir, log, [one, mut two]) = two_hosts();
    contest(&log, &mut two, CAP - 3);
    let (shared, _committer) = one.share().unwrap();
    let replies = thread::scope(|scope| {
        let submit = || shared.submit_blocking(Caller::user("ann".into()), None, add(1)).unwrap();
        [(); 8].map(|()| scope.spawn(submit)).map(|thread| thread.join().unwrap())
    });
    assert_eq!(replies.iter().filter(|it| **it == Some(CounterOutcome::OverCap {})).count(), 5);
    two.catch_up().unwrap();
    assert_eq!((total(&mut two), two.head().unwrap()), (CAP, Seq(19)));
}

#[test]
fn hosts_that_write_at_once_lose_no_write_and_make_none_twice() {
    let (_dir, _log, mut hosts) = two_hosts();
    let each = BLOCK_EVENTS as u64 / 2;
    thread::scope(|scope| {
        for host in &mut hosts {
            scope.spawn(|| (0..each).for_each(|_| _ = host.submit(add(1)).unwrap()));
        }
    });
    for host in &mut hosts {
        host.catch_up().unwrap();
        assert_eq!((total(host), host.verify().unwrap().problems), (2 * each, Vec::new()));
    }
}

#[test]
fn a_copy_that_the_log_does_not_continue_takes_no_write() {
    let (dir, _log, [mut one, mut two]) = two_hosts();
    Ledger::<Counter>::open(dir.path().join("one")).unwrap().submit(add(5)).unwrap();
    for _ in 0..3 {
        assert!(
            matches!(one.submit(add(1)), Err(Error::Unavailable(cause)) if cause.contains("have forked"))
        );
        two.submit(add(1)).unwrap();
    }
    assert_eq!(total(&mut one), 5);
}
