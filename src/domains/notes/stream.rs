//! A topic as a stream: the version of a note, the fold of its notes, and appending at a version.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Topic, entry_draft};
use crate::{
    Error, Result,
    domains::{
        audit::{Position, Query},
        common::{
            Code, Draft, Fact, Key, Ledger, Refusal, Request, Session, Verdict, key_conflict,
        },
    },
    engine::{Caller, Diff, Role, Seq, archived_after, checked_name, decode},
};

/// The most notes in one atomic append.
pub(crate) const NOTES_MAX: usize = 1000;

/// A topic's notes, each applied to the result of those before it as a JSON merge patch (RFC 7396).
#[derive(Serialize, JsonSchema)]
pub(crate) struct Folded {
    topic: String,
    version: u64,
    /// How many notes are left out, since their text is gone.
    erased: u64,
    state: Value,
}

impl Folded {
    fn empty(topic: &str) -> Result<Self> {
        Ok(Self {
            topic: checked_name("topic", topic)?.into(),
            version: 0,
            erased: 0,
            state: json!({}),
        })
    }
}

impl Session {
    /// A topic's version just before an event.
    pub(crate) fn version_before(&self, topic: &str, seq: Seq) -> Result<u64> {
        let (blocks, key) = (self.blocks(), Key::Topic(topic.into()));
        let block = blocks.block_of(seq);
        let sealed =
            archived_after(blocks, block, &key)?.map(|bytes| decode::<Topic>("a topic", &bytes));
        let mut version = sealed.transpose()?.unwrap_or_default().version;
        let first =
            block.checked_sub(1).map_or(Seq(1), |before| blocks.spans()[before].last.next());
        if first < seq {
            self.each_from(first, |record| {
                version += u64::from(record.seq() < seq && record.event.topic() == Some(topic));
                Ok(record.seq().next() < seq)
            })?;
            let staged =
                self.staged().iter().filter(|it| it.seq() < seq && it.event.topic() == Some(topic));
            version += staged.count() as u64;
        }
        Ok(version)
    }

    pub(crate) fn check_version(
        &self,
        first: &Draft,
        expected: Option<u64>,
    ) -> Result<Verdict<()>> {
        let Some(expected) = expected else { return Ok(Ok(())) };
        let Fact::Note { topic } = &first.fact else {
            return Err(Error::invalid("only a note can expect a version"));
        };
        let version = Topic::find(&self.past(), topic)?.version;
        let refusal = Refusal::new(Code::VersionMoved)
            .saying(format!("the topic is at version {version}, not {expected}"));
        Ok(if version == expected {
            Ok(())
        } else {
            Err(Refusal { version: Some(version), ..refusal })
        })
    }

    /// Drafts the notes that follow a request's first.
    pub(crate) fn following_drafts(&self, request: &mut Request) -> Result<Vec<Draft>> {
        let (entries, read) = (
            std::mem::take(&mut request.following),
            std::mem::take(&mut request.readings.following),
        );
        if read.len() == entries.len() {
            return Ok(read);
        }
        entries.into_iter().map(|entry| entry_draft(&self.state().policy, entry)).collect()
    }

    /// A retry has to be of the same notes, no more and no fewer. `first` is the earlier first one.
    pub(crate) fn check_repeats(&self, first: Seq, following: &[Draft]) -> Result<Verdict<()>> {
        let first = self.record(first)?;
        let key = first
            .event
            .input()
            .and_then(|input| input.key.as_deref())
            .filter(|_| first.event.topic().is_some());
        for place in key.map_or(0..0, |_| 0..following.len() + 1) {
            let earlier = self.keyed(&following_key(key.unwrap_or_default(), place))?;
            let agrees = match (following.get(place), earlier) {
                (Some(draft), Some(earlier)) => draft.repeats(&earlier),
                (draft, earlier) => draft.is_none() && earlier.is_none(),
            };
            if !agrees {
                return Ok(Err(key_conflict(&first)));
            }
        }
        Ok(Ok(()))
    }
}

fn following_key(first: &str, place: usize) -> String {
    format!("{first} (note {})", place + 2)
}

/// Gives each note of a request its key. A writer's keys are its own, so that it cannot take one that
/// a chat will give a message.
pub(crate) fn assign_keys(caller: &Caller, first: &mut Draft, following: &mut [Draft]) {
    let Some(key) = &mut first.key else { return };
    if caller.role == Role::Writer {
        *key = format!("{}/{key}", caller.actor);
    }
    following
        .iter_mut()
        .zip(0..)
        .for_each(|(draft, place)| draft.key = Some(following_key(key, place)));
}

impl Ledger {
    /// With no position, at the head.
    pub(crate) fn fold_topic(&mut self, topic: &str, at: Option<&Position>) -> Result<Folded> {
        let last = at.unwrap_or(&Position::Head).resolve(self.session()?)?;
        let mut folded = Folded::empty(topic)?;
        self.fold_on(&mut folded, Seq(0), last).map(|_| folded)
    }

    /// Folds in the notes after one event and up to another. Gives the first that changes the state.
    fn fold_on(&mut self, folded: &mut Folded, after: Seq, last: Seq) -> Result<Option<Seq>> {
        let query = Query {
            topic: Some(folded.topic.clone()),
            after,
            until: Some(last.next().into()),
            ..Query::default()
        };
        let (before, mut first_change) = (folded.state.clone(), None);
        for row in self.query(&query)? {
            let row = row?;
            folded.version += 1;
            match row.text().and_then(|text| text.parse().ok()) {
                Some(patch) => json_patch::merge(&mut folded.state, &patch),
                None => folded.erased += 1,
            }
            first_change = first_change.or_else(|| (folded.state != before).then(|| row.seq()));
        }
        Ok(first_change)
    }

    pub(crate) fn diff_topic(
        &mut self,
        topic: &str,
        from: &Position,
        to: &Position,
    ) -> Result<Diff> {
        let (from, to) = (from.resolve(self.session()?)?, to.resolve(self.session()?)?);
        let (earlier, later) = (from.min(to), from.max(to));
        let mut folded = Folded::empty(topic)?;
        self.fold_on(&mut folded, Seq(0), earlier)?;
        let mut states = [folded.state.clone(), Value::Null];
        let first =
            self.fold_on(&mut folded, earlier, later)?.filter(|_| states[0] != folded.state);
        states[1] = folded.state;
        (from > to).then(|| states.reverse());
        let [before, after] = states;
        Ok(Diff::new(before, after, first))
    }
}
