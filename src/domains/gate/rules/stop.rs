//! What a stop, a retraction or a gap calls off. From rules version 2.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{
    concierge::{Echo, is_for_concierge},
    outbox::Order,
};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Context, Event, Fact, Key, Lookup, Outcome, mark},
        gate::events::{
            CalledOff, Command, DropReason, Force, Form, Intent, Reached, Room, Stance, Stop,
            StopName, Typed, Utterance, Verb, Warrant,
        },
        requests::{Ended, StoredRequest},
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// An ask from before the oldest of these counts as stopped.
const STOPS_KEPT: usize = 64;
const JOBS_NAMED_MAX: usize = 8;

/// The latest stops, which withdraw the asks that came before them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stops {
    recent: VecDeque<RecentStop>,
    forgotten: Seq,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecentStop {
    seq: Seq,
    said_at: Timestamp,
    names: Vec<StopName>,
    /// Set if it reaches all that is in its room.
    room: Option<Room>,
}

impl Stops {
    /// A stop for this command that came after a message, in the log or by the room's clock.
    pub(crate) fn after(
        &self,
        command: &Command,
        room: &Room,
        seq: Seq,
        at: Timestamp,
    ) -> Option<Seq> {
        let withdraws = |stop: &&RecentStop| {
            (stop.seq > seq || stop.said_at.secs() > at.secs())
                && (stop.room.as_ref() == Some(room)
                    || stop.names.iter().any(|it| it.covers(command)))
        };
        let found = self.recent.iter().find(withdraws).map(|stop| stop.seq);
        found.or((seq < self.forgotten).then_some(self.forgotten))
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) {
        if let Some(Fact::ClockCorrected {}) = event.fact() {
            self.recent.iter_mut().for_each(|it| it.said_at = it.said_at.min(event.recorded_at));
        }
        let Some(off) = event.outcome().and_then(Outcome::called_off) else { return };
        if off.is_told {
            mark(archive, Key::Answered(event.commit()));
        }
        if off.force == Force::Firm || !off.names.is_empty() {
            self.recent.push_back(RecentStop {
                seq: event.commit(),
                said_at: off.said_at.unwrap_or_default(),
                names: off.names.clone(),
                room: (off.force == Force::Firm).then(|| off.room.clone()),
            });
        }
        if self.recent.len() > STOPS_KEPT {
            self.forgotten = self.recent.pop_front().map(|it| it.seq).unwrap_or_default();
        }
    }
}

/// A command at some stage, with what a stop needs to know of it.
#[derive(Clone, Copy)]
enum Open<'a> {
    Echo(&'a Echo),
    Nonce(&'a Command, &'a Warrant),
    Waiting(&'a Order),
    Running(&'a Order),
    /// It is pending or approved, and stands for its waiting command too.
    Request(&'a StoredRequest),
}

impl<'a> Open<'a> {
    /// All that is open, given the commands that are waiting.
    fn all(cx: Context<'a>, waiting: &'a [Order], requests: &'a [StoredRequest]) -> Vec<Self> {
        let State { nonces, outbox, .. } = cx.state;
        let nonces = nonces.unredeemed.iter().filter(|it| cx.now <= it.expires_at);
        (cx.state.open_echoes(cx.now).map(Self::Echo))
            .chain(nonces.map(|it| Self::Nonce(&it.command, &it.warrant)))
            .chain(waiting.iter().filter(|it| it.command.request().is_none()).map(Self::Waiting))
            .chain(requests.iter().filter(|it| it.state(cx.now).is_open()).map(Self::Request))
            .chain(outbox.started.values().map(|(order, _)| Self::Running(order)))
            .collect()
    }

    fn command(self) -> &'a Command {
        match self {
            Self::Echo(Echo { command, .. }) | Self::Nonce(command, _) => command,
            Self::Waiting(order) | Self::Running(order) => &order.command,
            Self::Request(request) => &request.command,
        }
    }

    fn room(self) -> &'a Room {
        match self {
            Self::Echo(echo) => &echo.room,
            Self::Nonce(_, warrant) => &warrant.room,
            Self::Waiting(order) | Self::Running(order) => &order.warrant.room,
            Self::Request(request) => request.room(),
        }
    }

    fn is_in(self, room: &Room) -> bool {
        self.room() == room
            || matches!(self, Self::Request(it) if it.heard_in().any(|own| own == room))
    }

    fn warrant(self) -> Option<&'a Warrant> {
        match self {
            Self::Echo(_) | Self::Request(_) => None,
            Self::Nonce(_, warrant) => Some(warrant),
            Self::Waiting(order) | Self::Running(order) => Some(&order.warrant),
        }
    }

    /// `actions` shows both of a command's numbers.
    fn has_id(self, name: &StopName) -> bool {
        match self {
            Self::Waiting(order) | Self::Running(order) => {
                name.id().is_some_and(|id| id == order.id || id == order.accepted)
            }

            Self::Request(it) => name.id().is_some_and(|id| {
                id == it.id.0 || Some(id) == it.order() || Some(id) == it.accepted
            }),
            Self::Echo(_) | Self::Nonce(..) => false,
        }
    }

    fn rests_on(self, message: Seq) -> bool {
        self.warrant().is_some_and(|warrant| warrant.words().any(|word| word.message == message))
    }

    fn has_word_of(self, sender: &Sender) -> bool {
        matches!(self, Self::Echo(echo) if echo.affirmers.contains(sender))
            || matches!(self, Self::Request(it) if it.has_word_of(sender))
            || self.warrant().is_some_and(|it| it.words().any(|word| word.sender == *sender))
    }

    fn is_named(self, name: &StopName) -> bool {
        name.covers(self.command()) || self.has_id(name)
    }
}

/// What a message's stop came to.
#[derive(Default)]
pub(super) struct Heard {
    pub outcomes: Vec<Outcome>,
    /// The message was a stop and nothing else, so the daemon takes it for no command.
    pub is_settled: bool,
}

/// `at` is the room's time for the message. `answered` is what it does to the requests that it names.
pub(super) fn hear(
    cx: Context,
    fact: &Fact,
    message: &Utterance,
    at: Timestamp,
    answered: &[Outcome],
) -> Result<Heard> {
    let (policy, Utterance { sender, room, reading, .. }) = (cx.policy(), message);
    let of_nonce = cancelled_nonce(cx, message);
    let has_order = of_nonce.is_some() || fact.stop().is_some();
    if !(has_order || reading.reply.stance == Stance::No) || !policy.rules().stops_reach_commands()
    {
        return Ok(Heard::default());
    }
    // A doubt reaches no accepted command, and is too common to look through the outbox for.
    let waiting = if has_order { cx.state.outbox.all_waiting(cx.lookup)? } else { Vec::new() };
    let mut requests = if has_order { cx.state.requests.all_open(cx.lookup)? } else { Vec::new() };
    requests.retain(|it| {
        !answered.iter().filter_map(Outcome::extension::<Ended>).any(|own| own.request == it.id)
    });
    let mut open = Open::all(cx, &waiting, &requests);
    let Stop { names, otherwise } =
        of_nonce.clone().map_or_else(|| meaning(cx, fact, &open), Ok)?;
    let is_ask = fact.request_message().is_some_and(|it| it.call.is_some());
    let is_request = (reading.command().is_some() || is_ask) && of_nonce.is_none();
    let is_addressed = is_for_concierge(policy, message)
        || policy.is_for_requests(message)
        || reading.typed.is_some();

    // Whoever has a part in a command can take it back, even after leaving the allowlist.
    let is_allowed = policy.may_stop(sender);
    let is_heard_here = policy.concierge_hears_in(room)
        || policy.daemon_hears_in(room)
        || policy.hears_requests_in(room);
    open.retain(|it| (is_allowed || it.has_word_of(sender)) && (is_heard_here || it.is_in(room)));
    open.retain(|it| Some(it.command()) != reading.command());
    let (named, rest): (Vec<Open>, _) =
        open.into_iter().partition(|it| names.iter().any(|name| it.is_named(name)));
    let here: Vec<Open> = rest.into_iter().filter(|it| it.is_in(room)).collect();
    let is_asked = here.iter().any(|it| matches!(it, Open::Echo(echo) if !echo.has_yes()))
        || cx.state.awaits_answer_to_question_in(room, cx.now)
        || cx.state.delegations.has_new_hold_in(room, policy, cx.now);
    let force = match otherwise {
        _ if !named.is_empty() => Force::Nothing,
        Force::Answer if !is_asked => Force::Firm,
        force => force,
    };

    let mut off = called_off(DropReason::Stopped, room);
    (off.sender, off.said_at) = (Some(sender.clone()), Some(at.min(cx.now)));
    let is_reached = |it: &&Open| match force {
        // A bare no is no order, and must not end what others are still deciding on.
        Force::Firm => {
            otherwise == Force::Firm || !matches!(it, Open::Request(it) if !it.is_approved())
        }
        Force::Answer => matches!(it, Open::Echo(_) | Open::Nonce(..)),
        Force::Doubt => matches!(it, Open::Nonce(..)),
        Force::Nothing => false,
    };
    let dropped = end(&mut off, named.iter().chain(here.iter().filter(is_reached)));
    if force == Force::Doubt {
        let echoes = here.iter().filter_map(|it| match it {
            Open::Echo(echo) => Some(reached(echo.seq, *it)),
            _ => None,
        });
        off.doubted = echoes.collect();
    }
    let has_ended = !(off.echoes.is_empty() && off.nonces.is_empty() && dropped.is_empty());
    if is_allowed && is_heard_here {
        off.jobs = jobs(cx, &names, force, is_addressed);
        (off.names, off.force) = (names, force);
    }

    // A name that fits nothing may be a slip, and silence would pass for success.
    let has_missed = named.is_empty()
        && !off.names.is_empty()
        && !is_request
        && (!here.is_empty() || is_addressed && reading.intent == Intent::Nothing);
    let takes_back_a_yes = force == Force::Doubt
        && here.iter().any(|it| matches!(it, Open::Echo(echo) if echo.has_yes()));
    let is_too_late = !(off.running.is_empty() && off.jobs.is_empty());
    // What may have been meant as a stop must not leave a command waiting in silence.
    let leaves_waiting = matches!(off.force, Force::Doubt | Force::Answer)
        && here.iter().any(|it| {
            matches!(it, Open::Waiting(_))
                || matches!(it, Open::Request(it) if it.order().is_some())
        });
    let wants_an_answer = is_addressed && off.force == Force::Firm && otherwise == Force::Firm;
    off.is_told = has_ended
        || has_missed
        || takes_back_a_yes
        || !is_request && (is_too_late || leaves_waiting || wants_an_answer);

    // `cancel 65` is typed for a command's id or an issue's number, as well as for a job.
    let names_an_id = |it: &Open| off.names.iter().any(|name| it.has_id(name));
    let is_settled = match &reading.typed {
        _ if of_nonce.is_some() => has_ended,
        Some(Typed::Command(command)) => {
            command.verb == Verb::Cancel
                && off.names.iter().any(|name| name.may_be_id)
                && (has_ended || named.iter().any(names_an_id))
        }
        Some(Typed::Confirm(_)) | None => false,
        Some(_) => off.is_told,
    };
    off.is_told |= is_settled;
    let withdraws_asks = off.force == Force::Firm || !off.names.is_empty() && !is_request;
    if !(off.is_told || withdraws_asks || !off.doubted.is_empty()) {
        return Ok(Heard::default());
    }
    if is_request && off.force != Force::Firm {
        // What it asks for must outlive it, should the two be recorded out of order.
        off.said_at = None;
    }
    Ok(Heard { outcomes: outcomes(off, dropped), is_settled })
}

/// `cancel NONCE` calls off the command that waits for that nonce.
fn cancelled_nonce(cx: Context, message: &Utterance) -> Option<Stop> {
    let cancel = message.reading.command().filter(|it| it.verb == Verb::Cancel)?;
    let mut challenges = cx.state.nonces.unredeemed.iter();
    let challenge = challenges.find(|it| it.nonce.to_string() == cancel.target())?;
    Some(Stop { names: vec![StopName::of(&challenge.command)], otherwise: Force::Nothing })
}

/// A reaction is about what it is on.
fn meaning(cx: Context, fact: &Fact, open: &[Open]) -> Result<Stop> {
    let doubt = Stop { names: Vec::new(), otherwise: Force::Doubt };
    let Some(stop) = fact.stop() else { return Ok(doubt) };
    let Some(reaction) = fact.extended_message().filter(|it| it.form == Form::Reaction) else {
        return Ok(stop.clone());
    };
    let Some(about) = reaction.about.filter(|about| *about < cx.seq) else { return Ok(doubt) };
    let event = cx.lookup.event(about)?;
    let resting = open.iter().find(|it| it.rests_on(about)).map(|it| it.command());
    let names: Vec<StopName> = match (resting, event.as_ref().and_then(Event::fact)) {
        (Some(command), _) => vec![StopName::of(command)],
        (_, Some(Fact::Say(speech))) => {
            let asked = speech.echo.as_ref().and_then(|asked| asked.command());
            match asked.or(speech.reading.echoes.as_ref()) {
                Some(command) => vec![StopName::of(command)],
                None => return Ok(stop.clone()),
            }
        }
        (_, Some(Fact::Relay(relay))) => {
            relay.asked.command().map(StopName::of).into_iter().collect()
        }
        (_, Some(fact)) => fact
            .utterance()
            .into_iter()
            .flat_map(|message| {
                let Utterance { reading, .. } = message;
                let is_yes = reading.reply.stance == Stance::Yes;
                let answered = open
                    .iter()
                    .map(|it| it.command())
                    .filter(move |it| is_yes && reading.reply.names_only(it));
                reading.command().into_iter().chain(answered).map(StopName::of)
            })
            .collect(),
        (_, None) => Vec::new(),
    };
    Ok(if names.is_empty() { doubt } else { Stop { names, otherwise: Force::Nothing } })
}

/// The jobs that a stop names. For a plain one, it is those that began lately, or all if it is addressed.
fn jobs(cx: Context, names: &[StopName], force: Force, is_addressed: bool) -> Vec<Command> {
    let lately = cx.policy().concierge().max_message_age_secs;
    let running = cx.state.jobs.running.iter().rev().filter(|job| {
        names.iter().any(|name| name.covers(&job.command))
            || force == Force::Firm && (is_addressed || cx.now <= job.since.plus_secs(lately))
    });
    running.take(JOBS_NAMED_MAX).map(|job| job.command.clone()).collect()
}

/// An edit or a deletion takes back the ask, the yes or the confirm that the message was.
pub(crate) fn retract(cx: Context, message: Seq) -> Result<Vec<Outcome>> {
    if !cx.policy().rules().stops_reach_commands() {
        return Ok(Vec::new());
    }
    let waiting = cx.state.outbox.all_waiting(cx.lookup)?;
    let mut open = Open::all(cx, &waiting, &[]);
    open.retain(|it| it.rests_on(message));
    let Some(first) = open.first() else { return Ok(Vec::new()) };
    let mut off = CalledOff { is_told: true, ..called_off(DropReason::Retracted, first.room()) };
    let dropped = end(&mut off, &open);
    Ok(outcomes(off, dropped))
}

/// A stop may have been among what went unheard.
pub(crate) fn gap(cx: Context, room: &Room) -> Result<Vec<Outcome>> {
    gap_in(cx, room, |it| it.is_in(room))
}

/// Ends what is open in a room that is no longer heard. `told` is the room that hears of it.
pub(crate) fn leave_rooms(
    cx: Context,
    told: &Room,
    stays: impl Fn(&Room) -> bool,
) -> Result<Vec<Outcome>> {
    let is_left = |it: Open| {
        !stays(it.room()) || matches!(it, Open::Request(it) if !it.heard_in().all(&stays))
    };
    let outcomes = gap_in(cx, told, is_left)?;
    Ok(if outcomes.iter().filter_map(Outcome::called_off).any(|off| off.is_told) {
        outcomes
    } else {
        Vec::new()
    })
}

fn gap_in(cx: Context, room: &Room, is_reached: impl Fn(Open) -> bool) -> Result<Vec<Outcome>> {
    if !cx.policy().rules().stops_reach_commands() {
        return Ok(Vec::new());
    }
    let waiting = cx.state.outbox.all_waiting(cx.lookup)?;
    let requests = cx.state.requests.all_open(cx.lookup)?;
    let mut open = Open::all(cx, &waiting, &requests);
    open.retain(|it| is_reached(*it));
    let mut off = CalledOff { force: Force::Firm, ..called_off(DropReason::Gap, room) };
    off.is_told = open.iter().any(|it| !matches!(it, Open::Running(_)));
    let dropped = end(&mut off, &open);
    Ok(outcomes(off, dropped))
}

impl State {
    /// Like [`Stops::after`]. Leaving the room counts too, since a stop there would go unheard.
    pub(crate) fn stop_after(
        &self,
        command: &Command,
        room: &Room,
        seq: Seq,
        at: Timestamp,
    ) -> Option<Seq> {
        let left = self
            .delivery
            .left_after(room, seq)
            .filter(|_| self.policy.rules().stops_reach_commands());
        self.stops.after(command, room, seq, at).or(left)
    }

    /// Whether a nonce, or a command that has not finished, rests on this message.
    pub(crate) fn rests_on(&self, lookup: &Lookup, message: Seq) -> Result<bool> {
        let waiting = self.outbox.all_waiting(lookup)?;
        let orders = waiting.iter().chain(self.outbox.started.values().map(|(order, _)| order));
        let nonces = self.nonces.unredeemed.iter().map(|challenge| &challenge.warrant);
        let mut words = orders.map(|order| &order.warrant).chain(nonces).flat_map(Warrant::words);
        Ok(self.policy.rules().stops_reach_commands() && words.any(|word| word.message == message))
    }
}

fn called_off(reason: DropReason, room: &Room) -> CalledOff {
    let (names, echoes, doubted, nonces, running, jobs) = Default::default();
    CalledOff {
        reason,
        sender: None,
        room: room.clone(),
        said_at: None,
        names,
        force: Force::Nothing,
        echoes,
        doubted,
        nonces,
        running,
        jobs,
        is_told: false,
    }
}

fn reached(id: Seq, open: Open) -> Reached {
    Reached { id, command: open.command().clone() }
}

/// Lists each in `off`, and gives the drops of those that are waiting.
fn end<'a>(off: &mut CalledOff, open: impl IntoIterator<Item = &'a Open<'a>>) -> Vec<Outcome> {
    let mut dropped = Vec::new();
    for &it in open {
        match it {
            Open::Echo(echo) => off.echoes.push(reached(echo.seq, it)),
            Open::Nonce(_, warrant) => off.nonces.push(reached(warrant.request, it)),
            Open::Waiting(order) => dropped.push(order.dropped(off.reason)),
            Open::Request(request) => {
                dropped.extend(request.ended(off.reason, off.sender.as_ref()))
            }
            Open::Running(order) => off.running.push(reached(order.id, it)),
        }
    }
    dropped
}

fn outcomes(off: CalledOff, dropped: Vec<Outcome>) -> Vec<Outcome> {
    [off.into()].into_iter().chain(dropped).collect()
}
