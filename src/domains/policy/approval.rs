//! Changes of a policy that has a rule for `weftlog:policy`. Each is a tool call of that name, whose
//! arguments say what changes, and is applied in the commit that uses its approval.

use serde_json::{Map, Value, json};

use super::{POLICY_CHANGE, Policy, PolicyAsk, Rule};
use crate::{
    Result,
    domains::{
        Ask, State,
        common::{
            Facet, Fact, Key, Readings, Record, Request, Session, Verdict, Weftlog, Written,
            archive, draft_of,
        },
        gate::CommandResult,
        requests::{
            Asker, Call, CallText, Digest, NewCall, RequestState, RequestsAsk, StoredRequest, Used,
        },
    },
    engine::{Decided, Role, Verification, Writer},
};

/// The argument that names the rules for `weftlog:policy` which a change alters or removes.
pub(crate) const CHANGED_GUARDS: &str = "changed_guards";

/// Who asks for a change, and why. By default it is the caller's person, or else the caller.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proposer {
    pub by: Option<String>,
    pub reason: String,
}

/// Binds an approval to one policy in place of one other. It has no key, so that `verify` can check it.
fn digest(state: &State, new: &Policy) -> Digest {
    let (mut digest, change) =
        (Digest::default(), json!([POLICY_CHANGE, state.policy_seq, new.to_json()]));
    blake3::Hasher::new().update(change.to_string().as_bytes()).finalize_xof().fill(&mut digest.0);
    digest
}

/// Its arguments are the changes by section, so that a rule's `when` can tell sections apart.
fn call(current: &Policy, new: &Policy, asker: Asker, reason: String) -> NewCall {
    let mut args = Map::new();
    for change in new.changes_from(current) {
        let section = change.split(['.', ':']).next().unwrap_or_default();
        args.entry(section)
            .or_insert(json!([]))
            .as_array_mut()
            .into_iter()
            .for_each(|it| it.push(change.clone().into()));
    }
    let is_touched = |rule: &&Rule| {
        rule.covers(POLICY_CHANGE)
            && new.request_rule(&rule.name).is_none_or(|it| json!(it) != json!(rule))
    };
    let guards =
        Vec::from_iter(current.request_rules().iter().filter(is_touched).map(|it| &it.name));
    if !guards.is_empty() {
        args.insert(CHANGED_GUARDS.into(), json!(guards));
    }
    let args = Value::from(args).to_string();
    NewCall {
        name: POLICY_CHANGE.into(),
        is_tool: true,
        asker,
        session: None,
        args,
        reason,
        resumes: None,
        call_id: None,
    }
}

impl Session {
    /// Applies a policy, once the one in force lets that through.
    pub(crate) fn write_policy(
        &mut self,
        request: Request,
        writer: Writer,
        is_masked: &mut bool,
    ) -> Result<Verdict<Written>> {
        let (current, caller) = (self.state().policy.clone(), writer.caller);
        let (Ask::Policy(PolicyAsk::ApplyPolicy(given, Proposer { by, reason })), true) =
            (&request.ask, current.guards_itself())
        else {
            return self.write(request, writer, is_masked);
        };
        caller.require(&[Role::Operator], "write `policy.applied`")?;
        let new = given.replacing(&current)?;
        if new.settings() == current.settings() {
            // Recording it would void the approval of any change that is pending.
            return Ok(Ok(Written::Idle));
        }
        let person = by.clone().or(caller.person.as_ref().map(ToString::to_string));
        let keeps_the_asker_out = |rule: &Rule| {
            rule.covers(POLICY_CHANGE)
                && (rule.distinct_approver == Some(true) || current.concierge().distinct_approver)
        };
        if person.is_none() && current.request_rules().iter().any(keeps_the_asker_out) {
            return Err(crate::Error::invalid(
                "someone other than the asker has to approve a change of this policy, so say who asks, with --by",
            ));
        }
        let asker =
            person.map_or(Asker::Agent { name: caller.name.clone(), owner: None }, Asker::Person);
        let ask = Ask::from(RequestsAsk::Call(call(&current, &new, asker, reason.clone())));
        let (digest, mut draft) = (
            digest(self.state(), &new),
            draft_of(self, ask.clone(), Readings::default(), writer.wall)?,
        );
        if let Some(draft) = &mut draft
            && let Some(call) = draft.fact.extension::<Call>()
        {
            draft.fact = Call { digest, call_id: Some(digest), ..call.clone() }.into();
        }
        let mut asking = Request { ask, ..request.clone() };
        asking.readings.draft = draft;
        let asked = self.write(asking, writer, is_masked)?;
        let Ok(Written::Staged(first)) = asked else { return Ok(asked) };
        let used =
            self.staged()[first..].iter().find_map(|it| it.event.outcome()?.extension::<Used>());
        if let Some(id) = used.map(|it| it.request) {
            let done = RequestsAsk::Done {
                request: id,
                agent: None,
                result: CommandResult::Ok,
                output: String::new(),
            };
            for step in [request, done.into()] {
                self.write(step, writer, &mut false)?.map_err(crate::Error::damaged)?;
            }
        }
        Ok(asked)
    }

    /// What a `policy.applied` changed. `None` for the first, and for any other event.
    pub(crate) fn changes_by(&self, record: &Record) -> Result<Option<Vec<String>>> {
        let Some(after) = record.policy()? else { return Ok(None) };
        let is_earlier =
            |it: &Record| it.seq() < record.seq() && it.event.kind() == record.event.kind();
        let before = self.find_last(Facet::Kind(record.event.kind()), is_earlier)?;
        Ok(before
            .map(|it| it.policy())
            .transpose()?
            .flatten()
            .map(|before| after.changes_from(&before)))
    }
}

impl Record {
    /// The policy that it applies, if it is that kind of event.
    pub(crate) fn policy(&self) -> Result<Option<Policy>> {
        let Some(Fact::PolicyApplied { policy }) = self.event.fact() else { return Ok(None) };
        Policy::recorded(policy).map(Some)
    }
}

/// For `verify`: a guarded policy is replaced only by one whose very changes were shown and let through.
pub(crate) fn check_was_approved(
    found: &mut Verification,
    decided: &Decided<Weftlog>,
) -> Result<()> {
    let Decided { input, state, past, .. } = decided;
    let Some(new) = state.policy.guards_itself().then(|| input.policy()).transpose()?.flatten()
    else {
        return Ok(());
    };
    let digest = digest(state, &new);
    let request = archive::get(*past, &Key::Call(digest))?
        .map(|id| StoredRequest::find(*past, id))
        .transpose()?
        .flatten();
    let request = request.filter(|it| {
        (it.call.name.as_str(), it.call.digest, it.state(input.event.recorded_at))
            == (POLICY_CHANGE, digest, RequestState::Used)
    });
    let due = call(&state.policy, &new, Asker::Person(String::new()), String::new())
        .read(&state.policy)
        .ok();
    let shown =
        request.map(|it| past.record(it.id.0)).transpose()?.map(|ask| CallText::of(&ask).args);
    if !shown.is_some_and(|args| {
        args.is_none_or(|args| due.map(|due| due.masked) == Some(args.to_string()))
    }) {
        found.add_problem(format!(
            "event {} changes the policy with no approval of that change",
            input.seq()
        ));
    }
    Ok(())
}
