//! Trying calls against a policy, with the real rules and no ledger.

use serde::Serialize;

use super::{
    events::{Declined, Digest, Opened, Used},
    intake::NewCall,
    rules,
};
use crate::{
    Error, Result,
    domains::{
        State,
        common::{Body, Code, Context, Event, Input, Key, Outcome, Weftlog},
        policy::{Effect, Policy},
    },
    engine::{self, Archive, Lookup, Principal, Seq, Source},
    time::Timestamp,
};

/// It remembers the calls that it has let through, for `after` and `maxPerDay`.
pub(crate) struct Trial {
    state: State,
    archived: Archived,
    now: Timestamp,
    seq: Seq,
}

#[derive(Serialize)]
pub(crate) struct Tried {
    pub verdict: Effect,
    pub rules: Vec<String>,
}

#[derive(Default)]
struct Archived(std::collections::BTreeMap<Key, Vec<u8>>);

impl Lookup<Weftlog> for Archived {
    fn event(&self, _: Seq) -> Result<Option<Event>> {
        Ok(None)
    }

    fn archived(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(key).cloned())
    }
}

impl Archive<Weftlog> for Archived {
    fn put(&mut self, key: Key, value: Vec<u8>) {
        // No call is asked for again, so the requests themselves need not be kept.
        if !matches!(key, Key::Call(_)) {
            self.0.insert(key, value);
        }
    }
}

impl Trial {
    pub(crate) fn new(policy: Policy, now: Timestamp) -> Result<Self> {
        policy
            .requests()
            .ok_or_else(|| Error::invalid("it has no `[requests]`, so they are off"))?;
        Ok(Self {
            state: State { policy, ..State::default() },
            archived: Archived::default(),
            now,
            seq: Seq(0),
        })
    }

    pub(crate) fn call(&mut self, call: NewCall) -> Result<Tried> {
        let read = call.read(&self.state.policy)?;
        let fact = call.into_call(&read, Digest::default())?.into();
        let actor = Principal::User(String::new());
        let input =
            Input { actor, source: Source::Agent, at: None, key: None, clock_behind: false, fact };
        self.seq = self.seq.next();
        let (seq, now) = (self.seq, self.now);
        let cx =
            Context { state: &self.state, lookup: &self.archived, seq, now, clock_behind: false };
        let outcomes = rules::decide(cx, &input)?;
        let opened = outcomes.iter().find_map(Outcome::extension::<Opened>);
        let is_capped = outcomes
            .iter()
            .filter_map(Outcome::extension::<Declined>)
            .any(|it| it.code == Code::DailyActionsExhausted);
        let verdict = opened.filter(|_| !is_capped).map_or(Effect::Deny, |it| it.verdict);
        let tried = Tried { verdict, rules: opened.map(|it| it.rules.clone()).unwrap_or_default() };
        if outcomes.iter().any(|it| it.extension::<Used>().is_some()) {
            for outcome in outcomes {
                let event = Event {
                    commitments: Vec::new(),
                    seq,
                    recorded_at: now,
                    body: Body::Outcome { cause: seq, outcome },
                };
                engine::apply(&mut self.state, &mut self.archived, &event)?;
            }
            self.archived.0.remove(&Key::Request(super::RequestId(seq)));
        }
        Ok(tried)
    }
}
