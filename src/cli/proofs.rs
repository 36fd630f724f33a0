//! `verify`, `checkpoint`, `prove` and `receipt`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::{
    App, Done,
    output::{BAD, BOLD, CHANGED, GOOD, Output},
    succeed_if,
};
use crate::{
    Error, Result,
    adapters::import::read_text,
    domains::{
        audit::{proving, receipt::check_receipt},
        common::{
            ERASED, Row, describe,
            operations::{Host, Operation, Rejection},
        },
    },
    engine::{Proven, Signed, Trusted, Verification, check_proof},
    text::{escape, excerpt::quoted},
};

/// A proof holds an event's text twice, escaped.
const PROOF_BYTES_MAX: u64 = 32 << 20;

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog verify
  weftlog verify --checkpoint monday.txt --key ledger.vkey
  weftlog verify --since monday.txt --key ledger.vkey --witness-key witness.vkey
  weftlog verify --proof proof.json --key ledger.vkey        needs no ledger
  weftlog verify --receipt receipt.json --key ledger.vkey    needs no ledger")]
pub(super) struct Verify {
    #[command(flatten)]
    operation: proving::Verify,
    /// Check a proof instead of a ledger
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with_all = ["checkpoint", "since", "hashes_only"])]
    proof: Option<PathBuf>,
    /// Check a receipt instead of a ledger
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with_all = ["checkpoint", "since", "hashes_only", "proof"])]
    receipt: Option<PathBuf>,
}

/// Puts each key in place of the file that holds it. A server's client names none of its files.
pub(super) fn read_keys(app: &App, anchoring: &mut proving::Anchoring) -> Result<()> {
    for key in anchoring.key.iter_mut().chain(&mut anchoring.witness_keys) {
        if !app.is_served() && Path::new(key).is_file() {
            *key = read_text(key.as_ref())?;
        } else if !app.is_served() && !key.contains('+') {
            return Err(Error::invalid(format!(
                "{} is not a verifier key, and there is no such file",
                quoted(key)
            )));
        }
    }
    Ok(())
}

impl Verify {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self { mut operation, proof, receipt } = self;
        read_keys(app, &mut operation.anchoring)?;
        if let Some(path) = proof.as_ref().or(receipt.as_ref()) {
            let check = if proof.is_some() { verify_proof } else { verify_receipt };
            return match check(app.out(), &read_proof(path)?, &operation.anchoring.trusted()?) {
                Err(Error::Damaged(problem)) => {
                    print(app.out(), &Verification::failed(problem));
                    succeed_if(false)
                }
                checked => Ok(checked?),
            };
        }
        let (is_export, has_checkpoint) = (
            !app.existing_path()?.is_dir(),
            operation.anchoring.checkpoint.is_some()
                || operation.since.is_some()
                || !operation.anchoring.witness_keys.is_empty(),
        );
        let found = match operation.run(app) {
            Err(Rejection::Error(Error::Damaged(problem))) if is_export => {
                Verification::failed(problem)
            }
            found => found?,
        };
        print(app.out(), &found);
        if !found.ok && !is_export && !has_checkpoint && app.ledger()?.fork().is_none() {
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
    found.sentences().iter().for_each(|it| out.styled(if found.ok { GOOD } else { BAD }, it));
    if !found.ok {
        return;
    }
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
    found.unchecked.commands.iter().for_each(|it| out.styled(CHANGED, describe::resting(it)));
    found.caveats.iter().for_each(|caveat| out.line(caveat));
}

fn read_proof(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| {
            std::io::Read::read_to_end(&mut std::io::Read::take(file, PROOF_BYTES_MAX), &mut bytes)
        })
        .map_err(|cause| Error::invalid(format!("cannot read {}: {cause}", path.display())))?;
    // One that was copied from a chat is in a code fence.
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with("```"));
    Ok(Vec::from_iter(lines).join("\n"))
}

fn verify_proof(out: &mut Output, text: &str, trusted: &Trusted) -> Result<()> {
    let (proven, Signed { size, .. }, cosigned) = check_proof(text, trusted)?;
    let (mut json, sentence) = match proven {
        Proven::Event(record) => {
            let row = Row::bare(*record);
            // A proof may come with no text, though the ledger has it.
            let sentence = format!(
                "Event {} is among the {size} that this key signed: {}: {}",
                row.seq(),
                row.kind(),
                describe::event(&row).replace(ERASED, "[not in this proof]")
            );
            (json!({"ok": true, "seq": row.seq(), "events": size, "event": row}), sentence)
        }
        Proven::GrowthFrom(old_size) => (
            json!({"ok": true, "old_size": old_size, "events": size}),
            format!(
                "The {size} events that this key signed begin with the {old_size} that it signed before."
            ),
        ),
    };
    (!cosigned.is_empty()).then(|| json["cosigned"] = json!(cosigned));
    out.answer(&json, sentence);
    if !out.is_json {
        cosigned.iter().for_each(|it| out.line(it.sentence()));
    }
    Ok(())
}

fn verify_receipt(out: &mut Output, text: &str, trusted: &Trusted) -> Result<()> {
    let checked = check_receipt(text, trusted)?;
    if out.is_json {
        out.json(&checked);
        return Ok(());
    }
    out.styled(
        GOOD,
        format!(
            "The receipt holds: its events are among the {} that this key signed.",
            checked.checkpoint_size
        ),
    );
    checked.cosigned.iter().for_each(|it| out.styled(GOOD, it.sentence()));
    checked.claims.sentences().iter().for_each(|it| out.line(it));
    out.styled(BOLD, "It cannot show:");
    checked.cannot_show.iter().for_each(|it| out.line(format!("- {it}")));
    Ok(())
}

#[derive(Args)]
#[command(after_help = "Examples:
  weftlog checkpoint > monday.txt
  weftlog checkpoint --verifier-key > ledger.vkey
  weftlog checkpoint --witness --config weftlog.toml > monday.txt")]
pub(super) struct Checkpoint {
    #[command(flatten)]
    operation: proving::SignCheckpoint,
}

impl Checkpoint {
    pub(super) fn run(self, app: &mut App) -> Done {
        let (signed, out) = (self.operation.run(app)?, app.out());
        match &signed.checkpoint {
            Some(note) if !out.is_json => out.raw(note),
            _ => out.answer(&signed, &signed.verifier_key),
        }
        out.flush();
        signed
            .witnesses
            .iter()
            .filter_map(|it| it.problem.as_ref())
            .for_each(|it| super::output::note(&escape::line(it)));
        succeed_if(signed.witnesses.iter().all(|it| it.cosigned))
    }
}

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog prove 31 > proof.json
  weftlog prove 31 --format tlog-proof > 31.tlog-proof
  weftlog prove --since monday.txt > growth.json")]
pub(super) struct Prove {
    #[command(flatten)]
    operation: proving::Prove,
}

impl Prove {
    pub(super) fn run(self, app: &mut App) -> Done {
        match (self.operation.run(app)?, app.out()) {
            (proving::Proved::Text(text), out) if !out.is_json => out.raw(&text.proof),
            (proved, out) => out.json(&proved),
        }
        Ok(())
    }
}

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog receipt req-12 > receipt.json
  weftlog verify --receipt receipt.json --key ledger.vkey")]
pub(super) struct Receipt {
    #[command(flatten)]
    operation: proving::MakeReceipt,
}

impl Receipt {
    pub(super) fn run(self, app: &mut App) -> Done {
        Ok(self.operation.run(app).map(|receipt| app.out().json(&receipt))?)
    }
}
