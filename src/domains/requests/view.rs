//! Requests as they are shown. A delegation's card is shown as one too.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    call_text::CallText,
    events::{RequestId, RequestState},
    prose,
    rules::StoredRequest,
};
use crate::{
    Result,
    domains::{
        State,
        common::{ERASED, Fact, Lookup, Session, by_id},
        delegation::{Card, CardId, CardState},
        gate::CommandResult,
        policy::Effect,
    },
    engine::{Sender, Seq, word_enum},
    text::{escape, secrets::REDACTED},
    time::Timestamp,
};

word_enum!(
    /// Who does the work: the caller, the executor, or the agent of a delegation.
    RequestKind { Tool, Action, Delegation }
);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct RequestView {
    /// Such as `req-12`, or `card-12` for a delegation's card.
    pub id: String,
    pub name: String,
    /// An object. It is null once it is erased.
    pub args: Value,
    pub state: RequestState,
    pub asker: String,
    /// The people whose yes stands.
    pub approvers: Vec<Sender>,
    pub kind: RequestKind,
    /// The whole call on one line, with every character that cannot be seen spelt out.
    pub call: String,
    /// Whether a secret in the arguments is masked.
    pub masked: bool,
    /// In the asker's own words.
    pub reason: Option<String>,
    pub is_from_agent: bool,
    pub owner: Option<Sender>,
    pub session: Option<String>,
    /// What the policy made of it when it was asked for.
    pub verdict: Effect,
    pub rules: Vec<String>,
    /// The asker has overridden a `deny` rule.
    pub breaks_glass: bool,
    /// It was let through in the mode `observe`, whatever its verdict.
    pub observed: bool,
    /// What it needs now, while it is pending.
    pub needs: Vec<NeedView>,
    pub asked_at: Timestamp,
    pub expires_at: Timestamp,
    /// The number of its card's post.
    pub card: Option<Seq>,
    /// Such as "is denied by bob".
    pub ending: Option<String>,
    /// The words of the person who ended it.
    pub ending_reason: Option<String>,
    pub result: Option<CommandResult>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct NeedView {
    pub rule: Option<String>,
    pub quorum: u32,
    pub missing: u32,
    /// Whose yes counts.
    pub from: Vec<Sender>,
    /// The only room in which it does.
    pub room: Option<String>,
}

impl RequestView {
    /// `None` if that event made neither a request nor a card that is still kept.
    pub(crate) fn find(session: &Session, id: Seq, now: Timestamp) -> Result<Option<Self>> {
        let state = session.state();
        if let Some(card) = state
            .delegations
            .cards
            .get(&CardId(id))
            .filter(|_| state.policy.rules().takes_requests())
        {
            return Self::of_card(session, CardId(id), card, now).map(Some);
        }
        StoredRequest::find(&session.past(), RequestId(id))?
            .map(|it| Self::of(session, &it, now))
            .transpose()
    }

    /// Whether this person's yes, from outside any room, would add to it.
    pub(crate) fn awaits(&self, person: &Sender) -> bool {
        !self.approvers.contains(person)
            && self.needs.iter().any(|it| it.from.contains(person) && it.room.is_none())
    }

    pub(crate) fn of(session: &Session, request: &StoredRequest, now: Timestamp) -> Result<Self> {
        let (StoredRequest { id, call, ballots, .. }, state) = (request, session.state());
        let (text, own_state) = (CallText::of(&session.record(id.0)?), request.state(now));
        let judged =
            own_state.is_open().then(|| state.judge(&session.past(), call, now)).transpose()?;
        let mut approvers = Vec::new();
        for ballot in
            ballots.iter().filter(|it| judged.as_ref().is_none_or(|judged| judged.counts(it)))
        {
            approvers.extend((!approvers.contains(&ballot.person)).then(|| ballot.person.clone()));
        }
        let needs =
            judged.iter().filter(|_| own_state == RequestState::Pending).flat_map(|it| it.panels());
        let shown = text.shown(&call.name, call.is_tool);
        Ok(Self {
            id: id.to_string(),
            name: call.name.clone(),
            state: own_state,
            asker: call
                .agent
                .clone()
                .unwrap_or_else(|| state.policy.person_of(&call.sender).to_string()),
            approvers,
            kind: if call.is_tool { RequestKind::Tool } else { RequestKind::Action },
            masked: shown.contains(REDACTED),
            call: shown,
            args: text.args.unwrap_or_default(),
            reason: text.reason,
            is_from_agent: call.agent.is_some(),
            owner: call.owner.clone(),
            session: call.session.clone(),
            verdict: request.verdict,
            rules: request.rules.clone(),
            breaks_glass: request.is_overridden,
            observed: request.is_observed,
            needs: needs
                .map(|need| NeedView {
                    rule: need.rule.map(|rule| rule.name.clone()),
                    quorum: need.quorum(),
                    missing: need.missing(ballots),
                    from: need.people(),
                    room: need.room().map(Into::into),
                })
                .collect(),
            asked_at: request.asked_at,
            expires_at: request.expires_at,
            card: request.cards.first().copied(),
            ending: request.ending.as_ref().map(|it| {
                prose::ending_of(&state.policy, it.reason, it.sender.as_ref(), &it.rules)
            }),
            ending_reason: ending_reason(session, request)?,
            result: request.result,
        })
    }

    fn of_card(session: &Session, id: CardId, card: &Card, now: Timestamp) -> Result<Self> {
        let (record, policy) = (session.record(id.0)?, &session.state().policy);
        let state = match card.state(now) {
            CardState::Pending => RequestState::Pending,
            CardState::Approved => RequestState::Approved,
            CardState::Used => RequestState::Used,
            CardState::Denied => RequestState::Denied,
            CardState::Expired => RequestState::Expired,
            CardState::Voided => RequestState::Withdrawn,
        };
        let by = card.answered.as_ref().map(|act| policy.person_of(&act.by));
        let (denier, approver) =
            if state == RequestState::Denied { (by, None) } else { (None, by) };
        let denial = card
            .answered
            .as_ref()
            .filter(|_| denier.is_some())
            .map(|act| session.record(act.seq))
            .transpose()?;

        let need =
            NeedView { rule: None, quorum: 1, missing: 1, from: policy.operators(), room: None };
        let call = format!(
            "{} in the scope {}: {}",
            card.capability,
            card.scope,
            record.text().unwrap_or(ERASED)
        );
        Ok(Self {
            id: id.to_string(),
            name: card.capability.clone(),
            args: record
                .text()
                .map(|action| json!({"scope": card.scope, "action": action}))
                .unwrap_or_default(),
            state,
            asker: card.agent.clone(),
            approvers: Vec::from_iter(approver),
            kind: RequestKind::Delegation,
            masked: call.contains(REDACTED),
            call: escape::spelt_out(&call),
            reason: None,
            is_from_agent: true,
            owner: None,
            session: None,
            verdict: Effect::Ask,
            rules: Vec::new(),
            breaks_glass: false,
            observed: false,
            needs: Vec::from_iter((state == RequestState::Pending).then_some(need)),
            asked_at: record.event.recorded_at,
            expires_at: card.expires_at,
            card: card_post(session, id.0)?,
            ending: denier.map(|it| format!("is denied by {it}")),
            ending_reason: denial
                .and_then(|it| Some(it.text().filter(|it| !it.is_empty())?.to_owned())),
            result: None,
        })
    }
}

/// The post of a delegation's card, which is the last event of its commit.
pub(super) fn card_post(session: &Session, card: Seq) -> Result<Option<Seq>> {
    for seq in (card.0 + 1..=session.head().seq.0).map(Seq) {
        match session.record(seq)?.event.fact() {
            Some(Fact::Posted(post)) if post.about == card => return Ok(Some(seq)),
            Some(_) => break,
            None => {}
        }
    }
    Ok(None)
}

/// What the person who ended it said, without a leading `deny ID`.
pub(super) fn ending_reason(session: &Session, request: &StoredRequest) -> Result<Option<String>> {
    let Some(ending) = request.ending.as_ref().filter(|it| it.sender.is_some()) else {
        return Ok(None);
    };
    let record = session.record(ending.seq)?;
    let (words, id) =
        (record.spoken().or(record.text()).unwrap_or_default(), request.id.to_string());
    let after_id = words.split_once(&id).filter(|(verb, _)| verb.split_whitespace().count() == 1);
    let reason =
        after_id.map_or(words, |(_, rest)| rest.trim_start_matches([' ', ',', ':', '-', '.']));
    Ok((!reason.is_empty()).then(|| reason.to_owned()))
}

impl State {
    /// The open requests. It has no text, so that an erasure changes no projection.
    pub(crate) fn project_requests(&self, lookup: &Lookup, now: Timestamp) -> Result<Value> {
        let open = self.requests.all_open(lookup)?;
        let row = |it: &StoredRequest| {
            let approvers: Vec<&Sender> = it.ballots.iter().map(|ballot| &ballot.person).collect();
            let row = json!({
                "command": it.command, "state": it.state(now), "asker": it.call.sender,
                "approvers": approvers, "rules": it.rules, "expires_at": it.expires_at,
            });
            (it.id, row)
        };
        Ok(json!({"open": by_id(open.iter().map(row))}))
    }
}
