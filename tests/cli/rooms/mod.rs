//! Rooms outside the ledger, against stand-ins on loopback and on sockets in a scratch directory.

mod bridge;
mod chats;
mod conformance;
mod executor;
mod homeserver;
mod loom;
mod loopback;
mod matrix;
mod matrix_stops;
mod outages;
mod safehouse;
mod safehoused;
mod safehoused_stops;
mod several;
mod slack;
mod workspace;

use crate::{
    bench::{Bench, Ran},
    gate::room::{ALICE, Room},
};

const CONFIG: &str = "--config weftlog.toml";
/// Where a [`Room`]'s clock stands.
const NOW_MILLIS: i64 = 1_772_614_800_000;

impl Room {
    /// Like [`Room::new`], for a chat whose ids have another form.
    fn allowing([first, second]: [&str; 2]) -> Self {
        let mut bench = Bench::empty();
        bench.now = Some("2026-03-04T09:00:00Z".into());
        bench.write("policy.toml", "");
        bench.ok(&format!(
            "init --clock manual --policy policy.toml --allow {first} --allow {second}"
        ));
        Self(bench)
    }

    /// Runs a `concierge` command with the configuration.
    fn agent(&self, line: &str) -> Ran {
        self.run(&format!("concierge {line} {CONFIG}"))
    }

    fn agent_ok(&self, line: &str) -> Ran {
        self.ok(&format!("concierge {line} {CONFIG}"))
    }

    fn heard(&self) -> Vec<String> {
        let answer = self.agent_ok("listen --secs 0").json();
        let messages = answer["messages"].as_array().unwrap().iter();
        messages.map(|message| message["body"].as_str().unwrap().into()).collect()
    }

    fn echo_dispatch(&self) {
        self.agent_ok("budget --begin-turn --turn t");
        self.agent_ok("echo --verb dispatch --arg 42");
    }

    fn relay_dispatch(&self, yes: &str) -> Ran {
        self.run(&relay_line(yes))
    }

    fn next_command(&self) -> Ran {
        self.run(&format!("outbox next {CONFIG}"))
    }

    /// Checks that an executor gets nothing, since the one waiting command is dropped.
    #[track_caller]
    fn assert_dropped(&self, reason: &str) {
        assert_refused(&self.next_command(), "outbox-empty", "");
        assert_eq!(self.column("command.dropped", "reason"), [reason]);
    }
}

fn relay_line(yes: &str) -> String {
    relay_line_of(ALICE, yes)
}

fn relay_line_of(sender: &str, yes: &str) -> String {
    format!(
        "concierge relay --turn t --verb dispatch --arg 42 --sender {sender} --body 'dispatch #42' \
         --affirm-sender {sender} --affirm-body '{yes}' {CONFIG}"
    )
}

#[track_caller]
fn assert_refused(ran: &Ran, code: &str, words: &str) {
    let is_it = ran.stderr.contains(&format!("refused ({code})")) && ran.stderr.contains(words);
    assert!(ran.code == 1 && is_it && !ran.stdout.contains("sent:"), "{ran:?}");
}
