//! Signed checkpoints: C2SP `tlog-checkpoint` in a `signed-note`.

use std::sync::LazyLock;

use regex::Regex;
use signed_note::{Note, StandardVerifier, Verifier, VerifierList};
use tlog_tiles::Checkpoint;

use super::WitnessKey;
use crate::{
    Error, Result,
    engine::{
        Ledger, Machine,
        id::Seq,
        ledger::origin,
        store::{Node, Prover},
    },
    text::excerpt::quoted,
    time::Timestamp,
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
        _ => Err(Error::damaged("that text holds several checkpoints; give one at a time")),
    }
}

/// A checkpoint whose signature holds.
#[derive(Clone)]
pub(crate) struct Signed {
    /// With its signatures, and nothing around it.
    pub note: String,
    pub origin: String,
    pub size: u64,
    pub(super) root: Node,
}

/// Whom a verifier trusts: the ledger's key, and the witnesses that all have to have cosigned.
#[derive(Default)]
pub(crate) struct Trusted {
    /// With none, a ledger's own keys stand in.
    pub key: Option<String>,
    pub witnesses: Vec<WitnessKey>,
}

/// A witness's word that it saw a checkpoint, and no other history.
#[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Cosigned {
    pub witness: String,
    pub at: Timestamp,
}

impl Cosigned {
    pub(crate) fn sentence(&self) -> String {
        format!("The witness {} cosigned the checkpoint at {}.", self.witness, self.at)
    }
}

impl Trusted {
    /// Opens a checkpoint with no ledger. One that is not trusted is [`Error::Damaged`].
    pub(crate) fn open(&self, text: &str) -> Result<(Signed, Vec<Cosigned>)> {
        self.open_or_with(text, Vec::new())
    }

    pub(super) fn open_or_with(
        &self,
        text: &str,
        own_keys: Vec<String>,
    ) -> Result<(Signed, Vec<Cosigned>)> {
        let signed = Signed::open(text, &self.key.clone().map_or(own_keys, |key| vec![key]))?;
        let cosigned = self.witnesses.iter().map(|witness| {
            let (_, at) = witness.find_cosignature(&signed, &signed.note).ok_or_else(|| {
                Error::damaged(format!(
                    "the witness {} has not cosigned the checkpoint",
                    witness.name
                ))
            })?;
            Ok(Cosigned { witness: witness.name.clone(), at })
        });
        let cosigned = cosigned.collect::<Result<_>>()?;
        Ok((signed, cosigned))
    }
}

impl Signed {
    /// Reads a checkpoint that one of `keys` has signed. If none has, it is [`Error::Damaged`].
    pub(super) fn open(text: &str, keys: &[String]) -> Result<Self> {
        let verifier = |key: &String| match StandardVerifier::new(key.trim()) {
            Ok(verifier) => Ok(Box::new(verifier) as Box<dyn Verifier>),
            Err(cause) => Err(Error::invalid(format!("that is not a verifier key: {cause}"))),
        };
        let verifiers = VerifierList::new(keys.iter().map(verifier).collect::<Result<_>>()?);
        let text = note_within(text)?;
        let note = Note::from_bytes(text.as_bytes())
            .map_err(|_| Error::damaged("the checkpoint is not a signed note"))?;
        let origin = text.lines().next().unwrap_or_default();
        note.verify(&verifiers).map_err(|cause| {
            let is_of_this_ledger =
                keys.iter().any(|key| key.trim().split('+').next() == Some(origin));
            let cause = if is_of_this_ledger {
                cause.to_string()
            } else {
                format!("it is of another ledger, {}", quoted(origin))
            };
            Error::damaged(format!(
                "the checkpoint's signature does not hold under this key: {cause}"
            ))
        })?;
        let checkpoint = Checkpoint::from_bytes(note.text())
            .map_err(|_| Error::damaged("the signed note is not a checkpoint"))?;
        Ok(Self {
            note: text,
            origin: checkpoint.origin().into(),
            size: checkpoint.size(),
            root: *checkpoint.hash(),
        })
    }

    /// What was signed: the note up to its empty line.
    pub(super) fn body(&self) -> &str {
        self.note.rfind("\n\n").map_or(&self.note, |end| &self.note[..=end])
    }

    /// `root` gives that of as many of the log's events as the checkpoint covers.
    pub(super) fn matches(&self, head: Seq, root: impl FnOnce() -> Result<Node>) -> Result<()> {
        let size = self.size;
        if head.0 < size {
            return Err(Error::damaged(format!(
                "the checkpoint covers {size} events and the log has {head}: its tail was cut"
            )));
        }
        if root()? != self.root {
            return Err(Error::damaged(format!(
                "events 1 to {size} are not those that the checkpoint signed: history was rewritten"
            )));
        }
        Ok(())
    }
}

impl<M: Machine> Ledger<M> {
    /// A signed note that commits to every event so far.
    pub(crate) fn checkpoint(&mut self) -> Result<Signed> {
        self.head()?;
        // No host could ever match it, and a witness would hold on to it.
        if let Some(fork) = self.fork() {
            return Err(Error::Unavailable(fork));
        }
        let (signer, session) = (self.dir.signer()?, self.session()?);
        let (origin, size) = (origin(session.meta().id), session.blocks().head().seq.0);
        let root = Prover::new(session.blocks()).root(size)?;
        let unsigned = |cause: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot sign a checkpoint: {cause}"))
        };
        let checkpoint =
            Checkpoint::new(&origin, size, root, "").map_err(|cause| unsigned(&cause))?;
        let mut note = Note::new(&checkpoint.to_bytes(), &[]).map_err(|cause| unsigned(&cause))?;
        note.add_sigs(&[&signer]).map_err(|cause| unsigned(&cause))?;
        Ok(Signed {
            note: String::from_utf8_lossy(&note.to_bytes()).into_owned(),
            origin,
            size,
            root,
        })
    }

    /// The key that checks this ledger's new checkpoints.
    pub(crate) fn verifier_key(&self) -> Result<String> {
        self.dir.verifier_keys()?.pop().ok_or_else(|| Error::damaged("its verifier key is missing"))
    }

    /// An earlier checkpoint of this ledger that the log still begins with, or else a new one.
    pub(crate) fn checkpoint_or_new(&mut self, given: Option<&str>) -> Result<Signed> {
        let Some(text) = given else { return self.checkpoint() };
        let signed = match Signed::open(text, &self.verifier_keys()?) {
            // The caller's file is wrong, which says nothing about the ledger.
            Err(Error::Damaged(cause)) => Err(Error::Invalid(cause)),
            opened => opened,
        }?;
        let blocks = self.session()?.blocks();
        signed.matches(blocks.head().seq, || Prover::new(blocks).root(signed.size))?;
        Ok(signed)
    }
}
