//! What all the domains share: one ledger, its clock, the dice, and what each speaker meant.

use std::{collections::BTreeMap, path::PathBuf, thread};

use fastrand::Rng;
use serde_json::Value;
use tempfile::TempDir;

use super::{LEDGER_STEPS, check::Meant, drive};
use crate::{
    Error,
    domains::{
        audit::{Query, export::Format},
        common::{Code, Ledger, Receipt, Request, Verdict, Weftlog},
        notes::{Bulk, Entry, Message},
        policy::Rules,
        room::RoomAsk,
    },
    engine::{Caller, Hash, MemoryLog, Progress, Role, Seq, export},
    time::Timestamp,
};

pub(super) const ALICE: &str = "@alice:example.org";
pub(super) const BOB: &str = "@bob:example.org";
/// On some lists under some policies.
pub(super) const CAROL: &str = "@carol:example.org";
pub(super) const STRANGERS: [&str; 4] =
    [CAROL, "@mallory:example.org", "loom_concierge", "loom_daemon"];

/// An hour before a UTC midnight.
const START_MILLIS: i64 = 1_772_665_200_000;

pub(crate) struct World {
    pub ledger: Ledger,
    pub rng: Rng,
    /// By the number of the event that holds the words.
    pub meant: BTreeMap<u64, Meant>,
    /// How many requests were turned away for their caller's role.
    pub forbidden: u64,
    seed: u64,
    wall_millis: i64,
    acknowledged: BTreeMap<Seq, Hash>,
    pub(super) path: PathBuf,
    pub(super) folder: TempDir,
    /// The log that `ledger` is a copy of, if hosts share one.
    pub(super) shared: Option<MemoryLog<Weftlog>>,
    /// The hosts that are not acting, and so fall behind.
    pub(super) idle_hosts: Vec<Ledger>,
    /// How often a host began to act while it was behind.
    pub late_hosts: u64,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let (path, start) = (folder.path().join("ledger"), time(START_MILLIS));
        // Half of the ledgers begin as the first release's did, and most of those are upgraded.
        let rules = Rules(1 + u16::from(seed.is_multiple_of(2)));
        let policy = drive::policy(&mut rng, rules).under(rules).unwrap();
        let ledger = Ledger::create_with_manual_clock(&path, &policy, start);
        Self {
            ledger: ledger.unwrap(),
            rng,
            meant: BTreeMap::new(),
            forbidden: 0,
            seed,
            wall_millis: START_MILLIS,
            acknowledged: BTreeMap::new(),
            path,
            folder,
            shared: None,
            idle_hosts: Vec::new(),
            late_hosts: 0,
        }
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub(super) fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Mostly the latest, so that many requests come close to passing.
    pub(super) fn recall<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        let among = if self.one_in(6) { self.pick(&[3, 3, items.len()]) } else { 1 };
        self.rng.choice(items.iter().rev().take(among)).cloned()
    }

    pub(super) fn person(&mut self) -> &'static str {
        if self.one_in(16) { self.pick(&STRANGERS) } else { self.pick(&[ALICE, BOB]) }
    }

    /// `None` if the caller's role does not allow it.
    pub(super) fn submit_as(
        &mut self,
        role: Role,
        name: &str,
        mut request: Request,
    ) -> Option<Verdict<Receipt>> {
        // The simulator stands in for the link to a room outside the ledger.
        request.has_caught_up = true;
        if self.shared.is_some() && self.one_in(12) {
            self.change_host();
        }
        self.ledger.caller = Caller::token(name.into(), role);
        let answer = self.ledger.submit(request);
        // Those who act look at the state, and expect to find what they did there.
        self.ledger.catch_up().unwrap();
        self.ledger.caller = Caller::token("operator".into(), Role::Operator);
        if let Err(Error::Forbidden(message)) = &answer {
            self.forbidden += 1;
            let caller = Caller::token(name.into(), role);
            let (recorder, record) = caller.record_of_forbidden(message).unwrap();
            let own = std::mem::replace(&mut self.ledger.caller, recorder);
            self.ledger.submit(record).unwrap().ok();
            self.ledger.caller = own;
            return None;
        }
        let verdict = answer.unwrap();
        for row in verdict.iter().flat_map(Receipt::events) {
            let earlier = self.acknowledged.insert(row.seq(), row.record.hash);
            assert!(earlier.is_none_or(|hash| hash == row.record.hash), "{} changed", row.seq());
        }
        let last_post = verdict.iter().flat_map(Receipt::posts).last().map(|post| post.seq());
        if let Some(through) = last_post.filter(|_| !self.one_in(6)) {
            self.submit_as(
                Role::Room,
                "room",
                RoomAsk::Acknowledge { through, at: None, key: Some(post_key(through)) }.into(),
            );
        }
        // People notice a wrong clock, though not at once.
        let is_stuck = verdict.as_ref().is_err_and(|refusal| refusal.code == Code::ClockBehind);
        if is_stuck && self.one_in(3) {
            self.operator(Request::correct_clock());
        }
        Some(verdict)
    }

    pub(super) fn operator(&mut self, request: Request) -> Option<Receipt> {
        self.submit_as(Role::Operator, "operator", request).expect("an operator may do all").ok()
    }

    /// The concierge's request, under an agent's token. `None` if it was refused or forbidden.
    pub(super) fn agent(&mut self, request: Request) -> Option<Receipt> {
        self.submit_as(Role::Agent, "agent", request)?.ok()
    }

    /// Words reach the room: as a rule at once, but also late, twice, elsewhere, or as history.
    pub(super) fn speak(&mut self, sender: &str, body: &str, meant: Meant) -> Option<Receipt> {
        let room = if self.one_in(40) { "lounge" } else { "main" };
        self.deliver(Message::new(sender, body).room(room).into(), meant)
    }

    /// The same for a message whose room is chosen.
    pub(super) fn deliver(&mut self, mut entry: Entry, meant: Meant) -> Option<Receipt> {
        if self.one_in(25) {
            let delay_secs = self.pick(&[2, 100, 5000, -100]);
            entry = entry.at(time(self.wall_millis - delay_secs * 1000));
        }
        if self.one_in(60) {
            let mut bulk = Bulk::new(&mut self.ledger).unwrap();
            bulk.import(entry).unwrap().unwrap();
            self.meant.insert(bulk.finish().unwrap().head.0, meant);
            return None;
        }
        let request = Request::append(entry.key(format!("event-{}", self.rng.u64(..))));
        let is_sent_twice = self.one_in(20);
        let mut deliver = || self.submit_as(Role::Room, "room", request.clone()).unwrap().unwrap();
        let receipt = deliver();
        assert!(!is_sent_twice || deliver().is_duplicate(), "a message was recorded twice");
        self.meant.insert(receipt.events()[0].seq().0, meant);
        Some(receipt)
    }

    /// Words under a picture, which can stop and do nothing else.
    pub(super) fn caption(&mut self, sender: &str, body: &str, meant: Meant) {
        let aside =
            RoomAsk::Aside { entry: Message::new(sender, body).room("main").into(), about: None };
        let receipt = self.operator(aside.into()).unwrap();
        self.meant.insert(receipt.events()[0].seq().0, meant);
    }

    /// Whether the chat has given this post an id, which a reaction needs.
    pub(super) fn has_id_in_chat(&mut self, post: Seq) -> bool {
        self.ledger.session().unwrap().keyed(&post_key(post)).unwrap().is_some()
    }

    pub(super) fn react(&mut self, reaction: Message, post: Seq, meant: Meant) -> Option<Receipt> {
        let entry = Entry::from(reaction).key(format!("event-{}", self.rng.u64(..)));
        let aside = RoomAsk::Aside { entry, about: Some(post_key(post)) };
        let receipt = self.operator(aside.into())?;
        self.meant.insert(receipt.events().first()?.seq().0, meant);
        Some(receipt)
    }

    pub(super) fn has_requests(&mut self) -> bool {
        self.ledger.policy().unwrap().requests().is_some()
    }

    pub(super) fn rules(&mut self) -> Rules {
        self.ledger.policy().unwrap().rules()
    }

    pub(super) fn is_version_2(&mut self) -> bool {
        self.rules() >= Rules(2)
    }

    pub(super) fn move_clock(&mut self, millis: i64) {
        self.wall_millis += millis;
        self.ledger.set_time(time(self.wall_millis)).unwrap();
    }

    /// Forgets all that is not on disk.
    pub(super) fn restart(&mut self) {
        self.ledger.release();
        self.carry_on_with(self.open_host(&self.path));
    }

    /// Takes a backup, and carries on in a ledger that is restored from it.
    pub(super) fn restore(&mut self) {
        let backup = self.folder.path().join("backup.jsonl");
        self.ledger.export(&backup, Format::Jsonl, true).unwrap();
        self.path = self.folder.path().join(format!("restored-{}", self.rng.u32(..)));
        let progress: Progress = Box::new(|_, _| ());
        self.carry_on_with(export::restore(&backup, &self.path, &progress).unwrap());
        if self.shared.is_some() {
            self.ledger.resume_if_restored().unwrap();
            self.share();
        }
    }

    pub(super) fn carry_on_with(&mut self, ledger: Ledger) {
        self.ledger = ledger;
        self.move_clock(0);
    }

    /// The whole log after a restart, which has to hold every event that was acknowledged.
    pub(super) fn rows(&mut self) -> Vec<Value> {
        self.restart();
        let rows = self.ledger.query(&Query::default()).unwrap().map(Result::unwrap);
        let rows = rows.map(|row| {
            let hash = self.acknowledged.remove(&row.seq());
            assert!(hash.is_none_or(|hash| hash == row.record.hash), "{} changed", row.seq());
            row.to_json()
        });
        let rows = rows.collect();
        assert_eq!(self.acknowledged.keys().next(), None, "an acknowledged event is lost");
        rows
    }

    pub(super) fn assert_replays(&mut self) {
        let divergences = self.ledger.replay().unwrap().divergences;
        assert!(divergences.is_empty(), "replay differs: {:?}", divergences[0]);
        assert_eq!(self.ledger.verify().unwrap().problems, [""; 0]);
        self.assert_hosts_agree();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            self.folder.disable_cleanup(true);
            let (seed, path) = (self.seed, self.path.display());
            eprintln!("SIM_SEED={seed} SIM_STEPS={LEDGER_STEPS} plays it again; kept in {path}");
        }
    }
}

fn post_key(post: Seq) -> String {
    format!("post-{post}")
}

fn time(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis).unwrap()
}
