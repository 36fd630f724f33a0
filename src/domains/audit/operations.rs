//! Reading the record: actions, projections, replay, diffs and proofs.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Args, ValueEnum, builder::PossibleValue};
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
use crate::{
    Error, Result,
    domains::{
        audit::{
            proving::{MakeReceipt, Prove, SignCheckpoint, Verify},
            report::MakeReport,
        },
        common::{
            Ledger, Projection,
            operations::{
                Answer, Document, Host, OPERATORS, Operation, Spec, chosen_if_given, missing,
                reads,
                registry::{List, entry, too_large},
            },
        },
        gate::Verb,
        notes::operations::WRITERS,
        requests::{Prompts, view::RequestKind},
    },
    engine::{Diff, Divergence, Replay, Role, Seq},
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
    entry::<MakeReport>,
    entry::<MakeReceipt>,
];

/// More than this would be too large a reply, and need not be gathered to find that out.
pub(super) const ACTIONS_MAX: usize = 200_000;

#[derive(Args, Deserialize)]
pub(crate) struct Selection {
    /// About a command with this target or listed value, such as 42 or prod
    #[arg(long, allow_hyphen_values = true)]
    target: Option<String>,
    /// About an action, a tool or a verb with this name; * stands for any text
    #[arg(long = "match", value_name = "NAME")]
    name: Option<String>,
    /// Said, or asked for, in this room
    #[arg(long, allow_hyphen_values = true)]
    room: Option<String>,
    /// By this agent, or about its requests
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// From this position on; a time is the room's time for an event
    #[arg(long, value_name = "POSITION")]
    since: Option<String>,
    /// Up to this position, and not including it
    #[arg(long, value_name = "POSITION")]
    until: Option<String>,
}

impl Selection {
    pub(crate) fn query(&self, host: &mut dyn Host) -> Result<Query> {
        let since = host.optional_position("--since", self.since.as_deref())?;
        let until = host.optional_position("--until", self.until.as_deref())?;
        let [target, name, room, agent] =
            [&self.target, &self.name, &self.room, &self.agent].map(Clone::clone);
        Ok(Query { target, name, room, agent, since, until, ..Query::default() })
    }
}

/// List each accepted command, with who asked, who approved and what came of it
#[derive(Args, Deserialize)]
pub(crate) struct ListActions {
    #[command(flatten)]
    #[serde(flatten)]
    pub selection: Selection,
    /// Also list the tool calls and delegated actions that were let through, as --match and --agent do
    #[arg(long)]
    calls: bool,
}

impl ListActions {
    pub(crate) fn has_calls(&self, query: &Query) -> bool {
        self.calls || query.name.is_some() || query.agent.is_some()
    }
}

/// Visits the actions as they are read. Unlike the log, it can tell which are running.
pub(crate) fn each_action(
    ledger: &mut Ledger,
    running: &BTreeSet<Seq>,
    (query, with_calls): (&Query, bool),
    mut visit: impl FnMut(Action) -> Result<()>,
) -> Result<()> {
    ledger.actions(query, with_calls, |mut action| {
        if action.kind == RequestKind::Action
            && action.finished_at.is_none()
            && running.contains(&action.id)
        {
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
        each_action(host.ledger()?, &running, (&query, self.has_calls(&query)), |action| {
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
    projection: Option<Shown>,
    /// For `topic`, which one
    name: Option<String>,
    /// At this position
    #[arg(long, value_name = "POSITION")]
    at: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Projection(Projection),
    Topic,
}

impl ValueEnum for Shown {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: std::sync::LazyLock<Vec<Shown>> = std::sync::LazyLock::new(|| {
            Projection::value_variants()
                .iter()
                .copied()
                .map(Shown::Projection)
                .chain([Shown::Topic])
                .collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Projection(projection) => projection.to_possible_value(),
            Self::Topic => Some(
                PossibleValue::new("topic").help("One topic's notes, folded as JSON merge patches"),
            ),
        }
    }
}

/// One projection, or all of them by name; or one topic.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Projections(#[schemars(with = "Map<String, Value>")] pub Value);

/// A writer may run the command only for a topic of its own.
pub(crate) fn require_topic_or_log(
    host: &mut dyn Host,
    command: &str,
    topic: Option<&str>,
) -> Result<()> {
    let caller = &host.ledger()?.caller;
    match caller.role {
        Role::Writer => caller.require_reader_of(topic),
        _ => caller.require_to_run(command, &[]),
    }
}

impl Operation for Show {
    const SPEC: Spec = reads("show", WRITERS);
    type Reply = Projections;

    fn run(self, host: &mut dyn Host) -> Answer<Projections> {
        let topic = match (self.projection == Some(Shown::Topic), self.name.as_deref()) {
            (true, None) => return Err(missing("<NAME>").into()),
            (false, Some(_)) => return Err(Error::invalid("only `show topic` takes a name").into()),
            (_, name) => name,
        };
        require_topic_or_log(host, "show", topic)?;
        let at = host.optional_position("--at", self.at.as_deref())?;
        let projection = match (self.projection, topic) {
            (_, Some(topic)) => {
                return Ok(Projections(serde_json::json!(
                    host.ledger()?.fold_topic(topic, at.as_ref())?
                )));
            }
            (Some(Shown::Projection(projection)), _) => Some(projection),
            _ => None,
        };
        let running = if at.is_none() { host.running_commands()? } else { [].into() };
        let ledger = host.ledger()?;
        let mut state = ledger.show(projection, at.as_ref())?;
        // The log cannot tell a running command from a lost one.
        let outbox = if projection.is_none() { "/outbox" } else { "" };
        for id in running {
            let own = state.pointer_mut(&format!("{outbox}/commands/{id}/state"));
            own.into_iter().for_each(|own| *own = "running".into());
        }
        match projection {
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
    /// Only this topic's notes, folded as JSON merge patches
    #[arg(long, conflicts_with_all = ["policy", "projection"])]
    topic: Option<String>,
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
    const SPEC: Spec = reads("diff", WRITERS);
    type Reply = Compared;

    fn run(self, host: &mut dyn Host) -> Answer<Compared> {
        require_topic_or_log(host, "diff", self.topic.as_deref())?;
        if let Some(document) = self.policy {
            let policy = document.policy(host, "policy")?;
            let (diff, Replay { flips, divergences, .. }, _) =
                host.ledger()?.diff_policy(policy, self.projection)?;
            return Ok(Compared { diff, verdicts: Some(ChangedVerdicts { flips, divergences }) });
        }
        let from = host.position("FROM", &self.from.ok_or_else(|| missing("<FROM>"))?)?;
        let to = host.position("TO", self.to.as_deref().unwrap_or("head"))?;
        let diff = match &self.topic {
            Some(topic) => host.ledger()?.diff_topic(topic, &from, &to)?,
            None => host.ledger()?.diff(&from, &to, self.projection)?,
        };
        Ok(Compared { diff, verdicts: None })
    }
}
