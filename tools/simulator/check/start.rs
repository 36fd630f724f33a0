//! Under rules version 2, nothing starts after its stop, its deadline or the loss of its authority.
//! And nothing is dropped without one of those.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Finding, Invariant, Log, Meant, consent::check_permitted, millis, number, request_of, require,
    target, text, verb,
};

#[derive(Default)]
pub(super) struct Start {
    /// The `command.accepted` of each id.
    accepted: BTreeMap<u64, Value>,
    /// The stops, gaps and retractions that were recorded under version 2.
    stops: Vec<Value>,
    /// The last no under version 1, which could be about anything.
    last_old_no: u64,
}

impl Invariant for Start {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let kind = text(&row["kind"]);
        if kind.starts_with("command.") && request_of(row).is_some() {
            return Ok(());
        }
        if kind == "command.accepted" {
            self.accepted.insert(number(&row["id"]), row.clone());
        }
        if !log.is_version_2() {
            if kind == "message" && log.meant(row).is_a_no() {
                self.last_old_no = number(&row["seq"]);
            }
            return require(
                kind != "command.dropped" || row["reason"] == "operator",
                "version 1 dropped it",
            );
        }
        let accepted = || &self.accepted[&number(&row["id"])];
        match kind {
            "message" if log.meant(row).is_a_no() && log.hears_stop(row) => {
                self.stops.push(row.clone())
            }
            "room.gap" | "room.retracted" => self.stops.push(row.clone()),
            "room.attached" | "room.linked" => {
                let left = ["main", "lounge"].into_iter().filter(|it| log.has_left(&json!(it)));
                self.stops.extend(
                    left.map(|room| json!({"kind": "room.gap", "room": room, "seq": row["seq"]})),
                );
            }
            "command.accepted" | "nonce.issued" | "relay.forwarded"
                if row["command"] != "status" =>
            {
                require(
                    !self.stops.iter().any(|stop| doubts(stop, row, log)),
                    "its yes was taken back",
                )?;
                return self.check_unstopped(row, log);
            }
            "command.started" => {
                self.check_unstopped(accepted(), log)?;
                require(log.row(&row["cause"])["clock_behind"].is_null(), "the clock was behind")?;
                return check_authority(accepted(), log);
            }
            "command.dropped" => return self.check_dropped(row, accepted(), log),
            _ => {}
        }
        Ok(())
    }
}

impl Start {
    fn check_unstopped(&self, row: &Value, log: &Log) -> Finding {
        require(!self.stops.iter().any(|stop| reaches(stop, row, log)), "it went on after its stop")
    }

    fn check_dropped(&self, row: &Value, accepted: &Value, log: &Log) -> Finding {
        let cause = log.row(&row["cause"]);
        let has_grounds = match (text(&cause["kind"]), text(&row["reason"])) {
            ("outbox.dropped", "operator") => cause["id"] == row["id"],
            ("outbox.claimed", "stopped") => self.last_old_no > number(&row["id"]),
            ("outbox.claimed" | "clock.corrected", _) => check_authority(accepted, log).is_err(),
            ("room.attached" | "room.linked", "gap") => log.has_left(&accepted["warrant"]["room"]),
            // A bare no, or a name that fits nothing else, may be taken for a plain stop.
            ("message", "stopped") => match log.meant(cause) {
                Meant::No => cause["room"] == row["room"],
                Meant::StopOf(named) if row["command"] != *named => {
                    // What is left of the name is its verb, and a name reaches every room.
                    let is_in_reach =
                        cause["room"] == row["room"] || verb(named) == verb(text(&row["command"]));
                    let named = target(named);
                    let is_undeclared = named.chars().all(char::is_alphabetic)
                        && !log.policy["actions"].to_string().contains(&format!("\"{named}\""));
                    (named.starts_with('v') || is_undeclared) && is_in_reach
                }
                _ => reaches(cause, accepted, log),
            },
            _ => reaches(cause, accepted, log),
        };
        require(has_grounds, "it was dropped with no grounds")
    }
}

/// The yes, or the ask if there is none.
fn approval(row: &Value) -> &Value {
    let warrant = &row["warrant"];
    if warrant["approver"].is_null() { &warrant["asker"] } else { &warrant["approver"] }
}

fn is_later(stop: &Value, row: &Value) -> bool {
    number(&stop["seq"]) > number(&approval(row)["message"])
}

fn reaches(stop: &Value, row: &Value, log: &Log) -> bool {
    let (warrant, is_here) = (&row["warrant"], stop["room"] == row["warrant"]["room"]);
    match (text(&stop["kind"]), log.meant(stop)) {
        ("room.retracted", _) => ["asker", "approver", "confirmer"]
            .iter()
            .any(|it| warrant[it]["message"] == stop["message"]),
        ("room.gap", _) | (_, Meant::Stop) => is_here && is_later(stop, row),
        (_, Meant::StopOf(named)) => row["command"] == *named && is_later(stop, row),
        _ => false,
    }
}

/// Even small talk takes back a yes that has not become an accepted command.
fn doubts(stop: &Value, row: &Value, log: &Log) -> bool {
    matches!(log.meant(stop), Meant::No | Meant::SmallTalk)
        && !row["warrant"]["approver"].is_null()
        && stop["room"] == row["warrant"]["room"]
        && is_later(stop, row)
}

fn check_authority(accepted: &Value, log: &Log) -> Finding {
    let (command, warrant) = (text(&accepted["command"]), &accepted["warrant"]);
    let age = log.now - millis(&accepted["recorded_at"]);
    require(
        (0..=log.span("outbox", "maxWaitSecs")).contains(&age),
        "it started after its deadline",
    )?;
    let person = &approval(accepted)["sender"];
    check_permitted(command, person, log)?;
    require(log.policy["actions"][verb(command)]["maxPerDay"] != 0, "its action is frozen")?;
    let allows =
        |side: &str, name: &Value| log.is_listed(&log.policy[side]["allowedSenders"], name);
    let confirmer = &warrant["confirmer"]["sender"];
    require(confirmer.is_null() || allows("chatops", confirmer), "who confirmed it has left")?;
    if warrant["route"] == "typed" {
        return require(allows("chatops", person), "who typed it has left");
    }
    let daemons_list = log.policy["chatops"]["allowedSenders"].as_array();
    let takes_relays = daemons_list.is_some_and(|list| list.contains(&"loom_concierge".into()));
    require(takes_relays && log.policy["concierge"]["enabled"] == true, "the gate is off")?;
    let is_alone = warrant["approver"]["sender"] == warrant["asker"]["sender"];
    require(
        !is_alone || log.policy["concierge"]["distinctApprover"] == false,
        "it needs two people",
    )?;
    require(allows("concierge", person), "its approver has left")
}
