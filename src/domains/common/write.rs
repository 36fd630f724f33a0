//! What the ledger does with a request: which answers need no event, and which are recorded.

use super::{
    code::Code,
    domain::{Intake, IntakeContext},
    fact::Fact,
    machine::{Draft, Ledger, Record, Session, Weftlog},
    read_ahead::Readings,
    receipt::{Receipt, Refusal, Verdict},
    request::Request,
};
use crate::{
    Result,
    domains::{
        Ask,
        gate::{GateAsk, Utterance},
        notes::{Entry, EntryAsk, assign_keys},
        policy::PolicyAsk,
        requests::{self, Call, RequestId, RequestsAsk, Used},
    },
    engine::{KeyUse, Machine, Role, Seq, WriteRequest, Writer, encode},
    time::Timestamp,
};

/// What a request came to.
pub(crate) enum Written {
    /// Its events are the staged ones from this index on.
    Staged(usize),
    /// The events that it would have been.
    Rehearsed(Vec<Record>),
    /// This earlier event has its key and its content.
    Duplicate(Box<Record>),
    /// It looked for something to do and found nothing, which is not worth an event.
    Idle,
}

impl WriteRequest<Weftlog> for Request {
    type Reply = Verdict<Receipt>;

    fn stage(self, session: &mut Session, writer: Writer) -> Result<Verdict<Receipt>> {
        let mut is_masked = false;
        let written = match matches!(self.ask, Ask::Policy(PolicyAsk::ApplyPolicy(..))) {
            true => session.write_policy(self, writer, &mut is_masked)?,
            false => session.write(self, writer, &mut is_masked)?,
        };
        let verdict = match written {
            Ok(written) => session.receipt(&written, is_masked)?,
            Err(refusal) => Err(refusal),
        };
        match &verdict {
            Ok(receipt) => {
                tracing::info!(head = receipt.head().0, events = receipt.events().len(), "done")
            }
            Err(refusal) => tracing::info!(code = refusal.code.as_str(), "refused"),
        }
        Ok(verdict)
    }

    fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    fn text_bytes(&mut self) -> usize {
        self.ask.text_bytes() + self.following.iter().map(Entry::rough_bytes).sum::<usize>()
    }

    fn is_recorded(verdict: &Verdict<Receipt>) -> bool {
        verdict.as_ref().map_or_else(|refusal| refusal.seq.is_some(), |it| !it.events().is_empty())
    }

    fn is_masked(verdict: &Verdict<Receipt>) -> bool {
        verdict.as_ref().map_or_else(|refusal| refusal.is_masked, Receipt::is_masked)
    }

    fn read_ahead(&mut self, ledger: &mut Ledger, text_bytes: usize) -> Result<()> {
        ledger.read_ahead(self, text_bytes)
    }

    fn precondition(&self, session: &Session) -> Option<Verdict<Receipt>> {
        session.check_head(self.expected_head).err().map(Err)
    }
}

impl Session {
    /// Decides a request and stages its events. They are durable only after [`Session::flush`].
    pub(crate) fn write(
        &mut self,
        mut request: Request,
        writer: Writer,
        is_masked: &mut bool,
    ) -> Result<Verdict<Written>> {
        // Recording these would keep the release that knows only version 1 from opening the ledger.
        if matches!(request.ask, Ask::Requests(RequestsAsk::Call(_) | RequestsAsk::Vote { .. }))
            && !self.state().policy.rules().takes_requests()
        {
            let cause = "they need rules version 2; run `weftlog policy upgrade`";
            return Ok(Err(Refusal::new(Code::RequestsOff).because(Some(cause.into()))));
        }
        let is_poll = request.ask.is_poll();
        let lacks_the_room =
            !request.has_caught_up && request.needs_the_room(|| Ok(self.state().policy.rules()))?;
        let now = writer.wall.max(self.state().meta.now);
        let is_claim = matches!(request.ask, Ask::Gate(GateAsk::Claim { .. }));
        let clipped = request.clipped();
        // A tick would move the head, and a dry run records nothing.
        let ticks_first = !(request.is_dry_run || is_poll || request.expected_head.is_some())
            && matches!(request.ask, Ask::Requests(_) | Ask::Notes(_));
        // These can have nothing to record, and so no event to check the role against.
        if is_claim
            || matches!(request.ask, Ask::Policy(PolicyAsk::UpgradePolicy)) && !request.is_dry_run
        {
            let action = if is_claim { "take a command" } else { "upgrade the policy" };
            writer.caller.require(&[Role::Operator], action)?;
        }
        let mut following = self.following_drafts(&mut request)?;
        let Some(mut draft) = draft_of(self, request.ask, request.readings, now)? else {
            if is_claim {
                return Ok(Err(Refusal::new(Code::OutboxEmpty)));
            }
            return Ok(Ok(Written::Idle));
        };
        *is_masked = draft.is_masked || following.iter().any(|it| it.is_masked);
        assign_keys(writer.caller, &mut draft, &mut following);
        if !(request.is_dry_run && writer.caller.role == Role::Auditor) {
            Weftlog::check_write(self.state(), writer.caller, draft.source, &draft.fact)?;
        }
        if lacks_the_room && self.state().delivery.is_external() {
            return Ok(Err(self.lacks_the_room()));
        }
        if let Fact::Room(fact) = &draft.fact
            && !self.state().is_news(&self.past(), fact, now)?
        {
            return Ok(Ok(Written::Idle));
        }
        match self.earlier_use(&mut draft)? {
            Ok(Some(earlier)) => {
                return Ok(self
                    .check_repeats(earlier.seq(), &following)?
                    .map(|()| Written::Duplicate(Box::new(earlier))));
            }
            Ok(None) => {}
            Err(refusal) => return Ok(Err(refusal)),
        }
        for later in following.iter().filter_map(|it| it.key.as_deref()) {
            if let Some(earlier) = self.keyed(later)? {
                return Ok(Err(key_conflict(&earlier)));
            }
        }
        if let Err(refusal) = self.check_version(&draft, request.expected_version)? {
            return Ok(Err(refusal));
        }
        let earlier = draft.may_repeat.map(|seq| self.record(seq)).transpose()?;
        if let Some(earlier) =
            earlier.filter(|earlier| earlier.text().is_some() && draft.repeats(earlier))
        {
            return Ok(Ok(Written::Duplicate(Box::new(earlier))));
        }
        if ticks_first {
            self.stage_ticks(writer)?;
        }
        let is_policy = matches!(draft.fact, Fact::PolicyApplied { .. });
        let mut records = self.decide(draft, writer)?;
        if let Some(id) =
            uses_an_approval(&records).filter(|_| !request.has_caught_up && !request.is_dry_run)
            && self.state().delivery.is_external()
        {
            return Ok(Err(Refusal { request: Some(id.to_string()), ..self.lacks_the_room() }));
        }
        // An executor asks again and again while the clock or the room holds it up.
        let mut is_rehearsal = request.is_dry_run
            || is_claim && records.len() == 2 && refusal(&records).is_some()
            || only_waits(&records);
        // Refusals have no cap, so a long say that is refused is recorded by its opening.
        if let Some(code) = refusal(&records)
            && let Some(draft) = clipped
                .map(|ask| draft_of(self, ask.into(), Default::default(), now))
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
            following.into_iter().try_for_each(|draft| self.write_draft(draft, writer))?;
            if is_policy {
                self.stage_reviews(writer)?;
            }
            Written::Staged(first)
        }))
    }

    fn lacks_the_room(&self) -> Refusal {
        let cause = self.state().delivery.missing_configuration();
        Refusal::new(Code::TransportUnavailable).because(Some(cause))
    }

    pub(crate) fn check_head(&self, expected: Option<Seq>) -> Verdict<()> {
        let head = self.head().seq;
        match expected.filter(|expected| *expected != head) {
            Some(expected) => {
                Err(Refusal::new(Code::HeadMoved)
                    .saying(format!("the head is {head}, not {expected}")))
            }
            None => Ok(()),
        }
    }

    /// The earlier event that a draft repeats under its key.
    pub(crate) fn earlier_use(&self, draft: &mut Draft) -> Result<Verdict<Option<Record>>> {
        Ok(match self.check_key(draft)? {
            KeyUse::New => Ok(None),
            KeyUse::Duplicate(earlier) => Ok(Some(earlier)),
            KeyUse::Conflict(earlier) => Err(key_conflict(&earlier)),
        })
    }
}

fn refusal(records: &[Record]) -> Option<Code> {
    records.get(1)?.event.outcome()?.code()
}

/// Asking again is how a caller waits, which is not worth an event.
fn only_waits(records: &[Record]) -> bool {
    let is_call = records[0].event.fact().is_some_and(|fact| fact.extension::<Call>().is_some());
    let code = refusal(records).filter(|_| is_call && records.len() == 2);
    matches!(code, Some(Code::ApprovalRequired | Code::RequestSettled | Code::TransportUnavailable))
}

/// The earlier request that a tool call would use up. A no to it may be waiting in the room.
fn uses_an_approval(records: &[Record]) -> Option<RequestId> {
    records[0].event.fact()?.extension::<Call>()?;
    let used = records.iter().find_map(|record| record.event.outcome()?.extension::<Used>())?;
    (used.request.0 != records[0].seq()).then_some(used.request)
}

pub(crate) fn key_conflict(earlier: &Record) -> Refusal {
    let key = earlier.event.input().and_then(|input| input.key.as_deref()).unwrap_or_default();
    let message = format!("event {} has the key `{key}`, with other content", earlier.seq());
    Refusal::new(Code::KeyConflict).saying(message)
}

/// A message is the same whatever today's readers make of it.
pub(super) fn identity(fact: &Fact, at: Option<Timestamp>) -> Vec<u8> {
    match fact.utterance() {
        Some(Utterance { sender, to, room, .. }) => encode(&(at, true, sender, to, room)),
        None => encode(&(at, false, fact)),
    }
}

/// `None` when there is nothing to record.
pub(crate) fn draft_of(
    session: &Session,
    mut ask: Ask,
    mut readings: Readings,
    now: Timestamp,
) -> Result<Option<Draft>> {
    let is_masked = readings.is_masked.unwrap_or_else(|| ask.mask(&session.state().policy));
    let replies = match &ask {
        Ask::Notes(EntryAsk::Append(entry)) => Some(entry.replies.clone()),
        _ => None,
    };
    let mut draft = match readings.draft.take() {
        None => ask.draft(IntakeContext { session, readings: &readings, now })?,
        ready => ready,
    };
    if let Some((draft, replies)) = draft.as_mut().zip(replies) {
        requests::attach(session, draft, &replies)?;
        crate::domains::room::note_thread(session, draft, &replies)?;
    }
    Ok(draft.map(|draft| Draft { is_masked: draft.is_masked || is_masked, ..draft }))
}
