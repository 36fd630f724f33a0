//! Reading the log: a page at a time, or as a stream that resumes with no gap.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, Uri},
    response::{
        IntoResponse, Response,
        sse::{Event, Sse},
    },
};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{Answered, Gateway, Shared, query_string};
use crate::{
    Error, Result,
    domains::{
        audit::{Position, Query},
        common::{Ledger, Row},
    },
    engine::{Caller, Seq},
    text::escape,
    time::parse_time,
};

const ROWS_DEFAULT: usize = 100;
const ROWS_MAX: usize = 1000;
/// A page ends early once its texts come to this much.
const PAGE_TEXT_BYTES_MAX: usize = 4 << 20;
/// How often a quiet stream says that it is there.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    /// Only events after this one. Pass a page's `next` to get the page that follows.
    after: Option<u64>,
    /// The most events on a page, from 1 to 1000. The default is 100.
    limit: Option<usize>,
    /// Kinds or families of kinds, separated by commas.
    kind: Option<String>,
    /// From this sender.
    sender: Option<String>,
    /// Said in this room.
    room: Option<String>,
    /// Within this turn.
    turn: Option<String>,
    /// About a command with this target.
    target: Option<String>,
    /// Notes of this topic. A writer has to give one of its own.
    topic: Option<String>,
    /// About an action, a tool or a verb with this name, in which `*` stands for any text.
    #[serde(rename = "match")]
    name: Option<String>,
    /// By this agent, or about its requests.
    agent: Option<String>,
    /// From this position on.
    since: Option<String>,
    /// Up to this position, and not including it.
    until: Option<String>,
    /// With text that matches this regular expression.
    grep: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Page {
    #[serde(rename = "events")]
    rows: Vec<Row>,
    /// The `after` of the page that follows. Every match up to it is on this page or an earlier one.
    next: Seq,
    #[serde(rename = "more")]
    has_more: bool,
}

impl Selection {
    /// A position relative to the head is fixed here, so that it does not move on with it.
    fn resolve(self, ledger: &mut Ledger) -> Result<(Query, usize)> {
        let limit = self.limit.unwrap_or(ROWS_DEFAULT);
        if !(1..=ROWS_MAX).contains(&limit) {
            return Err(Error::invalid(format!("`limit` has to be from 1 to {ROWS_MAX}")));
        }
        let (now, head) = (ledger.now()?, ledger.head()?);
        let position = |name: &str, text: Option<String>| {
            let parsed = text.map(|text| Position::parse(&text, |time| parse_time(time, now)));
            Ok::<_, Error>(match parsed.transpose().map_err(|cause| cause.within(name))? {
                Some(Position::BeforeHead(back)) => {
                    Some(Position::Seq(Seq(head.0.saturating_sub(back))))
                }
                other => other,
            })
        };
        let query = Query {
            kinds: self.kind.iter().flat_map(|kinds| kinds.split(',')).map(Into::into).collect(),
            sender: self.sender,
            room: self.room,
            turn: self.turn,
            target: self.target,
            topic: self.topic,
            name: self.name,
            agent: self.agent,
            since: position("`since`", self.since)?,
            until: position("`until`", self.until)?,
            grep: self.grep,
            after: Seq(self.after.unwrap_or(0)),
        };
        if query.after > head {
            return Err(Error::invalid(format!("`after` is past the head, which is {head}")));
        }
        Ok((query, limit))
    }
}

fn read_page(ledger: &mut Ledger, query: &Query, limit: usize) -> Result<Page> {
    let found = ledger.query(query)?;
    let (mut rows, mut bytes, last) = (Vec::<Row>::new(), 0, found.last_seq());
    for row in found {
        let row = row?;
        if rows.len() == limit || bytes > PAGE_TEXT_BYTES_MAX {
            return Ok(Page { rows, next: row.seq().previous(), has_more: true });
        }
        bytes += row.texts().filter_map(|(_, text)| text).map(str::len).sum::<usize>();
        rows.push(row);
    }
    Ok(Page { rows, next: last.max(query.after), has_more: false })
}

async fn first_page(
    gateway: &Gateway,
    caller: Caller,
    selection: Selection,
) -> Result<(Query, usize, Page)> {
    caller.require_reader_of(selection.topic.as_deref())?;
    let read = |mut ledger: Ledger| {
        let (query, limit) = selection.resolve(&mut ledger)?;
        read_page(&mut ledger, &query, limit).map(|page| (query, limit, page))
    };
    gateway.with_ledger(caller, read).await
}

pub(super) async fn page(State(gateway): Shared, caller: Caller, uri: Uri) -> Answered<Response> {
    let (.., page) = first_page(&gateway, caller, query_string(&uri)?).await?;
    Ok(block_in_place(|| Json(page).into_response()))
}

pub(super) async fn stream(
    State(gateway): Shared,
    caller: Caller,
    headers: HeaderMap,
    uri: Uri,
) -> Answered<Response> {
    let mut selection: Selection = query_string(&uri)?;
    if let Some(last) = headers.get("last-event-id") {
        let last = last.to_str().ok().and_then(|text| text.parse().ok());
        selection.after = Some(last.ok_or(Error::invalid("Last-Event-ID is not a number"))?);
    }
    if selection.until.is_some() {
        return Err(Error::invalid("a stream has no `until`").into());
    }
    caller.require_reader_of(selection.topic.as_deref()).and_then(|()| caller.begin_wait())?;
    let (query, limit, page) = first_page(&gateway, caller.clone(), selection).await?;
    let follower = Follower { gateway, caller, query, limit };
    let pages =
        stream::unfold((follower, None, Some(page)), |(mut follower, last, first)| async move {
            let page = match first {
                Some(page) => page,
                None => follower.page_after(last?).await?,
            };
            let last = Some((page.next, page.has_more));
            Some((stream::iter(as_events(page)), (follower, last, None)))
        });
    Ok(Sse::new(pages.flatten().map(Ok::<_, Infallible>)).into_response())
}

fn as_events(page: Page) -> Vec<Event> {
    let event = |row: &Row| Event::default().id(row.seq().to_string()).data(escape::json(row));
    let events: Vec<Event> = page.rows.iter().map(event).collect();
    if events.is_empty() { vec![Event::default().comment("")] } else { events }
}

struct Follower {
    gateway: Arc<Gateway>,
    caller: Caller,
    query: Query,
    limit: usize,
}

impl Follower {
    /// Nothing ends the stream. The client then resumes, or is told why it cannot.
    async fn page_after(&mut self, (next, has_more): (Seq, bool)) -> Option<Page> {
        let wait = if has_more { Duration::ZERO } else { KEEP_ALIVE };
        self.gateway.wait_past(&self.caller, next, wait).await.ok()?.then_some(())?;
        let (query, limit) = (Query { after: next, ..self.query.clone() }, self.limit);
        let read = move |mut ledger| read_page(&mut ledger, &query, limit);
        let page = self.gateway.with_ledger(self.caller.clone(), read).await;
        page.inspect_err(|cause| tracing::warn!("a stream ended: {cause}")).ok()
    }
}
