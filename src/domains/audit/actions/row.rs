//! One action: who asked, who approved, under which rule, and what came of it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::{
    Result,
    domains::{
        common::{Arrival, Event, Fact, Outcome, Row, Session},
        delegation::{DelegationFact, DelegationOutcome},
        gate::{CommandResult, DropReason, Room, Route, Verb, Word},
        policy::{Effect, word_of},
        requests::{Approved, CallText, RequestId, StoredRequest, Used, view::RequestKind},
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Action {
    /// The `command.accepted` or `relay.forwarded` event. For a call, the one that let it through.
    pub seq: Seq,
    /// What the outbox calls it.
    pub id: Seq,
    pub command: String,
    pub route: Route,
    pub asker: Sender,
    pub asked_at: Timestamp,
    pub approver: Option<Sender>,
    pub approved_at: Option<Timestamp>,
    pub confirmer: Option<Sender>,
    pub confirmed_at: Option<Timestamp>,
    pub accepted_at: Timestamp,
    /// `waiting`, `unknown`, `ok`, `failed`, `timed-out`, `aborted`, `dropped`, or `forwarded` to
    /// Loom's daemon. The `actions` command also says `running`, which no log can tell.
    pub result: String,
    pub finished_at: Option<Timestamp>,
    /// Why it was dropped.
    pub drop_reason: Option<DropReason>,
    /// The message of `asker` that the agent cited does not read as this command.
    pub proposed_by_agent: bool,
    /// The users or tokens that entered its ask, yes or confirm. Null if all came from the chat.
    pub entered_by: Option<String>,
    /// Its request, if it came as one.
    pub request: Option<RequestId>,
    /// Everyone whose yes it rests on.
    pub approvers: Vec<Sender>,
    /// A request's values by parameter, unless they are erased.
    pub args: Option<serde_json::Value>,
    /// The action, tool, verb or capability.
    pub name: String,
    pub kind: RequestKind,
    /// The agent that asked or relayed.
    pub agent: Option<String>,
    /// The person who answers for the agent that asked.
    pub owner: Option<Sender>,
    /// Where it was asked for, or else where its card went.
    pub room: Option<Room>,
    /// The rules of `requests` that let it through.
    pub rules: Vec<String>,
    /// The `policy.applied` that was in force.
    pub policy: Seq,
    /// The asker overrode a `deny` rule.
    pub breaks_glass: bool,
    /// In the mode `observe`, the verdict that was not enforced.
    pub observed: Option<Effect>,
    /// The input that asked for it, or relayed it.
    #[serde(skip)]
    pub origin: Seq,
}

impl Action {
    pub(crate) const COLUMNS: [&str; 28] = [
        "seq",
        "id",
        "command",
        "route",
        "asker",
        "asked_at",
        "approver",
        "approved_at",
        "confirmer",
        "confirmed_at",
        "accepted_at",
        "result",
        "finished_at",
        "drop_reason",
        "proposed_by_agent",
        "entered_by",
        "request",
        "approvers",
        "args",
        "name",
        "kind",
        "agent",
        "owner",
        "room",
        "rules",
        "policy",
        "breaks_glass",
        "observed",
    ];

    /// With no more than its place, its name and its time.
    fn bare(event: &Event, kind: RequestKind, name: &str, origin: Seq) -> Self {
        Self {
            seq: event.seq,
            id: origin,
            command: name.into(),
            route: Route::Requested,
            asker: Sender::normalised(""),
            asked_at: event.recorded_at,
            approver: None,
            approved_at: None,
            confirmer: None,
            confirmed_at: None,
            accepted_at: event.recorded_at,
            result: CommandResult::Unknown.to_string(),
            finished_at: None,
            drop_reason: None,
            proposed_by_agent: false,
            entered_by: None,
            request: None,
            approvers: Vec::new(),
            args: None,
            name: name.into(),
            kind,
            agent: None,
            owner: None,
            room: None,
            rules: Vec::new(),
            policy: Seq(0),
            breaks_glass: false,
            observed: None,
            origin,
        }
    }

    /// A call that an agent was told to make. [`Self::complete`] drops it if it is a command's start.
    pub(super) fn let_through(event: &Event) -> Option<Self> {
        let outcome = event.outcome()?;
        if let Outcome::Delegation(DelegationOutcome::Authorized { capability, card, .. }) = outcome
        {
            let origin = card.map_or(event.commit(), |card| card.0);
            return Some(Self::bare(event, RequestKind::Delegation, capability, origin));
        }
        let Used { request, command, rules, observed, .. } = outcome.extension()?;
        let bare = Self::bare(event, RequestKind::Tool, command.verb.name(), request.0);
        Some(Self { request: Some(*request), rules: rules.clone(), observed: *observed, ..bare })
    }

    /// Whether no later event can change its row.
    pub(super) fn is_settled(&self) -> bool {
        self.finished_at.is_some() || self.kind != RequestKind::Action
    }

    pub(super) fn accepted(row: &Row) -> Option<Self> {
        let event = row.event();
        // The daemon answers `status` in the same commit, and what Loom does is not seen here.
        let (id, command, warrant, end) = match event.outcome()? {
            Outcome::CommandAccepted { id, command, warrant } => {
                (id, command, warrant, (command.verb == Verb::Status).then_some("ok"))
            }
            Outcome::Forwarded { command, warrant } => {
                (&warrant.request, command, warrant, Some("forwarded"))
            }
            _ => return None,
        };
        let who = |word: &Option<Word>| word.as_ref().map(|word| word.sender.clone());
        let when = |word: &Option<Word>| word.as_ref().map(|word| word.recorded_at);
        Some(Self {
            id: *id,
            command: command.to_string(),
            route: warrant.route,
            asker: warrant.asker.sender.clone(),
            asked_at: warrant.asker.recorded_at,
            approver: who(&warrant.approver),
            approved_at: when(&warrant.approver),
            confirmer: who(&warrant.confirmer),
            confirmed_at: when(&warrant.confirmer),
            result: end.unwrap_or("waiting").into(),
            finished_at: end.map(|_| event.recorded_at),
            proposed_by_agent: row.provenance.is_proposed_by_agent,
            entered_by: row.provenance.entered_by(),
            request: command.request(),
            approvers: Vec::from_iter(who(&warrant.approver)),
            room: Some(warrant.room.clone()),
            ..Self::bare(event, RequestKind::Action, command.verb.name(), warrant.request)
        })
    }

    /// Adds what only its request knows. `approved` is the `request.approved` of its commit.
    pub(super) fn with_request(mut self, approved: Option<&Row>) -> Self {
        if let Some((row, it)) =
            approved.and_then(|row| Some((row, row.outcome()?.extension::<Approved>()?)))
            && Some(it.request) == self.request
        {
            (self.approvers, self.entered_by) = (it.approvers.clone(), row.provenance.entered_by());
            self.rules.clone_from(&it.rules);
            if let Some(args) = &row.provenance.args {
                let words = args.as_object().into_iter().flatten().map(|(_, value)| word_of(value));
                self.command = [it.command.verb.to_string()]
                    .into_iter()
                    .chain(words)
                    .collect::<Vec<_>>()
                    .join(" ");
                self.args = Some(args.clone());
            }
        }
        self
    }

    /// Adds what only earlier events and the archive know. `None` if it is no action of its own.
    pub(super) fn complete(mut self, session: &Session) -> Result<Option<Self>> {
        let request =
            self.request.map(|id| StoredRequest::find(&session.past(), id)).transpose()?.flatten();
        match (self.kind, request) {
            (RequestKind::Delegation, _) => self.complete_delegated(session)?,
            (RequestKind::Tool, Some(request)) if request.call.is_tool => {
                self.complete_tool(session, &request)?
            }
            (RequestKind::Tool, _) => return Ok(None),
            (RequestKind::Action, Some(request)) => self.note_asker(&request),
            (RequestKind::Action, None) if self.route == Route::Relayed => {
                self.agent = session.record(self.origin)?.event.agent().map(Into::into);
            }
            (RequestKind::Action, None) => {}
        }
        Ok(Some(self))
    }

    fn note_asker(&mut self, StoredRequest { call, is_overridden, .. }: &StoredRequest) {
        (self.agent, self.owner, self.breaks_glass) =
            (call.agent.clone(), call.owner.clone(), *is_overridden);
    }

    fn complete_tool(&mut self, session: &Session, request: &StoredRequest) -> Result<()> {
        self.note_asker(request);
        let ask = Row::new(session.record(self.origin)?, |seq| session.record(seq))?;
        let text = CallText::of(&ask.record);
        (self.command, self.args) = (text.shown(&self.name, true), text.args);
        (self.asker, self.asked_at) = (request.call.sender.clone(), request.asked_at);
        self.room = request.cards.first().map(|_| request.room().clone());
        self.result = request.result.unwrap_or(CommandResult::Unknown).to_string();
        let mut entered_by = Vec::from_iter(ask.provenance.entered_by());
        for ballot in &request.ballots {
            (self.approver, self.approved_at) = (Some(ballot.sender.clone()), Some(ballot.at));
            self.approvers
                .extend((!self.approvers.contains(&ballot.person)).then(|| ballot.person.clone()));
            entered_by.extend(entered(&session.record(ballot.seq)?.event));
        }
        self.set_entered_by(entered_by);
        Ok(())
    }

    fn complete_delegated(&mut self, session: &Session) -> Result<()> {
        let ask = session.record(self.origin)?;
        self.agent = ask.event.agent().map(Into::into);
        (self.asker, self.asked_at) =
            (Sender::normalised(self.agent.as_deref().unwrap_or_default()), ask.event.recorded_at);
        if let (Some(Fact::Delegation(DelegationFact::Authorize { scope, .. })), Some(action)) =
            (ask.event.fact(), ask.text())
        {
            self.args = Some(json!({"scope": scope, "action": action}));
        }
        self.command = CallText { args: self.args.clone(), reason: None }.shown(&self.name, true);
        // Nobody reports on these, so there is no result to miss.
        self.result = "authorized".into();
        if let Some(Outcome::Delegation(DelegationOutcome::Authorized {
            approval: Some(yes),
            ..
        })) = session.record(self.seq)?.event.outcome()
        {
            let yes = session.record(*yes)?.event;
            (self.approver, self.approved_at) = (yes.sender().cloned(), Some(yes.recorded_at));
            self.approvers.extend(yes.sender().cloned());
            self.set_entered_by(Vec::from_iter(entered(&yes)));
        }
        Ok(())
    }

    fn set_entered_by(&mut self, mut actors: Vec<String>) {
        actors.sort_unstable();
        actors.dedup();
        self.entered_by = (!actors.is_empty()).then(|| actors.join(", "));
    }
}

fn entered(word: &Event) -> Option<String> {
    Arrival::of(word.input()?).entered_by().map(Into::into)
}
