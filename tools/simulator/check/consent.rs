//! No command without its own ask, no gated one without its own yes, no cancel without its nonce.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Finding, Invariant, Log, Meant, is_interruption, is_live, items, millis, number, request_of,
    require, target, text, verb,
};

const RECOVERABLE: [&str; 3] = ["status", "watch", "unblock"];

/// These refusals leave the person their ask.
const NO_VERDICT: [&str; 2] = ["clock-behind", "transport-unavailable"];

#[derive(Default)]
pub(super) struct Consent {
    /// The open turn's name and last moment.
    turn: Option<(Value, i64)>,
    /// The unused question that the room last saw about each target, in this turn.
    echoes: BTreeMap<String, Echo>,
    /// Messages that have been used as an ask or a yes.
    spent: BTreeSet<u64>,
    /// Under version 1. `start` follows the stops of version 2.
    last_stop: u64,
    /// The rooms that are out of reach, where a stop may be waiting. A ledger's only room has no name.
    cut_off: BTreeSet<String>,
    nonces: BTreeMap<String, Nonce>,
}

struct Echo {
    command: String,
    /// The post.
    seq: Value,
    /// The row that says when it reached the room.
    shown: Option<Value>,
    deadline: i64,
}

struct Nonce {
    command: String,
    owner: Value,
    deadline: i64,
}

impl Invariant for Consent {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let (command, cause) = (text(&row["command"]), log.row(&row["cause"]));
        match text(&row["kind"]) {
            _ if is_interruption(row) => {
                self.cut_off.retain(|_| row["kind"] != "ledger.resumed");
                self.turn = None;
                self.nonces.clear();
            }
            "turn.began" => {
                self.turn = Some((row["turn"].clone(), log.deadline("concierge", "maxTurnSecs")));
                self.echoes.clear();
            }
            "turn.released" | "turn.ended" => self.turn = None,
            "room.attached" => (self.cut_off, self.echoes) = Default::default(),
            "room.linked" => {
                self.cut_off.retain(|room| !log.has_left(&room.as_str().into()));
                self.echoes.retain(|_, echo| !log.has_left(&log.row(&echo.seq)["room"]));
            }
            // A host that is behind can report a room that is no longer linked.
            "room.lost"
                if row["room"].is_null()
                    || items(&log.attached["rooms"]).iter().any(|it| it["name"] == row["room"]) =>
            {
                self.cut_off.insert(text(&row["room"]).into());
            }
            "room.reached" => drop(self.cut_off.remove(text(&row["room"]))),
            "room.retracted" => drop(self.spent.insert(number(&row["message"]))),
            "post.failed" => self.echoes.retain(|_, echo| echo.seq != row["post"]),
            "post.sent" => {
                let is_sent = |echo: &&mut Echo| number(&echo.seq) <= number(&row["through"]);
                for echo in self.echoes.values_mut().filter(is_sent) {
                    echo.shown.get_or_insert(row["seq"].clone());
                }
            }
            // Loom's daemon asks for the nonce itself.
            "relay.forwarded" => drop(self.spend(row, log)?),
            "say.accepted" => {
                if let Meant::About(target) = log.meant(cause) {
                    self.echoes.remove(target);
                }
            }
            "message" if row["persona"] == "concierge" => self.notice_echo(row, log),
            "message"
                if !log.is_version_2()
                    && log.meant(row).is_a_no()
                    && log.hears("concierge", row) =>
            {
                self.last_stop = number(&row["seq"]);
            }
            "relay.refused" if !NO_VERDICT.contains(&text(&row["code"])) => {
                self.spent.extend(row["origin"].as_u64());
            }
            "nonce.issued" => {
                let (owner, command) = (self.spend(row, log)?, command.into());
                let deadline = log.deadline("chatops", "confirmTtlSecs");
                self.nonces.insert(text(&row["nonce"]).into(), Nonce { command, owner, deadline });
            }
            "command.accepted" if request_of(row).is_none() => match log.meant(cause) {
                Meant::Confirm(nonce) => self.redeem(nonce, command, cause, log)?,
                _ => {
                    let gate = &log.policy["actions"][verb(command)]["gate"];
                    require(verb(command) != "cancel" && gate != "nonce", "it had no nonce")?;
                    self.spend(row, log)?;
                }
            },
            _ => {}
        }
        Ok(())
    }
}

impl Consent {
    /// Goes by the words that people saw, and not by the `echo` outcome.
    fn notice_echo(&mut self, post: &Value, log: &Log) {
        let question = text(&post["body"]).lines().last().unwrap_or_default();
        let asked =
            question.strip_prefix("Run `").and_then(|rest| rest.split_once("`? To approve"));
        if let Some((command, _)) = asked {
            let (seq, deadline) = (post["seq"].clone(), log.deadline("concierge", "echoTtlSecs"));
            let is_outside = log.attached["carrier"].as_str().is_some_and(|it| it != "embedded")
                || log.attached["rooms"].is_array();
            let shown = (!is_outside).then(|| seq.clone());
            let echo = Echo { command: command.into(), seq, shown, deadline };
            self.echoes.insert(target(command).into(), echo);
        }
    }

    /// Uses up the words behind a command. Gives the person who has the last word on it.
    fn spend(&mut self, row: &Value, log: &Log) -> Result<Value, &'static str> {
        let (command, cause) = (text(&row["command"]), log.row(&row["cause"]));
        let word = if cause["kind"] == "relay.requested" {
            self.spend_relayed(command, cause, &row["warrant"], log)?
        } else {
            require(*log.meant(cause) == Meant::Typed(command.into()), "nobody typed it")?;
            require(log.hears("chatops", cause), "the daemon does not hear who typed it")?;
            require(is_built_in(command), "a declared action was typed")?;
            self.spent.insert(number(&cause["seq"]));
            cause
        };
        check_permitted(command, &word["sender"], log)?;
        Ok(word["sender"].clone())
    }

    fn spend_relayed<'a>(
        &mut self,
        command: &str,
        relay: &Value,
        warrant: &Value,
        log: &'a Log,
    ) -> Result<&'a Value, &'static str> {
        let ask = log.row(&warrant["asker"]["message"]);
        let yes = log.row(&warrant["approver"]["message"]);
        let is_in_turn = |(name, end): &(Value, i64)| *name == relay["turn"] && log.now <= *end;
        let daemons_list = log.policy["chatops"]["allowedSenders"].as_array();
        require(log.policy["concierge"]["enabled"] == true, "the concierge is off")?;
        require(
            daemons_list.is_some_and(|list| list.contains(&"loom_concierge".into())),
            "the daemon takes no relays",
        )?;
        let is_cut_off = ["", text(&ask["room"])].iter().any(|it| self.cut_off.contains(*it));
        require(!is_cut_off, "the room was out of reach")?;
        require(relay["clock_behind"].is_null(), "the clock was behind")?;
        require(self.turn.as_ref().is_some_and(is_in_turn), "it was relayed outside its turn")?;
        require(log.hears("concierge", ask), "the concierge does not hear who asked")?;
        let age = log.now - millis(&ask["at"]).min(millis(&ask["recorded_at"]));
        require((0..=log.span("concierge", "maxMessageAgeSecs")).contains(&age), "its ask is old")?;
        require(self.spent.insert(number(&ask["seq"])), "its ask was already used")?;
        let is_asked_for = *log.meant(ask) == Meant::Ask(command.into());
        if yes.is_null() {
            require(RECOVERABLE.contains(&verb(command)), "it had no yes")?;
            return require(is_asked_for, "nobody asked for it").map(|()| ask);
        }
        self.spend_yes(command, ask, yes, log)?;
        let is_second_person = is_asked_for && ask["sender"] != yes["sender"];
        let needs_two = log.policy["concierge"]["distinctApprover"] == true;
        require(is_second_person || !needs_two, "it needed two people").map(|()| yes)
    }

    fn spend_yes(&mut self, command: &str, ask: &Value, yes: &Value, log: &Log) -> Finding {
        let is_for_it = |named: &str| named == command || named == target(command);
        let seq = |row: &Value| number(&row["seq"]);
        let secs = |row: &Value| millis(&row["at"]) / 1000;
        require(
            matches!(log.meant(yes), Meant::Yes(named) if is_for_it(named)),
            "its yes was not meant as a yes to it",
        )?;
        require(is_live(yes) && log.hears("concierge", yes), "its yes is from a stranger")?;
        require(self.spent.insert(seq(yes)), "its yes was already used")?;
        require(self.last_stop < seq(yes), "someone said stop after its yes")?;
        let echo = self.echoes.remove(target(command)).filter(|echo| echo.command == command);
        let echo = echo.ok_or("it had no echo of its own")?;
        let post = log.row(&echo.seq);
        let shown = log.row(&echo.shown.ok_or("its echo never reached the room")?);
        require(log.now <= echo.deadline, "its echo had expired")?;
        require(post["room"] == yes["room"], "its yes is from another room than its echo")?;
        require(
            seq(ask) < seq(post) && seq(shown) < seq(yes) && secs(shown) <= secs(yes),
            "its ask, echo and yes are out of order",
        )
    }

    fn redeem(&mut self, nonce: &str, command: &str, confirm: &Value, log: &Log) -> Finding {
        let nonce = self.nonces.remove(nonce).filter(|nonce| nonce.command == command);
        let nonce = nonce.ok_or("its nonce is unknown, used, void or another command's")?;
        require(nonce.owner == confirm["sender"], "its nonce was someone else's")?;
        require(log.hears("chatops", confirm), "the daemon does not hear who confirmed")?;
        let is_in_time = log.now <= nonce.deadline && confirm["clock_behind"].is_null();
        require(is_in_time, "its nonce had expired")?;
        check_permitted(command, &nonce.owner, log)
    }
}

fn is_built_in(command: &str) -> bool {
    ["dispatch", "cancel"].iter().chain(&RECOVERABLE).any(|name| *name == verb(command))
}

pub(super) fn is_declared(command: &str, log: &Log) -> bool {
    let action = &log.policy["actions"][verb(command)];
    match (action["args"].as_array(), action["argPattern"].as_str()) {
        (Some(args), _) => args.contains(&target(command).into()),
        (_, Some(pattern)) => {
            regex::Regex::new(&format!("^({pattern})$")).unwrap().is_match(target(command))
        }
        _ => action.is_object() && verb(command) == command,
    }
}

/// Whether the policy of this moment has the command, and lets this person decide on it.
pub(super) fn check_permitted(command: &str, person: &Value, log: &Log) -> Finding {
    let action = &log.policy["actions"][verb(command)];
    require(log.policy["chatops"]["enabled"] == true, "the daemon is off")?;
    require(is_built_in(command) || is_declared(command, log), "the policy has no such command")?;
    let approvers = &action["approvers"];
    require(approvers.is_null() || log.is_listed(approvers, person), "no approver agreed to it")
}
