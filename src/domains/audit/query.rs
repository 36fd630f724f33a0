//! Finding events. The index and the list of blocks narrow the search; the events decide it.

use std::{
    collections::{BTreeSet, HashMap},
    ops::RangeInclusive,
};

use regex::Regex;

use super::position::{self, Position};
use crate::{
    Error, Result,
    domains::{
        common::{Event, Facet, Fact, Ledger, Record, Row, Session, Weftlog},
        gate::Room,
        requests::about,
    },
    engine::{Scan, Sender, Seq, checked_name, record_in},
    text::{grep, wildcard::fits_wildcard},
    time::Timestamp,
};

const TOPICS_COUNTED_MAX: usize = 100_000;

/// Which events to find. Every filter that is set has to hold; the default matches all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// Any of these kinds. `nonce` matches the family: `nonce.issued` and `nonce.redeemed`.
    pub kinds: Vec<String>,
    /// Events whose `sender` is this one, in any ASCII case.
    pub sender: Option<String>,
    /// Messages and posts in this room.
    pub room: Option<String>,
    /// Events during a turn with this id, and requests that name it.
    pub turn: Option<String>,
    /// Events about a command with this target, such as `42` or `sweep-issue-9-1`.
    pub target: Option<String>,
    /// Notes of this topic.
    pub topic: Option<String>,
    /// Events about an action, a tool or a verb with this name, in which `*` stands for any text.
    pub name: Option<String>,
    /// What this agent did, and what came of its requests.
    pub agent: Option<String>,
    /// Where to start, inclusive. A time is compared with the room's time for an event.
    pub since: Option<Position>,
    /// Where to stop, exclusive.
    pub until: Option<Position>,
    /// A regular expression that some of the event's text has to match.
    pub grep: Option<String>,
    /// Passes over the events up to here, for a caller that has seen them.
    pub(crate) after: Seq,
}

/// A query with its names and positions resolved.
struct Filter {
    kinds: Option<Vec<&'static str>>,
    sender: Option<Sender>,
    room: Option<Room>,
    turn: Option<(String, Vec<RangeInclusive<Seq>>)>,
    target: Option<String>,
    topic: Option<String>,
    name: Option<String>,
    agent: Option<String>,
    seqs: RangeInclusive<Seq>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    grep: Option<Regex>,
}

/// A target as commands spell it.
pub(super) fn canonical_target(text: &str) -> String {
    let text = text.trim();
    text.strip_prefix('#').unwrap_or(text).to_owned()
}

/// `since` or `until`, as a number or else as a time.
///
/// A number outside the log is a fine bound: it is how a script asks for what is new.
pub(super) fn bound(
    position: Option<&Position>,
    session: &Session,
) -> Result<(Option<Seq>, Option<Timestamp>)> {
    Ok(match position {
        None => (None, None),
        Some(Position::Time(time)) => (None, Some(*time)),
        Some(Position::Seq(seq)) => (Some(*seq), None),
        Some(Position::BeforeHead(back)) => {
            (Some(Seq(session.head().seq.0.saturating_sub(*back))), None)
        }
        Some(other) => (Some(other.resolve(session)?), None),
    })
}

impl Filter {
    fn new(query: &Query, ledger: &mut Ledger) -> Result<Self> {
        if query.grep.is_some() {
            ledger.give_way();
        }
        let grep = query.grep.as_deref().map(grep::compile).transpose();
        let session = ledger.session()?;
        let (first, since) = bound(query.since.as_ref(), session)?;
        let (end, until) = bound(query.until.as_ref(), session)?;
        let head = session.head().seq;
        let turn = query.turn.as_deref().map(str::trim);
        Ok(Self {
            kinds: (!query.kinds.is_empty()).then(|| kinds_named(&query.kinds)).transpose()?,
            sender: query.sender.as_deref().map(|name| Sender::new("sender", name)).transpose()?,
            room: query.room.as_deref().map(|name| Room::new("room", name)).transpose()?,
            turn: turn
                .map(|id| Ok::<_, Error>((id.into(), position::turns(session, id)?)))
                .transpose()?,
            target: query.target.as_deref().map(canonical_target),
            topic: query
                .topic
                .as_deref()
                .map(|name| checked_name("topic", name).map(Into::into))
                .transpose()?,
            name: query.name.clone(),
            agent: query.agent.clone(),
            seqs: first.unwrap_or_default().max(query.after.next())
                ..=end.map_or(head, |end| end.previous().min(head)),
            since,
            until,
            grep: grep.map_err(|cause| cause.within("`grep`"))?,
        })
    }

    /// The stretches of the log that can hold a match.
    fn candidates(&self, session: &Session) -> Result<Vec<RangeInclusive<Seq>>> {
        let (blocks, spans) = (session.blocks(), session.blocks().spans());
        let among = blocks.block_of(*self.seqs.start())
            ..spans.len().min(blocks.block_of(*self.seqs.end()) + 1);
        let holding = |facets: &[Facet]| -> Result<BTreeSet<usize>> {
            let found = facets.iter().map(|facet| blocks.find(facet.term(), among.clone()));
            Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        };
        let mut narrowings = Vec::new();
        if let Some(kinds) = &self.kinds {
            narrowings
                .push(holding(&kinds.iter().map(|kind| Facet::Kind(kind)).collect::<Vec<_>>())?);
        }
        if let Some(sender) = &self.sender {
            narrowings.push(holding(&[Facet::Sender(sender.as_str())])?);
        }
        if let Some(target) = &self.target {
            narrowings.push(holding(&[Facet::Target(target)])?);
        }
        if let Some(topic) = &self.topic {
            narrowings.push(holding(&[Facet::Topic(topic)])?);
        }
        if let Some((id, turns)) = &self.turn {
            let during = turns
                .iter()
                .flat_map(|turn| blocks.block_of(*turn.start())..=blocks.block_of(*turn.end()));
            narrowings.push(holding(&[Facet::Turn(id)])?.into_iter().chain(during).collect());
        }
        let may_match = |block: &usize| {
            narrowings.iter().all(|narrowing| narrowing.contains(block))
                && self.since.is_none_or(|since| since <= spans[*block].at_max)
                && self.until.is_none_or(|until| spans[*block].at_min < until)
        };
        let range_of = |block: usize| {
            let first = block.checked_sub(1).map_or(Seq(1), |before| spans[before].last.next());
            let last = spans.get(block).map_or(*self.seqs.end(), |span| span.last);
            first.max(*self.seqs.start())..=last.min(*self.seqs.end())
        };
        Ok(among.clone().filter(may_match).chain([spans.len()]).map(range_of).collect())
    }

    /// Every filter but those on text and on the agent.
    fn admits(&self, event: &Event) -> bool {
        let is_in_turn = |(id, turns): &(String, Vec<RangeInclusive<Seq>>)| match event.turn() {
            Some(named) => named.as_str() == id,
            None => turns.iter().any(|turn| turn.contains(&event.seq)),
        };
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&event.kind()))
            && self.sender.as_ref().is_none_or(|sender| event.sender() == Some(sender))
            && self.room.as_ref().is_none_or(|room| event.room() == Some(room))
            && self.turn.as_ref().is_none_or(is_in_turn)
            && self.target.as_ref().is_none_or(|target| event.targets().any(|own| own == target))
            && self.topic.as_deref().is_none_or(|topic| event.topic() == Some(topic))
            && self.name.as_ref().is_none_or(|pattern| {
                event.call_name().is_some_and(|name| fits_wildcard(pattern, name))
            })
            && self.since.is_none_or(|since| since <= event.at())
            && self.until.is_none_or(|until| event.at() < until)
    }
}

/// The agent that wrote an input, or whose request or input an outcome is about.
fn agent_of(
    event: &Event,
    fetch: &mut impl FnMut(Seq) -> Result<Record>,
) -> Result<Option<String>> {
    let Some(outcome) = event.outcome() else { return Ok(event.agent().map(Into::into)) };
    let origin = about(outcome).map_or(event.commit(), |request| request.0);
    Ok(fetch(origin)?.event.agent().map(Into::into))
}

fn kinds_named(names: &[String]) -> Result<Vec<&'static str>> {
    let mut kinds = Vec::new();
    for name in names {
        let is_named = |kind: &&str| *kind == name || kind.split('.').next() == Some(name);
        let before = kinds.len();
        kinds.extend(Event::kinds().filter(is_named));
        if kinds.len() == before {
            let families: BTreeSet<&str> =
                Event::kinds().filter_map(|kind| kind.split('.').next()).collect();
            let families = Vec::from_iter(families).join(", ");
            return Err(Error::invalid(format!(
                "no event has the kind `{name}`; the families are {families}"
            )));
        }
    }
    Ok(kinds)
}

/// The events that match a [`Query`], oldest first, up to the head as it was at the start.
///
/// It releases the ledger's lock between reads, so it can be consumed at any pace.
pub struct Rows<'a> {
    ledger: &'a mut Ledger,
    filter: Filter,
    scan: Scan<Weftlog>,
    ready: std::vec::IntoIter<Row>,
    /// The version of some topics after the event that it read last.
    versions: (Seq, HashMap<String, u64>),
}

impl Rows<'_> {
    /// The last event that it considers.
    pub(crate) fn last_seq(&self) -> Seq {
        *self.filter.seqs.end()
    }

    fn rows_of(&mut self, records: &[Record]) -> Result<Vec<Row>> {
        let mut earlier = self.ledger.records();
        let admitted = records.iter().filter(|record| self.filter.admits(&record.event));
        let mut fetch = |seq| record_in(records, seq).cloned().map_or_else(|| earlier.get(seq), Ok);
        let mut rows = Vec::new();
        for record in admitted {
            let agent = self
                .filter
                .agent
                .as_ref()
                .map(|_| agent_of(&record.event, &mut fetch))
                .transpose()?
                .flatten();
            if agent == self.filter.agent {
                rows.push(Row::new(record.clone(), &mut fetch)?);
            }
        }
        for row in rows
            .iter_mut()
            .filter(|row| matches!(row.event().fact(), Some(Fact::PolicyApplied { .. })))
        {
            row.changes = self.ledger.session()?.changes_by(&row.record)?;
        }
        self.number_notes(records, &mut rows).map(|()| rows)
    }

    /// Counts on from the last chunk where it can, since asking the store again is dear.
    fn number_notes(&mut self, records: &[Record], rows: &mut [Row]) -> Result<()> {
        let (Some(first), Some(last), (read, versions)) =
            (records.first(), records.last(), &mut self.versions)
        else {
            return Ok(());
        };
        let skips_none = first.seq() == read.next()
            || first.seq() > *read
                && self.filter.topic.is_some()
                && (self.filter.since, self.filter.until) == (None, None);
        if !skips_none || versions.len() > TOPICS_COUNTED_MAX {
            versions.clear();
        }
        *read = last.seq();
        for topic in rows.iter().filter_map(|row| row.event().topic()) {
            if !versions.contains_key(topic) {
                versions.insert(
                    topic.into(),
                    self.ledger.session()?.version_before(topic, first.seq())?,
                );
                self.ledger.give_way();
            }
        }
        let mut notes = rows.iter_mut().filter(|row| row.event().topic().is_some()).peekable();
        for record in records {
            if let Some(version) = record.event.topic().and_then(|topic| versions.get_mut(topic)) {
                *version += 1;
                notes
                    .next_if(|row| row.seq() == record.seq())
                    .into_iter()
                    .for_each(|row| row.version = Some(*version));
            }
        }
        Ok(())
    }

    /// The ledger, for a lookup between two rows.
    pub(super) fn ledger(&mut self) -> &mut Ledger {
        self.ledger
    }

    fn refill(&mut self) -> Result<bool> {
        let Some(chunk) = self.scan.next(self.ledger)? else { return Ok(false) };
        let rows = self.rows_of(&chunk.records);
        self.ledger.release();
        let mut rows = rows?;
        if let Some(grep) = &self.filter.grep {
            self.ledger.check_cancelled()?;
            rows.retain(|row| row.texts().filter_map(|(_, text)| text).any(|it| grep.is_match(it)));
        }
        self.ready = rows.into_iter();
        Ok(true)
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        loop {
            if let Some(row) = self.ready.next() {
                return Some(Ok(row));
            }
            match self.refill() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(cause) => {
                    self.scan = Scan::of([]);
                    return Some(Err(cause));
                }
            }
        }
    }
}

impl Ledger {
    /// Finds events.
    pub(crate) fn query(&mut self, query: &Query) -> Result<Rows<'_>> {
        let filter = Filter::new(query, self)?;
        let scan = Scan::of(filter.candidates(self.session()?)?);
        Ok(Rows {
            ledger: self,
            filter,
            scan,
            ready: Vec::new().into_iter(),
            versions: Default::default(),
        })
    }
}

/// One page reads at most this many blocks, so that a search with few matches answers quickly.
const PAGE_BLOCKS_MAX: usize = 64;

/// Where a page starts, and which way it runs.
#[derive(Clone, Copy)]
pub(crate) enum Cursor {
    Before(Seq),
    After(Seq),
}

/// One page of a query.
pub(crate) struct Found {
    /// Newest first.
    pub rows: Vec<Row>,
    /// Where the next page in the same direction starts, unless nothing is left to read.
    pub next: Option<Cursor>,
}

impl Ledger {
    /// Up to `limit` events next to the cursor that match, and are `wanted` too.
    pub(crate) fn page(
        &mut self,
        query: &Query,
        cursor: Cursor,
        limit: usize,
        wanted: impl Fn(&Row) -> bool,
    ) -> Result<Found> {
        let mut filter = Filter::new(query, self)?;
        let (first, last) = filter.seqs.clone().into_inner();
        filter.seqs = match cursor {
            Cursor::Before(seq) => first..=last.min(seq.previous()),
            Cursor::After(seq) => first.max(seq.next())..=last,
        };
        if filter.seqs.is_empty() {
            return Ok(Found { rows: Vec::new(), next: None });
        }
        let is_backwards = matches!(cursor, Cursor::Before(_));
        let from = if is_backwards { Cursor::Before } else { Cursor::After };
        let mut ranges = filter.candidates(self.session()?)?;
        ranges.retain(|range| !range.is_empty());
        is_backwards.then(|| ranges.reverse());
        let mut next = ranges.get(PAGE_BLOCKS_MAX).map(|unread| {
            from(if is_backwards { unread.end().next() } else { unread.start().previous() })
        });
        // Each range lies within one block, so a scan gives them in whatever order they have.
        let scan = Scan::of(ranges.into_iter().take(PAGE_BLOCKS_MAX));
        let mut source = Rows {
            ledger: self,
            filter,
            scan,
            ready: Vec::new().into_iter(),
            versions: Default::default(),
        };
        let mut rows: Vec<Row> = Vec::new();
        while rows.len() <= limit && source.refill()? {
            let ready = source.ready.by_ref().filter(&wanted);
            if is_backwards { rows.extend(ready.rev()) } else { rows.extend(ready) }
        }
        if rows.len() > limit {
            rows.truncate(limit);
            next = rows.last().map(|row| from(row.seq()));
        }
        (!is_backwards).then(|| rows.reverse());
        Ok(Found { rows, next })
    }
}
