//! Asking for a tool call or an action, and waiting for the answer.

use std::time::{Duration, Instant};

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Result,
    domains::{
        common::{
            Code, Outcome, Receipt,
            operations::{
                AGENTS, Answer, Host, JsonText, Operation, Spec, Submission, True, parsed,
                parsed_if_given, unexpected, writes,
            },
        },
        policy::{Effect, OWN_PREFIX},
        requests::{
            Asker, NewCall, RequestsAsk, StoredRequest, about, checked_args,
            events::{RequestId, RequestState, Used},
        },
    },
    engine::{Caller, Role, Seq},
    text::excerpt::quoted,
};

/// A wait looks this often at a deadline, which passes with no event.
const DEADLINE_POLL: Duration = Duration::from_secs(1);

#[derive(Serialize, JsonSchema)]
pub(crate) struct Asked {
    ok: True,
    /// Its id.
    pub request: RequestId,
    pub state: RequestState,
    /// In the mode `observe`, the verdict that was not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Effect>,
    head: Seq,
}

impl Asked {
    fn of(receipt: &Receipt) -> Result<Self> {
        let request = receipt.outcomes().find_map(about).ok_or_else(unexpected)?;
        let used = receipt.outcomes().find_map(Outcome::extension::<Used>);
        let state = match used {
            Some(_) => RequestState::Used,
            None if receipt.outcomes().any(|it| matches!(it, Outcome::CommandAccepted { .. })) => {
                RequestState::Approved
            }
            None => RequestState::Pending,
        };
        Ok(Self {
            ok: True,
            request,
            state,
            observed: used.and_then(|it| it.observed),
            head: receipt.head(),
        })
    }
}

/// Whoever lends an agent their own token answers for it.
fn agent(caller: &Caller, name: Option<String>) -> Asker {
    let owner = caller.owner.clone().or(caller.person.clone());
    Asker::Agent { name: name.unwrap_or_else(|| caller.name.clone()), owner }
}

/// Ask whether a tool may be called now, with exactly these arguments; exit 1 if not
#[derive(Args, Clone, Deserialize)]
pub(crate) struct RequestTool {
    /// Such as shell
    pub name: String,
    /// Its arguments, as a JSON object
    #[arg(long, value_name = "JSON")]
    pub args: Option<JsonText>,
    /// The agent that would call it
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The agent's session, for rules with `after`
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub session: Option<String>,
    /// Why, for the approvers
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    pub reason: String,
    /// How long to wait for an answer; the same call again goes on waiting
    #[arg(long, value_name = "SECS", default_value_t = 0)]
    #[serde(deserialize_with = "parsed")]
    pub wait: u64,
    /// Go on waiting for this request, and open no other if it has ended
    #[arg(long, value_name = "ID")]
    #[serde(deserialize_with = "parsed_if_given")]
    pub resume: Option<RequestId>,
    /// Your own id of this call, which `request done` can take in place of the request's
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub call_id: Option<String>,
}

impl RequestTool {
    fn into_call(self, caller: &Caller) -> Result<NewCall> {
        let Self { name, args, agent: own_name, session, reason, resume, call_id, .. } = self;
        if name.starts_with(OWN_PREFIX) {
            return Err(Error::invalid(format!(
                "names that start with `{OWN_PREFIX}` are weftlog's own"
            )));
        }
        let (args, asker) = (args.map_or("{}".into(), |it| it.0), agent(caller, own_name));
        Ok(NewCall { name, is_tool: true, asker, session, args, reason, resumes: resume, call_id })
    }
}

impl Operation for RequestTool {
    const SPEC: Spec = writes("request tool", AGENTS);
    type Reply = Asked;

    fn submission(&self, caller: &Caller) -> Option<Submission<Asked>> {
        let call = (self.wait == 0).then(|| self.clone().into_call(caller).ok())??;
        Some((RequestsAsk::Call(call).into(), |receipt| Ok(Asked::of(&receipt)?)))
    }

    fn run(self, host: &mut dyn Host) -> Answer<Asked> {
        let (wait, mut call) = (self.wait, self.into_call(&host.ledger()?.caller)?);
        let (started, limit) = (Instant::now(), Duration::from_secs(wait));
        loop {
            let refusal = match host.submit_request(RequestsAsk::Call(call.clone()).into())? {
                Ok(receipt) => return Ok(Asked::of(&receipt)?),
                Err(refusal) => refusal,
            };
            call.resumes = refusal.request.as_deref().and_then(|id| id.parse().ok());
            match call.resumes.filter(|_| refusal.code == Code::ApprovalRequired && wait > 0) {
                Some(id) if wait_for_answer(host, id, limit.saturating_sub(started.elapsed()))? => {
                }
                _ => return Err(refusal.into()),
            }
        }
    }
}

/// Says whether asking again would now get another answer.
fn wait_for_answer(host: &mut dyn Host, id: RequestId, limit: Duration) -> Result<bool> {
    let started = Instant::now();
    loop {
        let ledger = host.ledger()?;
        let (now, session) = (ledger.now()?, ledger.session()?);
        let (seen, past) = (session.head().seq, session.past());
        let request = StoredRequest::find(&past, id)?.ok_or_else(unexpected)?;
        let judged = session.state().judge(&past, &request.call, now)?;
        let is_waiting = request.state(now) == RequestState::Pending
            && judged.denial.is_none()
            && judged.missing(&request.ballots) > 0;
        let (is_observed, left) =
            (session.state().policy.observes(), limit.saturating_sub(started.elapsed()));
        if !is_waiting || is_observed || left.is_zero() {
            return Ok(!is_waiting || is_observed);
        }
        drop(past);
        host.wait_for_change(seen, left.min(DEADLINE_POLL))?;
    }
}

/// Ask for a declared action, which the executor runs once it is approved
#[derive(Args, Deserialize)]
pub(crate) struct RequestAction {
    /// Such as deploy; `request actions` lists them
    pub name: String,
    /// One of its parameters; may be repeated
    #[arg(long = "param", value_name = "KEY=VALUE", allow_hyphen_values = true)]
    pub params: Vec<String>,
    /// Its parameters, as a JSON object
    #[arg(long, value_name = "JSON")]
    pub args: Option<JsonText>,
    /// The agent that asks
    #[arg(long, value_name = "NAME", conflicts_with = "by")]
    pub agent: Option<String>,
    /// The person who asks
    #[arg(long, value_name = "PERSON")]
    pub by: Option<String>,
    /// The agent's session, for rules with `after`
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub session: Option<String>,
    /// Why, for the approvers
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    pub reason: String,
}

impl Operation for RequestAction {
    const SPEC: Spec = writes("request action", AGENTS);
    type Reply = Asked;

    fn run(self, host: &mut dyn Host) -> Answer<Asked> {
        let Self { name, params, args, agent: own_name, by, session, reason } = self;
        let mut args = checked_args(args.as_ref().map_or("{}", |it| &it.0))?;
        for param in params {
            let (key, value) = param.split_once('=').ok_or_else(|| {
                Error::invalid(format!("--param {} is not KEY=VALUE", quoted(&param)))
            })?;
            if args.insert(key.into(), value.into()).is_some() {
                return Err(Error::invalid(format!("{} is given twice", quoted(key))).into());
            }
        }
        host.ledger()?.caller.require(&[Role::Operator, Role::Agent], "ask for an action")?;
        let own = super::calling_agent(host)?;
        let asker = match (by, own_name.or(own), host.ledger()?.caller.person.clone()) {
            (Some(person), ..) => Asker::Person(person),
            (_, Some(name), _) => agent(&host.ledger()?.caller, Some(name)),
            (.., Some(person)) => Asker::Person(person.to_string()),
            _ => return Err(Error::invalid("say who asks, with --by or --agent").into()),
        };
        let call = NewCall {
            name,
            is_tool: false,
            asker,
            session,
            args: Value::from(args).to_string(),
            reason,
            resumes: None,
            call_id: None,
        };
        let refusal = match host.submit_request(RequestsAsk::Call(call).into())? {
            Ok(receipt) => return Ok(Asked::of(&receipt)?),
            Err(refusal) => refusal,
        };
        // It repeats one that is open.
        let state = match refusal.code {
            Code::ApprovalRequired => RequestState::Pending,
            Code::RequestSettled => RequestState::Approved,
            _ => return Err(refusal.into()),
        };
        let request = refusal.request.ok_or_else(unexpected)?.parse()?;
        Ok(Asked { ok: True, request, state, observed: None, head: host.ledger()?.head()? })
    }
}
