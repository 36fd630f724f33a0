//! From an ask, a vote or a report to an input, and the inputs that the write path adds by itself.

use serde_json::{Map, Value, json};

use super::{
    call_text::CallText,
    events::{Call, Digest, Done, RequestId, Review, Tick, Vote, Withdraw},
    read,
    rules::{BATCH_MAX, StoredRequest},
};
use crate::{
    Error, Result,
    domains::{
        common::{Draft, Fact, Intake, IntakeContext, Key, Ledger, Session, archive, mask_command},
        gate::CommandResult,
        notes::{JSON_LEVELS_MAX, check_text, exceeds_levels},
        policy::Policy,
    },
    engine::{Caller, Sender, Seq, Source, Writer, checked_name},
    system::user::system_user,
    text::{excerpt::quoted, json},
};

const TOOL_NAME_BYTES_MAX: usize = 128;

#[derive(Clone, Debug)]
pub(crate) enum RequestsAsk {
    Call(NewCall),
    /// `id` is the number of a request, or of a delegation's card.
    Vote {
        id: Seq,
        by: String,
        approves: bool,
        reason: String,
    },
    /// Here and in `Done`, `agent` is the caller, if that is one.
    Withdraw {
        request: RequestId,
        agent: Option<String>,
    },
    Done {
        request: RequestId,
        agent: Option<String>,
        result: CommandResult,
        output: String,
    },
    Tick,
}

#[derive(Clone, Debug)]
pub(crate) struct NewCall {
    pub name: String,
    pub is_tool: bool,
    pub asker: Asker,
    pub session: Option<String>,
    /// A JSON object.
    pub args: String,
    pub reason: String,
    pub resumes: Option<RequestId>,
    /// The caller's own id of this try.
    pub call_id: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Asker {
    Person(String),
    Agent { name: String, owner: Option<Sender> },
}

impl Intake for RequestsAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            // Its arguments are masked as they are drafted, since it is bound to the unmasked ones.
            Self::Call(NewCall { reason: text, .. }) => vec![text],
            Self::Vote { reason: text, .. } | Self::Done { output: text, .. } => vec![text],
            Self::Withdraw { .. } | Self::Tick => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let source =
            |agent: &Option<String>| if agent.is_some() { Source::Agent } else { Source::Operator };
        Ok(Some(match self {
            Self::Call(call) => {
                let read = cx
                    .readings
                    .call
                    .clone()
                    .map_or_else(|| call.read(&cx.session.state().policy), Ok)?;
                call.draft(cx.session, read)?
            }
            Self::Vote { id, by, approves, reason } => {
                check_text("reason", &reason)?;
                let vote = Vote { id, sender: Sender::new("by", &by)?, approves };
                Draft::new(Source::Operator, vote.into()).with_text(reason.trim().into())
            }
            Self::Withdraw { request, agent } => {
                Draft::new(source(&agent), Withdraw { request, agent }.into())
            }
            Self::Done { request, agent, result, output } => {
                check_text("output", &output)?;
                Draft::new(source(&agent), Done { request, agent, result }.into()).with_text(output)
            }
            Self::Tick => Draft::new(Source::Operator, Tick {}.into()),
        }))
    }

    fn is_poll(&self) -> bool {
        matches!(self, Self::Tick)
    }
}

/// What is made of a call's arguments before the store is taken.
#[derive(Clone, Debug)]
pub(crate) struct ReadCall {
    exact: Value,
    pub masked: String,
    is_masked: bool,
    pub reading: super::CallReading,
}

/// Parses a call's arguments, within their limits.
pub(crate) fn checked_args(text: &str) -> Result<Map<String, Value>> {
    check_text("args", text)?;
    let too_deep =
        || Error::invalid(format!("`args` is nested deeper than {JSON_LEVELS_MAX} levels"));
    let value = json::parse_strictly(text).map_err(|cause| match cause.to_string() {
        cause if cause.starts_with("recursion limit") => too_deep(),
        cause => Error::invalid(format!("`args` is not JSON: {cause}")),
    })?;
    match value {
        _ if exceeds_levels(&value, JSON_LEVELS_MAX) => Err(too_deep()),
        _ if json::is_rounded(text) => {
            Err(Error::invalid("`args` has a number that would be rounded; give it as a string"))
        }
        Value::Object(args) => Ok(args),
        _ => Err(Error::invalid("`args` has to be a JSON object, such as {\"path\":\"a.txt\"}")),
    }
}

impl NewCall {
    pub(crate) fn read(&self, policy: &Policy) -> Result<ReadCall> {
        let Self { name, is_tool, .. } = self;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@".contains(&byte);
        if *is_tool
            && !((1..=TOOL_NAME_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_plain))
        {
            let name = quoted(name);
            return Err(Error::invalid(format!(
                "{name} is no tool's name: use up to {TOOL_NAME_BYTES_MAX} letters, digits and `._-/:@`"
            )));
        }
        let given = checked_args(&self.args)?;
        let exact: Value = if *is_tool { given } else { policy.typed_args(name, &given)? }.into();
        let masked = masked_args(policy, exact.clone())?;
        if let Some((key, _)) = exact
            .as_object()
            .into_iter()
            .flatten()
            .find(|(key, it)| !is_tool && masked[*key] != **it)
        {
            return Err(Error::invalid(format!(
                "`{key}` cannot have that value: it looks like a secret, and would be masked"
            )));
        }
        let reading = read::call(policy, name, *is_tool, &masked);
        Ok(ReadCall { is_masked: masked != exact, masked: masked.to_string(), exact, reading })
    }

    pub(super) fn into_call(self, read: &ReadCall, digest: Digest) -> Result<Call> {
        let (sender, agent, owner) = match self.asker {
            Asker::Person(name) => (Sender::new("by", &name)?, None, None),
            Asker::Agent { name, owner } => {
                let name = checked_name("agent", &name)?;
                if name.contains(crate::text::escape::is_hidden) || name.contains(' ') {
                    return Err(Error::invalid("`agent` has to be one word"));
                }
                (Sender::normalised(name), Some(name.into()), owner)
            }
        };
        let session = self
            .session
            .as_deref()
            .map(|it| checked_name("session", it))
            .transpose()?
            .map(Into::into);
        let (has_reason, reading) = (!self.reason.trim().is_empty(), read.reading.clone());
        Ok(Call {
            name: self.name,
            is_tool: self.is_tool,
            sender,
            agent,
            owner,
            session,
            digest,
            has_reason,
            reading,
            resumes: self.resumes,
            call_id: None,
        })
    }

    fn draft(self, session: &Session, read: ReadCall) -> Result<Draft> {
        check_text("reason", &self.reason)?;
        let reason = self.reason.trim().to_owned();
        let call_id = self.call_id.clone();
        let mut call = self.into_call(&read, Digest::default())?;
        let (person, kind) = (
            session.state().policy.person_of(&call.sender),
            if call.is_tool { "tool" } else { "action" },
        );
        let (role, who, source) = match &call.agent {
            Some(agent) => ("agent", agent.as_str(), Source::Agent),
            None => ("person", person.as_str(), Source::Operator),
        };
        call.digest = digest(session, [role, who, kind, &call.name], &read.exact)?;
        call.call_id = call_id.map(|id| call_id_digest(session, who, &id)).transpose()?;
        let draft = Draft::new(source, call.into()).with_text(read.masked).with_text(reason);
        Ok(Draft { is_masked: read.is_masked, ..draft })
    }
}

/// Each string is masked as a shell would read it. The whole then shows which keys name a secret.
fn masked_args(policy: &Policy, mut args: Value) -> Result<Value> {
    fn mask_strings(policy: &Policy, value: &mut Value) {
        match value {
            Value::String(text) => drop(mask_command(policy, text)),
            Value::Array(items) => items.iter_mut().for_each(|it| mask_strings(policy, it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| mask_strings(policy, it)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    mask_strings(policy, &mut args);
    let mut text = args.to_string();
    if !mask_command(policy, &mut text) {
        return Ok(args);
    }
    json::parse_strictly(&text)
        .map_err(|_| Error::invalid("`args` has secrets that cannot be masked apart"))
}

/// The order of an object's keys makes no other call.
pub(super) fn digest(session: &Session, who_and_what: [&str; 4], args: &Value) -> Result<Digest> {
    let mut whole = json!([who_and_what, args]);
    whole.sort_all_objects();
    session.keyed_salt(Seq(0), &whole.to_string())
}

fn call_id_digest(session: &Session, agent: &str, id: &str) -> Result<Digest> {
    digest(session, ["agent", agent, "call", checked_name("call-id", id)?], &Value::Null)
}

impl Session {
    /// The request that an agent's call with this id used.
    pub(crate) fn request_of_call(&self, agent: &str, id: &str) -> Result<Option<RequestId>> {
        archive::get(&self.past(), &Key::Call(call_id_digest(self, agent, id)?))
    }

    /// Stages the reminders and the deadlines that have come.
    pub(crate) fn stage_ticks(&mut self, writer: Writer) -> Result<()> {
        while self
            .state()
            .requests
            .next_due()
            .is_some_and(|due| due < writer.wall.max(self.meta().now))
        {
            let (caller, draft) =
                (Caller::user(system_user()), Draft::new(Source::Operator, Tick {}.into()));
            let records = self.decide(draft, Writer { caller: &caller, ..writer })?;
            if records.len() == 1 {
                return Err(Error::damaged("an open request is missing from the archive"));
            }
            records.into_iter().try_for_each(|record| self.stage(record))?;
        }
        Ok(())
    }

    /// Stages a review of the open requests, under the policy that has just been staged.
    pub(crate) fn stage_reviews(&mut self, writer: Writer) -> Result<()> {
        for batch in self.state().requests.open_ids().chunks(BATCH_MAX) {
            let (mut readings, mut has_changed) = (Vec::new(), false);
            for &id in batch {
                let Some(StoredRequest { call, .. }) = StoredRequest::find(&self.past(), id)?
                else {
                    continue;
                };
                let (policy, mut reading) = (&self.state().policy, call.reading);
                if reading.basis != policy.basis()
                    && let Some(args) = CallText::of(&self.record(id.0)?).args
                {
                    (reading, has_changed) =
                        (read::call(policy, &call.name, call.is_tool, &args), true);
                }
                readings.push((id, reading));
            }
            let records =
                self.decide(Draft::new(Source::Operator, Fact::from(Review { readings })), writer)?;
            if has_changed || records.len() > 1 {
                records.into_iter().try_for_each(|record| self.stage(record))?;
            }
        }
        Ok(())
    }
}

impl Ledger {
    /// Records the reminders and the deadlines that have come. Says how long it is until the next.
    pub(crate) fn tick_requests(&mut self) -> Result<Option<std::time::Duration>> {
        loop {
            let Some(due) = self.session()?.state().requests.next_due() else { return Ok(None) };
            if let Ok(millis) = u64::try_from(due.millis() - self.now()?.millis()) {
                return Ok(Some(std::time::Duration::from_millis(millis + 1)));
            }
            let ticked = self.on_own_behalf(|ledger| ledger.submit(RequestsAsk::Tick.into()))?;
            if !ticked.is_ok_and(|receipt| !receipt.events().is_empty()) {
                return Ok(None);
            }
        }
    }
}
