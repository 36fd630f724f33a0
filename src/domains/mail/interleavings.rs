//! Random interleavings of senders, runners and the clock, against a model of who is owed what.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;

use super::{
    MailFilter,
    events::{
        Address, Agent, Entrance, MailAction, MailFact, MailId, MailOutcome, ProfileEdit, Response,
        RunEnd, RunId,
    },
    intake::MailAsk,
};
use crate::{
    domains::{
        common::{Ledger, Outcome, Receipt},
        policy::Policy,
    },
    engine::Seq,
    time::Timestamp,
};

const SEEDS: u64 = 12;
/// Enough to seal a block, so that finished mail is read back from the archive.
const STEPS: usize = 700;
const AGENTS: [&str; 3] = ["ada", "bo", "cy"];
const TURN_SECS: u32 = 100;

struct Sent {
    from: Agent,
    to: Agent,
    /// For a request, the turn that its sender was in.
    asked_in: Option<RunId>,
    /// For a reply, its request's `asked_in`.
    may_enter: Option<RunId>,
    /// The turns that worked on it.
    turns: Vec<RunId>,
    /// A turn completed with it, or an agent answered it or let it go.
    is_accounted_for: bool,
}

struct Turn {
    id: RunId,
    last_moment: Timestamp,
    messages: Vec<MailId>,
}

struct Team {
    ledger: Ledger,
    rng: Rng,
    now: Timestamp,
    sent: BTreeMap<MailId, Sent>,
    /// A message gets in by a send or a retry, and is handed over once for each.
    owed: BTreeSet<MailId>,
    turns: BTreeMap<Agent, Turn>,
    /// How often each case came up, so that the test cannot pass by never meeting it.
    seen: BTreeMap<&'static str, usize>,
}

impl Team {
    fn submit(&mut self, fact: MailFact) -> Option<Receipt> {
        let texts = vec![format!("text {}", self.rng.u64(..)); 2];
        self.ledger.submit(MailAsk { fact, texts, key: None }.into()).unwrap().ok()
    }

    fn note(&mut self, case: &'static str) {
        *self.seen.entry(case).or_default() += 1;
    }

    fn any_agent(&mut self) -> Agent {
        self.rng.choice(AGENTS).unwrap().parse().unwrap()
    }

    /// Mostly a recent one, since those can still be acted on.
    fn any_message(&mut self) -> Option<MailId> {
        let among = if self.rng.u8(..4) == 0 { self.sent.len() } else { 4 };
        self.rng.choice(self.sent.keys().rev().take(among)).copied()
    }

    fn send(&mut self, answered: Option<MailId>) {
        let (from, to, may_enter) = match answered.map(|id| &self.sent[&id]) {
            Some(asked) => (asked.to.clone(), asked.from.clone(), asked.asked_in),
            None => (self.any_agent(), self.any_agent(), None),
        };
        let address = answered.map_or(Address::To(to.clone()), Address::ReplyTo);
        let is_request = self.rng.u8(..4) > 0;
        let response = if is_request { Response::Required } else { Response::None };
        let fact = MailFact::Send { from: from.clone(), address, response, due: None };
        let Some(receipt) = self.submit(fact) else {
            return assert!(answered.is_some(), "a first message was refused");
        };
        let id = MailId(receipt.events()[0].seq());
        let asked_in = self.turns.get(&from).map(|turn| turn.id).filter(|_| is_request);
        let sent = Sent { from, to, asked_in, may_enter, turns: vec![], is_accounted_for: false };
        assert!(self.sent.insert(id, sent).is_none() && self.owed.insert(id));
        answered.into_iter().for_each(|id| self.account_for(id));
    }

    fn account_for(&mut self, id: MailId) {
        self.sent.get_mut(&id).unwrap().is_accounted_for = true;
    }

    fn act(&mut self, id: MailId, action: MailAction) -> bool {
        let Sent { from, to, .. } = &self.sent[&id];
        let from = if action == MailAction::NoReply { to } else { from }.clone();
        if self.submit(MailFact::Act { id, from, action }).is_none() {
            return false;
        }
        match action {
            MailAction::Retry => {
                let is_running = self.turns.values().any(|turn| turn.messages.contains(&id));
                assert!(!is_running, "{id} was queued again while a turn had it");
                if self.owed.insert(id) {
                    self.note("retried");
                }
            }
            MailAction::NoReply => self.account_for(id),
            _ => {
                self.account_for(id);
                if self.owed.remove(&id) {
                    self.note("withdrawn");
                }
            }
        }
        true
    }

    fn begin(&mut self, agent: &Agent, input: Seq) {
        let (id, last_moment) = (RunId(input), self.now.plus_secs(TURN_SECS));
        self.turns.insert(agent.clone(), Turn { id, last_moment, messages: Vec::new() });
    }

    fn start(&mut self, agent: &Agent) {
        let receipt = self.submit(MailFact::StartRun { agent: agent.clone() });
        assert_eq!(receipt.is_some(), !self.turns.contains_key(agent));
        receipt.into_iter().for_each(|receipt| self.begin(agent, receipt.events()[0].seq()));
    }

    /// Says whether a message was handed over.
    fn next(&mut self, agent: &Agent) -> bool {
        let running = self.turns.get(agent).map(|turn| turn.id);
        let due = self.owed.iter().copied().find(|id| {
            self.sent[id].to == *agent && (running.is_none() || self.sent[id].may_enter == running)
        });
        let receipt = self.submit(MailFact::Next { agent: agent.clone() }).unwrap();
        let handed = receipt.outcomes().filter_map(|outcome| match outcome {
            Outcome::Mail(MailOutcome::Delivered { id, into }) => Some((*id, *into)),
            _ => None,
        });
        let handed: Vec<_> = handed.collect();
        let Some(id) = due else {
            assert_eq!(handed, [], "nothing was due for {agent}");
            return false;
        };
        let entrance = if running.is_some() { Entrance::TurnSteer } else { Entrance::TurnStart };
        match (running, self.sent[&id].may_enter) {
            (Some(_), _) => self.note("entered the asking turn"),
            (None, Some(_)) => self.note("came after the asking turn"),
            (None, None) => {}
        }
        if running.is_none() {
            self.begin(agent, receipt.events()[0].seq());
        }
        let turn = self.turns.get_mut(agent).unwrap();
        assert_eq!(handed, [(id, Some((turn.id, entrance)))]);
        turn.messages.push(id);
        self.sent.get_mut(&id).unwrap().turns.push(turn.id);
        self.owed.remove(&id)
    }

    fn end(&mut self, agent: &Agent, result: RunEnd, undelivered: bool) {
        let fact = MailFact::EndRun { agent: agent.clone(), run: None, result, undelivered };
        let (receipt, turn) = (self.submit(fact), self.turns.remove(agent));
        assert_eq!(receipt.is_some(), turn.is_some());
        for id in turn.into_iter().flat_map(|turn| turn.messages) {
            if undelivered {
                self.sent.get_mut(&id).unwrap().turns.pop();
                self.note("undelivered");
            } else if result == RunEnd::Completed {
                self.account_for(id);
            }
        }
    }

    fn wait(&mut self, secs: u32) {
        self.now = self.now.plus_secs(secs);
        self.ledger.set_time(self.now).unwrap();
        let (now, before) = (self.now, self.turns.len());
        self.turns.retain(|_, turn| now <= turn.last_moment);
        if self.turns.len() < before {
            self.note("timed out");
        }
    }

    fn step(&mut self) {
        let (agent, message) = (self.any_agent(), self.any_message());
        match (self.rng.u8(..100), message) {
            (0..14, _) => self.send(None),
            (14..30, _) => self.send(message),
            (30..60, _) => drop(self.next(&agent)),
            (60..63, _) => self.start(&agent),
            (63..74, _) => self.end(&agent, RunEnd::Completed, false),
            (74..77, _) => self.end(&agent, RunEnd::Interrupted, false),
            (77..80, _) => self.end(&agent, RunEnd::Failed, false),
            (80..82, _) => self.end(&agent, RunEnd::Failed, true),
            (82..90, Some(id)) => drop(self.act(id, MailAction::Retry)),
            (90..95, Some(id)) => {
                let closings = [MailAction::Cancel, MailAction::NoReply, MailAction::Supersede];
                let action = self.rng.choice(closings).unwrap();
                self.act(id, action);
            }
            (95, _) => self.ledger.release(),
            // Two of these land on a turn's very last moment.
            _ => self.wait(TURN_SECS / 2),
        }
    }

    /// Retries all that the ledger lists as held, and works off every queue.
    fn drain(&mut self) {
        self.wait(TURN_SECS + 1);
        let held = MailFilter { held: true, ..MailFilter::default() };
        for message in self.ledger.mail_history(&held, usize::MAX).unwrap() {
            let id = message.own().unwrap().id;
            assert!(self.act(id, MailAction::Retry), "{id} is held for ever");
        }
        for agent in AGENTS.map(|name| name.parse().unwrap()) {
            while self.next(&agent) {
                self.end(&agent, RunEnd::Completed, false);
            }
        }
    }

    fn check_history(&mut self) {
        let history = self.ledger.mail_history(&MailFilter::default(), usize::MAX).unwrap();
        assert_eq!(history.len(), self.sent.len());
        for (message, (id, sent)) in history.iter().zip(&self.sent) {
            let message = json!(message);
            assert!(sent.is_accounted_for, "{id} was lost: {message}");
            let attempts = message["handlingAttempts"].as_array().unwrap();
            let turns: Vec<_> = attempts.iter().map(|attempt| &attempt["turnId"]).collect();
            assert_eq!(json!([message["id"], turns]), json!([id, sent.turns]));
        }
        assert_eq!(self.ledger.verify().unwrap().problems, [""; 0]);
    }
}

#[test]
fn no_message_is_lost_handed_over_twice_or_put_into_the_wrong_turn() {
    let policy: Policy = format!("mail.maxTurnSecs = {TURN_SECS}").parse().unwrap();
    let mut seen = BTreeMap::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let (dir, now) = (tempfile::tempdir().unwrap(), "2026-03-04T09:00:00Z".parse().unwrap());
        let ledger = Ledger::create_with_manual_clock(dir.path(), &policy, now).unwrap();
        let (sent, owed, turns) = Default::default();
        let mut team = Team { ledger, rng: Rng::with_seed(seed), now, sent, owed, turns, seen };
        for agent in AGENTS.map(|name| name.parse().unwrap()) {
            let fact = MailFact::EditAgent { agent, is_new: true, edit: ProfileEdit::default() };
            team.submit(fact).unwrap();
        }
        (0..STEPS).for_each(|_| team.step());
        team.drain();
        team.check_history();
        assert!(!team.ledger.session().unwrap().blocks().spans().is_empty());
        seen = team.seen;
    }
    assert!(seen.len() == 6 && seen.values().all(|count| *count >= 10), "{seen:?}");
}
