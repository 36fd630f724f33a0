//! Agent mail, where a script under `replay/mail` cannot show it.

mod concurrency;
mod envelopes;
mod retries;

use crate::bench::Bench;

/// A ledger with the agents `ada` and `bo`.
fn team() -> Bench {
    let bench = Bench::empty();
    for line in ["init", "agent add ada", "agent add bo"] {
        bench.ok(line);
    }
    bench
}

/// Runs a command that prints a message or an item, and gives its id.
fn id_of(bench: &Bench, line: &str) -> String {
    bench.ok(&format!("{line} --json")).json()["id"].as_str().unwrap().into()
}
