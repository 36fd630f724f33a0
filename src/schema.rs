//! Generates `schema/` from the types, and fails if it is stale. `UPDATE=1 cargo test` rewrites it.

use crate::{
    domains::common::{Event, Fact},
    engine::{Seq, Source},
};
use std::{fs, path::Path};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};
use serde_reflection::{Samples, Tracer, TracerConfig};
use strum::VariantNames;

use crate::{
    domains::{
        ExtensionFact, ExtensionOutcome,
        audit::Action,
        common::{Body, Code, Heard, Outcome},
        delegation::*,
        desk::*,
        gate::*,
        mail::*,
        notes::Appended,
        policy::Settings,
        room::*,
    },
    engine::{Clock, Diff, Hash, Repair, Replay, Verification},
    service::Config,
    time::{Day, Timestamp},
};

fn check(name: &str, expected: &Value) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema").join(name);
    let text = format!("{expected:#}\n");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap_or_default();
    assert!(
        stored == text,
        "schema/{name} is stale; run `UPDATE=1 cargo test`, and review the change"
    );
}

fn output_generator() -> SchemaGenerator {
    SchemaSettings::default().for_serialize().into_generator()
}

/// A schema for each variant's own fields, with its `kind`.
fn kinds<T: JsonSchema + VariantNames>(generator: &mut SchemaGenerator) -> Vec<Value> {
    variants((T::json_schema(generator), &T::VARIANTS))
}

fn variants((schema, kinds): (Schema, &&[&str])) -> Vec<Value> {
    let schema = schema.to_value();
    let variants = schema["oneOf"].as_array().into_iter().flatten().zip(*kinds);
    let own = variants.filter(|(_, kind)| !kind.starts_with(char::is_uppercase));
    own.map(|(variant, kind)| {
        let mut fields =
            variant["properties"].as_object().unwrap().values().next().unwrap().clone();
        fields.as_object_mut().unwrap().shift_remove("additionalProperties");
        fields["properties"]["kind"] = json!({"const": kind});
        if *kind == "policy.applied" {
            fields["properties"]["policy"] = json!({"type": "object"});
        }
        variant
            .get("description")
            .into_iter()
            .for_each(|text| fields["description"] = text.clone());
        fields
    })
    .collect()
}

#[test]
fn the_event_schema_is_current() {
    let mut generator = output_generator();
    let families = [
        kinds::<Fact>,
        kinds::<Outcome>,
        kinds::<DelegationFact>,
        kinds::<DelegationOutcome>,
        kinds::<MailFact>,
        kinds::<MailOutcome>,
        kinds::<DeskFact>,
        kinds::<DeskOutcome>,
        kinds::<RoomFact>,
    ];
    let mut all: Vec<Value> =
        families.into_iter().flat_map(|kinds| kinds(&mut generator)).collect();
    all.extend(
        ExtensionFact::schemas(&mut generator)
            .into_iter()
            .zip(ExtensionFact::KINDS)
            .flat_map(variants),
    );
    all.extend(
        ExtensionOutcome::schemas(&mut generator)
            .into_iter()
            .zip(ExtensionOutcome::KINDS)
            .flat_map(variants),
    );
    assert_eq!(all.len(), Event::kinds().count());
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Event",
        "description": "A row of `query`. Its texts stand beside these fields by name, and are null once erased.",
        "type": "object",
        "required": ["seq", "recorded_at", "at", "kind", "source", "hash"],
        "properties": {
            "seq": generator.subschema_for::<Seq>(),
            "recorded_at": generator.subschema_for::<Timestamp>(),
            "at": generator.subschema_for::<Timestamp>(),
            "source": {"enum": ["operator", "room", "agent", "import", "rules"]},
            "actor": {"type": "string", "description": "For an input, the system user who wrote it."},
            "from_chat": {"const": true, "description": "A bridge or a transport wrote it."},
            "key": {"type": "string"},
            "clock_behind": {"const": true},
            "cause": {"type": "integer", "description": "For an outcome, its input."},
            "hash": generator.subschema_for::<Hash>(),
        },
        "anyOf": all,
        "$defs": generator.take_definitions(true),
    });
    check("event.json", &schema);
}

#[test]
fn the_schemas_of_files_and_answers_are_current() {
    fn answer<T: JsonSchema>() -> Value {
        output_generator().into_root_schema_for::<T>().to_value()
    }
    check("policy.json", schemars::schema_for!(Settings).as_value());
    check("config.json", schemars::schema_for!(Config).as_value());
    check("openapi.json", &crate::server::openapi());
    check("answers/action.json", &answer::<Action>());
    check("answers/append.json", &answer::<Appended>());
    check("answers/budget.json", &answer::<BudgetReport>());
    check("answers/diff.json", &answer::<Diff>());
    check("answers/heard.json", &answer::<Heard>());
    check("answers/repair.json", &answer::<Repair>());
    check("answers/replay.json", &answer::<Replay>());
    check("answers/verify.json", &answer::<Verification>());
}

#[test]
fn the_byte_layout_is_current() {
    let mut tracer = Tracer::new(TracerConfig::default().record_samples_for_structs(true));
    // An extension decodes only from a real kind and body. Both enums are stored as one struct.
    let (mut facts, mut samples) = (Samples::new(), Samples::new());
    tracer
        .trace_value(
            &mut facts,
            &ExtensionFact::from(GateExtensionFact::AbortCommand(
                AbortCommand { id: Seq(1) }.into(),
            )),
        )
        .unwrap();
    let spent = TurnsSpent { day: Day::default(), cap: 1, room: Room::normalised("main") };
    tracer
        .trace_value(
            &mut samples,
            &ExtensionOutcome::from(GateExtensionOutcome::TurnsSpent(spent.into())),
        )
        .unwrap();
    // The tracer explores every variant only of the enums that it is given.
    macro_rules! trace {
        ($($name:ty),*) => { $(tracer.trace_type::<$name>(&samples).unwrap();)* };
    }
    trace!(
        Verb,
        Code,
        Source,
        Clock,
        Persona,
        Doubt,
        Intent,
        InjectionShape,
        Stance,
        DelegationAction,
        Typed
    );
    trace!(
        Cited,
        Asked, Executor, CommandResult, Resolution, Topic, TurnEnd, Meter, Advice, Ground, Route
    );
    trace!(Mode, Ruling, DelegationFact, DelegationOutcome);
    trace!(
        Response,
        Closure, Entrance, RunEnd, ItemState, LinkKind, Due, Address, MailAction, ItemAction
    );
    trace!(MailFact, MailOutcome);
    trace!(Scope, Ending, Errand, Choice, Nature, Prompt, ErrorClass, Fallback);
    trace!(DeskFact, DeskOutcome);
    trace!(Carrier, Answerer, Undelivered, RoomFact);
    tracer.trace_type::<Fact>(&facts).unwrap();
    trace!(Outcome, Body, Event);
    check("layout.json", &json!(tracer.registry().unwrap()));
}
