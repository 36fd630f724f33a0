//! The journal's frames, including those behind a damaged header or a damaged frame.

use super::{Evidence, Stored, intact};
use crate::engine::{
    machine::Machine,
    record::{Head, Record},
    store::{
        journal::{HEADER_BYTES, frame_at, header},
        mark::{CHECKSUM_BYTES, checked},
    },
};

/// Visits each intact frame. Gives the journal's first and last heads, if its header is intact.
pub(super) fn each<M: Machine>(
    journal: &Evidence,
    mut visit: impl FnMut(Stored, &[Record<M>]),
) -> Vec<Head> {
    let bytes = journal.read_whole();
    let (base, key) = header(&bytes).unzip();
    let used = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0);
    let (mut offset, mut is_searching, mut last) = (HEADER_BYTES, false, None);
    while offset < used {
        let found = frame_at(&bytes, offset).and_then(|(head, payload)| {
            let records = intact::<M>(&bytes[payload.clone()])?;
            let frame = &bytes[offset..payload.end + CHECKSUM_BYTES];
            // A search passes through the text of messages, which could imitate a frame.
            let is_genuine = !is_searching || key.is_none_or(|key| checked(&key, frame).is_some());
            (is_genuine && records.last()?.head() == head).then_some((head, payload, records))
        });
        is_searching = found.is_none();
        offset += 1;
        if let Some((head, payload, records)) = found {
            (offset, last) = (payload.end + CHECKSUM_BYTES, Some(head));
            visit(Stored { extents: vec![payload], is_compressed: false }, &records);
        }
    }
    base.into_iter().chain(base.and(last)).collect()
}
