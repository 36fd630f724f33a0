//! Checking a ledger while trusting nobody who ran it.

mod recheck;
mod walk;

pub(crate) use recheck::InputCheck;
use schemars::JsonSchema;
use serde::Serialize;

use self::walk::Walk;
use super::{chain::Chain, checkpoint::Signed, merkle::Tree};
use crate::{
    Error, Result,
    engine::{
        id::Seq,
        ledger::{Ledger, origin},
        machine::Machine,
    },
    time::Timestamp,
};

/// Longer lists are cut to this, which bounds memory.
const LISTED_MAX: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Hashes,
    Decisions,
}

/// A checkpoint from elsewhere, and the key to check it with if that is not the ledger's own.
pub(crate) struct Anchor<'a> {
    pub checkpoint: &'a str,
    pub key: Option<&'a str>,
}

/// What `verify` found.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Verification {
    /// Whether it found no problem.
    pub ok: bool,
    /// How many events it checked.
    pub events: u64,
    /// The last of them.
    pub head: Seq,
    /// That event's hash.
    pub head_hash: String,
    /// How many decisions it made again.
    pub decisions: u64,
    /// What is wrong. Each names its event.
    pub problems: Vec<String>,
    /// What it could not rule out.
    pub caveats: Vec<String>,
    /// How many events a checkpoint vouched for.
    pub(crate) checkpoint_size: Option<u64>,
    /// Inputs whose readings could not be made again.
    pub(crate) unchecked: Unchecked,
    pub(crate) erasures: Vec<ErasureNote>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Unchecked {
    pub without_text: u64,
    /// Always 0, since every released version of the readers is kept.
    pub older_reader: u64,
    /// The gated commands that rest on one of them.
    pub commands: Vec<RestingCommand>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct RestingCommand {
    pub id: Seq,
    pub command: String,
    pub rests_on: Vec<Seq>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ErasureNote {
    pub seq: Seq,
    pub recorded_at: Timestamp,
    pub actor: String,
    pub reason: Option<String>,
    pub events: Vec<Seq>,
}

pub(crate) fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    if list.len() < LISTED_MAX {
        list.push(item);
    }
}

impl Verification {
    /// The result for something that could not be read far enough to be checked.
    pub(crate) fn failed(problem: String) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub(crate) fn add_problem(&mut self, problem: String) {
        push_bounded(&mut self.problems, problem);
    }

    /// Turns damage into a finding, and says whether there was none.
    fn note(&mut self, checked: Result<()>) -> Result<bool> {
        match checked {
            Ok(()) => Ok(true),
            Err(Error::Damaged(problem)) => {
                self.add_problem(problem);
                Ok(false)
            }
            Err(other) => Err(other),
        }
    }
}

impl<M: Machine> Ledger<M> {
    /// Checks every hash and text, then makes every reading and decision again.
    pub(crate) fn verify(&mut self) -> Result<Verification> {
        self.verify_to(Depth::Decisions, None)
    }

    pub(crate) fn verify_to(
        &mut self,
        depth: Depth,
        anchor: Option<Anchor>,
    ) -> Result<Verification> {
        loop {
            let head = self.head()?;
            let found = self.verify_through(head, depth, anchor.as_ref())?;
            // An erasure swaps the store under a running scan, which then looks like tampering.
            if found.ok || !matches!(self.head_if_erased_after(head), Ok(Some(_))) {
                return Ok(found);
            }
        }
    }

    /// The caller has held the lock since it read `head`.
    fn verify_through(
        &mut self,
        head: Seq,
        depth: Depth,
        anchor: Option<&Anchor>,
    ) -> Result<Verification> {
        let mut found = Verification::default();
        let textless_through = self.label()?.textless_through;
        let signed =
            anchor.map(|anchor| self.open_checkpoint(anchor, &mut found)).transpose()?.flatten();
        let mut chain = Chain::new(textless_through);
        let walked = self.walk(head, depth, signed.as_ref(), &mut chain, &mut found);
        found.note(walked)?;
        (found.events, found.head, found.head_hash) =
            (chain.head.seq.0, chain.head.seq, chain.head.hash.to_string());
        found.ok = found.problems.is_empty();
        found.caveats = caveats(&found, depth, anchor, textless_through);
        Ok(found)
    }

    /// Notes each problem that it can go on from, and fails at the first that it cannot.
    fn walk(
        &mut self,
        head: Seq,
        depth: Depth,
        signed: Option<&Signed>,
        chain: &mut Chain,
        found: &mut Verification,
    ) -> Result<()> {
        let mut tree = Tree::default();
        let size = signed.map_or(0, |signed| signed.size);
        let mut walk = Walk { chain, found, tree: &mut tree, tree_size: size };
        let recheck = match depth {
            Depth::Hashes => walk.hashes(self, head).map(|()| None),
            Depth::Decisions => walk.decisions(self, head).map(Some),
        }?;
        found.note(chain.finish())?;
        if let Some(signed) = signed
            && found.note(signed.matches(head, &tree))?
        {
            found.checkpoint_size = Some(signed.size);
        }
        recheck.map_or(Ok(()), |recheck| recheck.finish())
    }

    fn open_checkpoint(
        &mut self,
        anchor: &Anchor,
        found: &mut Verification,
    ) -> Result<Option<Signed>> {
        let keys = match anchor.key {
            Some(key) => vec![key.to_owned()],
            None => self.dir.verifier_keys()?,
        };
        let (own, mut signed) = (origin(self.session()?.meta().id), None);
        found.note(Signed::open(anchor.checkpoint, &keys).and_then(|opened| {
            if opened.origin != own {
                return Err(Error::damaged(format!(
                    "the checkpoint is of another ledger, {}",
                    opened.origin
                )));
            }
            signed = Some(opened);
            Ok(())
        }))?;
        Ok(signed)
    }
}

fn caveats(
    found: &Verification,
    depth: Depth,
    anchor: Option<&Anchor>,
    textless_through: Option<Seq>,
) -> Vec<String> {
    let Unchecked { without_text, .. } = found.unchecked;
    let after = found.checkpoint_size.filter(|size| *size < found.events);
    let caveats = [
        anchor.is_none().then(|| {
            "With no checkpoint, it cannot rule out that the tail was cut, or that history was rewritten with a fresh chain.".into()
        }),
        anchor.filter(|anchor| anchor.key.is_none()).map(|_| {
            "It used the ledger's own key. Whoever can rewrite the ledger can replace that; pass --key with one kept elsewhere.".into()
        }),
        after.map(|size| format!("The checkpoint does not cover the events after {size}.")),
        (depth == Depth::Hashes).then(|| "It did not make the readings or the decisions again.".into()),
        textless_through.map(|seq| format!("The text of events 1 to {seq} was left out of the export.")),
        (without_text > 0).then(|| format!("Readings not rechecked because their text is erased or left out: {without_text}.")),
    ];
    caveats.into_iter().flatten().collect()
}
