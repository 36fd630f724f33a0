//! Places in the log.

use std::{ops::RangeInclusive, str::FromStr};

use serde_json::Value;

use crate::{
    Error, Result,
    domains::{
        State,
        common::{Facet, Ledger, Lookup, Outcome, Projection, Record, Session},
    },
    engine::{Point, Seq},
    time::Timestamp,
};

/// A place in the log, just after an event.
///
/// It parses from `42`, `head`, `head~3`, an RFC 3339 time, `turn:ID` and `turn:ID^`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// This event.
    Seq(Seq),
    /// The last event.
    Head,
    /// This many events before the last.
    BeforeHead(u64),
    /// The last event recorded at or before this time.
    Time(Timestamp),
    /// The end of the latest turn with this id.
    TurnEnd(String),
    /// Just before the latest turn with this id.
    BeforeTurn(String),
}

impl Position {
    /// `time` gets whatever is no other kind of position.
    pub(crate) fn parse(text: &str, time: impl FnOnce(&str) -> Result<Timestamp>) -> Result<Self> {
        let text = text.trim();
        let number = |digits: &str| {
            digits
                .parse::<u64>()
                .map_err(|_| Error::invalid(format!("`{digits}` is not a count of events")))
        };
        Ok(if text.eq_ignore_ascii_case("head") {
            Self::Head
        } else if let Some(back) = text.strip_prefix("head~").or(text.strip_prefix("HEAD~")) {
            Self::BeforeHead(number(back)?)
        } else if let Some(turn) = text.strip_prefix("turn:") {
            turn.strip_suffix('^')
                .map_or(Self::TurnEnd(turn.into()), |turn| Self::BeforeTurn(turn.into()))
        } else if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            Self::Seq(Seq(number(text)?))
        } else {
            Self::Time(time(text).map_err(|cause| {
                Error::invalid(format!(
                    "{cause} (a position is a number, head, head~N, a time, turn:ID or turn:ID^)"
                ))
            })?)
        })
    }

    pub(super) fn point(&self, session: &Session) -> Result<Point> {
        let time = if let Self::Time(time) = self { Some(*time) } else { None };
        Ok(Point { seq: self.resolve(session)?, time })
    }

    /// A time before the first event gives 0.
    pub(crate) fn resolve(&self, session: &Session) -> Result<Seq> {
        let head = session.head().seq;
        let seq = match self {
            Self::Seq(seq) => *seq,
            Self::Head => head,
            Self::BeforeHead(back) => Seq(head.0.saturating_sub(*back)),
            Self::Time(time) => return last_recorded_by(session, *time),
            Self::TurnEnd(turn) => *last_turn(session, turn)?.end(),
            Self::BeforeTurn(turn) => last_turn(session, turn)?.start().previous(),
        };
        if !(Seq(1)..=head).contains(&seq) {
            return Err(Error::invalid(format!(
                "that position is outside the log, which runs from 1 to {head}"
            )));
        }
        Ok(seq)
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, str::parse)
    }
}

impl From<Seq> for Position {
    fn from(seq: Seq) -> Self {
        Self::Seq(seq)
    }
}

/// Searched from the end, since a clock correction lets times repeat.
pub(super) fn last_recorded_by(session: &Session, time: Timestamp) -> Result<Seq> {
    let last_in = |records: &[Record]| {
        records.iter().rfind(|record| record.event.recorded_at <= time).map(Record::seq)
    };
    let blocks = session.blocks();
    if let Some(seq) = last_in(blocks.tail()) {
        return Ok(seq);
    }
    let block = blocks.spans().iter().rposition(|span| span.recorded_min <= time);
    let block = block.map(|block| blocks.block(block)).transpose()?;
    Ok(block.and_then(|records| last_in(&records)).unwrap_or_default())
}

/// The events of each turn with this id, from the input that began it to its end.
pub(super) fn turns(session: &Session, id: &str) -> Result<Vec<RangeInclusive<Seq>>> {
    let mut spans = Vec::new();
    session.each_near(Facet::Turn(id), Seq(1), |record| {
        if is_beginning(record, id) {
            spans.push(turn_from(session, record)?);
        }
        Ok(true)
    })?;
    Ok(spans)
}

pub(crate) fn last_turn(session: &Session, id: &str) -> Result<RangeInclusive<Seq>> {
    last_turn_by(session, id, session.head().seq)
}

/// The latest turn with this id that was asked for at or before event `by`.
pub(super) fn last_turn_by(session: &Session, id: &str, by: Seq) -> Result<RangeInclusive<Seq>> {
    let is_it = |record: &Record| is_beginning(record, id) && record.event.commit() <= by;
    let began = session.find_last(Facet::Turn(id), is_it)?;
    turn_from(
        session,
        &began.ok_or_else(|| Error::invalid(format!("no turn `{id}` was ever begun")))?,
    )
}

fn is_beginning(record: &Record, id: &str) -> bool {
    matches!(record.event.outcome(), Some(Outcome::TurnBegan { turn, .. }) if turn.as_str() == id)
}

fn turn_from(session: &Session, began: &Record) -> Result<RangeInclusive<Seq>> {
    let mut last = began.seq();
    if let Some(Outcome::TurnBegan { expires_at, .. }) = began.event.outcome() {
        session.each_from(last.next(), |record| {
            if record.event.recorded_at > *expires_at {
                return Ok(false);
            }
            last = record.seq();
            Ok(!matches!(record.event.outcome(), Some(Outcome::TurnEnded { .. })))
        })?;
    }
    Ok(began.event.commit()..=last)
}

impl Ledger {
    /// One projection as it stood at a position, or all of them by name.
    ///
    /// Deadlines are judged at that position's time. With no position, they are judged now.
    pub(crate) fn show(
        &mut self,
        projection: Option<Projection>,
        at: Option<&Position>,
    ) -> Result<Value> {
        let show = |state: &State, lookup: &Lookup, now| state.show(lookup, projection, now);
        let may_be_long = projection.is_none_or(|it| it == Projection::Topics)
            && !self.session()?.state().topics.are_few();
        if at.is_none() && may_be_long {
            let head = Point { seq: self.head()?, time: Some(self.now()?) };
            return self.read_at(head, show);
        }
        self.read_state(at, show)
    }

    /// Gives `read` the state at a position, and the time at which its deadlines are judged.
    pub(crate) fn read_state<T>(
        &mut self,
        at: Option<&Position>,
        read: impl FnOnce(&State, &Lookup, Timestamp) -> Result<T>,
    ) -> Result<T> {
        let now = self.now()?;
        let session = self.session()?;
        let Some(position) = at else { return read(session.state(), &session.past(), now) };
        let point = position.point(session)?;
        self.read_at(point, read)
    }
}
