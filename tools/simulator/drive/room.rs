//! A room outside the ledger, which is slow, drops posts, goes away and lets people edit.

use super::Domain;
use crate::{
    domains::room::{Answerer, Carrier, LinkedRoom, RoomAsk, RoomFact, Undelivered},
    engine::Seq,
    simulator::world::World,
};

pub(super) struct Room;

impl Domain for Room {
    fn step(&mut self, world: &mut World) {
        let delivery = world.ledger.delivery().unwrap().clone();
        let rooms: Vec<_> = delivery
            .channels()
            .filter_map(|(name, it)| Some((name?.clone(), it.is_lost)))
            .collect();
        if let Some((room, was_lost)) =
            world.rng.choice(rooms).filter(|(_, was_lost)| *was_lost || world.one_in(8))
        {
            return drop(world.operator(RoomAsk::Tried { room, is_lost: !was_lost }.into()));
        }
        if world.is_version_2() && world.one_in(20) {
            return link_several(world);
        }
        let (is_lost, oldest) = (delivery.is_lost(), delivery.oldest().map(|it| it.post));
        let is_external = delivery.is_external();
        let fact = match (world.rng.u8(..20), oldest) {
            _ if is_lost && !delivery.has_several() => RoomFact::Reached {},
            (0..3, _) => {
                let (carrier, daemon) = world.pick(&[
                    (Carrier::Embedded, Answerer::Weftlog),
                    (Carrier::Bridge, Answerer::Weftlog),
                    (Carrier::Matrix, Answerer::Weftlog),
                    (Carrier::Safehoused, Answerer::Weftlog),
                    (Carrier::Safehoused, Answerer::Loom),
                    (Carrier::Safehoused, Answerer::Loom),
                ]);
                RoomFact::Attached { carrier, daemon }
            }
            (3..5, _) if is_external && !delivery.has_several() => RoomFact::Lost {},
            (5..13, Some(post)) => RoomFact::NotSent { post, reason: Undelivered::Rejected },
            (13..16, Some(through)) => RoomFact::Sent { through },
            (14, _) if is_external => return drop(world.operator(RoomAsk::Gap.into())),
            (..15, _) => return,
            (15, _) => return world.ledger.announce_checkpoint().unwrap(),
            _ => {
                let latest: Vec<u64> = world.meant.keys().rev().take(4).copied().collect();
                let Some(message) = world.rng.choice(latest) else { return };
                RoomFact::Retracted { message: Seq(message) }
            }
        };
        world.operator(RoomAsk::Note(fact).into());
    }
}

fn link_several(world: &mut World) {
    let rooms = ["main", "lounge"].map(|name| LinkedRoom {
        name: crate::domains::gate::Room::normalised(name),
        carrier: world.pick(&[Carrier::Slack, Carrier::Slack, Carrier::Matrix, Carrier::Bridge]),
    });
    world.operator(RoomAsk::Link(rooms.into()).into());
}
