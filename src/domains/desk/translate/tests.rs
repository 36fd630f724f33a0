use super::{Kind::*, *};

macro_rules! captured {
    ($($name:literal, $code:literal, $kind:ident, $text:expr;)*) => {
        &[$(($name, include_str!(concat!("../../../../tests/fixtures/output/", $name, ".txt")), $code, $kind, $text)),*]
    };
}

/// A fixture, its text, its exit code, its kind, and the answer or, for a trace, the label.
#[rustfmt::skip]
const CAPTURED: &[(&str, &str, i32, Kind, &str)] = captured! {
    "cargo-pass", 0, TestResults, "5 tests passed.";
    "cargo-fail", 101, TestResults, "1 test failed (4 passed, 1 skipped).";
    "cargo-ignored", 0, TestResults, "6 tests passed (1 skipped).";
    "cargo-none", 0, TestResults, "No tests ran.";
    "cargo-abort", 101, TestResults, "The test run did not finish (2 passed).";
    "nextest-pass", 0, TestResults, "5 tests passed (1 skipped).";
    "nextest-fail", 100, TestResults, "1 test failed (4 passed, 1 skipped).";
    "nextest-fail-fast", 100, TestResults, "1 test failed (3 passed, 1 skipped, 1 not run).";
    "pytest-pass", 0, TestResults, "3 tests passed.";
    "pytest-fail", 1, TestResults, "1 test failed (2 passed).";
    "pytest-error", 1, TestResults, "The test run had 1 error (3 passed, 1 skipped).";
    "pytest-collection", 2, TestResults, "The test run had 1 error. The test run was interrupted.";
    "jest-pass", 0, TestResults, "5 tests passed.";
    "jest-fail", 1, TestResults, "2 tests failed (3 passed).";
    "jest-suite-error", 1, TestResults, "A test suite could not run (5 passed).";
    "go-pass", 0, TestResults, "Tests passed in 2 packages.";
    "go-pass-verbose", 0, TestResults, "5 tests passed (1 skipped).";
    "go-fail", 1, TestResults, "1 test failed.";
    "go-fail-verbose", 1, TestResults, "1 test failed (4 passed, 1 skipped).";
    "go-build-error", 1, TestResults, "A package did not build — cannot use \"one\" (untyped string constant) as int value in variable declaration (1 passed, 1 skipped).";
    "cargo-compile-error", 101, StackTrace, "mismatched types: expected `u32`, found `&str`";
    "rustc-error", 1, StackTrace, "mismatched types: expected `u32`, found `&str`";
    "rust-panic", 101, StackTrace, "cannot read the settings: No such file or directory";
    "python-traceback", 1, StackTrace, "ValueError: the settings name no port";
    "node-type-error", 1, StackTrace, "TypeError: Cannot read properties of undefined (reading 'name')";
    "node-enoent", 1, StackTrace, "ENOENT: no such file or directory, open 'app.json'";
    "node-throw", 1, StackTrace, "the queue has 3 stuck jobs";
    "java-trace", 1, StackTrace, "IllegalStateException: cannot read the port (caused by NumberFormatException: For input string: \"eighty\")";
};

const KINDS: [Kind; 7] =
    [DoctorOutput, StackTrace, SyncLog, TestResults, AgentResult, Empty, Sensitive];

fn run(text: &str, exit_code: Option<i32>, kind: Option<Kind>) -> Translation {
    translate(text, &Options { exit_code, context: None, kind })
}

fn says(text: &str) -> String {
    run(text, None, None).text
}

#[test]
fn captured_output_is_summed_up_with_or_without_its_exit_code() {
    for &(name, output, code, kind, text) in CAPTURED {
        let text = match kind {
            StackTrace => {
                format!("I encountered a problem with the operation — {text}. Details logged.")
            }
            _ => text.into(),
        };
        let expected = Translation { kind, failed: code != 0, text };
        for exit_code in [Some(code), Some(0), None] {
            assert_eq!(run(output, exit_code, None), expected, "{name}");
        }
        assert_eq!(run(&output.replace('\n', "\r\n"), None, None), expected, "{name}");
    }
}

#[test]
fn no_kind_turns_a_captured_failure_into_a_success() {
    for &(name, output, ..) in CAPTURED.iter().filter(|case| case.2 != 0) {
        for kind in KINDS {
            assert!(run(output, Some(0), Some(kind)).failed, "{name} as {kind:?}");
        }
    }
}

#[test]
fn each_kind_has_its_wording() {
    #[rustfmt::skip]
    let cases = [
        (" \n", "Completed — no output to report."),
        ("Health check\n✓ database\ncache: ok", "All systems healthy."),
        ("database not ok\ncache FAILED", "2 issues found — database not ok; cache FAILED."),
        ("✓ cache\n✗ database", "1 issue found — database."),
        ("✗ database", "1 issue found — database."),
        ("Updated to 2026.4.1\nRedeployed 9 providers", "Updated to v2026.4.1. 9 providers redeployed."),
        ("Updated to v1.2.3\nRedeployed warp\nRedeployed codex", "Updated to v1.2.3. 2 providers redeployed."),
        ("Redeployed 9 providers", "9 providers redeployed."),
        ("2 tests failed, 8 passed", "2 tests failed (8 passed)."),
        ("I have successfully merged the branch.", "Merged the branch."),
        ("Certainly! As you requested, the job is queued.", "The job is queued."),
        ("DEBUG pool opened\nAll set.", "All set.\n\nRun `weftlog desk details` for the full text."),
    ];
    for (output, answer) in cases {
        assert_eq!(says(output), answer);
    }
}

#[test]
fn a_written_failure_is_passed_on_as_one() {
    for output in [
        "Login failed: the identity provider rejected the request.",
        "Could not update to 2026.4.1: the registry is unreachable",
        "Updated to v2026.4.1\nRedeploy failed: disk full",
        "INFO: starting\nmigration aborted",
    ] {
        for exit_code in [None, Some(0)] {
            for kind in [None, Some(SyncLog), Some(DoctorOutput), Some(TestResults), Some(Empty)] {
                let answer = run(output, exit_code, kind);
                assert_eq!((answer.failed, answer.text.as_str()), (true, output));
            }
        }
    }
}

#[test]
fn ordinary_or_unclear_text_is_left_alone() {
    for output in [
        "That is almost certainly wrong.",
        "Here is the list of courses.",
        "The debug build: slower, but it has symbols.",
        "Certainly not.",
        "Meeting notes\n  at 10:30",
        "Looks ok\nThat is ok",
        "Updated to v1.2.3 is what I expect to see.",
        "Updated to v1.2.3\n3 of 9 providers redeployed",
        "Updated to v1.2.3\nRestart the service now.",
        "5 tests passed.\n\nShall I delete the old module?",
        "Fixed the failed login test; 0 errors remain.",
        "No tests failed.",
        "Would have updated to v2.0.0",
        "database ok\ncache ok\nqueue is on fire",
        "warning: unused import\nwarning: unused variable",
        "```\nI have just one line\n```",
        "Commit 0123456789abcdef0123456789abcdef01234567 is in /srv/app.",
    ] {
        assert_eq!(
            run(output, None, None),
            Translation { kind: AgentResult, failed: false, text: output.into() }
        );
    }
}

#[test]
fn the_exit_code_outranks_the_text() {
    let passing = CAPTURED.iter().filter(|case| case.2 == 0).map(|case| case.1);
    for output in passing.chain(["", "db ok\ncache ok", "Updated to v1.2.3", "Done."]) {
        for kind in KINDS.map(Some).into_iter().chain([None]) {
            let answer = run(output, Some(2), kind);
            assert!(
                answer.failed && answer.text.starts_with("The operation failed with exit code 2"),
                "{answer:?}"
            );
        }
    }
}

#[test]
fn passing_tests_do_not_hide_a_later_error() {
    let answer = run("3 passed in 0.1s\nerror: coverage is below 90%", None, None);
    assert!(answer.failed && answer.text.contains("coverage is below 90%"), "{answer:?}");
}

#[test]
fn a_sensitive_operation_is_done_only_if_it_is() {
    let options = Options { context: Some("token rotation".into()), ..Options::default() };
    let says = |output| translate(output, &options).text;
    assert_eq!(says("Rotated. token=abc123"), "Done. Ask for details if needed.");
    assert_eq!(
        says("Rotation failed: cannot write /etc/app/keys"),
        "I encountered a problem with token rotation — Rotation failed: cannot write [path]. Details logged."
    );
    assert_eq!(says("The token was not rotated."), "The token was not rotated.");
    assert_eq!(says("Waiting for approval."), "Waiting for approval.");
}

#[test]
fn a_secret_is_masked_and_makes_the_answer_discreet() {
    let output = format!("Wrote {}_\x1b[1m{} to /home/dev/app/.env", "ghp", "a1".repeat(18));
    assert_eq!(says(&output), "Wrote [redacted] to .env");
    assert_eq!(says("health check with token=abc123"), "health check with token=[redacted]");
}

#[test]
fn a_shortened_answer_keeps_its_bad_news() {
    let output =
        format!("The plan has three steps.\n\n{}\nThe upload failed.", "More words. ".repeat(60));
    let answer = run(&output, None, None);
    assert!(answer.failed);
    assert_eq!(
        answer.text,
        format!("The plan has three steps.\n\nFurther on: The upload failed.\n\n{OFFER}")
    );
}

#[test]
fn output_cut_anywhere_does_not_panic() {
    for &(_, output, ..) in CAPTURED {
        for (at, _) in output.char_indices().step_by(23) {
            says(&output[..at]);
            says(&output[at..]);
        }
    }
}
