//! The projections beside a story. Every value that a row takes is in the page, with the step
//! that it holds from; the script shows one at a time.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::Value;

use super::{super::state, Scene};
use crate::{
    Result,
    domains::common::{Fold, Session},
    engine::Seq,
};

/// Further than this, a snapshot is quicker than folding the events between.
const FOLDED_MAX: u64 = 1024;

/// By the projection's place and name, and the row's name.
type Rows<T> = BTreeMap<(usize, String, String), T>;

/// The state at positions that only ever move forward.
struct Walk<'a> {
    session: &'a Session,
    fold: Fold,
    at: Seq,
}

impl Walk<'_> {
    fn rows_at(&mut self, seq: Seq) -> Result<Rows<Value>> {
        let blocks = self.session.blocks();
        if seq.0 > self.at.0 + FOLDED_MAX {
            (self.fold, self.at) = (Fold::through(blocks, seq)?, seq);
        }
        while self.at < seq {
            self.at = self.at.next();
            self.fold.apply(blocks, &self.session.record(self.at)?.event)?;
        }
        let all =
            self.fold.state.show(&self.fold.past(blocks, &[]), None, self.fold.state.meta.now)?;
        let rows = state::projections(&all).enumerate().flat_map(|(place, (projection, rows))| {
            rows.into_iter().map(move |(name, value)| ((place, projection.into(), name), value))
        });
        Ok(rows.collect())
    }
}

#[derive(Default)]
struct History {
    /// Each value, with how many steps have been taken when it first holds.
    values: Vec<(usize, Option<Value>)>,
    /// One of the steps changed it, and not only some event between them.
    is_touched: bool,
}

fn histories(session: &Session, scenes: &[Scene]) -> Result<Rows<History>> {
    let mut walk = Walk { session, fold: Fold::after_blocks(session.blocks(), 0)?, at: Seq(0) };
    let mut histories: Rows<History> = Rows::new();
    // Setting a ledger up would otherwise list every key of its policy as a change.
    let is_setting_up = |scene: &Scene| scene.last_seq() <= Seq(2);
    let mut before = Rows::new();
    for (index, scene) in scenes.iter().enumerate() {
        let start = if is_setting_up(scene) { Seq(2) } else { scene.first().seq().previous() };
        if index == 0 || walk.at < start {
            before = walk.rows_at(start)?;
        }
        let after = walk.rows_at(scene.last_seq())?;
        for key in before.keys().chain(after.keys()) {
            if !histories.contains_key(key) {
                let values = vec![(0, before.get(key).filter(|_| index == 0).cloned())];
                histories.insert(key.clone(), History { values, is_touched: false });
            }
        }
        for (key, history) in &mut histories {
            let value = after.get(key);
            history.is_touched |= before.get(key) != value;
            if history.values.last().is_some_and(|(_, last)| last.as_ref() != value) {
                history.values.push((index + 1, value.cloned()));
            }
        }
        before = after;
    }
    histories.retain(|_, history| history.is_touched);
    Ok(histories)
}

pub(super) fn inspector(session: &Session, scenes: &[Scene]) -> Result<Markup> {
    let histories: Vec<_> = histories(session, scenes)?.into_iter().collect();
    Ok(html! {
        aside.card.inspector aria-label="Projections" {
            header {
                div {
                    h2 { "Projections" }
                    p.dim #position aria-live="polite" { "After the last step" }
                }
                div.stepper hidden {
                    button #back aria-label="Previous step" aria-keyshortcuts="k ArrowLeft" { "←" }
                    button #forward aria-label="Next step" aria-keyshortcuts="j ArrowRight" { "→" }
                }
            }
            div.rows tabindex="0" role="group" aria-label="Rows that the steps change" {
                @for rows in histories.chunk_by(|(one, _), (other, _)| one.0 == other.0) {
                    section {
                        h3 { (rows[0].0.1) }
                        @for ((_, _, name), history) in rows { (row(name, history)) }
                    }
                }
                @if histories.is_empty() { p.dim { "These steps change no projection." } }
            }
            p.keys.stepper hidden { kbd { "j" } " " kbd { "k" } " or " kbd { "←" } " " kbd { "→" } " to step" }
        }
    })
}

fn row(name: &str, History { values, .. }: &History) -> Markup {
    html! {
        @for (index, (from, value)) in values.iter().enumerate() {
            @let until = values.get(index + 1).map(|(next, _)| next);
            @let earlier = index.checked_sub(1).and_then(|before| values[before].1.as_ref());
            div.row.absent[value.is_none()] data-from=(from) data-until=[until] hidden[until.is_some()] {
                span.name { (state::label(name)) }
                span.value {
                    @if let Some(earlier) = earlier.filter(|earlier| !earlier.is_object()) {
                        del { (state::cell(Some(earlier), None)) } " "
                    }
                    (state::cell(value.as_ref(), earlier))
                }
            }
        }
    }
}
