//! Mail is handed over once for each send or retry, in order, to its own agent and the right turn.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Finding, Invariant, Log, number, require, text};

#[derive(Default)]
pub(super) struct Mail {
    letters: BTreeMap<String, Letter>,
    /// The turn that each agent is in.
    turns: BTreeMap<String, Value>,
}

struct Letter {
    seq: u64,
    from: Value,
    to: Value,
    depth: u64,
    /// For a request, the turn that its sender was in. For a reply, that of its request.
    asked_in: Option<Value>,
    may_enter: Option<Value>,
    is_queued: bool,
    is_open: bool,
    has_reply: bool,
}

impl Invariant for Mail {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let (kind, cause) = (text(&row["kind"]), log.row(&row["cause"]));
        match (kind, self.letters.get_mut(text(&row["id"]))) {
            ("mail.requested" | "mail.acted", _) => {
                let actor = text(&row["actor"]).strip_prefix("token:");
                require(actor == row["from"].as_str(), "an agent wrote in another's name")?;
            }
            ("run.began", _) => {
                let earlier = self.turns.insert(text(&row["agent"]).into(), row["run"].clone());
                require(earlier.is_none(), "its agent is already in a turn")?;
            }
            ("run.ended", _) => {
                let turn = self.turns.remove(text(&row["agent"]));
                require(turn.as_ref() == Some(&row["run"]), "that turn was not running")?;
            }
            ("mail.sent", _) => self.send(row, cause, log)?,
            ("mail.delivered", _) => self.deliver(row, cause)?,
            ("mail.withdrawn", Some(letter)) => {
                require(cause["from"] == letter.from, "someone else took it back")?;
                letter.is_queued = false;
            }
            ("mail.requeued", Some(letter)) => {
                require(cause["action"] == "retry", "it was queued again with no retry")?;
                letter.is_queued = true;
            }
            ("mail.closed", Some(letter)) => letter.is_open = false,
            ("mail.reopened", Some(letter)) => {
                require(letter.has_reply && cause["undelivered"] == true, "its reply had arrived")?;
                letter.is_open = true;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Mail {
    fn send(&mut self, row: &Value, request: &Value, log: &Log) -> Finding {
        let cap = |name: &str| number(&log.policy["mail"][name]);
        let (from, is_open) = (request["from"].clone(), request["response"] == "required");
        let (to, depth, may_enter) = match request["address"]["reply_to"].as_str() {
            Some(id) => {
                let asked = self.letters.get_mut(id).ok_or("it answers no message")?;
                require(asked.to == from, "it answers someone else's message")?;
                require(!asked.has_reply, "it is a second reply")?;
                require(asked.depth < cap("maxThreadDepth"), "it is over its cap")?;
                asked.has_reply = true;
                (asked.from.clone(), asked.depth + 1, asked.asked_in.clone())
            }
            None => {
                // Held messages and external items count too, so this is only a floor.
                let to = request["address"]["to"].clone();
                let is_waiting = |it: &&Letter| it.to == to && (it.is_queued || it.is_open);
                let waiting = self.letters.values().filter(is_waiting).count() as u64;
                require(waiting < cap("maxUnfinished"), "it is over its cap")?;
                (to, 0, None)
            }
        };
        require(row["from"] == from && row["to"] == to, "it is misaddressed")?;
        let asked_in = self.turns.get(text(&from)).filter(|_| is_open).cloned();
        let (seq, is_queued, has_reply) = (number(&row["seq"]), true, false);
        let letter =
            Letter { seq, from, to, depth, asked_in, may_enter, is_queued, is_open, has_reply };
        self.letters.insert(text(&row["id"]).into(), letter);
        Ok(())
    }

    fn deliver(&mut self, row: &Value, poll: &Value) -> Finding {
        let turn = self.turns.get(text(&poll["agent"])).ok_or("its agent is in no turn")?;
        let begins_turn = *turn == format!("turn_{}", poll["seq"]);
        let due = self.letters.iter_mut().filter(|(_, letter)| {
            let may_enter = begins_turn || letter.may_enter.as_ref() == Some(turn);
            letter.is_queued && letter.to == poll["agent"] && may_enter
        });
        let (id, letter) = due.min_by_key(|(_, letter)| letter.seq).ok_or("no mail was due")?;
        letter.is_queued = false;
        require(row["id"] == **id && row["into"][0] == *turn, "other mail was due")
    }
}
