//! One input's way through the named checks. `why` prints the very checks that decided.

use std::fmt;

use super::{Judgement, StoredRequest, hearing, judge::names};
use crate::{
    Error, Result,
    domains::{
        common::{Code, Context, Input, Outcome},
        gate::{Checked, DropReason, Dropped},
        requests::events::*,
    },
    engine::Sender,
};

pub(super) struct Decision<'a> {
    pub cx: Context<'a>,
    pub outcomes: Vec<Outcome>,
    /// Kept only for `why`.
    checks: Option<Vec<Checked>>,
    /// The request that a refusal would be about.
    pub subject: Option<RequestId>,
    /// That of the call which is being decided.
    pub call_id: Option<crate::domains::requests::Digest>,
}

pub(super) enum Halt {
    Refused(Code),
    Fault(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

pub(super) type Step<T = ()> = Result<T, Halt>;

impl<'a> Decision<'a> {
    pub(super) fn new(cx: Context<'a>) -> Self {
        Self { cx, outcomes: Vec::new(), checks: None, subject: None, call_id: None }
    }

    pub(super) fn push(&mut self, outcome: impl Into<Outcome>) {
        self.outcomes.push(outcome.into());
    }

    /// Notes a check for `why`, and says whether it passed.
    pub(super) fn note(&mut self, code: Code, passed: bool, claim: impl fmt::Display) -> bool {
        if let Some(checks) = &mut self.checks {
            checks.push(Checked { code, claim: claim.to_string().into(), passed });
        }
        passed
    }

    pub(super) fn check(&mut self, code: Code, passed: bool, claim: impl fmt::Display) -> Step {
        if self.note(code, passed, claim) { Ok(()) } else { Err(Halt::Refused(code)) }
    }

    pub(super) fn check_clock(&mut self) -> Step {
        self.check(Code::ClockBehind, !self.cx.clock_behind, "the clock can be trusted")
    }

    /// Runs a step, and records its refusal.
    pub(super) fn attempt(
        &mut self,
        sender: Option<&Sender>,
        step: impl FnOnce(&mut Self) -> Step,
    ) -> Result<()> {
        self.subject = None;
        match step(self) {
            Err(Halt::Fault(error)) => return Err(error),
            Err(Halt::Refused(code)) => {
                self.push(Declined { code, request: self.subject, sender: sender.cloned() })
            }
            Ok(()) => {}
        }
        Ok(())
    }

    /// To an agent, another's request does not exist.
    pub(super) fn find(&mut self, id: RequestId, agent: Option<&String>) -> Step<StoredRequest> {
        let found = StoredRequest::find(self.cx.lookup, id)?;
        let found = found.filter(|it| agent.is_none() || it.call.agent.as_ref() == agent);
        self.note(Code::RequestUnknown, found.is_some(), "there is such a request");
        self.subject = found.as_ref().map(|it| it.id);
        found.ok_or(Halt::Refused(Code::RequestUnknown))
    }

    pub(super) fn check_open(&mut self, request: &StoredRequest) -> Step {
        let state = request.state(self.cx.now);
        self.check(
            Code::RequestExpired,
            state != RequestState::Expired,
            "its deadline has not passed",
        )?;
        self.check(Code::RequestSettled, state.is_open(), "it has neither ended nor been used")
    }

    pub(super) fn judge<'b>(&self, request: &'b StoredRequest) -> Result<Judgement<'b>>
    where
        'a: 'b,
    {
        self.cx.state.judge(self.cx.lookup, &request.call, self.cx.now)
    }

    /// Ends a request that the policy denies. Says whether it may go on.
    pub(super) fn check_authority(&mut self, request: &StoredRequest, judged: &Judgement) -> bool {
        let is_denied = |reason| judged.denial == Some(reason);
        let listed = |rules| names(rules).join("`, `");
        let stands = self.note(
            Code::RequestDenied,
            !is_denied(DropReason::GateOff) && !is_denied(DropReason::NotAsker),
            "the asker still has a right to ask",
        ) && self.note(
            Code::RequestDenied,
            !is_denied(DropReason::ActionRemoved),
            "the policy admits this call",
        ) && match judged.denying.is_empty() {
            true => self.note(
                Code::RequestDenied,
                judged.denial.is_none(),
                "neither a rule nor `otherwise` denies it",
            ),
            false => self.note(
                Code::RequestDenied,
                false,
                format_args!("no `deny` matches, and `{}` does", listed(&judged.denying)),
            ),
        };
        if let Some(reason) = judged.denial {
            self.outcomes.extend(request.ended_by_rules(reason, None, names(&judged.denying)));
        }
        stands
    }

    /// The request is no longer approved, and leaves the outbox.
    pub(super) fn reopen(&mut self, request: &StoredRequest) {
        self.push(Reopened { request: request.id, command: request.command.clone() });
        self.outcomes.extend(request.dropped(DropReason::NotApprover));
    }

    fn input(&mut self, input: &Input) -> Result<()> {
        let fact = &input.fact;
        if let Some(call) = fact.extension::<Call>() {
            self.attempt(Some(&call.sender), |it| it.ask(call, None))
        } else if let Some(Vote { id, sender, approves }) = fact.extension() {
            let stance = if *approves { AnswerStance::Yes } else { AnswerStance::No };
            self.attempt(Some(sender), |it| {
                it.answer(*id, &super::voting::Voice::entered(sender, stance, it.cx.now))
            })
        } else if let Some(Withdraw { request, agent }) = fact.extension() {
            self.attempt(None, |it| it.withdraw(*request, agent.as_ref()))
        } else if let Some(done) = fact.extension::<Done>() {
            self.attempt(None, |it| it.report(done))
        } else if let Some(review) = fact.extension::<Review>() {
            self.review(review)
        } else if fact.extension::<Tick>().is_some() {
            self.tick()
        } else if let Some(message) = fact.utterance() {
            hearing::answer(self, input, message)?;
            hearing::ask(self, input, message, true)
        } else {
            Ok(())
        }
    }
}

impl StoredRequest {
    /// What ends it, with its drop if it is in the outbox.
    pub(crate) fn ended(&self, reason: DropReason, sender: Option<&Sender>) -> Vec<Outcome> {
        self.ended_by_rules(reason, sender, Vec::new())
    }

    pub(super) fn ended_by_rules(
        &self,
        reason: DropReason,
        sender: Option<&Sender>,
        rules: Vec<String>,
    ) -> Vec<Outcome> {
        let (request, command, sender) = (self.id, self.command.clone(), sender.cloned());
        let ended =
            Ended { request, command, state: RequestState::after(reason), reason, sender, rules };
        [ended.into()].into_iter().chain(self.dropped(reason)).collect()
    }

    fn dropped(&self, reason: DropReason) -> Option<Outcome> {
        let (id, command, room) = (self.order()?, self.command.clone(), self.room().clone());
        Some(Dropped { id, command, reason, request: self.id.0, room }.into())
    }
}

/// The outcomes of one of this domain's own inputs.
pub(crate) fn decide(cx: Context, input: &Input) -> Result<Vec<Outcome>> {
    let mut decision = Decision::new(cx);
    decision.input(input).map(|()| decision.outcomes)
}

/// The checks that were made on an ask or a vote.
pub(crate) fn examine(cx: Context, input: &Input) -> Result<Vec<Checked>> {
    let mut decision = Decision { checks: Some(Vec::new()), ..Decision::new(cx) };
    if input.fact.extension::<Review>().is_none() {
        decision.input(input)?;
    }
    let mut checks = decision.checks.unwrap_or_default();
    // What changed nothing is told by the check that it failed.
    let is_refusal = |it: &Outcome| it.extension::<Declined>().is_some();
    let is_queried = decision.outcomes.iter().any(|it| it.code() == Some(Code::IdReused));
    if is_queried || decision.outcomes.iter().all(is_refusal) {
        checks.retain(|check| !check.passed);
    }
    Ok(checks)
}
