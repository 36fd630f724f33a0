//! What a receipt's events say. `tools/verify_receipt.py` works out the same, so nothing here changes
//! within a version of the receipt.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Error, Result,
    domains::{
        common::{Arrival, Fact, Outcome, OutcomeKind, Record},
        policy::Effect,
        requests::{Approved, Call, CallText, Reported, RequestId, Used, about},
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

const LIMITS: [&str; 4] = [
    "That each person really said this: only that the ledger recorded it, and how it arrived.",
    "That the rules were applied rightly, or that nothing which bears on it was left out: `weftlog verify` on the whole ledger shows that.",
    "What the call really did: a result is the word of whoever ran it, and a masked value is not in the record.",
    "That the ledger's owner shows everyone the same history, unless a witness whom you trust has cosigned the checkpoint.",
];
const LIMIT_OF_COMMANDS: &str =
    "That no other policy was applied between this one and the command.";

#[derive(Serialize, JsonSchema)]
pub(crate) struct Claims {
    pub ledger: String,
    /// The request, or else the command's `seq` in `actions`.
    pub id: String,
    pub command: String,
    /// A request's arguments, unless they are erased.
    pub args: Option<Value>,
    pub ask: Said,
    /// The agent that asked, and who answers for it.
    pub agent: Option<String>,
    pub owner: Option<Sender>,
    /// The people whose yes it rests on.
    pub approvers: Vec<Sender>,
    /// Each yes or confirm.
    pub yeses: Vec<Said>,
    pub decided_at: Timestamp,
    pub rules: Vec<String>,
    /// The `deny` rules that the asker overrode.
    pub overridden: Vec<String>,
    /// In the mode `observe`, the verdict that was not enforced.
    pub observed: Option<Effect>,
    /// When a request was let through, or started.
    pub used_at: Option<Timestamp>,
    pub result: Option<String>,
    pub policy_seq: Seq,
    #[schemars(with = "serde_json::Map<String, Value>")]
    pub policy: Value,
}

/// One person's or agent's word.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ReceiptWord")]
pub(crate) struct Said {
    pub seq: Seq,
    pub sender: Sender,
    pub at: Timestamp,
    /// The user or the token that entered it. Null if it came from the chat.
    pub entered_by: Option<String>,
}

/// A receipt's events. Each has to be used, so that none can be added unseen.
struct Events<'a> {
    records: &'a [Record],
    used: BTreeSet<Seq>,
}

fn incomplete() -> Error {
    Error::damaged("the receipt's events are not exactly those of one approved call")
}

impl<'a> Events<'a> {
    fn find<T>(&mut self, pick: impl Fn(&'a Record) -> Option<T>) -> Option<(&'a Record, T)> {
        let found = self.records.iter().find_map(|record| Some((record, pick(record)?)))?;
        self.used.insert(found.0.seq());
        Some(found)
    }

    fn at(&mut self, seq: Seq) -> Result<&'a Record> {
        Ok(self.find(|record| (record.seq() == seq).then_some(())).ok_or_else(incomplete)?.0)
    }

    fn outcome<T: OutcomeKind>(&mut self, id: RequestId) -> Option<(&'a Record, &'a T)> {
        self.find(|record| record.event.outcome().filter(|it| about(it) == Some(id))?.extension())
    }

    fn said(&mut self, seq: Seq) -> Result<Said> {
        let event = &self.at(seq)?.event;
        let (input, sender) = event.input().zip(event.sender()).ok_or_else(incomplete)?;
        let entered_by = Arrival::of(input).entered_by().map(Into::into);
        Ok(Said { seq, sender: sender.clone(), at: event.recorded_at, entered_by })
    }

    fn policy(&mut self, seq: Seq) -> Result<Value> {
        let Some(Fact::PolicyApplied { policy }) = self.at(seq)?.event.fact() else {
            return Err(incomplete());
        };
        policy.parse().map_err(|_| incomplete())
    }
}

/// The id of the command that an outcome ends, and its result.
pub(super) fn end_of(outcome: &Outcome) -> Option<(Seq, String)> {
    match outcome {
        Outcome::CommandFinished { id, result, .. } => Some((*id, result.to_string())),
        _ => outcome.dropped().map(|it| (it.id, "dropped".into())),
    }
}

impl Claims {
    pub(super) fn of(records: &[Record], ledger: &str) -> Result<Self> {
        let mut events = Events { records, used: BTreeSet::new() };
        let request = records.iter().find_map(|it| about(it.event.outcome()?));
        let claims = match request {
            Some(id) => Self::of_request(&mut events, id, ledger)?,
            None => Self::of_command(&mut events, ledger)?,
        };
        let is_textless = |it: &Record| {
            Some(RequestId(it.seq())) == request || it.texts.iter().all(Option::is_none)
        };
        // The ask has all of its texts, or none.
        let is_whole =
            |it: &Record| it.texts.windows(2).all(|pair| pair[0].is_some() == pair[1].is_some());
        let is_exact = records.iter().map(Record::seq).eq(events.used)
            && records.iter().all(|it| is_textless(it) && is_whole(it));
        is_exact.then_some(claims).ok_or_else(incomplete)
    }

    fn of_request(events: &mut Events, id: RequestId, ledger: &str) -> Result<Self> {
        let (approved, used) = (events.outcome::<Approved>(id), events.outcome::<Used>(id));
        let (decided, command, rules, policy_seq) = match (approved, used) {
            (Some((record, it)), _) => (record, &it.command, &it.rules, it.policy),
            (_, Some((record, it))) => (record, &it.command, &it.rules, it.policy),
            _ => return Err(incomplete()),
        };
        if used
            .is_some_and(|(_, it)| it.approval != approved.map(|(record, _)| record.event.commit()))
        {
            return Err(incomplete());
        }
        // A freeze may have begun between the two.
        let overridden =
            [approved.map(|(_, it)| &it.overridden), used.map(|(_, it)| &it.overridden)];
        let overridden = BTreeSet::from_iter(overridden.into_iter().flatten().flatten().cloned());
        let votes = approved.iter().flat_map(|(_, it)| &it.votes);
        let ask = events.at(id.0)?;
        let call = ask.event.fact().and_then(Fact::extension::<Call>);
        let reported = events.outcome::<Reported>(id).map(|(_, it)| it.result.to_string());
        let finished = |record: &Record| match record.event.outcome()? {
            Outcome::CommandFinished { command, result, .. } if command.request() == Some(id) => {
                Some(result.to_string())
            }
            _ => None,
        };
        Ok(Self {
            ledger: ledger.into(),
            id: id.to_string(),
            command: command.to_string(),
            args: CallText::of(ask).args,
            ask: events.said(id.0)?,
            agent: call.and_then(|it| it.agent.clone()),
            owner: call.and_then(|it| it.owner.clone()),
            approvers: approved.map(|(_, it)| it.approvers.clone()).unwrap_or_default(),
            yeses: votes.map(|vote| events.said(*vote)).collect::<Result<_>>()?,
            decided_at: decided.event.recorded_at,
            rules: rules.clone(),
            overridden: Vec::from_iter(overridden),
            observed: used.and_then(|(_, it)| it.observed),
            used_at: used.map(|(record, _)| record.event.recorded_at),
            result: reported.or_else(|| Some(events.find(finished)?.1)),
            policy_seq,
            policy: events.policy(policy_seq)?,
        })
    }

    fn of_command(events: &mut Events, ledger: &str) -> Result<Self> {
        let accepted = events.find(|record| match record.event.outcome()? {
            Outcome::CommandAccepted { command, warrant, .. }
            | Outcome::Forwarded { command, warrant } => Some((command, warrant)),
            _ => None,
        });
        let (record, (command, warrant)) = accepted.ok_or_else(incomplete)?;
        let is_policy = |it: &Record| {
            (matches!(it.event.fact(), Some(Fact::PolicyApplied { .. })) && it.seq() < record.seq())
                .then_some(())
        };
        let policy_seq = events.find(is_policy).ok_or_else(incomplete)?.0.seq();
        let end = |it: &Record| {
            end_of(it.event.outcome()?).filter(|(id, _)| *id == record.event.commit())
        };
        let yeses = warrant
            .words()
            .skip(1)
            .map(|word| events.said(word.message))
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            ledger: ledger.into(),
            id: record.seq().to_string(),
            command: command.to_string(),
            args: None,
            ask: events.said(warrant.asker.message)?,
            agent: None,
            owner: None,
            approvers: Vec::from_iter(BTreeSet::from_iter(
                yeses.iter().map(|it| it.sender.clone()),
            )),
            yeses,
            decided_at: record.event.recorded_at,
            rules: Vec::new(),
            overridden: Vec::new(),
            observed: None,
            used_at: None,
            result: events.find(end).map(|(_, (_, result))| result),
            policy_seq,
            policy: events.policy(policy_seq)?,
        })
    }

    /// It in words, with users' text as it is.
    pub(crate) fn sentences(&self) -> Vec<String> {
        let said = |it: &Said| {
            let how = it
                .entered_by
                .as_ref()
                .map_or("from the chat".into(), |actor| format!("entered by {actor}"));
            format!("{} at {} (event {}, {how})", it.sender, it.at, it.seq)
        };
        let names =
            |people: &[Sender]| people.iter().map(Sender::as_str).collect::<Vec<_>>().join(", ");
        let rules = if self.rules.is_empty() {
            String::new()
        } else {
            format!(", by `{}`", self.rules.join("`, `"))
        };
        let decision = match (self.observed, &self.approvers[..]) {
            (Some(verdict), _) => format!("Only observed, with the verdict {verdict},"),
            (_, []) => "Allowed with no vote".into(),
            (_, people) => format!("Approved by {}", names(people)),
        };
        let agent = self.agent.as_ref().map_or("", |_| "the agent ");
        let owner =
            self.owner.as_ref().map(|it| format!(", whose owner is {it}")).unwrap_or_default();
        let opening = [
            Some(format!(
                "Call: `{}`{}",
                self.command,
                match &self.args {
                    Some(args) => format!(" with {args}"),
                    None if self.id.starts_with("req-") =>
                        ", whose arguments are not in this receipt".into(),
                    None => String::new(),
                }
            )),
            Some(format!("Asked by {agent}{}{owner}.", said(&self.ask))),
            (!self.overridden.is_empty())
                .then(|| format!("The asker overrode `{}`.", self.overridden.join("`, `"))),
        ];
        let closing = [
            Some(format!(
                "{decision} at {}{rules}, under the policy of event {}.",
                self.decided_at, self.policy_seq
            )),
            self.used_at.map(|at| format!("Let through at {at}.")),
            Some(format!(
                "Result: {}.",
                self.result.as_deref().unwrap_or("none is in this receipt")
            )),
        ];
        let yeses = self.yeses.iter().map(|it| Some(format!("Yes from {}.", said(it))));
        opening.into_iter().chain(yeses).chain(closing).flatten().collect()
    }

    /// What such a receipt cannot show.
    pub(super) fn limits(&self) -> Vec<String> {
        let of_commands = self.id.parse::<u64>().is_ok().then_some(LIMIT_OF_COMMANDS);
        LIMITS.into_iter().chain(of_commands).map(Into::into).collect()
    }
}
