//! People, their accounts and their groups. Every list of senders in a policy is read through these.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policy, parse::senders};
use crate::{Error, Result, engine::Sender};

pub(crate) const GROUP: &str = "group:";

/// One person, who has one vote however many accounts they have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table of keys")]
pub(crate) struct Person {
    /// Their accounts, such as `@alice:example.org`.
    pub ids: Vec<String>,
    /// A list of senders names one of these as `group:NAME`.
    pub groups: Vec<String>,
}

/// The person behind each name and id.
pub(super) fn accounts(people: &BTreeMap<String, Person>) -> BTreeMap<String, String> {
    let own = people.iter().flat_map(|(name, person)| {
        person.ids.iter().chain([name]).map(move |id| (id.clone(), name.clone()))
    });
    own.collect()
}

pub(super) fn normalise(people: &mut BTreeMap<String, Person>) -> Result<()> {
    let mut owners = BTreeMap::new();
    for (written, mut person) in std::mem::take(people) {
        let (key, mut name) = (format!("people.{written}"), vec![written.clone()]);
        senders(&key, &mut name)?;
        senders(&format!("{key}.ids"), &mut person.ids)?;
        senders(&format!("{key}.groups"), &mut person.groups)?;
        let mut names = name.iter().chain(&person.ids).chain(&person.groups);
        if let Some(group) = names.find(|it| it.starts_with(GROUP)) {
            return Err(Error::invalid(format!(
                "`{key}`: `{group}` belongs in a list of senders; here, write `groups = [\"NAME\"]`"
            )));
        }
        for id in name.iter().chain(&person.ids) {
            if let Some(other) = owners.insert(id.clone(), written.clone())
                && other != written
            {
                return Err(Error::invalid(format!("`{key}`: `{id}` is also `people.{other}`")));
            }
        }
        people.insert(name.remove(0), person);
    }
    Ok(())
}

impl Policy {
    /// A person's name, given that or any of their ids. Any other sender stands for itself.
    pub(crate) fn person_of(&self, sender: &Sender) -> Sender {
        let name = self.0.accounts.get(sender.as_str());
        name.map_or_else(|| sender.clone(), |name| Sender::normalised(name))
    }

    pub(crate) fn is_same_person(&self, one: &Sender, other: &Sender) -> bool {
        self.person_of(one) == self.person_of(other)
    }

    /// Personas ask for nothing and authorise nothing, whatever list they are on.
    pub(crate) fn is_person_in(&self, list: &[String], sender: &Sender) -> bool {
        let (name, accounts) = (sender.as_str(), &self.0.accounts);
        let person = accounts.get(name);
        let groups = person.and_then(|it| self.settings().people.get(it)).map(|it| &it.groups);
        let names_them = |listed: &String| match listed.strip_prefix(GROUP) {
            Some(group) if self.rules().knows_people() => {
                groups.is_some_and(|groups| groups.iter().any(|own| own == group))
            }
            _ if person.is_some() => accounts.get(listed) == person,
            _ => listed == name && !self.is_leaver(name),
        };
        !self.is_persona(name) && list.iter().any(names_them)
    }

    /// A bare name that `people` does not have. Lists may still hold it, so that removing someone
    /// is one edit. Removing the last person must not bring the others back.
    fn is_leaver(&self, name: &str) -> bool {
        let is_on = |list: &[String]| list.iter().any(|listed| listed == name);
        (!self.settings().people.is_empty() || self.requests().is_some())
            && !name.contains(['@', ':'])
            && !is_on(&self.concierge().allowed_senders)
            && !is_on(&self.chatops().allowed_senders)
    }

    fn is_persona(&self, name: &str) -> bool {
        name == self.concierge().persona
            || name == self.chatops().persona
            || self.requests().is_some_and(|requests| requests.persona == name)
    }

    /// Someone in `people`, or on the concierge's allowlist.
    pub(crate) fn is_known(&self, sender: &Sender) -> bool {
        let name = sender.as_str();
        self.0.accounts.contains_key(name) && !self.is_persona(name)
            || self.concierge_allows(sender)
    }

    /// The distinct people in a list, or with none, all who are known.
    pub(crate) fn members(&self, list: Option<&[String]>) -> BTreeSet<Sender> {
        let listed = list.unwrap_or(&self.concierge().allowed_senders).iter();
        let names = listed.chain(self.settings().people.keys()).map(|it| Sender::normalised(it));
        names.filter(|it| self.is_among(list, it)).map(|it| self.person_of(&it)).collect()
    }

    /// In a list, or with none, known.
    pub(crate) fn is_among(&self, list: Option<&[String]>, sender: &Sender) -> bool {
        list.map_or_else(|| self.is_known(sender), |list| self.is_person_in(list, sender))
    }
}
