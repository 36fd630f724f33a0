//! Replay and what-if: where deciding history again gives other outcomes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{
    replayer::{Decided, Replayer, Revision},
    scan::{Piece, Scan, Sweep},
};
use crate::{
    Result,
    engine::{event::Event, id::Seq, json::outcome_json, ledger::Ledger, machine::Machine},
};

/// More than this are counted and not listed, which bounds memory.
const DIVERGENCES_LISTED_MAX: usize = 10_000;

/// What deciding the log again found.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Replay {
    /// How many events were replayed.
    pub events: u64,
    /// How many of them were inputs with an outcome, recorded or replayed.
    pub decisions: u64,
    /// The first 10,000 commits that came out differently.
    pub divergences: Vec<Divergence>,
    /// How many came out differently, by `recorded -> replayed` verdict.
    pub flips: BTreeMap<String, u64>,
}

/// An input whose outcomes came out differently.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Divergence {
    /// The input.
    pub seq: Seq,
    /// The input's kind.
    pub kind: &'static str,
    /// The outcomes in the log, each with its `kind` and, for a refusal, its `code`.
    pub recorded: Vec<Value>,
    /// The outcomes that the rules gave this time.
    pub replayed: Vec<Value>,
    #[serde(skip)]
    pub(crate) summary: String,
}

impl Replay {
    /// Counts one commit. A what-if compares verdicts alone: another cap or deadline is no flip.
    pub(crate) fn compare<M: Machine>(
        &mut self,
        input: &Event<M>,
        recorded: &[&M::Outcome],
        replayed: &[M::Outcome],
        is_what_if: bool,
    ) {
        self.events += 1 + recorded.len() as u64;
        if recorded.is_empty() && replayed.is_empty() {
            return;
        }
        self.decisions += 1;
        let replayed: Vec<&M::Outcome> = replayed.iter().collect();
        if recorded == replayed || (is_what_if && M::is_same_verdict(recorded, &replayed)) {
            return;
        }
        let flip = format!("{} -> {}", M::verdict(recorded), M::verdict(&replayed));
        if self.divergences.len() < DIVERGENCES_LISTED_MAX {
            let subject = M::subject(input, &[recorded, &replayed].concat());
            let json = |outcomes: &[&M::Outcome]| {
                outcomes.iter().copied().map(outcome_json::<M>).collect()
            };
            self.divergences.push(Divergence {
                seq: input.seq,
                kind: input.kind(),
                recorded: json(recorded),
                replayed: json(&replayed),
                summary: subject.map_or(flip.clone(), |subject| format!("{subject}: {flip}")),
            });
        }
        *self.flips.entry(flip).or_default() += 1;
    }
}

impl<M: Machine> Ledger<M> {
    /// Decides every recorded input again, and compares the outcomes with the recorded ones.
    pub(crate) fn replay(&mut self) -> Result<Replay> {
        self.replay_as(None, |_| Ok(true)).map(|(replay, _)| replay)
    }

    /// Replays everything, and counts the commits that are `wanted`, which is shown each in turn.
    pub(crate) fn replay_as(
        &mut self,
        revision: Option<Box<dyn Revision<M>>>,
        mut wanted: impl FnMut(&Decided<M>) -> Result<bool>,
    ) -> Result<(Replay, Replayer<M>)> {
        let is_what_if = revision.is_some();
        let (mut replay, mut replayer) = (Replay::default(), Replayer::new(revision));
        let mut sweep = Sweep::new(Scan::through(self.head()?));
        while let Some(chunk) = sweep.next(self, Piece::unpack)? {
            replayer.run(self, chunk.records, |decided| {
                if wanted(&decided)? {
                    replay.compare(
                        &decided.input.event,
                        &decided.recorded,
                        decided.replayed,
                        is_what_if,
                    );
                }
                Ok(())
            })?;
        }
        Ok((replay, replayer))
    }
}
