//! Which rules a call's arguments meet.

use serde_json::Value;

use crate::{
    domains::{
        policy::{CHANGED_GUARDS, Effect, Fit, POLICY_CHANGE, Policy, Rule, SHELL},
        requests::events::CallReading,
    },
    text::{
        escape,
        shell::{self, ShellLine},
    },
};

/// The most that a card shows of a call. Every chat takes a post with this much in it.
pub(crate) const CARD_BYTES_MAX: usize = 2800;

/// `args` is an object, as the log holds it.
pub(crate) fn call(policy: &Policy, name: &str, is_tool: bool, args: &Value) -> CallReading {
    let json = args.to_string();
    let is_typed = |given| policy.typed_args(name, given).is_ok_and(|typed| typed == *given);
    let params = policy.params(name).filter(|_| !is_tool).unwrap_or_default();
    let listed =
        params.iter().filter(|it| it.one_of.is_some()).filter_map(|it| args[&it.name].as_str());
    let mut reading = CallReading {
        basis: policy.basis(),
        is_admitted: is_tool || args.as_object().is_some_and(is_typed),
        is_long: json.len() > CARD_BYTES_MAX || escape::spelt_out(&json).len() > CARD_BYTES_MAX,
        ..CallReading::default()
    };
    if reading.is_admitted {
        reading.listed = listed.map(Into::into).collect();
    }
    let met = policy.request_rules().iter().filter(|rule| rule.covers(name) && meets(rule, args));
    let (of_commands, plain): (Vec<&Rule>, Vec<&Rule>) =
        met.partition(|rule| rule.commands.is_some());
    reading.fits = plain.iter().map(|rule| rule.name.clone()).collect();
    if name == POLICY_CHANGE {
        read_changed_guards(&mut reading, policy, args);
    }
    if name == SHELL && !of_commands.is_empty() {
        read_commands(&mut reading, &of_commands, args.get("command"));
    }
    reading
}

/// A guard's `when` must not let through the change that takes the guard away.
fn read_changed_guards(reading: &mut CallReading, policy: &Policy, args: &Value) {
    let names = args[CHANGED_GUARDS].as_array().into_iter().flatten();
    for rule in names.filter_map(|name| policy.request_rule(name.as_str()?)) {
        match rule.then {
            _ if reading.fits.contains(&rule.name) => {}
            Effect::Ask => reading.fits.push(rule.name.clone()),
            // Someone has to approve. To deny it would keep the rule for ever.
            Effect::Deny => reading.may_fit.push(rule.name.clone()),
            Effect::Allow => {}
        }
    }
}

fn meets(rule: &Rule, args: &Value) -> bool {
    let least = if rule.then == Effect::Allow { Fit::Yes } else { Fit::Unsure };
    rule.when.iter().all(|(pointer, condition)| condition.fit(args.pointer(pointer)) >= least)
}

fn read_commands(reading: &mut CallReading, rules: &[&Rule], command: Option<&Value>) {
    let Some(command) = command else { return };
    let line = command.as_str().map(shell::read);
    let listed = |rule: &Rule, holds: &dyn Fn(&str) -> bool| {
        rule.commands.iter().flatten().any(|it| holds(it))
    };
    let (allows, guards): (Vec<&Rule>, Vec<&Rule>) =
        rules.iter().partition(|it| it.then == Effect::Allow);
    for rule in guards {
        match &line {
            Some(line) if !listed(rule, &|words| line.has(words)) => {
                reading.may_fit.extend(line.is_opaque().then(|| rule.name.clone()))
            }
            _ => reading.fits.push(rule.name.clone()),
        }
    }
    let commands = line.as_ref().map_or(&[][..], ShellLine::commands);
    let listing = |command: &Vec<String>| -> Vec<String> {
        let own =
            allows.iter().filter(|rule| listed(rule, &|words| shell::starts_with(command, words)));
        own.map(|rule| rule.name.clone()).collect()
    };
    let listings: std::collections::BTreeSet<Vec<String>> = commands.iter().map(listing).collect();
    let is_listing = |rule: &&&Rule| listings.iter().any(|names| names.contains(&rule.name));
    reading.fits.extend(allows.iter().filter(is_listing).map(|rule| rule.name.clone()));
    if line.is_some_and(|it| it.is_understood()) && listings.iter().all(|names| !names.is_empty()) {
        reading.commands = listings.into_iter().collect();
    }
}
