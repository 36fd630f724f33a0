//! What an operation needs of the place where it runs. The service layer provides it.

use std::{collections::BTreeSet, path::Path, time::Duration};

use super::Answer;
use crate::{
    Result,
    domains::{
        audit::{Position, proving::Witnessed},
        common::{
            machine::Ledger,
            receipt::{Receipt, Verdict},
            request::Request,
        },
        desk::Handlers,
    },
    engine::Seq,
    time::parse_time,
};

/// It opens neither the ledger nor the configuration until it is asked.
pub(crate) trait Host {
    /// For reading, and for writes that need nothing of the room.
    fn ledger(&mut self) -> Result<&mut Ledger>;

    /// Commits a request, with whatever it needs of the room before and after.
    fn submit_request(&mut self, request: Request) -> Result<Verdict<Receipt>>;

    /// Carries messages in and posts out, if any may be waiting.
    fn tend_room(&mut self) -> Result<()>;

    /// Refuses if the last try at reaching the room failed.
    fn require_room(&mut self) -> Result<Verdict<()>>;

    /// Releases the ledger, and tends the room until the head is past `seen`. Says whether it is.
    fn wait_for_change(&mut self, seen: Seq, limit: Duration) -> Result<bool>;

    /// The started commands that a live executor is attending to. It leaves the ledger held.
    fn running_commands(&mut self) -> Result<BTreeSet<Seq>>;

    /// Asks for a command's program to be ended. Says whether there is one.
    fn abort_command(&mut self, id: Seq) -> Result<bool>;

    /// What a digest would say of Loom's own files, if there are any and they add something.
    fn preview_digest(&mut self) -> Result<Option<String>>;

    /// The watch results in Loom's own files that are not recorded yet.
    fn preview_watch_results(&mut self) -> Result<Vec<String>>;

    /// Signs a checkpoint, and asks the configuration's witnesses to cosign it.
    fn cosign(&mut self) -> Result<Witnessed>;

    fn desk_handlers(&self) -> Result<Box<dyn Handlers>>;

    fn read_file(&self, path: &Path) -> Result<String>;

    /// `flag` names the argument in an error.
    fn position(&mut self, flag: &str, text: &str) -> Result<Position> {
        let now = self.ledger()?.now()?;
        Position::parse(text, |time| parse_time(time, now)).map_err(|cause| cause.within(flag))
    }

    fn optional_position(&mut self, flag: &str, text: Option<&str>) -> Result<Option<Position>> {
        text.map(|text| self.position(flag, text)).transpose()
    }
}

impl dyn Host + '_ {
    /// The same as [`Host::submit_request`], for an operation that ends at a refusal.
    pub(crate) fn submit(&mut self, request: impl Into<Request>) -> Answer<Receipt> {
        Ok(self.submit_request(request.into())??)
    }
}
