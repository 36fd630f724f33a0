//! Narrow `allow` rules for calls that people always approved. None covers a call that was denied.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::read;
use crate::{
    domains::policy::{Condition, Effect, Fit, Policy, SHELL},
    text::{
        secrets::REDACTED,
        shell::{self, ShellLine},
    },
};

/// No history shows that these are safe with other arguments.
const NEVER_WIDENED: &str = "chmod chown cp curl dd find kill killall ln mv pkill rm rmdir rsync scp shred tar tee truncate wget";
/// The same for subcommands, whatever their program.
const NEVER_WIDENED_SUBCOMMANDS: &str = "api apply branch checkout clean config delete destroy exec install prune publish push remove reset restore rm rmi";
const VALUE_BYTES_MAX: usize = 200;
/// A rule for a whole tool rests on this many times the calls that another does.
const WHOLE_TOOL_FACTOR: u64 = 3;

/// Calls' arguments, by tool.
pub(super) struct History {
    pub approved: BTreeMap<String, Vec<Value>>,
    /// None stands for a call that is erased.
    pub denied: BTreeMap<String, Vec<Option<Value>>>,
}

/// Each rule, with the number of calls that it rests on.
pub(super) fn suggest(policy: &Policy, history: &History, least: u64) -> Vec<(Value, u64)> {
    let mut found = Vec::new();
    for (tool, approved) in history.approved.iter().filter(|_| policy.requests().is_some()) {
        let denied: Option<Vec<&Value>> =
            history.denied.get(tool).into_iter().flatten().map(Option::as_ref).collect();
        // A rule for a tool would also allow an action of that name.
        let Some(denied) = denied.filter(|_| policy.params(tool).is_none()) else { continue };
        let approved: Vec<&Value> =
            approved.iter().filter(|args| is_unruled(policy, tool, args)).collect();
        found.extend(if tool == SHELL {
            for_shell(policy, &approved, &denied, least)
        } else {
            Vec::from_iter(for_tool(tool, &approved, &denied, least))
        });
    }
    let mut names = (1..)
        .map(|number| format!("suggested {number}"))
        .filter(|it| policy.request_rule(it).is_none());
    let named = |(keys, count): (Value, u64)| {
        let mut rule =
            Map::from_iter([("name".into(), json!(names.next())), ("then".into(), json!("allow"))]);
        rule.extend(keys.as_object().cloned().unwrap_or_default());
        (rule.into(), count)
    };
    found.into_iter().map(named).collect()
}

/// Whether only `otherwise` decides it, so that an `allow` would change its verdict.
fn is_unruled(policy: &Policy, tool: &str, args: &Value) -> bool {
    let reading = read::call(policy, tool, true, args);
    let only_lists = |name: &String| {
        policy
            .request_rule(name)
            .is_some_and(|it| it.then == Effect::Allow && it.commands.is_some())
    };
    reading.commands.is_empty() && reading.may_fit.is_empty() && reading.fits.iter().all(only_lists)
}

/// Lines that share a command and its subcommand give their common words. Others give themselves alone.
fn for_shell(
    policy: &Policy,
    approved: &[&Value],
    denied: &[&Value],
    least: u64,
) -> Vec<(Value, u64)> {
    let line_of = |args: &&Value| args["command"].as_str().map(String::from);
    let mut counts = BTreeMap::<String, u64>::new();
    approved.iter().filter_map(line_of).for_each(|line| *counts.entry(line).or_default() += 1);
    let mut lines: Vec<(&String, u64, ShellLine)> =
        counts.iter().map(|(text, count)| (text, *count, shell::read(text))).collect();
    lines.retain(|(text, _, line)| {
        line.is_understood()
            && !text.contains(REDACTED)
            && !line.commands().iter().any(|it| shell::runs_any_code(&it.join(" ")))
    });
    let denied: Vec<(String, ShellLine)> =
        denied.iter().filter_map(line_of).map(|text| (text.clone(), shell::read(&text))).collect();

    let allows = policy.request_rules().iter().filter(|it| it.then == Effect::Allow);
    let mut listed: Vec<String> =
        allows.flat_map(|it| it.commands.iter().flatten().cloned()).collect();
    let is_listed = |listed: &[String], command: &[String]| {
        listed.iter().any(|it| shell::starts_with(command, it))
    };
    let mut families = BTreeMap::<&[String], (&[String], BTreeSet<usize>)>::new();
    for (index, (.., line)) in lines.iter().enumerate() {
        for command in line.commands().iter().filter(|it| !is_listed(&listed, it)) {
            let Some(family) = family(command) else { continue };
            let (common, members) = families.entry(family).or_insert((command, BTreeSet::new()));
            *common = &common[..common
                .iter()
                .zip(command)
                .take_while(|(own, other)| own == other && is_one_word(own))
                .count()];
            members.insert(index);
        }
    }
    let mut found = Vec::new();
    for (common, members) in families.values() {
        let (words, count) = (common.join(" "), members.iter().map(|at| lines[*at].1).sum::<u64>());
        if members.len() > 1
            && count >= least
            && !shell::runs_any_code(&words)
            && !denied.iter().any(|(_, line)| line.has(&words))
        {
            found.push((json!({"commands": [words]}), count));
            listed.push(words);
        }
    }
    let is_left = |(text, count, line): &&(&String, u64, ShellLine)| {
        *count >= least
            && text.len() <= VALUE_BYTES_MAX
            && denied.iter().all(|(own, _)| own != *text)
            && !line.commands().iter().all(|it| is_listed(&listed, it))
    };
    found.extend(lines.iter().filter(is_left).map(|(text, count, _)| {
        (json!({"match": SHELL, "when": {"/command": {"is": text}}}), *count)
    }));
    found
}

fn is_one_word(word: &str) -> bool {
    !word.is_empty() && !word.contains(char::is_whitespace)
}

/// A program with its subcommand, such as `cargo test`, or else the program alone.
fn family(command: &[String]) -> Option<&[String]> {
    let program = command
        .first()
        .filter(|it| is_one_word(it) && !NEVER_WIDENED.split(' ').any(|own| own == *it))?;
    let is_subcommand = |word: &String| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    // The word after `python -m` or `git -C` is no subcommand, and a shorter rule would allow them all.
    let has_subcommands = shell::runs_any_code(program)
        || [
            "cargo",
            "docker",
            "gh",
            "git",
            "go",
            "kubectl",
            "make",
            "npm",
            "pip",
            "pnpm",
            "terraform",
            "uv",
            "yarn",
        ]
        .contains(&program.as_str());
    match command.get(1) {
        Some(word) if NEVER_WIDENED_SUBCOMMANDS.split(' ').any(|it| it == word) => None,
        Some(word) if is_subcommand(word) => Some(&command[..2]),
        Some(word) if word == "-m" && program.starts_with("python") => {
            command.get(..3).filter(|it| is_one_word(&it[2]))
        }
        _ => (!has_subcommands).then(|| &command[..1]),
    }
}

/// Conditions on the arguments that all the approved calls have.
fn for_tool(
    tool: &str,
    approved: &[&Value],
    denied: &[&Value],
    least: u64,
) -> Option<(Value, u64)> {
    let mut when = Map::new();
    for key in approved.first()?.as_object()?.keys() {
        let values: Option<Vec<&Value>> = approved.iter().map(|args| args.get(key)).collect();
        let pointer = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        when.extend(values.and_then(|it| shared_condition(&it)).map(|it| (pointer, it)));
    }
    let covers = |args: &&Value| {
        when.iter().all(|(pointer, condition)| {
            serde_json::from_value::<Condition>(condition.clone())
                .map_or(true, |it| it.fit(args.pointer(pointer)) != Fit::No)
        })
    };
    // What never varied says nothing of what did, such as the SQL beside a database's name.
    let is_whole = when.values().all(|it| it.get("is").is_some())
        && approved.iter().any(|args| args.as_object().is_some_and(|it| it.len() > when.len()));
    let (count, least) =
        (approved.len() as u64, if is_whole { least * WHOLE_TOOL_FACTOR } else { least });
    (count >= least && !denied.iter().any(covers)).then_some(())?;
    Some((
        if when.is_empty() { json!({"match": tool}) } else { json!({"match": tool, "when": when}) },
        count,
    ))
}

/// The few values that it has taken, or their directory, or their site.
fn shared_condition(values: &[&Value]) -> Option<Value> {
    let is_plain = |value: &&Value| {
        value.is_boolean()
            || value.is_i64()
            || value
                .as_str()
                .is_some_and(|it| it.len() <= VALUE_BYTES_MAX && !it.contains(REDACTED))
    };
    values.iter().all(is_plain).then_some(())?;
    let distinct: BTreeMap<String, &Value> =
        values.iter().map(|it| (it.to_string(), *it)).collect();
    match distinct.len() {
        1 => return Some(json!({"is": values[0]})),
        few if 2 * few <= values.len() => {
            return Some(json!({"in": distinct.values().collect::<Vec<_>>()}));
        }
        _ => {}
    }
    let paths: Vec<Vec<&str>> =
        values.iter().map(|it| Some(it.as_str()?.split('/').collect())).collect::<Option<_>>()?;
    let is_shared = |at: &usize| {
        paths.iter().all(|it| *at + 1 < it.len() && it[*at] == paths[0][*at] && !it.contains(&".."))
    };
    let common = &paths[0][..(0..).take_while(is_shared).count()];
    match common {
        ["http:" | "https:", "", _, ..] => {
            Some(json!({"matches": format!("{}/.*", regex::escape(&common[..3].join("/")))}))
        }
        ["", _, ..] => Some(json!({"under": common.join("/")})),
        [first, ..] if !first.is_empty() && !first.contains([' ', '~', ':']) && *first != "." => {
            Some(json!({"under": common.join("/")}))
        }
        _ => None,
    }
}
