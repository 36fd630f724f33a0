//! Checking a ledger while trusting nobody who ran it.

mod recheck;
mod walk;

pub(crate) use recheck::InputCheck;
use schemars::JsonSchema;
use serde::Serialize;

use self::walk::Walk;
use super::{chain::Chain, checkpoint::Signed};
use crate::{
    Error, Result,
    engine::{
        audit::{Cosigned, Trusted},
        id::Seq,
        ledger::{Ledger, origin},
        machine::Machine,
        record::Head,
    },
    text::count,
    time::Timestamp,
};

/// Longer lists are cut to this, which bounds memory.
const LISTED_MAX: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Hashes,
    Decisions,
}

/// A checkpoint from elsewhere, and whom to check it with.
pub(crate) struct Anchor<'a> {
    pub checkpoint: &'a str,
    pub trusted: &'a Trusted,
    /// The events that it covers were verified before, and are not checked again.
    pub skips_what_is_covered: bool,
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
    /// The required witnesses' cosignatures of that checkpoint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) cosigned: Vec<Cosigned>,
    /// With `--since`, the last event that it did not check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trusted_through: Option<Seq>,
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

    /// Each problem, or else what holds.
    pub(crate) fn sentences(&self) -> Vec<String> {
        if !self.ok {
            return self.problems.iter().map(|problem| format!("FAILED: {problem}")).collect();
        }
        let (events, decisions) = (count(self.events, "event"), count(self.decisions, "decision"));
        let verified =
            format!("Verified {events} and {decisions}. The head's hash is {}.", self.head_hash);
        let signed = self
            .checkpoint_size
            .map(|size| format!("Events 1 to {size} are those that the checkpoint signed."));
        [verified]
            .into_iter()
            .chain(signed)
            .chain(self.cosigned.iter().map(Cosigned::sentence))
            .collect()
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
        let (mut chain, mut trusted_blocks) = (Chain::new(textless_through), 0);
        if let Some(signed) =
            signed.as_ref().filter(|_| anchor.is_some_and(|it| it.skips_what_is_covered))
        {
            // It starts with the block of the last signed event, which ties the cached tree to the chain.
            let session = self.session()?;
            trusted_blocks = session.blocks().block_of(Seq(signed.size).min(head));
            let last =
                trusted_blocks.checked_sub(1).map(|block| session.blocks().spans()[block].last);
            let previous = session.record(last.unwrap_or_default().next())?.previous;
            found.trusted_through = Some(last.unwrap_or_default());
            chain = chain.after(last.map(|seq| Head { seq, hash: previous }).unwrap_or_default());
        }
        let walked =
            self.walk((trusted_blocks, head), depth, signed.as_ref(), &mut chain, &mut found);
        found.note(walked)?;
        (found.events, found.head, found.head_hash) = (
            chain.head.seq.0 - found.trusted_through.unwrap_or_default().0,
            chain.head.seq,
            chain.head.hash.to_string(),
        );
        found.problems.extend(self.fork());
        found.ok = found.problems.is_empty();
        found.caveats = caveats(&found, depth, anchor, textless_through);
        Ok(found)
    }

    /// Notes each problem that it can go on from, and fails at the first that it cannot.
    fn walk(
        &mut self,
        (trusted_blocks, head): (usize, Seq),
        depth: Depth,
        signed: Option<&Signed>,
        chain: &mut Chain,
        found: &mut Verification,
    ) -> Result<()> {
        let mut tree = self.session()?.blocks().tree_before(trusted_blocks)?;
        let size = signed.map_or(0, |signed| signed.size);
        let mut walk = Walk { chain, found, tree: &mut tree, tree_size: size, trusted_blocks };
        let recheck = match depth {
            Depth::Hashes => walk.hashes(self, head).map(|()| None),
            Depth::Decisions => walk.decisions(self, head).map(Some),
        }?;
        found.note(chain.finish())?;
        if let Some(signed) = signed
            && found.note(signed.matches(head, || Ok(tree.root())))?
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
        let (keys, own) = (self.verifier_keys()?, origin(self.session()?.meta().id));
        match anchor.trusted.open_or_with(anchor.checkpoint, keys) {
            Ok((signed, cosigned)) if signed.origin == own => {
                found.cosigned = cosigned;
                return Ok(Some(signed));
            }
            Ok((signed, _)) => {
                found.add_problem(format!("the checkpoint is of another ledger, {}", signed.origin))
            }
            Err(cause) => drop(found.note(Err(cause))?),
        }
        Ok(None)
    }
}

fn caveats(
    found: &Verification,
    depth: Depth,
    anchor: Option<&Anchor>,
    textless_through: Option<Seq>,
) -> Vec<String> {
    let Unchecked { without_text, .. } = found.unchecked;
    let after = found.checkpoint_size.filter(|size| *size < found.head.0);
    let caveats = [
        anchor.is_none().then(|| {
            "With no checkpoint, it cannot rule out that the tail was cut, or that history was rewritten with a fresh chain.".into()
        }),
        anchor.filter(|anchor| anchor.trusted.key.is_none()).map(|_| {
            "It used the ledger's own key. Whoever can rewrite the ledger can replace that; pass --key with one kept elsewhere.".into()
        }),
        found.trusted_through.filter(|seq| *seq > Seq(0)).map(|seq| format!("It takes on trust that events 1 to {seq} were verified before and are still stored whole, and that the state and the index which are cached for them are right.")),
after.map(|size| format!("The checkpoint does not cover the events after {size}.")),
        (depth == Depth::Hashes).then(|| "It did not make the readings or the decisions again.".into()),
        textless_through.map(|seq| format!("The text of events 1 to {seq} was left out of the export.")),
        (without_text > 0).then(|| format!("Readings not rechecked because their text is erased or left out: {without_text}.")),
    ];
    caveats.into_iter().flatten().collect()
}
