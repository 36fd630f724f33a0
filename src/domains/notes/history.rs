//! Writing imported history that is not chat.

use super::bulk::{Appended, Bulk};
use crate::{
    Error, Result,
    domains::{
        Ask,
        common::{Draft, Ledger, draft_of},
    },
    time::Timestamp,
};

impl Ledger {
    /// Writes imported requests, each with the time that its source gives, a block at a time.
    pub(crate) fn load_history(
        &mut self,
        requests: impl Iterator<Item = Result<(Ask, Option<Timestamp>)>>,
    ) -> Result<Appended> {
        self.dir.check_writable()?;
        self.resume_if_restored()?;
        let mut done = Appended::default();
        for request in requests {
            let staged = request.and_then(|(ask, at)| self.stage_history(ask, at));
            // Releasing discards what is staged and not yet durable.
            *if staged.inspect_err(|_| self.release())? {
                &mut done.appended
            } else {
                &mut done.duplicates
            } += 1;
            (self.progress)(done.appended + done.duplicates, None);
        }
        Ok(Appended { head: Bulk::new(self)?.finish()?.head, ..done })
    }

    /// Says whether the request was new.
    fn stage_history(&mut self, ask: Ask, at: Option<Timestamp>) -> Result<bool> {
        self.take_turn()?;
        let mut is_masked = false;
        let is_new = self.writing(|session, writer| {
            let draft = draft_of(session, ask, Default::default(), writer.wall)?;
            let Some(draft) = draft else { return Ok(false) };
            is_masked = draft.is_masked;
            let mut draft = Draft { at, ..draft };
            match session.earlier_use(&mut draft)?.map_err(Error::invalid)? {
                Some(_) => Ok(false),
                None => session.write_draft(draft, writer).map(|()| true),
            }
        })?;
        self.masked_writes += u64::from(is_masked);
        self.tidy()?;
        self.flush_and_give_way().map(|()| is_new)
    }
}
