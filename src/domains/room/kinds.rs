//! The room's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use super::{
    describe,
    events::{Linked, RoomFact, RoomLost, RoomReached},
};
use crate::{
    Result,
    domains::{
        common::{Context, FactInfo, FactKind, Input, Outcome, Row, extension_kinds},
        gate::{leave_rooms, retract},
        requests,
    },
    engine::Source,
};

extension_kinds!(RoomExtensionFact: Fact {
    Linked = "room.linked", 1;
    RoomLost = "room.lost", 2;
    RoomReached = "room.reached", 2;
});
extension_kinds!(RoomExtensionOutcome: Outcome {});

impl FactKind for RoomFact {
    fn info(&self) -> FactInfo<'_> {
        let own = FactInfo::new(&[Source::Operator], &[]);
        match *self {
            Self::Attached { .. } | Self::Lost {} | Self::Reached {} | Self::Surveyed { .. } => own,
            Self::Announced { .. } => FactInfo { texts: &["body"], ..own },
            Self::Sent { through } => {
                FactInfo { sources: &[Source::Room], cites: [Some(through), None], ..own }
            }
            Self::NotSent { post, .. } => FactInfo { cites: [Some(post), None], ..own },
            Self::Retracted { message } => {
                FactInfo { cites: [Some(message), None], is_open_to_bridges: true, ..own }
            }
        }
    }

    fn decide(&self, cx: Context, _input: &Input) -> Result<Vec<Outcome>> {
        match self {
            Self::Retracted { message } => {
                Ok([retract(cx, *message)?, requests::retract(cx, *message)?].concat())
            }
            Self::Attached { .. } if cx.state.delivery.has_several() => {
                leave_rooms(cx, &cx.policy().default_room(), |_| false)
            }
            _ => Ok(Vec::new()),
        }
    }

    fn describe(&self, _row: &Row) -> String {
        describe::input(self)
    }
}

impl FactKind for Linked {
    fn info(&self) -> FactInfo<'_> {
        FactInfo::new(&[Source::Operator], &[])
    }

    fn decide(&self, cx: Context, _: &Input) -> Result<Vec<Outcome>> {
        let stays =
            |room: &_| self.rooms.iter().any(|it| it.name == *room && cx.state.delivery.has(it));
        self.rooms.first().map_or(Ok(Vec::new()), |usual| leave_rooms(cx, &usual.name, stays))
    }

    fn describe(&self, _: &Row) -> String {
        let rooms: Vec<String> =
            self.rooms.iter().map(|it| format!("{} ({})", it.name, it.carrier)).collect();
        format!("the rooms are now {}", rooms.join(", "))
    }
}

impl FactKind for RoomLost {
    fn info(&self) -> FactInfo<'_> {
        FactInfo { room: Some(&self.room), ..FactInfo::new(&[Source::Operator], &[]) }
    }

    fn decide(&self, _: Context, _: &Input) -> Result<Vec<Outcome>> {
        Ok(Vec::new())
    }

    fn describe(&self, _: &Row) -> String {
        format!("{} cannot be reached", self.room)
    }
}

impl FactKind for RoomReached {
    fn info(&self) -> FactInfo<'_> {
        FactInfo { room: Some(&self.room), ..FactInfo::new(&[Source::Operator], &[]) }
    }

    fn decide(&self, _: Context, _: &Input) -> Result<Vec<Outcome>> {
        Ok(Vec::new())
    }

    fn describe(&self, _: &Row) -> String {
        format!("{} can be reached again", self.room)
    }
}
