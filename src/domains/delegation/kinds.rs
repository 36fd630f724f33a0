//! Delegation's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use super::{
    describe,
    events::{Bounded, BoundedCommit, DelegationFact, DelegationOutcome, NothingRevoked},
    posts, rules,
};
use crate::{
    Result,
    domains::common::{
        Context, ERASED, FactInfo, FactKind, Input, Outcome, OutcomeInfo, OutcomeKind, PostContext,
        PostDraft, Row, Weftlog, extension_kinds,
    },
    engine::{Decided, Seq, Source, Verification},
};

extension_kinds!(DelegationExtensionFact: Fact {
    BoundedCommit = "delegation.ruled", 2;
});
extension_kinds!(DelegationExtensionOutcome: Outcome {
    NothingRevoked = "revocation.unmatched", 1;
    Bounded = "delegation.bounded", 1;
});

impl FactKind for DelegationFact {
    fn info(&self) -> FactInfo<'_> {
        match self {
            Self::Rule { sender, .. } | Self::Answer { sender, .. } => FactInfo {
                sender: Some(sender),
                speaker: Some(sender),
                ..FactInfo::new(&[Source::Operator], &[])
            },
            Self::Authorize { .. } => FactInfo::new(&[Source::Agent], &["action"]),
        }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        Ok(rules::decide(cx, self, input))
    }

    fn describe(&self, row: &Row) -> String {
        describe::input(self, row.text().unwrap_or(ERASED))
    }

    /// The rules never see text, so they take the write path's word that an action is its card's.
    fn recheck(&self, found: &mut Verification, decided: &Decided<Weftlog>) -> Result<()> {
        let Decided { input, state, past, .. } = decided;
        if let Self::Authorize { card: Some(card), is_cards_action: true, .. } = self
            && state.delegations.cards.contains_key(card)
            && input
                .text()
                .zip(past.record(card.0)?.text())
                .is_some_and(|(own, cards)| own != cards)
        {
            let seq = input.seq();
            found.add_problem(format!("event {seq} uses {card} for another action than its own"));
        }
        Ok(())
    }
}

impl OutcomeKind for DelegationOutcome {
    fn info(&self) -> OutcomeInfo<'_> {
        let (sender, code) = match self {
            Self::Held { sender, .. }
            | Self::Repeated { sender, .. }
            | Self::Committed { sender, .. }
            | Self::Discarded { sender, .. }
            | Self::Revoked { sender, .. }
            | Self::CardApproved { sender, .. }
            | Self::CardDenied { sender, .. } => (Some(sender), None),
            Self::NotAuthorized { code, .. } => (None, Some(*code)),
            Self::CardRaised { .. } | Self::CardVoided { .. } | Self::Authorized { .. } => {
                (None, None)
            }
        };
        let subjects = [self.delegation().map(|id| id.0), self.card().map(|card| card.0)];
        OutcomeInfo {
            sender,
            code,
            subjects,
            target: Some(self.capability()),
            ..OutcomeInfo::default()
        }
    }

    fn describe(&self, _: &Row) -> String {
        describe::outcome(self)
    }

    fn cites(&self) -> Vec<Seq> {
        let mut cited: Vec<Seq> = self.info().subjects.into_iter().flatten().collect();
        if let Self::Authorized { commit, approval, .. } = *self {
            cited.extend([commit].into_iter().chain(approval));
        }
        cited
    }

    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>> {
        Ok(posts::post(cx, self))
    }
}

impl OutcomeKind for NothingRevoked {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo { sender: Some(&self.sender), ..OutcomeInfo::default() }
    }

    fn describe(&self, _: &Row) -> String {
        format!("{}'s revocation names nothing in force", self.sender)
    }

    fn cites(&self) -> Vec<Seq> {
        Vec::new()
    }

    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>> {
        let text = posts::nothing_revoked(cx.session.state(), &self.in_force);
        Ok(Some(PostDraft { to: Some(self.sender.clone()), ..cx.concierge(&self.room, text) }))
    }
}

impl FactKind for BoundedCommit {
    fn info(&self) -> FactInfo<'_> {
        let sender = Some(&self.sender);
        FactInfo { sender, speaker: sender, ..FactInfo::new(&[Source::Operator], &[]) }
    }

    fn decide(&self, cx: Context, _input: &Input) -> Result<Vec<Outcome>> {
        Ok(rules::commit(cx, self.id, &self.sender, &self.ruling))
    }

    fn describe(&self, _: &Row) -> String {
        format!("{} asks to commit {}, with limits", self.sender, self.id)
    }
}

impl OutcomeKind for Bounded {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo { subjects: [Some(self.id.0), None], ..OutcomeInfo::default() }
    }

    fn describe(&self, _: &Row) -> String {
        format!("{} holds {}", self.id, self.words())
    }

    fn cites(&self) -> Vec<Seq> {
        vec![self.id.0]
    }

    fn post(&self, _: &PostContext) -> Result<Option<PostDraft>> {
        Ok(None)
    }
}
