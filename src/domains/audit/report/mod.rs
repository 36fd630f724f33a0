//! `report`: whether every action of a period had an independent approval, and the exceptions.

mod authority;
mod exceptions;
mod sections;

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use schemars::JsonSchema;
pub(crate) use sections::Section;
use serde::{Deserialize, Serialize};

use self::{
    authority::Authority,
    exceptions::{Exception, exceptions_of},
};
use super::{
    Action, Position, Query,
    operations::{ACTIONS_MAX, Selection, each_action},
    proving::Anchoring,
};
use crate::{
    Error, Result,
    domains::{
        audit::proving::Anchored,
        common::{
            Ledger,
            operations::{Answer, Host, OPERATORS, Operation, Spec, reads},
        },
        policy::word_of,
        requests::view::RequestKind,
    },
    engine::{Depth, Seq, Verification},
    text::excerpt::quoted,
    time::Timestamp,
};

/// Show each action of a period with its approvers, and list the exceptions; exit 1 if there are any
#[derive(Args, Deserialize)]
#[command(mut_arg("target", |it| it.hide(true)))]
pub(crate) struct MakeReport {
    #[command(flatten)]
    #[serde(flatten)]
    pub selection: Selection,
    /// Only requests with this argument, and those whose arguments are erased; may be repeated
    #[arg(long = "param", value_name = "KEY=VALUE", allow_hyphen_values = true)]
    pub params: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub anchoring: Anchoring,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuditReport")]
pub(crate) struct Report {
    /// Whether there is no exception, and the ledger verifies.
    pub ok: bool,
    /// How many actions it covers.
    pub actions: usize,
    pub exceptions: Vec<Exception>,
    /// How many there are of each kind.
    pub exceptions_by_kind: BTreeMap<&'static str, usize>,
    /// Which actions those are, in words.
    pub scope: String,
    pub made_at: Timestamp,
    pub rows: Vec<Action>,
    #[serde(flatten)]
    authority: Authority,
    /// It has every erasure.
    pub verification: Verification,
    /// Signed for this report, over every event that it covers. An export cannot sign one.
    checkpoint: Option<String>,
    verifier_key: Option<String>,
}

impl Operation for MakeReport {
    const SPEC: Spec = reads("report", OPERATORS);
    type Reply = Report;

    fn run(self, host: &mut dyn Host) -> Answer<Report> {
        let (query, anchored) = (self.selection.query(host)?, self.anchoring.read(host, None)?);
        let running = host.running_commands()?;
        Ok(host.ledger()?.report(query, &self.params, &running, anchored.as_ref())?)
    }
}

impl Ledger {
    /// `params` are `KEY=VALUE`. `running` are the commands that an executor is attending to.
    pub(crate) fn report(
        &mut self,
        mut query: Query,
        params: &[String],
        running: &BTreeSet<Seq>,
        anchored: Option<&Anchored>,
    ) -> Result<Report> {
        if query.target.is_some() {
            // It would leave out every tool call, and so could give a false all-clear.
            return Err(Error::invalid(
                "`report` takes no --target; narrow it with --match or --param",
            ));
        }
        let scope = scope(&query, params);
        let split = |param: &String| {
            let pair = param.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
            pair.ok_or_else(|| {
                Error::invalid(format!("--param {} is not KEY=VALUE", quoted(param)))
            })
        };
        let params = params.iter().map(split).collect::<Result<Vec<_>>>()?;
        if let (Some(Position::Time(since)), Some(Position::Time(until))) =
            (&query.since, &query.until)
            && since >= until
        {
            return Err(Error::invalid("--since has to be before --until"));
        }

        let (made_at, head) = (self.now()?, self.head()?);
        // `head` and `head~3` must not move on meanwhile.
        for position in [&mut query.since, &mut query.until] {
            if let (Some(seq), _) = super::query::bound(position.as_ref(), self.session()?)? {
                *position = Some(seq.into());
            }
        }
        let (authority, mut rows) = (self.authority(&query, head)?, Vec::new());
        each_action(self, running, (&query, true), |action| {
            if action.seq <= head
                && params.iter().all(|(key, value)| may_have(&action, &authority, key, value))
            {
                rows.push(action);
            }
            match rows.len() > ACTIONS_MAX {
                true => Err(Error::invalid(format!(
                    "that is over {ACTIONS_MAX} actions; narrow it with --since, --until or --match"
                ))),
                false => Ok(()),
            }
        })?;

        let mut exceptions = Vec::new();
        rows.iter().for_each(|action| exceptions.extend(exceptions_of(action, &authority)));
        let mut exceptions_by_kind = BTreeMap::new();
        exceptions.iter().for_each(|it| *exceptions_by_kind.entry(it.kind).or_default() += 1);
        // After the rows are read, so that it covers their results too.
        let can_sign = self.dir.signer().is_ok() && self.fork().is_none();
        let signed = can_sign.then(|| self.checkpoint()).transpose()?;
        let verifier_key = signed.as_ref().map(|_| self.verifier_key()).transpose()?;
        let verification = self.verify_against(anchored, Depth::Decisions)?;
        Ok(Report {
            ok: exceptions.is_empty() && verification.ok,
            actions: rows.len(),
            checkpoint: signed.filter(|_| verification.ok).map(|it| it.note),
            exceptions,
            exceptions_by_kind,
            scope,
            made_at,
            rows,
            authority,
            verification,
            verifier_key,
        })
    }
}

/// An erasure must not hide an action from a report.
fn may_have(action: &Action, authority: &Authority, key: &str, value: &str) -> bool {
    match &action.args {
        Some(args) => args.get(key).is_some_and(|own| word_of(own) == value),
        None if action.kind == RequestKind::Action && action.request.is_some() => {
            // A value from a `oneOf` is no text, and stays in the command.
            let policy = authority.policy_of(action.policy);
            let param = policy.params(&action.name).into_iter().flatten().find(|it| it.name == key);
            let is_named = |word: &str| action.command.split(' ').skip(1).any(|own| own == word);
            is_named(value)
                || !param.iter().flat_map(|it| &it.one_of).flatten().any(|it| is_named(it))
        }
        None if action.kind != RequestKind::Action => true,
        None => key == "arg" && action.command.split_once(' ').is_some_and(|(_, arg)| arg == value),
    }
}

fn scope(query: &Query, params: &[String]) -> String {
    let place = |position: &Position| match position {
        Position::Time(time) => time.to_string(),
        Position::Seq(seq) => format!("event {seq}"),
        Position::Head => "the head".into(),
        Position::BeforeHead(back) => format!("{back} events before the head"),
        Position::TurnEnd(turn) => format!("the end of turn {turn}"),
        Position::BeforeTurn(turn) => format!("turn {turn}"),
    };
    let parts = [
        Some(query.name.as_ref().map_or("Every action".into(), |name| format!("Every `{name}`"))),
        (!params.is_empty()).then(|| format!("with `{}`", params.join("` and `"))),
        query.agent.as_ref().map(|it| format!("by the agent {it}")),
        query.room.as_ref().map(|it| format!("in the room {it}")),
        query.since.as_ref().map(|it| format!("from {}", place(it))),
        query.until.as_ref().map(|it| format!("before {}", place(it))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
