//! From a ruling, an answer or an ask for permission to an input.

use super::events::{BoundedCommit, BoundedRuling, CardId, DelegationFact, DelegationId, Ruling};
use crate::{
    Result,
    domains::{
        common::{Draft, Fact, Intake, IntakeContext, mask_command},
        notes::check_text,
    },
    engine::{Sender, Source, checked_name},
    text::secrets::REDACTED,
};

#[derive(Clone, Debug)]
pub(crate) enum DelegationAsk {
    Rule { id: DelegationId, by: String, ruling: Ruling },
    CommitWithin { id: DelegationId, by: String, ruling: BoundedRuling },
    AnswerCard { card: CardId, by: String, approves: bool },
    Authorize { capability: String, scope: String, action: String, card: Option<CardId> },
}

impl Intake for DelegationAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            // It is masked as it is drafted, since its card is bound to the unmasked text.
            Self::Authorize { .. } => Vec::new(),
            Self::Rule { .. } | Self::CommitWithin { .. } | Self::AnswerCard { .. } => Vec::new(),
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
            Self::CommitWithin { id, by, ruling } => {
                let ruling =
                    BoundedRuling { scope: checked_name("scope", &ruling.scope)?.into(), ..ruling };
                operator(BoundedCommit { id, sender: Sender::new("by", &by)?, ruling }.into())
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
                let mut shown = action.clone();
                let is_masked = mask_command(&state.policy, &mut shown);
                // Two actions can be shown alike, so the salt of such a text is a digest of the whole.
                let is_partial = shown.contains(REDACTED);
                let digest = |seq| is_partial.then(|| session.keyed_salt(seq, &action)).transpose();
                let is_cards_action = match raised
                    .as_ref()
                    .and_then(|it| Some((it.seq(), it.texts.first()?.as_ref()?)))
                {
                    Some((seq, text)) => {
                        text.words == shown && digest(seq)?.is_none_or(|it| it == text.salt)
                    }
                    None => false,
                };
                let salt = digest(session.head().seq.next())?;
                let fact = DelegationFact::Authorize { capability, scope, card, is_cards_action };
                Draft { is_masked, salt, ..agent(Fact::Delegation(fact)).with_text(shown) }
            }
        }))
    }
}
