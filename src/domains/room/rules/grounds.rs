//! The rooms and the messages that an approval rests on. They are heard again before it is used.

use std::collections::BTreeSet;

use crate::{
    Result,
    domains::{
        State,
        common::Lookup,
        gate::{Order, Room},
        requests::StoredRequest,
    },
    engine::Seq,
};

#[derive(Default)]
pub(crate) struct Grounds {
    pub rooms: BTreeSet<Room>,
    /// The ask, the yeses and the cards.
    pub events: Vec<Seq>,
}

impl Grounds {
    pub(crate) fn is_lost(&self, state: &State) -> bool {
        self.rooms.iter().any(|room| state.delivery.is_lost_in(room))
    }
}

impl StoredRequest {
    pub(crate) fn grounds(&self) -> Grounds {
        let votes = self.ballots.iter().map(|it| it.seq);
        Grounds {
            rooms: self.heard_in().cloned().collect(),
            events: [self.id.0]
                .into_iter()
                .chain(votes)
                .chain(self.cards.iter().copied())
                .collect(),
        }
    }
}

impl Order {
    pub(crate) fn grounds(&self, lookup: &Lookup) -> Result<Grounds> {
        let own = || Grounds {
            rooms: [self.warrant.room.clone()].into(),
            events: self.warrant.words().map(|it| it.message).collect(),
        };
        Ok(StoredRequest::of(lookup, &self.command)?.map_or_else(own, |it| it.grounds()))
    }
}
