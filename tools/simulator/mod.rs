//! A seeded simulator. `drive` plays a team through the real write path, and `check` then reads
//! the log. `docs/testing.md` has the method and the commands.
//!
//! A new domain is one entry in `drive::domains`, one in `check::invariants`, and its part of
//! [`EXPECTED`].

mod check;
mod drive;
mod freeze;
mod hosts;
mod world;

use std::{collections::BTreeMap, env, fs, path::Path};

use serde_json::Value;

use self::world::World;
use crate::domains::common::Event;

/// Enough to seal a few blocks, so that decisions rest on snapshots and the archive too.
const LEDGER_STEPS: u64 = 1500;
const QUICK_STEPS: u64 = 16 * LEDGER_STEPS;

/// Accepted verbs, refusals, versions, votes and endings that a run has to meet, besides every kind of event.
const EXPECTED: &str = "
    accepted:dispatch accepted:cancel accepted:deploy accepted:rollback accepted:restart
    accepted:watch accepted:status forbidden late-host
    persona-off clock-behind confirm-never-relayed addresses-daemon unknown-verb not-typable
    sender-not-allowed sender-not-allowlisted injection-suspected origin-not-recorded origin-stale
    origin-spent origin-mismatch no-turn-in-progress authorization-required
    authorization-self-referential authorization-sender-not-allowed authorization-not-recorded
    authorization-not-affirmative authorization-target-mismatch authorization-no-echo
    authorization-spent authorization-withdrawn authorization-same-person
    authorization-not-approver confirm-unknown-nonce confirm-expired confirm-wrong-sender
    tick-messages-exhausted turn-says-exhausted daily-turns-exhausted daily-actions-exhausted
    daily-narrations-exhausted command-not-started
    not-operator not-delegated approval-required delegation-expired delegation-ended card-expired
    card-settled agent-busy agent-idle mail-not-recipient mail-already-replied mail-thread-too-deep
    mailbox-full memory-unknown memory-full transport-unavailable
    origin-withdrawn command-not-waiting version:1 version:2 upgraded
    dropped:stopped dropped:retracted dropped:gap dropped:operator dropped:expired dropped:gate-off
    dropped:action-removed dropped:frozen dropped:not-approver
    accepted:scale requests-off request-unknown request-expired request-settled request-denied
    request-not-used too-many-requests not-asker reason-required vote-not-approver vote-own-request
    vote-wrong-room vote-repeated vote-unclear vote-not-on-card id-reused dropped:denied dropped:lapsed
    dropped:said-no ended:said-no ended:stopped ended:withdrawn ended:retracted ended:lapsed
    ended:denied ended:capped ended:interrupted yes:entered yes:text yes:reaction
    unvoted:retracted unvoted:not-approver unvoted:withdrawn observed:ask observed:deny";

/// How often each thing came up.
type Tally = BTreeMap<String, u64>;

pub(crate) fn number_from_env(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.replace('_', "").parse().unwrap_or_else(|_| panic!("{name} is not a number: {text}"))
    })
}

/// A ledger with events of most kinds, for the fuzzer to start from.
pub(crate) fn sample(steps: u64) -> World {
    play(0, steps)
}

fn play(seed: u64, steps: u64) -> World {
    let mut world = World::new(seed);
    // Half of the ledgers of each version of the rules.
    if seed % 4 >= 2 {
        world.share();
    }
    let mut domains = drive::domains(&mut world);
    // Each ledger leans on other domains, since an even mix seldom gets deep into any.
    let mut lots = Vec::new();
    for (index, (weight, _)) in domains.iter().enumerate() {
        lots.extend(std::iter::repeat_n(index, weight * world.rng.usize(1..=3)));
    }
    let mut acting = 0;
    for _ in 0..steps {
        if world.one_in(3) {
            acting = world.pick(&lots);
        }

        while domains[acting].1.is_idle(&mut world) {
            acting = world.pick(&lots);
        }
        domains[acting].1.step(&mut world);
    }
    world
}

fn check_ledger(mut world: World, tally: &mut Tally) {
    let rows = world.rows();
    if let Err(breach) = check::log(&rows, &world.meant) {
        panic!("{breach}");
    }
    world.assert_replays();
    *tally.entry("forbidden".into()).or_default() += world.forbidden;
    *tally.entry("late-host".into()).or_default() += world.late_hosts;
    *tally.entry("events".into()).or_default() += rows.len() as u64;
    let mut versions: Vec<_> =
        rows.iter().filter_map(|row| row["policy"]["rules"].as_u64()).collect();
    versions.dedup();
    let upgraded = (versions == [1, 2]).then(|| "upgraded".into());
    for name in versions.iter().map(|version| format!("version:{version}")).chain(upgraded) {
        *tally.entry(name).or_default() += 1;
    }
    for row in &rows {
        let detail = detail(row, &rows);
        for name in [row["kind"].as_str(), row["code"].as_str(), detail.as_deref()] {
            name.into_iter().for_each(|name| *tally.entry(name.into()).or_default() += 1);
        }
    }
}

/// What [`EXPECTED`] calls a row, where its kind does not say enough.
fn detail(row: &Value, rows: &[Value]) -> Option<String> {
    let (label, word) = match row["kind"].as_str()? {
        "command.accepted" => ("accepted", check::verb(row["command"].as_str()?)),
        "command.dropped" => ("dropped", row["reason"].as_str()?),
        "request.ended" => ("ended", row["reason"].as_str()?),
        "request.used" => ("observed", row["observed"].as_str()?),
        "vote.withdrawn" => ("unvoted", row["reason"].as_str()?),
        "vote.counted" => {
            let vote = &rows[row["cause"].as_u64()? as usize - 1];
            ("yes", vote["form"].as_str().unwrap_or("entered"))
        }
        _ => return None,
    };
    Some(format!("{label}:{word}"))
}

#[test]
fn every_invariant_holds() {
    let (seed, steps) = (number_from_env("SIM_SEED", 0), number_from_env("SIM_STEPS", QUICK_STEPS));
    let mut tally = Tally::new();
    for (ledger, done) in (0..steps).step_by(LEDGER_STEPS as usize).enumerate() {
        let world = play(seed.wrapping_add(ledger as u64), LEDGER_STEPS.min(steps - done));
        check_ledger(world, &mut tally);
        if ledger % 200 == 199 {
            println!("{} steps", done + LEDGER_STEPS);
        }
    }
    println!("{steps} steps from seed {seed}: {tally:?}");
    // A shorter run is for looking at one ledger.
    if steps >= QUICK_STEPS {
        let count = |name: &str| tally.get(name).copied().unwrap_or(0);
        let expected = EXPECTED.split_whitespace().chain(Event::kinds());
        let unmet: Vec<_> = expected.filter(|name| count(name) == 0).collect();
        assert!(unmet.is_empty(), "the run never met {unmet:?}");
        assert!(count("relay.accepted") * 100 >= steps, "under 1% of steps got a relay through");
    }
}

#[test]
fn the_checker_uses_nothing_of_the_library() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/simulator/check");
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let source = fs::read_to_string(&path).unwrap();
        let parent = if path.ends_with("mod.rs") { "super::" } else { "super::super" };
        assert!(!source.contains("crate::") && !source.contains(parent), "{}", path.display());
    }
}
