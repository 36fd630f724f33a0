//! A ledger together with its room and its programs, as the [`Host`] of operations.

use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

use super::{config::Config, effects, room_link::RoomLink};
use crate::{
    Result,
    adapters::{import::read_text, loom},
    domains::{
        audit::proving::Witnessed,
        common::{Code, Ledger, Receipt, Refusal, Request, Verdict, operations::Host},
        desk::Handlers,
    },
    engine::Seq,
    service::Witnesses,
};

pub(crate) struct Service {
    pub ledger: Ledger,
    pub config: Option<Arc<Config>>,
    pub room: Option<RoomLink>,
}

impl Service {
    /// With no configuration, so with no room but the embedded one.
    pub(crate) fn new(ledger: Ledger) -> Self {
        Self { ledger, config: None, room: None }
    }

    /// Commits a request, with whatever it needs of the room before and after.
    pub(crate) fn submit(&mut self, request: Request) -> Result<Verdict<Receipt>> {
        match &self.room {
            Some(room) => room.submit(&mut self.ledger, request),
            None => self.ledger.submit(request),
        }
    }
}

/// What can give a service and a configuration. The command line opens each only when it is needed.
pub(crate) trait ServiceSource {
    fn service(&mut self) -> Result<&mut Service>;
    fn config(&self) -> Result<Option<Config>>;
}

impl ServiceSource for Service {
    fn service(&mut self) -> Result<&mut Service> {
        Ok(self)
    }

    fn config(&self) -> Result<Option<Config>> {
        Ok(self.config.as_deref().cloned())
    }
}

impl<S: ServiceSource> Host for S {
    fn ledger(&mut self) -> Result<&mut Ledger> {
        Ok(&mut self.service()?.ledger)
    }

    fn submit_request(&mut self, request: Request) -> Result<Verdict<Receipt>> {
        self.service()?.submit(request)
    }

    fn tend_room(&mut self) -> Result<()> {
        let Service { ledger, room, .. } = self.service()?;
        room.as_ref().map_or(Ok(()), |room| room.flush(ledger))
    }

    fn require_room(&mut self) -> Result<Verdict<()>> {
        let Service { ledger, room, .. } = self.service()?;
        if !ledger.delivery()?.is_lost() {
            return Ok(Ok(()));
        }
        let cause = room.as_ref().and_then(RoomLink::last_error);
        Ok(Err(Refusal::new(Code::TransportUnavailable).because(cause)))
    }

    fn wait_for_change(&mut self, seen: Seq, limit: Duration) -> Result<bool> {
        let Service { ledger, room, .. } = self.service()?;
        match room {
            Some(room) => room.wait_for_change(ledger, seen, limit),
            None => ledger.wait_for_head(seen, limit),
        }
    }

    fn running_commands(&mut self) -> Result<BTreeSet<Seq>> {
        effects::running(self.ledger()?)
    }

    fn abort_command(&mut self, id: Seq) -> Result<bool> {
        effects::abort(self.ledger()?, id)
    }

    fn preview_digest(&mut self) -> Result<Option<String>> {
        let Some(files) = loom_files(self)? else { return Ok(None) };
        files.preview_digest(self.ledger()?)
    }

    fn preview_watch_results(&mut self) -> Result<Vec<String>> {
        let Some(files) = loom_files(self)? else { return Ok(Vec::new()) };
        files.preview_results(self.ledger()?)
    }

    fn cosign(&mut self) -> Result<Witnessed> {
        Witnesses::of(self.config()?.as_ref())?.cosign(self.ledger()?)
    }

    fn desk_handlers(&self) -> Result<Box<dyn Handlers>> {
        Ok(Box::new(self.config()?))
    }

    fn read_file(&self, path: &Path) -> Result<String> {
        read_text(path)
    }
}

fn loom_files(source: &impl ServiceSource) -> Result<Option<loom::Files>> {
    Ok(source.config()?.and_then(|config| config.loom).map(loom::Files::new))
}

impl Service {
    /// Takes a configuration that has the same rooms.
    pub(crate) fn reconfigure(&mut self, config: Option<Arc<Config>>) {
        if let Some((room, config)) = self.room.as_mut().zip(config.clone()) {
            room.reconfigure(config);
        }
        self.config = config;
    }
}
