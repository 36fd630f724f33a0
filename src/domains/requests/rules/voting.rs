//! Yeses and noes. Quorums count people, and a no ends one request and no other.

use super::{
    Need, StoredRequest,
    decision::{Decision, Halt, Step},
    state::Ballot,
};
use crate::{
    Result,
    domains::{
        common::{Code, Outcome},
        delegation::{self, CardId},
        gate::{DropReason, Room},
        requests::events::*,
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// An answer, with how it came.
#[derive(Clone, Copy)]
pub(super) struct Voice<'a> {
    pub sender: &'a Sender,
    pub stance: AnswerStance,
    /// Set if it is a message.
    pub room: Option<&'a Room>,
    /// It names the request, or is on its card.
    pub is_bound: bool,
    /// When it was said.
    pub at: Timestamp,
    pub objection: Option<Objection>,
}

impl<'a> Voice<'a> {
    pub(super) fn entered(sender: &'a Sender, stance: AnswerStance, at: Timestamp) -> Self {
        Self { sender, stance, room: None, is_bound: true, at, objection: None }
    }
}

impl Decision<'_> {
    /// `id` is the number of a request, or of a delegation's card.
    pub(super) fn answer(&mut self, id: Seq, voice: &Voice) -> Step {
        if self.cx.state.delegations.cards.contains_key(&CardId(id)) {
            return self.answer_card(CardId(id), voice);
        }
        let request = self.find(RequestId(id), None)?;
        self.check_open(&request)?;
        match voice.stance {
            AnswerStance::No | AnswerStance::Stop => self.refuse(&request, voice),
            AnswerStance::Doubt | AnswerStance::Qualified
                if self.take_back_of(&request, voice.sender)? =>
            {
                Ok(())
            }
            _ => self.vote(request, voice),
        }
    }

    fn check_wording(&mut self, voice: &Voice) -> Step {
        if voice.room.is_none() {
            return Ok(());
        }
        let is_plain =
            voice.stance == AnswerStance::Yes && voice.objection != Some(Objection::OtherCall);
        self.check(Code::VoteUnclear, is_plain, "it is a plain yes to this call")?;
        self.check(Code::VoteNotOnCard, voice.is_bound, "it names the request, or is on its card")
    }

    fn vote(&mut self, request: StoredRequest, voice: &Voice) -> Step {
        let (Voice { sender, room, .. }, cx) = (*voice, self.cx);
        let judged = self.judge(&request)?;
        let mut needs: Vec<&Need> = judged.panels().iter().collect();
        let mut narrow = |it: &mut Self, code, holds: &dyn Fn(&Need) -> bool, claim| {
            needs.retain(|need| holds(need));
            it.check(code, !needs.is_empty(), claim)
        };
        narrow(
            self,
            Code::VoteNotApprover,
            &|it| it.lists(sender),
            "it is from one of the approvers",
        )?;
        self.check_wording(voice)?;
        self.check(Code::RequestSettled, !request.is_approved(), "it is still pending")?;
        self.check_clock()?;
        narrow(
            self,
            Code::VoteOwnRequest,
            &|it| !it.excludes(sender),
            "`distinctApprover` does not leave them out",
        )?;
        narrow(
            self,
            Code::VoteWrongRoom,
            &|it| it.hears(room),
            "it comes from where the rule takes votes",
        )?;
        if room.is_some() {
            self.check(
                Code::VoteTooLong,
                !request.call.reading.is_long,
                "the card shows the whole call",
            )?;
        }
        let (person, mut voted) = (cx.policy().person_of(sender), request.clone());
        // A looser policy approves nothing by itself, so the same yes may be needed again.
        let is_enough = judged.missing(&request.ballots) == 0;
        let is_new = |need: &Need| is_enough || !need.voters(&request.ballots).contains(&person);
        narrow(self, Code::VoteRepeated, &is_new, "this person's yes is not counted yet")?;
        let lifetime_secs = cx.policy().longest_request_secs();
        let is_meant = self.check_id_is_meant(request.id.0, (sender, voice.at), lifetime_secs);
        if is_meant.is_err() && room.is_some() {
            // The room gets the card again, which shows what the id now stands for.
            self.push(Reminded { request: request.id, command: request.command.clone() });
        }
        is_meant?;

        let (sender, room) = (sender.clone(), room.cloned());
        voted.ballots.push(Ballot {
            sender: sender.clone(),
            person: person.clone(),
            room: room.clone(),
            seq: cx.seq,
            at: cx.now,
        });
        let (command, missing) = (request.command.clone(), judged.missing(&voted.ballots));
        self.push(VoteCounted { request: request.id, command, sender, person, room, missing });
        self.advance(&voted, &judged, false).map(drop)
    }

    fn refuse(&mut self, request: &StoredRequest, &Voice { sender, stance, .. }: &Voice) -> Step {
        let (policy, call) = (self.cx.policy(), &request.call);
        let is_them = |other: &Sender| policy.is_same_person(other, sender);
        let is_approver = self.judge(request)?.panels().iter().any(|need| need.lists(sender))
            || request.ballots.iter().map(|it| &it.sender).chain(&call.owner).any(is_them);
        let is_asker = call.agent.is_none() && is_them(&call.sender);
        let is_stop = stance == AnswerStance::Stop;
        let may_end = is_approver || is_asker || is_stop && policy.may_stop(sender);
        self.check(
            Code::VoteNotApprover,
            may_end,
            "it is from an approver or the asker, or is a stop",
        )?;
        let reason = match () {
            _ if is_stop => DropReason::Stopped,
            _ if is_approver => DropReason::SaidNo,
            _ => DropReason::Withdrawn,
        };
        self.outcomes.extend(request.ended(reason, Some(sender)));
        Ok(())
    }

    /// Takes back a person's yes, and says whether they had one.
    pub(super) fn take_back_of(
        &mut self,
        request: &StoredRequest,
        sender: &Sender,
    ) -> Result<bool> {
        let policy = self.cx.policy();
        let is_theirs = |ballot: &Ballot| policy.is_same_person(&ballot.sender, sender);
        let has_voted = request.ballots.iter().any(is_theirs);
        has_voted.then(|| self.take_back(request, DropReason::Withdrawn, is_theirs)).transpose()?;
        Ok(has_voted)
    }

    /// Takes back some yeses, and reopens a request that is then short of a quorum.
    pub(super) fn take_back(
        &mut self,
        request: &StoredRequest,
        reason: DropReason,
        is_void: impl Fn(&Ballot) -> bool,
    ) -> Result<()> {
        let (void, standing): (Vec<_>, Vec<_>) = request.ballots.iter().cloned().partition(is_void);
        for Ballot { sender, seq: vote, .. } in void {
            let command = request.command.clone();
            self.push(VoteWithdrawn { request: request.id, command, sender, vote, reason });
        }
        if request.is_approved() && self.judge(request)?.missing(&standing) > 0 {
            self.reopen(request);
        }
        Ok(())
    }

    fn answer_card(&mut self, card: CardId, voice: &Voice) -> Step {
        let (policy, Voice { sender, stance, .. }) = (self.cx.policy(), *voice);
        let may_answer =
            policy.is_operator(sender) || stance == AnswerStance::Stop && policy.may_stop(sender);
        self.check(Code::NotOperator, may_answer, "it is from an operator")?;
        let has_approved = self
            .cx
            .state
            .delegations
            .cards
            .get(&card)
            .and_then(|it| it.answered.as_ref())
            .is_some_and(|it| policy.is_same_person(&it.by, sender));
        let approves = match stance {
            AnswerStance::No | AnswerStance::Stop => false,
            AnswerStance::Doubt | AnswerStance::Qualified => !has_approved,
            AnswerStance::Yes => true,
        };
        if approves {
            self.check_wording(voice)?;
            let is_shown = voice.objection != Some(Objection::TooLong);
            self.check(Code::VoteTooLong, is_shown, "the card shows the whole call")?;
        }
        let outcomes = delegation::answer(self.cx, card, sender, approves);
        if approves && refusal_in(&outcomes).is_none() {
            self.check_id_is_meant(
                card.0,
                (sender, voice.at),
                policy.settings().delegation.card_ttl_secs,
            )?;
        }
        self.adopt(outcomes)
    }

    /// Takes in delegation's outcomes, so that a refusal among them is told to the room.
    pub(super) fn adopt(&mut self, outcomes: Vec<Outcome>) -> Step {
        if let Some(code) = refusal_in(&outcomes) {
            return Err(Halt::Refused(code));
        }
        self.outcomes.extend(outcomes);
        Ok(())
    }
}

pub(super) fn refusal_in(outcomes: &[Outcome]) -> Option<Code> {
    outcomes.iter().find_map(Outcome::code)
}
