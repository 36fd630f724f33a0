//! Proofs against a checkpoint: that an event is in the log, and that the log has only grown.

use base64::{Engine, engine::general_purpose::STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tlog_tiles::{check_record, check_tree, record_hash};

use super::{
    Cosigned, Signed, Trusted,
    export::{line, strict},
};
use crate::{
    Error, Result,
    engine::{
        Event, Ledger, Machine, Record,
        codec::decode,
        id::{Bytes, Hash, Seq},
        store::{Node, Prover},
    },
};

const TLOG_PROOF: &str = "c2sp.org/tlog-proof@v1";
/// `tlog_tiles` does its arithmetic for trees that a log can really have.
const SIZE_MAX: u64 = 1 << 62;

/// One event's bytes, and their way up to a signed root. It says nothing twice.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Inclusion {
    /// In hex.
    raw: String,
    /// For each of the event's texts, its `salt` and `text`, or null.
    #[schemars(with = "Vec<Option<serde_json::Map<String, Value>>>")]
    texts: Value,
    /// The hash of the event before it.
    previous: String,
    path: Vec<String>,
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

/// That one checkpoint's log begins with another's.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Consistency {
    /// The earlier checkpoint.
    since: String,
    old_size: u64,
    size: u64,
    /// The consistency proof of RFC 6962, in hex.
    path: Vec<String>,
    checkpoint: String,
}

/// What a proof that holds has shown.
pub(crate) enum Proven<M: Machine> {
    Event(Box<Record<M>>),
    /// The log begins with that of a checkpoint of this size.
    GrowthFrom(u64),
}

fn to_hex(path: &[Node]) -> Vec<String> {
    path.iter().map(|node| hex::encode(node.0)).collect()
}

fn hash_from(hex: &str) -> Result<Hash> {
    Hash::from_hex(hex).ok_or_else(|| Error::damaged("the proof has a malformed hash"))
}

fn from_hex(path: &[String]) -> Result<Vec<Node>> {
    path.iter().map(|hex| Ok(tlog_tiles::Hash(hash_from(hex)?.0))).collect()
}

/// A line of base64 for each hash, as C2SP's formats have them.
pub(super) fn base64_lines(path: &[Node]) -> String {
    path.iter().map(|node| format!("{}\n", STANDARD.encode(node.0))).collect()
}

impl Signed {
    fn check_inclusion<M: Machine>(&self, record: &Record<M>, path: &Vec<Node>) -> Result<()> {
        let (seq, leaf) = (record.seq(), record_hash(&record.hash.0));
        if self.size > SIZE_MAX
            || check_record(path, self.size, self.root, seq.previous().0, leaf).is_err()
        {
            return Err(Error::damaged(format!("event {seq} is not in the signed tree")));
        }
        Ok(())
    }
}

impl Inclusion {
    /// Its event, with whatever text it came with.
    pub(crate) fn check<M: Machine>(&self, signed: &Signed) -> Result<Record<M>> {
        let record = line::bare_record(&self.raw, &self.texts, hash_from(&self.previous)?)?;
        if hex::encode(&record.raw) != self.raw || line::texts_of(&record) != self.texts {
            return Err(Error::damaged(format!(
                "event {} is not written as weftlog writes it",
                record.seq()
            )));
        }
        signed.check_inclusion(&record, &from_hex(&self.path)?).map(|()| record)
    }
}

impl<M: Machine> Ledger<M> {
    /// A wrong cache must not give a proof that fails only in an auditor's hands, so it is checked.
    fn path_to(&mut self, record: &Record<M>, signed: &Signed) -> Result<Vec<Node>> {
        let path = Prover::new(self.session()?.blocks()).inclusion(record.seq(), signed.size)?;
        signed.check_inclusion(record, &path).map(|()| path)
    }

    /// A caller may have taken texts out of `record`.
    pub(crate) fn inclusion(&mut self, record: &Record<M>, signed: &Signed) -> Result<Inclusion> {
        let path = to_hex(&self.path_to(record, signed)?);
        Ok(Inclusion {
            raw: hex::encode(&record.raw),
            texts: line::texts_of(record),
            previous: record.previous.to_string(),
            path,
        })
    }

    pub(crate) fn prove(&mut self, seq: Seq, signed: Signed) -> Result<Proof> {
        let record = self.session()?.record(seq)?;
        let path = to_hex(&self.path_to(&record, &signed)?);
        Ok(Proof {
            event: line::of(&record),
            previous: record.previous.to_string(),
            path,
            checkpoint: signed.note,
        })
    }

    /// In C2SP's `tlog-proof` format. Its `extra` is what the event's hash is made from.
    pub(crate) fn tlog_proof(&mut self, seq: Seq, signed: &Signed) -> Result<String> {
        let record = self.session()?.record(seq)?;
        let path = self.path_to(&record, signed)?;
        let extra = STANDARD.encode([&record.previous.0[..], &record.raw].concat());
        let (index, path, note) = (seq.previous(), base64_lines(&path), &signed.note);
        Ok(format!("{TLOG_PROOF}\nextra {extra}\nindex {index}\n{path}\n{note}"))
    }

    pub(crate) fn prove_growth(&mut self, old: Signed, new: Signed) -> Result<Consistency> {
        if old.size > new.size {
            return Err(Error::invalid("the checkpoint of --since is the later of the two"));
        }
        let path = Prover::new(self.session()?.blocks()).consistency(old.size, new.size)?;
        Ok(Consistency {
            since: old.note,
            old_size: old.size,
            size: new.size,
            path: to_hex(&path),
            checkpoint: new.note,
        })
    }
}

/// Checks a proof of any form with no ledger. One that does not hold is [`Error::Damaged`].
pub(crate) fn check_proof<M: Machine>(
    text: &str,
    trusted: &Trusted,
) -> Result<(Proven<M>, Signed, Vec<Cosigned>)> {
    if text.trim_start().starts_with(TLOG_PROOF) {
        return check_tlog_proof(text, trusted);
    }
    let malformed = |cause| Error::damaged(format!("that is not a proof: {cause}"));
    let json = strict::parse(text.as_bytes()).map_err(malformed)?;
    if json["weftlog"] == "receipt" {
        return Err(Error::invalid("that is a receipt; check it with --receipt"));
    }
    if json.get("since").is_none() {
        let Proof { event, previous, path, checkpoint } =
            serde_json::from_value(json).map_err(malformed)?;
        let (signed, cosigned) = trusted.open(&checkpoint)?;
        let record = line::record(&event, hash_from(&previous)?)?;
        signed.check_inclusion(&record, &from_hex(&path)?)?;
        return Ok((Proven::Event(record.into()), signed, cosigned));
    }
    let proof: Consistency = serde_json::from_value(json).map_err(malformed)?;
    let (new, cosigned) = trusted.open(&proof.checkpoint)?;
    let old = Signed::open(&proof.since, trusted.key.as_slice())?;
    let is_as_stated =
        (&old.origin, old.size, new.size) == (&new.origin, proof.old_size, proof.size);
    let path = from_hex(&proof.path)?;
    if !is_as_stated
        || new.size > SIZE_MAX
        || check_tree(&path, new.size, new.root, old.size, old.root).is_err()
    {
        return Err(Error::damaged(
            "the later checkpoint is not shown to continue the earlier one",
        ));
    }
    Ok((Proven::GrowthFrom(old.size), new, cosigned))
}

fn check_tlog_proof<M: Machine>(
    text: &str,
    trusted: &Trusted,
) -> Result<(Proven<M>, Signed, Vec<Cosigned>)> {
    let malformed = || Error::damaged("that is not a tlog-proof with an event as its `extra`");
    let mut lines = text.trim().lines().map(str::trim).skip(1);
    let mut field =
        |name| lines.next().and_then(|line| line.strip_prefix(name)).ok_or_else(malformed);
    let (extra, index) =
        (STANDARD.decode(field("extra ")?).map_err(|_| malformed())?, field("index ")?);
    let path = lines.take_while(|line| !line.is_empty()).map(Node::parse_hash);
    let path = path.collect::<Result<_, _>>().map_err(|_| malformed())?;
    let (previous, raw) = extra.split_first_chunk().ok_or_else(malformed)?;
    let texts = vec![None; decode::<Event<M>>("the event", raw)?.commitments.len()];
    let record = Record::from_raw(Bytes(*previous), raw.into(), texts)?;
    if record.seq().previous().to_string() != index {
        return Err(Error::damaged("the proof's index is not that of its event"));
    }
    let (signed, cosigned) = trusted.open(text)?;
    signed.check_inclusion(&record, &path)?;
    Ok((Proven::Event(record.into()), signed, cosigned))
}
