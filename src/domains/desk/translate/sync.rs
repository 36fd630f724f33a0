//! Logs of an update.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::{Summary, counted, pattern, verdict};

/// Past tense only: "updating to" tells nothing of how it went.
static UPDATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im-u)^(?:[ -~]{0,40}[\]:] )?(?:successfully |aiwg |weftlog )?(?:updated|upgraded|synced) (?:from [0-9v.]+ )?to (?:version )?v?([0-9]+(?:\.[0-9]+)+(?:-[0-9a-z]+(?:\.[0-9a-z]+)*)?)(?: successfully)?(?:[.!]?$|[.,;] | \(| and )",
    )
});
static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\bredeployed (?:to )?([0-9]+) providers?\b|(?:^|\s)([0-9]+) providers? redeployed",
    )
});
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im-u)\bredeployed (?:to )?(?:provider:? )?([a-z][\w-]*)\.?$|^(?:provider )?([a-z][\w-]*):? redeployed\.?$",
    )
});

/// Every line must have one of these, or the text is about more than an update.
#[rustfmt::skip]
const STEPS: &[&str] = &[
    "updat", "upgrad", "sync", "deploy", "check", "fetch", "download", "install", "verif",
    "version", "provider", "done", "complete",
];

pub(super) fn summary(text: &str) -> Option<Summary> {
    let lower = text.to_ascii_lowercase();
    if !["updated", "upgraded", "synced", "redeployed"].iter().any(|word| lower.contains(word)) {
        return None;
    }
    let is_other = |line: &str| {
        line.contains(char::is_alphabetic) && !STEPS.iter().any(|step| line.contains(step))
    };
    let is_partial = lower.lines().any(|line| line.contains(" of ") && line.contains("redeployed"));
    if lower.lines().any(is_other) || is_partial || verdict::raises_doubt(text) {
        return None;
    }
    let versions = captured(&UPDATED, text);
    let totals = captured(&TOTAL, text);
    if versions.len() > 1 || totals.len() > 1 {
        return None;
    }
    let providers = match totals.first() {
        Some(total) => Some(total.parse().ok()?),
        // Names count only if they account for every mention.
        None => Some(captured(&NAMED, &lower).len())
            .filter(|&named| {
                named > 0 && !versions.is_empty() && named == lower.matches("redeployed").count()
            })
            .map(|named| named as u64),
    };
    let sentences = [
        versions.first().map(|version| format!("Updated to v{version}.")),
        providers.map(|count| format!("{} redeployed.", counted(count, "provider"))),
    ];
    let sentences: Vec<_> = sentences.into_iter().flatten().collect();
    (!sentences.is_empty()).then(|| Summary::Success(sentences.join(" ")))
}

/// The distinct values of whichever group matched.
fn captured<'a>(pattern: &Regex, text: &'a str) -> BTreeSet<&'a str> {
    pattern
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
        .collect()
}
