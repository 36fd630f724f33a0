//! Several hosts over one log in memory. One acts at a time, on a copy that may be far behind.

use std::{fs, path::Path};

use super::world::World;
use crate::{
    domains::common::Ledger,
    engine::{Head, Log, MemoryLog, Seq, Upstream, copy_ledger},
};

const OTHER_HOSTS: usize = 2;

impl World {
    /// Moves its ledger into a new log, and gives other hosts their copies.
    pub(super) fn share(&mut self) {
        let (mut log, head) = (MemoryLog::default(), self.ledger.head().unwrap());
        let records = self.ledger.session().unwrap().log().read(Seq(1), head).unwrap();
        log.append(Head::default(), records).unwrap().or_busy().unwrap();
        self.ledger.close();
        self.shared = Some(log);
        let copy = |host| {
            let path = self.path.with_extension(format!("host-{host}"));
            copy_ledger(&self.path, &path).unwrap();
            // All hosts have to make the same digests of calls.
            fs::copy(self.path.join("signing.key"), path.join("signing.key")).unwrap();
            self.open_host(&path)
        };
        self.idle_hosts = (0..OTHER_HOSTS).map(copy).collect();
        self.restart();
    }

    pub(super) fn open_host(&self, path: &Path) -> Ledger {
        let mut ledger = Ledger::open(path).unwrap();
        if let Some(log) = &self.shared {
            ledger.follow(Upstream::new(log.clone(), None, path.into()));
        }
        ledger
    }

    /// The next host has not looked at the log since it last acted, so it first decides on an old state.
    pub(super) fn change_host(&mut self) {
        let Some(log) = &self.shared else { return };
        let (head, next) = (log.head().unwrap(), self.rng.usize(..OTHER_HOSTS));
        std::mem::swap(&mut self.ledger, &mut self.idle_hosts[next]);
        self.path = self.ledger.dir.path().into();
        self.late_hosts += u64::from(self.ledger.session().unwrap().head() != head);
        self.move_clock(0);
    }

    /// Once they have caught up, all have the same events and the same texts.
    pub(super) fn assert_hosts_agree(&mut self) {
        let Some(log) = &self.shared else { return };
        let head = log.head().unwrap().seq;
        let records = log.read(Seq(1), head).unwrap();
        for host in self.idle_hosts.iter_mut().chain([&mut self.ledger]) {
            host.catch_up().unwrap();
            host.purge_if_due().unwrap();
            assert_eq!(host.head().unwrap(), head, "a copy ends elsewhere");
            let copied = host.session().unwrap().log().read(Seq(1), head).unwrap();
            for (copy, shared) in copied.iter().zip(&records) {
                assert_eq!(copy, shared, "a copy differs from the log");
            }
            assert_eq!(host.verify().unwrap().problems, [""; 0]);
        }
    }
}
