//! Stops, drops and the other extensions, in words.

use crate::event::{
    CalledOff, ExtensionOutcome, Force, Form, Reached, Stop, StopMessage, StopName,
};

pub(super) fn outcome(outcome: &ExtensionOutcome) -> String {
    match outcome {
        ExtensionOutcome::CalledOff(off) => called_off(off),
        ExtensionOutcome::Dropped(it) => {
            format!("`{}` (command {}) is dropped: {}", it.command, it.id, it.reason.words())
        }
        ExtensionOutcome::Aborting(it) => {
            format!("`{}` (command {}) is to be ended", it.command, it.id)
        }
        ExtensionOutcome::TurnsSpent(it) => {
            format!("the room is told that all {} turns of {} are used", it.cap, it.day)
        }
        ExtensionOutcome::NothingRevoked(it) => {
            format!("{}'s revocation names nothing in force", it.sender)
        }
    }
}

fn called_off(off: &CalledOff) -> String {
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

pub(super) fn reading(stop: &Stop) -> String {
    if stop.names.is_empty() {
        if stop.otherwise == Force::Answer { "a no" } else { "a stop" }.into()
    } else {
        format!("a stop of {}", names(&stop.names))
    }
}

/// How it arrived, unless that was as text.
pub(super) fn form(message: &StopMessage) -> String {
    match (message.form, message.about) {
        (Form::Text, _) => String::new(),
        (Form::Aside, _) => " (a caption, an edit or an emote)".into(),
        (Form::Reaction, Some(about)) => format!(" (a reaction to event {about})"),
        (Form::Reaction, None) => " (a reaction)".into(),
    }
}
