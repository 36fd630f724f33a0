//! The fold of tokens, and the limit on recording forbidden requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Forbidden, TokenCreated, TokenRevoked};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Event, Fact},
    },
    time::Timestamp,
};

/// For each caller, in the hour from its first.
const FORBIDDEN_MAX: u32 = 10;
const HOUR_SECS: u32 = 3600;
/// Bounds the state, whatever names an operator gives its agents.
const CALLERS_MAX: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    /// By name.
    pub tokens: BTreeMap<String, TokenCreated>,
    /// When each caller's hour began, and how many it has had.
    forbidden: BTreeMap<String, (Timestamp, u32)>,
}

fn is_within_the_hour(began: Timestamp, now: Timestamp) -> bool {
    began <= now && now < began.plus_secs(HOUR_SECS)
}

impl Access {
    /// How many more of a caller's forbidden requests may be recorded.
    pub(super) fn forbidden_left(&self, name: &str, now: Timestamp) -> u32 {
        let is_live = |(began, _): &&(Timestamp, u32)| is_within_the_hour(*began, now);
        match self.forbidden.get(name).filter(is_live) {
            Some((_, count)) => FORBIDDEN_MAX.saturating_sub(*count),
            None if self.forbidden.values().filter(is_live).count() >= CALLERS_MAX => 0,
            None => FORBIDDEN_MAX,
        }
    }
}

pub(crate) fn changes_tokens(event: &Event) -> bool {
    event.fact().is_some_and(|fact| {
        matches!(fact, Fact::Resumed {})
            || fact.extension::<TokenCreated>().is_some()
            || fact.extension::<TokenRevoked>().is_some()
    })
}

pub(super) fn apply(
    State { access, .. }: &mut State,
    _: &mut Archive,
    event: &Event,
) -> Result<()> {
    match event.fact() {
        // The original may have revoked any of them since the export.
        Some(Fact::Resumed {}) => access.tokens.clear(),
        Some(fact @ Fact::Extension(_)) => {
            if let Some(token) = fact.extension::<TokenCreated>() {
                access.tokens.insert(token.name.clone(), token.clone());
            } else if let Some(TokenRevoked { name, .. }) = fact.extension() {
                access.tokens.remove(name);
            } else if let Some(Forbidden { name, .. }) = fact.extension() {
                access
                    .forbidden
                    .retain(|_, (began, _)| is_within_the_hour(*began, event.recorded_at));
                access.forbidden.entry(name.clone()).or_insert((event.recorded_at, 0)).1 += 1;
            }
        }
        _ => {}
    }
    Ok(())
}
