//! The one trait that the engine is generic over.

use std::fmt::Debug;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{
    access::{Caller, Role},
    audit::InputCheck,
    codec::encode,
    draft::Draft,
    event::{Clock, Event, Input, Source},
    id::{Bytes, Sender, Seq},
    record::Record,
    session::Session,
    state::{Archive, ArchiveKey, Context, Meta},
    store::Term,
    write::WriteRequest,
};
use crate::{Result, engine::Token, time::Timestamp};

/// A value that is part of an event's bytes.
pub(crate) trait Stored:
    Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync
{
}

impl<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync> Stored for T {}

/// A deterministic state machine: its events, its state, and the pure functions between them.
///
/// A ledger records each input with the outcomes that [`Self::decide`] gives, and its state is the
/// fold of [`Self::apply`] over both.
pub(crate) trait Machine:
    Copy + Debug + Default + PartialEq + Send + Sync + 'static
{
    /// What an input says.
    type Fact: Stored + From<Lifecycle>;
    type Outcome: Stored;
    /// Nothing in it may grow with the log's length. Such things go in the [`Archive`].
    type State: Clone + Default + Serialize + DeserializeOwned + Send + AsRef<Meta> + AsMut<Meta>;
    type Key: ArchiveKey;
    /// What callers submit.
    type Request: WriteRequest<Self>;
    /// What `verify` checks of an input besides its outcomes. `()` checks nothing.
    type InputCheck: InputCheck<Self>;

    /// The version of each part of the state. If one changes, the caches are built again.
    fn snapshot_versions() -> Vec<(&'static str, u32)>;

    /// The outcomes of an input, in the order in which they are recorded.
    fn decide(cx: Context<Self>, input: &Input<Self>) -> Result<Vec<Self::Outcome>>;

    /// Folds one event into the state, whose [`Meta`] already includes it.
    fn apply(
        state: &mut Self::State,
        archive: &mut dyn Archive<Self>,
        event: &Event<Self>,
    ) -> Result<()>;

    fn fact_kind(fact: &Self::Fact) -> &'static str;

    fn outcome_kind(outcome: &Self::Outcome) -> &'static str;

    /// The engine's own fact that this one stores, if it is one.
    fn lifecycle(fact: &Self::Fact) -> Option<Lifecycle>;

    /// A name for each of the erasable texts that come with a fact.
    fn text_names(fact: &Self::Fact) -> &'static [&'static str];

    fn may_come_from(fact: &Self::Fact, source: Source) -> bool;

    /// Fails unless the caller may write this fact.
    fn check_write(
        _state: &Self::State,
        caller: &Caller,
        _source: Source,
        fact: &Self::Fact,
    ) -> Result<()> {
        caller.require(&[Role::Operator], &format!("write `{}`", Self::fact_kind(fact)))
    }

    /// The tokens that are in force, for hosts that share a log.
    fn tokens(_state: &Self::State) -> Vec<Token> {
        Vec::new()
    }

    fn changes_tokens(_event: &Event<Self>) -> bool {
        false
    }

    /// The oldest format that can hold an event.
    fn format(_event: &Event<Self>) -> u16 {
        1
    }

    /// Inputs that have no outcomes, and that share a commit's sync.
    fn follow_ups(
        _session: &Session<Self>,
        _input: &Record<Self>,
        _outcomes: &[Self::Outcome],
    ) -> Result<Vec<Draft<Self>>> {
        Ok(Vec::new())
    }

    /// What two inputs under one idempotency key have to agree on, besides their texts.
    fn identity(fact: &Self::Fact, at: Option<Timestamp>) -> Vec<u8> {
        encode(&(at, fact))
    }

    /// Whether a text repeats the one that was recorded under the same idempotency key.
    fn is_same_text(_fact: &Self::Fact, recorded: &str, given: &str) -> bool {
        recorded == given
    }

    /// What the index knows an event by, besides its kind and its idempotency key.
    fn terms(_record: &Record<Self>, _terms: &mut Vec<Term>) {}

    /// Adjusts the JSON of a fact, whose texts are already in it.
    fn adjust_json(_fact: &Self::Fact, _row: &mut Map<String, Value>) {}

    /// The field that shows a fact's first text as the JSON that it is, if it is that.
    fn json_text(_fact: &Self::Fact) -> Option<&'static str> {
        None
    }

    /// A commit's outcomes in a word, for the report of a replay.
    fn verdict(outcomes: &[&Self::Outcome]) -> String {
        outcomes.last().map_or("nothing", |outcome| Self::outcome_kind(outcome)).into()
    }

    /// Whether a what-if counts two lists of outcomes as the same decision.
    fn is_same_verdict(recorded: &[&Self::Outcome], replayed: &[&Self::Outcome]) -> bool {
        recorded == replayed
    }

    /// What a commit is about, for the report of a replay.
    fn subject(_input: &Event<Self>, _outcomes: &[&Self::Outcome]) -> Option<String> {
        None
    }
}

/// The facts that the engine itself writes or checks. A machine chooses how they are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Lifecycle {
    Created {
        format: u16,
        id: Bytes<16>,
        clock: Clock,
    },
    /// The one input that may be recorded at an earlier time than the event before it.
    ClockCorrected,
    /// The first write to a restored ledger.
    Resumed,
    /// The texts of these events are destroyed. Its own text is the reason.
    Erased {
        events: Vec<Seq>,
        subject: Option<Sender>,
    },
}
