//! A receipt: the few events behind one action, each with its proof. `schema/format.md` defines it.

mod claims;

pub(crate) use claims::Claims;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::why::life_of;
use crate::{
    Error, Result,
    domains::{
        common::{
            Code, Facet, Ledger, Outcome, Record, Refusal, Session, Verdict, operations::True,
        },
        requests::{Approved, Reported, RequestId, RequestState, StoredRequest, Used, about},
    },
    engine::{Cosigned, Inclusion, Seq, Signed, Trusted, export::strict},
    text::excerpt::quoted,
};

const VERSION: u16 = 1;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActionReceipt {
    /// Always `receipt`.
    weftlog: String,
    version: u16,
    /// What its events say. A verifier works this out again from them.
    #[schemars(with = "Claims")]
    claims: Value,
    cannot_show: Vec<String>,
    /// Oldest first. Only the ask has its text.
    events: Vec<Inclusion>,
    checkpoint: String,
}

/// A receipt that holds.
#[derive(Serialize)]
pub(crate) struct Checked {
    ok: True,
    pub claims: Claims,
    pub cannot_show: Vec<String>,
    pub checkpoint_size: u64,
    pub cosigned: Vec<Cosigned>,
}

impl Ledger {
    /// The events of a receipt, with no text but a request's own.
    pub(crate) fn events_for_receipt(&mut self, id: &str) -> Result<Verdict<Vec<Record>>> {
        let unknown = || {
            Error::invalid(format!(
                "{} is neither a request's id nor an `id` or a `seq` in `actions`",
                quoted(id)
            ))
        };
        let RequestId(mut seq) = id.parse().map_err(|_| unknown())?;
        let (policies, now, session) = (self.policy_seqs()?, self.now()?, self.session()?);
        if !id.contains("req-") {
            seq = accepted_by(session, seq)?.unwrap_or(seq);
        }
        let named = (Seq(1)..=session.head().seq)
            .contains(&seq)
            .then(|| session.record(seq))
            .transpose()?;
        let outcome =
            named.as_ref().and_then(|it| it.event.outcome()).filter(|_| !id.contains("req-"));
        let request = StoredRequest::find(
            &session.past(),
            outcome.and_then(about).unwrap_or(RequestId(seq)),
        )?;
        let mut seqs = match (request, outcome) {
            (Some(request), _) => match request.state(now) {
                RequestState::Approved | RequestState::Used => behind_request(session, request.id)?,
                state => return Ok(Err(no_approval(request.id, state))),
            },
            (_, Some(accepted @ (Outcome::CommandAccepted { .. } | Outcome::Forwarded { .. }))) => {
                let policy = policies.into_iter().rfind(|policy| *policy < seq);
                behind_command(session, seq, accepted)?.into_iter().chain(policy).collect()
            }
            (_, Some(Outcome::Delegation(_))) => {
                return Err(Error::invalid(
                    "a delegated action has no receipt; `weftlog prove` proves each of its events",
                ));
            }
            _ if id.contains("req-") => return Ok(Err(Refusal::new(Code::RequestUnknown))),
            _ => return Err(unknown()),
        };
        seqs.sort_unstable();
        seqs.dedup();
        let mut records =
            seqs.into_iter().map(|seq| session.record(seq)).collect::<Result<Vec<_>>>()?;
        let ask = records.iter().find_map(|it| about(it.event.outcome()?));
        records
            .iter_mut()
            .filter(|it| Some(RequestId(it.seq())) != ask)
            .for_each(|it| it.texts.fill(None));
        Ok(Ok(records))
    }

    /// It leaves out whatever is later than the checkpoint.
    pub(crate) fn receipt_of(
        &mut self,
        mut records: Vec<Record>,
        signed: Signed,
    ) -> Result<ActionReceipt> {
        let count = records.len();
        records.retain(|record| record.seq().0 <= signed.size);
        let claims = match Claims::of(&records, &signed.origin) {
            Err(Error::Damaged(_)) if records.len() < count => {
                Err(Error::invalid("that checkpoint is from before the approval"))
            }
            claims => claims,
        }?;
        let events =
            records.iter().map(|record| self.inclusion(record, &signed)).collect::<Result<_>>()?;
        let cannot_show = claims.limits();
        Ok(ActionReceipt {
            weftlog: "receipt".into(),
            version: VERSION,
            claims: json!(claims),
            cannot_show,
            events,
            checkpoint: signed.note,
        })
    }
}

/// From a command's id in the outbox, the event that accepted it.
fn accepted_by(session: &Session, id: Seq) -> Result<Option<Seq>> {
    for seq in (id.0.saturating_add(1)..=session.head().seq.0).map(Seq) {
        let event = session.record(seq)?.event;
        match event.outcome().filter(|_| event.commit() == id) {
            Some(Outcome::CommandAccepted { .. } | Outcome::Forwarded { .. }) => {
                return Ok(Some(seq));
            }
            Some(_) => {}
            None => break,
        }
    }
    Ok(None)
}

fn no_approval(id: RequestId, state: RequestState) -> Refusal {
    let code = match state {
        RequestState::Pending => Code::ApprovalRequired,
        RequestState::Expired => Code::RequestExpired,
        _ => Code::RequestDenied,
    };
    Refusal::new(code).saying(format!("{id} is {state}, so it has no approval to show"))
}

fn behind_request(session: &Session, id: RequestId) -> Result<Vec<Seq>> {
    let (mut approval, mut rest) = (None, vec![id.0]);
    for record in life_of(session, id.0, session.head().seq)? {
        let Some(outcome) = record.event.outcome() else { continue };
        if let Some(Approved { votes, policy, .. }) = outcome.extension() {
            // An earlier one was reopened.
            approval = Some([&votes[..], &[*policy, record.seq()]].concat());
        } else if let Some(Used { policy, approval: rests_on, .. }) = outcome.extension() {
            approval.take_if(|_| rests_on.is_none());
            approval.get_or_insert(vec![*policy]).push(record.seq());
        } else if matches!(outcome, Outcome::CommandFinished { .. })
            || outcome.extension::<Reported>().is_some()
        {
            rest.push(record.seq());
        }
    }
    Ok([approval.unwrap_or_default(), rest].concat())
}

fn behind_command(session: &Session, seq: Seq, accepted: &Outcome) -> Result<Vec<Seq>> {
    let (Outcome::CommandAccepted { command, warrant, .. }
    | Outcome::Forwarded { command, warrant }) = accepted
    else {
        return Ok(Vec::new());
    };
    let (own, mut seqs) = (session.record(seq)?.event.commit(), vec![seq]);
    seqs.extend(warrant.words().map(|word| word.message));
    session.each_near(Facet::Target(command.target()), seq, |record| {
        let is_end =
            record.event.outcome().and_then(claims::end_of).is_some_and(|(id, _)| id == own);
        seqs.extend(is_end.then(|| record.seq()));
        Ok(!is_end)
    })?;
    Ok(seqs)
}

/// Checks a receipt with no ledger. One that does not hold is [`Error::Damaged`].
pub(crate) fn check_receipt(text: &str, trusted: &Trusted) -> Result<Checked> {
    let receipt: ActionReceipt = strict::parse(text.as_bytes())
        .and_then(serde_json::from_value)
        .map_err(|cause| Error::damaged(format!("that is not a receipt: {cause}")))?;
    if (receipt.weftlog.as_str(), receipt.version) != ("receipt", VERSION) {
        return Err(Error::damaged(format!(
            "that is not a receipt of version {VERSION}, which this weftlog reads"
        )));
    }
    let (signed, cosigned) = trusted.open(&receipt.checkpoint)?;
    let records =
        receipt.events.iter().map(|event| event.check(&signed)).collect::<Result<Vec<Record>>>()?;
    let claims = Claims::of(&records, &signed.origin)?;
    let (derived, stated) = (json!(claims), &receipt.claims);
    let names =
        [&derived, stated].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    if let Some(name) = { names }.find(|name| derived.get(name) != stated.get(name)) {
        return Err(Error::damaged(format!(
            "the receipt's claim {} is not what its events say",
            quoted(name)
        )));
    }
    if receipt.cannot_show != claims.limits() || receipt.checkpoint != signed.note {
        return Err(Error::damaged("the receipt's `cannot_show` or `checkpoint` has been changed"));
    }
    Ok(Checked {
        ok: True,
        cannot_show: receipt.cannot_show,
        claims,
        checkpoint_size: signed.size,
        cosigned,
    })
}
