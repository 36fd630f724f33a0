//! One turn, told in order: what was heard and withheld, each check, and what came of it.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use schemars::JsonSchema;
use serde::Serialize;

use super::{position, why};
use crate::{
    Result,
    domains::{
        common::{Context, Facet, Fact, Fold, Ledger, Outcome, Record, Row, Session, Weftlog},
        gate::{BudgetReport, Checked, Stance, Utterance, examine, is_for_concierge},
        policy::Policy,
    },
    engine::{Machine, Replay, Seq},
};

/// How far before a turn to look for messages that it never got to hear.
const EVENTS_BEFORE_MAX: u64 = 2048;

/// The forensic replay of one turn. Serialise it for all of its fields.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Story {
    pub(crate) turn: String,
    pub(crate) first: Seq,
    pub(crate) last: Seq,
    /// The event that brought the policy at its start into force.
    pub(crate) policy: Seq,
    pub(crate) budget_before: BudgetReport,
    pub(crate) budget_after: BudgetReport,
    pub(crate) steps: Vec<Step>,
    /// Messages during the turn that had nothing to do with it.
    pub(crate) chatter: u64,
    #[serde(flatten)]
    pub(crate) replay: Replay,
}

impl Story {
    /// The turn's events, with the earlier messages that it heard and the later results of its relays.
    pub fn events(&self) -> impl Iterator<Item = &Row> {
        self.steps.iter().map(|step| &step.event)
    }

    /// The turn's inputs, decided again.
    pub fn replay(&self) -> &Replay {
        &self.replay
    }
}

/// An event, with what the gate made of it.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Step {
    pub event: Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hearing: Option<Hearing>,
    /// For a relay request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Checked>,
}

impl Step {
    pub(super) fn new(session: &Session, record: Record) -> Result<Self> {
        Ok(Self { event: Row::told(session, record)?, hearing: None, checks: Vec::new() })
    }
}

/// Whether the agent was shown a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Hearing {
    Heard,
    /// Its sender is off the allowlist.
    Withheld,
    /// `listen` did not deliver it in this turn.
    Unheard,
}

impl Ledger {
    /// The story of the latest turn with this id.
    pub(crate) fn replay_turn(&mut self, id: &str) -> Result<Story> {
        self.replay_turn_by(id, Seq(u64::MAX))
    }

    /// An agent may reuse an id. This passes over the turns that began after event `by`.
    pub(crate) fn replay_turn_by(&mut self, id: &str, by: Seq) -> Result<Story> {
        let session = self.session()?;
        let blocks = session.blocks();
        let (first, last) = position::last_turn_by(session, id.trim(), by)?.into_inner();
        let began_at = session.record(first)?.event.recorded_at;
        let mut fold = Fold::through(blocks, first.previous())?;
        let budget_before = fold.state.budget_report(&fold.past(blocks, &[]), began_at)?;
        let policy = fold.state.policy_seq;
        let mut telling = Telling::default();
        telling.look_back(session, &fold, first)?;

        let mut commit: Vec<Record> = Vec::new();
        session.each_from(first, |record| {
            if record.event.input().is_some() {
                telling.commit(session, &mut fold, &std::mem::take(&mut commit), last)?;
            }
            let is_over = commit.is_empty() && record.seq() > last;
            commit.extend((!is_over).then(|| record.clone()));
            Ok(!is_over)
        })?;
        telling.commit(session, &mut fold, &commit, last)?;
        let budget_after =
            fold.state.budget_report(&fold.past(blocks, &[]), fold.state.meta.now)?;
        let (steps, chatter, replay) = telling.finish(session, id.trim())?;
        Ok(Story {
            turn: id.trim().into(),
            first,
            last,
            policy,
            budget_before,
            budget_after,
            steps,
            chatter,
            replay,
        })
    }
}

#[derive(Default)]
struct Telling {
    steps: BTreeMap<Seq, Step>,
    chatter: BTreeSet<Seq>,
    heard: BTreeSet<Seq>,
    /// Events outside the turn that its events refer to, or that follow from them.
    related: BTreeSet<Seq>,
    replay: Replay,
}

impl Telling {
    /// Takes in what was sent to the concierge since the turn before, within the age limit.
    fn look_back(&mut self, session: &Session, fold: &Fold, first: Seq) -> Result<()> {
        let state = &fold.state;
        let previous = state.turns.recent.back().map(|turn| turn.seq).unwrap_or_default();
        let age_limit = state.policy.concierge().max_message_age_secs;
        session.each_from(previous.max(Seq(first.0.saturating_sub(EVENTS_BEFORE_MAX))), |record| {
            if let Some(Outcome::Delivered { through, .. }) =
                record.event.outcome().filter(|_| record.seq() < first)
            {
                self.steps.retain(|seq, _| seq > through);
            }
            let message = record.event.live_utterance().filter(|_| record.seq() < first);
            if let Some(message) =
                message.filter(|message| is_for_concierge(&state.policy, message))
                && state.meta.now <= record.event.recorded_at.plus_secs(age_limit)
            {
                self.add_message(session, record, message, &state.policy)?;
            }
            Ok(record.seq() < first)
        })
    }

    fn add_message(
        &mut self,
        session: &Session,
        record: &Record,
        message: &Utterance,
        policy: &Policy,
    ) -> Result<()> {
        let hearing = if policy.concierge_allows(&message.sender) {
            Hearing::Unheard
        } else {
            Hearing::Withheld
        };
        let hearing = Some(hearing).filter(|_| message.reading.typed.is_none());
        self.steps.insert(record.seq(), Step { hearing, ..Step::new(session, record.clone())? });
        Ok(())
    }

    /// Decides one commit again, and folds in as much of it as lies within the turn.
    fn commit(
        &mut self,
        session: &Session,
        fold: &mut Fold,
        commit: &[Record],
        last: Seq,
    ) -> Result<()> {
        let Some((record, outcomes)) = commit.split_first() else { return Ok(()) };
        let Some(input) = record.event.input() else { return Ok(()) };
        let mut checks = Vec::new();
        {
            let past = fold.past(session.blocks(), &[]);
            let cx = Context::of(&fold.state, &past, &record.event);
            let recorded: Vec<&Outcome> =
                outcomes.iter().filter_map(|record| record.event.outcome()).collect();
            self.replay.compare(&record.event, &recorded, &Weftlog::decide(cx, input)?, false);
            if let Fact::Relay(relay) = &input.fact {
                checks = examine(cx, relay)?;
            }
        }
        let policy = &fold.state.policy;
        match record.event.utterance() {
            Some(message) if !outcomes.is_empty() || bears_on_turn(record, policy) => {
                self.add_message(session, record, message, policy)?;
            }
            Some(_) => drop(self.chatter.insert(record.seq())),
            None => drop(
                self.steps
                    .insert(record.seq(), Step { checks, ..Step::new(session, record.clone())? }),
            ),
        }
        for record in commit.iter().take_while(|record| record.seq() <= last) {
            if let Some(outcome) = record.event.outcome() {
                self.steps.insert(record.seq(), Step::new(session, record.clone())?);
                if let Outcome::Delivered { messages, .. } = outcome {
                    self.heard.extend(messages);
                }
            }
            if record.event.turn().is_some()
                || matches!(record.event.fact(), Some(Fact::Propose { .. }))
            {
                self.related.extend(record.event.cites());
            }
            if let Some(Outcome::RelayAccepted { command, .. }) = record.event.outcome() {
                let facet = Facet::Target(command.target());
                self.related.extend(why::consequences(session, facet, record.event.commit())?);
            }
            fold.apply(session.blocks(), &record.event)?;
        }
        Ok(())
    }

    fn finish(mut self, session: &Session, id: &str) -> Result<(Vec<Step>, u64, Replay)> {
        for &seq in self.related.union(&self.heard) {
            if let Entry::Vacant(place) = self.steps.entry(seq) {
                place.insert(Step::new(session, session.record(seq)?)?);
            }
            self.chatter.remove(&seq);
        }
        let mut steps: Vec<Step> = self.steps.into_values().collect();
        // The commit that begins one turn also ends the one before.
        steps.retain(|step| {
            let is_boundary = matches!(step.event.kind(), "turn.requested" | "turn.ended");
            !is_boundary || step.event.event().turn().is_some_and(|turn| turn.as_str() == id)
        });
        for step in steps.iter_mut().filter(|step| self.heard.contains(&step.event.seq())) {
            step.hearing = Some(Hearing::Heard);
        }
        Ok((steps, self.chatter.len() as u64, self.replay))
    }
}

/// A yes or a stop matters whoever it is addressed to.
fn bears_on_turn(record: &Record, policy: &Policy) -> bool {
    record.event.live_utterance().is_some_and(|message| {
        let reply = &message.reading.reply;
        let is_answer = reply.stance != Stance::Unclear
            && (policy.concierge_allows(&message.sender) || !reply.targets.is_empty());
        is_answer || is_for_concierge(policy, message)
    })
}
