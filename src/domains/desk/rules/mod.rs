//! The front desk. Memories are hot state; each person's conversation is in the archive.
//!
//! Nothing here can produce a command, so no handler can stand in for one.

mod briefing;
mod guest;
mod memory;
mod route;

use std::collections::{BTreeMap, VecDeque};

pub(crate) use guest::Guest;
pub(crate) use memory::MemoryView;
use serde::{Deserialize, Serialize};

use self::memory::Memory;
use super::{
    events::{DeskFact, DeskOutcome, Ending, MemoryId, Scope},
    reading::{ErrorClass, ErrorReading},
};
use crate::{
    Result,
    domains::{
        common::{Archive, Context, Event, Fact, Key, Outcome, archive, push_recent},
        gate::{Command, CommandResult, Verb},
    },
    engine::{Sender, Seq, Source},
};

/// The first run of a handler, and two more.
const ATTEMPTS_MAX: u8 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DeskState {
    /// Users' and the project's.
    pub memories: BTreeMap<MemoryId, Memory>,
    failures_total: u64,
    failures: VecDeque<Command>,
}

pub(super) fn decide(cx: Context, fact: &DeskFact, source: Source) -> Result<Vec<Outcome>> {
    let sender = fact.sender();
    let guest = Guest::of(cx.lookup, sender)?;
    let visit = Visit { cx, sender, guest: &guest };
    let reported = |request, result, error: &Option<ErrorReading>| DeskOutcome::Reported {
        sender: sender.clone(),
        request,
        result,
        offers_issue: error.is_some_and(|error| error.class == ErrorClass::SystemLevel),
    };
    let outcome = match fact {
        DeskFact::Request(enquiry) => return visit.route(enquiry, source),
        DeskFact::Teach { scope, reading, kin, .. } => {
            return Ok(visit.teach(MemoryId(cx.seq), reading, kin, *scope));
        }
        DeskFact::Forget { id, as_operator, .. } => {
            return Ok(vec![visit.forget(*id, *as_operator)]);
        }
        DeskFact::Recall { matches, .. } => visit.recall(matches.as_deref()),
        DeskFact::Greet { .. } => visit.greet(),
        DeskFact::Close { .. } => visit.close(),
        DeskFact::Output { result, error, .. } => reported(None, *result, error),
        DeskFact::Attempt { request, number, is_repeatable, result, error, .. } => {
            let may_pass = error.is_some_and(|error| error.class == ErrorClass::Recoverable);
            if *result == Ending::Failed && may_pass && *is_repeatable && *number < ATTEMPTS_MAX {
                DeskOutcome::Retried { sender: sender.clone(), request: *request }
            } else {
                reported(Some(*request), *result, error)
            }
        }
    };
    Ok(vec![Outcome::Desk(outcome)])
}

/// One person at the desk, and all that a decision about them may depend on.
#[derive(Clone, Copy)]
struct Visit<'a> {
    cx: Context<'a>,
    sender: &'a Sender,
    guest: &'a Guest,
}

impl DeskState {
    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) -> Result<()> {
        match (event.fact(), event.outcome()) {
            (Some(Fact::Erased { events, .. }), _) => {
                events.iter().for_each(|seq| drop(self.memories.remove(&MemoryId(*seq))));
            }
            (Some(Fact::JobEnded { number, result: CommandResult::Failed }), _) => {
                self.note_failure(Command { verb: Verb::Dispatch, arg: Some(number.to_string()) });
            }
            (
                _,
                Some(Outcome::CommandFinished {
                    command,
                    result: CommandResult::Failed | CommandResult::TimedOut,
                    ..
                }),
            ) => {
                self.note_failure(command.clone());
            }
            (_, Some(Outcome::Desk(outcome))) => {
                self.remember(outcome, event);
                let mut guest = Guest::of(archive, outcome.sender())?;
                guest.apply(outcome, event, self.failures_total);
                archive::put(archive, Key::Guest(outcome.sender().clone()), &guest);
            }
            _ => {}
        }
        Ok(())
    }

    fn note_failure(&mut self, command: Command) {
        self.failures_total += 1;
        push_recent(&mut self.failures, command);
    }

    fn remember(&mut self, outcome: &DeskOutcome, event: &Event) {
        match outcome {
            DeskOutcome::Taught { scope: Scope::User | Scope::Project, .. } => {
                self.memories.extend(Memory::taught(outcome, event));
            }
            DeskOutcome::Superseded { id, .. } | DeskOutcome::Forgotten { id, .. } => {
                self.memories.remove(id);
            }
            _ => {}
        }
    }

    /// All that one person may be shown: their own, the project's, and their conversation's.
    pub(crate) fn known_to<'a>(
        &'a self,
        sender: &'a Sender,
        guest: &'a Guest,
    ) -> impl DoubleEndedIterator<Item = (MemoryId, &'a Memory)> {
        let all = self.memories.iter().chain(&guest.conversation.remarks);
        all.filter(move |(_, memory)| memory.scope == Scope::Project || memory.sender == *sender)
            .map(|(id, memory)| (*id, memory))
    }
}

/// The desk's input with this number.
fn fact_at(cx: Context, seq: Seq) -> Result<Option<DeskFact>> {
    Ok(cx.lookup.event(seq)?.and_then(|event| event.desk_fact().cloned()))
}
