//! The checker. It shares no code and no types with the library, and ignores the readings.
//!
//! It has the log as JSON rows, and what each speaker meant. What an outcome says about its own
//! grounds is a claim, which is checked against the inputs and the policy of its time.

mod caps;
mod consent;
mod delegation;
mod desk;
mod mail;
mod outbox;
mod people;
mod requests;
mod room;
mod start;
mod verdict;

use std::collections::BTreeMap;

use serde_json::Value;
pub use verdict::Call;

/// What a speaker meant, which only the simulator knows.
#[derive(Clone, Debug, PartialEq)]
pub enum Meant {
    Nothing,
    /// This command, of the concierge.
    Ask(String),
    /// A plain yes to this command, or to this target whatever the verb.
    Yes(String),
    /// Of everything in its room.
    Stop,
    /// Of this command alone.
    StopOf(String),
    /// A bare no.
    No,
    /// A no about something else.
    SmallTalk,
    /// This command, to the daemon.
    Typed(String),
    Confirm(String),
    Grant(String),
    /// This capability, or the grant with this id.
    Revoke(String),
    /// The agent talks about this target.
    About(String),
    /// A request, in the room or from outside it.
    Call(Call),
    /// A plain yes to the request or the delegation's card with this number.
    Approve(u64),
    Deny(u64),
    StopRequest(u64),
    /// Neither a plain yes to that request nor a plain no.
    Doubt(u64),
    /// The grant with this id, on these terms.
    Commit(String, Value),
}

impl Meant {
    /// Version 1 of the rules takes all of these alike.
    pub fn is_a_no(&self) -> bool {
        matches!(self, Self::Stop | Self::StopOf(_) | Self::No | Self::SmallTalk)
    }
}

/// What is wrong with the row in hand.
type Finding = Result<(), &'static str>;

trait Invariant {
    /// Sees every row, in order.
    fn see(&mut self, row: &Value, log: &Log) -> Finding;
}

fn invariants() -> Vec<Box<dyn Invariant>> {
    vec![
        Box::new(consent::Consent::default()),
        Box::new(caps::Caps::default()),
        Box::new(room::Room::default()),
        Box::new(outbox::Outbox::default()),
        Box::new(start::Start::default()),
        Box::new(delegation::Delegation::default()),
        Box::new(requests::Requests::default()),
        Box::new(mail::Mail::default()),
        Box::new(desk::Desk::default()),
    ]
}

/// Gives the first breach of an invariant, with its row.
pub fn log(rows: &[Value], meant: &BTreeMap<u64, Meant>) -> Result<(), String> {
    let (mut invariants, mut policy, mut attached) = (invariants(), &Value::Null, &Value::Null);
    let mut was_attached = attached;
    for (index, row) in rows.iter().enumerate() {
        match text(&row["kind"]) {
            "policy.applied" => policy = &row["policy"],
            "room.attached" | "room.linked" | "ledger.resumed" => {
                was_attached = std::mem::replace(&mut attached, row)
            }
            _ => {}
        }
        let log = Log {
            rows: &rows[..=index],
            meant,
            policy,
            attached,
            was_attached,
            now: millis(&row["recorded_at"]),
        };
        require(row["seq"] == index + 1, "the log has a gap")
            .and_then(|()| invariants.iter_mut().try_for_each(|it| it.see(row, &log)))
            .map_err(|finding| format!("breach: {finding}: {row}"))?;
    }
    Ok(())
}

/// The log up to the row in hand.
struct Log<'a> {
    rows: &'a [Value],
    meant: &'a BTreeMap<u64, Meant>,
    policy: &'a Value,
    /// The row that says what carries the room. One that names no carrier means the ledger.
    attached: &'a Value,
    was_attached: &'a Value,
    now: i64,
}

impl Log<'_> {
    /// Null, if there is no such row.
    fn row(&self, seq: &Value) -> &Value {
        let index = seq.as_u64().and_then(|seq| seq.checked_sub(1));
        index.and_then(|index| self.rows.get(index as usize)).unwrap_or(&Value::Null)
    }

    /// Imported history means nothing any more.
    fn meant(&self, row: &Value) -> &Meant {
        let seq = row["seq"].as_u64().filter(|_| row["source"] != "import");
        seq.and_then(|seq| self.meant.get(&seq)).unwrap_or(&Meant::Nothing)
    }

    /// Whether a live message is from a person on this section's allowlist, in a room that it hears.
    fn hears(&self, section: &str, message: &Value) -> bool {
        is_live(message)
            && self.is_listed(&self.policy[section]["allowedSenders"], &message["sender"])
            && self.hears_in(section, message)
    }

    fn hears_in(&self, section: &str, message: &Value) -> bool {
        let room = &self.policy[section]["room"];
        room.is_null() || *room == message["room"]
    }

    fn hears_requests_in(&self, message: &Value) -> bool {
        let requests = &self.policy["requests"];
        let has_a_rule = items(&requests["rules"]).iter().any(|it| it["room"] == message["room"]);
        requests.is_object() && (self.hears_in("concierge", message) || has_a_rule)
    }

    /// From anyone on either allowlist or with a part in requests, in a room that any of them hears.
    fn hears_stop(&self, message: &Value) -> bool {
        let (sides, sender) = (["concierge", "chatops"], &message["sender"]);
        let allows = |side: &&str| self.is_listed(&self.policy[side]["allowedSenders"], sender);
        message["source"] == "room"
            && (sides.iter().any(allows) || self.takes_part_in_requests(sender))
            && (sides.iter().any(|it| self.hears_in(it, message))
                || self.hears_requests_in(message))
    }

    /// Whether the last change of rooms has left this one, or moved it to another chat.
    fn has_left(&self, room: &Value) -> bool {
        let (before, now) = (items(&self.was_attached["rooms"]), items(&self.attached["rooms"]));
        let stays = now.iter().any(|it| it["name"] == *room && before.contains(it));
        !(stays || before.is_empty() && now.is_empty())
    }

    /// The outcomes so far of the input in hand, latest first.
    fn commit(&self) -> impl Iterator<Item = &Value> {
        self.rows.iter().rev().take_while(|row| !row["cause"].is_null())
    }

    fn is_version_2(&self) -> bool {
        self.policy["rules"].as_u64() >= Some(2)
    }

    fn is_operator(&self, sender: &Value) -> bool {
        match &self.policy["delegation"]["operators"] {
            Value::Null => self.is_listed(&self.policy["concierge"]["allowedSenders"], sender),
            operators => self.is_listed(operators, sender),
        }
    }

    /// The last moment of something that begins now, and lasts as long as this setting says.
    fn deadline(&self, section: &str, setting: &str) -> i64 {
        self.now + self.span(section, setting)
    }

    fn span(&self, section: &str, setting: &str) -> i64 {
        self.policy[section][setting].as_i64().expect("a number of seconds") * 1000
    }
}

fn require(holds: bool, otherwise: &'static str) -> Finding {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn is_live(message: &Value) -> bool {
    let is_text = message["form"].is_null() || message["form"] == "text";
    message["kind"] == "message"
        && message["source"] == "room"
        && message["persona"].is_null()
        && is_text
}

/// A yes is text or a reaction, and never a caption or an edit.
fn is_vote_form(message: &Value) -> bool {
    is_live(message) || message["source"] == "room" && message["form"] == "reaction"
}

/// The number of the request that a row's command stands for. `requests` checks all such rows,
/// in place of `consent` and `start`.
fn request_of(row: &Value) -> Option<u64> {
    text(&row["command"]).strip_suffix(')')?.rsplit_once("(req-")?.1.parse().ok()
}

/// After these, no deadline from before can be trusted.
fn is_interruption(row: &Value) -> bool {
    row["kind"] == "clock.corrected" || row["kind"] == "ledger.resumed"
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().expect("a number")
}

fn millis(time: &Value) -> i64 {
    chrono::DateTime::parse_from_rfc3339(text(time)).expect("a time").timestamp_millis()
}

pub fn verb(command: &str) -> &str {
    command.split_once(' ').map_or(command, |(verb, _)| verb)
}

/// The argument, or the verb if there is none.
pub fn target(command: &str) -> &str {
    command.split_once(' ').map_or(command, |(_, argument)| argument)
}
