//! Approving, denying, withdrawing and reporting.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{APPROVERS, AnyId, calling_agent};
use crate::{
    Error,
    domains::{
        common::{
            Code, Refusal, Row,
            operations::{
                AGENTS, Answer, Host, Operation, Spec, True, missing, parsed, parsed_if_given,
                unexpected, writes,
            },
        },
        gate::CommandResult,
        requests::{
            RequestsAsk,
            events::{RequestId, RequestState},
            view::RequestView,
        },
    },
    engine::{Sender, Seq},
};

/// A request after a vote, a withdrawal or a report.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Changed {
    ok: True,
    pub request: String,
    pub state: RequestState,
    /// The people whose yes stands.
    approvers: Vec<Sender>,
    pub outcomes: Vec<Row>,
    head: Seq,
}

fn change(host: &mut dyn Host, id: Seq, ask: RequestsAsk) -> Answer<Changed> {
    let receipt = host.submit(ask)?;
    let (head, ledger) = (receipt.head(), host.ledger()?);
    let now = ledger.now()?;
    let RequestView { id: request, state, approvers, .. } =
        RequestView::find(ledger.session()?, id, now)?.ok_or_else(unexpected)?;
    let outcomes =
        receipt.into_events().into_iter().filter(|row| row.outcome().is_some()).collect();
    Ok(Changed { ok: True, request, state, approvers, outcomes, head })
}

fn vote(
    host: &mut dyn Host,
    AnyId(id): AnyId,
    by: Option<String>,
    denial: Option<String>,
) -> Answer<Changed> {
    let own = host.ledger()?.caller.person.as_ref().map(ToString::to_string);
    let by = by.or(own).ok_or_else(|| Error::invalid("say who votes, with --by"))?;
    change(
        host,
        id,
        RequestsAsk::Vote {
            id,
            by,
            approves: denial.is_none(),
            reason: denial.unwrap_or_default(),
        },
    )
}

/// Say yes to a request; exit 1 if that does not count
#[derive(Args, Deserialize)]
pub(crate) struct Approve {
    /// Such as req-12
    #[serde(deserialize_with = "parsed")]
    pub id: AnyId,
    /// Who says it [default: the token's person]
    #[arg(long, value_name = "PERSON")]
    pub by: Option<String>,
}

impl Operation for Approve {
    const SPEC: Spec = writes("request approve", APPROVERS);
    type Reply = Changed;

    fn run(self, host: &mut dyn Host) -> Answer<Changed> {
        vote(host, self.id, self.by, None)
    }
}

/// Say no to a request, which ends it; exit 1 if that does not count
#[derive(Args, Deserialize)]
pub(crate) struct Deny {
    /// Such as req-12
    #[serde(deserialize_with = "parsed")]
    pub id: AnyId,
    /// Who says it [default: the token's person]
    #[arg(long, value_name = "PERSON")]
    pub by: Option<String>,
    /// Why; the asker is told
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    pub reason: String,
}

impl Operation for Deny {
    const SPEC: Spec = writes("request deny", APPROVERS);
    type Reply = Changed;

    fn run(self, host: &mut dyn Host) -> Answer<Changed> {
        vote(host, self.id, self.by, Some(self.reason))
    }
}

/// Take back a request that has not been used
#[derive(Args, Deserialize)]
pub(crate) struct WithdrawRequest {
    /// Such as req-12
    #[serde(deserialize_with = "parsed")]
    id: RequestId,
}

impl Operation for WithdrawRequest {
    const SPEC: Spec = writes("request withdraw", AGENTS);
    type Reply = Changed;

    fn run(self, host: &mut dyn Host) -> Answer<Changed> {
        let agent = calling_agent(host)?;
        change(host, self.id.0, RequestsAsk::Withdraw { request: self.id, agent })
    }
}

/// Record how a tool call that was let through ended
#[derive(Args, Deserialize)]
pub(crate) struct ReportDone {
    /// Such as req-12
    #[serde(deserialize_with = "parsed_if_given")]
    pub id: Option<RequestId>,
    /// In place of that, the id that `request tool` was given
    #[arg(long, value_name = "ID", allow_hyphen_values = true, conflicts_with = "id")]
    pub call_id: Option<String>,
    /// The agent that made the call with that id
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// It succeeded
    #[arg(long, conflicts_with_all = ["failed", "unknown"])]
    pub ok: bool,
    /// It failed
    #[arg(long, conflicts_with = "unknown")]
    pub failed: bool,
    /// It ran, and the caller cannot tell how it ended
    #[arg(long)]
    pub unknown: bool,
    /// What it printed
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    pub output: String,
}

impl Operation for ReportDone {
    const SPEC: Spec = writes("request done", AGENTS);
    type Reply = Changed;

    fn run(self, host: &mut dyn Host) -> Answer<Changed> {
        let Self { id, call_id, agent: named, ok, failed, unknown, output } = self;
        let results = [
            (ok, CommandResult::Ok),
            (failed, CommandResult::Failed),
            (unknown, CommandResult::Unknown),
        ];
        let (_, result) = results
            .into_iter()
            .find(|it| it.0)
            .ok_or_else(|| missing("<--ok|--failed|--unknown>"))?;
        let (agent, ledger) = (calling_agent(host)?.or(named), host.ledger()?);
        let request = match (id, call_id) {
            (Some(id), _) => id,
            (_, Some(call_id)) => {
                let name = agent.clone().unwrap_or_else(|| ledger.caller.name.clone());
                let found = ledger.session()?.request_of_call(&name, &call_id)?;
                // A write joins a group only if its handle does not hold the store.
                ledger.release();
                found.ok_or(Refusal::new(Code::RequestUnknown))?
            }
            _ => return Err(missing("<ID>").into()),
        };
        change(host, request.0, RequestsAsk::Done { request, agent, result, output })
    }
}
