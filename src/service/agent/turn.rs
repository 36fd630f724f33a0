//! One turn with `propose` as its only judgement: listen, propose, act, and leave nothing pending.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::answers::stock_answer;
use crate::{
    Result,
    domains::{
        common::{
            Code, Heard, Key, Ledger, Outcome, Receipt, Refusal, Request, Verdict, is_marked,
            operations::Host,
        },
        gate::{
            Advice, Command, GateAsk, Ground, Meter, Proposal, Stance, Topic, Utterance, Verb,
            is_for_concierge, narrate_watches, prose, waiting,
        },
    },
    engine::Seq,
    service::host::Service,
};

/// What a turn did.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    pub turn: Option<String>,
    pub heard: u64,
    /// How many of those held no request.
    pub ignored: u64,
    /// The commands that passed the gate.
    pub relayed: Vec<String>,
    /// What weftlog said in the room.
    pub said: Vec<String>,
    /// The refusals along the way. That of the turn itself is not among them.
    pub refused: Vec<Code>,
}

impl Report {
    /// Submits a request, and notes what came of it.
    fn submit(
        &mut self,
        service: &mut Service,
        request: impl Into<Request>,
    ) -> Result<Verdict<Receipt>> {
        let verdict = service.submit(request.into())?;
        match &verdict {
            Ok(receipt) => self.said.extend(receipt.said()),
            Err(refusal) => self.refused.push(refusal.code),
        }
        Ok(verdict)
    }
}

/// An echo that waits for its yes.
struct Pending {
    command: Command,
    ask: Heard,
    echoed_at: Instant,
    echo: Seq,
    /// A yes that names no target has had its one answer.
    has_asked_again: bool,
}

pub(super) struct Turn {
    /// None if no message needed a turn, so that none was spent.
    id: Option<String>,
    pending: Vec<Pending>,
    has_echoed: bool,
}

impl Turn {
    /// Narrates, which needs no turn and so comes first, and then asks for one.
    pub(super) fn begin(service: &mut Service, report: &mut Report) -> Result<Verdict<Self>> {
        if !service.ledger.policy()?.concierge_is_on() {
            return Ok(Err(Refusal::new(Code::PersonaOff)));
        }
        service.tend_room()?;
        if let Err(lost) = service.require_room()? {
            return Ok(Err(lost));
        }
        if report.submit(service, GateAsk::Narrate(Topic::Digest))?.is_ok() {
            let narrated = narrate_watches(service, &mut report.said)?;
            report.refused.extend(narrated.err().map(|refusal| refusal.code));
        }
        let turn = |id| Self { id, pending: Vec::new(), has_echoed: false };
        if pass_over_chatter(service, report)? {
            return Ok(Ok(turn(None)));
        }
        let id = format!("tick-{}", service.ledger.head()?.next());
        let begun = service.submit(Request::begin_turn(&id))?;
        report.turn = begun.is_ok().then(|| id.clone());
        Ok(begun.map(|_| turn(Some(id))))
    }

    /// How much longer the newest echo may wait, given that each gets `limit`. `None` if none waits.
    pub(super) fn patience(&self, limit: Duration) -> Option<Duration> {
        self.pending.iter().map(|pending| limit.saturating_sub(pending.echoed_at.elapsed())).max()
    }

    pub(super) fn is_listening(&self) -> bool {
        self.id.is_some()
    }

    /// Listens once, and acts on what it hears.
    pub(super) fn step(
        &mut self,
        service: &mut Service,
        report: &mut Report,
        wait: Duration,
    ) -> Result<()> {
        if self.id.is_none() {
            return Ok(());
        }
        match waiting::wait_for_message(service, wait)? {
            // Once the turn is over, a message is left for whoever has the next.
            Ok(true) if self.is_open(&mut service.ledger)? => self.listen(service, report)?,
            Ok(_) => {}
            // The room may be back before an echo runs out of time.
            Err(Refusal { code: code @ Code::TransportUnavailable, .. }) => {
                report.refused.push(code)
            }
            Err(refusal) => {
                report.refused.push(refusal.code);
                return self.drop_pending(service, report, "I cannot listen for a yes", |_| true);
            }
        }
        if !self.is_open(&mut service.ledger)? {
            return self.drop_pending(service, report, "my turn is over", |_| true);
        }
        let open = echoed(&mut service.ledger)?;
        self.drop_pending(service, report, "its echo is no longer open", |pending| {
            !open.contains(&pending.command)
        })
    }

    fn listen(&mut self, service: &mut Service, report: &mut Report) -> Result<()> {
        let Ok(receipt) = waiting::listen(service, Duration::ZERO)? else { return Ok(()) };
        let daemon = service.ledger.policy()?.chatops().persona.clone();
        let batch = receipt.heard();
        for heard in batch.iter().filter(|heard| heard.sender != daemon) {
            report.heard += 1;
            // The gate takes the same words to mean the latest message, so only that one counts.
            if batch.iter().any(|later| later.seq > heard.seq && later.id == heard.id) {
                continue;
            }
            if self.is_open(&mut service.ledger)? {
                self.handle(service, report, heard)?;
            } else {
                let apology = format!(
                    "{}, my turn ended before I got to your message. Please send it again.",
                    heard.sender
                );
                say(service, report, heard, apology)?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(
        mut self,
        service: &mut Service,
        report: &mut Report,
        why: &str,
    ) -> Result<()> {
        self.drop_pending(service, report, why, |_| true)?;
        // Another agent may have begun a turn since, and that one is not ours to end.
        if self.is_open(&mut service.ledger)? {
            report.submit(service, Request::end_turn())?.ok();
        }
        Ok(())
    }

    fn is_open(&self, ledger: &mut Ledger) -> Result<bool> {
        let now = ledger.now()?;
        Ok(ledger
            .session()?
            .state()
            .turns
            .open(now)
            .is_some_and(|turn| Some(turn.id.as_str()) == self.id.as_deref()))
    }

    fn handle(&mut self, service: &mut Service, report: &mut Report, heard: &Heard) -> Result<()> {
        let session = service.ledger.session()?;
        let is_answered = is_marked(&session.past(), &Key::Answered(heard.seq))?;
        let (policy, event) = (&session.state().policy, session.record(heard.seq)?.event);
        let is_no = event.utterance().is_some_and(|it| it.reading.reply.stance == Stance::No);
        let is_stop = is_no && self.has_echoed;
        // People talk among themselves while an echo is open, and each question is one of the says.
        let is_overheard = !self.pending.is_empty()
            && event.utterance().is_some_and(|it| !is_for_concierge(policy, it));
        if is_stop && !policy.rules().stops_reach_commands() {
            self.drop_pending(service, report, "someone said no", |pending| {
                pending.echo < heard.seq
            })?;
        }
        if let Some(command) = stopped_ask(&mut service.ledger, heard)? {
            return decline(service, report, heard, &command, Code::OriginWithdrawn);
        }
        if let Some(answer) = answer_for(&mut service.ledger, heard)? {
            return self.say_keeping_echoes(service, report, heard, answer);
        }
        let Ok(receipt) = report.submit(service, Request::propose(heard.message()))? else {
            return Ok(());
        };
        let Some(Outcome::Proposed(Proposal { proposal, command, ground, .. })) =
            receipt.outcomes().next()
        else {
            return Ok(());
        };
        match (proposal, command, ground) {
            (Advice::Relay, Some(command), _) => self.relay(service, report, command, heard, None),
            (Advice::Confirmable, Some(command), _) => self.echo(service, report, command, heard),
            (_, _, Some(Ground::Answers(command))) => {
                self.take_yes(service, report, command, heard)
            }
            (Advice::Clarify, _, Some(Ground::Unclear(_) | Ground::Injection(_)))
                if is_overheard =>
            {
                report.ignored += 1;
                Ok(())
            }
            (Advice::Clarify, _, Some(ground)) if !is_answered && !is_stop => {
                self.clarify(service, report, ground, heard)
            }
            (Advice::Ignore, _, None) if !is_answered && !is_stop => {
                report.ignored += 1;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn clarify(
        &mut self,
        service: &mut Service,
        report: &mut Report,
        ground: &Ground,
        unclear: &Heard,
    ) -> Result<()> {
        // That question is a new echo, which gets its own time.
        if let Ground::Unnamed(command) = ground
            && let Some(pending) = self.pending.iter_mut().find(|it| it.command == *command)
        {
            if std::mem::replace(&mut pending.has_asked_again, true) {
                report.ignored += 1;
                return Ok(());
            }
            pending.echoed_at = Instant::now();
        }
        let question = prose::clarification(&service.ledger.policy()?, ground);
        self.say_keeping_echoes(service, report, unclear, question)
    }

    fn say_keeping_echoes(
        &mut self,
        service: &mut Service,
        report: &mut Report,
        answering: &Heard,
        body: String,
    ) -> Result<()> {
        let before = echoed(&mut service.ledger)?;
        say(service, report, answering, body)?;
        // Offering a target as a choice voids its echo, which should not cost anyone their request.
        let after = echoed(&mut service.ledger)?;
        let is_voided =
            |it: &mut Pending| before.contains(&it.command) && !after.contains(&it.command);
        let voided: Vec<Pending> = self.pending.extract_if(.., is_voided).collect();
        voided.iter().try_for_each(|it| self.echo(service, report, &it.command, &it.ask))
    }

    fn echo(
        &mut self,
        service: &mut Service,
        report: &mut Report,
        command: &Command,
        ask: &Heard,
    ) -> Result<()> {
        if is_at_its_cap(&mut service.ledger, command)? {
            return decline(service, report, ask, command, Code::DailyActionsExhausted);
        }
        self.pending.retain(|pending| pending.command != *command);
        // One target can have one echo, or a bare "yes api" would not say which command it meant.
        let is_rival = |pending: &Pending| pending.command.target() == command.target();
        self.drop_pending(service, report, "a later request has the same target", is_rival)?;
        let (verb, arg, room) =
            (command.verb.to_string(), command.arg.clone(), Some(ask.room.clone()));
        match report.submit(service, GateAsk::Echo { verb, arg, room })? {
            Ok(receipt) => {
                let (command, ask) = (command.clone(), ask.clone());
                self.pending.push(Pending {
                    command,
                    ask,
                    echoed_at: Instant::now(),
                    echo: receipt.head(),
                    has_asked_again: false,
                });
                self.has_echoed = true;
                Ok(())
            }
            Err(refusal) => say(service, report, ask, prose::not_done(command, &refusal)),
        }
    }

    fn take_yes(
        &mut self,
        service: &mut Service,
        report: &mut Report,
        command: &Command,
        yes: &Heard,
    ) -> Result<()> {
        self.forget_stopped(&mut service.ledger)?;
        let is_doubt_survived = service.ledger.policy()?.rules().stops_reach_commands();
        let is_answered = |pending: &Pending| pending.command == *command && pending.echo < yes.seq;
        let Some(index) = self.pending.iter().position(is_answered) else { return Ok(()) };
        // A refusal would spend the ask, while the right person may be about to answer.
        let rehearsal = self.relay_request(command, &self.pending[index].ask, Some(yes)).dry_run();
        let may_get_another = |code| match code {
            Code::AuthorizationNotApprover | Code::AuthorizationSamePerson => true,
            // A doubtful no takes back a yes, and leaves the echo open.
            Code::AuthorizationWithdrawn => is_doubt_survived,
            _ => false,
        };
        if let Err(Refusal { code, .. }) = service.submit(rehearsal)?
            && may_get_another(code)
        {
            return say(
                service,
                report,
                yes,
                format!("That yes does not count: {}. I am still waiting.", code.reason()),
            );
        }
        let ask = self.pending.remove(index).ask;
        self.relay(service, report, command, &ask, Some(yes))
    }

    fn relay_request(&self, command: &Command, ask: &Heard, yes: Option<&Heard>) -> Request {
        Request::relay(
            self.id.as_deref().unwrap_or_default(),
            command.verb.name(),
            command.arg.as_deref(),
            ask.message(),
            yes.map(Heard::message),
        )
    }

    fn relay(
        &self,
        service: &mut Service,
        report: &mut Report,
        command: &Command,
        ask: &Heard,
        yes: Option<&Heard>,
    ) -> Result<()> {
        let last_word = yes.unwrap_or(ask);
        if yes.is_none() && self.needs_its_relays(&mut service.ledger)? {
            let line =
                format!("{}, I am waiting for a yes. Please ask again after that.", ask.sender);
            return say(service, report, ask, line);
        }
        let receipt = match report.submit(service, self.relay_request(command, ask, yes))? {
            Ok(receipt) => receipt,
            Err(refusal) => {
                return say(service, report, last_word, prose::not_done(command, &refusal));
            }
        };
        report.relayed.push(command.to_string());
        let Some(nonce) = receipt.nonce() else { return Ok(()) };
        let line = prose::nonce_passed_on(&service.ledger.policy()?, &last_word.sender, &nonce);
        say(service, report, last_word, line)
    }

    /// Whether the turn has only the relays that its echoes will need.
    fn needs_its_relays(&self, ledger: &mut Ledger) -> Result<bool> {
        let (now, session) = (ledger.now()?, ledger.session()?);
        let budget = session.state().budget_report(&session.past(), now)?;
        let left = budget.relays_max_per_turn.saturating_sub(budget.relays_this_turn);
        Ok(!self.pending.is_empty() && left as usize <= self.pending.len())
    }

    /// The daemon has told the room of these.
    fn forget_stopped(&mut self, ledger: &mut Ledger) -> Result<()> {
        let echoes = &ledger.session()?.state().echoes.recent;
        let latest = |it: &Pending| echoes.iter().rfind(|echo| echo.command == it.command);
        self.pending.retain(|pending| !latest(pending).is_some_and(|echo| echo.is_called_off));
        Ok(())
    }

    /// Saying so names the target, which voids the echo.
    fn drop_pending(
        &mut self,
        service: &mut Service,
        report: &mut Report,
        why: &str,
        is_dropped: impl Fn(&Pending) -> bool,
    ) -> Result<()> {
        self.forget_stopped(&mut service.ledger)?;
        let policy = service.ledger.policy()?;
        let mut dropped = self.pending.extract_if(.., |pending| is_dropped(pending));
        dropped.try_for_each(|pending| {
            say(service, report, &pending.ask, prose::dropped(&policy, &pending.command, why))
        })
    }
}

/// Takes the waiting messages that need no turn, such as thanks or an ask that cannot be granted. Says
/// whether there were some, and are no others.
fn pass_over_chatter(service: &mut Service, report: &mut Report) -> Result<bool> {
    let mut has_taken = false;
    loop {
        let now = service.ledger.now()?;
        let Ok(peeked) = service.submit(Request::listen().dry_run())? else { return Ok(false) };
        if peeked.events().is_empty() {
            return Ok(has_taken);
        }
        // They may be the answers that another agent's turn is waiting for.
        if service.ledger.session()?.state().awaits_answer(now) {
            return Ok(false);
        }
        let mut answers = Vec::new();
        for heard in peeked.heard() {
            match need_of(service, heard)? {
                Need::Turn => return Ok(false),
                Need::Nothing => {}
                need => answers.push((heard, need)),
            }
        }
        // The handle has held the ledger since it looked, so these are the same messages.
        if service.submit(Request::listen().expect_head(peeked.head()))?.is_err() {
            return Ok(false);
        }
        report.heard += peeked.heard().len() as u64;
        report.ignored += (peeked.heard().len() - answers.len()) as u64;
        for (heard, need) in answers {
            match need {
                Need::Answer(command, code) => decline(service, report, heard, &command, code)?,
                Need::Words(words) => say(service, report, heard, words)?,
                Need::Nothing | Need::Turn => {}
            }
        }
        has_taken = true;
    }
}

/// What a message needs of the bot.
enum Need {
    Nothing,
    /// Only to be told that its command is refused.
    Answer(Command, Code),
    /// Only to be told this.
    Words(String),
    Turn,
}

fn need_of(service: &mut Service, heard: &Heard) -> Result<Need> {
    if let Some(command) = stopped_ask(&mut service.ledger, heard)? {
        return Ok(Need::Answer(command, Code::OriginWithdrawn));
    }
    if let Some(answer) = answer_for(&mut service.ledger, heard)? {
        return Ok(Need::Words(answer));
    }
    let is_answered = is_marked(&service.ledger.session()?.past(), &Key::Answered(heard.seq))?;
    let receipt = service.submit(Request::propose(heard.message()).dry_run())?.ok();
    let Some(Outcome::Proposed(proposed)) = receipt.as_ref().and_then(|it| it.outcomes().next())
    else {
        return Ok(Need::Turn);
    };
    Ok(match (proposed.proposal, &proposed.command) {
        (Advice::Ignore, _) => Need::Nothing,
        (Advice::Clarify, _) if is_answered => Need::Nothing,
        (Advice::Relay | Advice::Confirmable, Some(command))
            if is_at_its_cap(&mut service.ledger, command)? =>
        {
            Need::Answer(command.clone(), Code::DailyActionsExhausted)
        }
        _ => Need::Turn,
    })
}

fn answer_for(ledger: &mut Ledger, heard: &Heard) -> Result<Option<String>> {
    let session = ledger.session()?;
    let (policy, event) = (&session.state().policy, session.record(heard.seq)?.event);
    let asks_nothing = |it: &&Utterance| {
        is_for_concierge(policy, it)
            && it.reading.command().is_none()
            && it.reading.reply.stance != Stance::Yes
    };
    Ok(event.utterance().filter(asks_nothing).and_then(|_| stock_answer(policy, &heard.body)))
}

/// The command that a message asks for, if a stop has come since.
fn stopped_ask(ledger: &mut Ledger, heard: &Heard) -> Result<Option<Command>> {
    let session = ledger.session()?;
    let event = session.record(heard.seq)?.event;
    let Some((message, at)) = event.utterance().zip(event.input().map(|it| it.at)) else {
        return Ok(None);
    };
    let is_stopped = |command: &&Command| {
        let stops = &session.state().stops;
        command.verb != Verb::Status
            && stops
                .after(command, &message.room, heard.seq, at.unwrap_or(event.recorded_at))
                .is_some()
    };
    let asked =
        message.reading.command().filter(|_| is_for_concierge(&session.state().policy, message));
    Ok(asked.filter(is_stopped).cloned())
}

fn is_at_its_cap(ledger: &mut Ledger, command: &Command) -> Result<bool> {
    let (now, session) = (ledger.now()?, ledger.session()?);
    session.state().is_spent(&session.past(), &Meter::Action(command.verb.clone()), now)
}

fn decline(
    service: &mut Service,
    report: &mut Report,
    ask: &Heard,
    command: &Command,
    code: Code,
) -> Result<()> {
    report.refused.push(code);
    say(service, report, ask, prose::not_done(command, &Refusal::new(code)))
}

/// The commands that have an open echo.
fn echoed(ledger: &mut Ledger) -> Result<Vec<Command>> {
    let now = ledger.now()?;
    Ok(ledger.session()?.state().open_echoes(now).map(|echo| echo.command.clone()).collect())
}

/// Speaks in the room of a message. If that is refused, there is no other way to tell anyone.
fn say(service: &mut Service, report: &mut Report, answering: &Heard, body: String) -> Result<()> {
    report.submit(service, GateAsk::Say { body, room: Some(answering.room.clone()) }).map(drop)
}
