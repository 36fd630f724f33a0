//! The domains as one state machine, and the engine's types for it.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    describe,
    facet::{Facet, facets},
    fact::Fact,
    kind::{FactInfo, FactKind, OutcomeKind},
    outcome::Outcome,
    posts::{PostContext, draft_posts},
    request::Request,
    row::parse_embedded_json,
    rules::archive::Key,
    write::identity,
};
use crate::{
    Result,
    domains::{
        DOMAINS, State,
        access::{self, TokenCreated},
        audit::ReadingCheck,
        gate::Command,
        notes::is_same_data,
        policy::{Policy, policy_draft},
        requests::Call,
        room::{Carrier, RoomFact},
    },
    engine::{self, Caller, Clock, Lifecycle, Machine, Meta, Role, Source, Term, Token},
    time::{Timestamp, system_time},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Weftlog;

pub(crate) type Ledger = engine::Ledger<Weftlog>;
pub(crate) type Session = engine::Session<Weftlog>;
pub(crate) type Record = engine::Record<Weftlog>;
pub(crate) type Event = engine::Event<Weftlog>;
pub(crate) type Input = engine::Input<Weftlog>;
pub(crate) type Body = engine::Body<Weftlog>;
pub(crate) type Draft = engine::Draft<Weftlog>;
pub(crate) type Fold = engine::Fold<Weftlog>;
pub(crate) type SharedLedger = engine::SharedLedger<Weftlog>;
pub(crate) type Records<'a> = engine::Records<'a, Weftlog>;
pub(crate) type Context<'a> = engine::Context<'a, Weftlog>;
pub(crate) type Lookup<'a> = dyn engine::Lookup<Weftlog> + 'a;
pub(crate) type Archive<'a> = dyn engine::Archive<Weftlog> + 'a;

impl Machine for Weftlog {
    type Fact = Fact;
    type Outcome = Outcome;
    type State = State;
    type Key = Key;
    type Request = Request;
    type InputCheck = ReadingCheck;

    fn snapshot_versions() -> Vec<(&'static str, u32)> {
        DOMAINS.iter().map(|domain| (domain.name, domain.snapshot_version)).collect()
    }

    fn decide(cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        if input.source == Source::Import { Ok(Vec::new()) } else { input.fact.decide(cx, input) }
    }

    fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
        DOMAINS.iter().try_for_each(|domain| (domain.apply)(state, archive, event))
    }

    fn fact_kind(fact: &Fact) -> &'static str {
        fact.into()
    }

    fn outcome_kind(outcome: &Outcome) -> &'static str {
        outcome.into()
    }

    fn lifecycle(fact: &Fact) -> Option<Lifecycle> {
        fact.lifecycle()
    }

    fn text_names(fact: &Fact) -> &'static [&'static str] {
        fact.info().texts
    }

    fn may_come_from(fact: &Fact, source: Source) -> bool {
        fact.info().sources.contains(&source)
    }

    fn check_write(state: &State, caller: &Caller, source: Source, fact: &Fact) -> Result<()> {
        let FactInfo {
            acting_agent,
            acting_user,
            is_open_to_bridges,
            speaker,
            is_open_to_approvers,
            ..
        } = fact.info();
        acting_user.map_or(Ok(()), |user| caller.check_user(user))?;
        if let Some((own, other)) = caller.person.as_ref().zip(speaker.or(acting_user))
            && source != Source::Import
            && !state.policy.is_same_person(own, other)
        {
            let name = &caller.name;
            return Err(crate::Error::Forbidden(format!(
                "`{name}` is bound to {own}, and cannot act for `{other}`"
            )));
        }
        let is_allowed = match caller.role {
            Role::Operator => true,
            Role::Auditor => false,
            Role::Writer => match fact {
                Fact::Note { topic } if source == Source::Operator => {
                    caller.check_topic(topic).map(|()| true)?
                }
                _ => false,
            },
            Role::Approver => is_open_to_approvers && caller.person.is_some(),
            Role::Agent => acting_agent.map_or(source == Source::Agent, |it| it == caller.name),
            Role::Room => source == Source::Room || is_open_to_bridges,
        };
        match acting_agent {
            _ if is_allowed => Ok(()),
            Some(agent) if caller.role == Role::Agent => {
                Err(caller.forbidden(&format!("act as the agent `{agent}`")))
            }
            _ => Err(caller.forbidden(&format!("write `{}`", Self::fact_kind(fact)))),
        }
    }

    fn tokens(state: &State) -> Vec<Token> {
        let mut tokens: Vec<Token> =
            state.access.tokens.values().map(TokenCreated::token).collect();
        tokens.sort_by_key(|token| token.created_at);
        tokens
    }

    fn changes_tokens(event: &Event) -> bool {
        access::changes_tokens(event)
    }

    /// What a policy needs is for the policy to say.
    fn format(event: &Event) -> u16 {
        match (event.fact(), event.outcome()) {
            (Some(Fact::Extension(_)), _) | (_, Some(Outcome::Extension(_))) => 2,
            (Some(Fact::Room(RoomFact::Attached { carrier: Carrier::Slack, .. })), _) => 2,
            (Some(Fact::Report { result, .. }), _) => result.format(),
            _ => 1,
        }
    }

    fn follow_ups(session: &Session, input: &Record, outcomes: &[Outcome]) -> Result<Vec<Draft>> {
        draft_posts(PostContext { session, input, outcomes })
    }

    fn identity(fact: &Fact, at: Option<Timestamp>) -> Vec<u8> {
        identity(fact, at)
    }

    fn is_same_text(fact: &Fact, recorded: &str, given: &str) -> bool {
        if let Fact::Note { .. } = fact { is_same_data(recorded, given) } else { recorded == given }
    }

    fn json_text(fact: &Fact) -> Option<&'static str> {
        let args = || fact.extension::<Call>().map(|_| "args");
        matches!(fact, Fact::Note { .. }).then_some("data").or_else(args)
    }

    fn terms(record: &Record, terms: &mut Vec<Term>) {
        terms.extend(facets(record).map(Facet::term));
    }

    fn adjust_json(fact: &Fact, row: &mut Map<String, Value>) {
        parse_embedded_json(fact, row);
    }

    fn verdict(outcomes: &[&Outcome]) -> String {
        describe::verdict(outcomes)
    }

    /// Another cap or deadline is no other verdict.
    fn is_same_verdict(recorded: &[&Outcome], replayed: &[&Outcome]) -> bool {
        fn verdicts<'a>(
            outcomes: &[&'a Outcome],
        ) -> impl Iterator<Item = (String, Option<&'a Command>)> {
            let verdicts = outcomes.iter().filter(|outcome| !outcome.info().is_bookkeeping);
            verdicts.map(|outcome| (describe::verdict(&[outcome]), outcome.command()))
        }
        verdicts(recorded).eq(verdicts(replayed))
    }

    fn subject(input: &Event, outcomes: &[&Outcome]) -> Option<String> {
        let command = outcomes.iter().find_map(|outcome| outcome.command());
        command.map(ToString::to_string).or(input.turn().map(|turn| format!("turn {turn}")))
    }
}

impl AsRef<Meta> for State {
    fn as_ref(&self) -> &Meta {
        &self.meta
    }
}

impl AsMut<Meta> for State {
    fn as_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }
}

impl Ledger {
    /// Makes a ledger that follows the system's clock.
    pub(crate) fn create(path: impl AsRef<Path>, policy: &Policy) -> Result<Self> {
        Self::create_under(path.as_ref(), policy, (Clock::System, system_time()?))
    }

    pub(crate) fn create_with_manual_clock(
        path: impl AsRef<Path>,
        policy: &Policy,
        start: Timestamp,
    ) -> Result<Self> {
        Self::create_under(path.as_ref(), policy, (Clock::Manual, start))
    }

    fn create_under(path: &Path, policy: &Policy, clock: (Clock, Timestamp)) -> Result<Self> {
        Self::create_with(path, clock, policy.format(), vec![policy_draft(policy)])
    }

    /// The policy in force.
    pub(crate) fn policy(&mut self) -> Result<Policy> {
        Ok(self.session()?.state().policy.clone())
    }
}
