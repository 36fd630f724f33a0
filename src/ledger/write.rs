//! The one write path: request, input, `decide`, commit, and what is then said in the room.

use std::cell::RefCell;

use super::{
    Caller, Request, Role, Session,
    facet::Facet,
    intake::{self, Draft},
    receipt::{Refusal, Verdict},
    request::Ask,
    voice,
};
use crate::{
    Code, Result,
    event::{
        Body, Bytes, Fact, Head, Input, MailFact, Outcome, Record, Salt, Seq, Source, Text,
        Timestamp,
    },
    rules::{self, Context},
    store::files::random,
};

/// A larger step back of the wall clock is not absorbed.
const CLOCK_SLACK_SECS: u32 = 300;

/// Who writes, and what their wall clock says.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub caller: &'a Caller,
    pub wall: Timestamp,
}

/// What a request came to.
pub(super) enum Written {
    /// Its events are the staged ones from this index on.
    Staged(usize),
    /// The events that it would have been.
    Rehearsed(Vec<Record>),
    /// This earlier event has its key and its content.
    Duplicate(Box<Record>),
    /// It looked for something to do and found nothing, which is not worth an event.
    Idle,
}

impl Session {
    /// Decides a request and stages its events. They are durable only after [`Session::flush`].
    pub(super) fn write(&mut self, request: Request, writer: Writer) -> Result<Verdict<Written>> {
        let is_poll = matches!(
            request.ask,
            Ask::Listen
                | Ask::EndTurn
                | Ask::Narrate(_)
                | Ask::Mail { fact: MailFact::Next { .. }, .. }
        );
        let lacks_the_room =
            !request.has_caught_up && request.needs_the_room(|| Ok(self.state().policy.rules()))?;
        let now = writer.wall.max(self.state().now);
        let is_claim = matches!(request.ask, Ask::Claim { .. });
        let clipped = request.clipped();
        // These can have nothing to record, and so no event to check the role against.
        if is_claim || matches!(request.ask, Ask::UpgradePolicy) && !request.is_dry_run {
            let action = if is_claim { "take a command" } else { "upgrade the policy" };
            writer.caller.require(&[Role::Operator], action)?;
        }
        let Some(mut draft) = intake::draft(self, request.ask, request.readings, now)? else {
            if is_claim {
                return Ok(Err(Refusal::new(Code::OutboxEmpty)));
            }
            return Ok(Ok(Written::Idle));
        };
        if !(request.is_dry_run && writer.caller.role == Role::Auditor) {
            writer.caller.check_write(draft.source, &draft.fact)?;
        }
        let delivery = &self.state().delivery;
        if lacks_the_room && delivery.is_external() {
            let cause = format!(
                "this ledger's room is of the kind {}; name the configuration that has its `[room]`, \
                 with --config or WEFTLOG_CONFIG",
                delivery.carrier
            );
            return Ok(Err(Refusal::new(Code::TransportUnavailable).because(Some(cause))));
        }
        if matches!(&draft.fact, Fact::Room(fact) if !self.state().is_news(fact, now)) {
            return Ok(Ok(Written::Idle));
        }
        match self.check_key(&mut draft)? {
            Ok(Some(earlier)) => return Ok(Ok(Written::Duplicate(Box::new(earlier)))),
            Ok(None) => {}
            Err(refusal) => return Ok(Err(refusal)),
        }
        let earlier = draft.may_repeat.map(|seq| self.record(seq)).transpose()?;
        if let Some(earlier) =
            earlier.filter(|earlier| earlier.text().is_some() && draft.repeats(earlier))
        {
            return Ok(Ok(Written::Duplicate(Box::new(earlier))));
        }
        let mut records = self.decide(draft, writer)?;
        // An executor asks again and again while the clock or the room holds it up.
        let mut is_rehearsal =
            request.is_dry_run || is_claim && records.len() == 2 && refusal(&records).is_some();
        // Refusals have no cap, so a long say that is refused is recorded by its opening.
        if let Some(code) = refusal(&records)
            && let Some(draft) = clipped
                .map(|ask| intake::draft(self, ask, Default::default(), now))
                .transpose()?
                .flatten()
        {
            let shorter = self.decide(draft, writer)?;
            if refusal(&shorter) == Some(code) { records = shorter } else { is_rehearsal = true }
        }
        Ok(Ok(if is_poll && records.len() == 1 {
            Written::Idle
        } else if is_rehearsal {
            Written::Rehearsed(records)
        } else {
            let first = self.staged().len();
            records.into_iter().try_for_each(|record| self.stage(record))?;
            Written::Staged(first)
        }))
    }

    /// Stages an input whose key, if it has one, is known to be new.
    pub(super) fn write_draft(&mut self, draft: Draft, writer: Writer) -> Result<()> {
        writer.caller.check_write(draft.source, &draft.fact)?;
        self.decide(draft, writer)?.into_iter().try_for_each(|record| self.stage(record))
    }

    pub(super) fn check_head(&self, expected: Option<Seq>) -> Verdict<()> {
        let head = self.head().seq;
        match expected.filter(|expected| *expected != head) {
            Some(expected) => {
                Err(Refusal::new(Code::HeadMoved)
                    .saying(format!("the head is {head}, not {expected}")))
            }
            None => Ok(()),
        }
    }

    /// The event that has this idempotency key.
    pub(crate) fn keyed(&self, key: &str) -> Result<Option<Record>> {
        self.find_last(Facet::IdempotencyKey(key), |record| {
            record.event.input().is_some_and(|input| input.key.as_deref() == Some(key))
        })
    }

    /// The earlier event that a draft repeats. An import that differs gets a new version's key.
    pub(super) fn check_key(&self, draft: &mut Draft) -> Result<Verdict<Option<Record>>> {
        let Some(first_key) = draft.key.clone() else { return Ok(Ok(None)) };
        let mut key = first_key.clone();
        for version in 2_u64.. {
            match self.keyed(&key)? {
                None => break,
                Some(earlier) if draft.repeats(&earlier) => return Ok(Ok(Some(earlier))),
                Some(_) if draft.source == Source::Import => {
                    key = versioned_key(&first_key, version)
                }
                Some(earlier) => return Ok(Err(key_conflict(&earlier))),
            }
        }
        draft.key = Some(key);
        Ok(Ok(None))
    }

    /// The input, its outcomes, and the posts that tell the room about them.
    ///
    /// The posts share the commit's sync. For a room outside the ledger, they are then outgoing.
    fn decide(&self, draft: Draft, writer: Writer) -> Result<Vec<Record>> {
        let state = self.state();
        let is_correction = matches!(draft.fact, Fact::ClockCorrected {});
        let now = if is_correction { writer.wall } else { writer.wall.max(state.now) };
        let stamp = Stamp {
            actor: &writer.caller.actor,
            now,
            clock_behind: writer.wall.plus_secs(CLOCK_SLACK_SECS) < now,
        };

        let record = stamp.input(self.head(), draft)?;
        let past = self.past();
        let outcomes = match record.event.input() {
            Some(input) => rules::decide(Context::of(state, &past, &record.event), input)?,
            None => Vec::new(),
        };
        let posts = voice::posts(self, &record, &outcomes)?;
        let (cause, mut head) = (record.seq(), record.head());
        let mut records = vec![record];
        for outcome in outcomes {
            records.push(stamp.outcome(head, cause, outcome));
            head = records[records.len() - 1].head();
        }
        for post in posts {
            records.push(stamp.input(head, post)?);
            head = records[records.len() - 1].head();
        }
        Ok(records)
    }
}

fn refusal(records: &[Record]) -> Option<Code> {
    records.get(1)?.event.outcome()?.code()
}

pub(super) fn key_conflict(earlier: &Record) -> Refusal {
    let key = earlier.event.input().and_then(|input| input.key.as_deref()).unwrap_or_default();
    let message = format!("event {} has the key `{key}`, with other content", earlier.seq());
    Refusal::new(Code::KeyConflict).saying(message)
}

/// The key of an imported message's first, second or later version.
pub(crate) fn versioned_key(key: &str, version: u64) -> String {
    if version == 1 { key.into() } else { format!("{key} v{version}") }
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
    actor: &'a str,
    now: Timestamp,
    clock_behind: bool,
}

impl Stamp<'_> {
    fn input(
        &self,
        head: Head,
        Draft { source, at, key, fact, texts, .. }: Draft,
    ) -> Result<Record> {
        let salted = texts.into_iter().map(|words| Ok(Text { salt: salt()?, words }));
        let input = Input {
            actor: self.actor.into(),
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

    fn outcome(&self, head: Head, cause: Seq, outcome: Outcome) -> Record {
        Record::after(head, self.now, Body::Outcome { cause, outcome }, Vec::new())
    }
}
