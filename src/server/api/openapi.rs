//! The OpenAPI document, made from the commands' own definitions and the types of their answers.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    events::Selection,
    operations::{path_of, takes_post},
    room::{Acknowledgement, BRIDGES, Cursor, Incoming, POST_READERS, Posts, Retraction},
};
use crate::{
    Diff, Heard, Replay, Verification,
    audit::Action,
    cli::served::{Shape, operations},
    ledger::Role,
    rules::BudgetReport,
};

const READERS: &[Role] = &[Role::Operator, Role::Auditor];
const ANYONE: &[Role] = &[Role::Operator, Role::Auditor, Role::Agent, Role::Room];

pub(crate) fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = own_routes(&mut generator);
    for operation in operations() {
        let readers = if operation.shape == Shape::Reads { READERS } else { &[Role::Operator] };
        let answer = answer_of(operation.name, &mut generator);
        let route =
            || route(&operation.about, &[readers, operation.roles].concat(), json_of(&answer));
        let (path, schema) = (path_of(operation), Value::from(operation.schema()));
        if operation.shape == Shape::Reads {
            paths[&path]["get"] = with_query(route(), &schema);
        }
        if takes_post(operation) {
            paths[&path]["post"] = with_body(route(), json_of(&schema));
        }
    }
    let mut schemas = generator.take_definitions(true);
    schemas.extend(own_schemas());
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
                "content": json_of(&named("Problem")),
            }},
            "schemas": schemas,
        },
    })
}

fn own_routes(generator: &mut SchemaGenerator) -> Value {
    let text = |kind: &str| json!({kind: {"schema": {"type": "string"}}});
    let any_object = || json_of(&json!({"type": "object"}));
    let page = object(json!({
        "events": {"type": "array", "items": named("Event")},
        "next": {"type": "integer", "description": "The `after` of the page that follows."},
        "more": {"type": "boolean"},
    }));
    let appended = object(json!({
        "ok": {"const": true},
        "seq": {"type": "integer"},
        "appended": {"type": "integer"},
        "duplicates": {"type": "integer"},
        "head": {"type": "integer"},
        "outcomes": {"type": "array", "items": named("Event")},
        "said": {"type": "array", "items": {"type": "string"}},
    }));
    let posts = json!(generator.subschema_for::<Posts>());
    let acknowledged = object(json!({"ok": {"const": true}, "head": {"type": "integer"}}));
    let caller = object(
        json!({"name": {"type": "string"}, "role": {"enum": ANYONE}, "users": {"type": "array", "items": {"type": "string"}}}),
    );
    let follow = "Follow the log as server-sent events; resume with `after` or Last-Event-ID";
    let metrics = "Prometheus metrics; with a reader's token, the ledger's too";
    let bytes = || text("application/octet-stream");
    json!({
        "/healthz": {"get": route("Say whether the ledger can be written", &[], any_object())},
        "/metrics": {"get": route(metrics, &[], text("text/plain"))},
        "/openapi.json": {"get": route("This document", &[], any_object())},
        "/v1/whoami": {"get": route("Name the token and its role", ANYONE, json_of(&caller))},
        "/v1/events": {"get": with_query(
            route("List events, oldest first", READERS, json_of(&page)),
            &input::<Selection>(),
        )},
        "/v1/events/stream": {"get": with_query(
            route(follow, READERS, text("text/event-stream")),
            &input::<Selection>(),
        )},
        "/v1/messages": {"post": with_body(
            route("Record what a person said", BRIDGES, json_of(&appended)),
            json_of(&input::<Incoming>()),
        )},
        "/v1/messages/retract": {"post": with_body(
            route("Record that a message was edited or deleted", BRIDGES, json_of(&acknowledged)),
            json_of(&input::<Retraction>()),
        )},
        "/v1/messages/gap": {
            "post": route("Record that messages may have been missed", BRIDGES, json_of(&acknowledged)),
        },
        "/v1/outgoing": {"get": with_query(
            route("List the posts that have not reached the room", POST_READERS, json_of(&posts)),
            &input::<Cursor>(),
        )},
        "/v1/outgoing/ack": {"post": with_body(
            route("Record that posts are in the room", BRIDGES, json_of(&acknowledged)),
            json_of(&input::<Acknowledgement>()),
        )},
        "/v1/cli": {"post": with_body(
            route("Run a command line; this is for `weftlog` itself", ANYONE, bytes()),
            bytes(),
        )},
    })
}

fn own_schemas() -> Map<String, Value> {
    let mut event = object(json!({
        "seq": {"type": "integer"},
        "recorded_at": {"type": "string"},
        "at": {"type": "string"},
        "kind": {"type": "string"},
        "source": {"type": "string"},
        "hash": {"type": "string"},
    }));
    event["description"] = json!("schema/event.json has each kind's own fields.");
    let mut problem = object(json!({"ok": {"const": false}, "message": {"type": "string"}}));
    problem["properties"]["code"] = json!({"type": "string", "description": "For a refusal."});
    problem["properties"]["error"] = json!({"type": "string", "description": "For a fault."});
    problem["properties"]["retry_after_secs"] =
        json!({"type": "integer", "description": "With 429."});
    Map::from_iter([("Event".into(), event), ("Problem".into(), problem)])
}

fn answer_of(name: &str, generator: &mut SchemaGenerator) -> Value {
    match name {
        "actions" => json!(generator.subschema_for::<Vec<Action>>()),
        "concierge budget" => json!(generator.subschema_for::<BudgetReport>()),
        "concierge listen" => object(json!({
            "messages": generator.subschema_for::<Vec<Heard>>(),
            "cap": {"type": "integer"},
        })),
        "diff" => json!(generator.subschema_for::<Diff>()),
        "replay" => json!(generator.subschema_for::<Replay>()),
        "verify" => json!(generator.subschema_for::<Verification>()),
        _ => json!({"description": format!("What `weftlog {name} --json` prints.")}),
    }
}

/// With no roles, it needs no token.
fn route(summary: &str, roles: &[Role], content: Value) -> Value {
    let mut route = json!({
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

fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn json_of(schema: &Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
