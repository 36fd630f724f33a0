//! What weftlog says of its record is true, and the record has what it was given.

mod data;
mod desk;
mod mail;
mod people;

use serde_json::Value;

use crate::bench::Bench;

const POLICY: &str = "[actions.deploy]\nargs = ['api', 'web']\n";

fn ledger(policy: &str) -> Bench {
    let bench = Bench::empty();
    bench.write("policy.toml", format!("{policy}\n{POLICY}"));
    bench.ok("init --allow al --allow bo --policy policy.toml");
    bench
}

fn say(bench: &Bench, sender: &str, body: &str) {
    bench.ok(&format!("append message --sender {sender} --body '{body}'"));
}

fn json(bench: &Bench, line: &str) -> Value {
    bench.run(&format!("{line} --json")).json()
}

/// The answer to a command, given this on standard input.
fn piped(bench: &Bench, line: &str, input: &str) -> Value {
    bench.run_with_input(&format!("{line} --json"), input.as_bytes()).json()
}

/// Commits a delegation of `initiate_render`, with a card for each action.
fn delegate(bench: &Bench) {
    say(bench, "al", "@loom_concierge you can render");
    let id = json(bench, "delegation list")[0]["id"].clone();
    bench.ok(&format!("delegation commit {id} --by al"));
}
