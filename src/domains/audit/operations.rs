//! Reading the record: actions, projections, replay, diffs and proofs.

use crate::domains::gate::Verb;
use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    actions::Action,
    position::Position,
    query::Query,
    story::Story,
    what_if::WhatIf,
    why::{Explanation, Subject},
};
use crate::domains::requests::Prompts;
use crate::{
    Error, Result,
    domains::common::{
        Ledger, Projection,
        operations::{
            Answer, Document, Host, OPERATORS, Operation, Spec, chosen_if_given, missing, reads,
            registry::{List, entry, too_large},
        },
    },
    engine::{Anchor, Depth, Diff, Divergence, Proof, Replay, Seq, Verification},
};

pub(crate) const ALL: List = &[
    entry::<ListActions>,
    entry::<Show>,
    entry::<ReplayLog>,
    entry::<Why>,
    entry::<Compare>,
    entry::<Verify>,
    entry::<SignCheckpoint>,
    entry::<Prove>,
];

/// More than this would be too large a reply, and need not be gathered to find that out.
const ACTIONS_MAX: usize = 200_000;

#[derive(Args, Deserialize)]
pub(crate) struct Selection {
    /// About a command with this target, such as 42
    #[arg(long, allow_hyphen_values = true)]
    target: Option<String>,
    /// From this position on; a time is the room's time for an event
    #[arg(long, value_name = "POSITION")]
    since: Option<String>,
    /// Up to this position, and not including it
    #[arg(long, value_name = "POSITION")]
    until: Option<String>,
}

impl Selection {
    pub(crate) fn query(self, host: &mut dyn Host) -> Result<Query> {
        let since = host.optional_position("--since", self.since.as_deref())?;
        let until = host.optional_position("--until", self.until.as_deref())?;
        Ok(Query { target: self.target, since, until, ..Query::default() })
    }
}

/// List each accepted command, with who asked, who approved and what came of it
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct ListActions {
    #[command(flatten)]
    pub selection: Selection,
}

/// Visits the actions as they are read. Unlike the log, it can tell which are running.
pub(crate) fn each_action(
    ledger: &mut Ledger,
    running: &BTreeSet<Seq>,
    query: &Query,
    mut visit: impl FnMut(Action) -> Result<()>,
) -> Result<()> {
    ledger.actions(query, |mut action| {
        if action.finished_at.is_none() && running.contains(&action.id) {
            action.result = "running".into();
        }
        visit(action)
    })
}

impl Operation for ListActions {
    const SPEC: Spec = reads("actions", OPERATORS);
    type Reply = Vec<Action>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<Action>> {
        let (query, mut actions) = (self.selection.query(host)?, Vec::new());
        let running = host.running_commands()?;
        each_action(host.ledger()?, &running, &query, |action| {
            actions.push(action);
            if actions.len() > ACTIONS_MAX { Err(too_large()) } else { Ok(()) }
        })?;
        Ok(actions)
    }
}

/// Print a projection, as it is or as it was
#[derive(Args, Deserialize)]
pub(crate) struct Show {
    /// Which one [default: all]
    #[arg(value_enum)]
    #[serde(deserialize_with = "chosen_if_given")]
    projection: Option<Projection>,
    /// At this position
    #[arg(long, value_name = "POSITION")]
    at: Option<String>,
}

/// One projection, or all of them by name.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Projections(#[schemars(with = "Map<String, Value>")] pub Value);

impl Operation for Show {
    const SPEC: Spec = reads("show", OPERATORS);
    type Reply = Projections;

    fn run(self, host: &mut dyn Host) -> Answer<Projections> {
        let at = host.optional_position("--at", self.at.as_deref())?;
        let running = if at.is_none() { host.running_commands()? } else { [].into() };
        let ledger = host.ledger()?;
        let mut state = ledger.show(self.projection, at.as_ref())?;
        // The log cannot tell a running command from a lost one.
        let outbox = if self.projection.is_none() { "/outbox" } else { "" };
        for id in running {
            let own = state.pointer_mut(&format!("{outbox}/commands/{id}/state"));
            own.into_iter().for_each(|own| *own = "running".into());
        }
        match self.projection {
            Some(Projection::Memory) => ledger.spell_out_memories(&mut state)?,
            None => ledger.spell_out_memories(&mut state["memory"])?,
            Some(_) => {}
        }
        Ok(Projections(state))
    }
}

/// Decide history again, as it was or under another policy; exit 1 if any verdict differs
#[derive(Args, Deserialize)]
pub(crate) struct ReplayLog {
    /// Tell this turn's story
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// Put this policy in place of every recorded one
    #[arg(long, value_name = "FILE")]
    pub policy: Option<Document>,
    /// Read every text again, with today's readers
    #[arg(long)]
    pub reread: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Replayed {
    Turn(Box<Story>),
    Whole(WholeReplay),
}

/// What deciding the log again found.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Replay")]
pub(crate) struct WholeReplay {
    #[serde(flatten)]
    pub replay: Replay,
    /// For a what-if of a ledger that has requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<Prompts>,
}

impl Operation for ReplayLog {
    const SPEC: Spec = reads("replay", OPERATORS);
    type Reply = Replayed;

    fn run(self, host: &mut dyn Host) -> Answer<Replayed> {
        let policy = self.policy.map(|it| it.policy(host, "policy")).transpose()?;
        let (what_if, ledger) = (WhatIf { policy, reread: self.reread }, host.ledger()?);
        let Some(turn) = self.turn else {
            let (replay, prompts) = ledger.what_if(what_if, None)?;
            return Ok(Replayed::Whole(WholeReplay { replay, prompts: prompts.if_any() }));
        };
        let mut story = ledger.replay_turn(&turn)?;
        if what_if.is_hypothetical() {
            story.replay = ledger.what_if(what_if, Some(&turn))?.0;
        }
        Ok(Replayed::Turn(story.into()))
    }
}

/// Trace an event, or what was done to a target, back to the people and the policy behind it
#[derive(Args, Deserialize)]
pub(crate) struct Why {
    /// An event's number or position, a target, or a verb
    #[arg(value_name = "SEQ|TARGET")]
    pub subject: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Explained {
    pub explanation: Explanation,
    /// It is about an event, though a target has that name too.
    #[serde(skip)]
    pub hides_a_target: bool,
}

impl Operation for Why {
    const SPEC: Spec = reads("why", OPERATORS);
    type Reply = Explained;

    fn run(self, host: &mut dyn Host) -> Answer<Explained> {
        // Of a whole command, such as `deploy api`, the target is the last word.
        let last_word = self.subject.split_whitespace().last().unwrap_or_default().to_owned();
        let position = Position::parse(&self.subject, |_| Err(Error::invalid("not a position")));
        let ledger = host.ledger()?;
        let mut of_target = ledger.why(&Subject::Target(last_word))?;
        if !of_target.found && position.is_err() && self.subject.parse::<Verb>().is_ok() {
            of_target = ledger.why(&Subject::Verb(self.subject.to_lowercase()))?;
        }
        Ok(match position.map(|position| ledger.why(&Subject::Event(position))) {
            Ok(Ok(explanation)) => Explained { explanation, hides_a_target: of_target.found },
            Ok(Err(cause)) if !of_target.found => return Err(cause.into()),
            _ => Explained { explanation: of_target, hides_a_target: false },
        })
    }
}

/// Compare projections between two positions, two ledgers or two policies; exit 1 if they differ
#[derive(Args, Deserialize)]
pub(crate) struct Compare {
    /// The position to compare from
    from: Option<String>,
    /// The position to compare to [default: head]
    to: Option<String>,
    /// Compare what happened with what this policy would have done
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    policy: Option<Document>,
    /// Only this projection
    #[arg(long, value_enum, value_name = "NAME")]
    #[serde(deserialize_with = "chosen_if_given")]
    pub projection: Option<Projection>,
}

/// For a policy, it also has the verdicts that would change, as `replay` gives them.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Compared {
    #[serde(flatten)]
    pub diff: Diff,
    #[serde(flatten)]
    pub verdicts: Option<ChangedVerdicts>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ChangedVerdicts {
    pub flips: BTreeMap<String, u64>,
    pub divergences: Vec<Divergence>,
}

impl Operation for Compare {
    const SPEC: Spec = reads("diff", OPERATORS);
    type Reply = Compared;

    fn run(self, host: &mut dyn Host) -> Answer<Compared> {
        if let Some(document) = self.policy {
            let policy = document.policy(host, "policy")?;
            let (diff, Replay { flips, divergences, .. }, _) =
                host.ledger()?.diff_policy(policy, self.projection)?;
            return Ok(Compared { diff, verdicts: Some(ChangedVerdicts { flips, divergences }) });
        }
        let from = host.position("FROM", &self.from.ok_or_else(|| missing("<FROM>"))?)?;
        let to = host.position("TO", self.to.as_deref().unwrap_or("head"))?;
        Ok(Compared { diff: host.ledger()?.diff(&from, &to, self.projection)?, verdicts: None })
    }
}

/// Check every hash, and make every reading and decision again; exit 1 if anything is wrong
#[derive(Args, Deserialize)]
pub(crate) struct Verify {
    /// Also check that the log still begins with what this checkpoint signed
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<Document>,
    /// The verifier key, or a file that holds it [default: the ledger's own]
    #[arg(long, value_name = "VKEY")]
    pub key: Option<String>,
    /// Check the chain and the texts, and not the decisions
    #[arg(long)]
    hashes_only: bool,
}

impl Operation for Verify {
    const SPEC: Spec = reads("verify", OPERATORS);
    type Reply = Verification;

    fn run(self, host: &mut dyn Host) -> Answer<Verification> {
        if self.key.is_some() && self.checkpoint.is_none() {
            return Err(missing("<--checkpoint <FILE>|--proof <FILE>>").into());
        }
        let checkpoint = self.checkpoint.map(|it| it.read(host, "checkpoint")).transpose()?;
        let anchor =
            checkpoint.as_deref().map(|checkpoint| Anchor { checkpoint, key: self.key.as_deref() });
        let depth = if self.hashes_only { Depth::Hashes } else { Depth::Decisions };
        Ok(host.ledger()?.verify_to(depth, anchor)?)
    }
}

/// Print a signed checkpoint, to keep where the ledger's owner cannot change it
#[derive(Args, Deserialize)]
pub(crate) struct SignCheckpoint {
    /// Print the key that checks this ledger's checkpoints instead
    #[arg(long)]
    verifier_key: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Checkpoint {
    /// The signed note, unless only the key was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    pub verifier_key: String,
}

impl Operation for SignCheckpoint {
    const SPEC: Spec = reads("checkpoint", OPERATORS);
    type Reply = Checkpoint;

    fn run(self, host: &mut dyn Host) -> Answer<Checkpoint> {
        let ledger = host.ledger()?;
        let verifier_key = ledger.verifier_key()?;
        let checkpoint = (!self.verifier_key).then(|| ledger.checkpoint()).transpose()?;
        Ok(Checkpoint { checkpoint, verifier_key })
    }
}

/// Print a proof that one event is in the log, which can be checked with no ledger
#[derive(Args, Deserialize)]
pub(crate) struct Prove {
    /// The event
    #[arg(value_name = "SEQ")]
    position: String,
    /// Prove it against this checkpoint, and not a new one
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<Document>,
}

impl Operation for Prove {
    const SPEC: Spec = reads("prove", OPERATORS);
    type Reply = Proof;

    fn run(self, host: &mut dyn Host) -> Answer<Proof> {
        let checkpoint = self.checkpoint.map(|it| it.read(host, "checkpoint")).transpose()?;
        let position = host.position("SEQ", &self.position)?;
        let ledger = host.ledger()?;
        let seq = position.resolve(ledger.session()?)?;
        Ok(ledger.prove(seq, checkpoint)?)
    }
}
