//! Opening a store: sled, the journal and the head file each check the other two.
//!
//! sled can roll back silently to an earlier, validly chained state. So the log that comes out
//! of here reaches every head that was acknowledged, or nothing comes out.

use std::path::Path;

use super::{
    HEAD_FILE, JOURNAL_FILE, JOURNAL_KEPT_BYTES, SLED_DAMAGED_DIR, SLED_DIR, Store, batch,
    blocks::Blocks,
    journal::{Contents, Journal},
    mark::Mark,
    sled_files,
};
use crate::{
    Error, Result,
    engine::{machine::Machine, record::Head},
    system::files::{remove_dir_if_present, rename},
};

pub(super) fn open<M: Machine>(dir: &Path, cache_version: u32) -> Result<Store<M>> {
    let journal_path = dir.join(JOURNAL_FILE);
    let contents = Contents::read(&journal_path)?;
    let marked = Mark::read(&dir.join(HEAD_FILE))?;
    let journaled = contents.as_ref().map(Contents::head);
    let Some(promised) = marked.into_iter().chain(journaled).max_by_key(|head| head.seq) else {
        return Err(Error::damaged(
            "the journal and the head file are both unreadable, so nothing says where the log ends",
        ));
    };

    let complete = contents.as_ref().is_some_and(|journal| {
        journal.base == Head::default() && journal.head().seq == promised.seq
    });
    if contents.as_ref().is_some_and(|journal| journal.base != Head::default()) {
        sled_files::require_snapshot(&dir.join(SLED_DIR))?;
    }
    let mut blocks = open_sled(dir, cache_version, complete)?;
    let in_sled = blocks.head();
    if let Some(journal) = contents.as_ref().filter(|journal| journal.head().seq > in_sled.seq) {
        if journal.base.seq > in_sled.seq {
            return Err(missing(in_sled, journal.base));
        }
        tracing::debug!(after = in_sled.seq.0, "taking events from the journal");
        for payload in journal.payloads_after(in_sled) {
            let records = batch::decode("a journal frame", payload)?;
            blocks.extend(records.into_iter().filter(|record| record.seq() > in_sled.seq))?;
        }
    }
    let head = blocks.head();
    if head.seq < promised.seq {
        return Err(missing(head, promised));
    }
    if marked.into_iter().chain(journaled).any(|seen| seen.seq == head.seq && seen != head) {
        return Err(Error::damaged(format!("its files disagree about event {}", head.seq)));
    }

    let is_worth_keeping = |journal: &Contents| {
        journal.head() == head
            && (in_sled != head
                || journal.end() as u64 <= JOURNAL_KEPT_BYTES
                || !can_do_without(&blocks, journal))
    };
    let journal = match contents.filter(is_worth_keeping) {
        Some(contents) => Journal::resume(&journal_path, &contents)?,
        // sled has just reopened and taken a snapshot with everything in it.
        None => Journal::create(&journal_path, head, [])?,
    };
    let mark = Mark::open(&dir.join(HEAD_FILE))?;
    if marked != Some(head) {
        // A killed writer's last frame may be whole and yet unsynced.
        journal.sync()?;
        mark.set(head)?;
    }
    Ok(Store {
        dir: dir.into(),
        is_reopening: false,
        blocks,
        journal,
        mark,
        has_written: false,
        syncs_each_append: true,
        is_unsynced: false,
    })
}

/// `can_rebuild` says that the journal holds the whole log.
fn open_sled<M: Machine>(dir: &Path, cache_version: u32, can_rebuild: bool) -> Result<Blocks<M>> {
    let path = dir.join(SLED_DIR);
    // The log is short as yet, and damage that went unnoticed now could not be repaired later.
    let check = |blocks: Blocks<M>| blocks.check_all().map(|()| blocks);
    let opened = Blocks::open(&path, cache_version);
    match if can_rebuild { opened.and_then(check) } else { opened } {
        Err(Error::Damaged(cause)) if can_rebuild => {
            let aside = dir.join(SLED_DAMAGED_DIR);
            tracing::warn!("{cause}; rebuilding from the journal, and keeping {}", aside.display());
            remove_dir_if_present(&aside)?;
            rename(&path, &aside)?;
            Blocks::open(&path, cache_version)
        }
        result => result,
    }
}

/// The journal may be the last good copy of its events, so sled's is read before it is let go.
fn can_do_without<M: Machine>(blocks: &Blocks<M>, journal: &Contents) -> bool {
    let checked = blocks.check_after(journal.base.seq);
    checked.inspect_err(|cause| tracing::warn!("{cause}; keeping the journal")).is_ok()
}

fn missing(have: Head, through: Head) -> Error {
    let (first, last) = (have.seq.next(), through.seq);
    Error::damaged(format!("events {first} to {last} were acknowledged, and are missing"))
}

#[cfg(test)]
mod tests {
    use super::{
        super::{
            Caches,
            kv::{Changes, Key, Kv, Table},
        },
        *,
    };
    use crate::{
        engine::{
            event::Body,
            id::{Bytes, Seq},
            log::{Append, Log},
            record::{Record, Text},
            store::create_store,
            tests::counter::{Counter, CounterOutcome},
        },
        time::Timestamp,
    };

    /// Its one event is long enough that the next open would rotate the journal.
    fn add_block(dir: &Path) {
        let mut store = open::<Counter>(dir, 0).unwrap();
        let outcome = CounterOutcome::OverCap {};
        let text = Text { salt: Bytes::default(), words: "x".repeat(JOURNAL_KEPT_BYTES as usize) };
        let (head, body) = (store.head().unwrap(), Body::Outcome { cause: Seq(0), outcome });
        let record = Record::after(head, Timestamp::default(), body, vec![text]);
        store.append(head, vec![record]).and_then(Append::or_busy).unwrap();
        let (snapshot, archive, terms) = Default::default();
        store.blocks.seal(1, Caches { snapshot, archive, terms }).unwrap();
        store.close(false).unwrap();
    }

    #[test]
    fn the_journal_outlives_a_block_that_sled_cannot_give_back() {
        for (is_lost, base) in [(false, Seq(2)), (true, Seq(1))] {
            let scratch = tempfile::tempdir().unwrap();
            let dir = scratch.path().join("store");
            create_store(&dir).unwrap();
            (0..2).for_each(|_| add_block(&dir));
            if is_lost {
                let mut changes = Changes::default();
                changes.remove(Key(Table::Block, 1, 0), 0);
                Kv::open(&dir.join(SLED_DIR)).unwrap().apply(changes).unwrap();
            }
            assert_eq!(open::<Counter>(&dir, 0).unwrap().read(Seq(2), Seq(2)).is_err(), is_lost);
            let journal = Contents::read(&dir.join(JOURNAL_FILE)).unwrap().unwrap();
            assert_eq!((journal.base.seq, journal.head().seq), (base, Seq(2)));
        }
    }
}
