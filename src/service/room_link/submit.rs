//! Requests that speak in a room, or act on what was said there. Each waits only for the rooms that it rests on.

use std::collections::BTreeSet;

use super::{RoomLink, link::Link};
use crate::{
    Result,
    adapters::room::with_stop_grace,
    domains::{
        Ask,
        common::{Code, Fact, Ledger, Outcome, Receipt, Refusal, Request, Verdict},
        gate::{Command, GateAsk, Room, Verb},
        policy::PolicyAsk,
        requests::{RequestsAsk, StoredRequest},
        room::{Grounds, RoomFact, Undelivered, describe::undelivered},
    },
    engine::{Role, Seq},
};

const NO_BRIDGE: &str = "no bridge is asking `weftlog serve` for posts, so a stop could go unheard";

fn unavailable(cause: Option<String>) -> Refusal {
    Refusal::new(Code::TransportUnavailable).because(cause)
}

impl RoomLink {
    /// Commits a request, with whatever it needs of the rooms before and after.
    pub(in crate::service) fn submit(
        &self,
        ledger: &mut Ledger,
        mut request: Request,
    ) -> Result<Verdict<Receipt>> {
        let may_speak = [Role::Operator, Role::Agent].contains(&ledger.caller.role);
        if may_speak && let Ask::Requests(RequestsAsk::Call(call)) = &request.ask {
            // A new link ends what is open, so it comes first. A server has made it.
            (!self.tended.is_empty()).then(|| self.attach(ledger)).transpose()?;
            if call.is_tool {
                return self.call_tool(ledger, request);
            }
        }
        if may_speak && matches!(request.ask, Ask::Policy(PolicyAsk::ApplyPolicy(..))) {
            return self.call_tool(ledger, request);
        }
        if !may_speak || !request.needs_the_room(|| Ok(ledger.policy()?.rules()))? {
            return ledger.submit(request);
        }
        self.attach(ledger)?;
        self.survey(ledger)?;
        if matches!(request.ask, Ask::Gate(GateAsk::Narrate(_)))
            && let Ok(rehearsed) = ledger.submit(request.clone().dry_run())?
            && rehearsed.events().is_empty()
        {
            return Ok(Ok(rehearsed));
        }
        if self.links.is_empty() {
            return ledger.submit(request);
        }
        request.has_caught_up = true;
        if matches!(request.ask, Ask::Gate(GateAsk::Claim { .. })) {
            return self.claim(ledger, request);
        }
        let links = self.serving(&rooms_spoken_in(ledger, &request)?);
        self.with_rooms(ledger, &links, Some(&[]), |ledger| self.speak(&links, ledger, request))
    }

    fn serving(&self, rooms: &BTreeSet<Room>) -> Vec<&Link> {
        self.links
            .iter()
            .map(|link| &**link)
            .filter(|link| link.name.is_none() || rooms.iter().any(|room| link.serves(room)))
            .collect()
    }

    /// Commits, and sends what that says. If the room is lost, the rules refuse.
    fn speak(
        &self,
        links: &[&Link],
        ledger: &mut Ledger,
        request: Request,
    ) -> Result<Verdict<Receipt>> {
        ledger.check_cancelled()?;
        let (known, is_narration) =
            (ledger.head()?, matches!(request.ask, Ask::Gate(GateAsk::Narrate(_))));
        let receipt = match ledger.submit(request)? {
            Ok(receipt) => receipt,
            Err(refusal) if refusal.code == Code::TransportUnavailable => {
                return Ok(Err(refusal.because(self.last_error())));
            }
            refused => return Ok(refused),
        };
        let delivered = with_stop_grace(ledger, |ledger| {
            links.iter().try_for_each(|link| link.deliver(ledger, known))
        });
        // What the daemon has taken goes ahead, so the caller must not be told that it failed.
        let is_taken = |outcome: &Outcome| {
            matches!(outcome, Outcome::CommandAccepted { .. } | Outcome::NonceIssued { .. })
        };
        let first = receipt.posts().next().filter(|_| !receipt.outcomes().any(is_taken));
        let Some((post, Some(Fact::Posted(posted)))) =
            first.map(|row| (row.seq(), row.event().fact()))
        else {
            return Ok(Ok(receipt));
        };
        let is_cut_off = delivered.is_err() || ledger.delivery()?.is_lost_in(&posted.room);
        // A narration is debited and crossed off, so it waits. The agent can say its words again.
        if is_cut_off
            && !is_narration
            && let Some(link) = links.first()
        {
            let given_up = RoomFact::NotSent { post, reason: Undelivered::Unreachable };
            ledger.on_own_behalf(|ledger| link.recorder(ledger).note(given_up))?;
        }
        delivered?;
        let delivery = ledger.delivery()?;
        let is_waiting = delivery
            .channel_to(&posted.room)
            .and_then(|it| it.oldest())
            .is_some_and(|it| it.post <= post);
        let message = match delivery.failure_of(post) {
            Some(reason) => format!("was not sent: {}", undelivered(reason)),
            None if is_waiting && is_cut_off => "will be sent once the room can be reached".into(),
            None => return Ok(Ok(receipt)),
        };
        let refusal = Refusal { seq: Some(post), ..Refusal::new(Code::TransportUnavailable) };
        Ok(Err(refusal.saying(format!("event {post} {message}")).because(self.last_error())))
    }

    /// Why a room is not worth trying now, for an approval that was given at this event.
    fn obstacle(&self, link: &Link, ledger: &Ledger, approval: Seq) -> Option<String> {
        // A server's worker tries a lost room again, so that no other room's command waits for that.
        let is_left_to_a_worker = self.tended.is_empty() && link.name.is_some();
        let outage = link.last_error().filter(|_| is_left_to_a_worker || link.is_backing_off());
        link.is_an_absent_bridge(ledger, approval).then(|| link.about(NO_BRIDGE)).or(outage)
    }

    /// Catches up and then claims, so that no command starts ahead of a stop that is in a room.
    fn claim(&self, ledger: &mut Ledger, request: Request) -> Result<Verdict<Receipt>> {
        ledger.caller.require(&[Role::Operator], "take a command")?;
        let Ask::Gate(GateAsk::Claim { executor, verbs, .. }) = request.ask.clone() else {
            return ledger.submit(request);
        };
        let (mut unheard, mut cause) = (Vec::new(), None);
        loop {
            // Executors poll, so a room is called only for a command, and not during a backoff.
            let Some((id, grounds)) = next_claim(ledger, verbs.as_deref(), &unheard)? else {
                return Ok(Err(if cause.is_some() {
                    unavailable(cause)
                } else {
                    Refusal::new(Code::OutboxEmpty)
                }));
            };
            let links = self.serving(&grounds.rooms);
            let mut failed =
                links.iter().find_map(|link| Some((link, self.obstacle(link, ledger, id)?)));
            if failed.is_none() {
                let claimed = self.with_rooms(ledger, &links, Some(&grounds.events), |ledger| {
                    ledger.check_cancelled()?;

                    // What was heard may have ended it, and the next one rests on other messages.
                    let is_next = next_claim(ledger, verbs.as_deref(), &unheard)?
                        .is_some_and(|(next, own)| next == id && own.events == grounds.events);
                    failed = links
                        .iter()
                        .filter(|_| is_next)
                        .find_map(|link| Some((link, link.last_error()?)));
                    let ask = GateAsk::Claim {
                        executor,
                        verbs: verbs.clone(),
                        unheard: self.others(&links),
                    };
                    (failed.is_none() && is_next)
                        .then(|| ledger.submit(Request { ask: ask.into(), ..request.clone() }))
                        .transpose()
                })?;
                if let Some(verdict) = claimed {
                    return Ok(verdict);
                }
            }
            match failed {
                Some((Link { name: Some(name), .. }, why)) => {
                    unheard.push(name.clone());
                    cause = Some(why);
                }
                Some((_, why)) => return Ok(Err(unavailable(Some(why)))),
                None => {}
            }
        }
    }

    /// The names of the rooms outside the ledger, but for these.
    fn others(&self, links: &[&Link]) -> Vec<Room> {
        self.links
            .iter()
            .filter(|link| links.iter().all(|it| it.name != link.name))
            .filter_map(|link| link.name.clone())
            .collect()
    }

    /// Catches up before a tool call uses an approval, so that none goes ahead of a no that is in a room.
    fn call_tool(&self, ledger: &mut Ledger, mut request: Request) -> Result<Verdict<Receipt>> {
        let verdict = ledger.submit(request.clone())?;
        let unheard = verdict
            .as_ref()
            .err()
            .filter(|it| it.code == Code::TransportUnavailable && !self.links.is_empty());
        let Some(id) = unheard.and_then(|it| it.request.clone()) else { return Ok(verdict) };
        let Some(approved) = StoredRequest::find(&ledger.session()?.past(), id.parse()?)? else {
            return Ok(verdict);
        };
        let refusal = |cause| Refusal { request: Some(id.clone()), ..unavailable(cause) };
        let (grounds, approval) = (approved.grounds(), approved.approval.unwrap_or(approved.id.0));
        let links = self.serving(&grounds.rooms);
        if let Some(cause) = links.iter().find_map(|link| self.obstacle(link, ledger, approval)) {
            return Ok(Err(refusal(Some(cause))));
        }
        request.has_caught_up = true;
        let verdict = self.with_rooms(ledger, &links, Some(&grounds.events), |ledger| {
            ledger.check_cancelled()?;
            ledger.submit(request)
        })?;
        Ok(verdict.map_err(|it| {
            if it.code == Code::TransportUnavailable { refusal(self.last_error()) } else { it }
        }))
    }
}

fn next_claim(
    ledger: &mut Ledger,
    verbs: Option<&[Verb]>,
    unheard: &[Room],
) -> Result<Option<(Seq, Grounds)>> {
    let (now, session) = (ledger.now()?, ledger.session()?);
    let next = session.state().next_claim(&session.past(), now, verbs, unheard)?;
    next.map(|order| Ok((order.id, order.grounds(&session.past())?))).transpose()
}

/// The rooms that the concierge would speak in, or that have an echo for a relay to answer.
fn rooms_spoken_in(ledger: &mut Ledger, request: &Request) -> Result<BTreeSet<Room>> {
    let (now, session) = (ledger.now()?, ledger.session()?);
    let state = session.state();
    Ok(match &request.ask {
        Ask::Gate(
            GateAsk::Say { room: Some(room), .. } | GateAsk::Echo { room: Some(room), .. },
        ) => [Room::normalised(room.trim())].into(),
        Ask::Gate(GateAsk::Say { .. }) => [state.room_for(None)].into(),
        Ask::Gate(GateAsk::Echo { verb, arg, .. } | GateAsk::Relay { verb, arg, .. }) => {
            let command = verb.parse().ok().and_then(|verb| Command::new(verb, arg.as_deref()));
            let echoed_in = state
                .open_echoes(now)
                .filter(|it| Some(&it.command) == command.as_ref())
                .map(|it| it.room.clone());
            echoed_in.chain([state.room_for(command.as_ref())]).collect()
        }
        _ => [state.default_room()].into(),
    })
}
