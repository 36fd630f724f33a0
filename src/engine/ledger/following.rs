//! A handle on a copy of a shared log: keeping it current, and taking a turn to write.

use std::sync::Arc;

use super::Ledger;
use crate::{
    Error, Result,
    engine::{
        Machine,
        log::{Leases, Upstream},
    },
};

impl<M: Machine> Ledger<M> {
    /// Makes its store a copy of a log that other hosts write too.
    pub(crate) fn follow(&mut self, upstream: Upstream<M>) {
        self.close();
        self.upstream = Some(Arc::new(upstream));
    }

    pub(crate) fn leases(&self) -> Option<Leases> {
        self.upstream.as_ref()?.leases.clone()
    }

    /// How this copy and the shared log part, if the last look found that they do.
    pub(crate) fn fork(&self) -> Option<String> {
        self.upstream.as_ref()?.fork()
    }

    /// A write to the copy alone would fork it.
    pub(crate) fn check_is_linked(&mut self) -> Result<()> {
        if self.upstream.is_none() && self.label()?.is_copy {
            let cause = "this ledger is a copy of a shared log, and was opened without it; if it has \
                         just been shared, start again, and else give its address with `weftlog share URL`";
            return Err(Error::Unavailable(cause.into()));
        }
        Ok(())
    }

    /// Takes in what other hosts have written. If the shared log fails, the copy will do for reading.
    pub(super) fn refresh(&mut self) -> Result<()> {
        self.is_stale = false;
        // A server's committer keeps trying a log that has failed. Waiting for it here would hold the store.
        let is_away = |upstream: &Arc<Upstream<M>>| {
            upstream.failure().is_some() || !self.holds_lease() && upstream.head().is_err()
        };
        if self.is_shared() && self.upstream.as_ref().is_some_and(is_away) {
            return self.caller.check_token();
        }
        let session = &self.opened()?.session;
        if session.staged().is_empty() && !session.has_turn() {
            let _ = self.try_catch_up(false)?;
        }
        // Another host may have revoked it.
        self.caller.check_token()
    }

    /// The same, for a caller that must not act on an old copy. Nothing may be staged.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        if self.is_shared() && !self.holds_lease() {
            self.await_upstream()?;
        }
        self.try_catch_up(false)?
    }

    /// Catches up, and keeps other hosts from writing until what it then stages is durable, or it
    /// releases the ledger. It does nothing in the midst of staging.
    pub(crate) fn take_turn(&mut self) -> Result<()> {
        if self.upstream.is_none() || self.has_turn() || self.has_staged() {
            return Ok(());
        }
        self.try_catch_up(true)?
    }

    /// Fails while a shared log that has failed does not answer. Readers have the store meanwhile.
    pub(super) fn await_upstream(&mut self) -> Result<()> {
        let Some(upstream) = self.upstream.clone().filter(|_| self.is_cut_off()) else {
            return Ok(());
        };
        self.release();
        upstream.head().map(drop)
    }

    pub(super) fn has_turn(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.session.has_turn())
    }

    /// The inner error is the shared log's.
    fn try_catch_up(&mut self, wants_turn: bool) -> Result<Result<()>> {
        if self.upstream.is_none() {
            return Ok(Ok(()));
        }
        let caught_up =
            self.opened()?.session.catch_up(wants_turn).inspect_err(|_| self.close())?;
        self.is_stale = false;
        Ok(caught_up)
    }

    /// Every key that may have signed a checkpoint, with this directory's own last.
    pub(crate) fn verifier_keys(&self) -> Result<Vec<String>> {
        let own = self.dir.verifier_keys()?;
        let mut keys =
            self.upstream.as_ref().and_then(|it| it.verifier_keys().ok()).unwrap_or_default();
        keys.retain(|key| !own.contains(key));
        Ok([keys, own].concat())
    }
}
