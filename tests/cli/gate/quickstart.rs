//! Follows the guides: every `sh` block runs in one shell, and prints the `text` block after it.

use std::{env, fs, path::Path, process::Command};

use crate::bench::{Bench, Ran};

const BREAK: &str = "=== next block ===";

#[test]
fn the_quickstart_leads_to_one_deploy() {
    let guide = include_str!("../../../docs/quickstart.md");
    assert!(!guide.to_lowercase().contains("loom") && !guide.contains("concierge"));
    assert_eq!(deployed(&follow(guide)), "api v1.4.2 prod\n");
}

#[test]
fn the_concierges_guide_leads_to_one_deploy() {
    assert_eq!(deployed(&follow(include_str!("../../../docs/concierge.md"))), "api\n");
}

fn deployed(bench: &Bench) -> String {
    fs::read_to_string(bench.dir().join("ops/deployed.log")).unwrap()
}

pub fn follow(guide: &str) -> Bench {
    let blocks = guide.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let mut steps: Vec<(&str, Option<&str>)> = Vec::new();
    for (language, text) in blocks {
        match language {
            "sh" => steps.push((text, None)),
            "text" => steps.last_mut().unwrap().1 = Some(text),
            other => panic!("a `{other}` block would go untested"),
        }
    }
    let script: Vec<&str> = steps.iter().map(|(commands, _)| *commands).collect();
    let binaries = Path::new(env!("CARGO_BIN_EXE_weftlog")).parent().unwrap();
    let bench = Bench::empty();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script.join(&format!("echo '{BREAK}'\n"))]).current_dir(bench.dir());
    shell.env_clear().env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
    let ran = Ran::from(shell.output().unwrap());
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""), "{}", ran.stdout);

    let time = regex::Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap();
    for ((commands, expected), printed) in steps.iter().zip(ran.stdout.split(&format!("{BREAK}\n")))
    {
        let [printed, expected] =
            [printed, expected.unwrap_or(printed)].map(|it| time.replace_all(it, "TIME"));
        assert_eq!(printed, expected, "{commands}");
    }
    bench
}
