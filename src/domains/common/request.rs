//! The typed requests that every surface sends down the write path.

use super::read_ahead::Readings;
use crate::{
    domains::{
        Ask,
        gate::{CommandResult, Executor, GateAsk},
        notes::{Entry, EntryAsk, Message},
        policy::{Policy, PolicyAsk},
        room::RoomAsk,
    },
    engine::Seq,
};

/// Something to ask of the ledger. Pass it to [`Ledger::submit`](crate::Ledger::submit).
///
/// A request cannot set the time, a reading, a nonce or an outcome: the write path does.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(crate) ask: Ask,
    pub(crate) expected_head: Option<Seq>,
    pub(crate) expected_version: Option<u64>,
    /// More notes of the same topic, which are appended with it or not at all.
    pub(crate) following: Vec<Entry>,
    pub(crate) is_dry_run: bool,
    /// A link has just tried to record all that was waiting in the room.
    pub(crate) has_caught_up: bool,
    pub(crate) readings: Readings,
}

impl From<Ask> for Request {
    fn from(ask: Ask) -> Self {
        let readings = Readings::default();
        Self {
            ask,
            expected_head: None,
            expected_version: None,
            following: Vec::new(),
            is_dry_run: false,
            has_caught_up: false,
            readings,
        }
    }
}

impl Request {
    /// Records a [`Message`] or a note. It succeeds even if the daemon refuses what a message asks.
    pub fn append(entry: impl Into<Entry>) -> Self {
        EntryAsk::Append(entry.into()).into()
    }

    /// Records a caption, an edit or an emote, which can stop or revoke and no more. For a reaction,
    /// `reaction_to` is the key of the message or post that it is on.
    pub fn append_aside(entry: impl Into<Entry>, reaction_to: Option<&str>) -> Self {
        RoomAsk::Aside { entry: entry.into(), about: reaction_to.map(Into::into) }.into()
    }

    /// Says that the message with this key was edited or deleted, so it asks and approves no more.
    pub fn retract(key: impl Into<String>) -> Self {
        RoomAsk::Retract { key: key.into(), editor: None }.into()
    }

    /// Says that some of the room may have gone unheard, which voids what is open.
    pub fn report_gap() -> Self {
        RoomAsk::Gap.into()
    }

    /// Brings a policy into force. One that names no version of the rules keeps the ledger's.
    pub fn apply_policy(policy: Policy) -> Self {
        PolicyAsk::ApplyPolicy(policy, Default::default()).into()
    }

    /// Accepts a clock that has gone back. It ends the turn, and voids open echoes and nonces.
    pub fn correct_clock() -> Self {
        GateAsk::CorrectClock.into()
    }

    /// Begins one of the day's turns, and ends the one before.
    pub fn begin_turn(id: impl Into<String>) -> Self {
        GateAsk::BeginTurn(id.into()).into()
    }

    /// Ends the open turn, if there is one.
    pub fn end_turn() -> Self {
        GateAsk::EndTurn.into()
    }

    /// Takes the messages that are waiting for the concierge. It never waits.
    pub fn listen() -> Self {
        GateAsk::Listen.into()
    }

    /// Asks what a message calls for.
    pub fn propose(message: Message) -> Self {
        GateAsk::Propose(message).into()
    }

    /// Speaks as the concierge. A question that names one command in backticks is an echo.
    pub fn say(body: impl Into<String>) -> Self {
        GateAsk::Say { body: body.into(), room: None }.into()
    }

    /// Asks the room for a yes to one command.
    pub fn echo(verb: &str, arg: Option<&str>) -> Self {
        GateAsk::Echo { verb: verb.into(), arg: arg.map(Into::into), room: None }.into()
    }

    /// Asks the gate to pass a command to the daemon.
    ///
    /// `ask` and `yes` only name messages, by sender and text; each has to be in the log already.
    pub fn relay(
        turn: &str,
        verb: &str,
        arg: Option<&str>,
        ask: Message,
        yes: Option<Message>,
    ) -> Self {
        GateAsk::Relay { turn: turn.into(), verb: verb.into(), arg: arg.map(Into::into), ask, yes }
            .into()
    }

    /// Takes the oldest accepted command, which is then never handed out again.
    pub fn next_command() -> Self {
        GateAsk::Claim { executor: Executor::External, verbs: None, unheard: Vec::new() }.into()
    }

    /// Records how the command with this id ended.
    pub fn finish_command(id: Seq, result: CommandResult, output: impl Into<String>) -> Self {
        GateAsk::Report { id, result, output: output.into() }.into()
    }

    /// The opening of a long say.
    pub(super) fn clipped(&self) -> Option<GateAsk> {
        const BYTES_KEPT: usize = 2048;
        let Ask::Gate(GateAsk::Say { body, room }) = &self.ask else { return None };
        let opening = body.trim_start();
        (body.len() > BYTES_KEPT).then(|| {
            let opening = &opening[..opening.floor_char_boundary(BYTES_KEPT)];
            // Without the word that was cut, which may be the start of a secret.
            let whole_words =
                opening.rsplit_once(char::is_whitespace).map_or("", |(words, _)| words);
            GateAsk::Say {
                body: format!("{whole_words} [cut from {} bytes]", body.len()),
                room: room.clone(),
            }
        })
    }

    /// Has it refused with `head-moved`, unless this is the ledger's last event.
    pub fn expect_head(self, head: Seq) -> Self {
        Self { expected_head: Some(head), ..self }
    }

    pub(crate) fn expecting(self, head: Option<u64>) -> Self {
        Self { expected_head: head.map(Seq), ..self }
    }

    /// Has a note refused with `version-moved`, unless its topic has this many notes.
    pub fn expect_version(self, version: u64) -> Self {
        Self { expected_version: Some(version), ..self }
    }

    /// Has it decided and not recorded.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }
}
