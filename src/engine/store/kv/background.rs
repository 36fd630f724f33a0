//! Lending sled to another thread, so that requests need not wait for a seal or a reopening.

use std::{
    cell::{Cell, OnceCell},
    thread::{self, JoinHandle},
};

use super::{Kv, failed_earlier};
use crate::{Result, error::Doing};

/// After a job has failed, it has neither sled nor a job.
pub(in crate::engine::store) struct BackgroundKv {
    kv: OnceCell<Kv>,
    job: Cell<Option<JoinHandle<Result<Kv>>>>,
}

impl From<Kv> for BackgroundKv {
    fn from(kv: Kv) -> Self {
        Self { kv: kv.into(), job: Cell::default() }
    }
}

impl BackgroundKv {
    /// Waits for the job, and fails if that did.
    pub(in crate::engine::store) fn settled(&self) -> Result<&Kv> {
        if let Some(job) = self.job.take() {
            let kv = job.join().map_err(|_| failed_earlier())??;
            return Ok(self.kv.get_or_init(|| kv));
        }
        self.kv.get().ok_or_else(failed_earlier)
    }

    pub(in crate::engine::store) fn is_busy(&self) -> bool {
        let job = self.job.take();
        let is_busy = job.as_ref().is_some_and(|job| !job.is_finished());
        self.job.set(job);
        is_busy
    }

    pub(in crate::engine::store) fn start(
        &mut self,
        job: impl FnOnce(Kv) -> Result<Kv> + Send + 'static,
    ) -> Result<()> {
        self.settled()?;
        let kv = self.kv.take().ok_or_else(failed_earlier)?;
        let thread = thread::Builder::new().name("seal".into()).spawn(move || job(kv));
        self.job.set(Some(thread.doing("start a thread")?));
        Ok(())
    }
}

impl Drop for BackgroundKv {
    /// The ledger's lock must outlast the job.
    fn drop(&mut self) {
        if let Some(Ok(Err(cause))) = self.job.take().map(JoinHandle::join) {
            tracing::warn!("closing sled: {cause}");
        }
    }
}
