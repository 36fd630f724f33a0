//! The desk claims no more than it has read.

use super::*;

#[test]
fn good_news_is_said_only_of_output_that_is_all_accounted_for() {
    let (bench, passed) = (ledger(""), "=========== 5 passed in 0.10s ===========\n");
    let long = format!("{}{passed}", "building the index of the next part\n".repeat(40));
    #[rustfmt::skip]
    let cases = [
        ("", format!("{passed}  4 passing (9ms)\n  2 failing\n"), "2 tests failed (9 passed)."),
        ("", format!("{passed}Found 3 errors in 2 files (checked 9 source files)\n"), "Found 3 errors"),
        ("", format!("{passed}2 files would be reformatted\n"), "2 files would be reformatted"),
        ("", "Test Suites: 2 passed, 2 of 9 total\nTests:       6 passed, 6 total\n".into(), "Only 2 of 9 test suites ran"),
        ("", format!("{passed}collected 3 items\n"), "did not finish (5 passed, 3 not run)"),
        ("", format!("collected 9 items\n{passed}"), "did not finish (5 passed, 4 not run)"),
        ("", long, "5 tests passed."),
        ("0", "✔ Container db Stopped\n✔ Volume data Removed\n".into(), "Container db Stopped"),
        ("0", "✓ api (0/3 ready)\n✓ db\n".into(), "api (0/3 ready)"),
        ("0", "Traceback (most recent call last):\n  File \"t.py\", line 4, in a\nValueError: bad digit\n..\nRan 2 tests in 0.001s\n\nOK\n".into(),
            "2 tests passed, but the output also says: ValueError: bad digit."),
        ("0", "Error: connect ECONNREFUSED\n    at go (/srv/a.js:1:1)\n  ✔ falls back\n\n  1 passing (5ms)\n".into(),
            "1 test passed, but the output also says: connect ECONNREFUSED."),
        ("1", "app.rb:4:in `div': divided by 0 (ZeroDivisionError)\n\tfrom /srv/app/app.rb:9:in `run'\n".into(),
            "— ZeroDivisionError: divided by 0. Details logged."),
        ("1", "PHP Fatal error:  Uncaught Exception: no port in /srv/a.php:3\nStack trace:\n#0 /srv/a.php(5): f()\n#1 {main}\n".into(),
            "— Exception: no port. Details logged."),
    ];
    for (code, output, part) in cases {
        let flag = if code.is_empty() { String::new() } else { format!("--exit-code {code}") };
        let answer = piped(&bench, &format!("desk translate {flag}"), &output);
        assert!(answer["text"].as_str().unwrap().contains(part), "{output}: {answer}");
    }
    for (output, answer) in [
        ("Delegating to Security Architect agent...\nNo findings.", "No findings."),
        ("Sure! Here is the result:\n\nThree tables.", "Three tables."),
        ("The API key is in /vault/team/key.json", "The API key is in key.json"),
    ] {
        assert_eq!(piped(&bench, "desk translate", output)["text"], answer);
    }
}

#[test]
fn an_error_that_lasts_is_not_called_recoverable() {
    let (bench, old) = (ledger(""), ledger("rules = 1"));
    for (error, class) in [
        (r#"HTTP 429: {"error":{"code":"insufficient_quota"}}"#, "user-actionable"),
        ("RateLimitError: your credit balance is too low", "user-actionable"),
        (
            "connection refused, retrying\nconnected\nerror: no space left on device",
            "user-actionable",
        ),
        ("connection refused, retrying\nconnected\nerror: the schema is odd", "system-level"),
        ("HTTP 429: slow down", "recoverable"),
    ] {
        assert_eq!(piped(&bench, "desk error", error)["class"], class, "{error}");
        assert_eq!(piped(&old, "desk error", error)["class"], "recoverable");
    }
    bench.ok("verify");
    old.ok("verify");
}

#[test]
fn a_memory_is_replaced_only_by_a_clear_correction() {
    let bench = ledger("");
    #[rustfmt::skip]
    let cases = [
        (2, "I require node >= 18", "remember that I require node <= 18"),
        (2, "I price the plan at $20", "remember that I price the plan at €20"),
        (2, "I pin react to ^18", "remember that I pin react to ~18"),
        (2, "I freeze deploys on Fridays", "remember that I also freeze deploys on Mondays"),
        (2, "I run worker 1 in Frankfurt", "remember that I run worker 2 in Frankfurt"),
        (2, "I must keep port 80 open", "remember that I must keep port 443 open"),
        (2, "I use ls -r", "remember that I use ls -R"),
        (2, "I support python 3.11", "remember that I support python 3.12"),
        (2, "I like tea", "don't forget that I use pnpm"),
        (1, "I must keep port 80 open", "correction: I must keep port 443 open"),
        (1, "I freeze deploys on Fridays", "that's wrong, I freeze deploys on Wednesdays"),
        (1, "I like tea", "remember that i like  tea."),
    ];
    for (user, (kept, first, second)) in cases.into_iter().enumerate() {
        bench.ok(&format!("desk teach '{first}' --user u{user}"));
        bench.ok(&format!("desk route {} --user u{user}", shlex::try_quote(second).unwrap()));
        let recalled = bench.ok(&format!("desk recall --user u{user}")).stdout;
        assert_eq!(recalled.lines().count(), kept, "{recalled}");
        assert!(
            recalled.contains(second.rsplit(' ').next().unwrap().trim_end_matches('.')),
            "{recalled}"
        );
    }
    bench.ok("verify");
}

#[test]
fn a_memory_that_sounds_like_a_control_is_called_a_note() {
    let is_warned =
        |text| ledger("").ok(&format!("desk teach '{text}'")).stdout.contains("only a note");
    assert!(is_warned("we freeze deploys on Fridays"));
    assert!(!is_warned("we never use tabs"));
}

#[test]
fn install_keeps_its_block_where_codex_reads_and_misses_a_ledger() {
    let (bench, own) = (Bench::empty(), "A line of the project's own.\n".repeat(1200));
    bench.write("AGENTS.md", &own);
    let warnings = bench.ok("desk install --provider codex").stderr;
    assert!(
        warnings.contains("does not read the last") && warnings.contains("no ledger"),
        "{warnings}"
    );
    let text = std::fs::read_to_string(bench.dir().join("AGENTS.md")).unwrap();
    assert!(text.starts_with("<!-- weftlog:begin -->") && text.contains(&own));
    bench.ok("init");
    let again = bench.ok("desk install --provider codex");
    assert!(again.stdout.contains("AGENTS.md: unchanged") && !again.stderr.contains("no ledger"));
}
