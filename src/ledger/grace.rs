//! Letting a short step finish although its handle is cancelled meanwhile.

use std::{
    sync::mpsc::{self, RecvTimeoutError::Timeout},
    thread,
    time::Duration,
};

use super::Cancel;

const CANCEL_POLL: Duration = Duration::from_millis(50);

impl Cancel {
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
