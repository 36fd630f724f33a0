//! Counts from test runners. Every number is read or added up from the output; none is inferred.

use std::sync::LazyLock;

use regex::Regex;

use super::{Summary, counted, pattern, tidy, trace};

/// Lines that total a run: cargo test, nextest, jest and pytest.
const TOTALS: &[&str] = &[
    r"^test result: (?:ok|FAILED)\. [0-9]+ passed",
    r"^ *Summary \[.*\] [0-9/]+ tests? run:",
    r"^Tests: +(?:[0-9]+ [a-z]+, )*[0-9]+ total$",
    r"^(?:=+ )?(?:no tests ran|[0-9]+ (?:passed|failed|errors?|skipped|deselected|xfailed|xpassed|warnings?)(?:, [0-9]+ [a-z ]+)*) in [0-9.]+ ?s",
];

/// A total in plain words, which counts only when it is the whole text: prose has them too.
const BARE_TOTAL: &str = r"^[0-9]+ tests? (?:passed|failed)(?:(?:, | \()[0-9]+ (?:tests? )?(?:passed|failed|skipped)\)?)*\.?$";

static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern(&TOTALS.join("|")));
static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(BARE_TOTAL));
static COUNT: LazyLock<Regex> =
    LazyLock::new(|| pattern("([0-9]+) (?:tests? )?(exec failed|timed out|[a-z]+)"));
static GO_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:ok|FAIL)[ \t]+[^ \t]+[ \t]+(?:[0-9.]+s|\(cached\)|\[(?:build|setup) failed\])")
});

#[derive(Default)]
struct Tally {
    passed: u64,
    failed: u64,
    /// pytest's failures outside a test's body.
    errors: u64,
    skipped: u64,
    not_run: u64,
    /// Go packages that passed without listing their tests.
    packages_passed: u64,
    /// Some passes went unlisted, so `passed` would be too low.
    has_unlisted_passes: bool,
    /// A failure that the counts leave out.
    breakdown: Option<&'static str>,
    is_test_run: bool,
    /// Such as "2 of 9", if jest did not get to them all.
    suites_run: Option<String>,
}

pub(super) fn summary(text: &str) -> Option<Summary> {
    let mut tally = Tally::default();
    tally.add_totals(text);
    tally.add_unreported(text);
    tally.add_go(text);
    tally.add_mocha_and_unittest(text);
    if text.trim().starts_with(|c: char| c.is_ascii_digit()) && BARE.is_match(text.trim()) {
        tally.add_total(text);
    }
    tally.is_test_run.then(|| tally.summary(text))
}

fn add(total: &mut u64, count: u64) {
    *total = total.saturating_add(count);
}

impl Tally {
    fn add_totals(&mut self, text: &str) {
        let is_nextest = |line: &str| line.trim_start().starts_with("Summary [");
        // nextest quotes the output of each failing test, with a total of its own.
        let mut is_quoted = text.lines().any(is_nextest);
        let (mut is_running, mut has_failed_suite) = (false, false);
        for line in text.lines().map(str::trim_end) {
            is_quoted &= !is_nextest(line);
            let is_cargo = line.starts_with("test result: ");
            if !is_quoted && is_cargo_start(line) {
                if is_running {
                    self.breakdown = Some("The test run did not finish");
                }
                is_running = true;
            }
            has_failed_suite |= line.starts_with("Test Suites: ") && line.contains(" failed");
            if line.starts_with("Test Suites: ")
                && line.contains(" of ")
                && !line.contains("skipped")
            {
                self.suites_run =
                    line.rsplit(", ").next().map(|it| it.trim_end_matches(" total").into());
            }
            if line.starts_with("!!!") && line.contains("Interrupt") {
                self.breakdown = Some("The test run was interrupted");
            }
            if !(is_quoted && is_cargo)
                && line.contains(|c: char| c.is_ascii_digit())
                && TOTAL.is_match(line)
            {
                is_running &= !is_cargo;
                self.add_total(line);
            }
        }
        if is_running {
            self.breakdown = Some("The test run did not finish");
        } else if has_failed_suite && self.failed == 0 {
            self.breakdown = Some("A test suite could not run");
        }
    }

    fn add_total(&mut self, line: &str) {
        self.is_test_run = true;
        for found in COUNT.captures_iter(line) {
            let total = match &found[2] {
                "passed" | "xpassed" => &mut self.passed,
                "failed" | "exec failed" | "timed out" => &mut self.failed,
                "error" | "errors" => &mut self.errors,
                "ignored" | "skipped" | "todo" => &mut self.skipped,
                _ => continue,
            };
            add(total, found[1].parse().unwrap_or(u64::MAX));
        }
        // nextest's "4/5 tests run".
        let fraction = line.split(' ').find_map(|word| word.split_once('/'));
        if let Some((Ok(run), Ok(all))) = fraction.map(|(run, all)| (run.parse(), all.parse())) {
            add(&mut self.not_run, u64::saturating_sub(all, run));
        }
    }

    /// Tests that pytest collected, and that no total of its run accounts for.
    fn add_unreported(&mut self, text: &str) {
        let mut collected = 0_u64;
        for line in text.lines().map(str::trim_end) {
            let counts = || {
                COUNT
                    .captures_iter(line)
                    .map(|it| (it[1].parse().unwrap_or(u64::MAX), it[2].to_owned()))
            };
            if line.trim_start_matches("collecting ... ").starts_with("collected ") {
                let run = counts()
                    .filter(|(_, what)| ["item", "items", "selected"].contains(&what.as_str()))
                    .last();
                add(&mut collected, run.map_or(0, |(count, _)| count));
            } else if collected > 0 && TOTAL.is_match(line) {
                let told = counts()
                    .filter(|(_, what)| !what.starts_with("warning") && what != "deselected");
                collected = told.fold(collected, |left, (count, _)| left.saturating_sub(count));
            }
        }
        if self.failed == 0 && self.errors == 0 {
            add(&mut self.not_run, collected);
        }
    }

    /// Both put their totals on several lines.
    fn add_mocha_and_unittest(&mut self, text: &str) {
        let (mut is_mocha, mut ran) = (false, None);
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let words: Vec<&str> = line.splitn(4, ' ').collect();
            match (words.first().and_then(|count| count.parse().ok()), &words[..], ran.take()) {
                (Some(count), [_, "passing", time], _) if time.starts_with('(') => {
                    (self.is_test_run, is_mocha) = (true, true);
                    add(&mut self.passed, count);
                }
                (Some(count), [_, "failing"], _) if is_mocha => add(&mut self.failed, count),
                (Some(count), [_, "pending"], _) if is_mocha => add(&mut self.skipped, count),
                (_, ["Ran", count, "test" | "tests", time], _) if time.starts_with("in ") => {
                    ran = count.parse::<u64>().ok()
                }
                (_, [verdict @ ("OK" | "FAILED"), ..], Some(ran)) => {
                    let count = |name: &str| {
                        let parts = line
                            .split(['(', ',', ')'])
                            .filter_map(|part| part.trim().split_once('='));
                        parts
                            .filter(|(own, _)| *own == name)
                            .find_map(|(_, count)| count.parse().ok())
                            .unwrap_or(0)
                    };
                    let others = [
                        count("failures"),
                        count("errors"),
                        count("skipped"),
                        count("expected failures"),
                    ];
                    add(
                        &mut self.passed,
                        others.iter().fold(ran, |left, it| left.saturating_sub(*it)),
                    );
                    add(&mut self.failed, others[0]);
                    add(&mut self.errors, others[1]);
                    add(&mut self.skipped, others[2]);
                    if *verdict == "FAILED" && others[..2] == [0, 0] {
                        self.breakdown = Some("The test run failed");
                    }
                    self.is_test_run = true;
                }
                _ => {}
            }
        }
    }

    /// A test with subtests counts as its subtests, unless it failed and none of them did.
    fn add_go(&mut self, text: &str) {
        let results: Vec<_> = text.lines().filter_map(go_result).collect();
        let is_verbose = text.lines().any(|line| line.starts_with("=== RUN "));
        let mut failed = 0;
        for (index, &(outcome, name)) in results.iter().enumerate() {
            let mut subtests = results[index + 1..].iter().take_while(|(_, other)| {
                other.strip_prefix(name).is_some_and(|tail| tail.starts_with('/'))
            });
            match outcome {
                "FAIL" if !subtests.any(|&(outcome, _)| outcome == "FAIL") => failed += 1,
                "PASS" if subtests.next().is_none() => add(&mut self.passed, 1),
                "SKIP" if subtests.next().is_none() => add(&mut self.skipped, 1),
                _ => {}
            }
        }
        add(&mut self.failed, failed);
        self.is_test_run |= !results.is_empty();
        self.has_unlisted_passes |= !is_verbose && !results.is_empty();

        let is_package = |line: &&str| {
            (line.starts_with("ok") || line.starts_with("FAIL")) && GO_PACKAGE.is_match(line)
        };
        let mut packages = 0;
        for line in text.lines().filter(is_package) {
            self.is_test_run = true;
            packages += 1;
            if line.ends_with(" failed]") {
                self.breakdown = Some("A package did not build");
            } else if line.starts_with("FAIL") && failed == 0 {
                self.breakdown = Some("A package failed");
            } else if !is_verbose && line.starts_with("ok") && !line.contains("[no tests to run]") {
                self.packages_passed += 1;
                self.has_unlisted_passes = true;
            }
        }
        if is_verbose && packages == 0 && !text.lines().any(|line| matches!(line, "PASS" | "FAIL"))
        {
            self.breakdown = Some("The test run did not finish");
        }
    }

    fn summary(&self, text: &str) -> Summary {
        let passed = if self.has_unlisted_passes { 0 } else { self.passed };
        let aside = |passed: u64| {
            let parts: Vec<_> =
                [(passed, "passed"), (self.skipped, "skipped"), (self.not_run, "not run")]
                    .iter()
                    .filter(|(count, _)| *count > 0)
                    .map(|(count, what)| format!("{count} {what}"))
                    .collect();
            if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
        };
        let (failed, errors) = (counted(self.failed, "test"), counted(self.errors, "error"));
        let lead = match (self.failed, self.errors, self.breakdown) {
            (0, 0, None) if let Some(run) = &self.suites_run => {
                format!("Only {run} test suites ran")
            }
            (0, 0, None) if self.not_run > 0 => "The test run did not finish".into(),
            (0, 0, None) => return Summary::Success(format!("{}{}.", self.success(), aside(0))),
            (0, 0, Some(breakdown)) => match trace::message(text) {
                Some(message) => format!("{breakdown} — {}", tidy::label(&message)),
                None => breakdown.into(),
            },
            (0, _, _) => format!("The test run had {errors}"),
            (_, 0, _) => format!("{failed} failed"),
            _ => format!("{failed} failed, with {errors}"),
        };
        let also = self.breakdown.filter(|_| self.failed > 0 || self.errors > 0);
        let also = also.map(|breakdown| format!(" {breakdown}.")).unwrap_or_default();
        Summary::Failure(format!("{lead}{}.{also}", aside(passed)))
    }

    fn success(&self) -> String {
        let (tests, packages) =
            (counted(self.passed, "test"), counted(self.packages_passed, "package"));
        match (self.passed, self.packages_passed) {
            (0, 0) => "No tests ran".into(),
            (0, _) => format!("Tests passed in {packages}"),
            (_, 0) => format!("{tests} passed"),
            _ => format!("{tests} passed, as did those in {packages}"),
        }
    }
}

/// `running 3 tests`.
fn is_cargo_start(line: &str) -> bool {
    let count = line.strip_prefix("running ").and_then(|rest| rest.split_once(' '));
    count.is_some_and(|(count, noun)| {
        count.parse::<u64>().is_ok() && matches!(noun, "test" | "tests")
    })
}

/// `--- PASS: TestName (0.00s)`, as its outcome and name.
fn go_result(line: &str) -> Option<(&str, &str)> {
    let (outcome, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
    let name = rest.split(' ').next()?;
    matches!(outcome, "PASS" | "FAIL" | "SKIP").then_some((outcome, name))
}
