//! The agent hears no stranger, nobody answers one, and the agent writes only as itself.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Finding, Invariant, Log, is_live, number, require, text};

const NOT_FOR_AGENTS: [&str; 9] = [
    "room.gap",
    "outbox.dropped",
    "outbox.aborted",
    "policy.applied",
    "clock.corrected",
    "outbox.claimed",
    "delegation.ruled",
    "card.answered",
    "vote.entered",
];

#[derive(Default)]
pub(super) struct Room {
    delivered: BTreeSet<u64>,
    /// Loom answers in the room like anyone else, under the daemon's name.
    has_had_loom: bool,
    /// They may try to revoke, even after they have left.
    delegators: BTreeSet<String>,
}

impl Invariant for Room {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let allows =
            |section: &str, name| log.is_listed(&log.policy[section]["allowedSenders"], name);
        self.has_had_loom |= log.attached["daemon"] == "loom";
        if ["delegation.held", "delegation.committed"].contains(&text(&row["kind"])) {
            self.delegators.insert(text(&row["sender"]).into());
        }
        if is_live(row) || NOT_FOR_AGENTS.contains(&text(&row["kind"])) {
            return require(row["actor"] != "token:agent", "the agent did a person's part");
        }
        if row["persona"].is_string() && row["to"] != "*" && !text(&row["to"]).starts_with("loom_")
        {
            let to = &row["to"];
            let is_known = allows("concierge", to)
                || allows("chatops", to)
                || log.is_operator(to)
                || log.takes_part_in_requests(to)
                || self.delegators.contains(text(to))
                    && log.rows[number(&row["about"]) as usize..]
                        .iter()
                        .any(|it| it["kind"] == "revocation.unmatched");
            return require(is_known, "a stranger was answered");
        }
        let Some(messages) = row["messages"].as_array() else { return Ok(()) };
        let cap = number(&log.policy["concierge"]["maxMessagesPerTick"]);
        require(messages.len() as u64 <= cap, "it is over its cap")?;
        messages.iter().try_for_each(|seq| {
            let message = log.row(seq);
            let is_allowed = is_live(message) && allows("concierge", &message["sender"]);
            let is_looms = message["sender"] == "loom_daemon" && self.has_had_loom;
            require(
                is_allowed || is_looms || message["persona"] == "daemon",
                "the agent heard a stranger",
            )?;
            require(self.delivered.insert(number(seq)), "the agent heard a message twice")
        })
    }
}
