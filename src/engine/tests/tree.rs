//! Proofs from the cached tree, against those that `tlog_tiles` checks from the leaves alone.

use tlog_tiles::{check_record, check_tree, record_hash};

use super::counter::{add, create};
use crate::engine::{
    fold::BLOCK_EVENTS,
    id::Seq,
    log::Log,
    store::{Node, Prover, Tree},
};

/// Each way of getting one hash of a path wrong.
fn corrupted(path: &[Node]) -> impl Iterator<Item = Vec<Node>> {
    (0..path.len()).map(|step| {
        let mut path = path.to_vec();
        path[step].0[0] ^= 1;
        path
    })
}

#[test]
fn proofs_hold_within_and_across_blocks_and_no_corrupted_one_does() {
    let dir = tempfile::tempdir().unwrap();
    let (mut ledger, block) = (create(&dir.path().join("ledger")), BLOCK_EVENTS as u64);
    while ledger.head().unwrap().0 < 4 * block + 100 {
        ledger.submit(add(0)).unwrap();
    }
    let session = ledger.session().unwrap();
    let (head, mut tree) = (session.head().seq, Tree::default());
    let hashes = Vec::from_iter(session.log().read(Seq(1), head).unwrap().iter().map(|it| it.hash));
    let roots = Vec::from_iter(hashes.iter().map(|hash| {
        tree.push(*hash);
        tree.root()
    }));
    let ends = Vec::from_iter(session.blocks().spans().iter().map(|span| span.last.0));
    assert!(ends.len() >= 3);
    let near = ends.into_iter().chain([256, 2 * block, head.0 - 1]).flat_map(|it| it - 1..=it + 1);
    let places = Vec::from_iter((1..=17).chain(near).filter(|it| *it <= head.0));

    let root = |size: u64| roots[size as usize - 1];
    for &size in &places {
        let prover = Prover::new(session.blocks());
        assert_eq!(prover.root(size).unwrap(), root(size));
        for &seq in places.iter().filter(|it| **it <= size) {
            let leaf = record_hash(&hashes[seq as usize - 1].0);
            let includes =
                |path: Vec<Node>| check_record(&path, size, root(size), seq - 1, leaf).is_ok();
            let path = prover.inclusion(Seq(seq), size).unwrap();
            assert!(!corrupted(&path).any(includes) && includes(path), "{seq} in {size}");

            let grows =
                |path: Vec<Node>| check_tree(&path, size, root(size), seq, root(seq)).is_ok();
            let path = prover.consistency(seq, size).unwrap();
            assert!(!corrupted(&path).any(grows) && grows(path), "{seq} to {size}");
        }
    }
}
