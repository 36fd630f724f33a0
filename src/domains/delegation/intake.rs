//! From a ruling, an answer or an ask for permission to an input.

use super::events::{CardId, DelegationFact, DelegationId, Ruling};
use crate::{
    Result,
    domains::{
        common::{Draft, Fact, Intake, IntakeContext},
        notes::check_text,
    },
    engine::{Sender, Source, checked_name},
};

#[derive(Clone, Debug)]
pub(crate) enum DelegationAsk {
    Rule { id: DelegationId, by: String, ruling: Ruling },
    AnswerCard { card: CardId, by: String, approves: bool },
    Authorize { capability: String, scope: String, action: String, card: Option<CardId> },
}

impl Intake for DelegationAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Authorize { action, .. } => vec![action],
            Self::Rule { .. } | Self::AnswerCard { .. } => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let (session, state) = (cx.session, cx.session.state());
        let operator = |fact| Draft::new(Source::Operator, fact);
        let agent = |fact| Draft::new(Source::Agent, fact);
        Ok(Some(match self {
            Self::Rule { id, by, mut ruling } => {
                if let Ruling::Commit { scope, .. } = &mut ruling {
                    *scope = checked_name("scope", scope)?.into();
                }
                operator(Fact::Delegation(DelegationFact::Rule {
                    id,
                    sender: Sender::new("by", &by)?,
                    ruling,
                }))
            }
            Self::AnswerCard { card, by, approves } => {
                operator(Fact::Delegation(DelegationFact::Answer {
                    card,
                    sender: Sender::new("by", &by)?,
                    approves,
                }))
            }
            Self::Authorize { capability, scope, action, card } => {
                check_text("action", &action)?;
                let (capability, scope) = (
                    checked_name("capability", &capability)?.into(),
                    checked_name("scope", &scope)?.into(),
                );
                let raised = card.filter(|card| state.delegations.cards.contains_key(card));
                let raised = raised.map(|card| session.record(card.0)).transpose()?;
                let is_cards_action = raised.is_some_and(|request| request.text() == Some(&action));
                agent(Fact::Delegation(DelegationFact::Authorize {
                    capability,
                    scope,
                    card,
                    is_cards_action,
                }))
                .with_text(action)
            }
        }))
    }
}
