//! What `verify` checks of an input besides its outcomes: that its texts give its readings.

use crate::{
    Result,
    domains::{
        State,
        common::{Fact, FactKind, Outcome, Record, Weftlog},
        gate::read::message_and_stop,
        policy::Policy,
        requests::{Call, recheck_message, reread_message},
    },
    engine::{Decided, InputCheck, RestingCommand, Seq, Source, Verification, push_bounded},
};

#[derive(Clone)]
pub(crate) struct ReadingCheck {
    /// The policy that is expected to be in force, and the event that applied it.
    policy: Policy,
    policy_seq: Seq,
    first: Seq,
    /// For each event from `first` on, whether it is a message or a call whose text gives its reading.
    is_well_read: Vec<bool>,
}

impl InputCheck<Weftlog> for ReadingCheck {
    fn new(state: &State) -> Self {
        let (policy, policy_seq) = (state.policy.clone(), state.policy_seq);
        Self { policy, policy_seq, first: Seq(0), is_well_read: Vec::new() }
    }

    fn prepare(&mut self, chunk: &[Record]) {
        // Before the first policy is known, the work would be wasted.
        if self.policy_seq == Seq(0) {
            return;
        }
        let is_well_read = |record: &Record| {
            if let Some(call) = record.event.fact().and_then(Fact::extension::<Call>) {
                return call.read_again(record, &self.policy).as_ref() == Some(call);
            }
            record.event.utterance().zip(record.text()).is_some_and(|(said, text)| {
                let (reading, stop) =
                    message_and_stop(text, Some(said.to.as_str()), self.policy.vocabulary());
                let request = record.event.fact().and_then(Fact::request_message);
                let is_import = record.event.input().is_some_and(|it| it.source == Source::Import);
                reading == said.reading
                    && stop.as_ref() == record.event.stop()
                    && (is_import
                        || reread_message(request, said, text, &self.policy).as_ref() == request)
            })
        };
        self.first = chunk.first().map(Record::seq).unwrap_or_default();
        self.is_well_read = chunk.iter().map(is_well_read).collect();
    }

    fn check(&self, found: &mut Verification, decided: &Decided<Weftlog>) -> Result<()> {
        let Some(fact) = decided.input.event.fact() else { return Ok(()) };
        self.check_readings(found, fact, decided);
        fact.recheck(found, decided)?;
        let Decided { input, state, past, .. } = decided;
        if recheck_message(input, state, *past, |seq| past.record(seq))? {
            found.add_problem(format!(
                "event {} is counted as a yes to another call than it names",
                input.seq()
            ));
        }
        note_resting_commands(found, decided)
    }
}

impl ReadingCheck {
    fn check_readings(&self, found: &mut Verification, fact: &Fact, decided: &Decided<Weftlog>) {
        let Decided { input, state, .. } = decided;
        let (seq, versions) = (input.seq(), fact.reader_versions(&state.policy));
        if let Some((named, due)) = versions.iter().find(|(named, due)| named != due) {
            return found.add_problem(format!(
                "event {seq} names reader version {named}, and its policy reads with version {due}"
            ));
        }
        if versions.is_empty() {
            return;
        }
        let is_known = state.policy_seq == self.policy_seq
            && self.is_well_read.get(seq.0.wrapping_sub(self.first.0) as usize) == Some(&true);
        if input.texts.iter().any(Option::is_none) {
            found.unchecked.without_text += 1;
        } else if !is_known && fact.reread(input, state).is_some_and(|reread| reread != *fact) {
            found.add_problem(format!("event {seq} has a reading that its text does not give"));
        }
    }
}

fn note_resting_commands(found: &mut Verification, decided: &Decided<Weftlog>) -> Result<()> {
    if found.unchecked.without_text == 0 {
        return Ok(());
    }
    for outcome in decided.replayed {
        let Outcome::CommandAccepted { id, command, warrant } = outcome else { continue };
        let mut rests_on = Vec::new();
        for word in warrant.words() {
            let message = decided.past.record(word.message)?;
            if message.text().is_none() {
                rests_on.push(word.message);
            }
        }
        rests_on.sort();
        rests_on.dedup();
        if !rests_on.is_empty() && decided.state.policy.gate(&command.verb).is_some() {
            let resting = RestingCommand { id: *id, command: command.to_string(), rests_on };
            push_bounded(&mut found.unchecked.commands, resting);
        }
    }
    Ok(())
}
