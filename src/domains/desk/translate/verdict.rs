//! What free text says about its own outcome.
//!
//! There are two strengths. A line that *states* a failure makes the answer a failure. A word that
//! merely *raises doubt* forbids a sentence of success, so the text is passed on.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    r"^\W*(?:[\w./-]+(?::\d+)*: )?(?:fatal error|error|fatal|panic)(?:\[\w+\])?:",
    r"^(?:[\d:.TZ+ -]+|\[[^\]]*\] ?)?\[?(?-i:ERROR|FATAL|FAIL|FAILED)\b",
    r"^\W*(?:\w+: )?(?:I )?(?:could not|couldn't|cannot|unable to|failed to|was unable to)\b",
    r"^\W*(?:[\w'./-]+:? ){0,4}(?:failed|aborted|timed out|crashed)(?:\s*$|[:.!,]| \(| with | after | because | due )",
    r"(?:^|: )(?:permission denied|access denied|connection refused|no such file or directory|command not found|segmentation fault)\b",
    r"^npm (?:ERR!|error)|^make(?:\[\d+\])?: \*\*\*|^Killed$|\bnot ok\b",
    r#"^[✗✘✖❌]|^test .* FAILED$|\bthreshold\b.* not met|"(?:ok|success)": ?false"#,
    r"\bexit(?:ed with)? (?:code|status):? [1-9]",
    r"^(?:Found )?[1-9]\d* (?:errors?|problems?|failures?|failing)\b",
];

#[rustfmt::skip]
const DOUBTS: &[&str] = &[
    r"fail\w*", "errors?", "err", "fatal", r"panic\w*", r"abort\w*", r"crash\w*", "exceptions?",
    "denied", "refused", "rejected", "forbidden", "unauthori[sz]ed", "invalid", "expired", "missing",
    "not", "never", "cannot", r"\w+n't", "unable", "unsuccessful", "unreachable", "unavailable",
    "unhealthy", "timed out", "timeout", r"roll(?:ed|ing)? ?back", r"revert\w*", "cancell?ed",
    "interrupted", "killed", "broken", r"corrupt\w*", "incomplete", r"partial\w*", "pending",
    "skipped", r"warn\w*", "would", "dry[ -]run", "but", "however", "except", "degraded", "down",
    "offline", "lost",
];

static STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?i){}", ascii(&STATEMENTS.join("|")))));
static DOUBT: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i-u:\b(?:{})\b)|[✗✘✖❌⚠]|n’t", DOUBTS.join("|"))));

/// Mentions that say there was no failure.
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    let noun = "(?:errors?|failures?|failed|warnings?|skipped)";
    pattern(&format!(
        r"(?i-u)\b(?:(?:0|no|zero|none|nothing|without) (?:\w+ )?{noun}|{noun}(?:: |=)(?:0|none)(?:$|[,;)]| \w+[:=]))"
    ))
});
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\b(?:done|success\w*|succeeded|completed?|rotated|updated|renewed|revoked|stored|saved)\b",
    )
});

/// Unicode classes take far longer to compile, and these patterns are about ASCII words.
fn ascii(source: &str) -> String {
    source.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]").replace(r"\W", "[[:^word:]]")
}

/// The first line that states a failure.
pub(super) fn failure(text: &str) -> Option<&str> {
    find(text.lines().filter(|line| !is_passing_test(line.trim())), &STATEMENT)
}

/// The first line that is at odds with a plain success.
pub(super) fn doubt(text: &str) -> Option<&str> {
    find(text.lines(), &DOUBT)
}

pub(super) fn raises_doubt(text: &str) -> bool {
    doubt(text).or_else(|| failure(text)).is_some()
}

pub(super) fn claims_success(text: &str) -> bool {
    SUCCESS.is_match(text)
}

fn find<'a>(lines: impl Iterator<Item = &'a str>, sign: &Regex) -> Option<&'a str> {
    lines
        .map(str::trim)
        .find(|line| sign.is_match(line) && sign.is_match(&DENIAL.replace_all(line, "fine")))
}

/// A test's name may be anything, such as "reports that the login failed".
fn is_passing_test(line: &str) -> bool {
    line.starts_with("test ") && line.ends_with(" ... ok")
        || ["--- PASS", "=== RUN", "PASS ", "✓ "].iter().any(|mark| line.starts_with(mark))
}
