//! Makes this version's folder under `replay/frozen/`. `replay/README.md` says when.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};

use super::{
    LEDGER_STEPS, Tally,
    check::Meant,
    check_ledger,
    drive::play_rare_scenes,
    play,
    world::{CAROL, World},
};
use crate::{
    domains::{
        audit::{Erasure, export::Format},
        common::{Event, Request},
        notes::Entry,
        room::{Answerer, Carrier, RoomAsk, RoomFact},
    },
    engine::copy_ledger,
};

#[test]
#[ignore = "it writes into the repository"]
fn freeze_this_version() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("replay/frozen");
    let folder = root.join(env!("CARGO_PKG_VERSION"));
    assert!(!folder.exists(), "{} is frozen already", folder.display());
    let wanted = kinds_not_frozen(&root);
    // These seeds give a ledger of one host, under the latest rules.
    let mut world = (0..).step_by(4).find_map(|seed| with_kinds(seed, &wanted)).unwrap();
    spread_over_the_store(&mut world);

    copy_ledger(&world.path, &folder.join("ledger")).unwrap();
    let used = world.rows().into_iter().find(is_use_of_an_approval).unwrap();
    let (ledger, write) = (&mut world.ledger, |name, text| fs::write(folder.join(name), text));
    let signed = ledger.checkpoint().unwrap();
    write("checkpoint", signed.note.clone()).unwrap();
    let events = ledger.events_for_receipt(used["request"].as_str().unwrap()).unwrap().unwrap();
    write("receipt.json", format!("{:#}\n", json!(ledger.receipt_of(events, signed).unwrap())))
        .unwrap();
    write("verifier.key", format!("{}\n", ledger.verifier_key().unwrap())).unwrap();
    write("show.json", format!("{:#}\n", ledger.show(None, None).unwrap())).unwrap();
    ledger.export(&folder.join("export.jsonl"), Format::Jsonl, true).unwrap();
    check_ledger(world, &mut Tally::new());
}

fn is_use_of_an_approval(row: &Value) -> bool {
    row["kind"] == "request.used" && !row["approval"].is_null()
}

fn kinds_not_frozen(root: &Path) -> Vec<&'static str> {
    let export =
        |folder: fs::DirEntry| fs::read_to_string(folder.path().join("export.jsonl")).unwrap();
    let exports: String = fs::read_dir(root).unwrap().map(|it| export(it.unwrap())).collect();
    let rows: Vec<Value> = exports.lines().map(|line| line.parse().unwrap()).collect();
    Event::kinds().filter(|kind| rows.iter().all(|row| row["kind"] != *kind)).collect()
}

fn with_kinds(seed: u64, wanted: &[&str]) -> Option<World> {
    let mut world = play(seed, 2 * LEDGER_STEPS);
    play_rare_scenes(&mut world);
    world.operator(Request::correct_clock());
    world.speak(CAROL, "please forget that I said this", Meant::Nothing);
    world.ledger.erase(&Erasure::Sender(CAROL.into()), "they asked").unwrap();
    world.restore();
    let room = RoomFact::Attached { carrier: Carrier::Embedded, daemon: Answerer::Weftlog };
    world.operator(RoomAsk::Note(room).into());
    let rows = world.rows();
    let met: BTreeSet<&str> = rows.iter().filter_map(|row| row["kind"].as_str()).collect();
    let unmet: Vec<_> = wanted.iter().filter(|kind| !met.contains(*kind)).collect();
    println!("seed {seed} lacks {unmet:?}");
    unmet.is_empty().then_some(world)
}

/// Leaves events that only sled has, one that the journal has too, and one that only it has.
fn spread_over_the_store(world: &mut World) {
    let note = |place| Request::append(Entry::note("frozen", json!({"in": place})));
    world.ledger.release();
    // The next open starts a new one, from the head.
    fs::remove_file(world.path.join("store/journal")).unwrap();
    world.operator(note("sled and the journal"));
    world.restart();
    world.operator(note("the journal alone"));
}
