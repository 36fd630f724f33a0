//! The relay gate: a list of named checks, top to bottom. `why` prints this same list.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Sent, echo::Echo, is_fresh, may_answer};
use crate::{
    Result,
    domains::{
        common::{Code, Context, Key, is_marked},
        gate::{
            events::{Asked, Cited, Command, Intent, Meter, Reading, Relay, Stance},
            rules::budget::{self, Charge},
        },
    },
    engine::Seq,
};

/// `holds` gives `None` where the check does not apply. Each may rely on those above it.
struct Check {
    code: Code,
    claim: &'static str,
    holds: fn(&Case) -> Option<bool>,
}

const fn check(code: Code, claim: &'static str, holds: fn(&Case) -> Option<bool>) -> Check {
    Check { code, claim, holds }
}

#[rustfmt::skip]
const CHECKS: &[Check] = &[
    check(Code::PersonaOff, "the concierge is on",
        |case| Some(case.cx.policy().concierge_is_on())),
    check(Code::ConfirmNeverRelayed, "the verb is not confirm",
        |case| Some(case.relay.asked != Asked::Confirm)),
    check(Code::UnknownVerb, "the verb is built in or declared",
        |case| Some(case.relay.asked.verb().is_some_and(|verb| case.cx.policy().knows(verb)))),
    check(Code::SenderNotAllowed, "the asker is on the allowlist",
        |case| Some(case.cx.policy().concierge_allows(&case.relay.sender))),
    check(Code::InjectionSuspected, "the ask has no injection shape",
        |case| Some(case.ask_reading()?.injection.is_empty())),
    check(Code::NotTypable, "the verb takes this argument",
        |case| Some(case.command().is_some_and(|command| case.cx.policy().admits(command)))),
    check(Code::ClockBehind, "the clock can be trusted",
        |case| Some(!case.cx.clock_behind)),
    check(Code::TransportUnavailable, "all that was said in the room is recorded",
        |case| case.cx.state.delivery.is_external().then(|| !case.has_lost_its_room())),
    check(Code::OriginNotRecorded, "the ask was really sent",
        |case| Some(case.ask.is_some())),
    check(Code::OriginStale, "the ask is recent",
        |case| case.ask.as_ref().map(|ask| is_fresh(case.cx.policy(), ask.recorded_at, ask.at, case.cx.now))),
    check(Code::OriginSpent, "the ask has had no attempt before",
        |case| Some(!case.ask_is_spent)),
    check(Code::OriginMismatch, "the ask is for this very command",
        |case| (!case.offers_yes() && !case.is_gated()).then(|| case.ask_is_for_command())),
    check(Code::OriginWithdrawn, "nobody has said stop since the ask",
        |case| (case.cx.policy().rules().stops_reach_commands() && !case.offers_yes() && !case.needs_yes())
            .then(|| case.stop().is_none())),
    check(Code::AuthorizationRequired, "a yes is offered",
        |case| case.needs_yes().then(|| case.offers_yes())),
    check(Code::AuthorizationSelfReferential, "the yes is not the ask itself",
        |case| Some(case.relay.affirmation.as_ref()?.message != case.relay.origin)),
    check(Code::AuthorizationSenderNotAllowed, "the yes is from someone on the allowlist",
        |case| Some(case.cx.policy().concierge_allows(&case.relay.affirmation.as_ref()?.sender))),
    check(Code::AuthorizationNotRecorded, "the yes was really sent",
        |case| case.offers_yes().then_some(case.yes.is_some())),
    check(Code::AuthorizationInjectionSuspected, "the yes has no injection shape",
        |case| Some(case.yes_reading()?.injection.is_empty())),
    check(Code::AuthorizationNotAffirmative, "it is a plain yes, and meant for the concierge",
        |case| Some(case.yes_reading()?.reply.stance == Stance::Yes
            && may_answer(case.cx.policy(), &case.yes.as_ref()?.message))),
    check(Code::AuthorizationTargetMismatch, "the yes names this target and nothing else",
        |case| Some(case.yes_reading()?.reply.names_only(case.command()?))),
    check(Code::NoTurnInProgress, "the turn is in progress",
        |case| Some(case.cx.state.turns.open(case.cx.now).is_some_and(|turn| turn.id == case.relay.turn))),
    check(Code::AuthorizationNoEcho, "this command was echoed after the ask and before the yes",
        |case| case.offers_yes().then_some(case.echo.is_some())),
    check(Code::AuthorizationSpent, "neither the yes nor its echo has been used",
        |case| Some(!case.echo?.used && !case.yes_is_spent)),
    check(Code::AuthorizationWithdrawn, "nobody has said stop since the yes",
        |case| case.yes.as_ref().zip(case.echo).map(|_| case.stop().is_none())),
    check(Code::OriginMismatch, "a person, and not the agent, asked for this very command",
        |case| (case.offers_yes() && case.cx.policy().concierge().distinct_approver && case.cx.policy().rules().names_the_true_cause())
            .then(|| case.ask_is_for_command())),
    check(Code::AuthorizationSamePerson, "one person asked for this very command and another said yes",
        |case| case.yes.as_ref().filter(|_| case.cx.policy().concierge().distinct_approver)
            .map(|yes| !case.cx.policy().is_same_person(&yes.message.sender, &case.relay.sender) && case.ask_is_for_command())),
    check(Code::AuthorizationNotApprover, "the yes is from one of the action's approvers",
        |case| Some(case.cx.policy().may_approve(&case.command()?.verb, &case.yes.as_ref()?.message.sender))),
    check(Code::TickMessagesExhausted, "the turn has a relay left",
        |case| Some(!case.relay_charge.is_refused())),
    check(Code::DailyActionsExhausted, "the action is under its daily cap",
        |case| (!matches!(case.action_charge, Charge::Uncapped)).then(|| !case.action_charge.is_refused())),
];

/// One check that was made.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Checked {
    /// The refusal that it guards.
    pub code: Code,
    pub claim: Cow<'static, str>,
    pub passed: bool,
}

/// A relay request, with what the log says about it. Nothing here is taken on the agent's word.
pub(super) struct Case<'a> {
    cx: Context<'a>,
    relay: &'a Relay,
    pub ask: Option<Sent>,
    pub yes: Option<Sent>,
    pub echo: Option<&'a Echo>,
    ask_is_spent: bool,
    yes_is_spent: bool,
    pub relay_charge: Charge,
    pub action_charge: Charge,
}

impl<'a> Case<'a> {
    fn has_lost_its_room(&self) -> bool {
        let delivery = &self.cx.state.delivery;
        delivery.is_lost()
            || self.ask.iter().chain(&self.yes).any(|it| delivery.is_lost_in(&it.message.room))
    }

    pub(super) fn gather(cx: Context<'a>, relay: &'a Relay) -> Result<Self> {
        let is_marked = |key: Option<Key>| key.map_or(Ok(false), |key| is_marked(cx.lookup, &key));
        let ask = Sent::cited(cx, &relay.sender, &relay.origin)?
            .filter(|ask| cx.policy().concierge_hears_in(&ask.message.room));
        let yes = match &relay.affirmation {
            Some(affirmer) => Sent::cited(cx, &affirmer.sender, &affirmer.message)?,
            None => None,
        };
        let echo = ask.as_ref().zip(yes.as_ref()).and_then(|(ask, yes)| {
            cx.state.live_echoes(cx.now).rfind(|echo| {
                Some(&echo.command) == relay.asked.command()
                    && ask.seq < echo.seq
                    // Where the concierge does not listen, a stop would go unheard.
                    && cx.policy().concierge_hears_in(&echo.room)
                    && echo.precedes(yes.seq, &yes.message.room, yes.at)
            })
        });
        let action_charge = match relay.asked.verb() {
            Some(verb) => budget::charge(cx, Meter::Action(verb.clone()))?,
            None => Charge::Uncapped,
        };
        Ok(Self {
            ask_is_spent: is_marked(ask.as_ref().map(|ask| Key::Asked(ask.seq)))?,
            yes_is_spent: is_marked(yes.as_ref().map(|yes| Key::Affirmed(yes.seq)))?,
            relay_charge: budget::charge(cx, Meter::Relays)?,
            action_charge,
            cx,
            relay,
            ask,
            yes,
            echo,
        })
    }

    /// The checks that apply, in order. Only those up to the first failure mean anything.
    pub(super) fn checks(&self) -> impl Iterator<Item = Checked> {
        CHECKS.iter().filter_map(|Check { code, claim, holds }| {
            holds(self).map(|passed| Checked { code: *code, claim: Cow::Borrowed(claim), passed })
        })
    }

    /// The stop that has withdrawn the yes, or the ask if there is no yes.
    fn stop(&self) -> Option<Seq> {
        let (state, ask, command) = (self.cx.state, self.ask.as_ref()?, self.command()?);
        let Some((yes, echo)) = self.yes.as_ref().zip(self.echo) else {
            return ask.stopped(self.cx, command);
        };
        let last = state.echoes.last_stop.max(echo.last_stop);
        if echo.is_called_off || last >= yes.seq || echo.stopped_at.secs() > yes.at.secs() {
            return Some(last);
        }
        // The agent may have echoed it in another room than the asker's.
        state.stop_after(command, &ask.message.room, echo.seq, yes.at)
    }

    fn command(&self) -> Option<&Command> {
        self.relay.asked.command()
    }

    fn ask_reading(&self) -> Option<&Reading> {
        match &self.relay.origin {
            Cited::Recorded(_) => self.ask.as_ref().map(|ask| &ask.message.reading),
            Cited::Unrecorded(reading) => Some(reading),
        }
    }

    fn yes_reading(&self) -> Option<&Reading> {
        self.yes.as_ref().map(|yes| &yes.message.reading)
    }

    fn ask_is_for_command(&self) -> bool {
        self.ask.as_ref().is_some_and(|Sent { message, .. }| {
            may_answer(self.cx.policy(), message)
                && matches!(&message.reading.intent, Intent::Asks(asked) if Some(asked) == self.command())
        })
    }

    fn offers_yes(&self) -> bool {
        self.relay.affirmation.is_some()
    }

    fn is_gated(&self) -> bool {
        self.command().is_none_or(|command| self.cx.policy().gate(&command.verb).is_some())
    }

    /// A recoverable verb needs one too, if its asker is not one of its approvers.
    fn needs_yes(&self) -> bool {
        let may_approve =
            |command: &Command| self.cx.policy().may_approve(&command.verb, &self.relay.sender);
        self.is_gated() || !self.command().is_some_and(may_approve)
    }
}

/// The checks made on a relay request, ending with the one that failed, if any did.
pub(crate) fn examine(cx: Context, relay: &Relay) -> Result<Vec<Checked>> {
    let mut checks: Vec<Checked> = Case::gather(cx, relay)?.checks().collect();
    if let Some(failed) = checks.iter().position(|check| !check.passed) {
        checks.truncate(failed + 1);
    }
    Ok(checks)
}

/// The stop behind a refusal as withdrawn.
pub(crate) fn withdrawing_stop(cx: Context, relay: &Relay) -> Result<Option<Seq>> {
    Ok(Case::gather(cx, relay)?.stop())
}
