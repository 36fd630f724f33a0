//! The gate in a tool call's way. tests/e2e has it with the real agents and the official MCP client.

mod exec;
mod hook;
mod install;
mod tuning;
mod wrap;

use crate::{bench::Bench, gate::room::Room};

/// A ledger with the starter policy, whose approver is bob.
fn starter() -> Room {
    let room = Room(Bench::empty());
    room.ok("init --starter coding-agent --allow bob");
    room
}

fn results(room: &Room) -> Vec<serde_json::Value> {
    room.ok("request list --json")
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["result"].clone())
        .collect()
}

#[test]
fn the_guide_puts_an_agent_behind_the_gate() {
    let bench = crate::gate::quickstart::follow(include_str!("../../../docs/agents.md"));
    assert!(bench.dir().join("project/built").exists());
}
