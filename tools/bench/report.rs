//! The table of results, in Markdown.

use std::time::{Duration, Instant};

use super::Result;

#[derive(Clone, Copy)]
pub(super) enum Goal {
    AtMost(f64),
    AtLeast(f64),
    None,
}

/// A measured value, and its unit.
#[derive(Clone, Copy)]
pub(super) struct Figure(pub f64, pub &'static str);

impl Figure {
    pub(super) fn time(time: Duration) -> Self {
        Self(time.as_secs_f64(), "s")
    }

    pub(super) fn rate(count: u64, time: Duration) -> Self {
        Self(count as f64 / time.as_secs_f64(), "/s")
    }

    pub(super) fn bytes(count: u64) -> Self {
        Self(count as f64, "B")
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scales = [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""), (1e-3, "m"), (1e-6, "µ")];
        let (scale, prefix) = scales.into_iter().find(|it| self.0 >= it.0).unwrap_or((1e-9, "n"));
        let value = self.0 / scale;
        let decimals = [100.0, 10.0].iter().filter(|limit| value < **limit).count();
        write!(f, "{value:.decimals$} {prefix}{}", self.1)
    }
}

pub(super) struct Report {
    shortfalls: usize,
}

impl Report {
    pub(super) fn begin() -> Self {
        println!(
            "| Measure | Events | weftlog | Beside | Ratio | Goal |\n|---|---|---|---|---|---|"
        );
        Self { shortfalls: 0 }
    }

    pub(super) fn row(
        &mut self,
        (measure, events): (&str, u64),
        own: Figure,
        (rival, theirs): (&str, Figure),
        goal: Goal,
    ) {
        let ratio = own.0 / theirs.0;
        let (goal, is_met) = match goal {
            Goal::AtMost(limit) => (format!("≤ {limit}"), ratio <= limit),
            Goal::AtLeast(limit) => (format!("≥ {limit}"), ratio >= limit),
            Goal::None => (String::new(), true),
        };
        self.shortfalls += usize::from(!is_met);
        let (events, mark) = (short(events), if is_met { "" } else { ", **missed**" });
        println!(
            "| {measure} | {events} | {own} | {rival}: {theirs} | {ratio:.2} | {goal}{mark} |"
        );
    }

    pub(super) fn memory(&mut self, command: &str, events: u64, peak_bytes: u64) {
        let (measure, limit) = (format!("Peak memory of {command}"), Figure::bytes(128_000_000));
        self.row(
            (&measure, events),
            Figure::bytes(peak_bytes),
            ("limit", limit),
            Goal::AtMost(1.0),
        );
    }

    pub(super) fn finish(&self) {
        println!("\nGoals missed: {}.", self.shortfalls);
    }
}

pub(super) fn short(count: u64) -> String {
    match count {
        0 => String::new(),
        _ if count.is_multiple_of(1_000_000) => format!("{}M", count / 1_000_000),
        _ if count.is_multiple_of(1000) => format!("{}k", count / 1000),
        _ => count.to_string(),
    }
}

pub(super) fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let started = Instant::now();
    work().map(|done| (started.elapsed(), done))
}

pub(super) fn median(times: &[Duration]) -> Figure {
    percentile(times, 50)
}

pub(super) fn percentile(times: &[Duration], percent: usize) -> Figure {
    let mut times = times.to_vec();
    times.sort();
    Figure::time(times[(times.len() * percent / 100).min(times.len() - 1)])
}
