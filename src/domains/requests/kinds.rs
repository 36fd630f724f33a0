//! The kinds of event of requests. A new kind is a line in one of these lists, and an
//! implementation of its trait.

use super::{call_text::CallText, events::*, prose, read, rules};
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

extension_kinds!(RequestsExtensionFact: Fact {
    Call = "request.asked", 1;
    Vote = "vote.entered", 1;
    Withdraw = "request.withdrawing", 1;
    Done = "request.done", 1;
    Tick = "request.ticked", 1;
    Review = "request.reviewed", 1;
});
extension_kinds!(RequestsExtensionOutcome: Outcome {
    Opened = "request.opened", 1;
    VoteCounted = "vote.counted", 1;
    VoteWithdrawn = "vote.withdrawn", 1;
    Approved = "request.approved", 1;
    Reopened = "request.reopened", 1;
    Used = "request.used", 1;
    Ended = "request.ended", 1;
    Declined = "request.declined", 1;
    Overridden = "request.overridden", 1;
    Reminded = "request.reminded", 1;
    Reported = "request.reported", 1;
    Answered = "request.answered", 1;
    CardDue = "card.due", 1;
    IdQueried = "vote.queried", 1;
});

const FROM_EITHER: &[Source] = &[Source::Agent, Source::Operator];

/// `: then`, unless that is empty.
fn then(text: Option<&str>) -> String {
    text.filter(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default()
}

impl FactKind for Call {
    fn info(&self) -> FactInfo<'_> {
        FactInfo {
            sender: Some(&self.sender),
            acting_agent: self.agent.as_deref(),
            speaker: self.agent.is_none().then_some(&self.sender),
            ..FactInfo::new(FROM_EITHER, &["args", "reason"])
        }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, input)
    }

    fn describe(&self, row: &Row) -> String {
        let text = CallText::of(&row.record);
        let reason = text
            .reason
            .as_ref()
            .map(|it| format!(", giving the reason \"{it}\""))
            .unwrap_or_default();
        format!("{} asks for {}{reason}", prose::asker(self), text.shown(&self.name, self.is_tool))
    }

    fn reader_versions(&self, policy: &Policy) -> Vec<(u16, u16)> {
        vec![(policy.rules().reader(), policy.rules().reader())]
    }

    fn reread(&self, record: &Record, state: &State) -> Option<Fact> {
        self.read_again(record, &state.policy).map(Into::into)
    }
}

impl Call {
    /// As its texts read under `policy`, unless they are erased.
    pub(crate) fn read_again(&self, record: &Record, policy: &Policy) -> Option<Self> {
        let reading = read::call(policy, &self.name, self.is_tool, &CallText::of(record).args?);
        let has_reason = record.text_at(1).is_some_and(|it| !it.is_empty());
        Some(Self { reading, has_reason, ..self.clone() })
    }
}

impl FactKind for Vote {
    fn info(&self) -> FactInfo<'_> {
        let sender = Some(&self.sender);
        FactInfo {
            sender,
            speaker: sender,
            is_open_to_approvers: true,
            ..FactInfo::new(&[Source::Operator], &["reason"])
        }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, input)
    }

    fn describe(&self, row: &Row) -> String {
        let verb = if self.approves { "yes" } else { "no" };
        format!(
            "{} says {verb} to what event {} asks for{}",
            self.sender,
            self.id,
            then(row.text())
        )
    }
}

impl FactKind for Withdraw {
    fn info(&self) -> FactInfo<'_> {
        FactInfo { acting_agent: self.agent.as_deref(), ..FactInfo::new(FROM_EITHER, &[]) }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, input)
    }

    fn describe(&self, row: &Row) -> String {
        format!("{} withdraws {}", row.actor(), self.request)
    }
}

impl FactKind for Done {
    fn info(&self) -> FactInfo<'_> {
        let agent = self.agent.as_deref();
        FactInfo { acting_agent: agent, author: agent, ..FactInfo::new(FROM_EITHER, &["output"]) }
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, input)
    }

    fn describe(&self, row: &Row) -> String {
        format!("{} reports {} as {}{}", row.actor(), self.request, self.result, then(row.text()))
    }
}

impl FactKind for Tick {
    fn info(&self) -> FactInfo<'_> {
        FactInfo::new(&[Source::Operator], &[])
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, input)
    }

    fn describe(&self, _: &Row) -> String {
        "a reminder or a deadline has come".into()
    }
}

impl FactKind for Review {
    fn info(&self) -> FactInfo<'_> {
        FactInfo::new(&[Source::Operator], &[])
    }

    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>> {
        rules::decide(cx, input)
    }

    fn describe(&self, _: &Row) -> String {
        format!("open requests are checked against the new policy: {}", self.readings.len())
    }

    fn recheck(&self, found: &mut Verification, decided: &Decided<Weftlog>) -> Result<()> {
        let Decided { input, state, past, .. } = decided;
        for (id, reading) in &self.readings {
            let Some(request) = rules::StoredRequest::find(*past, *id)? else { continue };
            let read =
                |args| read::call(&state.policy, &request.call.name, request.call.is_tool, &args);
            if CallText::of(&past.record(id.0)?).args.is_some_and(|args| read(args) != *reading) {
                found.add_problem(format!(
                    "event {} has a reading of {id} that its text does not give",
                    input.seq()
                ));
            }
        }
        Ok(())
    }
}

/// Implements [`OutcomeKind`]. The room is told of a whole commit at once, in `posts`.
macro_rules! outcome {
    ($kind:ident, |$it:ident| $info:expr, $words:expr) => {
        impl OutcomeKind for $kind {
            fn info(&self) -> OutcomeInfo<'_> {
                let $it = self;
                $info
            }

            fn describe(&self, _: &Row) -> String {
                let $it = self;
                $words
            }

            fn cites(&self) -> Vec<Seq> {
                self.info().subjects.into_iter().flatten().collect()
            }

            fn post(&self, _: &PostContext) -> Result<Option<PostDraft>> {
                Ok(None)
            }
        }
    };
}

fn of(command: &crate::domains::gate::Command) -> OutcomeInfo<'_> {
    OutcomeInfo::of(Some(command))
}

outcome!(Opened, |it| OutcomeInfo { sender: Some(&it.call.sender), ..of(&it.command) }, {
    format!("`{}`: {}, by {}", it.command, it.verdict, prose::rules(&it.rules))
});
outcome!(VoteCounted, |it| OutcomeInfo { sender: Some(&it.sender), ..of(&it.command) }, {
    format!("{} approves `{}`; still needed: {}", it.person, it.command, it.missing)
});
outcome!(
    VoteWithdrawn,
    |it| OutcomeInfo { sender: Some(&it.sender), ..of(&it.command) },
    prose::vote_withdrawn(it)
);
outcome!(
    Approved,
    |it| of(&it.command),
    format!("`{}` is {}", it.command, prose::approved_by(&it.approvers))
);
outcome!(
    Reopened,
    |it| of(&it.command),
    format!("`{}` is short of its quorum, and is pending again", it.command)
);
outcome!(
    Used,
    |it| of(&it.command),
    match it.observed {
        Some(verdict) =>
            format!("`{}` is let through, and only observed; the verdict is {verdict}", it.command),
        None => format!("`{}` is let through", it.command),
    }
);
outcome!(Ended, |it| OutcomeInfo { sender: it.sender.as_ref(), ..of(&it.command) }, {
    format!("`{}` {}", it.command, prose::ending(it.reason, it.sender.as_ref(), &it.rules))
});
outcome!(
    Declined,
    |it| OutcomeInfo {
        code: Some(it.code),
        sender: it.sender.as_ref(),
        subjects: [it.request.map(|id| id.0), None],
        ..OutcomeInfo::default()
    },
    format!(
        "{}{} — {}",
        it.request.map(|id| format!("{id}: ")).unwrap_or_default(),
        it.code,
        prose::reason(it.code)
    )
);
outcome!(Overridden, |it| OutcomeInfo { sender: Some(&it.sender), ..of(&it.command) }, {
    format!(
        "{} breaks the glass for `{}`, overriding {}",
        it.sender,
        it.command,
        prose::rules(&it.rules)
    )
});
outcome!(
    Reminded,
    |it| OutcomeInfo { is_bookkeeping: true, ..of(&it.command) },
    format!("the room is reminded of `{}`", it.command)
);
outcome!(Reported, |it| of(&it.command), format!("`{}`: {}", it.command, it.result));
outcome!(Answered, |it| OutcomeInfo { sender: Some(&it.sender), ..OutcomeInfo::default() }, {
    format!("{} is answered, and nothing is asked for", it.sender)
});
outcome!(
    CardDue,
    |it| OutcomeInfo {
        subjects: [Some(it.card.0), None],
        is_bookkeeping: true,
        ..OutcomeInfo::default()
    },
    format!("{} {}", it.card, if it.has_expired { "has expired" } else { "is still waiting" })
);
outcome!(
    IdQueried,
    |it| OutcomeInfo {
        sender: Some(&it.sender),
        subjects: [Some(it.id), None],
        is_bookkeeping: true,
        ..OutcomeInfo::default()
    },
    format!("{} is asked whether they mean what now has the number {}", it.sender, it.id)
);

/// The request that an outcome of any domain is about.
pub(crate) fn about(outcome: &Outcome) -> Option<RequestId> {
    let declined = || outcome.extension::<Declined>()?.request;
    outcome.command().and_then(|command| command.request()).or_else(declined)
}

/// For a what-if, where an outcome's kind does not say enough.
pub(crate) fn verdict_word(outcome: &Outcome) -> Option<String> {
    let opened = outcome.extension::<Opened>().map(|it| format!("request.{}", it.verdict));
    let ended = || outcome.extension::<Ended>().map(|it| format!("request.{}", it.state));
    opened
        .or_else(ended)
        .or_else(|| Some(format!("observed:{}", outcome.extension::<Used>()?.observed?)))
}
