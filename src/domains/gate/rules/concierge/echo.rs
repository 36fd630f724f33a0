//! What the concierge says, the echoes among it, and people's answers to them.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{is_audible, is_heeded, may_answer};
use crate::{
    domains::{
        State,
        common::{Archive, Code, Context, Event, Fact, Key, Outcome, mark},
        gate::{
            events::{Asked, Command, Meter, Persona, Room, Speech, Stance, TurnEnd, Utterance},
            rules::turn,
        },
        policy::Policy,
        room::RoomFact,
    },
    engine::{Meta, Sender, Seq},
    time::Timestamp,
};

/// How many echoes of earlier turns are kept, to tell a late yes so.
const LAPSED_KEPT: usize = 32;
/// After this long, a yes is more likely about something else.
const LATE_REPLY_SECS_MAX: u32 = 24 * 3600;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Echoes {
    pub recent: VecDeque<Echo>,
    question: Option<Question>,
    /// The last no, wait or stop from an allowed sender under rules version 1, which reached every echo.
    pub last_stop: Seq,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Echo {
    /// The `say.requested` input.
    pub seq: Seq,
    pub command: Command,
    pub room: Room,
    /// The input that began its turn.
    pub turn: Seq,
    pub expires_at: Timestamp,
    /// Its post, for as long as that has not reached the room.
    outgoing: Option<Seq>,
    /// When it appeared in the room.
    pub posted: Option<(Seq, Timestamp)>,
    pub last_yes: Option<Seq>,
    pub affirmers: BTreeSet<Sender>,
    /// The last stop that reached it, and whether one has ended it.
    pub last_stop: Seq,
    pub is_called_off: bool,
    /// The room's latest time for a stop since, as messages can be recorded out of order.
    pub stopped_at: Timestamp,
    pub used: bool,
    voided: bool,
    told_late: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum EchoState {
    Open,
    Affirmed,
    /// A stop has ended it. Under rules version 1, a later yes can still answer it.
    Declined,
    Used,
    Voided,
    /// It expired, or its turn ended.
    Lapsed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Question {
    room: Room,
    turn: Seq,
    expires_at: Timestamp,
    answered: bool,
}

impl Echo {
    pub(super) fn is_over(&self) -> bool {
        self.used || self.is_called_off
    }

    /// Whether it has a yes that nothing has taken back.
    pub(crate) fn has_yes(&self) -> bool {
        self.last_yes.is_some_and(|yes| yes > self.last_stop)
    }

    /// Whether a message came after it, in its room and by the room's own clock.
    pub(super) fn precedes(&self, seq: Seq, room: &Room, at: Timestamp) -> bool {
        // Whole seconds, since many rooms give no finer times.
        let follows =
            |(posted, posted_at): (Seq, Timestamp)| posted < seq && posted_at.secs() <= at.secs();
        self.room == *room && self.posted.is_some_and(follows)
    }

    fn follow(&mut self, fact: &RoomFact, event: &Event) {
        match *fact {
            RoomFact::Sent { through } if self.outgoing.is_some_and(|post| post <= through) => {
                (self.outgoing, self.posted) = (None, Some((event.seq, event.at())));
            }
            RoomFact::NotSent { post, .. } if self.outgoing == Some(post) => {
                (self.outgoing, self.voided) = (None, true);
            }
            // Nobody in the new room has seen it.
            RoomFact::Attached { .. } => self.voided = true,
            _ => {}
        }
    }
}

impl State {
    fn is_current(&self, turn: Seq, expires_at: Timestamp, now: Timestamp) -> bool {
        now <= expires_at && self.turns.open(now).is_some_and(|open| open.seq == turn)
    }

    /// This turn's echoes that are neither void nor expired, used or not.
    pub(super) fn live_echoes(&self, now: Timestamp) -> impl DoubleEndedIterator<Item = &Echo> {
        let recent = self.echoes.recent.iter();
        recent.filter(move |echo| !echo.voided && self.is_current(echo.turn, echo.expires_at, now))
    }

    pub(crate) fn open_echoes(&self, now: Timestamp) -> impl DoubleEndedIterator<Item = &Echo> {
        self.live_echoes(now).filter(|echo| !echo.is_over())
    }

    pub(crate) fn awaits_yes(&self, echo: &Echo, now: Timestamp) -> bool {
        self.echo_state(echo, now) == EchoState::Open
    }

    pub(crate) fn echo_state(&self, echo: &Echo, now: Timestamp) -> EchoState {
        match echo {
            Echo { used: true, .. } => EchoState::Used,
            Echo { voided: true, .. } => EchoState::Voided,
            Echo { is_called_off: true, .. } => EchoState::Declined,
            _ if !self.is_current(echo.turn, echo.expires_at, now) => EchoState::Lapsed,
            _ if self.echoes.last_stop > echo.last_yes.unwrap_or(echo.seq) => EchoState::Declined,
            _ if echo.has_yes() => EchoState::Affirmed,
            _ => EchoState::Open,
        }
    }

    fn open_question(&self, now: Timestamp) -> Option<&Question> {
        let question = self.echoes.question.as_ref();
        question.filter(|question| self.is_current(question.turn, question.expires_at, now))
    }

    pub(super) fn expects_reply_in(&self, room: &Room, now: Timestamp) -> bool {
        self.open_echoes(now).any(|echo| echo.room == *room)
            || self.open_question(now).is_some_and(|question| question.room == *room)
    }

    pub(crate) fn awaits_answer_to_question_in(&self, room: &Room, now: Timestamp) -> bool {
        self.open_question(now).is_some_and(|it| it.room == *room && !it.answered)
    }

    /// Whether an echo or a question has had no answer yet.
    pub(crate) fn awaits_answer(&self, now: Timestamp) -> bool {
        self.open_echoes(now).any(|echo| self.echo_state(echo, now) == EchoState::Open)
            || self.open_question(now).is_some_and(|question| !question.answered)
    }
}

/// The command that the agent wants echoed, or why it cannot be.
fn echoable<'a>(policy: &Policy, asked: &'a Asked) -> Result<&'a Command, Code> {
    match asked {
        Asked::Confirm => Err(Code::ConfirmNeverRelayed),
        _ if !asked.verb().is_some_and(|verb| policy.knows(verb)) => Err(Code::UnknownVerb),
        _ => asked.command().filter(|command| policy.admits(command)).ok_or(Code::NotTypable),
    }
}

pub(in crate::domains::gate::rules) fn say(cx: Context, speech: &Speech) -> Vec<Outcome> {
    let refuse = |code| vec![Outcome::SayRefused { code }];
    let (policy, reading) = (cx.policy(), &speech.reading);
    let open_turn = cx.state.turns.open(cx.now);
    if !policy.concierge_is_on() {
        return refuse(Code::PersonaOff);
    }
    if reading.addresses_daemon {
        return refuse(Code::AddressesDaemon);
    }
    let echoed = match speech.echo.as_ref().map(|asked| echoable(policy, asked)) {
        Some(Err(code)) => return refuse(code),
        Some(Ok(_)) if open_turn.is_none() => return refuse(Code::NoTurnInProgress),
        Some(Ok(command)) => Some(command),
        None => reading.echoes.as_ref().filter(|command| policy.admits(command)),
    };
    // Outside a turn no yes could count, so there a question is only prose.
    let echoed = echoed.zip(open_turn);
    if echoed.is_some() && cx.clock_behind {
        return refuse(Code::ClockBehind);
    }
    if cx.state.delivery.is_lost_in(&speech.room) {
        return refuse(Code::TransportUnavailable);
    }
    let cap = policy.concierge().max_says_per_turn;
    if cx.state.budget.says() >= cap {
        let mut outcomes = refuse(Code::TurnSaysExhausted);
        outcomes.push(Outcome::BudgetRefused {
            code: Code::TurnSaysExhausted,
            meter: Meter::Says,
            cap,
        });
        let awaits_a_yes = cx.state.open_echoes(cx.now).next().is_some();
        if !(awaits_a_yes && policy.rules().caps_spare_pending_approvals()) {
            outcomes.extend(turn::end(cx, TurnEnd::BudgetRefused));
        }
        return outcomes;
    }

    let is_named = |target: &str| {
        reading.names.iter().any(|name| name == target)
            || echoed.is_some_and(|(command, _)| command.target() == target)
    };
    let open = cx.state.open_echoes(cx.now);
    let echoes: Vec<Seq> =
        open.filter(|echo| is_named(echo.command.target())).map(|echo| echo.seq).collect();
    let asks_question = reading.asks_question && echoed.is_none();
    let mut outcomes = vec![Outcome::SayAccepted { room: speech.room.clone(), asks_question }];
    if !echoes.is_empty() {
        outcomes.push(Outcome::Voided { echoes, nonces: Vec::new() });
    }
    outcomes.extend(echoed.map(|(command, turn)| Outcome::Echoed {
        command: command.clone(),
        room: speech.room.clone(),
        turn: turn.id.clone(),
        expires_at: cx.now.plus_secs(policy.concierge().echo_ttl_secs),
    }));
    outcomes
}

/// Notices a yes to an echo, in time or too late. `at` is the room's time for the message.
pub(in crate::domains::gate::rules) fn hear(
    cx: Context,
    message: &Utterance,
    at: Timestamp,
) -> Option<Outcome> {
    let Utterance { sender, room, reading, .. } = message;
    let is_yes = reading.reply.stance == Stance::Yes && reading.injection.is_empty();
    if !is_yes || !is_audible(cx.policy(), message) || !may_answer(cx.policy(), message) {
        return None;
    }
    let is_answered =
        |echo: &&Echo| reading.reply.names_only(&echo.command) && echo.precedes(cx.seq, room, at);
    if let Some(echo) = cx.state.open_echoes(cx.now).rfind(is_answered) {
        let (sender, command) = (sender.clone(), echo.command.clone());
        return Some(Outcome::Affirmed { sender, command, echo: echo.seq });
    }
    let echo = cx.state.echoes.recent.iter().rfind(is_answered)?;
    let is_news = !echo.used && !echo.told_late;
    (is_news && cx.now <= echo.expires_at.plus_secs(LATE_REPLY_SECS_MAX)).then(|| {
        Outcome::LateReply {
            sender: sender.clone(),
            command: echo.command.clone(),
            echo: echo.seq,
            room: room.clone(),
        }
    })
}

pub(super) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> crate::Result<()> {
    let State { echoes, policy, turns, meta: Meta { now, .. }, delivery, .. } = state;
    // A stop counts even while the concierge is off, since its turn may outlast that. For the
    // same reason, whoever has said yes can take it back after leaving the allowlist.
    if let Some(message) = event.live_utterance() {
        let is_heeded = is_heeded(policy, message);
        let has_said_yes = |echo: &Echo| {
            let is_live = !echo.used && *now <= echo.expires_at;
            is_live && echo.room == message.room && echo.affirmers.contains(&message.sender)
        };
        if message.reading.reply.stance == Stance::No
            && !policy.rules().stops_reach_commands()
            && (is_heeded || echoes.recent.iter().any(has_said_yes))
        {
            echoes.last_stop = event.seq;
            let at = event.at().min(event.recorded_at);
            echoes.recent.iter_mut().for_each(|echo| echo.stopped_at = echo.stopped_at.max(at));
        }
        if let Some(question) = echoes.question.as_mut().filter(|_| is_heeded) {
            question.answered |= may_answer(policy, message) && question.room == message.room;
        }
    }
    match event.fact() {
        Some(Fact::Posted(post)) if post.persona == Persona::Concierge => {
            echoes.update(post.about, |echo| match delivery.is_external_in(&post.room) {
                true => echo.outgoing = Some(event.seq),
                false => echo.posted = Some((event.seq, event.at())),
            });
        }
        Some(Fact::Room(fact)) => {
            // Of several rooms, each has its own queue.
            let sent_to = match fact {
                RoomFact::Sent { through } => delivery.room_awaiting(archive, *through)?,
                _ => None,
            };
            let is_there = |echo: &&mut Echo| sent_to.is_none_or(|room| echo.room == *room);
            echoes.recent.iter_mut().filter(is_there).for_each(|echo| echo.follow(fact, event))
        }
        _ => {}
    }
    let turn = turns.open(*now).map(|turn| turn.seq);
    match event.outcome() {
        Some(Outcome::TurnBegan { .. }) => {
            echoes.recent.drain(..echoes.recent.len().saturating_sub(LAPSED_KEPT));
        }
        Some(Outcome::SayAccepted { room, asks_question: true }) => {
            let expires_at = now.plus_secs(policy.concierge().echo_ttl_secs);
            echoes.question =
                turn.map(|turn| Question { room: room.clone(), turn, expires_at, answered: false });
        }
        Some(Outcome::Echoed { command, room, expires_at, .. }) => echoes.recent.push_back(Echo {
            seq: event.commit(),
            command: command.clone(),
            room: room.clone(),
            turn: turn.unwrap_or_default(),
            expires_at: *expires_at,
            outgoing: None,
            posted: None,
            last_yes: None,
            affirmers: BTreeSet::new(),
            last_stop: Seq(0),
            is_called_off: false,
            stopped_at: Timestamp::default(),
            used: false,
            voided: false,
            told_late: false,
        }),
        // After anyone else's yes, the echo is still waiting for its answer.
        Some(Outcome::Affirmed { echo, command, sender })
            if policy.may_approve(&command.verb, sender) =>
        {
            echoes.update(*echo, |echo| {
                echo.last_yes = Some(event.commit());
                echo.affirmers.insert(sender.clone());
            });
        }
        Some(Outcome::LateReply { echo, .. }) => {
            echoes.update(*echo, |echo| echo.told_late = true);
            mark(archive, Key::Answered(event.commit()));
        }
        Some(Outcome::Voided { echoes: voided, .. }) => {
            voided.iter().for_each(|seq| echoes.update(*seq, |echo| echo.voided = true));
        }
        Some(outcome) if let Some(off) = outcome.called_off() => {
            for reached in off.echoes.iter().chain(&off.doubted) {
                echoes.update(reached.id, |echo| {
                    echo.last_stop = event.commit();
                    echo.stopped_at = echo.stopped_at.max(off.said_at.unwrap_or_default());
                    echo.is_called_off |= off.echoes.contains(reached);
                });
            }
        }
        Some(Outcome::RelayAccepted { echo: Some(echo), .. }) => {
            echoes.update(*echo, |echo| echo.used = true);
        }
        _ => {}
    }
    Ok(())
}

impl Echoes {
    fn update(&mut self, seq: Seq, change: impl FnOnce(&mut Echo)) {
        if let Some(echo) = self.recent.iter_mut().rfind(|echo| echo.seq == seq) {
            change(echo);
        }
    }
}
