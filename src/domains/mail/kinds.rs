//! Mail's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use super::{
    describe,
    events::{Address, Agent, ItemAction, MailFact, MailOutcome, Reopened},
    rules,
};
use crate::{
    Result,
    domains::common::{
        Context, FactInfo, FactKind, Input, Outcome, OutcomeInfo, OutcomeKind, PostContext,
        PostDraft, Row, extension_kinds,
    },
    engine::{Seq, Source},
};

extension_kinds!(MailExtensionFact: Fact {});
extension_kinds!(MailExtensionOutcome: Outcome {
    Reopened = "mail.reopened", 1;
});

impl FactKind for MailFact {
    fn info(&self) -> FactInfo<'_> {
        let (operators, agents) = (
            |texts| FactInfo::new(&[Source::Operator], texts),
            |texts| FactInfo::new(&[Source::Agent], texts),
        );
        match self {
            Self::EditAgent { .. } => operators(&["identity", "scope"]),
            Self::Link { .. } => operators(&["description"]),
            Self::Send { from, address, .. } => {
                let answered = match address {
                    Address::ReplyTo(id) => Some(id.0),
                    Address::To(_) => None,
                };
                FactInfo {
                    cites: [answered, None],
                    ..written_by(from, agents(&["body", "subject"]))
                }
            }
            Self::Act { id, from, .. } => {
                FactInfo { cites: [Some(id.0), None], ..written_by(from, agents(&["reason"])) }
            }
            Self::Imported(mail) => FactInfo {
                author: Some(&mail.from),
                ..FactInfo::new(&[Source::Import], &["body", "subject", "record"])
            },
            Self::StartRun { agent } | Self::Next { agent } => {
                FactInfo { acting_agent: Some(agent.as_str()), ..operators(&[]) }
            }
            Self::EndRun { agent, .. } => {
                FactInfo { acting_agent: Some(agent.as_str()), ..operators(&["reason"]) }
            }
            Self::AddItem { from, .. } => FactInfo {
                author: Some(from),
                ..FactInfo::new(&[Source::Room], &["body", "subject"])
            },
            Self::ActOnItem { id, agent, action } => {
                let texts: &[&str] =
                    if *action == ItemAction::Reply { &["body"] } else { &["reason"] };
                FactInfo {
                    cites: [Some(id.0), None],
                    // The connector that carries replies out has a bridge's token.
                    is_open_to_bridges: matches!(action, ItemAction::Sent | ItemAction::NotSent),
                    ..agent.as_ref().map_or(operators(texts), |it| written_by(it, agents(texts)))
                }
            }
        }
    }

    fn decide(&self, cx: Context, _input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, self)
    }

    fn describe(&self, row: &Row) -> String {
        describe::input(row, self)
    }
}

fn written_by<'a>(agent: &'a Agent, info: FactInfo<'a>) -> FactInfo<'a> {
    FactInfo { author: Some(agent.as_str()), acting_agent: Some(agent.as_str()), ..info }
}

impl OutcomeKind for MailOutcome {
    fn info(&self) -> OutcomeInfo<'_> {
        let about = |first, second| OutcomeInfo {
            subjects: [Some(first), second],
            ..OutcomeInfo::default()
        };
        match self {
            Self::Sent(sent) => about(sent.id.0, sent.reply_to.map(|id| id.0)),
            Self::Delivered { id, .. }
            | Self::Undelivered { id }
            | Self::Withdrawn { id }
            | Self::Handled { id, .. }
            | Self::Requeued { id }
            | Self::Closed { id, .. }
            | Self::Dismissed { id } => about(id.0, None),
            Self::ItemAdded { id, .. } | Self::ItemMoved { id, .. } => about(id.0, None),
            Self::Unchanged { of } => about(*of, None),
            Self::MailRefused { code, .. } => {
                OutcomeInfo { code: Some(*code), ..OutcomeInfo::default() }
            }
            Self::AgentSaved { .. }
            | Self::Collaboration { .. }
            | Self::RunBegan { .. }
            | Self::RunEnded { .. } => OutcomeInfo::default(),
        }
    }

    fn describe(&self, _: &Row) -> String {
        describe::outcome(self)
    }

    fn cites(&self) -> Vec<Seq> {
        Vec::new()
    }

    fn post(&self, _: &PostContext) -> Result<Option<PostDraft>> {
        Ok(None)
    }
}

impl OutcomeKind for Reopened {
    fn info(&self) -> OutcomeInfo<'_> {
        OutcomeInfo { subjects: [Some(self.id.0), None], ..OutcomeInfo::default() }
    }

    fn describe(&self, _: &Row) -> String {
        format!("{} is open again, since its reply {} did not arrive", self.id, self.reply)
    }

    fn cites(&self) -> Vec<Seq> {
        vec![self.reply.0]
    }

    fn post(&self, _: &PostContext) -> Result<Option<PostDraft>> {
        Ok(None)
    }
}
