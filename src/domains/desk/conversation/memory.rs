//! Teaching, recalling and forgetting, in words.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Desk, Reply, outcomes, reply::RecalledMemory, unexpected, wording};
use crate::{
    Result,
    domains::{
        common::{Ledger, Receipt, Verdict},
        desk::{
            events::{DeskOutcome, MemoryId, Scope},
            intake::DeskAsk,
            read,
            rules::Guest,
        },
        policy::Policy,
    },
    text::words::{is_in, split, stem},
};

impl Desk<'_> {
    pub(crate) fn teach(&mut self, text: String, scope: Option<Scope>) -> Result<Verdict<Reply>> {
        match self.submit(DeskAsk::Teach { text, scope })? {
            Ok(receipt) => self.confirmation(&receipt)?.map(Ok).ok_or_else(unexpected),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// The one line that confirms a teaching, if the receipt has one.
    pub(super) fn confirmation(&mut self, receipt: &Receipt) -> Result<Option<Reply>> {
        let Some((id, mut reply)) = confirmation(receipt).and_then(|it| Some((it.id?, it))) else {
            return Ok(None);
        };
        let (record, policy) = (self.ledger.records().get(id.0)?, self.ledger.policy()?);
        if record.taught().is_some_and(|words| sounds_like_a_control(words, &policy)) {
            reply.text += " It is only a note: the gate enforces only the policy.";
        }
        Ok(Some(reply))
    }

    pub(crate) fn recall(&mut self, words: String) -> Result<Reply> {
        let has_subject = read::rank(&words, &[""]).is_some();
        let (_, DeskOutcome::Recalled { memories, .. }) = self.record(DeskAsk::Recall { words })?
        else {
            return Err(unexpected());
        };
        let session = self.ledger.session()?;
        let guest = Guest::of(&session.past(), &self.sender)?;
        let known: BTreeMap<_, _> = session
            .state()
            .desk
            .known_to(&self.sender, &guest)
            .map(|(id, it)| (id, it.clone()))
            .collect();
        let (mut records, mut lines, mut rows) = (self.ledger.records(), Vec::new(), Vec::new());
        for (id, memory) in memories.iter().filter_map(|id| known.get_key_value(id)) {
            let record = records.get(id.0)?;
            let Some(text) = record.taught() else { continue };
            let whose = match memory.scope {
                Scope::User => "your preference",
                Scope::Project => "project convention",
                Scope::Conversation => "this conversation",
            };
            lines.push(format!("{id} ({whose}): {}", wording::one_line(text)));
            rows.push(RecalledMemory { memory: memory.view(), id: *id, text: text.into() });
        }
        let text = match (lines.is_empty(), has_subject) {
            (true, true) => "I have nothing on that.".into(),
            (true, false) => "I have nothing remembered for you.".into(),
            (false, _) => lines.join("\n"),
        };
        Ok(Reply { memories: Some(rows), ..Reply::new(text) })
    }

    pub(crate) fn forget(&mut self, id: MemoryId) -> Result<Verdict<Reply>> {
        let verdict = self.submit(DeskAsk::Forget { id, as_operator: self.is_for_anyone })?;
        Ok(verdict.map(|_| Reply { id: Some(id), ..Reply::new("Forgotten.") }))
    }

    /// "Forget mem-12", or "forget that I prefer tabs". It never guesses between memories.
    pub(super) fn forget_in_words(&mut self, text: &str) -> Result<Verdict<Reply>> {
        // An id in a sentence reaches no further than the speaker's own words could.
        self.is_for_anyone = false;
        let last = text.split_whitespace().last().unwrap_or_default().trim_end_matches(['.', '!']);
        if let Some(id) = last.parse().ok().filter(|_| last.starts_with("mem-")) {
            return self.forget(id);
        }
        let (ids, texts): (Vec<_>, Vec<_>) =
            self.ledger.records().known_to(&self.sender)?.into_iter().unzip();
        let found = read::rank(text, &texts).unwrap_or_default();
        match found.iter().filter(|it| it.has_every_word).collect::<Vec<_>>()[..] {
            [only] => Ok(self.forget(ids[only.index])?.map(|reply| Reply {
                text: format!("Forgotten: “{}”.", wording::excerpt(&texts[only.index])),
                ..reply
            })),
            _ => {
                let recalled = self.recall(text.into())?;
                let text = format!(
                    "I have forgotten nothing. Name one memory, as in “forget mem-12”.\n{}",
                    recalled.text
                );
                Ok(Ok(Reply { text, ..recalled }))
            }
        }
    }
}

/// Whether someone could take it that the gate will now hold the agent to this.
fn sounds_like_a_control(text: &str, policy: &Policy) -> bool {
    const LIMITS: &str = "freeze frozen never must only no not dont cannot cant forbid forbidden ban banned block blocked \
        allow allowed approval approvals approve approved require requires need needs";
    const ACTS: &str = "deploy deployment release ship merge push delete drop rollback migrate restart prod production";
    let words = split(text);
    let is_act = |word: &String| {
        let is_verb = |name: &str| name.parse().is_ok_and(|verb| policy.knows(&verb));
        ACTS.split(' ').any(|act| stem(act) == stem(word))
            || is_verb(word)
            || is_verb(word.trim_end_matches('s'))
    };
    words.iter().any(|word| is_in(LIMITS, word)) && words.iter().any(is_act)
}

fn confirmation(receipt: &Receipt) -> Option<Reply> {
    let (id, scope, is_new) = outcomes(receipt).find_map(|outcome| match outcome {
        DeskOutcome::Taught { id, scope, .. } => Some((id, scope, true)),
        DeskOutcome::Repeated { id, scope, .. } => Some((id, scope, false)),
        _ => None,
    })?;
    let superseded = outcomes(receipt).filter_map(|outcome| match outcome {
        DeskOutcome::Superseded { id, .. } => Some(id.to_string()),
        _ => None,
    });
    let superseded: Vec<String> = superseded.collect();
    let mut text = String::from(match (scope, is_new) {
        (Scope::User, true) => "Noted as your personal preference.",
        (Scope::User, false) => "I already have that as your personal preference.",
        (Scope::Project, true) => "Got it — recorded as a project convention.",
        (Scope::Project, false) => "I already have that as a project convention.",
        (Scope::Conversation, _) => {
            "Noted for this conversation; “remember that…” keeps it for good."
        }
    });
    if !superseded.is_empty() {
        text += &format!(" It supersedes what I had on that subject ({}).", superseded.join(", "));
    }
    Some(Reply {
        scope: Some(*scope),
        id: Some(*id),
        supersedes: Some(superseded),
        ..Reply::new(text)
    })
}

impl Ledger {
    /// Adds each memory's words to the `memory` projection, which has only their numbers.
    pub(crate) fn spell_out_memories(&mut self, projection: &mut Value) -> Result<()> {
        let mut records = self.records();
        for (id, row) in projection["memories"].as_object_mut().into_iter().flatten() {
            let MemoryId(seq) = id.parse()?;
            row["text"] = json!(records.get(seq)?.taught());
        }
        Ok(())
    }
}
