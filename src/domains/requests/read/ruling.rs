//! `commit grant-12` and `discard grant-12`, in exactly these forms.

use crate::{
    domains::{
        delegation::{ANY_SCOPE, BoundedRuling, DelegationId, Mode},
        gate::read::context::OPENERS,
        requests::events::Said,
    },
    text::{
        phrases::Cursor,
        token::{Kind, Token, tokenise},
    },
    time::parse_span,
};

pub(super) fn read(text: &str) -> Option<Said> {
    let mut tokens = tokenise(text.trim_end().trim_end_matches(['.', '!']));
    tokens.retain(|token| token.text != ",");
    let mut words = Cursor(&tokens);
    words.eat_all(&OPENERS);
    let [verb, id, terms @ ..] = words.0 else { return None };
    let id = id.text.to_ascii_lowercase();
    let id: DelegationId = id.parse().ok().filter(|_| id.contains('-') && !verb.quoted)?;
    if verb.is("discard") {
        return terms.iter().all(|it| OPENERS.has(it)).then_some(Said::Discard { id });
    }
    verb.is("commit").then(|| Said::Commit { id, ruling: ruling(terms) })
}

/// `[standing] [scope NAME] [for SPAN] [N uses]`, in any order.
fn ruling(mut terms: &[Token]) -> Option<BoundedRuling> {
    let mut ruling =
        BoundedRuling { mode: Mode::default(), scope: ANY_SCOPE.into(), secs: None, uses: None };
    let count = |token: &Token| token.text.parse::<u32>().ok().filter(|it| *it > 0);
    let is_uses = |token: &Token| token.is("uses") || token.is("use") || token.is("times");
    loop {
        terms = match terms {
            [] => return Some(ruling),
            [word, rest @ ..] if word.is("standing") => {
                ruling.mode = Mode::Standing;
                rest
            }
            [number, unit, rest @ ..] if is_uses(unit) && ruling.uses.is_none() => {
                ruling.uses = Some(count(number)?);
                rest
            }
            [word, scope, rest @ ..] if word.is("scope") && scope.kind == Kind::Word => {
                ruling.scope = crate::engine::checked_name("scope", scope.text).ok()?.into();
                rest
            }
            [word, _, unit, ..] if word.is("for") && is_uses(unit) => &terms[1..],
            [word, span, rest @ ..] if word.is("for") && ruling.secs.is_none() => {
                let with_unit = rest
                    .first()
                    .and_then(|unit| parse_span(&format!("{} {}", span.text, unit.text)).ok());
                ruling.secs = Some(with_unit.or_else(|| parse_span(span.text).ok())?);
                &rest[usize::from(with_unit.is_some())..]
            }
            [word, rest @ ..]
                if ["as", "in", "and", "please", "per-action"].iter().any(|it| word.is(it)) =>
            {
                rest
            }
            _ => return None,
        };
    }
}
