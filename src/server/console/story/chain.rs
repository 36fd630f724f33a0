//! The links from an ask to its result, and the one at which a refused command broke.

use maud::{Markup, html};

use super::{
    super::parts::{self, Tone},
    Scene, request_chain,
};
use crate::{
    domains::{
        audit::Step,
        common::{Code, Fact, Outcome, Row},
        gate::{Cited, Relay, Route},
        requests::Opened,
    },
    engine::{Sender, Seq},
    text::escape,
    time::Timestamp,
};

pub(super) struct Link {
    pub role: &'static str,
    pub tone: Tone,
    /// `None` for a link that should be there, and is not.
    seq: Option<Seq>,
    note: String,
}

pub(super) struct Chain {
    command: Option<String>,
    links: Vec<Link>,
}

pub(super) fn link(role: &'static str, tone: Tone, seq: Option<Seq>, note: impl ToString) -> Link {
    Link { role, tone, seq, note: note.to_string() }
}

/// One for each request, each relay, and each command that a person typed.
pub(super) fn chains(steps: &[Step], now: Timestamp) -> Vec<Chain> {
    let chain_at = |(index, Step { event: row, .. }): (usize, &Step)| {
        if let Some(opened) = row.outcome().and_then(Outcome::extension::<Opened>) {
            let links = request_chain::links(opened, steps);
            return Some(Chain { command: Some(opened.command.to_string()), links });
        }
        let (command, mut links, request) = match (row.event().fact(), row.outcome()) {
            (Some(Fact::Relay(relay)), _) => {
                (relay.asked.command(), to_the_gate(relay, steps, index), row.seq())
            }
            (
                _,
                Some(
                    Outcome::NonceIssued { command, warrant, .. }
                    | Outcome::CommandAccepted { command, warrant, .. },
                ),
            ) if warrant.route == Route::Typed && warrant.confirmer.is_none() => {
                let typed = link(
                    "Typed",
                    Tone::Good,
                    Some(warrant.request),
                    speaker(&warrant.asker.sender, warrant.request, steps),
                );
                (Some(command), vec![typed], warrant.request)
            }
            _ => return None,
        };
        links.extend(from_the_gate(request, &steps[index..], now));
        Some(Chain { command: command.map(ToString::to_string), links })
    };
    steps.iter().enumerate().filter_map(chain_at).take(super::SCENES_MAX).collect()
}

/// The link that a refusal finds fault with, if it is about one.
fn blamed(code: Code) -> &'static str {
    match code {
        Code::AuthorizationNoEcho => "Echo",
        Code::SenderNotAllowed | Code::InjectionSuspected => "Ask",
        _ if code.as_str().starts_with("origin-") => "Ask",
        _ if code.as_str().starts_with("authorization-") => "Yes",
        _ => "Relay",
    }
}

/// `steps[index]` is the request.
fn to_the_gate(relay: &Relay, steps: &[Step], index: usize) -> Vec<Link> {
    let request = steps[index].event.seq();
    let outcomes = steps[index..].iter().map(|step| &step.event);
    let mut outcomes = outcomes.take_while(|row| row.event().commit() == request);
    let verdict = outcomes.find_map(|row| match row.outcome()? {
        Outcome::RelayRefused { code, .. } | Outcome::BudgetRefused { code, .. } => {
            Some(Err(*code))
        }
        Outcome::RelayAccepted { echo, .. } => Some(Ok(*echo)),
        _ => None,
    });
    let refusal = verdict.and_then(Result::err);
    let is_blamed = |role| refusal.is_some_and(|code| blamed(code) == role);
    // The gate stops at its first failure, so a link is good only if its last check was reached.
    let passed = |code| steps[index].checks.iter().any(|check| check.code == code && check.passed);
    let is_checked = |role| match role {
        _ if matches!(verdict, Some(Ok(_))) => true,
        "Ask" => passed(Code::OriginSpent),
        "Echo" => passed(Code::AuthorizationSpent),
        _ => passed(Code::AuthorizationNotApprover),
    };
    let judged = |role, seq, note: String| match (is_blamed(role), is_checked(role)) {
        (true, _) => link(role, Tone::Bad, Some(seq), note),
        (_, true) => link(role, Tone::Good, Some(seq), note),
        _ => link(role, Tone::Plain, Some(seq), format!("{note}; not checked")),
    };
    let cited = |role, sender: &Sender, message: &Cited| match message.seq() {
        Some(seq) => judged(role, seq, speaker(sender, seq, steps)),
        None => link(role, Tone::Bad, None, "never sent"),
    };
    let missing = |role| is_blamed(role).then(|| link(role, Tone::Bad, None, "none"));
    let is_its_echo = |row: &&Row| {
        let is_alike = matches!(row.outcome(), Some(Outcome::Echoed { command, .. }) if Some(command) == relay.asked.command());
        // A relay that needed no yes rests on no echo.
        is_alike && verdict != Some(Ok(None))
    };
    let echo = steps[..index].iter().map(|step| &step.event).rfind(is_its_echo);
    let echo = echo.map(|row| judged("Echo", row.seq(), "by the agent".into()));
    let yes = relay.affirmation.as_ref().map(|yes| cited("Yes", &yes.sender, &yes.message));
    let verdict = match refusal {
        Some(code) => link("Relay", Tone::Bad, Some(request), code),
        None => link("Relay", Tone::Good, Some(request), "accepted"),
    };
    let mut ask = cited("Ask", &relay.sender, &relay.origin);
    if steps[index].event.provenance.is_proposed_by_agent {
        let tone = if ask.tone == Tone::Bad { Tone::Bad } else { Tone::Warning };
        ask = Link {
            tone,
            note: format!("none; the agent proposed it, and cites {}", ask.note),
            ..ask
        };
    }
    [Some(ask), echo.or(missing("Echo")), yes.or(missing("Yes")), Some(verdict)]
        .into_iter()
        .flatten()
        .collect()
}

/// A sender, and who entered their message unless it came from the chat.
fn speaker(sender: &Sender, message: Seq, steps: &[Step]) -> String {
    let arrival =
        steps.iter().find(|step| step.event.seq() == message).and_then(|step| step.event.arrival());
    match arrival.filter(|arrival| arrival.entered_by().is_some()) {
        Some(arrival) => format!("{sender}, {arrival}"),
        None => sender.to_string(),
    }
}

/// What the daemon and the executor did with a request, as far as `later` tells.
fn from_the_gate(request: Seq, later: &[Step], now: Timestamp) -> Vec<Link> {
    let (mut nonce, mut result, mut accepted) = (None, None, None);
    for row in later.iter().map(|step| &step.event) {
        let at = Some(row.seq());
        let ended = |tone, note: &dyn ToString| Some(link("Result", tone, at, note.to_string()));
        match row.outcome() {
            Some(Outcome::NonceIssued { warrant, expires_at, .. })
                if warrant.request == request =>
            {
                let (tone, note) = if now > *expires_at {
                    (Tone::Bad, "expired, not confirmed")
                } else {
                    (Tone::Waiting, "not confirmed")
                };
                nonce = Some(link("Nonce", tone, at, note));
            }
            Some(Outcome::NonceRedeemed { request: own, sender, .. }) if *own == request => {
                nonce = Some(link(
                    "Nonce",
                    Tone::Good,
                    at,
                    speaker(sender, row.event().commit(), later),
                ));
            }
            Some(Outcome::CommandRefused { code, .. }) if row.event().commit() == request => {
                result = ended(Tone::Bad, code);
            }
            Some(Outcome::CommandAccepted { id, warrant, .. }) if warrant.request == request => {
                (accepted, result) = (Some(*id), ended(Tone::Waiting, &"accepted, no result"));
            }
            Some(Outcome::CommandStarted { id, .. }) if accepted == Some(*id) => {
                result = ended(Tone::Waiting, &"started, no result");
            }
            Some(Outcome::CommandFinished { id, result: how, .. }) if accepted == Some(*id) => {
                result = ended(Tone::of(&how.to_string()), how);
            }
            Some(outcome)
                if let Some(it) = outcome.dropped()
                    && accepted == Some(it.id) =>
            {
                result = ended(Tone::Bad, &format_args!("dropped: {}", it.reason));
            }
            Some(outcome)
                if let Some(off) = outcome.called_off()
                    && off.nonces.iter().any(|it| it.id == request) =>
            {
                nonce = Some(link("Nonce", Tone::Bad, at, off.reason));
            }
            Some(Outcome::StatusReported { request: own, .. }) if *own == request => {
                result = ended(Tone::Good, &"answered");
            }
            _ => {}
        }
    }
    nonce.into_iter().chain(result).collect()
}

impl Chain {
    pub(super) fn link_in(&self, scene: &Scene) -> Option<&Link> {
        self.links.iter().find(|link| link.seq.is_some_and(|seq| scene.holds(seq)))
    }

    /// Whether it has a link at or before this event, and one after.
    pub(super) fn runs_past(&self, event: Seq) -> bool {
        let seqs = || self.links.iter().filter_map(|link| link.seq);
        seqs().any(|seq| seq <= event) && seqs().any(|seq| seq > event)
    }

    pub(super) fn drawing(&self, scenes: &[Scene]) -> Markup {
        html! {
            section.card.chain {
                h2 {
                    @match &self.command {
                        Some(command) => code { (command) },
                        None => "No valid command",
                    }
                }
                ol {
                    @for (index, link) in self.links.iter().enumerate() {
                        @let scene = link.seq.and_then(|seq| scenes.iter().find(|scene| scene.holds(seq)));
                        li class=(link.tone) {
                            @if let Some(next) = self.links.get(index + 1) {
                                svg.tie.broken[[link, next].iter().any(|it| matches!(it.tone, Tone::Bad | Tone::Plain))] aria-hidden="true" {
                                    line x1="0" y1="0" x2="100%" y2="100%" {}
                                }
                            }
                            a href=[scene.map(|scene| format!("#e{}", scene.first().seq()))] {
                                (parts::icon(link.tone))
                                strong {
                                    (link.role)
                                    @if link.tone == Tone::Bad { span.unsighted { " (failed)" } }
                                }
                                span.note { (escape::html(&link.note)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
