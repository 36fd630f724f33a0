//! The links from an ask to its result, and the one at which a refused command broke.

use maud::{Markup, html};

use super::{
    super::parts::{self, Tone},
    Scene,
};
use crate::{
    domains::{
        audit::Step,
        common::{Code, Fact, Outcome, Row},
        gate::{Cited, Relay, Route},
    },
    engine::{Sender, Seq},
    text::escape,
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

fn link(role: &'static str, tone: Tone, seq: Option<Seq>, note: impl ToString) -> Link {
    Link { role, tone, seq, note: note.to_string() }
}

/// One for each relay request, and each command that a person typed.
pub(super) fn chains(steps: &[Step]) -> Vec<Chain> {
    let chain_at = |(index, Step { event: row, .. }): (usize, &Step)| {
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
                let typed = link("Typed", Tone::Good, Some(warrant.request), &warrant.asker.sender);
                (Some(command), vec![typed], warrant.request)
            }
            _ => return None,
        };
        links.extend(from_the_gate(request, &steps[index..]));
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
    let refusal = outcomes.find_map(|row| match row.outcome()? {
        Outcome::RelayRefused { code, .. } | Outcome::BudgetRefused { code, .. } => Some(*code),
        _ => None,
    });
    let is_blamed = |role| refusal.is_some_and(|code| blamed(code) == role);
    let tone = |role| if is_blamed(role) { Tone::Bad } else { Tone::Good };
    let cited = |role, sender: &Sender, message: &Cited| match message.seq() {
        Some(seq) => link(role, tone(role), Some(seq), sender),
        None => link(role, Tone::Bad, None, "never sent"),
    };
    let missing = |role| is_blamed(role).then(|| link(role, Tone::Bad, None, "none"));
    let is_its_echo = |row: &&Row| matches!(row.outcome(), Some(Outcome::Echoed { command, .. }) if Some(command) == relay.asked.command());
    let echo = steps[..index].iter().map(|step| &step.event).rfind(is_its_echo);
    let echo = echo.map(|row| link("Echo", tone("Echo"), Some(row.seq()), "by the agent"));
    let yes = relay.affirmation.as_ref().map(|yes| cited("Yes", &yes.sender, &yes.message));
    let verdict = match refusal {
        Some(code) => link("Relay", Tone::Bad, Some(request), code),
        None => link("Relay", Tone::Good, Some(request), "accepted"),
    };
    let ask = cited("Ask", &relay.sender, &relay.origin);
    [Some(ask), echo.or(missing("Echo")), yes.or(missing("Yes")), Some(verdict)]
        .into_iter()
        .flatten()
        .collect()
}

/// What the daemon and the executor did with a request, as far as `later` tells.
fn from_the_gate(request: Seq, later: &[Step]) -> Vec<Link> {
    let (mut nonce, mut result, mut accepted) = (None, None, None);
    for row in later.iter().map(|step| &step.event) {
        let at = Some(row.seq());
        let ended = |tone, note: &dyn ToString| Some(link("Result", tone, at, note.to_string()));
        match row.outcome() {
            Some(Outcome::NonceIssued { warrant, .. }) if warrant.request == request => {
                nonce = Some(link("Nonce", Tone::Waiting, at, "not confirmed"));
            }
            Some(Outcome::NonceRedeemed { request: own, sender, .. }) if *own == request => {
                nonce = Some(link("Nonce", Tone::Good, at, sender));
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
                                svg.tie.broken[link.tone == Tone::Bad || next.tone == Tone::Bad] aria-hidden="true" {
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
