//! Looking at requests, and at the actions that can be requested. An agent sees its own only.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{AGENTS_AND_APPROVERS, AnyId, calling_agent};
use crate::{
    Result,
    domains::{
        audit::Query,
        common::{
            Code, Ledger, Outcome, Refusal,
            operations::{
                Answer, Host, Operation, Spec, chosen_if_given, parsed, parsed_if_given, reads,
            },
        },
        policy::Param,
        requests::{
            events::{Opened, RequestState},
            view::RequestView,
        },
    },
    engine::{Role, Sender, Seq},
};

fn is_visible(view: &RequestView, agent: Option<&String>) -> bool {
    agent.is_none_or(|agent| view.is_from_agent && view.asker == *agent)
}

impl Ledger {
    /// A leaver's token sees nothing, so that removing them stays one edit.
    pub(crate) fn require_a_current_approver(&mut self) -> Result<()> {
        let Some(person) =
            self.caller.person.clone().filter(|_| self.caller.role == Role::Approver)
        else {
            return Ok(());
        };
        let policy = self.policy()?;
        if policy.requests().is_none() || policy.takes_part_in_requests(&person) {
            return Ok(());
        }
        Err(crate::Error::Forbidden(format!(
            "this token is bound to {person}, whom the policy does not name"
        )))
    }
}

/// List requests, oldest first
#[derive(Args, Default, Deserialize)]
pub(crate) struct ListRequests {
    /// Only those in this state
    #[arg(long, value_enum)]
    #[serde(deserialize_with = "chosen_if_given")]
    pub state: Option<RequestState>,
    /// Only those to which this person's yes would add
    #[arg(long, value_name = "PERSON")]
    pub awaiting: Option<String>,
    /// Only the latest N
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed_if_given")]
    pub limit: Option<usize>,
}

impl ListRequests {
    pub(crate) fn read(
        &self,
        ledger: &mut Ledger,
        agent: Option<&String>,
    ) -> Result<Vec<RequestView>> {
        let state = ledger.session()?.state();
        let awaited = self.awaiting.as_ref().map(|it| Sender::new("awaiting", it)).transpose()?;
        let awaited = awaited.map(|it| state.policy.person_of(&it));
        let mut ids: Vec<Seq> = state.delegations.cards.keys().map(|id| id.0).collect();
        if self.state.is_some_and(RequestState::is_open) || awaited.is_some() {
            ids.extend(state.requests.open_ids().into_iter().map(|id| id.0));
        } else {
            for row in
                ledger.query(&Query { kinds: vec!["request.opened".into()], ..Query::default() })?
            {
                let row = row?;
                let opened = row.outcome().and_then(Outcome::extension::<Opened>);
                ids.extend(
                    opened
                        .filter(|it| agent.is_none() || it.call.agent.as_ref() == agent)
                        .map(|it| it.request.0),
                );
            }
        }
        ids.sort_unstable();
        let (now, mut views) = (ledger.now()?, Vec::new());
        while views.len() < self.limit.unwrap_or(usize::MAX)
            && let Some(id) = ids.pop()
        {
            // A long list must not hold up a stop.
            ledger.give_way();
            let view = RequestView::find(ledger.session()?, id, now)?
                .filter(|it| awaited.as_ref().is_none_or(|person| it.awaits(person)));
            views.extend(view.filter(|it| {
                is_visible(it, agent) && self.state.is_none_or(|state| it.state == state)
            }));
        }
        views.reverse();
        Ok(views)
    }
}

impl Operation for ListRequests {
    const SPEC: Spec = reads("request list", AGENTS_AND_APPROVERS);
    type Reply = Vec<RequestView>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<RequestView>> {
        host.ledger()?.require_a_current_approver()?;
        let agent = calling_agent(host)?;
        Ok(self.read(host.ledger()?, agent.as_ref())?)
    }
}

/// Show the whole of one request, and where it stands
#[derive(Args, Deserialize)]
pub(crate) struct ShowRequest {
    /// Such as req-12
    #[serde(deserialize_with = "parsed")]
    pub id: AnyId,
}

impl Operation for ShowRequest {
    const SPEC: Spec = reads("request show", AGENTS_AND_APPROVERS);
    type Reply = RequestView;

    fn run(self, host: &mut dyn Host) -> Answer<RequestView> {
        let (agent, ledger) = (calling_agent(host)?, host.ledger()?);
        ledger.require_a_current_approver()?;
        let now = ledger.now()?;
        let view = RequestView::find(ledger.session()?, self.id.0, now)?;
        Ok(view
            .filter(|it| is_visible(it, agent.as_ref()))
            .ok_or(Refusal::new(Code::RequestUnknown))?)
    }
}

/// List the actions that can be requested, each with the JSON Schema of its parameters
#[derive(Args, Deserialize)]
pub(crate) struct ListActions {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct DeclaredAction {
    pub name: String,
    /// Its parameters in words.
    pub takes: String,
    pub schema: Value,
}

impl Operation for ListActions {
    const SPEC: Spec = reads("request actions", AGENTS_AND_APPROVERS);
    type Reply = Vec<DeclaredAction>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<DeclaredAction>> {
        let policy = host.ledger()?.policy()?;
        let declared = |(name, params): (&str, &[Param])| {
            let properties: Map<String, Value> =
                params.iter().map(|it| (it.name.clone(), it.json_schema())).collect();
            let required: Vec<&String> = properties.keys().collect();
            let takes: Vec<String> =
                params.iter().map(|it| format!("{}: {}", it.name, it.allowed())).collect();
            let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
            DeclaredAction { name: name.into(), takes: takes.join("; "), schema }
        };
        Ok(policy.requestable().filter(|_| policy.requests().is_some()).map(declared).collect())
    }
}
