//! What the desk keeps about one person. A conversation runs from a greeting to a close.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Memory;
use crate::{
    Result,
    domains::{
        common::{Event, Key, Lookup, archive},
        desk::events::{DeskOutcome, Ending, Fallback, MemoryId, Routing, Scope, Tally},
        policy::INLINE,
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// How many remarks, and how many questions, one conversation keeps.
const KEPT_MAX: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guest {
    pub(super) greeted: Option<Seq>,
    /// How many failures there had been by then.
    pub(super) failures_seen: u64,
    /// The input that holds the last output reported to them, and what it came to.
    pub last_output: Option<(Seq, Ending)>,
    pub conversation: Conversation,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub(super) tally: Tally,
    pub(super) pending: Option<Pending>,
    /// The requests that the desk has asked about, and the category that each was said to be in.
    pub asked: BTreeMap<Seq, Option<String>>,
    /// The features whose emulation was offered, and whether it was accepted.
    pub(super) emulation: BTreeMap<String, Option<bool>>,
    pub(super) remarks: BTreeMap<MemoryId, Memory>,
}

/// A question that the person's next words may answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pending {
    pub request: Seq,
    pub since: Timestamp,
    pub question: Question,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Question {
    Which([String; 2]),
    Emulate { category: String, feature: String },
    Scope,
    FileIssue,
}

impl Guest {
    pub(crate) fn of(lookup: &Lookup, sender: &Sender) -> Result<Self> {
        Ok(archive::get(lookup, &Key::Guest(sender.clone()))?.unwrap_or_default())
    }

    pub(super) fn apply(&mut self, outcome: &DeskOutcome, event: &Event, failures_total: u64) {
        let (seq, now, talk) = (event.commit(), event.recorded_at, &mut self.conversation);
        match outcome {
            DeskOutcome::Greeted { .. } => {
                (self.greeted, self.failures_seen) = (Some(seq), failures_total);
                self.conversation = Conversation::default();
            }
            DeskOutcome::Closed { .. } => self.conversation = Conversation::default(),
            DeskOutcome::Routed(routing) => talk.route(routing, seq, now),
            DeskOutcome::Reported { request, result, offers_issue, .. } => {
                self.last_output = Some((seq, *result));
                if request.is_some() {
                    talk.tally.unfinished = talk.tally.unfinished.saturating_sub(1);
                    *match result {
                        Ending::Ok => &mut talk.tally.completed,
                        Ending::Failed => &mut talk.tally.failed,
                        Ending::NotRun => &mut talk.tally.not_run,
                    } += 1;
                }
                if *offers_issue {
                    let question = Question::FileIssue;
                    talk.pending = Some(Pending { request: seq, since: now, question });
                }
            }
            DeskOutcome::Taught { scope: Scope::Conversation, .. } => {
                talk.remarks.extend(Memory::taught(outcome, event));
                keep_latest(&mut talk.remarks);
            }
            DeskOutcome::Taught { .. } => talk.tally.remembered += 1,
            DeskOutcome::Superseded { id, .. } => drop(talk.remarks.remove(id)),
            DeskOutcome::Forgotten { id, .. } => {
                talk.remarks.remove(id);
                talk.tally.forgotten += 1;
            }
            DeskOutcome::Retried { .. }
            | DeskOutcome::Repeated { .. }
            | DeskOutcome::Recalled { .. } => {}
        }
    }
}

impl Conversation {
    fn route(&mut self, routing: &Routing, input: Seq, now: Timestamp) {
        let Routing { request, category, handler, fallback, .. } = routing;
        let is_declined = *fallback == Some(Fallback::Declined);
        match self.pending.take().filter(|_| *request != input).map(|asked| asked.question) {
            Some(Question::Which(_)) if !is_declined => {
                self.asked.insert(*request, Some(category.clone()));
            }
            Some(Question::Emulate { feature, .. }) => {
                self.emulation.insert(feature, Some(!is_declined));
            }
            _ => {}
        }
        self.tally.unfinished += u64::from(handler.as_ref().is_some_and(|name| name != INLINE));
        let question = match fallback {
            Some(Fallback::Ambiguous(rival)) => {
                Some(Question::Which([category.clone(), rival.clone()]))
            }
            Some(Fallback::ScopeUnclear) => Some(Question::Scope),
            Some(Fallback::Negated) => None,
            Some(Fallback::EmulationOffered(feature)) => {
                self.emulation.insert(feature.clone(), None);
                Some(Question::Emulate { category: category.clone(), feature: feature.clone() })
            }
            _ => return,
        };
        self.asked.entry(*request).or_default();
        keep_latest(&mut self.asked);
        self.pending = question.map(|question| Pending { request: *request, since: now, question });
    }
}

fn keep_latest<K: Ord, V>(map: &mut BTreeMap<K, V>) {
    if map.len() > KEPT_MAX {
        map.pop_first();
    }
}
