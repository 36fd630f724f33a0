//! The lines that test runners print in a run that goes well. Any other line may be bad news.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Each is matched against a whole line, without its indentation.
#[rustfmt::skip]
const LINES: &[&str] = &[
    // Rules and rows of dots
    r"[-=─_.s ]*",
    // cargo and nextest
    r"(?:Compiling|Checking|Downloading|Downloaded|Updating|Locking|Blocking|Finished|Running|Doc-tests) [^:]*",
    r"running [0-9]+ tests?", r"test .* \.\.\. (?:ok|ignored.*)", r"test result: ok\. .*", r"all doctests ran in .*",
    r"(?:PASS|SKIP|Summary) \[.*", r"Starting [0-9]+ tests? .*", r"Nextest run ID .*",
    // pytest and unittest
    r"=+ test session starts =+", r"(?:platform [a-z0-9]+ --|rootdir:|configfile:|plugins:|cachedir:|testpaths:|asyncio:) .*",
    r"(?:collecting \.\.\. )?collected [0-9]+ items?(?: / [0-9]+ (?:de)?selected)*",
    r"(?:[^ ]+ )?[.sx]+ *(?:\[ *[0-9]+%\])?", r"[^ ]+::.* (?:PASSED|SKIPPED|XFAIL)(?: .*)?",
    r"(?:=+ )?(?:no tests ran|[0-9]+ [a-z]+(?:, [0-9]+ [a-z]+)*) in [0-9.]+ ?s(?: \([0-9:]+\))?(?: =+)?",
    r".* \.\.\. (?:ok|skipped .*)", r"Ran [0-9]+ tests? in [0-9.]+s", r"OK(?: \([a-z =,0-9]+\))?",
    // jest and mocha
    r"PASS(?: [^ ]+(?: \([0-9. ]+s\))?)?", r"[✓✔○] .*", r"(?:Test Suites|Tests|Snapshots|Time): .*", r"Ran all test suites.*",
    r"[0-9]+ (?:passing \(.*\)|pending)", r"> [^ ]+@[^ ]+ test", r"> (?:jest|mocha)(?: [^&|;]*)?",
    // Go
    r"(?:ok|\?)[ \t]+[^ \t]+\t.*", r"(?:=== (?:RUN|PAUSE|CONT|NAME)|--- (?:PASS|SKIP):) .*", r"coverage: [0-9.]+% of statements",
    // A total in plain words
    r"[0-9]+ tests? passed[^:]*",
];

static KNOWN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{})$", LINES.join("|"))));

/// The first line that no runner accounts for.
pub(super) fn stray_line(text: &str) -> Option<&str> {
    let mut lines = text.lines().map(str::trim).peekable();
    while let Some(line) = lines.next() {
        // The title of a group of tests that passed, or why the next test is skipped.
        let is_title = lines
            .peek()
            .is_some_and(|next| next.starts_with(['✓', '✔']) || next.starts_with("--- SKIP"));
        if !(KNOWN.is_match(line) || is_title && !super::verdict::raises_doubt(line)) {
            return Some(line);
        }
    }
    None
}
