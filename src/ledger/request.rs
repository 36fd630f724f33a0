//! The typed requests that every surface sends down the write path.

use super::{DeskAsk, Entry, Message, read_ahead::Readings};
use crate::{
    CommandResult, Policy, Seq, Timestamp,
    event::{
        CardId, DelegationId, Executor, MailFact, Resolution, RoomFact, Ruling, Sender, Source,
        Topic, Verb,
    },
};

/// Something to ask of the ledger. Pass it to [`Ledger::submit`](crate::Ledger::submit).
///
/// A request cannot set the time, a reading, a nonce or an outcome: the write path does.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(crate) ask: Ask,
    pub(super) expected_head: Option<Seq>,
    pub(crate) is_dry_run: bool,
    /// A link has just tried to record all that was waiting in the room.
    pub(crate) has_caught_up: bool,
    pub(super) readings: Readings,
}

#[derive(Clone, Debug)]
pub(crate) enum Ask {
    Append(Entry),
    /// A message that is kept, and asks for and authorises nothing.
    Overhear(Entry),
    /// A caption, an edit, an emote or a reaction. It can stop or revoke, and is else only kept.
    Aside {
        entry: Entry,
        /// For a reaction, the chat's id of what it is on.
        about: Option<String>,
    },
    /// Some of the room may have gone unheard.
    Gap,
    Room(RoomFact),
    /// The posts up to `through` are in the room. `at` and `key` are the room's, for the last.
    Acknowledge {
        through: Seq,
        at: Option<Timestamp>,
        key: Option<String>,
    },
    /// The day's checkpoint.
    Announce {
        body: String,
    },
    ApplyPolicy(Policy),
    /// Raises the policy in force to the newest rules.
    UpgradePolicy,
    CorrectClock,
    BeginTurn(String),
    EndTurn,
    Listen,
    Propose(Message),
    Say {
        body: String,
        room: Option<String>,
    },
    Echo {
        verb: String,
        arg: Option<String>,
        room: Option<String>,
    },
    Relay {
        turn: String,
        verb: String,
        arg: Option<String>,
        ask: Message,
        yes: Option<Message>,
    },
    /// `verbs` limits it to the commands that the executor can run.
    Claim {
        executor: Executor,
        verbs: Option<Vec<Verb>>,
    },
    Report {
        id: Seq,
        result: CommandResult,
        output: String,
    },
    /// Here and in `Abort`, `id` can also be the number of its `command.accepted`.
    Drop {
        id: Seq,
        reason: String,
    },
    Abort {
        id: Seq,
    },
    EndJob {
        number: u32,
        result: CommandResult,
    },
    ResolveWatch {
        number: u32,
        resolution: Resolution,
        summary: String,
        key: Option<String>,
    },
    Narrate(Topic),
    /// `texts` are in the order of the fact's text names; those left out are empty.
    Mail {
        fact: MailFact,
        texts: Vec<String>,
        key: Option<String>,
    },
    Desk {
        sender: Sender,
        source: Source,
        ask: DeskAsk,
    },
    Rule {
        id: DelegationId,
        by: String,
        ruling: Ruling,
    },
    AnswerCard {
        card: CardId,
        by: String,
        approves: bool,
    },
    Authorize {
        capability: String,
        scope: String,
        action: String,
        card: Option<CardId>,
    },
}

impl From<Ask> for Request {
    fn from(ask: Ask) -> Self {
        let readings = Readings::default();
        Self { ask, expected_head: None, is_dry_run: false, has_caught_up: false, readings }
    }
}

impl Request {
    /// Records a [`Message`] or a note. It succeeds even if the daemon refuses what a message asks.
    pub fn append(entry: impl Into<Entry>) -> Self {
        Ask::Append(entry.into()).into()
    }

    /// Brings a policy into force. One that names no version of the rules keeps the ledger's.
    pub fn apply_policy(policy: Policy) -> Self {
        Ask::ApplyPolicy(policy).into()
    }

    /// Accepts a clock that has gone back. It ends the turn, and voids open echoes and nonces.
    pub fn correct_clock() -> Self {
        Ask::CorrectClock.into()
    }

    /// Begins one of the day's turns, and ends the one before.
    pub fn begin_turn(id: impl Into<String>) -> Self {
        Ask::BeginTurn(id.into()).into()
    }

    /// Ends the open turn, if there is one.
    pub fn end_turn() -> Self {
        Ask::EndTurn.into()
    }

    /// Takes the messages that are waiting for the concierge. It never waits.
    pub fn listen() -> Self {
        Ask::Listen.into()
    }

    /// Asks what a message calls for.
    pub fn propose(message: Message) -> Self {
        Ask::Propose(message).into()
    }

    /// Speaks as the concierge. A question that names one command in backticks is an echo.
    pub fn say(body: impl Into<String>) -> Self {
        Ask::Say { body: body.into(), room: None }.into()
    }

    /// Asks the room for a yes to one command.
    pub fn echo(verb: &str, arg: Option<&str>) -> Self {
        Ask::Echo { verb: verb.into(), arg: arg.map(Into::into), room: None }.into()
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
        Ask::Relay { turn: turn.into(), verb: verb.into(), arg: arg.map(Into::into), ask, yes }
            .into()
    }

    /// Takes the oldest accepted command, which is then never handed out again.
    pub fn next_command() -> Self {
        Ask::Claim { executor: Executor::External, verbs: None }.into()
    }

    /// Records how the command with this id ended.
    pub fn finish_command(id: Seq, result: CommandResult, output: impl Into<String>) -> Self {
        Ask::Report { id, result, output: output.into() }.into()
    }

    /// The opening of a long say.
    pub(super) fn clipped(&self) -> Option<Ask> {
        const BYTES_KEPT: usize = 2048;
        let Ask::Say { body, room } = &self.ask else { return None };
        let opening = body.trim_start();
        (body.len() > BYTES_KEPT).then(|| {
            let opening = &opening[..opening.floor_char_boundary(BYTES_KEPT)];
            // Without the word that was cut, which may be the start of a secret.
            let whole_words =
                opening.rsplit_once(char::is_whitespace).map_or("", |(words, _)| words);
            Ask::Say {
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

    /// Has it decided and not recorded.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }
}
