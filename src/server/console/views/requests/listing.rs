//! Which requests the inbox shows. A delegation's card counts as one.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Result,
    domains::{
        audit::{Cursor, Query},
        common::{Ledger, Row},
        delegation::CardState,
        requests::{RequestState, StoredRequest, about, view::RequestView},
    },
    engine::Seq,
};

const PENDING_MAX: usize = 50;
const KEPT_MAX: usize = 200;
const RECENT_MAX: usize = 20;
const READ_AT_ONCE_MAX: usize = 256;
/// A call is never cut, so a list ends early once its calls come to this much.
const CALL_BYTES_MAX: usize = 1 << 20;

/// The requests that no event has ended yet, and the cards that are kept.
#[derive(Default)]
pub(in super::super) struct OpenRequests {
    /// Oldest first, and without the cards.
    pub pending: Vec<StoredRequest>,
    /// With the cards.
    pub pending_ids: BTreeSet<Seq>,
    /// Approved, past their deadline, or cards that are answered.
    other_ids: BTreeSet<Seq>,
}

impl OpenRequests {
    pub(in super::super) fn read(ledger: &mut Ledger) -> Result<Self> {
        let (now, mut open) = (ledger.now()?, Self::default());
        let state = ledger.session()?.state();
        let takes_cards = state.policy.rules().takes_requests();
        for (id, card) in state.delegations.cards.iter().filter(|_| takes_cards) {
            open.note(id.0, card.state(now) == CardState::Pending);
        }
        for ids in state.requests.open_ids().chunks(READ_AT_ONCE_MAX) {
            // A long list must not hold up a stop.
            ledger.give_way();
            let past = ledger.session()?.past();
            for &id in ids {
                let request = StoredRequest::find(&past, id)?;
                let request = request.filter(|it| it.state(now) == RequestState::Pending);
                open.note(id.0, request.is_some());
                open.pending.extend(request);
            }
        }
        Ok(open)
    }

    fn note(&mut self, id: Seq, is_pending: bool) {
        let ids = if is_pending { &mut self.pending_ids } else { &mut self.other_ids };
        ids.insert(id);
    }
}

pub(super) struct Inbox {
    /// Pending requests and kept ones, oldest first.
    pub queue: Vec<RequestView>,
    /// The `after` of the next page, and how many pending requests come after that.
    pub later: Option<(Seq, usize)>,
    /// The last to be decided comes first.
    pub recent: Vec<RequestView>,
}

impl Inbox {
    /// `kept` are on the viewer's screen, and stay in the queue whatever has become of them.
    pub(super) fn read(
        ledger: &mut Ledger,
        open: &OpenRequests,
        after: Option<Seq>,
        kept: &[Seq],
    ) -> Result<Self> {
        let pending_after = |seq| open.pending_ids.iter().copied().filter(move |id| *id > seq);
        let mut queue = views(ledger, pending_after(after.unwrap_or_default()), PENDING_MAX)?;
        let later = queue.last().map(|(last, _)| (*last, pending_after(*last).count()));
        let mut shown: BTreeSet<Seq> = queue.iter().map(|(id, _)| *id).collect();
        queue.extend(views(
            ledger,
            kept.iter().rev().copied().filter(|id| shown.insert(*id)),
            KEPT_MAX,
        )?);
        queue.sort_by_key(|(id, _)| *id);

        let is_other = |id| !open.pending_ids.contains(&id) && !shown.contains(&id);
        let mut others: BTreeMap<Seq, Seq> =
            open.other_ids.difference(&shown).map(|id| (*id, *id)).collect();
        others.extend(recently_decided(ledger, is_other)?);
        let by_time: BTreeMap<Seq, Seq> = others.into_iter().map(|(id, at)| (at, id)).collect();
        let recent = views(ledger, by_time.into_values().rev(), RECENT_MAX)?;
        let bare = |list: Vec<(Seq, RequestView)>| list.into_iter().map(|(_, it)| it).collect();
        Ok(Self {
            queue: bare(queue),
            later: later.filter(|(_, count)| *count > 0),
            recent: bare(recent),
        })
    }
}

fn views(
    ledger: &mut Ledger,
    mut ids: impl Iterator<Item = Seq>,
    count_max: usize,
) -> Result<Vec<(Seq, RequestView)>> {
    let (now, mut views, mut bytes) = (ledger.now()?, Vec::new(), 0);
    while views.len() < count_max
        && bytes < CALL_BYTES_MAX
        && let Some(id) = ids.next()
    {
        ledger.give_way();
        if let Some(view) = RequestView::find(ledger.session()?, id, now)? {
            bytes += view.call.len();
            views.push((id, view));
        }
    }
    Ok(views)
}

/// The latest requests to be approved or to end, each with that event. A tool call that needed no
/// vote has neither, so such calls do not crowd out what people decided.
fn recently_decided(
    ledger: &mut Ledger,
    is_wanted: impl Fn(Seq) -> bool,
) -> Result<BTreeMap<Seq, Seq>> {
    let id_of = |row: &Row| Some(about(row.outcome()?)?.0);
    let kinds = vec!["request.approved".into(), "request.ended".into()];
    let (query, newest) = (Query { kinds, ..Query::default() }, Cursor::Before(Seq(u64::MAX)));
    // A request can have one event of each kind.
    let found =
        ledger.page(&query, newest, 2 * RECENT_MAX, |row| id_of(row).is_some_and(&is_wanted))?;
    Ok(found.rows.iter().rev().filter_map(|row| Some((id_of(row)?, row.seq()))).collect())
}
