//! The operations that verify the log, sign it, and prove things of it.

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::receipt::ActionReceipt;
use crate::{
    Error, Result,
    domains::common::{
        Ledger,
        operations::{Answer, Document, Host, OPERATORS, Operation, Spec, chosen, missing, reads},
    },
    engine::{Anchor, Consistency, Depth, Proof, Signed, Trusted, Verification},
};

/// What a ledger is verified against.
#[derive(Args, Default, Deserialize)]
pub(crate) struct Anchoring {
    /// Also check that the log still begins with what this checkpoint signed
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<Document>,
    /// The verifier key, or a file that holds it [default: the ledger's own]
    #[arg(long, value_name = "VKEY")]
    pub key: Option<String>,
    /// Require this witness's cosignature: its key, or a file that holds it; may be repeated
    #[arg(long = "witness-key", value_name = "VKEY")]
    pub witness_keys: Vec<String>,
}

impl Anchoring {
    pub(crate) fn trusted(&self) -> Result<Trusted> {
        let witnesses = self.witness_keys.iter().map(|key| key.parse()).collect::<Result<_>>();
        Ok(Trusted {
            key: self.key.clone(),
            witnesses: witnesses.map_err(|it| it.within("--witness-key"))?,
        })
    }

    /// With `since`, that is the checkpoint, and what it covers is not checked again.
    pub(super) fn read(
        &self,
        host: &mut dyn Host,
        since: Option<&Document>,
    ) -> Result<Option<Anchored>> {
        let trusted = self.trusted()?;
        let checkpoint = match since.or(self.checkpoint.as_ref()) {
            Some(document) => Some(document.read(host, "checkpoint")?),
            None if !trusted.witnesses.is_empty() => host.ledger()?.cosigned_checkpoint()?,
            None if self.key.is_some() => {
                return Err(missing("<--checkpoint <FILE>|--proof <FILE>>"));
            }
            None => return Ok(None),
        };
        Ok(Some(Anchored { checkpoint, trusted, skips_what_is_covered: since.is_some() }))
    }
}

/// The same, with its files read.
pub(crate) struct Anchored {
    /// `None` if witnesses are required, and there is no checkpoint for them to have cosigned.
    checkpoint: Option<String>,
    trusted: Trusted,
    skips_what_is_covered: bool,
}

impl Ledger {
    pub(super) fn verify_against(
        &mut self,
        anchored: Option<&Anchored>,
        depth: Depth,
    ) -> Result<Verification> {
        let anchor = match anchored {
            Some(Anchored { checkpoint: None, .. }) => {
                return Ok(Verification::failed(NOT_COSIGNED.into()));
            }
            Some(Anchored { checkpoint: Some(checkpoint), trusted, skips_what_is_covered }) => {
                Some(Anchor { checkpoint, trusted, skips_what_is_covered: *skips_what_is_covered })
            }
            None => None,
        };
        self.verify_to(depth, anchor)
    }
}

const NOT_COSIGNED: &str = "this ledger keeps no checkpoint that a witness has cosigned; see `weftlog checkpoint --witness`";

/// Check every hash, and make every reading and decision again; exit 1 if anything is wrong
#[derive(Args, Deserialize)]
pub(crate) struct Verify {
    #[command(flatten)]
    #[serde(flatten)]
    pub anchoring: Anchoring,
    /// Check only what is new since this checkpoint, up to which the log was verified before
    #[arg(long, value_name = "CHECKPOINT", conflicts_with = "checkpoint")]
    pub since: Option<Document>,
    /// Check the chain and the texts, and not the decisions
    #[arg(long)]
    hashes_only: bool,
}

impl Operation for Verify {
    const SPEC: Spec = reads("verify", OPERATORS);
    type Reply = Verification;

    fn run(self, host: &mut dyn Host) -> Answer<Verification> {
        let depth = if self.hashes_only { Depth::Hashes } else { Depth::Decisions };
        let anchored = self.anchoring.read(host, self.since.as_ref())?;
        Ok(host.ledger()?.verify_against(anchored.as_ref(), depth)?)
    }
}

/// A new checkpoint, with the cosignatures that it got.
pub(crate) struct Witnessed {
    pub signed: Signed,
    pub answers: Vec<WitnessAnswer>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct WitnessAnswer {
    pub name: String,
    pub cosigned: bool,
    /// It answered, and will not cosign. If it has seen another history, that is evidence of a fork.
    pub refused: bool,
    /// Why it has not cosigned.
    pub problem: Option<String>,
}

/// Print a signed checkpoint, to keep where the ledger's owner cannot change it
#[derive(Args, Deserialize)]
pub(crate) struct SignCheckpoint {
    /// Print the key that checks this ledger's checkpoints instead
    #[arg(long)]
    verifier_key: bool,
    /// Have the configuration's witnesses cosign it; exit 1 unless all do
    #[arg(long, conflicts_with = "verifier_key")]
    witness: bool,
    /// Print the last one that witnesses cosigned instead
    #[arg(long, conflicts_with_all = ["verifier_key", "witness"])]
    cosigned: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Checkpoint {
    /// The signed note, unless only the key was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    pub verifier_key: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<WitnessAnswer>,
}

impl Operation for SignCheckpoint {
    const SPEC: Spec = reads("checkpoint", OPERATORS);
    type Reply = Checkpoint;

    fn run(self, host: &mut dyn Host) -> Answer<Checkpoint> {
        let (verifier_key, mut witnesses) = (host.ledger()?.verifier_key()?, Vec::new());
        let checkpoint = match self {
            Self { verifier_key: true, .. } => None,
            Self { cosigned: true, .. } => {
                Some(host.ledger()?.cosigned_checkpoint()?.ok_or(Error::invalid(NOT_COSIGNED))?)
            }
            Self { witness: true, .. } => {
                let Witnessed { signed, answers } = host.cosign()?;
                witnesses = answers;
                Some(signed.note)
            }
            _ => Some(host.ledger()?.checkpoint()?.note),
        };
        Ok(Checkpoint { checkpoint, verifier_key, witnesses })
    }
}

/// The checkpoint that a proof leads to.
#[derive(Args, Deserialize)]
struct Against {
    /// Prove it against this checkpoint, and not a new one
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<Document>,
    /// Have the configuration's witnesses cosign the new checkpoint
    #[arg(long, conflicts_with = "checkpoint")]
    witness: bool,
}

impl Against {
    fn signed(&self, host: &mut dyn Host) -> Result<Signed> {
        if !self.witness {
            let given =
                self.checkpoint.as_ref().map(|it| it.read(host, "checkpoint")).transpose()?;
            return host.ledger()?.checkpoint_or_new(given.as_deref());
        }
        let Witnessed { signed, answers } = host.cosign()?;
        answers
            .into_iter()
            .find_map(|it| it.problem)
            .map_or(Ok(signed), |problem| Err(Error::Unavailable(problem)))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ProofFormat {
    Json,
    /// C2SP's text format, which has none of the event's text
    TlogProof,
}

/// Print a proof that one event is in the log, or that the log has only grown; it is checked with no ledger
#[derive(Args, Deserialize)]
pub(crate) struct Prove {
    /// The event
    #[arg(value_name = "SEQ")]
    position: Option<String>,
    /// Prove instead that the log begins with what this checkpoint signed
    #[arg(long, value_name = "CHECKPOINT", conflicts_with = "position")]
    since: Option<Document>,
    /// How to write an event's proof
    #[arg(long, value_enum, default_value = "json")]
    #[serde(deserialize_with = "chosen")]
    format: ProofFormat,
    #[command(flatten)]
    #[serde(flatten)]
    against: Against,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Proved {
    Event(Proof),
    Growth(Consistency),
    Text(TlogProof),
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct TlogProof {
    /// In C2SP's `tlog-proof` format.
    pub proof: String,
}

impl Operation for Prove {
    const SPEC: Spec = reads("prove", OPERATORS);
    type Reply = Proved;

    fn run(self, host: &mut dyn Host) -> Answer<Proved> {
        if let Some(since) = &self.since {
            if self.format != ProofFormat::Json {
                return Err(Error::invalid(
                    "tlog-proof is a format for one event, not for --since",
                )
                .into());
            }
            let text = since.read(host, "since")?;
            let (old, new) =
                (host.ledger()?.checkpoint_or_new(Some(&text))?, self.against.signed(host)?);
            return Ok(Proved::Growth(host.ledger()?.prove_growth(old, new)?));
        }
        let position = host.position("SEQ", &self.position.ok_or_else(|| missing("<SEQ>"))?)?;
        let seq = position.resolve(host.ledger()?.session()?)?;
        let (signed, ledger) = (self.against.signed(host)?, host.ledger()?);
        if !(1..=signed.size).contains(&seq.0) {
            return Err(Error::invalid(format!(
                "there is no event {seq} among the {} that are signed",
                signed.size
            ))
            .into());
        }
        Ok(match self.format {
            ProofFormat::Json => Proved::Event(ledger.prove(seq, signed)?),
            ProofFormat::TlogProof => {
                Proved::Text(TlogProof { proof: ledger.tlog_proof(seq, &signed)? })
            }
        })
    }
}

/// Print one small file that shows, with no ledger, who approved a call and under which policy
#[derive(Args, Deserialize)]
pub(crate) struct MakeReceipt {
    /// A request, such as req-12, or an `id` or a `seq` in `actions`
    id: String,
    #[command(flatten)]
    #[serde(flatten)]
    against: Against,
}

impl Operation for MakeReceipt {
    const SPEC: Spec = reads("receipt", OPERATORS);
    type Reply = ActionReceipt;

    fn run(self, host: &mut dyn Host) -> Answer<ActionReceipt> {
        let records = host.ledger()?.events_for_receipt(&self.id)??;
        let signed = self.against.signed(host)?;
        Ok(host.ledger()?.receipt_of(records, signed)?)
    }
}
