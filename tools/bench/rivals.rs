//! What a team would use instead. Both are handed finished events, and run no readers and no rules.

use std::{fs::File, io::Write, path::Path};

use rusqlite::{Connection, OptionalExtension};

use super::Result;
use crate::domains::common::Record;

const TABLE: &str = "CREATE TABLE events (
    seq INTEGER PRIMARY KEY, kind TEXT, sender TEXT, turn TEXT, key TEXT,
    raw BLOB, texts BLOB, hash BLOB)";
const INDEXES: &str = "CREATE INDEX by_kind ON events (kind);
    CREATE INDEX by_sender ON events (sender) WHERE sender IS NOT NULL;
    CREATE INDEX by_turn ON events (turn) WHERE turn IS NOT NULL;
    CREATE UNIQUE INDEX by_key ON events (key) WHERE key IS NOT NULL";
const INSERT: &str = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
const SALT_BYTES: usize = size_of::<crate::engine::Salt>();

fn link(previous: &[u8; 32], raw: &[u8]) -> [u8; 32] {
    blake3::Hasher::new().update(previous).update(raw).finalize().into()
}

/// Each text as its length, its salt and its words.
fn texts_of(record: &Record) -> Vec<u8> {
    let mut bytes = Vec::new();
    for text in record.texts.iter().flatten() {
        bytes.extend(((SALT_BYTES + text.words.len()) as u32).to_le_bytes());
        bytes.extend(text.salt.0.iter().chain(text.words.as_bytes()));
    }
    bytes
}

pub(super) struct Sqlite {
    database: Connection,
    head: [u8; 32],
}

impl Sqlite {
    /// The indexes come after the first fill, which leaves them as small as they can be.
    pub(super) fn create(path: &Path, fill: impl FnOnce(&mut Self) -> Result) -> Result {
        Connection::open(path)?.execute_batch(&format!("PRAGMA journal_mode = WAL; {TABLE}"))?;
        let mut sqlite = Self::open(path)?;
        fill(&mut sqlite)?;
        Ok(sqlite.database.execute_batch(INDEXES)?)
    }

    pub(super) fn open(path: &Path) -> Result<Self> {
        let database = Connection::open(path)?;
        database.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -65536")?;
        let last = "SELECT hash FROM events ORDER BY seq DESC LIMIT 1";
        let head = database.query_row(last, [], |row| row.get(0)).optional()?.unwrap_or_default();
        Ok(Self { database, head })
    }

    pub(super) fn commit(&mut self, records: &[Record]) -> Result {
        self.database.prepare_cached("BEGIN")?.execute([])?;
        let mut insert = self.database.prepare_cached(INSERT)?;
        for record in records {
            let event = &record.event;
            self.head = link(&self.head, &record.raw);
            insert.execute((
                event.kind(),
                event.sender().map(|sender| sender.as_str()),
                event.turn().map(|turn| turn.as_str()),
                event.input().and_then(|input| input.key.as_deref()),
                &record.raw,
                texts_of(record),
                self.head,
            ))?;
        }
        self.database.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }

    /// One keyed row of an event's size.
    pub(super) fn append_note(self) -> Result {
        let (raw, no_turn) = ([0; 200], None::<&str>);
        let hash = link(&self.head, &raw);
        let row = ("note", "@user0:example.org", no_turn, hex::encode(hash), raw, [0; 0], hash);
        self.database.execute(INSERT, row)?;
        Ok(())
    }

    /// Checks the chain and each text's commitment, and counts the events.
    pub(super) fn verify(&self) -> Result<u64> {
        let mut select =
            self.database.prepare("SELECT raw, texts, hash FROM events ORDER BY seq")?;
        let (mut rows, mut head, mut count) = (select.query([])?, [0; 32], 0);
        while let Some(row) = rows.next()? {
            let (raw, mut texts) = (row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?);
            head = link(&head, raw);
            // An event opens with the count of its commitments, and then those.
            let mut commitments = raw[1..].chunks(32);
            let mut is_intact = head == row.get_ref(2)?.as_blob()?;
            while let Some((length, rest)) = texts.split_first_chunk() {
                let (salted, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
                is_intact &= commitments.next() == Some(blake3::hash(salted).as_bytes());
                texts = rest;
            }
            count += 1;
            if !is_intact {
                return Err(format!("SQLite's event {count} does not verify").into());
            }
        }
        Ok(count)
    }
}

pub(super) struct PlainFile {
    file: File,
    head: [u8; 32],
}

impl PlainFile {
    pub(super) fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: File::create(path)?, head: [0; 32] })
    }

    pub(super) fn commit(&mut self, records: &[Record]) -> Result {
        let mut bytes = Vec::new();
        for record in records {
            self.head = link(&self.head, &record.raw);
            bytes.extend([&record.raw, &texts_of(record), &self.head[..]].concat());
        }
        self.file.write_all(&bytes)?;
        Ok(self.file.sync_data()?)
    }
}
