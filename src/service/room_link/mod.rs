//! A ledger's link to what its local configuration names: its rooms, and Loom's files.

mod link;
mod submit;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use self::link::Link;
use super::config::Config;
use crate::{
    Error, Result,
    adapters::{
        loom,
        room::{
            BridgeWatch, CANCEL_POLL, Connection, Recorder, RoomError, RoomSettings, room_dir,
            slack::Sockets,
        },
    },
    domains::{
        common::Ledger,
        gate::Room,
        room::{Carrier, LinkedRoom, RoomAsk, RoomFact},
    },
    engine::Seq,
};

/// How long a command that is about to exit waits for a rate limit. What is left stays outgoing.
const FLUSH_MAX: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct RoomLink {
    config: Arc<Config>,
    /// An embedded room has none.
    links: Vec<Arc<Link>>,
    /// Those that waiting on this handle tends. In a server, each has a worker of its own.
    tended: Vec<Arc<Link>>,
    loom: Option<Arc<loom::Files>>,
}

impl RoomLink {
    /// Takes a configuration that has the same rooms.
    pub(super) fn reconfigure(&mut self, config: Arc<Config>) {
        self.config = config;
    }

    /// None, if the configuration names nothing to link to.
    pub(crate) fn from_config(config: &Config) -> Option<Self> {
        let mut sockets = Sockets::default();
        let links: Vec<_> = config
            .each_room()
            .filter_map(|(name, it)| Link::new(name, it, config, &mut sockets))
            .map(Arc::new)
            .collect();
        (config.has_a_room() || config.loom.is_some()).then(|| Self {
            config: Arc::new(config.clone()),
            tended: links.clone(),
            links,
            loom: config.loom.clone().map(loom::Files::new).map(Arc::new),
        })
    }

    /// The same link, for handles that leave the tending to another.
    pub(crate) fn passive(&self) -> Self {
        Self { tended: Vec::new(), ..self.clone() }
    }

    /// For each room outside the ledger, a link that tends it alone.
    pub(crate) fn one_for_each_room(&self) -> Vec<Self> {
        self.links
            .iter()
            .map(|link| Self { tended: vec![Arc::clone(link)], ..self.clone() })
            .collect()
    }

    /// Whether it tends a room that only one host should listen to.
    pub(crate) fn needs_one_listener(&self) -> bool {
        self.tended.iter().any(|link| link.is_direct())
    }

    /// Leaves the listening to another host. It only tries a room again that it failed to reach.
    pub(crate) fn stand_by(&self, ledger: &mut Ledger) -> Result<()> {
        for link in &self.tended {
            if let Connection::Direct(transport) = &link.connection {
                transport.stop_listening();
            }
            (link.last_error().is_some() && link.is_due(false))
                .then(|| self.tend_now(link, ledger))
                .transpose()?;
        }
        Ok(())
    }

    /// For a server to keep: each room that is a bridge, by its name if it is one of several.
    pub(crate) fn watch_bridges(&self, dir: &Path) -> Result<BTreeMap<Option<Room>, BridgeWatch>> {
        let watch = |link: &Arc<Link>| {
            let Connection::Bridge { patience_secs } = link.connection else { return None };
            Some(
                BridgeWatch::start(&room_dir(dir, link.name.as_ref()), patience_secs)
                    .map(|it| (link.name.clone(), it)),
            )
        };
        self.links.iter().filter_map(watch).collect()
    }

    /// Records what rooms there are, unless the ledger knows.
    pub(crate) fn attach(&self, ledger: &mut Ledger) -> Result<()> {
        let is_new = |(name, room): (Option<Room>, &RoomSettings)| {
            name.is_some() || room.carrier() == Carrier::Slack
        };
        if self.config.each_room().any(is_new) && !ledger.policy()?.rules().stops_reach_commands() {
            return Err(Error::invalid(
                "Slack and `[[rooms]]` need rules version 2; run `weftlog policy upgrade`",
            ));
        }
        let named = |(name, room): (Option<Room>, &RoomSettings)| {
            Some(LinkedRoom { name: name?, carrier: room.carrier() })
        };
        let rooms: Vec<LinkedRoom> = self.config.each_room().filter_map(named).collect();
        ledger.on_own_behalf(|ledger| match &self.config.room {
            Some(room) => Recorder { ledger, room: None }
                .note(RoomFact::Attached { carrier: room.carrier(), daemon: room.daemon() }),
            None if rooms.is_empty() => Ok(()),
            None => ledger.submit(RoomAsk::Link(rooms).into()).map(drop),
        })
    }

    /// Why each room that cannot be used cannot. It records nothing.
    pub(crate) fn diagnose(&self, ledger: &mut Ledger) -> Result<Vec<String>> {
        let diagnose = |link: &Arc<Link>| match link.connection.check(&mut link.recorder(ledger)) {
            Ok(()) => None,
            Err(RoomError::Unreachable(cause)) => Some(Ok(link.about(&cause))),
            Err(RoomError::Fault(error)) => Some(Err(error)),
        };
        self.links.iter().filter_map(diagnose).collect()
    }

    fn survey(&self, ledger: &mut Ledger) -> Result<()> {
        self.loom.iter().try_for_each(|files| ledger.on_own_behalf(|ledger| files.record(ledger)))
    }

    /// Catches up with these rooms, and runs `work` before anyone else can record more of them.
    fn with_rooms<T>(
        &self,
        ledger: &mut Ledger,
        links: &[&Link],
        grounds: Option<&[Seq]>,
        work: impl FnOnce(&mut Ledger) -> Result<T>,
    ) -> Result<T> {
        self.attach(ledger)?;
        let mut links = links.to_vec();
        // Every process takes the locks in one order.
        links.sort_by_key(|link| &link.name);
        let held =
            links.iter().map(|link| link.lock(ledger, &self.config)).collect::<Result<Vec<_>>>()?;
        // The daemon answers `status` as it records the message.
        let heard = self
            .survey(ledger)
            .and_then(|()| links.iter().try_for_each(|link| link.exchange(ledger, grounds)));
        let done = heard.and_then(|()| work(ledger));
        ledger.release();
        drop(held);
        done
    }

    fn tend_now(&self, link: &Link, ledger: &mut Ledger) -> Result<()> {
        link.clear_poll_thread();
        self.with_rooms(ledger, &[link], None, |_| Ok(()))
    }

    /// Carries messages in and posts out, if that is this link's job and any may be waiting.
    fn tend(&self, ledger: &mut Ledger) -> Result<()> {
        for link in &self.tended {
            let has_posts = ledger
                .delivery()?
                .channel(link.name.as_ref())
                .is_some_and(|it| it.oldest().is_some());
            link.is_due(has_posts).then(|| self.tend_now(link, ledger)).transpose()?;
        }
        Ok(())
    }

    /// The same, and for a while it sends what a rate limit holds up.
    pub(crate) fn flush(&self, ledger: &mut Ledger) -> Result<()> {
        let started = Instant::now();
        self.tend(ledger)?;
        while started.elapsed() < FLUSH_MAX
            && let Some((wait, link)) =
                self.tended.iter().filter_map(|it| Some((it.held_for()?, it))).min_by_key(|it| it.0)
        {
            ledger.release();
            thread::sleep(wait);
            self.tend_now(link, ledger)?;
        }
        Ok(())
    }

    /// Like [`Ledger::wait_for_head`], and tends the rooms meanwhile.
    pub(super) fn wait_for_change(
        &self,
        ledger: &mut Ledger,
        seen: Seq,
        limit: Duration,
    ) -> Result<bool> {
        if self.tended.is_empty() {
            return ledger.wait_for_head(seen, limit);
        }
        let started = Instant::now();
        self.tend(ledger)?;
        loop {
            self.tended.iter().for_each(|link| link.start_poll_thread(ledger));
            let left = limit.saturating_sub(started.elapsed());
            let has_changed = ledger.wait_for_head(seen, left.min(CANCEL_POLL))?;
            if has_changed || left.is_zero() {
                return Ok(has_changed);
            }
            self.tended
                .iter()
                .filter(|link| link.is_due(false))
                .try_for_each(|link| self.tend_now(link, ledger))?;
        }
    }

    /// What went wrong when it last tried the rooms.
    pub(super) fn last_error(&self) -> Option<String> {
        self.links
            .iter()
            .filter_map(|link| link.last_error())
            .reduce(|all, one| format!("{all}; {one}"))
    }
}
