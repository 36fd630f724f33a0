//! What follows from the gate's verdict: the debit, the spent messages, and the daemon's turn.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Sent, gate::Case};
use crate::{
    Result,
    domains::{
        common::{Archive, Code, Context, Event, Fact, Key, Outcome, mark, push_recent},
        gate::{
            events::{Command, Persona, Relay, Route, TurnEnd, TurnId, Verb, Warrant, Word},
            rules::{daemon, turn},
        },
        room::RoomFact,
    },
    engine::{Sender, Seq},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Relays {
    pub accepted: u64,
    pub refused: BTreeMap<Code, u64>,
    pub recent: VecDeque<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub seq: Seq,
    pub turn: TurnId,
    pub command: Option<Command>,
    pub sender: Sender,
    pub refusal: Option<Code>,
}

pub(in crate::domains::gate::rules) fn relay(cx: Context, relay: &Relay) -> Result<Vec<Outcome>> {
    let case = Case::gather(cx, relay)?;
    let failure = case.checks().find(|check| !check.passed).map(|check| check.code);
    let (None, Some(command), Some(ask)) = (failure, relay.asked.command(), &case.ask) else {
        return Ok(refusal(cx, relay, case, failure.unwrap_or(Code::OriginNotRecorded)));
    };
    let room = case.yes.as_ref().unwrap_or(ask).message.room.clone();
    let mut outcomes = vec![Outcome::RelayAccepted {
        turn: relay.turn.clone(),
        command: command.clone(),
        sender: relay.sender.clone(),
        origin: ask.seq,
        affirmation: case.yes.as_ref().map(|yes| yes.seq),
        echo: case.echo.map(|echo| echo.seq),
    }];
    outcomes.extend(case.relay_charge.outcome());
    if let Some(code) = turned_away(cx, command) {
        let sender = cx.policy().persona(Persona::Concierge);
        outcomes.push(Outcome::CommandRefused {
            code,
            sender,
            command: Some(command.clone()),
            room,
        });
        return Ok(outcomes);
    }
    let warrant = Warrant {
        route: Route::Relayed,
        request: cx.seq,
        room,
        asker: word(ask),
        approver: case.yes.as_ref().map(word),
        confirmer: None,
    };
    outcomes.extend(case.action_charge.outcome());
    outcomes.extend(daemon::admit(cx, command, warrant, relay.draw));
    Ok(outcomes)
}

/// Why the daemon would not take a relay that has passed the gate.
fn turned_away(cx: Context, command: &Command) -> Option<Code> {
    if !cx.policy().daemon_takes_relays() {
        return Some(Code::SenderNotAllowlisted);
    }
    let is_declared = matches!(command.verb, Verb::Action(_));
    (is_declared && cx.state.delivery.loom_answers()).then_some(Code::UnparsedUnknownVerb)
}

fn word(sent: &Sent) -> Word {
    Word { sender: sent.message.sender.clone(), message: sent.seq, recorded_at: sent.recorded_at }
}

fn refusal(cx: Context, relay: &Relay, case: Case, code: Code) -> Vec<Outcome> {
    // A wrong clock or a lost room says nothing of the request, so the person keeps their ask.
    let is_verdict = !matches!(code, Code::ClockBehind | Code::TransportUnavailable);
    let refused = Outcome::RelayRefused {
        code,
        turn: relay.turn.clone(),
        command: relay.asked.command().cloned(),
        sender: relay.sender.clone(),
        origin: case.ask.map(|ask| ask.seq).filter(|_| is_verdict),
    };
    let exhausted = match code {
        Code::TickMessagesExhausted => case.relay_charge,
        Code::DailyActionsExhausted => case.action_charge,
        _ => return vec![refused],
    };
    let spares_the_turn =
        code == Code::DailyActionsExhausted && cx.policy().rules().caps_spare_pending_approvals();
    let ended = turn::end(cx, TurnEnd::BudgetRefused).filter(|_| !spares_the_turn);
    [Some(refused), exhausted.outcome(), ended].into_iter().flatten().collect()
}

impl Relays {
    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) {
        // What was typed to the daemon has had its attempt, and cannot be relayed as well.
        if event.live_utterance().is_some_and(|message| message.reading.typed.is_some()) {
            mark(archive, Key::Asked(event.seq));
        }
        if let Some(&Fact::Room(RoomFact::Retracted { message })) = event.fact() {
            mark(archive, Key::Asked(message));
            mark(archive, Key::Affirmed(message));
        }
        let (turn, command, sender, refusal) = match event.outcome() {
            Some(Outcome::RelayAccepted { turn, command, sender, origin, affirmation, .. }) => {
                mark(archive, Key::Asked(*origin));
                if let Some(yes) = affirmation {
                    mark(archive, Key::Asked(*yes));
                    mark(archive, Key::Affirmed(*yes));
                }
                self.accepted += 1;
                (turn, Some(command), sender, None)
            }
            Some(Outcome::RelayRefused { code, turn, command, sender, origin }) => {
                if let Some(origin) = origin {
                    mark(archive, Key::Asked(*origin));
                }
                *self.refused.entry(*code).or_default() += 1;
                (turn, command.as_ref(), sender, Some(*code))
            }
            _ => return,
        };
        let (seq, turn, command, sender) =
            (event.commit(), turn.clone(), command.cloned(), sender.clone());
        push_recent(&mut self.recent, Attempt { seq, turn, command, sender, refusal });
    }
}
