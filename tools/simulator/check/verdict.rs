//! What the policy of the moment makes of a call, worked out from the arguments that were meant.
//!
//! It knows the keys and the values that the simulator's policies and calls use, and panics on
//! any other condition.

use std::collections::BTreeSet;

use chrono::{DateTime, Datelike};
use serde_json::Value;

use super::{Log, consent, items, millis, text};

/// What a person or an agent asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: &'static str,
    pub is_tool: bool,
    pub args: Value,
    /// An account, or an agent's name.
    pub asker: &'static str,
    pub is_agents: bool,
    /// Who answers for the agent.
    pub owner: Option<&'static str>,
    pub session: Option<&'static str>,
    pub has_reason: bool,
}

impl Call {
    pub(super) fn is_same_work(&self, other: &Self) -> bool {
        (self.name, self.is_tool, &self.args) == (other.name, other.is_tool, &other.args)
    }

    pub(super) fn is_same_agents(&self, other: &Self) -> bool {
        self.is_agents && other.is_agents && self.asker == other.asker
    }

    /// The same command, as the concierge would write it.
    pub fn as_relayed(&self) -> String {
        self.args["arg"].as_str().map_or(self.name.into(), |arg| format!("{} {arg}", self.name))
    }

    /// Null for a tool.
    fn action<'a>(&self, log: &Log<'a>) -> &'a Value {
        if self.is_tool { &Value::Null } else { &log.policy["actions"][self.name] }
    }
}

/// A vote in favour.
pub(super) struct Yes {
    pub seq: Value,
    pub sender: Value,
    /// Null unless it was a message.
    pub room: Value,
}

/// A number of yeses from some people.
#[derive(Clone, Copy)]
pub(super) struct Need<'a> {
    /// Null for the default approvers.
    pub rule: &'a Value,
    pub is_delegated: bool,
}

const DEFAULT_NEED: Need = Need { rule: &Value::Null, is_delegated: false };

impl Need<'_> {
    pub(super) fn lists(&self, sender: &Value, call: &Call, log: &Log) -> bool {
        let list = self.rule.get("approvers").unwrap_or(&log.policy["requests"]["approvers"]);
        let of_action = &call.action(log)["approvers"];
        log.is_among(list, sender) && (of_action.is_null() || log.is_listed(of_action, sender))
    }

    pub(super) fn counts(&self, yes: &Yes, call: &Call, log: &Log) -> bool {
        let is_distinct = self.rule["distinctApprover"] == true
            || log.policy["concierge"]["distinctApprover"] == true;
        let mut own = call.owner.into_iter().chain([call.asker]);
        self.lists(&yes.sender, call, log)
            && !(is_distinct && own.any(|it| log.is_same_person(&it.into(), &yes.sender)))
            && self.rule.get("room").is_none_or(|room| *room == yes.room)
    }

    pub(super) fn has_quorum(&self, yeses: &[Yes], call: &Call, log: &Log) -> bool {
        let counted = yeses.iter().filter(|yes| self.counts(yes, call, log));
        let people: BTreeSet<_> = counted.map(|yes| log.person(&yes.sender)).collect();
        people.len() as u64 >= self.rule["quorum"].as_u64().unwrap_or(1)
    }
}

pub(super) struct Verdict<'a> {
    /// Why no approval can let it through.
    pub denial: Option<&'static str>,
    pub breaks_glass: bool,
    pub needs: Vec<Need<'a>>,
    /// The `allow` and `ask` rules that it matches.
    pub matched: Vec<&'a Value>,
    /// Those whose `maxPerDay` it counts against.
    pub metered: Vec<&'a Value>,
}

impl<'a> Verdict<'a> {
    /// `has_passed` takes a rule's name, and `is_delegated` a capability.
    pub(super) fn of(
        call: &Call,
        log: &Log<'a>,
        has_passed: impl Fn(&str) -> bool,
        is_delegated: impl Fn(&Value) -> bool,
    ) -> Self {
        let (settings, asker) = (&log.policy["requests"], Value::from(call.asker));
        let is_person_in = |list: &Value| !call.is_agents && log.is_listed(list, &asker);
        let rules = items(&settings["rules"]).iter().filter(|rule| {
            matches(rule, call, log) && rule["after"].as_str().is_none_or(&has_passed)
        });
        let (denies, matched): (Vec<_>, Vec<_>) = rules.partition(|rule| rule["then"] == "deny");
        let (asks, allows): (Vec<&Value>, Vec<_>) =
            matched.iter().partition(|rule| rule["then"] == "ask");
        let is_allowed = allows.iter().any(|rule| rule["commands"].is_null())
            || !allows.is_empty()
                && commands(call).all(|it| allows.iter().any(|rule| lists_command(rule, it)));
        let otherwise =
            if asks.is_empty() && !is_allowed { text(&settings["otherwise"]) } else { "" };

        let need = |&rule: &&'a Value| Need {
            rule,
            is_delegated: call.is_agents && is_delegated(&rule["capability"]),
        };
        let mut needs: Vec<Need> = asks.iter().map(need).collect();
        let of_action = &call.action(log)["approvers"];
        let needs_action_approver = !of_action.is_null() && !is_person_in(of_action);
        if otherwise == "ask" || needs_action_approver && needs.iter().all(|it| it.is_delegated) {
            needs.push(DEFAULT_NEED);
        }
        let is_overridden = |rule: &&Value| call.has_reason && is_person_in(&rule["breakGlass"]);
        let denials = [
            (settings.is_null(), "requests are off"),
            (
                !call.is_agents && !log.is_among(&settings["askers"], &asker),
                "its asker may not ask",
            ),
            (!call.is_tool && !is_declared(call, log), "the policy has no such action"),
            (!denies.iter().all(is_overridden), "a rule denies it"),
            (otherwise == "deny", "no rule allows it"),
        ];
        Self {
            denial: denials.into_iter().find_map(|(holds, why)| holds.then_some(why)),
            breaks_glass: !denies.is_empty(),
            needs,
            matched,
            metered: if asks.is_empty() && is_allowed { allows } else { asks },
        }
    }

    pub(super) fn effect(&self) -> &'static str {
        match self.denial {
            Some(_) => "deny",
            None if self.needs.is_empty() => "allow",
            None => "ask",
        }
    }

    /// Who has a say. Where nothing is needed, that is the default approvers.
    pub(super) fn panels(&self) -> &[Need<'a>] {
        if self.needs.is_empty() { &[DEFAULT_NEED] } else { &self.needs }
    }

    /// The last moment of a request, or of an approval, that begins now.
    pub(super) fn deadline(&self, log: &Log) -> i64 {
        let own = |need: &Need| need.rule["ttlSecs"].as_i64().map(|secs| log.now + secs * 1000);
        let each = |need| own(need).unwrap_or_else(|| log.deadline("requests", "ttlSecs"));
        self.panels().iter().map(each).min().expect("a panel")
    }
}

fn matches(rule: &Value, call: &Call, log: &Log) -> bool {
    let covers = |pattern: &Value| match text(pattern).strip_suffix('*') {
        Some(start) => call.name.starts_with(start),
        None => pattern == call.name,
    };
    let mut conditions = rule["when"].as_object().into_iter().flatten();
    let is_theirs = |agents| call.is_agents && items(agents).contains(&call.asker.into());
    rule.get("match").is_none_or(|names| items(names).iter().any(covers))
        && conditions.all(|(pointer, it)| call.args.pointer(pointer).is_some_and(|v| meets(v, it)))
        && (rule["commands"].is_null() || commands(call).any(|it| lists_command(rule, it)))
        && rule.get("agents").is_none_or(is_theirs)
        && rule.get("during").is_none_or(|window| is_within(window, log.now))
}

fn meets(value: &Value, condition: &Value) -> bool {
    condition.as_object().expect("a table").iter().all(|(operator, wanted)| match &**operator {
        "is" => value == wanted,
        "in" => items(wanted).contains(value),
        "above" => value.as_u64() > wanted.as_u64(),
        "under" => steps(text(value)).starts_with(&steps(text(wanted))),
        _ => panic!("the checker does not know the condition `{operator}`"),
    })
}

fn steps(path: &str) -> Vec<&str> {
    path.split('/').fold(Vec::new(), |mut steps, step| {
        match step {
            ".." => steps.truncate(steps.len().saturating_sub(1)),
            name => steps.push(name),
        }
        steps
    })
}

/// The simulator's shell lines are simple commands with `&&` between them.
fn commands(call: &Call) -> impl Iterator<Item = &str> {
    call.args["command"].as_str().into_iter().flat_map(|line| line.split(" && "))
}

fn lists_command(rule: &Value, command: &str) -> bool {
    let leads = |words: &Value| format!("{command} ").starts_with(&format!("{} ", text(words)));
    items(&rule["commands"]).iter().any(leads)
}

fn is_within(window: &Value, now: i64) -> bool {
    let zone: chrono_tz::Tz = window["zone"].as_str().unwrap_or("UTC").parse().expect("a zone");
    let local = DateTime::from_timestamp_millis(now).expect("a time").with_timezone(&zone);
    let (day, time) = (local.weekday().to_string().to_lowercase(), local.format("%H:%M"));
    let hours =
        window["from"].as_str().unwrap_or("00:00")..window["to"].as_str().unwrap_or("24:00");
    hours.contains(&time.to_string().as_str())
        && window.get("days").is_none_or(|days| items(days).contains(&day.into()))
        && window.get("since").is_none_or(|since| millis(since) <= now)
        && window.get("until").is_none_or(|until| now < millis(until))
}

fn is_declared(call: &Call, log: &Log) -> bool {
    let action = call.action(log);
    let allows = |param: &Value| {
        let value = &call.args[text(&param["name"])];
        match param.get("oneOf") {
            Some(listed) => items(listed).contains(value),
            None => (param["min"].as_u64()..=param["max"].as_u64()).contains(&value.as_u64()),
        }
    };
    let has_values = match action["params"].as_array() {
        Some(params) => params.iter().all(allows),
        None => consent::is_declared(&call.as_relayed(), log),
    };
    has_values && action["gate"] != "nonce"
}
