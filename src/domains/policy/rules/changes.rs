//! What one policy changes in another, in words.

use serde_json::{Map, Value};

use super::Policy;

impl Policy {
    /// A line for each key that differs, such as `people.bob.groups: + sre`. Each starts with its section.
    pub(crate) fn changes_from(&self, before: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        compare("", &before.to_json(), &self.to_json(), &mut changes);
        changes
    }
}

/// A table, or a list of tables that have names, such as the rules.
fn by_name(value: &Value) -> Option<Map<String, Value>> {
    match value {
        Value::Null => Some(Map::new()),
        Value::Object(fields) => Some(fields.clone()),
        Value::Array(items) => {
            items.iter().map(|it| Some((it["name"].as_str()?.into(), it.clone()))).collect()
        }
        _ => None,
    }
}

fn compare(path: &str, before: &Value, after: &Value, changes: &mut Vec<String>) {
    if before == after {
        return;
    }
    let count = changes.len();
    let is_rules = path == "requests.rules";
    match (before, after) {
        (Value::Null, _) if !is_rules => changes.push(format!("{path}: added, as {after}")),
        (_, Value::Null) if !is_rules => changes.push(format!("{path}: removed; it was {before}")),
        _ if let Some((before, after)) = by_name(before).zip(by_name(after)) => {
            for name in before.keys().chain(after.keys().filter(|it| !before.contains_key(*it))) {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                let [before, after] =
                    [&before, &after].map(|it| it.get(name).unwrap_or(&Value::Null));
                compare(&path, before, after, changes);
            }
        }
        (Value::Array(before), Value::Array(after)) => {
            let word = |sign, it: &Value| {
                format!("{sign} {}", it.as_str().map_or_else(|| it.to_string(), Into::into))
            };
            let added = after.iter().filter(|it| !before.contains(it)).map(|it| word('+', it));
            let removed = before.iter().filter(|it| !after.contains(it)).map(|it| word('-', it));
            let words: Vec<String> = added.chain(removed).collect();
            changes.extend((!words.is_empty()).then(|| format!("{path}: {}", words.join(", "))));
        }
        _ => changes.push(format!("{path}: {before} to {after}")),
    }
    if changes.len() == count {
        changes.push(format!("{path}: the same, in another order"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_is_named_by_its_key_and_a_rule_by_its_name() {
        let policy = |text: &str| text.parse::<Policy>().unwrap();
        let before = policy(
            "people.ann.groups = ['sre']\npeople.bob = {}\n\
             requests.rules = [{name = 'a', then = 'allow'}, {name = 'prod', then = 'ask', quorum = 2}]",
        );
        let after = policy(
            "people.ann.groups = ['dba']\npeople.cat = {}\n\
             requests.rules = [{name = 'prod', then = 'ask', quorum = 1}]",
        );
        assert_eq!(
            after.changes_from(&before),
            [
                "people.ann.groups: + dba, - sre",
                r#"people.bob: removed; it was {"ids":[],"groups":[]}"#,
                r#"people.cat: added, as {"ids":[],"groups":[]}"#,
                r#"requests.rules.a: removed; it was {"name":"a","then":"allow"}"#,
                "requests.rules.prod.quorum: 2 to 1",
            ]
        );
        assert_eq!(after.changes_from(&after), [""; 0]);
    }
}
