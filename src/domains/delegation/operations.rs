//! Committing, using and revoking delegations.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    events::{ANY_SCOPE, BoundedRuling, CardId, DelegationId, Mode, Ruling},
    intake::DelegationAsk,
    rules::{CardView, Grant, GrantView},
};
use crate::{
    Error,
    domains::common::{
        Arrival, Event, Receipt, Request, Row,
        operations::{
            AGENTS, Answer, Host, OPERATORS, Operation, Spec, Submission, True, chosen, parsed,
            parsed_if_given, reads,
            registry::{List, entry},
            unexpected, writes,
        },
    },
    engine::Caller,
    time::parse_span,
};

pub(crate) const ALL: List = &[
    entry::<Authorize>,
    entry::<ListGrants>,
    entry::<ListCards>,
    entry::<Commit>,
    entry::<Discard>,
    entry::<Revoke>,
    entry::<Approve>,
    entry::<Deny>,
];

/// The event that records what was decided.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Decided {
    #[serde(flatten)]
    pub outcome: Row,
    ok: True,
    /// For a ruling or an answer, the user or token that entered it under `sender`'s name.
    #[serde(skip_serializing_if = "Option::is_none")]
    entered_by: Option<String>,
}

fn decided(receipt: Receipt) -> Answer<Decided> {
    let outcome = receipt.into_events().into_iter().nth(1).ok_or_else(unexpected)?;
    Ok(Decided { entered_by: outcome.provenance.entered_by(), outcome, ok: True })
}

fn entered_by(event: &Event) -> Option<String> {
    Arrival::of(event.input()?).entered_by().map(Into::into)
}

fn or_any(scope: Option<String>) -> String {
    scope.unwrap_or(ANY_SCOPE.into())
}

/// Ask, as the agent, whether it may do something now; exit 1 if not
#[derive(Args, Clone, Deserialize)]
pub(crate) struct Authorize {
    /// Such as initiate_render
    capability: String,
    /// Where it would do it [default: anywhere]
    #[arg(long)]
    scope: Option<String>,
    /// What exactly it would do; a card is good for this text alone
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    action: String,
    /// The card that was approved for this action
    #[arg(long, value_name = "ID")]
    #[serde(deserialize_with = "parsed_if_given")]
    card: Option<CardId>,
}

impl Authorize {
    fn request(self) -> Request {
        let Self { capability, scope, action, card } = self;
        DelegationAsk::Authorize { capability, scope: or_any(scope), action, card }.into()
    }
}

impl Operation for Authorize {
    const SPEC: Spec = writes("delegation authorize", AGENTS);
    type Reply = Decided;

    fn run(self, host: &mut dyn Host) -> Answer<Decided> {
        decided(host.submit(self.request())?)
    }

    fn submission(&self, _: &Caller) -> Option<Submission<Decided>> {
        Some((self.clone().request(), decided))
    }
}

/// List delegations
#[derive(Args, Deserialize)]
pub(crate) struct ListGrants {
    /// As they were at this position
    #[arg(long, value_name = "POSITION")]
    at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ListedGrant {
    id: DelegationId,
    #[serde(flatten)]
    grant: GrantView,
    /// The user or token that entered its commit.
    entered_by: Option<String>,
    /// The policy no longer has its capability, so it allows nothing.
    suspended: bool,
}

impl Operation for ListGrants {
    const SPEC: Spec = reads("delegation list", AGENTS);
    type Reply = Vec<ListedGrant>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<ListedGrant>> {
        let at = host.optional_position("--at", self.at.as_deref())?;
        Ok(host.ledger()?.read_state(at.as_ref(), |state, past, now| {
            let listed = |(&id, grant): (&DelegationId, &Grant)| {
                let commit =
                    grant.committed.as_ref().map(|act| past.event(act.seq)).transpose()?.flatten();
                let suspended = !state.policy.has_capability(&grant.capability);
                Ok(ListedGrant {
                    id,
                    grant: grant.view(now),
                    entered_by: commit.and_then(|it| entered_by(&it)),
                    suspended,
                })
            };
            state.delegations.grants.iter().map(listed).collect()
        })?)
    }
}

/// List approval cards, with the action that each is for
#[derive(Args, Deserialize)]
pub(crate) struct ListCards {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ListedCard {
    id: CardId,
    #[serde(flatten)]
    card: CardView,
    /// Null once it is erased.
    action: Option<String>,
    /// Who raised it.
    agent: String,
    /// The user or token that entered its answer.
    entered_by: Option<String>,
}

impl Operation for ListCards {
    const SPEC: Spec = reads("delegation cards", OPERATORS);
    type Reply = Vec<ListedCard>;

    fn run(self, host: &mut dyn Host) -> Answer<Vec<ListedCard>> {
        let ledger = host.ledger()?;
        let (now, cards) = (ledger.now()?, ledger.session()?.state().delegations.cards.clone());
        let (mut records, mut listed) = (ledger.records(), Vec::new());
        for (id, card) in cards {
            let action = records.get(id.0)?.text().map(Into::into);
            let answer = card.answered.as_ref().map(|act| records.get(act.seq)).transpose()?;
            let entered_by = answer.and_then(|it| entered_by(&it.event));
            listed.push(ListedCard {
                id,
                card: card.view(now),
                action,
                agent: card.agent,
                entered_by,
            });
        }
        Ok(listed)
    }
}

#[derive(Args, Deserialize)]
struct GrantDecision {
    /// Such as grant-12
    #[serde(deserialize_with = "parsed")]
    id: DelegationId,
    /// The operator who decides
    #[arg(long, value_name = "SENDER")]
    by: String,
}

impl GrantDecision {
    fn rule(self, host: &mut dyn Host, ruling: Ruling) -> Answer<Decided> {
        decided(host.submit(DelegationAsk::Rule { id: self.id, by: self.by, ruling })?)
    }
}

/// Give a held grant its effect
#[derive(Args, Deserialize)]
pub(crate) struct Commit {
    /// Such as grant-12
    #[serde(deserialize_with = "parsed")]
    id: DelegationId,
    /// The operator who decides
    #[arg(long, value_name = "SENDER")]
    by: String,
    /// What it still asks of people
    #[arg(long, value_enum, default_value_t)]
    #[serde(deserialize_with = "chosen")]
    mode: Mode,
    /// The one scope that it covers [default: all]
    #[arg(long)]
    scope: Option<String>,
    /// It ends after this long, such as 2h [default: when it is revoked]
    #[arg(long = "for", value_name = "SPAN")]
    span: Option<String>,
    /// It ends after this many actions
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed_if_given")]
    uses: Option<u32>,
}

impl Operation for Commit {
    const SPEC: Spec = writes("delegation commit", OPERATORS);
    type Reply = Decided;

    fn run(self, host: &mut dyn Host) -> Answer<Decided> {
        let Self { id, by, mode, scope, span, uses } = self;
        let secs =
            span.map(|it| parse_span(&it).map_err(|cause| cause.within("--for"))).transpose()?;
        match (secs, uses, or_any(scope)) {
            (None, None, scope) => {
                GrantDecision { id, by }.rule(host, Ruling::Commit { mode, scope })
            }
            (_, Some(0), _) => Err(Error::invalid("--uses has to be at least 1").into()),
            (.., scope) => {
                let ruling = BoundedRuling { mode, scope, secs, uses };
                decided(host.submit(DelegationAsk::CommitWithin { id, by, ruling })?)
            }
        }
    }
}

/// Throw a held grant away
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Discard {
    #[command(flatten)]
    grant: GrantDecision,
}

impl Operation for Discard {
    const SPEC: Spec = writes("delegation discard", OPERATORS);
    type Reply = Decided;

    fn run(self, host: &mut dyn Host) -> Answer<Decided> {
        self.grant.rule(host, Ruling::Discard)
    }
}

/// End a delegation at once, and void its open cards
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Revoke {
    #[command(flatten)]
    grant: GrantDecision,
}

impl Operation for Revoke {
    const SPEC: Spec = writes("delegation revoke", OPERATORS);
    type Reply = Decided;

    fn run(self, host: &mut dyn Host) -> Answer<Decided> {
        self.grant.rule(host, Ruling::Revoke)
    }
}

#[derive(Args, Deserialize)]
struct CardDecision {
    /// Such as card-20
    #[serde(deserialize_with = "parsed")]
    card: CardId,
    /// The operator who decides
    #[arg(long, value_name = "SENDER")]
    by: String,
}

impl CardDecision {
    fn answer(self, host: &mut dyn Host, approves: bool) -> Answer<Decided> {
        decided(host.submit(DelegationAsk::AnswerCard {
            card: self.card,
            by: self.by,
            approves,
        })?)
    }
}

/// Let a card's action happen, once
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Approve {
    #[command(flatten)]
    card: CardDecision,
}

impl Operation for Approve {
    const SPEC: Spec = writes("delegation approve", OPERATORS);
    type Reply = Decided;

    fn run(self, host: &mut dyn Host) -> Answer<Decided> {
        self.card.answer(host, true)
    }
}

/// Refuse a card's action
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Deny {
    #[command(flatten)]
    card: CardDecision,
}

impl Operation for Deny {
    const SPEC: Spec = writes("delegation deny", OPERATORS);
    type Reply = Decided;

    fn run(self, host: &mut dyn Host) -> Answer<Decided> {
        self.card.answer(host, false)
    }
}
