//! Targets that take a short text: the readers, policies, times, secrets and tool output.

use crate::domains::desk::{self, translate::translate};
use serde_json::Value;

use super::{invalid, project_files, project_text, run, scenario_files, seeds};
use crate::{
    domains::{
        delegation::DelegationAction,
        gate::{Command, Intent, Reading, Stance, Typed, Verb, read},
        policy::Policy,
    },
    text::{secrets::mask, words::keywords},
    time::{Timestamp, parse_time},
};

const TEAM: &str = r#"
concierge.allowedSenders = ["@alice:example.org"]
actions.deploy = { args = ["api", "Web"], cues = ["roll out"], gate = "nonce", maxPerDay = 3 }
actions.rollback = { argPattern = "[a-z0-9.-]+", approvers = ["@alice:example.org"] }
actions.restart = {}
delegation.capabilities.initiate_render = ["render", "start the render"]
"#;

/// The labelled cases, and all that people say in the scenarios.
fn chat() -> Vec<Vec<u8>> {
    let (cases, scripts) = (project_text("tests/cases/*.jsonl"), project_text("replay/**/*.txt"));
    let cases = cases.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let said = scripts.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let said = said.filter_map(|line| Some(line.split_once("> ")?.1.to_owned()));
    seeds(cases.map(|case| case["body"].as_str().unwrap().to_owned()).chain(said))
}

/// Whether the concierge could act on it, as a yes, an ask or a grant.
fn gives_leave(reading: &Reading) -> bool {
    reading.reply.stance == Stance::Yes
        || matches!(reading.intent, Intent::Asks(_))
        || reading.delegation.as_ref().is_some_and(|it| it.action == DelegationAction::Grant)
}

#[test]
fn readers() {
    let policy: Policy = TEAM.parse().unwrap();
    let read = |text: &str| read::message(text, None, policy.vocabulary());
    run("readers", 3000, chat(), |input| {
        let text = String::from_utf8_lossy(input);
        let (reading, speech) = (read(&text), read::speech(&text, &["42"], policy.vocabulary()));
        assert!(text.is_char_boundary(reading.mention_bytes as usize));
        assert!(reading.typed.is_none() || speech.addresses_daemon, "an agent could say this");
        assert!(reading.injection.is_empty() || !matches!(reading.intent, Intent::Asks(_)));
        if let Intent::Asks(command) = &reading.intent {
            assert!(policy.admits(command), "the policy has no `{command}`");
        }
        let asked = match (&reading.typed, &reading.intent) {
            (Some(Typed::Command(command)), _) | (_, Intent::Asks(command)) => Some(command),
            _ => None,
        };
        for command in asked.into_iter().chain(&speech.echoes) {
            let canonical = Command::new(command.verb.clone(), command.arg.as_deref());
            assert_eq!(canonical.as_ref(), Some(command));
        }

        assert_ne!(read(&format!("No, wait.\n{text}")).reply.stance, Stance::Yes);
        assert!(!gives_leave(&read(&format!("@dave:example.org {text}"))), "it is for Dave");
        let lines = text.split(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
        let quoted: String = lines.flat_map(|line| ["> ", line, "\n"]).collect();
        assert!(!gives_leave(&read(&quoted)), "it is only quoted");
        read::leading_mention(&text, policy.vocabulary());
        keywords(&text);
        let Reading { intent, injection, reply, delegation, typed, .. } = reading;
        Ok(format!("{intent:?} {injection:?} {reply:?} {delegation:?} {typed:?}"))
    });
}

#[test]
fn policies() {
    let mut files = scenario_files("actions/*.txt");
    files.extend(scenario_files("ledger/*.txt"));
    files.extend(seeds([TEAM, &TEAM.parse::<Policy>().unwrap().to_json().to_string()]));
    run("policies", 1500, files, |input| {
        let policy: Policy = String::from_utf8_lossy(input).parse().map_err(invalid)?;
        // This is the form that the log holds, and that every later open has to parse.
        let stored = policy.to_json();
        assert_eq!(stored.to_string().parse::<Policy>().unwrap().to_json(), stored);
        let stance = |text: &str| read::message(text, None, policy.vocabulary()).reply.stance;
        assert_eq!([stance("stop"), stance("no")], [Stance::No; 2], "nobody can say stop");
        for verb in policy.declared_verbs() {
            assert_commands_can_be_approved(&policy, &verb);
        }
        Ok(format!("{:?}", policy.declared_verbs().collect::<Vec<_>>()))
    });
}

/// The reply that an echo asks for has to count.
fn assert_commands_can_be_approved(policy: &Policy, verb: &Verb) {
    let args = policy.action(verb).unwrap().args.iter().flatten().map(|arg| Some(arg.as_str()));
    let commands = args.chain([None]).map(|arg| Command::new(verb.clone(), arg).unwrap());
    for command in commands.filter(|command| policy.admits(command)) {
        let reply = read::message(&format!("yes {command}"), None, policy.vocabulary()).reply;
        assert!(reply.stance == Stance::Yes && reply.names_only(&command), "{command}: {reply:?}");
    }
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
