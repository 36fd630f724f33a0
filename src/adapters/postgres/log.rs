//! The shared log in PostgreSQL.

use std::{
    cell::RefCell,
    marker::PhantomData,
    thread,
    time::{Duration, Instant},
};

use tokio_postgres::{Row, types::FromSql};

use super::{
    Target,
    connection::{Call, Failure, Link},
};
use crate::{
    Error, Result,
    engine::{
        Append, Bytes, Charter, Hash, Head, Lifecycle, Log, Machine, News, Record, Salt, Seq,
        SharedLog, Text, check_chain, decode, encode,
    },
    system::files::random,
    time::{Timestamp, system_time},
};

const LOOK_LIMIT: Duration = Duration::from_secs(3);
/// For a page of events, a turn, or a commit with all tries at learning what came of it.
const WORK_LIMIT: Duration = Duration::from_secs(15);
const RESEND_PAUSE: Duration = Duration::from_millis(100);

const TAKE_TURN: [Call; 2] = [("BEGIN", &[]), ("SELECT pg_advisory_xact_lock(2003134068, 1)", &[])];
const COMMIT: Call = ("COMMIT", &[]);
/// The time, the head, and the hash of event `$1`.
const STATUS: &str = "
    SELECT weftlog.millis(clock_timestamp()), head.seq, head.hash, (SELECT hash FROM weftlog.events WHERE seq = $1)
    FROM (SELECT) one LEFT JOIN (SELECT seq, hash FROM weftlog.events ORDER BY seq DESC LIMIT 1) head ON true";
/// Events after `$1` and up to `$2`: at most 4,096, and none past the one that completes 4 MiB.
const PAGE: &str = "
    SELECT seq, hash, raw, texts FROM (
        SELECT e.seq, e.hash, e.raw, t.texts, sum(octet_length(e.raw) + coalesce(octet_length(t.texts), 0))
            OVER (ORDER BY e.seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
        FROM weftlog.events e
        LEFT JOIN weftlog.texts t ON t.seq = e.seq AND t.seq > $1::bigint AND t.seq <= $1 + 4096
        WHERE e.seq > $1 AND e.seq <= least($2::bigint, $1 + 4096)
    ) page WHERE coalesce(bytes_before, 0) < 4194304 ORDER BY seq";
pub(super) const APPEND: &str =
    "SELECT weftlog.append($1, $2, $3, $4, $5, $6, $7, $8), weftlog.millis(clock_timestamp())";
pub(super) const ADD_VERIFIER_KEY: &str = "SELECT weftlog.add_verifier_key($1)";

pub(crate) struct PostgresLog<M> {
    link: RefCell<Link>,
    has_turn: bool,
    /// A synchronous commit of this process has come after this head.
    confirmed: Head,
    machine: PhantomData<M>,
}

/// Records as the arguments of `weftlog.append`.
#[derive(Default)]
pub(super) struct Columns<'a> {
    pub hashes: Vec<&'a [u8]>,
    pub raws: Vec<&'a [u8]>,
    pub texts: Vec<Option<Vec<u8>>>,
    pub erasures: Vec<i64>,
}

impl<'a> Columns<'a> {
    pub(super) fn of<M: Machine>(records: &'a [Record<M>]) -> Self {
        let mut columns = Self::default();
        for record in records {
            let texts: Vec<_> = record
                .texts
                .iter()
                .map(|slot| slot.as_ref().map(|it| (it.salt, &it.words)))
                .collect();
            columns.hashes.push(&record.hash.0);
            columns.raws.push(&record.raw);
            columns.texts.push(texts.iter().any(Option::is_some).then(|| encode(&texts)));
            let is_erasure = matches!(record.event.lifecycle(), Some(Lifecycle::Erased { .. }));
            columns.erasures.extend(is_erasure.then(|| number(record.seq())));
        }
        columns
    }
}

pub(super) fn number(seq: Seq) -> i64 {
    seq.0.try_into().unwrap_or(i64::MAX)
}

pub(super) fn field<'a, T: FromSql<'a>>(row: &'a Row, column: usize) -> Result<T> {
    row.try_get(column).map_err(|cause| Failure::Rejected(cause.to_string()).into())
}

fn hash_in(row: &Row, column: usize) -> Result<Option<Hash>> {
    Ok(field::<Option<&[u8]>>(row, column)?
        .map(|bytes| Bytes(bytes.try_into().unwrap_or([0xff; 32]))))
}

/// The records of a page that follows `previous`. Each has to give the hash that its row states.
fn records_of<M: Machine>(mut previous: Hash, rows: &[Row]) -> Result<Vec<Record<M>>> {
    let record = |row: &Row| {
        let seq: i64 = field(row, 0)?;
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::from(Failure::Rejected(format!("its event {seq} {cause}")))
        };
        let undecodable =
            |_| unusable(&"cannot be decoded: it was changed, or a later release wrote it");
        let mut record =
            Record::<M>::from_raw(previous, field(row, 2)?, Vec::new()).map_err(undecodable)?;
        let salted = field::<Option<&[u8]>>(row, 3)?
            .map(|bytes| decode::<Vec<Option<(Salt, String)>>>("a text", bytes));
        let salted = salted
            .transpose()
            .map_err(undecodable)?
            .unwrap_or_else(|| vec![None; record.event.commitments.len()]);
        record.texts =
            salted.into_iter().map(|slot| slot.map(|(salt, words)| Text { salt, words })).collect();
        if Some(record.hash) != hash_in(row, 1)? || !record.texts_match() {
            return Err(unusable(
                &"does not match its hash: it or the one before was changed or removed",
            ));
        }
        previous = record.hash;
        Ok(record)
    };
    rows.iter().map(record).collect()
}

impl<M: Machine> PostgresLog<M> {
    /// It connects when it is first used. No call takes longer than `limit`.
    pub(crate) fn new(target: Target, limit: Duration) -> Self {
        Self {
            link: Link::new(target, limit).into(),
            has_turn: false,
            confirmed: Head::default(),
            machine: PhantomData,
        }
    }

    fn call(&self, limit: Duration, calls: &[Call]) -> Result<Vec<Vec<Row>>> {
        Ok(self.link.borrow_mut().call(limit, calls)?)
    }

    /// The head and the hash that a row of [`STATUS`] gives.
    fn status(&self, row: &Row) -> Result<(Head, Option<Hash>)> {
        self.link.borrow_mut().clock = Some((field(row, 0)?, Instant::now()));
        let seq = Seq(field::<Option<i64>>(row, 1)?.unwrap_or(0) as u64);
        Ok((Head { seq, hash: hash_in(row, 2)?.unwrap_or_default() }, hash_in(row, 3)?))
    }

    pub(crate) fn charter(&self) -> Result<Charter> {
        let rows = self.call(
            LOOK_LIMIT,
            &[("SELECT digest_key, restored_at, textless_through FROM weftlog.ledger", &[])],
        )?;
        let malformed = || Error::from(Failure::Rejected("its table `ledger` was changed".into()));
        let row = rows[0].first().ok_or_else(malformed)?;
        let seq =
            |column| field::<Option<i64>>(row, column).map(|it| it.map(|seq| Seq(seq as u64)));
        let digest_key = field::<&[u8]>(row, 0)?.try_into().map_err(|_| malformed())?;
        Ok(Charter { digest_key, restored_at: seq(1)?, textless_through: seq(2)? })
    }

    pub(crate) fn add_verifier_key(&self, key: &str) -> Result<()> {
        self.call(WORK_LIMIT, &[(ADD_VERIFIER_KEY, &[&key])]).map(drop)
    }

    /// Sends an append until it learns what came of it. The function makes that safe.
    fn commit(&mut self, append: Call) -> Result<Append> {
        let link = self.link.get_mut();
        let (deadline, mut is_in_doubt) = (link.deadline(WORK_LIMIT), false);
        let mut calls = if std::mem::take(&mut self.has_turn) && link.is_open() {
            vec![append, COMMIT]
        } else {
            vec![append]
        };
        loop {
            match link.call_once(deadline, &calls) {
                Ok(rows) => {
                    link.clock = Some((field(&rows[0][0], 1)?, Instant::now()));
                    return Ok(if field(&rows[0][0], 0)? {
                        Append::Done
                    } else {
                        Append::HeadMoved
                    });
                }
                Err(failure @ (Failure::Unreachable(_) | Failure::Rejected(_))) if !is_in_doubt => {
                    return Err(failure.into());
                }
                Err(failure) if Instant::now() + RESEND_PAUSE >= deadline => {
                    let cause = Error::from(failure);
                    return Err(Error::Unavailable(format!(
                        "{cause}. The write is not acknowledged, and may yet turn out to be recorded"
                    )));
                }
                Err(_) if is_in_doubt => thread::sleep(RESEND_PAUSE),
                Err(_) => {}
            }
            (is_in_doubt, calls) = (true, vec![append]);
        }
    }
}

impl<M: Machine> Log<M> for PostgresLog<M> {
    fn head(&self) -> Result<Head> {
        Ok(self.status(&self.call(LOOK_LIMIT, &[(STATUS, &[&0_i64])])?[0][0])?.0)
    }

    fn append(&mut self, expected: Head, records: Vec<Record<M>>) -> Result<Append> {
        let head = check_chain(expected, &records)?;
        if records.is_empty() && self.confirmed == expected {
            self.end_turn();
            return Ok(if self.head()? == expected { Append::Done } else { Append::HeadMoved });
        }
        let (attempt, Columns { hashes, raws, texts, erasures }) =
            (i64::from_le_bytes(random()?), Columns::of(&records));
        // A host that was suspended has lost track of the time, and has to decide again.
        let believed = self.now().map_or_else(system_time, Ok)?.millis();
        let (seq, hash) = (number(expected.seq), &expected.hash.0[..]);
        let append = self.commit((
            APPEND,
            &[&seq, &hash, &attempt, &believed, &hashes, &raws, &texts, &erasures],
        ))?;
        (append == Append::Done).then(|| self.confirmed = head);
        Ok(append)
    }

    fn read(&self, first: Seq, last: Seq) -> Result<Vec<Record<M>>> {
        let (mut records, mut after) = (Vec::new(), first.previous());
        while first <= last && after < last {
            let (start, end) = (number(after), number(last));
            let rows = self.call(WORK_LIMIT, &[(STATUS, &[&start]), (PAGE, &[&start, &end])])?;
            let page = records_of::<M>(self.status(&rows[0][0])?.1.unwrap_or_default(), &rows[1])?;
            let next = page.last().filter(|_| first > Seq(0)).map(Record::seq);
            after = next.ok_or_else(|| {
                Error::damaged(format!("event {} is missing", first.min(after.next())))
            })?;
            records.extend(page);
        }
        Ok(records)
    }
}

impl<M: Machine> SharedLog<M> for PostgresLog<M> {
    fn news(&mut self, after: Head, takes_turn: bool) -> Result<News<M>> {
        let start = number(after.seq);
        let (status, page): (Call, Call) = ((STATUS, &[&start]), (PAGE, &[&start, &i64::MAX]));
        let calls =
            if takes_turn { &[TAKE_TURN[0], TAKE_TURN[1], status, page][..] } else { &[status] };
        // With no turn a read is waiting, so it first learns quickly whether there is an answer at all.
        let mut rows = self.call(if takes_turn { WORK_LIMIT } else { LOOK_LIMIT }, calls)?;
        self.has_turn |= takes_turn;
        let (head, hash_there) = self.status(&rows[if takes_turn { 2 } else { 0 }][0])?;
        let rows = match takes_turn {
            true => rows.remove(3),
            false if head.seq > after.seq => self.call(WORK_LIMIT, &[page])?.remove(0),
            false => Vec::new(),
        };
        let continues = hash_there.unwrap_or_default() == after.hash;
        let records = if continues { records_of(after.hash, &rows)? } else { Vec::new() };
        Ok(News { hash_there, head: head.seq, records })
    }

    fn end_turn(&mut self) {
        let link = self.link.get_mut();
        if std::mem::take(&mut self.has_turn) && link.is_open() {
            // If this fails the connection is closed, which ends the turn too.
            let _ = link.call_once(link.deadline(LOOK_LIMIT), &[COMMIT]);
        }
    }

    fn now(&self) -> Option<Timestamp> {
        self.link.borrow().now()
    }

    fn verifier_keys(&self) -> Result<Vec<String>> {
        let rows =
            self.call(LOOK_LIMIT, &[("SELECT key FROM weftlog.verifier_keys ORDER BY key", &[])])?;
        rows[0].iter().map(|row| field(row, 0)).collect()
    }
}
