//! The one write path: a request becomes an input, `decide` gives its outcomes, and they are staged.

use std::cell::RefCell;

use super::{
    access::{Caller, Principal},
    draft::Draft,
    event::{Body, Input},
    id::{Bytes, Salt, Seq},
    ledger::Ledger,
    machine::{Lifecycle, Machine},
    record::{Head, Record, Text},
    session::Session,
    state::Context,
};
use crate::{Result, system::files::random, time::Timestamp};

/// A larger step back of the wall clock is not absorbed.
pub(super) const CLOCK_SLACK_SECS: u32 = 300;

/// Who writes, and what their wall clock says.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub caller: &'a Caller,
    pub wall: Timestamp,
}

/// What a caller submits to a ledger.
pub(crate) trait WriteRequest<M: Machine>: Clone + Send + 'static {
    type Reply: Send;

    /// Decides it, and stages whatever is to be recorded. The reply is held back until that is durable.
    fn stage(self, session: &mut Session<M>, writer: Writer) -> Result<Self::Reply>;

    fn is_dry_run(&self) -> bool {
        false
    }

    /// About how much text it carries, which counts against its caller's limits.
    fn text_bytes(&mut self) -> usize {
        0
    }

    /// Whether a reply stands for events, and so counts against those limits.
    fn is_recorded(_reply: &Self::Reply) -> bool {
        true
    }

    /// Whether a reply says that some of the text was masked.
    fn is_masked(_reply: &Self::Reply) -> bool {
        false
    }

    /// Slow work that comes first, and may leave the store free meanwhile.
    fn read_ahead(&mut self, _ledger: &mut Ledger<M>, _text_bytes: usize) -> Result<()> {
        Ok(())
    }

    /// The reply, if it is turned down before anything at all is written.
    fn precondition(&self, _session: &Session<M>) -> Option<Self::Reply> {
        None
    }
}

pub(crate) type ReplyOf<M> = <<M as Machine>::Request as WriteRequest<M>>::Reply;

impl<M: Machine> Session<M> {
    /// Stages an input whose key, if it has one, is known to be new.
    pub(crate) fn write_draft(&mut self, draft: Draft<M>, writer: Writer) -> Result<()> {
        M::check_write(self.state(), writer.caller, draft.source, &draft.fact)?;
        self.decide(draft, writer)?.into_iter().try_for_each(|record| self.stage(record))
    }

    /// The input, its outcomes and their follow-ups, as they would be recorded next.
    pub(crate) fn decide(&self, draft: Draft<M>, writer: Writer) -> Result<Vec<Record<M>>> {
        let state = self.state();
        let is_correction = M::lifecycle(&draft.fact) == Some(Lifecycle::ClockCorrected);
        let now = if is_correction { writer.wall } else { writer.wall.max(self.meta().now) };
        let stamp = Stamp {
            actor: &writer.caller.actor,
            now,
            clock_behind: writer.wall.plus_secs(CLOCK_SLACK_SECS) < now,
        };

        let record = stamp.input(self.head(), draft)?;
        let past = self.past();
        let outcomes = match record.event.input() {
            Some(input) => M::decide(Context::of(state, &past, &record.event), input)?,
            None => Vec::new(),
        };
        let follow_ups = M::follow_ups(self, &record, &outcomes)?;
        let (cause, mut head) = (record.seq(), record.head());
        let mut records = vec![record];
        for outcome in outcomes {
            records.push(stamp.outcome(head, cause, outcome));
            head = records[records.len() - 1].head();
        }
        for follow_up in follow_ups {
            records.push(stamp.input(head, follow_up)?);
            head = records[records.len() - 1].head();
        }
        Ok(records)
    }
}

/// Drawn many at a time, since each draw is a system call.
fn salt() -> Result<Salt> {
    thread_local!(static DRAWN: RefCell<Vec<[u8; 16]>> = const { RefCell::new(Vec::new()) });
    DRAWN.with_borrow_mut(|drawn| {
        loop {
            match drawn.pop() {
                Some(salt) => return Ok(Bytes(salt)),
                None => drawn.extend(random::<1024>()?.as_chunks().0),
            }
        }
    })
}

/// What every event of one write has in common.
struct Stamp<'a> {
    actor: &'a Principal,
    now: Timestamp,
    clock_behind: bool,
}

impl Stamp<'_> {
    fn input<M: Machine>(
        &self,
        head: Head,
        Draft { source, at, key, fact, texts, salt: mut first_salt, .. }: Draft<M>,
    ) -> Result<Record<M>> {
        let salted = texts
            .into_iter()
            .map(|words| Ok(Text { salt: first_salt.take().map_or_else(salt, Ok)?, words }));
        let input = Input {
            actor: self.actor.clone(),
            source,
            at,
            key,
            clock_behind: self.clock_behind,
            fact,
        };
        Ok(Record::after(
            head,
            self.now,
            Body::Input(Box::new(input)),
            salted.collect::<Result<_>>()?,
        ))
    }

    fn outcome<M: Machine>(&self, head: Head, cause: Seq, outcome: M::Outcome) -> Record<M> {
        Record::after(head, self.now, Body::Outcome { cause, outcome }, Vec::new())
    }
}
