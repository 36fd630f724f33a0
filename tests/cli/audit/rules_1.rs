//! Version 1 of the rules decides for ever as it did in release 0.1.0.

use std::collections::BTreeSet;

use super::{frozen::assert_keeps, *};

/// These refuse a request before it is an event, so no ledger has them.
const NEVER_RECORDED: [&str; 4] = ["head-moved", "key-conflict", "outbox-empty", "nothing-due"];
/// How many codes there were in that release. Later ones come after them in the layout.
const RELEASED_CODES: usize = 80;

fn exports() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("replay/rules-1");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect()
}

#[test]
fn each_export_verifies_replays_and_folds_to_the_same_state() {
    let exports = exports();
    assert!(exports.len() > 100);
    for export in exports {
        let (bench, name) = (Bench::empty(), export.display());
        fs::copy(&export, bench.dir().join("export")).unwrap();
        // It makes each reading and each decision again.
        let found = bench.run("verify --json --ledger export").json();
        assert_eq!(found["problems"], json!([]), "{name}");
        let pinned = fs::read_to_string(export.with_extension("show.json")).unwrap();
        let shown = bench.ok("show --json --at head --ledger export").json();
        assert_keeps(&shown, &pinned.parse().unwrap(), &name.to_string());
    }
}

#[test]
fn every_refusal_of_that_release_is_in_one() {
    let layout = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/layout.json");
    let layout: Value = fs::read_to_string(layout).unwrap().parse().unwrap();
    let code = |index: usize| layout["Code"]["ENUM"][index.to_string()].as_object().unwrap().keys();
    let released: BTreeSet<String> = (0..RELEASED_CODES).flat_map(code).cloned().collect();
    let rows = exports().into_iter().flat_map(|it| json_lines(&fs::read_to_string(it).unwrap()));
    let recorded = rows.filter_map(|row| row["code"].as_str().map(String::from));
    assert_eq!(recorded.chain(NEVER_RECORDED.map(String::from)).collect::<BTreeSet<_>>(), released);
}
