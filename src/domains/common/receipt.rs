//! What a caller gets back from the write path.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    code::Code,
    fact::Fact,
    machine::{Record, Session},
    outcome::Outcome,
    provenance::Provenance,
    row::Row,
    write::Written,
};
use crate::{
    Result,
    domains::{
        delegation::{DelegationFact, DelegationOutcome},
        gate::{Cited, prose},
        mail::MailOutcome,
        notes::{Message, Topic},
        requests::{self, Declined},
    },
    engine::{Seq, record_in},
};

/// The answer to a request that was understood: it was done, or it was refused.
pub type Verdict<T> = std::result::Result<T, Refusal>;

/// A request that was turned down. Unlike an [`Error`](crate::Error), it is the gate working.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// Which rule refused it.
    pub code: Code,
    /// The reason in words.
    pub message: String,
    /// The event that records it. A dry run has none, nor has a request that never reached the rules.
    pub seq: Option<Seq>,
    /// With `approval-required`, the card that an operator has to approve.
    pub card: Option<String>,
    /// The request that it is about, such as `req-12`.
    pub request: Option<String>,
    /// With `version-moved`, the version that the topic is at.
    pub version: Option<u64>,
    /// Whether something in the request was recorded as `[redacted]`.
    pub is_masked: bool,
}

impl Refusal {
    pub(crate) fn new(code: Code) -> Self {
        Self {
            code,
            message: code.reason().into(),
            seq: None,
            card: None,
            request: None,
            version: None,
            is_masked: false,
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut json = json!({"ok": false, "code": self.code, "message": self.message});
        self.seq.into_iter().for_each(|seq| json["seq"] = json!(seq));
        self.card.iter().for_each(|card| json["card"] = json!(card));
        self.request.iter().for_each(|request| json["request"] = json!(request));
        self.version.into_iter().for_each(|version| json["version"] = json!(version));
        self.is_masked.then(|| json["masked"] = true.into());
        json
    }

    pub(crate) fn because(self, cause: Option<String>) -> Self {
        let message = cause.iter().fold(self.message.clone(), |own, it| format!("{own}: {it}"));
        self.saying(message)
    }

    pub(crate) fn saying(self, message: String) -> Self {
        Self { message, ..self }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused ({}): {}", self.code, self.message)
    }
}

impl std::error::Error for Refusal {}

/// A message that `listen` delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Heard {
    /// Loom's id for it, which is the same for the same words from the same sender.
    pub id: String,
    /// Who sent it.
    pub sender: String,
    /// Its text, trimmed, without the leading mention.
    pub body: String,
    /// Its event.
    pub seq: Seq,
    /// The room that it was sent in.
    pub room: String,
}

impl Heard {
    /// The message, for naming it in [`Request::propose`](crate::Request::propose) or a relay.
    pub fn message(&self) -> Message {
        Message::new(&self.sender, &self.body)
    }
}

/// Computed for display only: stored, it would be an unsalted digest of erasable text.
pub(crate) fn message_id(sender: &str, body: &str) -> String {
    let sender = sender.trim().to_ascii_lowercase();
    hex::encode(
        &Sha256::new().chain_update(sender).chain_update([0]).chain_update(body).finalize()[..8],
    )
}

/// A request that was done, and is on disk.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    events: Vec<Row>,
    heard: Vec<Heard>,
    is_duplicate: bool,
    is_masked: bool,
    head: Seq,
}

impl Receipt {
    /// The input, its outcomes, and what was then said in the room.
    ///
    /// For a duplicate it is the earlier input. It is empty if there was nothing to record, as
    /// for a `listen` in a quiet room.
    pub fn events(&self) -> &[Row] {
        &self.events
    }

    /// Whether the key had been used for the same content, so that nothing was added.
    pub fn is_duplicate(&self) -> bool {
        self.is_duplicate
    }

    /// Whether something in the request was recorded as `[redacted]`.
    pub fn is_masked(&self) -> bool {
        self.is_masked
    }

    /// The ledger's last event, after this request.
    pub fn head(&self) -> Seq {
        self.head
    }

    /// What a `listen` delivered.
    pub fn heard(&self) -> &[Heard] {
        &self.heard
    }

    /// The nonce that a person has to confirm before the command is accepted.
    pub fn nonce(&self) -> Option<String> {
        self.outcomes().find_map(|outcome| match outcome {
            Outcome::NonceIssued { nonce, .. } => Some(nonce.to_string()),
            _ => None,
        })
    }

    /// The id and the command that an executor has taken.
    pub fn started(&self) -> Option<(Seq, String)> {
        self.outcomes().find_map(|outcome| match outcome {
            Outcome::CommandStarted { id, command, .. } => Some((*id, command.to_string())),
            _ => None,
        })
    }

    /// The input's number, or 0 if there was nothing to record.
    pub(crate) fn seq(&self) -> Seq {
        self.events.first().map(Row::seq).unwrap_or_default()
    }

    pub(crate) fn into_events(self) -> Vec<Row> {
        self.events
    }

    pub(crate) fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.events.iter().filter_map(Row::outcome)
    }

    /// What it caused to be said in the room.
    pub(crate) fn said(&self) -> impl Iterator<Item = String> {
        self.posts().filter_map(Row::text).map(Into::into)
    }

    pub(crate) fn posts(&self) -> impl Iterator<Item = &Row> {
        self.events.iter().filter(|row| matches!(row.event().fact(), Some(Fact::Posted(_))))
    }
}

impl Session {
    pub(super) fn receipt(&self, written: &Written, is_masked: bool) -> Result<Verdict<Receipt>> {
        let records: &[Record] = match written {
            Written::Staged(first) => &self.staged()[*first..],
            Written::Rehearsed(records) => records,
            Written::Duplicate(earlier) => std::slice::from_ref(earlier),
            Written::Idle => &[],
        };
        if let Written::Duplicate(earlier) = written
            && let Some(refusal) = self.refusal(&self.commit_from(earlier.seq())?)?
        {
            // A retry gets the answer that the first try got.
            return Ok(Err(refusal));
        }
        if let Some(mut refusal) = self.refusal(records)? {
            refusal.seq = refusal.seq.filter(|_| matches!(written, Written::Staged(_)));
            refusal.is_masked = is_masked;
            return Ok(Err(refusal));
        }
        let fetch = |seq| record_in(records, seq).cloned().map_or_else(|| self.record(seq), Ok);
        let mut events: Vec<Row> = records
            .iter()
            .map(|record| match record.event.outcome() {
                // It can rest on an old block, which is too slow to read for each answer.
                Some(Outcome::Delegation(DelegationOutcome::Authorized { .. })) => {
                    Ok(Row::bare(record.clone()))
                }
                _ => Row::new(record.clone(), fetch),
            })
            .collect::<Result<_>>()?;
        if let Some(first) = records.first()
            && let Some(topic) = first.event.topic()
        {
            let before = match written {
                Written::Staged(_) => {
                    Topic::find(&self.past(), topic)?.version - records.len() as u64
                }
                _ => self.version_before(topic, first.seq())?,
            };
            events
                .iter_mut()
                .zip(before + 1..)
                .for_each(|(row, version)| row.version = Some(version));
        }
        let mut heard = Vec::new();
        if let Some(Outcome::Delivered { messages, .. }) =
            records.get(1).and_then(|record| record.event.outcome())
        {
            for seq in messages {
                let row = Row::new(self.record(*seq)?, fetch)?;
                let body = row.record.spoken().or(row.text());
                heard.extend(row.sender().zip(body).map(|(sender, body)| Heard {
                    id: message_id(sender, body),
                    sender: sender.into(),
                    body: body.into(),
                    seq: *seq,
                    room: row.event().room().map(ToString::to_string).unwrap_or_default(),
                }));
            }
        }
        let is_duplicate = matches!(written, Written::Duplicate(_));
        Ok(Ok(Receipt { events, heard, is_duplicate, is_masked, head: self.head().seq }))
    }

    /// An input and its outcomes.
    fn commit_from(&self, input: Seq) -> Result<Vec<Record>> {
        let records = (input.0..=self.head().seq.0).map(|seq| self.record(Seq(seq)));
        records
            .take_while(|record| {
                record.as_ref().map_or(true, |record| record.event.commit() == input)
            })
            .collect()
    }

    /// A message is recorded whatever the daemon makes of it, so that is no refusal of the append.
    fn refusal(&self, records: &[Record]) -> Result<Option<Refusal>> {
        let fact = records.first().and_then(|record| record.event.fact());
        let refused =
            records.iter().find_map(|record| Some((record.seq(), record.event.outcome()?.code()?)));
        let Some((seq, code)) = refused.filter(|_| fact.and_then(Fact::utterance).is_none()) else {
            return Ok(None);
        };
        if let Some(declined) =
            records.iter().find_map(|it| it.event.outcome()?.extension::<Declined>())
        {
            let refusal = Refusal::new(code).saying(requests::explain(self, declined, true)?);
            let request = declined.request.map(|id| id.to_string());
            return Ok(Some(Refusal { seq: Some(seq), request, ..refusal }));
        }
        let suspect = match (fact, code) {
            (Some(Fact::Relay(relay)), Code::InjectionSuspected) => Some(&relay.origin),
            (Some(Fact::Relay(relay)), Code::AuthorizationInjectionSuspected) => {
                relay.affirmation.as_ref().map(|yes| &yes.message)
            }
            _ => None,
        };
        let shapes = match suspect {
            Some(Cited::Unrecorded(reading)) => Some(prose::shapes(&reading.injection)),
            Some(Cited::Recorded(seq)) => self
                .record(*seq)?
                .event
                .utterance()
                .map(|message| prose::shapes(&message.reading.injection)),
            None => None,
        };
        let card = records.iter().find_map(|record| match record.event.outcome()? {
            Outcome::Delegation(outcome) => outcome.card().map(|card| card.to_string()),
            _ => None,
        });
        let parent = records.iter().find_map(|record| match record.event.outcome()? {
            Outcome::Mail(MailOutcome::MailRefused { via, .. }) => {
                via.as_ref().map(ToString::to_string)
            }
            _ => None,
        });
        let dropped = records.iter().filter_map(|record| record.event.outcome()?.dropped()).count();
        let dropped =
            (dropped > 0).then(|| format!("{dropped} dropped; `weftlog actions` says why"));
        let settled = match (fact, code) {
            (Some(Fact::Delegation(DelegationFact::Answer { card, .. })), Code::CardSettled) => {
                self.state().delegations.cards.get(card).map(|it| it.standing(self.meta().now))
            }
            _ => None,
        };
        let proposed = match (records.first(), code) {
            (Some(request), Code::AuthorizationSamePerson) => {
                let origin = Provenance::of(&request.event, |seq| self.record(seq))?;
                origin
                    .is_proposed_by_agent
                    .then(|| "nobody asked for it; the agent proposed it".to_owned())
            }
            _ => None,
        };
        let detail = shapes
            .or(parent)
            .or(card.clone())
            .or(dropped)
            .or(settled)
            .or(proposed)
            .map(|detail| format!(" ({detail})"));
        let message = format!("{}{}", code.reason(), detail.unwrap_or_default());
        Ok(Some(Refusal {
            code,
            message,
            seq: Some(seq),
            card,
            request: None,
            version: None,
            is_masked: false,
        }))
    }
}
