//! `verify`, `checkpoint` and `prove`.

use crate::domains::common::Row;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::{
    App, Done,
    output::{BAD, CHANGED, GOOD, Output, count},
    succeed_if,
};
use crate::{
    Error, Result,
    adapters::import::read_text,
    domains::{
        audit::operations as audit,
        common::{
            ERASED, describe,
            operations::{Operation, Rejection},
        },
    },
    engine::{Verification, check_proof},
};

/// A proof holds an event's text twice, escaped.
const PROOF_BYTES_MAX: u64 = 32 << 20;

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog verify
  weftlog verify --checkpoint monday.txt --key ledger.vkey
  weftlog verify --proof proof.json --key ledger.vkey    needs no ledger")]
pub(super) struct Verify {
    #[command(flatten)]
    operation: audit::Verify,
    /// Check one event's proof instead of a ledger
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with_all = ["checkpoint", "hashes_only"])]
    proof: Option<PathBuf>,
}

impl Verify {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self { mut operation, proof } = self;
        if let Some(key) =
            operation.key.as_mut().filter(|it| !app.is_served() && Path::new(it).is_file())
        {
            *key = read_text(key.as_ref())?;
        }
        if let Some(path) = &proof {
            return verify_proof(app.out(), path, &operation.key.unwrap_or_default());
        }
        let (is_export, has_checkpoint) =
            (!app.existing_path()?.is_dir(), operation.checkpoint.is_some());
        let found = match operation.run(app) {
            Err(Rejection::Error(Error::Damaged(problem))) if is_export => {
                Verification::failed(problem)
            }
            found => found?,
        };
        print(app.out(), &found);
        if !found.ok && !is_export && !has_checkpoint {
            app.out().flush();
            super::output::note(super::repair::HINT);
        }
        succeed_if(found.ok)
    }
}

pub(super) fn print(out: &mut Output, found: &Verification) {
    if out.is_json {
        return out.json(found);
    }
    if !found.ok {
        return found
            .problems
            .iter()
            .for_each(|problem| out.styled(BAD, format!("FAILED: {problem}")));
    }
    let (events, decisions) = (count(found.events, "event"), count(found.decisions, "decision"));
    out.styled(
        GOOD,
        format!("Verified {events} and {decisions}. The head's hash is {}.", found.head_hash),
    );
    found.checkpoint_size.iter().for_each(|size| {
        out.styled(GOOD, format!("Events 1 to {size} are those that the checkpoint signed."))
    });
    for erasure in &found.erasures {
        let (events, reason) =
            (describe::numbers(&erasure.events), erasure.reason.as_deref().unwrap_or(ERASED));
        out.styled(
            CHANGED,
            format!(
                "Event {}: {} erased the text of {events} at {}: {reason}",
                erasure.seq, erasure.actor, erasure.recorded_at
            ),
        );
    }
    for resting in &found.unchecked.commands {
        let events = describe::numbers(&resting.rests_on);
        out.styled(
            CHANGED,
            format!(
                "Command {}, `{}`, rests on {events}, which could not be read again.",
                resting.id, resting.command
            ),
        );
    }
    found.caveats.iter().for_each(|caveat| out.line(caveat));
}

fn read_proof(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| {
            std::io::Read::read_to_end(&mut std::io::Read::take(file, PROOF_BYTES_MAX), &mut bytes)
        })
        .map_err(|cause| Error::invalid(format!("cannot read {}: {cause}", path.display())))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn verify_proof(out: &mut Output, path: &Path, key: &str) -> Done {
    match check_proof(&read_proof(path)?, key).map(|(record, size)| (Row::bare(record), size)) {
        Ok((row, size)) => {
            let sentence = format!(
                "Event {} is among the {size} that this key signed: {}: {}",
                row.seq(),
                row.kind(),
                describe::event(&row)
            );
            out.answer(
                &json!({"ok": true, "seq": row.seq(), "events": size, "event": row}),
                sentence,
            );
            Ok(())
        }
        Err(Error::Damaged(problem)) => {
            print(out, &Verification::failed(problem));
            succeed_if(false)
        }
        Err(other) => Err(other.into()),
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  weftlog checkpoint > monday.txt
  weftlog checkpoint --verifier-key > ledger.vkey")]
pub(super) struct Checkpoint {
    #[command(flatten)]
    operation: audit::SignCheckpoint,
}

impl Checkpoint {
    pub(super) fn run(self, app: &mut App) -> Done {
        let (signed, out) = (self.operation.run(app)?, app.out());
        match &signed.checkpoint {
            Some(note) if !out.is_json => out.raw(note),
            _ => out.answer(&signed, &signed.verifier_key),
        }
        Ok(())
    }
}

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  weftlog prove 31 > proof.json")]
pub(super) struct Prove {
    #[command(flatten)]
    operation: audit::Prove,
}

impl Prove {
    pub(super) fn run(self, app: &mut App) -> Done {
        Ok(self.operation.run(app).map(|proof| app.out().json(&proof))?)
    }
}
