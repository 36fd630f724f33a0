//! Every operation, with its types erased, for the surfaces that take JSON.

use std::{io, sync::LazyLock};

use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{AGENTS, Answer, Host, Operation, Spec, arguments::Fields};
use crate::{
    Error, Result,
    domains::{
        DOMAINS,
        common::{receipt::Receipt, request::Request},
    },
    engine::{Caller, Role},
};

const REPLY_BYTES_MAX: usize = 32 << 20;

/// A domain's operations.
pub(crate) type List = &'static [fn() -> Entry];

pub(crate) fn all() -> &'static [Entry] {
    static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let lists = DOMAINS
            .iter()
            .flat_map(|domain| domain.operations.iter().map(|list| (domain.name, *list)));
        let lists = lists.chain([("audit", crate::domains::audit::operations::ALL)]);
        lists
            .flat_map(|(domain, list)| list.iter().map(move |entry| Entry { domain, ..entry() }))
            .collect()
    });
    &ALL
}

pub(crate) fn find(name: &str) -> Option<&'static Entry> {
    all().iter().find(|entry| entry.spec.name == name)
}

pub(crate) struct Entry {
    pub spec: Spec,
    /// Set in [`all`].
    pub domain: &'static str,
    /// These two are made when they are first used, since most processes use one operation.
    pub about: LazyLock<String>,
    pub fields: LazyLock<Fields>,
    pub reply_schema: fn(&mut SchemaGenerator) -> Schema,
    parse: Parser,
}

/// Takes the arguments, and the name that an agent's calls default to.
type Parser = fn(&Fields, Map<String, Value>, Option<&str>) -> Result<Call>;

/// An operation with its arguments. Its reply is JSON.
pub(crate) type Call = Box<dyn ErasedOperation>;
type Encoder = Box<dyn FnOnce(Receipt) -> Answer<Vec<u8>> + Send>;

pub(crate) trait ErasedOperation: Send {
    fn run_to_json(self: Box<Self>, host: &mut dyn Host) -> Answer<Vec<u8>>;

    /// See [`Operation::submission`].
    fn submission_to_json(&self, caller: &Caller) -> Option<(Request, Encoder)>;
}

impl<O: Operation> ErasedOperation for O {
    fn run_to_json(self: Box<Self>, host: &mut dyn Host) -> Answer<Vec<u8>> {
        let masked_before = host.ledger()?.masked_writes;
        let (reply, ledger) = (self.run(host), host.ledger()?);
        ledger.release();
        encode_write(&reply?, ledger.masked_writes > masked_before)
    }

    fn submission_to_json(&self, caller: &Caller) -> Option<(Request, Encoder)> {
        let (request, reply) = self.submission(caller)?;
        Some((
            request,
            Box::new(move |receipt: Receipt| {
                let is_masked = receipt.is_masked();
                encode_write(&reply(receipt)?, is_masked)
            }),
        ))
    }
}

fn command<O: Operation>() -> clap::Command {
    let mut command = O::augment_args(clap::Command::new("")).disable_help_flag(true);
    command.build();
    command
}

pub(crate) fn entry<O: Operation>() -> Entry {
    Entry {
        spec: O::SPEC,
        domain: "",
        about: LazyLock::new(|| {
            command::<O>().get_about().map(ToString::to_string).unwrap_or_default()
        }),
        fields: LazyLock::new(|| {
            Fields::of(&command::<O>(), O::SPEC.may_write && O::SPEC.roles == AGENTS)
        }),
        reply_schema: SchemaGenerator::subschema_for::<O::Reply>,
        parse: |fields, arguments, agent| Ok(Box::new(fields.parse::<O>(arguments, agent)?)),
    }
}

impl Entry {
    /// Checks the caller's role, and then the arguments.
    pub(crate) fn call(&self, caller: &Caller, arguments: Map<String, Value>) -> Result<Call> {
        self.check(caller)?;
        let agent = (caller.role == Role::Agent).then_some(caller.name.as_str());
        (self.parse)(&self.fields, arguments, agent)
    }

    pub(crate) fn check(&self, caller: &Caller) -> Result<()> {
        caller.require_to_run(self.spec.name, self.spec.roles)
    }

    /// Such as `concierge_narrate_watches`.
    pub(crate) fn id(&self) -> String {
        self.spec.name.replace([' ', '-'], "_")
    }

    pub(crate) fn path(&self) -> String {
        format!("/v1/{}", self.spec.name.replace(' ', "/"))
    }

    /// One that only reads also takes POST, if it has a field that may be too long for a query string.
    pub(crate) fn takes_post(&self) -> bool {
        self.spec.may_write || self.fields.has_document()
    }
}

pub(crate) fn too_large() -> Error {
    Error::invalid("the answer is larger than 32 MiB; ask for a shorter range")
}

fn encode_write(reply: &impl Serialize, is_masked: bool) -> Answer<Vec<u8>> {
    if is_masked { encode(&marked_as_masked(reply)) } else { encode(reply) }
}

/// Any write's reply has `"masked": true` if some of its text was.
pub(crate) fn marked_as_masked(reply: &impl Serialize) -> Value {
    let mut reply = serde_json::json!(reply);
    reply.as_object_mut().map(|fields| fields.insert("masked".into(), true.into()));
    reply
}

fn encode(reply: &impl Serialize) -> Answer<Vec<u8>> {
    struct Bounded(Vec<u8>);
    impl io::Write for Bounded {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.0.len() > REPLY_BYTES_MAX {
                Err(io::ErrorKind::FileTooLarge.into())
            } else {
                self.0.write(bytes)
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut json = Bounded(Vec::new());
    serde_json::to_writer(&mut json, reply).map_err(|_| too_large())?;
    Ok(json.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A field that lacks its `deserialize_with` would fail here, or take what its flag refuses.
    #[test]
    fn every_field_takes_a_value_of_its_declared_type() {
        let operator = Caller::user("ann".into());
        for entry in all() {
            let schema = entry.fields.schema();
            let fields = schema["properties"].as_object().unwrap();
            let samples = |name: &str| match (
                &fields[name]["enum"],
                fields[name]["type"].as_str().unwrap(),
            ) {
                (Value::Array(choices), _) => choices.clone(),
                (_, "boolean") => vec![json!(true)],
                (_, "integer") => vec![json!(1)],
                _ => vec![json!("1")],
            };
            let is_needed = |name: &&String| {
                schema["required"].as_array().unwrap().contains(&json!(name))
                    || fields[*name]["description"].as_str().unwrap().ends_with("own name]")
            };
            let least: Map<String, Value> = fields
                .keys()
                .filter(is_needed)
                .map(|name| (name.clone(), samples(name).remove(0)))
                .collect();
            for (name, sample) in
                fields.keys().flat_map(|name| samples(name).into_iter().map(move |it| (name, it)))
            {
                let mut arguments = least.clone();
                arguments.insert(name.clone(), sample);
                // A person asks in an agent's place.
                (name == "by").then(|| arguments.remove("agent"));
                let problem = entry.call(&operator, arguments).err().map(|it| it.to_string());
                assert_eq!(problem, None, "`{name}` of {}", entry.spec.name);
            }
        }
    }
}
