//! Lists of health checks.

use std::sync::LazyLock;

use regex::Regex;

use super::{OFFER, Summary, counted, pattern, tidy, verdict};
use crate::text::words::is_in;

const LISTED_MAX: usize = 3;

const GOOD: Marks = Marks { signs: "✓✔✅", words: "ok|healthy|pass|passed" };
const BAD: Marks = Marks {
    signs: "✗✘✖❌⚠",
    words: "not ok|not healthy|not found|unhealthy|fail|failed|failing|error|warn|warning|missing|\
            down|degraded|unreachable",
};

struct Marks {
    signs: &'static str,
    words: &'static str,
}

impl Marks {
    /// `✓ name`, `[ok] name`, `OK: name`, `name ok` or `name: ok (detail)`.
    fn check(&self) -> Regex {
        let Self { signs, words } = self;
        let name = r"[^ :]+(?: [^ :]+){0,2}";
        pattern(&format!(
            r"(?i)^\[?[{signs}]|^\[ *(?:{words}) *\]|^(?:{words}): |^{name}(?::? [ .]*(?:{words}|[{signs}])(?: \(.*\))?|: +(?:{words})[ ,:].*)$"
        ))
    }
}

static PASSING: LazyLock<Regex> = LazyLock::new(|| GOOD.check());
static FAILING: LazyLock<Regex> = LazyLock::new(|| BAD.check());
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[-=─# ]*(?:(?:running )?(?:[a-z]+ )?(?:doctor|health(?: checks?| report)?|checks)[:.…]*|all checks passed[.!]?)?[-=─ ]*$",
    )
});

pub(super) fn summary(text: &str) -> Option<Summary> {
    let lines = || {
        text.lines()
            .map(|line| line.trim().trim_start_matches("- "))
            .filter(|line| !line.is_empty())
    };
    let is_marked = lines().next()?.starts_with(|c| BAD.signs.contains(c));
    if lines().nth(1).is_none() && !is_marked {
        return None;
    }
    let (mut passing, mut issues) = (0, Vec::new());
    for line in lines() {
        if FAILING.is_match(line)
            && !line.starts_with(|c| GOOD.signs.contains(c))
            && verdict::raises_doubt(line)
        {
            issues.push(line);
        } else if PASSING.is_match(line) && !is_sentence(line) && !verdict::raises_doubt(line) {
            passing += 1;
        } else if !HEADING.is_match(line) {
            // An unread line may be one more issue, which would make any count wrong.
            return None;
        }
    }
    // A log of nothing but `warning:` and `error:` lines is no list of checks.
    let is_log =
        passing == 0 && issues.iter().all(|line| line.split(' ').next().is_some_and(is_level));
    if is_log {
        return None;
    }
    if issues.is_empty() {
        let is_healthy = lines().all(|line| HEADING.is_match(line) || says_healthy(line));
        return is_healthy.then(|| Summary::Success("All systems healthy.".into()));
    }
    let listed: Vec<_> =
        issues.iter().take(LISTED_MAX).map(|line| tidy::label(without_sign(line))).collect();
    let ending = match issues.len() - listed.len() {
        0 => ".".into(),
        more => format!(" (and {more} more). {OFFER}"),
    };
    let found = counted(issues.len() as u64, "issue");
    Some(Summary::Failure(format!("{found} found — {}{ending}", listed.join("; "))))
}

/// A tick only says that a step was done, and the step may have been to stop something. So the
/// line has to be a bare name or end in a word for health, with no more than a time or a version.
fn says_healthy(line: &str) -> bool {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r" \((?:v?[0-9.]+|[0-9.]+ ?m?s)\)$"));
    const STATES: &str = "ok healthy pass passed up ready running connected reachable available installed found valid";
    let line = ASIDE.replace(line, "").to_lowercase();
    let words: Vec<&str> = line
        .split(|c: char| !c.is_alphanumeric() && !"-_/".contains(c))
        .filter(|it| !it.is_empty())
        .collect();
    let is_state = |word: &&str| is_in(STATES, word);
    let names: Vec<&&str> = words.iter().filter(|word| !is_state(word)).collect();
    let is_plain = |name: &&&str| {
        !name.ends_with("ed")
            && !name.ends_with("ing")
            && !name.starts_with(|c: char| c.is_ascii_digit())
    };
    let has_state = words.last().is_some_and(is_state)
        || words.first().is_some_and(is_state) && names.len() <= 2;
    names.iter().all(is_plain) && (has_state || names.len() == 1)
}

/// "That looks ok" is an opinion, and "ok, although…" has more to say.
fn is_sentence(line: &str) -> bool {
    let is_verb = |word: &str| {
        ["is", "looks", "seems", "was"].iter().any(|verb| word.eq_ignore_ascii_case(verb))
    };
    !line.starts_with(|c| GOOD.signs.contains(c))
        && (line.contains(", ") || line.split(' ').any(is_verb))
}

fn is_level(word: &str) -> bool {
    ["error:", "warn:", "warning:"].iter().any(|level| word.eq_ignore_ascii_case(level))
}

fn without_sign(line: &str) -> &str {
    line.trim_start_matches(|c| BAD.signs.contains(c) || matches!(c, ' ' | '\u{fe0f}'))
}
