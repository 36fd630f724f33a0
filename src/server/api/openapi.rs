//! The OpenAPI document, made from the operations' arguments and the types of their replies.

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::SchemaSettings,
    transform::{RecursiveTransform, ReplaceBoolSchemas},
};
use serde_json::{Value, json};

use super::{
    Health, Identity,
    events::{Page, Selection},
    room::{
        Acknowledgement, BRIDGES, Cursor, Incoming, Noted, POST_READERS, Posts, Retraction,
        WhichRoom,
    },
};
use crate::{
    domains::{common::operations::registry, notes::operations::EntryAppended},
    engine::Role,
};

const READERS: &[Role] = &[Role::Operator, Role::Auditor];
const ANYONE: &[Role] =
    &[Role::Operator, Role::Auditor, Role::Agent, Role::Room, Role::Approver, Role::Writer];
/// A writer has to name one of its topics.
const TOPIC_READERS: &[Role] = &[Role::Operator, Role::Auditor, Role::Writer];

pub(crate) fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    // Client generators reject `true` where a schema belongs.
    let mut no_bools = ReplaceBoolSchemas::default();
    no_bools.skip_additional_properties = true;
    let settings = settings.with_transform(no_bools).with_transform(RecursiveTransform(join_words));
    let mut generator = settings.into_generator();
    let mut paths = own_routes(&mut generator);
    for entry in registry::all() {
        let readers = if entry.spec.may_write { &[Role::Operator] } else { READERS };
        let (roles, reply) =
            ([readers, entry.spec.roles].concat(), (entry.reply_schema)(&mut generator));
        let route = |id: &str| route(id, &entry.about, &roles, json_of(reply.as_value()));
        let (id, path, schema) = (entry.id(), entry.path(), Value::from(entry.fields.schema()));
        if !entry.spec.may_write {
            paths[&path]["get"] = with_query(route(&id), &schema);
        }
        if entry.takes_post() {
            let id = if entry.spec.may_write { id } else { format!("{id}_with_body") };
            paths[&path]["post"] = with_body(route(&id), json_of(&schema));
        }
    }
    let mut schemas = generator.take_definitions(true);
    schemas.insert("Problem".into(), problem_schema());
    // Later releases add codes, and a generated client would reject those that it does not know.
    schemas.insert(
        "Code".into(),
        json!({"type": "string", "description": "Why a request was refused."}),
    );
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "weftlog",
            "version": "1",
            "description": "A route that is named after a command takes its flags as fields, and answers as it does under `--json`. `x-roles` lists the roles that may call a route.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Problem": {
                "description": "400 bad input; 401 no valid token; 403 not for this role; 409 refused by the rules; 413 too large; 429 the token is at a limit, see Retry-After; 500 and 503 the ledger cannot be used.",
                "content": json_of(&json!({"$ref": "#/components/schemas/Problem"})),
            }},
            "schemas": schemas,
        },
    })
}

fn own_routes(generator: &mut SchemaGenerator) -> Value {
    let text = |kind: &str| json!({kind: {"schema": {"type": "string"}}});
    let [health, identity, page, appended, noted, posts] = [
        generator.subschema_for::<Health>(),
        generator.subschema_for::<Identity>(),
        generator.subschema_for::<Page>(),
        generator.subschema_for::<EntryAppended>(),
        generator.subschema_for::<Noted>(),
        generator.subschema_for::<Posts>(),
    ]
    .map(|schema| json_of(schema.as_value()));
    let follow = "Follow the log as server-sent events; resume with `after` or Last-Event-ID";
    let metrics = "Prometheus metrics; with a reader's token, the ledger's too";
    let bytes =
        || json!({"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}});
    json!({
        "/healthz": {"get": route("health", "Say whether the ledger can be written", &[], health.clone())},
        "/readyz": {"get": route("readiness", "Say whether the gate can decide", &[], health)},
        "/metrics": {"get": route("metrics", metrics, &[], text("text/plain"))},
        "/openapi.json": {"get": route("openapi", "This document", &[], json_of(&json!({"type": "object"})))},
        "/v1/whoami": {"get": route("whoami", "Name the token and its role", ANYONE, identity)},
        "/v1/events": {"get": with_query(
            route("events", "List events, oldest first", TOPIC_READERS, page),
            &input::<Selection>(),
        )},
        "/v1/events/stream": {"get": with_query(
            route("events_stream", follow, TOPIC_READERS, text("text/event-stream")),
            &input::<Selection>(),
        )},
        "/v1/messages": {"post": with_body(
            route("messages", "Record what a person said", BRIDGES, appended),
            json_of(&input::<Incoming>()),
        )},
        "/v1/messages/retract": {"post": with_body(
            route("messages_retract", "Record that a message was edited or deleted", BRIDGES, noted.clone()),
            json_of(&input::<Retraction>()),
        )},
        "/v1/messages/gap": {"post": with_query(
            route("messages_gap", "Record that messages may have been missed", BRIDGES, noted.clone()),
            &input::<WhichRoom>(),
        )},
        "/v1/outgoing": {"get": with_query(
            route("outgoing", "List the posts that have not reached the room", POST_READERS, posts),
            &input::<Cursor>(),
        )},
        "/v1/outgoing/ack": {"post": with_body(
            route("outgoing_ack", "Record that posts are in the room", BRIDGES, noted),
            json_of(&input::<Acknowledgement>()),
        )},
        "/v1/cli": {"post": with_body(
            route("cli", "Run a command line; this is for `weftlog` itself", ANYONE, bytes()),
            bytes(),
        )},
    })
}

fn problem_schema() -> Value {
    json!({
        "type": "object",
        "required": ["ok", "message"],
        "properties": {
            "ok": {"type": "boolean", "description": "Always false."},
            "message": {"type": "string"},
            "code": {"type": "string", "description": "For a refusal."},
            "seq": {"type": "integer", "description": "The event that records a refusal."},
            "card": {"type": "string", "description": "With `approval-required`, the card to approve."},
            "request": {"type": "string", "description": "The request that a refusal is about."},
            "version": {"type": "integer", "description": "With `version-moved`, the topic's version."},
                "masked": {"type": "boolean", "description": "Present if text was recorded as `[redacted]`."},
            "error": {"type": "string", "description": "For a fault."},
            "retry_after_secs": {"type": "integer", "description": "With 429."},
        },
    })
}

/// With no roles, it needs no token.
fn route(id: &str, summary: &str, roles: &[Role], content: Value) -> Value {
    let mut route = json!({
        "operationId": id,
        "summary": summary,
        "responses": {
            "200": {"description": "Done.", "content": content},
            "default": {"$ref": "#/components/responses/Problem"},
        },
    });
    route[if roles.is_empty() { "security" } else { "x-roles" }] = json!(roles);
    route
}

fn with_query(mut route: Value, schema: &Value) -> Value {
    let is_required =
        |name: &String| schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
    let fields = schema["properties"].as_object().into_iter().flatten();
    route["parameters"] = fields
        .map(|(name, schema)| json!({"name": name, "in": "query", "required": is_required(name), "schema": schema}))
        .collect();
    route
}

fn with_body(mut route: Value, content: Value) -> Value {
    route["requestBody"] = json!({"content": content});
    route
}

fn input<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.meta_schema = None);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn json_of(schema: &Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

/// An enum with documented variants is a `oneOf` of constants, which client generators cannot parse.
fn join_words(schema: &mut Schema) {
    let variants = schema.get("oneOf").and_then(Value::as_array).into_iter().flatten();
    let words = variants.map(|variant| match variant.get("const") {
        Some(word) => word.is_string().then(|| vec![word.clone()]),
        None => variant.get("enum")?.as_array().cloned(),
    });
    if let Some(words) = words.collect::<Option<Vec<_>>>().filter(|words| !words.is_empty()) {
        schema.remove("oneOf");
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), words.concat().into());
    }
}
