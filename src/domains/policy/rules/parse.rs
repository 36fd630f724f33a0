//! Policy files to checked [`Settings`]. Every error names its key.

use serde_json::{Map, Value};

use super::{
    Rules, params, people, requests,
    settings::{Action, Gate, Settings},
    syntax,
};
use crate::{
    Error, Result,
    domains::gate::{NotAVerb, Room, Verb, read},
    engine::Sender,
};

const SECTIONS: [&str; 10] = [
    "concierge",
    "chatops",
    "actions",
    "outbox",
    "delegation",
    "mail",
    "desk",
    "secrets",
    "people",
    "requests",
];

/// Reads TOML or JSON: weftlog's own, or a Loom config with the sections under `safehouse`.
/// Also gives the keys as they were written.
pub(super) fn settings(text: &str) -> Result<(Settings, Value)> {
    let mut value = syntax::tree(text)?;
    if value.get("safehouse").is_some() {
        value = from_loom(value)?;
    }
    let settings = serde_path_to_error::deserialize(&value)
        .map_err(|cause| Error::invalid(format!("`{}`: {}", cause.path(), cause.inner())))?;
    match syntax::list_for_table(&value, &serde_json::json!(settings)) {
        Some(key) => Err(Error::invalid(format!("`{key}`: expected a table of keys, not a list"))),
        None => Ok((settings, value)),
    }
}

fn from_loom(mut config: Value) -> Result<Value> {
    if let Some(section) = SECTIONS[..2].iter().find(|section| config.get(section).is_some()) {
        return Err(Error::invalid(format!("`{section}` belongs under `safehouse` in this file")));
    }
    let Value::Object(safehouse) = config["safehouse"].take() else {
        return Err(Error::invalid("`safehouse`: expected a table"));
    };
    let mut sections = Map::new();
    for (key, value) in &safehouse {
        match SECTIONS
            .iter()
            .find(|section| strsim::osa_distance(section, key) <= section.len() / 5)
        {
            Some(section) if section == key => drop(sections.insert(key.clone(), value.clone())),
            Some(section) => {
                let cause = format!("`safehouse.{key}`: unknown key; did you mean `{section}`?");
                return Err(Error::Invalid(cause));
            }
            None => {}
        }
    }
    if let Some(persona) = safehouse.get("persona")
        && let Value::Object(chatops) = sections.entry("chatops").or_insert(Map::new().into())
    {
        chatops.entry("persona").or_insert_with(|| persona.clone());
    }
    Ok(sections.into())
}

/// Puts names in canonical form, and rejects what could not work.
pub(super) fn normalise(settings: &mut Settings) -> Result<()> {
    if !(1..=Rules::NEWEST.0).contains(&settings.rules) {
        let cause = format!("`rules`: this weftlog knows versions up to {}", Rules::NEWEST.0);
        return Err(Error::Invalid(cause));
    }
    check_version(settings)?;
    let Settings { concierge, chatops, actions, delegation, .. } = settings;
    senders("concierge.allowedSenders", &mut concierge.allowed_senders)?;
    senders("chatops.allowedSenders", &mut chatops.allowed_senders)?;
    if let Some(operators) = &mut delegation.operators {
        senders("delegation.operators", operators)?;
    }
    persona("concierge.persona", &mut concierge.persona)?;
    persona("chatops.persona", &mut chatops.persona)?;
    if concierge.persona.replace('-', "_") == chatops.persona.replace('-', "_") {
        return Err(Error::invalid("`concierge.persona` and `chatops.persona` have to differ"));
    }
    for (key, room) in
        [("concierge.room", &mut concierge.room), ("chatops.room", &mut chatops.room)]
    {
        if let Some(room) = room {
            *room = Room::new(key, room)?.to_string();
        }
    }
    for (name, action) in actions {
        check_action(name, action).map_err(|cause| cause.within(format!("`actions.{name}`")))?;
    }
    for (name, phrases) in &delegation.capabilities {
        let is_named = name.parse::<Verb>().is_ok_and(|verb| verb == Verb::Action(name.clone()));
        if !is_named || settings.actions.contains_key(name) {
            return Err(Error::invalid(format!(
                "`delegation.capabilities.{name}`: a capability needs a lower-case name that no command has"
            )));
        }
        check_phrases(&format!("delegation.capabilities.{name}"), phrases)?;
    }
    people::normalise(&mut settings.people)?;
    requests::normalise(settings)?;
    settings.desk.normalise(&settings.actions)
}

/// A limit that the rules would never look at must not seem to be in force.
pub(super) fn check_version(settings: &Settings) -> Result<()> {
    let rules = Rules(settings.rules);
    let has_params = settings.actions.values().any(|action| action.params.is_some());
    let keys = [
        ("outbox", settings.outbox != Default::default() && !rules.checks_commands_at_start()),
        ("people", !settings.people.is_empty() && !rules.knows_people()),
        ("requests", settings.requests.is_some() && !rules.takes_requests()),
        ("params", has_params && !rules.takes_requests()),
    ];
    keys.iter().find(|(_, is_too_new)| *is_too_new).map_or(Ok(()), |(key, _)| {
        Err(Error::invalid(format!(
            "`{key}` needs rules version 2; run `weftlog policy upgrade`, or set `rules = 2`"
        )))
    })
}

pub(super) fn senders(key: &str, list: &mut Vec<String>) -> Result<()> {
    for entry in list.iter_mut() {
        *entry = Sender::new(key, entry)?.to_string();
        if entry == "*" || entry.contains(|c: char| c.is_whitespace() || c.is_control() || c == ',')
        {
            return Err(Error::invalid(format!("`{key}`: `{entry}` is not one sender's name")));
        }
    }
    list.sort();
    list.dedup();
    Ok(())
}

pub(super) fn persona(key: &str, name: &mut String) -> Result<()> {
    *name = Sender::new(key, name)?.to_string();
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return Err(Error::invalid(format!("`{key}` may hold only letters, digits, `_` and `-`")));
    }
    Ok(())
}

fn check_action(name: &str, action: &mut Action) -> Result<()> {
    let verb = match name.parse::<Verb>() {
        Ok(verb) if verb.name() == name => verb,
        Err(NotAVerb::Confirm) => return Err(Error::invalid("`confirm` cannot be an action")),
        _ => {
            return Err(Error::invalid("a name is one lower-case word: letters, digits, `_`, `-`"));
        }
    };
    if let Some(approvers) = &mut action.approvers {
        senders("approvers", approvers)?;
    }
    let Action { args, arg_pattern, params, cues, gate, .. } = &*action;
    if !matches!(verb, Verb::Action(_)) {
        if args.is_some()
            || arg_pattern.is_some()
            || params.is_some()
            || cues.is_some()
            || gate.is_some()
        {
            return Err(Error::invalid("a built-in verb takes only `approvers` and `maxPerDay`"));
        }
        return Ok(());
    }
    if args.is_some() && arg_pattern.is_some() {
        return Err(Error::invalid("give `args` or `argPattern`, not both"));
    }
    if params.is_some() && (args.is_some() || arg_pattern.is_some() || *gate == Some(Gate::Nonce)) {
        return Err(Error::invalid(
            "`params` goes with none of `args`, `argPattern` and `gate = \"nonce\"`",
        ));
    }
    args.iter().flatten().try_for_each(|arg| params::check_listed("args", &verb, arg))?;
    params::check(&verb, params.as_deref().unwrap_or_default())?;
    if cues.iter().flatten().map(String::as_str).chain([name]).any(read::mentions_confirm) {
        return Err(Error::invalid("`confirm` can be neither a name nor one of the `cues`"));
    }
    check_phrases("cues", cues.as_deref().unwrap_or_default())
}

pub(super) fn check_phrases(key: &str, phrases: &[String]) -> Result<()> {
    if phrases.iter().any(|phrase| !phrase.contains(char::is_alphanumeric)) {
        return Err(Error::invalid(format!("`{key}`: every phrase needs a word in it")));
    }
    Ok(())
}
