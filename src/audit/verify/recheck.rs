//! The part of a verification that makes every reading, decision and cache again.

use std::hash::{BuildHasher, RandomState};

use super::{RestingCommand, Verification, push_bounded};
use crate::{
    Error, Policy, Result, Seq,
    audit::{
        Replay,
        replayer::{Decided, Replayer},
        reread::{reader_versions, reread},
        scan::Cached,
    },
    event::{DelegationFact, Fact, Outcome, Record},
    read::{self, desk::Claim},
    store::{Blocks, Span},
};

/// The messages of a chunk whose texts give their readings. Another core finds them in advance,
/// under the policy that it expects to be in force.
#[derive(Default)]
pub(super) struct WellRead {
    policy_seq: Seq,
    first: Seq,
    is_well_read: Vec<bool>,
}

impl WellRead {
    pub(super) fn among(records: &[Record], (policy_seq, policy): (Seq, Policy)) -> Self {
        let is_well_read = |record: &Record| {
            record.event.utterance().zip(record.text()).is_some_and(|(said, text)| {
                let (reading, stop) =
                    read::message_and_stop(text, Some(said.to.as_str()), policy.vocabulary());
                reading == said.reading && stop.as_ref() == record.event.stop()
            })
        };
        let first = records.first().map(Record::seq).unwrap_or_default();
        // Before the first policy is known, the work would be wasted.
        let records = if policy_seq == Seq(0) { &[] } else { records };
        Self { policy_seq, first, is_well_read: records.iter().map(is_well_read).collect() }
    }

    fn has(&self, seq: Seq, policy_seq: Seq) -> bool {
        let index = seq.0.wrapping_sub(self.first.0) as usize;
        policy_seq == self.policy_seq && self.is_well_read.get(index) == Some(&true)
    }
}

#[derive(Default)]
pub(super) struct Recheck {
    pub well_read: WellRead,
    replay: Replay,
    /// A keyed sum over the index's entries, less those that the events call for.
    index_balance: u64,
    hasher: RandomState,
}

impl Recheck {
    pub(super) fn new(blocks: &Blocks) -> Result<Self> {
        let mut recheck = Self::default();
        blocks.each_index_entry(|entry| {
            recheck.index_balance =
                recheck.index_balance.wrapping_add(recheck.hasher.hash_one(entry));
        })?;
        Ok(recheck)
    }

    pub(super) fn commit(&mut self, found: &mut Verification, decided: &Decided) -> Result<()> {
        self.replay.compare(&decided.input.event, &decided.recorded, decided.replayed, false);
        found.decisions = self.replay.decisions;
        if let Some(divergence) = self.replay.divergences.pop() {
            found.add_problem(format!(
                "event {} has outcomes that the rules do not give ({})",
                divergence.seq, divergence.summary
            ));
        }
        self.readings(found, decided);
        check_card(found, decided)?;
        check_kin(found, decided)?;
        note_resting_commands(found, decided)
    }

    fn readings(&mut self, found: &mut Verification, Decided { input, state, .. }: &Decided) {
        let seq = input.seq();
        let versions = input.event.fact().map(|fact| reader_versions(fact, &state.policy));
        let versions = versions.unwrap_or_default();
        if let Some((named, due)) = versions.iter().find(|(named, due)| named != due) {
            return found.add_problem(format!(
                "event {seq} names reader version {named}, and its policy reads with version {due}"
            ));
        }
        if versions.is_empty() {
            return;
        }
        if input.texts.iter().any(Option::is_none) {
            found.unchecked.without_text += 1;
        } else if !self.well_read.has(seq, state.policy_seq) && reread(&mut (*input).clone(), state)
        {
            found.add_problem(format!("event {seq} has a reading that its text does not give"));
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        match self.index_balance {
            0 => Ok(()),
            _ => Err(Error::damaged("the index is not what the events give")),
        }
    }

    /// `show`, `query` and the gate itself rely on the caches, so a forged one matters.
    pub(super) fn caches(&mut self, replayer: &mut Replayer, cached: &Cached) -> Result<()> {
        let mut unsealed = std::mem::take(&mut replayer.unsealed);
        replayer.records().iter().for_each(|record| unsealed.add(record));
        let expected = unsealed.caches(&replayer.state);
        replayer.unsealed = unsealed;
        for term in expected.terms {
            self.index_balance =
                self.index_balance.wrapping_sub(self.hasher.hash_one(term.entry(cached.block)));
        }
        if (&expected.snapshot, &expected.archive, Span::of(replayer.records()))
            != (&cached.snapshot, &cached.archive, cached.span)
        {
            return Err(Error::damaged(format!(
                "the caches at event {} are not what its events give",
                cached.span.last
            )));
        }
        Ok(())
    }
}

/// The rules never see text, so they take the write path's word that an action is its card's.
fn check_card(
    found: &mut Verification,
    Decided { input, state, past, .. }: &Decided,
) -> Result<()> {
    if let Some(Fact::Delegation(DelegationFact::Authorize {
        card: Some(card),
        is_cards_action: true,
        ..
    })) = input.event.fact()
        && state.delegations.cards.contains_key(card)
        && input.text().zip(past.record(card.0)?.text()).is_some_and(|(own, cards)| own != cards)
    {
        let seq = input.seq();
        found.add_problem(format!("event {seq} uses {card} for another action than its own"));
    }
    Ok(())
}

/// The same goes for a teaching that repeats or contradicts a memory.
fn check_kin(found: &mut Verification, Decided { input, past, .. }: &Decided) -> Result<()> {
    let kin = input.event.desk_fact().and_then(|fact| fact.teaching()).map(|(_, kin)| kin);
    let Some((words, kin)) = input.taught().zip(kin) else {
        return Ok(());
    };
    let (seq, claim) = (input.seq(), Claim::new(words));
    for kin in kin {
        let is_borne_out = |old| claim.contradicts(&Claim::new(old)) == Some(kin.contradicts);
        let is_earlier = (Seq(1)..seq).contains(&kin.id.0);
        if !is_earlier || !past.record(kin.id.0)?.taught().is_none_or(is_borne_out) {
            found.add_problem(format!("event {seq} relates to {} as their texts do not", kin.id));
        }
    }
    Ok(())
}

fn note_resting_commands(found: &mut Verification, decided: &Decided) -> Result<()> {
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
