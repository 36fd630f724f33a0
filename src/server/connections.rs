//! The open connections. When there is no room for another, one that has no call in progress is
//! closed, so that idle connections, which need no token, cannot keep anyone out.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use axum::{
    body::{Body, Bytes, HttpBody},
    response::Response,
};
use hyper::body::{Frame, SizeHint};
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::engine::Caller;

/// How long an idle connection is left alone, since its request may be on its way.
const GRACE: Duration = Duration::from_secs(1);
/// With more idle connections than this, the oldest gets far less.
const IDLE_MANY: usize = 32;
const GRACE_AMONG_MANY: Duration = Duration::from_millis(25);
const LOOK_EVERY: Duration = Duration::from_millis(5);

tokio::task_local! {
    static CURRENT: Arc<Connection>;
}

pub(super) struct Connections {
    places: Arc<Semaphore>,
    open: Vec<Weak<Connection>>,
}

pub(super) struct Connection {
    usage: Mutex<Usage>,
    closing: Notify,
    _place: OwnedSemaphorePermit,
}

struct Usage {
    /// Whose call is in progress. Holding it keeps the call counted until its answer is sent.
    caller: Option<Caller>,
    /// Its last call was an operator's or the chat's, so it is the last to be closed.
    had_priority: bool,
    idle_since: Instant,
}

impl Connections {
    pub(super) fn new(max: usize) -> Self {
        Self { places: Arc::new(Semaphore::new(max)), open: Vec::new() }
    }

    /// Waits until there is room for one more.
    pub(super) async fn add(&mut self) -> Arc<Connection> {
        self.open.retain(|connection| connection.strong_count() > 0);
        let place = loop {
            if self.places.available_permits() == 0 {
                self.close_one_idle();
            }
            if let Ok(Ok(place)) = timeout(LOOK_EVERY, self.places.clone().acquire_owned()).await {
                break place;
            }
        };
        let usage = Usage { caller: None, had_priority: false, idle_since: Instant::now() }.into();
        let connection = Arc::new(Connection { usage, closing: Notify::new(), _place: place });
        self.open.push(Arc::downgrade(&connection));
        connection
    }

    fn close_one_idle(&self) {
        let open = self.open.iter().filter_map(Weak::upgrade);
        let idle: Vec<_> = open.filter_map(|it| Some((it.idleness()?, it))).collect();
        let grace = if idle.len() > IDLE_MANY { GRACE_AMONG_MANY } else { GRACE };
        if let Some(((_, since), connection)) = idle.iter().min_by_key(|(idleness, _)| *idleness)
            && since.elapsed() >= grace
        {
            connection.closing.notify_waiters();
        }
    }
}

impl Connection {
    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The least is closed first. `None` while a call is in progress.
    fn idleness(&self) -> Option<(bool, Instant)> {
        let usage = self.usage();
        usage.caller.is_none().then_some((usage.had_priority, usage.idle_since))
    }

    /// Runs `serving` until it ends, or this connection has to make room.
    pub(super) async fn run(self: Arc<Self>, serving: impl Future<Output = ()>) {
        let closed = async {
            self.closing.notified().await;
            // A call may have begun since it was picked.
            while self.idleness().is_none() {
                self.closing.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = CURRENT.scope(Arc::clone(&self), serving) => {}
            () = closed => {}
        }
    }
}

/// Marks the connection that is being served as in use, until [`end_call_after`] says otherwise.
pub(super) fn begin_call(caller: &Caller) {
    let _ = CURRENT.try_with(|connection| {
        let mut usage = connection.usage();
        (usage.caller, usage.had_priority) = (Some(caller.clone()), caller.has_priority());
    });
}

pub(super) async fn end_call_after(response: Response) -> Response {
    let connection = CURRENT.try_with(Arc::downgrade).unwrap_or_default();
    response.map(|body| Body::new(Answer { body, connection }))
}

/// A body that ends its connection's call when it has been sent.
struct Answer {
    body: Body,
    connection: Weak<Connection>,
}

impl Drop for Answer {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.upgrade() {
            let mut usage = connection.usage();
            if usage.caller.take().is_some() {
                usage.idle_since = Instant::now();
            }
        }
    }
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
