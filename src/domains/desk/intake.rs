//! From something said or shown to the front desk to an input.

use std::collections::HashMap;

use super::{
    events::{DeskFact, Ending, Enquiry, Kin, MemoryId, Scope},
    read::{self as read, Lesson},
    reading::Teaching,
    rules::Guest,
};
use crate::{
    Error, Result,
    domains::{
        common::{Draft, Fact, Intake, IntakeContext, Record, Records, Session},
        notes::check_text,
        policy::Policy,
    },
    engine::{Caller, Sender, Seq, Source, checked_name},
    text::words::are_same_words,
};

/// A request reaches its handler in the environment, which has limits of its own.
const REQUEST_BYTES_MAX: usize = 16 << 10;

#[derive(Clone, Debug)]
pub(crate) enum DeskAsk {
    Greet { branch: String },
    Request { text: String, provider: Option<String>, emulate: bool },
    Attempt { request: Seq, number: u8, is_repeatable: bool, report: Report },
    Output { exit_code: Option<i32>, report: Report },
    Teach { text: String, scope: Option<Scope> },
    Recall { words: String },
    Forget { id: MemoryId, as_operator: bool },
    Close,
}

#[derive(Clone, Debug)]
pub(crate) struct DeskRequest {
    /// The person at the desk.
    pub sender: Sender,
    pub source: Source,
    pub ask: DeskAsk,
}

impl Intake for DeskRequest {
    fn free_texts(&mut self) -> Vec<&mut String> {
        self.ask.texts()
    }

    fn draft(self, _: IntakeContext) -> Result<Option<Draft>> {
        Err(Error::invalid("a desk request has to be read ahead"))
    }
}

/// A program's output, and the desk's words for it.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub result: Ending,
    /// The output is to be read as an error. Failing tests, say, are a result and no error.
    pub is_error: bool,
    pub output: String,
    pub answer: String,
}

impl DeskAsk {
    /// In the order of the fact's text names.
    pub(crate) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Greet { branch: text }
            | Self::Request { text, .. }
            | Self::Teach { text, .. }
            | Self::Recall { words: text } => vec![text],
            Self::Attempt { report, .. } | Self::Output { report, .. } => {
                vec![&mut report.output, &mut report.answer]
            }
            Self::Forget { .. } | Self::Close => Vec::new(),
        }
    }
}

/// What the reading of a request depends on, besides the policy.
#[derive(Default, PartialEq)]
pub(crate) struct DeskBasis {
    /// The memories that a teaching is compared with.
    known: Vec<MemoryId>,
    /// The earlier requests that it may repeat.
    asked: Vec<Seq>,
}

impl DeskBasis {
    pub(crate) fn of(session: &Session, sender: &Sender, ask: &DeskAsk) -> Result<Self> {
        if !matches!(ask, DeskAsk::Request { .. } | DeskAsk::Teach { .. }) {
            return Ok(Self::default());
        }
        let guest = Guest::of(&session.past(), sender)?;
        let known = session.state().desk.known_to(sender, &guest).map(|(id, _)| id).collect();
        Ok(Self { known, asked: guest.conversation.asked.into_keys().collect() })
    }
}

/// Whether a teaching contradicts each memory, kept so that a second reading compares only new ones.
pub(crate) type Comparisons = HashMap<Seq, Option<bool>>;

pub(crate) struct DeskReader<'a> {
    pub records: Records<'a>,
    pub policy: &'a Policy,
    pub basis: &'a DeskBasis,
    pub comparisons: &'a mut Comparisons,
}

impl DeskReader<'_> {
    pub(crate) fn draft(
        &mut self,
        sender: Sender,
        source: Source,
        mut ask: DeskAsk,
    ) -> Result<Draft> {
        let texts: Vec<String> = ask.texts().into_iter().map(|text| text.clone()).collect();
        texts.iter().try_for_each(|text| check_text("text", text))?;
        let policy = self.policy;
        let error = |report: &Report| report.is_error.then(|| read::error(&report.output, policy));
        let fact = match ask {
            DeskAsk::Greet { .. } => DeskFact::Greet { sender },
            DeskAsk::Request { text, provider, emulate } => {
                DeskFact::Request(self.enquiry(sender, &text, provider.as_deref(), emulate)?)
            }
            DeskAsk::Attempt { request, number, is_repeatable, report } => {
                let (result, error) = (report.result, error(&report));
                DeskFact::Attempt { sender, request, number, is_repeatable, result, error }
            }
            DeskAsk::Output { exit_code, report } => {
                DeskFact::Output { sender, exit_code, result: report.result, error: error(&report) }
            }
            DeskAsk::Teach { text, scope } => {
                let reading = read::taught(checked_words(&text)?, policy.rules().reader());
                if !reading.words(&text).contains(char::is_alphanumeric) {
                    return Err(Error::invalid("there is nothing in that to remember"));
                }
                let kin = self.kin(&reading, &text)?;
                DeskFact::Teach { sender, scope, reading, kin }
            }
            // The rules pass over a match that has been forgotten since.
            DeskAsk::Recall { words } => {
                let (ids, texts): (Vec<_>, Vec<_>) =
                    self.records.known_to(&sender)?.into_iter().unzip();
                let found = read::rank(checked_words(&words)?, &texts);
                let matches = found.map(|found| found.iter().map(|it| ids[it.index]).collect());
                DeskFact::Recall { sender, matches }
            }
            DeskAsk::Forget { id, as_operator } => DeskFact::Forget { sender, id, as_operator },
            DeskAsk::Close => DeskFact::Close { sender },
        };
        let source = if fact.needs_operator() { Source::Operator } else { source };
        Ok(Draft { texts, ..Draft::new(source, Fact::Desk(fact)) })
    }

    fn enquiry(
        &mut self,
        sender: Sender,
        text: &str,
        provider: Option<&str>,
        emulate: bool,
    ) -> Result<Enquiry> {
        if text.trim().is_empty() {
            return Err(Error::invalid("the request is empty"));
        }
        let policy = self.policy;
        let reading =
            read::request(checked_words(text)?, &policy.desk().menu(), policy.vocabulary());
        let provider = provider.map(|name| checked_name("provider", name)).transpose()?;
        let mut repeats = None;
        for &asked in &self.basis.asked {
            let earlier = self.records.get(asked)?;
            let is_same = earlier.text().is_some_and(|earlier| are_same_words(earlier, text));
            // The one that was answered matters most, and is the latest.
            repeats = is_same.then_some(asked).or(repeats);
        }
        let kin = reading.teaching.as_ref().map(|teaching| self.kin(teaching, text));
        Ok(Enquiry {
            kin: kin.transpose()?.unwrap_or_default(),
            sender,
            provider: provider.map(str::to_lowercase),
            emulate,
            reading: Box::new(reading),
            repeats,
        })
    }

    /// The rules never see text, so the comparison is made here and recorded.
    fn kin(&mut self, teaching: &Teaching, text: &str) -> Result<Vec<Kin>> {
        let (lesson, mut kin) = (Lesson::new(teaching, text), Vec::new());
        for &id in &self.basis.known {
            self.records.ledger.caller.check_token()?;
            let contradicts = match self.comparisons.get(&id.0) {
                Some(compared) => *compared,
                None => {
                    self.records.get(id.0)?.taught().and_then(|memory| lesson.contradicts(memory))
                }
            };
            self.comparisons.insert(id.0, contradicts);
            kin.extend(contradicts.map(|contradicts| Kin { id, contradicts }));
        }
        Ok(kin)
    }
}

fn checked_words(text: &str) -> Result<&str> {
    if text.len() > REQUEST_BYTES_MAX {
        let cause = format!("the text has {} bytes; the desk takes up to 16 KiB", text.len());
        return Err(Error::Invalid(cause));
    }
    Ok(text)
}

impl Record {
    /// What it teaches, without the trigger, unless that was erased.
    pub(crate) fn taught(&self) -> Option<&str> {
        Some(self.event.desk_fact()?.teaching()?.0.words(self.text()?))
    }
}

impl Records<'_> {
    /// The words of every memory that this person may be shown, oldest first.
    pub(crate) fn known_to(&mut self, sender: &Sender) -> Result<Vec<(MemoryId, String)>> {
        let session = self.ledger.session()?;
        let (guest, mut known) = (Guest::of(&session.past(), sender)?, Vec::new());
        let ids: Vec<_> = session.state().desk.known_to(sender, &guest).map(|(id, _)| id).collect();
        self.ledger.give_way();
        for id in ids {
            known.extend(self.get(id.0)?.taught().map(|words| (id, words.to_owned())));
        }
        // The caller goes through all these words next.
        if known.iter().map(|(_, words)| words.len()).sum::<usize>() > REQUEST_BYTES_MAX {
            self.ledger.release();
        }
        Ok(known)
    }
}

impl Caller {
    /// The person at the desk: the one named, else the token's only user, else the caller itself.
    pub(crate) fn desk_user(&self, named: Option<&str>) -> Result<Sender> {
        let user = match (named, self.users.as_slice()) {
            (None, [only]) => only.clone(),
            _ => Sender::new("user", named.unwrap_or(&self.name))?,
        };
        self.check_user(&user).map(|()| user)
    }
}
