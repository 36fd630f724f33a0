//! Opening a request, asking again, and taking a request as far as its approvals allow.

use std::collections::BTreeSet;

use super::{
    Judgement, StoredRequest,
    decision::{Decision, Halt, Step},
    judge::names,
};
use crate::domains::{
    common::{Code, Key, Outcome, archive},
    gate::{Charge, DropReason, Meter, Room, Route, Verb, Warrant, Word, charge},
    policy::{Enforcement, POLICY_CHANGE},
    requests::events::*,
};

impl Decision<'_> {
    /// `said_in` is the room, if the ask is a message.
    pub(super) fn ask(&mut self, call: &Call, said_in: Option<&Room>) -> Step {
        let (cx, policy) = (self.cx, self.cx.policy());
        self.call_id = call.call_id;
        self.note(Code::RequestsOff, policy.requests().is_some(), "requests are on");
        let settings = policy.requests().ok_or(Halt::Refused(Code::RequestsOff))?;
        self.check_clock()?;
        if call.agent.is_none() {
            self.check(Code::NotAsker, policy.may_ask(&call.sender), "this person may ask")?;
        }
        let is_observed =
            call.is_tool && call.name != POLICY_CHANGE && settings.mode == Enforcement::Observe;
        if !is_observed && let Some(mut earlier) = self.earlier(call)? {
            // Rules with `after` are about the session that would make the call.
            if call.is_tool {
                earlier.call.session.clone_from(&call.session);
            }
            return self.ask_again(&earlier);
        }

        let judged = cx.state.judge(cx.lookup, call, cx.now)?;
        if judged.denial.is_none() && !is_observed {
            if judged.needs.iter().filter_map(|it| it.rule).any(|it| it.needs_reason == Some(true))
            {
                self.check(Code::ReasonRequired, call.has_reason, "it gives a reason")?;
            }
            if !call.is_tool || judged.missing(&[]) > 0 {
                let has_room = cx.state.requests.open_of(call) < settings.max_open_per_asker;
                self.check(
                    Code::TooManyRequests,
                    has_room,
                    "the asker is under `maxOpenPerAsker`",
                )?;
            }
        }
        let (id, usual) =
            (RequestId(cx.seq), said_in.cloned().unwrap_or_else(|| cx.state.default_room()));
        let others = judged.rooms(&usual).into_iter().filter(|room| Some(room) != said_in);
        let opened = Opened {
            request: id,
            command: call.command(id),
            call: call.clone(),
            rooms: said_in.cloned().into_iter().chain(others).collect(),
            verdict: judged.verdict(),
            rules: names(&judged.deciding()),
            expires_at: cx.now.plus_secs(judged.ttl_secs()),
        };
        let request = StoredRequest::new(&opened, cx.now);
        self.push(opened);
        self.subject = Some(id);
        if is_observed {
            let (rules, observed) = (names(&judged.passing), Some(judged.verdict()));
            self.push(Used {
                request: id,
                command: request.command,
                rules,
                overridden: Vec::new(),
                approval: None,
                observed,
                policy: cx.state.policy_seq,
                call_id: self.call_id,
            });
            return Ok(());
        }
        match self.advance(&request, &judged, true)? {
            false if call.is_tool => Err(Halt::Refused(Code::ApprovalRequired)),
            _ => Ok(()),
        }
    }

    /// The request that this call repeats, if that still stands for it.
    fn earlier(&self, call: &Call) -> Step<Option<StoredRequest>> {
        let id = call.resumes.map_or_else(
            || archive::get(self.cx.lookup, &Key::Call(call.digest)),
            |id| Ok(Some(id)),
        )?;
        let found = id.map(|id| StoredRequest::find(self.cx.lookup, id)).transpose()?.flatten();
        let stands = |it: &StoredRequest| match it.state(self.cx.now) {
            RequestState::Pending => true,
            // A person who asks for an approved action again wants it twice.
            RequestState::Approved => call.agent.is_some() || call.is_tool,
            RequestState::Used => false,
            _ if call.resumes.is_some() => true,
            _ => {
                let said_no = it.ending.as_ref().is_some_and(|it| it.reason == DropReason::SaidNo);
                // These wait by asking again, so that is how they hear of the no.
                let retries = call.agent.is_some() || call.name == POLICY_CHANGE;
                said_no && retries && self.cx.now <= it.expires_at
            }
        };
        match found.filter(|it| it.call.digest == call.digest && stands(it)) {
            // Another caller with the same call has used it, and may have asked again since.
            None if call.resumes.is_some() => self.earlier(&Call { resumes: None, ..call.clone() }),
            found => Ok(found),
        }
    }

    fn ask_again(&mut self, request: &StoredRequest) -> Step {
        self.subject = Some(request.id);
        let (id, state) = (request.id, request.state(self.cx.now));
        self.check(
            Code::RequestExpired,
            state != RequestState::Expired,
            "its deadline has not passed",
        )?;
        self.check(
            Code::RequestDenied,
            state.is_open(),
            format_args!("{id}, the same call, is open"),
        )?;
        self.check(
            Code::RequestSettled,
            request.order().is_none(),
            "it is not in the outbox already",
        )?;
        if request.is_approved() && self.cx.state.delivery.is_external() {
            let is_heard = !request.grounds().is_lost(self.cx.state);
            self.check(
                Code::TransportUnavailable,
                is_heard,
                "all that was said in the room is recorded",
            )?;
        }
        let judged = self.judge(request)?;
        if self.advance(request, &judged, true)? {
            Ok(())
        } else {
            Err(Halt::Refused(Code::ApprovalRequired))
        }
    }

    /// Denies, reopens, approves or uses a request. Says whether it has all that it needs.
    /// Only the caller's own call uses a tool's approval.
    pub(super) fn advance(
        &mut self,
        request: &StoredRequest,
        judged: &Judgement,
        is_callers: bool,
    ) -> Step<bool> {
        if !self.check_authority(request, judged) {
            return Err(Halt::Refused(Code::RequestDenied));
        }
        let debits = self.debits(request, judged)?;
        self.note_override(request, judged);
        for need in &judged.needs {
            let (has, quorum) = (need.voters(&request.ballots).len(), need.quorum());
            let whose =
                need.rule.map_or("the default".into(), |it| format!("the rule `{}`", it.name));
            let is_met = need.missing(&request.ballots) == 0;
            match need.grant {
                Some(grant) => self.note(
                    Code::ApprovalRequired,
                    is_met,
                    format_args!("{grant} satisfies {whose}"),
                ),
                None => self.note(
                    Code::ApprovalRequired,
                    is_met,
                    format_args!("{whose} has its quorum: {has} of {quorum}"),
                ),
            };
        }
        if judged.missing(&request.ballots) > 0 {
            request.is_approved().then(|| self.reopen(request));
            return Ok(false);
        }
        let is_use = request.call.is_tool && is_callers;
        let needs_no_vote = is_use && request.ballots.is_empty();
        if !(request.is_approved() || needs_no_vote) {
            self.approve(request, judged);
        }
        if is_use {
            self.outcomes.extend(debits);
            self.use_up(request, judged);
        } else if !request.call.is_tool {
            self.outcomes.extend(debits);
            self.accept(request, judged);
        }
        Ok(true)
    }

    /// What letting it through takes from the day's caps. A spent cap ends it, unless it is approved.
    fn debits(&mut self, request: &StoredRequest, judged: &Judgement) -> Step<Vec<Outcome>> {
        let action =
            (!request.call.is_tool).then(|| Meter::Action(Verb::Action(request.call.name.clone())));
        let capped = judged.deciding().into_iter().filter(|rule| rule.max_per_day.is_some());
        let mut debits = Vec::new();
        for meter in action.into_iter().chain(capped.map(|rule| Meter::Rule(rule.name.clone()))) {
            let rules = Vec::from_iter(if let Meter::Rule(name) = &meter {
                Some(name.clone())
            } else {
                None
            });
            let whose = rules.first().map_or("the action".into(), |it| format!("the rule `{it}`"));
            let charged = charge(self.cx, meter)?;
            if matches!(charged, Charge::Uncapped) {
                continue;
            }
            if !self.note(
                Code::DailyActionsExhausted,
                !charged.is_refused(),
                format_args!("{whose} is under its daily cap"),
            ) {
                if !request.is_approved() {
                    self.outcomes.extend(request.ended_by_rules(DropReason::Capped, None, rules));
                }
                self.outcomes.extend(charged.outcome());
                return Err(Halt::Refused(Code::DailyActionsExhausted));
            }
            debits.extend(charged.outcome());
        }
        Ok(debits)
    }

    pub(super) fn note_override(&mut self, request: &StoredRequest, judged: &Judgement) {
        let rules = names(&judged.overridden);
        if rules.is_empty() {
            return;
        }
        let claim = format!("the asker may override `{}`, and gives a reason", rules.join("`, `"));
        self.note(Code::RequestDenied, true, claim);
        if !request.is_overridden {
            let (command, sender) = (request.command.clone(), request.call.sender.clone());
            self.push(Overridden { request: request.id, command, sender, rules });
        }
    }

    fn approve(&mut self, request: &StoredRequest, judged: &Judgement) {
        let counted = || request.ballots.iter().filter(|ballot| judged.counts(ballot));
        let mut seen = BTreeSet::new();
        let people = counted().map(|it| self.cx.policy().person_of(&it.sender));
        let approvers = people.filter(|person| seen.insert(person.clone())).collect();
        self.push(Approved {
            request: request.id,
            command: request.command.clone(),
            approvers,
            votes: counted().map(|ballot| ballot.seq).collect(),
            rules: names(&judged.deciding()),
            overridden: names(&judged.overridden),
            policy: self.cx.state.policy_seq,
            expires_at: self.cx.now.plus_secs(judged.ttl_secs()),
        });
    }

    fn accept(&mut self, request: &StoredRequest, judged: &Judgement) {
        let last = request.ballots.iter().rfind(|ballot| judged.counts(ballot));
        let warrant = Warrant {
            route: Route::Requested,
            request: request.id.0,
            room: request.room().clone(),
            asker: Word {
                sender: request.call.sender.clone(),
                message: request.id.0,
                recorded_at: request.asked_at,
            },
            approver: last.map(|it| Word {
                sender: it.sender.clone(),
                message: it.seq,
                recorded_at: it.at,
            }),
            confirmer: None,
        };
        let (id, command) = (self.cx.seq, request.command.clone());
        self.push(Outcome::CommandAccepted { id, command, warrant: Box::new(warrant) });
    }

    /// A delegation is used only where the votes fall short.
    pub(super) fn use_up(&mut self, request: &StoredRequest, judged: &Judgement) {
        let (command, rules) = (request.command.clone(), names(&judged.passing));
        let is_approval =
            |it: &Outcome| it.extension::<Approved>().is_some_and(|it| it.request == request.id);
        let earlier = request.approval.filter(|_| request.is_approved());
        let approval = self.outcomes.iter().any(is_approval).then_some(self.cx.seq).or(earlier);
        self.push(Used {
            request: request.id,
            command,
            rules,
            overridden: names(&judged.overridden),
            approval,
            observed: None,
            policy: self.cx.state.policy_seq,
            call_id: self.call_id,
        });
        let lacking = judged.needs.iter().filter(|need| need.lacks_votes(&request.ballots) > 0);
        let grants: BTreeSet<_> = lacking.filter_map(|need| need.grant).collect();
        let delegations = &self.cx.state.delegations;
        self.outcomes.extend(grants.into_iter().filter_map(|id| delegations.use_of(id)));
    }

    pub(super) fn withdraw(&mut self, id: RequestId, agent: Option<&String>) -> Step {
        let request = self.find(id, agent)?;
        self.check_open(&request)?;
        self.outcomes.extend(request.ended(DropReason::Withdrawn, None));
        Ok(())
    }

    pub(super) fn report(&mut self, Done { request, agent, result }: &Done) -> Step {
        let found = self.find(*request, agent.as_ref())?;
        let is_used = found.call.is_tool && found.state(self.cx.now) == RequestState::Used;
        self.check(Code::RequestNotUsed, is_used, "it is a tool call that was let through")?;
        self.check(Code::RequestSettled, found.result.is_none(), "it has no result yet")?;
        self.push(Reported { request: *request, command: found.command, result: *result });
        Ok(())
    }
}
