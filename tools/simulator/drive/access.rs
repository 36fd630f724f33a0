//! Tokens that are made and revoked, and writers who append to topics at the versions that they last saw.

use serde_json::json;

use super::Domain;
use crate::{
    Error,
    domains::{
        common::{Code, Request},
        notes::Entry,
    },
    engine::{Limits, Role},
    simulator::world::World,
};

const TOPICS: [&str; 2] = ["deploys", "flags"];

#[derive(Default)]
pub(super) struct Access {
    /// Each topic's version, by its own count.
    versions: [u64; TOPICS.len()],
}

impl Domain for Access {
    fn step(&mut self, world: &mut World) {
        if world.one_in(4) { change_a_token(world) } else { self.append(world) }
    }
}

fn change_a_token(world: &mut World) {
    let name = world.pick(&["ci", "ada"]);
    let changed = match world.one_in(2) {
        true => world.ledger.create_token(Role::Agent, Some(name), Limits::default()).map(drop),
        false => world.ledger.revoke_token(name).map(drop),
    };
    // The name may be taken, or unknown.
    assert!(matches!(changed, Ok(()) | Err(Error::Invalid(_))), "{changed:?}");
}

impl Access {
    fn append(&mut self, world: &mut World) {
        let topic = world.rng.usize(..TOPICS.len());
        let version = &mut self.versions[topic];
        let expected = version.saturating_add_signed(world.pick(&[0, 0, 0, -1, 1]));
        let request = Request::append(Entry::note(TOPICS[topic], json!({"after": expected})));
        match world.submit_as(Role::Operator, "operator", request.expect_version(expected)).unwrap()
        {
            Ok(receipt) => {
                assert_eq!(expected, *version, "a note was appended at another version");
                *version += 1;
                assert_eq!(receipt.events()[0].version(), Some(*version));
            }
            Err(refusal) => {
                assert_eq!((refusal.code, refusal.version), (Code::VersionMoved, Some(*version)));
                assert_ne!(expected, *version, "a note at the right version was refused");
            }
        }
    }
}
