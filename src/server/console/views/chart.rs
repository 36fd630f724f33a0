//! Bars as inline SVG. Widths are percentages, so that a chart fits any page and its text stays put.

use maud::{Markup, html};

use super::super::{
    params::url,
    parts,
    survey::{Relays, Tally},
};
use crate::time::Timestamp;

pub(super) const DAYS: i64 = 14;
const BARS_TOP: u64 = 18;
const BARS_HEIGHT: u64 = 132;

/// One horizontal bar.
pub(super) fn gauge(class: &str, part: u64, whole: u64) -> Markup {
    let percent = (part.min(whole) * 100).div_ceil(whole.max(1));
    html! {
        svg class={ "gauge " (class) } aria-hidden="true" {
            rect.track width="100%" height="100%" rx="3" {}
            rect width={ (percent) "%" } height="100%" rx="3" {}
        }
    }
}

/// The [`DAYS`] days that end with `last`'s.
pub(super) fn relays_by_day(tally: &Tally, last: Timestamp) -> Markup {
    let days =
        (0..DAYS).rev().map(|back| Timestamp::from_millis(last.millis() - back * 86_400_000));
    let on = |time: Timestamp| (time, tally.relays.get(&time.day()).copied().unwrap_or_default());
    let days: Vec<(Timestamp, Relays)> = days.flatten().map(on).collect();
    let tallest = days.iter().map(|(_, day)| day.accepted + day.refused).max().unwrap_or(0);
    if tallest == 0 {
        return parts::empty(
            "No relays",
            "The agent asked the gate to pass no command in these days.",
        );
    }
    let (floor, slot) = (BARS_TOP + BARS_HEIGHT, 100.0 / days.len() as f64);
    let height = |count: u64| (count * BARS_HEIGHT).div_ceil(tallest);
    html! {
        svg.chart height=(floor + 22) role="group" aria-label="Relays by day" {
            line x1="0" x2="100%" y1=(floor) y2=(floor) {}
            @for (index, (time, Relays { accepted, refused })) in days.iter().enumerate() {
                @let x = |offset: f64| format!("{:.2}%", (index as f64 + offset) * slot);
                @let (day, top) = (time.day(), floor - height(accepted + refused));
                @let width = format!("{:.2}%", slot * 0.64);
                @if accepted + refused > 0 {
                    @let next = time.plus_secs(86_400).day();
                    @let label = format!("{day}: {accepted} accepted, {refused} refused");
                    a href=(url("/timeline", &[("kind", &"relay"), ("since", &day), ("until", &next)])) aria-label=(label) {
                        title { (label) }
                        rect.refused x=(x(0.18)) width=(width) y=(top) height=(height(*refused)) {}
                        rect.accepted x=(x(0.18)) width=(width) y=(floor - height(*accepted)) height=(height(*accepted)) {}
                        text.total x=(x(0.5)) y=(top - 5) { (brief(accepted + refused)) }
                    }
                }
                text x=(x(0.5)) y=(floor + 17) aria-hidden="true" { (day.to_string()[8..].trim_start_matches('0')) }
            }
        }
    }
}

/// Short enough to stand over a bar on a phone.
fn brief(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{}k", (count + 500) / 1000) }
}
