//! Appending many entries: check them all, then write them a block at a time.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    entry::Entry,
    intake::{entry_draft, history_draft},
    key_survey::Survey,
    versions::Versions,
};
use crate::{
    Error, Result,
    domains::{
        common::{Draft, Ledger, Verdict},
        requests,
    },
    engine::{Role, Seq},
    system::ahead::Ahead,
};

/// Other cores mask and read this much at a time.
const BATCH_BYTES: usize = 64 << 10;

/// What a bulk append did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Appended {
    /// How many entries were new.
    pub appended: u64,
    /// How many repeated an earlier key and its content.
    pub duplicates: u64,
    /// The ledger's last event afterwards.
    pub head: Seq,
}

impl Ledger {
    /// Appends entries in order. If one is invalid or its key conflicts, none is appended.
    ///
    /// They are synced a block at a time, so a crash can leave the first part; with keys,
    /// appending them again adds only the rest.
    pub(crate) fn append_all(&mut self, entries: &[Entry]) -> Result<Verdict<Appended>> {
        self.load("entry", None, || Ok((1..).zip(entries.iter().cloned()).map(Ok)))
    }

    /// `entries` is called once for each pass, and numbers each entry as a `unit`, such as a line.
    pub(crate) fn load<I: Iterator<Item = Result<(u64, Entry)>>>(
        &mut self,
        unit: &str,
        expected_head: Option<Seq>,
        mut entries: impl FnMut() -> Result<I>,
    ) -> Result<Verdict<Appended>> {
        self.dir.check_writable()?;
        self.caller.require(&[Role::Operator], "append a file")?;
        let (keys, mut entries, skipped) = loop {
            let mut keys = match Survey::of(self, unit, &mut entries)? {
                Ok(keys) => keys,
                Err(refusal) => return Ok(Err(refusal)),
            };
            // The ledger is held from the first new entry on, and free to others until then.
            let (mut rest, mut skipped) = (entries()?.enumerate().peekable(), 0);
            while rest.next_if(|(index, _)| keys.is_known(*index)).is_some() {
                skipped += 1;
                self.give_way();
            }
            if keys.still_holds(self)? {
                break (keys, rest, skipped);
            }
        };
        self.take_turn()?;
        if let Err(refusal) = self.session()?.check_head(expected_head) {
            return Ok(Err(refusal));
        }
        let (policy, mut ahead) = (self.policy()?, Ahead::default());
        let (policy_seq, has_other_hosts) =
            (self.session()?.state().policy_seq, self.upstream.is_some());
        let mut bulk = Bulk::new(self)?;
        bulk.done.duplicates = skipped;
        loop {
            while ahead.has_room() && entries.peek().is_some() {
                let (mut batch, mut bytes) = (Vec::new(), 0);
                while bytes < BATCH_BYTES
                    && let Some((index, numbered)) = entries.next()
                {
                    let (_, entry) = numbered?;
                    bytes += entry.rough_bytes();
                    match keys.is_known(index) {
                        true => bulk.done.duplicates += 1,
                        false => batch.push(entry),
                    }
                }
                let policy = policy.clone();
                let read = move |entry| entry_draft(&policy, entry);
                ahead.push(move || batch.into_iter().map(read).collect::<Result<Vec<_>>>());
            }
            let Some(drafts) = ahead.pop() else { return bulk.finish().map(Ok) };
            for draft in drafts? {
                // Other hosts get their turn between two blocks.
                bulk.ledger.take_turn()?;
                if bulk.ledger.session()?.state().policy_seq != policy_seq {
                    let cause = format!(
                        "another host changed the policy after {} entries were appended; with keys, append them again",
                        bulk.done.appended
                    );
                    return Err(Error::Busy(cause));
                }
                let needs_lookup = draft
                    .key
                    .as_deref()
                    .is_some_and(|key| has_other_hosts || keys.is_repeated(key));
                if let Err(refusal) = bulk.push_draft(draft, needs_lookup)? {
                    return Ok(Err(refusal));
                }
            }
        }
    }
}

/// Entries on their way in. Dropping it discards those that are not yet durable.
pub(crate) struct Bulk<'a> {
    ledger: &'a mut Ledger,
    done: Appended,
    blocks_before: usize,
    versions: Versions,
}

impl<'a> Bulk<'a> {
    pub(crate) fn new(ledger: &'a mut Ledger) -> Result<Self> {
        ledger.dir.check_writable()?;
        ledger.resume_if_restored()?;
        let blocks_before = ledger.session()?.blocks().spans().len();
        Ok(Self { ledger, done: Appended::default(), blocks_before, versions: Versions::default() })
    }

    /// Adds an entry as inert history, and says whether it was new. Others may write between two.
    pub(crate) fn import(&mut self, entry: Entry) -> Result<Verdict<bool>> {
        self.ledger.take_turn()?;
        let session = self.ledger.session()?;
        let mut draft = history_draft(&session.state().policy, entry)?;
        let is_new = match self.versions.place(session, &mut draft)? {
            true => self.push_draft(draft, false)?,
            false => {
                self.done.duplicates += 1;
                (self.ledger.progress)(self.done.appended + self.done.duplicates, None);
                Ok(false)
            }
        };
        self.ledger.flush_and_give_way().map(|()| is_new)
    }

    fn push_draft(&mut self, mut draft: Draft, needs_lookup: bool) -> Result<Verdict<bool>> {
        let is_masked = draft.is_masked;
        let is_new = self.ledger.writing(|session, writer| {
            requests::attach(session, &mut draft, &Default::default())?;
            match if needs_lookup { session.earlier_use(&mut draft)? } else { Ok(None) } {
                Ok(None) => session.write_draft(draft, writer).map(|()| Ok(true)),
                earlier => Ok(earlier.map(|_| false)),
            }
        })?;
        self.ledger.masked_writes += u64::from(is_masked);
        self.done.appended += u64::from(is_new == Ok(true));
        self.done.duplicates += u64::from(is_new == Ok(false));
        (self.ledger.progress)(self.done.appended + self.done.duplicates, None);
        self.ledger.tidy()?;
        Ok(is_new)
    }

    pub(crate) fn finish(self) -> Result<Appended> {
        let (head, has_sealed) = self.ledger.writing(|session, _| {
            session.flush()?;
            Ok((session.head().seq, session.blocks().spans().len() > self.blocks_before))
        })?;
        if has_sealed {
            // sled does its recovery work at open; better now than in the next caller.
            self.ledger.after_commit(|ledger| ledger.replace_session(|session| session.reopen()));
        }
        Ok(Appended { head, ..self.done })
    }
}

impl Drop for Bulk<'_> {
    fn drop(&mut self) {
        if self.ledger.has_staged() {
            self.ledger.release();
        }
    }
}
