//! The gate's events in words.

use super::{
    events::{
        Asked, CalledOff, Cited, ExtendedMessage, Force, Form, Ground, Intent, Meter, Reached,
        Reading, Route, Stance, Stop, StopName, Typed, Warrant,
    },
    prose,
};
use crate::{
    domains::{
        common::{
            Code, ERASED, Event, Fact, FactKind, Outcome, OutcomeKind, Row, describe::numbers,
        },
        delegation, requests,
    },
    engine::Sender,
};

pub(crate) fn input(row: &Row, fact: &Fact) -> String {
    let text = row.text().unwrap_or(ERASED);
    let actor = row.actor();
    let then = |text: &str| if text.is_empty() { String::new() } else { format!(": {text}") };
    let cited = |cited: &Cited, name: &str| match cited {
        Cited::Recorded(seq) => format!("event {seq}"),
        Cited::Unrecorded(_) => {
            let claimed = row.texts().find(|(own, _)| *own == name).and_then(|(_, text)| text);
            format!("\"{}\", never sent", claimed.unwrap_or(ERASED))
        }
    };
    match fact {
        Fact::Created { format, id, .. } => format!("{actor} made ledger {id}, format {format}"),
        Fact::PolicyApplied { .. } => match row.changes.as_deref() {
            None => format!("{actor} applied a policy"),
            Some([]) => format!("{actor} applied the same policy"),
            Some(changes) => format!("{actor} applied a policy: {}", changes.join("; ")),
        },
        Fact::Message(message) => said(row, &message.sender, &message.to),
        Fact::Posted(post) => said(row, &post.sender, &post.to),
        Fact::Note { topic } => match row.version() {
            Some(version) => format!("{topic}, version {version}: {text}"),
            None => format!("{topic}: {text}"),
        },
        Fact::BeginTurn { turn } => format!("the agent asks for turn {turn}"),
        Fact::EndTurn {} => "the agent ends its turn".into(),
        Fact::Listen {} => "the agent listens".into(),
        Fact::Propose { sender, origin } => {
            format!("the agent asks about {sender}'s message ({})", cited(origin, "body"))
        }
        Fact::Say(speech) => match &speech.echo {
            Some(echoed) => format!("the agent asks to echo {}", asked(echoed)),
            None => format!("the agent asks to say: {text}"),
        },
        Fact::Relay(relay) => {
            let yes = relay.affirmation.as_ref();
            let yes = yes.map(|yes| {
                format!(", with a yes from {} ({})", yes.sender, cited(&yes.message, "affirm_body"))
            });
            let (command, sender, origin) =
                (asked(&relay.asked), &relay.sender, cited(&relay.origin, "body"));
            format!("{command}, {} {sender} ({origin}){}", asker_role(row), yes.unwrap_or_default())
        }
        Fact::Claim { id, .. } => format!("{actor}'s executor takes command {id}"),
        Fact::Report { id, result } => {
            format!("{actor} reports command {id} as {result}{}", then(text))
        }
        Fact::ClockCorrected {} => format!("{actor} set the ledger's clock back to this time"),
        Fact::JobEnded { number, result } => format!("the job on #{number} ended: {result}"),
        Fact::WatchResolved { number, resolution } => {
            format!("#{number} {resolution}{}", then(text))
        }
        Fact::Narrate { .. } => "the daemon is asked to narrate".into(),
        Fact::Delegation(it) => it.describe(row),
        Fact::Mail(it) => it.describe(row),
        Fact::Desk(it) => it.describe(row),
        Fact::Room(it) => it.describe(row),
        Fact::Extension(it) => it.body().describe(row),
        Fact::Resumed {} => "the first write since this ledger was restored".into(),
        Fact::Erased { events, .. } => {
            format!("{actor} erased the text of {}: {text}", numbers(events))
        }
    }
}

pub(crate) fn outcome(row: &Row, outcome: &Outcome) -> String {
    let refused = |code: &Code| {
        let command = outcome.command().map(|command| format!("`{command}`: ")).unwrap_or_default();
        format!("{command}{code} — {}", code.reason())
    };
    match outcome {
        Outcome::TurnBegan { turn, expires_at } => format!("turn {turn}, until {expires_at}"),
        Outcome::TurnEnded { turn, reason } => format!("turn {turn}: {reason}"),
        Outcome::Debited { meter: counted, day, used, cap } => {
            format!("{} {used}/{cap} on {day}", meter(counted))
        }
        Outcome::BudgetRefused { code, meter: counted, cap } => {
            format!("{code} — the cap on {} is {cap}", meter(counted))
        }
        Outcome::Delivered { messages, .. } => format!("the agent heard {}", numbers(messages)),
        Outcome::Proposed(proposal) => match (&proposal.command, &proposal.ground) {
            (Some(command), _) => format!("{} `{command}`", proposal.proposal),
            (_, Some(Ground::Injection(shapes))) => {
                format!("{}: injection ({})", proposal.proposal, prose::shapes(shapes))
            }
            (_, Some(Ground::Unlisted)) => {
                format!("{}: the sender is off the allowlist", proposal.proposal)
            }
            _ => proposal.proposal.to_string(),
        },
        Outcome::SayAccepted { room, .. } => format!("to be said in {room}"),
        Outcome::Echoed { command, room, expires_at, .. } => {
            format!("`{command}` in {room}, open until {expires_at}")
        }
        Outcome::Affirmed { sender, command, .. } => format!("{sender} says yes to `{command}`"),
        Outcome::LateReply { sender, command, .. } => {
            format!("{sender}'s yes to `{command}` came too late")
        }
        Outcome::Voided { echoes, nonces } => {
            format!("what {} left open is void", numbers(&[&echoes[..], nonces].concat()))
        }
        Outcome::RelayAccepted { command, turn, .. } => {
            format!("`{command}` passes the gate in turn {turn}")
        }
        Outcome::NonceIssued { command, sender, expires_at, warrant, .. } => {
            format!(
                "`{command}` ({}) waits for {sender} to confirm by {expires_at}",
                people(row, warrant)
            )
        }
        Outcome::NonceRedeemed { command, sender, .. } => format!("{sender} confirms `{command}`"),
        Outcome::CommandAccepted { command, warrant, .. } => {
            format!("`{command}`: {}", people(row, warrant))
        }
        Outcome::Forwarded { command, warrant } => {
            format!("`{command}` goes to Loom's daemon: {}", people(row, warrant))
        }
        Outcome::CommandStarted { id, command, .. } => format!("`{command}` (command {id})"),
        Outcome::CommandFinished { command, result, .. } => format!("`{command}`: {result}"),
        Outcome::StatusReported { summary, .. } | Outcome::DigestNarrated { summary, .. } => {
            prose::summary(summary, row.recorded_at())
        }
        Outcome::WatchNarrated { number, resolution, .. } => format!("#{number} {resolution}"),
        Outcome::Delegation(it) => it.describe(row),
        Outcome::Mail(it) => it.describe(row),
        Outcome::Desk(it) => it.describe(row),
        Outcome::Extension(it) => it.body().describe(row),
        Outcome::SayRefused { code }
        | Outcome::RelayRefused { code, .. }
        | Outcome::CommandRefused { code, .. }
        | Outcome::Refused { code } => refused(code),
    }
}

fn asker_role(row: &Row) -> &'static str {
    if row.provenance.is_proposed_by_agent {
        "proposed by the agent, which cites"
    } else {
        "asked by"
    }
}

fn people(row: &Row, Warrant { route, asker, approver, confirmer, .. }: &Warrant) -> String {
    let asker = match route {
        Route::Typed => format!("typed by a person, {}", asker.sender),
        Route::Requested => format!("requested by {}", asker.sender),
        Route::Relayed if row.provenance.is_proposed_by_agent => {
            format!("{} {}", asker_role(row), asker.sender)
        }
        Route::Relayed => format!("relayed by the agent, asked by {}", asker.sender),
    };
    let last = if *route == Route::Requested { " last" } else { "" };
    let approver = approver.as_ref().map(|word| format!(", approved{last} by {}", word.sender));
    let confirmer = confirmer.as_ref().map(|word| format!(", confirmed by {}", word.sender));
    [Some(asker), approver, confirmer].into_iter().flatten().collect()
}

fn asked(asked: &Asked) -> String {
    match asked {
        Asked::Command(command) => format!("`{command}`"),
        Asked::Untypable(verb) => format!("`{verb}` with an argument that it does not take"),
        Asked::Confirm => "`confirm`".into(),
        Asked::NoVerb => "something that is no verb".into(),
    }
}

fn meter(meter: &Meter) -> String {
    match meter {
        Meter::Turns => "turns".into(),
        Meter::Relays => "relays this turn".into(),
        Meter::Says => "says this turn".into(),
        Meter::Narrations => "narrations".into(),
        Meter::Action(verb) => format!("`{verb}`"),
        Meter::Rule(name) => format!("the rule `{name}`"),
    }
}

/// What the readers took from a message.
pub(crate) fn describe_reading(reading: &Reading, event: &Event) -> String {
    if let Some(read) =
        event.fact().and_then(Fact::request_message).and_then(requests::prose::reading)
    {
        return read;
    }
    let own = match event.stop() {
        Some(stop) if reading.command().is_none() => stop_reading(stop),
        Some(stop) => format!("{}, and {}", stop_reading(stop), request_in(reading)),
        None => request_in(reading),
    };
    match &reading.delegation {
        Some(read) => format!("{}, and otherwise as {own}", delegation::describe::reading(read)),
        None => own,
    }
}

fn request_in(reading: &Reading) -> String {
    let Reading { intent, injection, reply, typed, .. } = reading;
    match (typed, intent, reply.stance) {
        (Some(Typed::Command(command)), ..) => format!("the command `{command}`"),
        (Some(Typed::Confirm(_)), ..) => "a confirm".into(),
        (Some(_), ..) => "nothing in the daemon's grammar".into(),
        _ if !injection.is_empty() => format!("an injection ({})", prose::shapes(injection)),
        (_, _, Stance::Yes) if reply.targets.is_empty() => "a yes that names no target".into(),
        (_, _, Stance::Yes) => format!("a yes to {}", reply.targets.join(" and ")),
        (_, Intent::Asks(command), _) => format!("a request for `{command}`"),
        (_, _, Stance::No) => "a no, wait or stop".into(),
        (_, Intent::Unclear(_), _) => "an unclear request".into(),
        (_, Intent::Nothing, _) => "no request".into(),
    }
}

pub(super) fn said(row: &Row, sender: &Sender, to: &Sender) -> String {
    let text = row.text().unwrap_or(ERASED);
    match to.as_str() {
        "*" => format!("{sender}: {text}"),
        to => format!("{sender} → {to}: {text}"),
    }
}

pub(super) fn called_off(off: &CalledOff) -> String {
    let part = |what: &str, list: &[Reached]| {
        let commands: Vec<String> = list.iter().map(|it| format!("`{}`", it.command)).collect();
        (!list.is_empty()).then(|| format!("; {what} {}", commands.join(", ")))
    };
    let opening = match (&off.sender, off.force) {
        (None, _) => off.reason.words().into(),
        (Some(sender), Force::Firm) => {
            format!("{sender} stops what has not started in {}", off.room)
        }
        (Some(sender), Force::Answer) => format!("{sender} answers no in {}", off.room),
        (Some(sender), Force::Doubt) => format!("{sender} may have said no in {}", off.room),
        (Some(sender), Force::Nothing) if off.names.is_empty() => {
            format!("{sender} takes back their own part")
        }
        (Some(sender), Force::Nothing) => format!("{sender} stops {}", names(&off.names)),
    };
    let parts = [
        Some(opening),
        part("it ends the echo of", &off.echoes),
        part("it takes back any yes to", &off.doubted),
        part("it voids the nonce for", &off.nonces),
        part("it is too late for", &off.running),
    ];
    parts.into_iter().flatten().collect()
}

fn names(names: &[StopName]) -> String {
    let name = |it: &StopName| {
        let verb = it.verb.iter().map(|verb| verb.name());
        format!("`{}`", verb.chain(it.target.as_deref()).collect::<Vec<_>>().join(" "))
    };
    names.iter().map(name).collect::<Vec<_>>().join(", ")
}

fn stop_reading(stop: &Stop) -> String {
    if stop.names.is_empty() {
        if stop.otherwise == Force::Answer { "a no" } else { "a stop" }.into()
    } else {
        format!("a stop of {}", names(&stop.names))
    }
}

/// How it arrived, unless that was as text.
pub(super) fn form(message: &ExtendedMessage) -> String {
    match (message.form, message.about) {
        (Form::Text, _) => String::new(),
        (Form::Aside, _) => " (a caption, an edit or an emote)".into(),
        (Form::Reaction, Some(about)) => format!(" (a reaction to event {about})"),
        (Form::Reaction, None) => " (a reaction)".into(),
    }
}
