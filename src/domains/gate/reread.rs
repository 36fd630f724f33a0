//! Making the readings of the gate's inputs again, for `verify` and what-ifs.

use super::{
    events::{Cited, ExtendedMessage, Form, Speech, Utterance},
    intake::read_speech,
    read,
};
use crate::{
    domains::{
        State,
        common::{Fact, Record},
        policy::Policy,
        requests,
    },
    engine::Source,
};

pub(crate) fn reader_versions(fact: &Fact, policy: &Policy) -> Vec<(u16, u16)> {
    let of = |cited: &Cited| match cited {
        Cited::Unrecorded(reading) => Some(reading.reader),
        Cited::Recorded(_) => None,
    };
    let named = match fact {
        Fact::Message(message) => [Some(message.reading.reader), None],
        Fact::Say(speech) => [Some(speech.reading.reader), None],
        Fact::Propose { origin, .. } => [of(origin), None],
        Fact::Relay(relay) => {
            [of(&relay.origin), relay.affirmation.as_ref().and_then(|yes| of(&yes.message))]
        }
        _ => [None, None],
    };
    named.into_iter().flatten().map(|version| (version, policy.rules().reader())).collect()
}

pub(crate) fn reread_fact(fact: &Fact, record: &Record, state: &State) -> Option<Fact> {
    let mut texts = (0..record.texts.len()).map(|slot| record.text_at(slot));
    let mut reread_claim = |cited: &mut Cited| {
        if let Cited::Unrecorded(reading) = cited
            && let Some(text) = texts.next().flatten()
        {
            **reading = read::message(text, None, state.policy.vocabulary());
        }
    };
    Some(match fact {
        Fact::Message(message) => reread_message(message, None, record, state)?,
        Fact::Propose { sender, origin } => {
            let mut origin = origin.clone();
            reread_claim(&mut origin);
            Fact::Propose { sender: sender.clone(), origin }
        }
        Fact::Relay(relay) => {
            let mut relay = relay.clone();
            reread_claim(&mut relay.origin);
            relay.affirmation.iter_mut().for_each(|yes| reread_claim(&mut yes.message));
            Fact::Relay(relay)
        }
        Fact::Say(speech) => {
            // An `echo` has no text of its own, and is read as an empty one.
            let text = if record.texts.is_empty() { "" } else { record.text()? };
            let reading = read_speech(state, text, record.event.recorded_at);
            Fact::Say(Speech { reading, ..speech.clone() })
        }
        _ => return None,
    })
}

pub(super) fn reread_message(
    old: &Utterance,
    extended: Option<&ExtendedMessage>,
    record: &Record,
    state: &State,
) -> Option<Fact> {
    let (text, is_live) = (record.text()?, record.event.input()?.source != Source::Import);
    let (reading, stop) =
        read::message_and_stop(text, Some(old.to.as_str()), state.policy.vocabulary());
    let utterance = Utterance { reading, ..old.clone() };
    let (form, about) = extended.map_or((Form::Text, None), |it| (it.form, it.about));
    let thread = extended.and_then(|it| it.thread.clone());
    let old = extended.and_then(|it| it.request.as_ref());
    let request =
        is_live.then(|| requests::reread_message(old, &utterance, text, &state.policy)).flatten();
    Some(match form {
        Form::Text if request.is_none() && thread.is_none() => Fact::message(utterance, stop),
        _ => ExtendedMessage { utterance, stop, form, about, request, thread }.into(),
    })
}
