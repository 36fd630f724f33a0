//! The kinds of event about access. A new kind is a line in one of these lists, and an implementation
//! of its trait.

use super::{Forbidden, TokenCreated, TokenRevoked};
use crate::{
    Result,
    domains::common::{Context, ERASED, FactInfo, FactKind, Input, Outcome, Row, extension_kinds},
    engine::Source,
};

extension_kinds!(AccessExtensionFact: Fact {
    TokenCreated = "token.created", 1;
    TokenRevoked = "token.revoked", 1;
    Forbidden = "access.forbidden", 1;
});

extension_kinds!(AccessExtensionOutcome: Outcome {});

/// Implements [`FactKind`] for an input that has no outcomes.
macro_rules! fact {
    ($kind:ident, $texts:expr, |$it:ident, $row:ident| $words:expr) => {
        impl FactKind for $kind {
            fn info(&self) -> FactInfo<'_> {
                FactInfo::new(&[Source::Operator], $texts)
            }

            fn decide(&self, _: Context, _: &Input) -> Result<Vec<Outcome>> {
                Ok(Vec::new())
            }

            fn describe(&self, $row: &Row) -> String {
                let $it = self;
                $words
            }
        }
    };
}

fact!(TokenCreated, &[], |it, row| match it.is_found {
    true => format!(
        "found a token in use, as after a restore or an upgrade: {}, made at {}",
        it.words(),
        it.created_at
    ),
    false => format!("{} made the token {}", row.actor(), it.words()),
});

fact!(TokenRevoked, &[], |it, row| match it.is_found {
    true => format!("found the token `{}` gone, with no event", it.name),
    false => format!("{} revoked the token `{}`", row.actor(), it.name),
});

fact!(Forbidden, &["message"], |it, row| {
    let last = if it.is_last { "; no more of theirs are recorded this hour" } else { "" };
    format!("`{}` was refused: {}{last}", it.name, row.text().unwrap_or(ERASED))
});
