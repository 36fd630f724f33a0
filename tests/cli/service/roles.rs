//! Every route and command, tried with every role.

use serde_json::{Map, Value, json};

use super::server::{ROLES, Server};
use crate::gate::room::{ALICE, BOB, Room};

/// What a stranger said, and what other agents wrote to each other.
pub const HIDDEN: [&str; 3] = ["strangers-words", "mail-between-others", "item-for-another"];

const OPEN_TO_ALL: [&str; 4] = ["/healthz", "/readyz", "/metrics", "/openapi.json"];
const ANY_TOKEN: [&str; 2] = ["/v1/whoami", "/v1/cli"];
/// A `*` ends a prefix.
const AGENTS_ROUTES: &[&str] = &[
    "/v1/concierge/*",
    "/v1/delegation/authorize",
    "/v1/delegation/list",
    "/v1/msg*",
    "/v1/turn/*",
    "/v1/team",
    "/v1/team/owner",
    "/v1/inbox/list",
    "/v1/inbox/get",
    "/v1/inbox/reply",
    "/v1/inbox/no-reply",
    "/v1/inbox/defer",
    "/v1/desk/*",
    "/v1/request/tool",
    "/v1/request/action*",
    "/v1/request/list",
    "/v1/request/show",
    "/v1/request/withdraw",
    "/v1/request/done",
];
const APPROVERS_ROUTES: &[&str] = &[
    "/v1/request/actions",
    "/v1/request/list",
    "/v1/request/show",
    "/v1/request/approve",
    "/v1/request/deny",
];
const ROOMS_ROUTES: &[&str] = &[
    "/v1/messages*",
    "/v1/outgoing*",
    "/v1/inbox/list",
    "/v1/inbox/get",
    "/v1/inbox/add",
    "/v1/inbox/sent",
];

pub fn server_with_secrets() -> Server {
    let room = Room::new("concierge.maxTurnsPerDay = 1000");
    ["ada", "bo", "cy"].iter().for_each(|name| drop(room.ok(&format!("agent add {name}"))));
    room.ok("msg cy --from bo --subject mail-between-others --body mail-between-others");
    room.ok("inbox add --agent bo --body item-for-another");
    room.speak("@eve:example.org", "@loom_concierge dispatch #7 strangers-words");
    room.speak(ALICE, "@loom_concierge status");
    Server::new(room, "")
}

/// Arguments that get an operation as far as the write path, or to what others wrote.
pub fn sample(server: &Server, route: &str, fields: &Value) -> Map<String, Value> {
    let first = |kind: &str| server.rows(kind)[0]["seq"].clone();
    let value_of = |name: &str| match (name, route.split(['/', '_']).nth(2).unwrap_or_default()) {
        ("id" | "thread", "msg") => Some(json!(format!("msg_{}", first("mail.requested")))),
        ("id", "inbox") => Some(json!(format!("inbox_{}", first("inbox.requested")))),
        ("to", "msg") => Some(json!("bo")),
        ("from", "diff") | ("id" | "card" | "number" | "seq" | "target" | "subject", _) => {
            Some(json!("3"))
        }
        ("through", _) => Some(json!(1)),
        ("to", "diff") => Some(json!("head")),
        ("by", "request") => (!route.ends_with("action")).then(|| json!(BOB)),
        ("sender" | "by" | "user", _) => Some(json!(ALICE)),
        ("from" | "agent" | "name", _) => Some(json!("ada")),
        ("body" | "text" | "reason" | "topic" | "verb" | "input", _) => Some(json!("status")),
        ("capability", _) => Some(json!("initiate_render")),
        ("resolution", _) => Some(json!("superseded")),
        ("outcome", "watch") => Some(json!("merged")),
        ("until", "inbox") => Some(json!("2h")),
        ("data", _) => Some(json!("{}")),
        ("file", _) => Some(json!(format!("concierge.allowedSenders = ['{ALICE}']"))),
        ("turn", "concierge") => Some(json!("t")),
        ("begin_turn" | "ok", _) => Some(json!(true)),
        ("secs", _) => Some(json!(0)),
        ("timeout", _) => Some(json!(1)),
        _ => None,
    };
    let required = fields["required"].as_array().cloned().unwrap_or_default();
    let is_wanted = |name: &str| {
        let always = ["secs", "timeout", "begin_turn", "ok", "body", "subject", "by", "id"];
        let is_read = route.ends_with("list") || route.contains("events");
        required.contains(&json!(name))
            || always.contains(&name)
            || (!is_read && ["turn", "from", "agent", "to"].contains(&name))
    };
    let mut arguments = Map::new();
    for name in fields["properties"].as_object().into_iter().flat_map(Map::keys) {
        match value_of(name).filter(|_| is_wanted(name)) {
            Some(value) => drop(arguments.insert(name.clone(), value)),
            None if required.contains(&json!(name)) => {
                arguments.insert(name.clone(), json!("3"));
            }
            None => {}
        }
    }
    arguments
}

/// The schema of a route's arguments, wherever they go.
fn fields_of(route: &Value) -> Value {
    let Some(parameters) = route["parameters"].as_array() else {
        return route["requestBody"]["content"]["application/json"]["schema"].clone();
    };
    let name = |it: &Value| it["name"].as_str().unwrap().to_owned();
    let properties: Map<_, _> = parameters.iter().map(|it| (name(it), json!({}))).collect();
    let required: Vec<_> =
        parameters.iter().filter(|it| it["required"] == true).map(name).collect();
    json!({"properties": properties, "required": required})
}

fn is_among(routes: &[&str], path: &str) -> bool {
    routes
        .iter()
        .any(|it| it.strip_suffix('*').map_or(*it == path, |start| path.starts_with(start)))
}

#[test]
fn every_route_is_tried_with_every_role() {
    let server = server_with_secrets();
    let document = server.get("", "/openapi.json").ok();
    let writer = server.ok("token create --role writer").stdout.trim().to_owned();
    let mut tried = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, route) in methods.as_object().unwrap() {
            let arguments = sample(&server, path, &fields_of(route));
            let call = |who: &str| {
                let plain = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
                let pairs = arguments.iter().map(|(name, it)| format!("{name}={}", plain(it)));
                let query = pairs.collect::<Vec<_>>().join("&");
                let (route, body) = match method.as_str() {
                    _ if path == "/v1/cli" => (path.clone(), "{\"args\":[\"query\"]}\n".into()),
                    "get" => (format!("{path}?{query}"), String::new()),
                    _ => (path.clone(), json!(arguments).to_string()),
                };
                let mut response =
                    server.open(who, &method.to_uppercase(), &route, &[], &body).unwrap();
                let is_endless = path.ends_with("/stream") && response.status() == 200;
                let text = (!is_endless).then(|| response.body_mut().read_to_vec().unwrap());
                let text = String::from_utf8_lossy(&text.unwrap_or_default()).into_owned();
                (response.status().as_u16(), text)
            };
            let is_open = OPEN_TO_ALL.contains(&path.as_str());
            let is_read = methods.get("get").is_some();
            for who in
                ["", "weftlog_unknown", "auditor", "room", "agent", "approver", &writer, "operator"]
            {
                let is_allowed = match who {
                    "" => is_open,
                    _ if path == "/metrics" => ["operator", "auditor"].contains(&who),
                    _ if is_open => true,
                    "weftlog_unknown" => false,
                    _ if ANY_TOKEN.contains(&path.as_str()) => true,
                    "agent" => is_among(AGENTS_ROUTES, path),
                    "room" => is_among(ROOMS_ROUTES, path),
                    "approver" => is_among(APPROVERS_ROUTES, path),
                    // It reads only when it names a topic.
                    _ if who == writer => path.starts_with("/v1/append/note"),
                    "auditor" => is_read,
                    _ => true,
                };
                let (before, (status, text)) = (server.changes(), call(who));
                let context = format!("{method} {path} {arguments:?} as {who:?}: {status} {text}");
                let denial = if ROLES.contains(&who) || who == writer { 403 } else { 401 };
                assert_eq!(status == denial, !is_allowed, "{context}");
                assert!(status < 500, "{context}");
                if !is_allowed || who == "auditor" {
                    assert_eq!(server.changes(), before, "{context}");
                }
                if !is_open && ROLES.contains(&who) {
                    let listed = route["x-roles"].as_array().unwrap().contains(&json!(who));
                    assert_eq!(listed, is_allowed, "{context}");
                }
                let hidden = match who {
                    "operator" | "auditor" => &[][..],
                    "room" => &HIDDEN[..2],
                    _ => &HIDDEN,
                };
                assert!(!hidden.iter().any(|words| text.contains(words)), "{context}");
                tried += 1;
            }
        }
    }
    assert!(tried > 300, "{tried}");
    server.ok("verify");
}

#[test]
fn an_agents_token_cannot_act_as_anyone_else_from_the_command_line() {
    let server = server_with_secrets();
    server.write("rows.jsonl", "{\"sender\":\"@alice:example.org\",\"body\":\"yes #7\"}\n");
    let (before, mail) = (server.changes(), server.rows("mail.requested")[0]["seq"].clone());
    for line in [
        "append message --sender @alice:example.org --body 'yes #7'",
        "append message --sender @alice:example.org --body '@loom_daemon confirm abc'",
        "append --file rows.jsonl",
        "append note --topic t --data 1",
        "import rows.jsonl",
        "policy apply policy.toml",
        "delegation commit 3 --by @alice:example.org",
        "delegation approve 3 --by @alice:example.org",
        "request approve 3 --by @alice:example.org",
        "request deny 3 --by @alice:example.org",
        "outbox next",
        "outbox done 3 --ok",
        "job end 7 --ok",
        "agent add eve",
        "msg cy --from bo --subject s --body b",
        &format!("msg --reply-to msg_{mail} --from cy --body b"),
        &format!("msg cancel msg_{mail} --from bo"),
        "turn next --agent cy",
        "token create --role operator",
        "token list",
        "erase --seq 3 --reason r",
        "query --grep strangers",
        "read --history",
        "show",
        "replay",
        "why 7",
        "diff 1 head",
        "prove 3",
        "export --output out.jsonl",
        "doctor",
    ] {
        let ran = server.remote("agent", line);
        assert!(ran.code == 1 && ran.stderr.starts_with("refused (forbidden)"), "{line}: {ran:?}");
        assert_eq!(ran.stdout, "", "{line}");
    }
    assert_eq!(server.changes(), before);
    assert!(!server.dir().join("out.jsonl").exists());
}

#[test]
fn an_auditors_token_writes_nothing_from_the_command_line() {
    let server = server_with_secrets();
    server.write("rows.jsonl", "{\"sender\":\"a\",\"body\":\"b\"}\n");
    let before = server.changes();
    for line in [
        "append --file rows.jsonl",
        "append message --sender a --body b",
        "import rows.jsonl",
        "erase --seq 3 --reason r",
        "token create --role operator",
        "token revoke ada",
        "concierge tick --secs 0",
        "concierge listen --secs 0",
    ] {
        let ran = server.remote("auditor", line);
        assert!(ran.stderr.starts_with("refused (forbidden)"), "{line}: {ran:?}");
    }
    assert_eq!(server.changes(), before);
    assert!(server.remote("auditor", "query --grep strangers").stdout.contains(HIDDEN[0]));
}

#[test]
fn an_agent_reads_its_own_mail_and_a_bridge_reads_none() {
    let server = server_with_secrets();
    let sent = server.post("agent", "/v1/msg", json!({"to": "bo", "subject": "s", "body": "b"}));
    assert_eq!(sent.ok()["from"], "ada");
    let count = |who, route| server.get(who, route).ok().as_array().unwrap().len();
    assert_eq!(["agent", "auditor"].map(|who| count(who, "/v1/msg/list")), [1, 2]);
    assert_eq!(["room", "auditor"].map(|who| count(who, "/v1/inbox/list")), [1, 3]);
}

#[test]
fn tokens_are_stored_hashed_named_in_events_and_revoked_at_once() {
    let server = Server::new(Room::new(""), "");
    let stored = server.lines(".weftlog/tokens.json").concat();
    assert!(stored.contains("ada") && !server.tokens.values().any(|it| stored.contains(&it[8..])));

    let message = json!({"sender": ALICE, "body": "hello"});
    server.post("room", "/v1/messages", message.clone()).ok();
    assert_eq!(server.column("message", "actor"), ["token:room"]);
    server.ok("token revoke room");
    assert_eq!(server.post("room", "/v1/messages", message).status, 401);
}

#[test]
fn a_client_cannot_name_a_file_of_the_servers_or_borrow_a_name() {
    let server = server_with_secrets();
    let private = server.write("private.txt", "private-words");
    let call = |who, call: Value| {
        let mut response = server.open(who, "POST", "/v1/cli", &[], &format!("{call}\n")).unwrap();
        String::from_utf8_lossy(&response.body_mut().read_to_vec().unwrap()).into_owned()
    };
    let args = json!(["msg", "bo", "--from=ada", "--subject=s", "--body-file", private]);
    assert!(call("agent", json!({"args": args})).contains("was not sent with the request"));
    assert!(call("agent", json!({"args": ["msg", "list"], "agent": "bo"})).contains("forbidden"));
    assert_eq!(server.ok("query --grep private-words --count").stdout, "0\n");

    let (header, body) = ([("weftlog-user", "726f6f74")], r#"{"sender":"a","body":"b"}"#);
    assert_eq!(server.open("agent", "POST", "/v1/messages", &header, body).unwrap().status(), 403);
}
