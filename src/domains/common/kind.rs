//! What each kind of event has to say about itself. A domain implements these for its own kinds.

use std::any::Any;

use super::{
    code::Code,
    fact::Fact,
    machine::{Context, Input, Record, Weftlog},
    outcome::Outcome,
    posts::{PostContext, PostDraft},
    row::Row,
};
use crate::{
    Result,
    domains::{
        State,
        gate::{Command, Room, TurnId},
        policy::Policy,
    },
    engine::{Decided, Sender, Seq, Source, Verification},
};

pub(crate) trait FactKind: Any {
    fn info(&self) -> FactInfo<'_>;

    /// Its outcomes. This is pure.
    fn decide(&self, cx: Context, input: &Input) -> Result<Vec<Outcome>>;

    /// It in words, with its texts as they are. The caller escapes them for its medium.
    fn describe(&self, row: &Row) -> String;

    /// For each reading that it holds: the version of the readers that made it, and the version
    /// that reads under this policy.
    fn reader_versions(&self, _policy: &Policy) -> Vec<(u16, u16)> {
        Vec::new()
    }

    /// The fact with its readings made again from the record's texts, under the state just before
    /// it. A reading of erased text stays as it is. `None` if there is nothing to read.
    fn reread(&self, _record: &Record, _state: &State) -> Option<Fact> {
        None
    }

    /// For `verify`: checks what the write path said of its texts, other than a reading.
    fn recheck(&self, _found: &mut Verification, _decided: &Decided<Weftlog>) -> Result<()> {
        Ok(())
    }
}

pub(crate) trait OutcomeKind: Any {
    fn info(&self) -> OutcomeInfo<'_>;

    /// It in words.
    fn describe(&self, row: &Row) -> String;

    /// The earlier inputs that it rests on, which `why` follows.
    fn cites(&self) -> Vec<Seq>;

    /// What the room is told of it.
    fn post(&self, cx: &PostContext) -> Result<Option<PostDraft>>;
}

/// What access checks, the index, `verify`, `erase` and `why` know of an input.
#[derive(Clone, Copy, Default)]
pub(crate) struct FactInfo<'a> {
    /// Where it may come from. Its usual source is the first.
    pub sources: &'static [Source],
    /// What rows call each of its texts.
    pub texts: &'static [&'static str],
    /// Who said it, or whom it concerns.
    pub sender: Option<&'a Sender>,
    /// Someone else whose words its texts hold.
    pub author: Option<&'a str>,
    /// Where it was said.
    pub room: Option<&'a Room>,
    pub turn: Option<&'a TurnId>,
    pub command: Option<&'a Command>,
    /// The earlier inputs that it rests on.
    pub cites: [Option<Seq>; 2],
    /// The agent in whose name it is done. No other agent may write it.
    pub acting_agent: Option<&'a str>,
    /// The person in whose name it is done. A token may be held to some people.
    pub acting_user: Option<&'a Sender>,
    /// A bridge may write it, whatever its source.
    pub is_open_to_bridges: bool,
    /// The person whose word it is. A token may be bound to one.
    pub speaker: Option<&'a Sender>,
    pub is_open_to_approvers: bool,
}

impl FactInfo<'_> {
    pub(crate) fn new(sources: &'static [Source], texts: &'static [&'static str]) -> Self {
        Self { sources, texts, ..Self::default() }
    }
}

/// What the index, receipts and replay know of an outcome.
#[derive(Clone, Copy, Default)]
pub(crate) struct OutcomeInfo<'a> {
    /// Set if it is a refusal.
    pub code: Option<Code>,
    pub sender: Option<&'a Sender>,
    pub turn: Option<&'a TurnId>,
    pub command: Option<&'a Command>,
    /// What `--target` finds it by, if it has no command.
    pub target: Option<&'a str>,
    /// The inputs that made the delegation, card, message, item or memory that it is about.
    pub subjects: [Option<Seq>; 2],
    /// It is no judgement, so a what-if does not compare it.
    pub is_bookkeeping: bool,
}

impl<'a> OutcomeInfo<'a> {
    /// About a command, and so about its request if it has one.
    pub(crate) fn of(command: Option<&'a Command>) -> Self {
        Self {
            command,
            subjects: [command.and_then(Command::request).map(|id| id.0), None],
            ..Self::default()
        }
    }
}
