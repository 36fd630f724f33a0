//! The daemon's side: its own allowlist, typed commands, and nonces.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{budget, jobs};
use crate::{
    Result,
    domains::{
        common::{Code, Context, Event, Outcome},
        gate::events::{Command, Meter, Nonce, Route, Typed, Utterance, Verb, Warrant, Word},
        policy::Gate,
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// One more evicts the oldest.
const NONCES_PENDING_MAX: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Nonces {
    pub issued: u64,
    pub redeemed: u64,
    /// Expired ones stay, so that a late confirm is told so.
    pub unredeemed: VecDeque<Challenge>,
}

/// A command that waits for one person to send its nonce.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Challenge {
    pub nonce: Nonce,
    pub command: Command,
    pub owner: Sender,
    pub expires_at: Timestamp,
    pub warrant: Warrant,
}

impl Nonces {
    /// The requests behind those that are not redeemed.
    pub(super) fn pending(&self) -> impl Iterator<Item = Seq> {
        self.unredeemed.iter().map(|challenge| challenge.warrant.request)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event.outcome() {
            Some(Outcome::NonceIssued { nonce, command, sender, expires_at, warrant }) => {
                if self.unredeemed.len() == NONCES_PENDING_MAX {
                    self.unredeemed.pop_front();
                }
                self.issued += 1;
                self.unredeemed.push_back(Challenge {
                    nonce: *nonce,
                    command: command.clone(),
                    owner: sender.clone(),
                    expires_at: *expires_at,
                    warrant: (**warrant).clone(),
                });
            }
            Some(Outcome::NonceRedeemed { request, .. }) => {
                self.redeemed += 1;
                self.unredeemed.retain(|challenge| challenge.warrant.request != *request);
            }
            Some(Outcome::Voided { nonces, .. }) => {
                self.unredeemed.retain(|challenge| !nonces.contains(&challenge.warrant.request));
            }
            Some(outcome) if let Some(off) = outcome.called_off() => {
                let is_void = |request| off.nonces.iter().any(|nonce| nonce.id == request);
                self.unredeemed.retain(|challenge| !is_void(challenge.warrant.request));
            }
            _ => {}
        }
    }
}

/// Decides on a message, if it is addressed to the daemon. `at` is the room's time for it.
pub(super) fn hear(cx: Context, message: &Utterance, at: Timestamp) -> Result<Vec<Outcome>> {
    let Utterance { sender, room, reading, draw, .. } = message;
    let is_ours = cx.policy().daemon_hears_in(room) && !cx.state.delivery.loom_answers();
    let Some(typed) = reading.typed.as_ref().filter(|_| is_ours) else {
        return Ok(Vec::new());
    };
    let refuse = |code, command: Option<&Command>| {
        let (sender, command, room) = (sender.clone(), command.cloned(), room.clone());
        Ok(vec![Outcome::CommandRefused { code, sender, command, room }])
    };
    let word = Word { sender: sender.clone(), message: cx.seq, recorded_at: cx.now };
    let command = match typed {
        Typed::Command(command) if !cx.policy().daemon_allows(sender) => {
            return refuse(Code::SenderNotAllowlisted, Some(command));
        }
        _ if !cx.policy().daemon_allows(sender) => return refuse(Code::SenderNotAllowlisted, None),
        Typed::Empty => return refuse(Code::UnparsedEmpty, None),
        Typed::UnknownVerb | Typed::Command(Command { verb: Verb::Action(_), .. }) => {
            return refuse(Code::UnparsedUnknownVerb, None);
        }
        Typed::ExtraArguments => return refuse(Code::UnparsedExtraArguments, None),
        Typed::MissingArgument => return refuse(Code::UnparsedMissingArgument, None),
        Typed::BadArgument => return refuse(Code::UnparsedBadArgument, None),
        Typed::Confirm(nonce) => {
            return confirm(cx, *nonce, word).or_else(|(code, command)| refuse(code, command));
        }
        Typed::Command(command) => command,
    };

    let charge = budget::charge(cx, Meter::Action(command.verb.clone()))?;
    let has_deadline = needs_nonce(cx, command) || !matches!(charge, budget::Charge::Uncapped);
    if cx.clock_behind && has_deadline {
        return refuse(Code::ClockBehind, Some(command));
    }
    if at.plus_secs(cx.policy().concierge().max_message_age_secs) < cx.now && !cx.clock_behind {
        return refuse(Code::OriginStale, Some(command));
    }
    // The room has a later stop, which was recorded first.
    let is_stopped = cx.state.stops.after(command, room, cx.seq, at).is_some();
    if is_stopped && command.verb != Verb::Status {
        return refuse(Code::OriginWithdrawn, Some(command));
    }
    if !cx.policy().may_approve(&command.verb, sender) {
        return refuse(Code::AuthorizationNotApprover, Some(command));
    }
    if charge.is_refused() {
        let mut outcomes = refuse(Code::DailyActionsExhausted, Some(command))?;
        outcomes.extend(charge.outcome());
        return Ok(outcomes);
    }
    // Only a what-if under another persona can find a command with no draw.
    let nonce = draw.unwrap_or_default();
    let (route, request, room) = (Route::Typed, cx.seq, room.clone());
    let warrant = Warrant { route, request, room, asker: word, approver: None, confirmer: None };
    Ok(charge.outcome().into_iter().chain(admit(cx, command, warrant, nonce)).collect())
}

fn needs_nonce(cx: Context, command: &Command) -> bool {
    cx.policy().gate(&command.verb) == Some(Gate::Nonce)
}

/// Takes a command that has passed every check: it is accepted, waits for its nonce, or goes to Loom.
pub(super) fn admit(
    cx: Context,
    command: &Command,
    warrant: Warrant,
    nonce: Nonce,
) -> Vec<Outcome> {
    if cx.state.delivery.loom_answers() {
        return vec![Outcome::Forwarded { command: command.clone(), warrant: Box::new(warrant) }];
    }
    if !needs_nonce(cx, command) {
        return accept(cx, command, warrant);
    }
    vec![Outcome::NonceIssued {
        nonce,
        command: command.clone(),
        sender: warrant.approver.as_ref().unwrap_or(&warrant.asker).sender.clone(),
        expires_at: cx.now.plus_secs(cx.policy().chatops().confirm_ttl_secs),
        warrant: Box::new(warrant),
    }]
}

fn accept(cx: Context, command: &Command, warrant: Warrant) -> Vec<Outcome> {
    let answer = (command.verb == Verb::Status).then(|| Outcome::StatusReported {
        summary: Box::new(jobs::summary(cx.state)),
        request: warrant.request,
        room: warrant.room.clone(),
    });
    let (id, command, warrant) = (cx.seq, command.clone(), Box::new(warrant));
    [Outcome::CommandAccepted { id, command, warrant }].into_iter().chain(answer).collect()
}

fn confirm(
    cx: Context<'_>,
    nonce: Option<Nonce>,
    word: Word,
) -> Result<Vec<Outcome>, (Code, Option<&Command>)> {
    let mut unredeemed = cx.state.nonces.unredeemed.iter();
    let Some(challenge) = unredeemed.find(|challenge| Some(challenge.nonce) == nonce) else {
        return Err((Code::ConfirmUnknownNonce, None));
    };
    let Challenge { nonce, command, owner, expires_at, warrant } = challenge;
    // The last two matter when the policy has changed since the nonce was issued.
    let checks = [
        (Code::ClockBehind, !cx.clock_behind),
        (Code::ConfirmExpired, cx.now <= *expires_at),
        (Code::ConfirmWrongSender, *owner == word.sender),
        (Code::NotTypable, cx.policy().admits(command)),
        (Code::AuthorizationNotApprover, cx.policy().may_approve(&command.verb, owner)),
    ];
    if let Some((code, _)) = checks.into_iter().find(|(_, holds)| !holds) {
        return Err((code, Some(command)));
    }
    let redeemed = Outcome::NonceRedeemed {
        nonce: *nonce,
        command: command.clone(),
        sender: owner.clone(),
        request: warrant.request,
    };
    let warrant = Warrant { confirmer: Some(word), ..warrant.clone() };
    Ok([redeemed].into_iter().chain(accept(cx, command, warrant)).collect())
}
