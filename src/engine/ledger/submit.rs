//! Submitting a request: limits, deciding, and the sync that comes before the reply.

use std::time::Instant;

use super::Ledger;
use crate::{
    Result,
    engine::{
        log::{Append, lost_race},
        machine::Machine,
        session::Session,
        write::{ReplyOf, WriteRequest},
    },
};

impl<M: Machine> Ledger<M> {
    /// Decides a request, and returns once it and its outcomes are durable. After an error, nothing
    /// was acknowledged.
    pub(crate) fn submit(&mut self, mut request: M::Request) -> Result<ReplyOf<M>> {
        self.caller.check_token()?;
        let (bytes, is_dry_run) = (request.text_bytes(), request.is_dry_run());
        if !is_dry_run {
            self.caller.check_write_rate()?;
        }
        if !self.holds_lease() {
            self.admit_text(bytes)?;
        }
        let was_free = self.lease.as_ref().is_some_and(|lease| !lease.is_held);
        let reply = self.write_until_first(request, bytes);
        if was_free {
            self.release();
        }
        if !is_dry_run && reply.as_ref().is_ok_and(M::Request::is_recorded) {
            self.caller.count_write(bytes);
        }
        self.masked_writes += u64::from(reply.as_ref().is_ok_and(M::Request::is_masked));
        reply
    }

    /// Catches up and decides again for as long as other hosts write first.
    fn write_until_first(&mut self, mut request: M::Request, bytes: usize) -> Result<ReplyOf<M>> {
        if self.upstream.is_none() {
            return self.write(request, bytes)?.ok_or_else(lost_race);
        }
        let started = Instant::now();
        if request.is_dry_run() {
            // It is a read, so the copy will do.
            request.read_ahead(self, bytes)?;
            return self.stage(request);
        }
        loop {
            match self.write(request.clone(), bytes)? {
                Some(reply) => return Ok(reply),
                None if started.elapsed() < self.lock_timeout => {}
                None => return Err(lost_race()),
            }
        }
    }

    /// `None` if another host wrote first.
    fn write(&mut self, mut request: M::Request, bytes: usize) -> Result<Option<ReplyOf<M>>> {
        request.read_ahead(self, bytes)?;
        if let Some(lease) = self.lease.as_ref().filter(|lease| !lease.is_held) {
            let reply =
                lease.shared.submit_blocking(self.caller.clone(), self.manual_time, request);
            return reply.map(Some);
        }
        let Some(reply) = self.stage_at_head(request, true)? else { return Ok(None) };
        let (is_write, made) = (self.has_staged(), self.make_durable());
        if let Some(lease) = self.lease.as_ref().filter(|_| is_write) {
            lease.shared.set_failing(made.is_err() && !self.is_cut_off());
        }
        Ok((made? == Append::Done).then_some(reply))
    }

    /// The same as [`Self::stage`] where other hosts may be writing. `None` if it has to be tried again,
    /// since its error may come only from an old copy.
    pub(super) fn stage_at_head(
        &mut self,
        request: M::Request,
        is_first: bool,
    ) -> Result<Option<ReplyOf<M>>> {
        let Some(upstream) = self.upstream.clone() else { return self.stage(request).map(Some) };
        // An earlier answer of the same group has to be checked against the head that it rests on.
        if is_first && (upstream.is_contended() || upstream.failure().is_some()) {
            self.take_turn()?;
        }
        self.caller.check_token()?;
        // The append will tell whether the copy was current.
        self.is_stale = false;
        match self.stage(request) {
            Err(cause) if cause.is_callers() && !self.has_turn() => {
                upstream.expect_others();
                Ok(None)
            }
            Err(cause) => {
                self.open
                    .iter_mut()
                    .filter(|open| open.session.staged().is_empty())
                    .for_each(|open| open.session.end_turn());
                Err(cause)
            }
            staged => staged.map(Some),
        }
    }

    /// Whether its last call to the shared log failed.
    pub(super) fn is_cut_off(&self) -> bool {
        self.upstream.as_ref().is_some_and(|it| it.failure().is_some())
    }

    /// The reply may be passed on only after [`Self::make_durable`].
    pub(crate) fn stage(&mut self, request: M::Request) -> Result<ReplyOf<M>> {
        if !request.is_dry_run() {
            self.dir.check_writable()?;
        }
        if let Some(reply) = request.precondition(self.session()?) {
            return Ok(reply);
        }
        if !request.is_dry_run() {
            self.resume_if_restored()?;
        }
        self.writing(|session, writer| request.stage(session, writer))
    }

    pub(crate) fn make_durable(&mut self) -> Result<Append> {
        self.flush_staged().inspect(|_| self.tidy_after_commit())
    }

    pub(super) fn flush_staged(&mut self) -> Result<Append> {
        self.opened()?.session.try_flush().inspect_err(|_| self.close())
    }

    pub(super) fn tidy_after_commit(&mut self) {
        let tidy = if self.is_shared() { Session::tidy_shared } else { Session::tidy_and_settle };
        self.after_commit(|ledger| ledger.tidy_by(tidy));
    }
}
