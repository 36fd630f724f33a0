//! Signed checkpoints (C2SP `tlog-checkpoint` in a `signed-note`), and proofs against them.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use signed_note::{Note, StandardVerifier, Verifier, VerifierList};
use tlog_tiles::{Checkpoint, Hash as Node, check_record, record_hash};

use super::{
    export::{line, strict},
    merkle::{Prover, Tree},
};
use crate::{
    Error, Result,
    engine::{
        id::{Hash, Seq},
        ledger::{Ledger, origin},
        machine::Machine,
        record::Record,
    },
};

/// The signed note in a text that was copied from a chat. With none in sight, it is all the text.
fn note_within(text: &str) -> Result<String> {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"weftlog/[0-9a-f]+\n[0-9]+\n\S+\n\n(— \S+ \S{12,}\n)+")
            .expect("the pattern is valid")
    });
    // Copying can indent the lines, change their endings, and lose the last newline.
    let text: String = text.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect();
    match NOTE.find_iter(&text).collect::<Vec<_>>()[..] {
        [] => Ok(text.clone()),
        [note] => Ok(note.as_str().into()),
        _ => Err(Error::invalid("that text holds several checkpoints; give one at a time")),
    }
}

/// What a checkpoint says.
pub(super) struct Signed {
    pub origin: String,
    pub size: u64,
    root: Node,
}

impl Signed {
    /// Reads a checkpoint that one of `keys` has signed. If none has, it is [`Error::Damaged`].
    pub(super) fn open(text: &str, keys: &[String]) -> Result<Self> {
        let verifier = |key: &String| match StandardVerifier::new(key.trim()) {
            Ok(verifier) => Ok(Box::new(verifier) as Box<dyn Verifier>),
            Err(cause) => Err(Error::invalid(format!("that is not a verifier key: {cause}"))),
        };
        let verifiers = VerifierList::new(keys.iter().map(verifier).collect::<Result<_>>()?);
        let malformed = |_| Error::damaged("the checkpoint is not a signed note");
        let note = Note::from_bytes(note_within(text).map_err(Error::damaged)?.as_bytes())
            .map_err(malformed)?;
        note.verify(&verifiers).map_err(|cause| {
            Error::damaged(format!(
                "the checkpoint's signature does not hold under this key: {cause}"
            ))
        })?;
        let checkpoint = Checkpoint::from_bytes(note.text())
            .map_err(|_| Error::damaged("the signed note is not a checkpoint"))?;
        Ok(Self {
            origin: checkpoint.origin().into(),
            size: checkpoint.size(),
            root: *checkpoint.hash(),
        })
    }

    /// `tree` is over as many of the log's events as the checkpoint covers.
    pub(super) fn matches(&self, head: Seq, tree: &Tree) -> Result<()> {
        let size = self.size;
        if head.0 < size {
            return Err(Error::damaged(format!(
                "the checkpoint covers {size} events and the log has {head}: its tail was cut"
            )));
        }
        if tree.root() != self.root {
            return Err(Error::damaged(format!(
                "events 1 to {size} are not those that the checkpoint signed: history was rewritten"
            )));
        }
        Ok(())
    }
}

/// One event, and its way up to a signed root.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Proof {
    /// As a line of an export.
    #[schemars(with = "serde_json::Map<String, Value>")]
    event: Value,
    /// The hash of the event before it.
    previous: String,
    path: Vec<String>,
    checkpoint: String,
}

impl<M: Machine> Ledger<M> {
    /// A signed note that commits to every event so far.
    pub(crate) fn checkpoint(&mut self) -> Result<String> {
        let (head, mut tree) = (self.head()?, Tree::default());
        let signer = self.dir.signer()?;
        let origin = origin(self.session()?.meta().id);
        self.each_through(head, |record| {
            tree.push(record.hash);
            Ok(())
        })?;
        let unsigned = |cause: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot sign a checkpoint: {cause}"))
        };
        let checkpoint =
            Checkpoint::new(&origin, head.0, tree.root(), "").map_err(|cause| unsigned(&cause))?;
        let mut note = Note::new(&checkpoint.to_bytes(), &[]).map_err(|cause| unsigned(&cause))?;
        note.add_sigs(&[&signer]).map_err(|cause| unsigned(&cause))?;
        Ok(String::from_utf8_lossy(&note.to_bytes()).into_owned())
    }

    /// The key that checks this ledger's new checkpoints.
    pub(crate) fn verifier_key(&self) -> Result<String> {
        self.dir.verifier_keys()?.pop().ok_or_else(|| Error::damaged("its verifier key is missing"))
    }

    /// Proves an event against an earlier checkpoint, or else against a new one.
    pub(crate) fn prove(&mut self, seq: Seq, checkpoint: Option<String>) -> Result<Proof> {
        let is_given = checkpoint.is_some();
        let checkpoint = checkpoint.map_or_else(|| self.checkpoint(), |text| note_within(&text))?;
        let signed = match Signed::open(&checkpoint, &self.dir.verifier_keys()?) {
            // The caller's file is wrong, which says nothing about the ledger.
            Err(Error::Damaged(cause)) if is_given => Err(Error::Invalid(cause)),
            opened => opened,
        }?;
        if !(1..=signed.size).contains(&seq.0) {
            return Err(Error::invalid(format!(
                "there is no event {seq} among the {} that are signed",
                signed.size
            )));
        }
        let (head, mut tree, mut prover) =
            (self.head()?, Tree::default(), Prover::new(seq.0 - 1, signed.size));
        self.each_through(head.min(Seq(signed.size)), |record| {
            tree.push(record.hash);
            prover.push(record.hash);
            Ok(())
        })?;
        signed.matches(head, &tree)?;
        let record = self.fetch(seq)?;
        let path = prover.path().iter().map(|node| hex::encode(node.0)).collect();
        Ok(Proof {
            previous: record.previous.to_string(),
            event: line::of(&record),
            path,
            checkpoint,
        })
    }
}

/// The event that a proof proves, and the size of its checkpoint. A bad proof is [`Error::Damaged`].
pub(crate) fn check_proof<M: Machine>(text: &str, key: &str) -> Result<(Record<M>, u64)> {
    let proof: Proof = strict::parse(text.as_bytes())
        .and_then(serde_json::from_value)
        .map_err(|cause| Error::damaged(format!("that is not a proof: {cause}")))?;
    let signed = Signed::open(&proof.checkpoint, &[key.to_owned()])?;
    let hash = |hex: &String| {
        Hash::from_hex(hex).ok_or_else(|| Error::damaged("the proof has a malformed hash"))
    };
    let record = line::record(&proof.event, hash(&proof.previous)?)?;
    let path =
        proof.path.iter().map(|hex| hash(hex).map(|hash| Node(hash.0))).collect::<Result<_>>()?;
    let leaf = record_hash(&record.hash.0);
    // `check_record` does its arithmetic for trees that a log can really have.
    if signed.size > 1 << 62
        || check_record(&path, signed.size, signed.root, record.seq().previous().0, leaf).is_err()
    {
        return Err(Error::damaged(format!("event {} is not in the signed tree", record.seq())));
    }
    Ok((record, signed.size))
}
