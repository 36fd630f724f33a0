//! Reading a recorded input's text again, with the readers of a policy.

use crate::{
    event::{Body, Cited, DeskFact, ExtensionFact, Fact, Form, Record, StopMessage, Utterance},
    ledger::read_speech,
    read,
    rules::{Policy, State},
};

/// For each of an input's readings: the version of the readers that it names, and the one that
/// reads under this policy.
pub(super) fn reader_versions(fact: &Fact, policy: &Policy) -> Vec<(u16, u16)> {
    let of = |cited: &Cited| match cited {
        Cited::Unrecorded(reading) => Some(reading.reader),
        Cited::Recorded(_) => None,
    };
    let named = match fact {
        Fact::Say(speech) => vec![speech.reading.reader],
        Fact::Propose { origin, .. } => of(origin).into_iter().collect(),
        Fact::Relay(relay) => {
            let yes = relay.affirmation.as_ref().and_then(|yes| of(&yes.message));
            of(&relay.origin).into_iter().chain(yes).collect()
        }
        Fact::Desk(DeskFact::Request(enquiry)) => vec![enquiry.reading.reader],
        Fact::Desk(DeskFact::Teach { reading, .. }) => {
            return vec![(reading.reader, read::desk::VERSION)];
        }
        Fact::Desk(DeskFact::Attempt { error, .. } | DeskFact::Output { error, .. }) => {
            return error.iter().map(|error| (error.reader, read::desk::VERSION)).collect();
        }
        _ => fact.utterance().map(|message| message.reading.reader).into_iter().collect(),
    };
    named.into_iter().map(|version| (version, policy.rules().reader())).collect()
}

/// Replaces the readings in a record's event, and says whether any changed. Those of erased text
/// stay as they are. `state` is the one just before it.
///
/// The record's bytes and hash no longer describe it afterwards.
pub(super) fn reread(record: &mut Record, state: &State) -> bool {
    let now = record.event.recorded_at;
    let Body::Input(input) = &mut record.event.body else { return false };
    let vocabulary = state.policy.vocabulary();
    let mut texts = record.texts.iter().map(|text| text.as_ref().map(|text| text.words.as_str()));
    let mut reread_claim = |cited: &mut Cited| match cited {
        Cited::Unrecorded(reading) => {
            let text = texts.next().flatten();
            text.is_some_and(|text| replace(&mut **reading, read::message(text, None, vocabulary)))
        }
        Cited::Recorded(_) => false,
    };
    match &mut input.fact {
        Fact::Propose { origin, .. } => reread_claim(origin),
        Fact::Relay(relay) => {
            reread_claim(&mut relay.origin)
                | relay.affirmation.as_mut().is_some_and(|yes| reread_claim(&mut yes.message))
        }
        fact @ (Fact::Message(_) | Fact::Extension(ExtensionFact::Message(_))) => {
            let reread =
                texts.next().flatten().and_then(|text| with_new_reading(fact, text, state));
            reread.is_some_and(|reread| replace(fact, reread))
        }
        // An `echo` has no text of its own, and is read as an empty one.
        Fact::Say(speech) => {
            let text = texts.next().unwrap_or(Some(""));
            text.is_some_and(|text| replace(&mut speech.reading, read_speech(state, text, now)))
        }
        Fact::Desk(fact) => {
            texts.next().flatten().is_some_and(|text| reread_desk(fact, text, state))
        }
        _ => false,
    }
}

fn with_new_reading(fact: &Fact, text: &str, state: &State) -> Option<Fact> {
    let old = fact.utterance()?;
    let (reading, stop) =
        read::message_and_stop(text, Some(old.to.as_str()), state.policy.vocabulary());
    let utterance = Utterance { reading, ..old.clone() };
    Some(match fact.stop_message().filter(|message| message.form != Form::Text) {
        Some(&StopMessage { form, about, .. }) => {
            StopMessage { utterance, stop, form, about }.into()
        }
        None => Fact::message(utterance, stop),
    })
}

fn reread_desk(fact: &mut DeskFact, text: &str, State { policy, .. }: &State) -> bool {
    match fact {
        DeskFact::Request(enquiry) => replace(
            &mut *enquiry.reading,
            read::desk::request(text, &policy.desk().menu(), policy.vocabulary()),
        ),
        DeskFact::Teach { reading, .. } => replace(reading, read::desk::taught(text)),
        DeskFact::Attempt { error: Some(error), .. }
        | DeskFact::Output { error: Some(error), .. } => replace(error, read::desk::error(text)),
        _ => false,
    }
}

fn replace<T: PartialEq>(old: &mut T, new: T) -> bool {
    let differs = *old != new;
    *old = new;
    differs
}
