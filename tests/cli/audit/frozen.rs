//! What a release wrote opens, whole, in every later one, and replays to the same decisions.

use std::collections::BTreeSet;

use super::*;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(repository().join("replay/frozen")).unwrap();
    let releases: Vec<PathBuf> = folders.map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

fn events_of(export: &str) -> Vec<Value> {
    json_lines(export).into_iter().filter(|line| line.get("weftlog").is_none()).collect()
}

fn frozen_events(release: &Path) -> Vec<Value> {
    events_of(&fs::read_to_string(release.join("export.jsonl")).unwrap())
}

/// A later release may add fields, and may change none.
pub(super) fn assert_keeps(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().for_each(|(name, old)| {
            let path = format!("{path}.{name}");
            assert_keeps(new.get(name).unwrap_or_else(|| panic!("{path} is gone")), old, &path);
        }),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_keeps(new, old, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

/// Checks the ledger that `prepare` makes from a copy of each release's files.
fn each_release(prepare: impl Fn(&Bench)) {
    for release in releases() {
        let (mut bench, frozen) = (Bench::empty(), frozen_events(&release));
        copy_dir(&release, bench.dir());
        prepare(&bench);

        let verify = "verify --checkpoint checkpoint --key verifier.key --json";
        let found = bench.ok(verify).json();
        assert_eq!(found["checkpoint_size"], frozen.len());
        assert!(found["decisions"].as_u64() > Some(0));
        assert_eq!(bench.ok("replay --json").json()["divergences"], json!([]));
        let exported = events_of(&bench.ok("export --output -").stdout);
        assert_keeps(&exported.into(), &frozen.clone().into(), "export");
        let shown = fs::read_to_string(release.join("show.json")).unwrap();
        assert_keeps(&bench.ok("show --json").json(), &shown.parse().unwrap(), "show");

        bench.now = Some("2100-01-01T00:00:00Z".into());
        assert_knows_its_keys(&bench, &frozen);
        assert_gates_a_command(&bench);
        chatter(&bench, 1100);
        assert!(bench.ok(verify).json()["events"].as_u64() > Some(frozen.len() as u64 + 1100));
    }
}

fn assert_knows_its_keys(bench: &Bench, frozen: &[Value]) {
    let is_keyed = |row: &&Value| row["key"].is_string() && row["body"].is_string();
    let key = frozen.iter().find(is_keyed).unwrap()["key"].as_str().unwrap();
    let again = bench.run(&format!("append message --sender ann --body other --key {key} --json"));
    assert_says(&again, 1, "key-conflict");
}

fn assert_gates_a_command(bench: &Bench) {
    bench.write(
        "policy.toml",
        "concierge.allowedSenders = ['ann', 'bob']\n\
         chatops.allowedSenders = ['ann', 'bob', 'loom_concierge']",
    );
    bench.ok("policy apply policy.toml");
    let relay = approve(bench, "thawed", "dispatch", "7001");
    bench.ok(&relay);
    assert_says(&bench.run(&relay), 1, "origin-spent");
}

#[test]
fn a_frozen_ledger_opens_verifies_and_takes_writes() {
    each_release(|bench| {
        fs::rename(bench.dir().join("ledger"), bench.dir().join(LEDGER)).unwrap();
    });
}

#[test]
fn so_does_one_restored_from_a_frozen_export() {
    each_release(|bench| {
        bench.ok("verify --ledger export.jsonl --checkpoint checkpoint --key verifier.key");
        bench.ok("restore export.jsonl");
    });
}

#[test]
fn so_does_one_that_repair_copies_from_a_frozen_ledger() {
    each_release(|bench| drop(bench.ok(&format!("repair --ledger ledger --output {LEDGER}"))));
}

#[test]
fn a_frozen_receipt_holds_with_no_ledger() {
    // Release 0.1.0 made none.
    for release in releases().iter().filter(|it| !it.ends_with("0.1.0")) {
        let bench = Bench::empty();
        copy_dir(release, bench.dir());
        let checked = bench.ok("verify --receipt receipt.json --key verifier.key --json").json();
        let receipt: Value =
            fs::read_to_string(release.join("receipt.json")).unwrap().parse().unwrap();
        assert_keeps(&checked["claims"], &receipt["claims"], "claims");
    }
}

#[test]
fn every_released_kind_of_event_is_frozen() {
    let schema = fs::read_to_string(repository().join("schema/event.json")).unwrap();
    let schema: Value = schema.parse().unwrap();
    let variants = schema["anyOf"].as_array().unwrap().iter();
    let kinds: BTreeSet<String> =
        variants.map(|variant| variant["properties"]["kind"]["const"].to_string()).collect();
    let rows = releases().into_iter().flat_map(|release| frozen_events(&release));
    let frozen: BTreeSet<String> = rows.map(|row| row["kind"].to_string()).collect();
    assert!(frozen.is_subset(&kinds), "a released kind is gone");
    // A version such as 0.2.0-dev is no release, and may still change its own kinds.
    if env!("CARGO_PKG_VERSION_PRE").is_empty() {
        assert_eq!(frozen, kinds);
    }
}
