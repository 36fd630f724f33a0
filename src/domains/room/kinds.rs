//! The room's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use super::{describe, events::RoomFact};
use crate::{
    Result,
    domains::{
        common::{Context, FactInfo, FactKind, Input, Outcome, Row, extension_kinds},
        gate::retract,
        requests,
    },
    engine::Source,
};

extension_kinds!(RoomExtensionFact: Fact {});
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
        let Self::Retracted { message } = self else { return Ok(Vec::new()) };
        Ok([retract(cx, *message)?, requests::retract(cx, *message)?].concat())
    }

    fn describe(&self, _row: &Row) -> String {
        describe::input(self)
    }
}
