//! Who is behind an account, and whom a list in the policy names.

use serde_json::Value;

use super::{Log, items, text};

impl Log<'_> {
    /// The name in `people`. Any other sender stands for itself.
    pub(super) fn person<'a>(&'a self, sender: &'a Value) -> &'a str {
        let mut people = self.policy["people"].as_object().into_iter().flatten();
        let owner = people.find(|(_, person)| items(&person["ids"]).contains(sender));
        owner.map_or(text(sender), |(name, _)| name)
    }

    pub(super) fn is_same_person(&self, one: &Value, other: &Value) -> bool {
        self.person(one) == self.person(other)
    }

    /// A persona is no person, whatever list it is on. Nor is a name that has left `people`.
    pub(super) fn is_listed(&self, list: &Value, sender: &Value) -> bool {
        let entry = &self.policy["people"][self.person(sender)];
        let names_them = |listed: &Value| match text(listed).strip_prefix("group:") {
            Some(group) => items(&entry["groups"]).contains(&group.into()),
            None => self.is_same_person(listed, sender),
        };
        (entry.is_object() || text(sender).contains(':')) && items(list).iter().any(names_them)
    }

    /// With no list, it is everyone in `people` or on the concierge's allowlist.
    pub(super) fn is_among(&self, list: &Value, sender: &Value) -> bool {
        if !list.is_null() {
            return self.is_listed(list, sender);
        }
        self.policy["people"][self.person(sender)].is_object()
            || self.is_listed(&self.policy["concierge"]["allowedSenders"], sender)
    }

    pub(super) fn takes_part_in_requests(&self, sender: &Value) -> bool {
        let requests = &self.policy["requests"];
        let of_rules =
            items(&requests["rules"]).iter().flat_map(|it| [&it["approvers"], &it["breakGlass"]]);
        let actions = self.policy["actions"].as_object().into_iter().flatten();
        let mut lists = [&Value::Null, &requests["askers"], &requests["approvers"]]
            .into_iter()
            .chain(of_rules)
            .chain(actions.map(|(_, action)| &action["approvers"]));
        requests.is_object()
            && (self.is_operator(sender) || lists.any(|list| self.is_among(list, sender)))
    }
}
