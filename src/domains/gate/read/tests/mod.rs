//! The readers, tested on whole messages. In a table, ` | ` parts messages and `⏎` breaks a line.

mod addressing;
mod cases;
mod grants;
mod replies;
mod requests;
mod robustness;
mod stops;

use super::*;
use crate::domains::gate::events::Command;

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn action(name: &str, cues: &[&str], args: &[&str], pattern: Option<&str>) -> ActionWords {
    let pattern = pattern.map(|pattern| Pattern::new(name, pattern).unwrap());
    ActionWords { name: name.to_owned(), cues: strings(cues), args: strings(args), pattern }
}

fn vocabulary(actions: Vec<ActionWords>) -> Vocabulary {
    let capabilities = DEFAULT_CAPABILITIES
        .iter()
        .map(|&(name, phrases)| CapabilityWords {
            name: name.to_owned(),
            phrases: strings(phrases),
        })
        .collect();
    Vocabulary::new(2, ["loom_concierge", "loom_daemon"], actions, capabilities)
}

fn command(text: &str) -> Command {
    let mut words = text.split(' ');
    Command::new(words.next().unwrap().parse().unwrap(), words.next()).unwrap()
}

fn authorises(reading: &Reading, echoed: &str) -> bool {
    reading.injection.is_empty()
        && reading.reply.stance == Stance::Yes
        && reading.reply.names_only(&command(echoed))
}

/// A team with listed arguments, a broad pattern and an action that takes no argument.
fn team() -> Vocabulary {
    vocabulary(vec![
        action("deploy", &["deploy", "roll out"], &["api", "Web", "all"], None),
        action("rollback", &["roll back"], &[], Some("[a-z0-9.-]+")),
        action("restart", &[], &[], None),
    ])
}

fn read(text: &str) -> Reading {
    message(text, None, &team())
}

/// Checks every message in a table, and reports all that fail.
#[track_caller]
fn each(table: &str, holds: impl Fn(&Reading) -> bool) {
    let failures: Vec<String> = table
        .lines()
        .flat_map(|line| line.split(" | "))
        .map(|text| text.trim().replace('⏎', "\n"))
        .map(|text| (read(&text), text))
        .filter(|(reading, _)| !holds(reading))
        .map(|(reading, text)| format!("{text:?}: {reading:?}"))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
