//! A log that several hosts write, as one of them sees it.
//!
//! A host decides on its own copy and appends at the head that it knows. While others are writing too,
//! it first takes a turn, which keeps them out until it has appended. So a busy host starves no other.

use std::{
    path::PathBuf,
    sync::Mutex,
    time::{Duration, Instant, UNIX_EPOCH},
};

use super::{Append, Leases, Log, check_chain};
use crate::{
    Error, Result,
    engine::{Hash, Head, Machine, Record, Seq},
    system::mutex::locked,
    time::Timestamp,
};

/// In a ledger's directory while its store has text that the shared log has erased.
pub(crate) const PURGE_DUE: &str = "purge.due";
/// Its time is when the copy was last known to be current.
const SEEN: &str = "shared.seen";
const NOTE_SEEN_EVERY: Duration = Duration::from_secs(1);
/// How long after another host's write it goes on taking turns.
const CONTENDED_FOR: Duration = Duration::from_millis(250);

/// An [`Log::append`] to it also ends a turn, destroys the texts that an erasure among the records names,
/// and with no records makes sure that the head is `expected` and durable.
pub(crate) trait SharedLog<M: Machine>: Log<M> + Send {
    /// With `takes_turn`, no other host can append until this one has, or has ended its turn.
    fn news(&mut self, after: Head, takes_turn: bool) -> Result<News<M>>;

    fn end_turn(&mut self);

    /// The time that all hosts go by, once it is known.
    fn now(&self) -> Option<Timestamp>;

    /// Those of every host, each of which signs its own checkpoints.
    fn verifier_keys(&self) -> Result<Vec<String>>;
}

pub(crate) struct News<M: Machine> {
    /// The log's hash for the event that they are after, if it has that event.
    pub hash_there: Option<Hash>,
    pub head: Seq,
    /// The next events, whose texts are checked. They may stop short of the head.
    pub records: Vec<Record<M>>,
}

pub(crate) struct Upstream<M: Machine> {
    log: Mutex<Box<dyn SharedLog<M>>>,
    pub leases: Option<Leases>,
    dir: PathBuf,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    /// Why the last call failed.
    outage: Option<String>,
    /// How the log and the copy part, if they do.
    fork: Option<String>,
    noted_seen: Option<Instant>,
    contended: Option<Instant>,
    /// The log's time, and when that was. It is kept here so that asking waits for no call.
    clock: Option<(Timestamp, Instant)>,
}

impl<M: Machine> Upstream<M> {
    /// `dir` is the directory of the ledger that is its copy.
    pub(crate) fn new(
        log: impl SharedLog<M> + 'static,
        leases: Option<Leases>,
        dir: PathBuf,
    ) -> Self {
        Self { log: Mutex::new(Box::new(log)), leases, dir, standing: Mutex::default() }
    }

    fn call<T>(&self, call: impl FnOnce(&mut dyn SharedLog<M>) -> Result<T>) -> Result<T> {
        let mut log = locked(&self.log);
        let (result, mut standing) = (call(&mut **log), locked(&self.standing));
        standing.outage = result.as_ref().err().map(Error::to_string);
        standing.clock = log.now().map(|now| (now, Instant::now()));
        result
    }

    pub(crate) fn head(&self) -> Result<Head> {
        self.call(|log| log.head())
    }

    pub(crate) fn verifier_keys(&self) -> Result<Vec<String>> {
        self.call(|log| log.verifier_keys())
    }

    pub(crate) fn now(&self) -> Option<Timestamp> {
        let (then, at) = locked(&self.standing).clock?;
        Timestamp::from_millis(then.millis() + at.elapsed().as_millis() as i64).ok()
    }

    /// The events after `own`, checked, and the log's head. `hash_of` gives the copy's own hashes.
    pub(in crate::engine) fn news(
        &self,
        own: Head,
        takes_turn: bool,
        hash_of: impl Fn(Seq) -> Result<Hash>,
    ) -> Result<(Vec<Record<M>>, Seq)> {
        let News { hash_there, head, records } = self.call(|log| {
            let news = log.news(own, takes_turn)?;
            let is_whole = (news.head <= own.seq || !news.records.is_empty())
                && check_chain(own, &news.records).is_ok();
            if is_whole || news.hash_there.unwrap_or_default() != own.hash {
                return Ok(news);
            }
            let cause =
                format!("the shared log's events after {} do not match their hashes", own.seq);
            Err(Error::Unavailable(cause))
        })?;
        if hash_there.unwrap_or_default() != own.hash {
            return Err(self.note_fork(own.seq, head, hash_of)?);
        }
        let mut standing = locked(&self.standing);
        standing.fork = None;
        standing.contended = records.last().map(|_| Instant::now()).or(standing.contended);
        drop(standing);
        (records.last().map_or(own.seq, Record::seq) >= head).then(|| self.note_current());
        Ok((records, head))
    }

    /// Each hash covers the one before, so the events that both have are a prefix.
    fn note_fork(
        &self,
        own: Seq,
        theirs: Seq,
        hash_of: impl Fn(Seq) -> Result<Hash>,
    ) -> Result<Error> {
        let (mut shared, mut unknown_through) = (0, own.min(theirs).0);
        while shared < unknown_through {
            let probe = Seq(shared.midpoint(unknown_through + 1));
            match self.call(|log| log.read(probe, probe))?[0].hash == hash_of(probe)? {
                true => shared = probe.0,
                false => unknown_through = probe.0 - 1,
            }
        }
        let lacking = match shared + 1 {
            first if first == own.0 => format!("event {own}"),
            first => format!("events {first} to {own}"),
        };
        let fork = format!(
            "this copy and the shared log have forked: the log lacks this copy's {lacking}, as after a failover \
             or a restore that dropped commits. The copy is kept as evidence, and takes no write; to go on, \
             join in a new directory with `weftlog init --shared URL`"
        );
        locked(&self.standing).fork = Some(fork.clone());
        Ok(Error::Unavailable(fork))
    }

    pub(in crate::engine) fn append(
        &self,
        expected: Head,
        records: Vec<Record<M>>,
    ) -> Result<Append> {
        let append = self.call(|log| log.append(expected, records))?;
        match append {
            Append::Done => self.note_current(),
            Append::HeadMoved => self.expect_others(),
        }
        Ok(append)
    }

    pub(in crate::engine) fn end_turn(&self) {
        locked(&self.log).end_turn();
    }

    /// Has the next writes take a turn, and so decide on all that is in the log.
    pub(in crate::engine) fn expect_others(&self) {
        locked(&self.standing).contended = Some(Instant::now());
    }

    pub(in crate::engine) fn is_contended(&self) -> bool {
        locked(&self.standing).contended.is_some_and(|at| at.elapsed() < CONTENDED_FOR)
    }

    pub(in crate::engine) fn note_current(&self) {
        let noted = &mut locked(&self.standing).noted_seen;
        if noted.is_none_or(|at| at.elapsed() > NOTE_SEEN_EVERY) {
            *noted = Some(Instant::now());
            // It is only for a message, so it needs no sync, and may fail.
            let _ = std::fs::write(self.dir.join(SEEN), "\n");
        }
    }

    pub(crate) fn fork(&self) -> Option<String> {
        locked(&self.standing).fork.clone()
    }

    /// Why the copy may be behind, unless the last look found it current.
    pub(crate) fn failure(&self) -> Option<String> {
        let standing = locked(&self.standing);
        standing.fork.clone().or(standing.outage.clone())
    }

    /// When the copy was last known to be current, by this machine's clock.
    pub(crate) fn last_current(&self) -> Timestamp {
        let modified = self.dir.join(SEEN).metadata().and_then(|it| it.modified()).ok();
        let since_epoch =
            modified.and_then(|it| it.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Timestamp::from_millis(since_epoch.as_secs() as i64 * 1000).unwrap_or_default()
    }

    /// What a reader is told while the copy may be behind.
    pub(crate) fn staleness(&self) -> Option<String> {
        if let Some(fork) = self.fork() {
            return Some(fork);
        }
        let (failure, at) = (self.failure()?, self.last_current());
        let secs = crate::time::system_time().map_or(0, |now| now.secs() - at.secs());
        Some(format!(
            "{failure}. This is the local copy, which may be stale: it was last current {secs} s ago, at {at}"
        ))
    }
}
