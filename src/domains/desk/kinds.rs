//! The front desk's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use super::{
    describe,
    events::{DeskFact, DeskOutcome, Routing},
    read::{self, Lesson},
    rules,
};
use crate::{
    Result,
    domains::{
        State,
        common::{
            Context, Fact, FactInfo, FactKind, Input, Outcome, OutcomeInfo, OutcomeKind,
            PostContext, PostDraft, Record, Row, Weftlog, extension_kinds,
        },
        policy::Policy,
    },
    engine::{Decided, Seq, Source, Verification},
};

extension_kinds!(DeskExtensionFact: Fact {});
extension_kinds!(DeskExtensionOutcome: Outcome {});

impl FactKind for DeskFact {
    fn info(&self) -> FactInfo<'_> {
        let texts: &[&str] = match self {
            Self::Greet { .. } => &["branch"],
            Self::Request(_) | Self::Teach { .. } | Self::Recall { .. } => &["body"],
            Self::Attempt { .. } | Self::Output { .. } => &["output", "answer"],
            Self::Forget { .. } | Self::Close { .. } => &[],
        };
        let sources: &[Source] = if self.needs_operator() {
            &[Source::Operator]
        } else {
            &[Source::Operator, Source::Agent]
        };
        let sender = Some(self.sender());
        FactInfo { sender, acting_user: sender, ..FactInfo::new(sources, texts) }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, self, input.source)
    }

    fn describe(&self, row: &Row) -> String {
        describe::input(row, self)
    }

    fn reader_versions(&self, policy: &Policy) -> Vec<(u16, u16)> {
        match self {
            Self::Request(enquiry) => vec![(enquiry.reading.reader, policy.rules().reader())],
            Self::Teach { reading, .. } => vec![(reading.reader, policy.rules().reader())],
            Self::Attempt { error, .. } | Self::Output { error, .. } => {
                error.iter().map(|error| (error.reader, policy.rules().reader())).collect()
            }
            Self::Greet { .. } | Self::Recall { .. } | Self::Forget { .. } | Self::Close { .. } => {
                Vec::new()
            }
        }
    }

    fn reread(&self, record: &Record, State { policy, .. }: &State) -> Option<Fact> {
        let (mut fact, text) = (self.clone(), record.text()?);
        match &mut fact {
            Self::Request(enquiry) => {
                *enquiry.reading = read::request(text, &policy.desk().menu(), policy.vocabulary())
            }
            Self::Teach { reading, .. } => *reading = read::taught(text, policy.rules().reader()),
            Self::Attempt { error, .. } | Self::Output { error, .. } => {
                *error = error.map(|_| read::error(text, policy))
            }
            Self::Greet { .. } | Self::Recall { .. } | Self::Forget { .. } | Self::Close { .. } => {
                return None;
            }
        }
        Some(Fact::Desk(fact))
    }

    /// The rules take the write path's word that a teaching repeats or contradicts a memory.
    fn recheck(&self, found: &mut Verification, decided: &Decided<Weftlog>) -> Result<()> {
        let Decided { input, past, .. } = decided;
        let Some((text, (teaching, kin))) = input.text().zip(self.teaching()) else {
            return Ok(());
        };
        let (seq, lesson) = (input.seq(), Lesson::new(teaching, text));
        for kin in kin {
            let is_borne_out = |old| lesson.contradicts(old) == Some(kin.contradicts);
            let is_earlier = (Seq(1)..seq).contains(&kin.id.0);
            if !is_earlier || !past.record(kin.id.0)?.taught().is_none_or(is_borne_out) {
                found.add_problem(format!(
                    "event {seq} relates to {} as their texts do not",
                    kin.id
                ));
            }
        }
        Ok(())
    }
}

impl OutcomeKind for DeskOutcome {
    fn info(&self) -> OutcomeInfo<'_> {
        let subject = match self {
            Self::Routed(Routing { request, .. }) | Self::Retried { request, .. } => Some(*request),
            Self::Reported { request, .. } => *request,
            Self::Taught { id, .. }
            | Self::Repeated { id, .. }
            | Self::Superseded { id, .. }
            | Self::Forgotten { id, .. } => Some(id.0),
            Self::Greeted { .. } | Self::Recalled { .. } | Self::Closed { .. } => None,
        };
        OutcomeInfo {
            sender: Some(self.sender()),
            subjects: [subject, None],
            ..OutcomeInfo::default()
        }
    }

    fn describe(&self, _: &Row) -> String {
        describe::outcome(self)
    }

    fn cites(&self) -> Vec<Seq> {
        let Self::Recalled { memories, .. } = self else { return Vec::new() };
        memories.iter().map(|id| id.0).collect()
    }

    fn post(&self, _: &PostContext) -> Result<Option<PostDraft>> {
        Ok(None)
    }
}
