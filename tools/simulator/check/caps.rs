//! No cap is exceeded, and none refuses before it is reached. The checker does its own counting.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Finding, Invariant, Log, Meant, require, text, verb};

#[derive(Default)]
pub(super) struct Caps {
    /// By meter, and by the day or the turn that it is counted over.
    used: BTreeMap<(String, String), u64>,
    turn: String,
}

impl Invariant for Caps {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let is_confirm = matches!(log.meant(log.row(&row["cause"])), Meant::Confirm(_));
        let meter = match text(&row["kind"]) {
            "turn.began" => {
                self.turn = row["seq"].to_string();
                "turns"
            }
            "relay.accepted" => "relays",
            "say.accepted" => "says",
            "narration.digest" | "narration.watch" => "narrations",
            // A confirmed command was counted when its nonce was issued.
            "command.accepted" | "nonce.issued" | "relay.forwarded" if !is_confirm => {
                verb(text(&row["command"]))
            }
            // `requests` counts for its rules.
            "budget.refused" if row["meter"].get("rule").is_none() => {
                let meter = row["meter"].get("action").unwrap_or(&row["meter"]);
                let (used, cap) = self.meter(text(meter), row, log);
                return require(*used >= cap, "it was refused under its cap");
            }
            _ => return Ok(()),
        };
        let (used, cap) = self.meter(meter, row, log);
        *used += 1;
        require(*used <= cap, "it is over its cap")
    }
}

impl Caps {
    /// The count and the cap.
    fn meter(&mut self, meter: &str, row: &Value, log: &Log) -> (&mut u64, u64) {
        let (caps, day) = (&log.policy["concierge"], &text(&row["recorded_at"])[..10]);
        let (cap, period) = match meter {
            "turns" => (&caps["maxTurnsPerDay"], day),
            "narrations" => (&caps["maxNarrationsPerDay"], day),
            "relays" => (&caps["maxMessagesPerTick"], self.turn.as_str()),
            "says" => (&caps["maxSaysPerTurn"], self.turn.as_str()),
            verb => (&log.policy["actions"][verb]["maxPerDay"], day),
        };
        let used = self.used.entry((meter.into(), period.into())).or_default();
        (used, cap.as_u64().unwrap_or(u64::MAX))
    }
}
