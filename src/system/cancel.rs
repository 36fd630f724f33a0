//! Ending waits from another thread.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError::Timeout},
    },
    thread,
    time::Duration,
};

use crate::{Error, Result, error::Doing};

const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Ends the waits of the handles that hold it.
#[derive(Clone, Default)]
pub(crate) struct Cancel {
    is_set: Arc<AtomicBool>,
    parent: Option<Box<Self>>,
}

impl Cancel {
    pub(crate) fn cancel(&self) {
        self.is_set.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_set.load(Ordering::Relaxed)
            || self.parent.as_ref().is_some_and(|it| it.is_cancelled())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(shutting_down()) } else { Ok(()) }
    }

    /// One that can be cancelled alone, and is cancelled with this one.
    pub(crate) fn child(&self) -> Self {
        Self { is_set: Arc::default(), parent: Some(Box::new(self.clone())) }
    }

    /// Runs `step` with a token that is cancelled `grace` after this one.
    pub(crate) fn with_grace<T>(&self, grace: Duration, step: impl FnOnce(Self) -> T) -> T {
        let (late, (_working, done)) = (Self::default(), mpsc::channel::<()>());
        let (early, given) = (self.clone(), late.clone());
        thread::spawn(move || {
            while !early.is_cancelled() && done.recv_timeout(CANCEL_POLL) == Err(Timeout) {}
            if done.recv_timeout(grace) == Err(Timeout) {
                late.cancel();
            }
        });
        step(given)
    }
}

pub(crate) fn shutting_down() -> Error {
    Error::Unavailable("the server is shutting down".into())
}

/// Runs `step` on a thread, and gives up on it after `limit`, or if it panics.
pub(crate) fn within<T: Send + 'static>(
    limit: Duration,
    step: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(step())).doing("start a thread")?;
    receiver.recv_timeout(limit).map_err(|cause| {
        Error::Unavailable(match cause {
            Timeout => format!("no answer came within {} s", limit.as_secs()),
            _ => "it failed unexpectedly".into(),
        })
    })
}
