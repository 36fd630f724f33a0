//! The target for batches of records, plain and compressed. It is a child of `store`, to see them.

use super::batch;
use crate::{
    Error,
    domains::common::Weftlog,
    engine::{id::Seq, log::Log},
    fuzz, simulator,
};

#[test]
fn blocks() {
    let mut sample = simulator::sample(60);
    let session = sample.ledger.session().unwrap();
    let records = session.log().read(Seq(1), session.head().seq).unwrap();
    let plain: Vec<Vec<u8>> = records.chunks(5).map(batch::encode).collect();
    let packed = plain.iter().map(|bytes| batch::compress(bytes).unwrap()).collect();
    fuzz::run("blocks", 3000, [plain, packed].concat(), |input| {
        let unpacked = batch::decompress("a block", input);
        let read = batch::decode::<Weftlog>("a block", unpacked.as_deref().unwrap_or(input));
        let read = read.map_err(|error| {
            assert!(matches!(error, Error::Damaged(_)), "{error:?}");
            error.to_string()
        })?;
        for record in read {
            let real = &records[record.seq().previous().0 as usize];
            assert_eq!(record.hash, real.hash, "a changed event was accepted");
            let is_whole = record.texts.iter().all(Option::is_some) && record.texts_match();
            assert!(!is_whole || record.texts == real.texts, "changed text matches its commitment");
        }
        Ok(String::new())
    });
}
