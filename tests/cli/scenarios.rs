//! Plays the scripts under `replay/` through the binary. `replay/README.md` has their syntax.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use chrono::{DateTime, TimeDelta, Utc};
use regex::Regex;

use crate::bench::{Bench, Ran};

const START: &str = "2026-03-04T09:00:00Z";

fn scripts() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("replay");
    let folders =
        fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let files =
        folders.flat_map(|folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    let mut scripts: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|it| it == "txt")).collect();
    scripts.sort();
    scripts
}

struct Player {
    bench: Bench,
    now: DateTime<Utc>,
    /// In the order in which they first appeared.
    nonces: Vec<String>,
}

impl Player {
    /// The script, with the output that each step really gave.
    fn play(script: &str) -> String {
        let mut player =
            Self { bench: Bench::empty(), now: START.parse().unwrap(), nonces: Vec::new() };
        let mut played = String::new();
        let mut lines = script.lines().filter(|line| !line.starts_with("  ")).peekable();
        while let Some(line) = lines.next() {
            played += &format!("{line}\n");
            let mut block = String::new();
            while let Some(more) = lines.next_if(|line| line.starts_with('|')) {
                played += &format!("{more}\n");
                block += &format!("{}\n", more.get(2..).unwrap_or_default());
            }
            for output in player.step(line, &block).lines() {
                played +=
                    &format!("  {}\n", if output.is_empty() { "." } else { output.trim_end() });
            }
        }
        if player.bench.dir().join(".weftlog").exists() {
            player.bench.ok("verify");
        }
        played
    }

    fn step(&mut self, line: &str, block: &str) -> String {
        self.bench.now = Some(self.now.to_rfc3339());
        let numbered = self.nonces.iter().enumerate();
        let line = numbered.fold(line.to_owned(), |line, (index, nonce)| {
            line.replace(&format!("<nonce{}>", index + 1), nonce)
        });
        let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
        match word {
            "" | "#" => {}
            "$" => return self.render(self.bench.run_with_input(rest, block.as_bytes())),
            "clock" => self.now = moved(self.now, rest),
            "file" => {
                let path = self.bench.write(rest, block);
                fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
            }
            "cat" => {
                return fs::read_to_string(self.bench.dir().join(rest))
                    .unwrap_or("(no such file)".into());
            }
            _ => return self.speak(&line),
        }
        String::new()
    }

    /// `alice> text`, or `alice in ops> text`.
    fn speak(&mut self, line: &str) -> String {
        let (who, body) = line.split_once("> ").unwrap_or_else(|| panic!("not a step: {line}"));
        let (name, room) =
            who.split_once(" in ").map_or((who, None), |(name, room)| (name, Some(room)));
        let mut command =
            self.bench.command(&format!("append message --sender @{name}:example.org"));
        command
            .args(["--body", &body.replace("\\n", "\n")])
            .args(room.map(|room| format!("--room={room}")));
        let mut ran = Ran::from(command.output().unwrap());
        ran.stdout =
            ran.stdout.lines().skip(1).map(|line| format!("{}\n", line.trim_start())).collect();
        self.render(ran)
    }

    fn render(&mut self, Ran { code, stdout, stderr }: Ran) -> String {
        let exit = if code == 0 { String::new() } else { format!("[exit {code}]") };
        let text =
            format!("{stdout}{stderr}{exit}").replace(self.bench.dir().to_str().unwrap(), ".");
        let random = Regex::new(r"\b([0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{12})\b").unwrap();
        let text = random.replace_all(&text, |found: &regex::Captures| {
            if found[0].len() > 12 {
                return "<hash>".to_owned();
            }
            if !self.nonces.iter().any(|nonce| *nonce == found[0]) {
                self.nonces.push(found[0].to_owned());
            }
            format!(
                "<nonce{}>",
                1 + self.nonces.iter().position(|nonce| *nonce == found[0]).unwrap()
            )
        });
        let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
        let user = user.map_or(format!("uid {}", nix::unistd::getuid()), |user| user.name);
        let actor = format!(
            r#"(?m)("actor":"|"agent":"|"asker":"|"entered_by":"|entered by |the agent |  |: |,|^){}('s executor| applied| asks| made| reports| drops| aborts| erased| set the|[",)]|$)"#,
            regex::escape(&user)
        );
        Regex::new(&actor).unwrap().replace_all(&text, "$1<user>$2").into()
    }
}

/// `+90s`, `-10m`, `+2h`, `+1d`, or an RFC 3339 time.
fn moved(now: DateTime<Utc>, change: &str) -> DateTime<Utc> {
    let (amount, unit) = change.split_at(change.len() - 1);
    let secs = match unit {
        "s" => 1,
        "m" => 60,
        "h" => 3600,
        "d" => 86_400,
        _ => return change.parse().unwrap(),
    };
    now + TimeDelta::seconds(amount.parse::<i64>().unwrap() * secs)
}

#[test]
fn every_script_gives_its_recorded_output() {
    let only = std::env::var("SCENARIO").unwrap_or_default();
    let wanted: Vec<PathBuf> =
        scripts().into_iter().filter(|path| path.to_str().unwrap().contains(&only)).collect();
    assert!(!wanted.is_empty());
    let (queue, failures) = (Mutex::new(wanted), Mutex::new(Vec::new()));
    let work = || {
        while let Some(path) = { queue.lock().unwrap().pop() } {
            let script = fs::read_to_string(&path).unwrap();
            let played = Player::play(&script);
            if std::env::var_os("UPDATE").is_some() {
                fs::write(&path, played).unwrap();
            } else if played != script {
                let same = played
                    .lines()
                    .zip(script.lines())
                    .take_while(|(got, expected)| got == expected)
                    .count();
                let (got, expected) = (played.lines().nth(same), script.lines().nth(same));
                failures.lock().unwrap().push(format!(
                    "{}:{}\n  expected {expected:?}\n  got      {got:?}",
                    path.display(),
                    same + 1
                ));
            }
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_refusal_code_has_a_scenario() {
    let layout =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/layout.json"))
            .unwrap();
    let layout: serde_json::Value = serde_json::from_str(&layout).unwrap();
    let variants = layout["Code"]["ENUM"].as_object().unwrap().values();
    let codes: Vec<&String> =
        variants.flat_map(|variant| variant.as_object().unwrap().keys()).collect();
    let scripts: String = scripts().iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let outputs: Vec<&str> = scripts.lines().filter(|line| line.starts_with("  ")).collect();
    let is_refused = |code: &str| {
        let (to_agent, by_daemon) = (format!("refused ({code})"), format!(" {code} — "));
        outputs.iter().any(|line| line.contains(&to_agent) || line.contains(&by_daemon))
    };
    assert!(codes.len() > 40);
    // These take 257 requests, or pages of text, so other tests have them.
    let codes = codes
        .into_iter()
        .filter(|code| !["too-many-cards", "vote-too-long"].contains(&code.as_str()));
    assert_eq!(codes.filter(|code| !is_refused(code)).collect::<Vec<_>>(), Vec::<&String>::new());
}
