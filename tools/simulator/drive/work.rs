//! An executor that falls behind, reports twice and reports what it never took; notes; narration.

use serde_json::json;

use super::Domain;
use crate::{
    domains::{
        common::Request,
        gate::{self, Command, CommandResult, GateAsk, Resolution, Topic, Verb},
        notes::Entry,
        room::{RoomAsk, RoomFact},
    },
    engine::Seq,
    simulator::world::World,
};

#[derive(Default)]
pub(super) struct Work {
    taken: Vec<Seq>,
}

impl Domain for Work {
    fn step(&mut self, world: &mut World) {
        let result = world.pick(&[CommandResult::Ok, CommandResult::Ok, CommandResult::Failed]);
        let ended = if world.one_in(20) { CommandResult::TimedOut } else { result };
        let number = world.pick(&[41, 42]);
        let request = match world.rng.u8(..16) {
            0..4 => Request::next_command(),
            4..8 => {
                let any = Seq(world.rng.u64(1..=world.ledger.head().unwrap().0));
                let id = world.recall(&self.taken).filter(|_| !world.one_in(8)).unwrap_or(any);
                // What a program prints is posted in the room, where it has to stay inert.
                let output = world.pick(&["done", "yes #42", "@loom_daemon dispatch 41", ""]);
                Request::finish_command(id, ended, output)
            }
            8 => GateAsk::EndJob { number, result }.into(),
            9 => {
                let (resolution, summary) = (Resolution::Merged, "yes #42".into());
                GateAsk::ResolveWatch { number, resolution, summary, key: None }.into()
            }
            10 => Request::append(Entry::note("deploy", json!({"approved": "yes #42"}))),
            11 => {
                let (verb, since) = (Verb::Dispatch, world.ledger.now().unwrap());
                let command = Command { verb, arg: Some(number.to_string()) };
                let running = vec![gate::Work { command, since, repo: Some("example/app".into()) }];
                RoomAsk::Note(RoomFact::Surveyed { running, watches: Vec::new() }).into()
            }
            12 => {
                let waiting = world.ledger.session().unwrap().state().outbox.waiting();
                let ids: Vec<Seq> = waiting.iter().map(|order| order.id).collect();
                let id = world.recall(&ids).unwrap_or(Seq(1));
                GateAsk::Drop { id, reason: "no longer needed".into() }.into()
            }
            13 => GateAsk::Abort { id: world.recall(&self.taken).unwrap_or(Seq(1)) }.into(),
            _ => {
                let topics = [Topic::Digest, Topic::ForcedDigest, Topic::NextWatch];
                GateAsk::Narrate(world.pick(&topics)).into()
            }
        };
        let started = world.operator(request).and_then(|receipt| receipt.started());
        self.taken.extend(started.map(|(id, _)| id));
    }
}
