//! Targets that take a short text: the readers, policies, times, secrets and tool output.

use serde_json::Value;

use super::{project_files, project_text, run, run_check, scenario_files, seeds};
use crate::{
    domains::{
        desk::{self, translate::translate},
        policy::Policy,
    },
    fuzz_checks::{
        chat::{REQUESTS, TEAM},
        invalid,
    },
    text::secrets::mask,
    time::{Timestamp, parse_time},
};

/// The labelled cases, and all that people say in the scenarios.
fn chat() -> Vec<Vec<u8>> {
    let (cases, scripts) = (project_text("tests/cases/*.jsonl"), project_text("replay/**/*.txt"));
    let cases = cases.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let said = scripts.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let said = said.filter_map(|line| Some(line.split_once("> ")?.1.to_owned()));
    seeds(cases.map(|case| case["body"].as_str().unwrap().to_owned()).chain(said))
}

#[test]
fn readers() {
    run_check("readers", 3000, chat());
}

#[test]
fn request_readers() {
    let said = "deploy api v1.4.2 to prod|scale web to 8 because the sale has begun|announce text=\"doors open\"\
        |INC-4412: roll api back|approved: rollback api|deny req-7 too risky|commit grant-3 for 2 hours, 5 times";
    run_check("request_readers", 2000, [chat(), seeds(said.split('|'))].concat());
}

#[test]
fn slack_text() {
    let texts = [
        "<@U1>: deploy <http://api.example.org|api.example.org> :+1::skin-tone-3:",
        "&gt; <@U1|weftlog> `yes` <!here> <!subteam^S1|@sre> in <#C1|ops> &amp;",
    ];
    run_check("slack_text", 3000, seeds(texts));
}

#[test]
fn policies() {
    let mut files =
        ["actions", "ledger", "requests"].map(|it| scenario_files(&format!("{it}/*.txt"))).concat();
    for policy in [TEAM, REQUESTS] {
        files.extend(seeds([policy, &policy.parse::<Policy>().unwrap().to_json().to_string()]));
    }
    run_check("policies", 1500, files);
}

#[test]
fn database_urls() {
    let urls = [
        "postgres://app:s3%40cret@a:1,b:2/db?sslmode=require&connect_timeout=5",
        "postgresql://[::1]/db?password=x&sslrootcert=/etc/ca.crt&host=/run/postgresql",
    ];
    run_check("database_urls", 3000, seeds(urls));
}

#[test]
fn times() {
    let now: Timestamp = "2026-03-04T10:00:00Z".parse().unwrap();
    let times = "2026-03-04T10:00:00.5+01:00|25.03.2026 9:30|3/25/26 10:00 PM|4 Mar 2026 10:00 UTC\
        |Wed, 04 Mar 2026 10:00:00 -0500|March 4th, 2026|1774431000|1774431000123|20260304T100000Z\
        |yesterday 17:00|last tuesday|2h ago|an hour and 30 minutes ago|3 months ago|now|10:00";
    run("times", 5000, seeds(times.split('|')), |input| {
        let time = parse_time(&String::from_utf8_lossy(input), now).map_err(invalid)?;
        assert_eq!(parse_time(&time.to_string(), now).unwrap(), time);
        Ok(format!("{:?}", time.cmp(&now)))
    });
}

#[test]
fn secrets() {
    let token = format!("{}_{}", "ghp", "aB3".repeat(12));
    let key = format!("-----BEGIN {0} KEY-----\naB3/aB3/\n-----END {0} KEY-----", "PRIVATE");
    let texts = [
        "curl -u bob:hunter2 -H 'Authorization: Bearer abc.def' https://host/?access_token=a%20b&n=2",
        "export PGPASSWORD='two words'; mysql --password hunter2 postgres://app:p@ss@db:5432/app",
        r#"{"password":"a\"b\\","token":1234,"apiKey":["a","b"],"cmd":"x --secret 'c' {\"pwd\":1}"}"#,
        r#"["--password", "hunter2", {"secret": {"a": -1.5e3}}, null]"#,
        "db:\n  password: two words # note\n  secret: |\n    one\n\x1b[3mtoken\x1b[0m=abc",
        &token,
        &key,
    ];
    run("secrets", 3000, seeds(texts), |input| {
        let text = String::from_utf8_lossy(input);
        let masked = mask(&text);
        assert_eq!(mask(&masked), masked);
        assert!(!mask(&format!("{text}\n{token}\n")).contains(&format!("\n{token}\n")));
        let is_json = |text: &str| serde_json::from_str::<Value>(text).is_ok();
        assert!(is_json(&masked) || !is_json(&text), "it is no longer JSON: {masked}");
        let quoted = serde_json::json!({"text": text}).to_string();
        assert!(is_json(&mask(&quoted)), "in a string, it is no longer JSON");
        Ok("x".repeat(masked.matches("[redacted]").count().min(8)))
    });
}

#[test]
fn desk_readers() {
    let policy = Policy::default();
    let menu = policy.desk().menu();
    let mut texts = chat();
    let scripts = project_text("replay/desk/*.txt");
    texts.extend(seeds(
        scripts.lines().filter_map(|line| line.strip_prefix('$')?.split('\'').nth(1)),
    ));
    run("desk_readers", 1000, texts, |input| {
        let text = String::from_utf8_lossy(input);
        let reading = desk::read::request(&text, &menu, policy.vocabulary());
        assert!(reading.evidence.is_sorted_by(|one, next| one.percent >= next.percent));
        assert!(reading.evidence.iter().all(|evidence| evidence.percent <= 100));
        for teaching in reading.teaching.iter().chain([&desk::read::taught(&text, 2)]) {
            assert!(text.is_char_boundary(teaching.start_byte as usize));
        }
        let teaching = desk::read::taught(&text, 2);
        let lesson = desk::read::Lesson::new(&teaching, &text);
        assert_ne!(lesson.contradicts(teaching.words(&text)), Some(true), "it contradicts itself");
        Ok(format!("{reading:?}"))
    });
}

#[test]
fn tool_output() {
    run("tool_output", 300, project_files("tests/fixtures/output/*.txt"), |input| {
        let text = String::from_utf8_lossy(input);
        let options = |exit_code| desk::translate::Options { exit_code, ..Default::default() };
        assert!(translate(&text, &options(Some(1))).failed, "a failure was told as a success");
        let told = translate(&text, &options(None));
        Ok(format!(
            "{:?} {} {:?}",
            told.kind,
            told.failed,
            desk::read::error(&text, &Policy::default())
        ))
    });
}
