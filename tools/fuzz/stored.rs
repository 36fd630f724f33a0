//! Targets that take weftlog's own formats, which may come from a forger: events, exports, proofs.

use std::fs;

use super::{project_files, run, run_check, seeds};
use crate::{
    Error,
    domains::{
        State,
        common::{Context, Event, Fold, Record, Row, Weftlog, describe},
    },
    engine::{Log, Machine, Progress, Proven, Seq, Trusted, check_proof, decode, encode, export},
    simulator,
};

fn damaged(error: Error) -> String {
    assert!(matches!(error, Error::Damaged(_) | Error::Unavailable(_)), "{error:?}");
    error.to_string()
}

/// Whoever writes an export can hash any event into it, so the rules meet whatever decodes.
#[test]
fn events() {
    let mut sample = simulator::sample(500);
    let session = sample.ledger.session().unwrap();
    let (blocks, records) = (session.blocks(), session.log().read(Seq(1), session.head().seq));
    let (records, mut fold, mut states) =
        (records.unwrap(), Fold::after_blocks(blocks, 0).unwrap(), Vec::new());
    for record in &records {
        states.push(fold.state.clone());
        fold.apply(blocks, &record.event).unwrap();
    }
    run("events", 3000, seeds(records.iter().map(|record| &record.raw)), |input| {
        let record = Record::from_raw(Default::default(), input.into(), Vec::new());
        let row = Row::bare(record.map_err(damaged)?);
        let event = row.event();
        assert_eq!(decode::<Event>("an event", &encode(event)).unwrap(), *event);
        assert_eq!(row.to_json()["kind"], row.kind());
        describe::event(&row);

        let mut fold = Fold::after_blocks(blocks, 0).unwrap();
        fold.state = states[(event.seq.previous().0 % states.len() as u64) as usize].clone();
        if let Some(input) = event.input() {
            let past = fold.past(blocks, &[]);
            Weftlog::decide(Context::of(&fold.state, &past, event), input).map_err(damaged)?;
        }
        fold.apply(blocks, event).map_err(damaged)?;
        // A snapshot that did not decode would lock everyone out of the ledger.
        decode::<State>("a snapshot", &encode(&fold.state)).unwrap();
        if input.len() % 8 == 0 {
            fold.state.show(&fold.past(blocks, &[]), None, event.recorded_at).map_err(damaged)?;
        }
        Ok(row.kind().into())
    });
}

#[test]
fn exports() {
    let (mut sample, mut original) = (simulator::sample(12), Vec::new());
    sample.ledger.write_lines(&mut original, true).unwrap();
    let head = sample.ledger.session().unwrap().head();
    let (file, progress): (_, Progress) =
        (tempfile::NamedTempFile::new().unwrap(), Box::new(|_, _| ()));
    run("exports", 30, vec![original], |input| {
        fs::write(&file, input).unwrap();
        let mut ledger = export::open::<Weftlog>(file.path(), &progress).map_err(damaged)?;
        assert_eq!(ledger.session().unwrap().head(), head, "a changed export was accepted");
        Ok(String::new())
    });
}

/// A proof holds an export's line and a checkpoint, and is far quicker to check than an export.
#[test]
fn proofs() {
    let mut sample = simulator::sample(40);
    let ledger = &mut sample.ledger;
    let (key, head) = (ledger.verifier_key().unwrap(), ledger.head().unwrap());
    let (signed, trusted) =
        (ledger.checkpoint().unwrap(), Trusted { key: Some(key), witnesses: Vec::new() });
    let mut proofs = Vec::new();
    for seq in (1..=head.0).step_by(3).map(Seq) {
        proofs.push(serde_json::to_vec(&ledger.prove(seq, signed.clone()).unwrap()).unwrap());
        proofs.push(ledger.tlog_proof(seq, &signed).unwrap().into_bytes());
    }
    run("proofs", 1000, seeds(proofs), |input| {
        let (proven, signed, _) =
            check_proof::<Weftlog>(&String::from_utf8_lossy(input), &trusted).map_err(damaged)?;
        let Proven::Event(record) = proven else { panic!("it was taken for a proof of growth") };
        let real = ledger.session().unwrap().record(record.seq()).unwrap();
        let is_real = record.hash == real.hash
            && (record.texts == real.texts || record.texts.iter().all(Option::is_none));
        assert!(is_real && signed.size == head.0, "a forged proof was accepted");
        Ok(String::new())
    });
}

#[test]
fn receipts() {
    run_check("receipts", 300, project_files("replay/frozen/0.2.0/receipt.json"));
}
