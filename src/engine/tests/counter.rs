//! The least that a domain needs: a counter with a cap.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    engine::{
        draft::{Draft, KeyUse},
        event::{Clock, Event, Input, Source},
        ledger::Ledger,
        machine::{Lifecycle, Machine},
        session::Session,
        state::{Archive, ArchiveKey, Context, Meta},
        write::{WriteRequest, Writer},
    },
    time::Timestamp,
};

pub(crate) const CAP: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counter;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum CounterFact {
    Lifecycle(Lifecycle),
    /// Its text is a remark.
    Add {
        amount: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum CounterOutcome {
    Added { total: u64 },
    OverCap {},
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Count {
    meta: Meta,
    pub total: u64,
}

/// The counter archives nothing, but other tests need a key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot(pub u64);

impl ArchiveKey for Slot {}

impl Machine for Counter {
    type Fact = CounterFact;
    type Outcome = CounterOutcome;
    type State = Count;
    type Key = Slot;
    type Request = Draft<Self>;
    type InputCheck = ();

    fn snapshot_versions() -> Vec<(&'static str, u32)> {
        vec![("counter", 1)]
    }

    fn decide(cx: Context<Self>, input: &Input<Self>) -> Result<Vec<CounterOutcome>> {
        Ok(match input.fact {
            CounterFact::Lifecycle(_) => Vec::new(),
            CounterFact::Add { amount } if amount > CAP - cx.state.total => {
                vec![CounterOutcome::OverCap {}]
            }
            CounterFact::Add { amount } => {
                vec![CounterOutcome::Added { total: cx.state.total + amount }]
            }
        })
    }

    fn apply(state: &mut Count, _: &mut dyn Archive<Self>, event: &Event<Self>) -> Result<()> {
        if let Some(CounterOutcome::Added { total }) = event.outcome() {
            state.total = *total;
        }
        Ok(())
    }

    fn fact_kind(fact: &CounterFact) -> &'static str {
        match fact {
            CounterFact::Lifecycle(_) => "ledger",
            CounterFact::Add { .. } => "add",
        }
    }

    fn outcome_kind(outcome: &CounterOutcome) -> &'static str {
        match outcome {
            CounterOutcome::Added { .. } => "added",
            CounterOutcome::OverCap {} => "over-cap",
        }
    }

    fn lifecycle(fact: &CounterFact) -> Option<Lifecycle> {
        match fact {
            CounterFact::Lifecycle(lifecycle) => Some(lifecycle.clone()),
            CounterFact::Add { .. } => None,
        }
    }

    fn text_names(fact: &CounterFact) -> &'static [&'static str] {
        match fact {
            CounterFact::Add { .. } | CounterFact::Lifecycle(Lifecycle::Erased { .. }) => {
                &["remark"]
            }
            CounterFact::Lifecycle(_) => &[],
        }
    }

    fn may_come_from(_: &CounterFact, source: Source) -> bool {
        source == Source::Operator
    }
}

impl WriteRequest<Counter> for Draft<Counter> {
    /// `None` if its key has been used.
    type Reply = Option<CounterOutcome>;

    fn stage(mut self, session: &mut Session<Counter>, writer: Writer) -> Result<Self::Reply> {
        if !matches!(session.check_key(&mut self)?, KeyUse::New) {
            return Ok(None);
        }
        session.write_draft(self, writer)?;
        Ok(session.staged().last().and_then(|record| record.event.outcome()).cloned())
    }
}

impl From<Lifecycle> for CounterFact {
    fn from(lifecycle: Lifecycle) -> Self {
        Self::Lifecycle(lifecycle)
    }
}

impl AsRef<Meta> for Count {
    fn as_ref(&self) -> &Meta {
        &self.meta
    }
}

impl AsMut<Meta> for Count {
    fn as_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }
}

pub(super) fn create(path: &Path) -> Ledger<Counter> {
    Ledger::create_with(path, (Clock::Manual, Timestamp::default()), 1, Vec::new()).unwrap()
}

pub(super) fn add(amount: u64) -> Draft<Counter> {
    Draft::new(Source::Operator, CounterFact::Add { amount }).with_text(format!("{amount} more"))
}

pub(super) fn total(ledger: &mut Ledger<Counter>) -> u64 {
    ledger.session().unwrap().state().total
}
